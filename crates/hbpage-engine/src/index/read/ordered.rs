//! Pages, ranks and totals in an index's order.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join;
use hbpage_model::Result;
use hbpage_model::plan::Arrival;
use hbpage_model::raw::{KeyRange, Projection, RangeSet, StoredRow};

use super::ranking::{Ranking, Trust};
use super::reader::{FEW_ENTRIES, MAX_LIVE_ROWS, Opened, Reader};
use crate::index::format::{self, NOTE, OVERFLOW, Order, State};
use crate::index::table::Pair;
use crate::page::walk::{Walk, Walked};
use crate::scan::{Gap, Source};

/// Up to this many rows before a page are read and passed. Beyond, bookmarks find the page.
const PASSED_ROWS: u64 = 128;
/// Where bookmarks cannot, a sort of the table finds a deeper page sooner.
const MAX_PASSED_ROWS: u64 = 5000;
/// A walk gives up once it has tried this many entries for each row that matched, after the first
/// [`FEW_ENTRIES`].
const ENTRIES_A_MATCH: usize = 32;
/// Ranks do not hold while a sync writes a batch, so they are tried this often and this far apart.
const RANK_ATTEMPTS: u32 = 8;
const RANK_PAUSE: Duration = Duration::from_millis(50);

/// The rows that the entries may lack or misplace.
pub(super) struct Live {
    changed: RangeSet,
    /// The keys of those that match, and of matching overflow rows, by the entries they should have.
    rows: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Live {
    /// Whether the entry is a live row's, or that of a row that has not changed.
    fn is_current(&self, (entry, key): &Pair) -> bool {
        self.rows.contains_key(entry) || !self.changed.contains(key)
    }
}

/// Ranks that hold as long as no sync begins a batch.
pub(super) struct Counted {
    ranking: Ranking,
    live: Live,
    batches: u64,
}

/// What came of a walk.
pub(super) enum Attempt<T> {
    Done(T),
    /// A sync moved entries while rows were being passed, so some may have been missed.
    Overtaken,
}

impl Reader {
    fn prefix(&self) -> &[u8] {
        self.using.shared_prefix.as_deref().unwrap_or_default()
    }

    /// Where a matching row stands among the entries. If they are not in the query's order, that is
    /// of no matter, and any place that is the row's own will do.
    fn place_of(&self, source: &Source, row: &StoredRow) -> Vec<u8> {
        let mut values = self.prefix().to_vec();
        if let Some(sort) = &source.plan.sort {
            sort.write_values(row, &source.plan.layout, &mut values);
        }
        self.placer.place(values, row.key())
    }

    /// The index, if its entries stand where the layout now puts their rows.
    async fn open_in_order(&self, source: &Source) -> Option<&Opened> {
        let opened = self.open(source).await?;
        let order = Order::Values(self.using.index.clone());
        if opened.state.strict_fields != order.strict_fields(&source.plan.layout) {
            source.progress.warn(&format!(
                "the index {} gives no order or totals, as it was built with another `strict`; run `hbpage index sync`",
                order.name()
            ));
            return None;
        }
        Some(opened)
    }

    /// Those of these rows that match now.
    async fn fetch(
        source: &Source,
        keys: Vec<Vec<u8>>,
        cells: &Projection,
    ) -> Result<Vec<StoredRow>> {
        let lanes = &source.plan.lanes;
        let with_lane = |key: Vec<u8>| {
            let holds = |lane: &hbpage_model::plan::Lane| {
                key.starts_with(&lane.prefix) && lane.ranges.contains(&key)
            };
            Some((lanes.iter().position(holds)?, key))
        };
        let rows = source.get(keys.into_iter().filter_map(with_lane).collect(), cells);
        Ok(rows.await?.into_iter().map(|(_, row)| row).collect())
    }

