//! Answers one request for a page or a count.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hbpage_model::{Error, LiveRegion, Query, Result, Row};
use tokio::sync::OnceCell;

use super::cursor::{Cursor, Cursors};
use super::walk::{self, Walk, Walked};
use super::{At, Count, Page, PageRequest, Total};
use crate::index::read::SharedMap;
use crate::rank::map::{MapCache, MapGuard, MapSlot, Segments};
use crate::rank::tally::{self, Passed, Tally, out_of_budget};
use crate::scan::{Gap, Source};
use crate::{rank, sort};

/// Up to this many rows before a page are read with it and dropped, which saves a round trip.
const MAX_DROPPED_ROWS: u64 = 64;
/// A page within this many bookmarks of the start is quicker to reach than a map is to check.
const SHALLOW_STRIDES: u64 = 4;
/// A page this near the start does without a map that stays busy, as it does during a long count.
const UNQUEUED_ROWS: u64 = 10_000;
const UNQUEUED_PATIENCE: Duration = Duration::from_millis(50);

pub struct Pager<'m> {
    source: Arc<Source>,
    maps: &'m MapCache,
    query: &'m Query,
    cursors: Cursors,
    reverse: bool,
    /// Set if the query may use a page map that outlives it.
    max_age: Option<Duration>,
    arrived: Instant,
    slot: OnceLock<Arc<MapSlot>>,
    shared_map: OnceCell<Option<SharedMap>>,
    /// The gap after the last row that a count met.
    end: OnceLock<Gap>,
    /// How many rows a sort met on its way, which spares a count.
    swept_rows: OnceLock<u64>,
    /// Whether a count is still to come.
    wants_total: bool,
}

impl<'m> Pager<'m> {
    pub fn new(source: Source, maps: &'m MapCache, query: &'m Query) -> Self {
        Self {
            cursors: Cursors::new(&source.plan, query.reverse),
            max_age: source.max_age,
            source: Arc::new(source),
            maps,
            query,
            reverse: query.reverse,
            arrived: Instant::now(),
            slot: OnceLock::new(),
            shared_map: OnceCell::new(),
            end: OnceLock::new(),
            swept_rows: OnceLock::new(),
            wants_total: false,
        }
    }

    pub async fn count(&self) -> Result<Count> {
        self.report(self.tally()).await
    }

    pub async fn count_before(&self, cursor: &str) -> Result<Count> {
        let cursor = self.cursors.read(cursor)?;
        self.report(async { self.rank(cursor.gap(&self.source).await?).await })
            .await
    }

    /// Asks what the query's index or page map may have wrong, and counts nothing.
    pub async fn live_regions(&self) -> Result<Vec<LiveRegion>> {
        let checking = async {
            if !self.source.indexed.check(&self.source).await
                && let Some(max_age) = self.max_age
                && self.shared_map().await.is_none()
            {
                let (slot, until) = (self.maps.shared_slot(&self.source), self.source.deadline);
                slot.lock(&self.source, self.arrived, max_age, until)
                    .await?;
            }
            Ok(self.source.freshness().take_live())
        };
        self.source.unless_stalled(checking).await
    }

    async fn report(&self, tally: impl Future<Output = Result<Tally>>) -> Result<Count> {
        let counting = async {
            self.source.ensure_table_if_unread().await?;
            tally.await
        };
        let Tally { rows, exact } = self.source.unless_stalled(counting).await?;
        Ok(Count {
            rows,
            exact,
            withheld: self.source.progress.withheld(),
            as_of: self.source.freshness().as_of.get().copied(),
            synced: self.source.freshness().synced.get().copied(),
            stats: self.source.progress.stats(),
        })
    }

    pub async fn page(mut self, request: PageRequest) -> Result<Page> {
        self.wants_total = request.total && !matches!(request.at, At::Last);
        self.source.unless_stalled(self.find(request)).await
    }

