import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;

/** Pipelines with flatMap, limit, collectors and comparators. */
public class NestedStreams extends Rounds {
    static final int PASSES = 10;

    record Player(int score, int level) {}

    record Team(int id, List<Player> players) {}

    final List<Team> teams = new ArrayList<>();
    final List<Player> everyone = new ArrayList<>();

    NestedStreams() {
        for (int i = 0; i < 200; i++) {
            List<Player> players = new ArrayList<>();
            for (int j = 0; j < 20; j++) {
                players.add(new Player((i * 20 + j) * 37 % 1000, j));
            }
            teams.add(new Team(i, players));
            everyone.addAll(players);
        }
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            sum += teams.stream().flatMap(t -> t.players().stream()).filter(p -> p.level() > 2).mapToInt(Player::score).sum();
            sum += everyone.stream().skip(10).limit(3000).mapToDouble(Player::score).average().orElse(0);
            sum += everyone.stream().filter(p -> p.level() < 18).collect(Collectors.summingInt(Player::score));
            sum += everyone.stream().max(Comparator.comparingInt(Player::score).thenComparing(Player::level)).get().level();
            sum += everyone.stream().filter(p -> p.level() == 3).map(Player::score).collect(Collectors.toList()).size();
        }
        return sum;
    }

    public static void main(String[] args) {
        new NestedStreams().run(args);
    }
}
