/** A fast Fourier transform and an LU decomposition. */
public class Fourier extends Rounds {
    static void transform(double[] real, double[] imaginary) {
        int n = real.length, bits = Integer.numberOfTrailingZeros(n);
        for (int i = 0; i < n; i++) {
            int j = Integer.reverse(i) >>> (32 - bits);
            if (j > i) {
                double r = real[i], m = imaginary[i];
                real[i] = real[j];
                imaginary[i] = imaginary[j];
                real[j] = r;
                imaginary[j] = m;
            }
        }
        for (int half = 1; half < n; half *= 2) {
            double stepR = Math.cos(-Math.PI / half), stepI = Math.sin(-Math.PI / half);
            for (int start = 0; start < n; start += 2 * half) {
                double turnR = 1, turnI = 0;
                for (int k = 0; k < half; k++) {
                    int a = start + k, b = a + half;
                    double r = real[b] * turnR - imaginary[b] * turnI, m = real[b] * turnI + imaginary[b] * turnR;
                    real[b] = real[a] - r;
                    imaginary[b] = imaginary[a] - m;
                    real[a] += r;
                    imaginary[a] += m;
                    double next = turnR * stepR - turnI * stepI;
                    turnI = turnR * stepI + turnI * stepR;
                    turnR = next;
                }
            }
        }
    }

    static double decompose(double[][] matrix) {
        int n = matrix.length;
        for (int pivot = 0; pivot < n; pivot++) {
            int best = pivot;
            for (int row = pivot + 1; row < n; row++) {
                if (Math.abs(matrix[row][pivot]) > Math.abs(matrix[best][pivot])) best = row;
            }
            double[] top = matrix[best];
            matrix[best] = matrix[pivot];
            matrix[pivot] = top;
            for (int row = pivot + 1; row < n; row++) {
                double factor = matrix[row][pivot] /= top[pivot];
                for (int column = pivot + 1; column < n; column++) matrix[row][column] -= factor * top[column];
            }
        }
        return matrix[n - 1][n - 1];
    }

    long natural() {
        double[] real = new double[1 << 12], imaginary = new double[1 << 12];
        for (int repeat = 0; repeat < 30; repeat++) {
            for (int i = 0; i < real.length; i++) {
                real[i] = i % 17;
                imaginary[i] = 0;
            }
            transform(real, imaginary);
        }
        double[][] matrix = new double[200][200];
        for (int i = 0; i < 200; i++) {
            for (int j = 0; j < 200; j++) matrix[i][j] = (i * i * 31 + j * j * j * 17 + i * j) % 1009;
        }
        return Math.round(real[241]) + Math.round(decompose(matrix));
    }

    public static void main(String[] args) {
        new Fourier().run(args);
    }
}
