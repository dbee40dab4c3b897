// Bets on which handle a site sees, on a guard's test, and on final fields of constants, each of which fails late.
// Also getCallerClass, inlined into one caller and called from another.
import java.lang.invoke.*;
import java.lang.reflect.Field;
import java.util.function.Supplier;

public class HandlesAndFinals {
    static final int STEPS = 60_000;
    static final MethodType UNARY = MethodType.methodType(int.class, int.class);

    static final class Holder {
        final Object content;

        Holder(Object content) { this.content = content; }
    }

    static final class Elsewhere {
        static Class<?> lookUp() { return MethodHandles.lookup().lookupClass(); }
    }

    static final Holder TEXT = new Holder("abc"), EMPTY = new Holder(null);
    static MethodHandle guarded;

    static int add(int a, int b) { return a + b; }
    static boolean isSmall(int v) { return v < STEPS; }

    static MethodHandle plus(int n) throws ReflectiveOperationException {
        MethodType binary = UNARY.appendParameterTypes(int.class);
        return MethodHandles.insertArguments(MethodHandles.lookup().findStatic(HandlesAndFinals.class, "add", binary), 0, n);
    }

    static long table(MethodHandle[] handles, int used) throws Throwable {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) sum = sum * 3 + (int) handles[i % used].invokeExact(i);
        return sum;
    }

    static long branches(int end) throws Throwable {
        long sum = 0;
        for (int i = 0; i < end; i++) sum += (int) guarded.invokeExact(i);
        return sum;
    }

    static void change(Holder holder, Object content) throws ReflectiveOperationException {
        Field field = Holder.class.getDeclaredField("content");
        field.setAccessible(true);
        field.set(holder, content);
    }

    static long finals() {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) sum += ((String) TEXT.content).length() + (EMPTY.content == null ? 0 : 100);
        return sum;
    }

    static int callers() {
        Supplier<MethodHandles.Lookup> indirect = () -> MethodHandles.lookup();
        int right = 0;
        for (int i = 0; i < STEPS; i++) {
            if (MethodHandles.lookup().lookupClass() == HandlesAndFinals.class && Elsewhere.lookUp() == Elsewhere.class
                    && indirect.get().lookupClass() == HandlesAndFinals.class) right++;
        }
        return right;
    }

    public static void main(String[] args) throws Throwable {
        MethodHandle[] handles = new MethodHandle[12];
        for (int i = 0; i < handles.length; i++) handles[i] = plus(i * 1000);
        for (int used : new int[] {3, 3, 3, 4, 4, 8, 8, 12, 12}) System.out.println(used + " handles " + table(handles, used));

        MethodHandle test = MethodHandles.lookup().findStatic(HandlesAndFinals.class, "isSmall", UNARY.changeReturnType(boolean.class));
        guarded = MethodHandles.guardWithTest(test, plus(1), plus(-1_000_000));
        for (int end : new int[] {STEPS, STEPS, STEPS, STEPS + 5, 2 * STEPS}) System.out.println("guarded " + branches(end));

        for (int round = 0; round < 7; round++) {
            if (round == 3) change(EMPTY, "now set");
            if (round == 5) change(TEXT, "longer");
            System.out.println("finals " + finals() + ", callers " + callers());
        }
    }
}
