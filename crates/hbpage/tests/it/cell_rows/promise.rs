//! The promise, for cells: every way to read agrees with one sorted list of the matching cells.
//! `HBPAGE_SEED` draws another table and other queries.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use hbpage::{At, Query, Row, Table, Value, escape_bytes};
use hbpage_testbed::Cell;

use super::{delete_versions, every_cell, put, rig_with_versions};
use crate::rig::{Where, on_every_store, page};

on_every_store!(every_way_to_read_cells_agrees);

/// Keys that start alike, with the bytes that cell keys escape. The first byte is a bucket.
const KEYS: [&[u8]; 7] = [
    b"\0a",
    b"\0a\0",
    b"\0a\0\x01",
    b"\0b",
    b"\x01a\x01",
    b"\x01c",
    b"\x01\xFF",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Columns,
    Versions,
    Raw,
}

/// A condition, and the same in Rust.
type Condition = (String, Box<dyn Fn(&Cell) -> bool + Send + Sync>);

fn layout(versions: bool) -> String {
    format!(
        "key = '{{b}}{{user}}'\ncells = 'd:n{{n}}'\nversions = {versions}\n[fields]\n\
         b = {{ buckets = 2, encoding = 'java', width = 1 }}\nuser = {{ type = 'bytes' }}\n\
         n = {{ type = 'int', encoding = 'phoenix', width = 2 }}\n\
         at = {{ type = 'int', from = 'timestamp' }}\nv = {{ type = 'bytes', from = 'value' }}"
    )
}

fn column(n: i16) -> Vec<u8> {
    [&b"d:n"[..], &(n ^ i16::MIN).to_be_bytes()].concat()
}

/// The cells to write, and those of them to delete. One row is wide enough to be cut into pieces.
fn draw_cells(rng: &mut Rng) -> (Vec<Cell>, Vec<Cell>) {
    let (mut cells, mut deleted, wide) = (Vec::new(), Vec::new(), rng.usize(..KEYS.len()));
    for (nth, key) in KEYS.into_iter().enumerate() {
        let count = if nth == wide { 1800 } else { rng.i16(0..12) };
        let others = ["d:", "d:m", "d:o\0", "e:", "e:n"].map(|name| name.as_bytes().to_vec());
        let others = Vec::from_iter(others.into_iter().filter(|_| rng.bool()));
        let purged = rng.i16(0..=count);
        for (n, column) in (0..).zip((0..count).map(|n| column(n * 3 - 9)).chain(others)) {
            let versions = if column[0] == b'd' { rng.i64(1..=3) } else { 1 };
            for version in 0..versions {
                let cell =
                    Cell::new(key, &column, [rng.u8(..4)]).at(version * 100 + rng.i64(1..100));
                if rng.u8(..8) == 0 || (purged..purged + count / 6).contains(&n) {
                    deleted.push(cell.clone());
                }
                cells.push(cell);
            }
        }
    }
    (cells, deleted)
}

fn draw_condition(rng: &mut Rng, shape: Shape) -> Condition {
    let names = match shape {
        Shape::Raw => ["key", "timestamp", "value"],
        _ => ["user", "at", "v"],
    };
    let (key, since, value) = (KEYS[rng.usize(..KEYS.len())], rng.i64(0..300), rng.u8(..4));
    let (low, high) = (rng.i16(-12..20), rng.i16(20..4000));
    match (rng.u8(..7), shape) {
        (0, _) => {
            let from = usize::from(shape != Shape::Raw);
            let text = format!("{} = '{}'", names[0], escape_bytes(&key[from..]));
            (text, Box::new(move |cell| cell.row[from..] == key[from..]))
        }
        (1, _) => (
            format!("{} >= {since}", names[1]),
            Box::new(move |cell| cell.timestamp >= Some(since)),
        ),
        (2, _) => (
            format!("{} < {since}", names[1]),
            Box::new(move |cell| cell.timestamp < Some(since)),
        ),
        (3, _) => (
            format!(r"{} != '\x0{value}'", names[2]),
            Box::new(move |cell| cell.value != [value]),
        ),
        (4, Shape::Raw) => (
            "qualifier < n".into(),
            Box::new(|cell| cell.column[2..] < b"n"[..]),
        ),
        (_, Shape::Raw) => ("family = d".into(), Box::new(|cell| cell.column[0] == b'd')),
        (4, _) => {
            let wanted = [low, 0, high].map(column);
            (
                format!("n in ({low}, 0, {high})"),
                Box::new(move |cell| wanted.contains(&cell.column)),
            )
        }
        _ => {
            let wanted = column(low)..=column(high);
            (
                format!("n between {low} and {high}"),
                Box::new(move |cell| wanted.contains(&cell.column)),
            )
        }
    }
}

