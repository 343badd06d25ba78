package hbpage;

import java.io.OutputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Some rows of a table, in order. A query never changes: each method gives a new one. It is checked
 * and read each time it is used.
 *
 * <p>A value may be text, as on the command line, or a number, boolean, enum, {@code byte[]}, date
 * or time. A time with no zone is in the layout's. An enum stands for its {@code toString()}.
 */
public final class Query {
  private final Table table;
  private final Json options;
  private final boolean misfitColumns;

  /** If set, only the differences from it are read. */
  private final Table old;

  Query(Table table, Json options, boolean misfitColumns, Table old) {
    this.table = table;
    this.options = options;
    this.misfitColumns = misfitColumns;
    this.old = old;
  }

  /** Keeps rows whose field has exactly this value. It is never parsed, and may not be null. */
  public Query eq(String field, Object value) {
    return in(field, Collections.singleton(value));
  }

  /** As {@link #eq}, but a null keeps every row. It is for optional filters, never for an id. */
  public Query eqIfPresent(String field, Object value) {
    return value == null ? this : eq(field, value);
  }

  /** Keeps rows whose field has any of up to 10,000 values. With none, no row matches. */
  public Query in(String field, Iterable<?> values) {
    List<String> texts = new ArrayList<>();
    for (Object value : values) {
      texts.add(Spelling.of(value, field, table));
    }
    return with(options.plusPair("eq", field, texts));
  }

  /** Keeps rows whose field is null. */
  public Query isNull(String field) {
    return with(options.plusPair("eq", field, null));
  }

  /**
   * Keeps rows that meet a condition, as in {@code where("amount > ? and note like ?", 10, text)}.
   * Each {@code ?} takes one value, which cannot change the condition's form.
   */
  public Query where(String condition, Object... values) {
    return plus(
        "where", Spelling.filled(condition, values == null ? new Object[1] : values, table));
  }

  /** Starts at this date or time, including it. Null means no bound. */
  public Query from(Object time) {
    return bound("from", time);
  }

  /** Ends at this time, including it. A date includes its whole day, and null means no bound. */
  public Query to(Object time) {
    return bound("to", time);
  }

  /** Ends just before this date or time. Null means no bound. */
  public Query before(Object time) {
    return bound("before", time);
  }

  /** Orders the rows by these fields, such as {@code "amount:desc"}, in place of key order. */
  public Query sort(String... fields) {
    return plus("sort", fields);
  }

  /** Gives the rows in exactly the opposite order. */
  public Query reverse() {
    return with("reverse", true);
  }

  /** Gives only these fields. By default a class gets its own, and a {@link Row} gets all. */
  public Query select(String... fields) {
    return plus("select", fields);
  }

  /** Leaves out, in silence, rows whose key does not fit the layout. */
  public Query validKeysOnly() {
    return with("valid_keys_only", true);
  }

  /** Also takes rows whose key may be that of a longer id. By default such a row is an error. */
  public Query allKeys() {
    return with("all_keys", true);
  }

  /**
   * Gives rows that do not fit the layout, where by default they are an error. Rows then also have
   * {@code _key} and {@code _error}, which are null unless the row is such a misfit. A class takes
   * the latter as {@code rowError}, and must have that.
   */
  public Query misfitColumns() {
    return new Query(table, options, true, old);
  }

  /** Stops a page, count or summary after this long. */
  public Query budget(Duration budget) {
    return with("budget", Spelling.of(budget));
  }

  /** Lets offsets, page numbers and totals use a page map up to this old. They stay exact. */
  public Query maxAge(Duration age) {
    return with("max_age", Spelling.of(age));
  }

  /** Lets an index answer without asking what has changed, if its last sync is this recent. */
  public Query maxLag(Duration lag) {
    return with("max_lag", Spelling.of(lag));
  }

  /** Reads without indexes and the shared page map. */
  public Query noIndex() {
    return with("no_index", true);
  }

  /** Runs at most this many scans at once. */
  public Query jobs(int jobs) {
    return with("jobs", Spelling.natural("jobs", jobs));
  }

  /** Whether scans fill the servers' block cache. By default pages do, and long scans do not. */
  public Query cacheBlocks(boolean cache) {
    return with("cache_blocks", cache);
  }

  /** Holds a stream or an export to this many rows a second. */
  public Query maxRate(long rows) {
    return with("max_rate", Spelling.natural("maxRate", rows));
  }

