//! Where each field lies in a key, and which keys have certain bytes there.

use crate::layout::{Extent, KeyPart};
use crate::raw::{BytesTest, KeyRange, KeyTest, Logic, RangeSet, Shape, Step, follow, prefix_end};

/// For longer bounds, a range over a delimited field splits into too many key ranges.
const MAX_ORDERED_BYTES: usize = 128;

/// How the end of a key field is found.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum End {
    Width(usize),
    Delimiter(Vec<u8>),
    Rest,
    AllButLast(usize),
}

/// One field of the key, or of the qualifier in a layout with `cells`.
#[derive(Clone, Debug)]
pub(super) struct KeyField {
    /// Its index among all of the layout's fields.
    pub field: usize,
    /// The literal bytes between the previous key field, delimiter included, and this one.
    pub lead: Vec<u8>,
    /// The steps from the start of the key to this field.
    pub path: Vec<Step>,
    pub end: End,
    /// The literal that must follow an [`End::AllButLast`], and counts toward its width. It is
    /// empty unless the field may hold its delimiter.
    pub closer: Vec<u8>,
}

impl KeyField {
    pub fn all_in(parts: &[KeyPart]) -> Vec<Self> {
        let (mut key_fields, mut path, mut lead) = (Vec::new(), Vec::new(), Vec::new());
        let mut parts = parts.iter().peekable();
        while let Some(part) = parts.next() {
            let (field, extent) = match part {
                KeyPart::Field { index, extent } => (*index, *extent),
                KeyPart::Literal(bytes) => {
                    lead.extend(bytes);
                    path.push(Step::Literal(bytes.clone()));
                    continue;
                }
            };
            let end = match extent {
                Extent::Fixed(width) => End::Width(width),
                Extent::AllButLast(width) => End::AllButLast(width),
                Extent::Delimited if let Some(KeyPart::Literal(delimiter)) = parts.next() => {
                    End::Delimiter(delimiter.clone())
                }
                Extent::Delimited | Extent::Rest => End::Rest,
            };
            let closer = match (&end, parts.peek()) {
                (End::AllButLast(_), Some(KeyPart::Literal(literal))) => {
                    parts.next();
                    literal.clone()
                }
                _ => Vec::new(),
            };
            key_fields.push(Self {
                field,
                lead: std::mem::take(&mut lead),
                path: path.clone(),
                end: end.clone(),
                closer: closer.clone(),
            });
            path.extend(match end {
                End::Width(width) => Some(Step::Skip(width)),
                End::Delimiter(delimiter) => Some(Step::Past(delimiter)),
                End::AllButLast(width) => Some(Step::LeaveLast(width)),
                End::Rest => None,
            });
            path.extend((!closer.is_empty()).then_some(Step::Literal(closer)));
        }
        key_fields
    }

