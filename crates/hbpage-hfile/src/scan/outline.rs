//! What can be told of a snapshot's files without merging them, for comparing two snapshots.

use bytes::Bytes;
use hbpage_common::Result;

use super::cursor::Cursor;
use super::path::IndexPath;
use super::{MOST_AHEAD, Reading, successor};
use crate::manifest::StoreFile;
use crate::snapshot::Snapshot;

/// One file that has rows.
pub struct Outline<'s> {
    /// Which file it is, and for which keys its region has it.
    pub entry: &'s StoreFile,
    /// It has no row below this key.
    pub start: Vec<u8>,
    /// Nor any from this key on.
    pub end: Option<Vec<u8>>,
    /// How many cells it has, with markers and old versions.
    pub cells: u64,
    /// Whether one of them may expire between the two times.
    pub may_expire: bool,
}

impl Snapshot {
    /// The files of these families. Expiry is judged between the snapshot's time and `other_time`.
    pub fn outlines(&self, families: &[Bytes], other_time: i64) -> Result<Vec<Outline<'_>>> {
        let manifest = &self.manifest;
        let (families, created) = (manifest.select(families)?, manifest.info.created);
        let by_region = self.for_each(&manifest.regions, |region| {
            let mut outlines = Vec::new();
            for (entry, file) in self.files_in(region, &families)? {
                if file.root.len() == 0 {
                    continue;
                }
                let retention = manifest.families[entry.family].retention;
                let [earlier, later] = [created.min(other_time), created.max(other_time)]
                    .map(|time| retention.oldest_at(time));
                let (least, greatest) = file.info.times;
                outlines.push(Outline {
                    entry,
                    start: file.root.row(0).into(),
                    end: file.info.last_row.as_deref().map(successor),
                    cells: file.cells,
                    // Any tag may be a TTL.
                    may_expire: (file.info.has_tagged_cells && created != other_time)
                        || (earlier < later && least < later && greatest >= earlier),
                });
            }
            Ok(outlines)
        })?;
        Ok(by_region.into_iter().flatten().collect())
    }

    /// The keys of all rows that have a cell or a marker in the file. `None` if they are over `most`.
    pub fn rows_in(&self, entry: &StoreFile, most: usize) -> Result<Option<Vec<Vec<u8>>>> {
        let reading = &mut Reading {
            most_ahead: MOST_AHEAD,
            ..Reading::default()
        };
        let file = self.file(entry)?;
        let (mut cursor, mut keys) = (Cursor::new(IndexPath::new(self, entry, file)), Vec::new());
        cursor.begin(&[], None, reading)?;
        while let Some(key) = cursor.row().map(Vec::from) {
            if keys.len() == most {
                return Ok(None);
            }
            cursor.next_row(&key, reading)?;
            keys.push(key);
        }
        Ok(Some(keys))
    }
}
