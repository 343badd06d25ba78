//! Reads from servers that limit neither the size of a reply nor the time that it takes.
//!
//! Each read opens a scanner at the first unread key and closes it again, so a lost reply loses no
//! row. Its size is kept by asking for few rows until their size is known. Its time is kept by
//! first finding a key some thousand rows ahead, at which a selective filter must stop.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Batch, Progress, Scan, request};
use crate::cluster::Cluster;
use crate::fault::{Attempt, Cure, Excess, Fault};
use crate::regions::KeyPosition;
use crate::rpc::{ScanReply, ScanRequest, ScanSpec, Transfer};
use crate::{ErrorKind, Filter, Region};

/// Before the size of the rows is known. It takes a page of 20 in one call.
const FIRST_ROWS: usize = 24;
/// The same, if the values are emptied.
const FIRST_KEYS: usize = 4096;
/// A call asks for at most this many times the rows of the one before.
const GROWTH: usize = 32;
/// The server reserves room for all the rows that are asked for.
const MOST_ROWS: usize = 50_000;
const LARGEST_REPLY: usize = 8 << 20;
/// How many rows a timed read passes at first, and at most.
const FIRST_STRIDE: u32 = 2000;
const LONGEST_STRIDE: u32 = 1 << 20;

pub(super) struct Pacing {
    rows: usize,
    /// How many rows a selective filter may pass in one read. `None` while time does not matter.
    stride: Option<u32>,
    /// Since the last batch.
    calls: u64,
}

impl Pacing {
    pub fn new(scan: &Scan) -> Self {
        let is_emptied = |filter: &Filter| matches!(filter, Filter::KeyOnly | Filter::KeyAndLength);
        Self {
            rows: match members(scan).iter().any(is_emptied) {
                true => FIRST_KEYS,
                false => FIRST_ROWS,
            },
            stride: scan.reply_within.map(|_| FIRST_STRIDE),
            calls: 0,
        }
    }

    /// Reads on in `region`, which holds the first unread key. Cancelling it loses nothing.
    pub async fn read(
        &mut self,
        cluster: &Cluster,
        scan: &Scan,
        progress: &mut Progress,
        region: &Arc<Region>,
        deadline: Instant,
    ) -> Attempt<Batch> {
        let started = Instant::now();
        let outcome = self
            .try_read(cluster, scan, progress, region, deadline)
            .await;
        let took = started.elapsed();
        outcome.map_err(|mut fault| {
            if fault.excess == Some(Excess::Size) && self.rows > 1 {
                (self.rows, fault.cure) = (1, Cure::Repeat);
            } else if fault.kind == ErrorKind::Unavailable
                && took >= cluster.pool.config.rpc_timeout
            {
                // The same call would only time out again.
                let shorter = self.stride.map(|stride| stride.div_ceil(8));
                self.stride = shorter.or(Some(FIRST_STRIDE));
            }
            fault
        })
    }

