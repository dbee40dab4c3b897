import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;

/** Litmus tests, which count outcomes that the memory model forbids, while another thread keeps the collector busy. */
public class MemoryModel {
    static final int TRIALS = 200_000, BATCH = 2000;

    static final class Frozen {
        final int[] values;

        Frozen(int value) {
            values = new int[] {value};
        }
    }

    static final class Trial {
        volatile int left, right;
        volatile boolean ready;
        volatile long wide;
        int data, guarded, seenLeft, seenRight;
        Frozen frozen;
    }

    static final Trial[] trials = new Trial[TRIALS];
    static final AtomicInteger forbidden = new AtomicInteger();
    static volatile Object litter;

    /** Runs both actors over fresh trials. They meet after each batch, to stay close. */
    static void race(String name, IntConsumer first, IntConsumer second, IntConsumer judge) throws InterruptedException {
        for (int i = 0; i < TRIALS; i++) trials[i] = new Trial();
        AtomicInteger arrivals = new AtomicInteger();
        List<Thread> actors = new ArrayList<>();
        for (IntConsumer actor : List.of(first, second)) {
            actors.add(new Thread(() -> {
                for (int start = 0; start < TRIALS; start += BATCH) {
                    arrivals.incrementAndGet();
                    while (arrivals.get() < 2 * (start / BATCH + 1)) Thread.yield();
                    for (int i = start; i < start + BATCH; i++) actor.accept(i);
                }
            }));
        }
        actors.forEach(Thread::start);
        for (Thread actor : actors) {
            while (actor.isAlive()) {
                litter = new byte[1 << 18];
                actor.join(1);
            }
        }
        for (int i = 0; i < TRIALS; i++) judge.accept(i);
        System.out.println(name + ": " + forbidden.getAndSet(0));
    }

    static void forbid(boolean happened) {
        if (happened) forbidden.incrementAndGet();
    }

    static void increment(Trial trial) {
        synchronized (trial) {
            trial.guarded++;
        }
    }

    public static void main(String[] args) throws InterruptedException {
        race("store buffering",
                i -> { trials[i].left = 1; trials[i].seenRight = trials[i].right; },
                i -> { trials[i].right = 1; trials[i].seenLeft = trials[i].left; },
                i -> forbid(trials[i].seenLeft + trials[i].seenRight == 0));
        race("message passing",
                i -> { trials[i].data = 1; trials[i].ready = true; },
                i -> { Trial trial = trials[i]; trial.seenLeft = trial.data; forbid(trial.ready && trial.data == 0); },
                i -> forbid(!trials[i].ready));
        race("final fields",
                i -> trials[i].frozen = new Frozen(i + 1),
                i -> { Frozen seen = trials[i].frozen; forbid(seen != null && seen.values[0] != i + 1); },
                i -> forbid(trials[i].frozen.values[0] != i + 1));
        race("torn longs",
                i -> trials[i].wide = -1,
                i -> { long seen = trials[i].wide; forbid(seen != 0 && seen != -1); },
                i -> forbid(trials[i].wide != -1));
        race("mutual exclusion",
                i -> increment(trials[i / 100]),
                i -> { increment(trials[i / 100]); trials[i / 100].hashCode(); },
                i -> forbid(trials[i / 100].guarded != 200));
    }
}
