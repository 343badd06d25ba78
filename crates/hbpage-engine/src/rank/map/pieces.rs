//! Counts a span of a snapshot in the pieces that its store cuts, so that no rows are built.
//!
//! The segments are far longer than a stride, and say nothing of their rows' times.

use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_model::Result;
use hbpage_model::raw::KeyRange;
use hbpage_store::backend::Read;
use tokio_util::task::AbortOnDropHandle;

use super::segments::{Contents, Segment};
use crate::scan::{Gap, Source, Span, TimedRows, uncached};

/// A jump reads the keys of one segment, so the lanes share this size. Each gets at least a few blocks.
const SEGMENT_BYTES: usize = 1 << 20;
const LEAST_PIECE_BYTES: usize = 128 << 10;

/// Segments that tile `span`. Those past `need` rows or the budget are one of unknown rows. Returns
/// `None` if the store does not say where to cut.
pub(super) async fn count_pieces(
    source: &Arc<Source>,
    span: &Span,
    reverse: bool,
    need: u64,
) -> Result<Option<Vec<Segment>>> {
    let Some(spans) = first_pieces(source, span, reverse).await? else {
        return Ok(None);
    };
    let count = |span: Span| {
        let lanes = (0..source.plan.lanes.len()).filter_map(|lane| {
            let window = span.window(&source.plan.lanes[lane])?;
            Some(AbortOnDropHandle::new(tokio::spawn(count_window(
                source.clone(),
                lane,
                window,
            ))))
        });
        let counts = try_join_all(Vec::from_iter(lanes));
        async move { Result::<_>::Ok((span, counts.await?.into_iter().sum::<Result<u64>>()?)) }
    };
    let mut counts = stream::iter(spans).map(count).buffered(source.jobs).boxed();
    let (mut segments, mut rest, mut passed) = (Vec::new(), span.clone(), 0);
    while passed < need
        && (segments.is_empty() || !source.is_late())
        && let Some((Span { low, high }, rows)) = counts.try_next().await?
    {
        match reverse {
            true => rest.high = low.clone(),
            false => rest.low = high,
        }
        // No key was looked at, so a query for an id must not borrow the count.
        let counted = TimedRows {
            rows,
            has_doubtful_key: true,
            ..TimedRows::default()
        };
        segments.push(Segment {
            start: low,
            contents: Contents::Exact(counted),
        });
        passed += rows;
    }
    segments.extend((rest.low < rest.high).then(|| Segment::unknown(rest.low)));
    if reverse {
        segments.reverse();
    }
    Ok(Some(segments))
}

/// The first pieces that a walk through `span` meets. The first lane's cuts serve for all lanes.
async fn first_pieces(source: &Source, span: &Span, reverse: bool) -> Result<Option<Vec<Span>>> {
    let lanes = &source.plan.lanes;
    let Some(window) = lanes.first().and_then(|lane| span.window(lane)) else {
        return Ok(None);
    };
    let region = source.first_region_of(&window, reverse).await?;
    let read = Read {
        reverse,
        max_bytes: (SEGMENT_BYTES / lanes.len()).max(LEAST_PIECE_BYTES),
        ..Read::of_keys(region.clone())
    };
    let Some(mut pieces) = source.cut(0, read).await? else {
        return Ok(None);
    };
    if reverse {
        pieces.reverse();
    }
    // The store may have left the last of several pieces uncut, so that waits for the next round.
    if pieces.len() <= 1 {
        pieces = Vec::from_iter(
            [region.clone()]
                .into_iter()
                .chain(window.beyond(&region, reverse)),
        );
    }
    let (near, far) = if reverse {
        (&span.high, &span.low)
    } else {
        (&span.low, &span.high)
    };
    let inner = pieces[1..]
        .iter()
        .map(|piece| Gap::entering(&lanes[0], piece, reverse));
    let mut edges = Vec::from_iter([near.clone()].into_iter().chain(inner));
    edges.extend((pieces.len() == 1).then(|| far.clone()));
    let between = |pair: &[Gap]| Span {
        low: pair[usize::from(reverse)].clone(),
        high: pair[usize::from(!reverse)].clone(),
    };
    Ok(Some(edges.windows(2).map(between).collect()))
}

async fn count_window(source: Arc<Source>, lane: usize, window: KeyRange) -> Result<u64> {
    let (mut rows, mut rest) = (0, Some(window));
    while let Some(window) = rest {
        let read = Read {
            limit: usize::MAX,
            skip: if source.can_skip(lane) { u32::MAX } else { 0 },
            ..uncached(window)
        };
        let batch = source.fetch(lane, read).await?.batch;
        (rows, rest) = (rows + batch.skipped + batch.rows.len() as u64, batch.rest);
    }
    Ok(rows)
}
