import java.util.*;

/** A tree of records, rewritten by type tests and evaluated by a visitor. */
public class Simplifier extends Rounds {
    interface Visitor<R> {
        R number(Literal literal);

        R variable(Variable variable);

        R sum(Sum sum);

        R product(Product product);
    }

    sealed interface Term {
        <R> R accept(Visitor<R> visitor);
    }

    record Literal(double value) implements Term {
        public <R> R accept(Visitor<R> visitor) { return visitor.number(this); }
    }

    record Variable(String name) implements Term {
        public <R> R accept(Visitor<R> visitor) { return visitor.variable(this); }
    }

    record Sum(Term left, Term right) implements Term {
        public <R> R accept(Visitor<R> visitor) { return visitor.sum(this); }
    }

    record Product(Term left, Term right) implements Term {
        public <R> R accept(Visitor<R> visitor) { return visitor.product(this); }
    }

    static final Term ZERO = new Literal(0), ONE = new Literal(1);

    static Term derive(Term term) {
        if (term instanceof Sum s) return new Sum(derive(s.left), derive(s.right));
        if (term instanceof Product p) {
            return new Sum(new Product(derive(p.left), p.right), new Product(p.left, derive(p.right)));
        }
        return term instanceof Variable v && v.name.equals("x") ? ONE : ZERO;
    }

    static Term simplify(Term term) {
        if (term instanceof Sum s) {
            Term left = simplify(s.left), right = simplify(s.right);
            return left.equals(ZERO) ? right : right.equals(ZERO) ? left : new Sum(left, right);
        }
        if (term instanceof Product p) {
            Term left = simplify(p.left), right = simplify(p.right);
            if (left.equals(ZERO) || right.equals(ZERO)) return ZERO;
            return left.equals(ONE) ? right : right.equals(ONE) ? left : new Product(left, right);
        }
        return term;
    }

    static Term grow(Random random, int depth) {
        if (depth == 0) return random.nextBoolean() ? new Literal(random.nextInt(3)) : new Variable(random.nextBoolean() ? "x" : "y");
        Term left = grow(random, depth - 1), right = grow(random, depth - 1);
        return random.nextInt(3) == 0 ? new Product(left, right) : new Sum(left, right);
    }

    long natural() {
        Map<String, Double> values = Map.of("x", 0.25, "y", -0.125);
        Term slope = simplify(derive(derive(grow(new Random(9), 12))));
        return slope.hashCode() + Double.doubleToLongBits(slope.accept(new Visitor<Double>() {
            public Double number(Literal literal) { return literal.value; }

            public Double variable(Variable variable) { return values.get(variable.name); }

            public Double sum(Sum sum) { return sum.left.accept(this) + sum.right.accept(this); }

            public Double product(Product product) { return product.left.accept(this) * product.right.accept(this); }
        }));
    }

    public static void main(String[] args) {
        new Simplifier().run(args);
    }
}
