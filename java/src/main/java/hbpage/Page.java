package hbpage;

import java.time.Instant;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * Some rows in the query's order, and the ways on from them.
 *
 * @param <T> the class of a row
 */
public final class Page<T> implements Iterable<T> {
  private final List<T> rows;
  private final List<?> place;
  private final List<?> total;
  private final String synced;

  Page(List<T> rows, List<?> facts) {
    this.rows = rows;
    place = (List<?>) facts.get(1);
    total = (List<?>) facts.get(2);
    synced = (String) facts.get(3);
  }

  /** As many as were asked for, unless the rows or the budget ran out. */
  public List<T> rows() {
    return rows;
  }

  @Override
  public Iterator<T> iterator() {
    return rows.iterator();
  }

  /** The {@linkplain Query#cursor cursor} of the rows after these, or null at the end. */
  public String next() {
    return (String) place.get(0);
  }

  /** The cursor of the rows before these, or null at the start. */
  public String prev() {
    return (String) place.get(1);
  }

  /** How many rows come before these, unless the page was reached by cursor or as the tail. */
  public OptionalLong offset() {
    return place.get(2) == null ? OptionalLong.empty() : OptionalLong.of((Long) place.get(2));
  }

  /** Whether the budget cut the page short. Its cursor goes on from where the reading stopped. */
  public boolean isPartial() {
    return (Boolean) place.get(3);
  }

  /**
   * Exactly how many rows match, if {@link PageRequest#total} asked for that.
   *
   * @throws HbpageException.Budget unless {@link #isTotalExact}
   */
  public long total() {
    return exact(totalAtLeast(), isTotalExact());
  }

  /** How many pages of this size the {@link #total} fills. */
  public long pages() {
    total();
    return (Long) total.get(1);
  }

  /** False if the budget ran out before all the rows were counted. */
  public boolean isTotalExact() {
    return (Boolean) counted().get(2);
  }

  /** How many rows were counted within the budget. */
  public long totalAtLeast() {
    return (Long) counted().get(0);
  }

  /** When the index was last synced, if {@link Query#maxLag} let it be behind. */
  public Optional<Instant> synced() {
    return Optional.ofNullable(synced).map(Instant::parse);
  }

  @Override
  public String toString() {
    return "Page" + rows;
  }

  private List<?> counted() {
    if (total == null) {
      throw new HbpageException.Request("the page has no total; ask for it with `total()`");
    }
    return total;
  }

  static long exact(long rows, boolean isExact) {
    if (!isExact) {
      throw new HbpageException.Budget(
          "the budget ran out after "
              + rows
              + " rows; raise it, or set `maxAge` so that the next count goes on from there");
    }
    return rows;
  }
}
