//! Batched puts and deletes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hbpage_common::names::table_name;
use tokio::time::{Instant, sleep};

use crate::cluster::Cluster;
use crate::fault::{Attempt, Cure, Excess, Fault};
use crate::regions::KeyPosition;
use crate::rpc::{Exception, RegionOutcome, RegionReply, Write, WriteKind, WriteRequest};
use crate::wire::cell::{self, CellType, MAX_KEY};
use crate::{Cell, Client, Error, Region, Result};

const MAX_REQUEST_BYTES: usize = 4 << 20;
const CONCURRENT_REQUESTS: usize = 16;
/// The timestamp that asks for the server's clock.
const NOW: i64 = i64::MAX;
/// A throttle's wait is for a request of the size that it refused, which may be more than the quota
/// ever allows. Where nothing gets through and the wait is longer than this, a smaller one goes now.
const LONG_WAIT: Duration = Duration::from_secs(5);
/// A server may round a short wait down to none, and would then be asked without a pause.
const LEAST_WAIT: Duration = Duration::from_millis(10);

/// A change to one row, which is applied atomically.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mutation {
    /// Writes one or more cells.
    Put {
        /// The row key.
        key: Vec<u8>,
        /// Family, qualifier and value.
        cells: Vec<(Bytes, Bytes, Vec<u8>)>,
        /// The cells' timestamp; by default the server's clock.
        timestamp: Option<i64>,
    },
    /// Deletes the versions of some columns up to a timestamp. Until a major compaction, it also
    /// hides such versions that are written later.
    DeleteColumns {
        /// The row key.
        key: Vec<u8>,
        /// Family and qualifier.
        columns: Vec<(Bytes, Bytes)>,
        /// The latest timestamp that is deleted; by default the server's clock.
        timestamp: Option<i64>,
    },
    /// The same for all of a row's columns.
    DeleteRow {
        /// The row key.
        key: Vec<u8>,
        /// The latest timestamp that is deleted; by default the server's clock.
        timestamp: Option<i64>,
    },
    /// Deletes one version of some columns.
    DeleteVersions {
        /// The row key.
        key: Vec<u8>,
        /// Family and qualifier.
        columns: Vec<(Bytes, Bytes)>,
        /// The version's timestamp.
        timestamp: i64,
    },
}

impl Write {
    /// Gives `None` for a mutation that changes nothing.
    pub(crate) fn encode(mutation: Mutation) -> Result<Option<Self>> {
        let (Mutation::Put { key, .. }
        | Mutation::DeleteColumns { key, .. }
        | Mutation::DeleteVersions { key, .. }
        | Mutation::DeleteRow { key, .. }) = &mutation;
        if !(1..=MAX_KEY).contains(&key.len()) {
            let message = format!("a row key takes 1 to {MAX_KEY} bytes, not {}", key.len());
            return Err(Error::invalid(message));
        }
        let mut block = Vec::new();
        if let Mutation::Put { cells, .. } = &mutation {
            let parts = cells.iter().map(|it| it.0.len() + it.1.len() + it.2.len());
            block.reserve(cells.len() * (cell::SMALLEST + key.len()) + parts.sum::<usize>());
        }
        let mut add = |family: &[u8], qualifier: &[u8], timestamp, value: &[u8], kind| {
            let cell = Cell {
                family,
                qualifier,
                timestamp,
                value,
            };
            cell::write(&mut block, key, cell, kind)
                .ok_or_else(|| Error::invalid("a family is over 127 bytes or a cell over 2 GiB"))
        };
        let (kind, cell_count) = match &mutation {
            Mutation::Put {
                cells, timestamp, ..
            } => {
                for (family, qualifier, value) in cells {
                    add(
                        family,
                        qualifier,
                        timestamp.unwrap_or(NOW),
                        value,
                        CellType::Put,
                    )?;
                }
                (WriteKind::Put, cells.len())
            }
            Mutation::DeleteColumns {
                columns, timestamp, ..
            } => {
                let up_to = timestamp.unwrap_or(NOW);
                for (family, qualifier) in columns {
                    add(family, qualifier, up_to, &[], CellType::DeleteColumn)?;
                }
                (WriteKind::Delete, columns.len())
            }
            Mutation::DeleteVersions {
                columns, timestamp, ..
            } => {
                for (family, qualifier) in columns {
                    add(family, qualifier, *timestamp, &[], CellType::DeleteVersion)?;
                }
                (WriteKind::Delete, columns.len())
            }
            Mutation::DeleteRow { .. } => (WriteKind::Delete, 0),
        };
        // To HBase, a delete of no columns is a delete of the row.
        if cell_count == 0 && !matches!(mutation, Mutation::DeleteRow { .. }) {
            return Ok(None);
        }
        Ok(Some(Self {
            key: Bytes::copy_from_slice(key),
            kind,
            cell_count,
            cells: block,
            deletes_up_to: match mutation {
                Mutation::DeleteRow { timestamp, .. } => timestamp,
                _ => None,
            },
        }))
    }

