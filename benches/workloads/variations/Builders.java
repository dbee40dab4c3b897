/** Node budget: long chains of fluent setters and withers, on objects that never leave the loop. */
public class Builders extends Rounds {
    static final int STEPS = 200_000;

    record Request(int port, int retries, long timeout, boolean secure, int priority, String host) {
        Request withPort(int v) { return new Request(v, retries, timeout, secure, priority, host); }
        Request withRetries(int v) { return new Request(port, v, timeout, secure, priority, host); }
        long cost() { return port + retries * timeout + (secure ? 5 : 1) + priority + host.length(); }
    }

    static final class Builder {
        private int port = 80, retries, priority;
        private long timeout = 1000;
        private boolean secure;
        private String host;

        Builder port(int v) { port = checked(v, 65535, "port"); return this; }
        Builder retries(int v) { retries = checked(v, 10, "retries"); return this; }
        Builder priority(int v) { priority = checked(v, 100, "priority"); return this; }
        Builder timeout(long v) { timeout = v; return this; }
        Builder secure(boolean v) { secure = v; return this; }
        Builder host(String v) { host = java.util.Objects.requireNonNull(v); return this; }

        static int checked(int value, int most, String name) {
            if (value < 0 || value > most) {
                throw new IllegalArgumentException(name + " must be between 0 and " + most + ", not " + value);
            }
            return value;
        }

        Request build() {
            if (host == null) throw new IllegalStateException("no host");
            return new Request(port, retries, timeout, secure, priority, host);
        }
    }

    long natural() {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            Builder builder = new Builder().host("a.example").port(i & 0xfff).retries(i & 7);
            if ((i & 64) == 0) builder.secure(true).timeout(i);
            Request request = builder.priority(i & 63).build();
            if (request.port() < 1024) request = request.withPort(8080);
            sum += request.withRetries(request.retries() + 1).cost();
        }
        return sum;
    }

    public static void main(String[] args) {
        new Builders().run(args);
    }
}
