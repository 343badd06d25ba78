//! Keeps the bookmarks: a root block of leaves, each a block of stretches with their counts.
//!
//! Blocks are never changed. New ones are written and the state is then pointed at the new root, so
//! a reader always sees counts that belong together.

use std::collections::HashSet;
use std::future::ready;

use hbpage_model::Result;
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, Projection, RangeSet, StoredRow};
use prost::Message;

use super::job::{Job, delete_all};
use super::scan::Scan;
use crate::index::format::{BLOCK, Block, ENTRY, Order, State, Stretch, is_damage, ranges_of};

/// The rows of a stretch when it is counted. It is cut again once it has twice as many.
const STRETCH_ROWS: u64 = 128;
/// The same for the stretches of a leaf.
const LEAF_STRETCHES: usize = 256;
const BLOCKS_A_WRITE: usize = 128;

/// The bookmarks that will replace the stored ones.
struct Revision {
    /// New blocks' names start with it, so no two holders of the lease write the same block.
    stamp: i64,
    named: u32,
    root: Vec<Stretch>,
    /// The stretches that are in no leaf yet.
    open: Vec<Stretch>,
    unwritten: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    replaced: Vec<Vec<u8>>,
    /// The stretches whose stored count was wrong.
    wrong: Vec<KeyRange>,
    /// Whether it only looks for those.
    is_trial: bool,
}

impl Revision {
    /// Slivers are joined, so that deletes do not leave ever more bookmarks.
    fn push(&mut self, stretch: Stretch) {
        match self.open.last_mut() {
            Some(last) if last.rows + stretch.rows <= STRETCH_ROWS / 2 => last.absorb(&stretch),
            _ => self.open.push(stretch),
        }
    }

    fn add_block(&mut self, prefix: &[u8], stretches: Vec<Stretch>) -> Vec<u8> {
        self.named += 1;
        let name = [&self.stamp.to_be_bytes()[..], &self.named.to_be_bytes()].concat();
        let block = Block { stretches }.encode_to_vec();
        self.unwritten.push(([prefix, &name].concat(), Some(block)));
        name
    }

    /// Makes a leaf of the first `count` open stretches. An empty one is left to the leaf before,
    /// whose last stretch then reaches further.
    fn close_leaf(&mut self, prefix: &[u8], count: usize) {
        let stretches: Vec<_> = self.open.drain(..count).collect();
        let Some(mut whole) = stretches.first().map(|it| Stretch::empty(it.start.clone())) else {
            return;
        };
        stretches.iter().for_each(|stretch| whole.absorb(stretch));
        if whole.rows > 0 || self.root.is_empty() {
            whole.leaf = self.add_block(prefix, stretches);
            self.root.push(whole);
        }
    }
}

