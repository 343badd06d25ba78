//! A store that reads one snapshot's files, with no cluster. It never changes.

mod cells;
mod differences;
mod opening;
mod rows;
mod set;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use hbpage_hfile::storage::Storage;
use hbpage_hfile::{Manifest, Region, Scanner, SnapshotInfo};
use hbpage_model::layout::NameTemplate;
use hbpage_model::raw::Projection;
use hbpage_model::{Error, ErrorKind, Result, Stats, escape_bytes};
use tokio::sync::OnceCell;

pub use self::set::{is_marked, is_of_set, name_in_set};
use crate::backend::{Backend, Batch, Read, Selection};
use crate::cell_rows::{self, CellScan, CellStore, Collector};
use crate::changes::{Cause, ChangeLog, Changes, Listing};
use crate::{FamilyDescription, RegionDescription, TableDescription, TableInfo};

type Files = hbpage_hfile::Snapshot;

/// A read ends once it has decoded this much, so that it holds its thread only for milliseconds.
const MOST_DECODED_BYTES: u64 = 32 << 20;

/// One snapshot of a root directory, or the root alone, which can only list them. Clones share
/// their open files.
#[derive(Clone)]
pub struct Snapshot {
    root: Storage,
    name: Option<Arc<str>>,
    /// The creation time that it must have.
    created: Option<i64>,
    ignores_cell_acls: bool,
    /// Opened at the first use and never again, so no answer mixes two snapshots of one name.
    files: Arc<OnceCell<Arc<Files>>>,
    /// In place of `files`, if the name has a placeholder.
    set: Option<Arc<(NameTemplate, OnceCell<set::Members>)>>,
}

impl Snapshot {
    async fn files_of(&self, table: &str) -> Result<&Arc<Files>> {
        if let Some(members) = self.members().await? {
            return self.files_of_member(members, table).await;
        }
        let files = self.files().await?;
        let SnapshotInfo {
            name, table: own, ..
        } = &files.manifest.info;
        if own != table {
            let message = format!(
                "the snapshot `{name}` is of the table {own}, not {table}; to read it with this \
                 layout, give <option:table> {own}"
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(files)
    }

    /// Local files are read in place, which spares a page the hand-over to another thread.
    async fn run<T: Send + 'static>(
        &self,
        files: &Arc<Files>,
        work: impl FnOnce(&Files) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        const LONG_MICROS: u128 = 1000;
        if !self.root.is_local() {
            let files = files.clone();
            return tokio::task::spawn_blocking(move || work(&files)).await?;
        }
        let (began, outcome) = (Instant::now(), work(files));
        // Otherwise a long search would never let its caller cancel it.
        if began.elapsed().as_micros() > LONG_MICROS {
            tokio::task::yield_now().await;
        } else {
            tokio::task::coop::consume_budget().await;
        }
        outcome
    }

    fn with_manifest<'a, T>(
        &'a self,
        table: &'a str,
        tell: fn(&Manifest) -> T,
    ) -> BoxFuture<'a, Result<T>>
    where
        T: 'a,
    {
        Box::pin(async move { Ok(tell(&self.files_of(table).await?.manifest)) })
    }
}

impl Backend for Snapshot {
    fn read<'a>(&'a self, selection: &'a Selection, read: Read) -> BoxFuture<'a, Result<Batch>> {
        Box::pin(async move {
            if let Some(custom) = selection.filter.custom.first() {
                return Err(Error::request(format!(
                    "a snapshot's files cannot run the filter class {}; read the live table, or use a closure",
                    custom.class
                )));
            } else if let Some(cells) = &selection.cells {
                return cell_rows::read(self, selection, cells, read).await;
            }
            let (files, selection) = (self.files_of(&selection.table).await?, selection.clone());
            (self.run(files, move |files| rows::read(files, &selection, &read))).await
        })
    }

