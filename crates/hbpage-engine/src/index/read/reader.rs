//! One request's view of one index: its state, what has changed since, and the keys that it lists.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join;
use hbpage_model::plan::{Arrival, IndexUse, Plan};
use hbpage_model::raw::{Filter, KeyRange, RangeSet};
use hbpage_model::{Error, ErrorKind, Query, Result};
use hbpage_store::backend::Selection;
use hbpage_store::changes::{Cause, Changes, Listing};
use tokio::sync::OnceCell;

use super::ordered::{Counted, Live};
use super::ranking::{Ranking, Trust};
use super::{is_within, note_time, usable_state};
use crate::index::format::{self, ENTRY, OVERFLOW, Order, Phase, Placer, State, with_short_bounds};
use crate::index::table::{IndexTable, Pair};
use crate::rank::map::{asked_ranges, selection_of};
use crate::scan::Source;

/// This many entries are listed without asking how many there are.
pub(super) const FEW_ENTRIES: usize = 1024;
/// The most keys that are held in memory. They must also be a small share of the table, since
/// fetching a row by its key costs as much as scanning several.
const MAX_KEYS: u64 = 100_000;
const ROWS_A_KEY: u64 = 8;
/// With more changed or overflowing rows than this, the table is read in place of the index.
pub(crate) const MAX_LIVE_ROWS: usize = 50_000;

pub(super) struct Reader {
    pub using: Arc<IndexUse>,
    pub placer: Placer,
    /// The entries of the rows that can match.
    pub wanted: RangeSet,
    /// Whether the caller has asked for a count of the table itself.
    pub counts_afresh: bool,
    max_lag: Option<Duration>,
    opened: OnceCell<Option<Opened>>,
    has_failed: AtomicBool,
    pub live: OnceCell<Option<Live>>,
    pub counted: OnceCell<Option<Counted>>,
}

pub(super) struct Opened {
    pub table: IndexTable,
    pub state: State,
    /// Whether the caller does without the changes since the last sync.
    pub may_lag: bool,
    expired: Changes,
}

impl Opened {
    pub async fn entries(
        &self,
        entries: &RangeSet,
        reverse: bool,
        limit: usize,
    ) -> Result<Vec<Pair>> {
        let prefix = format::prefix(ENTRY, self.state.id());
        (self
            .table
            .list(&prefix, &with_short_bounds(entries), reverse, limit))
        .await
    }
}

/// Past this many changed rows, the table is read sooner than they are. One that is only listed costs
/// about as much as a scanned row, and one that is fetched several times that.
pub(crate) fn most_live_rows(state: &State, are_fetched: bool) -> usize {
    let share = state.entries / if are_fetched { ROWS_A_KEY } else { 2 };
    share.clamp(FEW_ENTRIES as u64, MAX_LIVE_ROWS as u64) as usize
}

impl Reader {
    pub fn new(using: Arc<IndexUse>, plan: &Plan, query: &Query) -> Self {
        let counts_afresh = query.max_age == Some(Duration::ZERO);
        Self::with(
            using,
            Placer::new(&plan.layout),
            counts_afresh,
            query.max_lag,
        )
    }

    /// The same, having read nothing yet.
    pub fn afresh(&self) -> Self {
        let (using, placer) = (self.using.clone(), self.placer.clone());
        Self::with(using, placer, self.counts_afresh, self.max_lag)
    }

    fn with(
        using: Arc<IndexUse>,
        placer: Placer,
        counts_afresh: bool,
        max_lag: Option<Duration>,
    ) -> Self {
        Self {
            wanted: placer.entries_of(&using.values),
            using,
            placer,
            counts_afresh,
            max_lag,
            opened: OnceCell::new(),
            has_failed: AtomicBool::new(false),
            live: OnceCell::new(),
            counted: OnceCell::new(),
        }
    }

    /// The selected keys that the index may have wrong in this `state`. Of those that do not pass
    /// `arrival`, any may be left out.
    pub async fn changes(
        &self,
        source: &Source,
        opened: &Opened,
        state: &State,
        arrival: &Arrival,
    ) -> Result<Changes> {
        if opened.may_lag {
            return Ok(Changes::default());
        }
        let selection = Selection {
            filter: Arc::new(Filter {
                cells: arrival.tests.clone(),
                ..Filter::default()
            }),
            ..selection_of(source, asked_ranges(&source.plan))
        };
        let (layout, most) = (
            &source.plan.layout,
            most_live_rows(state, arrival.tests.is_true()),
        );
        let listing = Listing {
            admits: &|row| arrival.admits(row, layout),
            ..Listing::new(layout.stamps(), source.jobs, most)
        };
        let changes = (opened
            .table
            .lag(state, &selection, listing, &opened.expired))
        .await?;
        source.freshness().note_live(&changes.live);
        for (_, cause) in changes
            .live
            .iter()
            .filter(|(_, cause)| *cause != Cause::Cheaper)
        {
            let name = &self.using.index.name;
            let why = format!("a region is read live, in place of the index {name}: {cause}");
            source.progress.warn(&why);
        }
        Ok(changes)
    }

