//! The way from the root of a file's index to one data block.

use std::sync::Arc;

use hbpage_common::Result;

use crate::file::HFile;
use crate::file::encoding::OUT_OF_ORDER;
use crate::file::index::{Extent, IndexBlock};
use crate::manifest::StoreFile;
use crate::snapshot::Snapshot;

/// It leads nowhere until the first [`seek`](Self::seek). The file must not be empty.
pub(super) struct IndexPath<'s> {
    pub snapshot: &'s Snapshot,
    /// The file's number in the snapshot's caches.
    pub id: usize,
    /// A MOB file has none.
    pub entry: Option<&'s StoreFile>,
    pub file: Arc<HFile>,
    /// From the root down.
    levels: Vec<Level>,
}

struct Level {
    block: Arc<IndexBlock>,
    offset: u64,
    chosen: usize,
}

impl<'s> IndexPath<'s> {
    pub fn new(snapshot: &'s Snapshot, entry: &'s StoreFile, file: Arc<HFile>) -> Self {
        Self {
            entry: Some(entry),
            ..Self::unlisted(snapshot, entry.id, file)
        }
    }

    pub fn unlisted(snapshot: &'s Snapshot, id: usize, file: Arc<HFile>) -> Self {
        let root = Level {
            block: file.root.clone(),
            offset: 0,
            chosen: 0,
        };
        Self {
            snapshot,
            id,
            entry: None,
            file,
            levels: vec![root],
        }
    }

    /// Goes down from the root, by the entry that `choose` gives in each block.
    pub fn seek(&mut self, choose: impl Fn(&IndexBlock) -> usize) -> Result<()> {
        self.levels[0].chosen = choose(&self.file.root);
        self.descend(0, choose)
    }

    /// Goes to the next data block, or to the previous one. False if there is none.
    pub fn step(&mut self, reverse: bool) -> Result<bool> {
        let left = self.extent().offset;
        let last = |block: &IndexBlock, reverse| if reverse { 0 } else { block.len() - 1 };
        let has_more = |level: &Level| level.chosen != last(&level.block, reverse);
        let Some(depth) = self.levels.iter().rposition(has_more) else {
            return Ok(false);
        };
        let chosen = &mut self.levels[depth].chosen;
        *chosen = if reverse { *chosen - 1 } else { *chosen + 1 };
        self.descend(depth, |block| last(block, !reverse))?;
        let reached = self.extent().offset;
        match reached != left && (reached < left) == reverse {
            true => Ok(true),
            false => Err(self.file.error(OUT_OF_ORDER)),
        }
    }

    fn descend(&mut self, from: usize, choose: impl Fn(&IndexBlock) -> usize) -> Result<()> {
        for depth in from + 1..self.file.index_levels {
            let parent = &self.levels[depth - 1];
            let extent = parent.block.extent(parent.chosen);
            if (self.levels.get(depth)).is_none_or(|level| level.offset != extent.offset) {
                let load = || self.file.index_block(extent, depth);
                let block =
                    (self.snapshot.caches.index_blocks).get_or((self.id, extent.offset), load)?;
                self.levels.truncate(depth);
                self.levels.push(Level {
                    block,
                    offset: extent.offset,
                    chosen: 0,
                });
            }
            self.levels[depth].chosen = choose(&self.levels[depth].block);
        }
        Ok(())
    }

    fn leaf(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    pub fn extent(&self) -> Extent {
        self.leaf().block.extent(self.leaf().chosen)
    }

    /// The data block has no row below this key, and earlier blocks have none above it.
    pub fn row(&self) -> &[u8] {
        self.leaf().block.row(self.leaf().chosen)
    }

    /// The offset up to which rows before `end` lie, as far as the present index block tells.
    pub fn offset_after(&self, end: Option<&[u8]>) -> u64 {
        let block = &self.leaf().block;
        block.extent(block.entry_before(end)).end()
    }
}
