//! Decides whether the writes that a scan saw are all that a region took. No I/O.
//!
//! A region numbers each batch with a sequence id, and counts each mutation as it begins. Ids tell
//! which cells are new. They cannot tell whether those are all, since a batch's one id may stand for
//! a fresh row and a back-dated one; the count can. Flushes, compactions and bulk loads take ids too.

use super::token::File;
use crate::changes::Cause;

/// A flush takes an id for itself, and one each for its start and its end in the log.
const IDS_A_FLUSH: u64 = 3;

/// A region's read point, and its count of writes a moment later. The count takes in every write up
/// to the read point, and any that are under way.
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

    /// How many ids after `from` and up to `until` no write has.
    pub fn unused(&self, from: u64, until: u64) -> u64 {
        let used = self.up_to(until).chunk_by(u64::eq).count() as u64;
        until.saturating_sub(from).saturating_sub(used)
    }

    /// The last sample at which these writes are all that was counted since there were `before`.
    /// `Ok(None)` if some are missing at every sample, as they are while a write is under way.
    pub fn balance(&self, before: u64, samples: &[Sample]) -> Result<Option<Sample>, Cause> {
        let expected =
            |sample: &Sample| before.saturating_add(self.up_to(sample.read_point).len() as u64);
        // Then `before` was too high, and any balance may be two errors that cancel.
        if samples
            .iter()
            .any(|sample| sample.writes < expected(sample))
        {
            return Err(Cause::UnlistedWrites);
        }
        Ok((samples.iter().copied()).rfind(|sample| sample.writes == expected(sample)))
    }

    /// The count up to the last sample's read point, without the writes then under way. It is too
    /// high only if there were some at every sample. One that is too low merely fails the next proof.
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

    /// How many unused ids one flush, and one compaction of each family, account for. Anything more
    /// might be a bulk load: its file may have a plain name, or have been compacted already.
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
