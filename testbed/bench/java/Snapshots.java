import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;

/** Makes the tables that are read from snapshots, and takes those. */
record Snapshots(Connection connection, Writes writes) {
  private static final byte[] NOTE = Bytes.toBytes("note");

  /** Makes an empty table with the families d, f1, f2 and so on. */
  long create(Shape shape, int families, boolean encoded) throws IOException {
    List<ColumnFamilyDescriptor> all = new ArrayList<>();
    for (int i = 0; i < families; i++) {
      all.add(family(i == 0 ? Event.FAMILY : Bytes.toBytes("f" + i), encoded));
    }
    writes.create(shape, all);
    return 0;
  }

  /**
   * Makes the table from HFiles, which is quicker than puts. A region's files take rows in turn.
   */
  long fill(Shape shape, int filesInRegion, boolean encoded, String scratch) throws IOException {
    create(shape, 1, encoded);
    Configuration settings = localFiles(connection.getConfiguration());
    Path directory = new Path("file://" + scratch, shape.table().getNameAsString());
    FileSystem files = directory.getFileSystem(settings);
    long yesterday = System.currentTimeMillis() - TimeUnit.DAYS.toMillis(1);
    for (int region = 0; region < shape.regions(); region++) {
      long first = shape.size() * region / shape.regions();
      long end = shape.size() * (region + 1) / shape.regions();
      for (int file = 0; file < filesInRegion; file++) {
        StoreFileWriter writer = writer(settings, directory, family(Event.FAMILY, encoded));
        for (long place = first + file; place < end; place += filesInRegion) {
          Event event = shape.at(place);
          for (Cell cell : event.put(event.key(), yesterday).getFamilyCellMap().get(Event.FAMILY)) {
            writer.append(cell);
          }
        }
        writer.appendMetadata(0, false);
        writer.close();
      }
    }
    BulkLoadHFiles.create(settings).bulkLoad(shape.table(), directory);
    files.delete(directory, true);
    return shape.size();
  }

  /** Flushes the table and takes a snapshot, in place of any with that name. */
  long take(Shape shape, String name) throws IOException {
    try (Admin admin = connection.getAdmin()) {
      if (admin.listSnapshots().stream().anyMatch(taken -> taken.getName().equals(name))) {
        admin.deleteSnapshot(name);
      }
      admin.snapshot(name, shape.table());
    }
    return 0;
  }

  /** Sets the note to "changed" in this many rows, spread evenly over the first region. */
  long changeNotes(Shape shape, int rows) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (int i = 0; i < rows; i++) {
      Event event = shape.at(i * (shape.size() / shape.regions() / rows));
      puts.add(new Put(event.key()).addColumn(Event.FAMILY, NOTE, Bytes.toBytes("changed")));
    }
    try (Table table = connection.getTable(shape.table())) {
      table.put(puts);
    }
    return rows;
  }

  /** Settings that read and write local files directly, with no checksum files beside them. */
  static Configuration localFiles(Configuration usual) {
    Configuration settings = new Configuration(usual);
    settings.set("fs.file.impl", RawLocalFileSystem.class.getName());
    settings.setBoolean("fs.file.impl.disable.cache", true);
    return settings;
  }

  private static ColumnFamilyDescriptor family(byte[] name, boolean encoded) {
    return ColumnFamilyDescriptorBuilder.newBuilder(name)
        .setDataBlockEncoding(encoded ? DataBlockEncoding.FAST_DIFF : DataBlockEncoding.NONE)
        .setCompressionType(encoded ? Compression.Algorithm.SNAPPY : Compression.Algorithm.NONE)
        .build();
  }

  private static StoreFileWriter writer(
      Configuration settings, Path directory, ColumnFamilyDescriptor family) throws IOException {
    return new StoreFileWriter.Builder(
            settings, CacheConfig.DISABLED, directory.getFileSystem(settings))
        .withOutputDir(new Path(directory, family.getNameAsString()))
        .withBloomType(family.getBloomFilterType())
        .withFileContext(
            new HFileContextBuilder()
                .withIncludesTags(true)
                .withBlockSize(family.getBlocksize())
                .withDataBlockEncoding(family.getDataBlockEncoding())
                .withCompression(family.getCompressionType())
                .build())
        .build();
  }
}
