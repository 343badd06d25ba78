//! Reads exactly the rows that match a plan, one bounded batch at a time.

mod memory;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use hbpage_model::plan::{AccessPath, Lane, Plan};
use hbpage_model::raw::{Density, Filter, KeyRange, Logic, Projection, RangeSet, StoredRow};
use hbpage_model::{Error, ErrorKind, Progress, Query, Result, lock};
use hbpage_store::backend::{Backend, Batch, Read, Selection};
use tokio::sync::{OnceCell, Semaphore};

use super::access::{self, Narrowed};
use super::gap::{Gap, Span};
use super::seek::Seeker;
use super::survey::Survey;
use crate::index::read::{Freshness, Indexed};

const LONG_JOBS: usize = 8;
const PAGE_JOBS: usize = 64;
const MAX_JOBS: usize = 1024;
/// Lets a server's last reply arrive, so that the work it reports is kept.
const GRACE: Duration = Duration::from_millis(250);
/// Past its deadline, a request waits this long for any reply. A first login may take a second.
const SILENCE: Duration = Duration::from_secs(2);
/// No budget needs more, and no clock overflows at it.
const MAX_BUDGET: Duration = Duration::from_secs(365 * 86_400);

/// One request's view of a table.
pub struct Source {
    pub plan: Plan,
    pub backend: Arc<dyn Backend>,
    pub progress: Progress,
    pub(crate) arrived: Instant,
    pub deadline: Option<Instant>,
    /// How many reads a count, jump or export runs at once.
    pub jobs: usize,
    /// How old a page map may be. `None` if none is to outlive the request.
    pub(crate) max_age: Option<Duration>,
    pub(crate) uses_indexes: bool,
    /// Whether a page map is counted by the store's own pieces: quickly, but with no times for a chart.
    pub(crate) maps_by_pieces: bool,
    /// For each lane of the plan.
    pub selections: Vec<Selection>,
    /// For each lane, the cells that the client's tests look at.
    tested: Vec<Projection>,
    cache_blocks: Option<bool>,
    long_reads: Semaphore,
    short_reads: Semaphore,
    splits: OnceCell<Vec<Vec<u8>>>,
    seeker: Seeker,
    pub(crate) indexed: Indexed,
    /// Holds every row that was withheld since it was last taken.
    withheld: Mutex<Vec<Span>>,
    survey: Mutex<Option<Arc<Survey>>>,
    hides_cells: OnceCell<bool>,
}

pub(crate) struct Fetched {
    pub batch: Batch,
    /// Of the rows that the store sent, matching or not.
    pub density: Option<Density>,
}

/// A forward read of keys, by one call at a time, that leaves the block cache alone.
pub(crate) fn uncached(window: KeyRange) -> Read {
    Read {
        cache_blocks: false,
        jobs: 1,
        ..Read::of_keys(window)
    }
}