  /** Reads only the rows of one of the {@link #parts}, whose token holds its query. */
  public Query part(String token) {
    return with("part", Objects.requireNonNull(token, "token"));
  }

  /** The first page of this many rows, from 1 to 10,000. */
  public PageRequest size(int size) {
    return first().size(size);
  }

  /** The first page, with the number of all the matching rows. */
  public PageRequest total() {
    return first().total();
  }

  /** The page after this many rows. */
  public PageRequest offset(long rows) {
    return first().offset(rows);
  }

  /** The page with this number, from 1. */
  public PageRequest number(long number) {
    return first().number(number);
  }

  /** The page that a {@link Page#next} or {@link Page#prev} leads to. Null means the first. */
  public PageRequest cursor(String cursor) {
    return first().cursor(cursor);
  }

  /** The page with the highest number, which may be short. It costs a count. */
  public PageRequest last() {
    return first().last();
  }

  /** A full page of the final rows, which needs no count. */
  public PageRequest tail() {
    return first().tail();
  }

  /** Reads the first 20 rows. See {@link PageRequest#as}. */
  public <T> Page<T> as(Class<T> type) {
    return first().as(type);
  }

  /**
   * Exactly how many rows match.
   *
   * @throws HbpageException.Budget if the {@link #budget} runs out first
   */
  public long count() {
    Map<?, ?> count = read("count").map();
    return Page.exact((Long) count.get("rows"), (Boolean) count.get("exact"));
  }

  /** Counts and measures the rows by group. */
  public SummaryRequest summary() {
    return new SummaryRequest(this, Json.EMPTY);
  }

  /**
   * Every row, as {@link PageRequest#as} maps it, in bounded memory. A read that fails part-way
   * throws. Close a stream that you do not read to its end, since it holds the rows read ahead.
   */
  public <T> Stream<T> stream(Class<T> type) {
    List<?> opened = selecting(type).read("rows").list();
    return Pieces.rows(new Handle(opened.get(1), this), type, () -> mapper(type, opened.get(0)));
  }

  /**
   * Writes every row to a file, whose name gives the format, and which appears once it is whole.
   */
  public Export export(Path file) {
    return export(file, ExportOptions.DEFAULT);
  }

  /** As {@link #export(Path)}, with options. */
  public Export export(Path file, ExportOptions options) {
    return new Export(read(Json.of("export", file.toFile().getPath(), options.choices)).map());
  }

  /** Writes every row as CSV, and flushes the stream but does not close it. */
  public Export export(OutputStream out) {
    return export(out, ExportOptions.DEFAULT);
  }

  /** As {@link #export(OutputStream)}, with options. After an exception the output is not whole. */
  public Export export(OutputStream out, ExportOptions options) {
    return Pieces.copy(new Handle(read(Json.of("export", null, options.choices)).data, this), out);
  }

  /** The rows that differ from those of another table or snapshot with the same layout. */
  public Diff diff(Table old) {
    return new Diff(new Query(table, options, misfitColumns, Objects.requireNonNull(old, "old")));
  }

  /** Divides the query into at most this many tokens for {@link #part}. Each row is in just one. */
  public List<String> parts(int count) {
    return Answer.texts(read(Json.of("parts", Spelling.natural("count", count))).data);
  }

  /** The key ranges that would be read, and where each condition is tested. */
  public String explain() {
    return (String) read("explain").data;
  }

  /** A part has its own selection, and that of a diff decides which rows differ. */
  Query selecting(Class<?> type) {
    boolean isChosen = options.has("select") || options.has("part") || old != null;
    return isChosen || type == Row.class ? this : with("select", table.selectionFor(type));
  }

  boolean takesMisfits() {
    return misfitColumns;
  }

  Mapper mapper(Class<?> type, Object heading) {
    return table.mapper(type, heading);
  }

  Answer read(Object what) {
    List<Object> other = old == null ? null : Arrays.asList(old.store.handle.id, old.number);
    Json read = Json.of("read", table.number, options, misfitColumns, other, what);
    return table.store.handle.ask(read);
  }

  private PageRequest first() {
    return new PageRequest(this, null, PageRequest.DEFAULT_SIZE, false);
  }

  private Query bound(String name, Object time) {
    return with(name, time == null ? null : Spelling.bound(time, name, table));
  }

  private Query plus(String name, String... texts) {
    return with(options.plus(name, Arrays.asList(texts)));
  }

  private Query with(String name, Object value) {
    return with(options.with(name, value));
  }

  private Query with(Json options) {
    return new Query(table, options, misfitColumns, old);
  }
}
