//! Client settings, under HBase's own names.

mod files;
mod passwords;
mod reporter;
mod security;
mod settings;
mod site_xml;
mod variables;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use security::{KerberosSettings, Protection, TlsSettings};

use crate::address::{Address, split_port};
use crate::{Error, Result};
use reporter::Reporter;

const REGION_SERVER_PORT: u16 = 16020;

/// Who says where meta and the master are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegistryKind {
    ZooKeeper,
    Rpc,
}

/// Where a cluster is and how to talk to it. A later setting replaces an earlier one.
///
/// ```
/// let mut config = hbpage_hbase::Config::from_uri("hbase+zk://zk1:2181,zk2:2181/hbase")?;
/// config.set("hbase.rpc.timeout", "5000")?;
/// config.resolve("hbase-docker", "127.0.0.1")?;
/// # Ok::<(), hbpage_hbase::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) registry: RegistryKind,
    quorum: Vec<(String, Option<u16>)>,
    /// Whether `quorum` is the one set aside for clients, which may have a port of its own.
    quorum_is_for_clients: bool,
    zookeeper_port: u16,
    client_zookeeper_port: Option<u16>,
    master_port: Option<u16>,
    masters: Vec<(String, Option<u16>)>,
    bootstrap_servers: Vec<(String, Option<u16>)>,
    pub(crate) znode_parent: String,
    /// `None` is `hbase:meta`.
    pub(crate) meta_table: Option<String>,
    pub(crate) connect_timeout: Duration,
    pub(crate) max_idle: Duration,
    pub(crate) rpc_timeout: Duration,
    pub(crate) operation_timeout: Duration,
    pub(crate) scanner_timeout: Duration,
    pub(crate) pause: Duration,
    /// `None` leaves the count to the kind of fault.
    pub(crate) retries: Option<u32>,
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) caching: u32,
    pub(crate) kerberos: KerberosSettings,
    pub(crate) tls: TlsSettings,
    rewrites: HashMap<(String, Option<u16>), (String, Option<u16>)>,
    files: files::FileSettings,
}

impl Default for Config {
    /// HBase's own defaults, and no cluster.
    fn default() -> Self {
        Self {
            registry: RegistryKind::ZooKeeper,
            quorum: Vec::new(),
            quorum_is_for_clients: false,
            zookeeper_port: 2181,
            client_zookeeper_port: None,
            master_port: None,
            masters: Vec::new(),
            bootstrap_servers: Vec::new(),
            znode_parent: "/hbase".into(),
            meta_table: None,
            connect_timeout: Duration::from_secs(10),
            max_idle: Duration::from_secs(120),
            rpc_timeout: Duration::from_secs(60),
            operation_timeout: Duration::from_secs(1200),
            scanner_timeout: Duration::from_secs(60),
            pause: Duration::from_millis(100),
            retries: None,
            reporter: Arc::new(Reporter::new(|text| tracing::warn!("{text}"))),
            caching: i32::MAX as u32,
            kerberos: KerberosSettings::default(),
            tls: TlsSettings::default(),
            rewrites: HashMap::new(),
            files: files::FileSettings::default(),
        }
    }
}

impl Config {
    /// Reads `hbase+zk://zk1:2181,zk2:2181/hbase` or `hbase+rpc://host:16020`. Settings may follow
    /// as `?name=value&name=value`.
    pub fn from_uri(uri: &str) -> Result<Self> {
        let mut config = Self::default();
        config.set_uri(uri)?;
        Ok(config)
    }

    /// Reads an `hbase-site.xml`, ignoring the settings that do not concern this client.
    ///
    /// `hbase.client.scanner.caching` is among those: a file's value is meant for other clients.
    pub fn from_site_xml(path: &Path) -> Result<Self> {
        let mut config = site_xml::read(path)?;
        (config.files.site, config.files.cluster) = (Some(path.into()), Some(config.address()));
        Ok(config)
    }

