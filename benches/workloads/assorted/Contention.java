import java.util.Queue;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Two threads that share a monitor, a lock, an atomic and a queue. */
public class Contention extends Rounds {
    static final int STEPS = 100_000;
    final ReentrantLock lock = new ReentrantLock();
    long underMonitor, underLock;

    void work(AtomicLong counter, Queue<Integer> queue) {
        for (int step = 0; step < STEPS; step++) {
            synchronized (this) {
                underMonitor += step;
            }
            lock.lock();
            try {
                underLock++;
            } finally {
                lock.unlock();
            }
            queue.add(step);
            counter.addAndGet(queue.remove());
        }
    }

    long natural() {
        underMonitor = underLock = 0;
        AtomicLong counter = new AtomicLong();
        Queue<Integer> queue = new ConcurrentLinkedQueue<>();
        CompletableFuture<Void> other = CompletableFuture.runAsync(() -> work(counter, queue), task -> new Thread(task).start());
        work(counter, queue);
        other.join();
        return underMonitor + underLock + counter.get();
    }

    public static void main(String[] args) {
        new Contention().run(args);
    }
}
