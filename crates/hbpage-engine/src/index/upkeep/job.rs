//! A build, a sync or a verification of one index, under its lease.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use hbpage_model::plan::Plan;
use hbpage_model::rate::RateLimit;
use hbpage_model::raw::{KeyRange, Projection, RangeSet};
use hbpage_model::{Error, ErrorKind, Layout, Query, Result};
use hbpage_store::backend::Selection;
use hbpage_store::changes::{Cause, Listing, Renewal};

use super::entries::Comparison;
use super::lease::{Lease, now, random};
use super::scan::Scan;
use super::schedule::Obsolete;
use super::sync::ROWS_A_STEP;
use crate::index::format::{
    self, BLOCK, Check, DUE, DUE_NOTE, ENTRY, FORMAT, JOURNAL, NOTE, Order, Phase, Placer, State,
};
use crate::index::table::IndexTable;
use crate::index::{Options, Report};
use crate::scan::Source;

/// How many reads run at once, unless the options say otherwise.
pub(crate) const JOBS: usize = 8;
/// Past this many changed keys, whole ranges are compared.
const MAX_CHANGED_KEYS: usize = 300_000;
/// A follower recounts the page map this seldom. Its readers count changed stretches live anyway, but
/// can prove those only across one flush.
const PAGE_MAP_PAUSE_MS: i64 = 7000;
/// A step of the recheck is worth its reads from this many rows on, and never has more than that.
const RECHECK_ROWS: std::ops::RangeInclusive<u64> = 256..=200_000;
/// The times of the recheck are kept in about this many parts.
const CHECKS_A_PERIOD: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Build,
    Sync,
    Verify,
}

pub(crate) struct Job<'a> {
    pub layout: &'a Layout,
    pub table: &'a IndexTable,
    pub order: Order,
    pub placer: Placer,
    pub lease: &'a Lease,
    /// The ID in the keys of its rows.
    pub id: Vec<u8>,
    pub report: Report,
    /// Set while a build may skip the survey: the state of another index, which vouches that no row
    /// can expire unless it has changed since that state's token.
    pub surveyed: Option<&'a State>,
    options: &'a Options,
    rate: Option<RateLimit>,
    /// Rows read since the rate was last held to.
    unpaced: usize,
}

impl<'a> Job<'a> {
    pub fn new(
        layout: &'a Layout,
        table: &'a IndexTable,
        order: Order,
        lease: &'a Lease,
        options: &'a Options,
    ) -> Self {
        Self {
            id: order.definition(layout)[..4].to_vec(),
            report: Report {
                name: order.name().to_owned(),
                ..Report::default()
            },
            placer: Placer::new(layout),
            rate: options.max_rate.map(RateLimit::new),
            unpaced: 0,
            surveyed: None,
            layout,
            table,
            order,
            lease,
            options,
        }
    }

    pub fn prefix(&self, kind: u8) -> Vec<u8> {
        format::prefix(kind, &self.id)
    }

    pub fn has_entries(&self) -> bool {
        matches!(self.order, Order::Values(_))
    }

    pub fn needs_survey(&self) -> bool {
        self.surveyed.is_none() && self.table.backend.change_log().has_expiry()
    }

    pub fn scan(&self, plan: Plan, projection: Projection) -> Result<Scan> {
        let query = Query::new().progress(self.table.progress.clone());
        let query = self.options.jobs.into_iter().fold(query, Query::jobs);
        let source = Source::new(self.table.backend.clone(), plan, &query)?;
        Ok(Scan::new(source, projection))
    }

    /// The index's own rows of one kind.
    pub fn scan_own(&self, kind: u8, keys: &RangeSet, projection: Projection) -> Result<Scan> {
        let layout = Layout::raw(&self.table.name)?;
        self.scan(
            Plan::of_keys(&layout, keys.behind(&self.prefix(kind)))?,
            projection,
        )
    }

    /// Counts rows toward the rate, and waits if it is due.
    pub async fn pace(&mut self, rows: usize) {
        self.unpaced += rows;
        if let Some(rate) = self
            .rate
            .as_mut()
            .filter(|rate| self.unpaced >= rate.step_rows())
        {
            rate.admit(std::mem::take(&mut self.unpaced)).await;
        }
    }

    pub fn max_rate(&self) -> u64 {
        self.options.max_rate.unwrap_or(u64::MAX)
    }

    /// The most rows to read at once, so that the rate holds from moment to moment.
    pub fn rows_a_step(&self) -> usize {
        self.rate.as_ref().map_or(usize::MAX, RateLimit::step_rows)
    }

