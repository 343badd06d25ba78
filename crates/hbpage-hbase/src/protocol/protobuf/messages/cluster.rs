//! Servers, regions and tables, as ZooKeeper, the registry and meta describe them.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ServerName {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(uint32, required, tag = "2")]
    pub port: u32,
}

/// The content of the meta and master znodes, and the reply to `GetActiveMaster`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct ServerHolder {
    #[prost(message, optional, tag = "1")]
    pub server: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct MetaLocations {
    #[prost(message, repeated, tag = "1")]
    pub locations: Vec<RegionLocation>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionLocation {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(message, optional, tag = "2")]
    pub server: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionInfo {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub table: TableName,
    #[prost(bytes = "vec", required, tag = "3")]
    pub start_key: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "4")]
    pub end_key: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub offline: bool,
    #[prost(bool, required, tag = "6")]
    pub split: bool,
    #[prost(int32, required, tag = "7")]
    pub replica_id: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TableName {
    #[prost(bytes = "vec", required, tag = "1")]
    pub namespace: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub qualifier: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionSpecifier {
    /// 1 for a full name.
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub name: Bytes,
}
