/** Short-lived trees, built and walked by recursion. */
public class BinaryTrees extends Rounds {
    static final class Tree {
        Tree left, right;

        int size() {
            return left == null ? 1 : 1 + left.size() + right.size();
        }
    }

    static Tree build(int depth) {
        Tree tree = new Tree();
        if (depth > 0) {
            tree.left = build(depth - 1);
            tree.right = build(depth - 1);
        }
        return tree;
    }

    long natural() {
        long nodes = 0;
        for (int depth = 4; depth <= 16; depth += 4) {
            for (int count = 0; count < 1 << (17 - depth); count++) {
                nodes += build(depth).size();
            }
        }
        return nodes;
    }

    public static void main(String[] args) {
        new BinaryTrees().run(args);
    }
}
