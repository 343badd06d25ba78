package hbpage;

import java.util.Map;

/** What an export has written. */
public final class Export {
  private final Map<?, ?> report;

  Export(Map<?, ?> report) {
    this.report = report;
    if (misfits() > 0) {
      Handle.NONE.warn(
          misfits() + " rows do not fit the layout, first " + report.get("first_misfit"));
    }
    if ((Boolean) report.get("withheld")) {
      Handle.NONE.warn("an earlier run of this export left out rows that may be another id's");
    }
  }

  /** The rows in the output. */
  public long rows() {
    return (Long) report.get("rows");
  }

  /** The size of the output. */
  public long bytes() {
    return (Long) report.get("bytes");
  }

  /** How many of the rows an earlier, interrupted run wrote. */
  public long resumedRows() {
    return (Long) report.get("resumed_rows");
  }

  /**
   * The rows that do not fit the layout. They are in the output, with {@code _key} and {@code
   * _error}.
   */
  public long misfits() {
    return (Long) report.get("misfits");
  }

  /** For a {@link Diff}, how many rows are {@code added}, {@code changed} and {@code removed}. */
  public long changes(String kind) {
    Object rows = ((Map<?, ?>) report.get("changes")).get(kind);
    if (rows == null) {
      throw new HbpageException.Request("a change is `added`, `changed` or `removed`");
    }
    return (Long) rows;
  }

  @Override
  public String toString() {
    return "Export of " + rows() + " rows in " + bytes() + " bytes";
  }
}
