//! The master's calls.

use bytes::Bytes;
use prost::Message;

use super::NamedBytes;
use super::cluster::{RegionSpecifier, ServerName, TableName};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CreateTableRequest {
    #[prost(message, required, tag = "1")]
    pub schema: TableSchema,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub split_keys: Vec<Vec<u8>>,
    #[prost(uint64, required, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "4")]
    pub nonce: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TableSchema {
    #[prost(message, required, tag = "1")]
    pub name: TableName,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilySchema>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FamilySchema {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub name: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<NamedBytes>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CreateNamespaceRequest {
    #[prost(message, required, tag = "1")]
    pub namespace: String,
    #[prost(uint64, required, tag = "2")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "3")]
    pub nonce: u64,
}

/// The request of `DisableTable` and `DeleteTable`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct TableRequest {
    #[prost(message, required, tag = "1")]
    pub name: TableName,
    #[prost(uint64, required, tag = "2")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "3")]
    pub nonce: u64,
}

/// The reply to a call that starts a procedure, and the request that polls it.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Procedure {
    #[prost(uint64, optional, tag = "1")]
    pub id: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProcedureResult {
    /// 0 unknown, 1 running, 2 finished.
    #[prost(int32, required, tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "5")]
    pub failure: Option<ProcedureFailure>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProcedureFailure {
    #[prost(message, required, tag = "2")]
    pub exception: ProcedureException,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProcedureException {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(string, required, tag = "2")]
    pub message: String,
}

/// The reply to `GetTableNames`, and the request of `GetTableDescriptors`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct TableNames {
    #[prost(message, repeated, tag = "1")]
    pub names: Vec<TableName>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TableSchemas {
    #[prost(message, repeated, tag = "1")]
    pub schemas: Vec<TableSchema>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClusterStatusRequest {
    #[prost(int32, repeated, packed = "false", tag = "1")]
    pub options: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClusterStatusResponse {
    #[prost(message, required, tag = "1")]
    pub status: ClusterStatus,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ClusterStatus {
    #[prost(message, repeated, tag = "2")]
    pub live_servers: Vec<LiveServer>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct LiveServer {
    #[prost(message, optional, tag = "1")]
    pub name: Option<ServerName>,
    #[prost(message, required, tag = "2")]
    pub load: ServerLoad,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ServerLoad {
    #[prost(message, repeated, tag = "5")]
    pub regions: Vec<RegionLoad>,
    /// The server's clock at the report before its last.
    #[prost(uint64, required, tag = "7")]
    pub report_start_time: u64,
    /// The server's clock at its last report to the master.
    #[prost(uint64, required, tag = "8")]
    pub report_end_time: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RegionLoad {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(uint32, required, tag = "5")]
    pub file_mebibytes: u32,
    #[prost(uint32, required, tag = "6")]
    pub memory_mebibytes: u32,
    #[prost(uint64, required, tag = "9")]
    pub writes: u64,
    #[prost(uint64, required, tag = "15")]
    pub flushed: u64,
    #[prost(message, repeated, tag = "18")]
    pub families: Vec<FamilyLoad>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FamilyLoad {
    /// The sequence id before that of its first unflushed write.
    #[prost(uint64, required, tag = "2")]
    pub flushed: u64,
}

/// With no type, it is a flush snapshot.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct SnapshotDescription {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub table: String,
    #[prost(int64, tag = "3")]
    pub created: i64,
    #[prost(int64, tag = "8")]
    pub ttl: i64,
}

/// The request of each call about one snapshot, and the reply to `GetCompletedSnapshots`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Snapshots {
    #[prost(message, repeated, tag = "1")]
    pub snapshots: Vec<SnapshotDescription>,
}
