import java.lang.reflect.*;

/** Copies objects as a mapping library does: by looking up their class, constructor, fields and methods. */
public class Reflecting extends Rounds {
    public static class Order {
        public int quantity = 3;
        public long price = 250;
        public String product = "tea";

        public long total(int discount) {
            return quantity * price - discount;
        }
    }

    long natural() {
        try {
            Order original = new Order();
            long sum = 0;
            for (int step = 0; step < 10_000; step++) {
                Class<?> type = Class.forName("Reflecting$Order");
                Object copy = type.getConstructor().newInstance();
                for (Field field : type.getFields()) field.set(copy, field.get(original));
                sum += (long) type.getMethod("total", int.class).invoke(copy, step);
            }
            return sum;
        } catch (ReflectiveOperationException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    public static void main(String[] args) {
        new Reflecting().run(args);
    }
}