    async fn find(&self, request: PageRequest) -> Result<Page> {
        self.source.ensure_table_if_unread().await?;
        if !(1..=PageRequest::MAX_SIZE).contains(&request.size) {
            return Err(Error::request(format!(
                "a page holds 1 to 10,000 rows, not {}; to get more, export them",
                request.size
            )));
        }
        let size = request.size as u64;
        let mut tally = None;
        let mut page = match request.at {
            At::First => Page {
                offset: Some(0),
                ..self.walk(Gap::origin(self.reverse), false, 0, size).await?
            },
            At::Tail => self.walk(Gap::origin(!self.reverse), true, 0, size).await?,
            At::Cursor(token) => {
                let cursor = self.cursors.read(&token)?;
                let gap = cursor.gap(&self.source).await?;
                self.walk(gap, cursor.to_previous, 0, size).await?
            }
            At::Number(0) => {
                return Err(Error::request(
                    "pages count from 1; for the first, ask for page 1 or offset 0",
                ));
            }
            At::Number(number) => {
                self.at_offset((number - 1).saturating_mul(size), size)
                    .await?
            }
            At::Offset(offset) => self.at_offset(offset, size).await?,
            At::Last => self.last(*tally.insert(self.tally().await?), size).await?,
        };
        if request.total {
            let end = page.offset.filter(|offset| {
                page.next.is_none()
                    && self.max_age.is_none()
                    && (*offset == 0 || !page.rows.is_empty())
            });
            let Tally { rows, exact } = match tally.or(end.map(|offset| Tally {
                rows: offset + page.rows.len() as u64,
                exact: true,
            })) {
                Some(tally) => tally,
                None => self.tally().await?,
            };
            let seen =
                page.offset.filter(|_| !page.rows.is_empty()).unwrap_or(0) + page.rows.len() as u64;
            let rows = if exact { rows } else { rows.max(seen) };
            page.total = Some(Total {
                rows,
                pages: rows.div_ceil(size),
                exact,
            });
        }
        Ok(Page {
            withheld: self.source.progress.withheld(),
            as_of: self.source.freshness().as_of.get().copied(),
            synced: self.source.freshness().synced.get().copied(),
            stats: self.source.progress.stats(),
            ..page
        })
    }

    async fn last(&self, Tally { rows, exact }: Tally, size: u64) -> Result<Page> {
        if !exact {
            return Err(out_of_budget());
        }
        let offset = rows.saturating_sub(1) / size * size;
        if let Some(page) = self.page_by_shared_map(offset, size).await? {
            return Ok(page);
        }
        // Deleted rows past the last one have been passed once already, by the count.
        let is_in_key_order = !self.reverse && self.source.plan.sort.is_none();
        let end = self.end.get().filter(|_| is_in_key_order).cloned();
        let end = end.unwrap_or(Gap::origin(!self.reverse));
        let page = self.walk(end, true, 0, (rows - offset).max(1)).await?;
        numbered(Page { next: None, ..page }, offset)
    }

    async fn at_offset(&self, offset: u64, size: u64) -> Result<Page> {
        if self.source.plan.sort.is_some() {
            let page = self.walk(Gap::origin(self.reverse), false, offset, size);
            return numbered(page.await?, offset);
        }
        let from_origin = Walk {
            from: Gap::origin(self.reverse),
            reverse: self.reverse,
            passing: offset,
            size,
        };
        if let Some(walked) = self.source.indexed.walk(&self.source, &from_origin).await {
            return numbered(self.page_of(walked, false), offset);
        }
        let mut passed = Passed {
            gap: from_origin.from,
            rows: 0,
        };
        let is_deep = offset > SHALLOW_STRIDES * self.maps.stride;
        if is_deep && let Some(page) = self.page_by_shared_map(offset, size).await? {
            return Ok(page);
        } else if is_deep && let Some(near) = self.approach_by_shared_map(offset).await? {
            passed = near;
        } else if is_deep && (self.max_age.is_some() || self.wants_total) {
            // With a total to follow, even a map that is not kept spares counting these rows twice.
            let needs_map = self.wants_total || offset > UNQUEUED_ROWS;
            let until = match needs_map {
                true => self.source.deadline,
                false => Some(Instant::now() + UNQUEUED_PATIENCE),
            };
            match self.map(until).await? {
                Some(guard) => passed = self.approach_by_map(guard, offset).await?,
                None if needs_map => return Err(out_of_budget()),
                None => {}
            }
        }
        if offset - passed.rows > MAX_DROPPED_ROWS {
            passed = tally::pass(&self.source, passed, self.reverse, offset).await?;
        }
        let mut page = self
            .walk(
                passed.gap,
                false,
                (offset - passed.rows).min(MAX_DROPPED_ROWS),
                size,
            )
            .await?;
        if offset > MAX_DROPPED_ROWS && passed.rows == 0 && page.rows.is_empty() {
            page.prev = None;
        }
        numbered(page, offset)
    }