    /// These rows of the indexed table.
    pub fn rows(&self, keys: RangeSet) -> Selection {
        rows_of(self.layout, self.table, keys)
    }

    pub fn listing(&self, renewal: Renewal) -> Listing<'static> {
        let jobs = self.options.jobs.unwrap_or(JOBS).max(1);
        Listing {
            renewal,
            ..Listing::new(self.layout.stamps(), jobs, MAX_CHANGED_KEYS)
        }
    }

    /// Those of these keys that may differ from the index because no sync has taken them in yet.
    pub async fn lagging(&self, keys: RangeSet) -> Result<RangeSet> {
        let (state, rows) = (self.lease.state().await, self.rows(keys));
        let expired = self.table.expired(&state, &rows, MAX_CHANGED_KEYS).await?;
        let lag = (self.table).lag(&state, &rows, self.listing(Renewal::None), &expired);
        Ok(lag.await?.ranges)
    }

    pub fn note_live(&mut self, live: &[(KeyRange, Cause)]) {
        for region in live.iter().map(|(keys, cause)| cause.for_keys(keys)) {
            if !self.report.live.contains(&region) {
                self.report.live.push(region);
            }
        }
    }

    /// `None` if a follower leaves the index for a later round.
    pub async fn run(mut self, work: Work) -> Result<Option<Report>> {
        let state = self.lease.state().await;
        let is_current = state.definition == self.order.definition(self.layout)
            && !matches!(state.phase(), Phase::Absent | Phase::Dropping);
        let name = &self.report.name;
        let (backend, layout) = (&self.table.backend, self.layout);
        let hides_cells = backend
            .hides_cells(layout.table(), layout.families())
            .await?;
        if hides_cells && !layout.has_fixed_visibility() {
            let why = format!("the index {name} cannot be kept: {}", Cause::HiddenCells);
            return Err(Error::request(why));
        } else if is_current && state.builder != backend.user() && (state.is_private || hides_cells)
        {
            return Err(Error::new(
                ErrorKind::Denied,
                format!(
                    "under visibility labels, or rights on single columns or cells, the index {name} belongs to {}, who built it; log in as that user, or name another `index_table`",
                    state.builder
                ),
            ));
        } else if work != Work::Build && !(is_current && state.phase() == Phase::Ready) {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("the index {name} has been dropped"),
            ));
        }
        self.surveyed = self.surveyed.filter(|_| !is_current);
        if !is_current {
            self.begin().await?;
        }
        // The builder's rights may have shrunk since the last round.
        if hides_cells && !self.lease.state().await.is_private {
            self.lease.update(|state| state.is_private = true).await?;
        }
        if is_current && state.is_mid_batch {
            self.finish_journal().await?;
        }
        self.fill().await?;
        self.surveyed = None;
        self.upgrade().await?;

        let period = self.options.recheck.filter(|_| work == Work::Sync);
        let state = self.lease.state().await;
        let since_sync = now(self.table).await?.abs_diff(state.complete_until());
        let pause = period.filter(|_| !self.has_entries()).unwrap_or_default() / CHECKS_A_PERIOD;
        if state.unproved.is_empty()
            && since_sync < (pause.as_millis() as u64).min(PAGE_MAP_PAUSE_MS as u64)
        {
            return Ok(None);
        }
        (self.sync(period.map_or(Renewal::Careful, |_| Renewal::Following))).await?;
        if let Some(period) = period {
            self.recheck(period).await?;
        } else if work == Work::Verify {
            self.verify().await?;
        }
        // The last batch may name rows that have been deleted.
        if self.has_entries() && (self.report.changed > 0 || self.options.repair) {
            self.lease.write(vec![(self.prefix(JOURNAL), None)]).await?;
        }
        Ok(Some(Report {
            entries: self.lease.state().await.entries,
            lag_ms: since_sync,
            ..self.report
        }))
    }

    /// Clears away what bears the name, and takes the token before any row is read.
    async fn begin(&mut self) -> Result<()> {
        purge(self.table, self.lease).await?;
        let at = now(self.table).await?;
        let (rows, listing) = (self.rows(RangeSet::all()), self.listing(Renewal::Careful));
        let (token, synced) = match self.surveyed {
            Some(other) => (other.token.clone(), other.synced),
            None => {
                let changes = self.table.backend.change_log().changes(&rows, &[], listing);
                (changes.await?.token, at)
            }
        };
        let begun = State {
            phase: if self.has_entries() {
                Phase::Filling
            } else {
                Phase::Counting
            }
            .into(),
            definition: self.order.definition(self.layout),
            build: random(),
            builder: self.table.backend.user(),
            made_by: FORMAT,
            lacks_ambiguous_keys: true,
            strict_fields: self.order.strict_fields(self.layout),
            checks: Check::of_all(at),
            token,
            synced,
            ..State::default()
        };
        let begin = |state: &mut State| {
            *state = State {
                stamp: state.stamp,
                ..begun.clone()
            }
        };
        self.lease.update(begin).await.map(drop)
    }

    /// Call it before a row is counted, since a query for one id must not count an ambiguous key.
    pub async fn vet_key(&self, key: &[u8]) -> Result<()> {
        if self.layout.has_two_readings(self.layout.own_key(key))
            && self.lease.state().await.lacks_ambiguous_keys
        {
            let note = |state: &mut State| state.lacks_ambiguous_keys = false;
            self.lease.update(note).await?;
        }
        Ok(())
    }

    /// Goes on with a build from where it stands.
    async fn fill(&mut self) -> Result<()> {
        let mut state = self.lease.state().await;
        if state.phase() == Phase::Filling {
            let mut next = Some(state.cursor);
            while let Some(start) = next {
                let (rest, obsolete) = (KeyRange::new(start, None).into(), Obsolete::new());
                let rows = ROWS_A_STEP.min(self.max_rate());
                next = (self.refresh(&rest, rows, Comparison::Changed, obsolete)).await?;
            }
            let count = |state: &mut State| {
                (state.phase, state.is_mid_batch) = (Phase::Counting.into(), false);
            };
            state = self.lease.update(count).await?;
        }
        if state.phase() == Phase::Counting {
            if !self.has_entries() && self.needs_survey() {
                (self.schedule(&RangeSet::all(), u64::MAX, &mut Obsolete::new())).await?;
            }
            self.count_afresh().await?;
            let at = now(self.table).await?;
            let finish = |state: &mut State| {
                (state.phase, state.cursor, state.rechecked) =
                    (Phase::Ready.into(), Vec::new(), at);
            };
            self.lease.update(finish).await?;
        }
        Ok(())
    }

    /// Where rows with these keys lie in a page map.
    pub fn places_of(&self, keys: &RangeSet) -> RangeSet {
        match self.order {
            Order::Pages => self.placer.unsalted(keys),
            _ => keys.clone(),
        }
    }

    /// Adds up the stretches whose count was wrong for another reason than a recent write.
    async fn note_wrong_counts(&mut self, stretches: Vec<KeyRange>) -> Result<()> {
        let mut changed = RangeSet::none();
        if !stretches.is_empty() && !self.has_entries() {
            changed = self.places_of(&self.lagging(RangeSet::all()).await?);
        }
        let wrong = stretches
            .iter()
            .filter(|range| changed.overlapping(range).is_empty());
        self.report.differences += wrong.count() as u64;
        Ok(())
    }

    /// Compares the share of the index that has fallen due since the last step.
    async fn recheck(&mut self, period: Duration) -> Result<()> {
        let (state, at) = (self.lease.state().await, now(self.table).await?);
        let (rows, elapsed) = (
            state.entries.max(1),
            Duration::from_millis(at.abs_diff(state.rechecked)),
        );
        let due = (rows as f64 * elapsed.div_duration_f64(period)) as u64;
        if due < rows.min(*RECHECK_ROWS.start()) {
            return Ok(());
        }
        // Rows that the index does not know of must not keep a pass from ending.
        let due = if due >= rows { u64::MAX } else { due }.min(*RECHECK_ROWS.end());
        let rest = KeyRange::new(state.cursor.clone(), None);
        let reached = if self.has_entries() {
            (self.refresh(&rest.into(), due, Comparison::Mend, Obsolete::new())).await?
        } else {
            let step = self.leading_stretches(&rest, due).await?;
            let wrong = self.recount(&step.clone().into(), &[]).await?;
            self.note_wrong_counts(wrong).await?;
            step.end
        };
        self.report.mended = true;
        let compared = KeyRange::new(state.cursor, reached.clone());
        let checks = with_check(state.checks, &compared, at, period / CHECKS_A_PERIOD);
        let advance = |state: &mut State| {
            (state.cursor, state.rechecked) = (reached.clone().unwrap_or_default(), at);
            state.checks = checks.clone();
        };
        self.lease.update(advance).await.map(drop)
    }

    async fn verify(&mut self) -> Result<()> {
        let (at, repair) = (now(self.table).await?, self.options.repair);
        // Mending entries revises bookmarks, so those are seen to first.
        match self.wrong_counts().await {
            Ok(wrong) => self.note_wrong_counts(wrong).await?,
            Err(error) if format::is_damage(&error) => self.report.differences += 1,
            Err(error) => return Err(error),
        }
        let all = RangeSet::all();
        if repair {
            if self.has_entries() {
                self.count_afresh().await?;
            }
            (self.refresh(&all, u64::MAX, Comparison::Mend, Obsolete::new())).await?;
            self.unschedule_orphans().await?;
        } else if self.has_entries() {
            self.compare(&all, u64::MAX, Comparison::Find).await?;
        }
        if self.has_entries() {
            self.find_orphans(repair).await?;
        }
        self.report.mended = repair;
        if repair || self.report.differences == 0 {
            let start_over = |state: &mut State| {
                (state.checks, state.cursor) = (Check::of_all(at), Vec::new());
            };
            self.lease.update(start_over).await?;
        }
        Ok(())
    }
}

