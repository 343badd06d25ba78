//! Reads through indexes and the shared page map.
//!
//! An index may lag behind its table, so an answer merges its entries with the rows that have
//! changed since its last sync, and every row that is shown is read from the table and tested
//! again. Whatever goes wrong here, the caller gets `None` and reads without the index.

mod lag;
mod ordered;
mod ranking;
mod reader;
mod shared_map;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::join;
use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::format::{FORMAT, Order, Phase, State};
use crate::page::walk::{Walk, Walked};
use crate::scan::{Narrowed, Source};
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_model::{ErrorKind, LiveRegion, Query, Result, lock};
use hbpage_store::backend::Read;
use hbpage_store::changes::Cause;
use ordered::Attempt;
use reader::{FEW_ENTRIES, Reader};

use super::table::IndexTable;
pub(crate) use reader::{MAX_LIVE_ROWS, most_live_rows};
pub(crate) use shared_map::SharedMap;

/// An index table that is slower than this to give a state is done without.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often a page by number is tried while syncs move its entries, before the table is read.
const WALK_ATTEMPTS: usize = 8;
/// How many of the listed keys one read asks for.
const KEYS_A_READ: usize = 512;

/// One request's use of its plan's indexes.
pub(crate) struct Indexed {
    for_keys: Option<Arc<Reader>>,
    for_order: Option<Arc<Reader>>,
    keys: OnceCell<Option<RangeSet>>,
    pub freshness: Arc<Freshness>,
}

/// How old the index is that a request has used.
#[derive(Default)]
pub struct Freshness {
    /// When its oldest part was last compared with the table.
    pub as_of: OnceLock<Timestamp>,
    /// When it was last synced, if the table was not asked what has changed since.
    pub synced: OnceLock<Timestamp>,
    /// That of the private page map which gave the total.
    pub version: OnceLock<Option<u64>>,
    /// Why an index was not used. See [`Explanation`](hbpage_model::Explanation).
    pub passed_over: OnceLock<&'static str>,
    live: Mutex<Vec<LiveRegion>>,
}

impl Freshness {
    pub fn note_live(&self, live: &[(KeyRange, Cause)]) {
        let mut known = lock(&self.live);
        for region in live.iter().map(|(keys, cause)| cause.for_keys(keys)) {
            if !known.contains(&region) {
                known.push(region);
            }
        }
    }

    /// The regions for which an index or a page map could not be trusted.
    pub fn take_live(&self) -> Vec<LiveRegion> {
        std::mem::take(&mut lock(&self.live))
    }
}

impl Indexed {
    pub fn new(plan: &Plan, query: &Query) -> Self {
        let reader = |using: &Arc<_>| Arc::new(Reader::new(Arc::clone(using), plan, query));
        let for_keys = plan.indexes.for_keys.as_ref().map(reader);
        let for_order = (plan.indexes.for_order.as_ref()).map(|using| {
            let same = for_keys.clone().filter(|it| Arc::ptr_eq(&it.using, using));
            same.unwrap_or_else(|| reader(using))
        });
        Self {
            for_keys,
            for_order,
            keys: OnceCell::new(),
            freshness: Arc::default(),
        }
    }

    /// Keys outside these match no row. `None` if no index lists few enough.
    pub async fn keys(&self, source: &Source) -> Option<&RangeSet> {
        let reader = self.for_keys.as_ref()?;
        let list = || Box::pin(reader.attempt(source, reader.keys(source)));
        self.keys.get_or_init(list).await.as_ref()
    }

    /// The listed keys that come next in a read's window. `None` if it is best scanned as it is.
    pub async fn narrow(&self, source: &Source, read: &Read) -> Result<Option<Narrowed>> {
        let Some(keys) = self.keys(source).await else {
            return Ok(None);
        };
        let Some(hull) = keys.hull_within(&read.window) else {
            let (ranges, rest) = (RangeSet::none(), None);
            return Ok(Some(Narrowed { ranges, rest }));
        };
        if keys.covers(&read.window) && hull.as_point().is_none() {
            return Ok(None);
        }
        // One read of far-flung keys would visit every region between them.
        let region = source.first_region_of(&hull, read.reverse).await?;
        let near = keys.overlapping(&region);
        let near = match read.reverse {
            true => &near[near.len().saturating_sub(KEYS_A_READ)..],
            false => &near[..near.len().min(KEYS_A_READ)],
        };
        let ranges: RangeSet = near.iter().map(|range| range.intersect(&region)).collect();
        let passed = ranges.hull_within(&KeyRange::all()).unwrap_or(region);
        let rest = hull.beyond(&passed, read.reverse);
        Ok(Some(Narrowed { ranges, rest }))
    }

