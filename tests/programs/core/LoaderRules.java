import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.function.Supplier;

/** Two loaders that define one name must never be able to pass one's objects for the other's. */
public class LoaderRules {
    public static class Token {
        public long bits = 7;
    }

    public static class Provider {
        public static Token shared = new Token();

        public static Token token() {
            return shared;
        }

        public Object take(Token token) {
            return "parent";
        }
    }

    public static class CallsMethod implements Supplier<Object> {
        public Object get() {
            return Provider.token().bits;
        }
    }

    public static class ReadsField implements Supplier<Object> {
        public Object get() {
            Token own = new Token();
            return Provider.shared.bits + own.bits;
        }
    }

    public static class Overrides extends Provider implements Supplier<Object> {
        @Override public Object take(Token token) {
            return token.bits;
        }

        public Object get() {
            return relay(this);
        }
    }

    public static Object relay(Provider provider) {
        return provider.take(new Token());
    }

    /** Defines its own copies of the listed classes. */
    static class Splitting extends ClassLoader {
        final List<String> own;

        Splitting(String... own) {
            super("splitting", LoaderRules.class.getClassLoader());
            this.own = List.of(own);
        }

        @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!own.contains(name)) return super.loadClass(name, resolve);
            try (InputStream file = LoaderRules.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = file.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException failure) {
                throw new ClassNotFoundException(name, failure);
            }
        }
    }

    static Object outcome(ClassLoader loader, String name) throws Exception {
        try {
            return ((Supplier<?>) Class.forName(name, true, loader).getConstructor().newInstance()).get();
        } catch (LinkageError error) {
            return error.getClass().getName() + " " + error.getMessage().startsWith("loader constraint violation");
        }
    }

    public static void main(String[] args) throws Exception {
        Provider.token();
        for (String user : List.of("LoaderRules$CallsMethod", "LoaderRules$ReadsField", "LoaderRules$Overrides")) {
            System.out.println(user + ": " + outcome(new Splitting(user), user));
            System.out.println(user + " with its own Token: " + outcome(new Splitting(user, "LoaderRules$Token"), user));
        }
    }
}
