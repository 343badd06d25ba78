package hbpage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import hbpage.ApacheTable.Typed;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Date;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReadingTest extends OnTypes {
  private void assertMatches(Predicate<Typed> wanted, Query query) {
    List<Id> expected = ids(written.stream().filter(wanted).toList());
    assertFalse(expected.isEmpty());
    assertEquals(expected, query.stream(Id.class).toList());
    assertEquals(expected.size(), query.count());
  }

  @Test
  void everyValueIsWhatApachesClientWrote() {
    assertEquals(written, table.query().stream(Row.class).map(Typed::of).toList());
  }

  @Test
  void everyWayToAPageAgreesWithOneList() {
    Query query = table.query().eq("user", "u1").maxAge(Duration.ofMinutes(1));
    List<Id> all = ids(written.subList(750, 1500));
    List<Id> walked = new ArrayList<>();
    Page<Id> page = null;
    do {
      page = query.cursor(page == null ? null : page.next()).size(70).as(Id.class);
      page.forEach(walked::add);
    } while (page.next() != null);
    assertEquals(all, walked);
    assertTrue(page.offset().isEmpty());
    assertEquals(all.subList(680, 700), query.cursor(page.prev()).as(Id.class).rows());

    page = query.offset(601).size(7).total().as(Id.class);
    assertEquals(all.subList(601, 608), page.rows());
    assertEquals(
        List.of(601L, 750L, 108L), List.of(page.offset().getAsLong(), page.total(), page.pages()));
    assertEquals(all.subList(40, 60), query.number(3).as(Id.class).rows());
    assertEquals(all.subList(740, 750), query.last().as(Id.class).rows());
    assertEquals(all.subList(730, 750), query.tail().as(Id.class).rows());
    assertEquals(all.get(749), query.reverse().as(Id.class).rows().get(0));
    assertEquals(List.of(), query.number(99).as(Id.class).rows());
    assertNull(query.as(Id.class).prev());

    Comparator<Typed> byPrice =
        Comparator.comparing(Typed::price, Comparator.nullsLast(Comparator.reverseOrder()));
    assertEquals(
        ids(written.stream().sorted(byPrice).limit(20).toList()),
        table.query().sort("price:desc").as(Id.class).rows());
  }

  @Test
  void valuesOfEveryTypeAreConditionsAndStayText() {
    Query all = table.query();
    Typed one = written.get(12);
    assertMatches(it -> "it's".equals(it.note()), all.eq("note", "it's"));
    assertMatches(it -> "😀".equals(it.note()), all.eq("note", "😀").eqIfPresent("user", null));
    assertMatches(
        it -> "two\nlines".equals(it.note()), all.where("note = ? or note = '?'", "two\nlines"));
    assertEquals(0, all.where("note = ?", "x' or user != 'x").count());
    assertMatches(it -> it.note() == null, all.isNull("note"));
    assertMatches(it -> it.id() == 3 || it.id() == 2999, all.in("id", List.of(2999L, (short) 3)));
    assertEquals(0, all.in("id", List.of()).count());
    assertMatches(it -> one.day().equals(it.day()), all.eq("day", one.day()));
    assertMatches(
        it -> one.day().equals(it.day()), all.eq("day", java.sql.Date.valueOf(one.day())));
    assertMatches(
        it -> one.blob().equals(it.blob()),
        all.eq("blob", java.util.HexFormat.of().parseHex(one.blob())));
    assertMatches(
        it -> it.price() != null && it.price().intValue() >= 100 && Boolean.TRUE.equals(it.paid()),
        all.where("price >= ? and paid = ?", new BigDecimal("1E+2"), true));

    // Berlin's clocks show each time between these twice.
    Instant from = Instant.parse("2024-10-27T00:30:00Z");
    Instant before = from.plusSeconds(3600);
    Predicate<Typed> between =
        it -> it.at() != null && !it.at().isBefore(from) && it.at().isBefore(before);
    assertMatches(between, all.from(from).before(Date.from(before)).to(null));
    assertMatches(
        between, all.from(from.atZone(table.zone())).before(before.atOffset(ZoneOffset.MAX)));
  }

  @Test
  void aSummaryIsExact() {
    record Sum(String user, long rows, BigDecimal sumPrice) {}
    List<Sum> expected = new ArrayList<>();
    for (int user = 0; user < 4; user++) {
      var prices =
          written.subList(750 * user, 750 * user + 750).stream()
              .map(Typed::price)
              .filter(Objects::nonNull);
      expected.add(new Sum("u" + user, 750, prices.reduce(BigDecimal.ZERO, BigDecimal::add)));
    }
    SummaryRequest sums = table.query().summary().by("user").sum("price");
    assertEquals(expected, sums.as(Sum.class));
    Row top = sums.max("id").top(1).as(Row.class).get(0);
    assertEquals(List.of("user", "_rows", "sum(price)", "max(id)"), top.names());
    assertEquals(
        expected.stream().max(Comparator.comparing(Sum::sumPrice)).get().user(), top.get("user"));
  }

  @Test
  void aFileAndAStreamGetTheSameExport(@TempDir Path directory) throws IOException {
    Query query = table.query().select("user", "id");
    Path file = directory.resolve("orders.csv");
    Export done = query.export(file);
    assertEquals(List.of((long) ROWS, Files.size(file)), List.of(done.rows(), done.bytes()));
    assertEquals("u3,2999", Files.readAllLines(file).get(ROWS));
    var out = new ByteArrayOutputStream();
    assertEquals(ROWS, query.export(out).rows());
    assertArrayEquals(Files.readAllBytes(file), out.toByteArray());

    assertFails(HbpageException.Request.class, "`force`", () -> query.export(file));
    query.export(file, ExportOptions.DEFAULT.force().format("jsonl"));
    assertEquals("{\"user\":\"u0\",\"id\":0}", Files.readAllLines(file).get(0));
    OutputStream closed = OutputStream.nullOutputStream();
    closed.close();
    assertTrue(
        assertThrows(HbpageException.Io.class, () -> query.export(closed)).getCause()
            instanceof IOException);
  }

  @Test
  void partsHoldEachRowOnce() {
    List<String> parts = table.query().parts(3);
    assertEquals(3, parts.size());
    assertEquals(
        ids(written),
        parts.stream().flatMap(it -> table.query().part(it).stream(Id.class)).toList());
    assertTrue(table.query().eq("user", "u1").explain().contains("u1|"));
  }

  @Test
  void eachKindOfMistakeHasItsClass() {
    Query all = table.query();
    Class<HbpageException.Request> request = HbpageException.Request.class;
    assertFails(request, "did you mean `price`", () -> all.where("prize > 1").count());
    assertFails(request, "`isNull`", () -> all.eq("user", null));
    assertFails(request, "the method `in`", () -> all.eq("user", List.of("u1")));
    assertFails(request, "surrogate", () -> all.eq("user", "😀".substring(1)).count());
    assertFails(request, "2 `?`", () -> all.where("id in (?, ?)", 1));
    assertFails(request, "negative", () -> all.offset(-1));
    assertFails(request, "count from 1", () -> all.number(0).as(Id.class));
    assertFails(request, "only one", () -> all.offset(1).tail());
    assertFails(request, "`total()`", () -> all.as(Id.class).total());
    assertFails(HbpageException.Cursor.class, "cursor", () -> all.cursor("x").as(Id.class));
    assertFails(
        HbpageException.NotFound.class, "absent", () -> table.named("absent").query().count());
    assertFails(
        HbpageException.Layout.class, "absent.toml", () -> store.table(Path.of("absent.toml")));
    assertFails(HbpageException.Config.class, "not a store", () -> Store.open("zk1"));
  }

  @Test
  void aMisfitOrADoubtfulRowIsNeverPassedOver() throws IOException {
    try (ApacheTable untidy = new ApacheTable()) {
      untidy.write(8);
      byte[] key = {'u', '0', '|', 0, 0, 0, 1};
      untidy.call(
          "Cells.put",
          key,
          "d:count",
          "bad",
          Long.MAX_VALUE,
          "u1|other|abcd",
          "d:note",
          "x",
          Long.MAX_VALUE);
      Query first = untidy.in(store).query().eq("user", "u0");
      Class<HbpageException.Record> record = HbpageException.Record.class;
      assertFails(record, "`misfitColumns`", () -> first.as(Row.class));
      assertFails(record, "`misfitColumns`", () -> first.summary().sum("count").as(Row.class));
      Iterator<Row> rows = first.stream(Row.class).iterator();
      assertFails(record, "`count`", rows::hasNext);
      assertThrows(IllegalStateException.class, rows::hasNext);
      record Checked(Long count, String rowError) {}
      List<Checked> checked = first.misfitColumns().as(Checked.class).rows();
      assertNull(checked.get(0).rowError());
      assertTrue(checked.get(1).rowError().contains("`count`"));
      assertFails(
          HbpageException.Request.class, "`rowError`", () -> first.misfitColumns().as(Id.class));

      Query second = untidy.in(store).query().eq("user", "u1");
      assertFails(record, "`validKeysOnly`", second::count);
      assertFails(record, "someone else's", () -> second.as(Id.class));
      assertFails(record, "someone else's", () -> second.summary().as(Row.class));
      assertFails(record, "someone else's", () -> second.export(OutputStream.nullOutputStream()));
      assertEquals(
          List.of(2L, 3L), List.of(second.validKeysOnly().count(), second.allKeys().count()));
      assertEquals(
          "cells", store.rawTable(untidy.name).query().as(Row.class).rows().get(0).names().get(1));
      assertArrayEquals(
          "u1|other|abcd".getBytes(UTF_8),
          (byte[])
              second
                  .allKeys()
                  .misfitColumns()
                  .select("_key")
                  .tail()
                  .size(1)
                  .as(Row.class)
                  .rows()
                  .get(0)
                  .get("_key"));
    }
  }

  @Test
  void everyOptionOfTheLibraryHasAMethod() {
    Query unknown = new Query(table, Json.EMPTY.with("x", 1), false, null);
    String known =
        assertThrows(HbpageException.class, unknown::count).getMessage().split("one of")[1];
    List<String> options =
        new ArrayList<>(
            Pattern.compile("\\w+")
                .matcher(known)
                .results()
                .map(it -> it.group().replace("_", ""))
                .toList());
    assertTrue(options.remove("filters") && options.size() > 15, known);
    Arrays.stream(Query.class.getMethods())
        .map(Method::getName)
        .forEach(it -> options.remove(it.toLowerCase()));
    assertEquals(List.of(), options);
    Query tuned =
        table
            .query()
            .budget(Duration.ofMinutes(1))
            .maxLag(Duration.ZERO)
            .noIndex()
            .jobs(2)
            .cacheBlocks(false);
    assertEquals(ROWS, tuned.maxRate(1_000_000).count());
  }
}
