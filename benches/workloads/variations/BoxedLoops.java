import java.util.function.BiFunction;
import java.util.function.Function;

/** Boxes that are carried round loops, merged, and passed through generic functions. */
public class BoxedLoops extends Rounds {
    static final int STEPS = 500_000;

    record Pair<A, B>(A first, B second) {}

    static <T> T iterate(T seed, int times, BiFunction<T, Integer, T> step) {
        T value = seed;
        for (int i = 0; i < times; i++) {
            value = step.apply(value, i);
        }
        return value;
    }

    long natural() {
        Long total = 0L;
        Double mean = 0.0;
        Integer best = null;
        Function<Integer, Integer> square = v -> v * v, cut = square.andThen(v -> v & 0xffff);
        for (Integer i = 0; i < STEPS; i++) {
            Integer value = cut.apply(i);
            total += value;
            mean += value * 0.5;
            if (best == null || value > best) best = value;
        }
        Pair<Long, Long> fibonacci = iterate(new Pair<>(0L, 1L), STEPS, (p, i) -> new Pair<>(p.second(), p.first() + p.second()));
        return total + mean.longValue() + best + fibonacci.first() + iterate(1, STEPS, (v, i) -> v ^ i + 3)
                + iterate(5L, STEPS, (v, i) -> v + i);
    }

    public static void main(String[] args) {
        new BoxedLoops().run(args);
    }
}
