//! Histories that are kept in columns and in versions.

mod promise;
mod wide;

use hbpage::{At, Layout, Query, Row, Table, escape_bytes};
use hbpage_testbed::{Cell, Delete};
use serde_json::json;

use crate::rig::{Rig, Where, on_both_stores, page};

on_both_stores!(
    each_column_is_a_row,
    records_are_written_and_deleted_cell_by_cell,
    an_ordinary_table_has_cells_too,
    a_cell_that_is_stamped_past_the_clock_is_deleted,
    a_page_map_sees_the_deletion_of_old_cells,
);

const CLICKS: &str = r#"
key = "{user}"
cells = "e:c{at}"
time = "at"
[fields]
user = { type = "text" }
at   = { type = "timestamp", unit = "ms", subtract_from = "max" }
url  = { type = "text", from = "value" }
"#;

const STATUSES: &str = r#"
key = "{order}"
cells = "d:status"
versions = true
time = "at"
[fields]
order  = { type = "text" }
status = { type = "int", encoding = "java", width = 4, from = "value" }
at     = { type = "timestamp", from = "timestamp" }
"#;

/// On HBase, `d` keeps three versions and `e` one. The embedded store keeps them all.
async fn rig_with_versions(place: Where, splits: &[&[u8]]) -> Rig {
    let rig = Rig::new(place, splits).await;
    if place == Where::Embedded {
        rig.store.drop_table(&rig.name).await.unwrap();
        let splits = Vec::from_iter(splits.iter().map(|split| split.to_vec()));
        every_cell(&rig).create(&splits).await.unwrap();
        // Only a record that names its family adds one.
        let in_e = [record(&Cell::new("k", "e:q", "").at(1))];
        every_cell(&rig).put(&in_e).await.unwrap();
        every_cell(&rig).delete(&in_e).await.unwrap();
    }
    rig
}

fn every_cell(rig: &Rig) -> Table {
    rig.reader().table(Layout::raw_cells(&rig.name).unwrap())
}

fn record(cell: &Cell) -> serde_json::Value {
    json!({
        "key": escape_bytes(&cell.row),
        "family": escape_bytes(&cell.column[..1]),
        "qualifier": escape_bytes(&cell.column[2..]),
        "timestamp": cell.timestamp,
        "value": escape_bytes(&cell.value),
    })
}

/// Apache's client writes to HBase. Each cell needs a timestamp.
async fn put(rig: &Rig, cells: &[Cell]) {
    match &rig.java {
        Some(java) => cells.chunks(20_000).for_each(|cells| java.put(cells)),
        None => every_cell(rig).put(cells.iter().map(record)).await.unwrap(),
    }
}

async fn delete_versions(rig: &Rig, cells: &[Cell]) {
    let version =
        |cell: &Cell| Delete::version(&cell.row, &cell.column).at(cell.timestamp.unwrap());
    match &rig.java {
        Some(java) => java.delete(&Vec::from_iter(cells.iter().map(version))),
        None => every_cell(rig)
            .delete(cells.iter().map(record))
            .await
            .unwrap(),
    }
}

async fn shown(table: &Table, query: &Query, field: &str) -> String {
    let rows = page(table, query, At::First, 100).await.rows;
    let text = |row: &Row| {
        row.error()
            .map_or_else(|| row.get(field).unwrap().to_string(), |_| "!".into())
    };
    Vec::from_iter(rows.iter().map(text)).join(" ")
}

fn click(user: &str, millis: i64, url: &str) -> Cell {
    Cell::new(user, format!("e:c{:019}", i64::MAX - millis), url).at(1)
}

const DAY: i64 = 86_400_000;

