/** The most prefix reversals that any permutation needs: short loops with unpredictable ends. */
public class Pancakes extends Rounds {
    static int flips(int[] order, int[] stack) {
        System.arraycopy(order, 0, stack, 0, order.length);
        int flips = 0;
        for (int top; (top = stack[0]) != 0; flips++) {
            for (int low = 0, high = top; low < high; low++, high--) {
                int held = stack[low];
                stack[low] = stack[high];
                stack[high] = held;
            }
        }
        return flips;
    }

    long natural() {
        int size = 8, most = 0;
        long total = 0;
        int[] order = new int[size], stack = new int[size], turns = new int[size];
        for (int i = 0; i < size; i++) order[i] = i;
        for (int level = 1; level < size; ) {
            if (turns[level] < level) {
                int other = level % 2 == 0 ? 0 : turns[level], held = order[other];
                order[other] = order[level];
                order[level] = held;
                int flips = flips(order, stack);
                most = Math.max(most, flips);
                total += flips;
                turns[level]++;
                level = 1;
            } else {
                turns[level++] = 0;
            }
        }
        return total * 100 + most;
    }

    public static void main(String[] args) {
        new Pancakes().run(args);
    }
}
