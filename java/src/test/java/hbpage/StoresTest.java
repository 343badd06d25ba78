package hbpage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Settings, snapshots and the embedded store. */
class StoresTest extends OnTypes {
  private static final Path CLUSTER = Path.of(System.getenv("HBPAGE_TESTBED"));

  /** Those of Apache's client on this cluster, with over a thousand defaults. */
  private Map<String, String> apachesSettings() throws IOException {
    Map<String, String> settings = new HashMap<>();
    for (Iterator<byte[]> it = apache.call("Settings.all").iterator(); it.hasNext(); ) {
      settings.put(new String(it.next(), UTF_8), new String(it.next(), UTF_8));
    }
    assertTrue(settings.size() > 400);
    return settings;
  }

  @Test
  void aServicesOwnSettingsWillDo() throws IOException {
    try (Store byMap = Store.open(apachesSettings());
        Store byFile = Store.open(CLUSTER.resolve("conf/hbase-site.xml"))) {
      assertEquals(ROWS, apache.in(byMap).query().count());
      assertTrue(byFile.tables().contains(apache.name));
      byFile.ping();
    }
    Class<HbpageException.Config> config = HbpageException.Config.class;
    assertFails(
        config, "name no cluster", () -> Store.open(Map.of("hbase.zookeeper.qourum", "zk1")));
    assertFails(
        config, "did you mean", () -> Store.builder().setting("hbase.rpc.timout", "1").open());
  }

  @Test
  void aSnapshotStaysAsItWasAndDiffersFromTheTable(@TempDir Path directory) throws IOException {
    record Change(String rowChange, int id) {}
    try (ApacheTable own = new ApacheTable();
        Store cluster = Store.open(apachesSettings())) {
      List<Id> before = ids(own.write(40));
      cluster.takeSnapshot(own.name, own.name, Duration.ofHours(1));
      Table live = own.in(cluster);
      live.delete(Map.of("user", "u0", "id", 3));
      Store.Builder files =
          Store.builder().address("file://" + CLUSTER + "/root").snapshot(own.name);
      Store snapshot = cluster.snapshot(own.name);
      assertEquals(before, own.in(snapshot).query().stream(Id.class).toList());
      try (Store alone = files.open()) {
        SnapshotInfo info = alone.snapshotInfo().orElseThrow();
        assertEquals(info.created().plusSeconds(3600), info.expires().orElseThrow());
        assertEquals(
            List.of(new Change("removed", 3)),
            live.query().diff(own.in(alone)).stream(Change.class).toList());
        assertFails(HbpageException.Request.class, "only be read", () -> own.in(alone).create());
      }
      Path file = directory.resolve("changes.parquet");
      Export changes = live.query().diff(own.in(snapshot)).export(file, ExportOptions.DEFAULT);
      assertEquals(
          List.of(1L, 1L, 0L),
          List.of(changes.rows(), changes.changes("removed"), changes.changes("added")));
      assertEquals(
          39, live.query().export(file, ExportOptions.DEFAULT.force().takeSnapshot()).rows());
      assertTrue(cluster.snapshots().stream().anyMatch(it -> it.table().equals(own.name)));
      snapshot.close();
      cluster.dropSnapshot(own.name);
      assertThrows(HbpageException.NotFound.class, () -> cluster.snapshot(own.name));
    }
  }

  @Test
  void aStoreOutlivesAnotherThatItWasComparedWith() {
    try (Store old = Store.open(ApacheTable.ADDRESS)) {
      try (Store other = Store.open(ApacheTable.ADDRESS)) {
        assertEquals(0, apache.in(other).query().diff(apache.in(old)).stream(Row.class).count());
      }
      assertEquals(ROWS, apache.in(old).query().count());
    }
  }

  @Test
  void anEmbeddedStoreIsFreeOnceItIsClosed(@TempDir Path directory) throws IOException {
    Path layout =
        Files.copy(
            ApacheTable.CHECKOUT.resolve("layouts/orders.toml"), directory.resolve("orders.toml"));
    String file = directory.resolve("orders.db").toString();
    assertThrows(HbpageException.NotFound.class, () -> Store.open(file));
    try (Store embedded = Store.builder().address(file).create().open()) {
      Table orders = embedded.table(layout.toUri().toURL());
      orders.create();
      orders.put(Map.of("user", "u1", "date", "2024-03-05", "game", 7, "status", "paid"));
      // A stream that is left open holds the file too.
      assertTrue(orders.query().stream(Row.class).iterator().hasNext());
    }
    try (Store embedded = Store.open(file)) {
      assertEquals(1, embedded.table(layout).query().count());
    }
  }
}
