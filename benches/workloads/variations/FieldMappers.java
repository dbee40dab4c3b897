import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/** Instance profile: var handles and inexactly invoked getters in ordinary fields, as an object mapper keeps them. */
public class FieldMappers extends Rounds {
    static final int PASSES = 200;

    static final class Account {
        int visits;
        long balance;

        long doubled() { return balance * 2; }
    }

    static final class Property {
        private final VarHandle handle;

        Property(String name, Class<?> type) throws ReflectiveOperationException {
            handle = MethodHandles.lookup().findVarHandle(Account.class, name, type);
        }

        int getInt(Account a) { return (int) handle.get(a); }
        long getLong(Account a) { return (long) handle.get(a); }
        void setInt(Account a, int v) { handle.set(a, v); }
        void setLong(Account a, long v) { handle.set(a, v); }
    }

    final Property visits = new Property("visits", int.class), balance = new Property("balance", long.class);
    MethodHandle doubled = MethodHandles.lookup().unreflect(Account.class.getDeclaredMethod("doubled"));
    final Account[] accounts = new Account[1000];

    FieldMappers() throws ReflectiveOperationException {
        java.util.Arrays.setAll(accounts, i -> new Account());
    }

    long natural() {
        long sum = 0;
        try {
            for (int pass = 0; pass < PASSES; pass++) {
                for (Account account : accounts) {
                    visits.setInt(account, pass);
                    balance.setLong(account, visits.getInt(account) * 1000L);
                    sum += balance.getLong(account) + (Long) doubled.invoke((Object) account);
                }
            }
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
        return sum;
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        new FieldMappers().run(args);
    }
}
