import java.nio.ByteBuffer;
import java.util.Arrays;

/** Calls a JNI library, which calls back. */
public class Native {
    static int counter = 40;
    double scale = 1.5;

    static native double mix(byte a, float b, long c, double d, char e, short f, int g, boolean h, int i, float j, long k);
    static native String shout(String text);
    static native int sum(String text, int past);
    static native int[] squares(int count);
    static native void reverse(long[] numbers);
    static native int overloaded(int value);
    static native int overloaded(String value);
    static native void fail(String message);
    static native String rescue(Runnable action);
    static native void keep(Object object);
    static native Object kept();
    static native void fromNewThread();
    static native ByteBuffer buffer();
    static native int registered();
    static native void absent();
    synchronized native Object callBack();

    String describe(int number, double fraction, String text) {
        System.gc();
        return number + " " + fraction + " " + text + " " + Thread.holdsLock(this);
    }

    static void greet() {
        System.out.println("called on " + Thread.currentThread().getName());
    }

    public static void main(String[] args) {
        System.loadLibrary("native");
        double sum = 0;
        for (int i = 0; i < 100_000; i++) sum += mix((byte) -1, 0.5f, 1L << 40, 0.25, 'x', (short) -2, i, true, 3, 1.5f, -7);
        System.out.println(sum + " " + shout("naïve \0 😀") + " " + Arrays.toString(squares(5)));
        System.out.println(sum("naïve".repeat(200_000), 0) + " " + sum("ж😀", 0));
        System.out.println(rescue(() -> sum("ж", 1)).contains("StringIndexOutOfBounds"));
        long[] numbers = {1, 2, 1L << 50};
        reverse(numbers);
        System.out.println(Arrays.toString(numbers) + " " + overloaded(1) + " " + overloaded("four") + " " + registered());
        System.out.println(new Native().callBack() + " " + counter + " " + buffer().get(1));
        System.out.println(rescue(() -> fail("passed through")));
        keep(new StringBuilder("still here"));
        System.gc();
        System.out.println(kept());
        fromNewThread();
        try {
            absent();
        } catch (UnsatisfiedLinkError error) {
            System.out.println(error.getMessage());
        }
    }
}
