import java.util.*;

/** The library's sorts, a hand-written merge sort, and a tree map. */
public class Sorting extends Rounds {
    static void mergeSort(long[] values, long[] spare, int from, int to) {
        if (to - from < 2) {
            return;
        }
        int middle = (from + to) >>> 1;
        mergeSort(values, spare, from, middle);
        mergeSort(values, spare, middle, to);
        System.arraycopy(values, from, spare, from, to - from);
        for (int left = from, right = middle, out = from; out < to; out++) {
            values[out] = right == to || left < middle && spare[left] <= spare[right] ? spare[left++] : spare[right++];
        }
    }

    long natural() {
        SplittableRandom random = new SplittableRandom(3);
        double[] reals = random.doubles(40_000).toArray();
        Arrays.sort(reals);
        long[] wholes = random.longs(60_000).toArray();
        mergeSort(wholes, new long[wholes.length], 0, wholes.length);
        List<String> words = new ArrayList<>();
        TreeMap<Integer, String> tree = new TreeMap<>();
        for (int count = 0; count < 20_000; count++) {
            words.add(Integer.toString(random.nextInt(1 << 24), 36));
            tree.put(random.nextInt(), words.get(count));
        }
        Collections.sort(words);
        return Double.doubleToLongBits(reals[777]) + wholes[777] + words.hashCode() + tree.ceilingKey(0);
    }

    public static void main(String[] args) {
        new Sorting().run(args);
    }
}
