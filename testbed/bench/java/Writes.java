import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.BufferedMutator;
import org.apache.hadoop.hbase.client.BufferedMutatorParams;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/** Everything that Apache's client writes: the tables, a timed load, and a second writer. */
record Writes(Connection connection) {
  private static final int NEW_ROWS = 100;
  private static final int DELETED_ROWS = 3;
  private static final long WRITE_BUFFER = 4 << 20;

  /** Makes the table anew, empty. Its regions never split, and are compacted only when asked. */
  void create(Shape shape) throws IOException {
    create(shape, HConstants.FOREVER);
  }

  private void create(Shape shape, int ttlSeconds) throws IOException {
    var family = ColumnFamilyDescriptorBuilder.newBuilder(Event.FAMILY).setTimeToLive(ttlSeconds);
    create(shape, List.of(family.build()));
  }

  void create(Shape shape, List<ColumnFamilyDescriptor> families) throws IOException {
    drop(shape);
    TableDescriptor table =
        TableDescriptorBuilder.newBuilder(shape.table())
            .setColumnFamilies(families)
            .setSplitEnabled(false)
            .setValue("hbase.hstore.compaction.min", "100")
            .setValue("hbase.hstore.compaction.max", "100")
            .setValue("hbase.hstore.blockingStoreFiles", "200")
            .build();
    try (Admin admin = connection.getAdmin()) {
      if (shape.regions() == 1) {
        admin.createTable(table);
      } else {
        admin.createTable(table, shape.splitKeys());
      }
    }
  }

  void drop(Shape shape) throws IOException {
    try (Admin admin = connection.getAdmin()) {
      if (admin.tableExists(shape.table())) {
        admin.disableTable(shape.table());
        admin.deleteTable(shape.table());
      }
    }
  }

  /** Makes the table and fills it with cells that were written a day ago. */
  void fill(Shape shape) throws IOException, InterruptedException {
    fill(shape, HConstants.FOREVER, 0);
  }

  /** The same under a TTL of a day, so that from now on 100 rows expire each second. */
  void fillExpiring(Shape shape) throws IOException, InterruptedException {
    fill(shape, (int) Duration.ofDays(1).toSeconds(), 10);
  }

  /** The same in a table for each month, whose name ends in that month. */
  void fillMonths(Shape shape) throws IOException, InterruptedException {
    var suffix = DateTimeFormatter.ofPattern("'_'yyyyMM").withZone(ZoneOffset.UTC);
    var months =
        LongStream.range(0, shape.size())
            .mapToObj(shape::at)
            .collect(Collectors.groupingBy(it -> suffix.format(Instant.ofEpochMilli(it.millis()))));
    long yesterday = System.currentTimeMillis() - Duration.ofDays(1).toMillis();
    for (var month : months.entrySet()) {
      Shape table = shape.named(shape.table() + month.getKey());
      create(table);
      try (BufferedMutator mutator = mutator(table)) {
        for (Event event : month.getValue()) {
          mutator.mutate(event.put(event.key(), yesterday).setDurability(Durability.SKIP_WAL));
        }
      }
      settle(table.table());
    }
  }

  private void fill(Shape shape, int ttlSeconds, long millisApart)
      throws IOException, InterruptedException {
    create(shape, ttlSeconds);
    long yesterday = System.currentTimeMillis() - Duration.ofDays(1).toMillis();
    try (BufferedMutator mutator = mutator(shape)) {
      for (long place = 0; place < shape.size(); place++) {
        Event event = shape.at(place);
        long written = yesterday + (shape.size() - place) * millisApart;
        mutator.mutate(
            event.put(shape.storedKey(event), written).setDurability(Durability.SKIP_WAL));
      }
    }
    settle(shape.table());
  }

  /** Flushes and compacts, so that each region is one file and the server falls idle. */
  void settle(TableName table) throws IOException, InterruptedException {
    try (Admin admin = connection.getAdmin()) {
      admin.flush(table);
      while (!isCompact(admin, table)) {
        if (admin.getCompactionState(table) == CompactionState.NONE) {
          admin.majorCompact(table);
        }
        Thread.sleep(1000);
      }
    }
  }

  long loadCsv(Shape shape, Path file) throws IOException {
    long rows = 0;
    try (BufferedReader in = Files.newBufferedReader(file);
        BufferedMutator mutator = mutator(shape)) {
      in.readLine();
      for (String line = in.readLine(); line != null; line = in.readLine(), rows++) {
        Event event = Event.parseCsv(line);
        mutator.mutate(event.put(shape.storedKey(event), HConstants.LATEST_TIMESTAMP));
      }
    }
    return rows;
  }

  /** Adds new rows at the head of the history and deletes a few spread over it, or undoes that. */
  void change(Shape shape, boolean undo) throws IOException {
    List<Mutation> mutations = new ArrayList<>();
    for (int i = 0; i < NEW_ROWS; i++) {
      mutations.add(mutation(Event.of(0, shape.rows() + i, shape), undo));
    }
    for (int i = 1; i <= DELETED_ROWS; i++) {
      mutations.add(mutation(shape.at(shape.size() * i / (DELETED_ROWS + 2)), !undo));
    }
    try (BufferedMutator mutator = mutator(shape)) {
      mutator.mutate(mutations);
    }
  }

  /** Deletes all but the newest rows, and leaves the delete markers in a file of their own. */
  long purge(Shape shape, long kept) throws IOException {
    try (BufferedMutator mutator = mutator(shape)) {
      for (long place = kept; place < shape.size(); place++) {
        mutator.mutate(mutation(shape.at(place), true));
      }
    }
    try (Admin admin = connection.getAdmin()) {
      admin.flush(shape.table());
    }
    return shape.size() - kept;
  }

  private static Mutation mutation(Event event, boolean delete) {
    return delete ? new Delete(event.key()) : event.put(event.key(), HConstants.LATEST_TIMESTAMP);
  }

  private BufferedMutator mutator(Shape shape) throws IOException {
    return connection.getBufferedMutator(
        new BufferedMutatorParams(shape.table()).writeBufferSize(WRITE_BUFFER));
  }

  private static boolean isCompact(Admin admin, TableName table) throws IOException {
    for (ServerName server : admin.getRegionServers()) {
      for (RegionMetrics region : admin.getRegionMetrics(server, table)) {
        if (region.getStoreFileCount() > 1) {
          return false;
        }
      }
    }
    return true;
  }
}
