//! Counts the keys that an input repeats, in bounded memory: an external sort of their digests.

use std::hash::{DefaultHasher, Hasher};
use std::io;

use hbpage_engine::scan::Position;
use hbpage_engine::sort::{Record, Sorter};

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

pub(super) struct Repeats(Sorter);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Found {
    pub count: u64,
    /// The earliest line that repeats a key, after the line that had it first.
    pub first: Option<(u64, u64)>,
}

impl Repeats {
    /// Holds this many keys in memory, and puts more in a temporary file.
    pub fn new(keys: usize) -> Self {
        Self(Sorter::new(
            false,
            u64::MAX,
            keys * (size_of::<Entry>() + Sorter::BYTES_A_RECORD),
        ))
    }

    pub fn add(&mut self, [high, low]: Digest, line: u64) -> io::Result<()> {
        let entry = [high, low, line].map(u64::to_be_bytes);
        let key = entry.as_flattened();
        self.0.push(Position { key, bucket: 0 }, |_| {});
        match self.0.is_full() {
            true => self.0.spill(),
            false => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<Found> {
        self.beyond(1)
    }

    /// Finds the entries that come after `allowed` others with their digest. Equal entries count once.
    pub fn beyond(self, allowed: u64) -> io::Result<Found> {
        let read = |record: Record<'_>| -> Entry {
            let (words, _) = record.position().key.as_chunks();
            std::array::from_fn(|index| u64::from_be_bytes(words[index]))
        };
        let mut sorted = self.0.finish()?;
        let (mut found, mut previous) = (Found::default(), None::<Entry>);
        let mut earlier = 0;
        while let Some(entry) = sorted.next(read)? {
            let before = previous.filter(|before| before[..2] == entry[..2]);
            earlier = before.map_or(0, |before| earlier + u64::from(before != entry));
            if let Some(before) = before.filter(|before| *before != entry && earlier >= allowed) {
                found.count += 1;
                if found.first.is_none_or(|(_, line)| entry[2] < line) {
                    found.first = Some((before[2], entry[2]));
                }
            }
            previous = Some(entry);
        }
        Ok(found)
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
