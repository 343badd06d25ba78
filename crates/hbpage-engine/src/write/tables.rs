//! What writing to a set of tables takes: finding the table that has a record's row, and making
//! those that are missing.

use std::collections::{BTreeSet, HashMap};

use hbpage_model::layout::TableSet;
use hbpage_model::raw::{RowWrite, StoredRow};
use hbpage_model::{ErrorKind, Result};
use tokio::sync::Mutex;

use super::{Numbered, Session, Writer};

/// What one job knows of a set's tables.
pub(super) struct Tables {
    first_splits: Vec<Vec<u8>>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// Those that may be written to.
    checked: BTreeSet<u32>,
    /// Those that the job made, and which so have no rows but its own.
    made: BTreeSet<u32>,
}

impl Tables {
    pub fn splitting_the_first_at(splits: &[Vec<u8>]) -> Self {
        Self {
            first_splits: splits.to_vec(),
            known: Mutex::default(),
        }
    }
}

impl Writer<'_> {
    async fn members(self, set: &TableSet) -> Result<Vec<u32>> {
        hbpage_store::members(&*self.table.backend, set).await
    }

    /// Makes one table of the set: like the newest, unless there is none or `splits` are asked for.
    async fn create_member(self, set: &TableSet, tag: u32, splits: &[Vec<u8>]) -> Result<bool> {
        let table = set.table(tag).unwrap_or_default();
        match set
            .newest(&self.members(set).await?)
            .filter(|_| splits.is_empty())
        {
            Some(model) => {
                self.table
                    .backend
                    .admin()?
                    .create_like(&table, &model)
                    .await
            }
            None => {
                self.create_table(&table, &self.layout.write_families(), splits)
                    .await
            }
        }
    }

    /// Makes every shard, or the table of the present period. False if they were all there.
    pub(super) async fn create_set(self, set: &TableSet, splits: &[Vec<u8>]) -> Result<bool> {
        let mut is_new = false;
        for tag in set.first_tags(self.layout.timezone()) {
            is_new |= self.create_member(set, tag, splits).await?;
        }
        Ok(is_new)
    }

    /// Those of these set keys that have a row, each with that row's home key.
    async fn existing(self, keys: BTreeSet<Vec<u8>>) -> Result<HashMap<Vec<u8>, Vec<u8>>> {
        let bare = |key| RowWrite {
            key,
            cells: Vec::new(),
            timestamp: None,
            spares_older: false,
        };
        let (asked, mut found) = (Vec::from_iter(keys.into_iter().map(bare)), HashMap::new());
        let note =
            |_, row: &StoredRow| _ = found.insert(row.key().to_vec(), self.layout.home_key(row));
        match self.read_back(&Vec::from_iter(&asked), &[], note).await {
            // A user who may only write cannot look.
            Err(error) if error.kind() == ErrorKind::Denied => Ok(HashMap::new()),
            read => read.map(|()| found),
        }
    }
}

impl Session<'_> {
    /// Sends each record to the table that has its row already. A writer who chose tables by arrival
    /// may have put that in the period before or after, and it must not get a twin or outlive a delete.
    pub async fn meet_rows(&self, batch: &mut Vec<Numbered>) -> Result<()> {
        let Some(set) = self
            .writer
            .layout
            .table_set()
            .filter(|set| set.is_by_time())
        else {
            return Ok(());
        };
        let (mut older, known) = (
            self.writer.members(set).await?,
            self.tables.known.lock().await,
        );
        older.retain(|tag| !known.made.contains(tag));
        drop(known);
        let neighbors = |key: &[u8]| {
            let home = set.tag_of(key);
            let tags =
                (set.near(home)).filter(|&tag| tag != home && older.binary_search(&tag).is_ok());
            Vec::from_iter(tags.map(|tag| set.moved(key, tag)))
        };
        let beside = self
            .writer
            .existing(
                batch
                    .iter()
                    .flat_map(|it| neighbors(&it.write.key))
                    .collect(),
            )
            .await?;
        if beside.is_empty() {
            return Ok(());
        }
        // Where a cell holds the time, each period may have a row of its own under one key.
        let twins = |key: &[u8]| {
            let is_twin = |it: &Vec<u8>| beside.get(it).is_some_and(|home| home == key);
            Vec::from_iter(neighbors(key).into_iter().filter(is_twin))
        };
        let keys = batch
            .iter()
            .map(|it| &it.write.key)
            .filter(|key| !twins(key).is_empty());
        let at_home = self.writer.existing(keys.cloned().collect()).await?;
        for mut record in std::mem::take(batch) {
            let mut twins = twins(&record.write.key).into_iter();
            if !at_home.contains_key(&record.write.key)
                && let Some(key) = twins.next()
            {
                record.write.key = key;
            }
            for key in twins.filter(|_| record.write.cells.is_empty()) {
                let write = RowWrite {
                    key,
                    ..record.write.clone()
                };
                batch.push(Numbered { write, ..record });
            }
            batch.push(record);
        }
        Ok(())
    }

    /// Checks each table before its first write. With `may_create`, it makes one that a write puts
    /// cells in. Gives the tags of those that are missing.
    pub(super) async fn open_tables(
        &self,
        batch: &[Numbered],
        may_create: bool,
    ) -> Result<BTreeSet<u32>> {
        let (writer, mut missing) = (self.writer, BTreeSet::new());
        let Some(set) = writer.layout.table_set() else {
            return Ok(missing);
        };
        let mut known = self.tables.known.lock().await;
        let tags = BTreeSet::from_iter(batch.iter().map(|it| set.tag_of(&it.write.key)));
        for tag in &tags - &known.checked {
            let members = writer.members(set).await?;
            if !members.contains(&tag) {
                let puts =
                    |it: &Numbered| !it.write.cells.is_empty() && set.tag_of(&it.write.key) == tag;
                if !(may_create && batch.iter().any(puts)) {
                    missing.insert(tag);
                    continue;
                }
                let splits = if members.is_empty() {
                    &self.tables.first_splits[..]
                } else {
                    &[]
                };
                if writer.create_member(set, tag, splits).await? {
                    known.made.insert(tag);
                }
            }
            let table = set.table(tag).unwrap_or_default();
            writer
                .writes
                .check_writable(&table, writer.layout.families())
                .await?;
            known.checked.insert(tag);
        }
        Ok(missing)
    }
}
