/**
 * Immature profile: the factory runs once for each long loop, so it never gets hot. Only if it is inlined all the same
 * can the counter live in a register and lose its lock.
 */
public class ColdFactory {
    static final class Counter {
        private long count;

        synchronized void add(int amount) { count += amount; }

        synchronized long count() { return count; }
    }

    static Counter startingAt(long count) {
        if (count < 0) {
            throw new IllegalArgumentException("a count cannot be " + count);
        }
        Counter counter = new Counter();
        counter.count = count;
        return counter;
    }

    static long round(int number) {
        Counter counter = startingAt(number);
        for (int i = 0; i < 500_000; i++) {
            counter.add(i ^ i >> 4);
        }
        return counter.count();
    }

    public static void main(String[] args) {
        long checksum = 0;
        for (int number = 0; number < 40; number++) {
            checksum += round(number);
        }
        System.out.println(checksum);
    }
}
