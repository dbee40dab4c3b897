import static java.nio.charset.StandardCharsets.*;

import java.math.BigInteger;
import java.nio.CharBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;

/** The library's inner loops, which compiled code replaces, on inputs of every length and with their rare cases. */
public class LibraryLoops {
    interface Trial {
        Object run() throws Exception;
    }

    static final Random RANDOM = new Random(8);

    static byte[] bytes() {
        byte[] bytes = new byte[RANDOM.nextInt(200)];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static String text(int longest) {
        String alphabet = List.of("ab", "ab", "aaaaaaab\u00e9", "aaaaab\u20ac\u0161").get(RANDOM.nextInt(4));
        StringBuilder text = new StringBuilder();
        for (int n = RANDOM.nextInt(longest); n > 0; n--) text.append(alphabet.charAt(RANDOM.nextInt(alphabet.length())));
        return text.toString();
    }

    static Class<?> anyClass() {
        Class<?>[] classes = {Object.class, String.class, CharSequence.class, int.class, void.class, int[].class, String[].class, Object[].class};
        return classes[RANDOM.nextInt(classes.length)];
    }

    static BigInteger number() {
        return new BigInteger(1 + RANDOM.nextInt(RANDOM.nextInt(50) == 0 ? 4000 : 900), RANDOM);
    }

    static long checksum(Checksum checksum) {
        byte[] bytes = bytes();
        checksum.update(bytes());
        checksum.update(bytes, bytes.length / 3, bytes.length / 2);
        return checksum.getValue();
    }

    static final Trial[] TRIALS = {
        () -> text(4).equals(text(4)),
        () -> {
            char[] letters = "abcdefghijklmnopqrstuvwxyz".substring(RANDOM.nextInt(27)).toCharArray();
            String before = new String(letters);
            if (letters.length > 0) letters[RANDOM.nextInt(letters.length)] += RANDOM.nextInt(3) * 65;
            String after = new String(letters, 0, letters.length - RANDOM.nextInt(4) / 3);
            return before.equals(after) + " " + before.compareTo(after) + " " + after.compareTo(before);
        },
        () -> {
            int a = RANDOM.nextInt(3), b = RANDOM.nextInt(3), order = Integer.compare(a, b), wide = Long.compare(a, b);
            return List.of(order < 0, order <= 0, order == 0, order > 0, order >= 0, wide < 0, wide <= 0, wide != 0, wide > 0);
        },
        () -> {
            Class<?> type = anyClass();
            return List.of(type.isArray(), type.isInterface(), type.isPrimitive(), type.isHidden(), type.isAssignableFrom(anyClass()), "" + type.getSuperclass());
        },
        () -> {
            Object array = java.lang.reflect.Array.newInstance(anyClass(), RANDOM.nextInt(3));
            return array.getClass().getName().length() / 40 + java.lang.reflect.Array.getLength(RANDOM.nextInt(5000) == 0 ? "" : array);
        },
        () -> {
            long[][] rows = new long[3][RANDOM.nextInt(4) & 3];
            if (rows[1].length > 0) rows[1][0] = 7;
            return Arrays.deepToString(rows);
        },
        () -> ("x".repeat(RANDOM.nextInt(40)) + text(9)).compareTo("x".repeat(RANDOM.nextInt(40)) + text(9)),
        () -> text(150).indexOf(text(6)) + " " + text(150).indexOf(text(4), RANDOM.nextInt(160) - 5),
        () -> text(90).indexOf("b\u00e9\u0162".charAt(RANDOM.nextInt(3)), RANDOM.nextInt(100) - 5),
        () -> new String(text(90).toCharArray()) + text(50).concat(text(50)).substring(RANDOM.nextInt(30)),
        () -> new String(text(90).getBytes(UTF_8), UTF_8) + new String(text(90).getBytes(ISO_8859_1), US_ASCII),
        () -> List.of(UTF_8, ISO_8859_1, US_ASCII).get(RANDOM.nextInt(3)).encode(CharBuffer.wrap(text(90).toCharArray())),
        () -> Arrays.hashCode(bytes()) + Arrays.hashCode(RANDOM.ints(RANDOM.nextInt(99)).toArray()),
        () -> {
            long[] first = RANDOM.longs(1 + RANDOM.nextInt(40)).toArray(), second = first.clone();
            second[RANDOM.nextInt(second.length)] ^= (long) RANDOM.nextInt(2) << RANDOM.nextInt(64);
            return Arrays.mismatch(first, second);
        },
        () -> {
            int length = RANDOM.nextInt(90), from = RANDOM.nextInt(3);
            int[] ints = RANDOM.ints(length).toArray();
            long[] longs = RANDOM.longs(length).toArray();
            float[] floats = new float[length];
            double[] doubles = new double[length];
            for (int i = 0; i < length; i++) doubles[i] = floats[i] = (ints[i] >> 28) / (float) (longs[i] >> 62);
            Arrays.sort(ints, from, length);
            Arrays.sort(longs);
            Arrays.sort(floats);
            Arrays.sort(doubles, 0, length - from);
            return Arrays.deepHashCode(new Object[] {ints, longs, floats, doubles});
        },
        () -> {
            String[] parts = {"", "-", "+", ".", "0", "17", "9007199254740993", "e", "E-32", "e308", "d", " ", "\u3131", "inf", "NaN"};
            return Double.parseDouble(parts[RANDOM.nextInt(5)] + parts[3 + RANDOM.nextInt(4)] + parts[RANDOM.nextInt(7)] + parts[RANDOM.nextInt(15)]);
        },
        () -> Base64.getUrlEncoder().encodeToString(bytes()) + Base64.getEncoder().encodeToString(bytes()),
        () -> Arrays.toString(Base64.getMimeDecoder().decode(Base64.getMimeEncoder().encode(bytes()))),
        () -> Arrays.toString(Base64.getDecoder().decode(text(200))),
        () -> number().multiply(number()).add(number().pow(2)),
        () -> number().modPow(BigInteger.valueOf(RANDOM.nextInt(999)), number().setBit(0)),
        () -> checksum(new CRC32()) + checksum(new CRC32C()),
        () -> Arrays.toString(MessageDigest.getInstance("SHA-" + List.of(1, 256, 512).get(RANDOM.nextInt(3))).digest(bytes())),
        () -> (float) Math.pow(RANDOM.nextInt(5) - 2, List.of(2.0, 0.5, -3.0, 0.0 / 0, -1.0 / 0).get(RANDOM.nextInt(5))),
        () -> Math.log10(1 + RANDOM.nextInt(40)) + " " + Math.tanh(RANDOM.nextInt(20) / 8.0) + " " + Math.cbrt(RANDOM.nextInt(20)),
        () -> Math.fma(RANDOM.nextDouble(), RANDOM.nextDouble(), -0.25) + Math.fma(RANDOM.nextFloat(), 3f, -1f),
    };

    public static void main(String[] args) throws Exception {
        for (Trial trial : TRIALS) {
            long hash = 0;
            for (int i = 0; i < 8000; i++) {
                try {
                    hash = hash * 31 + trial.run().hashCode();
                } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
                    hash = hash * 31 + 1;
                }
            }
            System.out.println(hash);
        }
    }
}
