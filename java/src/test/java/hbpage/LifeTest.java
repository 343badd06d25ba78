package hbpage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Threads, interrupts and closing. */
class LifeTest extends OnTypes {
  private static <T> FutureTask<T> started(Callable<T> work, long stack) {
    FutureTask<T> task = new FutureTask<>(work);
    new Thread(null, task, "test", stack).start();
    return task;
  }

  private static long entries(String directory) throws IOException {
    try (Stream<Path> entries = Files.list(Path.of(directory))) {
      return entries.count();
    }
  }

  @Test
  void oneStoreServesManyThreads() throws Exception {
    List<Id> all = ids(written);
    List<FutureTask<?>> tasks = new ArrayList<>();
    for (int thread = 0; thread < 64; thread++) {
      Random random = new Random(thread);
      tasks.add(
          started(
              () -> {
                for (int round = 0; round < 10; round++) {
                  int user = random.nextInt(4);
                  int offset = random.nextInt(700);
                  Query query =
                      apache.in(store).query().eq("user", "u" + user).maxAge(Duration.ofMinutes(1));
                  Page<Id> page = query.offset(offset).total().as(Id.class);
                  page.rows().addAll(query.cursor(page.next()).as(Id.class).rows());
                  assertEquals(
                      all.subList(750 * user + offset, 750 * user + offset + 40), page.rows());
                  assertEquals(750, page.total());
                }
                return null;
              },
              0));
    }
    for (FutureTask<?> task : tasks) {
      task.get();
    }
    assertEquals(table.number, apache.in(store).number);
  }

  @Test
  void aSmallStackAndAPanicDoNotEndTheJvm() throws Exception {
    String nested =
        "(".repeat(64)
            + "note matches '"
            + "(".repeat(100)
            + "gift"
            + ")".repeat(100)
            + "'"
            + ")".repeat(64);
    Callable<Long> count =
        () -> {
          try (Store own = Store.open(ApacheTable.ADDRESS)) {
            return apache.in(own).query().where(nested).sort("price").total().as(Id.class).total();
          }
        };
    assertEquals(table.query().eq("note", "gift").count(), started(count, 160 << 10).get());
    assertFails(HbpageException.class, "as the test asked", () -> store.handle.ask("panic"));
    assertEquals(ROWS, table.query().count());
  }

  /** Stops a read that would take an hour, and gives what it throws. */
  private Throwable stopped(Store own, Consumer<Thread> stop) throws Exception {
    Query slow = apache.in(own).query().maxRate(1);
    FutureTask<Long> task = new FutureTask<>(() -> slow.stream(Id.class).count());
    Thread thread = new Thread(task);
    thread.start();
    while (thread.getStackTrace().length == 0 || !thread.getStackTrace()[0].isNativeMethod()) {
      Thread.sleep(10);
    }
    Thread.sleep(200);
    stop.accept(thread);
    return assertThrows(ExecutionException.class, task::get).getCause();
  }

  @Test
  void anInterruptOrACloseEndsACall() throws Exception {
    Store own = Store.open(ApacheTable.ADDRESS);
    assertEquals(CancellationException.class, stopped(own, Thread::interrupt).getClass());
    assertEquals(IllegalStateException.class, stopped(own, thread -> own.close()).getClass());
    Thread.currentThread().interrupt();
    assertThrows(CancellationException.class, () -> table.query().count());
    assertTrue(Thread.interrupted());
  }

  @Test
  void aBudgetThatRunsOutGivesNoGuess() throws IOException {
    try (ApacheTable slow = new ApacheTable();
        Store own =
            Store.builder()
                .address(ApacheTable.ADDRESS)
                .setting("hbase.client.scanner.caching", "10")
                .open()) {
      slow.write(400);
      slow.call("Watchers.add", "pause", 100);
      Query hasty = slow.in(own).query().where("note matches .").budget(Duration.ofMillis(50));
      assertThrows(HbpageException.Budget.class, hasty::count);
      assertThrows(HbpageException.Budget.class, () -> hasty.summary().as(Row.class));
      Page<Id> page = hasty.size(300).total().as(Id.class);
      assertTrue(page.isPartial() && page.totalAtLeast() < 300);
      assertFalse(page.isTotalExact());
      assertThrows(HbpageException.Budget.class, page::pages);
    }
  }

  @Test
  void closingFreesThreadsAndSocketsAndEndsAllThatWasOpened() throws Exception {
    table.query().count();
    long threads = entries("/proc/self/task");
    long files = entries("/proc/self/fd");
    for (int round = 0; round < 30; round++) {
      Store own = Store.open(ApacheTable.ADDRESS);
      Query query = apache.in(own).query();
      Iterator<Row> rows = query.stream(Row.class).iterator();
      rows.next();
      own.close();
      own.close();
      assertThrows(IllegalStateException.class, () -> rows.forEachRemaining(row -> {}));
      assertThrows(IllegalStateException.class, query::count);
      assertThrows(
          IllegalStateException.class, () -> query.export(OutputStream.nullOutputStream()));
    }
    assertTrue(entries("/proc/self/task") < threads + 15 && entries("/proc/self/fd") < files + 15);
  }

  @Test
  void aStreamThatIsForgottenIsClosed() throws InterruptedException {
    long forgotten = new Handle(table.query().read("rows").list().get(1), null).id;
    Handle sameStream = new Handle(forgotten, null);
    assertTrue(sameStream.ask("next").hasNext());
    assertThrows(
        IllegalStateException.class,
        () -> {
          for (int tries = 0; tries < 500; tries++) {
            System.gc();
            Thread.sleep(10);
            table.query().stream(Id.class).close();
            sameStream.ask("next");
          }
        });
  }

  @Test
  void aWarningIsLoggedOnce() throws IOException {
    List<String> logged = new ArrayList<>();
    Logger logger = Logger.getLogger("hbpage");
    logger.setFilter(record -> !logged.add(record.getMessage()));
    String layout = Files.readString(ApacheTable.CHECKOUT.resolve("python/tests/types.toml"));
    Table indexed =
        store.tableFromText(layout + "[indexes]\nby_note = { on = ['note'] }").named(apache.name);
    for (int round = 0; round < 2; round++) {
      indexed.query().eq("note", "gift").count();
    }
    logger.setFilter(null);
    assertEquals(1, logged.size(), logged::toString);
    assertTrue(logged.get(0).contains("by_note is not used"));
  }
}
