import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * A table of {@code users} histories of {@code rows} events each, {@code step} seconds apart, with
 * {@code pause} seconds more after each burst.
 */
record Shape(TableName table, int users, int rows, int step, int buckets, int regions, int pause) {
  private static final int BURST = 20_000;

  /** Reads {@code table:users:rows:step:buckets:regions:pause}; 0 buckets means no salt. */
  static Shape parse(String text) {
    String[] parts = text.split(":");
    return new Shape(
        TableName.valueOf(parts[0]),
        Integer.parseInt(parts[1]),
        Integer.parseInt(parts[2]),
        Integer.parseInt(parts[3]),
        Integer.parseInt(parts[4]),
        Integer.parseInt(parts[5]),
        Integer.parseInt(parts[6]));
  }

  Shape named(String name) {
    return new Shape(TableName.valueOf(name), users, rows, step, buckets, regions, pause);
  }

  /** The seconds from a history's first event to this one. */
  long secondsTo(long id) {
    return id * step + id / BURST * pause;
  }

  long size() {
    return (long) users * rows;
  }

  /** The event at a place in the whole table's order: by user, the newest first. */
  Event at(long place) {
    return Event.of((int) (place / rows), rows - 1 - (int) (place % rows), this);
  }

  byte[] storedKey(Event event) {
    byte[] key = event.key();
    if (buckets == 0) {
      return key;
    }
    return Bytes.add(new byte[] {(byte) Math.abs(Bytes.hashCode(key) % buckets)}, key);
  }

  /** The first event of each region but the first. */
  List<Event> splitEvents() {
    List<Event> events = new ArrayList<>();
    for (int region = 1; region < regions; region++) {
      events.add(at(size() * region / regions));
    }
    return events;
  }

  byte[][] splitKeys() {
    if (buckets == 0) {
      return splitEvents().stream().map(Event::key).toArray(byte[][]::new);
    }
    byte[][] keys = new byte[regions - 1][];
    for (int region = 1; region < regions; region++) {
      keys[region - 1] = new byte[] {(byte) (buckets * region / regions)};
    }
    return keys;
  }
}
