package hbpage;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A row or a group, read by name. Its values are {@code String}, {@code Long}, {@code Double},
 * {@code BigDecimal}, {@code Boolean}, {@code LocalDate}, {@code Instant}, {@code byte[]} or null.
 */
public final class Row {
  private final Mapper mapper;
  private final Object[] values;

  Row(Mapper mapper, Object[] values) {
    this.mapper = mapper;
    this.values = values;
  }

  /** The names of its fields, in order. */
  public List<String> names() {
    return mapper.names;
  }

  /**
   * A field's value.
   *
   * @throws HbpageException.Request if the row has no such field
   */
  public Object get(String name) {
    return values[mapper.position(name)];
  }

  /** A field's value as this type, as in {@code long id = row.get("id", long.class)}. */
  @SuppressWarnings("unchecked") // The class of a primitive cannot cast.
  public <T> T get(String name, Class<T> type) {
    int position = mapper.position(name);
    Object value = values[position];
    return (T) (type.isInstance(value) ? value : mapper.conversion(position, type).apply(value));
  }

  /** A new map of its fields, in order. */
  public Map<String, Object> toMap() {
    Map<String, Object> map = new LinkedHashMap<>();
    for (String name : names()) {
      map.put(name, values[map.size()]);
    }
    return map;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Row
        && names().equals(((Row) other).names())
        && Arrays.deepEquals(values, ((Row) other).values);
  }

  @Override
  public int hashCode() {
    return Arrays.deepHashCode(values);
  }

  @Override
  public String toString() {
    Map<String, Object> shown = toMap();
    shown.replaceAll((name, it) -> it instanceof byte[] ? Spelling.escaped((byte[]) it) : it);
    return shown.toString();
  }
}
