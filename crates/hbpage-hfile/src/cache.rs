//! Keeps what was used last, up to a size.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard};

use hbpage_common::Result;

/// What is used goes into the young half. When that is full, it replaces the old half.
pub(crate) struct Cache<K, V> {
    half_bytes: usize,
    size_of: fn(&V) -> usize,
    halves: Mutex<Halves<K, V>>,
}

struct Halves<K, V> {
    young: HashMap<K, Arc<V>>,
    young_bytes: usize,
    old: HashMap<K, Arc<V>>,
}

impl<K: Copy + Eq + Hash, V> Cache<K, V> {
    pub fn new(bytes: usize, size_of: fn(&V) -> usize) -> Self {
        Self {
            half_bytes: bytes / 2,
            size_of,
            halves: Mutex::new(Halves {
                young: HashMap::new(),
                young_bytes: 0,
                old: HashMap::new(),
            }),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Halves<K, V>> {
        hbpage_common::lock(&self.halves)
    }

    pub fn has(&self, key: &K) -> bool {
        let halves = self.lock();
        halves.young.contains_key(key) || halves.old.contains_key(key)
    }

    /// `load` runs without the lock, so two threads may both run it.
    pub fn get_or(&self, key: K, load: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let old = {
            let mut halves = self.lock();
            if let Some(value) = halves.young.get(&key) {
                return Ok(value.clone());
            }
            halves.old.remove(&key)
        };
        let value = old.map_or_else(|| load().map(Arc::new), Ok)?;
        let (size, mut halves) = ((self.size_of)(&value), self.lock());
        if halves.young_bytes + size > self.half_bytes {
            halves.old = std::mem::take(&mut halves.young);
            halves.young_bytes = 0;
        }
        halves.young_bytes += size;
        halves.young.insert(key, value.clone());
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_goes() {
        let cache = Cache::new(8, |_: &u32| 1);
        let first = Arc::downgrade(&cache.get_or(1, || Ok(1)).unwrap());
        for key in 2..100 {
            assert_eq!(*cache.get_or(0, || Ok(key)).unwrap(), 2);
            cache.get_or(key, || Ok(key)).unwrap();
        }
        assert!(first.upgrade().is_none());
    }
}
