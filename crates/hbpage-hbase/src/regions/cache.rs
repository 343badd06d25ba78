//! The regions seen so far. No I/O.
//!
//! A region's name fixes its range, and a server refuses a name that it does not serve. So a
//! stale entry costs a retry, never a row.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::{Arc, Mutex};

use hbpage_common::lock;
use tokio::sync::Semaphore;

use super::{KeyPosition, Region};

const CONCURRENT_LOOK_UPS: usize = 4;

/// By start key. No two overlap, and each has a server.
type Regions = BTreeMap<Vec<u8>, Arc<Region>>;

pub(crate) struct RegionCache {
    tables: Mutex<HashMap<String, Regions>>,
    /// Keeps a burst of misses off meta: those who wait usually find their answer cached.
    pub look_ups: Semaphore,
}

impl RegionCache {
    pub fn new() -> Self {
        Self {
            tables: Mutex::default(),
            look_ups: Semaphore::new(CONCURRENT_LOOK_UPS),
        }
    }

    pub fn find(&self, table: &str, place: KeyPosition) -> Option<Arc<Region>> {
        let upper = match place {
            KeyPosition::At(key) => Included(key),
            KeyPosition::Before(key) => Excluded(key),
            KeyPosition::End => Unbounded,
        };
        let tables = lock(&self.tables);
        let (_, region) = tables
            .get(table)?
            .range::<[u8], _>((Unbounded, upper))
            .next_back()?;
        region.holds(place).then(|| Arc::clone(region))
    }

    /// The whole table, if all of it is cached.
    pub fn all(&self, table: &str) -> Option<Vec<Arc<Region>>> {
        let regions: Vec<_> = lock(&self.tables).get(table)?.values().cloned().collect();
        tiles(&regions).then_some(regions)
    }

    pub fn insert(&self, table: &str, found: &[Arc<Region>]) {
        let mut tables = lock(&self.tables);
        let regions = tables.entry(table.into()).or_default();
        for new in found {
            let below_end = (Unbounded, new.end.as_deref().map_or(Unbounded, Excluded));
            while let Some((start, old)) = regions.range::<[u8], _>(below_end).next_back()
                && old.end.as_ref().is_none_or(|end| *end > new.start)
            {
                regions.remove(&start.clone());
            }
            if new.address.is_some() {
                regions.insert(new.start.clone(), Arc::clone(new));
            }
        }
    }

    /// Leaves alone a newer entry that another task has put in its place.
    pub fn evict(&self, table: &str, stale: &Region) {
        if let Some(regions) = lock(&self.tables).get_mut(table)
            && regions.get(&stale.start).is_some_and(|r| **r == *stale)
        {
            regions.remove(&stale.start);
        }
    }

    pub fn forget(&self, table: &str) {
        lock(&self.tables).remove(table);
    }
}

/// Whether sorted regions cover every key exactly once.
pub(crate) fn tiles(regions: &[Arc<Region>]) -> bool {
    regions.first().is_some_and(|first| first.start.is_empty())
        && regions.last().is_some_and(|last| last.end.is_none())
        && regions
            .windows(2)
            .all(|pair| pair[0].end.as_ref() == Some(&pair[1].start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::Address;

    fn region(id: u64, start: &str, end: Option<&str>) -> Arc<Region> {
        Arc::new(Region {
            start: start.into(),
            end: end.map(Into::into),
            id,
            name: id.to_string().into(),
            server: "rs:1".into(),
            address: Some(Address::new("rs", 1)),
        })
    }

    #[test]
    fn a_new_region_replaces_exactly_those_it_overlaps() {
        let cache = RegionCache::new();
        let first = [
            region(1, "", Some("c")),
            region(2, "c", Some("e")),
            region(3, "e", Some("g")),
            region(4, "g", None),
        ];
        cache.insert("t", &first);
        let id = |place| cache.find("t", place).map(|region| region.id);
        assert_eq!(id(KeyPosition::At(b"c")), Some(2));
        assert_eq!(id(KeyPosition::Before(b"c")), Some(1));
        assert_eq!(id(KeyPosition::End), Some(4));
        assert_eq!(cache.all("t").unwrap(), first);

        cache.insert("t", &[region(5, "d", Some("g"))]);
        cache.evict("t", &region(9, "d", Some("g")));
        let ids = [b"b", b"c", b"f", b"g"].map(|key| id(KeyPosition::At(key)));
        assert_eq!(ids, [Some(1), None, Some(5), Some(4)]);
        assert_eq!(cache.all("t"), None);
    }
}
