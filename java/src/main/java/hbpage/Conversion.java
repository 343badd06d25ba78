package hbpage;

import java.lang.invoke.MethodType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;

/** Gives a field's values another type. Only {@code float} and {@code double} round. */
final class Conversion {
  private static final Map<String, Class<?>> NATURAL = new HashMap<>();

  static {
    NATURAL.put("text", String.class);
    NATURAL.put("int", Long.class);
    NATURAL.put("float", Double.class);
    NATURAL.put("decimal", BigDecimal.class);
    NATURAL.put("bool", Boolean.class);
    NATURAL.put("date", LocalDate.class);
    NATURAL.put("timestamp", Instant.class);
    NATURAL.put("bytes", byte[].class);
  }

  private final String field;
  private final Class<?> type;
  private final boolean takesNull;

  /** Null if values stay as they are. It gives null for one that does not fit. */
  private final Function<Object, Object> change;

  Conversion(String field, String kind, Class<?> type, Table table) {
    this.field = field;
    this.type = type;
    takesNull = !type.isPrimitive();
    Class<?> from = NATURAL.get(kind);
    Class<?> to = MethodType.methodType(type).wrap().returnType();
    change = to.isAssignableFrom(from) ? null : between(from, to, table);
    if (change == null && !to.isAssignableFrom(from)) {
      throw new HbpageException.Request(
          String.format(
              "`%s` is of type %s, which a %s cannot hold; use %s",
              field, kind, type.getTypeName(), from.getSimpleName()));
    }
  }

  Object apply(Object value) {
    Object changed;
    try {
      changed = change == null || value == null ? value : change.apply(value);
    } catch (ArithmeticException inexact) {
      changed = null;
    }
    if (changed == null && (value != null || !takesNull)) {
      throw new HbpageException.Record(
          String.format(
              "`%s` is %s in a row, which a %s cannot hold; use a type that can%s",
              field,
              value,
              type.getSimpleName(),
              value == null ? ", or give the field a `default` in the layout" : ""));
    }
    return changed;
  }

  private Function<Object, Object> between(Class<?> from, Class<?> to, Table table) {
    if (to == String.class) {
      return it ->
          it instanceof byte[] ? Spelling.escaped((byte[]) it) : Spelling.of(it, field, table);
    } else if (to.isEnum() && from != byte[].class) {
      Map<String, Object> constants = new HashMap<>();
      for (Object constant : to.getEnumConstants()) {
        constants.put(constant.toString(), constant);
      }
      return it -> constants.get(it.toString());
    } else if (Number.class.isAssignableFrom(from)) {
      return toNumber(from, to);
    } else if (from == LocalDate.class && to == Date.class) {
      ZoneId zone = table.zone();
      return it -> Date.from(((LocalDate) it).atStartOfDay(zone).toInstant());
    }
    return from == Instant.class ? toTime(to, table.zone()) : null;
  }

  private static Function<Object, Object> toNumber(Class<?> from, Class<?> to) {
    if (to == Double.class) {
      return it -> ((Number) it).doubleValue();
    } else if (to == Float.class) {
      return it -> ((Number) it).floatValue();
    } else if (from == Double.class) {
      return null;
    } else if (to == Long.class) {
      return it -> exact(it).longValueExact();
    } else if (to == Integer.class) {
      return it -> it instanceof Long ? Math.toIntExact((Long) it) : exact(it).intValueExact();
    } else if (to == Short.class) {
      return it -> exact(it).shortValueExact();
    } else if (to == Byte.class) {
      return it -> exact(it).byteValueExact();
    } else if (to == BigInteger.class) {
      return it -> exact(it).toBigIntegerExact();
    }
    return to == BigDecimal.class ? Conversion::exact : null;
  }

  private static BigDecimal exact(Object number) {
    return number instanceof Long ? BigDecimal.valueOf((Long) number) : (BigDecimal) number;
  }

  private static Function<Object, Object> toTime(Class<?> to, ZoneId zone) {
    if (to == ZonedDateTime.class) {
      return it -> ((Instant) it).atZone(zone);
    } else if (to == OffsetDateTime.class) {
      return it -> OffsetDateTime.ofInstant((Instant) it, zone);
    } else if (to == LocalDateTime.class) {
      return it -> LocalDateTime.ofInstant((Instant) it, zone);
    } else if (to == Date.class) {
      return it -> ((Instant) it).getNano() % 1_000_000 == 0 ? Date.from((Instant) it) : null;
    }
    return null;
  }
}
