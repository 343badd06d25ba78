//! How many rows lie in a part of the query's order.

pub(crate) mod map;
pub(crate) mod tally;

pub use map::MapCache;

use std::sync::Arc;

use crate::rank::map::Segments;
use crate::rank::tally::Tally;
use crate::scan::{Gap, Merge, Pace, Run, Source, Span, Stop, Wanted, fold};
use crate::sort::position;
use hbpage_model::Result;
use hbpage_model::plan::{Lane, Sort};

/// The rows that a walk in key order has passed when it stands at `gap`. Segments that lie wholly
/// behind it and are counted need no read.
pub(crate) async fn in_key_order(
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
pub(crate) async fn sorted(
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
