package hbpage;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.TemporalAccessor;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.UUID;

/** Java's values as the library takes them: in the text that the command line would be given. */
final class Spelling {
  private static final int LONGEST_PLAIN_SCALE = 100;
  private static final Class<?>[] AS_THEY_PRINT = {
    CharSequence.class, Character.class, Boolean.class, Enum.class, UUID.class, Long.class,
    Integer.class, Short.class, Byte.class, BigInteger.class, Double.class, Float.class,
    LocalDate.class, LocalDateTime.class, YearMonth.class
  };

  private Spelling() {}

  /** Spells a value for a field, or for an option that has this name. */
  static String of(Object value, String field, Table table) {
    for (Class<?> type : AS_THEY_PRINT) {
      if (type.isInstance(value)) {
        return value.toString();
      }
    }
    if (value instanceof BigDecimal) {
      BigDecimal number = (BigDecimal) value;
      boolean isShort = Math.abs((long) number.scale()) < LONGEST_PLAIN_SCALE;
      return isShort ? number.toPlainString() : number.toString();
    } else if (value != null && value.getClass().getName().equals("java.sql.Date")) {
      // It stands for a day. Naming its class would need the module java.sql.
      return value.toString();
    } else if (value instanceof Date) {
      return of(((Date) value).toInstant(), table);
    } else if (value instanceof Instant
        || value instanceof OffsetDateTime
        || value instanceof ZonedDateTime) {
      return of(Instant.from((TemporalAccessor) value), table);
    } else if (value instanceof byte[] && "bytes".equals(table.kind(field))) {
      return escaped((byte[]) value);
    }
    String remedy =
        value == null
            ? "null; use `isNull` for a missing value, or `eqIfPresent` for an optional filter"
            : value instanceof Iterable
                ? "a collection; use the method `in`"
                : "a " + value.getClass().getSimpleName() + "; give a value of the field's type";
    throw new HbpageException.Request("`" + field + "` cannot take " + remedy);
  }

  /** A {@link Date} may stand for a day in the JVM's zone, which can be another in the layout's. */
  static String bound(Object time, String name, Table table) {
    if (time.getClass() == Date.class && table.hasDays()) {
      ZonedDateTime local = ((Date) time).toInstant().atZone(table.zone());
      ZonedDateTime inJvm = local.withZoneSameInstant(ZoneId.systemDefault());
      if (!local.getOffset().equals(inJvm.getOffset())
          && !local.isEqual(local.toLocalDate().atStartOfDay(table.zone()))) {
        throw new HbpageException.Request(
            String.format(
                "`%s` cannot tell a Date's day, since the JVM is in %s and the layout in %s; give a"
                    + " LocalDate or an Instant",
                name, inJvm.getZone(), table.zone()));
      }
    }
    return of(time, name, table);
  }

  /** In the layout's zone, where a field of dates has its midnights. */
  private static String of(Instant instant, Table table) {
    OffsetDateTime local = instant.atZone(table.zone()).toOffsetDateTime();
    boolean isWholeMinutes = local.getOffset().getTotalSeconds() % 60 == 0;
    return isWholeMinutes
        ? DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(local)
        : instant.toString();
  }

  static String of(Duration duration) {
    return duration == null ? null : natural("milliseconds", duration.toMillis()) + "ms";
  }

  /** A record's value. Numbers go unquoted, so that a point is never taken for a comma. */
  static Object member(Object value, String field, Table table) {
    if (value == null) {
      return null;
    }
    String text = of(value, field, table);
    boolean isNumber = value instanceof Number && Character.isDigit(text.charAt(text.length() - 1));
    return isNumber ? new Json.Unquoted(text) : text;
  }

  /** A condition with each {@code ?} outside quotes replaced by a quoted value. */
  static String filled(String condition, Object[] values, Table table) {
    StringBuilder out = new StringBuilder();
    int used = 0;
    char quote = 0;
    for (char c : condition.toCharArray()) {
      if (c == '?' && quote == 0 && used++ < values.length) {
        Object value = values[used - 1];
        String text = of(value, value instanceof byte[] ? "_key" : "?", table);
        out.append(" '").append(text.replace("'", "''")).append("' ");
      } else {
        quote = quote == c ? 0 : quote == 0 && (c == '\'' || c == '"') ? c : quote;
        out.append(c);
      }
    }
    if (used != values.length) {
      throw new HbpageException.Request(
          "the condition has "
              + used
              + " `?` outside quotes, but was given "
              + values.length
              + " values");
    }
    return out.toString();
  }

  /** As the HBase shell shows bytes. */
  static String escaped(byte[] bytes) {
    StringBuilder text = new StringBuilder();
    for (byte b : bytes) {
      boolean isPlain = b >= ' ' && b < 0x7F && b != '\\';
      text.append(isPlain ? String.valueOf((char) b) : String.format("\\x%02X", b));
    }
    return text.toString();
  }

  static List<Integer> unsigned(byte[] bytes) {
    List<Integer> numbers = new ArrayList<>();
    for (byte b : bytes) {
      numbers.add(b & 0xFF);
    }
    return numbers;
  }

  static long natural(String name, long number) {
    if (number < 0) {
      throw new HbpageException.Request("`" + name + "` cannot be negative, and is " + number);
    }
    return number;
  }
}
