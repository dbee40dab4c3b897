/** Exceptions that cross twenty frames, one in ten of which has its trace read. */
public class DeepThrows extends Rounds {
    static int parse(String text, int depth) {
        return depth == 0 ? Integer.parseInt(text) : parse(text, depth - 1) + 1;
    }

    long natural() {
        long sum = 0;
        for (int step = 0; step < 4000; step++) {
            try {
                sum += parse(step % 2 == 0 ? "12" : "twelve", 20);
            } catch (NumberFormatException error) {
                sum += step % 20 == 1 ? error.getStackTrace()[0].getMethodName().length() : 1;
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        new DeepThrows().run(args);
    }
}
