//! Keeps page maps, in memory and on disk, and lets concurrent requests share one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use futures_util::future::join3;
use hbpage_model::plan::KeyGuard;
use hbpage_model::raw::KeyRange;
use hbpage_model::{Result, lock};
use hbpage_store::changes::Cause;

use super::PageMap;
use super::file::MapFile;
use super::refresh::SelectedKeys;
use crate::page::digest;
use crate::scan::Source;

const DEFAULT_STRIDE: u64 = 128;
const STRIDES_A_CHART: u64 = 400;
const MAX_BYTES: usize = 64 << 20;
const MAX_MAPS: usize = 4096;
/// How long past its budget a request may spend on asking what has changed. A new process must
/// connect first, and without this a small budget would never let it count anything.
const CATCH_UP_GRACE: Duration = Duration::from_secs(1);
/// Most tables have no shared page map, so it is not looked for at every request.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

pub(super) type Id = [u8; 16];
/// Each query's slot, and when it was last used.
type Slots = Mutex<HashMap<Id, (Arc<MapSlot>, Instant)>>;

/// A store's page maps.
pub struct MapCache {
    directory: Option<PathBuf>,
    pub stride: u64,
    slots: Arc<Slots>,
    /// When each index table was last found to hold no shared page map.
    unshared: Mutex<HashMap<Arc<str>, Instant>>,
    /// What charts from shared page maps have cost so far, in rows read.
    charted_rows: AtomicU64,
}

/// The place of one query's map.
pub(super) struct MapSlot {
    /// `None` for a map that serves one request, and so need not follow changes.
    kept: Option<Kept>,
    /// Held while counting, so that others wait for that count and do not start their own.
    state: tokio::sync::Mutex<State>,
}

/// What a map that outlives its request needs.
struct Kept {
    id: Id,
    /// The same for queries that differ only in their key ranges.
    family: Id,
    selected: Arc<SelectedKeys>,
    directory: Option<PathBuf>,
    stride: u64,
    all_slots: Weak<Slots>,
    posted: Mutex<Posted>,
}

/// A copy of the map as the last request left it. Others can read it while the map is locked.
#[derive(Default)]
struct Posted {
    bytes: usize,
    is_copy: bool,
    lendable: Option<PageMap>,
    /// The rows that it had counted when it last learned what has changed, or was last released.
    rows: u64,
}

struct State {
    map: PageMap,
    /// When the store was last asked for changes.
    asked_at: Option<Instant>,
    file: Option<MapFile>,
}

impl MapCache {
    pub fn new(directory: Option<PathBuf>, stride: Option<u64>) -> Self {
        Self {
            directory,
            stride: stride.unwrap_or(DEFAULT_STRIDE).clamp(1, 1 << 32),
            slots: Arc::default(),
            unshared: Mutex::default(),
            charted_rows: AtomicU64::default(),
        }
    }

    /// Whether this index table had no shared page map a moment ago.
    pub fn lacks_shared_map(&self, table: &str) -> bool {
        (lock(&self.unshared).get(table)).is_some_and(|noted| noted.elapsed() < LOOK_AGAIN)
    }

    pub fn note_shared_map(&self, table: &Arc<str>, is_there: bool) {
        let mut unshared = lock(&self.unshared);
        unshared.retain(|known, noted| known != table && noted.elapsed() < LOOK_AGAIN);
        unshared.extend((!is_there).then(|| (table.clone(), Instant::now())));
    }

    /// Whether to chart this many rows from the shared page map. That reads around each bar's edges
    /// every time, while a private map reads all the rows once and then next to none. So the shared
    /// map serves until its charts have cost as much as that one count would.
    pub(crate) fn charts_from_shared_map(&self, rows: u64) -> bool {
        let spend = |spent| Some(spent + STRIDES_A_CHART * self.stride).filter(|all| *all < rows);
        self.charted_rows
            .fetch_update(Relaxed, Relaxed, spend)
            .is_ok()
    }

    /// For a map that serves one request.
    pub(super) fn transient_slot(&self) -> Arc<MapSlot> {
        let map = PageMap {
            notes_times: false,
            ..PageMap::new(Arc::default(), self.stride, 0)
        };
        MapSlot::new(None, map)
    }

