import java.util.HashMap;
import java.util.Map;

/** Partial escape: a key is stored only on a miss, and an event is logged only when it is unusual. */
public class CacheKeys extends Rounds {
    static final int STEPS = 500_000;

    record Key(int row, int column) {}

    record Event(Key key, long value, Object[] details) {}

    final Map<Key, Long> cache = new HashMap<>();
    Key lastKey;
    long lastValue;
    Event unusual;

    long lookUp(Key key) {
        if (!key.equals(lastKey)) {
            lastKey = key;
            lastValue = cache.computeIfAbsent(key, k -> k.row() * 1000L + k.column());
        }
        return lastValue;
    }

    void log(Event event) {
        if (event.value() % 4096 == 0) unusual = event;
    }

    long natural() {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            Key key = new Key(i >> 12, i >> 8 & 15);
            long value = lookUp(key) + i;
            log(new Event(key, value, new Object[] {i, "step"}));
            sum += value ^ key.hashCode();
        }
        return sum;
    }

    public static void main(String[] args) {
        new CacheKeys().run(args);
    }
}
