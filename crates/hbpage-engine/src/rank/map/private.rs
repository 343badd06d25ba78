//! One request's use of its query's private page map.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use hbpage_model::Result;

use super::cache::{MapCache, MapGuard, MapSlot};
use super::segments::Segments;
use crate::rank::Ranks;
use crate::rank::tally::{self, Passed, Tally, out_of_budget};
use crate::scan::{Gap, Source};

/// A page this near the start does without a map that stays busy, as it does during a long count.
const UNQUEUED_ROWS: u64 = 10_000;
const UNQUEUED_PATIENCE: Duration = Duration::from_millis(50);

pub(crate) struct PrivateMap {
    source: Arc<Source>,
    slot: Arc<MapSlot>,
    is_kept: bool,
    /// Whether the request will ask for the total after its page.
    wants_total: bool,
}

impl PrivateMap {
    /// The map that outlives the request, if its `max_age` allows one. Otherwise, if a jump
    /// `wants_total`, a map for this request alone, which spares counting the passed rows twice.
    pub async fn open(source: &Arc<Source>, maps: &MapCache, wants_total: bool) -> Option<Self> {
        // Counts made through an index are not kept: it listed its keys before the map's token was issued.
        let is_kept = source.max_age.is_some() && source.indexed.keys(source).await.is_none();
        let slot = match is_kept {
            true => maps.kept_slot(source),
            false => wants_total.then(|| maps.transient_slot())?,
        };
        Some(Self {
            source: source.clone(),
            slot,
            is_kept,
            wants_total,
        })
    }

    /// Returns `None` if another request still holds the map at `until`.
    async fn lock(&self, until: Option<Instant>) -> Result<Option<MapGuard<'_>>> {
        let mut guard = self.slot.lock(&self.source, until).await?;
        if let Some(as_of) =
            (guard.as_mut().filter(|_| self.is_kept)).and_then(|it| it.map().as_of())
        {
            self.source.freshness().as_of.get_or_init(|| as_of);
        }
        Ok(guard)
    }

    /// The segments, counted as far as the budget allows. Returns `None` if another request holds the
    /// map for half the budget, which leaves the other half for reading rows.
    pub async fn counted_segments(&self) -> Result<Option<Arc<Segments>>> {
        let Some(mut guard) = self.lock(self.source.halfway()).await? else {
            return Ok(None);
        };
        let total = guard.map().total(&self.source).await;
        let segments = guard.map().segments();
        guard.release().await;
        total.map(|_| Some(segments))
    }
}

impl Ranks for PrivateMap {
    fn total(&self) -> BoxFuture<'_, Result<Tally>> {
        Box::pin(async {
            if let Some(mut guard) = self.lock(self.source.deadline).await? {
                let total = guard.map().total(&self.source).await;
                self.source
                    .freshness()
                    .version
                    .get_or_init(|| guard.map().version());
                guard.release().await;
                return total;
            }
            // The budget went on waiting for the map, so a lower bound must do.
            match self.slot.rows_known_to_holder() {
                Some(0) => Ok(tally::count(&self.source).await?.0),
                known => Ok(Tally {
                    rows: known.unwrap_or(0),
                    exact: false,
                }),
            }
        })
    }

    fn approach(&self, offset: u64, reverse: bool) -> BoxFuture<'_, Result<Passed>> {
        Box::pin(async move {
            let needs_map = self.wants_total || offset > UNQUEUED_ROWS;
            let until = match needs_map {
                true => self.source.deadline,
                false => Some(Instant::now() + UNQUEUED_PATIENCE),
            };
            let Some(mut guard) = self.lock(until).await? else {
                return (!needs_map)
                    .then(|| Passed::none(reverse))
                    .ok_or_else(out_of_budget);
            };
            let map = guard.map();
            let total = map.known_total().filter(|total| reverse && offset < *total);
            let bookmark = match total {
                Some(total) => map.bookmark(&self.source, false, total - offset).await,
                None => map.bookmark(&self.source, reverse, offset).await,
            };
            guard.release().await;
            match total {
                Some(total) => tally::pass_from_end(&self.source, bookmark?, total, offset).await,
                None => bookmark,
            }
        })
    }

    fn rows_passed(&self, gap: Gap, reverse: bool) -> BoxFuture<'_, Result<Tally>> {
        Box::pin(async move {
            let mut segments = Arc::new(Segments::unknown());
            if let Some(mut guard) = self.lock(self.source.halfway()).await? {
                segments = guard.map().segments();
                guard.release().await;
            }
            tally::passed_in_key_order(&self.source, &segments, gap, reverse).await
        })
    }

    fn check(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { self.lock(self.source.deadline).await.map(drop) })
    }
}
