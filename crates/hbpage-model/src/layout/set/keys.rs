//! The keys under which the rows of a set are one table.
//!
//! Each table has a *tag* of 4 bytes, which sorts as the tables do. A row's *set key* is its table's
//! tag and then its own key. Cursors and indexes hold set keys, so this must never change.
//!
//! A salted set by time is ordered by table before its buckets are merged. So there a set key is:
//!
//! | Bytes | Meaning |
//! |---|---|
//! | 2 | `0x8000` plus the bucket's number. A key in no bucket lacks these |
//! | 4 | the tag |
//! | n + 2 | the key without its bucket, escaped and closed as in a [cell key](cell_key) |
//! | 2 | the first two bytes again, or `0xFFFF` in no bucket, so that ties go as in one table |
//! | n | the whole key, so that it can be borrowed |

use std::ops::RangeInclusive;

use super::TableSet;
use crate::raw::{KeyRange, RangeSet, cell_key, successor};

/// The greatest tag. Its first bit is clear, unlike that of a bucket's two bytes.
pub(super) const LAST_TAG: u32 = 0x7FFF_FFFF;
const FIRST_BUCKET: u16 = 0x8000;

/// The set keys that begin alike, and the rows of one table that have them: all its rows or, in a
/// salted set by time, those of one bucket or of none.
#[derive(Clone, Debug)]
pub struct Area<'s> {
    pub tag: u32,
    head: Vec<u8>,
    /// In a salted set by time, what the rows' keys begin with. It is empty for those in no bucket.
    bucket: Option<&'s [u8]>,
    /// For the rows in no bucket, the keys that are in one.
    others: Option<&'s RangeSet>,
}

/// The set of these tags, each as its 4 bytes.
pub(crate) fn tag_range(tags: RangeInclusive<u32>) -> KeyRange {
    let end = tags.end().saturating_add(1).to_be_bytes();
    KeyRange::new(tags.start().to_be_bytes(), Some(end.into()))
}

/// The tags that begin some of these keys.
pub(crate) fn tags_of(keys: &KeyRange) -> RangeInclusive<u32> {
    let tag = |bound: &[u8]| {
        u32::from_be_bytes(std::array::from_fn(|at| {
            bound.get(at).copied().unwrap_or(0)
        }))
    };
    let last = keys.end.as_deref().map_or(Some(LAST_TAG), |end| {
        tag(end).checked_sub((end.len() <= 4).into())
    });
    match last {
        Some(last) => tag(&keys.start)..=last.min(LAST_TAG),
        None => RangeInclusive::new(1, 0),
    }
}

impl TableSet {
    /// What comes before the tag in the set keys of a bucket, or of the rows in none.
    pub(crate) fn lead(&self, bucket: Option<usize>) -> Vec<u8> {
        let bucket = bucket.filter(|_| !self.buckets.is_empty());
        bucket.map_or(Vec::new(), |bucket| {
            (FIRST_BUCKET + bucket as u16).to_be_bytes().into()
        })
    }

    /// Whether set keys are of the long kind.
    pub(crate) fn leads_with_buckets(&self) -> bool {
        !self.buckets.is_empty()
    }

    fn tag_start(&self, key: &[u8]) -> usize {
        if self.leads_with_buckets() && key.first() >= Some(&0x80) {
            2
        } else {
            0
        }
    }

    pub fn tag_of(&self, key: &[u8]) -> u32 {
        let tag = key.get(self.tag_start(key)..).and_then(<[u8]>::first_chunk);
        tag.map_or(0, |tag| u32::from_be_bytes(*tag))
    }

