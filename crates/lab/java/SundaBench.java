import java.io.PrintWriter;
import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * The harness of {@code sunda compare --bench}: calls one method over and over, on any JVM.
 *
 * <p>The VM is told never to inline that method, so each call is made and its result computed. The call goes through
 * a class spun for it, not a method handle, whose cost would depend on the inlining that is being measured.
 *
 * <p>Arguments: the results file, the class, the method, the iterations, and the milliseconds of each. The file gets
 * a line for each iteration: calls, nanoseconds, and bytes allocated. Standard output gets the first call's result.
 */
public final class SundaBench {
    /** Reading the clock should be a small part of a batch of calls. */
    private static final long LEAST_BATCH_NANOSECONDS = 1_000_000;

    private static long consumedBits;
    private static Object consumedObject;

    /** Makes some calls, and returns the last result. */
    private interface Batch {
        Object call(long calls);
    }

    public static void main(String[] arguments) throws Throwable {
        Batch batch = batchOf(find(arguments[1], arguments[2]));
        System.out.println(describe(batch.call(1)));
        long duration = Long.parseLong(arguments[4]) * 1_000_000;
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long[][] iterations = new long[Integer.parseInt(arguments[3])][];
        long batchSize = 1;
        for (int iteration = 0; iteration < iterations.length; iteration++) {
            long allocated = threads.getCurrentThreadAllocatedBytes();
            long calls = 0, start = System.nanoTime(), now = start;
            while (now - start < duration) {
                long before = now;
                batch.call(batchSize);
                calls += batchSize;
                now = System.nanoTime();
                batchSize *= now - before < LEAST_BATCH_NANOSECONDS ? 2 : 1;
            }
            allocated = threads.getCurrentThreadAllocatedBytes() - allocated;
            iterations[iteration] = new long[] {calls, now - start, allocated};
        }
        try (PrintWriter results = new PrintWriter(arguments[0])) {
            for (long[] iteration : iterations) {
                results.println(iteration[0] + " " + iteration[1] + " " + iteration[2]);
            }
        }
        System.exit(0);
    }

    private static Method find(String className, String name) {
        try {
            return Class.forName(className).getDeclaredMethod(name);
        } catch (ClassNotFoundException missing) {
            throw refuse("there is no class " + className);
        } catch (NoSuchMethodException missing) {
            throw refuse(className + " declares no method " + name + " without parameters");
        }
    }

    private static Error refuse(String problem) {
        System.err.println("--bench: " + problem);
        System.exit(1);
        return new AssertionError(problem);
    }

    private static Batch batchOf(Method method) throws Throwable {
        Class<?> result = method.getReturnType();
        if (result == void.class) {
            Runnable target = bind(method, Runnable.class, "run", void.class);
            return calls -> {
                for (long call = 0; call < calls; call++) {
                    target.run();
                }
                return "void";
            };
        } else if (result == boolean.class) {
            BooleanSupplier target = bind(method, BooleanSupplier.class, "getAsBoolean", boolean.class);
            return calls -> {
                for (long call = 0; call < calls; call++) {
                    consumedBits = target.getAsBoolean() ? 1 : 0;
                }
                return consumedBits != 0;
            };
        } else if (result == float.class || result == double.class) {
            DoubleSupplier target = bind(method, DoubleSupplier.class, "getAsDouble", double.class);
            return calls -> {
                for (long call = 0; call < calls; call++) {
                    consumedBits = Double.doubleToRawLongBits(target.getAsDouble());
                }
                return Double.longBitsToDouble(consumedBits);
            };
        } else if (result.isPrimitive()) {
            LongSupplier target = bind(method, LongSupplier.class, "getAsLong", long.class);
            return calls -> {
                for (long call = 0; call < calls; call++) {
                    consumedBits = target.getAsLong();
                }
                return consumedBits;
            };
        }
        Supplier<?> target = bind(method, Supplier.class, "get", Object.class);
        return calls -> {
            for (long call = 0; call < calls; call++) {
                consumedObject = target.get();
            }
            return consumedObject;
        };
    }

    /** What a method reference would make, on a new instance if the method needs one. */
    private static <T> T bind(Method method, Class<T> face, String name, Class<?> result) throws Throwable {
        Class<?> holder = method.getDeclaringClass();
        MethodHandles.Lookup lookup = MethodHandles.privateLookupIn(holder, MethodHandles.lookup());
        boolean isStatic = Modifier.isStatic(method.getModifiers());
        MethodType factory = isStatic ? MethodType.methodType(face) : MethodType.methodType(face, holder);
        MethodType call = MethodType.methodType(result);
        MethodHandle make =
                LambdaMetafactory.metafactory(lookup, name, factory, call, lookup.unreflect(method), call).getTarget();
        return face.cast(isStatic ? make.invoke() : make.invoke(instantiate(holder)));
    }

    private static Object instantiate(Class<?> holder) throws ReflectiveOperationException {
        try {
            Constructor<?> constructor = holder.getDeclaredConstructor();
            constructor.setAccessible(true);
            return constructor.newInstance();
        } catch (NoSuchMethodException | InstantiationException missing) {
            throw refuse("the method is not static, and " + holder.getName() + " cannot be made without arguments");
        }
    }

    /** A result as text that is the same in every run, so without identity hashes. */
    private static String describe(Object result) {
        return Arrays.deepToString(new Object[] {result}).replaceAll("(/0x|@)\\p{XDigit}+", "");
    }
}
