//! Changes cells of the rows that match a query. Start at `Table::update`.

use bytes::Bytes;
use serde::Serialize;

use crate::write::names::{Slot, in_field};
use crate::write::{Matches, Names, Naming, Numbered, RecordRules, Session, Writer, check_query};
use hbpage_model::layout::FieldSource;
use hbpage_model::raw::{Column, RowWrite, StoredRow};
use hbpage_model::{Error, ErrorKind, Layout, Progress, Query, Result, setters};

/// Allows for error in reading the store's clock.
const CLOCK_MARGIN_MILLIS: i64 = 1000;

/// What an update changes, and its settings.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    /// Each field's name and its new value, or `None` for null.
    changes: Vec<(String, Option<String>)>,
    dry_run: bool,
    all: bool,
    progress: Progress,
}

impl Options {
    /// Changes nothing yet, and refuses a query with no condition.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a field this value, spelled as in a quoted cell of CSV.
    pub fn set(mut self, field: impl Into<String>, value: impl Into<String>) -> Self {
        self.changes.push((field.into(), Some(value.into())));
        self
    }

    /// Makes a field null, by deleting its cell.
    pub fn unset(mut self, field: impl Into<String>) -> Self {
        self.changes.push((field.into(), None));
        self
    }

    setters! {
        /// Only counts what would be changed.
        fn dry_run(dry_run: bool) => dry_run = dry_run;

        /// Allows a query with no condition, which changes every row.
        fn all(all: bool) => all = all;

        /// Keeps `progress` up to date while the update runs.
        fn progress(progress: Progress) => progress = progress;
    }
}

/// What a finished update did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Rows changed, or in a dry run, rows that would be.
    pub rows: u64,
    /// The keys of the first five, with `\xHH` for other bytes than printable ASCII.
    pub first_keys: Vec<String>,
    /// Rows that match but were left alone, since their key may be someone else's.
    pub refused: u64,
    /// The key of the first of those.
    pub first_refused: Option<String>,
    /// Why it was refused.
    pub refusal: Option<String>,
    /// Whether that key does not decode. Otherwise it is ambiguous.
    pub refused_as_invalid: bool,
}

/// The index of a field, and the new bytes of its cell.
type Change = (usize, Option<Vec<u8>>);

pub async fn run(writer: Writer<'_>, query: &Query, options: &Options) -> Result<Report> {
    let layout = writer.layout;
    let changes = changes(layout, options)?;
    let query = check_query(layout, query, "an update", options.all || options.dry_run)?;
    let query = query.all_cells(!options.dry_run);
    let (mut matches, mut count) = (Matches::new(writer.table.rows(&query)?, &query)?, 0);
    if options.dry_run {
        count = matches
            .count(|rows| options.progress.add_rows(rows))
            .await?;
    } else {
        let session = writer.begin().await?;
        while let Some(rows) = matches.next().await? {
            for rows in rows.chunks(writer.limits().batch_rows) {
                let rows = rows.iter().map(|row| row.stored().clone()).collect();
                let changed = change(&session, rows, &changes).await?;
                options.progress.add_rows(changed);
                count += changed;
            }
        }
        session.finish(Naming::Rows)?;
    }
    let (first_refused, refusal) = matches.first_refused.unzip();
    Ok(Report {
        rows: count,
        first_keys: matches.first_keys,
        refused: matches.refused,
        first_refused,
        refusal,
        refused_as_invalid: matches.refused_as_invalid,
    })
}

