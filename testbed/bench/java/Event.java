import java.io.IOException;
import java.io.Writer;
import java.time.Instant;
import java.util.List;
import java.util.zip.CRC32;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.util.Bytes;

/** One row of five cells. The harness holds the same formula, and checks every answer by it. */
record Event(
    String user,
    long millis,
    int id,
    String amount,
    String kind,
    String note,
    long points,
    String status) {
  static final byte[] FAMILY = Bytes.toBytes("d");
  static final String CSV_HEADER = "user,at,id,amount,kind,note,points,status\n";

  /** Where the time begins in a key without salt. */
  static final int TIME_OFFSET = 8;

  private static final int TIME_WIDTH = 19;
  private static final int ID_WIDTH = 8;
  private static final long START = Instant.parse("2024-01-01T00:00:00Z").toEpochMilli();
  private static final String[] KINDS = {"login", "purchase", "refund", "view", "logout"};
  private static final String[] STATUSES = {"paid", "sent", "cancelled"};
  private static final byte[][] QUALIFIERS =
      Bytes.toByteArrays(new String[] {"amount", "kind", "note", "points", "status"});

  static Event of(int user, int id, Shape shape) {
    long mix = (id * 2_654_435_761L + user * 40_503L) % 1_000_003;
    return new Event(
        userName(user),
        START + 1000 * shape.secondsTo(id),
        id,
        mix / 100 + "." + digits(mix % 100, 2),
        KINDS[(int) (mix % KINDS.length)],
        "order " + mix + " of the day",
        mix % 10_000,
        STATUSES[(int) (mix % STATUSES.length)]);
  }

  static Event decode(Result row) {
    String key = Bytes.toString(row.getRow());
    int timeEnd = TIME_OFFSET + TIME_WIDTH;
    Cell[] cells = row.rawCells();
    return new Event(
        key.substring(0, TIME_OFFSET - 1),
        Long.MAX_VALUE - Long.parseLong(key, TIME_OFFSET, timeEnd, 10),
        Integer.parseInt(key, timeEnd + 1, key.length(), 10),
        text(cells[0]),
        text(cells[1]),
        text(cells[2]),
        Bytes.toLong(cells[3].getValueArray(), cells[3].getValueOffset()),
        text(cells[4]));
  }

  static Event parseCsv(String line) {
    String[] cells = line.split(",");
    return new Event(
        cells[0],
        Instant.parse(cells[1]).toEpochMilli(),
        Integer.parseInt(cells[2]),
        cells[3],
        cells[4],
        cells[5],
        Long.parseLong(cells[6]),
        cells[7]);
  }

  static String userName(int user) {
    return "u" + digits(user, 6);
  }

  /** A checksum of keys and values, in order. */
  static long digest(List<Event> events) {
    CRC32 crc = new CRC32();
    for (Event event : events) {
      crc.update(event.key());
      for (byte[] value : event.values()) {
        crc.update(value);
      }
    }
    return crc.getValue();
  }

  byte[] key() {
    return Bytes.toBytes(user + "|" + (Long.MAX_VALUE - millis) + "|" + digits(id, ID_WIDTH));
  }

  Put put(byte[] key, long timestamp) {
    Put put = new Put(key, timestamp);
    byte[][] values = values();
    for (int i = 0; i < values.length; i++) {
      put.addColumn(FAMILY, QUALIFIERS[i], values[i]);
    }
    return put;
  }

  void writeCsv(Writer out) throws IOException {
    out.write(
        quoted(user)
            + ","
            + Instant.ofEpochMilli(millis)
            + ","
            + id
            + ","
            + amount
            + ","
            + quoted(kind)
            + ","
            + quoted(note)
            + ","
            + points
            + ","
            + quoted(status)
            + "\n");
  }

  private byte[][] values() {
    return new byte[][] {
      Bytes.toBytes(amount),
      Bytes.toBytes(kind),
      Bytes.toBytes(note),
      Bytes.toBytes(points),
      Bytes.toBytes(status)
    };
  }

  private static String quoted(String text) {
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if (c == ',' || c == '"' || c == '\n' || c == '\r') {
        return '"' + text.replace("\"", "\"\"") + '"';
      }
    }
    return text;
  }

  static String text(Cell cell) {
    return Bytes.toString(cell.getValueArray(), cell.getValueOffset(), cell.getValueLength());
  }

  private static String digits(long number, int width) {
    String text = Long.toString(number);
    return "0".repeat(width - text.length()) + text;
  }
}
