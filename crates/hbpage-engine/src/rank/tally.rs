//! Counts and passes rows by reading them.

use std::sync::Arc;

use hbpage_model::plan::{Lane, Sort};
use hbpage_model::{Error, ErrorKind, Result};

use super::map::Segments;
use crate::scan::{Gap, Merge, Pace, Run, Source, Span, Stop, Sweep, Wanted, fold};
use crate::sort::position;

/// Passing fewer rows than this on the server is not worth reading the last piece twice.
const MIN_COARSE_ROWS: u64 = 50_000;

/// A number of rows, or a lower bound of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub rows: u64,
    pub exact: bool,
}

pub(crate) fn out_of_budget() -> Error {
    let remedy = "raise the budget, narrow the query, walk by cursor, or set `max_age` so that the next try goes on from here";
    Error::new(
        ErrorKind::Budget,
        format!("the budget ran out before that page was found: {remedy}"),
    )
}

/// How many rows match, and the gap after the last of them.
pub(crate) async fn count(source: &Arc<Source>) -> Result<(Tally, Gap)> {
    let (mut rows, mut end) = (0, Gap::Start);
    let count = |_: &Source, lane: &Lane, run: Run| {
        let end = match run.rows.last() {
            Some(last) => Gap::past(lane, last.key(), false),
            None if run.skipped > 0 => Gap::End,
            None => Gap::Start,
        };
        Ok((run.len(), end))
    };
    let add = |(more, last): (u64, Gap)| {
        rows += more;
        if last > end {
            end = last;
        }
    };
    let exact = fold(source, Wanted::Number, count, add).await?;
    Ok((Tally { rows, exact }, end))
}

/// Where a walk stands, and how many rows it has passed.
pub(crate) struct Passed {
    pub gap: Gap,
    pub rows: u64,
}

impl Passed {
    pub fn none(reverse: bool) -> Self {
        let gap = Gap::origin(reverse);
        Self { gap, rows: 0 }
    }
}

/// Passes the last `offset` of `total` rows. HBase's reversed scans are slow, so it goes forward
/// from a bookmark that lies before them.
pub(crate) async fn pass_from_end(
    source: &Arc<Source>,
    bookmark: Passed,
    total: u64,
    offset: u64,
) -> Result<Passed> {
    let rows = offset.min(total);
    let Passed { gap, .. } = pass(source, bookmark, false, total - rows).await?;
    Ok(Passed { gap, rows })
}

/// Walks on from `from` until `rows` rows in all are passed, or there are no more.
pub(crate) async fn pass(
    source: &Arc<Source>,
    mut from: Passed,
    reverse: bool,
    rows: u64,
) -> Result<Passed> {
    if source.plan.lanes.len() == 1 && source.can_skip(0) && rows - from.rows >= MIN_COARSE_ROWS {
        from = pass_coarsely(source, from, reverse, rows).await?;
    }
    let left = rows - from.rows;
    let mut merge = Merge::new(
        source,
        &Span::ahead_of(from.gap.clone(), reverse),
        Pace::passing(reverse, left, source),
    );
    let stop = merge.take(left, |entry| {
        from.rows += 1;
        if from.rows == rows {
            from.gap = entry.position().past(reverse);
        }
    });
    match stop.await? {
        Stop::Enough => Ok(from),
        Stop::End => Ok(Passed {
            gap: Gap::origin(!reverse),
            ..from
        }),
        Stop::Late(_) => Err(out_of_budget()),
    }
}

/// Passes whole pieces, perhaps on the server. It stops short of the one that holds the goal if
/// some of its rows were not sent.
async fn pass_coarsely(
    source: &Arc<Source>,
    mut from: Passed,
    reverse: bool,
    rows: u64,
) -> Result<Passed> {
    let Some(window) = Span::ahead_of(from.gap.clone(), reverse).window(&source.plan.lanes[0])
    else {
        return Ok(from);
    };
    let mut sweep = Sweep::new(
        source,
        0,
        window,
        Pace::long(reverse, source.jobs, 1).keys().skipping(),
    );
    while from.rows < rows
        && let Some(run) = source
            .in_time(sweep.next(rows - from.rows))
            .await?
            .ok_or_else(out_of_budget)?
    {
        let left = rows - from.rows;
        if run.len() > left {
            if run.skipped == 0 {
                let goal = run.rows[left as usize - 1].key();
                let gap = Gap::past(&source.plan.lanes[0], goal, reverse);
                from = Passed { gap, rows };
            }
            break;
        }
        from = Passed {
            gap: sweep.frontier().unwrap_or(Gap::origin(!reverse)),
            rows: from.rows + run.len(),
        };
        if source.is_late() {
            return Err(out_of_budget());
        }
    }
    Ok(from)
}

/// The rows that a walk in key order has passed when it stands at `gap`. Segments that lie wholly
/// behind it and are counted need no read.
pub(crate) async fn passed_in_key_order(
    source: &Arc<Source>,
    segments: &Segments,
    gap: Gap,
    reverse: bool,
) -> Result<Tally> {
    let behind = Span::ahead_of(gap, !reverse);
    let (mut rows, mut unread) = (0, Vec::<Span>::new());
    for (index, segment) in segments.iter().enumerate() {
        let (low, high) = (segments.edge(index), segments.edge(index + 1));
        let part = (low.max(&behind.low), high.min(&behind.high));
        match (segment.exact(), unread.last_mut()) {
            _ if part.0 >= part.1 => {}
            (Some(counted), _) if part == (low, high) => rows += counted.rows,
            (_, Some(last)) if last.high == *part.0 => last.high = part.1.clone(),
            _ => unread.push(Span {
                low: part.0.clone(),
                high: part.1.clone(),
            }),
        }
    }
    for (turn, span) in unread.iter().enumerate() {
        let pace = Pace::long(false, source.jobs, source.plan.lanes.len()).keys();
        let mut merge = Merge::new(source, span, pace);
        if turn > 0 && source.is_late() || merge.take(u64::MAX, |_| rows += 1).await? != Stop::End {
            return Ok(Tally { rows, exact: false });
        }
    }
    Ok(Tally { rows, exact: true })
}

/// The same under a sort, where any row may lie behind `gap`, so all are read.
pub(crate) async fn passed_in_sort(
    source: &Arc<Source>,
    sort: &Sort,
    gap: Gap,
    reverse: bool,
) -> Result<Tally> {
    let (sort, mut rows) = (sort.clone(), 0);
    let count = move |source: &Source, lane: &Lane, run: Run| {
        let mut buffer = Vec::new();
        let is_behind =
            |row: &&_| !position(source, &sort, lane, row, &mut buffer).is_ahead_of(&gap, reverse);
        Ok(run.rows.iter().filter(is_behind).count() as u64)
    };
    let wanted = Wanted::Cells(source.plan.sorted_by());
    let exact = fold(source, wanted, count, |more| rows += more).await?;
    Ok(Tally { rows, exact })
}
