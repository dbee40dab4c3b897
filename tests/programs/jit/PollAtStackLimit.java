/** A frame at the very end of the stack stops for another thread, and still runs its finally block. */
public class PollAtStackLimit {
    static volatile int asked, answered;
    static int entered, left, attempts;

    /** Waits, without a call, until the main thread has stopped this one. */
    static void spin(int question) {
        entered++;
        try {
            asked = question;
            for (int turns = 0; answered < question || turns < 3; turns++) {}
        } finally {
            left++;
        }
    }

    static void descend() {
        try {
            descend();
        } catch (StackOverflowError atTheEnd) {
            // Spinning comes next, here and in the few frames above.
        }
        if (attempts++ < 6) spin(answered + 1);
    }

    /** Its frame has another size, so that in some round a frame of spin ends exactly at the limit. */
    static long pad(int frames, long a, long b) {
        if (frames > 0) return pad(frames - 1, b, a + 1) * a + b;
        descend();
        return 0;
    }

    static void answerUntilItEnds(Thread thread) {
        for (thread.start(); thread.isAlive(); Thread.yield()) {
            int question = asked;
            if (question > answered) {
                thread.getStackTrace();
                answered = question;
            }
        }
    }

    public static void main(String[] args) {
        answerUntilItEnds(new Thread(() -> {
            for (int i = 0; i < 20_000; i++) spin(i % 4000 == 0 ? answered + 1 : 0);
        }));
        for (int round = 0; round < 12; round++) {
            int frames = round % 3;
            attempts = 0;
            answerUntilItEnds(new Thread(null, () -> pad(frames, 1, 2), "deep", 150_000 + round / 3 * 16));
        }
        System.out.println("finally blocks skipped: " + (entered - left));
    }
}