    fn size(&self) -> usize {
        self.key.len() + self.cells.len()
    }

    /// Whether `next` must go in the same request. If a delete of some columns overtook the put of
    /// the others, the row could be gone in between.
    fn goes_with(&self, next: &Self) -> bool {
        (self.kind, next.kind) == (WriteKind::Put, WriteKind::Delete) && self.key == next.key
    }
}

/// Some writes for one region.
type Share<'a> = (Arc<Region>, Vec<&'a Write>);

/// Some writes that failed in one region for one reason.
type Unwritten<'a> = (Share<'a>, Fault);

/// Why some writes are still to be sent.
struct Setback {
    fault: Fault,
    /// The writes of the largest request that was refused as too much, if it can be divided.
    divisible: Option<usize>,
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        let divisible = None;
        Self { fault, divisible }
    }
}

impl Client {
    /// Applies the mutations, and returns once the servers have acknowledged them all.
    ///
    /// They are applied in no set order, so two that touch the same cell belong in separate calls.
    /// Only a put and a delete that follows it in the same row are sure to be sent together.
    /// One whose acknowledgement was lost is applied again. After an error, any may have been
    /// applied.
    ///
    /// Requests shrink to what the servers accept. Under a quota the call waits as long as they
    /// ask, and its timeout starts again whenever some mutations get through.
    pub async fn mutate(&self, table: &str, mutations: Vec<Mutation>) -> Result<()> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let encoded = mutations.into_iter().map(Write::encode);
        let writes: Vec<_> = encoded
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        let mut pending: Vec<_> = writes.iter().collect();
        let mut retry = cluster.retry("write to", table);
        let mut size = cluster.pool.abilities().max_writes;
        loop {
            size = size.min(cluster.max_writes.load(Relaxed));
            let before = pending.len();
            let sent = cluster.write(table, &mut pending, size, retry.deadline());
            let Err(Setback { fault, divisible }) = sent.await else {
                return Ok(());
            };
            let written = before - pending.len();
            match (fault.excess, divisible) {
                (Some(Excess::Size), Some(refused)) => {
                    cluster.max_writes.fetch_min(refused / 2, Relaxed);
                }
                (Some(Excess::Quota(wait)), _) if written > 0 => {
                    size = size.max(written / 2);
                    retry = cluster.retry("write to", table);
                    match Instant::now() + wait < retry.deadline() {
                        true => sleep(wait.max(LEAST_WAIT)).await,
                        false => retry.pause(fault).await?,
                    }
                }
                (Some(Excess::Quota(wait)), Some(refused)) => {
                    size = refused / 2;
                    if wait <= LONG_WAIT && Instant::now() + wait < retry.deadline() {
                        sleep(wait).await;
                    }
                }
                _ => retry.pause(fault).await?,
            }
        }
    }
}

