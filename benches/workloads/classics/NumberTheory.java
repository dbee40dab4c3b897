import java.math.BigInteger;
import java.util.BitSet;

/** Divisions, modular powers, bit sets, union-find, binary search and the digits of pi. */
public class NumberTheory extends Rounds {
    long modulus = 1_000_000_007;

    static long gcd(long a, long b) {
        return b == 0 ? a : gcd(b, a % b);
    }

    long power(long base, long exponent) {
        long result = 1;
        for (; exponent > 0; exponent /= 2, base = base * base % modulus) {
            if (exponent % 2 == 1) result = result * base % modulus;
        }
        return result;
    }

    static int find(int[] parents, int item) {
        while (parents[item] != item) item = parents[item] = parents[parents[item]];
        return item;
    }

    long natural() {
        long sum = 0;
        for (int n = 1; n < 3000; n++) {
            sum += gcd(n * 7919L, 1_234_567_890) + power(n, modulus - 2);
            for (long value = n; value != 1; sum++) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
        }
        BitSet composite = new BitSet();
        for (int n = 2; n * n < 200_000; n = composite.nextClearBit(n + 1)) {
            for (int multiple = n * n; multiple < 200_000; multiple += n) composite.set(multiple);
        }
        int[] sorted = composite.stream().toArray(), parents = new int[20_000];
        for (int i = 0; i < parents.length; i++) parents[i] = i;
        for (int i = 0, random = 1; i < 20_000; i++, random = random * 1_103_515_245 + 12_345) {
            parents[find(parents, (random >>> 8) % parents.length)] = find(parents, i);
            sum += java.util.Arrays.binarySearch(sorted, random >>> 15);
        }
        BigInteger scale = BigInteger.TEN.pow(1000), term = scale.shiftLeft(1), pi = BigInteger.ZERO;
        for (int k = 1; term.signum() > 0; k++) {
            pi = pi.add(term);
            term = term.multiply(BigInteger.valueOf(k)).divide(BigInteger.valueOf(2 * k + 1));
        }
        return sum + pi.hashCode() + find(parents, 5);
    }

    public static void main(String[] args) {
        new NumberTheory().run(args);
    }
}