async fn each_column_is_a_row(place: Where) {
    let rig = rig_with_versions(place, &[]).await;
    let others = [("e:count", "3"), ("e:name", "Ann"), ("d:c1", "x")];
    let mut cells = Vec::from(others.map(|(column, value)| Cell::new("ann", column, value).at(1)));
    cells.extend([
        click("ann", DAY, "/a"),
        click("ann", 2 * DAY, "/b"),
        click("bob", DAY, "/c"),
    ]);
    put(&rig, &cells).await;
    let (clicks, ann) = (rig.table(CLICKS), Query::new().eq("user", "ann"));

    // `e:count` has the leading literal but no time, and `e:name` is no row at all.
    assert_eq!(shown(&clicks, &Query::new(), "url").await, "/b /a ! /c");
    assert_eq!(
        shown(&clicks, &ann.clone().valid_keys_only(true), "url").await,
        "/b /a"
    );
    let one_day = Query::new().from("1970-01-02").to("1970-01-02");
    assert_eq!(shown(&clicks, &one_day, "url").await, "/a /c");
    let notes = clicks.explain(&one_day).unwrap().notes.concat();
    assert!(notes.contains("a qualifier from \"c92233720366"), "{notes}");

    let rows = page(
        &clicks,
        &ann.clone().select(["_key", "_written", "at"]),
        At::First,
        3,
    )
    .await
    .rows;
    let first = json!({"_key": "ann", "_written": "1970-01-01T00:00:00.001Z", "at": "1970-01-03T00:00:00Z"});
    assert_eq!(json!(rows[0]), first);
    assert!(
        rows[0]
            .cells()
            .map(|(family, _, value)| (family, value))
            .eq([(&b"e"[..], &b"/b"[..])])
    );
    assert!(
        rows[2]
            .error()
            .unwrap()
            .contains("the qualifier `count` is too short for `at`")
    );

    let refusal = clicks
        .count(&ann.server_filter("a.B", []))
        .await
        .unwrap_err();
    assert!(refusal.message().contains("`cells`"), "{refusal}");
}

async fn records_are_written_and_deleted_cell_by_cell(place: Where) {
    let rig = rig_with_versions(place, &[]).await;
    let (clicks, statuses, all) = (rig.table(CLICKS), rig.table(STATUSES), Query::new());
    let at = |day: i64| format!("2024-03-0{day}");
    let urls = [(1, "/old"), (2, "/b"), (1, "/a"), (3, "/c")];
    clicks
        .put(urls.map(|(day, url)| json!({"user": "o1", "at": at(day), "url": url})))
        .await
        .unwrap();
    statuses
        .put([1, 2, 3].map(|day| json!({"order": "o1", "at": at(day), "status": day})))
        .await
        .unwrap();
    assert_eq!(shown(&clicks, &all, "url").await, "/c /b /a");
    assert_eq!(shown(&statuses, &all, "status").await, "3 2 1");

    clicks
        .delete([json!({"user": "o1", "at": at(2)})])
        .await
        .unwrap();
    let second = all.clone().filter("status = 2");
    let deleted = statuses
        .delete_matching(&second, &hbpage::delete::Options::new())
        .await;
    assert_eq!(deleted.unwrap().rows, 1);
    assert_eq!(shown(&clicks, &all, "url").await, "/c /a");
    assert_eq!(shown(&statuses, &all, "status").await, "3 1");
    if let Some(java) = &rig.java {
        let first = Cell::new("o1", "d:status", 1_i32.to_be_bytes()).at(1_709_251_200_000);
        assert_eq!(java.scan_versions()[1], first);
    }

    // An ordinary layout sees the newest version, from either end.
    let fields = "k = { type = 'text' }\nn = { type = 'int', encoding = 'java', width = 4, column = 'd:status' }";
    let newest = rig.table(&format!("key = '{{k}}'\n[fields]\n{fields}"));
    newest.put([json!({"k": "o2", "n": 7})]).await.unwrap();
    assert_eq!(shown(&newest, &all, "n").await, "3 7");
    assert_eq!(shown(&newest, &all.clone().reverse(true), "n").await, "7 3");
    newest.delete([json!({"k": "o1"})]).await.unwrap();
    assert_eq!(shown(&every_cell(&rig), &all, "key").await, "o2");
}

async fn a_page_map_sees_the_deletion_of_old_cells(place: Where) {
    let rig = rig_with_versions(place, &[]).await;
    let clicks = (0..3000).map(|n| click("u", n, if n % 3 == 0 { "gone" } else { "kept" }));
    put(&rig, &Vec::from_iter(clicks)).await;
    let table = rig.table(CLICKS);
    let mapped = Query::new().max_age(std::time::Duration::from_secs(600));
    assert_eq!(table.count(&mapped).await.unwrap().rows, 3000);
    let (gone, options) = (Query::new().eq("url", "gone"), Default::default());
    table.delete_matching(&gone, &options).await.unwrap();
    assert_eq!(table.count(&mapped).await.unwrap().rows, 2000);
}

