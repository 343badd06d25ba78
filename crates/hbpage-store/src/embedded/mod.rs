//! A store in one local file, for trying hbpage and for small data. It holds the same bytes as
//! HBase would, and several processes may share it.

mod by_cell;
mod by_row;
mod cells;
mod existing;
mod file;
mod format;
mod rows;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use file::{File, FileError, no_family};
use format::TableEntry;
use futures_util::future::BoxFuture;
use hbpage_model::raw::{Cell, Column, KeyRange, RangeSet, RowWrite};
use hbpage_model::{Error, Result};

use crate::backend::{Backend, Batch, Read, Selection};
use crate::cell_rows::{self, CellScan, CellStore, Collector};
use crate::changes::{Cause, ChangeLog, Changes, Listing};
use crate::description::VERSIONS;
use crate::write::{Admin, Fence, WriteLimits, WriteOutlook, Writes};
use crate::{FamilyDescription, RegionDescription, TableDescription, TableInfo};

pub struct Embedded(Arc<File>);

impl Embedded {
    pub fn open(path: &Path, create: bool) -> Result<Self> {
        File::open(path, create).map(|file| Self(Arc::new(file)))
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> Result<T, FileError> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let file = self.0.clone();
        Box::pin(async move { tokio::task::spawn_blocking(move || file.run(work)).await? })
    }
}

impl CellStore for Embedded {
    fn scan_cells<'a>(
        &'a self,
        selection: &'a Selection,
        scan: CellScan,
        read: &'a Read,
        mut collector: Collector,
    ) -> BoxFuture<'a, Result<Collector>> {
        let (selection, read) = (selection.clone(), read.clone());
        self.run(move |file| {
            file.scan_cells(&selection, &scan, &read, &mut collector)?;
            Ok(collector)
        })
    }
}

impl Backend for Embedded {
    fn read<'a>(&'a self, selection: &'a Selection, read: Read) -> BoxFuture<'a, Result<Batch>> {
        if let Some(cells) = &selection.cells {
            return Box::pin(cell_rows::read(self, selection, cells, read));
        }
        let selection = selection.clone();
        self.run(move |file| match selection.filter.custom.first() {
            Some(custom) => Err(FileError::Ours(Error::request(format!(
                "the embedded store cannot run the filter class {}; use HBase, or a closure",
                custom.class
            )))),
            None => file.read(&selection, &read),
        })
    }

    fn splits<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>>> {
        let table = table.to_owned();
        self.run(move |file| Ok(file.entry(&table)?.splits))
    }

    fn can_end_skipping(&self) -> bool {
        true
    }

    fn identity(&self) -> BoxFuture<'_, Result<String>> {
        self.run(|file| Ok(format!("embedded {}", file.header("id")?)))
    }

    fn ensure_exists<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.splits(table).await.map(drop) })
    }

    fn tables(&self) -> BoxFuture<'_, Result<Vec<TableInfo>>> {
        let info = |(name, entry): (String, TableEntry)| {
            TableInfo::new(name, &entry.families, entry.splits.len() + 1)
        };
        self.run(move |file| Ok(file.entries()?.into_iter().map(info).collect()))
    }

    fn families<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<FamilyDescription>>> {
        let table = table.to_owned();
        self.run(move |file| Ok(describe_families(&file.entry(&table)?)))
    }

    fn describe<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<TableDescription>> {
        let name = table.to_owned();
        self.run(move |file| {
            let entry = file.entry(&name)?;
            let bound = |nth: Option<usize>| {
                nth.and_then(|nth| entry.splits.get(nth))
                    .cloned()
                    .unwrap_or_default()
            };
            let region = |(nth, size): (usize, u64)| RegionDescription {
                table: None,
                start: bound(nth.checked_sub(1)),
                end: bound(Some(nth)),
                server: None,
                stored_bytes: Some(size),
                memory_bytes: Some(0),
            };
            let sizes = file.sizes(&name, &entry.splits)?;
            Ok(TableDescription {
                families: describe_families(&entry),
                regions: sizes.into_iter().enumerate().map(region).collect(),
                name,
            })
        })
    }

    fn ping(&self) -> BoxFuture<'_, Result<()>> {
        self.run(|file| file.header("format").map(drop))
    }

    fn change_log(&self) -> &dyn ChangeLog {
        self
    }

    fn writes(&self) -> Result<&dyn Writes> {
        Ok(self)
    }

    fn admin(&self) -> Result<&dyn Admin> {
        Ok(self)
    }
}

