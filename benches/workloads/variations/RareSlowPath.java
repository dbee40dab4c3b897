/** Call-site weighing: a large callee whose slow paths do run, one time in a few hundred. */
public class RareSlowPath extends Rounds {
    static final int PASSES = 100;

    record Token(int kind, long value, int end) {}

    final char[] text;

    RareSlowPath() {
        StringBuilder builder = new StringBuilder();
        for (int i = 0; i < 3000; i++) {
            builder.append(i % 400 == 7 ? "#1f;" : i % 500 == 9 ? "\"ab\\n\"" : i % 700 == 11 ? "{name}" : i % 3 == 0 ? "+" : "" + i % 10);
        }
        text = builder.toString().toCharArray();
    }

    static Token scan(char[] in, int at) {
        char c = in[at];
        if (c >= '0' && c <= '9') return new Token(0, c - '0', at + 1);
        if (c == '+') return new Token(1, 0, at + 1);
        int end = at + 1;
        if (c == '#') {
            while (in[end] != ';') {
                if (Character.digit(in[end], 16) < 0) throw new IllegalArgumentException("bad digit " + in[end] + " at " + end);
                end++;
            }
            return new Token(0, Long.parseLong(new String(in, at + 1, end - at - 1), 16), end + 1);
        }
        if (c == '"') {
            StringBuilder string = new StringBuilder();
            for (; in[end] != '"'; end++) {
                if (in[end] != '\\') {
                    string.append(in[end]);
                    continue;
                }
                switch (in[++end]) {
                    case 'n' -> string.append('\n');
                    case 't' -> string.append('\t');
                    case 'u' -> string.append((char) Integer.parseInt(new String(in, (end += 4) - 3, 4), 16));
                    default -> throw new IllegalArgumentException("bad escape " + in[end] + " at " + end);
                }
            }
            return new Token(2, string.toString().hashCode(), end + 1);
        }
        if (c == '{') {
            while (Character.isLetter(in[end])) end++;
            if (in[end] != '}') throw new IllegalArgumentException("unclosed name at " + at + ": found " + in[end]);
            return new Token(3, new String(in, at + 1, end - at - 1).toUpperCase(java.util.Locale.ROOT).hashCode(), end + 1);
        }
        throw new IllegalArgumentException("unexpected " + c + " at " + at);
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            for (int at = 0; at < text.length; ) {
                Token token = scan(text, at);
                sum += token.value() + token.kind() ^ pass;
                at = token.end();
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        new RareSlowPath().run(args);
    }
}
