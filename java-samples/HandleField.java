import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Instance profile: what a method handle calls depends on which handle it is, so the class of the receiver says
 * nothing. Sunda profiles the handle itself, separately for each caller of {@code apply}.
 */
public class HandleField {
    private final MethodHandle handle;

    HandleField(String method) throws ReflectiveOperationException {
        handle = MethodHandles.lookup().findStatic(Math.class, method, MethodType.methodType(int.class, int.class, int.class));
    }

    int apply(int a, int b) throws Throwable {
        return (int) handle.invokeExact(a, b);
    }

    static long round(HandleField lower, HandleField higher) throws Throwable {
        long sum = 0;
        for (int i = 0; i < 100_000; i++) {
            sum += higher.apply(lower.apply(i, 70_000), 500);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        HandleField lower = new HandleField("min"), higher = new HandleField("max");
        long checksum = 0;
        for (int number = 0; number < 100; number++) {
            checksum += round(lower, higher);
        }
        System.out.println(checksum);
    }
}