impl ChangeLog for Embedded {
    fn changes<'a>(
        &'a self,
        selection: &'a Selection,
        token: &'a [u8],
        _: Listing<'a>,
    ) -> BoxFuture<'a, Result<Changes>> {
        let (table, old) = (selection.table.clone(), token.to_vec());
        self.run(move |file| {
            let token = file.entry(&table)?.state.to_be_bytes().to_vec();
            Ok(match token == old {
                true => Changes {
                    token,
                    ..Changes::default()
                },
                false => Changes::everything(Cause::Embedded, token),
            })
        })
    }
}

impl Writes for Embedded {
    fn write_limits(&self) -> WriteLimits {
        WriteLimits {
            // Each batch waits for the disk once, and the file has one writer at a time.
            batch_rows: 20_000,
            concurrent_batches: 1,
            deletes_hide_same_millisecond: false,
        }
    }

    fn adds_families(&self) -> bool {
        true
    }

    fn check_writable<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<WriteOutlook>> {
        let (table, families) = (table.to_owned(), families.to_vec());
        self.run(move |file| {
            let known = file.entry(&table)?.families;
            match (families.iter()).find(|family| !known.contains(&family.to_vec())) {
                Some(family) => Err(no_family(&table, family)),
                None => Ok(WriteOutlook::default()),
            }
        })
    }

    fn write<'a>(&'a self, table: &'a str, rows: Vec<RowWrite>) -> BoxFuture<'a, Result<()>> {
        let table = table.to_owned();
        self.run(move |file| file.write(&table, &rows))
    }

    fn obstacles<'a>(
        &'a self,
        table: &'a str,
        window: KeyRange,
        timestamp: Option<i64>,
    ) -> BoxFuture<'a, Result<RangeSet>> {
        let table = table.to_owned();
        self.run(move |file| {
            // A table that is stored by row replaces its cells, whatever their timestamps.
            let goes_by_time = timestamp.is_some() || file.entry(&table)?.versions.is_some();
            Ok(RangeSet::from_iter(goes_by_time.then_some(window)))
        })
    }

    fn write_existing<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<(RowWrite, Column)>,
    ) -> BoxFuture<'a, Result<Vec<bool>>> {
        let table = table.to_owned();
        self.run(move |file| file.write_existing(&table, &rows))
    }

    fn write_fenced<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<RowWrite>,
        fence: Fence,
    ) -> BoxFuture<'a, Result<()>> {
        let table = table.to_owned();
        self.run(move |file| {
            let is_held = |lease: &[u8]| lease.starts_with(&fence.holder);
            (file.write_if(&table, &rows, &fence.lease_key, is_held)).map(drop)
        })
    }

    fn swap<'a>(
        &'a self,
        table: &'a str,
        key: &'a [u8],
        expected: &'a [u8],
        cell: Cell<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        let [family, qualifier] = [cell.family, cell.qualifier].map(Bytes::copy_from_slice);
        let rows = [RowWrite {
            key: key.to_vec(),
            cells: vec![(Column { family, qualifier }, Some(cell.value.to_vec()))],
            timestamp: None,
            spares_older: false,
        }];
        let (table, expected) = (table.to_owned(), expected.to_vec());
        self.run(move |file| file.write_if(&table, &rows, &rows[0].key, |old| old == expected))
    }
}

impl Admin for Embedded {
    fn create<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
        splits: &'a [Vec<u8>],
        settings: &'a [(&'a str, String)],
    ) -> BoxFuture<'a, Result<bool>> {
        let entry = TableEntry {
            state: 0,
            families: families.iter().map(|family| family.to_vec()).collect(),
            splits: splits.to_vec(),
            versions: (settings.iter().find(|(name, _)| *name == VERSIONS))
                .and_then(|(_, it)| it.parse().ok()),
        };
        let table = table.to_owned();
        self.run(move |file| file.create(&table, entry))
    }

    fn create_like<'a>(&'a self, table: &'a str, model: &'a str) -> BoxFuture<'a, Result<bool>> {
        let (table, model) = (table.to_owned(), model.to_owned());
        self.run(move |file| {
            file.create(
                &table,
                TableEntry {
                    state: 0,
                    ..file.entry(&model)?
                },
            )
        })
    }

    fn drop_table<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        let table = table.to_owned();
        self.run(move |file| file.drop_table(&table))
    }
}

fn describe_families(entry: &TableEntry) -> Vec<FamilyDescription> {
    let versions = (VERSIONS.to_owned(), entry.versions.unwrap_or(1).to_string());
    let family = |name: &Vec<u8>| FamilyDescription::new(name, [versions.clone()]);
    entry.families.iter().map(family).collect()
}
