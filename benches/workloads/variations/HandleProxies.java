import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.IntBinaryOperator;
import java.util.function.IntUnaryOperator;

/** Instance profile: handles behind interface proxies, in a constant and in ordinary fields. */
public class HandleProxies extends Rounds {
    static final int STEPS = 300_000;

    static int add(int a, int b) { return a + b; }
    static int mix(int v) { return v ^ v >>> 5; }

    static MethodHandle find(String name, Class<?>... parameters) {
        try {
            return MethodHandles.lookup().findStatic(HandleProxies.class, name, MethodType.methodType(int.class, parameters));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static final MethodHandle ADD = find("add", int.class, int.class), MIX = find("mix", int.class);
    static final IntBinaryOperator PLUS = MethodHandleProxies.asInterfaceInstance(IntBinaryOperator.class, ADD);

    IntUnaryOperator mixer = MethodHandleProxies.asInterfaceInstance(IntUnaryOperator.class, MIX);
    IntUnaryOperator bump = MethodHandleProxies.asInterfaceInstance(IntUnaryOperator.class,
            MethodHandles.filterReturnValue(MethodHandles.insertArguments(ADD, 1, 17), MIX));

    long natural() {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            sum += PLUS.applyAsInt(mixer.applyAsInt(i), bump.applyAsInt(i));
        }
        return sum;
    }

    public static void main(String[] args) {
        new HandleProxies().run(args);
    }
}
