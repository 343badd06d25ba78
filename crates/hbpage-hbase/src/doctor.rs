//! Walks the way to a table step by step, to find where it breaks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::{StreamExt, stream};
use hbpage_common::names::table_name;
use tokio::time::Instant;

use crate::address::Address;
use crate::config::RegistryKind;
use crate::fault::{Attempt, Fault};
use crate::rpc::{ListServers, LiveServer, ScanRequest, ScanSpec, Service};
use crate::{Client, Config, Filter, Scan, registry};

/// Each step is tried once, for this long.
const PATIENCE: Duration = Duration::from_secs(10);
const CONCURRENT_SERVERS: usize = 16;
/// HBase's own default for `hbase.master.maxclockskew`.
const MAX_SKEW_MS: i64 = 30_000;

/// How a [`Step`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It works.
    Passed,
    /// It does not work, but rows can still be read.
    Warning,
    /// It keeps rows from being read.
    Failed,
}

/// One finding of [`diagnose`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// What was tried, such as `ZooKeeper` or `table`.
    pub name: &'static str,
    /// How it went.
    pub verdict: Verdict,
    /// What was found, or what went wrong and what to do about it.
    pub detail: String,
}

/// Checks the login, the registry, `hbase:meta`, the master, each region server, their clocks and
/// each of `tables`. It only reads, and makes connections of its own.
///
/// Each step is reported as it ends. After a failure that the later steps depend on, it stops.
pub async fn diagnose(client: &Client, tables: &[&str], report: impl FnMut(Step)) {
    let mut config = client.cluster.pool.config.clone();
    config.operation_timeout = config.operation_timeout.min(PATIENCE);
    // One more attempt, for a region that moves meanwhile.
    config.retries = Some(1);
    let client = Client::new(config).expect("these settings have made a client before");
    Doctor { client, report }.examine(tables).await;
}

struct Doctor<R> {
    client: Client,
    report: R,
}

impl<R: FnMut(Step)> Doctor<R> {
    async fn examine(&mut self, tables: &[&str]) -> Option<()> {
        let cluster = Arc::clone(&self.client.cluster);
        let (pool, registry) = (&cluster.pool, &cluster.registry);
        let deadline = || deadline(&pool.config);

        let shared = Arc::clone(&cluster);
        let user = tokio::task::spawn_blocking(move || shared.pool.security.user()).await;
        let login = user.ok()?.map(|user| format!("as {user}"));
        self.note("login", Verdict::Failed, login)?;
        self.check_registry().await?;

        let meta = async {
            let server = registry.meta(pool, deadline()).await?;
            cluster.has_regions("hbase:namespace", deadline()).await?;
            Ok(format!("read on {server}"))
        };
        self.note("hbase:meta", Verdict::Failed, meta.await)?;

        let mut servers = Vec::new();
        let master = async {
            let master = registry.master(pool, deadline()).await?;
            servers = cluster.ask_master(&ListServers, deadline()).await?;
            let live = count(servers.len(), "live region server");
            Ok(format!("{master} knows {live}"))
        };
        let master = master.await.map_err(|fault: Fault| {
            Fault::unavailable(format!(
                "{}. Rows can be read without the master",
                fault.message
            ))
        });
        let asked_at = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        self.note("master", Verdict::Warning, master);

        servers.sort();
        let client = self.client.clone();
        let probes = stream::iter(&servers).map(|(server, _)| probe(&client, server));
        let mut probes = probes.buffered(CONCURRENT_SERVERS);
        while let Some(outcome) = probes.next().await {
            self.note("region server", Verdict::Failed, outcome);
        }
        if let Some(clocks) = compare_clocks(&servers, asked_at.as_millis() as i64) {
            self.note("clocks", Verdict::Warning, clocks);
        }
        for table in tables {
            self.note("table", Verdict::Failed, read_table(&client, table).await);
        }
        Some(())
    }

