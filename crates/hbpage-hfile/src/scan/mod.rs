//! Reads a snapshot's rows as a scan of its table would have shown them.

mod cursor;
mod cuts;
mod merge;
mod mob;
mod outline;
mod path;

use std::cmp::Ordering;

use bytes::Bytes;
use hbpage_common::{Cell, Error, Result};

use crate::snapshot::Snapshot;
use cursor::Cursor;
use merge::{Merge, Rules, Seen};
use mob::Mobs;
use path::IndexPath;

pub(crate) use merge::Depths;
pub use mob::Found;
pub use outline::Outline;

/// What one scanner may hold of remote files that it has not yet decoded.
const MOST_AHEAD: u64 = 8 << 20;

/// What a scan shows, and how it reads.
#[derive(Clone, Copy, Default)]
pub struct Scan<'a> {
    /// With none, all are read.
    pub families: &'a [Bytes],
    /// Only cells of this timestamp or later are shown.
    pub since: Option<i64>,
    /// Whether a column shows all the versions that its family keeps, or only the newest.
    pub all_versions: bool,
    /// Columns before this one may be left out.
    pub first_qualifier: &'a [u8],
    /// Whether the blocks that it reads are kept for later scans.
    pub keeps_blocks: bool,
    /// About how many bytes of plain cells it will read. Remote files are read that far ahead.
    pub expected_bytes: usize,
}

/// Where a visit of a row's cells goes on. Cells before that place may still be handed over.
pub enum Step {
    /// At the next cell.
    Next,
    /// At the version of the same column that has this timestamp, or the next older one.
    Older(i64),
    /// At this later qualifier of the same family.
    Qualifier(Vec<u8>),
    /// At the next family.
    Family,
    /// Nowhere in this row.
    Stop,
}

/// How much a scanner has read.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// The size of its blocks in their files.
    pub stored_bytes: u64,
    /// Their size once decompressed.
    pub decoded_bytes: u64,
}

/// What the cursors of a scanner share.
#[derive(Default)]
struct Reading {
    keeps_blocks: bool,
    expected_bytes: usize,
    /// For each file.
    most_ahead: u64,
    work: Work,
}

/// Steps from row to row. It also stops at rows that have only deleted or expired cells, so a row
/// exists only if a [visit](Self::visit) finds a cell. After an error it is of no more use.
pub struct Scanner<'s> {
    snapshot: &'s Snapshot,
    /// For each family that is read, in order.
    rules: Vec<Rules<'s>>,
    /// The region that `cursors` are in.
    region: Option<usize>,
    /// One for each file, by family.
    cursors: Vec<Cursor<'s>>,
    /// For each cursor, where its family is in `rules`.
    rules_of: Vec<usize>,
    /// The numbers of the cursors that have cells in `row`.
    on_row: Vec<usize>,
    row: Vec<u8>,
    end: Option<Vec<u8>>,
    seen: Seen,
    mobs: Mobs<'s>,
    reading: Reading,
}

impl Snapshot {
    /// A scanner that has no rows until it is told where to [seek](Scanner::seek).
    pub fn scanner(&self, scan: Scan) -> Result<Scanner<'_>> {
        let since = scan.since.unwrap_or(i64::MIN).max(i64::MIN + 1);
        let rules = |number: usize| {
            let family = &self.manifest.families[number];
            let retention = family.retention;
            let oldest = retention.oldest_at(self.manifest.info.created);
            Rules {
                family: number,
                name: &family.name,
                first_qualifier: scan.first_qualifier.into(),
                versions: if scan.all_versions {
                    retention.versions
                } else {
                    1
                },
                min_versions: retention.min_versions,
                oldest,
                floor: if retention.min_versions > 0 {
                    since
                } else {
                    since.max(oldest)
                },
            }
        };
        Ok(Scanner {
            snapshot: self,
            rules: self
                .manifest
                .select(scan.families)?
                .into_iter()
                .map(rules)
                .collect(),
            region: None,
            cursors: Vec::new(),
            rules_of: Vec::new(),
            on_row: Vec::new(),
            row: Vec::new(),
            end: None,
            seen: Seen::default(),
            mobs: Mobs::new(self),
            reading: Reading {
                keeps_blocks: scan.keeps_blocks,
                expected_bytes: scan.expected_bytes,
                ..Reading::default()
            },
        })
    }
}

impl<'s> Scanner<'s> {
    /// Makes [`next_row`](Self::next_row) give the rows from `start` up to, but without, `end`.
    pub fn seek(&mut self, start: &[u8], end: Option<&[u8]>) -> Result<()> {
        self.enter(self.snapshot.manifest.region_of(start))?;
        self.end = end.map(Vec::from);
        self.on_row.clear();
        (self.cursors.iter_mut()).try_for_each(|it| it.begin(start, end, &mut self.reading))
    }

