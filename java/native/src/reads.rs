//! The ways to read a query.

use std::path::PathBuf;
use std::sync::Mutex;

use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage::binding::ExportChoices;
use hbpage::diff::Diff;
use hbpage::{At, Columns, PageRequest, Progress, Query, QueryOptions, SummaryRequest, export};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::Result;
use crate::answer::{Answer, heading};
use crate::caller::Caller;
use crate::objects::{self, Contents, Object};
use crate::streams::Stream;

/// How many rows of a diff go to Java at once, at most.
const DIFF_BATCH: usize = 1024;

#[derive(Deserialize)]
pub struct Read {
    table: usize,
    options: QueryOptions,
    misfit_columns: bool,
    /// The numbers of a store and its table, if only the differences from that are wanted.
    old: Option<(i64, usize)>,
    what: What,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum What {
    Page(Place, usize, bool),
    Count,
    Explain,
    Parts(usize),
    Summary(Grouping),
    Rows,
    /// With no file, it opens a stream of bytes.
    Export(Option<PathBuf>, ExportChoices),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    First,
    Cursor(String),
    Number(u64),
    Offset(u64),
    Last,
    Tail,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Grouping {
    by: Vec<String>,
    sum: Vec<String>,
    min: Vec<String>,
    max: Vec<String>,
    avg: Vec<String>,
    top: Option<usize>,
}

impl Read {
    pub fn run(self: Box<Self>, caller: &mut Caller<'_, '_>, object: &Object) -> Result<Answer> {
        let progress = Progress::default();
        let answer = caller.wait(object, || self.answer(object, &progress))?;
        caller.log_warnings(&progress);
        Ok(answer)
    }

    async fn answer(self: Box<Self>, object: &Object, progress: &Progress) -> Result<Answer> {
        let (table, misfit_columns) = (object.table(self.table)?, self.misfit_columns);
        // A list, a number or a stream cannot say that some rows were withheld.
        let query = Query::with_options(self.options).fail_on_withheld(true);
        let query = query.progress(progress.clone());
        let diff = match self.old {
            Some((store, number)) => {
                Some(table.diff(&objects::find(store)?.table(number)?, &query)?)
            }
            None => None,
        };
        let keep = |stream| object.adopt(Contents::Stream(Mutex::new(stream)));
        let columns = || -> hbpage::Result<Columns> {
            (diff.as_ref()).map_or_else(|| table.columns(&query), |it| Ok(it.columns().clone()))
        };
        Ok(match self.what {
            What::Page(place, size, total) => {
                let request = PageRequest::new(place.into()).size(size).total(total);
                let page = table.page(&query, request).await?;
                let of_first = page.rows.first().map(|row| Ok(row.columns().clone()));
                let columns = of_first.unwrap_or_else(columns)?;
                let heading = heading(&columns, misfit_columns);
                let total = page.total.map(|it| (it.rows, it.pages, it.exact));
                let place = (page.next, page.prev, page.offset, page.partial);
                let mut answer = Answer::new((heading, place, total, page.synced));
                (page.rows.iter()).try_for_each(|row| answer.add_row(row, misfit_columns))?;
                answer
            }
            What::Count => Answer::new(table.count(&query).await?),
            What::Explain => Answer::new(table.explain_live(&query).await?.to_string()),
            What::Parts(count) => {
                let parts = table.parts(&query, Some(count)).await?;
                Answer::new(Vec::from_iter(parts.iter().map(ToString::to_string)))
            }
            What::Summary(grouping) => {
                let mut summary = table.summary(&query, &grouping.into()).await?;
                let groups = std::mem::take(&mut summary.groups);
                let columns = summary.columns().iter();
                let heading = Vec::from_iter(columns.flat_map(|it| [&it.name, it.kind.as_str()]));
                let mut answer = Answer::new((heading, &summary));
                (groups.iter().flat_map(|it| it.values())).for_each(|value| answer.add(value));
                answer
            }
            What::Rows => {
                let columns = columns()?;
                let batches = match &diff {
                    Some(diff) => diff
                        .rows()
                        .try_ready_chunks(DIFF_BATCH)
                        .map_err(|it| it.1)
                        .boxed(),
                    None => stream::try_unfold(table.rows(&query)?, async |mut rows| {
                        Ok(rows.next_batch().await?.map(|batch| (batch, rows)))
                    })
                    .boxed(),
                };
                let id = keep(Stream::of_rows(batches, misfit_columns, progress))?;
                Answer::new((heading(&columns, misfit_columns), id))
            }
            What::Export(file, choices) => {
                let options = choices.options()?.misfit_columns(misfit_columns);
                let Some(file) = file else {
                    let chunks = match &diff {
                        Some(diff) => diff.export_stream(&options)?,
                        None => table.export_stream(&query, &options)?,
                    };
                    return keep(Stream::of_bytes(chunks, diff, progress)).map(Answer::new);
                };
                let done = match &diff {
                    Some(diff) => diff.export(file, &options).await?,
                    None => table.export(&query, file, &options).await?,
                };
                Answer::new(report(&done, diff.as_ref()))
            }
        })
    }
}

/// What `Export.java` holds.
pub fn report(done: &export::Summary, diff: Option<&Diff>) -> Json {
    let changes = diff.map(Diff::counts).unwrap_or_default();
    json!({
        "rows": done.rows, "bytes": done.bytes, "resumed_rows": done.resumed_rows,
        "misfits": done.misfits, "first_misfit": done.first_misfit, "withheld": done.withheld,
        "changes": {"added": changes.added, "changed": changes.changed, "removed": changes.removed},
    })
}

impl From<Place> for At {
    fn from(place: Place) -> Self {
        match place {
            Place::First => Self::First,
            Place::Cursor(cursor) => Self::Cursor(cursor),
            Place::Number(number) => Self::Number(number),
            Place::Offset(offset) => Self::Offset(offset),
            Place::Last => Self::Last,
            Place::Tail => Self::Tail,
        }
    }
}

impl From<Grouping> for SummaryRequest {
    fn from(it: Grouping) -> Self {
        let [by, sum, min, max, avg] =
            [it.by, it.sum, it.min, it.max, it.avg].map(|it| it.join(","));
        let request = Self::new().by(by).sum(sum).min(min).max(max).avg(avg);
        it.top.into_iter().fold(request, Self::top)
    }
}
