//! Brings an index up to date.
//!
//! Listed changes are taken in at once. A region whose changes cannot be listed is noted in the
//! state as *unproved*, so that queries read it live, and is then compared in steps. Changes are
//! taken in again between the steps, so a long comparison holds up no other region.

use hbpage_model::Result;
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_store::changes::{Cause, Changes, Renewal};

use super::entries::Comparison;
use super::job::Job;
use super::lease::now;
use super::schedule::Obsolete;
use crate::index::format::{self, Check, FORMAT, Order, State, Unproved};

/// The most rows of unproved regions that are compared between two looks for changes.
pub(crate) const ROWS_A_STEP: u64 = 100_000;
/// Under `--max-rate`, a step takes about this many seconds.
const SECONDS_A_STEP: u64 = 2;

impl Job<'_> {
    /// A follower takes one step, and leaves the rest to its next rounds. Any other sync compares
    /// once what it finds unproved at first, since a region may be so again at every look.
    pub async fn sync(&mut self, renewal: Renewal) -> Result<()> {
        let at = now(self.table).await?;
        while self.take_in_changes(renewal).await? && renewal != Renewal::Following {}
        let mut left = self.lease.state().await.unproved_keys();
        let is_whole = left.is_all();
        while let Some(start) = self.lease.state().await.longest_unproved(&left) {
            let mut step = left.intersect(&KeyRange::new(start, None).into());
            // In the order of a salted table, one bucket's rows lie among those of all the others.
            let limit = match (&self.order, Plan::has_buckets(self.layout)) {
                (Order::Pages, true) => {
                    step = left.clone();
                    u64::MAX
                }
                _ => ROWS_A_STEP.min((self.max_rate()).saturating_mul(SECONDS_A_STEP)),
            };
            let refresh = self.refresh(&step, limit, Comparison::Changed, Obsolete::new());
            let compared = step.intersect(&KeyRange::new([], refresh.await?).into());
            left = left.minus(&compared);
            let prove = |state: &mut State| {
                state.prove(&compared);
                state.forget_checks_in(&compared);
                if is_whole && left.is_empty() {
                    state.checks = Check::of_all(at);
                }
            };
            self.lease.update(prove).await?;
            if renewal == Renewal::Following || left.is_empty() {
                break;
            }
            self.take_in_changes(renewal).await?;
        }
        Ok(())
    }

    /// Has everything compared again if it was made under another release or another `strict`.
    pub async fn upgrade(&self) -> Result<()> {
        let (before, strict_fields) = (
            self.lease.state().await,
            self.order.strict_fields(self.layout),
        );
        if before.made_by < FORMAT || before.strict_fields != strict_fields {
            let doubt = |state: &mut State| {
                state.doubt(Unproved::new(
                    &KeyRange::all(),
                    Cause::Unchecked,
                    before.synced,
                ));
                (state.made_by, state.lacks_ambiguous_keys) = (FORMAT, true);
                state.strict_fields.clone_from(&strict_fields);
                // A new token comes before the comparison anyway.
                state.token.clear();
            };
            self.lease.update(doubt).await?;
        }
        Ok(())
    }

    /// The new token is issued before the changed rows are read, and stored after they are written.
    /// Gives whether it removed expired rows and more are due.
    async fn take_in_changes(&mut self, renewal: Renewal) -> Result<bool> {
        let (at, before) = (now(self.table).await?, self.lease.state().await);
        let (rows, listing) = (self.rows(RangeSet::all()), self.listing(renewal));
        let (due, is_all_due) = self.table.due(&before, &rows, listing.most_keys).await?;
        let changes = self
            .table
            .backend
            .change_log()
            .changes(&rows, &before.token, listing);
        let Changes {
            ranges,
            live,
            token,
        } = changes.await?;
        self.note_live(&live);

        let unproved = live.iter().map(|(keys, _)| keys.clone()).collect();
        let expired = due.iter().map(|expiry| expiry.keys.clone()).collect();
        let (keys, changed) = (ranges.minus(&unproved).union(&expired), self.report.changed);
        if !keys.is_empty() {
            let obsolete = due.iter().map(format::due_key).collect();
            (self.refresh(&keys, u64::MAX, Comparison::Changed, obsolete)).await?;
        }
        let clocks = self.wound_clocks().await?;
        let advance = |state: &mut State| {
            state.clocks.clone_from(&clocks);
            for (keys, cause) in &live {
                state.doubt(Unproved::new(keys, *cause, before.synced));
            }
            state.forget_checks_at(&keys);
            (state.token, state.synced) = (token.clone(), at);
        };
        self.lease.update(advance).await?;
        Ok(!is_all_due && self.report.changed > changed)
    }

    /// Makes the index agree with about `limit` of these rows. Gives the key at which it stopped.
    pub async fn refresh(
        &mut self,
        keys: &RangeSet,
        mut limit: u64,
        comparison: Comparison,
        mut obsolete: Obsolete,
    ) -> Result<Option<Vec<u8>>> {
        let mut reached = None;
        if self.needs_survey() {
            reached = self.schedule(keys, limit, &mut obsolete).await?;
            limit = u64::MAX;
        }
        let keys = keys.intersect(&KeyRange::new([], reached.clone()).into());
        if self.has_entries() {
            reached = self.compare(&keys, limit, comparison).await?.or(reached);
        } else {
            self.report.changed += self.recount(&self.places_of(&keys), &[]).await?.len() as u64;
        }
        self.unschedule(obsolete).await?;
        Ok(reached)
    }
}
