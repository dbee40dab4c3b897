import java.util.concurrent.*;

/** Two threads that take turns, first through wait and notify and then through a short queue. */
public class Handoff extends Rounds {
    static final int TURNS = 500, ITEMS = 10_000;
    final BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(16);
    int turn;

    long play(int side) {
        try {
            for (int round = 0; round < TURNS; round++) {
                synchronized (this) {
                    while (turn != side) wait();
                    turn = 1 - side;
                    notify();
                }
            }
            long sum = 0;
            for (int item = 0; item < ITEMS; item++) {
                if (side == 0) queue.put(item);
                else sum += queue.take();
            }
            return sum;
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    long natural() {
        var other = CompletableFuture.supplyAsync(() -> play(1), task -> new Thread(task).start());
        return play(0) + other.join();
    }

    public static void main(String[] args) {
        new Handoff().run(args);
    }
}
