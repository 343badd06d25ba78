package hbpage;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** Turns rows with certain columns into objects of one class. */
final class Mapper {
  /** The name and the type of each column, in turn. */
  final List<String> heading;

  final List<String> names;
  private final Table table;

  /** Null for {@link Row}. */
  private final Shape shape;

  /** For each column, its property and the way to that, or nulls. */
  private final Shape.Property[] properties;

  private final Conversion[] conversions;

  Mapper(Class<?> type, List<String> heading, Table table) {
    List<String> own = new ArrayList<>();
    for (int at = 0; at < heading.size(); at += 2) {
      own.add(heading.get(at));
    }
    this.heading = heading;
    this.table = table;
    names = Collections.unmodifiableList(own);
    shape = type == Row.class ? null : Shape.of(type);
    properties = new Shape.Property[own.size()];
    conversions = new Conversion[own.size()];
    if (shape != null) {
      shape.checkMakeable();
      Map<String, Shape.Property> matches = shape.match(own, false);
      if (own.contains("_error") && !matches.containsKey("_error")) {
        throw new HbpageException.Request(
            "with `misfitColumns`, "
                + type.getSimpleName()
                + " needs a String `rowError`, or a cell that cannot be read would pass for a"
                + " null");
      }
      for (Map.Entry<String, Shape.Property> match : matches.entrySet()) {
        int position = own.indexOf(match.getKey());
        properties[position] = match.getValue();
        conversions[position] = conversion(position, match.getValue().type);
      }
    }
  }

  int position(String name) {
    int position = names.indexOf(name);
    if (position < 0) {
      throw new HbpageException.Request("the row has no `" + name + "`; its fields are " + names);
    }
    return position;
  }

  Conversion conversion(int position, Class<?> type) {
    return new Conversion(names.get(position), heading.get(2 * position + 1), type, table);
  }

  <T> List<T> all(Class<T> type, Answer answer) {
    List<T> rows = new ArrayList<>(PageRequest.DEFAULT_SIZE);
    while (answer.hasNext()) {
      rows.add(type.cast(next(answer)));
    }
    return rows;
  }

  Object next(Answer answer) {
    Object[] values = new Object[properties.length];
    for (int at = 0; at < values.length; at++) {
      Object value = answer.next();
      values[at] = conversions[at] == null ? value : conversions[at].apply(value);
    }
    return shape == null ? new Row(this, values) : shape.make(properties, values);
  }
}
