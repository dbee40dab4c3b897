/** A pattern switch over a sealed type, whose bootstrap goes through method handles. JDK 22+. */
public class PatternSwitch extends Rounds {
    static final int PASSES = 300;

    sealed interface Command {}
    record Push(int value) implements Command {}
    record Scale(int by, int shift) implements Command {}
    record Swap() implements Command {}
    record Clamp(int low, int high) implements Command {}
    record Reset() implements Command {}
    record State(long top, long under) {}

    final Command[] commands = new Command[1000];

    PatternSwitch() {
        java.util.Arrays.setAll(commands, i -> switch (i / 4 % 5) {
            case 0 -> new Push(i);
            case 1 -> new Scale(3, 1);
            case 2 -> new Swap();
            case 3 -> new Clamp(0, 5000);
            default -> i % 3 == 0 ? new Reset() : new Push(1);
        });
    }

    static State apply(State s, Command command) {
        return switch (command) {
            case Push(int value) -> new State(value, s.top());
            case Scale(int by, int shift) -> new State(s.top() * by >> shift, s.under());
            case Swap swap -> new State(s.under(), s.top());
            case Clamp c when s.top() > c.high() -> new State(c.high(), s.under());
            case Clamp c -> s;
            case Reset reset -> new State(0, 0);
        };
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            State state = new State(pass, 0);
            for (Command command : commands) {
                state = apply(state, command);
                sum += state.top();
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        new PatternSwitch().run(args);
    }
}
