//! Page maps on disk. The directory is only a cache: a file that is damaged, foreign or of another
//! format is ignored, and one that cannot be written is done without.
//!
//! A file is named `FAMILY-ID.hbmap`, so that the maps that can lend to each other are found
//! without opening the rest. Format 3 is big-endian; bytes and lists follow their length (4).
//!
//! | Part | Holds |
//! |---|---|
//! | Head | `hbpage map 3\n`, family (16), id (16), `counted_at` (8), the bounds of the key ranges |
//! | Body | The bounds of the strays' ranges, `renewed_at` (8), stride (8), the token |
//! | Each expiry, after their number | Time (8), clock, witness, the bounds of its keys |
//! | Each segment | State (1), rows (8), dated rows (8), earliest (8), latest (8), bucket (2), key |
//! | End | A CRC-32 of all that |

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_store::expiry::Expiry;

use super::PageMap;
use super::cache::Id;
use super::refresh::SelectedKeys;
use super::segments::{Contents, Segment, Segments};
use crate::scan::{Expiries, Gap, TimedRows};

const MAGIC: &[u8] = b"hbpage map 3\n";
const EXTENSION: &str = "hbmap";
const MAX_DIRECTORY_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 2000;
/// Enough for the head of most files.
const HEAD_BYTES: u64 = 4096;

/// Stand in for a bucket at the two gaps that have no key.
const START: u16 = u16::MAX - 1;
const END: u16 = u16::MAX;

#[derive(Clone)]
pub(super) struct MapFile {
    pub directory: PathBuf,
    /// The same for one user's queries of one store that differ only in their key ranges.
    pub family: Id,
    pub id: Id,
}

impl MapFile {
    fn name_prefix(&self) -> String {
        format!("{:032x}-", u128::from_be_bytes(self.family))
    }

    fn path(&self) -> PathBuf {
        let (prefix, id) = (self.name_prefix(), u128::from_be_bytes(self.id));
        self.directory
            .join(format!("{prefix}{id:032x}.{EXTENSION}"))
    }

