import java.util.*;

/** A recursive-descent parser that builds maps, lists and strings, and prints them again. */
public class JsonParsing extends Rounds {
    final String text;
    int at;

    JsonParsing() {
        StringJoiner items = new StringJoiner(",", "[", "]");
        for (int id = 0; id < 8000; id++) {
            items.add("{\"id\":" + id + ",\"name\":\"item \\\"" + id * 31 + "\",\"price\":" + id % 97 + ".25,\"tags\":[\"a\",\"bc\",true]}");
        }
        text = items.toString();
    }

    Object value() {
        switch (text.charAt(at)) {
            case '[':
                List<Object> list = new ArrayList<>();
                while (text.charAt(at++) != ']') {
                    list.add(value());
                }
                return list;
            case '{':
                Map<String, Object> map = new LinkedHashMap<>();
                while (text.charAt(at++) != '}') {
                    String key = string();
                    at++;
                    map.put(key, value());
                }
                return map;
            case '"':
                return string();
            case 't':
                at += 4;
                return true;
            default:
                int start = at;
                while (Character.isDigit(text.charAt(at)) || text.charAt(at) == '.') {
                    at++;
                }
                String number = text.substring(start, at);
                return number.indexOf('.') < 0 ? (Object) Long.parseLong(number) : (Object) Double.parseDouble(number);
        }
    }

    String string() {
        StringBuilder built = new StringBuilder();
        for (char next; (next = text.charAt(++at)) != '"'; ) {
            built.append(next == '\\' ? text.charAt(++at) : next);
        }
        at++;
        return built.toString();
    }

    long natural() {
        at = 0;
        Object parsed = value();
        return parsed.hashCode() * 31L + parsed.toString().length();
    }

    public static void main(String[] args) {
        new JsonParsing().run(args);
    }
}
