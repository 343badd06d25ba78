//! Where two snapshots must read the same, because they have the same files there.

use std::collections::HashMap;

use bytes::Bytes;
use hbpage_hfile::{Outline, Retention};
use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, RangeSet};

use super::{Files, Snapshot};

/// Small files that only one side has are read for their rows' keys, up to this many in all.
const MOST_KEYS: usize = 100_000;
const SMALL_FILE_CELLS: u64 = 1_000_000;

impl Snapshot {
    /// See [`unchanged_rows`](crate::unchanged_rows).
    pub(crate) async fn unchanged_since(&self, old: &Self, families: &[Bytes]) -> Result<RangeSet> {
        if old.set.is_some() || self.set.is_some() {
            return Ok(RangeSet::none());
        }
        let sides = [old.files().await?.clone(), self.files().await?.clone()];
        let families = families.to_vec();
        let differing = move || differing_rows([&sides[0], &sides[1]], &families);
        Ok(tokio::task::spawn_blocking(differing).await??.complement())
    }
}

/// One file, and the keys for which each side has it.
struct Shared<'s> {
    files: &'s Files,
    outline: Outline<'s>,
    keys: [Vec<KeyRange>; 2],
}

fn differing_rows([old, new]: [&Files; 2], families: &[Bytes]) -> Result<RangeSet> {
    if retentions(old, families)? != retentions(new, families)? {
        return Ok(RangeSet::all());
    }
    let mut by_file = HashMap::new();
    for (side, (files, other)) in [(old, new), (new, old)].into_iter().enumerate() {
        for outline in files.outlines(families, other.manifest.info.created)? {
            let entry = outline.entry;
            // HBase names files at random. An upper half ranks higher than the whole file did.
            let identity = (&entry.path, entry.size, entry.is_top_half);
            let shared = by_file.entry(identity).or_insert_with(|| Shared {
                files,
                outline,
                keys: Default::default(),
            });
            let end = entry.end.as_deref().map(Vec::from);
            shared.keys[side].push(KeyRange::new(&*entry.start, end));
        }
    }
    let mut files = Vec::from_iter(by_file.into_values());
    files.sort_by_key(|shared| shared.outline.cells);
    let (mut differing, mut keys_left) = (Vec::new(), MOST_KEYS);
    for Shared {
        files,
        outline,
        keys,
    } in files
    {
        let [old, new] = keys.map(RangeSet::from_iter);
        let same = match outline.may_expire {
            true => RangeSet::none(),
            false => old.intersect(&new),
        };
        let rows = RangeSet::from(KeyRange::new(outline.start, outline.end));
        let mut keys = old.union(&new).minus(&same).intersect(&rows);
        // `rows_in` lists only the keys within this entry's region and half.
        let entry = outline.entry;
        let own = KeyRange::new(&*entry.start, entry.end.as_deref().map(Vec::from));
        let is_own = !keys.is_empty() && keys.ranges().iter().all(|range| own.covers(range));
        if is_own && outline.cells <= SMALL_FILE_CELLS && keys_left > 0 {
            let listed = files.rows_in(entry, keys_left)?;
            keys_left -= listed.as_ref().map_or(keys_left, Vec::len);
            if let Some(listed) = listed {
                keys = keys.intersect(&listed.iter().map(|key| KeyRange::point(key)).collect());
            }
        }
        differing.push(keys);
    }
    Ok(RangeSet::union_of(&differing))
}

fn retentions<'s>(files: &'s Files, names: &[Bytes]) -> Result<Vec<(&'s Bytes, Retention)>> {
    let manifest = &files.manifest;
    let families = manifest
        .select(names)?
        .into_iter()
        .map(|it| &manifest.families[it]);
    Ok(families.map(|it| (&it.name, it.retention)).collect())
}