    /// `None` if they are too many, or a region is read live.
    async fn read_live(
        &self,
        source: &Source,
        opened: &Opened,
        state: &State,
        arrival: &Arrival,
    ) -> Result<Option<Live>> {
        let overflow = KeyRange::prefix(OVERFLOW).into();
        let (changed, overflow) = try_join(
            self.changes(source, opened, state, arrival),
            opened.entries(&overflow, false, MAX_LIVE_ROWS),
        )
        .await?;
        if !changed.live.is_empty() {
            return Ok(None);
        }
        let changed = changed.ranges;
        let points = changed
            .ranges()
            .iter()
            .map(|range| range.as_point().map(<[u8]>::to_vec));
        let keys = points.chain(overflow.into_iter().map(|(_, key)| Some(key)));
        let keys = keys.collect::<Option<Vec<_>>>();
        let Some(keys) = keys.filter(|keys| keys.len() < MAX_LIVE_ROWS) else {
            let why = "too many rows have changed since its last sync, or do not fit the layout; \
                       run `hbpage index sync`";
            self.warn(source, "failed", why);
            return Ok(None);
        };
        let rows = Self::fetch(source, keys, &source.plan.sorted_by()).await?;
        let rows = rows
            .iter()
            .map(|row| (self.place_of(source, row), row.key().to_vec()));
        let rows = rows.collect();
        Ok(Some(Live { changed, rows }))
    }

    /// `None` if a sweep of the table would do better.
    pub async fn walk(&self, source: &Source, walk: &Walk) -> Result<Option<Attempt<Walked>>> {
        let Some(opened) = self.open_in_order(source).await else {
            return Ok(None);
        };
        let Walk {
            mut from,
            mut passing,
            reverse,
            size,
        } = walk.clone();
        if passing > PASSED_ROWS && from == Gap::origin(reverse) {
            match self.gap_after(source, opened, passing, reverse).await? {
                Some(Attempt::Done(gap)) => (from, passing) = (gap, 0),
                Some(Attempt::Overtaken) => return Ok(Some(Attempt::Overtaken)),
                None => {}
            }
        }
        if passing > MAX_PASSED_ROWS {
            return Ok(None);
        }
        // One more row than the page holds proves that there is a further page.
        let wanted = (passing + size + 1) as usize;
        let ahead = self.placer.ahead_of(self.prefix(), &from, reverse);
        let rows = self.next_rows(source, opened, ahead, reverse, passing as usize..wanted);
        let mut found = match rows.await? {
            Some(Attempt::Done(found)) => found,
            Some(Attempt::Overtaken) => return Ok(Some(Attempt::Overtaken)),
            None => return Ok(None),
        };
        let past = |(entry, _): &(Vec<u8>, StoredRow), reverse| {
            self.placer.past(self.prefix(), entry, reverse)
        };
        let has_more = found.len() >= wanted;
        found.truncate(wanted - 1);
        let onward = found
            .last()
            .filter(|_| has_more)
            .map(|last| past(last, reverse));
        let last_passed = found.drain(..found.len().min(passing as usize)).next_back();
        Ok(Some(Attempt::Done(Walked {
            began: last_passed.map_or(from, |row| past(&row, reverse)),
            first: found.first().map(|first| past(first, !reverse)),
            rows: found.into_iter().map(|(_, row)| row).collect(),
            onward,
            partial: false,
        })))
    }

