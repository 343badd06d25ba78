//! Batched puts and deletes.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use crate::client::Cluster;
use crate::fault::{Attempt, Cure, Fault};
use crate::regions::{Place, table_name};
use crate::wire::cell::{self, CellType, MAX_KEY};
use crate::wire::frame::{Request, Service};
use crate::wire::proto::NamedBytes;
use crate::wire::proto::write::{self as proto, MultiRequest, MultiResponse, RegionAction};
use crate::{Cell, Client, Error, Region, Result};

/// Servers complain above 5,000.
const MAX_ACTIONS: usize = 2500;
const MAX_REQUEST_BYTES: usize = 4 << 20;
const CONCURRENT_REQUESTS: usize = 16;
/// The timestamp that asks for the server's clock.
const NOW: i64 = i64::MAX;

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
    /// Deletes every version of some columns.
    DeleteColumns {
        /// The row key.
        key: Vec<u8>,
        /// Family and qualifier.
        columns: Vec<(Bytes, Bytes)>,
    },
    /// Deletes a whole row.
    DeleteRow {
        /// The row key.
        key: Vec<u8>,
    },
}

/// A mutation ready to send, and to send again.
struct Action {
    mutation: proto::Mutation,
    cells: Vec<u8>,
}

impl Action {
    /// Gives `None` for a mutation that changes nothing.
    fn encode(mutation: Mutation) -> Result<Option<Self>> {
        const PUT: i32 = 2;
        const DELETE: i32 = 3;
        let (Mutation::Put { key, .. }
        | Mutation::DeleteColumns { key, .. }
        | Mutation::DeleteRow { key }) = &mutation;
        if !(1..=MAX_KEY).contains(&key.len()) {
            let message = format!("a row key takes 1 to {MAX_KEY} bytes, not {}", key.len());
            return Err(Error::invalid(message));
        }
        let mut block = Vec::new();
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
                (PUT, cells.len())
            }
            Mutation::DeleteColumns { columns, .. } => {
                for (family, qualifier) in columns {
                    add(family, qualifier, NOW, &[], CellType::DeleteColumn)?;
                }
                (DELETE, columns.len())
            }
            Mutation::DeleteRow { .. } => (DELETE, 0),
        };
        // To HBase, a delete of no columns is a delete of the row.
        if cell_count == 0 && !matches!(mutation, Mutation::DeleteRow { .. }) {
            return Ok(None);
        }
        Ok(Some(Self {
            mutation: proto::Mutation {
                row: Bytes::copy_from_slice(key),
                kind,
                cell_count: cell_count as i32,
            },
            cells: block,
        }))
    }

    fn size(&self) -> usize {
        self.mutation.row.len() + self.cells.len()
    }
}

/// Some actions for one region.
type Share<'a> = (Arc<Region>, Vec<&'a Action>);

/// Some actions that failed in one region for one reason.
type Refusal<'a> = (Share<'a>, Fault);

impl Client {
    /// Applies the mutations, and returns once the servers have acknowledged them all.
    ///
    /// They are applied in no set order, so two that touch the same cell belong in separate calls.
    /// One whose acknowledgement was lost is applied again. After an error, any may have been
    /// applied.
    pub async fn mutate(&self, table: &str, mutations: Vec<Mutation>) -> Result<()> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let encoded = mutations.into_iter().map(Action::encode);
        let actions: Vec<_> = encoded
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        let mut pending: Vec<_> = actions.iter().collect();
        let mut retry = cluster.retry("write to", table);
        while let Err(fault) = cluster.write(table, &mut pending, retry.deadline()).await {
            retry.pause(fault).await?;
        }
        Ok(())
    }
}

impl Cluster {
    /// Sends each action once, and leaves in `pending` those that failed.
    async fn write(
        &self,
        table: &str,
        pending: &mut Vec<&Action>,
        deadline: Instant,
    ) -> Attempt<()> {
        let requests = pack(self.divide(table, pending, deadline).await?);
        let calls = requests.iter().map(|shares| self.multi(shares, deadline));
        let calls = stream::iter(calls.collect::<Vec<_>>());
        let refusals = calls.buffer_unordered(CONCURRENT_REQUESTS).concat().await;
        pending.clear();
        let mut worst: Option<Fault> = None;
        for ((region, actions), fault) in refusals {
            pending.extend(actions);
            let fault = self.blame(table, &region, fault, deadline).await;
            if fault.cure == Cure::GiveUp {
                return Err(fault);
            }
            worst.get_or_insert(fault);
        }
        worst.map_or(Ok(()), Err)
    }

