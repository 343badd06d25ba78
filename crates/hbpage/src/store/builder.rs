//! From an address and settings to an open store.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hbpage_engine::rank::MapCache;
use hbpage_hbase::{Client, Config};
use hbpage_model::{Error, ErrorKind, Result, setters};
use hbpage_store::backend::Backend;
use hbpage_store::{Embedded, HBase};

use super::Store;
use super::snapshots::Files;

const DEFAULT_FILE: &str = "hbpage.db";
pub(super) const ROOT_DIRECTORY: &str = "hbase.rootdir";

/// How to open a [`Store`].
///
/// ```
/// let store = hbpage::Store::builder()
///     .address("hbase+zk://zk1:2181,zk2:2181/hbase")
///     .setting("hbase.client.operation.timeout", "10000")
///     .open()?;
/// # Ok::<(), hbpage::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct StoreBuilder {
    address: Option<String>,
    site: Option<Vec<(String, String)>>,
    settings: Vec<(String, String)>,
    hosts: Vec<(String, String)>,
    create: bool,
    cache_dir: Option<PathBuf>,
    bookmark_rows: Option<u64>,
    on_long_retry: Option<fn(&str)>,
    snapshot: Option<String>,
    ignores_cell_acls: bool,
}

impl StoreBuilder {
    setters! {
        /// `hbase+zk://zk1:2181,zk2:2181/hbase`, `hbase+rpc://host:16020`, the path of an
        /// `hbase-site.xml`, or a path ending in `.db` for an embedded store. For a
        /// [`snapshot`](Self::snapshot) it may also be a root directory: `file:///backup/hbase`,
        /// `hdfs://nn:8020/hbase` or `s3://bucket/hbase`.
        ///
        /// A URI is laid over `$HBASE_CONF_DIR/hbase-site.xml`, if that variable is set.
        /// The default is HBase if `hbase.zookeeper.quorum` is set, and otherwise `hbpage.db`.
        fn address(address: impl Into<String>) => address = Some(address.into());

        /// All the settings of another client, in place of an `hbase-site.xml`. As in that file, the
        /// names that hbpage does not know are ignored.
        fn site(settings: Vec<(String, String)>) => site = Some(settings);

        /// Reads this snapshot's files in place of the live tables. They are under the address, if
        /// that is a root directory, or else under `hbase.rootdir`. Needs the feature `snapshots`.
        fn snapshot(name: impl Into<String>) => snapshot = Some(name.into());

        /// Whether a snapshot shows cells that have an ACL of their own. Files bypass those ACLs,
        /// so by default such a cell is an error.
        fn ignore_cell_acls(ignore: bool) => ignores_cell_acls = ignore;

        /// Whether an embedded store's file is made if it is not there.
        fn create(create: bool) => create = create;

        /// Keeps page maps in this directory too, where other processes find them.
        fn cache_dir(directory: impl Into<PathBuf>) => cache_dir = Some(directory.into());

        /// How many rows lie between the bookmarks of a page map; 128 by default. Fewer make jumps
        /// quicker and maps larger. A map that grows too large thins its bookmarks by itself.
        fn bookmark_every(rows: u64) => bookmark_rows = Some(rows);

        /// Calls `tell` with the cause while HBase keeps failing and is still retried, every 15
        /// seconds or so. By default that is logged through `tracing`, as a warning.
        fn on_long_retry(tell: fn(&str)) => on_long_retry = Some(tell);
    }

    /// A client setting, by HBase's or Hadoop's name for it. It overrides the address and the XML file.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Dials `address` for a host that the cluster advertises as `name`. Either may have a port.
    pub fn resolve(mut self, name: impl Into<String>, address: impl Into<String>) -> Self {
        self.hosts.push((name.into(), address.into()));
        self
    }

