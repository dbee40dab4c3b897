/** Floating point in tight loops: the Mandelbrot set, a power iteration and a Monte Carlo estimate. */
public class Fractals extends Rounds {
    static int escape(double real, double imaginary) {
        double x = 0, y = 0;
        int step = 0;
        while (step < 100 && x * x + y * y <= 4) {
            double next = x * x - y * y + real;
            y = 2 * x * y + imaginary;
            x = next;
            step++;
        }
        return step;
    }

    static double entry(int i, int j) {
        return 1.0 / ((i + j) * (i + j + 1) / 2 + i + 1);
    }

    long natural() {
        long sum = 0;
        for (int row = 0; row < 150; row++) {
            for (int column = 0; column < 150; column++) sum += escape(column / 50.0 - 2, row / 75.0 - 1);
        }
        double[] vector = new double[300], next = new double[300];
        java.util.Arrays.fill(vector, 1);
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < vector.length; i++) {
                double dot = 0;
                for (int j = 0; j < vector.length; j++) dot += entry(i, j) * vector[j];
                next[i] = dot;
            }
            double[] held = vector;
            vector = next;
            next = held;
        }
        long seed = 7;
        for (int shot = 0; shot < 300_000; shot++) {
            seed = seed * 6364136223846793005L + 1442695040888963407L;
            float x = (int) (seed >>> 40) / (float) (1 << 24), y = (int) (seed >>> 16 & 0xffffff) / (float) (1 << 24);
            if (x * x + y * y < 1) sum++;
            sum += (int) (x * 3) + Math.round(y);
        }
        return sum + (long) (vector[0] * 1e6);
    }

    public static void main(String[] args) {
        new Fractals().run(args);
    }
}
