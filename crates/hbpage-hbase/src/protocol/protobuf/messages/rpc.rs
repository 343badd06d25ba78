//! The headers of connections, requests and replies.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConnectionHeader {
    #[prost(message, optional, tag = "1")]
    pub user: Option<String>,
    #[prost(string, required, tag = "2")]
    pub service_name: String,
    #[prost(string, required, tag = "3")]
    pub cell_block_codec_class: String,
    #[prost(message, required, tag = "5")]
    pub version_info: VersionInfo,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct VersionInfo {
    #[prost(string, required, tag = "1")]
    pub version: String,
    #[prost(string, required, tag = "2")]
    pub url: String,
    #[prost(string, required, tag = "3")]
    pub revision: String,
    #[prost(string, required, tag = "4")]
    pub user: String,
    #[prost(string, required, tag = "5")]
    pub date: String,
    #[prost(string, required, tag = "6")]
    pub checksum: String,
    #[prost(uint32, required, tag = "7")]
    pub major: u32,
    #[prost(uint32, required, tag = "8")]
    pub minor: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub method_name: Bytes,
    #[prost(bool, required, tag = "4")]
    pub request_param: bool,
    #[prost(message, optional, tag = "5")]
    pub cell_block_length: Option<u32>,
    #[prost(uint32, required, tag = "6")]
    pub priority: u32,
    /// Milliseconds after which the server drops the call without a reply.
    #[prost(uint32, required, tag = "7")]
    pub timeout: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ResponseHeader {
    #[prost(uint32, optional, tag = "1")]
    pub call_id: Option<u32>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<Exception>,
    #[prost(message, optional, tag = "3")]
    pub cell_block_length: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Exception {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(string, required, tag = "2")]
    pub stack_trace: String,
    #[prost(bool, required, tag = "5")]
    pub do_not_retry: bool,
    #[prost(bool, required, tag = "6")]
    pub server_overloaded: bool,
}
