//! Transactions on the embedded store's file. Every call blocks.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use hbpage_hbase::Cell;
use redb::{
    ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    ReadableTable, WriteTransaction,
};

use super::format::{
    HEADER, Rows, TABLES, TableEntry, VERSION, decode_cells, encode_cells, rows_name,
};
use crate::raw::{RowWrite, StoredRow};
use crate::store::backend::{Batch, Read, Selection};
use crate::store::{NO_FAMILY_REMEDY, NO_TABLE_REMEDY};
use crate::{Error, ErrorKind, Result, Stats, escape_bytes};

const CACHE_BYTES: usize = 16 << 20;
/// A read cannot be cancelled, so it gives up its thread after this long.
const LONGEST_READ: Duration = Duration::from_millis(100);

pub(super) struct File {
    path: PathBuf,
    /// Reading needs no right to write, and costs no flush.
    reader: Option<ReadOnlyDatabase>,
    writer: OnceLock<Database>,
    opening_writer: Mutex<()>,
}

/// A failure inside a transaction, before the file's name is put to it.
pub(super) enum Fault {
    Ours(Error),
    Storage(String),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Storage(error.into().to_string())
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::MultiWriter)
        .set_cache_size(CACHE_BYTES);
    builder
}

fn damaged() -> Fault {
    Fault::Storage("its contents are damaged; restore it from a copy".to_owned())
}