    /// For the map that all requests with this query use.
    pub(super) fn kept_slot(&self, source: &Source) -> Arc<MapSlot> {
        let layout = &source.plan.layout;
        let definition = layout.definition() + &layout.strict_by_default(0..layout.fields().len());
        // The guard decides which keys a map notes as doubtful.
        let guard = KeyGuard::of_every_id(layout).spelling();
        let pieces = if source.maps_by_pieces {
            " by pieces"
        } else {
            ""
        };
        let definition = format!("{definition} {:?}{guard}{pieces}", layout.stamps());
        let id = digest(&[layout.table(), &definition, &source.plan.spelling]);
        let new_slot = || {
            let kept = Kept {
                id,
                family: digest(&[layout.table(), &definition, &source.plan.remainder()]),
                selected: Arc::new(SelectedKeys::of(&source.plan)),
                directory: self.directory.clone(),
                stride: self.stride,
                all_slots: Arc::downgrade(&self.slots),
                posted: Mutex::default(),
            };
            let map = PageMap::new(kept.selected.clone(), self.stride, 0);
            (MapSlot::new(Some(kept), map), Instant::now())
        };
        let mut slots = lock(&self.slots);
        let (slot, used) = slots.entry(id).or_insert_with(new_slot);
        *used = Instant::now();
        let slot = slot.clone();

        let posted = |slot: &MapSlot| {
            let posted = slot.kept.as_ref().map(Kept::posted);
            posted.map_or((0, false), |posted| (posted.bytes, posted.is_copy))
        };
        let mut total: usize = slots.values().map(|(slot, _)| posted(slot).0).sum();
        while total > MAX_BYTES || slots.len() > MAX_MAPS {
            let idle = (slots.iter()).filter(|(_, (slot, _))| Arc::strong_count(slot) == 1);
            let least_missed = idle.min_by_key(|(_, (slot, used))| (!posted(slot).1, *used));
            let Some(id) = least_missed.map(|(id, _)| *id) else {
                break;
            };
            total = total.saturating_sub(slots.remove(&id).map_or(0, |(slot, _)| posted(&slot).0));
        }
        slot
    }
}

impl Kept {
    fn posted(&self) -> MutexGuard<'_, Posted> {
        lock(&self.posted)
    }

    /// The other maps in memory that count some of the same keys under the same conditions.
    fn lenders(&self) -> HashMap<Id, PageMap> {
        let Some(slots) = self.all_slots.upgrade() else {
            return HashMap::new();
        };
        let slots = lock(&slots);
        (slots.values().filter_map(|(slot, _)| slot.kept.as_ref()))
            .filter(|other| other.family == self.family && other.id != self.id)
            .filter(|other| other.selected.overlaps(&self.selected))
            .filter_map(|other| Some((other.id, other.posted().lendable.clone()?)))
            .collect()
    }
}

/// One request's turn with a map.
pub(super) struct MapGuard<'s> {
    kept: Option<&'s Kept>,
    state: tokio::sync::MutexGuard<'s, State>,
}

impl MapSlot {
    fn new(kept: Option<Kept>, map: PageMap) -> Arc<Self> {
        let state = tokio::sync::Mutex::new(State {
            map,
            asked_at: None,
            file: None,
        });
        Arc::new(Self { kept, state })
    }

    /// Returns the map, no older than the request's `max_age`, with every change that was made before
    /// the request arrived. Returns `None` if another request still holds the map at `until`, or if
    /// the budget runs out before the store has said what changed.
    pub async fn lock(
        &self,
        source: &Source,
        until: Option<Instant>,
    ) -> Result<Option<MapGuard<'_>>> {
        let Some(mut state) = before(until, self.state.lock()).await else {
            return Ok(None);
        };
        if let Some(kept) = &self.kept {
            // The last holder may have been cancelled before its release.
            state.map.reopen_withheld();
            let update = state.bring_up_to_date(kept, source);
            let limit = source.deadline.map(|deadline| deadline + CATCH_UP_GRACE);
            if before(limit, update).await.transpose()?.is_none() {
                source.progress.warn(
                    "the budget ran out before the store said what has changed, so the page map \
                     was not used; raise the budget, or check that the store is answering",
                );
                return Ok(None);
            }
            kept.posted().rows = state.map.counted().rows;
        }
        Ok(Some(MapGuard {
            kept: self.kept.as_ref(),
            state,
        }))
    }

    /// How many rows the map had counted when its present holder took it. `None` if it is free.
    pub fn rows_known_to_holder(&self) -> Option<u64> {
        let is_held = self.state.try_lock().is_err();
        (self.kept.as_ref().filter(|_| is_held)).map(|kept| kept.posted().rows)
    }
}

/// `None` if `work` is not done by `limit`.
async fn before<T>(limit: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match limit {
        Some(limit) => tokio::time::timeout_at(limit.into(), work).await.ok(),
        None => Some(work.await),
    }
}

