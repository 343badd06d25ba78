//! Counts the keys that an input repeats, in bounded memory: an external sort of their digests.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

/// 128 bits that stand for a key; too many for two keys to share by chance.
pub(super) type Digest = [u64; 2];

pub(super) fn digest(key: &[u8]) -> Digest {
    let mut hasher = DefaultHasher::new();
    hasher.write(key);
    let first = hasher.finish();
    hasher.write_u8(0);
    [first, hasher.finish()]
}

/// A digest, then the line that it came from, or another number that tells its repeats apart.
type Entry = [u64; 3];
const ENTRY_BYTES: usize = size_of::<Entry>();
const READ_ENTRIES: u64 = 512;

pub(super) struct Repeats {
    held: Vec<Entry>,
    run_length: usize,
    /// Sorted runs of `run_length` entries, end to end.
    spilled: Option<(File, u64)>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Found {
    pub count: u64,
    /// The earliest line that repeats a key, after the line that had it first.
    pub first: Option<(u64, u64)>,
}

impl Repeats {
    /// Holds `run_length` keys in memory, at 24 bytes each.
    pub fn new(run_length: usize) -> Self {
        Self {
            held: Vec::new(),
            run_length,
            spilled: None,
        }
    }

    pub fn add(&mut self, [high, low]: Digest, line: u64) -> io::Result<()> {
        self.held.push([high, low, line]);
        if self.held.len() < self.run_length {
            return Ok(());
        }
        let (file, runs) = match &mut self.spilled {
            Some(spilled) => spilled,
            None => self.spilled.insert((tempfile::tempfile()?, 0)),
        };
        self.held.sort_unstable();
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for word in self.held.drain(..).flatten() {
            out.write_all(&word.to_ne_bytes())?;
        }
        *runs += 1;
        out.flush()
    }

    pub fn finish(self) -> io::Result<Found> {
        self.beyond(1)
    }

    /// Finds the entries that come after `allowed` others with their digest. Equal entries count once.
    pub fn beyond(mut self, allowed: u64) -> io::Result<Found> {
        self.held.sort_unstable_by_key(|entry| Reverse(*entry));
        let mut runs = vec![Run {
            ready: self.held,
            stored: None,
        }];
        if let Some((file, count)) = &self.spilled {
            let length = self.run_length as u64;
            runs.extend((0..*count).map(|run| Run {
                ready: Vec::new(),
                stored: Some((file, run * length..(run + 1) * length)),
            }));
        }
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next()?.map(|entry| Reverse((entry, index))));
        }
        let (mut found, mut previous) = (Found::default(), None::<Entry>);
        let mut earlier = 0;
        while let Some(Reverse((entry, index))) = heads.pop() {
            let before = previous.filter(|before| before[..2] == entry[..2]);
            earlier = before.map_or(0, |before| earlier + u64::from(before != entry));
            if let Some(before) = before.filter(|before| *before != entry && earlier >= allowed) {
                found.count += 1;
                if found.first.is_none_or(|(_, line)| entry[2] < line) {
                    found.first = Some((before[2], entry[2]));
                }
            }
            previous = Some(entry);
            heads.extend(runs[index].next()?.map(|entry| Reverse((entry, index))));
        }
        Ok(found)
    }
}

struct Run<'a> {
    /// The next entries, smallest last.
    ready: Vec<Entry>,
    /// Where the rest lie, counted in entries.
    stored: Option<(&'a File, Range<u64>)>,
}

impl Run<'_> {
    fn next(&mut self) -> io::Result<Option<Entry>> {
        if let Some((file, rest)) = &mut self.stored
            && self.ready.is_empty()
        {
            let count = READ_ENTRIES.min(rest.end - rest.start);
            let mut bytes = vec![0; count as usize * ENTRY_BYTES];
            file.seek(SeekFrom::Start(rest.start * ENTRY_BYTES as u64))?;
            file.read_exact(&mut bytes)?;
            rest.start += count;
            let entries = bytes.as_chunks::<8>().0.as_chunks::<3>().0;
            (self.ready).extend(
                entries
                    .iter()
                    .rev()
                    .map(|words| words.map(u64::from_ne_bytes)),
            );
        }
        Ok(self.ready.pop())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn agrees_with_a_map_however_much_is_spilled() {
        let mut random = fastrand::Rng::with_seed(7);
        for (keys, spread, run_length) in
            [(0, 1, 4), (8, 999_999, 4), (50, 20, 1), (3000, 2500, 700)]
        {
            let (mut repeats, mut seen) = (Repeats::new(run_length), HashMap::new());
            let mut expected = Found::default();
            for line in 1..=keys {
                let key = random.u32(..spread).to_be_bytes();
                repeats.add(digest(&key), line).unwrap();
                if let Some(before) = seen.insert(key, line) {
                    expected.count += 1;
                    expected.first.get_or_insert((before, line));
                }
            }
            assert_eq!(repeats.finish().unwrap(), expected);
        }
    }
}
