//! The shared page map: totals and ranks in the table's own order, from bookmarks that
//! `index build` stored. Where it cannot serve, the private map does, so it never warns.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join, try_join};
use hbpage_model::Result;
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, Projection, RangeSet};
use hbpage_store::changes::Listing;

use super::ranking::{Ranking, Trust};
use super::reader::MAX_LIVE_ROWS;
use super::{IndexTable, is_within, note_time, usable_state};
use crate::index::format::{Order, Placer, State, Stretch};
use crate::page::walk::Walked;
use crate::rank::Ranks;
use crate::rank::map::{MapCache, Segments, asked_ranges, selection_of};
use crate::rank::tally::{self, Passed, Tally, out_of_budget};
use crate::scan::{Gap, Merge, Pace, Source, Span, Stop, position, rows_across};

/// A sync cuts a stretch before it has this many rows, so one read of this size counts it.
const LONGEST_STRETCH: u64 = 300;
/// With more lanes than this, a stretch has too few rows in each to be worth a call.
const FEW_LANES: usize = 8;

pub(crate) struct SharedMap {
    source: Arc<Source>,
    stored: Arc<Stored>,
    ranking: Ranking,
}

/// The map as one request has read it.
struct Stored {
    table: IndexTable,
    order: Order,
    state: State,
    root: Vec<Stretch>,
    /// The places at which rows have changed since the last sync.
    changed: RangeSet,
    /// What the query's keys start with in the map, and its gaps do not.
    prefix: Vec<u8>,
}

impl SharedMap {
    /// `None` if the query is more than key ranges, or no map of its `max_age` can be read in time.
    pub async fn open(source: &Arc<Source>, maps: &MapCache) -> Option<Self> {
        let max_age = (source.max_age).filter(|age| source.uses_indexes && !age.is_zero())?;
        let table = IndexTable::new(
            source.backend.clone(),
            &source.plan.layout,
            source.progress.clone(),
        );
        if maps.lacks_shared_map(&table.name) {
            return None;
        }
        let map = Box::pin(Self::read(source, maps, table, max_age));
        source.in_time(map).await.ok().flatten().flatten()
    }

    async fn read(
        source: &Arc<Source>,
        maps: &MapCache,
        table: IndexTable,
        max_age: Duration,
    ) -> Result<Option<Self>> {
        let plan = &source.plan;
        let Some((order, ..)) = part_of_order(source).await? else {
            return Ok(None);
        };
        // The clock is read meanwhile, as the next step needs it.
        let (Ok(state), _) = join(usable_state(&table, &order, source), source.backend.now()).await
        else {
            maps.note_shared_map(&table.name, false);
            return Ok(None);
        };
        if !state.counts_for(plan) || !is_within(source, max_age, state.checked()).await {
            return Ok(None);
        }
        let selection = selection_of(source, asked_ranges(plan));
        let listing = Listing::new(plan.layout.stamps(), source.jobs, MAX_LIVE_ROWS);
        // A sync deletes the old root before it forgets an expiry, so that is read afterward.
        let expired = table.expired(&state, &selection, MAX_LIVE_ROWS).await?;
        let changes = table.lag(&state, &selection, listing, &expired);
        let (root, changes) = try_join(table.block(state.id(), &state.root), changes).await?;
        source.freshness().note_live(&changes.live);
        let changed = changes.ranges;
        let (changed, prefix) = match order {
            Order::Buckets => (changed, plan.lanes[0].prefix.clone()),
            _ => (Placer::new(&plan.layout).unsalted(&changed), Vec::new()),
        };
        let checked = state.checked();
        let stored = Arc::new(Stored {
            table,
            order,
            state,
            root,
            changed,
            prefix,
        });
        let map = Self::of_query(source.clone(), stored).await?;
        note_time(&source.freshness().as_of, map.as_ref().and(checked));
        Ok(map)
    }

