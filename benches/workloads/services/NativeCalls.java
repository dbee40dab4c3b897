import java.util.zip.Adler32;

/** JNI calls that do almost nothing. */
public class NativeCalls extends Rounds {
    long natural() {
        Adler32 checksum = new Adler32();
        for (int value = 0; value < 100_000; value++) checksum.update(value);
        return checksum.getValue();
    }

    public static void main(String[] args) {
        new NativeCalls().run(args);
    }
}
