import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;

/** Iterators that wrap iterators, so every hasNext and next site sees all the wrappers. */
public class LazyIterators extends Rounds {
    static final int PASSES = 20;

    static <A, B> Iterable<B> map(Iterable<A> source, Function<A, B> function) {
        return () -> new Iterator<>() {
            final Iterator<A> inner = source.iterator();

            public boolean hasNext() { return inner.hasNext(); }
            public B next() { return function.apply(inner.next()); }
        };
    }

    static <A> Iterable<A> filter(Iterable<A> source, Predicate<A> test) {
        return () -> new Iterator<>() {
            final Iterator<A> inner = source.iterator();
            A waiting;

            public boolean hasNext() {
                while (waiting == null && inner.hasNext()) {
                    A candidate = inner.next();
                    if (test.test(candidate)) waiting = candidate;
                }
                return waiting != null;
            }

            public A next() {
                A result = waiting;
                waiting = null;
                return result;
            }
        };
    }

    static Iterable<Integer> range(int end) {
        return () -> new Iterator<>() {
            int at;

            public boolean hasNext() { return at < end; }
            public Integer next() { return at++; }
        };
    }

    static long total(Iterable<Integer> values) {
        long sum = 0;
        for (int value : values) sum += value;
        return sum;
    }

    final List<Integer> numbers = new ArrayList<>();

    LazyIterators() {
        range(4000).forEach(numbers::add);
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            sum += total(map(range(4000), v -> v * 3));
            sum += total(map(filter(numbers, v -> v % 4 != 0), v -> v + 1000));
            sum += total(filter(map(map(range(4000), v -> v ^ 5), v -> v + 7), v -> v > 100));
        }
        return sum;
    }

    public static void main(String[] args) {
        new LazyIterators().run(args);
    }
}
