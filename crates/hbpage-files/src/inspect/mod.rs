//! Getting started on a strange table: drafting a layout, and checking one.

mod cells;
mod check;
mod clock;
mod formula;
mod infer;
mod misread;
mod ordered;
mod phoenix;
mod prefix;
mod qualifiers;
mod remedy;
mod segment;
mod siblings;
mod sketch;
mod stamped;
mod stamps;
#[cfg(test)]
mod tests;
mod time;

pub use check::Report;
pub use infer::{Draft, draft_with_versions};
pub use phoenix::draft_from_catalog;

use hbpage_model::layout::KeyPart;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, Layout, Result, Row};

const MAX_SAMPLE_ROWS: usize = 100_000;
/// Every number of this many digits is exact in JavaScript.
const JAVASCRIPT_DIGITS: usize = 15;

/// Holds a layout against a sample. `families` are those that the table has, or none if the user
/// may not list them. `now` is by the clock that stamps the store's cells, if it is known.
pub fn check(
    layout: &Layout,
    sample: &[StoredRow],
    families: &[String],
    now: Option<i64>,
) -> Result<Report> {
    let mut report = check::report(layout, sample, families)?;
    let now = now.unwrap_or_else(|| jiff::Timestamp::now().as_millisecond());
    report.find_future_cells(layout, sample, now);
    Ok(report)
}

/// A layout that has all the rows that `layout` may have, and cannot fail to decode one.
pub fn undecoded(layout: &Layout) -> Result<Layout> {
    let Some(cells) = layout.cell_rows() else {
        return Layout::raw(layout.table());
    };
    let (qualifier, field) = match cells.qualifier_parts() {
        [] => (String::new(), ""),
        [KeyPart::Literal(name)] => (sketch::literal(name), ""),
        [KeyPart::Literal(lead), ..] => (sketch::literal(lead) + "{q}", "q.type = 'bytes'"),
        _ => ("{q}".into(), "q.type = 'bytes'"),
    };
    let (family, family_field) = match &cells.family {
        Some(name) => (sketch::literal(name), ""),
        None => ("{f}".into(), "f.type = 'bytes'"),
    };
    let text = format!(
        "table = 't'\nkey = '{{k}}'\ncells = {}\nversions = {}\n[fields]\nk.type = 'bytes'\n\
         v = {{ type = 'bytes', from = 'value' }}\n{field}\n{family_field}",
        sketch::toml_string(&format!("{family}:{qualifier}")),
        cells.versions,
    );
    Layout::parse(&text)?.with_table(layout.table())
}

/// The keys of some of the rows, from across the sample.
pub fn few_keys(sample: &[StoredRow]) -> Vec<&[u8]> {
    spread(&Vec::from_iter(sample.iter().map(StoredRow::key)), 40)
}

/// Refuses a sample that is empty or too large.
pub fn sample_size(rows: usize) -> Result<usize> {
    match rows {
        1..=MAX_SAMPLE_ROWS => Ok(rows),
        _ => Err(Error::request(format!(
            "a sample has 1 to {MAX_SAMPLE_ROWS} rows, not {rows}"
        ))),
    }
}

fn rounds_in_javascript(int: i64) -> bool {
    int.unsigned_abs() >= 1 << 53
}

/// Real tables have a few rows that follow no rule.
fn most(count: usize, total: usize) -> bool {
    count > 0 && count * 10 >= total * 9
}

/// At most `count` of the items, evenly spaced.
fn spread<T: Clone>(items: &[T], count: usize) -> Vec<T> {
    let count = count.min(items.len());
    (0..count)
        .map(|nth| items[(2 * nth + 1) * items.len() / (2 * count)].clone())
        .collect()
}

/// How many bytes at the start are of the wanted kind.
fn run_of(bytes: &[u8], is_wanted: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| is_wanted(byte)).count()
}

fn is_text(bytes: &[u8]) -> bool {
    let is_binary = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(is_binary))
}

fn decode(layout: &Layout, rows: &[StoredRow]) -> Result<Vec<Row>> {
    let columns = Columns::new(layout, &[])?;
    let decode = |row: &StoredRow| Row::new(row.clone(), columns.clone());
    Ok(rows.iter().map(decode).collect())
}

/// The place in the key or the cell that a field is read from.
fn stored_bytes(row: &Row, index: usize) -> Option<&[u8]> {
    row.columns().layout().bytes_of(row.stored(), index)
}

fn rows_in_words(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
