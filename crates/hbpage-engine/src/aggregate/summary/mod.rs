//! Counts, sums and extremes of a query's rows, by group, from one sweep over the cells they need.

mod answer;
mod groups;
mod leading;
mod measure;
mod request;
mod top;
mod total;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use self::groups::{Groups, Reader};
use self::leading::Leading;
use self::request::Outline;
use self::top::Kept;
use crate::scan::{CORES, Run, Source, Wanted, fold};
use hbpage_model::plan::Lane;
use hbpage_model::{Error, Result, lock};

pub use answer::{Group, Summary, SummaryColumn};
pub use request::SummaryRequest;

/// Finishing more groups than this would hold up the runtime's other tasks.
const QUICK_GROUPS: usize = 4096;
/// Once one worker's groups are this large, all share one set, so that memory does not grow with cores.
const BYTES_A_WORKER: isize = 8 << 20;

/// What one sweep found.
struct Found {
    /// The groups that are still to be merged and finished.
    open: Vec<Groups>,
    kept: Kept,
    misfits: u64,
    exact: bool,
}

pub async fn summarize(source: Source, request: &SummaryRequest) -> Result<Summary> {
    if source.plan.sort.is_some() {
        return Err(Error::request(
            "a summary does not take <option:sort>: its groups come in the order of <option:by>, or the greatest first with <option:top>",
        ));
    }
    let outline = Arc::new(Outline::new(request, &source.plan.layout)?);
    let source = Arc::new(source);
    let sweep = async {
        source.ensure_table_if_unread().await?;
        if let Some(leading) = Leading::of(&outline)
            && let Some(found) = leading.sweep(&source).await?
        {
            return Ok(found);
        }
        sweep_in_any_order(&source, &outline).await
    };
    let Found {
        open,
        mut kept,
        misfits,
        exact,
    } = source.unless_stalled(sweep).await?;
    let is_quick = open.iter().map(Groups::len).sum::<usize>() + kept.len() <= QUICK_GROUPS;
    let layout = outline.layout.clone();
    let finish = move || {
        let merge = |all: Groups, more| all.and(more, &layout);
        kept.extend(open.into_iter().try_fold(Groups::default(), merge)?);
        Result::<_>::Ok(kept.into_groups())
    };
    let groups = match is_quick {
        true => finish()?,
        false => tokio::task::spawn_blocking(finish).await??,
    };
    Ok(Summary {
        groups,
        exact,
        misfits,
        withheld: source.progress.withheld(),
        as_of: source.freshness().as_of.get().copied(),
        synced: source.freshness().synced.get().copied(),
        stats: source.progress.stats(),
        heading: outline.heading.clone(),
    })
}

/// Each worker adds to groups of its own, which are merged at the end.
async fn sweep_in_any_order(source: &Arc<Source>, outline: &Arc<Outline>) -> Result<Found> {
    let workers: Arc<[Mutex<Groups>]> = (0..*CORES).map(|_| Mutex::default()).collect();
    let (shared, own_outline, is_large) =
        (workers.clone(), outline.clone(), AtomicBool::new(false));
    let add = move |source: &Source, _: &Lane, run: Run| {
        let mut usable = shared.iter().filter(|_| !is_large.load(Relaxed));
        let idle = usable.find_map(|groups| groups.try_lock().ok());
        let mut groups = idle.unwrap_or_else(|| lock(&shared[0]));
        let (mut reader, before) = (Reader::new(&own_outline), groups.bytes);
        for row in &run.rows {
            reader.label(row);
            reader.add(row, &mut groups)?;
        }
        is_large.fetch_or(groups.bytes > BYTES_A_WORKER, Relaxed);
        (source.progress).keep((groups.bytes - before).max(0).cast_unsigned());
        Ok(reader.misfits)
    };
    let (wanted, mut misfits) = (Wanted::Cells(outline.projection(&source.plan)), 0);
    let exact = fold(source, wanted, add, |more| misfits += more).await?;
    let mut open = Vec::from_iter(
        workers
            .iter()
            .map(|groups| std::mem::take(&mut *lock(groups))),
    );
    open.push(Groups::of_no_rows(outline));
    Ok(Found {
        open,
        kept: Kept::new(outline),
        misfits,
        exact,
    })
}
