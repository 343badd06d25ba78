//! Takes, lists and drops snapshots, through the master.

use std::time::Duration;

use hbpage_common::names::table_name;
use tokio::time::Instant;

use crate::admin::{polls, unfinished};
use crate::cluster::Cluster;
use crate::fault::{Attempt, Cure, Fault};
use crate::protocol::Request;
use crate::rpc::{DeleteSnapshot, ListSnapshots, PollSnapshot, TakeSnapshot};
use crate::{Client, Error, ErrorKind, Result, Snapshot};

impl Client {
    /// Flushes a table and takes a snapshot of it. Fails if the name is in use.
    ///
    /// From HBase 2.3 on, the master deletes the snapshot some time after `ttl`.
    pub async fn take_snapshot(
        &self,
        table: &str,
        name: &str,
        ttl: Option<Duration>,
    ) -> Result<()> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        if ttl.is_some_and(|ttl| ttl.as_secs() == 0) {
            return Err(Error::invalid("a snapshot's TTL is at least one second"));
        }
        let snapshot = &Snapshot {
            name: checked(name)?.into(),
            table: table.into(),
            created: 0,
            ttl: ttl.map(|ttl| ttl.as_secs()),
        };
        let mut retry = cluster.retry("take a snapshot of", table);
        retry.run(|by| cluster.start_snapshot(snapshot, by)).await?;
        retry.run(|by| cluster.await_snapshot(snapshot, by)).await
    }

    /// The complete snapshots, by name. Under access control, only a global admin sees those of
    /// other users.
    pub async fn list_snapshots(&self) -> Result<Vec<Snapshot>> {
        let mut retry = self.cluster.retry("list the snapshots", "");
        let listing = retry.run(|by| self.cluster.ask_of_snapshots(&ListSnapshots, by));
        let mut snapshots = listing.await?;
        snapshots.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(snapshots)
    }

    /// Deletes a snapshot. Gives `false` if there was none of that name.
    pub async fn drop_snapshot(&self, name: &str) -> Result<bool> {
        let (cluster, request) = (&self.cluster, &DeleteSnapshot(checked(name)?));
        let mut retry = cluster.retry("drop the snapshot", "");
        let dropping = retry.run(|by| async move {
            match cluster.ask_of_snapshots(request, by).await {
                Err(fault) if fault.exception == "SnapshotDoesNotExist" => Ok(false),
                outcome => outcome.map(|()| true),
            }
        });
        dropping.await
    }
}

impl Cluster {
    async fn ask_of_snapshots<R: Request>(&self, request: &R, by: Instant) -> Attempt<R::Reply> {
        if !self.abilities(by).await?.snapshots {
            let lack = "the snapshots of HBase 0.94 are not supported; read the live table";
            return Err(Fault::fatal(ErrorKind::Unsupported, lack));
        }
        self.ask_master(request, by).await
    }

    async fn start_snapshot(&self, snapshot: &Snapshot, by: Instant) -> Attempt<()> {
        let Err(mut fault) = self.ask_of_snapshots(&TakeSnapshot(snapshot), by).await else {
            return Ok(());
        };
        if fault.exception == "SnapshotExists" {
            // Even after a lost reply it may be an older one, so it is never taken for ours.
            let name = &snapshot.name;
            let taken = format!("a snapshot named {name} exists; drop it, or choose another name");
            fault = Fault::fatal(ErrorKind::Invalid, taken);
        } else if fault.message.contains("already running another snapshot") {
            (fault.cure, fault.kind) = (Cure::Wait, ErrorKind::Unavailable);
        } else if fault.exception == "SnapshotCreation"
            && !self.has_regions(&snapshot.table, by).await?
        {
            fault.kind = ErrorKind::TableNotFound;
        }
        Err(fault)
    }

    async fn await_snapshot(&self, snapshot: &Snapshot, deadline: Instant) -> Attempt<()> {
        for pause in polls(deadline) {
            tokio::time::sleep(pause).await;
            if self.ask_master(&PollSnapshot(snapshot), deadline).await? {
                return Ok(());
            }
        }
        Err(unfinished())
    }
}

/// The master uses the name as a path without checking it. Its rule is that of a table's name.
fn checked(name: &str) -> Result<&str> {
    if name.contains(':') || table_name(name).is_err() {
        return Err(Error::invalid(format!(
            "{name:.60?} is not a snapshot's name; use letters, digits, `_`, `-` and `.`"
        )));
    }
    Ok(name)
}
