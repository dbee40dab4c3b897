import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.List;

/** Bytecode that javac never writes: subroutines, irreducible loops, odd stack shuffles, and code that must be refused. */
public class HandWrittenBytecode {
    static final int NULL = 1, ICONST_0 = 3, ICONST_1 = 4, ICONST_2 = 5, LCONST_1 = 10, FCONST_1 = 12, BIPUSH = 16;
    static final int SIPUSH = 17, LDC = 18, ILOAD = 21, ILOAD_0 = 26, ILOAD_1 = 27, LLOAD_1 = 31, ALOAD_0 = 42;
    static final int BALOAD = 51, ISTORE = 54, ISTORE_1 = 60, ISTORE_2 = 61, LSTORE_1 = 64, ASTORE_2 = 77, ASTORE_3 = 78;
    static final int BASTORE = 84, POP = 87, DUP = 89, DUP_X2 = 91, DUP2_X1 = 93, DUP2_X2 = 94, SWAP = 95, IADD = 96;
    static final int ISUB = 100, LSUB = 101, IMUL = 104, IDIV = 108, IINC = 132, I2L = 133, L2I = 136, IFEQ = 153;
    static final int IFGT = 157, GOTO = 167, JSR = 168, RET = 169, IRETURN = 172, RETURN = 177, GETFIELD = 180;
    static final int INVOKEVIRTUAL = 182, INVOKESTATIC = 184, NEW = 187, NEWARRAY = 188, ARRAYLENGTH = 190;
    static final int ATHROW = 191, MONITOREXIT = 195, WIDE = 196, T_BOOLEAN = 4;

    static class Sample extends Assembler {
        final String title;

        Sample(String title) {
            this.title = title;
        }

        Sample catching(int start, int end, int target) {
            handlers.add(new int[] {start, end, target, 0});
            return this;
        }

        void run(int... code) throws Exception {
            List<Object> outcomes = new ArrayList<>();
            try {
                var run = define(code);
                for (int argument : new int[] {0, 1, 7, 300_000}) {
                    try {
                        outcomes.add(run.invoke(null, argument));
                    } catch (InvocationTargetException thrown) {
                        outcomes.add(thrown.getCause().getClass().getSimpleName());
                    }
                }
            } catch (VerifyError | ClassFormatError refused) {
                outcomes.add("refused");
            }
            System.out.println(title + ": " + outcomes);
        }
    }

    static void subroutines() throws Exception {
        new Sample("called twice").run(JSR, 0, 8, JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_2, IINC, 0, 5, RET, 2);
        new Sample("nested").run(
                JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_2, JSR, 0, 8, JSR, 0, 5, RET, 2, ASTORE_3, IINC, 0, 3, RET, 3);
        new Sample("returns two levels").run(
                JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_2, JSR, 0, 8, IINC, 0, 100, RET, 2, ASTORE_3, IINC, 0, 3, RET, 2);
        new Sample("as finally").catching(0, 5, 10).run(
                BIPUSH, 70, ILOAD_0, IDIV, ISTORE_1, JSR, 0, 11, ILOAD_1, IRETURN,
                POP, JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_2, IINC, 0, -9, RET, 2);
        new Sample("left by a jump").run(
                JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_2, IINC, 0, -2, ILOAD_0, IFGT, -1, -10, RET, 2);
        new Sample("recursive").run(JSR, 0, 5, ILOAD_0, IRETURN, ASTORE_2, JSR, -1, -1, RET, 2);
        new Sample("ret without jsr").run(RET, 0);
    }