    /// One working server is enough.
    async fn check_registry(&mut self) -> Option<()> {
        let pool = &self.client.cluster.pool;
        let name = match pool.config.registry {
            RegistryKind::ZooKeeper => "ZooKeeper",
            RegistryKind::Rpc => "registry",
        };
        let servers = pool.config.registry_servers();
        let checks = servers.into_iter().map(|server| async move {
            registry::check(pool, &server, deadline(&pool.config)).await?;
            Ok(format!("{server} answers"))
        });
        let outcomes: Vec<Attempt<String>> = futures_util::future::join_all(checks).await;
        let any_works = outcomes.iter().any(Result::is_ok);
        let otherwise = if any_works {
            Verdict::Warning
        } else {
            Verdict::Failed
        };
        for outcome in outcomes {
            self.note(name, otherwise, outcome);
        }
        any_works.then_some(())
    }

    fn note(
        &mut self,
        name: &'static str,
        otherwise: Verdict,
        outcome: Attempt<String>,
    ) -> Option<()> {
        let (verdict, detail) = match outcome {
            Ok(detail) => (Verdict::Passed, detail),
            Err(fault) => (otherwise, fault.message),
        };
        (self.report)(Step {
            name,
            verdict,
            detail,
        });
        (verdict == Verdict::Passed).then_some(())
    }
}

fn deadline(config: &Config) -> Instant {
    Instant::now() + config.operation_timeout
}

/// Opens and closes a scanner on meta. Even "not here" shows that the login was accepted.
async fn probe(client: &Client, server: &Address) -> Attempt<String> {
    let pool = &client.cluster.pool;
    let deadline = deadline(&pool.config);
    let connection = pool.connection(server, Service::Client, deadline).await?;
    let request = ScanRequest {
        region: Some(client.cluster.registry.meta_region(pool)),
        open: Some(ScanSpec::default()),
        ..ScanRequest::default()
    };
    match pool.scan_once(server, request, deadline).await {
        Err(fault) if !["NotServingRegion", "RegionMoved"].contains(&&*fault.exception) => {
            Err(fault)
        }
        _ => Ok(format!("{server} answers; {}", connection.security)),
    }
}

/// A report may be a few seconds old, so only a large difference shows.
fn compare_clocks(servers: &[LiveServer], now: i64) -> Option<Attempt<String>> {
    let skews = servers
        .iter()
        .filter_map(|(server, clock)| Some((server, (*clock)?.0 - now)));
    let (server, skew) = skews.max_by_key(|(_, skew)| skew.abs())?;
    let seconds = skew.unsigned_abs().div_ceil(1000);
    if skew.abs() <= MAX_SKEW_MS {
        return Some(Ok(format!("within {seconds} s of this machine's")));
    }
    let side = if skew > 0 { "ahead of" } else { "behind" };
    Some(Err(Fault::unavailable(format!(
        "{server} is {seconds} s {side} this machine; synchronize them, since cell timestamps \
         and Kerberos depend on it"
    ))))
}

/// Reads up to a row from each server that holds some of the table.
async fn read_table(client: &Client, name: &str) -> Attempt<String> {
    let table = table_name(name)?;
    let regions = client.fresh_regions(table).await?;
    let mut by_server = BTreeMap::new();
    for region in &regions {
        // A region without a server is read too, so that its fault is reported.
        by_server.entry(&region.address).or_insert(region);
    }
    for region in by_server.values() {
        let mut scan = Scan::new(table);
        (scan.start, scan.end) = (region.start.clone(), region.end.clone());
        scan.filter = Some(Filter::All(vec![Filter::FirstKeyOnly, Filter::KeyOnly]));
        (scan.limit, scan.reply_within) = (Some(1), Some(Duration::from_secs(1)));
        client.scan(scan).next().await?;
    }
    client.close().await;
    let regions = count(regions.len(), "region");
    let servers = count(by_server.len(), "server");
    Ok(format!("{table} can be read: {regions} on {servers}"))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_furthest_clock_is_named_once_it_is_too_far() {
        let servers =
            [("a", 98_500), ("b", 101_000)].map(|(h, t)| (Address::new(h, 1), Some((t, t))));
        let near = compare_clocks(&servers, 100_000).unwrap().unwrap();
        assert_eq!(near, "within 2 s of this machine's");
        let far = compare_clocks(&servers, 60_000).unwrap().unwrap_err();
        assert!(far.message.starts_with("b:1 is 41 s ahead of this machine"));
    }
}
