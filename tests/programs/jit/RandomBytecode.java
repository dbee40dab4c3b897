import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Random methods of shapes that javac never makes: irreducible loops, operands carried across jumps, every stack
 * shuffle, and overlapping handlers. Each runs until it is hot. Every third has a byte changed, for the verifier to judge.
 *
 * <p>Takes a first seed and a count.
 */
public class RandomBytecode extends Assembler {
    /** Kinds, in the order of the opcodes. */
    static final int INT = 0, LONG = 1, FLOAT = 2, DOUBLE = 3, OBJECT = 4;
    /** Local 0 is the fuel, and local 1 an int[4]. Then each kind has two locals, two slots apart. */
    static final int FUEL = 0, ARRAY = 1;
    static final int NULL = 1, ICONST_0 = 3, SIPUSH = 17, LOAD = 21, IALOAD = 46, STORE = 54, IASTORE = 79, POP = 87;
    static final int DUP = 89, SWAP = 95, ADD = 96, NEGATE = 116, SHIFT = 120, AND = 126, IINC = 132, CONVERT = 133;
    static final int I2B = 145, LCMP = 148, IFEQ = 153, IFLE = 158, IF_ICMPEQ = 159, IF_ACMPEQ = 165, GOTO = 167;
    static final int TABLESWITCH = 170, IRETURN = 172, INVOKESTATIC = 184, NEWARRAY = 188, ARRAYLENGTH = 190;
    static final int CHECKCAST = 192, INSTANCEOF = 193, IFNULL = 198, T_INT = 10;

    final Random random;
    final List<Integer> code = new ArrayList<>(), operands = new ArrayList<>(), carried = new ArrayList<>();
    /** Each is where an offset goes, its size, the instruction that it is relative to, and a block. */
    final List<int[]> jumps = new ArrayList<>();
    /** The opcodes of one byte, which can change without making an endless loop. */
    final List<Integer> changeable = new ArrayList<>();
    final int blocks, box, ints, boxes;

    RandomBytecode(long seed) throws IOException {
        random = new Random(seed * 0x9e3779b97f4a7c15L);
        blocks = 2 + random.nextInt(8);
        box = member("java/lang/Integer", "valueOf", "(I)Ljava/lang/Integer;");
        ints = type("[I");
        boxes = type("java/lang/Integer");
        locals = 22;
        stack = 200;
        while (random.nextInt(3) == 0 && carried.size() < 3) carried.add(random.nextInt(5));
    }

    void emit(int... bytes) {
        for (int value : bytes) code.add(value);
    }

    static int local(int kind, int which) {
        return 2 + 4 * kind + 2 * which;
    }

    static int slots(int kind) {
        return kind == LONG || kind == DOUBLE ? 2 : 1;
    }

    int pop() {
        return operands.remove(operands.size() - 1);
    }

    void push(int kind) {
        if (kind == INT && random.nextInt(4) == 0) emit(SIPUSH, random.nextInt(3) - 1, random.nextInt(40));
        else emit(LOAD + kind, local(kind, random.nextInt(2)));
        operands.add(kind);
    }

    /** Converts the top operand, and takes it off the model of the stack. */
    void consume(int to) {
        int from = pop();
        if (from == to) return;
        if (from == OBJECT) {
            emit(INSTANCEOF, 0, random.nextBoolean() ? ints : boxes);
            from = INT;
        }
        int number = to == OBJECT ? INT : to;
        if (from != number) emit(CONVERT + 3 * from + number - (number > from ? 1 : 0));
        if (to == OBJECT) emit(INVOKESTATIC, 0, box);
    }

    /** How many operands fill that many slots below the top {@code skipped}, or -1 if one would be split. */
    int filling(int skipped, int slots) {
        int count = 0;
        while (slots > 0 && skipped + count < operands.size()) slots -= slots(operands.get(operands.size() - 1 - skipped - count++));
        return slots == 0 ? count : -1;
    }

    void shuffle() {
        int form = random.nextInt(7), size = operands.size();
        int top = filling(0, form == 6 ? 1 : 1 + form / 3), under = top < 0 ? -1 : filling(top, form == 6 ? 1 : form % 3);
        if (under < 0) return;
        changeable.add(code.size());
        emit(DUP + form);
        operands.addAll(size - top - under, new ArrayList<>(operands.subList(size - top, size)));
        if (DUP + form == SWAP) pop();
    }

    void operate() {
        int kind = random.nextInt(4), whole = kind % 2, choice = random.nextInt(16);
        if (operands.isEmpty() || choice < 3) {
            push(random.nextInt(5));
        } else if (choice < 6) {
            shuffle();
        } else if (choice < 8) {
            store();
        } else if (choice < 11) {
            boolean isBitwise = choice == 10, isShift = isBitwise && random.nextBoolean();
            kind = isBitwise ? whole : kind;
            consume(kind);
            push(isShift ? INT : kind);
            pop();
            changeable.add(code.size());
            emit(isBitwise ? (isShift ? SHIFT : AND) + 2 * random.nextInt(3) + kind : ADD + 4 * random.nextInt(5) + kind);
            operands.add(kind);
        } else {
            operands.add(unusual(kind));
        }
    }