    /// The matching rows from the start of `ahead` up to the end of `shown` or further, or all there
    /// are, with their places.
    async fn next_rows(
        &self,
        source: &Source,
        opened: &Opened,
        mut ahead: RangeSet,
        reverse: bool,
        shown: Range<usize>,
    ) -> Result<Option<Attempt<Vec<(Vec<u8>, StoredRow)>>>> {
        let (mut found, mut tried, wanted) = (Vec::new(), 0, shown.end);
        loop {
            let (limit, unread) = (
                (wanted - found.len()).max(tried),
                ahead.intersect(&self.wanted),
            );
            let live = async {
                let (state, arrival) = (&opened.state, &self.using.arrival);
                match self.counted.get() {
                    Some(Some(counted)) => Ok(Some(&counted.live)),
                    _ => (self
                        .live
                        .get_or_try_init(|| self.read_live(source, opened, state, arrival)))
                    .await
                    .map(Option::as_ref),
                }
            };
            let (entries, live) = try_join(opened.entries(&unread, reverse, limit), live).await?;
            let Some(live) = live else {
                return Ok(None);
            };
            let has_ended = entries.len() < limit;
            let (next, is_all) = merged(entries, live, &ahead, reverse, limit);
            let current = || next.iter().filter(|pair| live.is_current(pair));
            let keys = current().map(|(_, key)| key.clone()).collect();
            let rows = Self::fetch(source, keys, &source.plan.shown);
            let (rows, state) = try_join(rows, self.confirm(opened)).await?;
            // The batch that was under way at first holds only rows that are known to have changed.
            let known_batches = opened.state.batches + u64::from(opened.state.is_mid_batch);
            if shown.start > 0 && state.batches > known_batches {
                return Ok(Some(Attempt::Overtaken));
            }
            let rows = rows.into_iter().map(|row| (row.key().to_vec(), row));
            let mut rows: HashMap<_, _> = rows.collect();
            for (entry, key) in current() {
                // A row that is shown must stand there now. One that is passed counts where it stood
                // a moment ago, as it would otherwise count nowhere.
                let is_passed = found.len() < shown.start;
                let stands = |row: &StoredRow| is_passed || self.place_of(source, row) == *entry;
                if rows.get(key).is_some_and(stands) {
                    found.extend(rows.remove(key).map(|row| (entry.clone(), row)));
                }
            }
            tried += next.len();
            let passed = next
                .last()
                .filter(|_| found.len() < wanted && !(has_ended && is_all));
            let Some((passed, _)) = passed else {
                return Ok(Some(Attempt::Done(found)));
            };
            if tried > FEW_ENTRIES + ENTRIES_A_MATCH * found.len() || source.is_late() {
                return Ok(None);
            }
            let rest = KeyRange::all().past(passed, reverse);
            ahead = ahead.intersect(&rest.into_iter().collect());
        }
    }

    /// The total by the bookmarks. `None` also if it is so small that the rows are better read.
    pub async fn total(&self, source: &Source) -> Result<Option<u64>> {
        let Some(opened) = self.open_in_order(source).await else {
            return Ok(None);
        };
        // Ranks read every changed row, which a look-up of a few entries can spare.
        let is_in_order = self.using.shared_prefix.is_some() && source.plan.sort.is_some();
        if self.may_rank() && !is_in_order {
            let entries = opened.entries(&self.wanted, false, FEW_ENTRIES + 1).await?;
            if entries.len() <= FEW_ENTRIES {
                return Ok(None);
            }
        }
        Ok((self.ranks(source, opened).await?).map(|counted| counted.ranking.total()))
    }

    /// The gap after the first `rows` rows of a walk, or after all of them if they are fewer.
    async fn gap_after(
        &self,
        source: &Source,
        opened: &Opened,
        rows: u64,
        reverse: bool,
    ) -> Result<Option<Attempt<Gap>>> {
        let Some(counted) = self.ranks(source, opened).await? else {
            return Ok(None);
        };
        let total = counted.ranking.total();
        let Some(last) = rows.min(total).checked_sub(1) else {
            return Ok(Some(Attempt::Done(Gap::origin(reverse))));
        };
        let rank = if reverse { total - 1 - last } else { last };
        let entry = self.entry_at(opened, counted, rank).await;
        // A batch may have replaced the blocks, so a failure counts only if there was none.
        if self.confirm(opened).await?.batches != counted.batches {
            return Ok(Some(Attempt::Overtaken));
        }
        Ok(entry?.map(|entry| Attempt::Done(self.placer.past(self.prefix(), &entry, reverse))))
    }

