//! An open snapshot: its manifest, and the files and blocks that were read last.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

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
/// A process may have few local files open, and they are quick to open again.
const LEAST_LOCAL_FILE_BYTES: usize = 256 << 10;
/// How many regions' remote files, and how many of one region's, are opened at once.
const OPENING_THREADS: usize = 8;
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
    pub(crate) caches: Arc<Caches>,
    /// What the numbers of its files are moved by, to tell them from those of others in the caches.
    first_id: usize,
    /// Numbers for the MOB files that were met, by their paths. They count down, so that no listed file has one.
    mob_ids: Mutex<HashMap<String, usize>>,
    pub(crate) depths: Depths,
}

/// The files and blocks that were read last. Several snapshots may share them, and so one bound.
pub struct Caches {
    files: Cache<usize, HFile>,
    pub(crate) index_blocks: Cache<BlockId, IndexBlock>,
    pub(crate) data_blocks: Cache<BlockId, DataBlock>,
    snapshots: AtomicUsize,
}

impl Caches {
    /// Empty ones, for snapshots of this root directory.
    pub fn new(root: &Storage) -> Arc<Self> {
        Arc::new(Self {
            files: match root.is_local() {
                true => Cache::new(FILE_CACHE_BYTES, |it| {
                    it.root.memory().max(LEAST_LOCAL_FILE_BYTES)
                }),
                false => Cache::new(FILE_CACHE_BYTES, |it| {
                    it.root.memory().max(LEAST_FILE_BYTES)
                }),
            },
            index_blocks: Cache::new(INDEX_CACHE_BYTES, IndexBlock::memory),
            data_blocks: Cache::new(BLOCK_CACHE_BYTES, DataBlock::memory),
            snapshots: AtomicUsize::new(0),
        })
    }
}

impl Snapshot {
    /// Reads the manifest of the snapshot `name`. Reading a cell that has an ACL will fail, unless
    /// `ignores_acls` is set.
    pub async fn open(root: &Storage, name: &str, ignores_acls: bool) -> Result<Self> {
        Self::open_sharing(root, name, ignores_acls, Caches::new(root)).await
    }

    /// The same, with caches that other snapshots use too.
    pub async fn open_sharing(
        root: &Storage,
        name: &str,
        ignores_acls: bool,
        caches: Arc<Caches>,
    ) -> Result<Self> {
        let manifest = Manifest::read(root, name).await?;
        Ok(Self::new(root, manifest, ignores_acls, caches))
    }

    pub(crate) fn new(
        root: &Storage,
        mut manifest: Manifest,
        ignores_acls: bool,
        caches: Arc<Caches>,
    ) -> Self {
        let now = manifest.info.created;
        let first_id = caches.snapshots.fetch_add(1, Ordering::Relaxed) << (usize::BITS / 2);
        for file in manifest.regions.iter_mut().flat_map(|it| &mut it.files) {
            file.id += first_id;
        }
        Self {
            manifest,
            root: root.clone(),
            tag_rules: TagRules { now, ignores_acls },
            caches,
            first_id,
            mob_ids: Mutex::default(),
            depths: Depths::default(),
        }
    }

    pub(crate) fn file(&self, entry: &StoreFile) -> Result<Arc<HFile>> {
        (self.caches.files).get_or(entry.id, || {
            HFile::open(&self.root, &entry.path, Some(entry))
        })
    }

    /// The file and its number.
    pub(crate) fn mob_file(&self, path: &str) -> Result<(usize, Arc<HFile>)> {
        let mut ids = hbpage_common::lock(&self.mob_ids);
        let unused = usize::MAX - self.first_id - ids.len();
        let id = *ids.entry(path.into()).or_insert(unused);
        drop(ids);
        Ok((
            id,
            self.caches
                .files
                .get_or(id, || HFile::open(&self.root, path, None))?,
        ))
    }

    /// Does `work` for each item, on several threads if it waits for remote files.
    pub(crate) fn for_each<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let in_turn = |items: &'a [T]| items.iter().map(&work).collect::<Result<Vec<R>>>();
        if self.root.is_local() || items.len() < 2 {
            return in_turn(items);
        }
        std::thread::scope(|scope| {
            let shares = items.chunks(items.len().div_ceil(OPENING_THREADS));
            let threads = Vec::from_iter(shares.map(|share| scope.spawn(move || in_turn(share))));
            let mut all = Vec::new();
            for thread in threads {
                all.extend(
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(all)
        })
    }

    /// The region's files of these families: by family, and then the latest first.
    pub(crate) fn files_in<'s>(
        &self,
        region: &'s Region,
        families: &[usize],
    ) -> Result<Vec<(&'s StoreFile, Arc<HFile>)>> {
        let entries = (region.files.iter()).filter(|entry| families.contains(&entry.family));
        let entries = Vec::from_iter(entries);
        let open = |entry: &&'s StoreFile| Ok((*entry, self.file(entry)?));
        let all = match entries.iter().all(|entry| self.caches.files.has(&entry.id)) {
            true => entries.iter().map(open).collect::<Result<Vec<_>>>()?,
            false => self.for_each(&entries, open)?,
        };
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
