//! Follows a plan's access path: finds where the next matches can lie, and reads only there.

use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::plan::AccessPath;
use hbpage_model::raw::{Filter, KeyRange, Logic, Projection, RangeSet};
use hbpage_store::backend::{Backend, Batch, Read, Selection};

use super::seek::Seeker;

/// How many changed keys are looked up at a time.
const CHANGED_KEYS: usize = 512;

/// Up to `rest`, a window holds no match outside `ranges`.
pub(crate) struct Narrowed {
    pub ranges: RangeSet,
    pub rest: Option<KeyRange>,
}

/// `None` if the read's window is best scanned as it is.
pub(crate) async fn narrow(
    path: &AccessPath,
    seeker: &Seeker,
    backend: &dyn Backend,
    selection: &Selection,
    read: &Read,
) -> Result<Option<Narrowed>> {
    match path {
        AccessPath::Scan => Ok(None),
        AccessPath::Seek(seek) => seeker.next_prefix(backend, selection, seek, read).await,
        AccessPath::WrittenSince(since) => {
            (written_keys(backend, selection, read, *since).await).map(Some)
        }
    }
}

/// The next keys that have a cell written since then. A scan with a time range would show
/// only those cells, so it can neither test the others nor give whole rows.
async fn written_keys(
    backend: &dyn Backend,
    selection: &Selection,
    read: &Read,
    since: i64,
) -> Result<Narrowed> {
    let filter = Filter {
        cells: Logic::TRUE,
        custom: Vec::new(),
        ..Filter::clone(&selection.filter)
    };
    let selection = Selection {
        filter: Arc::new(filter),
        ..selection.clone()
    };
    let read = Read {
        projection: Projection::Keys,
        since: Some(since),
        limit: read.limit.min(CHANGED_KEYS),
        ..read.clone()
    };
    let keys = backend.read(&selection, read).await?;
    Ok(Narrowed {
        ranges: keys
            .rows
            .iter()
            .map(|row| KeyRange::point(row.key()))
            .collect(),
        rest: keys.rest,
    })
}

pub(crate) async fn read_narrowed(
    backend: &dyn Backend,
    selection: &Selection,
    read: Read,
    narrowed: Narrowed,
) -> Result<Batch> {
    let selection = Selection {
        ranges: Arc::new(selection.ranges.intersect(&narrowed.ranges)),
        ..selection.clone()
    };
    let mut batch = Batch::default();
    if !selection.ranges.overlapping(&read.window).is_empty() {
        batch = backend.read(&selection, read).await?;
    }
    let unfinished = batch
        .rest
        .take()
        .filter(|rest| !selection.ranges.overlapping(rest).is_empty());
    Ok(Batch {
        rest: unfinished.or(narrowed.rest),
        ..batch
    })
}
