import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.zip.CRC32;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.ClientSideRegionScanner;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.snapshot.RestoreSnapshotHelper;

/**
 * Reads a snapshot's files with HBase's own scanner, with a thread for each region.
 *
 * <p>Each kind of work has four ways, numbered from 0. The odd ones ask only for the cells that are
 * needed, and the last two stream the files instead of using positioned reads.
 */
final class SnapshotScans {
  private final Configuration settings;
  private final ExecutorService threads;
  private final FileSystem files;
  private final Path restored;
  private final RestoreSnapshotHelper.RestoreMetaChanges table;

  /** Makes the links to the snapshot's files that the scanner needs, under {@code scratch}. */
  SnapshotScans(
      Configuration usual, ExecutorService threads, String root, String name, String scratch)
      throws IOException {
    this.threads = threads;
    settings = Snapshots.localFiles(usual);
    settings.set(HConstants.HBASE_DIR, root);
    settings.setBoolean("hbase.hregion.memstore.mslab.enabled", false);
    restored = new Path("file://" + scratch, "restored-" + name);
    files = restored.getFileSystem(settings);
    files.delete(restored, true);
    table =
        RestoreSnapshotHelper.copySnapshotForScanner(
            settings, files, new Path(root), restored, name);
  }

  long count(int way) throws IOException, InterruptedException, ExecutionException {
    // A filter has state, so each region needs its own.
    Supplier<Scan> narrow = () -> new Scan().setFilter(new FirstKeyOnlyFilter());
    return inParallel(way, narrow, Scans::count).stream().mapToLong(Long::longValue).sum();
  }

  Map<String, Total> byStatus(int way)
      throws IOException, InterruptedException, ExecutionException {
    return Amounts.merged(inParallel(way, Amounts::amountsAndStatuses, Amounts::totals));
  }

  /** A checksum of the keys of the greatest amounts. It is spared fetching their rows. */
  long greatest(int way) throws IOException, InterruptedException, ExecutionException {
    CRC32 crc = new CRC32();
    Amounts.greatestKeys(inParallel(way, Amounts::amounts, Amounts::heap)).forEach(crc::update);
    return crc.getValue();
  }

  private <T> List<T> inParallel(int way, Supplier<Scan> narrow, Function<ResultScanner, T> reader)
      throws IOException, InterruptedException, ExecutionException {
    List<Callable<T>> scans = new ArrayList<>();
    for (RegionInfo region : table.getRegionsToAdd()) {
      Scan scan =
          (way % 2 == 0 ? new Scan() : narrow.get())
              .setCacheBlocks(false)
              .setReadType(way < 2 ? Scan.ReadType.PREAD : Scan.ReadType.STREAM);
      scans.add(
          () -> {
            try (ResultScanner scanner =
                new ClientSideRegionScanner(
                    settings, files, restored, table.getTableDescriptor(), region, scan, null)) {
              return reader.apply(scanner);
            }
          });
    }
    return Scans.all(threads, scans);
  }
}
