import java.io.*;
import java.lang.annotation.*;
import java.lang.invoke.*;
import java.lang.management.*;
import java.lang.ref.*;
import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.function.*;
import java.util.stream.*;

/** Corners of the VM's own services, most of them errors, whose exact outcome programs can see. */
public class RuntimeCorners {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.PARAMETER, ElementType.RECORD_COMPONENT, ElementType.METHOD})
    @interface Tag {
        long number() default 1L << 40;
        double[] ratios() default {0.5};
        Class<?> type() default int[].class;
        Thread.State state() default Thread.State.NEW;
        char letter() default 'é';
    }

    sealed interface Figure permits Dot, Kind {
        private int secret() { return 4; }
        default int reveal() { return secret(); }
        static int shared() { return 9; }
    }
    record Dot(@Tag(number = 2) int x, List<@Tag String> names) implements Figure, Serializable {}
    enum Kind implements Figure { PLAIN, FANCY {} }

    static class Broken {
        static int value = 1 / Integer.parseInt("0");
    }

    static class Fields {
        static final String CONSTANT = "constant";
        static byte tiny = -3;
        final int fixed = Integer.parseInt("1");
        volatile long wide;
        char letter;
        private Fields() {}
        static long sum(long a, double b, Object... rest) throws @Tag IOException { return a + (long) b + rest.length; }
    }

    static void show(String title, Callable<Object> action) {
        String text;
        try {
            text = Arrays.deepToString(new Object[] {action.call()});
        } catch (Throwable thrown) {
            text = thrown + (thrown.getCause() == null ? "" : " from " + thrown.getCause());
        }
        System.out.println(title + ": " + text.replaceAll("0x\\p{XDigit}+|@\\p{XDigit}{5,}|\\$\\d+/", "#"));
    }

    interface Risky {
        Object call() throws Throwable;
    }

    static Callable<Object> risky(Risky action) {
        return () -> {
            try {
                return action.call();
            } catch (Throwable thrown) {
                return thrown;
            }
        };
    }

    static Object copy(Object from, int start, Object to, int position, int length) {
        System.arraycopy(from, start, to, position, length);
        return to;
    }

    static void arrays() {
        show("copy types", () -> copy(new int[1], 0, new long[1], 0, 1));
        show("copy objects", () -> copy(new int[1], 0, new Object[1], 0, 1));
        show("copy to ints", () -> copy(new String[1], 0, new int[1], 0, 1));
        show("copy scalar", () -> copy("text", 0, new int[1], 0, 1));
        show("copy into scalar", () -> copy(new int[1], 0, "text", 0, 1));
        show("copy element", () -> copy(new Object[] {"a", 1}, 0, new String[2], 0, 2));
        show("copy unrelated", () -> copy(new Integer[] {1}, 0, new String[2], 0, 1));
        show("copy range", () -> copy(new String[2], 1, new String[2], 0, 2));
        show("copy target", () -> copy(new byte[2], 0, new byte[2], -1, 2));
        show("copy length", () -> copy(new char[2], 0, new char[2], 0, -2));
        show("negative", () -> new int[2][-3]);
        show("negative after zero", () -> new int[0][-3]);
        show("huge", () -> new long[Integer.MAX_VALUE]);
        show("void array", () -> Array.newInstance(void.class, 1));
        show("deep array", () -> Array.newInstance(int.class, new int[256]));
        show("widening get", () -> Array.getDouble(new char[] {'a'}, 0));
        show("narrowing get", () -> Array.getInt(new long[1], 0));
        show("bad set", () -> { Array.set(new int[1], 0, "x"); return null; });
        show("null set", () -> { Array.set(new int[1], 0, null); return null; });
        show("bad element", () -> { Array.set(new String[1], 0, 1); return null; });
        show("get outside", () -> Array.get(new int[1], 1));
        show("no array", () -> Array.getLength("x"));
        show("array class", () -> List.of(int[][].class.getModifiers(), Fields[].class.getModifiers(), List.of(int[].class.getInterfaces())));
        show("array cast", () -> (String[]) (Object) new int[0][]);
    }

    static void reflection() throws Exception {
        Method sum = Fields.class.getDeclaredMethod("sum", long.class, double.class, Object[].class);
        show("widened call", () -> sum.invoke(null, 'a', 2f, new Object[3]));
        show("wrong count", () -> sum.invoke(null, 1));
        show("wrong type", () -> sum.invoke(null, 1.5, 1, null));
        show("target throws", () -> sum.invoke(null, 1, 1, null));
        show("wrong receiver", () -> String.class.getMethod("length").invoke(1));
        show("method", () -> List.of(sum.toGenericString(), List.of(sum.getParameters()), sum.getAnnotatedExceptionTypes()[0].getAnnotations().length));
        show("record", () -> Stream.of(Dot.class.getRecordComponents()).map(part -> part.getAccessor().getName() + part.getGenericType() + part.getAnnotations().length).toList());
        show("record parameters", () -> Dot.class.getDeclaredConstructors()[0].getParameters());
        Tag tag = Dot.class.getRecordComponents()[0].getAnnotation(Tag.class);
        show("annotation", () -> List.of(tag.number(), tag.ratios()[0], tag.type(), tag.state(), (int) tag.letter()));
        show("sealed", () -> List.of(List.of(Figure.class.getPermittedSubclasses()), Kind.FANCY.getClass().getModifiers(), Kind.class.isSealed()));
        show("interface methods", () -> Figure.class.getMethod("reveal").invoke(Kind.FANCY) + " " + Figure.class.getMethod("shared").invoke(null));
        show("static field", () -> Fields.class.getDeclaredField("tiny").getLong(null));
        show("final field", () -> { Fields.class.getDeclaredField("CONSTANT").set(null, ""); return null; });
        show("closed field", () -> { String.class.getDeclaredField("value").setAccessible(true); return null; });
        show("abstract", () -> InputStream.class.getConstructor().newInstance());
        show("initializer", () -> Broken.value);
        show("initializer again", () -> Class.forName("RuntimeCorners$Broken"));
        for (String name : List.of("int", "[I", "[Ljava.lang.String;", "[Lmissing.Type;", "java/lang/String", "", "[V", "a..b")) {
            show("forName " + name, () -> Class.forName(name));
        }
        class Local {}
        Object anonymous = new Object() {};
        show("enclosing", () -> List.of(Local.class.getEnclosingMethod().getName(), Local.class.getSimpleName(), anonymous.getClass().isAnonymousClass(), Local.class.getNestHost()));
        Runnable lambda = () -> {};
        show("lambda", () -> List.of(lambda.getClass().isHidden(), lambda.getClass().isSynthetic(), lambda.getClass().getName(), lambda.getClass().getNestHost()));
        show("proxy default", () -> ((Comparator<?>) Proxy.newProxyInstance(null, new Class<?>[] {Comparator.class}, InvocationHandler::invokeDefault)).reversed() != null);
        show("serial lambda", () -> {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            new ObjectOutputStream(bytes).writeObject(List.of((Supplier<Object> & Serializable) () -> "revived", new Dot(1, List.of())));
            List<?> read = (List<?>) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
            return ((Supplier<?>) read.get(0)).get() + " " + read.get(1);
        });
        show("serial version", () -> ObjectStreamClass.lookup(int[].class).getSerialVersionUID());
    }

    static void handles() throws Exception {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodHandle length = lookup.findVirtual(CharSequence.class, "length", MethodType.methodType(int.class));
        show("inexact", risky(() -> (long) length.invokeExact("x")));
        show("null receiver", risky(() -> length.invoke(null)));
        show("cast", risky(() -> length.invoke(1)));
        show("reflective invoke", () -> MethodHandle.class.getMethod("invokeExact", Object[].class).invoke(length, (Object) new Object[0]));
        show("missing method", () -> lookup.findStatic(Math.class, "absent", MethodType.methodType(void.class)));
        show("missing field", () -> lookup.findGetter(Fields.class, "absent", int.class));
        show("not static", () -> lookup.findStatic(String.class, "length", MethodType.methodType(int.class)));
        show("private", () -> lookup.findVirtual(ArrayList.class, "grow", MethodType.methodType(Object[].class)));
        show("revealed", () -> lookup.revealDirect(length).reflectAs(Method.class, lookup));
        show("array clone", risky(() -> lookup.findVirtual(int[].class, "clone", MethodType.methodType(Object.class)).invoke(new int[] {5})));
        show("private interface", risky(() -> lookup.findVirtual(Figure.class, "secret", MethodType.methodType(int.class)).invoke(Kind.PLAIN)));
        show("caller", risky(() -> lookup.findStatic(MethodHandles.class, "lookup", MethodType.methodType(MethodHandles.Lookup.class)).invoke().toString().startsWith("RuntimeCorners")));
        show("invoker", risky(() -> lookup.findVirtual(MethodHandle.class, "invoke", MethodType.methodType(Object.class, String.class)).invoke(length, "four")));
        show("many arguments", risky(() -> MethodHandles.identity(double[].class).asCollector(double[].class, 100).invokeWithArguments(Collections.nCopies(100, 0.5)) instanceof double[] all ? Arrays.stream(all).sum() : null));
        show("interface instance", () -> MethodHandleProxies.asInterfaceInstance(IntSupplier.class, length.bindTo("seven")).getAsInt());
        VarHandle letter = lookup.findVarHandle(Fields.class, "letter", char.class);
        show("sub-word update", () -> { Fields fields = new Fields(); letter.getAndAdd(fields, 'a'); return letter.getAndBitwiseOr(fields, '\2') + "" + fields.letter; });
        show("final update", () -> lookup.findVarHandle(Fields.class, "fixed", int.class).getAndAdd(new Fields(), 1));
        show("updater", () -> AtomicLongFieldUpdater.newUpdater(Fields.class, "wide").addAndGet(new Fields(), 1L << 33));
    }

    static int depth;

    static synchronized void overflow(int style) throws Exception {
        depth++;
        if (style == 0) overflow(style);
        else if (style == 1) RuntimeCorners.class.getDeclaredMethod("overflow", int.class).invoke(null, style);
        else Stream.of(style).forEach(each -> {
            try {
                overflow(each);
            } catch (Exception checked) {
                throw new IllegalStateException(checked);
            }
        });
    }

    static void stacks() {
        for (int style : new int[] {0, 1, 2}) {
            show("overflow " + style, () -> {
                try {
                    overflow(style);
                    return null;
                } catch (Throwable thrown) {
                    while (thrown.getCause() != null) thrown = thrown.getCause();
                    return List.of(thrown.getClass(), thrown.getStackTrace().length, Thread.holdsLock(RuntimeCorners.class));
                }
            });
        }
        show("large stack", () -> {
            depth = 0;
            Thread deep = new Thread(null, new FutureTask<>(() -> { overflow(0); return null; }), "deep", 64 << 20);
            deep.start();
            deep.join();
            return depth > 200_000;
        });
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        show("frames", () -> walker.walk(frames -> frames.map(frame -> frame.getMethodType() + " " + frame.getByteCodeIndex() + " " + frame).toList()));
        show("caller class", () -> Optional.of(1).map(one -> walker.getCallerClass()).get());
        show("library trace", () -> {
            try {
                return Object.class.getMethod("notify").invoke(new Object());
            } catch (InvocationTargetException thrown) {
                return thrown.getCause() + " " + thrown.getCause().getStackTrace()[0] + thrown.getStackTrace()[1];
            }
        });
    }

    static void threads() {
        show("deadlock", () -> {
            Object monitor = new Object();
            Lock lock = new ReentrantLock();
            Phaser both = new Phaser(2);
            List<Runnable> bodies = List.of(
                    () -> { synchronized (monitor) { both.arriveAndAwaitAdvance(); lock.lock(); } },
                    () -> { lock.lock(); both.arriveAndAwaitAdvance(); synchronized (monitor) { lock.unlock(); } });
            for (int i = 0; i < 2; i++) {
                Thread thread = new Thread(bodies.get(i), "stuck " + i);
                thread.setDaemon(true);
                thread.start();
            }
            ThreadMXBean bean = ManagementFactory.getThreadMXBean();
            for (int i = 0; i < 2000 && bean.findDeadlockedThreads() == null; i++) Thread.sleep(5);
            return Stream.of(bean.getThreadInfo(bean.findDeadlockedThreads(), true, true))
                    .map(info -> List.of(info.getThreadName(), info.getThreadState(), info.getLockOwnerName()).toString())
                    .sorted().toList();
        });
        show("interrupted wait", () -> { Thread.currentThread().interrupt(); synchronized (Kind.PLAIN) { Kind.PLAIN.wait(); } return null; });
        show("interrupted sleep", () -> { Thread.currentThread().interrupt(); Thread.sleep(0); return null; });
        show("started twice", () -> { Thread thread = new Thread(); thread.start(); thread.join(); thread.start(); return null; });
        show("main thread", () -> List.of(Thread.currentThread().getId() > 0, Thread.currentThread().getPriority(), Thread.currentThread().getThreadGroup().getParent().getName()));
        show("handler", () -> {
            CompletableFuture<String> seen = new CompletableFuture<>();
            Thread thread = new Thread(() -> { throw new AssertionError("lost"); }, "worker");
            thread.setUncaughtExceptionHandler((failed, thrown) -> seen.complete(failed.getName() + failed.isAlive() + thrown));
            thread.start();
            return seen.get();
        });
        show("many locks", () -> nest(Stream.generate(Object::new).limit(2000).toList(), 0));
        show("platform server", () -> ManagementFactory.getPlatformMBeanServer().getAttribute(new javax.management.ObjectName("java.lang:type=Threading"), "ThreadCount") instanceof Integer);
        show("operating system", () -> ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getTotalMemorySize() > 0);
    }

    static boolean nest(List<Object> locks, int index) throws InterruptedException {
        if (index == locks.size()) {
            locks.get(7).wait(1);
            return locks.stream().allMatch(Thread::holdsLock);
        }
        synchronized (locks.get(index)) {
            return nest(locks, index + 1);
        }
    }

    static boolean isCollected(Reference<?> reference) throws InterruptedException {
        for (int i = 0; i < 20 && !reference.refersTo(null); i++) {
            System.gc();
            Thread.sleep(5);
        }
        return reference.refersTo(null);
    }

    static void memory() {
        show("interned", () -> isCollected(new WeakReference<>(("unique " + System.nanoTime()).intern())));
        show("finished thread", () -> {
            WeakReference<Thread> thread = new WeakReference<>(new Thread(), null);
            Optional.ofNullable(thread.get()).ifPresent(Thread::start);
            return isCollected(thread);
        });
        show("phantom", () -> isCollected(new PhantomReference<>(new int[1], new ReferenceQueue<>())));
        show("direct buffers", () -> IntStream.range(0, 200).map(i -> ByteBuffer.allocateDirect(1 << 20).capacity() >> 20).sum());
    }

    public static void main(String[] args) throws Exception {
        arrays();
        reflection();
        handles();
        stacks();
        threads();
        memory();
    }
}