impl File {
    pub fn open(path: &Path, create: bool) -> Result<Self> {
        if !create && !path.exists() {
            let remedy = "`hbpage demo` and `hbpage load` make one; for HBase, give a store such as hbase+zk://HOST:2181/hbase";
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no embedded store at {}: {remedy}", path.display()),
            ));
        }
        let mut file = Self {
            path: path.to_owned(),
            reader: None,
            writer: OnceLock::new(),
            opening_writer: Mutex::new(()),
        };
        let opened = match (!create).then(|| builder().open_read_only(path)) {
            // A writer was killed, and only a writer can repair the file.
            None | Some(Err(DatabaseError::RepairAborted)) => file.writer().map(drop),
            Some(reader) => reader
                .map(|reader| file.reader = Some(reader))
                .map_err(Fault::from),
        };
        file.named(opened.and_then(|()| file.check_format(create)))?;
        Ok(file)
    }

    pub fn named<T>(&self, result: Result<T, Fault>) -> Result<T> {
        result.map_err(|fault| match fault {
            Fault::Ours(error) => error,
            Fault::Storage(cause) => Error::new(
                ErrorKind::Store,
                format!(
                    "cannot use the embedded store {}: {cause}",
                    self.path.display()
                ),
            ),
        })
    }

    fn writer(&self) -> Result<&Database, Fault> {
        let _opening = self
            .opening_writer
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(writer) = self.writer.get() {
            return Ok(writer);
        }
        let writer = builder().create(&self.path)?;
        Ok(self.writer.get_or_init(|| writer))
    }

    fn begin_read(&self) -> Result<ReadTransaction, Fault> {
        Ok(match &self.reader {
            Some(reader) => reader.begin_read()?,
            None => self.writer()?.begin_read()?,
        })
    }

    fn change<T>(
        &self,
        change: impl FnOnce(&WriteTransaction) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let transaction = self.writer()?.begin_write()?;
        let result = change(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    fn check_format(&self, create: bool) -> Result<(), Fault> {
        if create && self.begin_read()?.list_tables()?.next().is_none() {
            self.change(|transaction| {
                transaction.open_table(TABLES)?;
                let mut header = transaction.open_table(HEADER)?;
                header.insert("format", VERSION)?;
                header.insert("id", fastrand::u64(..))?;
                Ok(())
            })?;
        }
        match self.header("format") {
            Ok(VERSION) => Ok(()),
            Ok(other) => Err(Fault::Storage(format!(
                "it has format {other}, and this release reads format {VERSION}; upgrade hbpage"
            ))),
            Err(_) => Err(Fault::Storage(
                "it was not made by hbpage; name another file".to_owned(),
            )),
        }
    }

    pub fn header(&self, name: &str) -> Result<u64, Fault> {
        Ok(self
            .begin_read()?
            .open_table(HEADER)?
            .get(name)?
            .ok_or_else(damaged)?
            .value())
    }

    fn missing(&self, table: &str) -> Fault {
        Fault::Ours(Error::new(
            ErrorKind::NotFound,
            format!(
                "table `{table}` does not exist in {}: {NO_TABLE_REMEDY}",
                self.path.display()
            ),
        ))
    }

    fn entry_in(
        &self,
        tables: &impl ReadableTable<&'static str, &'static [u8]>,
        table: &str,
    ) -> Result<TableEntry, Fault> {
        serde_json::from_slice(
            tables
                .get(table)?
                .ok_or_else(|| self.missing(table))?
                .value(),
        )
        .map_err(|_| damaged())
    }

    pub fn entry(&self, table: &str) -> Result<TableEntry, Fault> {
        self.entry_in(&self.begin_read()?.open_table(TABLES)?, table)
    }

    pub fn entries(&self) -> Result<Vec<(String, TableEntry)>, Fault> {
        let tables = self.begin_read()?.open_table(TABLES)?;
        let mut entries = Vec::new();
        for entry in tables.iter()? {
            let name = entry?.0.value().to_owned();
            entries.push((name.clone(), self.entry_in(&tables, &name)?));
        }
        Ok(entries)
    }

    pub fn create(&self, table: &str, entry: TableEntry) -> Result<bool, Fault> {
        self.change(|transaction| {
            let is_new = transaction.open_table(TABLES)?.get(table)?.is_none();
            if is_new {
                transaction.open_table(Rows::new(&rows_name(table)))?;
                save_entry(transaction, table, entry)?;
            }
            Ok(is_new)
        })
    }

    pub fn drop_table(&self, table: &str) -> Result<(), Fault> {
        self.change(|transaction| {
            transaction
                .open_table(TABLES)?
                .remove(table)?
                .ok_or_else(|| self.missing(table))?;
            transaction.delete_table(Rows::new(&rows_name(table)))?;
            Ok(())
        })
    }

    pub fn write(&self, table: &str, writes: &[RowWrite]) -> Result<(), Fault> {
        self.change(|transaction| {
            let mut entry = self.entry_in(&transaction.open_table(TABLES)?, table)?;
            let timestamp = jiff::Timestamp::now().as_millisecond();
            let mut rows = transaction.open_table(Rows::new(&rows_name(table)))?;
            for write in writes {
                let old = rows
                    .get(write.key.as_slice())?
                    .filter(|_| !write.cells.is_empty())
                    .map(|old| old.value().to_vec());
                let old = decode_cells(old.as_deref().unwrap_or_default()).ok_or_else(damaged)?;
                let mut cells: BTreeMap<_, _> = old
                    .into_iter()
                    .map(|cell| ((cell.family, cell.qualifier), cell))
                    .collect();
                for (column, value) in &write.cells {
                    let (family, qualifier) = (&*column.family, &*column.qualifier);
                    match value {
                        Some(value) => cells.insert(
                            (family, qualifier),
                            Cell {
                                family,
                                qualifier,
                                timestamp,
                                value,
                            },
                        ),
                        None => cells.remove(&(family, qualifier)),
                    };
                    if !entry.families.iter().any(|known| known == family) {
                        entry.families.push(family.to_vec());
                    }
                }
                if cells.is_empty() {
                    rows.remove(write.key.as_slice())?;
                } else {
                    rows.insert(
                        write.key.as_slice(),
                        encode_cells(cells.into_values()).as_slice(),
                    )?;
                }
            }
            save_entry(transaction, table, entry)
        })
    }

    pub fn read(&self, selection: &Selection, read: &Read) -> Result<Batch, Fault> {
        let rows = match self
            .begin_read()?
            .open_table(Rows::new(&rows_name(&selection.table)))
        {
            Err(redb::TableError::TableDoesNotExist(_)) => {
                return Err(self.missing(&selection.table));
            }
            rows => rows?,
        };
        let give_up = Instant::now() + LONGEST_READ;
        let give_up = read
            .deadline
            .map_or(give_up, |deadline| deadline.min(give_up));
        let (mut batch, mut work) = (
            Batch::default(),
            Stats {
                calls: 1,
                ..Stats::default()
            },
        );
        let mut ranges = selection.ranges.overlapping(&read.window).iter();
        'ranges: while let Some(range) = next_from(&mut ranges, read.reverse) {
            let range = range.intersect(&read.window);
            let mut entries = rows.range((
                Bound::Included(range.start.as_slice()),
                range
                    .end
                    .as_deref()
                    .map_or(Bound::Unbounded, Bound::Excluded),
            ))?;
            while let Some(entry) = next_from(&mut entries, read.reverse) {
                let (key, cells) = entry?;
                work.rows_scanned += 1;
                if let Some(row) = selected_row(selection, read, key.value(), cells.value())? {
                    work.bytes_received += row.size() as u64;
                    batch.rows.push(row);
                }
                let is_full =
                    batch.rows.len() >= read.limit || work.bytes_received >= read.max_bytes as u64;
                if is_full || (work.rows_scanned % 64 == 0 && Instant::now() >= give_up) {
                    batch.rest = read.window.past(key.value(), read.reverse);
                    break 'ranges;
                }
            }
        }
        if batch.rows.is_empty() {
            self.ensure_a_family(selection)?;
        }
        selection.progress.add(work);
        Ok(batch)
    }

    /// Writes add families here, so only a layout that shares none with its table is a wrong one.
    fn ensure_a_family(&self, selection: &Selection) -> Result<(), Fault> {
        let (table, wanted) = (&selection.table, &selection.families);
        let known = self.entry(table)?.families;
        if wanted.is_empty() || known.iter().any(|known| wanted.iter().any(|w| w == known)) {
            return Ok(());
        }
        let family = escape_bytes(&wanted[0]);
        Err(Fault::Ours(Error::new(
            ErrorKind::Layout,
            format!("table `{table}` has no column family {family}: {NO_FAMILY_REMEDY}"),
        )))
    }
}

