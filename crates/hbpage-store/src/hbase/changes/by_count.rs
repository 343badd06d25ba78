//! The default check. It lists a region's new cells, and uses the region's count of writes to prove
//! that none is missing. It assumes nothing about the writers. See [`super::proof`].

use std::time::Duration;

use hbpage_hbase::{Region, RegionLoad};
use tokio::time::sleep;

use super::Proved;
use super::look::Look;
use super::proof::{Maintenance, Sample, Seen};
use super::token::{File, Mark};
use crate::changes::{Cause, Renewal};

/// The least and the most by which the scan for new cells starts before the mark's time. Starting
/// too late only costs a second try, so no clock has to be right.
const LOOK_BACK_MS: std::ops::RangeInclusive<i64> = 1000..=60_000;
/// After a failed proof, take this many more samples, hoping for one with no write in flight.
const MORE_SAMPLES: usize = 8;
const SAMPLE_PAUSE: Duration = Duration::from_millis(2);
/// The pause between the samples of a fresh start. It is longer than most writes take.
const START_PAUSE: Duration = Duration::from_millis(25);
const PROOFS_OWED: u32 = 3;
/// An ordinary write finishes within this time.
const SETTLING_MS: i64 = 2000;

impl Look<'_> {
    /// Lists the rows changed since `mark`. `first` is a sample from this look, taken after `time`.
    pub async fn prove_by_count(
        &self,
        region: &Region,
        mark: &Mark,
        first: Sample,
        time: i64,
    ) -> Result<Proved, Cause> {
        let before = mark.writes.ok_or(Cause::Unchecked)?;
        let (mut samples, mut last) = (vec![first], first);
        for (attempt, look_back) in [mark.look_back, mark.look_back, *LOOK_BACK_MS.end()]
            .into_iter()
            .enumerate()
        {
            for _ in (0..MORE_SAMPLES).filter(|_| attempt > 0) {
                sleep(SAMPLE_PAUSE).await;
                last = self.sample(region).await?;
                samples.push(last);
            }
            if attempt == 1 && last == first {
                continue;
            }
            let ids = mark.read_point.saturating_add(1)..=last.read_point;
            let since = mark.time.saturating_sub(look_back);
            let written = self.written(region, ids, since).await?;
            let Some(sample) = written.seen.balance(before, &samples)? else {
                continue;
            };
            let lateness = mark.time.saturating_sub(written.earliest).saturating_mul(2);
            let mut next = Mark {
                read_point: sample.read_point,
                writes: Some(sample.writes),
                time,
                look_back: (lateness.max(mark.look_back / 10 * 9))
                    .clamp(*LOOK_BACK_MS.start(), *LOOK_BACK_MS.end()),
                proofs_owed: mark.proofs_owed.saturating_sub(1),
                ..mark.clone()
            };
            if written.seen.unused(mark.read_point, sample.read_point) > 0 {
                let load;
                (next.files, load) = (self.files(region).await?, self.load(region).await);
                next.flush_sign = load.ok_or(Cause::Unanswered)?.flush_sign;
                account_for_ids(mark, &next, &written.seen, load)?;
            }
            let keys = written.keys;
            return Ok(Proved { keys, mark: next });
        }
        let files = self.files(region).await?;
        let is_loaded = |file: &File| !mark.files.contains(file) && file.is_bulk_loaded;
        Err(match files.iter().any(is_loaded) {
            true => Cause::BulkLoad,
            false => Cause::UnlistedWrites,
        })
    }

    /// Makes a mark for rows read after this call. Falls back on `idle`, which any write invalidates.
    pub async fn start_counting(&self, region: &Region, idle: Mark) -> Result<Mark, Cause> {
        let Some(load) = self.load(region).await else {
            return Ok(idle);
        };
        let is_quick = self.listing.renewal == Renewal::Quick;
        let may_be_busy = load.memory > 0;
        if is_quick
            && may_be_busy
            && (self.is_cheaper_live(region, load, 0).await || self.selects_few(region).await)
        {
            return Ok(idle);
        }
        // Sample until `calm` samples in a row agree, or until there are `most`.
        let (calm, most) = match is_quick {
            true => (1 + usize::from(may_be_busy), 12),
            false => (8, 24),
        };
        let (files, first) = (self.files(region).await?, self.sample(region).await?);
        let (mut samples, mut last, mut time) = (vec![first], first, idle.time);
        while samples.len() < most
            && samples.iter().rev().take_while(|it| **it == last).count() < calm
        {
            sleep(START_PAUSE).await;
            time = self.clock.now();
            last = self.sample(region).await?;
            samples.push(last);
        }
        let mut seen = Seen::new(Vec::new());
        if last.read_point > first.read_point {
            let ids = first.read_point + 1..=last.read_point;
            let since = idle.time - LOOK_BACK_MS.start();
            seen = self.written(region, ids, since).await?.seen;
        }
        Ok(Mark {
            read_point: last.read_point,
            writes: seen.starting_count(&samples),
            time,
            look_back: *LOOK_BACK_MS.start(),
            files,
            flush_sign: load.flush_sign,
            proofs_owed: PROOFS_OWED,
            settles_at: time + SETTLING_MS,
            ..idle
        })
    }
}

/// Checks that writes, a flush or compactions explain every sequence id. An unexplained one may be a
/// bulk load or batch that was in flight when the count was first taken, which the count cannot reveal.
pub(super) fn account_for_ids(
    before: &Mark,
    after: &Mark,
    seen: &Seen,
    load: Option<RegionLoad>,
) -> Result<(), Cause> {
    let maintenance = maintenance(before, after);
    if maintenance.is_none() && before.proofs_owed == 0 {
        return Ok(());
    }
    let explained = maintenance.explained_ids()?;
    // Bulk-loaded cells get the id of the flush that comes first.
    let has_loaded_cells = load.is_some_and(|load| seen.has(load.flushed));
    (seen.unused(before.read_point, after.read_point) <= explained && !has_loaded_cells)
        .then_some(())
        .ok_or(Cause::Maintenance)
}

pub(super) fn maintenance<'m>(before: &'m Mark, after: &'m Mark) -> Maintenance<'m> {
    Maintenance {
        before: &before.files,
        after: &after.files,
        has_flushed: before.flush_sign != after.flush_sign,
    }
}