    /// The key that the row has in its own table.
    #[inline]
    pub fn own_key<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        let rest = key.get(self.tag_start(key) + 4..).unwrap_or_default();
        match self.leads_with_buckets() {
            true => (rest.windows(2).position(|it| it == [0, 1]))
                .and_then(|end| rest.get(end + 4..))
                .unwrap_or_default(),
            false => rest,
        }
    }

    /// The set key that the same row would have in another table.
    pub fn moved(&self, key: &[u8], tag: u32) -> Vec<u8> {
        let (lead, rest) = key.split_at(self.tag_start(key).min(key.len()));
        [lead, &tag.to_be_bytes(), rest.get(4..).unwrap_or_default()].concat()
    }

    pub(crate) fn area(&self, bucket: Option<usize>, tag: u32) -> Area<'_> {
        let is_split = self.leads_with_buckets();
        Area {
            tag,
            head: [self.lead(bucket), tag.to_be_bytes().into()].concat(),
            bucket: is_split.then(|| bucket.map_or(&[][..], |bucket| &self.buckets[bucket])),
            others: (is_split && bucket.is_none()).then_some(&self.in_buckets),
        }
    }

    /// The buckets that `window` reaches, in order, each with the tags that it reaches there.
    fn spans(&self, window: &KeyRange) -> Vec<(Option<usize>, RangeInclusive<u32>)> {
        let number = |bound: &[u8]| {
            let lead = u16::from_be_bytes(std::array::from_fn(|at| {
                bound.get(at).copied().unwrap_or(0)
            }));
            usize::from(lead.saturating_sub(FIRST_BUCKET))
        };
        let end = window
            .end
            .as_deref()
            .map_or(usize::MAX, |end| number(end) + 1);
        let buckets = (number(&window.start)..end.min(self.buckets.len())).map(Some);
        let window = RangeSet::from(window.clone());
        let span = |bucket| {
            Some((
                bucket,
                tags_of(window.after(&self.lead(bucket)).ranges().first()?),
            ))
        };
        let spans = [None].into_iter().chain(buckets).filter_map(span);
        spans.filter(|(_, tags)| !tags.is_empty()).collect()
    }

    /// The areas of these tables that `window` reaches, in order. `tags` ascend.
    pub fn areas<'s>(
        &'s self,
        window: &KeyRange,
        tags: &'s [u32],
    ) -> impl DoubleEndedIterator<Item = Area<'s>> + use<'s> {
        self.spans(window)
            .into_iter()
            .flat_map(move |(bucket, span)| {
                let first = tags.partition_point(|tag| tag < span.start());
                let end = tags.partition_point(|tag| tag <= span.end());
                tags[first..end]
                    .iter()
                    .map(move |&tag| self.area(bucket, tag))
            })
    }

    /// The first areas that a walk through `window` can meet, whether or not their tables exist.
    /// `None` if the window does not say in which period it begins.
    pub fn first_areas(
        &self,
        window: &KeyRange,
        reverse: bool,
        count: usize,
    ) -> Option<Vec<Area<'_>>> {
        let [(bucket, tags)] = <[_; 1]>::try_from(self.spans(window)).ok()?;
        let area = |tag| self.area(bucket, tag);
        let areas = match reverse {
            true => Vec::from_iter(tags.rev().take(count).map(area)),
            false => Vec::from_iter(tags.take(count).map(area)),
        };
        let is_open = self.is_by_time() && [0, LAST_TAG].contains(&areas.first()?.tag);
        (!is_open && areas.iter().all(|it| self.table(it.tag).is_some())).then_some(areas)
    }
}

impl Area<'_> {
    pub fn keys(&self) -> KeyRange {
        KeyRange::prefix(&self.head)
    }

    fn rank(&self) -> &[u8] {
        if self.others.is_some() {
            &[0xFF; 2]
        } else {
            &self.head[..2]
        }
    }

    /// Appends the set key of one of its rows.
    #[inline]
    pub fn write_key(&self, own_key: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&self.head);
        if let Some(bucket) = self.bucket {
            cell_key::write_part(own_key.get(bucket.len()..).unwrap_or_default(), out);
            out.extend_from_slice(self.rank());
        }
        out.extend_from_slice(own_key);
    }

    pub fn key(&self, own_key: &[u8]) -> Vec<u8> {
        let mut key = Vec::new();
        self.write_key(own_key, &mut key);
        key
    }

    /// The set keys of its rows that have these own keys. One key stays one key.
    pub fn set_keys(&self, own: &KeyRange) -> Option<KeyRange> {
        let Some(bucket) = self.bucket else {
            return Some(own.behind(&self.head));
        };
        let rests = RangeSet::from(own.clone()).after(bucket);
        let rests = rests.ranges().first()?;
        Some(match own.as_point() {
            Some(key) => KeyRange::point(&self.key(key)),
            None => cell_key::of_rows(rests).behind(&self.head),
        })
    }

    /// The own keys of its rows that have these set keys, whose bounds may be any bytes.
    pub fn own_keys(&self, keys: &RangeSet) -> RangeSet {
        let rests = keys.after(&self.head);
        let Some(bucket) = self.bucket else {
            return rests;
        };
        let bound = |bound: &[u8]| match cell_key::split(bound) {
            (rest, Some(key)) if *key > [self.rank(), bucket, &rest].concat()[..] => {
                successor(&rest)
            }
            (rest, _) => rest,
        };
        let own = |it: &KeyRange| {
            KeyRange::new(bound(&it.start), it.end.as_deref().map(bound)).behind(bucket)
        };
        let own: RangeSet = rests.ranges().iter().map(own).collect();
        match self.others {
            Some(others) => own.minus(others),
            None => own,
        }
    }
}
