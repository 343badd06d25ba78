//! Where an index or the shared page map may differ from its table: the rows that were written or
//! have expired since its last sync, and the regions that a sync has yet to compare.

use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_store::backend::Selection;
use hbpage_store::changes::{Cause, Changes, Listing};
use hbpage_store::expiry::{self, Expiry};

use super::IndexTable;
use crate::index::format::{self, Clock, DUE, State};

impl IndexTable {
    /// The first so many rows of the schedule on one clock.
    pub async fn scheduled(
        &self,
        state: &State,
        clock: &Clock,
        count: usize,
    ) -> Result<Vec<Expiry>> {
        let prefix = [
            format::prefix(DUE, state.id()),
            format::clock_prefix(&clock.name),
        ]
        .concat();
        let places = KeyRange::new(format::due_time(clock.earliest), None).into();
        let found = self.list(&prefix, &places, false, count).await?.into_iter();
        found
            .map(|(rest, _)| format::expiry(&clock.name, &rest))
            .collect()
    }

    /// The expiries that may have fallen due, and whether those are all or about the first `most`.
    /// `rows` names the indexed table.
    pub async fn due(
        &self,
        state: &State,
        rows: &Selection,
        most: usize,
    ) -> Result<(Vec<Expiry>, bool)> {
        let (mut all, mut is_all) = (Vec::new(), true);
        for clock in &state.clocks {
            let earliest = |count| self.scheduled(state, clock, count);
            let (fallen, is_whole) = expiry::due(&*self.backend, rows, most, earliest).await?;
            all.extend(fallen);
            is_all &= is_whole;
        }
        Ok((all, is_all))
    }

    /// The selected rows that have changed with no write. A sync forgets such a row once it has
    /// mended the entries, so ask this before reading those.
    pub async fn expired(&self, state: &State, rows: &Selection, most: usize) -> Result<Changes> {
        Ok(match self.due(state, rows, most).await? {
            (due, true) => Changes {
                ranges: due.into_iter().map(|expiry| expiry.keys).collect(),
                ..Changes::default()
            },
            (due, _) if due.iter().filter(|it| it.clock == Expiry::ALWAYS).count() >= most => {
                Changes::everything(Cause::ManyUnsettled, Vec::new())
            }
            _ => Changes::everything(Cause::ManyExpired, Vec::new()),
        })
    }

    /// All of the selection that the index may have wrong, given what has `expired`.
    pub async fn lag(
        &self,
        state: &State,
        rows: &Selection,
        listing: Listing<'_>,
        expired: &Changes,
    ) -> Result<Changes> {
        let unproved = state.unproved.iter().map(|it| (it.keys(), it.cause()));
        let mut live = Vec::from_iter(unproved.chain(expired.live.iter().cloned()));
        let known: RangeSet = live.iter().map(|(keys, _)| keys.clone()).collect();
        let others = Selection {
            ranges: rows.ranges.minus(&known).into(),
            ..rows.clone()
        };
        let changes = self
            .backend
            .change_log()
            .changes(&others, &state.token, listing)
            .await?;
        live.extend(changes.live);
        let within = |(keys, cause): (KeyRange, _)| Some((rows.ranges.hull_within(&keys)?, cause));
        let all = RangeSet::union_of(&[changes.ranges, known, expired.ranges.clone()]);
        Ok(Changes {
            ranges: all.intersect(&rows.ranges),
            live: live.into_iter().filter_map(within).collect(),
            token: Vec::new(),
        })
    }
}
