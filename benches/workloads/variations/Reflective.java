import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Caller-sensitive calls in a hot loop: reflection, from a constant and from a field, and lookup. */
public class Reflective extends Rounds {
    static final int STEPS = 200_000;
    static final Method SCALE;

    static {
        try {
            SCALE = Reflective.class.getDeclaredMethod("scale", int.class);
        } catch (NoSuchMethodException e) {
            throw new AssertionError(e);
        }
    }

    int factor = 3;
    final Field field = Reflective.class.getDeclaredField("factor");
    final Method offset = Reflective.class.getDeclaredMethod("offset", int.class, int.class);

    Reflective() throws ReflectiveOperationException {}

    int scale(int v) { return v * factor; }
    static int offset(int a, int b) { return a + b; }

    long natural() {
        long sum = 0;
        try {
            for (int i = 0; i < STEPS; i++) {
                sum += (Integer) SCALE.invoke(this, i) + field.getInt(this) + (Integer) offset.invoke(null, i, 1000);
                sum += MethodHandles.lookup().lookupClass() == Reflective.class ? 1 : 0;
            }
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
        return sum;
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        new Reflective().run(args);
    }
}
