import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;

/** Runs the job that the first argument names, at the size that the second gives, and reports its peak memory. */
public class Limits {
    public static void main(String[] arguments) throws Exception {
        Limits.class.getDeclaredMethod(arguments[0], int.class).invoke(null, Integer.parseInt(arguments[1]));
        Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmHWM")).forEach(System.err::println);
    }

    record Link(Link next, long[] load) {}

    static void exhaustHeap(int rounds) {
        for (int round = 0; round < rounds; round++) {
            int length = new int[] {0, 100, 1 << 20}[round % 3];
            Link list = null;
            try {
                while (true) list = new Link(list, new long[length]);
            } catch (OutOfMemoryError error) {
                list = null;
                System.out.println(error);
            }
        }
    }

    static int depth(int n) {
        return depth(n + 1) + 1;
    }

    static void recurse(int rounds) throws InterruptedException {
        List<Object> cycle = new ArrayList<>();
        cycle.add(Map.of("self", cycle));
        Runnable[] endless = {() -> depth(0), cycle::hashCode, cycle::toString, Limits::reflect};
        for (int round = 0; round < rounds; round++) {
            for (Runnable job : endless) {
                Thread thread = new Thread(null, job, "deep", round % 2 * 200_000);
                thread.setUncaughtExceptionHandler((where, error) -> System.out.println(error));
                thread.start();
                thread.join();
            }
        }
    }

    static void reflect() {
        try {
            Limits.class.getDeclaredMethod("reflect").invoke(null);
        } catch (ReflectiveOperationException wrapped) {
            throw (Error) wrapped.getCause();
        }
    }

    static long total;

    static void threads(int count) throws InterruptedException {
        CountDownLatch everyone = new CountDownLatch(count);
        List<Thread> threads = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            int[] own = {number};
            threads.add(new Thread(() -> {
                everyone.countDown();
                try {
                    everyone.await();
                } catch (InterruptedException unexpected) {
                    return;
                }
                synchronized (Limits.class) {
                    total += own[0];
                }
            }));
            threads.get(number).start();
            if (number == count - 2) System.gc();
        }
        for (Thread thread : threads) thread.join();
        System.out.println(total);
    }

    /** A method of nearly 64 KB that loads an argument, repeats some instructions on it, and returns it. */
    static Method largeMethod(Assembler assembler, int... repeated) throws Exception {
        int[] code = new int[2 + 65_533 / repeated.length * repeated.length];
        Arrays.setAll(code, at -> repeated[Math.floorMod(at - 1, repeated.length)]);
        code[0] = 0x1a;
        code[code.length - 1] = 0xac;
        return assembler.define(code);
    }

    static void largeMethod(int calls) throws Exception {
        // value = value * 33 ^ argument; if (value < 0) value = -value;
        Method method = largeMethod(new Assembler(), 0x10, 33, 0x68, 0x1a, 0x82, 0x59, 0x9c, 0, 4, 0x74);
        long sum = 0;
        for (int call = 0; call < calls; call++) sum += (int) method.invoke(null, call);
        System.out.println(sum);
    }

    /** Repeats {@code value /= argument}, which takes over a megabyte of machine code. */
    static Method dividingMethod() throws Exception {
        return largeMethod(new Assembler(), 0x1a, 0x6c);
    }

    static void fillCode(int methods) throws Exception {
        long sum = 0;
        for (int number = 1; number <= methods; number++) sum += (int) dividingMethod().invoke(null, 1);
        System.out.println(sum);
    }

    /** The same methods, but none of them dies until the VM refuses. */
    static void hoardCode(int methods) throws Exception {
        List<Method> kept = new ArrayList<>();
        try {
            while (kept.size() < methods) {
                kept.add(dividingMethod());
                kept.get(kept.size() - 1).invoke(null, 1);
            }
        } catch (OutOfMemoryError error) {
            System.out.println(error);
        }
        kept.clear();
        fillCode(3);
    }

    public static IntUnaryOperator newest;

    public static class ShortLived implements IntUnaryOperator {
        static {
            newest = new ShortLived();
        }

        public int applyAsInt(int value) {
            return value % 7;
        }
    }

    /** Half are hidden, and half have a loader each. */
    static void shortLivedClasses(int count) throws Exception {
        byte[] bytes = Unloading.read("Limits$ShortLived.class");
        long sum = 0;
        for (int number = 0; number < count; number++) {
            if (number % 2 == 0) {
                MethodHandles.lookup().defineHiddenClass(bytes, true);
            } else {
                Class<?> type = Unloading.inNewLoader(bytes);
                Class.forName(type.getName(), true, type.getClassLoader());
            }
            sum += newest.applyAsInt(number);
        }
        System.out.println(sum);
    }
}
