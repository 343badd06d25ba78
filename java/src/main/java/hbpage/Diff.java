package hbpage;

import java.io.OutputStream;
import java.nio.file.Path;
import java.util.stream.Stream;

/**
 * The rows that differ between two tables or snapshots, in key order. Their first field, {@code
 * _change}, is {@code added}, {@code changed} or {@code removed}. A removed row has its old values.
 * Each call compares the tables again.
 */
public final class Diff {
  private final Query compared;

  Diff(Query compared) {
    this.compared = compared;
  }

  /** See {@link Query#stream}. */
  public <T> Stream<T> stream(Class<T> type) {
    return compared.stream(type);
  }

  /** See {@link Query#export(Path, ExportOptions)}. */
  public Export export(Path file, ExportOptions options) {
    return compared.export(file, options);
  }

  /** See {@link Query#export(OutputStream, ExportOptions)}. */
  public Export export(OutputStream out, ExportOptions options) {
    return compared.export(out, options);
  }
}
