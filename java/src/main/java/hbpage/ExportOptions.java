package hbpage;

import java.util.Arrays;

/** How to export. Start from {@link #DEFAULT}; each method gives new options. */
public final class ExportOptions {
  /** A file's name gives its format and compression, and a stream is CSV. */
  public static final ExportOptions DEFAULT = new ExportOptions(Json.EMPTY);

  final Json choices;

  private ExportOptions(Json choices) {
    this.choices = choices;
  }

  /** {@code csv}, {@code tsv}, {@code jsonl}, {@code parquet} or {@code xlsx}. */
  public ExportOptions format(String format) {
    return with("format", format);
  }

  /** {@code gzip}, {@code zstd} or {@code none}. */
  public ExportOptions compress(String compression) {
    return with("compress", compression);
  }

  /** Adds a byte order mark to CSV or TSV, and disarms formulas. */
  public ExportOptions forExcel() {
    return with("for_excel", true);
  }

  /** Puts this character before a quote inside quotes, in place of doubling the quote. */
  public ExportOptions escape(char escape) {
    return with("escape", String.valueOf(escape));
  }

  /** Replaces an existing file, and discards an unfinished export. */
  public ExportOptions force() {
    return with("force", true);
  }

  /** Continues an export to a file that was interrupted, or starts it if there is none. */
  public ExportOptions resume() {
    return with("resume", true);
  }

  /** Takes a snapshot, exports that to the file, and drops it. */
  public ExportOptions takeSnapshot() {
    return with("take_snapshot", true);
  }

  /** Writes a directory with Hive's partitions by these fields, such as {@code "at:day"}. */
  public ExportOptions partitionBy(String... fields) {
    return new ExportOptions(choices.plus("partition_by", Arrays.asList(fields)));
  }

  private ExportOptions with(String name, Object value) {
    return new ExportOptions(choices.with(name, value));
  }
}
