import java.util.ArrayList;
import java.util.List;

/**
 * Polluted profile: all three pipelines run the same library code, whose call sites therefore see every lambda. With a
 * profile for each calling context, each pipeline becomes a plain loop.
 */
public class SharedStreams {
    record Book(int pages, int year) {}

    static long round(List<Book> shelf) {
        long sum = 0;
        for (int pass = 0; pass < 20; pass++) {
            sum += shelf.stream().filter(book -> book.year() > 1950).mapToLong(Book::pages).sum();
            sum += shelf.stream().map(Book::pages).filter(pages -> pages > 200).count();
            sum += shelf.stream().filter(book -> book.pages() < 700).map(Book::year).mapToLong(year -> 2000 - year).sum();
        }
        return sum;
    }

    public static void main(String[] args) {
        List<Book> shelf = new ArrayList<>();
        for (int i = 0; i < 2000; i++) {
            shelf.add(new Book(100 + i * 37 % 800, 1900 + i % 100));
        }
        long checksum = 0;
        for (int number = 0; number < 200; number++) {
            checksum += round(shelf);
        }
        System.out.println(checksum);
    }
}
