//! Walks a range through its regions, opening a new scanner wherever one ends or is lost.

use std::sync::Arc;
use std::time::Duration;

use hbpage_common::names::table_name;
use tokio::time::Instant;

use super::pacing::Pacing;
use super::remote::{Failure, Remote};
use super::{Batch, Progress, Scan, request};
use crate::cluster::Cluster;
use crate::fault::{Cure, Fault};
use crate::retry::Failures;
use crate::rpc::{ScanRequest, Service};
use crate::{Client, Region, Result};

/// A server drops a call that has waited this long in its queue.
const MIN_HURRY: Duration = Duration::from_millis(50);

impl Client {
    /// Prepares a scan. Nothing is checked or sent until [`Scanner::next`].
    pub fn scan(&self, scan: Scan) -> Scanner {
        Scanner {
            cluster: Arc::clone(&self.cluster),
            progress: Progress::new(&scan),
            hurry: scan
                .reply_within
                .map(|t| t.saturating_mul(2).max(MIN_HURRY)),
            pacing: Pacing::new(&scan),
            scan,
            remote: None,
            calls: 0,
            failures: Failures::default(),
            paused_until: None,
            single_scanner_ended: false,
        }
    }
}

/// A scan under way. It gives each row once and in order, while regions move, split or merge and
/// scanners expire.
///
/// It may be dropped at any moment; what it holds on a server is then closed in the background.
pub struct Scanner {
    cluster: Arc<Cluster>,
    scan: Scan,
    progress: Progress,
    remote: Option<Remote>,
    /// Takes the place of `remote` where the servers do not bound their replies.
    pacing: Pacing,
    /// The short timeout that makes a server send an early heartbeat, at half of it.
    hurry: Option<Duration>,
    /// Since the last batch.
    calls: u64,
    /// Since the range last shrank, so that failures between empty replies cannot go on for ever.
    failures: Failures,
    /// Kept here so that cancelling `next` does not cut a pause short.
    paused_until: Option<Instant>,
    single_scanner_ended: bool,
}

impl Scanner {
    /// The next reply's rows, or `None` once the range is read or the limit is reached.
    ///
    /// Cancelling the future loses nothing: the next call takes up the same request.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        if self.is_finished() {
            return Ok(None);
        }
        let cluster = Arc::clone(&self.cluster);
        let table = table_name(&self.scan.table)?.to_owned();
        let mut retry = cluster.retry("scan", &table);
        while !self.is_finished() {
            if let Some(due) = self.paused_until {
                tokio::time::sleep_until(due).await;
                self.paused_until = None;
            }
            let deadline = retry.deadline();
            let failure = match self.attempt(&table, deadline).await {
                Ok(batch) => return Ok(Some(batch)),
                Err(failure) => failure,
            };
            let region = self.end_scanner();
            let Failure::Fault(mut fault) = failure else {
                self.hurry = self.hurry.map(|hurry| hurry.saturating_mul(4));
                continue;
            };
            if let Some(region) = region {
                fault = cluster.blame(&table, &region, fault, deadline).await;
            }
            if !self.single_scanner_ended {
                retry.failures = self.failures;
                self.paused_until = Some(retry.count(fault)?);
                self.failures = retry.failures;
            } else if fault.cure == Cure::GiveUp {
                return Err(retry.error(fault));
            }
        }
        Ok(None)
    }

    /// The range `[start, end)` that is still unread, or `None` if the whole range has been read.
    ///
    /// Rows and the ends of regions advance it. So do empty replies, if the scan names its
    /// families or columns: each one with a single family, and somewhat behind with several.
    pub fn remaining(&self) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
        let (start, end) = self.progress.remaining()?;
        Some((start.to_vec(), end.map(<[u8]>::to_vec)))
    }

    fn is_finished(&self) -> bool {
        self.progress.is_finished() || self.single_scanner_ended
    }

    async fn attempt(&mut self, table: &str, deadline: Instant) -> Result<Batch, Failure> {
        if !self.cluster.abilities(deadline).await?.bounded_replies {
            return Ok(Box::pin(self.attempt_paced(table, deadline)).await?);
        }
        let pool = &self.cluster.pool;
        let patience = pool.call_timeout(deadline).min(pool.config.scanner_timeout);
        let hurry = self.hurry.filter(|&hurry| hurry < patience / 2);
        let unsent = match &self.remote {
            Some(remote) if remote.is_awaiting_reply() => None,
            remote => Some(self.request(remote.as_ref().is_some_and(Remote::has_opened))?),
        };
        let remote = match &mut self.remote {
            Some(remote) => remote,
            none => {
                let region = self.cluster.locate(table, self.progress.place(), deadline);
                let service = match self.scan.provenance {
                    true => Service::Provenance,
                    false => Service::Client,
                };
                let cluster = Arc::clone(&self.cluster);
                none.insert(Remote::new(cluster, region.await?, service))
            }
        };
        if let Some(message) = unsent {
            remote.send(message, hurry, deadline).await?;
            self.calls += 1;
        }
        let (reply, transfer) = remote.receive(hurry.is_some()).await?;
        let rows_scanned = reply.rows_scanned;

        let region = Arc::clone(&remote.region);
        let bounds = (region.start.as_slice(), region.end.as_deref());
        let advances = self.progress.advances;
        let absorbed = self.progress.absorb(reply, bounds);
        let (rows, has_more) = absorbed.map_err(|what| Fault::malformed(&region.server, what))?;
        if self.progress.advances > advances {
            self.failures = Failures::default();
        }
        if !has_more {
            self.end_scanner();
        }
        Ok(Batch {
            rows,
            region,
            calls: std::mem::take(&mut self.calls),
            rows_scanned,
            bytes_received: transfer.size as u64,
            transfer_time: transfer.time,
        })
    }

    async fn attempt_paced(&mut self, table: &str, deadline: Instant) -> Result<Batch, Fault> {
        let (cluster, progress) = (&self.cluster, &mut self.progress);
        let region = cluster.locate(table, progress.place(), deadline).await?;
        let read = self
            .pacing
            .read(cluster, &self.scan, progress, &region, deadline);
        match read.await {
            Ok(batch) => {
                // Every such read shrinks the range, and uses up a scanner.
                self.failures = Failures::default();
                self.single_scanner_ended = self.scan.single_scanner;
                Ok(batch)
            }
            Err(fault) => Err(cluster.blame(table, &region, fault, deadline).await),
        }
    }

    fn request(&self, is_open: bool) -> Result<ScanRequest, Fault> {
        let limit = self.progress.rows_left();
        let limit = limit.map(|left| left.min(i32::MAX as usize) as u32);
        let parts = (self.scan.limit).map(|parts| parts.clamp(1, i32::MAX as usize) as u32);
        let caching = self.cluster.pool.config.caching;
        let opening = self.progress.remaining().filter(|_| !is_open);
        let abilities = self.cluster.pool.abilities();
        let opening =
            opening.map(|(start, end)| request::opening(&self.scan, start, end, abilities));
        Ok(ScanRequest {
            open: opening.transpose()?,
            max_results: limit.or(parts).unwrap_or(u32::MAX).min(caching),
            limit,
            is_incremental: true,
            ..ScanRequest::default()
        })
    }

    /// Lets go of the server's scanner, and gives its region.
    fn end_scanner(&mut self) -> Option<Arc<Region>> {
        let remote = self.remote.take()?;
        self.progress.scanner_ended();
        self.single_scanner_ended = self.scan.single_scanner && remote.has_opened();
        Some(Arc::clone(&remote.region))
    }
}
