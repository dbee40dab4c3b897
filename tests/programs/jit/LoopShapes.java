import java.util.Arrays;
import java.util.Random;

/** Loops that are predicated, unrolled or vectorized once hot, then run on short, overlapping and bad ranges. */
public class LoopShapes {
    interface Loop {
        long run(Data a, Data b, int from, int to, int shift);
    }

    static final int SIZE = 150;

    static final class Data {
        final byte[] bytes = new byte[SIZE];
        final char[] chars = new char[SIZE];
        final short[] shorts = new short[SIZE];
        final int[] ints = new int[SIZE];
        final long[] longs = new long[SIZE];
        final float[] floats = new float[SIZE];
        final double[] doubles = new double[SIZE];

        Data(Random random) {
            for (int i = 0; i < SIZE; i++) {
                ints[i] = (int) (longs[i] = random.nextLong());
                bytes[i] = (byte) (shorts[i] = (short) (chars[i] = (char) ints[i]));
                doubles[i] = floats[i] = ints[i] / 1024f;
            }
        }

        int digest() {
            return Arrays.deepHashCode(new Object[] {bytes, chars, shorts, ints, longs, floats, doubles});
        }
    }

    static final Loop[] LOOPS = {
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.ints[i] = b.ints[i + shift] * 3 + i; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.bytes[i] ^= b.bytes[i + shift]; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.bytes[i] = (byte) (b.chars[i] >> 3); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.chars[i] = (char) (b.bytes[i] & 255); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.shorts[i] += (short) shift; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.shorts[i] = (short) (b.shorts[i] * 77); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i <= to; i++) a.longs[i] = b.longs[i] >>> 5 ^ b.ints[i]; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.doubles[i] += b.doubles[9] * b.floats[i]; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.floats[i] = (float) Math.sqrt(Math.abs(b.doubles[i])); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.floats[i] = b.floats[i + shift] / 3 - b.ints[i]; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.ints[i] = b.ints[i] < 0 ? shift : 9; return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) { a.ints[i] = b.shorts[i]; b.ints[i + shift] += 1; } return 0; },
        (a, b, from, to, shift) -> { int sum = 5; for (int i = from; i != to; i++) sum += a.bytes[i] * b.ints[i] + 1; return sum; },
        (a, b, from, to, shift) -> { long sum = 5; for (int i = from; i < to; i++) sum += a.chars[i]; return sum; },
        (a, b, from, to, shift) -> { long bits = -1; for (int i = from; i < to; i++) bits ^= a.longs[i]; return bits; },
        (a, b, from, to, shift) -> { int most = shift; for (int i = from; i < to; i++) most = Math.max(most, a.ints[i]); return most; },
        (a, b, from, to, shift) -> { int n = 0; for (int i = from; i < to; i++) n += a.bytes[i] == b.bytes[i] ? 1 : 0; return n; },
        (a, b, from, to, shift) -> { double sum = 0; for (int i = from; i < to; i++) sum += a.doubles[i] / 7; return (long) (sum * 1e9); },
        (a, b, from, to, shift) -> { for (int i = to - 1; i >= from; i--) a.ints[i + shift] = b.ints[i]; return 0; },
        (a, b, from, to, shift) -> { for (int i = to, j = from; i > from; i--, j++) a.ints[j] = b.ints[j] + i; return 0; },
        (a, b, from, to, shift) -> { long h = 0; for (int i = from; i < to; i += 3) h = h * 31 + a.ints[i + 2]; return h; },
        (a, b, from, to, shift) -> { long h = 0; for (int i = from; i < to / 2; i++) h = h * 31 + a.ints[2 * i + shift]; return h; },
        (a, b, from, to, shift) -> { long h = 0; for (long i = from; i < to; i++) h = h * 31 + a.ints[(int) i]; return h; },
        (a, b, from, to, shift) -> { int i = from; while (i < to && a.bytes[i] != 77) i++; return i; },
        (a, b, from, to, shift) -> { int i = from; do a.ints[i] += i; while (++i < to); return i; },
        (a, b, from, to, shift) -> {
            long h = 0;
            for (int i = Integer.MAX_VALUE - to; i <= Integer.MAX_VALUE - from && i > 0; i += 2) h = h * 31 + i;
            return h;
        },
    };

    public static void main(String[] args) {
        Random random = new Random(4);
        for (Loop loop : LOOPS) {
            Data a = new Data(random), b = new Data(random);
            long hash = 0;
            for (int i = 0; i < 3000; i++) hash += loop.run(a, b, 1, 120, 2);
            for (int reach : new int[] {0, 12}) {
                for (int i = 0; i < 300; i++) {
                    a = new Data(random);
                    b = random.nextBoolean() ? a : new Data(random);
                    int from = 10 - reach + random.nextInt(20), to = from + random.nextInt(110 + 3 * reach);
                    try {
                        hash = hash * 31 + loop.run(a, b, from, to, random.nextInt(19) - 9);
                    } catch (ArrayIndexOutOfBoundsException e) {
                        hash = hash * 31 + 1;
                    }
                    hash = hash * 31 + a.digest() + b.digest();
                }
            }
            System.out.println(hash);
        }
    }
}
