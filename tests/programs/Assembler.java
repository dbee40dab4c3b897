import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;

/** Builds and defines a class with one method, {@code static run(int)}. */
class Assembler extends ClassLoader {
    final ByteArrayOutputStream poolBytes = new ByteArrayOutputStream();
    final DataOutputStream pool = new DataOutputStream(poolBytes);
    /** Each is a start, an end, a target and a class. */
    final List<int[]> handlers = new ArrayList<>();
    int constants, version = 49, locals = 4, stack = 6;
    String result = "I";

    int text(String text) throws IOException {
        pool.write(1);
        pool.writeUTF(text);
        return ++constants;
    }

    int entry(int tag, int... indices) throws IOException {
        pool.write(tag);
        shorts(pool, indices);
        return ++constants;
    }

    int type(String name) throws IOException {
        return entry(7, text(name));
    }

    int member(String owner, String name, String descriptor) throws IOException {
        return entry(descriptor.startsWith("(") ? 10 : 9, type(owner), entry(12, text(name), text(descriptor)));
    }

    static void shorts(DataOutputStream out, int... values) throws IOException {
        for (int value : values) out.writeShort(value);
    }

    Method define(int... code) throws IOException, ReflectiveOperationException {
        int[] header = {0x21, type("Sample"), type("java/lang/Object"), 0, 0, 1};
        int[] method = {9, text("run"), text("(I)" + result), 1, text("Code")};
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        shorts(out, 0xcafe, 0xbabe, 0, version, constants + 1);
        poolBytes.writeTo(out);
        shorts(out, header);
        shorts(out, method);
        out.writeInt(12 + code.length + 8 * handlers.size());
        shorts(out, stack, locals, 0, code.length);
        for (int value : code) out.write(value);
        shorts(out, handlers.size());
        for (int[] handler : handlers) shorts(out, handler);
        shorts(out, 0, 0);
        return defineClass("Sample", bytes.toByteArray(), 0, bytes.size()).getMethod("run", int.class);
    }
}
