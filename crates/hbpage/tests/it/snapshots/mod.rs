//! The store that reads a snapshot's files. The other suites run on it too, through the rig.

mod cells;
mod forms;
mod moving;
mod refusals;

use std::path::{Path, PathBuf};

use futures_util::TryStreamExt;
use hbpage::{Layout, Query, Result, Row, Store, StoreBuilder, Table};
use hbpage_testbed::{Cell, Cluster};

/// The time of the snapshots that tests write without a cluster's help.
const CREATED: i64 = 1_700_000_000_000;

/// A cell as a file holds it. `fixtures/StoreFiles.java` names the types and the tags.
#[derive(Clone)]
struct Stored {
    kind: &'static str,
    cell: Cell,
    tag: String,
}

fn put(cell: Cell) -> Stored {
    Stored {
        kind: "Put",
        cell,
        tag: String::new(),
    }
}

fn file_arguments(form: &str, cells: &[Stored]) -> impl Iterator<Item = Vec<u8>> {
    let cells = cells
        .iter()
        .cloned()
        .flat_map(|Stored { kind, cell, tag }| {
            let timestamp = cell.timestamp.unwrap().to_string();
            [
                kind.into(),
                cell.row,
                cell.column,
                cell.value,
                timestamp.into(),
                tag.into(),
            ]
        });
    [form.into()].into_iter().chain(cells)
}

/// A root directory with snapshots of a table `t`, whose family `d` has one file.
struct Root(tempfile::TempDir);

impl Root {
    /// With one snapshot, named `s`.
    fn new(family: &str, form: &str, cells: &[Stored]) -> Self {
        let root = Self(tempfile::tempdir().unwrap());
        root.add("s", CREATED, family, form, cells);
        root
    }

    fn add(&self, name: &str, created: i64, family: &str, form: &str, cells: &[Stored]) {
        let (root, created) = (self.0.path().to_str().unwrap(), created.to_string());
        let head = [root, name, &created, family].map(Vec::from);
        let arguments = head.into_iter().chain(file_arguments(form, cells));
        Cluster::shared().call("StoreFiles.write", arguments);
    }

    fn builder(&self, name: &str) -> StoreBuilder {
        let address = format!("file://{}", self.0.path().display());
        Store::builder().address(address).snapshot(name)
    }

    /// Every version in `s`, read afresh.
    async fn versions(&self) -> Result<Vec<Cell>> {
        let store = self.builder("s").open()?;
        cells_of(&store.table(Layout::raw_cells("t")?), &Query::new()).await
    }

    fn hfile(&self) -> PathBuf {
        let only = |directory: &Path| {
            directory
                .read_dir()
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .path()
        };
        only(&only(&self.0.path().join("archive/data/default/t")).join("d"))
    }

    fn manifest(&self) -> PathBuf {
        self.0.path().join(".hbase-snapshot/s/data.manifest")
    }
}

/// The cells of a row. Only a row that is one cell tells its timestamp.
fn cells_in(row: &Row, is_one_cell: bool) -> impl Iterator<Item = Cell> {
    row.cells().map(move |(family, qualifier, value)| Cell {
        timestamp: is_one_cell.then(|| row.written()),
        ..Cell::new(row.key(), [family, b":", qualifier].concat(), value)
    })
}

/// The rows of a table in which each is a cell.
async fn cells_of(table: &Table, query: &Query) -> Result<Vec<Cell>> {
    let rows: Vec<Row> = table.rows(query)?.try_collect().await?;
    Ok(rows.iter().flat_map(|row| cells_in(row, true)).collect())
}

/// Fails at the first difference, and shows only that.
#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(ours: &[T], theirs: &[T], context: &str) {
    for place in 0..ours.len().max(theirs.len()) {
        let (ours, theirs) = (ours.get(place), theirs.get(place));
        let shown = |it| format!("{it:?}").chars().take(600).collect::<String>();
        assert!(
            ours == theirs,
            "{context}, at {place}:\n{}\n{}",
            shown(ours),
            shown(theirs)
        );
    }
}

/// Holds the table's versions and its rows, in both directions, against `versions`.
async fn assert_reads(store: &Store, table: &str, versions: &[Cell], context: &str) {
    let mut newest = versions.to_vec();
    newest.dedup_by(|older, newer| (&older.row, &older.column) == (&newer.row, &newer.column));
    newest.iter_mut().for_each(|cell| cell.timestamp = None);
    let mut rows = Vec::from_iter(newest.chunk_by(|a, b| a.row == b.row).map(<[_]>::to_vec));
    let mut versions = versions.to_vec();
    let by_cell = store.table(Layout::raw_cells(table).unwrap());
    let by_row = store.table(Layout::raw(table).unwrap());
    for reverse in [false, true] {
        let (query, context) = (
            Query::new().reverse(reverse),
            &format!("{context}, reverse: {reverse}"),
        );
        assert_same(
            &cells_of(&by_cell, &query).await.unwrap(),
            &versions,
            context,
        );
        let streamed: Vec<Row> = by_row.rows(&query).unwrap().try_collect().await.unwrap();
        let (mut paged, mut at) = (Vec::new(), Some(hbpage::At::First));
        while let Some(here) = at {
            let page = crate::rig::page(&by_row, &query, here, 23).await;
            paged.extend(page.rows);
            at = page.next.map(hbpage::At::Cursor);
        }
        for found in [streamed, paged] {
            let found =
                Vec::from_iter(found.iter().map(|row| Vec::from_iter(cells_in(row, false))));
            assert_same(&found, &rows, context);
        }
        assert_eq!(
            by_row.count(&query).await.unwrap().rows,
            rows.len() as u64,
            "{context}"
        );
        rows.reverse();
        versions.reverse();
    }
}
