//! Asks HBase what was written or deleted since a token was issued, region by region.
//!
//! 1. `hbase:meta` tells whether a region was opened meanwhile. Moves, splits, merges, restored
//!    snapshots, truncation and altered families all do that, and the region is then read live.
//! 2. Its read point tells whether anything at all happened to it. An idle region costs this one call.
//! 3. If so, its changes are listed and proved complete, by [count](by_count) or under the user's
//!    promise by [time](by_time). If that fails the region is read live, and gets a fresh mark.

mod by_count;
mod by_time;
mod look;
mod proof;
mod token;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::{join, join_all};
use hbpage_hbase::{Client, Region, RegionHistory, RegionLoad};
use hbpage_model::raw::{KeyRange, RangeSet, cell_key};
use hbpage_model::{Result, lock};
use look::{Look, range_of};
use proof::Sample;
use token::Mark;

use super::HBase;
use crate::backend::Selection;
use crate::changes::{Cause, Changes, Listing, Renewal};

/// A follower renews each busy region's [pin](Pins) this often. A pin lasts `PIN_TIME`.
const PIN_EVERY: Duration = Duration::from_secs(10);
const PIN_TIME: Duration = Duration::from_secs(25);

/// All that changed in a region, and its next mark.
struct Proved {
    keys: Vec<KeyRange>,
    mark: Mark,
}

/// A region, with the state that its server has just reported.
struct Probed {
    region: Arc<Region>,
    /// `None` if it has never been opened.
    now: Option<Mark>,
}

pub(super) async fn since(
    store: &HBase,
    selection: &Selection,
    token: &[u8],
    listing: Listing<'_>,
) -> Result<Changes> {
    // Drop cached version lists: counts under the new token must not use older knowledge.
    selection.notes.deep_columns.clear();
    let Some(clock) = store.clock.read(&store.client).await else {
        return Ok(Changes::everything(Cause::NoClock, Vec::new()));
    };
    let of_rows = selection.cells.as_ref().map(|_| Selection {
        ranges: Arc::new((selection.ranges.ranges().iter().map(cell_key::rows_of)).collect()),
        ..selection.clone()
    });
    let as_selected = |keys: KeyRange| match of_rows {
        Some(_) => cell_key::of_rows(&keys),
        None => keys,
    };
    let look = Look::new(store, of_rows.as_ref().unwrap_or(selection), listing, clock);
    let is_by_time = listing.stamps.are_the_servers;
    let (old, probed) = (token::read(token, is_by_time), look.probe().await?);
    let old_mark = |it: &Probed| match (&old, &it.now) {
        (_, None) => Err(Cause::Reopened),
        (Some(old), Some(now)) if old.contains_key(&now.id) => Ok(&old[&now.id]),
        (_, Some(now)) if now.read_point == 0 && !is_by_time => Err(Cause::OldRelease),
        (Some(_), _) => Err(Cause::Reopened),
        (None, _) => Err(Cause::Unchecked),
    };

    // Get the write counts first: they show if there is too much to list.
    let loads = join_all(probed.iter().map(async |it| {
        let (old, now) = old_mark(it).ok().zip(it.now.as_ref())?;
        let is_counted = !is_by_time && now.read_point != old.read_point;
        let load = is_counted.then(|| look.load(&it.region))?.await?;
        Some((
            load,
            load.writes
                .saturating_sub(old.writes.unwrap_or(load.writes)),
        ))
    }));
    let loads = loads.await;
    let writes: u64 = loads.iter().flatten().map(|(_, writes)| writes).sum();
    let outcomes = probed.iter().zip(loads).map(async |(it, load)| {
        let proved = match old_mark(it) {
            Ok(_) if load.is_some() && writes > listing.most_keys as u64 => Err(Cause::TooMany),
            Ok(old) => look.check(it, old, load).await,
            Err(cause) => Err(cause),
        };
        match proved {
            Ok(Proved { keys, mark }) => (Ok(keys), Some(mark)),
            Err(cause) => (Err(cause), look.start(it).await),
        }
    });

    let (mut changed, mut live, mut marks) = (Vec::new(), Vec::new(), Vec::new());
    for (it, (keys, mark)) in probed.iter().zip(join_all(outcomes).await) {
        marks.extend(mark);
        match keys {
            Ok(keys) if is_by_time => changed.extend(keys),
            // A back-dated cell may share its write with a fresh one, so the whole row counts.
            Ok(keys) => changed.extend(keys.into_iter().map(as_selected)),
            Err(cause) => live.push((range_of(&it.region), cause)),
        }
    }
    // Where meta showed no region, as it may during a split, nothing is known.
    let seen: RangeSet = probed.iter().map(|it| range_of(&it.region)).collect();
    let unseen = look.selection.ranges.minus(&seen);
    live.extend(
        unseen
            .ranges()
            .iter()
            .map(|keys| (keys.clone(), Cause::Reopened)),
    );
    changed.extend(live.iter().map(|(keys, _)| as_selected(keys.clone())));
    // Report only keys that the caller asked about.
    let within = |(keys, cause)| Some((look.selection.ranges.hull_within(&keys)?, cause));
    Ok(Changes {
        ranges: changed.into_iter().collect(),
        live: live.into_iter().filter_map(within).collect(),
        token: token::write(marks, is_by_time),
    })
}

