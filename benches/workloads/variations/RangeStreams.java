import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Profile pollution in primitive streams, with reductions and a search that stops early. */
public class RangeStreams extends Rounds {
    static final int PASSES = 20, COUNT = 4000;

    final int[] values = IntStream.range(0, COUNT).map(i -> i * 37 % 1001).toArray();

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            int bias = pass;
            sum += IntStream.range(0, COUNT).filter(i -> i % 4 != 0).map(i -> i * bias).sum();
            sum += Arrays.stream(values).map(v -> v ^ bias).max().orElse(0);
            sum += IntStream.rangeClosed(1, COUNT).mapToLong(i -> (long) i * i).reduce(0, (a, b) -> a ^ b);
            sum += Arrays.stream(values).filter(v -> v > 5).map(v -> v + 1).anyMatch(v -> v > 2000) ? 1 : 0;
            sum += LongStream.range(0, COUNT).map(v -> v << 2).filter(v -> v > bias).count();
            sum += (long) Arrays.stream(values).boxed().map(v -> v + 300).reduce(0, Integer::sum);
        }
        return sum;
    }

    public static void main(String[] args) {
        new RangeStreams().run(args);
    }
}