impl State {
    async fn bring_up_to_date(&mut self, kept: &Kept, source: &Source) -> Result<()> {
        let (arrived, max_age) = (source.arrived, source.max_age.unwrap_or_default());
        let (now, file) = (source.backend.now(), self.find_file(kept, source));
        let (now, file, may_see_otherwise) = join3(now, file, source.may_see_otherwise()).await;
        if may_see_otherwise? {
            let cause = Cause::HiddenCells;
            source.freshness().note_live(&[(KeyRange::all(), cause)]);
            (source.progress).warn(&format!("no page map is kept: {cause}"));
            self.map = PageMap::new(kept.selected.clone(), kept.stride, now.unwrap_or(0));
            return Ok(());
        }
        // A map that began after the request did is as fresh as it can be. Two processes may read
        // the store's clock a little differently, so a map can also lie in the future.
        let allowed = max_age
            .saturating_add(arrived.elapsed())
            .saturating_add(Duration::from_millis(1));
        let is_young = move |counted_at: i64| {
            now.is_some_and(|now| Duration::from_millis(now.abs_diff(counted_at)) <= allowed)
        };
        // The store's clock is read too coarsely to tell that another map is older than zero.
        let reuses = !max_age.is_zero();
        let mut lenders = match reuses {
            true => kept.lenders(),
            false => HashMap::new(),
        };
        if let Some(file) = file? {
            if reuses {
                let (file, selected) = (file.clone(), kept.selected.clone());
                let in_memory = lenders.keys().copied().collect();
                let load = move || file.load_family(&selected, &in_memory, is_young);
                lenders.extend(tokio::task::spawn_blocking(load).await?);
            }
            if let Some(saved) = lenders.remove(&kept.id) {
                self.map = saved;
            }
            self.file = Some(file);
        }

        let now = now.unwrap_or_else(|| jiff::Timestamp::now().as_millisecond());
        if !is_young(self.map.counted_at) {
            self.map = PageMap::new(kept.selected.clone(), kept.stride, now);
            self.asked_at = None;
        }
        if self.asked_at.is_none_or(|asked_at| asked_at < arrived) {
            let asked_at = Instant::now();
            let lenders = lenders.into_values().filter(|map| is_young(map.counted_at));
            self.map.refresh(source, lenders.collect(), now).await?;
            self.asked_at = Some(asked_at);
        }
        Ok(())
    }

    /// The map's file, if maps are kept on disk and this one has not been looked for there yet.
    async fn find_file(&self, kept: &Kept, source: &Source) -> Result<Option<MapFile>> {
        let (Some(directory), None) = (&kept.directory, &self.file) else {
            return Ok(None);
        };
        let identity = source.backend.identity().await?;
        Ok(Some(MapFile {
            directory: directory.clone(),
            family: digest(&[&identity, &format!("{:?}", kept.family)]),
            id: kept.id,
        }))
    }
}

impl MapGuard<'_> {
    pub fn map(&mut self) -> &mut PageMap {
        &mut self.state.map
    }

    /// Ends the turn, and saves what it has counted.
    pub async fn release(mut self) {
        let Some(kept) = self.kept else { return };
        let State { map, file, .. } = &mut *self.state;
        map.reopen_withheld();
        let is_kept = !map.is_copy && !map.token.is_empty();
        *kept.posted() = Posted {
            rows: map.counted().rows,
            bytes: map.bytes(),
            is_copy: map.is_copy,
            lendable: is_kept.then(|| map.clone()),
        };
        let Some(file) = file.clone().filter(|_| !map.is_saved && is_kept) else {
            return;
        };
        let bytes = file.encode(map);
        map.is_saved = true;
        let save = move || {
            file.save(&bytes).inspect_err(|error| {
                tracing::warn!(
                    "cannot keep a page map in {}: {error}",
                    file.directory.display()
                )
            })
        };
        let _ = tokio::task::spawn_blocking(save).await;
    }
}

#[tokio::test]
async fn the_least_recently_used_idle_maps_make_room() {
    let directory = tempfile::tempdir().unwrap();
    let layout = hbpage_model::layout::testing::example("orders");
    let table = crate::StoredTable::for_test(directory.path(), layout, [])
        .await
        .unwrap();
    let cache = MapCache::new(None, None);
    let slot = |user: &str| {
        let query = hbpage_model::Query::new().eq("user", user);
        cache.kept_slot(&table.source(&query).unwrap())
    };
    let sized = |user| {
        let slot = slot(user);
        slot.kept.as_ref().unwrap().posted().bytes = MAX_BYTES / 3;
        Arc::downgrade(&slot)
    };
    let maps = ["busy", "old", "used again", "new"].map(|user| {
        let map = sized(user);
        (map.upgrade().filter(|_| user == "busy"), map)
    });
    slot("used again");
    assert_eq!(
        maps.each_ref().map(|(_, map)| map.strong_count() > 0),
        [true, false, true, true]
    );
}