/// `checks` once `range` has been compared. It joins the part before it if that is about as young.
fn with_check(checks: Vec<Check>, range: &KeyRange, at: i64, about: Duration) -> Vec<Check> {
    let rest = range.end.clone().and_then(|start| {
        let at = checks.iter().rfind(|check| check.start <= start)?.at;
        Some(Check { start, at })
    });
    let (mut kept, mut later): (Vec<_>, Vec<_>) = checks
        .into_iter()
        .partition(|check| check.start < range.start);
    later.retain(|check| range.end.as_ref().is_some_and(|end| check.start > *end));
    if kept
        .last()
        .is_none_or(|last| Duration::from_millis(at.abs_diff(last.at)) > about)
    {
        let start = range.start.clone();
        kept.push(Check { start, at });
    }
    kept.extend(rest.into_iter().chain(later));
    kept
}

/// Deletes all of an index's rows but its state, whose stamp a later build must go on from.
pub(crate) async fn purge(table: &IndexTable, lease: &Lease) -> Result<()> {
    if lease.state().await.phase() == Phase::Absent {
        return Ok(());
    }
    let state = lease
        .update(|state| state.set_phase(Phase::Dropping))
        .await?;
    for kind in [ENTRY, NOTE, BLOCK, JOURNAL, DUE, DUE_NOTE] {
        let prefix = format::prefix(kind, state.id());
        delete_all(table, lease, &prefix, |all| ready(Ok(all))).await?;
    }
    let clear = |state: &mut State| {
        *state = State {
            stamp: state.stamp,
            ..State::default()
        }
    };
    lease.update(clear).await.map(drop)
}

