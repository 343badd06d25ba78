//! Half-open ranges of byte strings, and sets of them.
//!
//! A bound is a gap between keys: the gap after `k` is the gap before `k\0`. So one form covers
//! inclusive and exclusive ends, in both directions.

/// The least key greater than `key`.
pub fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// The least key greater than every key that starts with `prefix`, if there is one.
pub fn prefix_end(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != 0xFF)?;
    let mut end = prefix[..=last].to_vec();
    end[last] += 1;
    Some(end)
}

/// The keys from `start` up to, but without, `end`. No `end` means no upper bound.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn new(start: impl Into<Vec<u8>>, end: Option<Vec<u8>>) -> Self {
        Self {
            start: start.into(),
            end,
        }
    }

    pub fn below(end: impl Into<Vec<u8>>) -> Self {
        Self::new([], Some(end.into()))
    }

    pub fn point(key: &[u8]) -> Self {
        Self::new(key, Some(successor(key)))
    }

    pub fn prefix(prefix: &[u8]) -> Self {
        Self::new(prefix, prefix_end(prefix))
    }

    pub fn is_empty(&self) -> bool {
        !self.ends_after(&self.start)
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| key < end)
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        // An empty vector points to no memory, and with AVX-512, comparing it is very slow.
        (self.start.is_empty() || self.start.as_slice() <= key) && self.ends_after(key)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && !self.ends_before(other)
    }

    fn ends_before(&self, other: &Self) -> bool {
        self.end.as_deref().is_some_and(|end| other.ends_after(end))
    }

    /// The range's only key, if it has just one.
    pub fn as_point(&self) -> Option<&[u8]> {
        (self.end.as_deref()?.strip_suffix(&[0])? == self.start).then_some(&self.start)
    }

    pub fn intersect(&self, other: &Self) -> Self {
        let end = if self.ends_before(other) {
            &self.end
        } else {
            &other.end
        };
        Self::new((&self.start).max(&other.start).clone(), end.clone())
    }

    /// What a walk through this range has left once it has passed `key`.
    pub fn past(&self, key: &[u8], reverse: bool) -> Option<Self> {
        self.beyond(&Self::point(key), reverse)
    }

    /// What a walk through this range has left once it has passed all of `passed`.
    pub fn beyond(&self, passed: &Self, reverse: bool) -> Option<Self> {
        let ahead = if reverse {
            Self::below(passed.start.clone())
        } else {
            Self::new(passed.end.clone()?, None)
        };
        Some(self.intersect(&ahead)).filter(|rest| !rest.is_empty())
    }

    /// A key about halfway between the bounds, were keys spread evenly over all byte strings.
    /// `None` if the bounds are too close.
    pub fn middle(&self) -> Option<Vec<u8>> {
        let end = self.end.as_deref().unwrap_or(&[0xFF; 8]);
        let shared = self.start.iter().zip(end).take_while(|(a, b)| a == b);
        let shared = shared.count();
        let number = |key: &[u8]| {
            let byte = |place| key.get(shared + place).copied().unwrap_or(0);
            u128::from_be_bytes(std::array::from_fn(byte))
        };
        let middle = number(&self.start).midpoint(number(end)).to_be_bytes();
        Some([&self.start[..shared], &middle].concat())
            .filter(|middle| *middle > self.start && self.ends_after(middle))
    }

    /// The keys that are `prefix` followed by a key of this range.
    pub fn behind(&self, prefix: &[u8]) -> Self {
        let end = match &self.end {
            Some(end) => Some([prefix, end].concat()),
            None => prefix_end(prefix),
        };
        Self::new([prefix, &self.start].concat(), end)
    }
}

/// Sorted ranges, none of them empty, and no two touching.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet(Vec<KeyRange>);

impl RangeSet {
    pub fn all() -> Self {
        KeyRange::all().into()
    }

    pub fn none() -> Self {
        Self::default()
    }

    pub fn ranges(&self) -> &[KeyRange] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_all(&self) -> bool {
        self.0.first() == Some(&KeyRange::all())
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        let index = self.0.partition_point(|range| !range.ends_after(key));
        self.0.get(index).is_some_and(|range| range.contains(key))
    }

