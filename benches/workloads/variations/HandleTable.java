import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Instance profile: one call site that goes through a small table of handles. */
public class HandleTable extends Rounds {
    static final int STEPS = 300_000;

    static long add(long a, long b) { return a + b; }
    static long times(long a, long b) { return a * b; }
    static long mix(long v) { return v ^ v >>> 11; }
    static boolean isOdd(long v) { return (v & 1) != 0; }

    final MethodHandle[] steps;

    HandleTable() throws ReflectiveOperationException {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodType unary = MethodType.methodType(long.class, long.class), binary = unary.appendParameterTypes(long.class);
        MethodHandle add = MethodHandles.insertArguments(lookup.findStatic(HandleTable.class, "add", binary), 1, 12345L);
        MethodHandle times = MethodHandles.insertArguments(lookup.findStatic(HandleTable.class, "times", binary), 0, 31L);
        MethodHandle odd = lookup.findStatic(HandleTable.class, "isOdd", unary.changeReturnType(boolean.class));
        steps = new MethodHandle[] {add, lookup.findStatic(HandleTable.class, "mix", unary), MethodHandles.guardWithTest(odd, times, add)};
    }

    long natural() {
        try {
            long sum = 0;
            for (int i = 0; i < STEPS; i++) {
                long value = i;
                for (MethodHandle step : steps) {
                    value = (long) step.invokeExact(value);
                }
                sum += value;
            }
            return sum;
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        new HandleTable().run(args);
    }
}
