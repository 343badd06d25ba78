//! Deletes the rows that match a query. Start at
//! `Table::delete_matching`.

use std::sync::Arc;

use hbpage_model::layout::FieldSource;
use hbpage_model::query::{Conditions, Subject};
use hbpage_model::raw::cell_key::{CellKeyFormat, CellRow, CellSelection};
use hbpage_model::raw::{CellTest, KeyRange, RangeSet};
use hbpage_model::{Progress, Query, Result, escape_bytes, setters};
use hbpage_store::backend::{Read, Selection};
use serde::Serialize;

use crate::scan::{Rows, Source};
use crate::write::{Matches, Naming, Numbered, Session, WriteBatch, Writer, check_query};

/// The settings of a deletion.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    dry_run: bool,
    all: bool,
    progress: Progress,
}

impl Options {
    /// Deletes what matches, and refuses a query with no condition.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Only counts what would be deleted.
        fn dry_run(dry_run: bool) => dry_run = dry_run;

        /// Allows a query with no condition, which deletes every row.
        fn all(all: bool) => all = all;

        /// Keeps `progress` up to date while the deletion runs.
        fn progress(progress: Progress) => progress = progress;
    }
}

/// What a finished deletion did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Rows deleted, or in a dry run, rows that would be.
    pub rows: u64,
    /// The keys of the first five, with `\xHH` for other bytes than printable ASCII.
    pub first_keys: Vec<String>,
    /// Rows that match but were kept, since their key may be someone else's.
    pub refused: u64,
    /// The key of the first of those.
    pub first_refused: Option<String>,
    /// Why it was refused.
    pub refusal: Option<String>,
    /// Whether that key does not decode. Otherwise it is ambiguous.
    pub refused_as_invalid: bool,
    /// Rows that match but were kept, since they have cells only in families that the layout does
    /// not name, and so may be another application's. With `cells`, if the query tests only the row
    /// key: the stored rows that keep cells which the layout does not read.
    pub unseen: u64,
    /// The key of the first of those.
    pub first_unseen: Option<String>,
    /// Other rows that still matched afterward: written meanwhile, or older versions that the
    /// deleted ones hid.
    pub remaining: u64,
}

pub async fn run(writer: Writer<'_>, query: &Query, options: &Options) -> Result<Report> {
    let query = check_query(
        writer.layout,
        query,
        "a deletion",
        options.all || options.dry_run,
    )?;
    let read = || Matches::new(writer.table.rows(&query)?, &query);
    let (mut report, mut matches) = (Report::default(), read()?);
    if options.dry_run {
        report.rows = matches
            .count(|rows| options.progress.add_rows(rows))
            .await?;
    } else {
        let session = writer.begin().await?;
        report.rows = sweep(&mut matches, &session, &options.progress).await?;
        if report.rows > 0 {
            report.remaining = read()?.count(drop).await?;
        }
        session
            .finish(Naming::Rows)
            .map_err(|error| match report.remaining {
                0 => error,
                1 => error.followed_by("the query still matches 1 row"),
                rows => error.followed_by(format_args!("the query still matches {rows} rows")),
            })?;
    }
    (report.first_keys, report.refused) = (matches.first_keys, matches.refused);
    (report.first_refused, report.refusal) = matches.first_refused.unzip();
    report.refused_as_invalid = matches.refused_as_invalid;
    // An index knows only the rows that its layout sees.
    let query = query.no_index(true);
    match writer.layout.cell_rows() {
        Some(_) => {
            find_unread_cells(writer, writer.table.source(&query)?, &query, &mut report).await?
        }
        None => find_unseen(writer, writer.table.source(&query)?, &query, &mut report).await?,
    }
    Ok(report)
}

/// Deletes the rows, and gives how many there were.
async fn sweep(matches: &mut Matches, session: &Session<'_>, progress: &Progress) -> Result<u64> {
    let Writer { table, layout, .. } = session.writer;
    let now = match layout.cell_rows() {
        Some(_) => (table.backend.now().await).map(|now| layout.stamps().of_millis(now)),
        None => None,
    };
    let (mut batch, mut number) = (WriteBatch::new(session.writer.limits().batch_rows), 0);
    let send = |writes: Vec<Numbered>| async move {
        let count = writes.len() as u64;
        progress.add_rows(count - session.write(writes).await?);
        Result::<_>::Ok(())
    };
    while let Some(rows) = matches.next().await? {
        for row in rows {
            number += 1;
            let write = layout.deletion(row.stored(), now);
            if let Some(full) = batch.push(Numbered { number, write }) {
                send(full).await?;
            }
        }
        // A row may change while it waits, so none waits for the next read.
        send(batch.take()).await?;
    }
    Ok(number)
}

