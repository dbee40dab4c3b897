import java.util.*;

/** A discrete-event simulation in plain object-oriented style: subclasses, listeners and a queue of events. */
public class Simulation extends Rounds {
    abstract static class Event implements Comparable<Event> {
        double time;

        abstract void happen(Simulation world);

        public int compareTo(Event other) {
            return Double.compare(time, other.time);
        }
    }

    static class Arrival extends Event {
        void happen(Simulation world) {
            Desk shortest = Collections.min(world.desks, Comparator.comparingInt(desk -> desk.waiting.size()));
            shortest.waiting.add(time);
            if (shortest.waiting.size() == 1) world.schedule(new Departure(shortest), time + 7 * world.random.nextDouble());
            world.schedule(new Arrival(), time + world.random.nextDouble());
        }
    }

    static class Departure extends Event {
        final Desk desk;

        Departure(Desk desk) {
            this.desk = desk;
        }

        void happen(Simulation world) {
            double waited = time - desk.waiting.remove();
            for (Listener listener : world.listeners) listener.served(desk, waited);
            if (!desk.waiting.isEmpty()) world.schedule(this, time + 7 * world.random.nextDouble());
        }
    }

    static class Audit extends Event {
        void happen(Simulation world) {
            for (Desk desk : world.desks) world.total += desk.waiting.size();
            world.schedule(this, time + 5);
        }
    }

    static class Desk {
        final Queue<Double> waiting = new LinkedList<>();
        int served;
    }

    interface Listener {
        void served(Desk desk, double waited);
    }

    final List<Desk> desks = new ArrayList<>();
    final List<Listener> listeners = List.of((desk, waited) -> desk.served++, (desk, waited) -> this.total += waited,
            (desk, waited) -> this.longest = Math.max(this.longest, waited));
    final PriorityQueue<Event> events = new PriorityQueue<>();
    Random random;
    double total, longest;

    void schedule(Event event, double time) {
        event.time = time;
        events.add(event);
    }

    long natural() {
        random = new Random(2);
        total = longest = 0;
        events.clear();
        desks.clear();
        for (int count = 0; count < 8; count++) desks.add(new Desk());
        schedule(new Arrival(), 0);
        schedule(new Audit(), 1);
        while (events.peek().time < 20_000) events.poll().happen(this);
        return (long) (total + longest) + desks.get(0).served;
    }

    public static void main(String[] args) {
        new Simulation().run(args);
    }
}