    /// The saved maps of the family, this one included, that are young and overlap `selected`.
    pub fn load_family(
        &self,
        selected: &SelectedKeys,
        except: &HashSet<Id>,
        is_young: impl Fn(i64) -> bool,
    ) -> Vec<(Id, PageMap)> {
        let prefix = self.name_prefix();
        let is_wanted = |counted_at, keys| {
            let strays = RangeSet::none();
            is_young(counted_at) && selected.overlaps(&SelectedKeys { keys, strays })
        };
        let load = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            let (id, _) = name.to_str()?.strip_prefix(&prefix)?.split_once('.')?;
            let id = u128::from_str_radix(id, 16).ok()?.to_be_bytes();
            let file = (!except.contains(&id)).then(|| Self { id, ..self.clone() })?;
            Some((id, file.load(is_wanted)?))
        };
        let entries = std::fs::read_dir(&self.directory).into_iter().flatten();
        entries.flatten().filter_map(load).collect()
    }

    /// `is_wanted` is given the file's head, and can spare reading the rest.
    fn load(&self, is_wanted: impl Fn(i64, RangeSet) -> bool) -> Option<PageMap> {
        let (mut file, mut bytes) = (File::open(self.path()).ok()?.take(HEAD_BYTES), Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let head = self.decode_head(&mut &bytes[..]);
        if head.is_some_and(|(counted_at, keys)| !is_wanted(counted_at, keys)) {
            return None;
        }
        file.set_limit(MAX_DIRECTORY_BYTES);
        file.read_to_end(&mut bytes).ok()?;
        self.decode(&bytes)
    }

    /// Readers see the old file or the new one. Of two writers the later wins, and either is right.
    pub fn save(&self, bytes: &[u8]) -> io::Result<()> {
        std::fs::create_dir_all(&self.directory)?;
        if !self.path().exists() {
            evict(&self.directory, bytes.len() as u64)?;
        }
        let mut file = tempfile::Builder::new()
            .suffix(&format!(".{EXTENSION}"))
            .tempfile_in(&self.directory)?;
        file.write_all(bytes)?;
        file.persist(self.path())?;
        Ok(())
    }

    pub fn encode(&self, map: &PageMap) -> Vec<u8> {
        let mut bytes = [MAGIC, &self.family, &self.id, &map.counted_at.to_be_bytes()].concat();
        put_ranges(&map.selected.keys, &mut bytes);
        put_ranges(&map.selected.strays, &mut bytes);
        bytes.extend(map.renewed_at.to_be_bytes());
        bytes.extend(map.stride.to_be_bytes());
        put_bytes(&map.token, &mut bytes);
        bytes.extend((map.expiries.0.len() as u32).to_be_bytes());
        for expiry in &map.expiries.0 {
            bytes.extend(expiry.at.to_be_bytes());
            put_bytes(&expiry.clock, &mut bytes);
            put_bytes(&expiry.witness, &mut bytes);
            put_range(&expiry.keys, &mut bytes);
        }
        for segment in map.segments.iter() {
            let no_rows = TimedRows::default();
            let (state, counted) = match segment.contents {
                Contents::Exact(counted) if counted.has_doubtful_key => (3, counted),
                Contents::Exact(counted) => (0, counted),
                Contents::Stale(rows) => (1, TimedRows { rows, ..no_rows }),
                Contents::Unknown => (2, no_rows),
            };
            let (bucket, key) = match &segment.start {
                Gap::Start => (START, &[][..]),
                Gap::At { key, bucket } => (*bucket, key.as_slice()),
                Gap::End => (END, &[][..]),
            };
            bytes.push(state);
            bytes.extend(
                [counted.rows, counted.dated]
                    .map(u64::to_be_bytes)
                    .as_flattened(),
            );
            bytes.extend(
                [counted.earliest, counted.latest]
                    .map(i64::to_be_bytes)
                    .as_flattened(),
            );
            bytes.extend(bucket.to_be_bytes());
            put_bytes(key, &mut bytes);
        }
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes
    }

    /// When the map was counted, and its key ranges.
    fn decode_head(&self, rest: &mut &[u8]) -> Option<(i64, RangeSet)> {
        *rest = rest.strip_prefix(&[MAGIC, &self.family, &self.id].concat()[..])?;
        Some((i64::from_be_bytes(take(rest)?), take_ranges(rest)?))
    }

    fn decode(&self, bytes: &[u8]) -> Option<PageMap> {
        let (mut rest, _) = bytes
            .split_last_chunk()
            .filter(|(body, checksum)| crc32fast::hash(body) == u32::from_be_bytes(**checksum))?;
        let rest = &mut rest;
        let ((counted_at, keys), strays) = (self.decode_head(rest)?, take_ranges(rest)?);
        let renewed_at = i64::from_be_bytes(take(rest)?);
        let (stride, token) = (u64::from_be_bytes(take(rest)?), take_bytes(rest)?);
        let expiries = (0..u32::from_be_bytes(take(rest)?)).map(|_| {
            Some(Expiry {
                at: i64::from_be_bytes(take(rest)?),
                clock: take_bytes(rest)?.into(),
                witness: take_bytes(rest)?,
                keys: take_range(rest)?,
            })
        });
        let expiries = Arc::new(Expiries(expiries.collect::<Option<_>>()?));
        let mut segments = Vec::new();
        while !rest.is_empty() {
            let [state] = take(rest)?;
            let counted = TimedRows {
                rows: u64::from_be_bytes(take(rest)?),
                dated: u64::from_be_bytes(take(rest)?),
                earliest: i64::from_be_bytes(take(rest)?),
                latest: i64::from_be_bytes(take(rest)?),
                has_doubtful_key: state == 3,
            };
            let contents = match state {
                0 | 3 => Contents::Exact(counted),
                1 => Contents::Stale(counted.rows),
                _ => Contents::Unknown,
            };
            let start = match (u16::from_be_bytes(take(rest)?), take_bytes(rest)?) {
                (START, _) => Gap::Start,
                (END, _) => Gap::End,
                (bucket, key) => Gap::At { key, bucket },
            };
            segments.push(Segment { start, contents });
        }
        (segments.first()?.start == Gap::Start).then(|| PageMap {
            renewed_at,
            token,
            expiries,
            segments: Arc::new(Segments(segments)),
            is_saved: true,
            ..PageMap::new(Arc::new(SelectedKeys { keys, strays }), stride, counted_at)
        })
    }
}

fn put_bytes(part: &[u8], bytes: &mut Vec<u8>) {
    bytes.extend((part.len() as u32).to_be_bytes());
    bytes.extend(part);
}

