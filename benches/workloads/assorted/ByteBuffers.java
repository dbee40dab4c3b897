import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.zip.CRC32;

/** Encoding and decoding messages in heap and direct buffers, with a checksum and Base64. */
public class ByteBuffers extends Rounds {
    final ByteBuffer heap = ByteBuffer.allocate(1 << 20);
    final ByteBuffer direct = ByteBuffer.allocateDirect(1 << 20).order(ByteOrder.LITTLE_ENDIAN);

    static long roundTrip(ByteBuffer buffer) {
        buffer.clear();
        for (int id = 0; buffer.remaining() > 64; id++) {
            byte[] name = (id % 2 == 0 ? "even" : "ödd").getBytes(StandardCharsets.UTF_8);
            buffer.putInt(id).putLong(id * 1_000_003L).putDouble(id / 8.0).putShort((short) name.length).put(name);
        }
        buffer.flip();
        long sum = 0;
        while (buffer.hasRemaining()) {
            sum += buffer.getInt() ^ buffer.getLong() ^ (long) buffer.getDouble();
            byte[] name = new byte[buffer.getShort()];
            buffer.get(name);
            sum += new String(name, StandardCharsets.UTF_8).length();
        }
        return sum;
    }

    long natural() {
        long sum = roundTrip(heap) + roundTrip(direct);
        CRC32 checksum = new CRC32();
        checksum.update(Base64.getDecoder().decode(Base64.getEncoder().encode(heap.array())));
        return sum + checksum.getValue();
    }

    public static void main(String[] args) {
        new ByteBuffers().run(args);
    }
}
