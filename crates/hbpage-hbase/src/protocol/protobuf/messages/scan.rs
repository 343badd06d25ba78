//! The `Scan` call.

use bytes::Bytes;
use prost::Message;

use super::NamedBytes;
use super::cluster::RegionSpecifier;

pub(crate) const STREAMING_READS: i32 = 1;
pub(crate) const POSITIONAL_READS: i32 = 2;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = "3")]
    pub scanner_id: Option<u64>,
    /// The most results in this reply, counting pieces of rows.
    #[prost(uint32, required, tag = "4")]
    pub number_of_rows: u32,
    #[prost(bool, required, tag = "5")]
    pub close_scanner: bool,
    #[prost(uint64, optional, tag = "6")]
    pub next_call_seq: Option<u64>,
    #[prost(bool, required, tag = "7")]
    pub client_handles_partials: bool,
    #[prost(bool, required, tag = "8")]
    pub client_handles_heartbeats: bool,
    #[prost(bool, required, tag = "9")]
    pub track_scan_metrics: bool,
    /// The server closes the scanner once this one call has completed so many rows.
    #[prost(uint32, optional, tag = "11")]
    pub limit_of_rows: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Column>,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<NamedBytes>,
    /// The high bound of a reversed scan.
    #[prost(bytes = "vec", required, tag = "3")]
    pub start_row: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "4")]
    pub stop_row: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub filter: Option<NamedBytes>,
    #[prost(message, optional, tag = "6")]
    pub time_range: Option<TimeRange>,
    #[prost(uint32, optional, tag = "7")]
    pub max_versions: Option<u32>,
    #[prost(bool, required, tag = "8")]
    pub cache_blocks: bool,
    #[prost(uint32, optional, tag = "9")]
    pub batch_size: Option<u32>,
    #[prost(uint64, required, tag = "10")]
    pub max_result_size: u64,
    #[prost(bool, required, tag = "13")]
    pub load_families_on_demand: bool,
    #[prost(bool, required, tag = "15")]
    pub reversed: bool,
    #[prost(bool, required, tag = "21")]
    pub include_start_row: bool,
    #[prost(bool, required, tag = "22")]
    pub include_stop_row: bool,
    #[prost(int32, required, tag = "23")]
    pub read_type: i32,
    #[prost(bool, required, tag = "24")]
    pub need_cursor: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Column {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub family: Bytes,
    /// None means all.
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub qualifiers: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct TimeRange {
    #[prost(uint64, required, tag = "1")]
    pub from: u64,
    #[prost(uint64, optional, tag = "2")]
    pub to: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ScanResponse {
    #[prost(uint32, repeated, packed = "false", tag = "1")]
    pub cells_per_result: Vec<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub scanner_id: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub more_results: Option<bool>,
    /// Used only on a connection without a codec.
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub results: Vec<Bytes>,
    #[prost(bool, repeated, packed = "false", tag = "7")]
    pub partial_flags: Vec<bool>,
    #[prost(bool, optional, tag = "8")]
    pub more_results_in_region: Option<bool>,
    #[prost(bool, required, tag = "9")]
    pub heartbeat: bool,
    #[prost(message, optional, tag = "10")]
    pub metrics: Option<Metrics>,
    #[prost(uint64, optional, tag = "11")]
    pub mvcc_read_point: Option<u64>,
    #[prost(message, optional, tag = "12")]
    pub cursor: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Metrics {
    #[prost(message, repeated, tag = "1")]
    pub metrics: Vec<Metric>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Metric {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub name: Bytes,
    #[prost(int64, required, tag = "2")]
    pub value: i64,
}
