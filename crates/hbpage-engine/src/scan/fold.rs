//! Works through every matching row of a query, on all cores and as fast as the store sends them.
//!
//! Order plays no part in a count, a sum or a search for the greatest. So lanes and regions are read
//! side by side, a worker turns each run of rows into a partial result, and the caller merges those.

use std::sync::{Arc, LazyLock};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hbpage_model::Result;
use hbpage_model::plan::Lane;
use hbpage_model::raw::{KeyRange, Projection, StoredRow};

use super::gap::{Gap, Span};
use super::merge::Merge;
use super::source::Source;
use super::sweep::{Pace, Run, Sweep};

/// The most workers of one fold.
pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
/// A run of up to this many rows is done sooner than a worker wakes.
const FEW_ROWS: usize = 256;

/// What a fold must see of the rows.
#[derive(Clone)]
pub(crate) enum Wanted {
    /// Only how many there are, so the store may pass some without sending them.
    Number,
    Cells(Projection),
}

impl Wanted {
    fn pace(&self, source: &Source, sweeps: usize) -> Pace {
        let pace = Pace::long(false, source.jobs, sweeps);
        match self {
            Self::Number => pace.keys().skipping(),
            Self::Cells(projection) => pace.fetching(projection.clone()),
        }
    }
}

/// Gives `merge` all the [`partial_results`]. Returns false if the budget ran out first.
pub(crate) async fn fold<T: Send + 'static>(
    source: &Arc<Source>,
    wanted: Wanted,
    work: impl Fn(&Source, &Lane, Run) -> Result<T> + Send + Sync + 'static,
    mut merge: impl FnMut(T) + Send,
) -> Result<bool> {
    let (mut results, mut is_whole) = (partial_results(source, Gap::Start, wanted, work), true);
    while let Some(result) = results.try_next().await? {
        is_whole &= result.map(&mut merge).is_some();
    }
    Ok(is_whole)
}

/// What `work` makes of each run of the rows past `from`, in any order. A run's rows ascend. A `None`
/// stands for rows that were left unread because the budget ran out.
pub(crate) fn partial_results<T: Send + 'static>(
    source: &Arc<Source>,
    from: Gap,
    wanted: Wanted,
    work: impl Fn(&Source, &Lane, Run) -> Result<T> + Send + Sync + 'static,
) -> BoxStream<'static, Result<Option<T>>> {
    let (workers, source) = (source.jobs.min(*CORES), source.clone());
    let runs = stream::once(runs(source.clone(), from, wanted)).try_flatten();
    let work = Arc::new(move |lane: usize, run| work(&source, &source.plan.lanes[lane], run));
    let start = move |run: Option<(usize, Run)>| {
        let work = work.clone();
        async move {
            match run {
                None => Ok(None),
                Some((lane, run)) if run.rows.len() <= FEW_ROWS => work(lane, run).map(Some),
                // The runtime's own threads stay free for replies, and for a server's pages.
                Some((lane, run)) => {
                    (tokio::task::spawn_blocking(move || work(lane, run)).await?).map(Some)
                }
            }
        }
    };
    runs.map_ok(start).try_buffer_unordered(workers).boxed()
}

/// Runs with their lanes, and `None` where a sweep ran out of budget.
type Runs = BoxStream<'static, Result<Option<(usize, Run)>>>;

async fn runs(source: Arc<Source>, from: Gap, wanted: Wanted) -> Result<Runs> {
    let (lanes, jobs, span) = (&source.plan.lanes, source.jobs, Span::ahead_of(from, false));
    let windows = (0..lanes.len()).filter_map(|lane| Some((lane, span.window(&lanes[lane])?)));
    let pace = wanted.pace(&source, lanes.len());
    let first_reads = windows.map(|(lane, window)| first_read(&source, lane, window, pace.clone()));
    let first_reads = stream::iter(Vec::from_iter(first_reads)).buffer_unordered(jobs);
    let (first_runs, unread): (Vec<_>, Vec<_>) = first_reads.try_collect().await?;

    let unread = unread.concat();
    let pace = wanted.pace(&source, unread.len().min(jobs));
    let sweep = move |(lane, window)| {
        let sweep = Sweep::new(&source, lane, window, pace.clone()).beside_others();
        runs_of(source.clone(), lane, sweep)
    };
    let later_runs = stream::iter(unread).flat_map_unordered(jobs, sweep);
    let first_runs = first_runs.into_iter().map(Some).map(Ok);
    Ok(stream::iter(first_runs).chain(later_runs).boxed())
}

/// A lane's first run, and what is left of it in each region. Most histories end within that run,
/// which spares looking up the table's regions.
async fn first_read(
    source: &Arc<Source>,
    lane: usize,
    window: KeyRange,
    pace: Pace,
) -> Result<((usize, Run), Vec<(usize, KeyRange)>)> {
    let mut sweep = Sweep::new(source, lane, window, pace);
    let run = sweep.next(u64::MAX).await?.unwrap_or_default();
    let rest = sweep.frontier().map(|gap| Span::ahead_of(gap, false));
    let regions = match rest.and_then(|rest| rest.window(&source.plan.lanes[lane])) {
        Some(rest) => source.divide(lane, &rest).await?,
        None => Vec::new(),
    };
    let unread = regions.into_iter().map(|window| (lane, window));
    Ok(((lane, run), unread.collect()))
}

fn runs_of(source: Arc<Source>, lane: usize, sweep: Sweep) -> Runs {
    let next = move |sweep: Option<Sweep>| {
        let source = source.clone();
        async move {
            let Some(mut sweep) = sweep.filter(|sweep| !sweep.is_over()) else {
                return Ok(None);
            };
            if !source.is_late()
                && let Some(run) = source.in_time(sweep.next(u64::MAX)).await?
            {
                return Ok(Some((Some((lane, run.unwrap_or_default())), Some(sweep))));
            }
            Ok(Some((None, None)))
        }
    };
    stream::try_unfold(Some(sweep), next).boxed()
}

/// Gives `each` the rows in the table's own order, on one core. Returns false if the budget ran out first.
pub(crate) async fn fold_in_order(
    source: &Arc<Source>,
    projection: Projection,
    mut each: impl FnMut(&Lane, StoredRow) -> Result<()> + Send,
) -> Result<bool> {
    let lanes = &source.plan.lanes;
    let pace = Pace::long(false, source.jobs, lanes.len()).fetching(projection);
    let mut merge = Merge::new(source, &Span::ALL, pace);
    merge.refill(u64::MAX).await?;
    loop {
        while let Some(entry) = merge.pop() {
            each(&lanes[entry.lane], entry.row)?;
        }
        if merge.frontier().is_none() {
            return Ok(true);
        }
        if source.is_late() || source.in_time(merge.refill(u64::MAX)).await?.is_none() {
            return Ok(false);
        }
    }
}
