import java.io.ByteArrayOutputStream;
import java.util.*;

/** Dictionary coding with string keys, Huffman coding and a hand-written checksum. */
public class Compression extends Rounds {
    static final class Symbol implements Comparable<Symbol> {
        int weight, value = -1;
        Symbol zero, one;

        public int compareTo(Symbol other) {
            return Integer.compare(weight, other.weight);
        }

        void assign(int code, int length, int[] codes, int[] lengths) {
            if (value >= 0) {
                codes[value] = code;
                lengths[value] = length;
            } else {
                zero.assign(code * 2, length + 1, codes, lengths);
                one.assign(code * 2 + 1, length + 1, codes, lengths);
            }
        }
    }

    final String text = new Random(5).ints(20_000, 0, 900).mapToObj(n -> Integer.toString(n * n, 30) + " ")
            .reduce(new StringBuilder(), StringBuilder::append, StringBuilder::append).toString();

    long natural() {
        Map<String, Integer> dictionary = new HashMap<>();
        for (char c = 0; c < 128; c++) dictionary.put(String.valueOf(c), (int) c);
        List<Integer> phrases = new ArrayList<>();
        String run = "";
        for (char c : text.toCharArray()) {
            String longer = run + c;
            if (dictionary.containsKey(longer)) {
                run = longer;
            } else {
                phrases.add(dictionary.get(run));
                dictionary.put(longer, dictionary.size());
                run = String.valueOf(c);
            }
        }
        int[] counts = new int[128], codes = new int[128], lengths = new int[128];
        for (int i = 0; i < text.length(); i++) counts[text.charAt(i)]++;
        PriorityQueue<Symbol> queue = new PriorityQueue<>();
        for (int value = 0; value < 128; value++) {
            Symbol symbol = new Symbol();
            symbol.value = value;
            symbol.weight = counts[value];
            if (symbol.weight > 0) queue.add(symbol);
        }
        while (queue.size() > 1) {
            Symbol pair = new Symbol();
            pair.zero = queue.poll();
            pair.one = queue.poll();
            pair.weight = pair.zero.weight + pair.one.weight;
            queue.add(pair);
        }
        queue.poll().assign(0, 0, codes, lengths);
        ByteArrayOutputStream packed = new ByteArrayOutputStream();
        long bits = 0;
        for (int i = 0, held = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            bits = bits << lengths[c] | codes[c];
            for (held += lengths[c]; held >= 8; held -= 8) packed.write((int) (bits >>> (held - 8)));
        }
        int check = -1;
        for (byte b : packed.toByteArray()) {
            check ^= b & 0xff;
            for (int bit = 0; bit < 8; bit++) check = (check & 1) != 0 ? check >>> 1 ^ 0xedb88320 : check >>> 1;
        }
        return phrases.hashCode() * 31L + check;
    }

    public static void main(String[] args) {
        new Compression().run(args);
    }
}