    /// Reads all the settings of another client, such as a Hadoop `Configuration`, as those of a
    /// site file are read. They need not name a cluster.
    pub fn from_site_settings(settings: &[(String, String)]) -> Result<Self> {
        let (mut config, for_files) = site_xml::read_settings(settings, files::is_for_files)?;
        (config.files.inherited, config.files.cluster) = (for_files, Some(config.address()));
        Ok(config)
    }

    /// Calls `tell` every 15 seconds or so while an operation has been failing for some seconds
    /// and is still retried. By default that is logged through `tracing`, as a warning.
    pub fn on_long_retry(&mut self, tell: fn(&str)) {
        self.reporter = Arc::new(Reporter::new(tell));
    }

    /// Lays a URI, as [`Config::from_uri`] takes it, over the settings so far.
    pub fn set_uri(&mut self, uri: &str) -> Result<()> {
        self.apply_uri(uri.trim()).map_err(|cause| {
            let shown = Self::hide_passwords(uri);
            let shown = shown.split('?').next().unwrap_or_default();
            Error::config(format!("cannot use the address {shown:?}: {cause}"))
        })
    }

    /// A URI or a `name=value` setting, with `***` in place of each password or key.
    ///
    /// ```
    /// let uri = "hbase+zk://zk1?hbase.rpc.tls.keystore.password=secret&hbase.rpc.timeout=5";
    /// let shown = hbpage_hbase::Config::hide_passwords(uri);
    /// assert!(shown.ends_with("password=***&hbase.rpc.timeout=5"));
    /// ```
    pub fn hide_passwords(text: &str) -> String {
        passwords::hide(text)
    }

    fn apply_uri(&mut self, uri: &str) -> Result<()> {
        passwords::check_placement(uri).map_err(Error::config)?;
        let (scheme, rest) = uri.split_once("://").unwrap_or_default();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let has_path = !path.trim_matches('/').is_empty();
        match scheme.to_ascii_lowercase().as_str() {
            "hbase+zk" => self.set(settings::QUORUM, hosts)?,
            "hbase+rpc" if !has_path => self.set(settings::BOOTSTRAP_SERVERS, hosts)?,
            _ => {
                let forms = "write hbase+zk://zk1:2181,zk2:2181/hbase or hbase+rpc://host:16020";
                return Err(Error::config(forms));
            }
        }
        if has_path {
            self.set(settings::ZNODE_PARENT, path)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            self.set(name, value)?;
        }
        Ok(())
    }