fn next_from<I: DoubleEndedIterator>(items: &mut I, reverse: bool) -> Option<I::Item> {
    if reverse {
        items.next_back()
    } else {
        items.next()
    }
}

fn selected_row(
    selection: &Selection,
    read: &Read,
    key: &[u8],
    cells: &[u8],
) -> Result<Option<StoredRow>, Fault> {
    if !selection.filter.accepts_key(key) {
        return Ok(None);
    }
    let families = &selection.families;
    let mut cells = decode_cells(cells).ok_or_else(damaged)?;
    cells.retain(|cell| {
        (families.is_empty() || families.iter().any(|family| family == cell.family))
            && read.since.is_none_or(|since| cell.timestamp >= since)
    });
    let row = if read.keys_only && selection.filter.cells.is_true() {
        StoredRow::from_cells(
            key,
            cells.first().map(|cell| Cell {
                value: &[],
                ..*cell
            }),
        )
    } else {
        StoredRow::from_cells(key, cells)
    };
    Ok(row.filter(|row| selection.filter.accepts_cells(row)))
}

fn save_entry(transaction: &WriteTransaction, table: &str, entry: TableEntry) -> Result<(), Fault> {
    let json = serde_json::to_vec(&TableEntry {
        state: fastrand::u64(..),
        ..entry
    })
    .map_err(|error| Fault::Storage(error.to_string()))?;
    transaction
        .open_table(TABLES)?
        .insert(table, json.as_slice())?;
    Ok(())
}
