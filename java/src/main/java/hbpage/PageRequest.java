package hbpage;

import java.util.List;

/**
 * Which page of a {@link Query} is wanted. Each method gives a new request, and {@link #as} reads
 * it.
 */
public final class PageRequest {
  static final int DEFAULT_SIZE = 20;

  private final Query query;

  /** Null for the first page. */
  private final Object place;

  private final int size;
  private final boolean total;

  PageRequest(Query query, Object place, int size, boolean total) {
    this.query = query;
    this.place = place;
    this.size = size;
    this.total = total;
  }

  /** From 1 to 10,000 rows. The default is 20. */
  public PageRequest size(int size) {
    return new PageRequest(query, place, (int) Spelling.natural("size", size), total);
  }

  /** Also counts all the matching rows, for {@link Page#total}. */
  public PageRequest total() {
    return new PageRequest(query, place, size, true);
  }

  /** See {@link Query#offset}. */
  public PageRequest offset(long rows) {
    return at(Json.of("offset", Spelling.natural("offset", rows)));
  }

  /** See {@link Query#number}. */
  public PageRequest number(long number) {
    return at(Json.of("number", Spelling.natural("number", number)));
  }

  /** See {@link Query#cursor}. */
  public PageRequest cursor(String cursor) {
    return cursor == null ? this : at(Json.of("cursor", cursor));
  }

  /** See {@link Query#last}. */
  public PageRequest last() {
    return at("last");
  }

  /** See {@link Query#tail}. */
  public PageRequest tail() {
    return at("tail");
  }

  /**
   * Reads the page as records, beans or {@link Row}s.
   *
   * <p>A class may have only some of the fields. Names match whatever their case and underscores,
   * so {@code userNum} takes {@code user_num}. A property that no field matches is refused, unless
   * it is {@code transient}. So is a value that its property cannot hold, such as null in a {@code
   * long}.
   */
  public <T> Page<T> as(Class<T> type) {
    Json what = Json.of("page", place == null ? "first" : place, size, total);
    Answer answer = query.selecting(type).read(what);
    List<?> facts = answer.list();
    return new Page<>(query.mapper(type, facts.get(0)).all(type, answer), facts);
  }

  private PageRequest at(Object other) {
    if (place != null) {
      throw new HbpageException.Request(
          "give only one of `offset`, `number`, `cursor`, `last` and `tail`");
    }
    return new PageRequest(query, other, size, total);
  }
}
