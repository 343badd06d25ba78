import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.function.ToLongFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Result;

/**
 * Does the work that the harness names, one tab-separated line at a time, and replies with a line
 * of its own: nanoseconds, nanoseconds of CPU, and the answer (a count, or a checksum of rows).
 */
public final class Peer {
  private final String zooKeeperPort;
  private final Connection connection;
  private final Scans scans;
  private final Amounts amounts;
  private final Writes writes;
  private final WideRow wideRow;
  private final Prices prices;
  private final Snapshots snapshots;
  private SnapshotScans snapshot;
  private Phoenix phoenix;

  private Peer(String zooKeeperPort) throws Exception {
    Configuration settings = HBaseConfiguration.create();
    settings.set("hbase.zookeeper.quorum", "127.0.0.1");
    settings.set("hbase.zookeeper.property.clientPort", zooKeeperPort);
    this.zooKeeperPort = zooKeeperPort;
    connection = ConnectionFactory.createConnection(settings);
    scans = new Scans(connection, Executors.newCachedThreadPool());
    amounts = new Amounts(scans);
    writes = new Writes(connection);
    wideRow = new WideRow(connection, writes);
    prices = new Prices(connection);
    snapshots = new Snapshots(connection, writes);
  }

  public static void main(String[] args) {
    int status = 0;
    try {
      Peer peer = new Peer(args[0]);
      BufferedReader in =
          new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        try {
          System.out.println(peer.answer(line.split("\t")));
        } catch (Exception | LinkageError failure) {
          // The work that follows may still succeed.
          failure.printStackTrace();
          System.out.println("failed");
        }
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      status = 1;
    }
    // An orderly close would only add to the time of a whole process.
    Runtime.getRuntime().halt(status);
  }

  private String answer(String[] words) throws Exception {
    if (words[0].equals("server-port")) {
      return number(() -> serverPort(Integer.parseInt(words[1])));
    }
    if (words[0].startsWith("snapshot-")) {
      return fromSnapshot(words);
    }
    Shape shape = Shape.parse(words[1]);
    boolean encoded = words[words.length - 1].equals("encoded");
    boolean reversed = words[words.length - 1].equals("reversed");
    return switch (words[0]) {
      case "limit" -> rows(() -> scans.walk(shape, Integer.parseInt(words[2]), reversed, false));
      case "page-filter" -> rows(() -> scans.walk(shape, Integer.parseInt(words[2]), false, true));
      case "discard" -> rows(() -> scans.discard(shape, Integer.parseInt(words[2]), reversed));
      case "count" -> number(() -> scans.countKeys(shape));
      case "count-between" ->
          number(
              () -> scans.countBetween(shape, Long.parseLong(words[2]), Long.parseLong(words[3])));
      case "read" -> number(() -> scans.readRegions(shape));
      case "export" -> number(() -> scans.exportCsv(shape, Path.of(words[2])));
      case "load" -> number(() -> writes.loadCsv(shape, Path.of(words[2])));
      case "purge" -> number(() -> writes.purge(shape, Long.parseLong(words[2])));
      case "wide-fill" -> number(() -> wideRow.fill(shape));
      case "wide-walk" ->
          number(() -> wideRow.walk(shape, Long.parseLong(words[2]), Integer.parseInt(words[3])));
      case "wide-jump" -> number(() -> wideRow.jump(shape, Integer.parseInt(words[2])));
      case "top" -> rows(() -> amounts.greatest(shape));
      case "sums" -> timed(() -> amounts.byStatus(shape), Total::digest);
      case "phoenix-top" -> timed(() -> phoenix().greatest(shape), Event::digest);
      case "phoenix-sums" -> timed(() -> phoenix().byStatus(shape), Total::digest);
      case "phoenix-walk" ->
          timed(() -> phoenix().walk(shape, Integer.parseInt(words[2])), Event::digest);
      case "phoenix-offset" ->
          timed(() -> phoenix().offset(shape, Integer.parseInt(words[2])), Event::digest);
      case "reprice" -> number(() -> prices.change(shape, Integer.parseInt(words[2])));
      case "phoenix-find" -> timed(() -> phoenix().withAmount(shape, words[2]), Event::digest);
      case "phoenix-by-index" ->
          timed(() -> phoenix().byIndex(shape, Integer.parseInt(words[2])), Event::digest);
      case "phoenix-count" -> number(() -> phoenix().count(shape));
      case "create-families" ->
          number(() -> snapshots.create(shape, Integer.parseInt(words[2]), encoded));
      case "fill-files" ->
          number(() -> snapshots.fill(shape, Integer.parseInt(words[2]), encoded, words[3]));
      case "change-notes" -> number(() -> snapshots.changeNotes(shape, Integer.parseInt(words[2])));
      case "take" -> number(() -> snapshots.take(shape, words[2]));
      default -> number(() -> prepare(words[0], shape));
    };
  }

