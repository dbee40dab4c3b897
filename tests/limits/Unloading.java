import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.invoke.*;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.lang.reflect.Proxy;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.IntUnaryOperator;

/** A class stays loaded while anything can still use it, and no longer, whatever the JIT has learned about it. */
public class Unloading {
    public static class Plugin implements IntUnaryOperator {
        static final int[] STEP = {3};
        static long calls;

        public int applyAsInt(int value) {
            calls++;
            return STEP[0] + 1000 / (value + 1) + "plugin".length();
        }

        public static void during(Runnable action) {
            action.run();
            System.out.println("statics after a collection: " + STEP[0]);
        }
    }

    static final byte[] BYTES = read("Unloading$Plugin.class");

    static byte[] read(String name) {
        try (var file = Unloading.class.getResourceAsStream(name)) {
            return file.readAllBytes();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static Class<?> inNewLoader() {
        return inNewLoader(BYTES);
    }

    static Class<?> inNewLoader(byte[] bytes) {
        return new ClassLoader() {
            final Class<?> defined = defineClass(null, bytes, 0, bytes.length);
        }.defined;
    }

    static Class<?> hidden() throws Exception {
        return MethodHandles.lookup().defineHiddenClass(BYTES, true).lookupClass();
    }

    static IntUnaryOperator plugin(Class<?> type) throws Exception {
        return (IntUnaryOperator) type.getConstructor().newInstance();
    }

    interface Use {
        Object of(Class<?> type) throws Throwable;
    }

    static Object held;
    static WeakReference<Class<?>> watched;

    static void use(Callable<Class<?>> source, Use use) throws Throwable {
        Class<?> type = source.call();
        watched = new WeakReference<>(type);
        held = use.of(type);
    }

    /** A compilation may hold the class for a moment. */
    static boolean unloads() throws InterruptedException {
        for (int tries = 0; tries < 200 && watched.get() != null; tries++) {
            System.gc();
            Thread.sleep(tries);
        }
        return watched.get() == null;
    }

    static long heat(IntUnaryOperator operator) {
        long sum = 0;
        for (int value = 0; value < 300_000; value++) sum += operator.applyAsInt(value);
        return sum;
    }

    static Throwable failure(Class<?> type) throws Exception {
        try {
            throw new AssertionError(plugin(type).applyAsInt(-1));
        } catch (ArithmeticException expected) {
            return expected;
        }
    }

    public static void main(String[] arguments) throws Throwable {
        Map<String, Use> holders = new TreeMap<>(Map.of(
                "instance", Unloading::plugin,
                "class", type -> type,
                "array", type -> Array.newInstance(type, 0, 0),
                "method", type -> type.getMethod("applyAsInt", int.class),
                "hot instance", type -> List.of(heat(plugin(type)), plugin(type))));
        for (Callable<Class<?>> source : List.<Callable<Class<?>>>of(Unloading::inNewLoader, Unloading::hidden)) {
            for (var holder : holders.entrySet()) {
                use(source, holder.getValue());
                System.gc();
                System.out.print(holder.getKey() + " keeps it: " + (watched.get() != null));
                System.out.print(", " + heat(plugin(watched.get())));
                held = null;
                System.out.println(", then unloaded: " + unloads());
            }
        }

        use(Unloading::inNewLoader, Class::getClassLoader);
        System.gc();
        System.out.println("the loader keeps it: " + (watched.get() != null));
        WeakReference<Object> loader = new WeakReference<>(held);
        held = null;
        System.out.println("both go: " + unloads() + " " + (loader.get() == null));

        use(Unloading::inNewLoader, Unloading::failure);
        System.gc();
        for (int others = 0; others < 50; others++) hidden();
        System.out.println("a trace keeps it: " + ((Throwable) held).getStackTrace()[0]);
        held = null;
        System.out.println("then unloaded: " + unloads());

        use(Unloading::inNewLoader, type -> {
            ClassLoader parent = type.getClassLoader();
            return Proxy.newProxyInstance(parent, new Class<?>[] {Runnable.class}, (proxy, method, none) -> null);
        });
        System.gc();
        System.out.println("a proxy keeps it: " + (watched.get() != null));
        held = null;
        System.out.println("then unloaded: " + unloads());

        MethodType during = MethodType.methodType(void.class, Runnable.class);
        MethodHandles.lookup().findStatic(hidden(), "during", during).invokeExact((Runnable) System::gc);

        ExecutorService pool = Executors.newFixedThreadPool(3);
        Callable<Long> churn = () -> {
            long sum = 0;
            for (int round = 0; round < 10; round++) {
                sum += heat(plugin(round % 2 == 0 ? hidden() : inNewLoader()));
                System.gc();
            }
            return sum;
        };
        for (Future<Long> sum : pool.invokeAll(Collections.nCopies(3, churn))) System.out.println(sum.get());
        pool.shutdown();
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 50);
    }
}
