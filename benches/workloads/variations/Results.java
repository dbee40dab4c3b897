/** Escape through merges: a sealed result that is nearly always a success, and vectors carried round nested loops. */
public class Results extends Rounds {
    static final int STEPS = 300_000;

    sealed interface Result<T> {
        default <U> Result<U> then(java.util.function.Function<T, Result<U>> next) {
            return this instanceof Ok<T> ok ? next.apply(ok.value()) : new Failure<>(((Failure<T>) this).code());
        }
    }

    record Ok<T>(T value) implements Result<T> {}

    record Failure<T>(int code) implements Result<T> {}

    record Vec(double x, double y) {
        static final Vec ZERO = new Vec(0, 0);

        Vec plus(Vec o) { return new Vec(x + o.x, y + o.y); }
        Vec times(double k) { return new Vec(x * k, y * k); }
    }

    static Result<Integer> check(int v) { return v % 64 == 0 ? new Failure<>(1) : new Ok<>(v); }
    static Result<Vec> place(int v) { return v % 100 == 1 ? new Failure<>(2) : new Ok<>(new Vec(v, v >> 3)); }

    long natural() {
        Vec total = Vec.ZERO;
        long failures = 0;
        for (int i = 0; i < STEPS; i++) {
            Result<Vec> result = check(i).then(Results::place).then(v -> new Ok<>(v.times(0.5)));
            if (result instanceof Ok<Vec> ok) total = total.plus(ok.value());
            else if (result instanceof Failure<Vec> failure) failures += failure.code();
        }
        return (long) (total.x() + total.y()) + failures;
    }

    public static void main(String[] args) {
        new Results().run(args);
    }
}
