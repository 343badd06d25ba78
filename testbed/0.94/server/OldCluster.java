package server;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.regionserver.HRegionServer;
import org.apache.hadoop.hbase.regionserver.RegionScanner;
import org.apache.zookeeper.server.NIOServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * Runs a whole HBase 0.94 on loopback, and answers the calls that tests make of Control and Node.
 */
public final class OldCluster {
  private OldCluster() {}

  /** Takes the cluster's directory and the region servers' ports. */
  public static void main(String[] args) {
    // An uncaught failure would leave the servers' threads running, and the JVM with them.
    Thread.currentThread()
        .setUncaughtExceptionHandler(
            (thread, failure) -> {
              failure.printStackTrace();
              Runtime.getRuntime().halt(1);
            });
    try {
      Configuration settings = settings();
      OldRegions regions = new OldRegions(start(settings, args));
      OldTables tables = new OldTables(settings);
      new Thread(() -> serve(args[0] + "/all", call -> listScanners(regions, call))).start();
      serve(args[0] + "/control", call -> run(regions, tables, call));
    } catch (Exception failure) {
      throw new IllegalStateException(failure);
    }
  }

  static Configuration settings() {
    // This release cannot parse the version of any Java after 8.
    System.setProperty("java.version", "1.8.0");
    return HBaseConfiguration.create();
  }

  private static LocalHBaseCluster start(Configuration settings, String[] args) throws Exception {
    int port = settings.getInt("hbase.zookeeper.property.clientPort", 0);
    File data = new File(args[0], "zookeeper");
    var sessions = new NIOServerCnxnFactory();
    sessions.configure(new InetSocketAddress("127.0.0.1", port), 0);
    sessions.startup(new ZooKeeperServer(data, data, 6000));

    // Nodes that the constructor makes would take any free port.
    var cluster = new LocalHBaseCluster(new Configuration(settings), 0, 0);
    cluster.addMaster(new Configuration(settings), 0);
    for (int i = 1; i < args.length; i++) {
      Configuration own = new Configuration(settings);
      own.set("hbase.regionserver.port", args[i]);
      cluster.addRegionServer(own, i - 1);
    }
    cluster.startup();
    OldRegions.until(() -> cluster.getActiveMaster().isInitialized());
    return cluster;
  }

  private static void serve(String name, Listener.Handler handler) {
    try {
      Listener.serve(name, handler);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  /** The fixtures have the names, arguments and replies of those in testbed/java/fixtures. */
  private static void run(OldRegions regions, OldTables tables, Call call) throws Exception {
    call.text(); // Where the other releases' fixtures are.
    String fixture = call.text();
    if (fixture.equals("Regions.servers")) {
      regions.servers(call);
      return;
    }
    String table = call.text().replace("hbase:meta", ".META.");
    switch (fixture) {
      case "Regions.list" -> regions.list(table, call);
      case "Regions.move" -> regions.move(table, call.bytes());
      case "Regions.split" -> regions.split(table, call.bytes());
      case "Regions.flush" -> regions.flush(table, false);
      case "Regions.majorCompact" -> regions.flush(table, true);
      default -> tables.run(fixture, table, call);
    }
  }

  private static void listScanners(OldRegions regions, Call call) throws Exception {
    for (HRegionServer server : regions.live()) {
      for (Object held : ((Map<?, ?>) field(server, "scanners")).values()) {
        // Later releases wrap the scanner.
        Object scanner = held instanceof RegionScanner ? held : field(held, "s");
        call.reply(((RegionScanner) scanner).getRegionInfo().getTableName());
      }
    }
  }

  private static Object field(Object owner, String name) throws ReflectiveOperationException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }
}
