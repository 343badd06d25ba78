//! Tells why a write had no effect, and words that for the user.

use hbpage_model::raw::{Cell, Column, RowWrite, Stamps, StoredRow};
use hbpage_model::value::quote_bytes;
use hbpage_model::{Error, ErrorKind, Layout};
use hbpage_store::write::WriteOutlook;
use jiff::Timestamp;

use super::Numbered;

/// How many the error names.
const MOST_NAMED: usize = 10;

/// How an error names writes.
#[derive(Clone, Copy)]
pub enum Naming<'a> {
    /// By their lines in the input of this name.
    Lines(&'a str),
    Records,
    Rows,
}

/// The writes that the store took, and does not show.
#[derive(Default)]
pub(super) struct Ineffective {
    count: u64,
    /// The first few, each with its number and its cause.
    named: Vec<(u64, String)>,
}

impl Ineffective {
    pub fn add(&mut self, layout: &Layout, Numbered { number, write }: &Numbered, cause: &str) {
        self.count += 1;
        let key = quote_bytes(layout.own_key(&layout.row_key(&write.key)));
        self.named
            .push((*number, format!("in the row {key}, {cause}")));
        self.named.sort();
        self.named.truncate(MOST_NAMED);
    }

    pub fn into_error(self, naming: Naming<'_>) -> Option<Error> {
        let noun = if matches!(naming, Naming::Rows) {
            "row"
        } else {
            "record"
        };
        let mut message = match self.count {
            0 => return None,
            1 => format!("the write of 1 {noun} has no effect, or not all of it"),
            count => format!("the writes of {count} {noun}s have no effect, or not all of it"),
        };
        for (number, cause) in &self.named {
            message += &match naming {
                Naming::Lines(input) => format!("\n{input}, line {number}: {cause}"),
                Naming::Records => format!("\nrecord {number}: {cause}"),
                Naming::Rows => format!("\n{cause}"),
            };
        }
        if let more @ 1.. = self.count - self.named.len() as u64 {
            message += &format!("\nand {more} more");
        }
        Some(Error::new(ErrorKind::Ineffective, message))
    }
}

/// The cells of a row that was read back.
pub(super) fn cells_of<'r>(
    layout: &'r Layout,
    row: &'r StoredRow,
) -> impl Iterator<Item = Cell<'r>> {
    row.cells().map(|cell| Cell {
        value: layout.value_of(row, cell),
        ..cell
    })
}

/// Why `stored` is not what `write` should have left. A cell later than `newest_before` is another
/// writer's, which came after this one.
pub(super) fn cause(
    write: &RowWrite,
    stored: &[Cell<'_>],
    newest_before: i64,
    outlook: WriteOutlook,
    stamps: Stamps,
) -> Option<String> {
    let is_old = |cell: &&Cell<'_>| cell.timestamp <= newest_before;
    let outlives = |cell: &Cell<'_>| {
        let column = name(cell.family, cell.qualifier);
        let time = (stamps.to_time(cell.timestamp))
            .map_or_else(|| cell.timestamp.to_string(), |time| time.to_string());
        let is_later = cell.timestamp > write.timestamp.unwrap_or(stamps.of_time(Timestamp::now()));
        if outlook.has_labels && !is_later {
            format!(
                "{column} has a visibility label, and only a delete with that label removes it; use the HBase shell"
            )
        } else if write.timestamp.is_some() {
            format!("{column} is stamped {time}, later than the record")
        } else {
            format!(
                "{column} is stamped in the future, at {time}; remove that version with `delete --cells`"
            )
        }
    };
    if write.cells.is_empty() {
        return stored.iter().find(is_old).map(outlives);
    }
    let of_column = |(column, value): &(Column, Option<Vec<u8>>)| match (
        stored.iter().find(|cell| column.is_of(cell)),
        value,
    ) {
        (Some(cell), Some(value))
            if cell.value == value && write.timestamp.is_none_or(|own| own == cell.timestamp) =>
        {
            None
        }
        (None, Some(_)) if !outlook.is_unreadable => Some(format!(
            "{} {}",
            name(&column.family, &column.qualifier),
            match write.timestamp {
                Some(_) =>
                    "is past its family's TTL or VERSIONS, or a delete hides it until a major compaction",
                None =>
                    "is hidden by a delete that is stamped in the future, until a major compaction",
            }
        )),
        (cell, _) => cell.filter(is_old).map(outlives),
    };
    write.cells.iter().find_map(of_column)
}

fn name(family: &[u8], qualifier: &[u8]) -> String {
    quote_bytes(&[family, b":", qualifier].concat())
}
