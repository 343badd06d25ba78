//! A fresh table on any store, written as raw bytes by a writer other than the one under test.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use hbpage::{At, Layout, Page, PageRequest, Query, Store, StoreBuilder, Table, escape_bytes};
use hbpage_testbed::{Cell, Cluster, Delete, Proxy, Trigger};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Where {
    Embedded,
    HBase,
    /// Writes go to HBase, and tables read a snapshot that is taken after them.
    Snapshot,
}

/// Makes a test of each `async fn name(Where)` for the two stores that can be written to.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            crate::rig::on_store!(embedded, Embedded, $name);
            crate::rig::on_store!(#[ignore = "needs HBase"] hbase, HBase, $name);
        }
    )*};
}

/// The same for a snapshot too. Such a test makes a new table after it writes.
macro_rules! on_every_store {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            crate::rig::on_store!(embedded, Embedded, $name);
            crate::rig::on_store!(#[ignore = "needs HBase"] hbase, HBase, $name);
            #[cfg(feature = "snapshots")]
            crate::rig::on_store!(#[ignore = "needs HBase"] snapshot, Snapshot, $name);
        }
    )*};
}

macro_rules! on_store {
    ($(#[$attribute:meta])? $test:ident, $place:ident, $name:ident) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[$attribute])?
        async fn $test() {
            super::$name(crate::rig::Where::$place).await;
        }
    };
}
pub(crate) use {on_both_stores, on_every_store, on_store};

/// A snapshot that Apache's client took. Dropping this deletes it.
pub struct Taken {
    pub name: String,
}

impl Taken {
    pub fn of(table: &hbpage_testbed::Table) -> Self {
        Self::numbered(table, fastrand::u32(..))
    }

    fn numbered(table: &hbpage_testbed::Table, number: u32) -> Self {
        let name = format!("{}-{number}", table.name());
        Cluster::shared().call("StoreFiles.take", [&name, table.name()]);
        Self { name }
    }

    pub fn builder(&self) -> StoreBuilder {
        snapshot_store(&self.name)
    }
}

fn snapshot_store(name: &str) -> StoreBuilder {
    let root = Cluster::shared().directory().join("root");
    let address = format!("file://{}", root.display());
    Store::builder().address(address).snapshot(name)
}

impl Drop for Taken {
    fn drop(&mut self) {
        Cluster::shared().call("StoreFiles.drop", [&self.name]);
    }
}

/// A row's key and cells. A cell with no value is deleted.
pub type Write = (Vec<u8>, Vec<(String, Option<Vec<u8>>)>);

pub fn row(key: impl AsRef<[u8]>, cells: &[(&str, &[u8])]) -> Write {
    (
        key.as_ref().to_vec(),
        cells
            .iter()
            .map(|(column, value)| (column.to_string(), Some(value.to_vec())))
            .collect(),
    )
}

pub fn bare_rows(keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Write> {
    keys.into_iter()
        .map(|key| row(key, &[("d:x", b"")]))
        .collect()
}

pub struct Rig {
    /// The store that is written to.
    pub store: Store,
    pub name: String,
    /// Apache's client, where the store is HBase.
    pub java: Option<hbpage_testbed::Table>,
    pub directory: tempfile::TempDir,
    splits: Vec<Vec<u8>>,
    place: Where,
    /// The snapshot that was taken since the rig last wrote.
    snapshot: Mutex<Option<Taken>>,
    /// If `name` is a template, a rig for each table of the set.
    members: Vec<Rig>,
}

impl Rig {
    /// The table has the families `d` and `e`.
    pub async fn new(place: Where, splits: &[impl AsRef<[u8]>]) -> Self {
        let rig = Self::without_table(place, splits);
        rig.create().await;
        rig
    }

    /// A set of tables, whose names end in `parts`.
    pub async fn set(
        place: Where,
        splits: &[impl AsRef<[u8]>],
        placeholder: &str,
        parts: &[String],
    ) -> Self {
        let mut set = Self::without_table(place, splits);
        for part in parts {
            let name = format!("{}_{part}", set.name);
            let member = Self {
                store: set.store.clone(),
                java: set
                    .java
                    .as_ref()
                    .map(|_| Cluster::shared().table_named(&name)),
                name,
                directory: tempfile::tempdir().unwrap(),
                splits: set.splits.clone(),
                place,
                snapshot: Mutex::default(),
                members: Vec::new(),
            };
            member.create().await;
            set.members.push(member);
        }
        set.name += &format!("_{placeholder}");
        set
    }

    /// The rigs that are written to: this one, or the members of its set.
    pub fn tables(&self) -> &[Self] {
        if self.members.is_empty() {
            std::slice::from_ref(self)
        } else {
            &self.members
        }
    }

    fn without_table(place: Where, splits: &[impl AsRef<[u8]>]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let java = (place != Where::Embedded).then(|| Cluster::shared().table("paging"));
        let name = java
            .as_ref()
            .map_or("paging", |table| table.name())
            .to_owned();
        let address = match place {
            Where::Embedded => directory.path().join("store.db").display().to_string(),
            Where::HBase | Where::Snapshot => Cluster::shared().zk_uri().to_owned(),
        };
        let store = Store::builder()
            .address(address)
            .create(true)
            .open()
            .unwrap();
        let splits: BTreeSet<_> = splits.iter().map(|split| split.as_ref().to_vec()).collect();
        Self {
            store,
            name,
            java,
            directory,
            splits: splits.into_iter().collect(),
            place,
            snapshot: Mutex::default(),
            members: Vec::new(),
        }
    }

    pub async fn unsplit(place: Where) -> Self {
        Self::new(place, &[""; 0]).await
    }

    /// With `HBPAGE_SLOW_SCANS`, the servers take that many milliseconds over each scan call.
    pub async fn create(&self) {
        match &self.java {
            Some(java) => {
                java.create_split(&["d VERSIONS=3", "e"], &self.splits);
                if let Ok(millis) = std::env::var("HBPAGE_SLOW_SCANS") {
                    java.slow_scans(Duration::from_millis(millis.parse().unwrap()));
                }
            }
            None => {
                let both_families = self.writer(&[&"d:a".into(), &"e:a".into()]);
                assert!(both_families.create(&self.splits).await.unwrap());
            }
        }
    }

    /// Opens the same store again, as another process would.
    pub fn reopen(&self) -> StoreBuilder {
        match self.java.as_ref().filter(|_| self.place == Where::Snapshot) {
            Some(_) if !self.members.is_empty() => {
                for member in &self.members {
                    let take = || Taken::numbered(member.java.as_ref().unwrap(), 0);
                    member.snapshot.lock().unwrap().get_or_insert_with(take);
                }
                snapshot_store(&format!("{}-0", self.name))
            }
            Some(java) => {
                let mut snapshot = self.snapshot.lock().unwrap();
                snapshot.get_or_insert_with(|| Taken::of(java)).builder()
            }
            None => Store::builder().address(self.store.address()),
        }
    }

    /// The store that is read.
    pub fn reader(&self) -> Store {
        match self.place {
            Where::Snapshot => self.reopen().open().unwrap(),
            _ => self.store.clone(),
        }
    }

    pub fn through(&self, proxy: &Proxy) -> Store {
        let routes = proxy.routes().into_iter();
        let store = routes.fold(self.reopen(), |store, (name, to)| store.resolve(name, to));
        store.open().unwrap()
    }

    /// `definition` is a layout file without its `table` line.
    pub fn layout(&self, definition: &str) -> Layout {
        Layout::parse(&format!("table = '{}'\n{definition}", self.name))
            .unwrap_or_else(|error| panic!("{error}\n{definition}"))
    }

    pub fn table(&self, definition: &str) -> Table {
        self.reader().table(self.layout(definition))
    }

    /// The whole key is the field `k`.
    pub fn plain_table(&self) -> Table {
        self.writer(&[])
    }

    fn writer(&self, columns: &[&String]) -> Table {
        let fields = columns.iter().enumerate().map(|(index, column)| {
            format!("c{index} = {{ type = 'bytes', column = '{column}' }}\n")
        });
        self.table(&format!(
            "key = '{{k}}'\n[fields]\nk = {{ type = 'bytes' }}\n{}",
            fields.collect::<String>()
        ))
    }

    /// On HBase the cells are a day old, so that no page map takes them for changes.
    pub async fn seed(&self, rows: &[Write]) {
        self.write(
            rows,
            Some(jiff::Timestamp::now().as_millisecond() - 86_400_000),
        )
        .await;
    }

    pub async fn put(&self, rows: &[Write]) {
        self.write(rows, None).await;
    }

    async fn write(&self, rows: &[Write], timestamp: Option<i64>) {
        self.snapshot.lock().unwrap().take();
        let cells = || {
            rows.iter().flat_map(|(key, cells)| {
                cells
                    .iter()
                    .map(move |(column, value)| (key, column, value))
            })
        };
        if let Some(java) = &self.java {
            let puts = cells().filter_map(|(key, column, value)| {
                Some(Cell {
                    timestamp,
                    ..Cell::new(key, column, value.as_ref()?)
                })
            });
            puts.collect::<Vec<_>>()
                .chunks(20_000)
                .for_each(|cells| java.put(cells));
            let deletes: Vec<_> = cells()
                .filter(|(.., value)| value.is_none())
                .map(|(key, column, _)| Delete::column(key, column))
                .collect();
            if timestamp.is_none() && !deletes.is_empty() {
                java.delete(&deletes);
            }
            return;
        }
        let columns = Vec::from_iter(
            cells()
                .map(|(_, column, _)| column)
                .collect::<BTreeSet<_>>(),
        );
        let records = rows.iter().map(|(key, cells)| {
            let values = cells.iter().filter_map(|(column, value)| {
                Some((
                    format!("c{}", columns.binary_search(&column).ok()?),
                    escape_bytes(value.as_ref()?),
                ))
            });
            values
                .chain([("k".to_owned(), escape_bytes(key))])
                .collect::<std::collections::BTreeMap<_, _>>()
        });
        self.writer(&columns).replace(records).await.unwrap();
    }

    pub async fn delete(&self, keys: &[impl AsRef<[u8]>]) {
        self.snapshot.lock().unwrap().take();
        match &self.java {
            Some(java) => java.delete(&keys.iter().map(Delete::row).collect::<Vec<_>>()),
            None => self
                .plain_table()
                .delete(
                    keys.iter()
                        .map(|key| serde_json::json!({ "k": escape_bytes(key.as_ref()) })),
                )
                .await
                .unwrap(),
        }
    }
}

pub async fn page(table: &Table, query: &Query, at: At, size: usize) -> Page {
    table
        .page(query, PageRequest::new(at).size(size))
        .await
        .unwrap()
}

pub fn keys(page: &Page) -> Vec<String> {
    page.rows
        .iter()
        .map(|row| escape_bytes(row.key()))
        .collect()
}

/// Every page from the first on, each as its keys joined by blanks.
pub async fn walk(table: &Table, query: &Query, size: usize) -> Vec<String> {
    let (mut pages, mut at) = (Vec::new(), Some(At::First));
    while let Some(here) = at {
        let page = page(table, query, here, size).await;
        pages.push(keys(&page).join(" "));
        at = page.next.map(At::Cursor);
    }
    pages
}

/// The keys of the matching rows, which pages and the count must agree on.
pub async fn matching(table: &Table, condition: &str) -> String {
    let query = Query::new().filter(condition);
    let found = keys(&page(table, &query, At::First, 1000).await);
    assert_eq!(
        table.count(&query).await.unwrap().rows,
        found.len() as u64,
        "{condition}"
    );
    found.join(" ")
}

pub async fn until_fired(fault: &Trigger, times: usize) {
    for _ in 0..600 {
        if fault.fired() >= times {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("the fault fired {} times, not {times}", fault.fired());
}