    fn cuts<'a>(
        &'a self,
        selection: &'a Selection,
        read: &'a Read,
    ) -> BoxFuture<'a, Result<Option<Vec<Vec<u8>>>>> {
        Box::pin(async move {
            let files = self.files_of(&selection.table).await?;
            let (families, read) = (selection.families.clone(), read.clone());
            self.run(files, move |files| {
                let window = (&read.window.start[..], read.window.end.as_deref());
                Ok(Some(files.cuts(
                    &families,
                    window,
                    read.reverse,
                    stored_bytes(&read),
                )?))
            })
            .await
        })
    }

    fn can_end_skipping(&self) -> bool {
        true
    }

    fn never_changes(&self) -> bool {
        true
    }

    fn for_part(&self, snapshot: Option<(&str, i64)>) -> Result<Option<Arc<dyn Backend>>> {
        match snapshot {
            Some((name, created)) if self.name() == Some(name) => {
                Ok(Some(Arc::new(self.created_at(created))))
            }
            Some((name, _)) => Err(crate::backend::part_of_snapshot(name)),
            None => Err(Error::request(
                "the part was made on the live table; make the parts again with <option:snapshot>",
            )),
        }
    }

    fn snapshot(&self) -> Option<&Snapshot> {
        Some(self)
    }

    fn splits<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>>> {
        self.with_manifest(table, |manifest| {
            Vec::from_iter(manifest.regions.iter().skip(1).map(|it| it.start.to_vec()))
        })
    }

    fn identity(&self) -> BoxFuture<'_, Result<String>> {
        Box::pin(async {
            let SnapshotInfo { name, created, .. } = self.info().await?;
            // A map that was counted past ACLs must not spare another reader the refusal.
            let acls = if self.ignores_cell_acls {
                " past ACLs"
            } else {
                ""
            };
            let count = self
                .members()
                .await?
                .map_or(String::new(), |it| format!(" of {} tables", it.each.len()));
            Ok(format!(
                "snapshot {name} of {created}{count} in {}{acls}",
                self.root
            ))
        })
    }

    fn ensure_exists<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        self.with_manifest(table, |_| ())
    }

    fn tables(&self) -> BoxFuture<'_, Result<Vec<TableInfo>>> {
        Box::pin(async {
            let names = match self.members().await? {
                Some(_) => self.table_names("").await?,
                None => vec![self.info().await?.table.clone()],
            };
            let mut tables = Vec::new();
            for name in names {
                let manifest = &self.files_of(&name).await?.manifest;
                let families = Vec::from_iter(manifest.families.iter().map(|family| &family.name));
                tables.push(TableInfo::new(name, &families, manifest.regions.len()));
            }
            Ok(tables)
        })
    }

    fn table_names<'a>(&'a self, prefix: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            // One table's snapshot would pass for a set whose other months are missing.
            let Some(members) = self.members().await? else {
                return Err(Error::request(format!(
                    "the snapshot `{}` is of one table; for a set, give <option:snapshot> the placeholder that `table` has",
                    self.info().await?.name
                )));
            };
            let names = members.each.iter().map(|(info, _)| info.table.clone());
            Ok(names.filter(|name| name.starts_with(prefix)).collect())
        })
    }

    fn families<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<FamilyDescription>>> {
        self.with_manifest(table, describe_families)
    }

    fn describe<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<TableDescription>> {
        self.with_manifest(table, |manifest| TableDescription {
            name: manifest.info.table.clone(),
            families: describe_families(manifest),
            regions: manifest.regions.iter().map(describe_region).collect(),
        })
    }

    fn ping(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            match &self.name {
                Some(_) if let Some(set) = &self.set => self.find_members(&set.0).await.map(drop),
                Some(name) => Ok(SnapshotInfo::read(&self.root, name).await.map(drop)?),
                None => self.list().await.map(drop),
            }
        })
    }

    fn change_log(&self) -> &dyn ChangeLog {
        self
    }
}