    /// The ranges that share a key with `window`, uncut.
    pub fn overlapping(&self, window: &KeyRange) -> &[KeyRange] {
        if window.is_empty() {
            return &[];
        }
        let is_before = |range: &KeyRange| !range.ends_after(&window.start);
        let rest = &self.0[self.0.partition_point(is_before)..];
        &rest[..rest.partition_point(|range| window.ends_after(&range.start))]
    }

    /// The least range that holds all of the set's keys within `window`.
    pub fn hull_within(&self, window: &KeyRange) -> Option<KeyRange> {
        let ranges = self.overlapping(window);
        let hull = KeyRange::new(ranges.first()?.start.clone(), ranges.last()?.end.clone());
        Some(hull.intersect(window))
    }

    pub fn covers(&self, range: &KeyRange) -> bool {
        matches!(self.overlapping(range), [only] if only.covers(range))
    }

    /// The keys that are `prefix` followed by a key of this set.
    pub fn behind(&self, prefix: &[u8]) -> Self {
        self.0.iter().map(|range| range.behind(prefix)).collect()
    }

    /// What follows `prefix` in those of the set's keys that start with it.
    pub fn after(&self, prefix: &[u8]) -> Self {
        let rest = |bound: &[u8]| bound.strip_prefix(prefix).map(<[u8]>::to_vec);
        let range = |range: &KeyRange| {
            let start = rest(&range.start).unwrap_or_default();
            KeyRange::new(start, range.end.as_deref().and_then(rest))
        };
        let ranges = self.overlapping(&KeyRange::prefix(prefix));
        ranges.iter().map(range).collect()
    }

    pub fn union_of(sets: &[Self]) -> Self {
        sets.iter().flat_map(Self::ranges).cloned().collect()
    }

    pub fn union(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    pub fn intersect(&self, other: &Self) -> Self {
        let clip = |window| {
            self.overlapping(window)
                .iter()
                .map(move |range| range.intersect(window))
        };
        Self(other.0.iter().flat_map(clip).collect())
    }

    pub fn complement(&self) -> Self {
        let (mut gaps, mut from) = (Vec::new(), Some(Vec::new()));
        for range in &self.0 {
            gaps.extend(from.map(|from| KeyRange::new(from, Some(range.start.clone()))));
            from = range.end.clone();
        }
        gaps.extend(from.map(|from| KeyRange::new(from, None)));
        gaps.into_iter().collect()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.intersect(&other.complement())
    }
}

impl From<KeyRange> for RangeSet {
    fn from(range: KeyRange) -> Self {
        [range].into_iter().collect()
    }
}

impl FromIterator<KeyRange> for RangeSet {
    fn from_iter<I: IntoIterator<Item = KeyRange>>(ranges: I) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, kept| {
            let touches = kept.end.as_ref().is_none_or(|end| next.start <= *end);
            if touches && kept.ends_before(next) {
                kept.end = next.end.take();
            }
            touches
        });
        Self(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::testing::{random_set, short_keys};

    #[test]
    fn set_algebra_agrees_with_membership() {
        let mut rng = fastrand::Rng::with_seed(1);
        let keys = short_keys();
        for _ in 0..300 {
            let (a, b) = (random_set(&mut rng), random_set(&mut rng));
            let (union, both, only_a) = (a.union(&b), a.intersect(&b), a.minus(&b));
            assert_eq!(a.complement().complement(), a);
            for key in &keys {
                let (in_a, in_b) = (a.contains(key), b.contains(key));
                assert_eq!(in_a, a.ranges().iter().any(|range| range.contains(key)));
                assert_eq!(union.contains(key), in_a || in_b);
                assert_eq!(both.contains(key), in_a && in_b);
                assert_eq!(only_a.contains(key), in_a && !in_b);
            }
        }
    }

    #[test]
    fn a_prefix_ending_in_ff_carries() {
        assert_eq!(prefix_end(b"a\xFF\xFF"), Some(b"b".to_vec()));
        assert_eq!(prefix_end(b"\xFF"), None);
    }
}