async fn a_cell_that_is_stamped_past_the_clock_is_deleted(place: Where) {
    let rig = rig_with_versions(place, &[]).await;
    let micros = 1_709_251_200_000_000;
    let version = |column, timestamp| Cell::new("o1", column, "").at(timestamp);
    put(
        &rig,
        &[
            version("d:a", micros - 1),
            version("d:a", micros),
            version("d:b", micros),
        ],
    )
    .await;
    let table = rig.table(
        "key = '{k}'\ncells = 'd:{name}'\n[fields]\nk.type = 'text'\nname.type = 'text'\n\
         at = { type = 'timestamp', from = 'timestamp', unit = 'us' }",
    );
    let (query, options) = (
        Query::new().eq("name", "a").eq("at", "2024-03-01"),
        hbpage::delete::Options::new(),
    );
    assert_eq!(
        table.delete_matching(&query, &options).await.unwrap().rows,
        1
    );
    assert_eq!(
        shown(&every_cell(&rig), &Query::new(), "qualifier").await,
        "b"
    );
}

async fn an_ordinary_table_has_cells_too(place: Where) {
    let rig = Rig::unsplit(place).await;
    let cell = |(key, column, timestamp): (_, _, i64)| {
        Cell::new(key, column, timestamp.to_string()).at(timestamp)
    };
    put(
        &rig,
        &[("a", "e:", 5), ("a", "e:x", 9), ("b", "d:y", 1)].map(cell),
    )
    .await;
    let older = every_cell(&rig).put([record(&cell(("a", "e:x", 2)))]).await;
    assert_eq!(older.unwrap_err().kind(), hbpage::ErrorKind::Ineffective);
    assert_eq!(
        shown(&every_cell(&rig), &Query::new(), "value").await,
        "5 9 1"
    );
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn versions_past_the_limit_and_deleted_cells_stay_hidden() {
    let rig = rig_with_versions(Where::HBase, &[]).await;
    let java = rig.java.as_ref().unwrap();
    let status = |day: i32| Cell::new("o1", "d:status", day.to_be_bytes()).at(i64::from(day) * DAY);
    java.put(&[1, 2, 3, 4, 5].map(status));
    let statuses = rig.table(STATUSES);
    assert_eq!(
        shown(&statuses, &Query::new().to("1970-01-04"), "status").await,
        "3"
    );
    let two = page(&statuses, &Query::new(), At::First, 2).await;
    assert_eq!(
        page(&statuses, &Query::new(), At::Cursor(two.next.unwrap()), 9)
            .await
            .rows
            .len(),
        1
    );

    // A seek from the cell with the empty qualifier would pass the family's delete marker.
    java.put(&[click("ann", DAY, "/gone")]);
    java.delete(&[Delete::family("ann", "e").at(5)]);
    java.put(&[
        Cell::new("ann", "e:", "").at(9),
        click("ann", 2 * DAY, "/new").at(9),
    ]);
    for query in [
        Query::new(),
        Query::new().eq("user", "ann").to("1970-01-09"),
    ] {
        assert_eq!(shown(&rig.table(CLICKS), &query, "url").await, "/new");
    }
}

#[test]
fn mistakes_in_a_layout_with_cells_are_named() {
    let value = "v = { type = 'text', from = 'value' }";
    for (top, fields, words) in [
        (
            "versions = true",
            "",
            "applies only to a layout with a line such as cells",
        ),
        (
            "",
            value,
            "applies only to a layout with a line such as cells",
        ),
        (
            "cells = '{q}'",
            "q = { type = 'text' }",
            "a family and a template",
        ),
        ("cells = 'e:{k}'", "", "in `key` and in `cells`"),
        (
            "cells = 'e:x'",
            "c = { type = 'text', column = 'e:c' }",
            "no other columns",
        ),
        (
            "cells = 'e:x'",
            &format!("{value}\nw{value}"),
            "has the same `from`",
        ),
        ("cells = 'e:{v}'", value, "stored elsewhere too"),
        (
            "cells = 'e:x'",
            "t = { type = 'date', from = 'timestamp' }",
            "timestamp or int",
        ),
        (
            "cells = 'e:{a}{b}'",
            "a.type = 'text'\nb.type = 'text'",
            "nothing says where `a` ends",
        ),
    ] {
        let text =
            format!("table = 't'\nkey = '{{k}}'\n{top}\n[fields]\nk.type = 'text'\n{fields}");
        let refusal = Layout::parse(&text).unwrap_err();
        assert!(
            refusal.message().contains(words),
            "{top} {fields}: {refusal}"
        );
    }
}
