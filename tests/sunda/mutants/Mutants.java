import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/**
 * Damages the classes below, and defines, reflects on and runs what results. It takes a range of seeds, and prints each
 * one's fate. Nothing can stop a mutant that loops for ever, so that ends the run early.
 */
public class Mutants extends ClassLoader {
    static final String[] VICTIMS = {"Classic", "Classic", "Classic", "Modern"};
    static final int CALLS = 2600, PATIENCE_SECONDS = 2;

    static byte[] mutant(String name, SplittableRandom random) throws IOException {
        byte[] bytes;
        try (InputStream in = Mutants.class.getResourceAsStream(name + ".class")) {
            bytes = in.readAllBytes();
        }
        // Before version 50 the verifier infers types.
        if (name.equals("Classic") && random.nextBoolean()) bytes[7] = (byte) (random.nextBoolean() ? 49 : 51);
        int members = endOfPool(ByteBuffer.wrap(bytes));
        do {
            int at = random.nextInt(random.nextInt(4) == 0 ? 10 : members, bytes.length - 1);
            switch (random.nextInt(5)) {
                case 0 -> bytes[at] = (byte) random.nextInt();
                case 1 -> bytes[at] ^= 1 << random.nextInt(8);
                case 2 -> bytes[at] += random.nextInt(-4, 5);
                case 3 -> bytes[at] = bytes[random.nextInt(members, bytes.length)];
                default -> System.arraycopy(bytes, random.nextInt(members, bytes.length - 1), bytes, at, 2);
            }
        } while (random.nextInt(4) == 0);
        return bytes;
    }

    static int endOfPool(ByteBuffer file) {
        file.position(10);
        for (int index = 1; index < file.getChar(8); index++) {
            int tag = file.get();
            int size = switch (tag) {
                case 1 -> file.getChar();
                case 5, 6 -> 8;
                case 7, 8, 16 -> 2;
                case 15 -> 3;
                default -> 4;
            };
            index += tag == 5 || tag == 6 ? 1 : 0;
            file.position(file.position() + size);
        }
        return file.position();
    }

    /** The library parses some attributes itself, and may throw anything. */
    static void reflectOn(Class<?> type) {
        List<Runnable> queries = new ArrayList<>(List.of(type::getAnnotations, type::getRecordComponents, type::getNestHost,
                type::getNestMembers, type::getDeclaredClasses, type::getEnclosingMethod, type::getSimpleName,
                type::toGenericString, type::getPermittedSubclasses, type::getDeclaredFields));
        for (Executable method : type.getDeclaredMethods()) {
            queries.addAll(List.of(method::getParameters, method::getAnnotations, method::toGenericString));
        }
        for (Runnable query : queries) {
            try {
                query.run();
            } catch (RuntimeException | Error tolerated) {
                continue;
            }
        }
    }

    static String exercise(Constructor<?> constructor) throws ReflectiveOperationException {
        constructor.setAccessible(true);
        IntUnaryOperator victim = (IntUnaryOperator) constructor.newInstance(5);
        int hash = 0;
        for (int call = 0, failures = 0; call < CALLS && failures < 50; call++) {
            try {
                hash = hash * 31 + victim.applyAsInt(call < CALLS - 40 ? call & 63 : -call);
            } catch (IllegalMonitorStateException optional) {
                return "unbalanced";
            } catch (RuntimeException | LinkageError thrown) {
                hash += thrown.getClass().getName().length();
                failures++;
            }
        }
        return "ran " + hash;
    }

    static String fate(long seed) throws IOException, InterruptedException, TimeoutException {
        SplittableRandom random = new SplittableRandom(seed);
        byte[] bytes = mutant(VICTIMS[random.nextInt(VICTIMS.length)], random);
        try {
            Class<?> type = new Mutants().defineClass(null, bytes, 0, bytes.length);
            Constructor<?> constructor = type.getDeclaredConstructor(int.class);
            reflectOn(type);
            FutureTask<String> running = new FutureTask<>(() -> exercise(constructor));
            new Thread(running).start();
            return running.get(PATIENCE_SECONDS, TimeUnit.SECONDS);
        } catch (java.util.concurrent.ExecutionException failed) {
            return "failed: " + failed.getCause().getClass();
        } catch (LinkageError | NoSuchMethodException | SecurityException refused) {
            return "refused: " + refused.toString().lines().findFirst().get().replaceAll("\\p{Cntrl}", "?");
        }
    }

    public static void main(String[] args) throws Exception {
        for (long seed = Long.parseLong(args[0]); seed < Long.parseLong(args[1]); seed++) {
            try {
                System.out.println(seed + " " + fate(seed));
            } catch (TimeoutException endless) {
                System.out.println(seed + " endless");
                Runtime.getRuntime().halt(0);
            }
        }
    }
}

/** Has nothing that a class file of version 49 could not. */
class Classic extends ArrayList<Object> implements IntUnaryOperator {
    private static final long serialVersionUID = 1L << 40;
    static final String WORD = "word";
    static double scale = 1.5;
    final int[] table;
    protected long total;
    volatile boolean flag;
    byte small;
    Object last;

    Classic(int size) {
        super(size > 3 ? size : 3);
        table = new int[size];
    }

    static long mix(long a, int b, double c, float d) {
        return (a << b ^ (long) (c * d)) + (c > d ? a % 7 : -b);
    }

    private synchronized Object choose(int v) {
        switch (v & 7) {
            case 0: return WORD;
            case 1: return table;
            case 2: return new long[2][v & 3];
            case 3: return Integer.valueOf(v);
            case 4: return new String[] {WORD, null};
            default: return v > 40 ? null : this;
        }
    }

    @Deprecated(since = "now")
    int measure(Object value) throws IllegalStateException {
        if (value instanceof int[]) return ((int[]) value)[small & 7];
        if (value instanceof Object[]) return ((Object[]) value).length;
        if (value instanceof CharSequence) return ((CharSequence) value).charAt(1);
        if (value == null) throw new IllegalStateException(WORD);
        return value instanceof Number ? ((Number) value).intValue() : modCount;
    }

    public int applyAsInt(int v) {
        long wide = total++;
        char[] letters = {'a', (char) v};
        for (int i = 0; i < table.length; i++) wide += table[i] += v >> i;
        try {
            synchronized (table) {
                v += measure(last = choose(v)) / (v + 1);
            }
        } catch (ArithmeticException | IllegalStateException e) {
            flag = !flag;
        } finally {
            small ^= 3;
        }
        switch (v) {
            case -100: scale = -scale; break;
            case 1000: super.clear(); break;
            default: letters[v & 1]++;
        }
        return (int) mix(wide, letters[1], scale, flag ? v : 0.5f) + new StringBuilder(WORD).append(v).length();
    }
}

record Modern(@Deprecated int size) implements IntUnaryOperator {
    sealed interface Nested<T extends List<T>> permits Only {}

    enum Only implements Nested {}

    public int applyAsInt(int v) {
        IntSupplier captured = () -> v * size;
        IntUnaryOperator reference = Math::abs;
        return reference.applyAsInt(captured.getAsInt()) + ("v" + v).length() + hashCode() + Arrays.class.getModifiers();
    }
}
