/** Guarded devirtualization: seven receivers at one site, each taking and returning a temporary. */
public class SevenReceivers extends Rounds {
    static final int PASSES = 300;

    record Point(int x, int y) {}

    abstract static class Move {
        abstract Point apply(Point p);
    }

    static final class Shift extends Move {
        final int by;
        Shift(int by) { this.by = by; }
        Point apply(Point p) { return new Point(p.x() + by, p.y() - by); }
    }

    static final class Swap extends Move { Point apply(Point p) { return new Point(p.y(), p.x()); } }
    static final class Turn extends Move { Point apply(Point p) { return new Point(-p.y(), p.x()); } }
    static final class Shear extends Move { Point apply(Point p) { return new Point(p.x() + p.y(), p.y()); } }
    static final class Halve extends Move { Point apply(Point p) { return new Point(p.x() >> 1, p.y() >> 1); } }
    static final class Stay extends Move { Point apply(Point p) { return p; } }
    static final class Mirror extends Move { Point apply(Point p) { return new Point(~p.x(), p.y()); } }

    final Move[] moves = new Move[1024];

    SevenReceivers() {
        for (int i = 0; i < moves.length; i++) {
            moves[i] = i % 50 == 0 ? new Mirror() : switch (i / 4 % 6) {
                case 0 -> new Shift(i);
                case 1 -> new Swap();
                case 2 -> new Turn();
                case 3 -> new Shear();
                case 4 -> new Halve();
                default -> new Stay();
            };
        }
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            Point at = new Point(pass, 1);
            for (Move move : moves) {
                at = move.apply(at);
                sum += at.x();
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        new SevenReceivers().run(args);
    }
}
