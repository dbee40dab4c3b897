import java.lang.invoke.MethodHandles;

/**
 * A caller-sensitive method: {@code lookup} walks the stack to learn who called it. Once it is inlined the answer is a
 * constant, and neither the walk nor the {@code Lookup} is left.
 */
public class CallerSensitive {
    static long round() {
        long mine = 0;
        for (int i = 0; i < 20_000; i++) {
            if (MethodHandles.lookup().lookupClass() == CallerSensitive.class) {
                mine += i;
            }
        }
        return mine;
    }

    public static void main(String[] args) {
        long checksum = 0;
        for (int number = 0; number < 50; number++) {
            checksum += round();
        }
        System.out.println(checksum);
    }
}
