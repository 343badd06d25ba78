import java.io.IOException;
import java.math.BigDecimal;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Sorting and summing with Apache's client: all regions at once, and only the columns needed. */
record Amounts(Scans scans) {
  private static final byte[] AMOUNT = Bytes.toBytes("amount");
  private static final byte[] STATUS = Bytes.toBytes("status");
  private static final Comparator<Ranked> BY_AMOUNT = Comparator.comparing(Ranked::amount);

  record Ranked(BigDecimal amount, byte[] key) {}

  /** The page of the greatest amounts: a heap for each region, and then one multi-get. */
  List<Result> greatest(Shape shape) throws IOException, InterruptedException, ExecutionException {
    List<byte[]> keys = greatestKeys(scans.inParallel(shape, amounts(), Amounts::heap));
    try (Table table = scans.connection().getTable(shape.table())) {
      return List.of(table.get(keys.stream().map(Get::new).toList()));
    }
  }

  Map<String, Total> byStatus(Shape shape)
      throws IOException, InterruptedException, ExecutionException {
    return merged(scans.inParallel(shape, amountsAndStatuses(), Amounts::totals));
  }

  static Scan amounts() {
    return new Scan().addColumn(Event.FAMILY, AMOUNT);
  }

  static Scan amountsAndStatuses() {
    return amounts().addColumn(Event.FAMILY, STATUS);
  }

  static List<byte[]> greatestKeys(List<PriorityQueue<Ranked>> heaps) {
    return heaps.stream()
        .flatMap(PriorityQueue::stream)
        .sorted(BY_AMOUNT.reversed())
        .limit(Scans.PAGE)
        .map(Ranked::key)
        .toList();
  }

  static Map<String, Total> merged(List<Map<String, Total>> parts) {
    Map<String, Total> totals = new TreeMap<>();
    for (Map<String, Total> part : parts) {
      part.forEach((status, total) -> totals.merge(status, total, Total::plus));
    }
    return totals;
  }

  static PriorityQueue<Ranked> heap(ResultScanner scanner) {
    PriorityQueue<Ranked> heap = new PriorityQueue<>(BY_AMOUNT);
    for (Result row : scanner) {
      BigDecimal amount = new BigDecimal(Event.text(row.rawCells()[0]));
      if (heap.size() < Scans.PAGE) {
        heap.add(new Ranked(amount, row.getRow()));
      } else if (amount.compareTo(heap.peek().amount()) > 0) {
        heap.poll();
        heap.add(new Ranked(amount, row.getRow()));
      }
    }
    return heap;
  }

  static Map<String, Total> totals(ResultScanner scanner) {
    Map<String, Total> totals = new HashMap<>();
    for (Result row : scanner) {
      Cell[] cells = row.rawCells();
      Total one = new Total(1, new BigDecimal(Event.text(cells[0])));
      totals.merge(Event.text(cells[cells.length - 1]), one, Total::plus);
    }
    return totals;
  }
}