    /// Checks the settings and opens the store.
    pub fn open(self) -> Result<Store> {
        let has_extension = |address: &str, extension| {
            Path::new(address)
                .extension()
                .is_some_and(|found| found.eq_ignore_ascii_case(extension))
        };
        let site = || match &self.site {
            Some(settings) => Ok(Config::from_site_settings(settings)?),
            None => default_site(),
        };
        let (mut config, place) = match self.address.as_deref() {
            None if self.site.is_some() => (site()?, Place::Cluster),
            None => (Config::default(), Place::Cluster),
            Some(uri) if is_root(uri) => (site()?, Place::Root(uri)),
            Some(uri) if uri.contains("://") => {
                let mut config = site()?;
                config.set_uri(uri)?;
                (config, Place::Cluster)
            }
            Some(path) if has_extension(path, "xml") && self.site.is_some() => {
                let message = format!("give either {path} or another client's settings, not both");
                return Err(Error::new(ErrorKind::Config, message));
            }
            Some(path) if has_extension(path, "xml") => {
                (Config::from_site_xml(Path::new(path))?, Place::Cluster)
            }
            Some(path) if has_extension(path, "db") => (Config::default(), Place::File(path)),
            Some(other) => {
                let forms = "hbase+zk://HOST:2181/hbase, hbase+rpc://HOST:16020, the path of an hbase-site.xml, or a path ending in .db; for snapshots, also file:///DIRECTORY, hdfs://… or s3://…";
                let other = Config::hide_passwords(other);
                return Err(Error::new(
                    ErrorKind::Config,
                    format!("`{other}` is not a store: give {forms}"),
                ));
            }
        };
        for (name, value) in &self.settings {
            config.set(name, value)?;
        }
        for (name, address) in &self.hosts {
            config.resolve(name, address)?;
        }
        if let Some(tell) = self.on_long_retry {
            config.on_long_retry(tell);
        }
        let given = |wanted| {
            let last = self.settings.iter().rfind(|(name, _)| name == wanted);
            last.map(|(_, value)| value.as_str())
        };
        let place = match place {
            Place::Cluster if self.site.is_some() && !config.has_quorum() => {
                let message =
                    "the settings name no cluster: set hbase.zookeeper.quorum, or give an address";
                return Err(Error::new(ErrorKind::Config, message));
            }
            Place::Cluster if self.address.is_none() && !config.has_quorum() => {
                given(ROOT_DIRECTORY).map_or(Place::File(DEFAULT_FILE), Place::Root)
            }
            place => place,
        };
        let files = Files::new(config.clone(), self.ignores_cell_acls);
        let (backend, client, address): (Arc<dyn Backend>, _, _) = match place {
            Place::File(path) if self.snapshot.is_some() => return Err(no_snapshots(path)),
            Place::File(path) => {
                let embedded = Embedded::open(Path::new(path), self.create)?;
                (Arc::new(embedded), None, path.into())
            }
            Place::Root(uri) => (files.open_root(uri)?, None, uri.into()),
            Place::Cluster => {
                let address = (self.address.as_deref().map(Config::hide_passwords))
                    .or_else(|| Some(format!("hbase+zk://{}", given("hbase.zookeeper.quorum")?)))
                    .unwrap_or_else(|| config.address());
                let client = Client::new(config)?;
                (Arc::new(HBase::new(client.clone())), Some(client), address)
            }
        };
        let store = Store {
            backend,
            maps: Arc::new(MapCache::new(self.cache_dir, self.bookmark_rows)),
            releases: Default::default(),
            address: address.into(),
            client,
            files,
        };
        match &self.snapshot {
            Some(name) => store.snapshot(name),
            None => Ok(store),
        }
    }
}

/// What an address stands for.
enum Place<'a> {
    Cluster,
    /// An embedded store.
    File(&'a str),
    /// A copy of `hbase.rootdir`, or that directory itself.
    Root(&'a str),
}

fn is_root(address: &str) -> bool {
    let scheme = address.split_once(":/").unwrap_or_default().0;
    ["file", "hdfs", "viewfs", "s3", "s3a"].contains(&&*scheme.to_ascii_lowercase())
}

pub(super) fn no_snapshots(path: &str) -> Error {
    Error::request(format!(
        "{path} is an embedded store, which has no snapshots; name a cluster or a root directory \
         as the store"
    ))
}

impl fmt::Debug for StoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |(name, value): &(_, _)| Config::hide_passwords(&format!("{name}={value}"));
        let settings: Vec<_> = self.settings.iter().map(shown).collect();
        f.debug_struct("StoreBuilder")
            .field(
                "address",
                &self.address.as_deref().map(Config::hide_passwords),
            )
            .field("settings", &settings)
            .field("hosts", &self.hosts)
            .field("create", &self.create)
            .field("cache_dir", &self.cache_dir)
            .field("bookmark_rows", &self.bookmark_rows)
            .field("snapshot", &self.snapshot)
            .finish()
    }
}

/// HBase's own tools find their settings, such as those for Kerberos, by the same variable.
fn default_site() -> Result<Config> {
    let directory = std::env::var_os("HBASE_CONF_DIR").filter(|directory| !directory.is_empty());
    Ok(match directory {
        Some(directory) => Config::from_site_xml(&Path::new(&directory).join("hbase-site.xml"))?,
        None => Config::default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_builder_nor_its_store_shows_a_password() {
        let builder = Store::builder()
            .address("hbase+zk://zk1?hbase.rpc.tls.keystore.password=s3cret")
            .setting("hbase.rpc.tls.truststore.password", "s3cret");
        let store = builder.clone().open().unwrap();
        let shown = format!("{builder:?} {store:?} {}", store.address());
        assert!(
            shown.contains("zk1") && !shown.contains("s3cret"),
            "{shown}"
        );
    }
}