    /// By region, in key order.
    async fn divide<'a>(
        &self,
        table: &str,
        actions: &mut [&'a Action],
        deadline: Instant,
    ) -> Attempt<Vec<Share<'a>>> {
        actions.sort_by(|a, b| a.mutation.row.cmp(&b.mutation.row));
        let mut shares = Vec::new();
        let mut rest = &*actions;
        while let Some(first) = rest.first() {
            let region = self
                .locate(table, Place::At(&first.mutation.row), deadline)
                .await?;
            let count = rest.partition_point(|a| region.holds(Place::At(&a.mutation.row)));
            shares.push((region, rest[..count].to_vec()));
            rest = &rest[count..];
        }
        Ok(shares)
    }

    /// One call to the server of all these regions.
    async fn multi<'a>(&self, shares: &[Share<'a>], deadline: Instant) -> Vec<Refusal<'a>> {
        let results = match self.send_multi(shares, deadline).await {
            Ok(response) => response.regions,
            Err(fault) => return shares.iter().map(|s| (s.clone(), fault.clone())).collect(),
        };
        let refusal = |(share, result)| refusal(share, result);
        shares.iter().zip(&results).filter_map(refusal).collect()
    }

    async fn send_multi(&self, shares: &[Share<'_>], deadline: Instant) -> Attempt<MultiResponse> {
        let server = shares[0].0.address()?;
        let actions = shares.iter().flat_map(|(_, actions)| actions);
        let cells = actions.map(|a| &a.cells[..]).collect::<Vec<_>>().concat();
        let numbered = |(action, index): (&&Action, u32)| proto::Action {
            index,
            mutation: action.mutation.clone(),
        };
        let regions = shares.iter().map(|(region, actions)| RegionAction {
            region: region.specifier(),
            actions: actions.iter().zip(0..).map(numbered).collect(),
        });
        let message = MultiRequest {
            regions: regions.collect(),
        };
        let request = Request {
            cells: &cells,
            ..Request::new("Multi", &message)
        };
        let (response, _): (MultiResponse, _) = self
            .pool
            .call(server, Service::Client, request, deadline)
            .await?;
        if response.regions.len() != shares.len() {
            return Err(Fault::malformed(
                server,
                "results for other regions than it was given",
            ));
        }
        Ok(response)
    }
}

/// Packs the shares into requests of a sane size, each for one server.
fn pack(shares: Vec<Share>) -> Vec<Vec<Share>> {
    let mut by_server = BTreeMap::<_, Vec<Share>>::new();
    for share in shares {
        by_server
            .entry(share.0.address.clone())
            .or_default()
            .push(share);
    }
    let mut requests: Vec<(usize, Vec<Share>)> = Vec::new();
    for shares in by_server.into_values() {
        let (mut turn, mut count, mut bytes) = (0, MAX_ACTIONS, 0);
        for (region, actions) in shares {
            for action in actions {
                if count == MAX_ACTIONS || bytes + action.size() > MAX_REQUEST_BYTES {
                    requests.push((turn, Vec::new()));
                    (turn, count, bytes) = (turn + 1, 0, 0);
                }
                (count, bytes) = (count + 1, bytes + action.size());
                let (_, request) = requests.last_mut().expect("the first action starts one");
                match request.last_mut() {
                    Some((last, actions)) if Arc::ptr_eq(last, &region) => actions.push(action),
                    _ => request.push((Arc::clone(&region), vec![action])),
                }
            }
        }
    }
    // The servers take turns, so that all are busy at once.
    requests.sort_by_key(|(turn, _)| *turn);
    requests.into_iter().map(|(_, request)| request).collect()
}

/// The actions that a region did not acknowledge, with the gravest reason.
fn refusal<'a>(share: &Share<'a>, result: &proto::RegionActionResult) -> Option<Refusal<'a>> {
    let (region, actions) = share;
    let fault = |exception: &NamedBytes| {
        let [class, trace] =
            [&exception.name, &exception.value].map(|t| String::from_utf8_lossy(t));
        Fault::remote(&region.server, &class, &trace, Cure::Doubtful)
    };
    if let Some(exception) = &result.exception {
        return Some((share.clone(), fault(exception)));
    }
    let mut acknowledged = vec![false; actions.len()];
    let mut reason: Option<Fault> = None;
    for outcome in &result.outcomes {
        match (
            &outcome.exception,
            acknowledged.get_mut(outcome.index as usize),
        ) {
            (None, Some(acknowledged)) => *acknowledged = true,
            (Some(exception), _) if reason.as_ref().is_none_or(|r| r.cure != Cure::GiveUp) => {
                reason = Some(fault(exception));
            }
            _ => {}
        }
    }
    let failed = actions.iter().zip(acknowledged).filter(|(_, done)| !done);
    let failed: Vec<_> = failed.map(|(action, _)| *action).collect();
    let silence = || Fault::malformed(&region.server, "no result for a write");
    (!failed.is_empty()).then(|| ((Arc::clone(region), failed), reason.unwrap_or_else(silence)))
}
