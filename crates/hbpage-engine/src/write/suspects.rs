//! Finds the few writes that may have no effect, so that only those are read back.
//!
//! A store shows the cell with the latest timestamp, and takes any other without a word. So before
//! a range of keys is first written, it is scanned by time for what could hide a write.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_model::raw::{KeyRange, RangeSet, RowWrite, successor};
use hbpage_model::{ErrorKind, Result};
use hbpage_store::FamilyDescription;
use hbpage_store::backend::ALL_VERSIONS;
use tokio::sync::Mutex;

use super::{Numbered, Writer};

const CONCURRENT_SCANS: usize = 16;
/// Allows for this machine's clock, in telling whether a cell may have expired.
const CLOCK_MARGIN: Duration = Duration::from_secs(86_400);

#[derive(Default)]
pub(super) struct Suspects {
    /// Whether a delete may pass over a cell.
    has_labels: bool,
    /// For a layout with versions; `None` if its table keeps all.
    retention: Option<Retention>,
    /// `None` for a table that was only just made.
    scanned: Option<Mutex<Scanned>>,
}

/// The least that any of a table's families keeps.
struct Retention {
    versions: u32,
    seconds: u64,
}

struct Scanned {
    /// Where the regions meet.
    splits: Vec<Vec<u8>>,
    keys: RangeSet,
    obstacles: RangeSet,
}

impl Suspects {
    pub async fn new(writer: Writer<'_>, has_labels: bool) -> Result<Self> {
        let (backend, table) = (&writer.table.backend, writer.layout.table());
        let retention = match writer.layout.has_versions() {
            true => Some(Retention::of(&backend.families(table).await?)),
            false => None,
        };
        let scanned = Scanned {
            splits: backend.splits(table).await?,
            keys: RangeSet::none(),
            obstacles: RangeSet::none(),
        };
        Ok(Self {
            has_labels,
            retention,
            scanned: Some(Mutex::new(scanned)),
        })
    }

    /// Those of a sorted batch that must be read back. It must not have been written yet.
    pub async fn among<'w>(
        &self,
        writer: Writer<'_>,
        batch: &'w [Numbered],
    ) -> Result<Vec<&'w Numbered>> {
        let layout = writer.layout;
        let is_backdated = layout.cell_rows().is_some_and(|cells| cells.is_backdated());
        if is_backdated && !layout.has_versions() {
            // Even an earlier record may be newer.
            return Ok(batch.iter().collect());
        }
        let Some(scanned) = &self.scanned else {
            return Ok(Vec::new());
        };
        let keys = Vec::from_iter(batch.iter().map(|it| layout.row_key(&it.write.key)));
        let keys = Vec::from_iter(keys.iter().map(|key| &key[..]));
        let mut scanned = scanned.lock().await;
        let earliest = if is_backdated {
            Some(0)
        } else {
            writer.own_stamp().await
        };
        let is_bulk = batch.len() >= writer.limits().batch_rows / 2;
        scanned.cover(writer, &keys, is_bulk, earliest).await?;
        let is_suspect = |&at: &usize| {
            let write = &batch[at].write;
            // Deleting one version fails only by a label.
            let goes_by_time = !(write.spares_older && write.deletes());
            (self.has_labels && write.deletes())
                || goes_by_time && scanned.obstacles.contains(keys[at])
                || goes_by_time
                    && self
                        .retention
                        .as_ref()
                        .is_some_and(|kept| kept.may_drop(batch, at))
        };
        Ok((0..batch.len())
            .filter(is_suspect)
            .map(|at| &batch[at])
            .collect())
    }
}

impl Scanned {
    /// Scans where sorted `keys` lie. A small write scans only its own span of a region, and the
    /// next one all the rest. A bulk write scans the whole region at once: later, the scan would
    /// have to pass over all that the region holds in memory, since some of that is new.
    async fn cover(
        &mut self,
        writer: Writer<'_>,
        keys: &[&[u8]],
        is_bulk: bool,
        timestamp: Option<i64>,
    ) -> Result<()> {
        let (mut windows, mut rest) = (Vec::new(), keys);
        while let Some(&first) = rest.first() {
            let nth = self
                .splits
                .partition_point(|split| split.as_slice() <= first);
            let start = self.splits[..nth].last().cloned().unwrap_or_default();
            let region = KeyRange::new(start, self.splits.get(nth).cloned());
            let count = rest.partition_point(|key| region.ends_after(key));
            let span = KeyRange::new(first, Some(successor(rest[count - 1])));
            if !is_bulk && self.keys.overlapping(&region).is_empty() {
                windows.push(span);
            } else if !self.keys.covers(&span) {
                windows.extend_from_slice(RangeSet::from(region).minus(&self.keys).ranges());
            }
            rest = &rest[count..];
        }
        if windows.is_empty() {
            return Ok(());
        }
        let table = writer.layout.table();
        let scans = (windows.iter())
            .map(|window| writer.writes.obstacles(table, window.clone(), timestamp));
        let scans = stream::iter(Vec::from_iter(scans)).buffer_unordered(CONCURRENT_SCANS);
        match scans.try_collect::<Vec<_>>().await {
            // A user who may only write cannot look.
            Err(error) if error.kind() == ErrorKind::Denied => self.keys = RangeSet::all(),
            found => self.obstacles = self.obstacles.union(&RangeSet::union_of(&found?)),
        }
        self.keys = self.keys.union(&windows.into_iter().collect());
        Ok(())
    }
}

impl Retention {
    /// With no families, as when the user may not see them, nothing is sure to be kept.
    fn of(families: &[FamilyDescription]) -> Self {
        let versions = |family: &FamilyDescription| family.versions().unwrap_or(1);
        // HBase takes the greatest int for "for ever".
        let seconds =
            |family: &FamilyDescription| match family.settings.get("TTL").map(|ttl| ttl.parse()) {
                None | Some(Ok(i32::MAX | -1)) => u64::MAX,
                Some(ttl) => ttl.map_or(0, |ttl| ttl.max(0) as u64),
            };
        Self {
            versions: families.iter().map(versions).min().unwrap_or(ALL_VERSIONS),
            seconds: families.iter().map(seconds).min().unwrap_or(0),
        }
    }

    /// Whether a version of a sorted batch may have expired, or has too many newer ones before it.
    fn may_drop(&self, batch: &[Numbered], at: usize) -> bool {
        fn column(write: &RowWrite) -> &[u8] {
            &write.key[..write.key.len() - size_of::<i64>()]
        }
        let write = &batch[at].write;
        let newer = at.checked_sub(self.versions as usize);
        let age = || {
            let millis = jiff::Timestamp::now().as_millisecond() - write.timestamp.unwrap_or(0);
            Duration::from_millis(millis.max(0) as u64) + CLOCK_MARGIN
        };
        newer.is_some_and(|newer| column(&batch[newer].write) == column(write))
            || (self.seconds < u64::MAX && age().as_secs() >= self.seconds)
    }
}
