//! The segments that tile a query's order, and what is known of each.

use std::ops::Deref;

use crate::scan::{Gap, Span, TimedRows};

/// A longer stretch of changes is counted again only as far as a jump needs it.
const MAX_STALE_ROWS: u64 = 16_384;

/// What is known of a segment's rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Contents {
    Exact(TimedRows),
    /// It had this many rows before it was written to.
    Stale(u64),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Segment {
    /// It ends where the next one starts.
    pub start: Gap,
    pub contents: Contents,
}

impl Segment {
    pub fn unknown(start: Gap) -> Self {
        Self {
            start,
            contents: Contents::Unknown,
        }
    }

    pub fn exact(&self) -> Option<TimedRows> {
        match self.contents {
            Contents::Exact(rows) => Some(rows),
            _ => None,
        }
    }

    pub fn is_unknown(&self) -> bool {
        self.contents == Contents::Unknown
    }
}

/// In the query's order. The first starts at [`Gap::Start`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Segments(pub(super) Vec<Segment>);

impl Deref for Segments {
    type Target = [Segment];

    fn deref(&self) -> &[Segment] {
        &self.0
    }
}

impl Segments {
    pub fn unknown() -> Self {
        Self(vec![Segment::unknown(Gap::Start)])
    }

    /// Where the segment at `index` starts.
    pub fn edge(&self, index: usize) -> &Gap {
        self.get(index).map_or(&Gap::End, |segment| &segment.start)
    }

    pub fn span(&self, index: usize) -> Span {
        Span {
            low: self.edge(index).clone(),
            high: self.edge(index + 1).clone(),
        }
    }

    pub fn has_exact(&self) -> bool {
        self.iter().any(|segment| segment.exact().is_some())
    }

    /// Marks the segments that reach into `spans` as written to.
    pub(super) fn mark_stale(&mut self, spans: &[Span]) {
        self.demote(spans, |contents| match contents {
            Contents::Exact(counted) => Contents::Stale(counted.rows),
            other => other,
        });
    }

    /// Forgets the segments that reach into `spans`.
    pub(super) fn forget(&mut self, spans: &[Span]) {
        self.demote(spans, |_| Contents::Unknown);
    }

    /// Forgets the segments in which a query for an id might withhold a row.
    pub(super) fn forget_doubtful(&mut self) {
        let is_doubtful =
            |index: &usize| self[*index].exact().is_some_and(|it| it.has_doubtful_key);
        let doubtful = (0..self.len()).filter(is_doubtful);
        self.forget(&Vec::from_iter(doubtful.map(|index| self.span(index))));
    }

    fn demote(&mut self, spans: &[Span], demoted: impl Fn(Contents) -> Contents) {
        for span in spans {
            let first = self.partition_point(|segment| segment.start <= span.low);
            let reached = self.0[first.saturating_sub(1)..].iter_mut();
            for segment in reached.take_while(|segment| segment.start < span.high) {
                segment.contents = demoted(segment.contents);
            }
        }
        self.join(|first, second| match (first, second) {
            (Contents::Exact(_), _) | (_, Contents::Exact(_)) => None,
            (Contents::Stale(first), Contents::Stale(second))
                if first + second <= MAX_STALE_ROWS =>
            {
                Some(Contents::Stale(first + second))
            }
            _ => Some(Contents::Unknown),
        });
    }

    /// Joins counted neighbours that have no more than `most_rows` between them.
    pub(super) fn join_up_to(&mut self, most_rows: u64) {
        self.join_counted(|first, second| first + second <= most_rows);
    }

    /// The same, but an empty segment joins only empty ones. It may be full of deleted or expired
    /// rows, which each recount of its neighbour would then pass.
    pub(super) fn join_slivers(&mut self, most_rows: u64) {
        self.join_counted(|first, second| {
            first + second <= most_rows && (first == 0) == (second == 0)
        });
    }

    fn join_counted(&mut self, joins: impl Fn(u64, u64) -> bool) {
        self.join(|first, second| match (first, second) {
            (Contents::Exact(first), Contents::Exact(second)) if joins(first.rows, second.rows) => {
                Some(Contents::Exact(first.and(second)))
            }
            _ => None,
        });
    }

    fn join(&mut self, joined: impl Fn(Contents, Contents) -> Option<Contents>) {
        self.0.dedup_by(|next, kept| {
            joined(kept.contents, next.contents)
                .map(|contents| kept.contents = contents)
                .is_some()
        });
    }

