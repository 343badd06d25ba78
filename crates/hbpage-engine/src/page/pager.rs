//! Answers one request for a page or a count.

use std::sync::{Arc, OnceLock};

use hbpage_model::{Error, LiveRegion, Query, Result, Row};
use tokio::sync::OnceCell;

use super::cursor::{Cursor, Cursors};
use super::walk::{self, Walk, Walked};
use super::{At, Count, Page, PageRequest, Total};
use crate::rank::map::{MapCache, Segments};
use crate::rank::tally::{self, Passed, Tally, out_of_budget};
use crate::rank::{self, Ranks};
use crate::scan::{Gap, Source};
use crate::sort;

/// Up to this many rows before a page are read with it and dropped, which saves a round trip.
const MAX_DROPPED_ROWS: u64 = 64;
/// A page within this many bookmarks of the start is quicker to reach than a map is to check.
const SHALLOW_STRIDES: u64 = 4;

pub struct Pager<'m> {
    source: Arc<Source>,
    maps: &'m MapCache,
    query: &'m Query,
    cursors: Cursors,
    reverse: bool,
    /// The page map, once one has been needed.
    ranks: OnceCell<Option<Box<dyn Ranks>>>,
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
            source: Arc::new(source),
            maps,
            query,
            reverse: query.reverse,
            ranks: OnceCell::new(),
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
        self.report(async { self.rows_passed(cursor.gap(&self.source).await?).await })
            .await
    }

    /// Asks what the query's index or page map may have wrong, and counts nothing. It also gives the
    /// reason if the index cannot be used at all.
    pub async fn live_regions(&self) -> Result<(Vec<LiveRegion>, Option<&'static str>)> {
        let checking = async {
            if !self.source.indexed.check(&self.source).await
                && let Some(ranks) = self.ranks(false).await
            {
                ranks.check().await?;
            }
            let freshness = self.source.freshness();
            Ok((freshness.take_live(), freshness.passed_over.get().copied()))
        };
        self.source.unless_stalled(checking).await
    }

    async fn report(&self, tally: impl Future<Output = Result<Tally>>) -> Result<Count> {
        let counting = async {
            self.source.ensure_table_if_unread().await?;
            tally.await
        };
        let Tally { rows, exact } = self.source.unless_stalled(counting).await?;
        // A narrower query could find out when, and so where, another user's rows are written.
        let is_secret = self.query.is_scoped() && self.query.asks_more_than_scope();
        let version = self.source.freshness().version.get().copied().flatten();
        Ok(Count {
            rows,
            exact,
            version: version.filter(|_| !is_secret),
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
                    && self.source.max_age.is_none()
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
        if let Some(Some(ranks)) = self.ranks.get()
            && self.source.plan.sort.is_none()
            && let Some(walked) = ranks.page(offset, size, self.reverse).await?
        {
            return numbered(self.page_of(walked, false), offset);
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
        let mut passed = Passed::none(self.reverse);
        if offset > SHALLOW_STRIDES * self.maps.stride
            && let Some(ranks) = self.ranks(self.wants_total).await
        {
            if let Some(walked) = ranks.page(offset, size, self.reverse).await? {
                return numbered(self.page_of(walked, false), offset);
            }
            passed = ranks.approach(offset, self.reverse).await?;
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

    /// Only the first call chooses. A jump that `wants_total` gets a map even if none may be kept.
    async fn ranks(&self, wants_total: bool) -> Option<&dyn Ranks> {
        let choose = || rank::choose(&self.source, self.maps, wants_total);
        self.ranks.get_or_init(choose).await.as_deref()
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
        if let Some(rows) = known {
            return Ok(Tally { rows, exact: true });
        }
        if let Some(ranks) = self.ranks(false).await {
            return ranks.total().await;
        }
        let (tally, end) = tally::count(&self.source).await?;
        self.end.get_or_init(|| end);
        Ok(tally)
    }

    async fn rows_passed(&self, gap: Gap) -> Result<Tally> {
        let (source, reverse) = (&self.source, self.reverse);
        if let Some(by) = &source.plan.sort {
            return tally::passed_in_sort(source, by, gap, reverse).await;
        }
        match self.ranks(false).await {
            Some(ranks) => ranks.rows_passed(gap, reverse).await,
            None => tally::passed_in_key_order(source, &Segments::unknown(), gap, reverse).await,
        }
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