    async fn entry_at(
        &self,
        opened: &Opened,
        counted: &Counted,
        rank: u64,
    ) -> Result<Option<Vec<u8>>> {
        let Some((stretch, ranks)) = counted.ranking.stretch_of(rank).await? else {
            return Ok(None);
        };
        let (mut ahead, mut left) = (
            KeyRange::new(stretch.start, None),
            (rank - ranks.start) as usize,
        );
        loop {
            let (all, limit) = (RangeSet::from(ahead.clone()), left + 1);
            let entries = opened
                .entries(&all.intersect(&self.wanted), false, limit)
                .await?;
            let (mut next, _) = merged(entries, &counted.live, &all, false, limit);
            let Some(rest) = next.last().and_then(|(last, _)| ahead.past(last, false)) else {
                return Ok(None);
            };
            next.retain(|pair| counted.live.is_current(pair));
            if left < next.len() {
                return Ok(Some(next.swap_remove(left).0));
            }
            (ahead, left) = (rest, left - next.len());
        }
    }

    /// Whether the index decides which rows match, and the caller accepts stored counts.
    fn may_rank(&self) -> bool {
        self.using.decides && !self.counts_afresh
    }

    async fn ranks(&self, source: &Source, opened: &Opened) -> Result<Option<&Counted>> {
        let count = || async {
            let mut state = opened.state.clone();
            for _ in (0..RANK_ATTEMPTS).filter(|_| self.may_rank()) {
                let counted = match state.is_mid_batch {
                    true => Ok(None),
                    false => self.count(source, opened, &state).await,
                };
                let before = std::mem::replace(&mut state, self.confirm(opened).await?);
                if !before.is_mid_batch && before.batches == state.batches {
                    return counted;
                } else if source.is_late() {
                    break;
                } else if state.is_mid_batch {
                    tokio::time::sleep(RANK_PAUSE).await;
                }
            }
            Ok(None)
        };
        Ok(self.counted.get_or_try_init(count).await?.as_ref())
    }

    /// The bookmarks count entries. A changed row's entry is taken off, and its live place added.
    async fn count(
        &self,
        source: &Source,
        opened: &Opened,
        state: &State,
    ) -> Result<Option<Counted>> {
        if !state.counts_for(&source.plan) {
            return Ok(None);
        }
        let table = &opened.table;
        let stored = async {
            let trust = Trust {
                wanted: &self.wanted,
                changed: &RangeSet::none(),
                is_uniform: &|_| true,
                is_foreign: &|_| false,
            };
            let root = table.block(state.id(), &state.root).await?;
            let Some(ranking) = Ranking::read(table, state, root, trust).await? else {
                return Ok(None);
            };
            let count = |range: KeyRange| {
                let entries = self.wanted.intersect(&range.into());
                async move { Ok(opened.entries(&entries, false, usize::MAX).await?.len() as u64) }
                    .boxed()
            };
            ranking.count_live(count).await
        };
        let every_change = Arrival::ANY;
        let live = self.read_live(source, opened, state, &every_change);
        let (Some(ranking), Some(live)) = try_join(stored, live).await? else {
            return Ok(None);
        };
        let prefix = format::prefix(NOTE, state.id());
        let notes = table
            .list(&prefix, &live.changed, false, usize::MAX)
            .await?;
        let old = notes
            .into_iter()
            .filter(|(_, entry)| self.wanted.contains(entry));
        let old = old.map(|(_, entry)| (entry, -1));
        let new = live.rows.keys().map(|entry| (entry.clone(), 1));
        Ok(Some(Counted {
            ranking: ranking.corrected(old.chain(new).collect()),
            live,
            batches: state.batches,
        }))
    }
}

/// The first `limit` of `entries` and of the live rows in `ahead`, and whether that is all of them.
/// The entries must be the first `limit` in `ahead`, or all.
fn merged(
    mut entries: Vec<Pair>,
    live: &Live,
    ahead: &RangeSet,
    reverse: bool,
    limit: usize,
) -> (Vec<Pair>, bool) {
    let rows = live.rows.iter().filter(|(entry, _)| ahead.contains(entry));
    let pair = |(entry, key): (&Vec<u8>, &Vec<u8>)| (entry.clone(), key.clone());
    match reverse {
        true => entries.extend(rows.rev().take(limit + 1).map(pair)),
        false => entries.extend(rows.take(limit + 1).map(pair)),
    }
    entries.sort();
    entries.dedup();
    if reverse {
        entries.reverse();
    }
    let is_all = entries.len() <= limit;
    entries.truncate(limit);
    (entries, is_all)
}