    /// Counts live where the stored counts do not hold for the query. `None` if that is too much.
    async fn of_query(source: Arc<Source>, stored: Arc<Stored>) -> Result<Option<Self>> {
        let (plan, Stored { table, state, .. }) = (&source.plan, &*stored);
        let part = part_of_order(&source).await?;
        let Some((_, wanted, key_length)) = part.filter(|it| it.0.name() == stored.order.name())
        else {
            return Ok(None);
        };
        let takes_misfits = plan.layout.buckets().is_none()
            && plan.lanes[0].pushdown.is_empty()
            && plan.guard.is_idle();
        let is_uniform = |stretch: &Stretch| {
            (takes_misfits || !stretch.has_misfits)
                && key_length.is_none_or(|length| length == stretch.key_length as usize)
        };
        let trust = Trust {
            wanted: &wanted,
            changed: &stored.changed,
            is_uniform: &is_uniform,
            // With no delimiter, a longer id's keys can fill whole stretches of the query's range.
            is_foreign: &|stretch| {
                key_length
                    .is_some_and(|length| ![0, length].contains(&(stretch.key_length as usize)))
            },
        };
        let Some(ranking) = Ranking::read(table, state, stored.root.clone(), trust).await? else {
            return Ok(None);
        };
        let count = |range| count_rows(&source, span_of(&stored.prefix, &range)).boxed();
        let ranking = ranking.count_live(count).await?;
        Ok(ranking.map(|ranking| Self {
            source,
            stored,
            ranking,
        }))
    }

    pub fn rows(&self) -> u64 {
        self.ranking.total()
    }

    /// The rows of a query that has some of this one's keys. `None` if the map cannot tell.
    pub async fn rows_of(&self, narrower: Source) -> Option<u64> {
        if narrower.plan.lanes.is_empty() {
            return Some(0);
        }
        let map = Self::of_query(Arc::new(narrower), self.stored.clone());
        Some(map.await.ok()??.rows())
    }

    /// The bookmark, going forward, at which the first stretch that `reaches` far enough starts.
    /// `None` if a sync has replaced the block that holds it.
    async fn bookmark(&self, reaches: impl Fn(&KeyRange, &Range<u64>) -> bool) -> Option<Passed> {
        let (gap, rows) = match self.ranking.first_stretch(reaches).await.ok()? {
            Some((stretch, ranks)) => (gap_at(&self.stored.prefix, &stretch.start), ranks.start),
            None => (Gap::End, self.rows()),
        };
        Some(Passed { gap, rows })
    }

    /// The page after `offset` rows, read across the buckets. `None` if those are few, and so are
    /// better read side by side, or if the rows are not where the map has them.
    async fn page_across(&self, offset: u64, size: u64, reverse: bool) -> Result<Option<Walked>> {
        let (source, total) = (&self.source, self.rows());
        let end = offset.saturating_add(size).min(total);
        if source.plan.lanes.len() <= FEW_LANES || offset >= end {
            return Ok(None);
        }
        let ranks = if reverse {
            total - end..total - offset
        } else {
            offset..end
        };
        let stretch_of = |rank| self.ranking.stretch_of(rank);
        let (Ok(Some((low, first))), Ok(Some((high, last)))) =
            join(stretch_of(ranks.start), stretch_of(ranks.end - 1)).await
        else {
            return Ok(None);
        };
        if last.end - first.start > size + 2 * LONGEST_STRETCH {
            return Ok(None);
        }
        let span = span_of(&self.stored.prefix, &KeyRange::new(low.start, high.end));
        let keys = rows_across(source, &span, &Projection::Keys).await?;
        if keys.len() as u64 != last.end - first.start {
            return Ok(None);
        }
        let position_of = |rank: u64| position(&keys[(rank - first.start) as usize]);
        let span = Span {
            low: position_of(ranks.start).past(true),
            high: position_of(ranks.end - 1).past(false),
        };
        let mut rows = rows_across(source, &span, &source.plan.shown).await?;
        if rows.len() as u64 != end - offset {
            return Ok(None);
        }
        if reverse {
            rows.reverse();
        }
        let first = rows.first().map(|row| position(row).past(!reverse));
        Ok(Some(Walked {
            began: (first.clone().filter(|_| offset > 0)).unwrap_or(Gap::origin(reverse)),
            first,
            onward: (rows.last().filter(|_| end < total)).map(|row| position(row).past(reverse)),
            rows: rows.into_iter().map(|(_, row)| row).collect(),
            partial: false,
        }))
    }
}