    pub async fn check(&self, source: &Source) -> Result<Option<Changes>> {
        let Some(opened) = self.open(source).await else {
            return Ok(None);
        };
        let changes = self.changes(source, opened, &opened.state, &self.using.arrival);
        changes.await.map(Some)
    }

    pub fn warn(&self, source: &Source, reason: &'static str, why: &str) {
        source.freshness().passed_over.get_or_init(|| reason);
        let name = &self.using.index.name;
        source
            .progress
            .warn(&format!("the index {name} is not used: {why}"));
    }

    /// What `work` gives. If it fails, the index is given up for this request, with a warning. A
    /// failure of the table itself shows again when that is read.
    pub async fn attempt<T>(
        &self,
        source: &Source,
        work: impl Future<Output = Result<Option<T>>>,
    ) -> Option<T> {
        if self.has_failed.load(Relaxed) {
            return None;
        }
        let found = work.await.unwrap_or_else(|error| {
            self.has_failed.store(true, Relaxed);
            self.warn(source, "failed", error.template());
            None
        })?;
        if let Some(Some(Opened { state, may_lag, .. })) = self.opened.get() {
            let freshness = &source.indexed.freshness;
            note_time(&freshness.as_of, state.checked());
            note_time(&freshness.synced, may_lag.then(|| state.complete_until()));
        }
        Some(found)
    }

    pub async fn open(&self, source: &Source) -> Option<&Opened> {
        let open = || async {
            let (plan, order) = (&source.plan, Order::Values(self.using.index.clone()));
            let table = IndexTable::new(
                source.backend.clone(),
                &plan.layout,
                source.progress.clone(),
            );
            let state = usable_state(&table, &order, source).await;
            let state = state
                .inspect_err(|(reason, why)| self.warn(source, reason, why))
                .ok()?;
            let may_lag = match self.max_lag {
                Some(lag) if !state.is_being_upgraded() => {
                    is_within(source, lag, Some(state.complete_until())).await
                }
                _ => false,
            };
            let mut expired = Changes::default();
            if !may_lag && !state.clocks.is_empty() {
                let (rows, most) = (source.selections.first()?, most_live_rows(&state, true));
                let found = table.expired(&state, rows, most).await;
                expired = (found
                    .inspect_err(|error| self.warn(source, "failed", error.template())))
                .ok()?;
            }
            Some(Opened {
                table,
                state,
                may_lag,
                expired,
            })
        };
        self.opened.get_or_init(open).await.as_ref()
    }

    /// The state now. It fails if the index has been dropped since it was opened, as the entries
    /// that were read meanwhile may then have been incomplete.
    pub async fn confirm(&self, opened: &Opened) -> Result<State> {
        let state = opened.table.state(&self.using.index.name).await?;
        if state.phase() != Phase::Ready || state.build != opened.state.build {
            return Err(Error::new(ErrorKind::Store, "it is being dropped"));
        }
        Ok(state)
    }

    /// The keys of all the rows that can match, unless they are too many to gain from.
    pub async fn keys(&self, source: &Source) -> Result<Option<RangeSet>> {
        let Some(opened) = self.open(source).await else {
            return Ok(None);
        };
        let listed = self.wanted.union(&KeyRange::prefix(OVERFLOW).into());
        let mut entries = opened.entries(&listed, false, FEW_ENTRIES + 1).await?;
        if entries.len() > FEW_ENTRIES {
            let most = (opened.state.entries / ROWS_A_KEY).min(MAX_KEYS);
            if self.using.has_other_ranges || self.estimate(opened, &listed).await? > most {
                return Ok(None);
            }
            let limit = 2 * MAX_KEYS as usize;
            entries = opened.entries(&listed, false, limit).await?;
            if entries.len() == limit {
                return Ok(None);
            }
        }
        // The changes are asked for after the entries are read. A sync may meanwhile have moved a
        // row's entry from a part not yet read to one already read.
        let changes = self.changes(source, opened, &opened.state, &self.using.arrival);
        let (changed, _) = try_join(changes, self.confirm(opened)).await?;
        let keys = entries.iter().map(|(_, key)| KeyRange::point(key));
        let keys: RangeSet = keys
            .chain(changed.ranges.ranges().iter().cloned())
            .collect();
        let narrows = !asked_ranges(&source.plan).minus(&keys).is_empty();
        Ok(narrows.then_some(keys))
    }

    /// About how many entries lie in these ranges.
    async fn estimate(&self, opened: &Opened, entries: &RangeSet) -> Result<u64> {
        let state = self.confirm(opened).await?;
        let root = opened.table.block(state.id(), &state.root).await?;
        let trust = Trust {
            wanted: entries,
            changed: &RangeSet::none(),
            is_uniform: &|_| true,
            is_foreign: &|_| false,
        };
        let ranking = Ranking::read(&opened.table, &state, root, trust).await?;
        Ok(ranking.map_or(u64::MAX, |ranking| ranking.total()))
    }
}
