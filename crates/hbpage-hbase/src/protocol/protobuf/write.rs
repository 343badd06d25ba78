//! The `Multi` call, which carries puts and deletes, and `Mutate`, which carries a checked put.

use super::filter::comparison;
use super::messages::NamedBytes;
use super::messages::cluster::RegionSpecifier;
use super::messages::write::{
    Action, Condition, MultiRequest, MultiResponse, MutateRequest, MutateResponse, Mutation,
    Outcome, RegionAction, RegionActionResult,
};
use super::{Codec, decode, encode};
use crate::protocol::stock::{Operator, Test};
use crate::protocol::{Encoded, Payload};
use crate::rpc::{
    CheckedPut, Exception, RegionOutcome, RegionReply, Write, WriteKind, WriteRequest,
};
use crate::wire::Malformed;

const PUT: i32 = 2;
const DELETE: i32 = 3;

impl Codec for WriteRequest<'_> {
    fn encode(&self) -> Encoded {
        let regions = self.regions.iter().map(|(name, writes)| RegionAction {
            region: RegionSpecifier::named(name.clone()),
            actions: writes.iter().copied().zip(0..).map(action).collect(),
        });
        let regions = regions.collect();
        let writes = self.regions.iter().flat_map(|(_, writes)| *writes);
        let cells: Vec<_> = writes.map(|write| &write.cells[..]).collect();
        Encoded {
            cells: cells.concat(),
            ..encode("Multi", &MultiRequest { regions })
        }
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let MultiResponse { regions } = decode(payload)?;
        let reply = |result| RegionReply {
            region: None,
            outcome: outcome(result),
        };
        Ok(regions.into_iter().map(reply).collect())
    }
}

impl Codec for CheckedPut<'_> {
    fn encode(&self) -> Encoded {
        let test = match self.is_equal {
            true => comparison(Test::Bytes(Operator::Equal, self.operand)),
            false => comparison(Test::Bytes(Operator::NotEqual, self.operand)),
        };
        let (family, qualifier) = self.column.clone();
        let request = MutateRequest {
            region: RegionSpecifier::named(self.region.clone()),
            mutation: action((self.put, 0)).mutation,
            condition: Condition {
                row: self.put.key.clone(),
                family,
                qualifier,
                comparison: test.operator,
                comparator: test.comparator,
            },
        };
        Encoded {
            cells: self.put.cells.clone(),
            ..encode("Mutate", &request)
        }
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let MutateResponse { processed } = decode(payload)?;
        processed.ok_or("no outcome of a checked put")
    }
}

fn action((write, index): (&Write, u32)) -> Action {
    let mutation = Mutation {
        row: write.key.clone(),
        kind: match write.kind {
            WriteKind::Put => PUT,
            WriteKind::Delete => DELETE,
        },
        timestamp: write.deletes_up_to.map(|time| time as u64),
        cell_count: write.cell_count as i32,
    };
    Action { index, mutation }
}

fn outcome(result: RegionActionResult) -> RegionOutcome {
    let of_write = |each: Outcome| (each.index as usize, each.exception.map(exception));
    match result.exception {
        Some(thrown) => Err(exception(thrown)),
        None => Ok(result.outcomes.into_iter().map(of_write).collect()),
    }
}

fn exception(thrown: NamedBytes) -> Exception {
    let [class, trace] =
        [thrown.name, thrown.value].map(|text| String::from_utf8_lossy(&text).into());
    Exception { class, trace }
}
