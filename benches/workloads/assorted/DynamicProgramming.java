import java.util.BitSet;

/** Edit distance, a knapsack and a sieve. */
public class DynamicProgramming extends Rounds {
    static int distance(String first, String second) {
        int[][] cost = new int[first.length() + 1][second.length() + 1];
        for (int i = 0; i <= first.length(); i++) {
            for (int j = 0; j <= second.length(); j++) {
                cost[i][j] = i == 0 || j == 0 ? i + j : Math.min(
                        cost[i - 1][j - 1] + (first.charAt(i - 1) == second.charAt(j - 1) ? 0 : 1),
                        1 + Math.min(cost[i - 1][j], cost[i][j - 1]));
            }
        }
        return cost[first.length()][second.length()];
    }

    long natural() {
        long[] worth = new long[20_001];
        for (int item = 1; item <= 200; item++) {
            for (int room = worth.length - 1, weight = item * 37 % 499 + 1; room >= weight; room--) {
                worth[room] = Math.max(worth[room], worth[room - weight] + item * item % 1009);
            }
        }
        BitSet composite = new BitSet();
        for (int prime = 2; prime < 1000; prime = composite.nextClearBit(prime + 1)) {
            for (int multiple = prime * prime; multiple < 1_000_000; multiple += prime) {
                composite.set(multiple);
            }
        }
        return distance("the quick brown fox ".repeat(50), "a quack browns a box".repeat(50)) + worth[20_000] + composite.cardinality();
    }

    public static void main(String[] args) {
        new DynamicProgramming().run(args);
    }
}
