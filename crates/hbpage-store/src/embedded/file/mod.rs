//! Transactions on the embedded store's file. Every call blocks.

pub(super) mod entries;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use entries::Entries;
use hbpage_model::raw::{KeyRange, RowWrite, cell_key};
use hbpage_model::{
    Error, ErrorKind, NO_FAMILY_REMEDY, NO_TABLE_REMEDY, Result, escape_bytes, lock, panics,
};
use redb::TableError::{TableDoesNotExist, TableTypeMismatch};
use redb::{
    ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    ReadableTable, WriteTransaction,
};

use super::format::{
    FIRST_VERSION, HEADER, RowTable, TABLES, TableEntry, VERSION, cells_name, decode_cells,
    rows_name,
};
use super::{by_cell, by_row};
use crate::backend::Selection;

const CACHE_BYTES: usize = 16 << 20;
/// A file up to this size is verified whole when it is opened. In a larger one, each read verifies
/// the rows that it meets.
const LARGEST_VERIFIED: u64 = 64 << 20;
const FOREIGN: &str = "it was not made by hbpage; name another file";

pub(super) struct File {
    path: PathBuf,
    /// Reading needs no right to write, and costs no flush.
    reader: Option<ReadOnlyDatabase>,
    writer: OnceLock<Database>,
    opening_writer: Mutex<()>,
}

/// One table's entries, as they are at one moment.
pub(super) enum StoredTable {
    ByRow(Entries),
    ByCell(Entries),
}

/// A failure inside a transaction, before the file's name is put to it.
pub(in crate::embedded) enum FileError {
    Ours(Error),
    Storage(String),
}

impl<E: Into<redb::Error>> From<E> for FileError {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::Corrupted(cause) => damaged(&cause),
            redb::Error::Io(cause) => match cause.kind() {
                io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
                io::ErrorKind::InvalidData => Self::Storage(format!(
                    "it is damaged at its start, or {FOREIGN}, or restore this one from a copy"
                )),
                _ => Self::Storage(cause.to_string()),
            },
            other => Self::Storage(other.to_string()),
        }
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::MultiWriter)
        .set_cache_size(CACHE_BYTES);
    builder
}

fn damaged(how: &str) -> FileError {
    let how = how.lines().next().unwrap_or_default();
    FileError::Storage(format!("it is damaged ({how}); restore it from a copy"))
}

pub(super) fn no_family(table: &str, family: &[u8]) -> FileError {
    let family = escape_bytes(family);
    FileError::Ours(Error::new(
        ErrorKind::Layout,
        format!("table `{table}` has no column family {family}: {NO_FAMILY_REMEDY}"),
    ))
}

pub(super) fn unreadable_row() -> FileError {
    damaged("a row's cells cannot be read")
}