fn changes(layout: &Layout, options: &Options) -> Result<Vec<Change>> {
    if layout.is_raw() {
        layout.check_writable()?;
    } else if options.changes.is_empty() {
        return Err(Error::request(
            "there is nothing to change; give <option:set> or <option:unset>",
        ));
    }
    let (names, mut changes) = (
        Names::new(layout, &RecordRules::default())?,
        Vec::<Change>::new(),
    );
    for (name, text) in &options.changes {
        let change = || match names.slot(name) {
            Slot::Field(index) => {
                let field = &layout.fields()[index];
                if !field.source().is_cell_value() {
                    return Err(in_field(
                        field,
                        "it tells which row this is, so it cannot change; load a new row, and delete the old",
                    ));
                } else if (layout.hashes().iter()).any(|hash| hash.inputs.contains(&index)) {
                    return Err(in_field(
                        field,
                        "the key holds a hash of it, so it cannot change; load a new row, and delete the old",
                    ));
                } else if (layout.table_set().iter().flat_map(|set| set.inputs()))
                    .any(|&it| layout.fields()[it].source() == field.source())
                {
                    return Err(in_field(
                        field,
                        "it picks the row's table, so it cannot change; load a new row, and delete the old",
                    ));
                } else if changes.iter().any(|(earlier, _)| *earlier == index) {
                    return Err(in_field(field, "it is given twice"));
                }
                let value = text
                    .as_ref()
                    .map(|text| names.value(index, text.into()))
                    .transpose()?;
                let stored = layout.encode_value(index, value.as_ref());
                Ok((index, stored.map_err(|fault| fault.to_string())?))
            }
            Slot::Unknown => Err(names.describe_unknown(name)),
            _ => Err(format!(
                "{} follows from other values, as a field with a `pointer` does, and is never written",
                hbpage_model::value::quote(name)
            )),
        };
        let change = change().map_err(Error::request)?;
        changes.push(change);
    }
    Ok(changes)
}

/// Changes those of the rows that still exist, and gives how many that is.
async fn change(
    session: &Session<'_>,
    mut rows: Vec<StoredRow>,
    changes: &[Change],
) -> Result<u64> {
    let (writer, mut count) = (session.writer, 0);
    rows.sort_by(|a, b| a.key().cmp(b.key()));
    while !rows.is_empty() {
        let now = writer.now().await;
        let writes = rows
            .iter()
            .filter_map(|row| write_of(writer.layout, row, changes, now));
        let (mut batch, witnesses): (Vec<_>, _) = writes
            .map(|(write, witness)| (Numbered { number: 0, write }, witness))
            .unzip();
        let (written, ineffective) = session.write_existing(&mut batch, witnesses).await?;
        let missed = batch
            .iter()
            .zip(written)
            .filter(|(_, is_written)| !is_written);
        let missed = Vec::from_iter(missed.map(|(it, _)| &it.write));
        count += (batch.len() - missed.len()) as u64 - ineffective;
        // A row may have lost only its witness. One that shows no change would be missed for ever.
        let before = std::mem::take(&mut rows);
        let mut is_stuck = false;
        writer
            .read_back(&missed, writer.layout.families(), |_, row| {
                is_stuck |= before
                    .iter()
                    .any(|old| old.key() == row.key() && old.cells().eq(row.cells()));
                rows.push(row.clone());
            })
            .await?;
        if is_stuck {
            return Err(Error::new(
                ErrorKind::Ineffective,
                "the store shows a row, and denies that it exists when it is changed; check the table's coprocessors",
            ));
        }
    }
    Ok(count)
}

/// The write that changes a row, and a column whose cell shows that the row still exists.
///
/// HBase gives a checked put its witness's timestamp if that is later than its clock. So the witness
/// is the oldest cell, and if even that is in the future, the write is stamped `now`.
fn write_of(
    layout: &Layout,
    row: &StoredRow,
    changes: &[Change],
    now: i64,
) -> Option<(RowWrite, Column)> {
    let oldest = row.cells().min_by_key(|cell| cell.timestamp)?;
    let witness = Column {
        family: Bytes::copy_from_slice(oldest.family),
        qualifier: Bytes::copy_from_slice(oldest.qualifier),
    };
    let cell = |(index, stored): &Change| match layout.fields()[*index].source() {
        FieldSource::Cell(column) => (column.clone(), stored.clone()),
        _ => (witness.clone(), stored.clone()),
    };
    let mut cells = Vec::from_iter(changes.iter().map(cell));
    if cells.iter().all(|(_, stored)| stored.is_none())
        && row
            .cells()
            .all(|old| cells.iter().any(|(column, _)| column.is_of(&old)))
    {
        cells.push((layout.marker(), Some(Vec::new())));
    }
    let future = now.saturating_add(layout.stamps().of_millis(CLOCK_MARGIN_MILLIS));
    let timestamp = match layout.cell_rows() {
        Some(cells) => cells.is_backdated().then_some(oldest.timestamp),
        None => (oldest.timestamp > future).then_some(now),
    };
    let write = RowWrite {
        key: row.key().to_vec(),
        cells,
        timestamp,
        spares_older: layout.has_versions(),
    };
    Some((write, witness))
}
