/** Pixels: colour conversion, a convolution, a histogram and k-means. */
public class Imaging extends Rounds {
    static final int WIDTH = 320, HEIGHT = 240;
    static final float[][] KERNEL = {{0, -1, 0}, {-1, 5, -1}, {0, -1, 0}};

    long natural() {
        int[] pixels = new int[WIDTH * HEIGHT], histogram = new int[256];
        byte[] grey = new byte[pixels.length], sharp = new byte[pixels.length];
        for (int i = 0; i < pixels.length; i++) pixels[i] = i * 0x9e3779b1 >>> 8;
        for (int i = 0; i < pixels.length; i++) {
            grey[i] = (byte) (0.3 * (pixels[i] >> 16) + 0.59 * (pixels[i] >> 8 & 0xff) + 0.11 * (pixels[i] & 0xff));
        }
        for (int y = 1; y < HEIGHT - 1; y++) {
            for (int x = 1; x < WIDTH - 1; x++) {
                float sum = 0;
                for (int dy = 0; dy < 3; dy++) {
                    for (int dx = 0; dx < 3; dx++) sum += KERNEL[dy][dx] * (grey[(y + dy - 1) * WIDTH + x + dx - 1] & 0xff);
                }
                sharp[y * WIDTH + x] = (byte) Math.max(0, Math.min(255, (int) sum));
            }
        }
        for (byte level : sharp) histogram[level & 0xff]++;
        double[][] centres = {{0, 0, 0}, {255, 0, 0}, {0, 255, 0}, {0, 0, 255}, {200, 200, 200}};
        long checksum = java.util.Arrays.hashCode(histogram);
        for (int pixel : pixels) {
            double[] colour = {pixel >> 16, pixel >> 8 & 0xff, pixel & 0xff};
            double least = Double.MAX_VALUE;
            int nearest = 0;
            for (int centre = 0; centre < centres.length; centre++) {
                double distance = 0;
                for (int axis = 0; axis < colour.length; axis++) distance += Math.pow(colour[axis] - centres[centre][axis], 2);
                if (distance < least) {
                    least = distance;
                    nearest = centre;
                }
            }
            checksum += nearest;
        }
        return checksum;
    }

    public static void main(String[] args) {
        new Imaging().run(args);
    }
}
