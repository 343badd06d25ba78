//! Counts, sums and extremes of a query's rows, by group, from one sweep over the cells they need.

mod answer;
mod groups;
mod leading;
mod measure;
mod request;
mod step;
mod top;
mod total;

use std::sync::Arc;

use self::groups::{Groups, Reader};
use self::leading::Leading;
use self::request::Outline;
use self::top::Kept;
use crate::scan::{Run, Source, Wanted, fold};
use hbpage_model::plan::Lane;
use hbpage_model::{Error, Result};

pub use answer::{Group, Summary, SummaryColumn};
pub use request::SummaryRequest;

/// Finishing more groups than this would hold up the runtime's other tasks.
const QUICK_GROUPS: usize = 4096;

/// What one sweep found.
struct Found {
    /// The groups that are still to be finished.
    open: Groups,
    kept: Kept,
    misfits: u64,
    exact: bool,
}

pub async fn summarize(source: Source, request: &SummaryRequest) -> Result<Summary> {
    if source.plan.sort.is_some() {
        return Err(Error::request(
            "a summary does not take --sort: its groups come in the order of --by, or the greatest first with --top",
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
    let is_quick = open.len() + kept.len() <= QUICK_GROUPS;
    let finish = move || {
        kept.extend(open);
        kept.into_groups()
    };
    let groups = match is_quick {
        true => finish(),
        false => tokio::task::spawn_blocking(finish).await?,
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

async fn sweep_in_any_order(source: &Arc<Source>, outline: &Arc<Outline>) -> Result<Found> {
    let (mut reader, mut open) = (Reader::new(outline), Groups::of_no_rows(outline));
    let add = |_: &Lane, run: Run| {
        let before = open.bytes;
        run.rows.iter().try_for_each(|row| {
            reader.label(row);
            reader.add(row, &mut open)
        })?;
        source
            .progress
            .keep((open.bytes - before).max(0).cast_unsigned());
        Ok(())
    };
    let exact = fold(source, Wanted::Cells(outline.projection(&source.plan)), add).await?;
    Ok(Found {
        open,
        kept: Kept::new(outline),
        misfits: reader.misfits,
        exact,
    })
}
