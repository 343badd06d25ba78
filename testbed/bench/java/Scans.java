import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.function.Function;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.BinaryComponentComparator;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.filter.PageFilter;
import org.apache.hadoop.hbase.filter.RowFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** Paging, counting and exporting with Apache's client: the classic ways, and the best. */
record Scans(Connection connection, ExecutorService threads) {
  static final int PAGE = 20;

  private static final int CLASSIC_CACHING = 100;
  private static final int BULK_CACHING = 10_000;
  private static final byte[] USER_START = Bytes.toBytes(Event.userName(0) + "|");
  private static final byte[] USER_END = Bytes.toBytes(Event.userName(0) + "}");

  /** Walks pages by key. Each asks for one row more, to learn whether a next page exists. */
  List<Result> walk(Shape shape, int pages, boolean reversed, boolean pageFilter)
      throws IOException {
    List<Result> rows = new ArrayList<>();
    try (Table table = connection.getTable(shape.table())) {
      for (int page = 0; page < pages; page++) {
        Scan scan = history(reversed);
        if (page > 0) {
          scan.withStartRow(rows.get(rows.size() - 1).getRow(), false);
        }
        if (pageFilter) {
          scan.setFilter(new PageFilter(PAGE + 1));
        } else {
          scan.setLimit(PAGE + 1).setCaching(PAGE + 1).setReadType(Scan.ReadType.PREAD);
        }
        try (ResultScanner scanner = table.getScanner(scan)) {
          rows.addAll(List.of(scanner.next(PAGE + 1)).subList(0, PAGE));
        }
      }
    }
    return rows;
  }

  /** The best walk, with each row made an {@link Order}. Gives the sum of their points. */
  long walkOrders(Shape shape, int pages) throws IOException {
    long points = 0;
    for (Result row : walk(shape, pages, false, false)) {
      points += Order.of(Event.decode(row)).use();
    }
    return points;
  }

  /** The same for one tuned scan of the whole history. */
  long scanOrders(Shape shape) throws IOException {
    long points = 0;
    try (Table table = connection.getTable(shape.table());
        ResultScanner scanner = table.getScanner(bulk(history(false)))) {
      for (Result row : scanner) {
        points += Order.of(Event.decode(row)).use();
      }
    }
    return points;
  }

  /** The classic jump: read the rows before the page and throw them away. */
  List<Result> discard(Shape shape, int offset, boolean reversed) throws IOException {
    try (Table table = connection.getTable(shape.table());
        ResultScanner scanner = table.getScanner(history(reversed).setCaching(CLASSIC_CACHING))) {
      for (int i = 0; i < offset; i++) {
        scanner.next();
      }
      return List.of(scanner.next(PAGE));
    }
  }

  long countKeys(Shape shape) throws IOException, InterruptedException, ExecutionException {
    return readRegions(shape, new FirstKeyOnlyFilter(), new KeyOnlyFilter());
  }

  /** Counts all users' rows from one instant up to another, by a filter on every key. */
  long countBetween(Shape shape, long fromMillis, long beforeMillis)
      throws IOException, InterruptedException, ExecutionException {
    return readRegions(
        shape,
        storedTime(CompareOperator.LESS_OR_EQUAL, fromMillis),
        storedTime(CompareOperator.GREATER, beforeMillis),
        new FirstKeyOnlyFilter(),
        new KeyOnlyFilter());
  }

  /** Reads all regions at once, and returns the number of rows. It fills the block cache too. */
  long readRegions(Shape shape, Filter... filters)
      throws IOException, InterruptedException, ExecutionException {
    Scan scan =
        new Scan()
            .addFamily(Event.FAMILY)
            .setFilter(filters.length == 0 ? null : new FilterList(filters));
    return inParallel(shape, scan, Scans::count).stream().mapToLong(Long::longValue).sum();
  }

  /** Runs the scan on all regions at once, and gives what {@code reader} makes of each. */
  <T> List<T> inParallel(Shape shape, Scan template, Function<ResultScanner, T> reader)
      throws IOException, InterruptedException, ExecutionException {
    List<Callable<T>> scans = new ArrayList<>();
    try (RegionLocator locator = connection.getRegionLocator(shape.table())) {
      for (HRegionLocation location : locator.getAllRegionLocations()) {
        Scan scan =
            bulk(new Scan(template))
                .withStartRow(location.getRegion().getStartKey())
                .withStopRow(location.getRegion().getEndKey());
        scans.add(
            () -> {
              try (Table table = connection.getTable(shape.table());
                  ResultScanner scanner = table.getScanner(scan)) {
                return reader.apply(scanner);
              }
            });
      }
    }
    return all(threads, scans);
  }

  static <T> List<T> all(ExecutorService threads, List<Callable<T>> scans)
      throws InterruptedException, ExecutionException {
    List<T> parts = new ArrayList<>();
    for (Future<T> part : threads.invokeAll(scans)) {
      parts.add(part.get());
    }
    return parts;
  }

  long exportCsv(Shape shape, Path file) throws IOException {
    long rows = 0;
    try (Table table = connection.getTable(shape.table());
        ResultScanner scanner = table.getScanner(bulk(history(false)));
        Writer out =
            new BufferedWriter(
                new OutputStreamWriter(Files.newOutputStream(file), StandardCharsets.UTF_8),
                1 << 16)) {
      out.write(Event.CSV_HEADER);
      for (Result row : scanner) {
        Event.decode(row).writeCsv(out);
        rows++;
      }
    }
    return rows;
  }

  static long count(ResultScanner scanner) {
    long rows = 0;
    for (Result ignored : scanner) {
      rows++;
    }
    return rows;
  }

  private static Scan history(boolean reversed) {
    return new Scan()
        .addFamily(Event.FAMILY)
        .withStartRow(reversed ? USER_END : USER_START)
        .withStopRow(reversed ? USER_START : USER_END)
        .setReversed(reversed);
  }

  /** On cached data, pread beats streaming. */
  private static Scan bulk(Scan scan) {
    return scan.setCaching(BULK_CACHING).setReadType(Scan.ReadType.PREAD);
  }

  private static Filter storedTime(CompareOperator operator, long millis) {
    byte[] stored = Bytes.toBytes(Long.toString(Long.MAX_VALUE - millis));
    return new RowFilter(operator, new BinaryComponentComparator(stored, Event.TIME_OFFSET));
  }
}