fn put_ranges(set: &RangeSet, bytes: &mut Vec<u8>) {
    bytes.extend((set.ranges().len() as u32).to_be_bytes());
    set.ranges()
        .iter()
        .for_each(|range| put_range(range, bytes));
}

/// A range with no end is written with an empty one, which no other range has.
fn put_range(range: &KeyRange, bytes: &mut Vec<u8>) {
    put_bytes(&range.start, bytes);
    put_bytes(range.end.as_deref().unwrap_or_default(), bytes);
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn take_bytes(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let length = u32::from_be_bytes(take(rest)?);
    rest.split_off(..length as usize).map(<[u8]>::to_vec)
}

fn take_ranges(rest: &mut &[u8]) -> Option<RangeSet> {
    let ranges = u32::from_be_bytes(take(rest)?);
    (0..ranges).map(|_| take_range(rest)).collect()
}

fn take_range(rest: &mut &[u8]) -> Option<KeyRange> {
    let (start, end) = (take_bytes(rest)?, take_bytes(rest)?);
    Some(KeyRange::new(start, (!end.is_empty()).then_some(end)))
}

/// Removes the maps written longest ago until a new one fits. Other files are left alone.
fn evict(directory: &Path, mut bytes: u64) -> io::Result<()> {
    let maps = std::fs::read_dir(directory)?.flatten().filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|found| found == EXTENSION)
    });
    let mut maps: Vec<_> = maps
        .filter_map(|entry| {
            entry
                .metadata()
                .ok()
                .and_then(|file| Some((file.modified().ok()?, file.len(), entry.path())))
        })
        .collect();
    maps.sort();
    for (newer, (_, size, path)) in maps.iter().rev().enumerate() {
        bytes += size;
        if bytes > MAX_DIRECTORY_BYTES || newer + 1 >= MAX_FILES {
            // Another process may have removed it first.
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map() -> PageMap {
        let at = |key: &[u8]| Gap::At {
            key: key.to_vec(),
            bucket: 3,
        };
        let segments = [
            (Gap::Start, Contents::Exact(TimedRows::one(Some(-7)))),
            (at(b"a"), Contents::Stale(2)),
            (at(b"b\0"), Contents::Unknown),
        ];
        let segments = segments.map(|(start, contents)| Segment { start, contents });
        let selected = SelectedKeys {
            keys: KeyRange::new(*b"a", None).into(),
            strays: KeyRange::below(*b"0").into(),
        };
        PageMap {
            renewed_at: 6,
            token: b"token".to_vec(),
            expiries: Arc::new(Expiries(vec![Expiry {
                clock: "d".into(),
                at: 4,
                witness: b"a1".to_vec(),
                keys: KeyRange::prefix(b"a"),
            }])),
            segments: Arc::new(Segments(segments.into())),
            is_saved: true,
            ..PageMap::new(Arc::new(selected), 8, 5)
        }
    }

    #[test]
    fn only_an_intact_file_of_the_same_id_is_read() {
        let file = MapFile {
            directory: PathBuf::new(),
            family: [9; 16],
            id: [1; 16],
        };
        let bytes = file.encode(&map());
        assert_eq!(file.decode(&bytes), Some(map()));
        assert_eq!(
            MapFile {
                id: [2; 16],
                ..file.clone()
            }
            .decode(&bytes),
            None
        );
        for index in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[index] ^= 1;
            assert_eq!(
                (file.decode(&flipped), file.decode(&bytes[..index])),
                (None, None)
            );
        }
    }

    #[test]
    fn a_full_directory_loses_its_oldest_maps_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        for (name, age) in [("old.hbmap", 2), ("new.hbmap", 1), ("notes.txt", 3)] {
            let file = std::fs::File::create(directory.path().join(name)).unwrap();
            file.set_len(MAX_DIRECTORY_BYTES / 2).unwrap();
            file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(age))
                .unwrap();
        }
        let file = MapFile {
            directory: directory.path().to_owned(),
            family: [9; 16],
            id: [1; 16],
        };
        file.save(&file.encode(&map())).unwrap();
        assert_eq!(file.load(|_, _| true), Some(map()));
        let kept = ["old.hbmap", "new.hbmap", "notes.txt"]
            .map(|name| directory.path().join(name).exists());
        assert_eq!(kept, [false, true, true]);
    }
}
