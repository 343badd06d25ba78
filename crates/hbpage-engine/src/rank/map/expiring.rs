//! Marks the segments of a map in which rows may have changed with no write.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::raw::RangeSet;
use hbpage_store::expiry::{Expiry, due};

use super::PageMap;
use crate::scan::{Found, Source};

impl PageMap {
    /// Takes in the survey of rows that were just counted, in place of earlier ones.
    pub(super) fn note_survey(&mut self, source: &Source, found: Found) {
        if self.expiries.0.is_empty() && found.expiries.0.is_empty() {
            return;
        }
        let expiries = Arc::make_mut(&mut self.expiries);
        (expiries.0).retain(|it| {
            !found
                .surveyed
                .covers(&source.plan.layout.read_keys(&it.keys))
        });
        expiries.extend(found.expiries.0);
    }

    /// Takes over the expiries that may concern a loan.
    pub(super) fn borrow_expiries(&mut self, source: &Source, lender: &PageMap) {
        let own = &self.selected.keys;
        let concerns = |it: &&Expiry| {
            !own.overlapping(&source.plan.layout.read_keys(&it.keys))
                .is_empty()
        };
        let lent = Vec::from_iter(lender.expiries.0.iter().filter(concerns).cloned());
        Arc::make_mut(&mut self.expiries).extend(lent);
    }

    /// The keys of the expiries that have fallen due, which the map then forgets.
    pub(super) async fn take_expired(&mut self, source: &Source) -> Result<RangeSet> {
        let mut by_clock = BTreeMap::<_, Vec<_>>::new();
        for expiry in &self.expiries.0 {
            by_clock.entry(&expiry.clock).or_default().push(expiry);
        }
        let (mut keys, mut last_due) = (Vec::new(), BTreeMap::new());
        for (clock, all) in by_clock {
            let earliest = |count: usize| {
                let mut first = all.clone();
                if count < first.len() {
                    first.select_nth_unstable_by_key(count, |it| it.at);
                    first.truncate(count);
                }
                first.sort_unstable_by_key(|it| it.at);
                ready(Ok(first.into_iter().cloned().collect()))
            };
            let (backend, selection) = (&*source.backend, &source.selections[0]);
            let (fallen, _) = due(backend, selection, usize::MAX / 4, earliest).await?;
            keys.extend(
                fallen
                    .iter()
                    .map(|it| source.plan.layout.read_keys(&it.keys)),
            );
            last_due.extend(fallen.last().map(|last| (clock.clone(), last.at)));
        }
        if !last_due.is_empty() {
            let is_later = |it: &Expiry| last_due.get(&it.clock).is_none_or(|at| it.at > *at);
            Arc::make_mut(&mut self.expiries).0.retain(is_later);
        }
        Ok(keys.into_iter().collect())
    }
}