impl Job<'_> {
    async fn root(&self) -> Result<Vec<Stretch>> {
        self.table
            .block(&self.id, &self.lease.state().await.root)
            .await
    }

    /// Counts everything, whatever state the stored bookmarks are in.
    pub async fn count_afresh(&mut self) -> Result<()> {
        let root = vec![Stretch::empty(Vec::new())];
        let revision = self.revise(root, &RangeSet::all(), &[], false).await?;
        self.commit(revision).await?;
        self.delete_unused_blocks().await
    }

    /// Counts the stretches that reach into `places` again, adds the sorted `deltas` to the others,
    /// and ends the batch, if one is open. Gives the stretches whose count was wrong.
    pub async fn recount(
        &mut self,
        places: &RangeSet,
        deltas: &[(Vec<u8>, i64)],
    ) -> Result<Vec<KeyRange>> {
        let revised = async { self.revise(self.root().await?, places, deltas, false).await };
        match revised.await {
            Ok(revision) => self.commit(revision).await,
            Err(error) if is_damage(&error) => {
                self.count_afresh().await.map(|()| vec![KeyRange::all()])
            }
            Err(error) => Err(error),
        }
    }

    pub async fn wrong_counts(&mut self) -> Result<Vec<KeyRange>> {
        let root = self.root().await?;
        Ok(self.revise(root, &RangeSet::all(), &[], true).await?.wrong)
    }

    /// The start of `range`, up to the end of the stretch in which it has `rows` rows.
    pub async fn leading_stretches(&self, range: &KeyRange, rows: u64) -> Result<KeyRange> {
        let (root, mut passed) = (self.root().await?, 0);
        for (whole, item) in ranges_of(&root, None).into_iter().zip(&root) {
            if !whole.ends_after(&range.start) {
                continue;
            }
            let leaf = self.table.block(&self.id, &item.leaf).await?;
            for (part, stretch) in ranges_of(&leaf, whole.end).into_iter().zip(&leaf) {
                if part.ends_after(&range.start) {
                    passed += stretch.rows;
                }
                if passed >= rows {
                    return Ok(KeyRange::new(range.start.clone(), part.end));
                }
            }
        }
        Ok(range.clone())
    }

    async fn revise(
        &mut self,
        root: Vec<Stretch>,
        places: &RangeSet,
        mut deltas: &[(Vec<u8>, i64)],
        is_trial: bool,
    ) -> Result<Revision> {
        let mut revision = Revision {
            stamp: self.lease.update(|_| {}).await?.stamp,
            named: 0,
            root: Vec::new(),
            open: Vec::new(),
            unwritten: Vec::new(),
            replaced: Vec::new(),
            wrong: Vec::new(),
            is_trial,
        };
        for (whole, item) in ranges_of(&root, None).into_iter().zip(root) {
            let has_deltas = deltas
                .first()
                .is_some_and(|(place, _)| whole.ends_after(place));
            if !has_deltas && places.overlapping(&whole).is_empty() {
                revision.root.push(item);
                continue;
            }
            let stored = match item.leaf.is_empty() {
                true => vec![item.clone()],
                false => self.table.block(&self.id, &item.leaf).await?,
            };
            let (ranges, mut leaf) = (ranges_of(&stored, whole.end), stored.clone());
            let mut dirty = Vec::new();
            for (range, stretch) in ranges.iter().zip(&mut leaf) {
                let within = deltas.partition_point(|(place, _)| range.ends_after(place));
                let within = deltas.split_off(..within).unwrap_or_default();
                let delta = within.iter().map(|(_, delta)| delta).sum();
                stretch.rows = stretch.rows.saturating_add_signed(delta);
                let loses_bookmark = within.contains(&(stretch.start.clone(), -1));
                if stretch.rows > 2 * STRETCH_ROWS
                    || loses_bookmark
                    || !places.overlapping(range).is_empty()
                {
                    dirty.push(range.clone());
                }
            }
            let dirty = RangeSet::from_iter(dirty);
            let mut rows = self.scan_places(&dirty)?;
            for (range, stretch) in ranges.into_iter().zip(leaf) {
                if !dirty.covers(&range) {
                    revision.push(stretch);
                } else if self.count_stretch(&mut rows, &range, &mut revision).await?
                    != stretch.rows
                {
                    revision.wrong.push(range);
                }
            }
            if revision.open == stored && !item.leaf.is_empty() {
                revision.open.clear();
                revision.root.push(item);
            } else {
                revision.close_leaf(&self.prefix(BLOCK), revision.open.len());
                revision.replaced.push(item.leaf);
                self.write_blocks(&mut revision, BLOCKS_A_WRITE).await?;
            }
        }
        Ok(revision)
    }

    fn scan_places(&self, places: &RangeSet) -> Result<Scan> {
        let plan = match self.order {
            Order::Values(_) => return self.scan_own(ENTRY, places, Projection::Keys),
            Order::Pages => Plan::of_unsalted_keys(self.layout, places)?,
            Order::Buckets => Plan::of_keys(self.layout, places.clone())?,
        };
        self.scan(plan, Projection::Keys)
    }

    /// Where a row of [`Self::scan_places`] stands.
    fn place_of<'r>(&self, row: &'r StoredRow) -> &'r [u8] {
        match self.order {
            Order::Values(_) => &row.key()[1 + self.id.len()..],
            Order::Pages => self.placer.position(row.key()).key,
            Order::Buckets => row.key(),
        }
    }

    /// Takes the rows of `range` from `rows`, and adds stretches of them to the revision. Every
    /// bookmark but the very first is a row's place, so none keeps the key of a deleted row.
    async fn count_stretch(
        &mut self,
        rows: &mut Scan,
        range: &KeyRange,
        revision: &mut Revision,
    ) -> Result<u64> {
        let (mut stretch, mut total) = (Stretch::empty(range.start.clone()), 0);
        let mut last = None::<StoredRow>;
        while (rows.peek().await?).is_some_and(|row| range.ends_after(self.place_of(row)))
            && let Some(row) = rows.advance()
        {
            // Rows of several buckets can share a place, and no bookmark can part them.
            let place = self.place_of(&row);
            if total == 0 && !range.start.is_empty() {
                place.clone_into(&mut stretch.start);
            }
            let is_new_place = |last: &StoredRow| self.place_of(last) != place;
            if stretch.rows >= STRETCH_ROWS && last.as_ref().is_some_and(is_new_place) {
                revision.push(stretch);
                stretch = Stretch::empty(place.to_vec());
                if revision.open.len() >= 2 * LEAF_STRETCHES {
                    revision.close_leaf(&self.prefix(BLOCK), LEAF_STRETCHES);
                    self.write_blocks(revision, BLOCKS_A_WRITE).await?;
                }
            }
            let is_key = !self.has_entries();
            if is_key {
                self.vet_key(row.key()).await?;
            }
            stretch.absorb(&Stretch {
                rows: 1,
                key_length: if is_key {
                    self.layout.own_key(row.key()).len() as u32
                } else {
                    0
                },
                has_misfits: is_key && !self.layout.is_regular_key(row.key()),
                ..Stretch::default()
            });
            (total, last) = (total + 1, Some(row));
            self.pace(1).await;
        }
        if total > 0 || range.start.is_empty() {
            revision.push(stretch);
        }
        Ok(total)
    }

    async fn write_blocks(&self, revision: &mut Revision, at_least: usize) -> Result<()> {
        if revision.is_trial {
            revision.unwritten.clear();
        } else if revision.unwritten.len() >= at_least {
            self.lease
                .write(std::mem::take(&mut revision.unwritten))
                .await?;
        }
        Ok(())
    }

    async fn commit(&self, mut revision: Revision) -> Result<Vec<KeyRange>> {
        let (before, prefix) = (self.lease.state().await, self.prefix(BLOCK));
        let entries = revision.root.iter().map(|leaf| leaf.rows).sum();
        let (mut root, leaves) = (before.root.clone(), std::mem::take(&mut revision.root));
        if !revision.replaced.is_empty() {
            revision.replaced.push(std::mem::take(&mut root));
            root = revision.add_block(&prefix, leaves);
            self.write_blocks(&mut revision, 0).await?;
        }
        let switch = |state: &mut State| {
            (state.root, state.entries) = (root.clone(), entries);
            (state.is_mid_batch, state.batches) = (false, before.batches + 1);
        };
        self.lease.update(switch).await?;
        let replaced = revision.replaced.iter().filter(|name| !name.is_empty());
        let removals = replaced.map(|name| ([&prefix[..], name].concat(), None));
        self.lease.write(removals.collect()).await?;
        Ok(revision.wrong)
    }

    /// Deletes the blocks that a stopped process wrote or meant to delete.
    pub async fn delete_unused_blocks(&self) -> Result<()> {
        let state = self.lease.state().await;
        if state.root.is_empty() {
            return Ok(());
        }
        let leaves = self.root().await?.into_iter().map(|leaf| leaf.leaf);
        let used: HashSet<_> = leaves.chain([state.root]).collect();
        let unused = |mut names: Vec<_>| {
            names.retain(|name| !used.contains(name));
            ready(Ok(names))
        };
        delete_all(self.table, self.lease, &self.prefix(BLOCK), unused).await
    }
}
