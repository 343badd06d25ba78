//! Decides whether a scan has seen every write to a region. No I/O.
//!
//! A region gives each batch a sequence id, and counts each mutation as it begins. The ids show
//! which cells are new, but not that the scan saw them all: one batch may hold both a fresh row and
//! a back-dated one. Only the count shows that. Flushes, compactions and bulk loads use ids too.

use super::token::File;
use crate::changes::Cause;

/// A flush takes an id for itself, and one each for its start and its end in the log.
const IDS_A_FLUSH: u64 = 3;

/// A region's read point, and its count of writes a moment later. The count includes every write up
/// to the read point, and any still in flight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sample {
    pub read_point: u64,
    pub writes: u64,
}

/// The sequence id of each write that a scan saw past some read point, ascending.
pub(super) struct Seen(Vec<u64>);

impl Seen {
    pub fn new(mut ids: Vec<u64>) -> Self {
        ids.sort_unstable();
        Self(ids)
    }

    fn up_to(&self, read_point: u64) -> &[u64] {
        &self.0[..self.0.partition_point(|id| *id <= read_point)]
    }

    pub fn has(&self, id: u64) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    /// How many ids in `from + 1..=until` belong to no write that was seen.
    pub fn unused(&self, from: u64, until: u64) -> u64 {
        let used = self.up_to(until).chunk_by(u64::eq).count() as u64;
        until.saturating_sub(from).saturating_sub(used)
    }

    /// The last sample whose count equals `before` plus the writes seen. Returns `Ok(None)` if
    /// every sample counts more than that, as happens while a write is in flight.
    pub fn balance(&self, before: u64, samples: &[Sample]) -> Result<Option<Sample>, Cause> {
        let expected =
            |sample: &Sample| before.saturating_add(self.up_to(sample.read_point).len() as u64);
        // A lower count means that `before` was too high, so a match may be two errors that cancel.
        if samples
            .iter()
            .any(|sample| sample.writes < expected(sample))
        {
            return Err(Cause::UnlistedWrites);
        }
        Ok((samples.iter().copied()).rfind(|sample| sample.writes == expected(sample)))
    }

    /// The count at the last sample's read point, less the writes in flight. It is too high only if
    /// every sample had some in flight. A count that is too low merely fails the next proof.
    pub fn starting_count(&self, samples: &[Sample]) -> Option<u64> {
        let all = self.up_to(samples.last()?.read_point).len();
        let counts = samples
            .iter()
            .map(|sample| sample.writes + (all - self.up_to(sample.read_point).len()) as u64);
        counts.min()
    }
}

/// How a region's files have changed.
pub(super) struct Maintenance<'f> {
    pub before: &'f [File],
    pub after: &'f [File],
    pub has_flushed: bool,
}

impl Maintenance<'_> {
    fn gained(&self) -> impl Iterator<Item = &File> {
        self.after.iter().filter(|file| !self.before.contains(file))
    }

    fn compacted_families(&self) -> Vec<u32> {
        let lost = self.before.iter().filter(|file| !self.after.contains(file));
        let mut families = Vec::from_iter(lost.map(|file| file.family));
        families.sort_unstable();
        families.dedup();
        families
    }

    pub fn is_none(&self) -> bool {
        self.gained().next().is_none() && self.compacted_families().is_empty()
    }

    /// How many ids one flush and one compaction of each family would have used. Any more may be a
    /// bulk load, whose file can have an ordinary name or be compacted away already.
    pub fn explained_ids(&self) -> Result<u64, Cause> {
        if self.gained().any(|file| file.is_bulk_loaded) {
            return Err(Cause::BulkLoad);
        }
        let compacted = self.compacted_families();
        let is_explained = |file: &File| {
            let gained = self.gained().filter(|it| it.family == file.family).count();
            gained <= usize::from(self.has_flushed) + usize::from(compacted.contains(&file.family))
        };
        (self.gained().all(is_explained))
            .then(|| IDS_A_FLUSH * u64::from(self.has_flushed) + compacted.len() as u64)
            .ok_or(Cause::Maintenance)
    }

    /// Whether a new delete marker can have been flushed and then dropped. Only a compaction of all
    /// of a family's files drops markers.
    pub fn may_have_dropped_markers(&self) -> bool {
        let keeps_a_file = |changed: &File| {
            (self.before.iter()).any(|it| it.family == changed.family && self.after.contains(it))
        };
        self.has_flushed && !self.before.iter().chain(self.gained()).all(keeps_a_file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(pairs: &[(u64, u64)]) -> Vec<Sample> {
        let sample = |&(read_point, writes)| Sample { read_point, writes };
        pairs.iter().map(sample).collect()
    }

    #[test]
    fn only_a_count_that_the_seen_writes_meet_exactly_is_a_proof() {
        // Since a count of 10: a batch of two with the id 5, and one write with the id 7.
        let seen = Seen::new(vec![7, 5, 5]);
        let balance = |pairs| {
            (seen.balance(10, &samples(pairs))).map(|sample| sample.map(|it| it.read_point))
        };
        assert_eq!(balance(&[(7, 13)]), Ok(Some(7)));
        assert_eq!(balance(&[(5, 12), (7, 14)]), Ok(Some(5)));
        assert_eq!(balance(&[(5, 13), (7, 14)]), Ok(None));
        assert_eq!(balance(&[(5, 12), (7, 12)]), Err(Cause::UnlistedWrites));
        assert_eq!((seen.unused(4, 7), seen.unused(4, 5)), (1, 0));
        let starting = seen.starting_count(&samples(&[(4, 12), (5, 12), (7, 15)]));
        assert_eq!(starting, Some(13));
    }

    #[test]
    fn files_explain_one_flush_and_one_compaction() {
        let files = |names: &str| Vec::from_iter(names.split_whitespace().map(File::at));
        for (after, has_flushed, explained, may_have_dropped) in [
            ("d/a d/b", false, Ok(0), false),
            ("d/a d/b d/c", true, Ok(3), false),
            ("d/a d/c", true, Ok(4), false),
            ("d/c", false, Ok(1), false),
            ("d/c", true, Ok(4), true),
            ("d/a d/b e/c", true, Ok(3), true),
            ("d/a d/b d/c", false, Err(Cause::Maintenance), false),
            ("d/a d/b d/c d/e", true, Err(Cause::Maintenance), false),
            ("d/a d/b d/c_SeqId_4_", true, Err(Cause::BulkLoad), false),
        ] {
            let it = Maintenance {
                before: &files("d/a d/b"),
                after: &files(after),
                has_flushed,
            };
            assert_eq!(
                (it.explained_ids(), it.may_have_dropped_markers()),
                (explained, may_have_dropped),
                "{after}"
            );
        }
    }
}
