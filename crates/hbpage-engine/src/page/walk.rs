//! The rows of one page, and the gaps around them.

use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::raw::StoredRow;

use crate::scan::{Gap, Merge, Pace, Source, Span, Stop};

/// The `size` rows that lie `passing` rows beyond `from`.
#[derive(Clone)]
pub(crate) struct Walk {
    pub from: Gap,
    pub reverse: bool,
    pub passing: u64,
    pub size: u64,
}

/// All in the direction of the walk.
pub(crate) struct Walked {
    pub rows: Vec<StoredRow>,
    /// The gap after the rows that were passed.
    pub began: Gap,
    /// The gap before the first row, if there is one.
    pub first: Option<Gap>,
    /// Where to go on, or `None` if no row lies there.
    pub onward: Option<Gap>,
    /// Whether the budget cut the walk short.
    pub partial: bool,
}

/// Reads the passed rows along with the page, so there should be few.
pub(crate) async fn in_key_order(source: &Arc<Source>, walk: Walk) -> Result<Walked> {
    let Walk { from, reverse, .. } = walk;
    // One more row than the page holds proves that there is a further page.
    let wanted = walk.passing + walk.size + 1;
    let pace = Pace::page(reverse, wanted as usize, source.plan.lanes.len())
        .fetching(source.plan.shown.clone());
    let mut merge = Merge::new(source, &Span::ahead_of(from.clone(), reverse), pace);
    let mut found = Vec::with_capacity(wanted as usize);
    let stop = merge.take(wanted, |entry| found.push(entry)).await?;

    let partial = matches!(stop, Stop::Late(_));
    let onward = match stop {
        Stop::Enough => (found.pop().and(found.last())).map(|last| last.position().past(reverse)),
        Stop::End => None,
        Stop::Late(gap) => Some(gap),
    };
    let last_passed = found
        .drain(..found.len().min(walk.passing as usize))
        .next_back();
    Ok(Walked {
        began: last_passed.map_or(from, |entry| entry.position().past(reverse)),
        first: found.first().map(|first| first.position().past(!reverse)),
        rows: found.into_iter().map(|entry| entry.row).collect(),
        onward,
        partial,
    })
}
