//! Where servers and regions are: the registry's calls, and what ZooKeeper and meta store.

use prost::Message;

use super::messages::cluster::{self as proto, MetaLocations, ServerHolder, ServerName};
use super::{Codec, MARK, decode, encode};
use crate::address::Address;
use crate::protocol::{Encoded, Payload};
use crate::rpc::{FindMaster, FindMeta, GetClusterId, RegionInfo, TableState};
use crate::wire::Malformed;

impl Codec for FindMeta {
    fn encode(&self) -> Encoded {
        encode("GetMetaRegionLocations", &())
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        let MetaLocations { locations } = decode(payload)?;
        let primary = locations
            .into_iter()
            .find(|found| found.region.replica_id == 0);
        Ok(primary.and_then(|found| {
            let name = String::from_utf8_lossy(&found.region.table.qualifier);
            Some((address(found.server)?, format!("hbase:{name}")))
        }))
    }
}

impl Codec for FindMaster {
    fn encode(&self) -> Encoded {
        encode("GetActiveMaster", &())
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        decode(payload).map(|ServerHolder { server }| address(server))
    }
}

impl Codec for GetClusterId {
    fn encode(&self) -> Encoded {
        encode("GetClusterId", &())
    }

    fn decode(payload: &Payload) -> Result<Self::Reply, Malformed> {
        decode(payload).map(|id: String| Some(id).filter(|id| !id.is_empty()))
    }
}

pub(super) fn address(server: Option<ServerName>) -> Option<Address> {
    let ServerName { host, port } = server?;
    Address::checked(&host, port)
}

pub(crate) fn stored_server(content: &[u8]) -> Option<Address> {
    address(decode_marked::<ServerHolder>(content)?.server)
}

pub(crate) fn stored_cluster_id(content: &[u8]) -> Option<String> {
    decode_marked(content)
}

pub(crate) fn stored_region(value: &[u8]) -> Option<RegionInfo> {
    let info: proto::RegionInfo = decode_marked(value)?;
    Some(RegionInfo {
        id: info.id,
        start: info.start_key,
        end: Some(info.end_key).filter(|end| !end.is_empty()),
        is_live: !info.split && !info.offline,
    })
}

pub(crate) fn stored_state(value: &[u8]) -> Option<TableState> {
    Some(match i32::decode(value).ok()? {
        1 => TableState::Disabled,
        2 => TableState::Disabling,
        3 => TableState::Enabling,
        _ => TableState::Enabled,
    })
}

/// Decodes a message that HBase stored behind its `PBUF` mark.
fn decode_marked<M: Message + Default>(stored: &[u8]) -> Option<M> {
    M::decode(stored.strip_prefix(MARK)?).ok()
}
