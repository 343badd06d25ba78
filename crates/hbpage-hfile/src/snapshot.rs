//! An open snapshot: its manifest, and the files and blocks that were read last.

use std::cmp::Reverse;
use std::sync::Arc;

use hbpage_common::Result;

use crate::cache::Cache;
use crate::file::HFile;
use crate::file::cells::DataBlock;
use crate::file::index::IndexBlock;
use crate::file::tags::TagRules;
use crate::manifest::{Manifest, Region, StoreFile};
use crate::scan::Depths;
use crate::storage::Storage;

const FILE_CACHE_BYTES: usize = 32 << 20;
/// Each open file counts as this large at least, so that no more than 512 stay open.
const LEAST_FILE_BYTES: usize = 64 << 10;
const INDEX_CACHE_BYTES: usize = 16 << 20;
const BLOCK_CACHE_BYTES: usize = 32 << 20;

/// A file's number and a block's offset in it.
type BlockId = (usize, u64);

/// A table as it was at one time. Its cells expire by that time too, so its rows never change.
///
/// Whatever reads its files blocks the thread.
pub struct Snapshot {
    /// Its families, regions and files.
    pub manifest: Manifest,
    root: Storage,
    pub(crate) tag_rules: TagRules,
    files: Cache<usize, HFile>,
    pub(crate) index_blocks: Cache<BlockId, IndexBlock>,
    pub(crate) data_blocks: Cache<BlockId, DataBlock>,
    pub(crate) depths: Depths,
}

impl Snapshot {
    /// Reads the manifest of the snapshot `name`. Reading a cell that has an ACL will fail, unless
    /// `ignores_acls` is set.
    pub async fn open(root: &Storage, name: &str, ignores_acls: bool) -> Result<Self> {
        let manifest = Manifest::read(root, name).await?;
        let now = manifest.info.created;
        Ok(Self {
            manifest,
            root: root.clone(),
            tag_rules: TagRules { now, ignores_acls },
            files: Cache::new(FILE_CACHE_BYTES, |it| {
                it.root.memory().max(LEAST_FILE_BYTES)
            }),
            index_blocks: Cache::new(INDEX_CACHE_BYTES, IndexBlock::memory),
            data_blocks: Cache::new(BLOCK_CACHE_BYTES, DataBlock::memory),
            depths: Depths::default(),
        })
    }

    pub(crate) fn file(&self, entry: &StoreFile) -> Result<Arc<HFile>> {
        (self.files).get_or(entry.id, || HFile::open(&self.root, entry))
    }

    /// The region's files of these families: by family, and then the latest first.
    pub(crate) fn files_in<'s>(
        &self,
        region: &'s Region,
        families: &[usize],
    ) -> Result<Vec<(&'s StoreFile, Arc<HFile>)>> {
        let entries = (region.files.iter()).filter(|entry| families.contains(&entry.family));
        let open = |entry| Ok((entry, self.file(entry)?));
        let all = entries.map(open).collect::<Result<Vec<_>>>()?;
        // A disabled table may still have the files that a compaction replaced. HBase ignores them.
        let is_current = |(entry, _): &&(&StoreFile, _)| {
            !all.iter().any(|(other, file)| {
                other.family == entry.family
                    && file.info.replaces.iter().any(|it| *it == entry.name)
            })
        };
        let mut files = Vec::from_iter(all.iter().filter(is_current).cloned());
        // As in HBase's `StoreFileComparators.SEQ_ID`.
        files.sort_by_key(|&(entry, ref file)| {
            let loaded_at = file.info.loaded_at.unwrap_or(i64::MAX);
            let lateness = (file.sequence, Reverse(entry.size), loaded_at, &entry.name);
            (entry.family, Reverse(lateness))
        });
        Ok(files)
    }
}
