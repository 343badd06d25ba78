//! What only the master can do or tell.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hbpage_common::names::{split_table_name, table_name};
use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::fault::{Attempt, Cure, Fault};
use crate::retry::Retry;
use crate::rpc::{
    Change, DescribeTable, Family, ListRegionSizes, ListServers, ListTables, PollProcedure,
    ProcedureState, RegionSize, StartProcedure, TableState,
};
use crate::wire::cell::MAX_KEY;
use crate::{Client, Error, ErrorKind, Result};

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_millis(500);

impl Client {
    /// Creates a table, and its namespace if need be. Each family gets `settings`, by HBase's names.
    ///
    /// A region starts at each of `splits`. Gives `false`, and changes nothing, if the table exists.
    pub async fn create_table(
        &self,
        table: &str,
        families: &[Bytes],
        splits: &[Vec<u8>],
        settings: &[(&str, String)],
    ) -> Result<bool> {
        check_creation(table_name(table)?, families, splits)?;
        // Without this setting, HBase 0.94 keeps three versions, and HBase 1 fails.
        let settings = [&[("VERSIONS", "1".into())], settings].concat();
        let setting =
            |(name, value): &(&str, String)| (name.to_string().into(), value.clone().into());
        let family = |name| Family {
            name,
            is_mob: false,
            settings: settings.iter().map(setting).collect(),
        };
        let families = Vec::from_iter(sorted_set(families).into_iter().map(family));
        self.create(table, &families, &sorted_set(splits)).await
    }

    /// Creates a table with the families, their settings and the region boundaries of `model`.
    ///
    /// Gives `false`, and changes nothing, if the table exists.
    pub async fn create_table_like(&self, table: &str, model: &str) -> Result<bool> {
        let (families, regions) = (
            self.families(model).await?,
            self.fresh_regions(model).await?,
        );
        let splits = Vec::from_iter(regions.iter().filter_map(|it| it.end.clone()));
        self.create(table, &families, &splits).await
    }

    async fn create(&self, table: &str, families: &[Family], splits: &[Vec<u8>]) -> Result<bool> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let creation = Change::CreateTable {
            name: table,
            families,
            splits,
        };
        let mut retry = cluster.retry("create", table);
        retry.run(|by| cluster.check_name(table, by)).await?;
        let known = ["TableExists", "NamespaceNotFound"];
        let mut refusal = cluster.procedure(&mut retry, creation, &known).await?;
        if refusal == Some("NamespaceNotFound") {
            let namespace = Change::CreateNamespace(split_table_name(table).0);
            cluster
                .procedure(&mut retry, namespace, &["NamespaceExist"])
                .await?;
            refusal = cluster.procedure(&mut retry, creation, &known[..1]).await?;
        }
        if refusal.is_none() {
            cluster.regions.forget(table);
        }
        Ok(refusal.is_none())
    }

    /// Disables a table and deletes it with all its rows.
    pub async fn drop_table(&self, table: &str) -> Result<()> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let mut retry = cluster.retry("drop", table);
        retry.run(|by| cluster.check_name(table, by)).await?;
        for change in [Change::DisableTable(table), Change::DeleteTable(table)] {
            cluster
                .procedure(&mut retry, change, &["TableNotEnabled"])
                .await?;
        }
        cluster.regions.forget(table);
        Ok(())
    }

    /// The names of the user tables that this user may see, sorted.
    pub async fn list_tables(&self) -> Result<Vec<String>> {
        let mut retry = self.cluster.retry("list the tables", "");
        let mut names = retry
            .run(|by| self.cluster.ask_master(&ListTables, by))
            .await?;
        names.sort();
        Ok(names)
    }

    /// A table's column families. Under access control this needs ADMIN or CREATE permission.
    pub async fn families(&self, table: &str) -> Result<Vec<Family>> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let (request, mut retry) = (DescribeTable(table), cluster.retry("describe", table));
        match retry.run(|by| cluster.ask_master(&request, by)).await? {
            Some(families) => Ok(families),
            None => Err(retry.error(Fault::fatal(ErrorKind::TableNotFound, "no such table"))),
        }
    }

    /// The size of every open region of the cluster, by [`Region::name`](crate::Region::name), as
    /// its server last reported it.
    pub async fn region_sizes(&self) -> Result<HashMap<Bytes, RegionSize>> {
        let mut retry = self.cluster.retry("read the regions' sizes", "");
        retry
            .run(|by| self.cluster.ask_master(&ListRegionSizes, by))
            .await
    }

    /// The tables in `hbase:meta` whose names begin with `prefix`. Unlike [`Self::list_tables`], this
    /// needs no master, and has the tables that this user may not read.
    pub async fn tables_with_prefix(&self, prefix: &str) -> Result<Vec<String>> {
        let mut retry = self
            .cluster
            .retry("list the tables that begin with", prefix);
        retry
            .run(|by| self.cluster.tables_in_meta(prefix, by))
            .await
    }

    /// Whether `hbase:meta` lists a region of this table. Any user may ask, of system tables too.
    pub async fn has_table(&self, table: &str) -> Result<bool> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let mut retry = cluster.retry("look for", table);
        retry.run(|by| cluster.has_regions(table, by)).await
    }

    /// The times, in milliseconds since 1970, between which the live region servers' clocks lie:
    /// from the oldest of their last reports to the master, until the latest next report is due.
    pub async fn server_time(&self) -> Result<std::ops::RangeInclusive<i64>> {
        let cluster = &self.cluster;
        let mut retry = cluster.retry("read the servers' clocks", "");
        let times = retry.run(|by| async move {
            if !cluster.abilities(by).await?.tells_time {
                return Err(Fault::fatal(
                    ErrorKind::Unsupported,
                    "HBase 0.94 does not tell them",
                ));
            }
            let servers = cluster.ask_master(&ListServers, by).await?;
            let reports = || servers.iter().filter_map(|(_, clock)| *clock);
            let earliest = reports().map(|(last, _)| last).min();
            let both = earliest.zip(reports().map(|(_, next)| next).max());
            both.map(|(earliest, latest)| earliest..=latest)
                .ok_or_else(|| Fault::unavailable("the master knows no live region server"))
        });
        times.await
    }
}