impl Ranks for SharedMap {
    fn total(&self) -> BoxFuture<'_, Result<Tally>> {
        let rows = self.rows();
        Box::pin(async move { Ok(Tally { rows, exact: true }) })
    }

    fn approach(&self, offset: u64, reverse: bool) -> BoxFuture<'_, Result<Passed>> {
        Box::pin(async move {
            let total = self.rows();
            let rank = if reverse {
                total.saturating_sub(offset)
            } else {
                offset
            };
            match self.bookmark(|_, ranks| rank < ranks.end).await {
                Some(bookmark) if reverse => {
                    tally::pass_from_end(&self.source, bookmark, total, offset).await
                }
                bookmark => Ok(bookmark.unwrap_or(Passed::none(reverse))),
            }
        })
    }

    fn rows_passed(&self, gap: Gap, reverse: bool) -> BoxFuture<'_, Result<Tally>> {
        Box::pin(async move {
            let ends_past_gap =
                |places: &KeyRange, _: &_| span_of(&self.stored.prefix, places).high > gap;
            if let Some(Passed { gap: low, rows }) = self.bookmark(ends_past_gap).await {
                let high = gap.clone();
                if let Ok(more) = count_rows(&self.source, Span { low, high }).await {
                    let before = rows + more;
                    let rows = if reverse {
                        self.rows().saturating_sub(before)
                    } else {
                        before
                    };
                    return Ok(Tally { rows, exact: true });
                }
            }
            tally::passed_in_key_order(&self.source, &Segments::unknown(), gap, reverse).await
        })
    }

    fn page(&self, offset: u64, size: u64, reverse: bool) -> BoxFuture<'_, Result<Option<Walked>>> {
        Box::pin(self.page_across(offset, size, reverse))
    }
}

/// The map that has the query's rows in their order, the query's part of it, and any length that its
/// keys must have. `None` if the query is more than key ranges.
async fn part_of_order(source: &Source) -> Result<Option<(Order, RangeSet, Option<usize>)>> {
    let plan = &source.plan;
    let Some(key_length) = plan.regular_key_length() else {
        return Ok(None);
    };
    let mut lanes = Vec::new();
    for lane in plan.lanes.iter().filter(|lane| !plan.holds_strays(lane)) {
        let ranges = match &plan.in_each_table {
            Some(it) if !it.are_in_lanes => Arc::new(source.backend.spell_out(&lane.ranges).await?),
            _ => lane.ranges.clone(),
        };
        lanes.push((ranges, &lane.prefix));
    }
    let Some((first, prefix)) = lanes.first() else {
        return Ok(None);
    };
    let wanted = first.after(prefix);
    if lanes.len() == Plan::bucket_prefixes(&plan.layout).len()
        && lanes
            .iter()
            .all(|(ranges, prefix)| ranges.after(prefix) == wanted)
        && (lanes.len() == plan.lanes.len() || wanted.is_all())
    {
        return Ok(Some((Order::Pages, wanted, key_length)));
    }
    Ok((plan.lanes.len() == 1).then(|| (Order::Buckets, RangeSet::clone(first), key_length)))
}

fn span_of(prefix: &[u8], places: &KeyRange) -> Span {
    Span {
        low: gap_at(prefix, &places.start),
        high: (places.end.as_ref()).map_or(Gap::End, |end| gap_at(prefix, end)),
    }
}

/// The gap at a bookmark, for the rows whose keys start with `prefix`.
fn gap_at(prefix: &[u8], bookmark: &[u8]) -> Gap {
    match bookmark.strip_prefix(prefix) {
        Some([]) => Gap::Start,
        Some(key) => Gap::At {
            key: key.to_vec(),
            bucket: 0,
        },
        None if bookmark < prefix => Gap::Start,
        None => Gap::End,
    }
}

async fn count_rows(source: &Arc<Source>, span: Span) -> Result<u64> {
    if source.plan.lanes.len() > FEW_LANES {
        return Ok(rows_across(source, &span, &Projection::Keys).await?.len() as u64);
    }
    let (mut merge, mut rows) = (
        Merge::new(source, &span, Pace::passing(false, LONGEST_STRETCH, source)),
        0,
    );
    match merge.take(u64::MAX, |_| rows += 1).await? {
        Stop::Late(_) => Err(out_of_budget()),
        _ => Ok(rows),
    }
}
