import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Result;

/** Does the work that the harness names, with Apache's client and Phoenix's. */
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
    Lines.serve(() -> new Peer(args[0])::answer);
  }

  private String answer(String[] words) throws Exception {
    if (words[0].equals("server-port")) {
      return Lines.number(() -> serverPort(Integer.parseInt(words[1])));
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
      case "orders-walk" -> Lines.number(() -> scans.walkOrders(shape, Integer.parseInt(words[2])));
      case "orders-scan" -> Lines.number(() -> scans.scanOrders(shape));
      case "discard" -> rows(() -> scans.discard(shape, Integer.parseInt(words[2]), reversed));
      case "count" -> Lines.number(() -> scans.countKeys(shape));
      case "count-between" ->
          Lines.number(
              () -> scans.countBetween(shape, Long.parseLong(words[2]), Long.parseLong(words[3])));
      case "read" -> Lines.number(() -> scans.readRegions(shape));
      case "export" -> Lines.number(() -> scans.exportCsv(shape, Path.of(words[2])));
      case "load" -> Lines.number(() -> writes.loadCsv(shape, Path.of(words[2])));
      case "purge" -> Lines.number(() -> writes.purge(shape, Long.parseLong(words[2])));
      case "wide-fill" -> Lines.number(() -> wideRow.fill(shape));
      case "wide-walk" ->
          Lines.number(
              () -> wideRow.walk(shape, Long.parseLong(words[2]), Integer.parseInt(words[3])));
      case "wide-jump" -> Lines.number(() -> wideRow.jump(shape, Integer.parseInt(words[2])));
      case "top" -> rows(() -> amounts.greatest(shape));
      case "sums" -> Lines.timed(() -> amounts.byStatus(shape), Total::digest);
      case "phoenix-top" -> Lines.timed(() -> phoenix().greatest(shape), Event::digest);
      case "phoenix-sums" -> Lines.timed(() -> phoenix().byStatus(shape), Total::digest);
      case "phoenix-walk" ->
          Lines.timed(() -> phoenix().walk(shape, Integer.parseInt(words[2])), Event::digest);
      case "phoenix-offset" ->
          Lines.timed(() -> phoenix().offset(shape, Integer.parseInt(words[2])), Event::digest);
      case "reprice" -> Lines.number(() -> prices.change(shape, Integer.parseInt(words[2])));
      case "phoenix-find" ->
          Lines.timed(() -> phoenix().withAmount(shape, words[2]), Event::digest);
      case "phoenix-by-index" ->
          Lines.timed(() -> phoenix().byIndex(shape, Integer.parseInt(words[2])), Event::digest);
      case "phoenix-count" -> Lines.number(() -> phoenix().count(shape));
      case "create-families" ->
          Lines.number(() -> snapshots.create(shape, Integer.parseInt(words[2]), encoded));
      case "fill-files" ->
          Lines.number(() -> snapshots.fill(shape, Integer.parseInt(words[2]), encoded, words[3]));
      case "change-notes" ->
          Lines.number(() -> snapshots.changeNotes(shape, Integer.parseInt(words[2])));
      case "take" -> Lines.number(() -> snapshots.take(shape, words[2]));
      default -> Lines.number(() -> prepare(words[0], shape));
    };
  }

  /** Opens a snapshot, or reads the one that was opened last. */
  private String fromSnapshot(String[] words) throws Exception {
    if (words[0].equals("snapshot-open")) {
      Configuration settings = connection.getConfiguration();
      snapshot = new SnapshotScans(settings, scans.threads(), words[1], words[2], words[3]);
      return Lines.number(() -> 0L);
    }
    int way = Integer.parseInt(words[1]);
    return switch (words[0]) {
      case "snapshot-count" -> Lines.number(() -> snapshot.count(way));
      case "snapshot-sums" -> Lines.timed(() -> snapshot.byStatus(way), Total::digest);
      case "snapshot-top" -> Lines.number(() -> snapshot.greatest(way));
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
    return Lines.timed(work, rows -> Event.digest(rows.stream().map(Event::decode).toList()));
  }
}
