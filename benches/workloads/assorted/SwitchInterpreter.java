/** A stack machine that counts Collatz steps. */
public class SwitchInterpreter extends Rounds {
    static final int PUSH = 0, LOAD = 1, STORE = 2, ADD = 3, MULTIPLY = 4, HALVE = 5, AND = 6, LESS = 7, JUMP = 8, UNLESS = 9, HALT = 10;

    final int[] program = {
        PUSH, 1, LOAD, 0, LESS, UNLESS, 42,
        LOAD, 1, PUSH, 1, ADD, STORE, 1,
        LOAD, 0, PUSH, 1, AND, UNLESS, 35,
        LOAD, 0, PUSH, 3, MULTIPLY, PUSH, 1, ADD, STORE, 0, JUMP, 0, HALT, HALT,
        LOAD, 0, HALVE, STORE, 0, JUMP, 0,
        HALT,
    };

    long execute(long start) {
        long[] stack = new long[8], variables = {start, 0};
        for (int top = 0, at = 0; ; ) {
            switch (program[at++]) {
                case PUSH -> stack[top++] = program[at++];
                case LOAD -> stack[top++] = variables[program[at++]];
                case STORE -> variables[program[at++]] = stack[--top];
                case ADD -> stack[--top - 1] += stack[top];
                case MULTIPLY -> stack[--top - 1] *= stack[top];
                case HALVE -> stack[top - 1] >>= 1;
                case AND -> stack[--top - 1] &= stack[top];
                case LESS -> stack[--top - 1] = stack[top - 1] < stack[top] ? 1 : 0;
                case JUMP -> at = program[at];
                case UNLESS -> at = stack[--top] == 0 ? program[at] : at + 1;
                default -> {
                    return variables[1];
                }
            }
        }
    }

    long natural() {
        long steps = 0;
        for (int start = 1; start < 5000; start++) {
            steps += execute(start);
        }
        return steps;
    }

    public static void main(String[] args) {
        new SwitchInterpreter().run(args);
    }
}