  /** Opens a snapshot, or reads the one that was opened last. */
  private String fromSnapshot(String[] words) throws Exception {
    if (words[0].equals("snapshot-open")) {
      Configuration settings = connection.getConfiguration();
      snapshot = new SnapshotScans(settings, scans.threads(), words[1], words[2], words[3]);
      return number(() -> 0L);
    }
    int way = Integer.parseInt(words[1]);
    return switch (words[0]) {
      case "snapshot-count" -> number(() -> snapshot.count(way));
      case "snapshot-sums" -> timed(() -> snapshot.byStatus(way), Total::digest);
      case "snapshot-top" -> number(() -> snapshot.greatest(way));
      default -> throw new IllegalArgumentException("unknown work: " + words[0]);
    };
  }

  private long prepare(String step, Shape shape) throws Exception {
    switch (step) {
      case "create" -> writes.create(shape);
      case "drop" -> writes.drop(shape);
      case "fill" -> writes.fill(shape);
      case "fill-months" -> writes.fillMonths(shape);
      case "fill-expiring" -> writes.fillExpiring(shape);
      case "bulk-load" -> prices.bulkLoad(shape);
      case "change" -> writes.change(shape, false);
      case "undo" -> writes.change(shape, true);
      case "start-repricing" -> prices.start(shape);
      case "restore-prices" -> {
        prices.restore(shape);
        writes.settle(shape.table());
      }
      case "phoenix-index" -> phoenix().createIndex(shape);
      case "phoenix-unindex" -> phoenix().dropIndex(shape);
      case "phoenix-fill" -> {
        phoenix().fill(shape);
        writes.settle(shape.table());
      }
      default -> throw new IllegalArgumentException("unknown work: " + step);
    }
    return 0;
  }

  /** The port of a region server or, after those, of the master; then 0. */
  private long serverPort(int index) throws Exception {
    try (Admin admin = connection.getAdmin()) {
      var servers = new ArrayList<>(admin.getRegionServers());
      servers.sort(null);
      servers.add(admin.getMaster());
      return index < servers.size() ? servers.get(index).getPort() : 0;
    }
  }

  private Phoenix phoenix() throws SQLException {
    if (phoenix == null) {
      phoenix = Phoenix.connect(zooKeeperPort);
    }
    return phoenix;
  }

  private static String rows(Callable<List<Result>> work) throws Exception {
    return timed(work, rows -> Event.digest(rows.stream().map(Event::decode).toList()));
  }

  private static String number(Callable<Long> work) throws Exception {
    return timed(work, Long::longValue);
  }

  /** The answer is worked out after the clocks have stopped. */
  private static <T> String timed(Callable<T> work, ToLongFunction<T> answer) throws Exception {
    long cpuBefore = cpuNanos();
    long before = System.nanoTime();
    T result = work.call();
    long nanos = System.nanoTime() - before;
    long cpu = cpuNanos() - cpuBefore;
    return nanos + " " + cpu + " " + answer.applyAsLong(result);
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }
}