    /// A page from an index whose order is the query's.
    pub async fn walk(&self, source: &Source, walk: &Walk) -> Option<Walked> {
        let reader = self.for_order.as_ref()?;
        // A few listed rows are sorted sooner than another index is searched for them.
        let is_listed_apart = (self.for_keys.as_ref()).is_some_and(|it| !Arc::ptr_eq(it, reader));
        if is_listed_apart
            && !reader.using.decides
            && (self.keys(source).await).is_some_and(|keys| keys.ranges().len() <= FEW_ENTRIES)
        {
            return None;
        }
        let mut reader = reader.clone();
        for _ in 0..WALK_ATTEMPTS {
            match Box::pin(reader.attempt(source, reader.walk(source, walk))).await? {
                Attempt::Done(walked) => return Some(walked),
                Attempt::Overtaken => reader = Arc::new(reader.afresh()),
            }
        }
        None
    }

    /// Asks what the query's indexes lack, and reads none of their entries. Gives whether it has any.
    pub async fn check(&self, source: &Source) -> bool {
        let mut is_used = false;
        for reader in self.for_order.iter().chain(&self.for_keys) {
            is_used |= reader.attempt(source, reader.check(source)).await.is_some();
        }
        is_used
    }

    /// The number of matching rows, from the bookmarks of an index that decides which those are.
    pub async fn total(&self, source: &Source) -> Option<u64> {
        let mut readers = self.for_order.iter().chain(&self.for_keys);
        let reader = readers.find(|reader| reader.using.decides)?;
        Box::pin(reader.attempt(source, reader.total(source))).await
    }
}

/// The state of an index that this user can use, or why there is none: for programs, and in words.
async fn usable_state(
    table: &IndexTable,
    order: &Order,
    source: &Source,
) -> Result<State, (&'static str, String)> {
    let not_built = |how| ("not_built", format!("{how}; run `hbpage index build`"));
    let failed = |why: &dyn std::fmt::Display| ("failed", why.to_string());
    let state = timeout(PATIENCE, table.state(order.name()));
    let (state, may_see_otherwise) = join(state, source.may_see_otherwise()).await;
    let state = match state {
        Ok(Ok(state)) => state,
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => State::default(),
        Ok(Err(error)) => return Err(failed(&error)),
        Err(_) => {
            return Err(failed(&format_args!(
                "the table {} does not answer",
                table.name
            )));
        }
    };
    Err(match state.phase() {
        _ if state.format > FORMAT => failed(&"a later release of hbpage built it; upgrade"),
        Phase::Absent | Phase::Dropping => not_built("it is not built"),
        _ if state.definition != order.definition(&source.plan.layout) => {
            not_built("it was built for another definition")
        }
        Phase::Filling | Phase::Counting => not_built("it is half built"),
        Phase::Ready if may_see_otherwise.map_err(|error| failed(&error))? => {
            (source.freshness()).note_live(&[(KeyRange::all(), Cause::HiddenCells)]);
            ("hidden_cells", Cause::HiddenCells.to_string())
        }
        Phase::Ready if state.builder == source.backend.user() => return Ok(state),
        Phase::Ready => match source.hides_cells().await {
            Ok(false) if !state.is_private => return Ok(state),
            Ok(_) => ("hidden_cells", "under visibility labels, or rights on single columns or cells, it serves only the user who built it".into()),
            Err(error) => failed(&error),
        },
    })
}

/// Whether `time` lies within `age` of the store's clock.
async fn is_within(source: &Source, age: Duration, time: Option<i64>) -> bool {
    let is_young = |(now, time): (i64, i64)| Duration::from_millis(now.abs_diff(time)) < age;
    source.backend.now().await.zip(time).is_some_and(is_young)
}

fn note_time(slot: &OnceLock<Timestamp>, time: Option<i64>) {
    if let Some(time) = time.and_then(|time| Timestamp::from_millisecond(time).ok()) {
        slot.get_or_init(|| time);
    }
}