impl Look<'_> {
    /// The regions that hold selected keys.
    async fn probe(&self) -> Result<Vec<Probed>> {
        let (client, table) = (&self.store.client, &self.selection.table);
        let tells_time = client.abilities(table).await?.tells_time;
        let is_by_time = self.listing.stamps.are_the_servers;
        let (mut regions, mut is_fresh) = (client.regions(table).await?, false);
        loop {
            regions.retain(|it| !self.selection.ranges.overlapping(&range_of(it)).is_empty());
            let time = if is_by_time {
                self.clock.passed()
            } else {
                self.clock.now()
            };
            let probes = regions.iter().map(async |region| match tells_time {
                true => (self.read_point(region).await, None),
                false if is_by_time => (None, self.flush_time(region).await),
                false => (None, None),
            });
            let (histories, signs) =
                join(self.histories(&regions, is_fresh), join_all(probes)).await;
            let histories = histories?;
            let is_as_known = histories.iter().map(|found| &found.region).eq(&regions);
            if is_as_known || is_fresh {
                let signs = signs.into_iter().filter(|_| is_as_known).map(Some);
                let probed = histories.iter().zip(signs.chain(std::iter::repeat(None)));
                let probed = probed.map(|(history, signs)| Probed {
                    region: history.region.clone(),
                    now: (token::id_of(history).zip(signs)).map(|(id, (point, flush_time))| Mark {
                        id,
                        read_point: point.unwrap_or(0),
                        time,
                        flush_time,
                        ..Mark::default()
                    }),
                });
                return Ok(probed.collect());
            }
            (regions, is_fresh) = (client.fresh_regions(table).await?, true);
        }
    }

    /// What meta says now of the regions that hold selected keys, which were last seen as `regions`.
    async fn histories(
        &self,
        regions: &[Arc<Region>],
        is_fresh: bool,
    ) -> Result<Vec<RegionHistory>> {
        let (client, table) = (&self.store.client, &self.selection.table);
        let Some(siblings) = self.listing.among.filter(|_| !is_fresh) else {
            return Ok(client.region_histories(table, regions).await?);
        };
        let [first, last] = &siblings.names;
        let all = (siblings
            .histories
            .get_or_try_init(|| client.histories_of_tables(first, last)))
        .await?;
        let order = |it: &RegionHistory| {
            let name = it.region.name.iter().take_while(|&&byte| byte != b',');
            name.cmp(table.as_bytes())
        };
        let own = all[all.partition_point(|it| order(it).is_lt())..]
            .iter()
            .take_while(|it| order(it).is_eq());
        let is_selected = |it: &&RegionHistory| {
            !self
                .selection
                .ranges
                .overlapping(&range_of(&it.region))
                .is_empty()
        };
        Ok(own.filter(is_selected).cloned().collect())
    }

    /// Lists a region's changes since `old`. `load` includes the number of writes since then.
    async fn check(
        &self,
        it: &Probed,
        old: &Mark,
        load: Option<(RegionLoad, u64)>,
    ) -> Result<Proved, Cause> {
        let (region, now) = (&*it.region, it.now.clone().ok_or(Cause::Reopened)?);
        if now.read_point > 0 && now.read_point == old.read_point {
            let mark = Mark {
                time: now.time,
                proofs_owed: if now.time < old.settles_at {
                    old.proofs_owed
                } else {
                    0
                },
                ..old.clone()
            };
            let keys = Vec::new();
            return Ok(Proved { keys, mark });
        }
        if self.listing.renewal == Renewal::Following {
            (self.store.pins).renew(&self.store.client, &it.region, &self.selection.families);
        }
        if self.listing.stamps.are_the_servers {
            return self.list_by_time(region, old, now).await;
        }
        let Some((load, writes)) = load.filter(|_| now.read_point > 0) else {
            return Err(if old.writes.is_some() {
                Cause::Unanswered
            } else {
                Cause::OldRelease
            });
        };
        if old.writes.is_none() || self.is_cheaper_live(region, load, writes).await {
            return Err(Cause::Cheaper);
        }
        let first = Sample {
            read_point: now.read_point,
            writes: load.writes,
        };
        self.prove_by_count(region, old, first, now.time).await
    }

    /// A fresh mark, if the caller keeps one and the region can have one.
    async fn start(&self, it: &Probed) -> Option<Mark> {
        let now = it
            .now
            .clone()
            .filter(|_| self.listing.renewal > Renewal::None)?;
        if self.listing.stamps.are_the_servers {
            return self.start_timing(&it.region, now).await.ok();
        }
        let now = Some(now).filter(|now| now.read_point > 0)?;
        self.start_counting(&it.region, now).await.ok()
    }
}

/// When each region was last *pinned*, by holding a scanner open on it. That stops a flush from dropping
/// overwritten cells, whose writes could then not be listed. It only saves time; no proof needs it.
#[derive(Default)]
pub(super) struct Pins(Mutex<HashMap<Bytes, Instant>>);

impl Pins {
    fn renew(&self, client: &Client, region: &Arc<Region>, families: &Arc<[Bytes]>) {
        let mut pins = lock(&self.0);
        pins.retain(|_, pinned| pinned.elapsed() < PIN_EVERY);
        pins.entry(region.name.clone()).or_insert_with(|| {
            let (client, region, families) = (client.clone(), region.clone(), families.clone());
            tokio::spawn(async move { client.pin(&region, &families, PIN_TIME).await });
            Instant::now()
        });
    }
}
