import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/**
 * What every generated program extends, and the driver that prints a digest of all that one does.
 *
 * <p>A program runs in three phases. In the first {@code rare} is zero and its arrays are tame, so the optimizer bets on
 * that. In the others a few calls have bits of {@code rare} set, and arrays that overlap or are too short.
 */
public abstract class Program {
    static final int[] CALLS_IN_PHASE = {2800, 1700, 700};
    static final int LENGTH = 48;
    /** The trips of the one call that loops long enough to be replaced on the stack. */
    static final int LONG_SPIN = 50_000;

    interface Shape {
        int area(int k);
    }

    static class Node implements Shape, Cloneable {
        int x; long y; byte z; char c; double d; boolean flag; volatile int seen; Node next;
        final int[] data = new int[2];

        Node(int x, Node next) { this.x = x; this.next = next; }
        synchronized int bump(int by) { return x += by; }
        public int area(int k) { return x * k + z; }

        Node copy() {
            try { return (Node) clone(); } catch (CloneNotSupportedException e) { throw new AssertionError(e); }
        }
    }

    static final class Leaf extends Node {
        Leaf(int x) { super(x, null); }
        public int area(int k) { return z++ + k; }
    }

    record Pair(int a, long b, Node node) implements Shape {
        public int area(int k) { return a - k; }
    }

    enum Unit implements Shape {
        ONE, TWO { public int area(int k) { return 100 / k; } }, THREE;

        public int area(int k) { return ordinal() ^ k; }
    }

    static final class Failure extends RuntimeException {
        final Node node;

        Failure(Node node) { super(null, null, false, false); this.node = node; }
    }

    static final Pair ZERO = new Pair(0, 0, null);
    static final Unit[] UNITS = Unit.values();
    static final String[] WORDS = {"", "Aa", "BB", "sea of nodes, and a longer tail after it", "\u00e9t\u00e9", "\u03bb\u03bf\u03b3", "a", "nodes"};
    static final int[] CORNERS = {0, 1, -1, Integer.MIN_VALUE, Integer.MAX_VALUE, 127, 128, -129, 65536, 31, 32, 64};
    static final double[] REAL_CORNERS = {-0.0, 0.0, Double.NaN, 1 / 0.0, -1 / 0.0, 0.5, -2.5, 3e9, -1e19, Double.MIN_VALUE};
    static final VarHandle X, WORD = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
    static final MethodHandle AREA, HALF_AREA;

