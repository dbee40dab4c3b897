/** Immature profile: a cursor and an accumulator come from factories that run once, deep in set-up code. */
public class ColdCursor extends Rounds {
    interface Cursor {
        boolean advance();
        int value();
    }

    static final class Strided implements Cursor {
        final int[] data;
        final int stride;
        int at, laps;

        Strided(int[] data, int stride, int laps) { this.data = data; this.stride = stride; this.laps = laps; }

        public boolean advance() {
            at += stride;
            if (at >= data.length) {
                at -= data.length;
                return --laps > 0;
            }
            return true;
        }

        public int value() { return data[at]; }
    }

    static final class Statistics {
        final long[] sums = new long[2];
        int count;

        synchronized void add(int v) { sums[0] += v; sums[1] += (long) v * v; count++; }
        synchronized long summary() { return sums[0] ^ sums[1] + count; }
    }

    static Cursor open(int[] data, String mode, int laps) {
        if (data == null || data.length == 0) throw new IllegalArgumentException("no data for " + mode);
        int stride = switch (mode) {
            case "dense" -> 1;
            case "sparse" -> 3;
            case "skim" -> 16;
            default -> throw new IllegalArgumentException("unknown mode " + mode + " for " + data.length + " values");
        };
        if (laps <= 0) throw new IllegalArgumentException(String.format("%d laps in mode %s", laps, mode));
        return new Strided(data, stride, laps);
    }

    static Statistics statistics() { return new Statistics(); }

    final int[] data = new java.util.Random(1).ints(5000, 0, 1000).toArray();
    String mode = "sparse";

    long natural() {
        Cursor cursor = open(data, mode, 1500);
        Statistics statistics = statistics();
        while (cursor.advance()) {
            statistics.add(cursor.value());
        }
        return statistics.summary();
    }

    public static void main(String[] args) {
        new ColdCursor().run(args);
    }
}
