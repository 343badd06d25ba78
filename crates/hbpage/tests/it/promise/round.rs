//! One round's table, the model of it, and the other writer that changes both.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use hbpage_testbed::Delete;
use jiff::{SignedDuration, Timestamp};

use super::world::{Record, Shape, pick};
use crate::rig::{Rig, Where};

/// How old the cells of [`Rig::seed`] are on HBase.
const SEED_AGE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Rows that all come in the first read.
    Small,
    /// Enough for a sweep to cut pieces and read them side by side.
    Cut,
    /// Enough for a jump to skip rows on the server.
    Skipped,
}

pub struct Round {
    pub rig: Rig,
    pub shape: Shape,
    pub is_mob: bool,
    /// The live rows, in order.
    pub model: BTreeMap<(Vec<u8>, u8), Record>,
    /// Instants at which nothing was written. Changes come after the last.
    pub era_ends: Vec<Timestamp>,
}

impl Round {
    pub async fn new(
        place: Where,
        shape: Shape,
        scale: Scale,
        is_mob: bool,
        rng: &mut Rng,
    ) -> Self {
        let mut records: Vec<_> = (0..rng.usize(80..240))
            .map(|_| shape.random_record(rng))
            .collect();
        records.extend(match scale {
            Scale::Small => Vec::new(),
            Scale::Cut => shape.history(rng.usize(5000..7000), rng.usize(1..5), rng),
            Scale::Skipped => shape.history(90_000, 1, rng),
        });
        let splits: BTreeSet<Vec<u8>> = (0..rng.usize(..if scale == Scale::Small { 5 } else { 3 }))
            .map(|_| {
                let key = &records[rng.usize(..records.len())].key;
                key.iter().copied().take(rng.usize(1..20)).collect()
            })
            .collect();
        let rig = match shape.table_names() {
            Some((placeholder, parts)) => {
                Rig::set(place, &Vec::from_iter(&splits), placeholder, &parts).await
            }
            None => Rig::new(place, &Vec::from_iter(&splits)).await,
        };
        if let Some(java) = rig.java.as_ref().filter(|_| is_mob) {
            java.remove();
            let family = format!("d IS_MOB=true MOB_THRESHOLD={}", pick(rng, &[0, 4]));
            java.create_split(&[&family, "e"], &splits);
        }
        let in_some_era = |record: Record| {
            let era = rng.usize(..2);
            (record.order.clone(), Record { era, ..record })
        };
        let mut round = Self {
            rig,
            shape,
            is_mob,
            model: records.into_iter().map(in_some_era).collect(),
            era_ends: Vec::new(),
        };
        round.seed_era(0).await;
        round.seed_era(1).await;
        // Only a scan of flushed files can pass old cells unread.
        if rng.bool() {
            round.flush();
            round.purge(rng).await;
        } else {
            round.purge(rng).await;
            round.flush();
        }
        round
    }

    /// Each table that holds some of the records, with `what` of those.
    fn by_table<'r, T>(
        &self,
        records: impl IntoIterator<Item = &'r Record>,
        what: impl Fn(&Record) -> T,
    ) -> Vec<(&Rig, Vec<T>)> {
        let mut tables = Vec::from_iter(self.rig.tables().iter().map(|rig| (rig, Vec::new())));
        for record in records {
            tables[record.table].1.push(what(record));
        }
        tables.retain(|(_, own)| !own.is_empty());
        tables
    }

    async fn seed_era(&mut self, era: usize) {
        let records = self.model.values().filter(|record| record.era == era);
        for (rig, writes) in self.by_table(records, Record::write) {
            rig.seed(&writes).await;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
        let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap();
        let is_aged = self.rig.java.is_some();
        self.era_ends
            .push(if is_aged { now - SEED_AGE } else { now });
        tokio::time::sleep(Duration::from_millis(2)).await;
    }

    /// Deletes some runs of rows, at the ends too, and single rows throughout.
    async fn purge(&mut self, rng: &mut Rng) {
        let rows = self.model.len();
        let runs: Vec<_> = (0..rng.usize(1..3))
            .map(|_| {
                let length = rng.usize(..rows / 8);
                let middle = rng.usize(..rows - length);
                let start = pick(rng, &[0, middle, rows - length]);
                start..start + length
            })
            .collect();
        let (mut places, mut doomed) = (0.., Vec::new());
        self.model.retain(|_, record| {
            let place = places.next().unwrap();
            let is_doomed = runs.iter().any(|run| run.contains(&place)) || rng.u8(..20) == 0;
            doomed.extend(is_doomed.then(|| record.clone()));
            !is_doomed
        });
        // As old as the cells, so that no page map takes the markers for changes.
        let then = self.era_ends[1].as_millisecond();
        for (rig, keys) in self.by_table(&doomed, |record| record.key.clone()) {
            match &rig.java {
                Some(java) => java.delete(&Vec::from_iter(
                    keys.iter().map(|key| Delete::row(key).at(then)),
                )),
                None => rig.delete(&keys).await,
            }
        }
    }

    pub fn flush(&self) {
        let tables = self.rig.tables().iter();
        tables
            .flat_map(|rig| &rig.java)
            .for_each(|java| java.flush());
    }

    pub fn some_record(&self, rng: &mut Rng) -> &Record {
        let place = rng.usize(..self.model.len());
        self.model.values().nth(place).unwrap()
    }

    /// New rows, overwritten cells and deleted rows.
    pub async fn change(&mut self, rng: &mut Rng) {
        let mut puts = BTreeMap::new();
        for _ in 0..rng.usize(1..6) {
            let record = if rng.bool() {
                self.shape.random_record(rng)
            } else {
                self.some_record(rng).clone().with_new_cells(rng)
            };
            let era = self.era_ends.len();
            puts.insert(record.order.clone(), Record { era, ..record });
        }
        for (rig, writes) in self.by_table(puts.values(), Record::write) {
            rig.put(&writes).await;
        }
        self.model.extend(puts);
        let mut doomed = Vec::new();
        for _ in 0..rng.usize(1..4) {
            let order = self.some_record(rng).order.clone();
            doomed.extend(self.model.remove(&order));
        }
        for (rig, keys) in self.by_table(&doomed, |record| record.key.clone()) {
            rig.delete(&keys).await;
        }
    }
}