    static {
        try {
            X = MethodHandles.lookup().findVarHandle(Node.class, "x", int.class);
            AREA = MethodHandles.lookup().findVirtual(Shape.class, "area", MethodType.methodType(int.class, int.class));
            MethodHandle divide = MethodHandles.lookup().findStatic(Math.class, "floorDiv", MethodType.methodType(int.class, int.class, int.class));
            HALF_AREA = MethodHandles.filterReturnValue(AREA, MethodHandles.insertArguments(divide, 1, 2));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static Node sink;
    static Object other;
    static int counter;

    /** Replaced in mid-run by an instance of a subclass that is loaded only then. */
    Program self = this;
    int[] ints = new int[LENGTH], moreInts = new int[LENGTH], aliased;
    long[] longs = new long[LENGTH];
    byte[] bytes = new byte[LENGTH];
    short[] shorts = new short[LENGTH];
    char[] chars = new char[LENGTH];
    float[] floats = new float[LENGTH];
    double[] doubles = new double[LENGTH];
    Object[] objects;
    /** An offset into the arrays, a count of their elements, and the trips of an outermost loop. */
    int offset, count, spin;
    private long random;

    abstract long run(int a, long b, int rare, Node given);

    static long digest(Node n) {
        long h = 1;
        for (int depth = 0; n != null && depth < 3; depth++, n = n.next) {
            h = h * 31 + n.x + n.y + n.z + n.c + n.seen + n.data[1] + bits(n.d) + (n.flag ? 5 : 0);
        }
        return h;
    }

    static long bits(double value) { return Double.doubleToLongBits(value); }
    static Node maybe(int v, Node next) { return v % 3 == 0 ? null : new Node(v, next); }
    static int twice(IntUnaryOperator f, int v) { return f.applyAsInt(f.applyAsInt(v)); }
    static int descend(Node n, int depth) { return depth <= 0 ? n.x : descend(new Node(n.x + depth, n), depth - 1) + n.z; }

    static int viaHandle(MethodHandle handle, Shape shape, int v) {
        try { return (int) handle.invokeExact(shape, v); } catch (Throwable thrown) { throw (RuntimeException) thrown; }
    }

    static int checked(int v, Node n) {
        if ((v & 7) == 3) throw new Failure(n);
        return v;
    }

    static int sum(int... values) {
        int sum = 0;
        for (int value : values) sum = sum * 3 + value;
        return sum;
    }

    private int next() {
        random = random * 6364136223846793005L + 1442695040888963407L;
        return (int) (random >>> 33);
    }

    private int anyInt() {
        int choice = next();
        return (choice & 3) == 0 ? CORNERS[(choice >> 2) % CORNERS.length] : (int) (random >> 20) >> (choice >> 2);
    }

    private void refill() {
        for (int i = 0; i < LENGTH; i++) {
            int value = anyInt();
            ints[i] = value;
            moreInts[i] = (int) (random >> 40);
            longs[i] = (value & 1) == 0 ? random : value;
            bytes[i] = (byte) value;
            shorts[i] = (short) value;
            chars[i] = (char) ~value;
            doubles[i] = (value & 15) == 1 ? REAL_CORNERS[next() % REAL_CORNERS.length] : value / 8.0;
            floats[i] = (float) doubles[i];
        }
    }

    private long digestArrays() {
        long h = Arrays.hashCode(aliased);
        for (int i = 0; i < LENGTH; i++) {
            h = h * 31 + ints[i] + 3 * moreInts[i] + longs[i] + 5 * bytes[i] + 7 * shorts[i] + 11 * chars[i];
            h += bits(floats[i]) + 13 * bits(doubles[i]);
        }
        return h;
    }

    /** The exception's class, and with {@code closely} the lines of the program that it came through. */
    private static long digest(RuntimeException thrown, boolean closely) {
        long h = thrown.getClass().getName().hashCode();
        for (StackTraceElement frame : closely ? thrown.getStackTrace() : new StackTraceElement[0]) {
            if (frame.getModuleName() == null) h = h * 31 + frame.getLineNumber();
        }
        return thrown instanceof Failure failure ? digest(failure.node) : h;
    }

    private long call(int number, int rare, boolean isWild) {
        aliased = !isWild ? moreInts : (next() & 3) == 0 ? new int[next() & 31] : ints;
        objects = isWild && (next() & 1) == 0 ? new Shape[2] : new Object[2];
        offset = isWild ? next() % 12 - 2 : next() & 3;
        count = isWild ? next() % 54 - 3 : 28 + (next() & 15);
        spin = number == 60 ? LONG_SPIN : 1 + (number & 1);
        long h;
        try {
            h = run(anyInt(), (long) anyInt() << next() ^ anyInt(), rare, new Node(number, null));
        } catch (RuntimeException thrown) {
            h = digest(thrown, rare != 0);
        }
        h += digest(sink) + counter + (other instanceof Node n ? digest(n) : other instanceof Pair p ? p.a + digest(p.node) : 0);
        return rare != 0 || isWild || number % 32 == 0 ? h + digestArrays() : h;
    }

    private String drive() {
        sink = null;
        other = null;
        counter = 0;
        StringBuilder digests = new StringBuilder();
        for (int phase = 0, number = 0; phase < CALLS_IN_PHASE.length; phase++) {
            long h = 0;
            for (int i = 0; i < CALLS_IN_PHASE[phase]; i++, number++) {
                if (number % 128 == 1) refill();
                boolean isOdd = phase > 0 && i % 40 == 7;
                int rare = isOdd ? next() & (phase == 1 ? 7 : 63) : 0;
                h = h * 31 + call(number, rare, isOdd && (next() & 3) < phase);
            }
            digests.append(' ').append(h);
        }
        return digests.toString();
    }

    /** Takes the names of programs. */
    public static void main(String[] names) throws ReflectiveOperationException {
        for (String name : names) {
            System.out.println(name.concat(((Program) Class.forName(name).getDeclaredConstructor().newInstance()).drive()));
        }
    }
}