    static void unusual() throws Exception {
        new Sample("irreducible").run(
                ICONST_0, ISTORE_1, ILOAD_0, IFEQ, 0, 6, IINC, 1, 3, IINC, 0, -1, ILOAD_0, IFGT, -1, -7, ILOAD_1, IRETURN);
        new Sample("operand round a loop").run(ICONST_1, ICONST_2, IADD, IINC, 0, -1, ILOAD_0, IFGT, -1, -6, IRETURN);
        new Sample("load, then overwrite").run(ILOAD_0, IINC, 0, 4, ILOAD_0, IMUL, IRETURN);
        new Sample("swap and dup_x2").run(ILOAD_0, ICONST_2, BIPUSH, 9, SWAP, DUP_X2, ISUB, IMUL, ISUB, IRETURN);
        new Sample("dup2_x1").run(ICONST_2, ILOAD_0, I2L, DUP2_X1, L2I, ISUB, I2L, LSUB, L2I, IRETURN);
        new Sample("dup2_x2").run(LCONST_1, ILOAD_0, I2L, DUP2_X2, LSUB, LSUB, L2I, IRETURN);
        new Sample("boolean element").run(
                ICONST_1, NEWARRAY, T_BOOLEAN, DUP, ICONST_0, ILOAD_0, BASTORE, ICONST_0, BALOAD, IRETURN);
        new Sample("dead code").run(ILOAD_0, IRETURN, POP, POP, RETURN);
        for (String result : List.of("Z", "B", "S")) {
            Sample narrow = new Sample("narrowed to " + result);
            narrow.result = result;
            narrow.run(ILOAD_0, SIPUSH, 1, 1, IMUL, IRETURN);
        }
        Sample large = new Sample("large frame");
        large.locals = 20_000;
        large.run(ILOAD_0, WIDE, ISTORE, 70, 0, WIDE, IINC, 70, 0, 1, 0, WIDE, ILOAD, 70, 0, IRETURN);
        Sample unlock = new Sample("unlock without lock");
        unlock.run(LDC, unlock.entry(8, unlock.text("lock")), MONITOREXIT, ILOAD_0, IRETURN);
    }

    static void linkage() throws Exception {
        String[][] calls = {
            {"Missing", "f", "(I)I"}, {"java/lang/Math", "missing", "(I)I"}, {"java/lang/String", "codePointAt", "(I)I"},
            {"java/util/HashMap", "tableSizeFor", "(I)I"}, {"java/lang/CharacterData", "of", "(I)I"},
        };
        for (String[] call : calls) {
            Sample sample = new Sample("calls " + call[0] + "." + call[1]);
            sample.run(ILOAD_0, INVOKESTATIC, 0, sample.member(call[0], call[1], call[2]), IRETURN);
        }
        for (String name : List.of("missing", "value", "MAX_VALUE")) {
            Sample sample = new Sample("reads Integer." + name);
            sample.run(NULL, GETFIELD, 0, sample.member("java/lang/Integer", name, "I"), IRETURN);
        }
        Sample isAbstract = new Sample("makes a Number");
        isAbstract.run(NEW, 0, isAbstract.type("java/lang/Number"), ILOAD_0, IRETURN);
    }

    static void unsound(int version) throws Exception {
        int[][] bodies = {
            {POP, ILOAD_0, IRETURN}, {ILOAD_0}, {FCONST_1, IRETURN}, {RETURN}, {ILOAD_1, IRETURN}, {ILOAD, 9, IRETURN},
            {ALOAD_0, ARRAYLENGTH, IRETURN}, {ILOAD_0, ATHROW}, {GOTO, 0, 1, ILOAD_0, IRETURN}, {GOTO, 0, 99}, {0xfe},
            {LCONST_1, POP, POP, ILOAD_0, IRETURN}, {LCONST_1, LSTORE_1, ILOAD_0, ISTORE_2, LLOAD_1, L2I, IRETURN},
            {ILOAD_0, DUP, DUP, DUP, DUP, DUP, DUP, IRETURN}, {ILOAD_0, GOTO, -1, -1}, {LDC, 99, IRETURN}, {SIPUSH, 0},
            {ILOAD_0, IFEQ, 0, 7, FCONST_1, GOTO, 0, 4, ILOAD_0, IRETURN},
        };
        for (int i = 0; i < bodies.length + 3; i++) {
            Sample sample = new Sample("version " + version + ", unsound " + i);
            sample.version = version;
            int hashCode = sample.member("java/lang/Integer", "hashCode", "()I");
            int string = sample.entry(8, sample.text("text"));
            int clone = sample.member("java/lang/Object", "clone", "()Ljava/lang/Object;");
            sample.run(switch (i - bodies.length) {
                case 0 -> new int[] {NEW, 0, sample.type("java/lang/Integer"), INVOKEVIRTUAL, 0, hashCode, IRETURN};
                case 1 -> new int[] {LDC, string, INVOKEVIRTUAL, 0, hashCode, IRETURN};
                case 2 -> new int[] {LDC, string, INVOKEVIRTUAL, 0, clone, ILOAD_0, IRETURN};
                default -> bodies[i];
            });
        }
    }

    public static void main(String[] args) throws Exception {
        subroutines();
        unusual();
        linkage();
        for (int version : new int[] {45, 50, 61}) unsound(version);
    }
}