impl CellStore for Snapshot {
    fn scan_cells<'a>(
        &'a self,
        selection: &'a Selection,
        scan: CellScan,
        read: &'a Read,
        mut collector: Collector,
    ) -> BoxFuture<'a, Result<Collector>> {
        Box::pin(async move {
            let files = self.files_of(&selection.table).await?;
            let (selection, read) = (selection.clone(), read.clone());
            self.run(files, move |files| {
                cells::scan(files, &selection, &scan, &read, &mut collector)?;
                Ok(collector)
            })
            .await
        })
    }
}

impl ChangeLog for Snapshot {
    fn changes<'a>(
        &'a self,
        _: &'a Selection,
        old: &'a [u8],
        _: Listing<'a>,
    ) -> BoxFuture<'a, Result<Changes>> {
        Box::pin(async move {
            let token = self.info().await?.created.to_be_bytes().to_vec();
            Ok(match token == old {
                true => Changes {
                    token,
                    ..Changes::default()
                },
                false => Changes::everything(Cause::Unchecked, token),
            })
        })
    }
}

/// About how many bytes of plain cells it takes to fill a read. Files repeat the key in each cell.
fn stored_bytes(read: &Read) -> usize {
    let stored_a_byte = match read.projection {
        Projection::Keys => 8,
        Projection::Columns(_) => 4,
        Projection::AtLeast(_) | Projection::All => 2,
    };
    read.max_bytes.saturating_mul(stored_a_byte)
}

/// Counts the work of one read, and tells when it has gone on long enough.
struct Meter {
    deadline: Option<Instant>,
    most_bytes: u64,
    rows: u64,
    decoded_bytes: u64,
    /// What it took to reach the first row. The next read will pay that again.
    seek_bytes: Option<u64>,
}

impl Meter {
    fn new(read: &Read) -> Self {
        Self {
            deadline: read.deadline,
            // A long job's read stays near one piece even if few rows match, so that cores can share the rest.
            most_bytes: match read.cache_blocks {
                true => MOST_DECODED_BYTES,
                false => (stored_bytes(read) as u64)
                    .saturating_mul(2)
                    .min(MOST_DECODED_BYTES),
            },
            rows: 0,
            decoded_bytes: 0,
            seek_bytes: None,
        }
    }

    /// It looks at the clock only once for each block.
    #[inline]
    fn is_over(&mut self, scanner: &Scanner) -> bool {
        let decoded = scanner.work().decoded_bytes;
        let seek_bytes = *self.seek_bytes.get_or_insert(decoded);
        std::mem::replace(&mut self.decoded_bytes, decoded) != decoded
            && decoded > seek_bytes
            && (decoded - seek_bytes >= self.most_bytes.max(4 * seek_bytes)
                || self
                    .deadline
                    .is_some_and(|deadline| Instant::now() >= deadline))
    }

    fn report(self, scanner: &Scanner, selection: &Selection) {
        selection.progress.add(Stats {
            calls: 1,
            rows_scanned: self.rows,
            bytes_received: scanner.work().stored_bytes,
        });
    }
}

fn describe_families(manifest: &Manifest) -> Vec<FamilyDescription> {
    let describe = |family: &hbpage_hfile::Family| {
        let settings = family.settings.iter();
        let settings = settings.map(|(name, value)| (escape_bytes(name), escape_bytes(value)));
        FamilyDescription::new(&family.name, settings)
    };
    manifest.families.iter().map(describe).collect()
}

fn describe_region(region: &Region) -> RegionDescription {
    RegionDescription {
        table: None,
        start: region.start.to_vec(),
        end: region.end.as_deref().unwrap_or_default().into(),
        server: None,
        stored_bytes: Some(
            region
                .files
                .iter()
                .fold(0, |sum, it| it.size.saturating_add(sum)),
        ),
        memory_bytes: Some(0),
    }
}
