//! Chooses a new table's split keys from the keys of its input.

use std::collections::BTreeMap;

use super::repeats::{Digest, digest};

/// The keys with the smallest digests: a fair sample of the distinct keys, in whatever order they come.
pub(super) struct KeySample {
    regions: usize,
    keys: BTreeMap<Digest, Vec<u8>>,
}

impl KeySample {
    pub fn new(regions: usize) -> Self {
        Self {
            regions,
            keys: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, key: Vec<u8>) {
        let digest = digest(&key);
        let full = self.keys.len() >= (self.regions * 50).max(20_000);
        if full
            && self
                .keys
                .last_key_value()
                .is_some_and(|last| digest > *last.0)
        {
            return;
        }
        if self.keys.insert(digest, key).is_none() && full {
            self.keys.pop_last();
        }
    }

    /// One key fewer than there are regions, or fewer still if the keys are too few to fill them.
    pub fn splits(self) -> Vec<Vec<u8>> {
        let mut keys: Vec<_> = self.keys.into_values().collect();
        keys.sort_unstable();
        let regions = self.regions.min(keys.len());
        (1..regions)
            .map(|region| keys[region * keys.len() / regions].clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn splits(regions: usize, keys: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut sample = KeySample::new(regions);
        keys.for_each(|key| sample.add(key.to_be_bytes().to_vec()));
        let number = |key: Vec<u8>| u32::from_be_bytes(key.try_into().unwrap());
        sample.splits().into_iter().map(number).collect()
    }

    #[test]
    fn few_keys_are_shared_exactly() {
        assert_eq!(splits(4, (0..100).rev().chain([7; 500])), [25, 50, 75]);
        assert_eq!(splits(9, 0..3), [1, 2]);
        assert!(splits(4, 0..0).is_empty());
    }

    #[test]
    fn many_keys_are_shared_closely() {
        let found = splits(3, 0..60_000);
        assert_eq!(found.len(), 2);
        assert!(found[0].abs_diff(20_000) < 1000 && found[1].abs_diff(40_000) < 1000);
    }
}
