import java.util.*;

/** Interns the words of a text, and counts them by identity. */
public class Identities extends Rounds {
    long natural() {
        Map<String, int[]> counts = new IdentityHashMap<>();
        for (int word = 0; word < 50_000; word++) {
            counts.computeIfAbsent(("word" + word * 31 % 9001).intern(), first -> new int[1])[0]++;
        }
        return counts.size() * 100L + counts.get("word7")[0];
    }

    public static void main(String[] args) {
        new Identities().run(args);
    }
}