    /// Puts each list of segments in place of the one at its index. The indices ascend.
    pub(super) fn replace(&mut self, replacements: Vec<(usize, Vec<Segment>)>) {
        let mut replacements = replacements.into_iter().peekable();
        let mut replaced = Vec::with_capacity(self.len() + replacements.len());
        for (index, segment) in self.0.drain(..).enumerate() {
            match replacements.next_if(|(at, _)| *at == index) {
                Some((_, segments)) => replaced.extend(segments),
                None => replaced.push(segment),
            }
        }
        self.0 = replaced;
    }

    /// The stretches of which something is known.
    pub(super) fn known_spans(&self) -> Vec<Span> {
        let (mut spans, mut index) = (Vec::new(), 0);
        for run in self.chunk_by(|left, right| left.is_unknown() == right.is_unknown()) {
            index += run.len();
            if !run[0].is_unknown() {
                spans.push(Span {
                    low: run[0].start.clone(),
                    high: self.edge(index).clone(),
                });
            }
        }
        spans
    }

    /// A copy that knows only the segments that stay clear of `spans`. Its cost follows what it
    /// copies, however many segments there are.
    pub(super) fn outside(&self, mut spans: Vec<Span>) -> Self {
        spans.sort_by(|left, right| left.low.cmp(&right.low));
        spans.push(Span {
            low: Gap::End,
            high: Gap::End,
        });
        let (mut copy, mut clear_from) = (Self::unknown(), Gap::Start);
        for span in spans {
            let first = self.partition_point(|segment| segment.start < clear_from);
            let end = match span.low {
                Gap::End => self.len(),
                _ => self.partition_point(|segment| segment.start <= span.low) - 1,
            };
            if clear_from < span.low && first < end {
                copy.0.extend_from_slice(&self[first..end]);
                copy.0.push(Segment::unknown(self.edge(end).clone()));
            }
            clear_from = clear_from.max(span.high);
        }
        copy.drop_empty_spans();
        copy
    }

    /// Takes over what `other` knows, all of which must lie where nothing is known here.
    pub(super) fn fill_from(&mut self, mut other: Self) {
        if self.iter().all(Segment::is_unknown) {
            return *self = other;
        }
        self.drop_empty_spans();
        other.drop_empty_spans();
        let sides = [std::mem::take(&mut self.0), other.0]
            .into_iter()
            .enumerate();
        let mut all: Vec<_> = sides
            .flat_map(|(side, segments)| segments.into_iter().map(move |segment| (side, segment)))
            .collect();
        all.sort_by(|(_, left), (_, right)| left.start.cmp(&right.start));
        let mut is_known = [false; 2];
        for (side, segment) in all {
            is_known[side] = !segment.is_unknown();
            if is_known[side] || !is_known[1 - side] {
                self.0.push(segment);
            }
        }
        self.drop_empty_spans();
    }

    /// Drops the segments that end where they start.
    fn drop_empty_spans(&mut self) {
        self.0.dedup_by(|next, kept| {
            let is_empty = kept.start == next.start;
            if is_empty {
                kept.contents = next.contents;
            }
            is_empty
        });
        self.0.pop_if(|last| last.start == Gap::End);
    }
}

#[test]
fn a_filled_list_keeps_its_own_segments_and_gains_those_that_fit() {
    let mut random = fastrand::Rng::with_seed(5);
    let gap = |place: u8| match place {
        0 => Gap::Start,
        12 => Gap::End,
        _ => Gap::At {
            key: vec![place],
            bucket: 0,
        },
    };
    let known = |segments: &Segments| -> Vec<_> {
        let entry = |index| (segments.span(index), segments[index].exact());
        (0..segments.len())
            .map(entry)
            .filter_map(|(span, rows)| Some((span.low, span.high, rows?.rows)))
            .collect()
    };
    for _ in 0..2000 {
        let [mut own, other] = [(); 2].map(|()| {
            let segment = |place| {
                let rows = TimedRows {
                    rows: random.u64(..),
                    ..TimedRows::default()
                };
                let contents = [Contents::Unknown, Contents::Exact(rows)][random.usize(..2)];
                let start = gap(place);
                (place == 0 || random.bool()).then_some(Segment { start, contents })
            };
            Segments((0..12).filter_map(segment).collect())
        });
        let low = random.u8(..12);
        let mut barred = own.known_spans();
        barred.push(Span {
            low: gap(low),
            high: gap(random.u8(low + 1..=12)),
        });
        let mut expected = known(&other);
        expected.retain(|(low, high, _)| barred.iter().all(|s| *high <= s.low || s.high <= *low));
        expected.extend(known(&own));
        expected.sort();
        own.fill_from(other.outside(barred));
        assert_eq!((known(&own), own.edge(0)), (expected, &Gap::Start));
    }
}
