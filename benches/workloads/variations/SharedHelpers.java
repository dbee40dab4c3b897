import java.util.function.IntBinaryOperator;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;

/** Profile pollution: one looping helper is given many different lambdas, some of them from fields. */
public class SharedHelpers extends Rounds {
    static final int PASSES = 50;

    final int[] values = new int[4096];
    IntUnaryOperator twice = v -> v * 2, flip = v -> ~v;

    SharedHelpers() {
        for (int i = 0; i < values.length; i++) {
            values[i] = i * 31 % 1000;
        }
    }

    static int fold(int[] values, IntPredicate keep, IntUnaryOperator map, IntBinaryOperator join) {
        int result = 0;
        for (int value : values) {
            if (keep.test(value)) {
                result = join.applyAsInt(result, map.applyAsInt(value));
            }
        }
        return result;
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            int bias = pass;
            sum += fold(values, v -> true, v -> v + bias, Integer::sum);
            sum += fold(values, v -> v > 10, twice, Math::max);
            sum += fold(values, v -> v != bias, flip, (a, b) -> a ^ b);
            sum += fold(values, v -> v < 990, twice.andThen(flip), (a, b) -> a - b);
        }
        return sum;
    }

    public static void main(String[] args) {
        new SharedHelpers().run(args);
    }
}
