import java.util.List;

/** The message of each kind of NullPointerException, for each kind of expression that can be null. */
public class NullMessages {
    static class Node {
        Node next;
        Node[][] grid;
        long weight;

        Node self(String text, int[] numbers, StringBuilder builder, List<?> list) {
            return next;
        }

        int fromThis() {
            return next.next.hashCode();
        }
    }

    static Node nothing;
    static Object untyped;

    static int parameters(long first, Node second, Node third, boolean overwrite) {
        if (overwrite) {
            third = null;
            return third.hashCode();
        }
        return second.hashCode();
    }

    static int index() {
        return 0;
    }

    static void show(Runnable action) {
        try {
            action.run();
        } catch (NullPointerException e) {
            System.out.println(e.getMessage());
        }
    }

    public static void main(String[] args) {
        Node node = new Node();
        Node ring = new Node();
        ring.next = ring;
        node.grid = new Node[400][1];
        int[] positions = {0};
        show(() -> nothing.weight++);
        show(() -> node.next.weight = 4);
        show(() -> node.grid[300][positions[0]].next = node);
        show(() -> node.grid[index()][index() * 2].toString());
        show(() -> node.self("", null, null, null).self(null, null, null, null));
        show(() -> node.self("", null, null, null).grid[0] = null);
        show(() -> ring.next.next.next.next.next.next.grid[0] = null);
        show(() -> ((String) untyped).length());
        show(() -> ((List<?>) untyped).size());
        show(() -> ((byte[]) untyped)[0]++);
        show(() -> ((double[]) untyped)[0] = 1);
        show(() -> ((int[]) untyped).clone());
        show(() -> System.out.println(((char[]) null).length));
        show(() -> (args.length == 0 ? nothing : node).hashCode());
        show(() -> { throw (RuntimeException) untyped; });
        show(() -> { synchronized (untyped) { index(); } });
        show(() -> { Node local = null; local.hashCode(); });
        show(() -> parameters(1, null, node, false));
        show(() -> parameters(1, node, node, true));
        show(node::fromThis);
        show(() -> { throw new NullPointerException(); });
    }
}
