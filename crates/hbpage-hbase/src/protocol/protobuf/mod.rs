//! HBase's protobuf RPC. `messages` holds its types; the other files translate to and from them.

mod discovery;
mod filter;
mod frame;
mod master;
mod messages;
mod region;
mod rights;
mod scan;
mod snapshot;
mod write;

use bytes::Bytes;
use prost::Message;

pub(super) use discovery::{stored_cluster_id, stored_region, stored_server, stored_state};
pub(super) use frame::{connection_header, decode_frame, encode_frame, preamble};

use super::{Abilities, Encoded, MAX_REPLY, Payload, lacks};
use crate::rpc::{Exchange, GetFlushTime};
use crate::wire::Malformed;

/// What comes before a message that is stored in ZooKeeper or meta.
pub(super) const MARK: &[u8] = b"PBUF";

pub(super) static ABILITIES: Abilities = Abilities {
    reversed_scans: true,
    seeks_key_ranges: true,
    bounded_replies: true,
    cell_transforms: true,
    row_parts: true,
    hidden_values: true,
    tells_time: true,
    max_pattern: usize::MAX,
    namespaces: true,
    secure_logins: true,
    procedures: true,
    snapshots: true,
    max_reply: MAX_REPLY,
    // Servers complain above 5,000.
    max_writes: 2500,
    meta_region: Bytes::from_static(b"hbase:meta,,1"),
    root_region: None,
};

/// How a request and its reply are spelled.
pub(crate) trait Codec: Exchange {
    /// False for a request that this protocol lacks, which then is never sent.
    const EXISTS: bool = true;

    fn encode(&self) -> Encoded;
    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed>;
}

lacks!(GetFlushTime);

fn encode(method: &'static str, message: &impl Message) -> Encoded {
    Encoded {
        method,
        message: message.encode_to_vec(),
        ..Encoded::default()
    }
}

fn decode<M: Message + Default>(payload: &Payload) -> Result<M, Malformed> {
    M::decode(&payload.message[..]).map_err(|_| "a reply that cannot be decoded")
}
