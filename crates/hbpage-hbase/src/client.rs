//! The handle that users hold.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hbpage_common::names::table_name;

use crate::cluster::Cluster;
use crate::{Abilities, Config, Error, Region, Result};

/// How long [`Client::close`] waits. A server also frees a scanner when its lease ends.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// A handle to one cluster. Clones are cheap and share connections and region locations.
///
/// Its calls need a Tokio runtime with I/O and time enabled. Each connection is served by the
/// runtime that first needed it, and is made again if that runtime is dropped.
#[derive(Clone)]
pub struct Client {
    pub(crate) cluster: Arc<Cluster>,
}

impl Client {
    /// Makes a client, which connects on first use. Fails if `config` names no cluster.
    pub fn new(config: Config) -> Result<Self> {
        if !config.has_quorum() {
            let remedy = "no cluster is named: give an address or set hbase.zookeeper.quorum";
            return Err(Error::config(remedy));
        }
        let cluster = Arc::new(Cluster::new(config)?);
        Ok(Self { cluster })
    }

    /// Who this client logs in as: `HADOOP_USER_NAME`, or else the system's user.
    ///
    /// Under Kerberos it is the principal, which stays the same once known. It is empty while
    /// there are no credentials.
    pub fn user(&self) -> String {
        self.cluster.pool.security.user().unwrap_or_default()
    }

    /// What the servers of `table` can do. The first call may have to ask the registry.
    pub async fn abilities(&self, table: &str) -> Result<&'static Abilities> {
        let mut retry = self.cluster.retry("scan", table);
        retry.run(|by| self.cluster.abilities(by)).await
    }

    /// A table's regions in key order, as last seen.
    ///
    /// They may be out of date, which is harmless when choosing where to divide work.
    pub async fn regions(&self, table: &str) -> Result<Vec<Arc<Region>>> {
        match self.cluster.regions.all(table_name(table)?) {
            Some(regions) => Ok(regions),
            None => self.fresh_regions(table).await,
        }
    }

    /// A table's regions in key order, read from `hbase:meta` now.
    pub async fn fresh_regions(&self, table: &str) -> Result<Vec<Arc<Region>>> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let mut retry = cluster.retry("find the regions of", table);
        retry.run(|by| cluster.fresh_regions(table, by)).await
    }

    /// The id that the cluster gave itself when it first started.
    pub async fn cluster_id(&self) -> Result<String> {
        let Cluster { pool, registry, .. } = &*self.cluster;
        let mut retry = self.cluster.retry("read the cluster's id", "");
        retry.run(|by| registry.cluster_id(pool, by)).await
    }

    /// Makes a round trip to the server of `hbase:meta`, with the usual retries.
    pub async fn ping(&self) -> Result<()> {
        let mut retry = self.cluster.retry("reach HBase", "");
        let read = retry.run(|by| self.cluster.has_regions("hbase:namespace", by));
        read.await.map(drop)
    }

    /// Waits, for up to 3 seconds, until the servers have closed every scanner that was dropped
    /// unfinished. Call it before the process exits. The client stays usable.
    pub async fn close(&self) {
        let closing = &self.cluster.closing;
        if !closing.is_empty()
            && tokio::time::timeout(CLOSE_TIMEOUT, closing.wait())
                .await
                .is_err()
        {
            tracing::debug!(scanners = closing.len(), "left to expire");
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Client({})", self.cluster.pool.config.address())
    }
}
