/** Backtracking over two-dimensional arrays, and the game of life. */
public class Sudoku extends Rounds {
    static boolean fits(int[][] grid, int row, int column, int digit) {
        for (int i = 0; i < 9; i++) {
            if (grid[row][i] == digit || grid[i][column] == digit) return false;
        }
        for (int i = row / 3 * 3; i < row / 3 * 3 + 3; i++) {
            for (int j = column / 3 * 3; j < column / 3 * 3 + 3; j++) {
                if (grid[i][j] == digit) return false;
            }
        }
        return true;
    }

    int left;

    void fill(int[][] grid, int cell) {
        if (cell == 81) {
            left--;
            return;
        }
        for (int digit = 1; digit <= 9 && left > 0; digit++) {
            if (fits(grid, cell / 9, cell % 9, digit)) {
                grid[cell / 9][cell % 9] = digit;
                fill(grid, cell + 1);
                if (left > 0) grid[cell / 9][cell % 9] = 0;
            }
        }
    }

    static boolean[][] live(boolean[][] cells) {
        int size = cells.length;
        boolean[][] next = new boolean[size][size];
        for (int y = 0; y < size; y++) {
            for (int x = 0; x < size; x++) {
                int around = 0;
                for (int dy = -1; dy <= 1; dy++) {
                    for (int dx = -1; dx <= 1; dx++) {
                        if ((dx != 0 || dy != 0) && cells[(y + dy + size) % size][(x + dx + size) % size]) around++;
                    }
                }
                next[y][x] = around == 3 || around == 2 && cells[y][x];
            }
        }
        return next;
    }

    long natural() {
        int[][] grid = new int[9][9];
        left = 1000;
        fill(grid, 0);
        boolean[][] cells = new boolean[64][64];
        for (int i = 0; i < 64 * 64; i++) cells[i / 64][i % 64] = i * i % 7 < 3 ^ i % 5 == 0;
        for (int generation = 0; generation < 20; generation++) cells = live(cells);
        return java.util.Arrays.deepHashCode(grid) * 31L + java.util.Arrays.deepHashCode(cells);
    }

    public static void main(String[] args) {
        new Sudoku().run(args);
    }
}
