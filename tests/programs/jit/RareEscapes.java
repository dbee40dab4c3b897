// An object that escapes rarely, at more than one place, is still one object; and one that a loop replaces only
// sometimes keeps its identity. Also stores whose indices differ by a constant, which may or may not overlap.
import java.lang.invoke.*;
import java.nio.ByteOrder;
import java.util.*;

public class RareEscapes {
    static final int STEPS = 50_000;
    static final VarHandle INT = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);

    static final class Cell {
        int value;
        Cell inner;

        Cell(int value, Cell inner) { this.value = value; this.inner = inner; }
    }

    static Cell first, second, third;

    static void touch(Cell cell) { cell.value += 1000; }

    static long twoPlaces(int surprise) {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            Cell inner = new Cell(-i, null), cell = new Cell(i, inner);
            if (i % 50 == 0) touch(first = cell);
            if (i % 70 == 0) third = inner;
            if (i == surprise) System.out.println("surprise " + (first == cell) + " " + (third == inner) + " " + cell.value);
            if (i % 30 == 0) {
                second = cell;
                sum += (first == second ? 1 : 2) + (third == second.inner ? 4 : 8) + second.value;
            }
        }
        return sum;
    }

    static long escapesInLaterLoop() {
        long sum = 0;
        for (int i = 0; i < STEPS / 50; i++) {
            Cell cell = new Cell(i, null);
            if (i % 20 == 0) first = cell;
            for (int j = 0; j < 400; j++) {
                if ((i * 400 + j) % 3001 < 2) {
                    sum += second == cell ? 1 : 1000;
                    second = cell;
                }
            }
        }
        return sum;
    }

    static long sometimesReplaced(Cell start, int period) {
        Cell cell = start;
        for (int i = 1; i < STEPS; i++) {
            if (i % period == 0) cell = new Cell(cell.value + i, null);
        }
        return cell.value + (cell == start ? 1L << 40 : 0);
    }

    static long shortLists() {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            for (int v : Arrays.asList(i, 2, i & 127)) sum = sum * 3 + v;
            for (Integer v : List.of(i & 63, i)) sum += v == (Integer) (i & 63) ? 1 : 2;
        }
        return sum;
    }

    static long overlaps(byte[] bytes) {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            int at = (i & 7) * 3;
            INT.set(bytes, at, i);
            INT.set(bytes, at + 4, ~i);
            sum += (int) INT.get(bytes, at);
            INT.set(bytes, at + 3, i * 77);
            bytes[at + 7] = (byte) i;
            sum = sum * 5 + (int) INT.get(bytes, at) + (int) INT.get(bytes, at + 4);
        }
        return sum;
    }

    public static void main(String[] args) {
        for (int round = 0; round < 6; round++) {
            System.out.println(twoPlaces(round < 4 ? -1 : 350 + round % 2) + " " + escapesInLaterLoop() + " " + shortLists());
            System.out.println(sometimesReplaced(new Cell(round, null), round == 5 ? STEPS : 2 - round % 2) + " " + overlaps(new byte[40]));
        }
    }
}
