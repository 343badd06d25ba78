package hbpage;

import java.time.DateTimeException;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/** One table of a {@link Store}, seen through its layout. */
public final class Table {
  private static final List<String> BUILT_IN =
      Arrays.asList("_key", "_written", "_table", "_error");

  final Store store;
  final Object number;
  private final Map<?, ?> layout;
  private final Map<Class<?>, List<String>> selections = new ConcurrentHashMap<>();

  /** The last mapper of each class. */
  private final Map<Class<?>, Mapper> mappers = new ConcurrentHashMap<>();

  Table(Store store, Answer description) {
    this.store = store;
    layout = description.map();
    number = layout.get("number");
    for (String warning : Answer.texts(layout.get("warnings"))) {
      store.handle.warn(warning);
    }
  }

  /** {@code name} or {@code namespace:name}, or the template of a set of tables. */
  public String name() {
    return (String) layout.get("name");
  }

  /** The same layout for another table, or for the set of tables that a template names. */
  public Table named(String name) {
    return new Table(store, store.act("rename_layout", number, name));
  }

  /** The layout's time zone. */
  public ZoneId zone() {
    String name = (String) layout.get("zone");
    try {
      return name == null
          ? ZoneOffset.ofTotalSeconds(((Long) layout.get("offset")).intValue())
          : ZoneId.of(name);
    } catch (DateTimeException unknown) {
      throw new HbpageException.Layout("this JVM has no zone " + name + "; use an older name");
    }
  }

  /** Every row, in key order. */
  public Query query() {
    return new Query(this, Json.EMPTY, false, null);
  }

  /** Whether the store has this table. */
  public boolean exists() {
    return (Boolean) store.act("exists", number).data;
  }

  /** Makes the table, with a region starting at each of {@code splits}. False if it was there. */
  public boolean create(byte[]... splits) {
    List<Object> keys = new ArrayList<>();
    for (byte[] split : splits) {
      keys.add(Spelling.unsigned(split));
    }
    return (Boolean) store.act("create", number, keys).data;
  }

  /** Writes one record. See {@link #put(Iterable)}. */
  public void put(Object record) {
    put(Collections.singleton(record));
  }

  /**
   * Writes records, beans, {@link Row}s, or maps from fields' names to values. The table must
   * exist. If any record is bad, none is written.
   *
   * <p>A record changes the fields that it has in the row with its key, and <b>a null deletes its
   * cell</b>. To leave a cell as it is, use a class or a map without that field.
   */
  public void put(Iterable<?> records) {
    store.act("put", number, spell(records));
  }

  /** Deletes one row. See {@link #delete(Iterable)}. */
  public void delete(Object key) {
    delete(Collections.singleton(key));
  }

  /** Deletes the whole rows with these records' keys. Only the key's fields need be given. */
  public void delete(Iterable<?> keys) {
    store.act("delete", number, spell(keys));
  }

  @Override
  public String toString() {
    return "Table " + name();
  }

  /** The field's type in the layout, or null if it has no such field. */
  String kind(String field) {
    return "_key".equals(field) ? "bytes" : (String) ((Map<?, ?>) layout.get("kinds")).get(field);
  }

  /** Whether its time field is a date. */
  boolean hasDays() {
    return (Boolean) layout.get("has_days");
  }

  /** The fields that a class has, or none if those are the usual ones, which are read quicker. */
  List<String> selectionFor(Class<?> type) {
    List<String> selection = selections.get(type);
    if (selection == null) {
      List<String> offered = Answer.texts(layout.get("shown"));
      offered.addAll(BUILT_IN);
      selection = new ArrayList<>(Shape.of(type).match(offered, false).keySet());
      selection.remove("_error");
      if (new HashSet<>(selection).equals(new HashSet<>(Answer.texts(layout.get("shown"))))) {
        selection.clear();
      }
      selections.put(type, selection);
    }
    return selection;
  }

  Mapper mapper(Class<?> type, Object heading) {
    Mapper mapper = mappers.get(type);
    if (mapper == null || !mapper.heading.equals(heading)) {
      mapper = new Mapper(type, Answer.texts(heading), this);
      mappers.put(type, mapper);
    }
    return mapper;
  }

  private List<Json> spell(Iterable<?> records) {
    List<String> fields = Answer.texts(new ArrayList<>(((Map<?, ?>) layout.get("kinds")).keySet()));
    fields.addAll(BUILT_IN);
    Map<Class<?>, Map<String, Shape.Property>> matches = new LinkedHashMap<>();
    List<Json> spelled = new ArrayList<>();
    for (Object record : records) {
      Map<String, Object> members = new LinkedHashMap<>();
      Objects.requireNonNull(record, "a record is null");
      Object given = record instanceof Row ? ((Row) record).toMap() : record;
      if (given instanceof Map) {
        ((Map<?, ?>) given).forEach((name, value) -> members.put(name.toString(), value));
      } else {
        matches
            .computeIfAbsent(given.getClass(), type -> Shape.of(type).match(fields, true))
            .forEach((name, property) -> members.put(name, property.get(given)));
      }
      members.replaceAll((name, value) -> Spelling.member(value, name, this));
      spelled.add(new Json(members));
    }
    return spelled;
  }
}
