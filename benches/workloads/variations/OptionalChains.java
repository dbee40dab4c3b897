import java.util.Optional;

/** Profile pollution: several chains share Optional's call sites, and each step makes an Optional or an empty one. */
public class OptionalChains extends Rounds {
    static final int PASSES = 100;

    record Address(String city, int zip) {}

    record User(int age, Address address) {
        Optional<Address> home() { return Optional.ofNullable(address); }
    }

    final User[] users = new User[2000];

    OptionalChains() {
        for (int i = 0; i < users.length; i++) {
            users[i] = i % 16 == 0 ? null : new User(18 + i % 60, i % 8 == 1 ? null : new Address("c" + i % 50, 1000 + i));
        }
    }

    long natural() {
        long sum = 0;
        for (int pass = 0; pass < PASSES; pass++) {
            for (User user : users) {
                sum += Optional.ofNullable(user).flatMap(User::home).map(Address::zip).filter(z -> z > 1100).orElse(0);
                sum += Optional.ofNullable(user).filter(u -> u.age() > 20).map(u -> u.age() * 1000).orElseGet(() -> 7);
                sum += Optional.ofNullable(user).map(User::address).map(Address::city).map(String::length).orElse(-1);
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        new OptionalChains().run(args);
    }
}
