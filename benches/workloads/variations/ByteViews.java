import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Node budget: a message codec over byte-array views and a direct buffer. */
public class ByteViews extends Rounds {
    static final int COUNT = 256, SIZE = 32, PASSES = 100;
    static final VarHandle INT = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN),
            LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

    record Header(byte[] bytes, int at) {
        int id() { return (int) INT.get(bytes, at); }
        int size() { return (int) INT.get(bytes, at + 4); }
        long stamp() { return (long) LONG.get(bytes, at + 8); }
        Header id(int v) { INT.set(bytes, at, v); return this; }
        Header size(int v) { INT.set(bytes, at + 4, v); return this; }
        Header stamp(long v) { LONG.set(bytes, at + 8, v); return this; }
        Header next() { return new Header(bytes, at + 16); }
    }

    record Wire(ByteBuffer buffer, int at) {
        int id() { return buffer.getInt(at); }
        short size() { return buffer.getShort(at + 4); }
        long stamp() { return buffer.getLong(at + 8); }
        Wire id(int v) { buffer.putInt(at, v); return this; }
        Wire size(int v) { buffer.putShort(at + 4, (short) v); return this; }
        Wire stamp(long v) { buffer.putLong(at + 8, v); return this; }
        Wire next() { return new Wire(buffer, at + 16); }
    }

    final byte[] bytes = new byte[COUNT * SIZE];
    final ByteBuffer buffer = ByteBuffer.allocateDirect(COUNT * SIZE).order(ByteOrder.LITTLE_ENDIAN);

    static long relay(Header h, Wire w, int t) {
        h.id(t).size(h.id() * 3).stamp(h.size() + 9L).next().id(h.id() + 1).size(h.size() >> 1).stamp(h.stamp() ^ t);
        w.id(h.id()).size(h.size()).stamp(h.stamp()).next().id(h.next().id()).size(h.next().size()).stamp(h.next().stamp());
        return w.id() + w.size() + w.stamp() + w.next().id() + w.next().size() + w.next().stamp();
    }

    long natural() {
        long sum = 0;
        for (int t = 0; t < PASSES; t++) {
            for (int i = 0; i < COUNT; i++) {
                sum += relay(new Header(bytes, i * SIZE), new Wire(buffer, i * SIZE), t + i);
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        new ByteViews().run(args);
    }
}
