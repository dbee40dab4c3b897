import java.util.*;

/** Sets of records, a cache, queues and lists of boxes, used through their interfaces. */
public class Containers extends Rounds {
    record Point(int x, int y) {}

    enum Heading { NORTH, EAST, SOUTH, WEST }

    long natural() {
        Set<Point> black = new HashSet<>();
        Map<Heading, Integer> steps = new EnumMap<>(Heading.class);
        Point at = new Point(0, 0);
        Heading heading = Heading.NORTH;
        for (int step = 0; step < 30_000; step++) {
            boolean wasBlack = !black.add(at) && black.remove(at);
            heading = Heading.values()[(heading.ordinal() + (wasBlack ? 3 : 1)) % 4];
            steps.merge(heading, 1, Integer::sum);
            at = switch (heading) {
                case NORTH -> new Point(at.x, at.y - 1);
                case EAST -> new Point(at.x + 1, at.y);
                case SOUTH -> new Point(at.x, at.y + 1);
                case WEST -> new Point(at.x - 1, at.y);
            };
        }
        Map<Long, long[]> cache = new LinkedHashMap<>(16, 0.75f, true) {
            @Override
            protected boolean removeEldestEntry(Map.Entry<Long, long[]> eldest) {
                return size() > 500;
            }
        };
        Deque<Integer> window = new ArrayDeque<>();
        List<Integer> peaks = new LinkedList<>();
        NavigableSet<Integer> recent = new TreeSet<>();
        long sum = 0;
        for (int i = 0, value = 1; i < 30_000; i++, value = value * 75 % 65_537) {
            sum += ++cache.computeIfAbsent((long) value % 800, key -> new long[1])[0];
            while (!window.isEmpty() && window.peekLast() < value) window.pollLast();
            window.addLast(value);
            peaks.add(window.size());
            recent.add(value);
            if (recent.size() > 100) sum += recent.pollFirst();
        }
        peaks.removeIf(peak -> peak % 3 == 0);
        for (int peak : peaks) sum += peak;
        return sum + black.size() + steps.get(Heading.EAST);
    }

    public static void main(String[] args) {
        new Containers().run(args);
    }
}