impl Cluster {
    /// Sends each write at most once, in requests of up to `size`, and leaves in `pending` those
    /// that were not acknowledged.
    async fn write(
        &self,
        table: &str,
        pending: &mut Vec<&Write>,
        size: usize,
        deadline: Instant,
    ) -> Result<(), Setback> {
        let requests = pack(self.divide(table, pending, deadline).await?, size);
        // Once a server has had too much, more requests would only be refused too.
        let held_back = &AtomicBool::new(false);
        let calls = requests.iter().map(|shares| async move {
            if held_back.load(Relaxed) {
                return (shares, None);
            }
            let failures = self.multi(shares, deadline).await;
            held_back.fetch_or(failures.iter().any(|(_, f)| f.excess.is_some()), Relaxed);
            (shares, Some(failures))
        });
        let calls = stream::iter(calls.collect::<Vec<_>>());
        let outcomes: Vec<_> = calls.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
        pending.clear();
        let (mut worst, mut divisible) = (None::<Fault>, None);
        for (shares, failures) in outcomes {
            let request: Vec<_> = shares.iter().flat_map(|(_, writes)| writes).collect();
            let Some(failures) = failures else {
                pending.extend(request);
                continue;
            };
            let can_divide = request.chunk_by(|a, b| a.goes_with(b)).nth(1).is_some();
            for ((region, writes), mut fault) in failures {
                pending.extend(writes);
                if fault.excess.is_some() && can_divide {
                    divisible = divisible.max(Some(request.len()));
                } else {
                    fault = self.blame(table, &region, fault, deadline).await;
                    if fault.cure == Cure::GiveUp {
                        return Err(Fault {
                            excess: None,
                            ..fault
                        }
                        .into());
                    }
                }
                if worst
                    .as_ref()
                    .is_none_or(|worst| worst.excess.is_none() && fault.excess.is_some())
                {
                    worst = Some(fault);
                }
            }
        }
        worst.map_or(Ok(()), |fault| Err(Setback { fault, divisible }))
    }

    /// By region, in key order.
    async fn divide<'a>(
        &self,
        table: &str,
        writes: &mut [&'a Write],
        deadline: Instant,
    ) -> Attempt<Vec<Share<'a>>> {
        writes.sort_by(|a, b| a.key.cmp(&b.key));
        let mut shares = Vec::new();
        let mut rest = &*writes;
        while let Some(first) = rest.first() {
            let region = self
                .locate(table, KeyPosition::At(&first.key), deadline)
                .await?;
            let count = rest.partition_point(|a| region.holds(KeyPosition::At(&a.key)));
            shares.push((region, rest[..count].to_vec()));
            rest = &rest[count..];
        }
        Ok(shares)
    }

    /// One call to the server of all these regions.
    async fn multi<'a>(&self, shares: &[Share<'a>], deadline: Instant) -> Vec<Unwritten<'a>> {
        let results = match self.send_multi(shares, deadline).await {
            Ok(results) => results,
            Err(fault) => return shares.iter().map(|s| (s.clone(), fault.clone())).collect(),
        };
        let unwritten = |(share, result): (_, &RegionReply)| unwritten(share, &result.outcome);
        shares.iter().zip(&results).filter_map(unwritten).collect()
    }

    async fn send_multi(
        &self,
        shares: &[Share<'_>],
        deadline: Instant,
    ) -> Attempt<Vec<RegionReply>> {
        let server = shares[0].0.address()?;
        let regions = shares
            .iter()
            .map(|(region, writes)| (region.name.clone(), &writes[..]));
        let regions = regions.collect();
        let mut results = self
            .pool
            .call(server, &WriteRequest { regions }, deadline)
            .await?;
        let place = |name: &Bytes| shares.iter().position(|(region, _)| region.name == name);
        results.sort_by_cached_key(|result| result.region.as_ref().map(place));
        let is_own = |(result, (region, _)): (&RegionReply, &Share)| {
            result
                .region
                .as_ref()
                .is_none_or(|name| region.name == name)
        };
        if results.len() != shares.len() || !results.iter().zip(shares).all(is_own) {
            return Err(Fault::malformed(
                server,
                "results for other regions than it was given",
            ));
        }
        Ok(results)
    }
}

