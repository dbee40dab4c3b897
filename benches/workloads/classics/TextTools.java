import java.io.*;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.util.*;

/** Writing and reading lines of text: splitting, trimming, numbers, dates and a trie. */
public class TextTools extends Rounds {
    static final class Trie {
        final Trie[] children = new Trie[26];
        int count;
    }

    long natural() {
        try {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (PrintWriter out = new PrintWriter(new OutputStreamWriter(bytes, StandardCharsets.UTF_8))) {
                for (int id = 0; id < 6000; id++) {
                    out.println(id + ", Zoë " + Long.toString(id * 7919L * id, 36) + " ," + id * 0.37 + "," + LocalDate.ofEpochDay(id));
                }
            }
            BufferedReader in = new BufferedReader(new InputStreamReader(new ByteArrayInputStream(bytes.toByteArray()), StandardCharsets.UTF_8));
            Trie root = new Trie();
            long sum = 0;
            for (String line; (line = in.readLine()) != null; ) {
                String[] fields = line.split(",");
                String name = fields[1].trim().toLowerCase(Locale.ROOT).replace("ë", "e");
                sum += Integer.parseInt(fields[0]) + (long) Double.parseDouble(fields[2]) + LocalDate.parse(fields[3]).getDayOfYear();
                sum += name.startsWith("zoe") && !name.contains("qq") ? new StringBuilder(name).reverse().toString().compareTo(name) : 0;
                Trie node = root;
                for (char letter : name.toCharArray()) {
                    if (!Character.isLetter(letter)) continue;
                    if (node.children[letter - 'a'] == null) node.children[letter - 'a'] = new Trie();
                    node = node.children[letter - 'a'];
                }
                sum += ++node.count;
            }
            return sum;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public static void main(String[] args) {
        new TextTools().run(args);
    }
}