    async fn shared_map(&self) -> Option<&SharedMap> {
        let max_age = self.max_age.filter(|_| self.source.uses_indexes)?;
        let open = || SharedMap::open(&self.source, self.maps, max_age);
        self.shared_map.get_or_init(open).await.as_ref()
    }

    async fn page_by_shared_map(&self, offset: u64, size: u64) -> Result<Option<Page>> {
        let Some(map) = self
            .shared_map()
            .await
            .filter(|_| self.source.plan.sort.is_none())
        else {
            return Ok(None);
        };
        let walked = Box::pin(map.page(&self.source, offset, size, self.reverse)).await?;
        (walked.map(|walked| numbered(self.page_of(walked, false), offset))).transpose()
    }

    async fn approach_by_shared_map(&self, offset: u64) -> Result<Option<Passed>> {
        let Some(map) = self.shared_map().await else {
            return Ok(None);
        };
        if !self.reverse {
            return Ok(map.bookmark(offset).await);
        }
        let rows = map.total().saturating_sub(offset);
        let Some(bookmark) = map.bookmark(rows).await else {
            return Ok(None);
        };
        let Passed { gap, .. } = tally::pass(&self.source, bookmark, false, rows).await?;
        let rows = offset.min(map.total());
        Ok(Some(Passed { gap, rows }))
    }

    async fn approach_by_map(&self, mut guard: MapGuard<'_>, offset: u64) -> Result<Passed> {
        let total = guard.map().known_total();
        let Some(total) = total.filter(|total| self.reverse && offset < *total) else {
            let bookmark = guard
                .map()
                .bookmark(&self.source, self.reverse, offset)
                .await;
            guard.release().await;
            return bookmark;
        };
        // HBase's reversed scans are slow, so with a known total the rows are passed forward.
        let rows = total - offset;
        let bookmark = guard.map().bookmark(&self.source, false, rows).await;
        guard.release().await;
        let Passed { gap, .. } = tally::pass(&self.source, bookmark?, false, rows).await?;
        Ok(Passed { gap, rows: offset })
    }

    /// The `size` rows that lie `passing` rows beyond `from`.
    async fn walk(&self, from: Gap, to_previous: bool, passing: u64, size: u64) -> Result<Page> {
        let reverse = self.reverse != to_previous;
        let walk = Walk {
            from,
            reverse,
            passing,
            size,
        };
        let by_index = self.source.indexed.walk(&self.source, &walk).await;
        let walked = match (by_index, &self.source.plan.sort) {
            (Some(walked), _) => walked,
            (None, None) => walk::in_key_order(&self.source, walk).await?,
            (None, Some(by)) => {
                let sorting = sort::walk(&self.source, self.query, by, &walk, self.wants_total);
                let (walked, total) = sorting.await?;
                if let Some(total) = total {
                    self.swept_rows.get_or_init(|| total);
                }
                walked
            }
        };
        Ok(self.page_of(walked, to_previous))
    }

