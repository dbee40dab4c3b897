import java.util.*;
import java.util.stream.*;

/** Grouping, partitioning and joining with stream collectors. */
public class Collecting extends Rounds {
    enum Region { NORTH, EAST, SOUTH, WEST }

    record Sale(Region region, String product, int quantity, double price) {}

    final List<Sale> sales = IntStream.range(0, 60_000)
            .mapToObj(id -> new Sale(Region.values()[id * 7 % 4], "product " + id * id % 211, 1 + id % 9, id % 113 / 4.0))
            .toList();

    long natural() {
        Map<Region, Map<String, Integer>> sold = sales.stream().collect(Collectors.groupingBy(
                Sale::region, TreeMap::new, Collectors.groupingBy(Sale::product, Collectors.summingInt(Sale::quantity))));
        Map<Boolean, Double> average = sales.stream()
                .collect(Collectors.partitioningBy(sale -> sale.quantity() > 4, Collectors.averagingDouble(Sale::price)));
        String dear = sales.stream().filter(sale -> sale.price() > 27).map(Sale::product).distinct().sorted().collect(Collectors.joining());
        long letters = sales.stream().flatMapToInt(sale -> sale.product().chars()).filter(Character::isDigit).count();
        return sold.toString().hashCode() + average.hashCode() + dear.hashCode() + letters;
    }

    public static void main(String[] args) {
        new Collecting().run(args);
    }
}
