import java.util.*;

/** Breadth-first search and shortest paths over adjacency lists. */
public class GraphSearch extends Rounds {
    record Edge(int to, int weight) {}

    record Visit(int node, long distance) implements Comparable<Visit> {
        public int compareTo(Visit other) {
            return Long.compare(distance, other.distance);
        }
    }

    static final int NODES = 20_000;
    final List<List<Edge>> graph = new ArrayList<>();

    GraphSearch() {
        Random random = new Random(7);
        for (int node = 0; node < NODES; node++) {
            List<Edge> edges = new ArrayList<>();
            for (int count = 0; count < 6; count++) {
                edges.add(new Edge(random.nextInt(NODES), 1 + random.nextInt(99)));
            }
            graph.add(edges);
        }
    }

    long natural() {
        Set<Integer> seen = new HashSet<>(List.of(0));
        Deque<Integer> frontier = new ArrayDeque<>(seen);
        while (!frontier.isEmpty()) {
            for (Edge edge : graph.get(frontier.poll())) {
                if (seen.add(edge.to())) {
                    frontier.add(edge.to());
                }
            }
        }
        long[] best = new long[NODES];
        Arrays.fill(best, Long.MAX_VALUE);
        PriorityQueue<Visit> queue = new PriorityQueue<>(List.of(new Visit(0, 0)));
        long total = seen.size();
        while (!queue.isEmpty()) {
            Visit visit = queue.poll();
            if (visit.distance() < best[visit.node()]) {
                best[visit.node()] = visit.distance();
                total += visit.distance();
                for (Edge edge : graph.get(visit.node())) {
                    queue.add(new Visit(edge.to(), visit.distance() + edge.weight()));
                }
            }
        }
        return total;
    }

    public static void main(String[] args) {
        new GraphSearch().run(args);
    }
}
