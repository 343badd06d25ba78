//! Counts rows, and passes them, keeping nothing.

use std::sync::Arc;

use hbpage_model::plan::Lane;
use hbpage_model::{Error, ErrorKind, Result};

use crate::scan::{Gap, Merge, Pace, Run, Source, Span, Stop, Sweep, Wanted, fold};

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