/// The rows of a shape, in its order.
fn rows_of(shape: Shape, live: &[Cell]) -> Vec<Cell> {
    let mut sorted = BTreeMap::new();
    for cell in live
        .iter()
        .filter(|cell| shape == Shape::Raw || cell.column.starts_with(b"d:n"))
    {
        let key = &cell.row[usize::from(shape != Shape::Raw)..];
        sorted.insert(
            (key, &cell.column, std::cmp::Reverse(cell.timestamp)),
            cell.clone(),
        );
    }
    let mut rows = Vec::from_iter(sorted.into_values());
    if shape == Shape::Columns {
        rows.dedup_by(|older, newest| (&older.row, &older.column) == (&newest.row, &newest.column));
    }
    rows
}

fn as_cells(rows: &[Row]) -> Vec<Cell> {
    let cell = |row: &Row| {
        let (family, qualifier, value) = row.cells().next().unwrap();
        assert_eq!(row.values().last(), Some(&Value::from(value)));
        Cell::new(row.key(), [family, b":", qualifier].concat(), value).at(row.written())
    };
    rows.iter().map(cell).collect()
}

async fn check(table: &Table, query: &Query, expected: &[Cell], rng: &mut Rng) {
    let (total, context) = (expected.len(), format!("{query:?}"));
    assert_eq!(
        table.count(query).await.unwrap().rows,
        total as u64,
        "{context}"
    );
    let (mut stream, mut streamed) = (table.rows(query).unwrap(), Vec::new());
    while let Some(rows) = stream.next_batch().await.unwrap() {
        streamed.extend(as_cells(&rows));
    }
    assert!(
        streamed == expected,
        "{} of {total} rows: {context}",
        streamed.len()
    );

    // From a numbered page, a few steps forward and then back again.
    let (size, mapped) = (
        rng.usize(1..9),
        query.clone().max_age(Duration::from_secs(60)),
    );
    let mut offset = rng.usize(..=total / size) * size;
    let mut at = At::Offset(offset as u64);
    for goes_forward in [true, true, false, false, false] {
        let found = page(table, if rng.bool() { query } else { &mapped }, at, size).await;
        assert_eq!(
            as_cells(&found.rows),
            expected[offset..total.min(offset + size)],
            "at {offset}: {context}"
        );
        (at, offset) = match (goes_forward, found.next, found.prev) {
            (true, Some(next), _) => (At::Cursor(next), offset + size),
            (_, _, Some(prev)) if offset > 0 => (At::Cursor(prev), offset - size),
            _ => break,
        };
    }
    let tail = page(table, query, At::Tail, size).await;
    assert_eq!(
        as_cells(&tail.rows),
        expected[total.saturating_sub(size)..],
        "{context}"
    );
}

async fn every_way_to_read_cells_agrees(place: Where) {
    let seed = std::env::var("HBPAGE_SEED").map_or(place as u64, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let rig = rig_with_versions(place, &[b"\0a\0", b"\x01"]).await;
    let (mut cells, deleted) = draw_cells(&mut rng);
    put(&rig, &cells).await;
    if let Some(java) = rig.java.as_ref().filter(|_| rng.bool()) {
        java.flush();
    }
    delete_versions(&rig, &deleted).await;
    cells.retain(|cell| !deleted.contains(cell));

    for round in 0..18 {
        let (shape, table, value) = match round % 3 {
            0 => (Shape::Columns, rig.table(&layout(false)), "v"),
            1 => (Shape::Versions, rig.table(&layout(true)), "v"),
            _ => (Shape::Raw, every_cell(&rig), "value"),
        };
        let (mut query, mut expected) = (Query::new(), rows_of(shape, &cells));
        for _ in 0..(round / 3).min(rng.usize(1..3)) {
            let (text, holds) = draw_condition(&mut rng, shape);
            query = query.filter(text);
            expected.retain(|cell| holds(cell));
        }
        if round >= 15 {
            query = query.sort(value);
            expected.sort_by(|a, b| a.value.cmp(&b.value));
        }
        if rng.bool() {
            query = query.reverse(true);
            expected.reverse();
        }
        check(&table, &query, &expected, &mut rng).await;
    }
}