impl Cluster {
    /// Runs a procedure to its end. Gives the exception, if it fails with one of `expected`.
    async fn procedure(
        &self,
        retry: &mut Retry<'_>,
        change: Change<'_>,
        expected: &[&'static str],
    ) -> Result<Option<&'static str>> {
        let nonces = nonces();
        let (request, mut started) = (StartProcedure { change, nonces }, None);
        loop {
            let attempt = self.await_procedure(&request, &mut started, retry.deadline());
            match attempt.await {
                Ok(()) => return Ok(None),
                Err(fault) => match expected.iter().find(|name| **name == fault.exception) {
                    Some(name) => return Ok(Some(name)),
                    None => retry.pause(fault).await?,
                },
            }
        }
    }

    /// Watches ZooKeeper and meta, for a master that does not report on its work.
    async fn await_effect(&self, change: Change<'_>, deadline: Instant) -> Attempt<()> {
        for pause in polls(deadline) {
            tokio::time::sleep(pause).await;
            let state = |table| self.table_state(table, deadline);
            let is_done = match change {
                Change::CreateTable { name, .. } => {
                    let regions = self.fresh_regions(name, deadline).await;
                    regions
                        .is_ok_and(|regions| regions.iter().all(|region| region.address.is_some()))
                        && state(name).await? != Some(TableState::Enabling)
                }
                Change::DisableTable(name) => state(name).await? == Some(TableState::Disabled),
                Change::DeleteTable(name) => {
                    !self.has_regions(name, deadline).await?
                        && state(name).await? != Some(TableState::Disabled)
                }
                Change::CreateNamespace(_) => true,
            };
            if is_done {
                return Ok(());
            }
        }
        Err(unfinished())
    }

    async fn await_procedure(
        &self,
        request: &StartProcedure<'_>,
        started: &mut Option<Option<u64>>,
        deadline: Instant,
    ) -> Attempt<()> {
        if started.is_none() {
            *started = Some(self.ask_master(request, deadline).await?);
        }
        let id = match started.flatten() {
            Some(id) => id,
            // Older masters do some work within the call.
            None if self.pool.abilities().procedures => return Ok(()),
            None => return self.await_effect(request.change, deadline).await,
        };
        for pause in polls(deadline) {
            tokio::time::sleep(pause).await;
            match self.ask_master(&PollProcedure(id), deadline).await? {
                ProcedureState::Running => {}
                ProcedureState::Finished(Ok(())) => return Ok(()),
                ProcedureState::Finished(Err(cause)) => {
                    let fault =
                        Fault::remote("the master", &cause.class, &cause.trace, Cure::GiveUp);
                    let cure = Cure::GiveUp;
                    return Err(Fault { cure, ..fault });
                }
                ProcedureState::Lost => {
                    let message = format!("the master has lost procedure {id}; see its log");
                    return Err(Fault::fatal(ErrorKind::Server, message));
                }
            }
        }
        let message = format!("the master is still running procedure {id}; see its log");
        Err(Fault::fatal(ErrorKind::Unavailable, message))
    }
}

/// The pauses between polls, as long as they end before `deadline`.
pub(crate) fn polls(deadline: Instant) -> impl Iterator<Item = Duration> {
    let pauses = std::iter::successors(Some(FIRST_POLL), |pause| {
        Some(SLOWEST_POLL.min(*pause * 5 / 4))
    });
    pauses.take_while(move |pause| Instant::now() + *pause < deadline)
}

pub(crate) fn unfinished() -> Fault {
    let message = "the master has not finished; see its log";
    Fault::fatal(ErrorKind::Unavailable, message)
}

fn check_creation(table: &str, families: &[Bytes], splits: &[Vec<u8>]) -> Result<()> {
    if families.is_empty() {
        return Err(Error::invalid(format!(
            "table {table} needs a column family"
        )));
    }
    if splits.iter().any(|key| !(1..=MAX_KEY).contains(&key.len())) {
        return Err(Error::invalid(format!(
            "a split key takes 1 to {MAX_KEY} bytes"
        )));
    }
    Ok(())
}

fn sorted_set<T: Clone + Ord>(items: &[T]) -> Vec<T> {
    let mut items = items.to_vec();
    items.sort();
    items.dedup();
    items
}

/// From a generator of their own, since a caller may have seeded the thread's. A child after `fork`
/// inherits that generator's state too, so the process and the time are mixed in.
fn nonces() -> (u64, u64) {
    use std::hash::{BuildHasher, RandomState};
    let random = || RandomState::new().hash_one((std::process::id(), SystemTime::now())) | 1;
    (random(), random())
}
