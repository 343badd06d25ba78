//! Where rows stand in the query's order, and the places between them.

use hbpage_model::plan::Lane;
use hbpage_model::raw::KeyRange;

/// Where a row stands. Positions compare as the rows are ordered, and no two rows share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position<'a> {
    /// The row's key without its bucket. Under a sort, the row's sort values come before it.
    pub key: &'a [u8],
    pub bucket: u16,
}

impl Position<'_> {
    /// Where a walk stands once it has passed this position.
    pub(crate) fn past(self, reverse: bool) -> Gap {
        Gap::At {
            key: self.key.to_vec(),
            bucket: self.bucket + u16::from(!reverse),
        }
    }

    /// Whether a walk that stands at `gap` has yet to pass this position.
    #[inline]
    pub(crate) fn is_ahead_of(self, gap: &Gap, reverse: bool) -> bool {
        let is_after = match gap {
            Gap::Start => true,
            Gap::At { key, bucket } => (self.key, self.bucket) >= (key, *bucket),
            Gap::End => false,
        };
        is_after != reverse
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    Start,
    /// Just before this [`Position`], whether or not there is such a row.
    At {
        key: Vec<u8>,
        bucket: u16,
    },
    End,
}

impl Gap {
    /// Where a walk begins.
    pub fn origin(reverse: bool) -> Self {
        if reverse { Self::End } else { Self::Start }
    }

    /// Where a walk stands once it has passed the row with this stored key.
    pub fn past(lane: &Lane, key: &[u8], reverse: bool) -> Self {
        let (key, bucket) = (&key[lane.prefix.len()..], lane.bucket);
        Position { key, bucket }.past(reverse)
    }

    /// The edge of `range` at which a walk enters it.
    pub fn entering(lane: &Lane, range: &KeyRange, reverse: bool) -> Self {
        let (bound, bucket) = if reverse {
            (range.end.as_ref(), 0)
        } else {
            (Some(&range.start), lane.bucket)
        };
        let key = bound.and_then(|bound| bound.strip_prefix(lane.prefix.as_slice()));
        key.map_or(Self::origin(reverse), |key| Self::At {
            key: key.to_vec(),
            bucket,
        })
    }

    /// The least stored key of `lane` that can lie after this gap.
    fn bound(&self, lane: &Lane) -> Option<Vec<u8>> {
        match self {
            Self::Start => Some(Vec::new()),
            Self::At { key, bucket } => Some(
                [
                    &lane.prefix[..],
                    key,
                    if lane.bucket < *bucket { &[0] } else { &[] },
                ]
                .concat(),
            ),
            Self::End => None,
        }
    }
}

/// The rows between two gaps.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Span {
    pub low: Gap,
    pub high: Gap,
}

impl Span {
    pub const ALL: Self = Self {
        low: Gap::Start,
        high: Gap::End,
    };

    /// What lies ahead of a walk that stands at `gap`.
    pub fn ahead_of(gap: Gap, reverse: bool) -> Self {
        if reverse {
            Self {
                high: gap,
                ..Self::ALL
            }
        } else {
            Self {
                low: gap,
                ..Self::ALL
            }
        }
    }

    /// The stored keys of `lane` that need reading; never any outside the lane's own ranges.
    pub fn window(&self, lane: &Lane) -> Option<KeyRange> {
        lane.ranges
            .hull_within(&KeyRange::new(self.low.bound(lane)?, self.high.bound(lane)))
    }
}
