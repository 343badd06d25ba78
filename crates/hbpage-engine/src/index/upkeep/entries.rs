//! Compares an index's entries with the table's rows, and writes what differs.
//!
//! Each batch is first written to the journal, and the state marked as mid-batch. Whoever finds it
//! so reads the journalled rows again and writes all their entries, so a batch may be written in
//! any order and stopped at any point.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use hbpage_model::plan::{Plan, Sort};
use hbpage_model::raw::{KeyRange, Projection, RangeSet};
use hbpage_model::{Error, ErrorKind, Result, escape_bytes};
use prost::Message;

use super::job::Job;
use super::scan::Scan;
use crate::index::format::{
    ENTRY, JOURNAL, Journal, JournalRow, NOTE, Order, Phase, State, decode,
};
use crate::index::table::value_of;

const BATCH_ROWS: usize = 8000;
/// The journal is one cell, and some clusters take none over 1 MiB.
const BATCH_BYTES: usize = 768 << 10;
/// A slow build saves its progress this often.
const BATCH_TIME: Duration = Duration::from_secs(2);
/// HBase's limit on a row key, less room for the index table's prefixes.
const MAX_KEY_BYTES: usize = 32_760;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    /// Trusts the notes, and writes the entries of rows that differ from theirs.
    Changed,
    /// Also looks whether the entries are there, and counts what no sync would have found.
    Find,
    /// The same, and writes what differs.
    Mend,
}

/// What one row's entry should be, and what the index may hold for it.
struct Change {
    key: Vec<u8>,
    wanted: Option<Vec<u8>>,
    old: Vec<Vec<u8>>,
}

impl Change {
    fn entries(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.wanted.iter().chain(&self.old)
    }

    fn agrees(&self) -> bool {
        self.wanted.iter().eq(&self.old)
    }
}

