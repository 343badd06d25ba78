package hbpage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import java.util.function.Function;

/** A fresh table on the cluster of {@code testbed/hbase start}, as Apache's client sees it. */
final class ApacheTable implements AutoCloseable {
  static final Path CHECKOUT = Path.of("..").toAbsolutePath();
  static final String ADDRESS = System.getenv("HBPAGE_TESTBED_ZK");
  private static String classes;

  final String name = "java_" + UUID.randomUUID().toString().substring(0, 8);

  /** A row of python/tests/types.toml. Bytes are in hexadecimal, so that records compare. */
  record Typed(
      String user,
      int id,
      String note,
      Long count,
      Double ratio,
      BigDecimal price,
      Boolean paid,
      LocalDate day,
      Instant at,
      String blob) {
    static Typed of(Row row) {
      byte[] blob = row.get("blob", byte[].class);
      return new Typed(
          (String) row.get("user"),
          row.get("id", int.class),
          (String) row.get("note"),
          (Long) row.get("count"),
          (Double) row.get("ratio"),
          (BigDecimal) row.get("price"),
          (Boolean) row.get("paid"),
          (LocalDate) row.get("day"),
          (Instant) row.get("at"),
          blob == null ? null : HexFormat.of().formatHex(blob));
    }
  }

  ApacheTable(Object... splits) throws IOException {
    assertNotNull(ADDRESS, "these tests need the variables of `testbed/hbase start`");
    List<Object> arguments = new ArrayList<>(List.of("d"));
    arguments.addAll(Arrays.asList(splits));
    call("Tables.create", arguments.toArray());
  }

  Table in(Store store) {
    return store.table(CHECKOUT.resolve("python/tests/types.toml")).named(name);
  }

  /** Gives the rows as Apache's client says that it wrote them, in key order. */
  List<Typed> write(int count) throws IOException {
    Iterator<byte[]> replies = call("Types.write", count).iterator();
    List<Typed> rows = new ArrayList<>();
    while (replies.hasNext()) {
      rows.add(
          new Typed(
              next(replies, it -> it),
              next(replies, Integer::valueOf),
              next(replies, it -> it),
              next(replies, Long::valueOf),
              next(replies, Double::valueOf),
              next(replies, BigDecimal::new),
              next(replies, Boolean::valueOf),
              next(replies, LocalDate::parse),
              next(replies, Instant::parse),
              next(replies, it -> it)));
    }
    return rows;
  }

  private static <T> T next(Iterator<byte[]> replies, Function<String, T> parse) {
    String word = new String(replies.next(), UTF_8);
    return word.equals("null") ? null : parse.apply(word);
  }

  /** The row, column and value of every cell, in hexadecimal. */
  List<String> cells() throws IOException {
    List<byte[]> replies = call("Cells.scan");
    List<String> cells = new ArrayList<>();
    for (int at = 0; at < replies.size(); at += 4) {
      cells.add(
          replies.subList(at, at + 3).stream().map(HexFormat.of()::formatHex).toList().toString());
    }
    return cells;
  }

  /** Runs a method of testbed/java/fixtures. */
  List<byte[]> call(String fixture, Object... arguments) throws IOException {
    String[] control =
        Files.readString(Path.of(System.getenv("HBPAGE_TESTBED"), "control.port")).split(" ");
    List<Object> words = new ArrayList<>(List.of(control[1], classes(), fixture, name));
    words.addAll(Arrays.asList(arguments));
    try (Socket link = new Socket("127.0.0.1", Integer.parseInt(control[0]))) {
      var out = new DataOutputStream(new BufferedOutputStream(link.getOutputStream()));
      out.writeInt(words.size());
      for (Object word : words) {
        byte[] frame = word instanceof byte[] bytes ? bytes : word.toString().getBytes(UTF_8);
        out.writeInt(frame.length);
        out.write(frame);
      }
      out.flush();
      var in = new DataInputStream(new BufferedInputStream(link.getInputStream()));
      List<byte[]> replies = new ArrayList<>();
      for (int left = in.readInt(); left > 0; left--) {
        replies.add(in.readNBytes(in.readInt()));
      }
      assertEquals("", new String(replies.remove(0), UTF_8));
      return replies;
    }
  }

  private static synchronized String classes() throws IOException {
    if (classes == null) {
      Process script = new ProcessBuilder(CHECKOUT + "/testbed/hbase", "classes").start();
      classes = new String(script.getInputStream().readAllBytes(), UTF_8).trim();
    }
    return classes;
  }

  @Override
  public void close() throws IOException {
    call("Tables.remove");
  }
}
