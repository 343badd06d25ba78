//! The settings that this client knows, and how each value is read.

use std::time::Duration;

use super::{Config, RegistryKind, security};
use crate::address::split_port;
use crate::{Error, Result};

pub(super) const QUORUM: &str = "hbase.zookeeper.quorum";
pub(super) const BOOTSTRAP_SERVERS: &str = "hbase.client.bootstrap.servers";
pub(super) const ZNODE_PARENT: &str = "zookeeper.znode.parent";
pub(super) const CACHING: &str = "hbase.client.scanner.caching";

const MASTER_PORT: u16 = 16000;

/// A value, or what was expected in its place.
pub(super) type Parsed<T> = Result<T, &'static str>;
pub(super) type Setter = fn(&mut Config, &str) -> Parsed<()>;

/// A file's settings are applied in this order, so of several registries the last wins.
const SETTINGS: &[(&str, Setter)] = &[
    ("hbase.master.port", |c, v| {
        // 0 tells a master to take any free port, and clients then try the default.
        port(v).map(|port| c.master_port = Some(port).filter(|&port| port != 0))
    }),
    ("hbase.masters", |c, v| {
        let default_port = c.master_port.unwrap_or(MASTER_PORT);
        let with_port = |(host, port): (_, Option<_>)| (host, port.or(Some(default_port)));
        c.masters = hosts(v)?.into_iter().map(with_port).collect();
        (c.bootstrap_servers, c.registry) = (c.masters.clone(), RegistryKind::Rpc);
        Ok(())
    }),
    (BOOTSTRAP_SERVERS, |c, v| {
        hosts(v).map(|hosts| (c.bootstrap_servers, c.registry) = (hosts, RegistryKind::Rpc))
    }),
    (QUORUM, |c, v| quorum(c, v, false)),
    ("hbase.client.zookeeper.quorum", |c, v| quorum(c, v, true)),
    ("hbase.client.registry.impl", |c, v| {
        // A registry that is unknown or has no addresses leaves the choice to the addresses given.
        match v.rsplit('.').next().unwrap_or_default() {
            "MasterRegistry" if !c.masters.is_empty() => {
                (c.bootstrap_servers, c.registry) = (c.masters.clone(), RegistryKind::Rpc);
            }
            "RpcConnectionRegistry" if !c.bootstrap_servers.is_empty() => {
                c.registry = RegistryKind::Rpc;
            }
            "ZKConnectionRegistry" => c.registry = RegistryKind::ZooKeeper,
            _ => {}
        }
        Ok(())
    }),
    ("hbase.zookeeper.property.clientPort", |c, v| {
        port(v).map(|port| c.zookeeper_port = port)
    }),
    ("hbase.client.zookeeper.property.clientPort", |c, v| {
        port(v).map(|port| c.client_zookeeper_port = Some(port))
    }),
    (ZNODE_PARENT, |c, v| {
        c.znode_parent = format!("/{}", v.trim_matches('/'));
        Ok(())
    }),
    ("hbase.meta.table.suffix", |c, v| {
        c.meta_table = (!v.is_empty()).then(|| format!("hbase:meta_{v}"));
        Ok(())
    }),
    ("hbase.ipc.client.socket.timeout.connect", |c, v| {
        timeout(v).map(|time| c.connect_timeout = time)
    }),
    (
        "hbase.ipc.client.connection.minIdleTimeBeforeClose",
        |c, v| timeout(v).map(|time| c.max_idle = time),
    ),
    ("hbase.rpc.timeout", |c, v| {
        timeout(v).map(|time| c.rpc_timeout = time)
    }),
    ("hbase.client.operation.timeout", |c, v| {
        timeout(v).map(|time| c.operation_timeout = time)
    }),
    ("hbase.client.scanner.timeout.period", |c, v| {
        timeout(v).map(|time| c.scanner_timeout = time)
    }),
    ("hbase.client.pause", |c, v| {
        milliseconds(v).map(|time| c.pause = time)
    }),
    ("hbase.client.retries.number", |c, v| {
        let retries = number(v).ok_or("a number of retries");
        retries.map(|retries| c.retries = Some(retries))
    }),
    (CACHING, |c, v| {
        let rows = number::<i32>(v).filter(|&rows| rows > 0);
        let rows = rows.ok_or("a number of rows from 1 to 2147483647");
        rows.map(|rows| c.caching = rows as u32)
    }),
];

pub(super) fn all() -> impl Iterator<Item = &'static (&'static str, Setter)> {
    SETTINGS.iter().chain(security::SETTINGS)
}

pub(super) fn apply(config: &mut Config, name: &str, value: &str) -> Result<()> {
    let Some((_, setter)) = all().find(|(known, _)| *known == name) else {
        let names = all().map(|(known, _)| *known);
        let remedy = match hbpage_common::names::nearest(name, names) {
            Some(known) => format!("did you mean {known}?"),
            None => "use a name from hbase-site.xml, such as hbase.rpc.timeout".into(),
        };
        let message = format!("unknown setting {name:?}; {remedy}");
        return Err(Error::config(message));
    };
    setter(config, value)
        .map_err(|expected| Error::config(format!("{name} must be {expected}, not {value:?}")))
}

fn quorum(config: &mut Config, list: &str, is_for_clients: bool) -> Parsed<()> {
    config.quorum = hosts(list)?;
    config.quorum_is_for_clients = is_for_clients;
    config.registry = RegistryKind::ZooKeeper;
    Ok(())
}

/// Decimal or, as Hadoop allows, hexadecimal after `0x`.
fn number<N: TryFrom<u64>>(value: &str) -> Option<N> {
    let number = match value.strip_prefix("0x").or(value.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => value.parse(),
    };
    number.ok()?.try_into().ok()
}

fn port(value: &str) -> Parsed<u16> {
    number(value).ok_or("a port number")
}

fn hosts(list: &str) -> Parsed<Vec<(String, Option<u16>)>> {
    let entries = list.split([',', ' ', '\t', '\r', '\n']);
    let hosts: Option<Vec<_>> = entries.filter(|e| !e.is_empty()).map(split_port).collect();
    let hosts = hosts.filter(|hosts| !hosts.is_empty());
    hosts.ok_or("one or more of HOST or HOST:PORT, separated by commas")
}

fn milliseconds(value: &str) -> Parsed<Duration> {
    let count: u64 = number(value).ok_or("a number of milliseconds")?;
    Ok(Duration::from_millis(count.min(i32::MAX as u64)))
}

/// To HBase, zero means no timeout.
fn timeout(value: &str) -> Parsed<Duration> {
    match milliseconds(value)? {
        Duration::ZERO => Ok(Duration::from_millis(i32::MAX as u64)),
        time => Ok(time),
    }
}