    /// This field's bytes in `key`. If the key is too short for a fixed width, returns what there is.
    pub fn bytes<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        let rest = follow(&self.path, key)?;
        let length = match &self.end {
            End::Width(width) => rest.len().min(*width),
            End::Delimiter(delimiter) => memchr::memmem::find(rest, delimiter)?,
            End::Rest => rest.len(),
            End::AllButLast(width) => rest.len().checked_sub(*width)?,
        };
        let (bytes, after) = rest.split_at(length);
        after.starts_with(&self.closer).then_some(bytes)
    }

    /// Puts `set` in the form that the other methods expect. For a fixed width, it cuts bounds to
    /// that width, so one value becomes the range of all bytes that start with it.
    pub fn normalized(&self, set: RangeSet) -> RangeSet {
        let End::Width(width) = self.end else {
            return set;
        };
        let cut = |bound: &[u8]| {
            if bound.len() > width {
                prefix_end(&bound[..width])
            } else {
                Some(bound.to_vec())
            }
        };
        let narrowed = |range: &KeyRange| {
            let end = range.end.as_deref().and_then(cut);
            Some(KeyRange::new(cut(&range.start)?, end))
        };
        set.ranges().iter().filter_map(narrowed).collect()
    }

    /// The one value that `range` holds, if there is just one.
    pub fn single_value<'r>(&self, range: &'r KeyRange) -> Option<&'r [u8]> {
        match self.end {
            End::Width(width) => (range.start.len() == width
                && range.end == prefix_end(&range.start))
            .then_some(&range.start),
            _ => range.as_point(),
        }
    }

    /// `value` followed by its delimiter. Returns `None` if `value` contains the delimiter, since
    /// no key can then have it here.
    pub fn closed(&self, value: &[u8]) -> Option<Vec<u8>> {
        let End::Delimiter(delimiter) = &self.end else {
            return Some([value, &self.closer].concat());
        };
        let closed = [value, delimiter].concat();
        (memchr::memmem::find(&closed, delimiter) == Some(value.len())).then_some(closed)
    }

    /// Turns a range of this field's values into ranges of the key from this field on. They hold
    /// every key with such a value, and perhaps others.
    pub fn rests(&self, range: &KeyRange) -> RangeSet {
        self.exact_rests(range)
            .unwrap_or_else(|| KeyRange::new(range.start.clone(), None).into())
    }

    /// Like [`Self::rests`], but without the others. Returns `None` if key ranges cannot be that
    /// exact.
    fn exact_rests(&self, range: &KeyRange) -> Option<RangeSet> {
        match (&self.end, range.as_point()) {
            (End::Width(_) | End::Rest, _) => Some(range.clone().into()),
            (End::AllButLast(_), _) => None,
            (End::Delimiter(_), Some(value)) => {
                let keys = self.closed(value).map(|start| KeyRange::prefix(&start));
                Some(keys.into_iter().collect())
            }
            (End::Delimiter(delimiter), None) => {
                // A value is below `bound` if the whole rest is, or if it is a proper prefix of `bound`.
                let below = |bound: &[u8]| {
                    let prefixes = (0..bound.len())
                        .map(|length| KeyRange::prefix(&[&bound[..length], delimiter].concat()));
                    let ranges = prefixes.chain([KeyRange::below(bound)]);
                    (bound.len() <= MAX_ORDERED_BYTES).then(|| RangeSet::from_iter(ranges))
                };
                let below_end = (range.end.as_deref()).map_or(Some(RangeSet::all()), below)?;
                Some(below_end.minus(&below(&range.start)?))
            }
        }
    }

    /// A test that a store can run for "the bytes here lie in `set`", if there is an exact one.
    pub fn key_test(&self, set: &RangeSet) -> Option<Logic<KeyTest>> {
        let test = |shape, ranges| {
            Logic::Leaf(KeyTest {
                path: self.path.clone(),
                rest: BytesTest { shape, ranges },
            })
        };
        let ranges = set.ranges().iter();
        if let End::AllButLast(width) = self.end {
            let id = |range: &KeyRange| {
                let id = range.as_point()?;
                let start = KeyRange::prefix(&self.closed(id)?);
                Some(test(Shape::Length(id.len() + width), start.into()))
            };
            return ranges.map(id).collect::<Option<Vec<_>>>().map(Logic::any);
        }
        let shape = match &self.end {
            End::Delimiter(delimiter) if ranges.clone().any(|range| range.as_point().is_none()) => {
                Shape::Contains(delimiter.clone())
            }
            _ => Shape::Any,
        };
        let rests = ranges
            .map(|range| self.exact_rests(range))
            .collect::<Option<Vec<_>>>()?;
        Some(test(shape, RangeSet::union_of(&rests)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::Filter;
    use crate::raw::testing::{random_set, short_keys};

    #[test]
    fn key_tests_and_ranges_agree_with_the_bytes_at_the_place() {
        let mut rng = fastrand::Rng::with_seed(2);
        let ends = [
            End::Width(2),
            End::Delimiter(b"$".to_vec()),
            End::Delimiter(b"aa".to_vec()),
            End::Rest,
            End::AllButLast(1),
            End::AllButLast(2),
        ];
        let keys = short_keys();
        for end in ends.iter().cycle().take(400) {
            let key_field = KeyField {
                field: 0,
                lead: Vec::new(),
                path: Vec::new(),
                end: end.clone(),
                closer: Vec::from_iter((*end == End::AllButLast(2)).then_some(b'$')),
            };
            let points = (0..3)
                .map(|_| KeyRange::point(&keys[rng.usize(..21)]))
                .collect();
            let set = if rng.bool() {
                random_set(&mut rng)
            } else {
                points
            };
            let normal = key_field.normalized(set.clone());
            let filter = key_field.key_test(&normal).map(|key| Filter {
                key,
                ..Filter::default()
            });
            let rests = RangeSet::union_of(
                &normal
                    .ranges()
                    .iter()
                    .map(|range| key_field.rests(range))
                    .collect::<Vec<_>>(),
            );
            for key in &keys {
                let expected = key_field
                    .bytes(key)
                    .is_some_and(|bytes| set.contains(bytes));
                assert_eq!(
                    key_field
                        .bytes(key)
                        .is_some_and(|bytes| normal.contains(bytes)),
                    expected
                );
                assert!(
                    !expected || rests.contains(key),
                    "{end:?} {set:?} loses {key:?}"
                );
                assert!(
                    filter
                        .iter()
                        .all(|filter| filter.accepts_key(key) == expected),
                    "{end:?} {set:?} {key:?}"
                );
            }
        }
    }
}
