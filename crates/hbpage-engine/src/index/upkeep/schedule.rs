//! Keeps an index's rows in the order in which they can change with no write.
//! See [`hbpage_store::expiry`].
//!
//! A row's new place in the schedule is written before its entry, and its old one is removed after.
//! So wherever the work stops, the schedule has too much and never too little.

use std::collections::{BTreeMap, BTreeSet};

use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, RangeSet, successor};
use hbpage_store::backend::{Read, Selection};
use hbpage_store::expiry::Expiry;
use prost::Message;

use super::job::{Job, delete_all};
use crate::index::format::{self, Clock, DUE, DUE_NOTE, DueNote, decode};

const ROWS_A_SURVEY: usize = 8192;

/// Places in the schedule to remove once their rows have been compared.
pub(crate) type Obsolete = BTreeSet<Vec<u8>>;

impl Job<'_> {
    /// Surveys about `limit` of these rows, and schedules them. Gives the key at which it stopped.
    pub async fn schedule(
        &mut self,
        keys: &RangeSet,
        limit: u64,
        obsolete: &mut Obsolete,
    ) -> Result<Option<Vec<u8>>> {
        let (selection, mut rows) = (self.rows(keys.clone()), 0);
        let mut rest = keys.hull_within(&KeyRange::all());
        while let Some(window) = rest.take_if(|_| rows < limit) {
            let left = usize::try_from(limit - rows).unwrap_or(usize::MAX);
            let read = Read {
                limit: left.min(ROWS_A_SURVEY).min(self.rows_a_step()),
                ..Read::of_keys(window.clone())
            };
            let log = self.table.backend.change_log();
            let found = log.survey(&selection, &read, 1).await?;
            self.pace(found.rows).await;
            let end = found
                .rest
                .map_or(window.end.clone(), |rest| Some(rest.start));
            let mut surveyed = KeyRange::new(window.start.clone(), end);
            let noted =
                (self.reschedule(&selection, &mut surveyed, found.expiries, obsolete)).await?;
            rows += found.rows.max(noted) as u64;
            rest = (window.beyond(&surveyed, false)).and_then(|rest| keys.hull_within(&rest));
        }
        Ok(rest.map(|rest| rest.start))
    }

    /// Makes the schedule of the rows in `surveyed` agree with `found`. If too many of them have gone,
    /// it shortens that range. Gives how many were in the schedule.
    async fn reschedule(
        &self,
        selection: &Selection,
        surveyed: &mut KeyRange,
        found: Vec<Expiry>,
        obsolete: &mut Obsolete,
    ) -> Result<usize> {
        let mut clocks = self.lease.state().await.clocks;
        if clocks.is_empty() && found.is_empty() {
            return Ok(0);
        }
        let (due, notes) = (self.prefix(DUE), self.prefix(DUE_NOTE));
        let keys = selection.ranges.intersect(&surveyed.clone().into());
        let noted = (self.table.list(&notes, &keys, false, 2 * ROWS_A_SURVEY)).await?;
        if let Some((last, _)) = noted.last().filter(|_| noted.len() == 2 * ROWS_A_SURVEY) {
            surveyed.end = Some(successor(last));
        }
        let count = noted.len();

        // For each row: its places as they are noted, and as they should be.
        let mut rows = BTreeMap::<Vec<u8>, [DueNote; 2]>::new();
        for (key, note) in noted {
            rows.entry(key).or_default()[0] = decode(&note)?;
        }
        for expiry in found
            .into_iter()
            .filter(|it| surveyed.contains(&it.witness))
        {
            obsolete.remove(&format::due_key(&expiry));
            match clocks.iter_mut().find(|clock| clock.name == expiry.clock) {
                Some(clock) => clock.earliest = clock.earliest.min(expiry.at),
                None => clocks.push(Clock {
                    name: expiry.clock.clone(),
                    earliest: expiry.at,
                }),
            }
            let place = format::due_place(&expiry);
            rows.entry(expiry.witness).or_default()[1]
                .places
                .push(place);
        }
        let (mut added, mut renoted) = (Vec::new(), Vec::new());
        for (key, [old, new]) in rows.into_iter().filter(|(_, [old, new])| old != new) {
            let gone = old.places.iter().filter(|it| !new.places.contains(it));
            obsolete.extend(gone.map(|place| [place, &key[..]].concat()));
            let places = new.places.iter();
            added.extend(places.map(|place| ([&due, place, &key[..]].concat(), Some(Vec::new()))));
            let note = (!new.places.is_empty()).then(|| new.encode_to_vec());
            renoted.push(([&notes, &key[..]].concat(), note));
        }
        if !renoted.is_empty() {
            (self.lease.update(|state| state.clocks = clocks.clone())).await?;
            self.lease.write(added).await?;
            self.lease.write(renoted).await?;
        }
        Ok(count)
    }

    pub async fn unschedule(&self, obsolete: Obsolete) -> Result<()> {
        let prefix = self.prefix(DUE);
        for places in Vec::from_iter(obsolete).chunks(ROWS_A_SURVEY) {
            let removals = places.iter().map(|it| ([&prefix, &it[..]].concat(), None));
            self.lease.update(|_| {}).await?;
            self.lease.write(removals.collect()).await?;
        }
        Ok(())
    }

    /// The schedule's clocks, each starting at its first row.
    pub async fn wound_clocks(&self) -> Result<Vec<Clock>> {
        let state = self.lease.state().await;
        let mut clocks = Vec::new();
        for clock in &state.clocks {
            let first = self.table.scheduled(&state, clock, 1).await?.pop();
            clocks.push(Clock {
                earliest: first.map_or(i64::MAX, |first| first.at),
                ..clock.clone()
            });
        }
        Ok(clocks)
    }

    /// Removes the places that no note names, which work that was stopped can leave.
    pub async fn unschedule_orphans(&self) -> Result<()> {
        self.lease.update(|_| {}).await?;
        let orphans = |places: Vec<Vec<u8>>| async move {
            let parts = Vec::from_iter(places.iter().filter_map(|it| format::split_due_key(it)));
            let keys = Vec::from_iter(parts.iter().map(|(_, key)| key.to_vec()));
            let mut named = BTreeSet::new();
            for (key, note) in self.table.get(&self.prefix(DUE_NOTE), &keys).await? {
                let DueNote { places } = decode(&note)?;
                named.extend(places.iter().map(|place| [place, &key[..]].concat()));
            }
            Ok(places
                .into_iter()
                .filter(|it| !named.contains(it))
                .collect())
        };
        delete_all(self.table, self.lease, &self.prefix(DUE), orphans).await
    }
}
