//! Getting started on a strange table: drafting a layout, and checking one.

mod cells;
mod check;
mod formula;
mod infer;
mod prefix;
mod segment;
mod sketch;
#[cfg(test)]
mod tests;
mod time;

pub use check::Report;
pub use infer::Draft;

use crate::{Columns, Layout, Result, Row};

/// Every number of this many digits is exact in JavaScript.
const JAVASCRIPT_DIGITS: usize = 15;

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

fn is_text(bytes: &[u8]) -> bool {
    let is_binary = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(is_binary))
}

fn decode(layout: &Layout, rows: &[hbpage_hbase::Row]) -> Result<Vec<Row>> {
    let columns = Columns::new(layout, &[])?;
    Ok(rows
        .iter()
        .map(|row| Row::new(row.clone(), columns.clone()))
        .collect())
}

fn rows_in_words(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
