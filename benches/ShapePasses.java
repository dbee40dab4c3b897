import java.util.Scanner;

/** For each number read, times that many passes of the Shapes sample and prints the nanoseconds. */
public class ShapePasses {
    static volatile long sink;

    public static void main(String[] args) {
        Shapes.Shape[] shapes = Shapes.shapes(1000);
        for (Scanner requests = new Scanner(System.in); requests.hasNextLong(); ) {
            long passes = requests.nextLong();
            long start = System.nanoTime();
            long area = 0;
            for (long pass = 0; pass < passes; pass++) {
                area += Shapes.coveredArea(shapes);
            }
            System.out.println(System.nanoTime() - start);
            sink = area;
        }
    }
}
