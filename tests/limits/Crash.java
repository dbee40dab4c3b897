/** Makes C code read address zero. */
public class Crash {
    static native int readNull();

    static int outer() {
        return readNull();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        System.out.println(outer());
    }
}
