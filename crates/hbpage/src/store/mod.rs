//! The public handle on a cluster, a snapshot or an embedded file, from which tables are made.

mod builder;
#[cfg(feature = "snapshots")]
mod own_snapshot;
#[cfg(feature = "snapshots")]
mod set_snapshots;
#[cfg_attr(not(feature = "snapshots"), path = "no_snapshots.rs")]
mod snapshots;

use std::fmt;
use std::sync::Arc;

use tokio_util::task::TaskTracker;

use crate::Table;
use hbpage_engine::rank::MapCache;
use hbpage_model::{Layout, Result};
use hbpage_store::TableInfo;
use hbpage_store::backend::Backend;

pub use builder::StoreBuilder;
#[cfg(feature = "snapshots")]
pub use snapshots::SnapshotInfo;

/// A cluster, a snapshot or an embedded store. Clones share its connections and page maps, so open
/// it once.
#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) maps: Arc<MapCache>,
    /// Gives back the leases of index work that was cancelled.
    pub(crate) releases: TaskTracker,
    address: Arc<str>,
    client: Option<hbpage_hbase::Client>,
    #[cfg_attr(not(feature = "snapshots"), expect(dead_code))]
    files: snapshots::Files,
}

impl Store {
    /// Opens the store at `address` with default settings. See [`StoreBuilder::address`].
    ///
    /// A cluster is first contacted when it is used.
    pub fn open(address: impl Into<String>) -> Result<Self> {
        Self::builder().address(address).open()
    }

    /// Opens a store with settings of your own.
    pub fn builder() -> StoreBuilder {
        StoreBuilder::default()
    }

    /// The table that `layout` describes. This does no I/O.
    pub fn table(&self, layout: Layout) -> Table {
        Table::new(self.clone(), layout)
    }

    /// The address that the store was opened with.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The underlying client, if the store was opened with a cluster's address.
    pub fn hbase(&self) -> Option<&hbpage_hbase::Client> {
        self.client.as_ref()
    }

    /// The store's tables, by name.
    pub async fn tables(&self) -> Result<Vec<TableInfo>> {
        let mut tables = self.backend.tables().await?;
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tables)
    }

    /// Removes a table and all its rows.
    pub async fn drop_table(&self, name: &str) -> Result<()> {
        self.backend
            .admin()?
            .drop_table(Layout::raw(name)?.table())
            .await
    }

    /// Succeeds if the store answers now.
    pub async fn ping(&self) -> Result<()> {
        self.backend.ping().await
    }

    /// Waits until the scanners of cancelled requests are closed. Call it before the program ends;
    /// otherwise the servers keep them until their leases expire. The same goes for the lease of a
    /// cancelled build or sync of an index.
    pub async fn close(&self) {
        self.releases.close();
        self.releases.wait().await;
        if let Some(client) = &self.client {
            client.close().await;
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.address).finish()
    }
}