    /** Replaces the top operand, and returns its new kind. */
    int unusual(int kind) {
        int choice = random.nextInt(8);
        consume(choice < 2 ? kind : choice == 2 ? OBJECT : INT);
        switch (choice) {
            case 0 -> emit(NEGATE + kind, IINC, local(INT, 0), random.nextInt(256));
            case 1 -> emit(kind == INT ? new int[] {I2B + random.nextInt(3)}
                    : new int[] {LOAD + kind, local(kind, 0), kind == LONG ? LCMP : LCMP + 2 * kind - 3 + random.nextInt(2)});
            case 2 -> emit(CHECKCAST, 0, ints, ARRAYLENGTH);
            case 3 -> emit(ICONST_0 + 3 + random.nextInt(2), AND, LOAD + OBJECT, ARRAY, SWAP, IALOAD);
            case 4 -> emit(DUP, LOAD + OBJECT, ARRAY, SWAP, ICONST_0 + random.nextInt(4), SWAP, IASTORE);
            case 5 -> emit(ICONST_0 + 2, NEWARRAY, T_INT, DUP + 1, SWAP, ICONST_0, SWAP, IASTORE);
            case 6 -> emit(ICONST_0 + 4, NEWARRAY, T_INT, STORE + OBJECT, ARRAY);
            default -> emit(POP, NULL);
        }
        return choice == 0 ? kind : choice == 5 || choice == 7 ? OBJECT : INT;
    }

    /** Mixes the top operand into a local, so that values keep changing. */
    void store() {
        int kind = pop(), local = local(kind, random.nextInt(2));
        if (kind != OBJECT && random.nextInt(4) != 0) emit(LOAD + kind, local, ADD + kind);
        emit(STORE + kind, local);
    }

    void jump(int opcode, int block) {
        jumps.add(new int[] {code.size() + 1, 2, code.size(), block});
        emit(opcode, 0, 0);
    }

    void branch() {
        int choice = random.nextInt(5), kind = choice == 2 || choice == 3 ? OBJECT : INT;
        push(kind);
        if (choice == 1 || choice == 3) push(kind);
        if (choice < 4) {
            jump(new int[] {IFEQ, IF_ICMPEQ, IFNULL, IF_ACMPEQ}[choice] + random.nextInt(choice < 2 ? 6 : 2), random.nextInt(blocks));
            jump(GOTO, random.nextInt(blocks));
            return;
        }
        emit(ICONST_0 + 3, AND, TABLESWITCH);
        int start = code.size() - 1;
        while (code.size() % 4 != 0) emit(0);
        for (int word = 0; word < 6; word++) {
            if (word != 1 && word != 2) jumps.add(new int[] {code.size(), 4, start, random.nextInt(blocks)});
            emit(0, 0, 0, word == 2 ? 2 : 0);
        }
    }

    void carry() {
        operands.clear();
        carried.forEach(this::push);
    }

    Method build(boolean damaged) throws Exception {
        emit(ICONST_0 + 4, NEWARRAY, T_INT, STORE + OBJECT, ARRAY);
        for (int i = 0; i < 10; i++) {
            emit(LOAD, FUEL, SIPUSH, random.nextInt(256), random.nextInt(256), ADD + 8);
            operands.add(INT);
            consume(i / 2);
            emit(STORE + i / 2, local(i / 2, i % 2));
        }
        carry();
        int[] starts = new int[blocks + 1];
        for (int block = 0; block < blocks; block++) {
            starts[block] = code.size();
            emit(IINC, FUEL, -1, LOAD, FUEL);
            jump(IFLE, blocks);
            for (int steps = random.nextInt(14); steps > 0; steps--) operate();
            while (!operands.isEmpty()) store();
            carry();
            branch();
            operands.subList(carried.size(), operands.size()).clear();
        }

        starts[blocks] = code.size();
        while (!operands.isEmpty()) store();
        emit(LOAD + OBJECT, ARRAY, ICONST_0 + 1, IALOAD);
        for (int i = 0; i < 10; i++) {
            emit(SIPUSH, 0, 31, ADD + 8, LOAD + i / 2, local(i / 2, i % 2));
            operands.add(i / 2);
            consume(INT);
            emit(ADD);
        }
        emit(IRETURN);

        String[] caught = {"ArithmeticException", "ClassCastException", "NullPointerException", "RuntimeException"};
        for (int left = random.nextInt(4); left >= 0; left--) {
            int first = left == 0 ? 0 : random.nextInt(blocks), end = left == 0 ? blocks : first + 1 + random.nextInt(blocks - first);
            int type = left == 0 ? 0 : type("java/lang/" + caught[random.nextInt(4)]);
            handlers.add(new int[] {starts[first], starts[end], code.size(), type});
            emit(random.nextBoolean() ? new int[] {POP} : new int[] {STORE + OBJECT, local(OBJECT, 0)});
            carry();
            jump(GOTO, random.nextInt(blocks));
        }

        for (int[] jump : jumps) {
            for (int i = 0; i < jump[1]; i++) code.set(jump[0] + i, starts[jump[3]] - jump[2] >> 8 * (jump[1] - 1 - i));
        }
        if (damaged && !changeable.isEmpty()) {
            code.set(changeable.get(random.nextInt(changeable.size())), POP + random.nextInt(IINC - POP));
        }
        return define(code.stream().mapToInt(Integer::intValue).toArray());
    }

    static Object outcome(long seed) throws Exception {
        try {
            Method run = new RandomBytecode(seed).build(seed % 3 == 0);
            int hash = 0;
            for (int call = 0; call < 1500; call++) {
                hash = 31 * hash + (Integer) run.invoke(null, call == 20 ? 20_000 : call % 23);
            }
            return hash;
        } catch (VerifyError refused) {
            return "refused";
        } catch (InvocationTargetException thrown) {
            return thrown.getCause();
        }
    }

    public static void main(String[] args) throws Exception {
        long first = args.length > 0 ? Long.parseLong(args[0]) : 0, count = args.length > 1 ? Long.parseLong(args[1]) : 60;
        for (long seed = first; seed < first + count; seed++) System.out.println(seed + ": " + outcome(seed));
    }
}