/// Runs `work` on the file at `path`, and names the file in any failure.
///
/// redb trusts the pages that it reads, and panics on a damaged one.
fn attempt<T>(path: &Path, work: impl FnOnce() -> Result<T, FileError>) -> Result<T> {
    let result = panics::contain(work)
        .unwrap_or_else(|panic| Err(damaged(&format!("a page cannot be read: {panic}"))));
    result.map_err(|error| match error {
        FileError::Ours(error) => error,
        FileError::Storage(cause) => Error::new(
            ErrorKind::Store,
            format!("cannot use the embedded store {}: {cause}", path.display()),
        ),
    })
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
        let is_small = path
            .metadata()
            .is_ok_and(|file| (1..=LARGEST_VERIFIED).contains(&file.len()));
        let file = Self::open_verifying(path, create, is_small)?;
        if is_small || file.run(|file| file.header("format"))? == VERSION {
            return Ok(file);
        }
        // Its rows have no checksums.
        drop(file);
        Self::open_verifying(path, create, true)
    }

    fn open_verifying(path: &Path, create: bool, verifies: bool) -> Result<Self> {
        let mut builder = builder();
        builder.set_check_integrity_on_open(verifies);
        attempt(path, || {
            let (reader, writer) = match (!create).then(|| builder.open_read_only(path)) {
                // A writer was killed, and only a writer can repair the file.
                None | Some(Err(DatabaseError::RepairAborted)) => {
                    (None, builder.create(path)?.into())
                }
                Some(reader) => (Some(reader?), OnceLock::new()),
            };
            let file = Self {
                path: path.to_owned(),
                reader,
                writer,
                opening_writer: Mutex::new(()),
            };
            file.check_format(create).map(|()| file)
        })
    }

    pub fn run<T>(&self, work: impl FnOnce(&Self) -> Result<T, FileError>) -> Result<T> {
        attempt(&self.path, || work(self))
    }

    fn writer(&self) -> Result<&Database, FileError> {
        let _opening = lock(&self.opening_writer);
        if let Some(writer) = self.writer.get() {
            return Ok(writer);
        }
        let writer = builder().create(&self.path)?;
        Ok(self.writer.get_or_init(|| writer))
    }

    fn begin_read(&self) -> Result<ReadTransaction, FileError> {
        Ok(match &self.reader {
            Some(reader) => reader.begin_read()?,
            None => self.writer()?.begin_read()?,
        })
    }

    pub(super) fn change<T>(
        &self,
        change: impl FnOnce(&WriteTransaction) -> Result<T, FileError>,
    ) -> Result<T, FileError> {
        let transaction = self.writer()?.begin_write()?;
        upgrade(&transaction)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    fn check_format(&self, create: bool) -> Result<(), FileError> {
        if create && self.begin_read()?.list_tables()?.next().is_none() {
            self.change(|transaction| {
                transaction.open_table(TABLES)?;
                let mut header = transaction.open_table(HEADER)?;
                header.insert("format", VERSION)?;
                header.insert("id", fastrand::u64(..))?;
                Ok(())
            })?;
        }
        if let Err(TableDoesNotExist(_) | TableTypeMismatch(_)) =
            self.begin_read()?.open_table(HEADER)
        {
            return Err(FileError::Storage(FOREIGN.to_owned()));
        }
        match self.header("format")? {
            FIRST_VERSION..=VERSION => Ok(()),
            other => Err(FileError::Storage(format!(
                "it has format {other}, and this release reads up to format {VERSION}; upgrade hbpage"
            ))),
        }
    }

    pub fn header(&self, name: &str) -> Result<u64, FileError> {
        header_in(&self.begin_read()?.open_table(HEADER)?, name)
    }

    fn missing(&self, table: &str) -> FileError {
        FileError::Ours(Error::new(
            ErrorKind::NotFound,
            format!(
                "table `{table}` does not exist in {}: {NO_TABLE_REMEDY}",
                self.path.display()
            ),
        ))
    }

    pub(super) fn entry_in(
        &self,
        tables: &impl ReadableTable<&'static str, &'static [u8]>,
        table: &str,
    ) -> Result<TableEntry, FileError> {
        parse_entry((tables.get(table)?.ok_or_else(|| self.missing(table))?).value())
    }

    pub fn entry(&self, table: &str) -> Result<TableEntry, FileError> {
        self.entry_in(&self.begin_read()?.open_table(TABLES)?, table)
    }

    pub fn entries(&self) -> Result<Vec<(String, TableEntry)>, FileError> {
        let tables = self.begin_read()?.open_table(TABLES)?;
        let mut entries = Vec::new();
        for entry in tables.iter()? {
            let name = entry?.0.value().to_owned();
            entries.push((name.clone(), self.entry_in(&tables, &name)?));
        }
        Ok(entries)
    }

    /// The bytes of the rows in each region. This reads the whole table.
    pub fn sizes(&self, table: &str, splits: &[Vec<u8>]) -> Result<Vec<u64>, FileError> {
        let mut sizes = vec![0; splits.len() + 1];
        let (rows, splits) = match self.stored_table(table)? {
            StoredTable::ByRow(rows) => (rows, splits.to_vec()),
            StoredTable::ByCell(cells) => (
                cells,
                splits
                    .iter()
                    .map(|split| cell_key::bound_before(split))
                    .collect(),
            ),
        };
        rows.visit(&KeyRange::all(), false, |key, cells| {
            let region = splits.partition_point(|split| split.as_slice() <= key);
            sizes[region] += (key.len() + cells.len()) as u64;
            Ok(true)
        })?;
        Ok(sizes)
    }

    pub fn create(&self, table: &str, entry: TableEntry) -> Result<bool, FileError> {
        self.change(|transaction| {
            let is_new = transaction.open_table(TABLES)?.get(table)?.is_none();
            if is_new {
                transaction.open_table(RowTable::new(&stored_name(table, &entry)))?;
                save_entry(transaction, table, entry)?;
            }
            Ok(is_new)
        })
    }

    pub fn drop_table(&self, table: &str) -> Result<(), FileError> {
        self.change(|transaction| {
            transaction
                .open_table(TABLES)?
                .remove(table)?
                .ok_or_else(|| self.missing(table))?;
            for name in [rows_name(table), cells_name(table)] {
                transaction.delete_table(RowTable::new(&name))?;
            }
            Ok(())
        })
    }

    pub fn write(&self, table: &str, writes: &[RowWrite]) -> Result<(), FileError> {
        self.write_if(table, writes, &[], |_| true).map(drop)
    }

    /// Writes if `allows` is true of the first cell of the row `key`, or of no bytes if there is none.
    pub fn write_if(
        &self,
        table: &str,
        writes: &[RowWrite],
        key: &[u8],
        allows: impl Fn(&[u8]) -> bool,
    ) -> Result<bool, FileError> {
        self.change(|transaction| {
            let mut entry = self.entry_in(&transaction.open_table(TABLES)?, table)?;
            let now = jiff::Timestamp::now().as_millisecond();
            let mut stored = transaction.open_table(RowTable::new(&stored_name(table, &entry)))?;
            let tested = entries::get(&stored, key)?;
            let tested = decode_cells(&tested).ok_or_else(unreadable_row)?;
            if !allows(tested.first().map_or(&[], |cell| cell.value)) {
                return Ok(false);
            }
            for write in writes {
                match entry.versions {
                    Some(versions) => by_cell::write(&mut stored, write, now, versions)?,
                    None => by_row::write(&mut stored, write, now)?,
                }
                for (column, _) in &write.cells {
                    if !entry.families.iter().any(|known| *known == column.family) {
                        entry.families.push(column.family.to_vec());
                    }
                }
            }
            save_entry(transaction, table, entry).map(|()| true)
        })
    }

    pub fn stored_table(&self, table: &str) -> Result<StoredTable, FileError> {
        let transaction = self.begin_read()?;
        let has_checksums = header_in(&transaction.open_table(HEADER)?, "format")? == VERSION;
        let entries = |table| Entries {
            table,
            has_checksums,
        };
        match transaction.open_table(RowTable::new(&rows_name(table))) {
            Err(TableDoesNotExist(_)) => {}
            rows => return Ok(StoredTable::ByRow(entries(rows?))),
        }
        match transaction.open_table(RowTable::new(&cells_name(table))) {
            Err(TableDoesNotExist(_)) => Err(self.missing(table)),
            cells => Ok(StoredTable::ByCell(entries(cells?))),
        }
    }

    /// Fails if the layout shares no family with its table.
    pub fn ensure_a_family(&self, selection: &Selection) -> Result<(), FileError> {
        let (table, wanted) = (&selection.table, &selection.families);
        let known = self.entry(table)?.families;
        if wanted.is_empty() || known.iter().any(|known| wanted.iter().any(|w| w == known)) {
            return Ok(());
        }
        Err(no_family(table, &wanted[0]))
    }
}

