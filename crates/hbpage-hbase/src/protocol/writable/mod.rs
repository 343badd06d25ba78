//! The RPC of HBase 0.94: calls to Java methods, whose arguments are Hadoop's `Writable` objects.

mod data;
mod filter;
mod frame;
mod master;
mod scan;
mod stored;
mod write;

use bytes::Bytes;

pub(super) use frame::{FRAMING, PING, PREAMBLE, connection_header, decode_frame, encode_frame};
pub(super) use stored::{stored_cluster_id, stored_region, stored_server, stored_state};

use super::{Abilities, Encoded, MAX_REPLY, Payload, lacks};
use crate::rpc::{
    CheckReadRight, DeleteSnapshot, Exchange, FindMaster, FindMeta, GetClusterId, ListLoads,
    ListSnapshots, PollProcedure, PollSnapshot, TakeSnapshot,
};
use crate::wire::Malformed;
use data::Writer;

pub(super) static ABILITIES: Abilities = Abilities {
    reversed_scans: false,
    seeks_key_ranges: false,
    bounded_replies: false,
    cell_transforms: false,
    row_parts: false,
    hidden_values: false,
    tells_time: false,
    max_pattern: u16::MAX as usize - filter::DOT_MATCHES_ALL.len(),
    namespaces: false,
    secure_logins: false,
    procedures: false,
    snapshots: false,
    max_reply: MAX_REPLY,
    max_writes: 2500,
    meta_region: Bytes::from_static(b".META.,,1"),
    root_region: Some(Bytes::from_static(b"-ROOT-,,0")),
};

/// How a request and its reply are spelled.
pub(crate) trait Codec: Exchange {
    /// False for a request that this protocol lacks, which then is never sent.
    const EXISTS: bool = true;

    fn encode(&self) -> Encoded;
    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed>;
}

lacks!(
    CheckReadRight<'_>,
    FindMeta,
    FindMaster,
    GetClusterId,
    ListLoads<'_>,
    PollProcedure,
    TakeSnapshot<'_>,
    PollSnapshot<'_>,
    ListSnapshots,
    DeleteSnapshot<'_>
);

/// A call whose `count` arguments are written by `arguments`. The server picks among methods of
/// one name by the arguments' class codes.
fn call(
    method: &'static str,
    count: usize,
    arguments: impl FnOnce(&mut Writer) -> &mut Writer,
) -> Encoded {
    let mut out = Writer::default();
    arguments(out.count(count));
    Encoded {
        method,
        message: out.0,
        ..Encoded::default()
    }
}
