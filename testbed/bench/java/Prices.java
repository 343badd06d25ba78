import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/** A second writer, which negates the amounts of rows with odd ids all over a history. */
final class Prices {
  private static final byte[] AMOUNT = Bytes.toBytes("amount");
  private static final int PRIME = 7919;

  private final Connection connection;
  private ScheduledExecutorService writer;
  private int changed;

  Prices(Connection connection) {
    this.connection = connection;
  }

  synchronized long change(Shape shape, int rows) throws IOException {
    write(shape, changed, changed + rows, "-");
    changed += rows;
    return rows;
  }

  /** Changes 1,000 rows a second in batches of 50, and flushes every 10, until {@link #restore}. */
  void start(Shape shape) {
    writer = Executors.newScheduledThreadPool(2);
    repeat(50, () -> change(shape, 50));
    repeat(
        10_000,
        () -> {
          try (Admin admin = connection.getAdmin()) {
            admin.flush(shape.table());
          }
        });
  }

  /**
   * Loads a file into the first region. Its 1,000 amounts are an hour old, and the same as before.
   */
  void bulkLoad(Shape shape) throws IOException {
    Configuration settings = connection.getConfiguration();
    Path directory = new Path(Files.createTempDirectory("bulk").toUri());
    FileSystem files = directory.getFileSystem(settings);
    long then = System.currentTimeMillis() - TimeUnit.HOURS.toMillis(1);
    try (HFile.Writer file =
        HFile.getWriterFactoryNoCache(settings)
            .withPath(files, new Path(directory, Bytes.toString(Event.FAMILY) + "/amounts"))
            .withFileContext(new HFileContextBuilder().build())
            .create()) {
      for (int place = 1000; place < 2000; place++) {
        Event event = shape.at(place);
        byte[] amount = Bytes.toBytes(event.amount());
        file.append(new KeyValue(event.key(), Event.FAMILY, AMOUNT, then, amount));
      }
    }
    BulkLoadHFiles.create(settings).bulkLoad(shape.table(), directory);
    files.delete(directory, true);
  }

  private interface Step {
    void run() throws IOException;
  }

  private void repeat(long millis, Step step) {
    Runnable unchecked =
        () -> {
          try {
            step.run();
          } catch (IOException failure) {
            throw new UncheckedIOException(failure);
          }
        };
    writer.scheduleAtFixedRate(unchecked, millis, millis, TimeUnit.MILLISECONDS);
  }

  void restore(Shape shape) throws IOException, InterruptedException {
    if (writer != null) {
      writer.shutdown();
      writer.awaitTermination(1, TimeUnit.MINUTES);
    }
    write(shape, 0, changed, "");
    changed = 0;
  }

  private void write(Shape shape, int from, int to, String sign) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (long turn = from; turn < to; turn++) {
      Event event = Event.of(0, (int) (turn * PRIME % (shape.rows() / 2)) * 2 + 1, shape);
      puts.add(
          new Put(event.key())
              .addColumn(Event.FAMILY, AMOUNT, Bytes.toBytes(sign + event.amount())));
    }
    try (Table table = connection.getTable(shape.table())) {
      table.put(puts);
    }
  }
}
