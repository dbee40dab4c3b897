import java.util.SplittableRandom;

/** A gigabyte of small linked objects, some of which each round replaces. */
public class LargeLiveHeap extends Rounds {
    record Node(Node left, Node right, long value, long spare) {}

    /** Each tree takes about 32 KB. */
    final Node[] forest = new Node[32_768];
    final SplittableRandom random = new SplittableRandom(5);

    LargeLiveHeap() {
        java.util.Arrays.setAll(forest, index -> grow(10));
    }

    static Node grow(int depth) {
        return depth == 0 ? null : new Node(grow(depth - 1), grow(depth - 1), depth, 0);
    }

    static long sum(Node node) {
        return node == null ? 0 : node.value() + sum(node.left()) + sum(node.right());
    }

    long natural() {
        long total = 0;
        for (int step = 0; step < 8000; step++) {
            forest[random.nextInt(forest.length)] = grow(10);
            total += sum(forest[random.nextInt(forest.length)]) + sum(grow(10));
        }
        return total;
    }

    public static void main(String[] args) {
        new LargeLiveHeap().run(args);
    }
}
