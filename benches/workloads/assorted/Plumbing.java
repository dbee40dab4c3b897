import java.lang.reflect.*;
import java.security.MessageDigest;
import java.util.*;
import java.util.function.IntUnaryOperator;

/** What frameworks do: reflection, proxies, thread locals, identity maps, clones and digests. */
public class Plumbing extends Rounds {
    public static class Bean implements Cloneable {
        public int size;

        public int grown(int by) {
            return size + by;
        }

        Bean copy() throws CloneNotSupportedException {
            return (Bean) clone();
        }
    }

    final ThreadLocal<int[]> depth = ThreadLocal.withInitial(() -> new int[1]);
    final IntUnaryOperator proxy = (IntUnaryOperator) Proxy.newProxyInstance(
            getClass().getClassLoader(), new Class<?>[] {IntUnaryOperator.class}, (self, method, values) -> (Integer) values[0] + 1);

    long natural() {
        try {
            Method grown = Bean.class.getMethod("grown", int.class);
            Field size = Bean.class.getField("size");
            Constructor<Bean> constructor = Bean.class.getConstructor();
            Map<Object, Integer> identities = new IdentityHashMap<>();
            long sum = 0;
            for (int step = 0; step < 50_000; step++) {
                Bean bean = constructor.newInstance();
                size.setInt(bean, step);
                identities.put(bean.copy(), step);
                sum += (Integer) grown.invoke(bean, 2) + proxy.applyAsInt(step) + depth.get()[0];
                sum += Array.getLength(Array.newInstance(bean.getClass(), 2)) + bean.getClass().getSimpleName().length();
                sum += Cloneable.class.isAssignableFrom(bean.getClass()) ? 1 : 0;
            }
            return sum + identities.size() + MessageDigest.getInstance("SHA-256").digest(new byte[1 << 20])[0];
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    public static void main(String[] args) {
        new Plumbing().run(args);
    }
}
