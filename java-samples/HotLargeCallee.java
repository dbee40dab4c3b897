/** Call-site weighing: a hot callee is large in bytecode, but the path that runs is a few instructions. */
public class HotLargeCallee {
    static final int PASSES = 250, ROUNDS = 100;

    record Decoded(int codePoint, int length) {}

    final byte[] text = new byte[4096];

    HotLargeCallee() {
        for (int i = 0; i < text.length; i++) {
            text[i] = (byte) (32 + i * 7 % 95);
        }
    }

    static Decoded decode(byte[] in, int at) {
        int lead = in[at];
        if (lead >= 0) {
            return new Decoded(lead, 1);
        }
        if ((lead & 0xE0) == 0xC0) {
            if (at + 1 >= in.length || (in[at + 1] & 0xC0) != 0x80) {
                throw new IllegalArgumentException("bad two-byte sequence at " + at);
            }
            int value = (lead & 0x1F) << 6 | in[at + 1] & 0x3F;
            if (value < 0x80) {
                throw new IllegalArgumentException("overlong two-byte sequence at " + at);
            }
            return new Decoded(value, 2);
        }
        if ((lead & 0xF0) == 0xE0) {
            if (at + 2 >= in.length || (in[at + 1] & 0xC0) != 0x80 || (in[at + 2] & 0xC0) != 0x80) {
                throw new IllegalArgumentException("bad three-byte sequence at " + at);
            }
            int value = (lead & 0x0F) << 12 | (in[at + 1] & 0x3F) << 6 | in[at + 2] & 0x3F;
            if (value < 0x800 || value >= 0xD800 && value <= 0xDFFF) {
                throw new IllegalArgumentException("overlong sequence or surrogate at " + at);
            }
            return new Decoded(value, 3);
        }
        if ((lead & 0xF8) != 0xF0 || at + 3 >= in.length || (in[at + 1] & 0xC0) != 0x80
                || (in[at + 2] & 0xC0) != 0x80 || (in[at + 3] & 0xC0) != 0x80) {
            throw new IllegalArgumentException("bad four-byte sequence at " + at);
        }
        int value = (lead & 0x07) << 18 | (in[at + 1] & 0x3F) << 12 | (in[at + 2] & 0x3F) << 6 | in[at + 3] & 0x3F;
        if (value < 0x10000 || value > 0x10FFFF) {
            throw new IllegalArgumentException("code point out of range at " + at);
        }
        return new Decoded(value, 4);
    }

    long round() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            for (int at = 0; at < text.length; ) {
                Decoded next = decode(text, at);
                sum += next.codePoint() ^ pass;
                at += next.length();
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        HotLargeCallee work = new HotLargeCallee();
        long checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            checksum = work.round();
        }
        System.out.println(checksum);
    }
}
