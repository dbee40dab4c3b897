/**
 * One loop for the whole JIT. The call to {@code extent} has three receivers, and each returns a new object. Guarded
 * inlining puts all three in the loop, and escape analysis then removes the objects.
 *
 * <p>Run it again with {@code -XX:-Inline} or {@code -Xint} to see what that is worth, and with
 * {@code -XX:+PrintInlining} to see each decision.
 */
public class Shapes {
    record Extent(int width, int height) {
        long area() {
            return (long) width * height;
        }
    }

    interface Shape {
        Extent extent();
    }

    record Square(int side) implements Shape {
        public Extent extent() {
            return new Extent(side, side);
        }
    }

    record Circle(int radius) implements Shape {
        public Extent extent() {
            return new Extent(2 * radius, 2 * radius);
        }
    }

    record Line(int length) implements Shape {
        public Extent extent() {
            return new Extent(length, 1);
        }
    }

    static Shape[] shapes(int count) {
        Shape[] shapes = new Shape[count];
        for (int i = 0; i < count; i++) {
            shapes[i] = switch (i / 16 % 3) {
                case 0 -> new Square(i);
                case 1 -> new Circle(i);
                default -> new Line(i);
            };
        }
        return shapes;
    }

    static long coveredArea(Shape[] shapes) {
        long area = 0;
        for (Shape shape : shapes) {
            area += shape.extent().area();
        }
        return area;
    }

    /** Takes the number of passes over the shapes in each round. Times go to standard error. */
    public static void main(String[] args) {
        int passes = args.length > 0 ? Integer.parseInt(args[0]) : 20_000;
        Shape[] shapes = shapes(1000);
        for (int round = 1; round <= 5; round++) {
            long start = System.nanoTime();
            long area = 0;
            for (int pass = 0; pass < passes; pass++) {
                area += coveredArea(shapes);
            }
            double each = (System.nanoTime() - start) / ((double) passes * shapes.length);
            System.out.println("round " + round + ": area " + area);
            System.err.println("  " + Math.round(each * 100) / 100.0 + " ns a shape");
        }
    }
}