    fn page_of(&self, walked: Walked, to_previous: bool) -> Page {
        let reverse = self.reverse != to_previous;
        let Walked {
            began,
            onward,
            partial,
            ..
        } = walked;
        let back = (began != Gap::origin(reverse)).then(|| walked.first.unwrap_or(began));
        let row = |stored| Row::new(stored, self.source.plan.columns.clone());
        let mut rows: Vec<_> = walked.rows.into_iter().map(row).collect();
        if to_previous {
            rows.reverse();
        }
        let (next, prev) = if to_previous {
            (back, onward)
        } else {
            (onward, back)
        };
        let token = |gap: Option<Gap>, to_previous| {
            gap.map(|gap| self.cursors.write(&Cursor::at(gap, to_previous)))
        };
        Page {
            rows,
            next: token(next, false),
            prev: token(prev, true),
            partial,
            ..Page::default()
        }
    }

    async fn tally(&self) -> Result<Tally> {
        let mut known = self.swept_rows.get().copied();
        if known.is_none() {
            known = self.source.indexed.total(&self.source).await;
        }
        if known.is_none() {
            known = self.shared_map().await.map(SharedMap::total);
        }
        if let Some(rows) = known {
            return Ok(Tally { rows, exact: true });
        }
        if self.kept_for().await.is_none() && self.slot.get().is_none() {
            let (tally, end) = tally::count(&self.source).await?;
            self.end.get_or_init(|| end);
            return Ok(tally);
        }
        let Some(mut guard) = self.map(self.source.deadline).await? else {
            return self.tally_without_map().await;
        };
        let total = guard.map().total(&self.source).await;
        guard.release().await;
        total
    }

    /// A lower bound, for a request whose budget went on waiting for the map.
    async fn tally_without_map(&self) -> Result<Tally> {
        match self.slot.get().and_then(|slot| slot.rows_known_to_holder()) {
            Some(0) => Ok(tally::count(&self.source).await?.0),
            known => Ok(Tally {
                rows: known.unwrap_or(0),
                exact: false,
            }),
        }
    }

    async fn rank(&self, gap: Gap) -> Result<Tally> {
        if let Some(by) = &self.source.plan.sort {
            return rank::sorted(&self.source, by, gap, self.reverse).await;
        }
        let mut segments = Arc::new(Segments::unknown());
        if self.max_age.is_some()
            && let Some(mut guard) = self.map(self.source.halfway()).await?
        {
            segments = guard.map().segments();
            guard.release().await;
        }
        rank::in_key_order(&self.source, &segments, gap, self.reverse).await
    }

    /// How long a private map of this query is kept. One that is counted through an index is not:
    /// the index's keys were listed before the map's token was issued, and may lag.
    async fn kept_for(&self) -> Option<Duration> {
        let max_age = self.max_age?;
        let keys = self.source.indexed.keys(&self.source).await;
        keys.is_none().then_some(max_age)
    }

    /// `None` if another request has the map `until` then.
    async fn map(&self, until: Option<Instant>) -> Result<Option<MapGuard<'_>>> {
        let max_age = self.kept_for().await;
        let slot = self.slot.get_or_init(|| {
            if max_age.is_some() {
                self.maps.shared_slot(&self.source)
            } else {
                self.maps.private_slot()
            }
        });
        let mut guard = slot
            .lock(
                &self.source,
                self.arrived,
                max_age.unwrap_or_default(),
                until,
            )
            .await?;
        if let Some(counted_at) = guard
            .as_mut()
            .filter(|_| max_age.is_some())
            .and_then(|guard| guard.map().as_of())
        {
            self.source.freshness().as_of.get_or_init(|| counted_at);
        }
        Ok(guard)
    }
}

/// A page asked for by its place is whole, or an error.
fn numbered(page: Page, offset: u64) -> Result<Page> {
    if page.partial {
        Err(out_of_budget())
    } else {
        Ok(Page {
            offset: Some(offset),
            ..page
        })
    }
}
