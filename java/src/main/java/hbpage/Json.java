package hbpage;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** An object of a request, which never changes. */
final class Json {
  static final Json EMPTY = new Json(Collections.emptyMap());

  private final Map<String, Object> members;

  Json(Map<String, Object> members) {
    this.members = members;
  }

  /** One case of a Rust enum, with its contents. */
  static Json of(String name, Object... contents) {
    Object value = contents.length == 1 ? contents[0] : Arrays.asList(contents);
    return new Json(Collections.singletonMap(name, value));
  }

  boolean has(String name) {
    return members.get(name) != null;
  }

  Json with(String name, Object value) {
    Map<String, Object> copy = new LinkedHashMap<>(members);
    copy.put(name, value);
    return new Json(copy);
  }

  /** With more items in the list of this name. */
  Json plus(String name, List<?> items) {
    List<Object> all = new ArrayList<>();
    if (has(name)) {
      all.addAll((List<?>) members.get(name));
    }
    all.addAll(items);
    return with(name, all);
  }

  /** With one more pair in the list of this name. */
  Json plusPair(String name, Object first, Object second) {
    return plus(name, Collections.singletonList(Arrays.asList(first, second)));
  }

  static byte[] bytes(Object value) {
    StringBuilder out = new StringBuilder(256);
    write(value, out);
    return out.toString().getBytes(UTF_8);
  }

  private static void write(Object value, StringBuilder out) {
    String separator = "";
    if (value instanceof String) {
      quote((String) value, out);
    } else if (value instanceof Json) {
      out.append('{');
      for (Map.Entry<String, Object> member : ((Json) value).members.entrySet()) {
        quote(member.getKey(), out.append(separator));
        write(member.getValue(), out.append(':'));
        separator = ",";
      }
      out.append('}');
    } else if (value instanceof List) {
      out.append('[');
      for (Object item : (List<?>) value) {
        write(item, out.append(separator));
        separator = ",";
      }
      out.append(']');
    } else {
      out.append(value);
    }
  }

  /** A number's digits, written as they are. */
  static final class Unquoted {
    private final String digits;

    Unquoted(String digits) {
      this.digits = digits;
    }

    @Override
    public String toString() {
      return digits;
    }
  }

  private static void quote(String text, StringBuilder out) {
    out.append('"');
    for (int at = 0; at < text.length(); at++) {
      char c = text.charAt(at);
      if (c < ' ' || c == '"' || c == '\\') {
        out.append("\\u00").append(Integer.toHexString(0x100 | c), 1, 3);
      } else if (!Character.isSurrogate(c)) {
        out.append(c);
      } else if (Character.isSupplementaryCodePoint(text.codePointAt(at))) {
        out.append(c).append(text.charAt(++at));
      } else {
        // As UTF-8 it would become a question mark, and so another id.
        throw new HbpageException.Request(
            "a text has half of a surrogate pair at index " + at + "; cut it between characters");
      }
    }
    out.append('"');
  }
}
