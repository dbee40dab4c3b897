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
        (a, b, from, to, shift) -> { long n = 0; for (int i = from; i < to; i++) if (a.ints[i] > shift) n++; return n; },
        (a, b, from, to, shift) -> { int n = 0; for (int i = from; i < to; i++) if (a.longs[i] < b.longs[i]) n += i; return n; },
        (a, b, from, to, shift) -> { int n = 0; for (int i = from; i < to; i++) if (a.floats[i] <= b.floats[i]) n++; return n; },
        (a, b, from, to, shift) -> { int most = shift; for (int i = from; i < to; i++) if (a.ints[i] > most) most = a.ints[i]; return most; },
        (a, b, from, to, shift) -> { long sum = 0; for (int i = from; i < to; i++) sum += a.longs[i] * b.longs[i] + i * 3L; return sum; },
        (a, b, from, to, shift) -> {
            int low = 0, high = 0;
            long sum = 0;
            for (int i = from; i < to; i++) { int v = i * 0x9E3779B1 >> 8; low = Math.min(low, v); high = Math.max(high, v); sum += v; }
            return sum * low + high;
        },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.ints[i] = (int) (b.longs[i] >>> 7); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.ints[i] = (int) (b.floats[i] * 3000 / (b.bytes[i] & 3) * (b.bytes[i] & 12)); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.ints[i] = (int) (b.doubles[i] * 3000 / (b.bytes[i] & 3) * (b.bytes[i] & 12)); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.bytes[i] = (byte) (0.3 * b.shorts[i]); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.doubles[i] = -Math.floor(b.doubles[i]) + Math.ceil(a.doubles[i]) * Math.rint(b.floats[i] / 8); return 0; },
        (a, b, from, to, shift) -> { for (int i = from; i < to; i++) a.doubles[i] = b.doubles[i] < a.doubles[i] ? b.doubles[i] : -0.5; return 0; },
        (a, b, from, to, shift) -> { long h = 0; for (int i = from; i < to; i++) { h = h * 31 + a.ints[i]; if (shift > 1) b.ints[i] = (int) h; } return h; },
        (a, b, from, to, shift) -> {
            int i = from, j = from + shift, k = 0;
            while (i < to && j < to && k < SIZE) { if (a.ints[i] <= b.ints[j]) a.longs[k++] = a.shorts[i++]; else a.longs[k++] = b.shorts[j++]; }
            return i * 1000L + j;
        },
        (a, b, from, to, shift) -> {
            for (int low = from, high = to - 1; low <= high; ) {
                int middle = low + high >>> 1, found = a.bytes[middle] >> 2;
                if (found < shift) low = middle + 1; else if (found > shift) high = middle - 1; else return middle;
            }
            return -1;
        },
        (a, b, from, to, shift) -> { Data at = a; long h = 0; for (int i = from; i < to; i++) { at = at.ints[i] < 0 ? a : b; h = h * 3 + at.bytes[0]; } return h; },
        (a, b, from, to, shift) -> { long h = 0; for (int i = from; i < to; i++) h = h * 3 + (a.ints[i] < 0 && i > 0 ? b.ints[i - 1] : i % 2 == 0 ? b.ints[i / 2 * 2 + shift] : 1); return h; },
        (a, b, from, to, shift) -> { long h = 0; for (int i = from; i < to; i++) for (int j = 3; j >= 0; j--) h = h * 3 + a.ints[i + j]; return h; },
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