pub(crate) fn rows_of(layout: &Layout, table: &IndexTable, keys: RangeSet) -> Selection {
    Selection {
        table: layout.table().into(),
        families: layout.families().into(),
        ranges: Arc::new(keys),
        cells: None,
        filter: Arc::default(),
        progress: table.progress.clone(),
        notes: Arc::default(),
    }
}

/// Deletes the rows under `prefix` that `doomed` picks, by the rest of their keys.
pub(crate) async fn delete_all<F: Future<Output = Result<Vec<Vec<u8>>>>>(
    table: &IndexTable,
    lease: &Lease,
    prefix: &[u8],
    doomed: impl Fn(Vec<Vec<u8>>) -> F,
) -> Result<()> {
    const ROWS_A_WRITE: usize = 10_000;
    let mut rest = Some(KeyRange::all());
    while let Some(range) = rest {
        let rows = table
            .list(prefix, &range.clone().into(), false, ROWS_A_WRITE)
            .await?;
        rest = rows.last().and_then(|(last, _)| range.past(last, false));
        let doomed = doomed(rows.into_iter().map(|(key, _)| key).collect()).await?;
        let removals = doomed.iter().map(|key| ([prefix, key].concat(), None));
        lease.write(removals.collect()).await?;
    }
    Ok(())
}

#[test]
fn the_oldest_check_is_that_of_the_part_compared_longest_ago() {
    let mut checks = Check::of_all(0);
    let bounds = [&b""[..], b"c", b"m", b"t"];
    for step in 0..12 {
        let end = bounds.get(step % 4 + 1).map(|end| end.to_vec());
        let at = 100 * (step as i64 + 1);
        checks = with_check(
            checks,
            &KeyRange::new(bounds[step % 4], end),
            at,
            Duration::ZERO,
        );
        let oldest = checks.iter().map(|check| check.at).min();
        assert_eq!(oldest, Some((at - 300).max(0)), "{checks:?}");
    }
}
