//! Takes, lists, drops and opens a store's snapshots.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hbpage_hbase::{Client, Config};
use hbpage_model::layout::NameTemplate;
use hbpage_model::{Error, ErrorKind, Result};
use hbpage_store::backend::Backend;
use hbpage_store::{HBase, Snapshot};
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::Mutex;

use super::Store;
use super::builder::{ROOT_DIRECTORY, no_snapshots};

/// How often [`Store::latest`] looks whether a name was taken again.
const RECHECK: Duration = Duration::from_secs(1);

/// What is known of a snapshot without reading its rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// Its name.
    pub name: String,
    /// The table that it is of.
    pub table: String,
    /// When it was taken.
    pub created: Timestamp,
    /// When HBase may delete it, if it has a TTL.
    pub expires: Option<Timestamp>,
}

impl SnapshotInfo {
    fn new(name: &str, table: &str, created: i64, ttl_seconds: Option<u64>) -> Self {
        let created = Timestamp::from_millisecond(created).unwrap_or(Timestamp::MAX);
        Self {
            name: name.into(),
            table: table.into(),
            created,
            expires: ttl_seconds.and_then(|ttl| created.checked_add(Duration::from_secs(ttl)).ok()),
        }
    }
}

/// The way from a store to its snapshots' files.
#[derive(Clone)]
pub(super) struct Files {
    root: Arc<Root>,
    latest: Arc<Mutex<Option<Seen>>>,
}

/// What [`Store::latest`] gave last, and when its name was last looked up.
type Seen = (Arc<Snapshot>, Instant);

/// The root directory, which is opened only when a snapshot is.
struct Root {
    config: Config,
    ignores_cell_acls: bool,
    opened: OnceLock<Snapshot>,
}

impl Files {
    pub fn new(config: Config, ignores_cell_acls: bool) -> Self {
        let root = Root {
            config,
            ignores_cell_acls,
            opened: OnceLock::new(),
        };
        Self {
            root: Arc::new(root),
            latest: Arc::default(),
        }
    }

    /// Makes `address` the root directory, in place of `hbase.rootdir`.
    pub fn open_root(&self, address: &str) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(self.root.open(Some(address))?.clone()))
    }
}

impl Root {
    fn open(&self, address: Option<&str>) -> Result<&Snapshot> {
        if let Some(root) = self.opened.get() {
            return Ok(root);
        }
        let settings = self.config.file_settings()?;
        let Some(address) = address.or(settings.get(ROOT_DIRECTORY).map(String::as_str)) else {
            let message = format!(
                "the settings do not say where the files of {} are: set {ROOT_DIRECTORY}, as in \
                 hdfs://nn:8020/hbase, or name an hbase-site.xml that has it as the store",
                self.config.address()
            );
            return Err(Error::new(ErrorKind::Config, message));
        };
        let root = Snapshot::root(address, &settings, self.ignores_cell_acls)?;
        Ok(self.opened.get_or_init(|| root))
    }
}

impl Store {
    /// The snapshot of this name, as a store that can only be read. Its files are first read when it
    /// is used, and from then on it stays that snapshot, even if the name is taken again.
    pub fn snapshot(&self, name: &str) -> Result<Self> {
        let mut store = self.reading(Arc::new(self.root()?.named(name)?));
        store.files.latest = Arc::default();
        Ok(store)
    }

    /// This snapshot, with every read failing unless it was taken at this time.
    #[doc(hidden)]
    #[must_use]
    pub fn created_at(&self, created: Timestamp) -> Self {
        match self.backend.snapshot() {
            Some(own) => self.reading(Arc::new(own.created_at(created.as_millisecond()))),
            None => self.clone(),
        }
    }

    /// The live tables of the store that this snapshot was opened from. Fails if that is only a root
    /// directory.
    pub fn live(&self) -> Result<Self> {
        match self.backend.snapshot() {
            Some(_) => Ok(self.reading(Arc::new(HBase::new(self.master()?.clone())))),
            None => Ok(self.clone()),
        }
    }

