package hbpage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import hbpage.ApacheTable.Typed;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.Collections;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Rows to and from records, beans and maps. */
class MappingTest extends OnTypes {
  record Whole(
      String user,
      int id,
      String note,
      Long count,
      Double ratio,
      BigDecimal price,
      Boolean paid,
      LocalDate day,
      Instant at,
      byte[] blob) {}

  enum User {
    u0,
    u1
  }

  static class Base {
    private User user;
  }

  /** A bean as services have them: with a parent, older types and members that are not rows'. */
  static class Bean extends Base {
    static final String CONSTANT = "";
    public long id;
    private long cents;
    private Date at;
    private Date day;
    private transient String label;

    public void setPrice(BigDecimal price) {
      cents = price.movePointRight(2).longValueExact();
    }

    public BigDecimal getPrice() {
      return BigDecimal.valueOf(cents, 2);
    }

    public void setAt(String unused) {
      throw new AssertionError();
    }

    public void setAt(Date at) {
      this.at = at;
    }

    public void setLabel(String label) {
      this.label = label;
    }
  }

  private <T> T row(int id, Class<T> type) {
    return table.query().eq("id", id).as(type).rows().get(0);
  }

  @Test
  void aBeanIsFilledThroughItsSettersAndFields() {
    Typed expected = written.get(12);
    Bean bean = row(12, Bean.class);
    assertEquals(
        List.of(User.u0, 12L, expected.price()),
        List.of(((Base) bean).user, bean.id, bean.getPrice()));
    assertEquals(expected.at(), bean.at.toInstant());
    assertEquals(expected.day().atStartOfDay(table.zone()).toInstant(), bean.day.toInstant());
    assertNull(bean.label);
  }

  @Test
  void namesMatchWhateverTheirCaseAndValuesTakeOtherTypes() {
    record Other(String ID, LocalDateTime at, double price, String rowKey, Instant rowWritten) {}
    Other other = row(12, Other.class);
    LocalDateTime at = LocalDateTime.ofInstant(written.get(12).at(), table.zone());
    assertEquals(
        new Other(
            "12",
            at,
            written.get(12).price().doubleValue(),
            "u0|\\x00\\x00\\x00\\x0C",
            other.rowWritten()),
        other);
    assertTrue(other.rowWritten().isAfter(Instant.now().minusSeconds(3600)));
  }

  @Test
  void nothingIsDroppedOrRoundedInSilence() {
    record Misspelled(String notes) {}
    record Primitive(long count) {}
    record Narrow(int count) {}
    record Mistyped(LocalDate at) {}
    record Whole(long price) {}
    class Inner {
      String note;
    }
    Class<HbpageException.Request> request = HbpageException.Request.class;
    assertFails(request, "`notes` of Misspelled", () -> row(12, Misspelled.class));
    assertFails(request, "use Instant", () -> row(12, Mistyped.class));
    assertFails(request, "make it static", () -> row(12, Inner.class));
    assertFails(request, "`count` of Narrow", () -> table.query().select("id").as(Narrow.class));
    assertFails(request, "no `notes`", () -> row(12, Row.class).get("notes"));
    Class<HbpageException.Record> record = HbpageException.Record.class;
    assertFails(record, "`count` is null", () -> row(6, Primitive.class));
    assertFails(record, "-9223372036854775808", () -> row(1, Narrow.class));
    assertFails(record, written.get(12).price().toString(), () -> row(12, Whole.class));
    assertFails(record, "is u3", () -> row(2994, Bean.class));
  }

  static class Entity<I> {
    private I id;

    public I getId() {
      return id;
    }

    public void setId(I id) {
      this.id = id;
    }
  }

  /** As Lombok would make it, with a value that is worked out. */
  static class Generated extends Entity<Integer> {
    private String user;
    private Boolean isPaid;

    public void setPaid(Boolean paid) {
      isPaid = paid;
    }

    public String getNote() {
      return "of " + user;
    }

    public String getLabel() {
      throw new AssertionError();
    }
  }

  @Test
  void aBeanWithSettersLosesNoProperty() throws IOException {
    Generated bean = row(12, Generated.class);
    assertEquals(List.of(12, written.get(12).paid()), List.of(bean.getId(), bean.isPaid));
    class Misspelled extends Generated {
      String notes = "lost";
    }
    record Seated(String user, int id, String table) {}
    try (ApacheTable own = new ApacheTable()) {
      Table copy = own.in(store);
      Class<HbpageException.Request> request = HbpageException.Request.class;
      assertFails(request, "`notes` of Misspelled", () -> copy.put(new Misspelled()));
      assertFails(request, "`table` of Seated", () -> copy.put(new Seated("u0", 1, "12")));
      assertFails(request, "no record or bean", () -> copy.put(new Object[] {bean}));
      assertFails(request, "no record or bean", () -> copy.query().as(Map.class));
      copy.put(bean);
      assertEquals(1, copy.query().eq("note", "of u0").eq("paid", bean.isPaid).count());
    }
  }

  @Test
  void aDateWhoseDayIsInDoubtIsRefused() {
    String layout =
        "table = 't'\n"
            + "key = '{day}'\ntime = 'day'\n"
            + "timezone = 'Pacific/Marquesas'\n"
            + "[fields]\n"
            + "day = { type = 'date', format = '%Y%m%d' }";
    Table days = store.tableFromText(layout);
    LocalDate day = LocalDate.of(2024, 3, 5);
    Date there = Date.from(day.atStartOfDay(days.zone()).toInstant());
    Date here = Date.from(day.atStartOfDay(ZoneId.systemDefault()).toInstant());
    assertFails(HbpageException.Request.class, "give a LocalDate", () -> days.query().from(here));
    Table typed = days.named(table.name());
    assertEquals(typed.query().from(day).explain(), typed.query().from(there).explain());
  }

  @Test
  void writesGiveTheBytesOfApachesClient() throws IOException {
    List<String> expected = apache.cells();
    for (Class<?> type : List.of(Whole.class, Row.class)) {
      try (ApacheTable copy = new ApacheTable()) {
        copy.in(store).put(table.query().stream(type).toList());
        assertEquals(expected, copy.cells());
      }
    }
  }

  @Test
  void aWriteChangesOnlyWhatItMentions() throws IOException {
    try (ApacheTable own = new ApacheTable()) {
      Table copy = own.in(store);
      Row before = row(12, Row.class);
      copy.put(before);
      copy.put(row(12, Bean.class));
      assertEquals(List.of(before), copy.query().as(Row.class).rows());

      Map<String, Object> change = new HashMap<>(Map.of("user", "u0", "id", 12, "price", 1.5));
      change.put("note", null);
      copy.put(change);
      Map<String, Object> after = copy.query().as(Row.class).rows().get(0).toMap();
      assertNull(after.get("note"));
      assertEquals(
          List.of(new BigDecimal("1.5"), before.get("at")),
          List.of(after.get("price"), after.get("at")));

      List<Object> half = List.of(Map.of("user", "u9", "id", 1), Map.of("user", "u9"));
      assertFails(HbpageException.Record.class, "`id`", () -> copy.put(half));
      assertEquals(1, copy.query().count());
      copy.delete(before);
      copy.delete(Collections.emptyList());
      assertEquals(List.of(), own.cells());

      own.call("Tables.remove");
      assertFalse(copy.exists());
      assertTrue(copy.create(new byte[] {(byte) 0x80}) && copy.exists());
      assertEquals(6, own.call("Regions.list").size());
    }
  }
}