impl Source {
    pub fn new(backend: Arc<dyn Backend>, mut plan: Plan, query: &Query) -> Result<Self> {
        if query
            .jobs
            .is_some_and(|jobs| !(1..=MAX_JOBS).contains(&jobs))
        {
            return Err(Error::request("`jobs` must be from 1 to 1,024"));
        }
        let backend = backend.for_plan(&plan).unwrap_or(backend);
        let progress = Progress::reporting_to(query.progress.clone());
        plan.unreadable_id.iter().for_each(|why| progress.warn(why));
        let (table, families): (Arc<str>, Arc<[_]>) =
            (plan.layout.table().into(), plan.layout.families().into());
        let notes = Arc::default();
        let selection = |lane: &Lane| Selection {
            table: table.clone(),
            families: families.clone(),
            ranges: lane.ranges.clone(),
            cells: plan.cells.clone(),
            filter: lane.pushdown.filter.clone(),
            progress: progress.clone(),
            notes: Arc::clone(&notes),
        };
        let (jobs, mut max_age) = (query.jobs.unwrap_or(LONG_JOBS), query.max_age);
        if backend.never_changes() {
            plan.indexes = Default::default();
            max_age = max_age.filter(Duration::is_zero).or(Some(Duration::MAX));
        }
        Ok(Self {
            max_age: max_age.filter(|_| plan.is_repeatable),
            maps_by_pieces: backend.never_changes(),
            uses_indexes: !query.no_index && !backend.never_changes(),
            selections: plan.lanes.iter().map(selection).collect(),
            tested: plan.lanes.iter().map(|lane| plan.tested(lane)).collect(),
            indexed: Indexed::new(&plan, query),
            plan,
            backend,
            progress,
            arrived: Instant::now(),
            deadline: query
                .budget
                .map(|budget| Instant::now() + budget.min(MAX_BUDGET)),
            jobs,
            cache_blocks: query.cache_blocks,
            long_reads: Semaphore::new(jobs),
            short_reads: Semaphore::new(query.jobs.unwrap_or(PAGE_JOBS)),
            splits: OnceCell::new(),
            seeker: Seeker::default(),
            withheld: Mutex::default(),
            survey: Mutex::default(),
            hides_cells: OnceCell::new(),
        })
    }

    /// Another view for the same request, with its deadline and its meter.
    pub fn beside(&self, plan: Plan, query: &Query) -> Result<Self> {
        let query = query.clone().progress(self.progress.clone());
        let mut beside = Self::new(self.backend.clone(), plan, &query)?;
        beside.deadline = self.deadline;
        beside.indexed.freshness = self.indexed.freshness.clone();
        Ok(beside)
    }

    pub fn freshness(&self) -> &Freshness {
        &self.indexed.freshness
    }

    /// Where nothing will be read, a wrong table or store should still not pass for an empty one.
    pub async fn ensure_table_if_unread(&self) -> Result<()> {
        if self.plan.lanes.is_empty() {
            self.backend.ensure_exists(self.plan.layout.table()).await?;
        }
        Ok(())
    }

