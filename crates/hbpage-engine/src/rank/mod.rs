//! Finds how many rows a query has, and where the row with a given number lies: from a page map if
//! there is one, and otherwise by reading keys.

pub(crate) mod map;
pub(crate) mod tally;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use hbpage_model::Result;

use crate::index::read::SharedMap;
use crate::page::walk::Walked;
use crate::scan::{Gap, Source};
use map::PrivateMap;
use tally::{Passed, Tally};

pub use map::MapCache;

/// Stored counts of a query's rows, in key order.
pub(crate) trait Ranks: Send + Sync {
    fn total(&self) -> BoxFuture<'_, Result<Tally>>;

    /// A place that a walk reaches within `offset` rows, as near to that as is known.
    fn approach(&self, offset: u64, reverse: bool) -> BoxFuture<'_, Result<Passed>>;

    /// How many rows a walk has passed when it stands at `gap`.
    fn rows_passed(&self, gap: Gap, reverse: bool) -> BoxFuture<'_, Result<Tally>>;

    /// The page after `offset` rows, if there is a quicker way to it than to approach and walk.
    fn page(
        &self,
        _offset: u64,
        _size: u64,
        _reverse: bool,
    ) -> BoxFuture<'_, Result<Option<Walked>>> {
        Box::pin(async { Ok(None) })
    }

    /// Makes sure that the store has been asked what has changed.
    fn check(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// The shared page map if it serves the query, and otherwise [the private one](PrivateMap::open).
pub(crate) async fn choose(
    source: &Arc<Source>,
    maps: &MapCache,
    wants_total: bool,
) -> Option<Box<dyn Ranks>> {
    match SharedMap::open(source, maps).await {
        Some(shared) => Some(Box::new(shared)),
        None => Some(Box::new(PrivateMap::open(source, maps, wants_total).await?)),
    }
}
