//! Running totals over a page map whose segments are all exact.

use super::segments::Segment;

/// The rows before each segment, and then the rows in all.
#[derive(Debug, PartialEq)]
pub(super) struct RunningTotals(Vec<u64>);

impl RunningTotals {
    pub fn of(segments: &[Segment]) -> Option<Self> {
        let (mut ranks, mut total) = (vec![0], 0u64);
        for segment in segments {
            total = total.checked_add(segment.exact()?.rows)?;
            ranks.push(total);
        }
        Some(Self(ranks))
    }

    pub fn total(&self) -> u64 {
        self.0[self.0.len() - 1]
    }

    /// The last edge between segments that a walk reaches within `offset` rows, and the rows passed.
    pub fn edge(&self, reverse: bool, offset: u64) -> (usize, u64) {
        if reverse {
            let edge = self.0.partition_point(|rank| self.total() - rank > offset);
            (edge, self.total() - self.0[edge])
        } else {
            let edge = self.0.partition_point(|rank| *rank <= offset) - 1;
            (edge, self.0[edge])
        }
    }
}

#[test]
fn an_edge_is_the_last_one_within_the_offset() {
    let ranks = RunningTotals(vec![0, 4, 4, 10]);
    let edges = |reverse| [0, 3, 4, 6, 10, 99].map(|offset| ranks.edge(reverse, offset));
    let forward = [(0, 0), (0, 0), (2, 4), (2, 4), (3, 10), (3, 10)];
    let reversed = [(3, 0), (3, 0), (3, 0), (1, 6), (0, 10), (0, 10)];
    assert_eq!((edges(false), edges(true)), (forward, reversed));
}
