package hbpage;

import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** How a {@link Query}'s rows are grouped and measured. Each method gives a new request. */
public final class SummaryRequest {
  private final Query query;
  private final Json grouping;

  SummaryRequest(Query query, Json grouping) {
    this.query = query;
    this.grouping = grouping;
  }

  /** Groups by these fields. A time may take a step, as in {@code "at:day"}. */
  public SummaryRequest by(String... fields) {
    return plus("by", fields);
  }

  /** Adds {@code sum(FIELD)}. A sum of ints or decimals is an exact {@code BigDecimal}. */
  public SummaryRequest sum(String... fields) {
    return plus("sum", fields);
  }

  /** Adds {@code min(FIELD)}. */
  public SummaryRequest min(String... fields) {
    return plus("min", fields);
  }

  /** Adds {@code max(FIELD)}. */
  public SummaryRequest max(String... fields) {
    return plus("max", fields);
  }

  /** Adds {@code avg(FIELD)}. */
  public SummaryRequest avg(String... fields) {
    return plus("avg", fields);
  }

  /** Keeps this many groups: those with the greatest first sum, or else the most rows. */
  public SummaryRequest top(int groups) {
    return new SummaryRequest(query, grouping.with("top", Spelling.natural("top", groups)));
  }

  /**
   * Reads the groups, which {@link PageRequest#as} maps as it does rows. Each has the fields
   * grouped by, {@code _rows} and the measures, as in {@code record Sum(String status, long rows,
   * BigDecimal sumAmount)}.
   *
   * @throws HbpageException.Budget if the {@link Query#budget} runs out first
   * @throws HbpageException.Record if a value that is needed cannot be read. With {@link
   *     Query#misfitColumns} it counts as null
   */
  public <T> List<T> as(Class<T> type) {
    Answer answer = query.read(Json.of("summary", grouping));
    Map<?, ?> facts = (Map<?, ?>) answer.list().get(1);
    if (!(Boolean) facts.get("exact")) {
      throw new HbpageException.Budget("the budget ran out before all rows were read; raise it");
    }
    if ((Long) facts.get("misfits") > 0 && !query.takesMisfits()) {
      throw new HbpageException.Record(
          facts.get("misfits")
              + " rows do not fit the layout; mend it, or set `misfitColumns` to count what cannot"
              + " be read as null");
    }
    return query.mapper(type, answer.list().get(0)).all(type, answer);
  }

  private SummaryRequest plus(String name, String[] fields) {
    return new SummaryRequest(query, grouping.plus(name, Arrays.asList(fields)));
  }
}
