/** Heat diffusion on a grid, and the game of life. */
public class Stencils extends Rounds {
    static final int SIDE = 256;

    static void diffuse(double[][] from, double[][] to) {
        for (int y = 1; y < SIDE - 1; y++) {
            for (int x = 1; x < SIDE - 1; x++) {
                to[y][x] = 0.25 * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
            }
        }
    }

    static byte[] live(byte[] cells) {
        byte[] next = new byte[cells.length];
        for (int y = 0; y < SIDE; y++) {
            for (int x = 0; x < SIDE; x++) {
                int around = -cells[y * SIDE + x];
                for (int dy = -1; dy <= 1; dy++) {
                    for (int dx = -1; dx <= 1; dx++) {
                        around += cells[(y + dy + SIDE) % SIDE * SIDE + (x + dx + SIDE) % SIDE];
                    }
                }
                next[y * SIDE + x] = (byte) (around == 3 || around == 2 && cells[y * SIDE + x] == 1 ? 1 : 0);
            }
        }
        return next;
    }

    long natural() {
        double[][] even = new double[SIDE][SIDE], odd = new double[SIDE][SIDE];
        java.util.Arrays.fill(even[0], 100);
        for (int step = 0; step < 50; step++) {
            diffuse(even, odd);
            diffuse(odd, even);
        }
        byte[] cells = new byte[SIDE * SIDE];
        for (int cell = 0; cell < cells.length; cell++) {
            cells[cell] = (byte) (cell * cell / 7 % 3 & 1);
        }
        for (int step = 0; step < 5; step++) {
            cells = live(cells);
        }
        return (long) (even[5][100] * 1e9) + java.util.Arrays.hashCode(cells);
    }

    public static void main(String[] args) {
        new Stencils().run(args);
    }
}