    /// Goes to the next row. False if there is none.
    #[inline]
    pub fn next_row(&mut self) -> Result<bool> {
        for &number in &self.on_row {
            let cursor = &mut self.cursors[number];
            if cursor.is_on_row {
                cursor.next_row(&self.row, &mut self.reading)?;
            }
        }
        while !self.find_least_row() {
            if !self.next_region()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Goes to the last row from `start` up to, but without, `end`. False if there is none.
    pub fn last_row(&mut self, start: &[u8], end: Option<&[u8]>) -> Result<bool> {
        let manifest = &self.snapshot.manifest;
        for region in (manifest.region_of(start)..=manifest.region_before(end)).rev() {
            self.enter(region)?;
            let mut last = None;
            for cursor in &mut self.cursors {
                last = last.max(cursor.last_row(start, end, &mut self.reading)?);
            }
            if let Some(key) = last.map(Vec::from) {
                self.seek(&key, Some(&successor(&key)))?;
                return self.next_row();
            }
        }
        Ok(false)
    }

    /// The key of the present row.
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.row
    }

    /// Hands over the cells of the present row, in HBase's order. Call it once for a row at most.
    #[inline]
    pub fn visit<E: From<Error>>(
        &mut self,
        mut visit: impl FnMut(Found<'_, 's>) -> Result<Step, E>,
    ) -> Result<(), E> {
        for numbers in (self.on_row).chunk_by(|a, b| self.rules_of[*a] == self.rules_of[*b]) {
            let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
            let (rules, row) = (&self.rules[self.rules_of[first]], &self.row[..]);
            let cursor = &self.cursors[first];
            // Most rows lie in one file and have no markers, which leaves nothing to merge.
            let Some(cells) = (cursor.plain_row()).filter(|_| first == last && rules.versions == 1)
            else {
                let merge = Merge {
                    snapshot: self.snapshot,
                    row,
                    rules,
                    cursors: &mut self.cursors[first..=last],
                    seen: &mut self.seen,
                    mobs: &mut self.mobs,
                    reading: &mut self.reading,
                };
                match merge.run(&mut visit)? {
                    true => continue,
                    false => return Ok(()),
                }
            };
            let (bytes, mut column) = (&cursor.block.bytes[..], None);
            for cell in cells {
                let qualifier = cell.qualifier.of(bytes);
                let is_older = column
                    .replace(qualifier)
                    .is_some_and(|it| same(it, qualifier));
                if is_older || cell.timestamp < rules.floor {
                    continue;
                }
                let stored = Cell {
                    family: rules.name,
                    qualifier,
                    timestamp: cell.timestamp,
                    value: cell.value.of(bytes),
                };
                match visit(Found {
                    row,
                    stored,
                    mob: None,
                })? {
                    Step::Stop => return Ok(()),
                    Step::Family => break,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// How much has been read so far.
    #[inline]
    pub fn work(&self) -> Work {
        let (cells, mobs) = (self.reading.work, self.mobs.reading.work);
        Work {
            stored_bytes: cells.stored_bytes + mobs.stored_bytes,
            decoded_bytes: cells.decoded_bytes + mobs.decoded_bytes,
        }
    }

    #[inline]
    fn find_least_row(&mut self) -> bool {
        let mut least: Option<&[u8]> = None;
        self.on_row.clear();
        for (number, cursor) in self.cursors.iter().enumerate() {
            let Some(row) = cursor.row() else { continue };
            match least.map_or(Ordering::Less, |least| row.cmp(least)) {
                Ordering::Greater => continue,
                Ordering::Equal => {}
                Ordering::Less => self.on_row.clear(),
            }
            least = Some(row);
            self.on_row.push(number);
        }
        let Some(least) = least else { return false };
        least.clone_into(&mut self.row);
        (self.on_row.iter()).for_each(|&number| self.cursors[number].is_on_row = true);
        true
    }

    #[cold]
    fn next_region(&mut self) -> Result<bool> {
        let regions = &self.snapshot.manifest.regions;
        let start = self
            .region
            .and_then(|region| regions[region].end.as_deref());
        let Some(start) = start.filter(|start| self.end.as_deref().is_none_or(|end| *start < end))
        else {
            return Ok(false);
        };
        let end = self.end.take();
        self.seek(start, end.as_deref()).map(|()| true)
    }

    fn enter(&mut self, region: usize) -> Result<()> {
        if self.region.replace(region) == Some(region) {
            return Ok(());
        }
        let snapshot = self.snapshot;
        let families = Vec::from_iter(self.rules.iter().map(|rules| rules.family));
        self.cursors.clear();
        self.rules_of.clear();
        for (entry, file) in snapshot.files_in(&snapshot.manifest.regions[region], &families)? {
            let rules = families.partition_point(|family| *family < entry.family);
            // A file that is too old for any cell to show has no marker that could hide one.
            if file.info.times.1 >= self.rules[rules].floor {
                self.cursors
                    .push(Cursor::new(IndexPath::new(snapshot, entry, file)));
                self.rules_of.push(rules);
            }
        }
        self.reading.most_ahead = MOST_AHEAD / self.cursors.len().max(1) as u64;
        Ok(())
    }
}

/// Neighbouring qualifiers mostly differ in their last byte, which spares a call to compare them.
#[inline]
fn same(a: &[u8], b: &[u8]) -> bool {
    a.last() == b.last() && a == b
}

/// The least key greater than `key`.
fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}
