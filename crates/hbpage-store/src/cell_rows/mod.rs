//! Reads cells as rows, on either store.
//!
//! A window of [cell keys](hbpage_model::raw::cell_key) is read as a few scans that a store understands:
//! the rest of one row's columns, then whole rows, then the first columns of another. A scan is left
//! as soon as the read has enough, so no row is ever held whole. No store reads columns backward,
//! so a reversed read steps back by forward ones.

mod collector;
mod scan;

use futures_util::future::BoxFuture;

use crate::backend::{Backend, Batch, Read, Selection};
use crate::step_back::last_keys;
use hbpage_model::Result;
use hbpage_model::raw::cell_key::CellSelection;
use hbpage_model::raw::{KeyRange, successor};

pub(super) use collector::Collector;
pub(super) use scan::CellScan;

/// A store that can hand over cells one by one.
pub(super) trait CellStore: Backend {
    /// Feeds the scan's cells to the collector in order, until it is full or they end. Extra cells
    /// do no harm. Stopping early is allowed once the collector has advanced.
    fn scan_cells<'a>(
        &'a self,
        selection: &'a Selection,
        scan: CellScan,
        read: &'a Read,
        collector: Collector,
    ) -> BoxFuture<'a, Result<Collector>>;
}

pub(super) async fn read(
    store: &impl CellStore,
    selection: &Selection,
    cells: &CellSelection,
    read: Read,
) -> Result<Batch> {
    if !read.reverse {
        return forward(store, selection, cells, read).await;
    }
    let (mut keys, mut rest, _) = last_keys(store, selection, &read).await?;
    // Read these keys forward. If they exceed the read's size, try again with the upper half.
    while let Some(lowest) = keys.last() {
        let window = KeyRange::new(lowest.clone(), Some(successor(&keys[0])));
        let span = Read {
            window,
            reverse: false,
            limit: usize::MAX,
            deadline: None,
            ..read.clone()
        };
        let mut batch = forward(store, selection, cells, span).await?;
        if batch.rest.is_none() || keys.len() == 1 {
            batch.rows.reverse();
            return Ok(Batch { rest, ..batch });
        }
        keys.truncate(keys.len().div_ceil(2));
        rest = keys.last().and_then(|key| read.window.past(key, true));
    }
    Ok(Batch {
        rest,
        ..Batch::default()
    })
}

async fn forward(
    store: &impl CellStore,
    selection: &Selection,
    cells: &CellSelection,
    mut read: Read,
) -> Result<Batch> {
    let mut collector = Collector::new(selection, &read);
    let first_scan = |rest| CellScan::first_in(selection, cells, &rest);
    while let Some(scan) = collector.rest().and_then(first_scan) {
        collector.begin(&scan);
        if scan.is_empty() {
            collector.reach_end();
            continue;
        }
        collector = store.scan_cells(selection, scan, &read, collector).await?;
        read.skip = 0;
        if collector.is_full() || read.is_late() {
            return Ok(collector.into_batch());
        }
    }
    Ok(Batch {
        rest: None,
        ..collector.into_batch()
    })
}
