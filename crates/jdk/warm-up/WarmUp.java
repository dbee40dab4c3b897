import java.io.*;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.DecimalFormat;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.*;
import java.util.regex.Pattern;
import java.util.stream.*;

/**
 * What most programs do first, run once so that the start-up snapshot has it ready.
 *
 * After a change, rebuild the jar beside this file with the script there.
 */
public class WarmUp {
    record Pair(String name, int count) {}
    record Priced(String name, double price) {}
    record Point(int x, int y) {}
    record Mixed(long id, boolean flag, Object first, Object second) {}
    record Single(Object value) {}
    enum Colour { RED, GREEN }

    static int sink;

    /**
     * Its effects are kept, so it may learn nothing about the process: no time, environment, files or locale. Nor may it
     * initialize a class whose property a program might set first, as sorting objects and big powers would.
     */
    public static void keep(boolean hasNumberSymbols) throws IOException {
        if (hasNumberSymbols) {
            use(String.format("%d %5d %02d %x %.2f %8.3f %f %e", 1, 2L, 3, 255, 1.5, 2.25, 0.5f, 3.0));
        }
        concatenate(1, 2L, 3.5, 'c', true, 1.5f, "text", new Object[] {"object"}[0]);
        lambdas(1, 2L, 3.5, "text");
        records();
        collections();
        streams();
        use(String.format(Locale.ROOT, "%s %5s %-5s %b %c%n", "a", "b", "c", true, 'c'));
        use(Pattern.compile("(\\w+)\\s*[=,]\\s*(\\d+)").matcher("key = 12").replaceAll("$2"));
        use("a, b;c".split("[,;]\\s*"));
        use(String.valueOf(new char[] {'a'}).toUpperCase(Locale.ROOT).strip().repeat(2).lines().count());
        use(List.of(1).stream().count() + StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap("text")).remaining());
        use(Double.parseDouble("1.5") + Integer.parseInt("2") + Long.parseLong("3"));
    }

    /** Runs in a process of its own, and only the compiled code of what it calls is kept. It is given a scratch directory. */
    public static void main(String[] arguments) throws Exception {
        keep(true);
        use(new BigDecimal("1.25").multiply(BigDecimal.valueOf(3)).add(new BigDecimal(BigInteger.TEN.pow(20))).toString());
        use(Stream.of("b", "a").sorted().toList());
        new ArrayList<>(List.of(2, 1)).sort(Comparator.reverseOrder());
        System.out.println("text");
        System.out.println(1);
        System.out.println(1.5);
        System.out.print(List.of(1L));
        System.out.printf("%s %d %5d %,d %x %.2f %8.3f %e%n", "a", 1, 2L, 1000, 255, 1.5, 2.25, 3.0);
        use(new BufferedReader(new InputStreamReader(new ByteArrayInputStream("line\n".getBytes()))).readLine());
        use(new Scanner("12 word").nextInt());
        files(Path.of(arguments[0]));
        use(new DecimalFormat("#,##0.00").format(1234.5));
        use(LocalDateTime.now().plusDays(1).format(DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm")) + LocalDate.of(2000, 1, 1));
        use(Duration.between(Instant.now(), Instant.now()).toString());
        use(CompletableFuture.supplyAsync(() -> IntStream.range(0, 100).parallel().sum()).thenApply(sum -> sum + 1).join());
        use(System.getenv("HOME") + Integer.getInteger("unset", 1) + new Random(1).nextInt(10) + Math.random());
        new IllegalStateException("message", new Error()).printStackTrace(new PrintWriter(new StringWriter()));
        use(WarmUp.class.getDeclaredMethod("use", Object.class).invoke(null, "text"));
        ExecutorService pool = Executors.newFixedThreadPool(2);
        use(pool.submit(() -> new AtomicLong().incrementAndGet()).get());
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
    }

    static void files(Path directory) throws Exception {
        Path file = Files.writeString(Files.createTempFile(directory, "warm", ".txt"), "line\n");
        use(Files.exists(file) + Files.readString(file) + Files.readAllLines(file));
        try (Stream<Path> all = Files.walk(directory); Stream<String> lines = Files.lines(file);
                BufferedReader reader = new BufferedReader(new FileReader(file.toFile()))) {
            use(all.count() + lines.count() + reader.readLine());
        }
        Files.delete(file);
    }

    static void use(Object value) {
        sink += value == null ? 0 : 1;
    }

    static void concatenate(int i, long l, double d, char c, boolean z, float f, String s, Object o) {
        use(new String[] {
            "" + i, "-" + i, "-" + l, "-" + d, "-" + c, "-" + z, "-" + f, "-" + s, "-" + o, i + "-", l + "-", d + "-", s + "-",
            "-" + i + "-", "-" + l + "-", "-" + d + "-", "-" + s + "-", s + s, s + i, s + l, s + c, i + s,
            s + "-" + s, s + "-" + i, s + "-" + l, s + "-" + d, s + "-" + z, i + "-" + s, i + "-" + i, i + "-" + l, l + "-" + l,
            "-" + s + "-" + s + "-", "-" + s + "-" + i + "-", "-" + i + "-" + i + "-", "-" + i + "-" + s, "-" + d + "-" + d,
            s + "-" + s + "-" + s, s + "-" + i + "-" + i, i + "-" + i + "-" + i, i + "-" + s + "-" + s, s + "-" + s + "-" + i,
            s + "-" + i + "-" + s, s + "-" + s + "-" + s + "-" + s,
        });
    }

    static void lambdas(int i, long l, double d, String s) {
        Object other = s;
        Runnable[] tasks = {
            () -> use(null), () -> use(s), () -> use(i), () -> use(l), () -> use(d), () -> use(other == s),
            () -> use(s.length() + i), () -> use(List.of(s, other, WarmUp.class)),
        };
        for (Runnable task : tasks) {
            task.run();
        }
        Supplier<List<String>> constructor = ArrayList::new;
        Function<String, Integer> virtual = String::length;
        Function<List<String>, Integer> onInterface = List::size;
        IntBinaryOperator primitive = (a, b) -> a + b;
        IntUnaryOperator unary = a -> a + i;
        LongUnaryOperator wide = a -> a + 1;
        DoubleUnaryOperator real = a -> a * 2;
        IntPredicate test = a -> a > 0;
        BiFunction<Integer, Integer, Integer> boxed = Integer::sum;
        Consumer<Object> bound = new StringBuilder()::append;
        bound.accept(virtual.apply(s) + onInterface.apply(constructor.get()) + boxed.apply(1, 2));
        use(test.test(primitive.applyAsInt(1, unary.applyAsInt(2))) ? wide.applyAsLong(1) : real.applyAsDouble(1));
    }

    static void records() {
        Object[] all = {new Pair("a", 1), new Priced("a", 1), new Point(1, 2), new Mixed(1, true, "a", null), new Single("a")};
        for (Object record : all) {
            use(record.toString());
            use(record.hashCode());
            use(record.equals(all[0]));
        }
        use(EnumSet.allOf(Colour.class).contains(Colour.valueOf("RED")));
    }

    static void collections() {
        List<Map<String, Integer>> maps = List.of(new HashMap<>(), new TreeMap<>(), new LinkedHashMap<>(), new ConcurrentHashMap<>());
        for (Map<String, Integer> map : maps) {
            for (String word : "b a c a".split(" ")) {
                map.merge(word, 1, Integer::sum);
                map.computeIfAbsent(word + word, String::length);
            }
            map.forEach((key, value) -> use(map.getOrDefault(key, value)));
            use(map.toString());
        }
        List<Collection<Integer>> collections =
                List.of(new ArrayList<>(), new LinkedList<>(), new ArrayDeque<>(), new HashSet<>(), new TreeSet<>(), new PriorityQueue<>());
        for (Collection<Integer> collection : collections) {
            collection.addAll(Arrays.asList(3, 1, 2));
            collection.removeIf(number -> number == 1);
            use(collection.toString());
        }
        int[] numbers = {3, 1, 2};
        Arrays.sort(numbers);
        use(Arrays.toString(numbers) + String.join(",", Set.of("a")) + Map.of("a", 1) + Optional.of("a").map(String::trim).orElse(""));
    }

    static void streams() {
        List<Pair> pairs = new ArrayList<>(List.of(new Pair("b", 2), new Pair("a", 1), new Pair("a", 3)));
        use(Collections.max(pairs, Comparator.comparing(Pair::name).thenComparingInt(Pair::count).reversed()));
        use(pairs.stream().map(Pair::name).distinct().collect(Collectors.joining(", ")));
        use(pairs.stream().filter(pair -> pair.count() > 1).collect(Collectors.toList()));
        use(pairs.stream().collect(Collectors.groupingBy(Pair::name, Collectors.counting())));
        use(pairs.stream().collect(Collectors.toMap(Pair::count, Function.identity())));
        use(pairs.stream().flatMap(pair -> Stream.of(pair, pair)).limit(3).collect(Collectors.toSet()));
        use(pairs.stream().mapToInt(Pair::count).sum() + pairs.stream().mapToLong(Pair::count).sum());
        use(pairs.stream().mapToDouble(Pair::count).sum() + pairs.stream().mapToInt(Pair::count).average().orElse(0));
        use(pairs.stream().anyMatch(pair -> pair.count() > 2) && pairs.stream().max(Comparator.comparingInt(Pair::count)).isPresent());
        use(IntStream.range(0, 4).map(number -> number * 2).filter(number -> number > 1).boxed().toList());
        use(IntStream.rangeClosed(1, 3).mapToObj(Integer::toString).reduce("", String::concat));
        Arrays.stream(new String[] {"a"}).forEach(WarmUp::use);
    }
}