    async fn try_read(
        &mut self,
        cluster: &Cluster,
        scan: &Scan,
        progress: &mut Progress,
        region: &Arc<Region>,
        deadline: Instant,
    ) -> Attempt<Batch> {
        let (started, pool) = (Instant::now(), &cluster.pool);
        let (start, end) = progress.remaining().expect("the scan has not finished");
        let mut spec = request::opening(scan, start, end, pool.abilities())?;
        let is_selective = !scan.single_scanner && members(scan).iter().any(is_selective);
        let stride = self.stride.filter(|_| is_selective);
        let fence = match stride {
            Some(stride) => {
                self.key_ahead(cluster, region, &spec, stride, deadline)
                    .await?
            }
            None => None,
        };
        spec.stop_row = fence.clone().unwrap_or(spec.stop_row);
        let rows_left = progress.rows_left().unwrap_or(usize::MAX);
        let rows = self.rows.min(pool.config.caching as usize).min(rows_left);
        let (mut reply, transfer) = self.call(cluster, region, spec, rows, deadline).await?;

        let received = reply.rows_scanned as usize;
        if let Some(row_bytes) = transfer.size.checked_div(received) {
            let fitting = scan.max_reply_bytes.min(LARGEST_REPLY) / row_bytes;
            self.rows = fitting.clamp(1, MOST_ROWS.min(GROWTH * received));
        }
        let was_fenced = fence.is_some();
        // An empty reply proves only that nothing lies before the fence.
        let reached = fence.filter(|_| received == 0 && reply.more_results == Some(true));
        if let Some(stride) = stride.filter(|_| was_fenced && received < rows) {
            reply.more_in_region = Some(true);
            reply.rows_scanned = reply.rows_scanned.max(stride.into());
            let aim = scan.reply_within.unwrap_or(pool.config.rpc_timeout / 4);
            self.stride = Some(next_stride(stride, started.elapsed(), aim));
        }
        let skipped = members(scan).iter().map(|filter| match filter {
            Filter::SkipRows(rows) if received > 0 => u64::from(*rows),
            _ => 0,
        });
        let rows_scanned = reply.rows_scanned + skipped.sum::<u64>();
        let absorbed = progress.absorb(reply, (&region.start, region.end.as_deref()));
        let (rows, _) = absorbed.map_err(|what| Fault::malformed(&region.server, what))?;
        if let Some(fence) = reached {
            progress.raise_start(&fence);
        }
        Ok(Batch {
            rows,
            region: Arc::clone(region),
            calls: std::mem::take(&mut self.calls),
            rows_scanned,
            bytes_received: transfer.size as u64,
            transfer_time: transfer.time,
        })
    }

    /// The key that lies `rows` live rows into `spec`'s range, if the region has that many. Any key
    /// within the range would do, so nothing rests on the server's count.
    async fn key_ahead(
        &mut self,
        cluster: &Cluster,
        region: &Region,
        spec: &ScanSpec,
        rows: u32,
        deadline: Instant,
    ) -> Attempt<Option<Vec<u8>>> {
        let passing = Filter::All(vec![
            Filter::FirstKeyOnly,
            Filter::SkipRows(rows),
            Filter::KeyOnly,
        ]);
        let probe = ScanSpec {
            filter: Some(passing),
            ..spec.clone()
        };
        let (reply, _) = self.call(cluster, region, probe, 1, deadline).await?;
        let rows = reply
            .rows
            .map_err(|what| Fault::malformed(&region.server, what))?;
        let key = rows.first().map(|row| row.key().to_vec());
        let is_before_end = |key: &Vec<u8>| spec.stop_row.is_empty() || *key < spec.stop_row;
        Ok(key.filter(|key| {
            *key > spec.start_row && is_before_end(key) && region.holds(KeyPosition::At(key))
        }))
    }

    async fn call(
        &mut self,
        cluster: &Cluster,
        region: &Region,
        spec: ScanSpec,
        rows: usize,
        deadline: Instant,
    ) -> Attempt<(ScanReply, Transfer)> {
        let request = ScanRequest {
            region: Some(region.name.clone()),
            open: Some(spec),
            max_results: rows as u32,
            ..ScanRequest::default()
        };
        let server = region.address()?;
        let outcome = cluster.pool.scan_once(server, request, deadline).await;
        self.calls += outcome.as_ref().map_or(1, |(.., calls)| *calls);
        outcome.map(|(reply, transfer, _)| (reply, transfer))
    }
}

/// As many rows as should take half of `aim`, but at most eight times as many as before.
fn next_stride(stride: u32, took: Duration, aim: Duration) -> u32 {
    let factor = (aim.as_secs_f64() / 2.0 / took.as_secs_f64().max(1e-6)).min(8.0);
    ((f64::from(stride) * factor) as u32).clamp(1, LONGEST_STRIDE)
}

/// The filters that every row must pass.
fn members(scan: &Scan) -> &[Filter] {
    match &scan.filter {
        Some(Filter::All(members)) => members,
        filter => filter.as_slice(),
    }
}

/// Whether the filter may drop whole rows, so that a reply has no bound on its time.
fn is_selective(filter: &Filter) -> bool {
    match filter {
        Filter::FirstKeyOnly | Filter::KeyOnly | Filter::KeyAndLength => false,
        Filter::All(members) => members.iter().any(is_selective),
        Filter::Any(members) => members.iter().all(is_selective),
        _ => true,
    }
}