/// Packs the shares into requests of up to `size` writes, each for one server.
fn pack(shares: Vec<Share>, size: usize) -> Vec<Vec<Share>> {
    let mut by_server = BTreeMap::<_, Vec<Share>>::new();
    for share in shares {
        by_server
            .entry(share.0.address.clone())
            .or_default()
            .push(share);
    }
    let mut requests: Vec<(usize, Vec<Share>)> = Vec::new();
    for shares in by_server.into_values() {
        let (mut turn, mut count, mut bytes) = (0, size, 0);
        for (region, writes) in shares {
            for together in writes.chunk_by(|a, b| a.goes_with(b)) {
                let more: usize = together.iter().map(|write| write.size()).sum();
                if count + together.len() > size || bytes + more > MAX_REQUEST_BYTES {
                    requests.push((turn, Vec::new()));
                    (turn, count, bytes) = (turn + 1, 0, 0);
                }
                (count, bytes) = (count + together.len(), bytes + more);
                let (_, request) = requests.last_mut().expect("the first write starts one");
                match request.last_mut() {
                    Some((last, writes)) if Arc::ptr_eq(last, &region) => writes.extend(together),
                    _ => request.push((Arc::clone(&region), together.to_vec())),
                }
            }
        }
    }
    // The servers take turns, so that all are busy at once.
    requests.sort_by_key(|(turn, _)| *turn);
    requests.into_iter().map(|(_, request)| request).collect()
}

/// The writes that a region did not acknowledge, with the gravest reason.
fn unwritten<'a>(share: &Share<'a>, result: &RegionOutcome) -> Option<Unwritten<'a>> {
    let (region, writes) = share;
    let fault = |thrown: &Exception| {
        Fault::remote(&region.server, &thrown.class, &thrown.trace, Cure::Doubtful)
    };
    let outcomes = match result {
        Ok(outcomes) => outcomes,
        Err(exception) => return Some((share.clone(), fault(exception))),
    };
    let mut acknowledged = vec![false; writes.len()];
    let mut reason: Option<Fault> = None;
    for (index, exception) in outcomes {
        match (exception, acknowledged.get_mut(*index)) {
            (None, Some(acknowledged)) => *acknowledged = true,
            (Some(exception), _) if reason.as_ref().is_none_or(|r| r.cure != Cure::GiveUp) => {
                reason = Some(fault(exception));
            }
            _ => {}
        }
    }
    let failed = writes.iter().zip(acknowledged).filter(|(_, done)| !done);
    let failed: Vec<_> = failed.map(|(write, _)| *write).collect();
    let silence = || Fault::malformed(&region.server, "no result for a write");
    (!failed.is_empty()).then(|| ((Arc::clone(region), failed), reason.unwrap_or_else(silence)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rows_put_and_delete_share_a_request_at_every_limit() {
        let row = |number: u32, value_bytes: usize| {
            let key = number.to_be_bytes().to_vec();
            let put = Mutation::Put {
                key: key.clone(),
                cells: vec![("d".into(), "a".into(), vec![0; value_bytes])],
                timestamp: None,
            };
            let columns = vec![("d".into(), "b".into())];
            // The first row has only a put, so the pairs after it straddle every even limit.
            [
                put,
                Mutation::DeleteColumns {
                    key,
                    columns,
                    timestamp: None,
                },
            ]
            .into_iter()
            .take(if number == 0 { 1 } else { 2 })
        };
        let region = Arc::new(Region {
            start: Vec::new(),
            end: None,
            id: 1,
            name: "r".into(),
            server: String::new(),
            address: None,
        });
        let max_writes = crate::protocol::Protocol::Protobuf.abilities().max_writes;
        for (rows, value_bytes, size) in [
            (1300, 1, max_writes),
            (5, 1, 1),
            (3, MAX_REQUEST_BYTES, max_writes),
        ] {
            let mutations = (0..rows).flat_map(|number| row(number, value_bytes));
            let writes: Vec<_> = mutations.flat_map(|m| Write::encode(m).unwrap()).collect();
            let requests = pack(vec![(region.clone(), writes.iter().collect())], size);
            let sent: Vec<_> = requests.iter().map(|shares| &shares[0].1).collect();
            assert!(sent.len() > 1);
            assert!(sent.iter().all(|request| request[0].kind == WriteKind::Put));
            assert!(sent.iter().all(|request| request.len() <= size.max(2)));
            assert_eq!(
                sent.iter().map(|request| request.len()).sum::<usize>(),
                writes.len()
            );
        }
    }
}