    /// While one is set, every read surveys its rows first.
    pub(crate) fn survey(&self) -> MutexGuard<'_, Option<Arc<Survey>>> {
        lock(&self.survey)
    }

    /// Whether what this user sees can change with no trace in the table, so that nothing that was
    /// counted or indexed earlier can be trusted.
    pub(crate) async fn may_see_otherwise(&self) -> Result<bool> {
        Ok(!self.plan.layout.has_fixed_visibility() && self.hides_cells().await?)
    }

    pub(crate) async fn hides_cells(&self) -> Result<bool> {
        let layout = &self.plan.layout;
        let ask = || self.backend.hides_cells(layout.table(), layout.families());
        self.hides_cells.get_or_try_init(ask).await.copied()
    }

    pub fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// When half of what is left of the budget will be gone.
    pub fn halfway(&self) -> Option<Instant> {
        let now = Instant::now();
        (self.deadline).map(|end| now + end.saturating_duration_since(now) / 2)
    }

    /// Gives `work` up if it goes on well past the deadline, as it does on a stalled server. If the
    /// store has not answered at all, that is for [`unless_stalled`](Self::unless_stalled) to report.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let Some(deadline) = self.deadline else {
            return work.await.map(Some);
        };
        let mut work = std::pin::pin!(work);
        match tokio::time::timeout_at((deadline + GRACE).into(), &mut work).await {
            Err(_) if self.progress.stats().calls == 0 => work.await.map(Some),
            outcome => outcome.ok().transpose(),
        }
    }

    /// Fails `work` if the deadline has passed and the store has fallen silent. A request reads at
    /// least once however late it is, and this keeps that read from waiting out every retry.
    pub async fn unless_stalled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(deadline) = self.deadline else {
            return work.await;
        };
        let (mut work, mut calls) = (std::pin::pin!(work), None);
        let mut until = deadline;
        loop {
            if let Ok(outcome) = tokio::time::timeout_at(until.into(), &mut work).await {
                return outcome;
            }
            let answered = Some(self.progress.stats().calls);
            if std::mem::replace(&mut calls, answered) == answered {
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    format!(
                        "the budget ran out, and the store then sent nothing for {SILENCE:?}: the server of hbase:meta or of a region may be down or stalled; check the cluster, or raise the budget"
                    ),
                ));
            }
            until = Instant::now() + SILENCE;
        }
    }

    /// Whether the store alone can tell which rows of `lane` match, and so may pass some unsent.
    pub fn can_skip(&self, lane: usize) -> bool {
        let plan = &self.plan;
        plan.is_repeatable
            && matches!(plan.access, AccessPath::Scan)
            && !plan.tests_on_client(&plan.lanes[lane])
            && (plan.guard.is_idle()
                || !plan.holds_strays(&plan.lanes[lane])
                    && plan.guard.unusual_keys(&plan.layout).is_some())
    }

    /// Keeps a read from skipping a row that the guard might stop.
    async fn skip_only_usual_keys(&self, selection: &Selection, read: &mut Read) -> Result<()> {
        let Some(unusual) = self.plan.guard.unusual_keys(&self.plan.layout) else {
            read.skip = 0;
            return Ok(());
        };
        if self.backend.can_end_skipping() && !selection.cuts_rows() {
            read.skip_until = Some(unusual.clone());
            return Ok(());
        }
        // Any other store is first asked whether it has such a row.
        let mut filter = Filter::clone(&selection.filter);
        filter.key = Logic::all([filter.key, Logic::Leaf(unusual.clone())]);
        let selection = Selection {
            filter: Arc::new(filter),
            ..selection.clone()
        };
        let first = Read {
            skip: 0,
            limit: 1,
            ..read.clone()
        };
        let found = self.backend.read(&selection, first).await?;
        let rest = found
            .rest
            .and_then(|rest| selection.ranges.hull_within(&rest));
        if !found.rows.is_empty() || rest.is_some() {
            read.skip = 0;
        }
        Ok(())
    }

    /// Whether many of the rows that the store sends for `lane` may be dropped.
    pub(crate) fn drops_rows(&self, lane: usize) -> bool {
        self.plan.tests_on_client(&self.plan.lanes[lane]) || self.progress.withheld()
    }

    /// Drops the rows that may be another id's, and notes where they lie.
    fn withhold(&self, lane: &Lane, rows: &mut Vec<StoredRow>) -> Result<()> {
        let Plan { guard, layout, .. } = &self.plan;
        if guard.is_idle() {
            return Ok(());
        }
        let withheld = Vec::from_iter(rows.extract_if(.., |row| guard.stops(layout, row)));
        (withheld.iter()).try_for_each(|row| guard.allow_withholding(layout, row))?;
        let keys = || withheld.iter().map(StoredRow::key);
        if let Some((first, last)) = keys().min().zip(keys().max()) {
            self.progress
                .withhold(guard.is_secret, || guard.warning(layout, &withheld[0]));
            let (low, high) = (Gap::past(lane, first, true), Gap::past(lane, last, false));
            let mut spans = lock(&self.withheld);
            spans.push(Span { low, high });
        }
        Ok(())
    }

    /// Spans that hold all the rows that were withheld since the last call.
    pub(crate) fn take_withheld(&self) -> Vec<Span> {
        std::mem::take(&mut lock(&self.withheld))
    }

    pub async fn splits(&self) -> Result<&[Vec<u8>]> {
        let splits = async || {
            let splits = self.backend.splits(self.plan.layout.table()).await;
            splits.map(|splits| self.bounds_before(splits))
        };
        Ok(self.splits.get_or_try_init(splits).await?)
    }

    fn bounds_before(&self, row_keys: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let bound = |key| self.plan.layout.read_keys(&KeyRange::new(key, None)).start;
        row_keys.into_iter().map(bound).collect()
    }

    /// The part of `window` in the region where a walk enters it.
    pub(crate) async fn first_region_of(
        &self,
        window: &KeyRange,
        reverse: bool,
    ) -> Result<KeyRange> {
        if window.as_point().is_some() {
            return Ok(window.clone());
        }
        let splits = self.splits().await?;
        let region = splits.partition_point(|split| match reverse {
            true => window.ends_after(split),
            false => *split <= window.start,
        });
        let start = splits[..region].last().cloned().unwrap_or_default();
        Ok(window.intersect(&KeyRange::new(start, splits.get(region).cloned())))
    }

    /// `window`, divided where the store's regions meet.
    pub async fn divide(&self, lane: usize, window: &KeyRange) -> Result<Vec<KeyRange>> {
        Ok(self.divide_at(lane, window, self.splits().await?))
    }

    fn divide_at(&self, lane: usize, window: &KeyRange, splits: &[Vec<u8>]) -> Vec<KeyRange> {
        let inner = &splits[splits.partition_point(|split| *split <= window.start)..];
        let inner = &inner[..inner.partition_point(|split| window.ends_after(split))];
        let starts = std::iter::once(&window.start).chain(inner);
        let ends = inner.iter().cloned().map(Some).chain([window.end.clone()]);
        let ranges = &self.plan.lanes[lane].ranges;
        starts
            .zip(ends)
            .filter_map(|(start, end)| ranges.hull_within(&KeyRange::new(start.clone(), end)))
            .collect()
    }

    /// The read's window in pieces of about its size, if the store knows where to cut.
    pub(crate) async fn cut(&self, lane: usize, mut read: Read) -> Result<Option<Vec<KeyRange>>> {
        let (layout, window) = (&self.plan.layout, read.window);
        read.window = layout.row_keys(&window);
        let cuts = self.backend.cuts(&self.selections[lane], &read).await?;
        Ok(cuts.map(|cuts| self.divide_at(lane, &window, &self.bounds_before(cuts))))
    }

    /// A read that caches blocks is a short one, such as a page's.
    pub(crate) async fn fetch(&self, lane: usize, mut read: Read) -> Result<Fetched> {
        let (is_short, asked) = (read.cache_blocks, read.projection.clone());
        let permit = if is_short {
            &self.short_reads
        } else {
            &self.long_reads
        }
        .acquire()
        .await;
        let _room = self.make_room(&mut read, is_short).await?;
        read.projection = read.projection.union(&self.tested[lane]);
        let (selection, lane) = (&self.selections[lane], &self.plan.lanes[lane]);
        read.cache_blocks = self.cache_blocks.unwrap_or(read.cache_blocks);
        if read.skip > 0 && !self.plan.guard.is_idle() {
            self.skip_only_usual_keys(selection, &mut read).await?;
        }
        let (path, backend) = (&self.plan.access, &*self.backend);
        let narrowed = match self.indexed.narrow(self, &read).await? {
            None => access::narrow(path, &self.seeker, backend, selection, &read).await?,
            by_index => by_index,
        };
        let start = (narrowed.is_none() && (!read.cache_blocks || self.cache_blocks.is_some()))
            .then(|| read.window.start.clone());
        let mut batch = match self.surveyed(selection, &read, narrowed).await? {
            Some(narrowed) => access::read_narrowed(backend, selection, read, narrowed).await?,
            None => self.backend.read(selection, read).await?,
        };
        let density = start.and_then(|start| Density::of(&batch.rows, batch.skipped, &start));
        drop(permit);
        let sent = batch.rows.len();
        self.keep_matches(lane, &mut batch.rows)?;
        if batch.rows.len() * if is_short { 2 } else { 8 } < sent {
            memory::detach(&mut batch.rows);
        }
        if is_short {
            self.keep_if_shown(&asked, &batch.rows);
        }
        batch.rest = batch.rest.and_then(|rest| lane.ranges.hull_within(&rest));
        Ok(Fetched { batch, density })
    }

    /// Does the client's part of testing rows that the store sent.
    pub(crate) fn keep_matches(&self, lane: &Lane, rows: &mut Vec<StoredRow>) -> Result<()> {
        if self.plan.tests_on_client(lane) {
            rows.retain(|row| self.plan.keeps(lane, row));
        }
        self.withhold(lane, rows)
    }

    /// Waits for a turn among the short reads.
    pub(crate) async fn in_turn<T>(&self, read: impl Future<Output = T>) -> T {
        let _permit = self.short_reads.acquire().await;
        read.await
    }

    /// Narrows a read further, to the rows that a survey has passed, if one is set.
    async fn surveyed(
        &self,
        selection: &Selection,
        read: &Read,
        narrowed: Option<Narrowed>,
    ) -> Result<Option<Narrowed>> {
        let Some(survey) = self.survey().clone() else {
            return Ok(narrowed);
        };
        let Narrowed { ranges, rest } = narrowed.unwrap_or(Narrowed {
            ranges: RangeSet::all(),
            rest: None,
        });
        let selection = Selection {
            ranges: Arc::new(selection.ranges.intersect(&ranges)),
            ..selection.clone()
        };
        let Some(window) = selection.ranges.hull_within(&read.window) else {
            return Ok(Some(Narrowed { ranges, rest }));
        };
        let within = Read {
            window,
            ..read.clone()
        };
        let covered = Box::pin(survey.cover(&*self.backend, &selection, &within)).await?;
        Ok(Some(Narrowed {
            rest: match covered == within.window {
                true => rest,
                false => read.window.beyond(&covered, read.reverse),
            },
            ranges: ranges.intersect(&covered.into()),
        }))
    }

    /// The matching rows that have these keys, each given with its lane, in any order.
    pub async fn get(
        &self,
        mut keys: Vec<(usize, Vec<u8>)>,
        projection: &Projection,
    ) -> Result<Vec<(usize, StoredRow)>> {
        keys.sort();
        // One read of far-flung keys would visit every region between them, one after another.
        let splits = if keys.len() > 1 {
            self.splits().await?
        } else {
            &[]
        };
        let region = |key: &Vec<u8>| splits.partition_point(|split| split <= key);
        let get = async |group: &[(usize, Vec<u8>)]| -> Result<Vec<_>> {
            let _permit = self.short_reads.acquire().await;
            let lane = group[0].0;
            let like = Read {
                projection: projection.clone().union(&self.tested[lane]),
                limit: group.len(),
                max_bytes: usize::MAX,
                cache_blocks: self.cache_blocks.unwrap_or(true),
                ..uncached(KeyRange::all())
            };
            let (mut rows, mut unread, mut at_once) = (Vec::new(), group, group.len());
            while !unread.is_empty() {
                let (now, later) = unread.split_at(at_once.min(unread.len()));
                let (keys, mut like) =
                    (now.iter().map(|(_, key)| &key[..]).collect(), like.clone());
                let _room = self.make_room(&mut like, true).await?;
                match self
                    .backend
                    .get(&self.selections[lane], keys, &like)
                    .await?
                {
                    Some(found) => {
                        self.keep_if_shown(projection, &found);
                        rows.extend(found);
                        unread = later;
                    }
                    None => at_once = now.len().div_ceil(4),
                }
            }
            self.keep_matches(&self.plan.lanes[lane], &mut rows)?;
            Ok(rows.into_iter().map(|row| (lane, row)).collect())
        };
        let groups =
            Vec::from_iter(keys.chunk_by(|a, b| a.0 == b.0 && region(&a.1) == region(&b.1)));
        let gets = Vec::from_iter(groups.into_iter().map(get));
        Ok(try_join_all(gets).await?.concat())
    }
}