impl Job<'_> {
    fn scan_rows(&self, keys: &RangeSet) -> Result<(Scan, Sort)> {
        let on = match &self.order {
            Order::Values(index) => &index.on[..],
            _ => &[],
        };
        let plan = Plan::of_keys(self.layout, keys.clone())?;
        let projection = plan.projection_of(on.iter().map(|(field, _)| *field));
        Ok((
            self.scan(plan, projection)?,
            Sort::of_index(self.layout, on),
        ))
    }

    /// Walks rows and notes side by side. Gives the key at which it stopped after `limit` rows.
    pub async fn compare(
        &mut self,
        keys: &RangeSet,
        limit: u64,
        comparison: Comparison,
    ) -> Result<Option<Vec<u8>>> {
        let (mut rows, sort) = self.scan_rows(keys)?;
        let mut notes = self.scan_own(NOTE, keys, Projection::All)?;
        let prefix_length = self.prefix(NOTE).len();
        let (mut batch, mut bytes, mut begun, mut left) = (Vec::new(), 0, Instant::now(), limit);
        let reached = loop {
            let row_key = rows.peek().await?.map(|row| row.key());
            let note_key = notes.peek().await?.map(|note| &note.key()[prefix_length..]);
            let least = row_key.into_iter().chain(note_key).min();
            let Some(key) = least.map(<[u8]>::to_vec) else {
                break None;
            };
            if left == 0 {
                break Some(key);
            } else if key.len() > MAX_KEY_BYTES {
                let start = escape_bytes(&key[..40]);
                let why = format!(
                    "the key that starts with {start} is too long to index: the limit is 32,760 bytes"
                );
                return Err(Error::new(ErrorKind::Record, why));
            }
            let (has_row, has_note) = (row_key == Some(&key), note_key == Some(&key));
            if has_row {
                self.vet_key(&key).await?;
            }
            let row = has_row.then(|| rows.advance()).flatten();
            let note = has_note.then(|| notes.advance()).flatten();
            let change = Change {
                wanted: row.map(|row| self.placer.entry(&sort, &row)),
                old: Vec::from_iter(note.map(|note| value_of(&note).to_vec())),
                key,
            };
            if comparison != Comparison::Changed || !change.agrees() {
                bytes += change.key.len() + change.entries().map(Vec::len).sum::<usize>();
                batch.push(change);
            }
            if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES || begun.elapsed() >= BATCH_TIME {
                self.settle(std::mem::take(&mut batch), comparison).await?;
                (bytes, begun) = (0, Instant::now());
            }
            left -= 1;
            self.pace(1).await;
        };
        self.settle(batch, comparison).await?;
        Ok(reached)
    }

    async fn settle(&mut self, mut batch: Vec<Change>, comparison: Comparison) -> Result<()> {
        if comparison == Comparison::Changed {
            return self.write(batch, true).await;
        }
        let noted: Vec<_> = batch.iter().flat_map(|change| &change.old).collect();
        let present = HashMap::<_, _>::from_iter(self.table.get(&self.prefix(ENTRY), noted).await?);
        let is_present = |it: &Change| it.old.iter().all(|old| present.get(old) == Some(&it.key));
        batch.retain(|change| !change.agrees() || !is_present(change));
        if batch.is_empty() {
            return Ok(());
        }
        // A row that was written since the sync differs for no fault of the index.
        let keys = RangeSet::from_iter(batch.iter().map(|it| KeyRange::point(&it.key)));
        let hull = keys.hull_within(&KeyRange::all()).into_iter().collect();
        let changed = self.lagging(hull).await?;
        let is_fault = |change: &&Change| !is_present(change) || !changed.contains(&change.key);
        self.report.differences += batch.iter().filter(is_fault).count() as u64;
        match comparison {
            Comparison::Mend => self.write(batch, false).await,
            _ => Ok(()),
        }
    }

    /// Finds the entries that no note names.
    pub async fn find_orphans(&mut self, mends: bool) -> Result<()> {
        let mut entries = self.scan_own(ENTRY, &RangeSet::all(), Projection::All)?;
        let prefix_length = self.prefix(ENTRY).len();
        while entries.peek().await?.is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < BATCH_ROWS
                && bytes < BATCH_BYTES
                && entries.peek().await?.is_some()
                && let Some(entry) = entries.advance()
            {
                bytes += entry.size();
                let place = entry.key()[prefix_length..].to_vec();
                batch.push((place, value_of(&entry).to_vec()));
                self.pace(1).await;
            }
            let keys: Vec<_> = batch.iter().map(|(_, key)| key).collect();
            let notes = HashMap::<_, _>::from_iter(self.table.get(&self.prefix(NOTE), keys).await?);
            batch.retain(|(entry, key)| notes.get(key) != Some(entry));
            self.report.differences += batch.len() as u64;
            if mends {
                let orphans = batch.into_iter().map(|(entry, key)| JournalRow {
                    key,
                    entries: vec![entry],
                });
                self.rewrite(orphans.collect()).await?;
            }
        }
        Ok(())
    }

    /// Completes the batch of a holder that died, or that may yet wake.
    pub async fn finish_journal(&mut self) -> Result<()> {
        let Journal { rows } = decode(&self.table.value(&self.prefix(JOURNAL)).await?)?;
        self.rewrite(rows).await?;
        self.delete_unused_blocks().await
    }

    /// Gives these rows the entries that they should have now, and removes any others.
    async fn rewrite(&mut self, rows: Vec<JournalRow>) -> Result<()> {
        let mut old = BTreeMap::<_, BTreeSet<_>>::new();
        for JournalRow { key, entries } in rows {
            old.entry(key).or_default().extend(entries);
        }
        let keys: Vec<_> = old.keys().collect();
        for (key, entry) in self.table.get(&self.prefix(NOTE), keys).await? {
            old.entry(key).or_default().insert(entry);
        }
        let (mut rows, sort) =
            self.scan_rows(&old.keys().map(|key| KeyRange::point(key)).collect())?;
        let mut wanted = HashMap::new();
        while rows.peek().await?.is_some() {
            let row = rows.advance();
            wanted.extend(row.map(|row| (row.key().to_vec(), self.placer.entry(&sort, &row))));
        }
        let change = |(key, old): (Vec<u8>, BTreeSet<_>)| Change {
            wanted: wanted.remove(&key),
            old: old.into_iter().collect(),
            key,
        };
        self.write(old.into_iter().map(change).collect(), false)
            .await
    }

    /// If the `old` entries are known to be there, the bookmarks' counts are adjusted. Otherwise the
    /// stretches are counted again.
    async fn write(&mut self, batch: Vec<Change>, old_exist: bool) -> Result<()> {
        let Some(first) = batch.first().map(|change| change.key.clone()) else {
            return Ok(());
        };
        let rows = batch.iter().map(|change| JournalRow {
            key: change.key.clone(),
            entries: change.entries().cloned().collect(),
        });
        let rows = rows.collect();
        let journal = (self.prefix(JOURNAL), Some(Journal { rows }.encode_to_vec()));
        let before = self.lease.state().await;
        self.lease.write(vec![journal]).await?;
        let is_filling = before.phase() == Phase::Filling;
        let begin = |state: &mut State| {
            (state.is_mid_batch, state.batches) = (true, before.batches + 1);
            if is_filling && old_exist {
                (state.cursor, state.entries) =
                    (first.clone(), before.entries + batch.len() as u64);
            }
        };
        self.lease.update(begin).await?;

        let (notes, entries) = (self.prefix(NOTE), self.prefix(ENTRY));
        let (mut writes, mut deltas) = (Vec::new(), Vec::new());
        self.report.changed += batch.len() as u64;
        for Change { key, wanted, old } in batch {
            for entry in old
                .into_iter()
                .filter(|entry| Some(entry) != wanted.as_ref())
            {
                writes.push(([&entries[..], &entry].concat(), None));
                deltas.push((entry, -1));
            }
            if let Some(entry) = &wanted {
                writes.push(([&entries[..], entry].concat(), Some(key.clone())));
                deltas.push((entry.clone(), 1));
            }
            writes.push(([&notes[..], &key].concat(), wanted));
        }
        self.lease.write(writes).await?;
        if is_filling {
            return Ok(());
        }
        deltas.sort();
        if old_exist {
            self.recount(&RangeSet::none(), &deltas).await?;
        } else {
            let touched = deltas.iter().map(|(entry, _)| KeyRange::point(entry));
            self.recount(&touched.collect(), &[]).await?;
        }
        Ok(())
    }
}