/// Notes the matching rows that have no cell in the layout's families.
async fn find_unseen(
    writer: Writer<'_>,
    mut source: Source,
    query: &Query,
    report: &mut Report,
) -> Result<()> {
    let (layout, named) = (writer.layout, writer.layout.families());
    let may_have_no_cell = (source.selections.iter()).any(|selection| {
        (selection.filter.cells).holds(&|test| matches!(test, CellTest::Missing(_)))
    });
    if !may_have_no_cell || named.is_empty() {
        return Ok(());
    }
    let families = writer.table.backend.families(layout.table()).await?;
    let is_named = |name: &String| named.iter().any(|family| escape_bytes(family) == *name);
    if !families.is_empty() && families.iter().all(|family| is_named(&family.name)) {
        return Ok(());
    }
    for selection in &mut source.selections {
        selection.families = Arc::default();
    }
    let mut matches = Matches::new(Rows::new(source, false, None)?, query)?;
    while let Some(rows) = matches.next().await? {
        let mut keys = Vec::from_iter(rows.iter().map(|row| layout.deletion(row.stored(), None)));
        keys.sort_by(|a, b| a.key.cmp(&b.key));
        let mut is_seen = vec![false; keys.len()];
        (writer.read_back(&Vec::from_iter(&keys), named, |at, _| is_seen[at] = true)).await?;
        for (unseen, _) in keys.iter().zip(is_seen).filter(|(_, is_seen)| !is_seen) {
            report.unseen += 1;
            (report.first_unseen).get_or_insert_with(|| escape_bytes(layout.own_key(&unseen.key)));
        }
    }
    Ok(())
}

/// Notes the stored rows that match and have cells which a layout with `cells` does not read. A
/// query that tests anything but the row key is not meant for those.
async fn find_unread_cells(
    writer: Writer<'_>,
    source: Source,
    query: &Query,
    report: &mut Report,
) -> Result<()> {
    let (layout, plan) = (writer.layout, &source.plan);
    let is_of_key = |subject| match subject {
        Subject::Field(index) => {
            !matches!(layout.fields()[index].source(), FieldSource::CellPart(_))
        }
        Subject::Key | Subject::Table => true,
        Subject::Written => false,
    };
    let conditions = Conditions::of(query, layout)?.logic;
    let reads_every_cell = layout.families().is_empty() && layout.reads_column(&[], &[]);
    if reads_every_cell
        || !plan.is_repeatable
        || !conditions.leaves().all(|it| is_of_key(it.subject))
    {
        return Ok(());
    }
    let every_cell = Arc::new(CellSelection {
        format: CellKeyFormat {
            has_family: true,
            has_timestamp: false,
        },
        qualifiers: RangeSet::all(),
        since: None,
        is_backdated: false,
    });
    let mut last_key = Vec::new();
    for (lane, selection) in plan.lanes.iter().zip(&source.selections) {
        let selection = Selection {
            families: Arc::default(),
            cells: Some(every_cell.clone()),
            ..selection.clone()
        };
        let mut rest = Some(KeyRange::all());
        while let Some(window) = rest.and_then(|rest| selection.ranges.hull_within(&rest)) {
            let batch = (writer.table.backend.read(&selection, Read::of_keys(window))).await?;
            for row in &batch.rows {
                let cell = CellRow::of(row);
                if cell.key != last_key
                    && !layout.reads_column(cell.family, cell.qualifier)
                    && layout.is_valid_key(cell.key)
                    && plan.keeps(lane, row)
                {
                    last_key = cell.key.to_vec();
                    report.unseen += 1;
                    (report.first_unseen).get_or_insert_with(|| escape_bytes(cell.key));
                }
            }
            rest = batch.rest;
        }
    }
    Ok(())
}
