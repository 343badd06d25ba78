package hbpage;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads what {@code answer.rs} writes: some plain data, and then the values of any rows. */
final class Answer {
  private static final Tag[] TAGS = Tag.values();

  /** A decimal of this many characters fits in a long. */
  private static final int SHORT_DECIMAL = 18;

  private enum Tag {
    NULL,
    BOOL,
    INT,
    FLOAT,
    TEXT,
    BYTES,
    DECIMAL,
    DATE,
    TIMESTAMP,
    LIST,
    MAP
  }

  final Object data;
  private final byte[] bytes;
  private final ByteBuffer numbers;
  private int position = 1;

  /** Throws the failure, if that is what the bytes hold. */
  Answer(byte[] bytes) {
    this.bytes = bytes;
    numbers = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    data = next();
    if (bytes[0] == 1) {
      throw HbpageException.of((String) list().get(0), (String) list().get(1));
    }
  }

  List<?> list() {
    return (List<?>) data;
  }

  Map<?, ?> map() {
    return (Map<?, ?>) data;
  }

  static List<String> texts(Object list) {
    List<String> texts = new ArrayList<>();
    for (Object text : (List<?>) list) {
      texts.add((String) text);
    }
    return texts;
  }

  boolean hasNext() {
    return position < bytes.length;
  }

  Object next() {
    Tag tag = TAGS[bytes[pass(1)]];
    switch (tag) {
      case NULL:
        return null;
      case BOOL:
        return bytes[pass(1)] == 1;
      case INT:
        return numbers.getLong(pass(8));
      case FLOAT:
        return numbers.getDouble(pass(8));
      case DATE:
        return LocalDate.ofEpochDay(numbers.getLong(pass(8)));
      case TIMESTAMP:
        return Instant.ofEpochSecond(numbers.getLong(pass(8)), numbers.getInt(pass(4)));
      default:
        return sized(tag, numbers.getInt(pass(4)));
    }
  }

  private Object sized(Tag tag, int length) {
    switch (tag) {
      case TEXT:
        return new String(bytes, pass(length), length, UTF_8);
      case BYTES:
        return Arrays.copyOfRange(bytes, pass(length), position);
      case DECIMAL:
        return decimal(pass(length), length);
      case LIST:
        List<Object> items = new ArrayList<>(length);
        while (items.size() < length) {
          items.add(next());
        }
        return items;
      default:
        Map<Object, Object> members = new HashMap<>();
        while (members.size() < length) {
          members.put(next(), next());
        }
        return members;
    }
  }

  private BigDecimal decimal(int start, int length) {
    if (length > SHORT_DECIMAL) {
      return new BigDecimal(new String(bytes, start, length, UTF_8));
    }
    long unscaled = 0;
    int scale = 0;
    for (int at = start; at < position; at++) {
      if (bytes[at] == '.') {
        scale = position - at - 1;
      } else if (bytes[at] != '-') {
        unscaled = 10 * unscaled + bytes[at] - '0';
      }
    }
    return BigDecimal.valueOf(bytes[start] == '-' ? -unscaled : unscaled, scale);
  }

  /** Gives the position of the next bytes, and moves past them. */
  private int pass(int length) {
    position += length;
    return position - length;
  }
}
