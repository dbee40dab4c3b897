import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.IntSupplier;

/**
 * Threads in hot code, while others collect, load classes that invalidate that code, retarget a call site, walk their
 * stacks and contend for their locks. Each round has a class loader of its own, so the optimizer starts afresh.
 */
public class Races {
    static final int ROUNDS = 6, WORKERS = 3;
    static final AtomicReferenceArray<int[]> shared = new AtomicReferenceArray<>(512);

    /** Defines its own copy of each class of a round. */
    static final class Fresh extends ClassLoader {
        static { registerAsParallelCapable(); }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("Round")) return super.loadClass(name, resolve);
            synchronized (getClassLoadingLock(name)) {
                if (findLoadedClass(name) != null) return findLoadedClass(name);
                try (InputStream in = Races.class.getResourceAsStream(name + ".class")) {
                    byte[] bytes = in.readAllBytes();
                    return defineClass(name, bytes, 0, bytes.length);
                } catch (IOException e) {
                    throw new ClassNotFoundException(name, e);
                }
            }
        }
    }

    /** Old arrays keep being replaced by young ones, each filled with its own length. */
    public static boolean churn(int turn) {
        int[] fresh = new int[1 + (turn & 31)];
        java.util.Arrays.fill(fresh, fresh.length);
        int[] old = shared.getAndSet(turn * 7 & 511, fresh);
        return old == null || old[0] == old.length && old[old.length - 1] == old.length;
    }

    /** The thread that enqueues references is woken by one collection, and may look for them during the next. */
    static void collectTwice() throws InterruptedException {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        WeakReference<Object> weak = new WeakReference<>(new Object(), queue);
        System.gc();
        System.gc();
        if (queue.remove() != weak) throw new AssertionError();
    }

    public static void main(String[] args) throws Exception {
        for (int attempt = 0; attempt < 20; attempt++) collectTwice();
        for (int round = 0; round < ROUNDS; round++) {
            var constructor = new Fresh().loadClass("Round").getDeclaredConstructor(int.class);
            constructor.setAccessible(true);
            System.out.println("violations: " + ((IntSupplier) constructor.newInstance(WORKERS)).getAsInt());
        }
    }
}

class Round implements IntSupplier {
    static final int TURNS_PER_STAGE = 30_000, STAGES = 6;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle STAGE = SITE.dynamicInvoker();
    static final AtomicInteger initializations = new AtomicInteger(), violations = new AtomicInteger();

    static class Base {
        int expected = 1;

        int value() { return 1; }
    }

    static class Second extends Base {
        { expected = 2; }

        int value() { return 2; }
    }

    static class Third extends Second {
        { expected = 3; }

        int value() { return 3; }
    }

    static class Slow {
        static final int[] TABLE = new int[1];

        static {
            initializations.incrementAndGet();
            Thread.yield();
            TABLE[0] = 7;
        }
    }

    final int workers;
    final AtomicInteger turns = new AtomicInteger();
    volatile Base current = new Base();
    volatile int stage;
    int guarded;

    Round(int workers) { this.workers = workers; }

    static void require(boolean condition) {
        if (!condition) violations.incrementAndGet();
    }

    void turn(int turn) throws Throwable {
        int announced = stage;
        Base base = current;
        int[] unshared = {turn};
        synchronized (unshared) {
            require(base.value() == base.expected && (int) STAGE.invokeExact() >= announced && Races.churn(turn));
            require(announced < 4 || Slow.TABLE[0] == 7);
            synchronized (this) {
                guarded++;
                if ((turn & 4095) == 0) wait(0, 1);
            }
        }
        require(unshared[0] == turn);
    }

    void work() {
        Object own = new Object();
        int hash = own.hashCode();
        WeakReference<Object> weak = new WeakReference<>(own);
        try {
            while (stage < STAGES) turn(turns.getAndIncrement());
        } catch (Throwable unexpected) {
            unexpected.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        require(weak.get() == own && own.hashCode() == hash);
    }

    void disturb(List<Thread> threads) throws InterruptedException {
        for (int next = 1; next <= STAGES; next++) {
            while (turns.get() < next * TURNS_PER_STAGE) {
                threads.get(turns.get() % workers).getStackTrace();
                require(hashCode() == System.identityHashCode(this));
                Thread.sleep(1);
            }
            if (next == 2) current = (Base) (Object) new Second();
            if (next == 3) System.gc();
            if (next == 5) current = (Base) (Object) new Third();
            SITE.setTarget(MethodHandles.constant(int.class, next));
            MutableCallSite.syncAll(new MutableCallSite[] {SITE});
            stage = next;
        }
    }

    @Override
    public int getAsInt() {
        List<Thread> threads = new ArrayList<>();
        while (threads.size() < workers) threads.add(new Thread(this::work));
        threads.forEach(Thread::start);
        try {
            disturb(threads);
            for (Thread thread : threads) thread.join();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
        require(guarded == turns.get() && Slow.TABLE[0] == 7 && initializations.get() == 1);
        return violations.get();
    }
}