    /// For a snapshot, the one that has its name now; for any other store, the same store.
    ///
    /// A program that runs for long calls it for each request, and so follows a snapshot that is
    /// taken every night. It looks at the name at most once a second.
    pub async fn latest(&self) -> Result<Self> {
        let Some((own, name)) = self.named_snapshot() else {
            return Ok(self.clone());
        };
        // Callers wait for one look-up, and so share one new snapshot with its caches.
        let mut latest = self.files.latest.lock().await;
        let newest = match latest.clone() {
            Some((seen, checked)) if checked.elapsed() < RECHECK => return Ok(self.reading(seen)),
            Some((seen, _)) if !seen.is_outdated().await? => seen,
            _ => Arc::new(own.named(name)?),
        };
        *latest = Some((newest.clone(), Instant::now()));
        Ok(self.reading(newest))
    }

    /// Which snapshot this store reads, if it reads one.
    pub async fn snapshot_info(&self) -> Result<Option<SnapshotInfo>> {
        let Some((own, _)) = self.named_snapshot() else {
            return Ok(None);
        };
        let it = own.info().await?;
        Ok(Some(SnapshotInfo::new(
            &it.name, &it.table, it.created, it.ttl,
        )))
    }

    /// The name of the snapshot that this store reads, if it reads one.
    pub fn snapshot_name(&self) -> Option<&str> {
        self.backend.snapshot()?.name()
    }

    /// Whether this is a root directory with no snapshot chosen, which has no tables to read.
    pub fn is_root(&self) -> bool {
        (self.backend.snapshot()).is_some_and(|own| own.name().is_none())
    }

    /// The snapshots of the cluster or the root directory, by name.
    ///
    /// Under access control, a cluster shows other users' snapshots only to a global admin.
    pub async fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        Ok(match &self.client {
            Some(client) => (client.list_snapshots().await?.iter())
                .map(|it| SnapshotInfo::new(&it.name, &it.table, it.created, it.ttl))
                .collect(),
            None => (self.root()?.list().await?.iter())
                .map(|it| SnapshotInfo::new(&it.name, &it.table, it.created, it.ttl))
                .collect(),
        })
    }

    /// Flushes a table and takes a snapshot of it. Fails if the name is in use.
    ///
    /// It holds every write that was acknowledged before the call, but is not one instant: each
    /// region is flushed on its own. From HBase 2.3 on, the master deletes it some time after `ttl`.
    ///
    /// `table` may be the template of a set. `name` must then have the same placeholder.
    pub async fn take_snapshot(
        &self,
        table: &str,
        name: &str,
        ttl: Option<Duration>,
    ) -> Result<()> {
        match NameTemplate::parse(table).map_err(Error::request)? {
            Some(tables) => self.take_set(&tables, name, ttl).await,
            None => Ok(self.master()?.take_snapshot(table, name, ttl).await?),
        }
    }

    /// Deletes a snapshot, or those of a set. Whoever is still reading it may then get an error.
    pub async fn drop_snapshot(&self, name: &str) -> Result<()> {
        let was_there = match NameTemplate::parse(name).map_err(Error::request)? {
            Some(names) => self.drop_set(&names).await?,
            None => self.master()?.drop_snapshot(name).await?,
        };
        if was_there {
            return Ok(());
        }
        let message = format!(
            "{} has no snapshot `{name}`; `hbpage snapshot list` lists those that there are",
            self.address
        );
        Err(Error::new(ErrorKind::NotFound, message))
    }

    /// The name and creation time that a part holds.
    pub(crate) async fn snapshot_taken(&self) -> Result<Option<(String, i64)>> {
        Ok((self.snapshot_info().await?).map(|it| (it.name, it.created.as_millisecond())))
    }

    fn named_snapshot(&self) -> Option<(&Snapshot, &str)> {
        let own = self.backend.snapshot()?;
        Some((own, own.name()?))
    }

    fn reading(&self, backend: Arc<dyn Backend>) -> Self {
        Self {
            backend,
            ..self.clone()
        }
    }

    fn root(&self) -> Result<&Snapshot> {
        match (self.backend.snapshot(), &self.client) {
            (Some(own), _) => Ok(own),
            (None, Some(_)) => self.files.root.open(None),
            (None, None) => Err(no_snapshots(&self.address)),
        }
    }

    pub(crate) fn master(&self) -> Result<&Client> {
        match (&self.client, self.backend.snapshot()) {
            (Some(client), _) => Ok(client),
            (None, Some(_)) => Err(Error::request(format!(
                "{} is only a root directory; this needs a running cluster as the store",
                self.address
            ))),
            (None, None) => Err(no_snapshots(&self.address)),
        }
    }
}