    /// Changes one setting, such as `hbase.rpc.timeout`.
    ///
    /// Fails on a wrong value, and on a name that this client does not know. `hbase.rootdir` and
    /// Hadoop's settings are only kept, for [`Config::file_settings`].
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match (name.trim(), value.trim()) {
            (name, value) if files::is_for_files(name) => self.files.set(name, value),
            (name, value) => settings::apply(self, name, value),
        }
    }

    /// Dials `address` wherever the cluster advertises `name`, as Docker and tunnels need.
    ///
    /// Each is `host` or `host:port`. A name with a port beats the bare name, and an address
    /// without one keeps the advertised port.
    pub fn resolve(&mut self, name: &str, address: &str) -> Result<()> {
        let parse = |text: &str| {
            split_port(text.trim()).ok_or_else(|| {
                Error::config(format!(
                    "cannot resolve {name:?} to {address:?}: write each as HOST or HOST:PORT"
                ))
            })
        };
        self.rewrites.insert(parse(name)?, parse(address)?);
        Ok(())
    }

    /// Whether a cluster is named, by a ZooKeeper quorum or by bootstrap servers.
    pub fn has_quorum(&self) -> bool {
        !self.registry_servers().is_empty()
    }

    /// The cluster's address as a URI, without settings.
    pub fn address(&self) -> String {
        let servers = self.registry_servers();
        let servers: Vec<_> = servers.iter().map(Address::to_string).collect();
        let servers = servers.join(",");
        match self.registry {
            RegistryKind::ZooKeeper => format!("hbase+zk://{servers}{}", self.znode_parent),
            RegistryKind::Rpc => format!("hbase+rpc://{servers}"),
        }
    }

    pub(crate) fn registry_servers(&self) -> Vec<Address> {
        let (hosts, default_port) = match self.registry {
            RegistryKind::ZooKeeper => {
                let own_port = (self.client_zookeeper_port).filter(|_| self.quorum_is_for_clients);
                (&self.quorum, own_port.unwrap_or(self.zookeeper_port))
            }
            RegistryKind::Rpc => (&self.bootstrap_servers, REGION_SERVER_PORT),
        };
        let address =
            |(host, port): &(String, Option<u16>)| Address::new(host, port.unwrap_or(default_port));
        hosts.iter().map(address).collect()
    }

    /// Where to dial for an advertised address.
    pub(crate) fn rewrite(&self, advertised: &Address) -> Address {
        let rule = |port| self.rewrites.get(&(advertised.host.to_string(), port));
        match rule(Some(advertised.port)).or_else(|| rule(None)) {
            Some((host, port)) => Address::new(host, port.unwrap_or(advertised.port)),
            None => advertised.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_take_default_ports_a_parent_and_settings() {
        let address = |uri| Config::from_uri(uri).unwrap().address();
        assert_eq!(address("hbase+zk://a,B:1"), "hbase+zk://a:2181,b:1/hbase");
        assert_eq!(
            address("HBASE+ZK://[::1]/x/y/"),
            "hbase+zk://[::1]:2181/x/y"
        );
        assert_eq!(address("hbase+rpc://a/"), "hbase+rpc://a:16020");
        let mut config = Config::from_uri("hbase+zk://a?hbase.rpc.timeout=7").unwrap();
        assert_eq!(config.rpc_timeout, Duration::from_millis(7));
        config.set("hbase.rpc.timeout", "9").unwrap();
        assert_eq!(config.rpc_timeout, Duration::from_millis(9));
    }

    #[test]
    fn wrong_addresses_and_settings_name_the_remedy() {
        let refusal = |uri| Config::from_uri(uri).unwrap_err().to_string();
        assert!(refusal("http://a").contains("write hbase+zk://"));
        assert!(refusal("hbase+rpc://a/hbase").contains("write hbase+zk://"));
        assert!(refusal("hbase+zk://a:port").contains("HOST:PORT"));
        assert!(refusal("hbase+zk:///hbase").contains("HOST:PORT"));
        assert!(refusal("hbase+zk://a?hbase.rpc.timeout=5s").contains("milliseconds"));
        assert!(refusal("hbase+zk://a?hbase.rpc.timout=5").contains("mean hbase.rpc.timeout?"));
    }

    #[test]
    fn another_clients_settings_are_read_as_a_site_file_is() {
        let settings = [
            ("hbase.zookeeper.quorum", "${zk}"),
            ("zk", "a,b"),
            ("hbase.masters", "m"),
            ("hbase.client.bootstrap.servers", ""),
            ("hbase.regionserver.handler.count", "30"),
            ("hbase.rootdir", "hdfs://${zk}/hbase"),
        ];
        let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut config = Config::from_site_settings(&settings).unwrap();
        assert_eq!(config.address(), "hbase+zk://a:2181,b:2181/hbase");
        let root = |config: &Config| config.file_settings().unwrap().remove("hbase.rootdir");
        assert_eq!(root(&config).unwrap(), "hdfs://a,b/hbase");
        config.set_uri("hbase+zk://other").unwrap();
        assert_eq!(root(&config), None);
    }

    #[test]
    fn a_rewrite_with_a_port_beats_one_without() {
        let mut config = Config::default();
        config.resolve("RS", "127.0.0.1").unwrap();
        config.resolve("rs:2", "::1").unwrap();
        config.resolve("rs:3", "tunnel:9").unwrap();
        let dialled = |host, port| config.rewrite(&Address::new(host, port)).to_string();
        assert_eq!(dialled("rs", 1), "127.0.0.1:1");
        assert_eq!(dialled("rs", 2), "[::1]:2");
        assert_eq!(dialled("Rs", 3), "tunnel:9");
        assert_eq!(dialled("other", 3), "other:3");
    }
}
