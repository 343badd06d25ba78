//! Turns records into row writes, sends them to a store, and sees that they take effect. `load`,
//! `put`, `delete` and `update` share this.

mod batch;
mod decimal_mark;
pub mod delete;
mod extras;
mod habit;
mod ineffective;
mod matches;
pub mod names;
mod object;
mod read_back;
mod session;
mod spelling;
mod suspects;
mod tables;
pub mod update;

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::Serialize;

use crate::StoredTable;
use hbpage_model::raw::Stamps;
use hbpage_model::{Error, ErrorKind, Layout, Result};
use hbpage_store::VERSIONS;
use hbpage_store::backend::ALL_VERSIONS;
use hbpage_store::write::{WriteLimits, Writes};

pub use batch::{Numbered, WriteBatch};
pub use decimal_mark::DecimalMark;
pub use extras::Extras;
pub use ineffective::Naming;
pub(crate) use matches::{Matches, check_query};
pub use names::{Names, Parsed, RecordRules};
pub use object::encode_object;
pub(crate) use session::Session;
pub use spelling::{StoredKey, has_loose_key, stored_keys, unpad_cells};

/// What a record does to its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Put,
    /// A put that also deletes the fields that the record does not mention.
    Replace,
    Delete,
}

/// The longest record, in bytes of UTF-8.
pub const MAX_RECORD: usize = 16 << 20;

/// Makes and changes one table.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub table: &'a StoredTable,
    pub layout: &'a Layout,
    writes: &'a dyn Writes,
}

impl<'a> Writer<'a> {
    /// Fails if the store can only be read.
    pub fn new(table: &'a StoredTable) -> Result<Self> {
        Ok(Self {
            table,
            layout: &table.layout,
            writes: table.backend.writes()?,
        })
    }

    /// Returns false if the table was there already.
    pub async fn create(self, splits: &[Vec<u8>]) -> Result<bool> {
        let (layout, families) = (self.layout, self.layout.write_families());
        match layout.table_set() {
            Some(set) => self.create_set(set, splits).await,
            None => self.create_table(layout.table(), &families, splits).await,
        }
    }

    /// Begins to write to a table that was missing, and tells whether this made it. A set's tables
    /// are made as writes need them.
    pub async fn create_and_begin(
        self,
        families: &[Bytes],
        splits: &[Vec<u8>],
    ) -> Result<(Session<'a>, bool)> {
        match self.layout.is_set()
            || self
                .create_table(self.layout.table(), families, splits)
                .await?
        {
            true => Ok((self.begin_in_new_table(splits), true)),
            false => Ok((self.begin().await?, false)),
        }
    }

    async fn create_table(
        self,
        table: &str,
        families: &[Bytes],
        splits: &[Vec<u8>],
    ) -> Result<bool> {
        if splits.iter().any(Vec::is_empty) {
            return Err(Error::request(
                "a split key cannot be empty: the first region starts there anyway",
            ));
        }
        let splits = Vec::from_iter(BTreeSet::from_iter(splits.iter().cloned()));
        let versions =
            (self.layout.cell_rows()).map(|cells| if cells.versions { ALL_VERSIONS } else { 1 });
        let settings = Vec::from_iter(versions.map(|versions| (VERSIONS, versions.to_string())));
        let admin = self.table.backend.admin()?;
        admin.create(table, families, &splits, &settings).await
    }

    /// The store's time as a cell's timestamp: the last of the present millisecond.
    pub async fn now(self) -> i64 {
        let millis = (self.table.backend.now().await)
            .unwrap_or_else(|| jiff::Timestamp::now().as_millisecond());
        let stamps = self.layout.stamps();
        (stamps.of_millis(millis)).max(stamps.of_millis(millis + 1) - 1)
    }

    /// The timestamp for a write made now. `None` leaves it to the store, which counts milliseconds.
    async fn own_stamp(self) -> Option<i64> {
        match self.layout.stamps().unit_nanos == Stamps::DEFAULT.unit_nanos {
            true => None,
            false => Some(self.now().await),
        }
    }

    pub fn limits(self) -> WriteLimits {
        self.writes.write_limits()
    }

    /// Fails if records may not be written to these families of the table.
    pub async fn check_families(self, families: &[Bytes]) -> Result<()> {
        if !self.writes.adds_families() {
            (self.writes.check_writable(self.layout.table(), families)).await?;
        }
        Ok(())
    }

    /// Writes nothing if any record is bad.
    pub async fn apply(
        self,
        action: Action,
        records: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        self.layout.check_writable()?;
        let rules = RecordRules {
            replace: action != Action::Put,
            looks_up_keys: true,
            ..RecordRules::default()
        };
        let writes = spelling::encode(self.layout, &rules, records, self.table).await?;
        let session = self.begin().await?;
        let send = |mut records: Vec<Numbered>| {
            let session = &session;
            async move {
                session.meet_rows(&mut records).await?;
                session.write(records).await
            }
        };
        let mut batch = WriteBatch::new(self.limits().batch_rows);
        for (number, mut write) in (1..).zip(writes) {
            if action == Action::Delete {
                self.layout.make_deletion(&mut write);
            }
            if let Some(full) = batch.push(Numbered { number, write }) {
                send(full).await?;
            }
        }
        send(batch.take()).await?;
        session.finish(Naming::Records)
    }
}

fn bad_record(index: usize, fault: String) -> Error {
    Error::new(ErrorKind::Record, format!("record {}: {fault}", index + 1))
}