impl Drop for File {
    /// Closing a writer commits once more, so it too can meet a damaged page.
    fn drop(&mut self) {
        let _ = panics::contain(|| drop(self.writer.take()));
    }
}

fn header_in(header: &impl ReadableTable<&'static str, u64>, name: &str) -> Result<u64, FileError> {
    let entry = header.get(name)?;
    Ok((entry.ok_or_else(|| damaged("its header is incomplete"))?).value())
}

/// Brings a file of an earlier format to the present one.
fn upgrade(transaction: &WriteTransaction) -> Result<(), FileError> {
    let mut header = transaction.open_table(HEADER)?;
    if (header.get("format")?).is_none_or(|format| format.value() == VERSION) {
        return Ok(());
    }
    header.insert("format", VERSION)?;
    for table in transaction.open_table(TABLES)?.iter()? {
        let (name, entry) = table?;
        let name = stored_name(name.value(), &parse_entry(entry.value())?);
        entries::add_checksums(&mut transaction.open_table(RowTable::new(&name))?)?;
    }
    Ok(())
}

fn parse_entry(json: &[u8]) -> Result<TableEntry, FileError> {
    serde_json::from_slice(json).map_err(|_| damaged("its list of tables cannot be read"))
}

pub(super) fn stored_name(table: &str, entry: &TableEntry) -> String {
    match entry.versions {
        Some(_) => cells_name(table),
        None => rows_name(table),
    }
}

pub(super) fn save_entry(
    transaction: &WriteTransaction,
    table: &str,
    entry: TableEntry,
) -> Result<(), FileError> {
    let json = serde_json::to_vec(&TableEntry {
        state: fastrand::u64(..),
        ..entry
    })
    .map_err(|error| FileError::Storage(error.to_string()))?;
    transaction
        .open_table(TABLES)?
        .insert(table, json.as_slice())?;
    Ok(())
}
