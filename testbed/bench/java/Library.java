import hbpage.Page;
import hbpage.Query;
import hbpage.Store;
import hbpage.Table;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;

/** Does the work that the harness names, with hbpage's jar. Its second word is a layout's path. */
public final class Library {
  private static final int PAGE = 20;
  private static final int THREADS = 64;

  private Library() {}

  public static void main(String[] args) {
    Lines.serve(
        () -> {
          Store store = Store.open(args[0]);
          return words -> answer(store, words);
        });
  }

  private static String answer(Store store, String[] words) throws Exception {
    if (words[0].equals("memory")) {
      return Lines.number(Library::residentBytes);
    }
    Table table = store.table(Path.of(words[1]));
    Query history = table.query().eq("user", "u000000");
    return Lines.number(
        () ->
            switch (words[0]) {
              case "walk" -> walk(history, Integer.parseInt(words[2]));
              case "stream" -> history.stream(Order.class).mapToLong(Order::use).sum();
              case "jumps" -> jumps(history, Long.parseLong(words[2]), Integer.parseInt(words[3]));
              case "crowd" -> crowd(table, Shape.parse(words[2]), Long.parseLong(words[3]));
              default -> throw new IllegalArgumentException("unknown work: " + words[0]);
            });
  }

  private static long walk(Query history, int pages) {
    long points = 0;
    String cursor = null;
    for (int left = pages; left > 0; left--) {
      Page<Order> page = history.cursor(cursor).as(Order.class);
      points += Order.use(page.rows());
      cursor = page.next();
    }
    return points;
  }

  /** Adds up the totals too. */
  private static long jumps(Query history, long depth, int count) {
    long sum = 0;
    for (int jump = 0; jump < count; jump++) {
      Page<Order> page =
          history.maxAge(Duration.ofHours(1)).offset(depth + 7 * jump).total().as(Order.class);
      sum += Order.use(page.rows()) + page.total();
    }
    return sum;
  }

  /** Has many threads walk random users' histories, and gives how many pages were right. */
  private static long crowd(Table table, Shape shape, long pages) throws Exception {
    AtomicLong left = new AtomicLong(pages);
    Callable<Long> reader =
        () -> {
          long right = 0;
          int user = 0;
          int id = 0;
          String cursor = null;
          while (left.getAndDecrement() > 0) {
            if (cursor == null) {
              user = ThreadLocalRandom.current().nextInt(shape.users());
              id = shape.rows();
            }
            Query history = table.query().eq("user", Event.userName(user));
            Page<Order> page = history.cursor(cursor).as(Order.class);
            boolean isRight = page.rows().size() == PAGE;
            for (Order order : page) {
              isRight &= order.equals(Order.of(Event.of(user, --id, shape)));
            }
            right += isRight ? 1 : 0;
            cursor = page.next();
          }
          return right;
        };
    ExecutorService threads = Executors.newFixedThreadPool(THREADS);
    try {
      long right = 0;
      for (Future<Long> done : threads.invokeAll(Collections.nCopies(THREADS, reader))) {
        right += done.get();
      }
      return right;
    } finally {
      threads.shutdown();
    }
  }

  private static long residentBytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return 1024 * Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1"));
  }
}
