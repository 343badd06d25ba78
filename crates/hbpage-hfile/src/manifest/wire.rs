//! The messages of `data.manifest`, from HBase's `Snapshot.proto`.

use bytes::Bytes;
use prost::Message;

#[derive(Message)]
pub(crate) struct Pair {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Message)]
pub(super) struct Manifest {
    #[prost(message, required, tag = "1")]
    pub schema: Schema,
    /// Each is a [`Region`].
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub regions: Vec<Bytes>,
}

#[derive(Message)]
pub(super) struct Schema {
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<Family>,
}

#[derive(Message)]
pub(super) struct Family {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub settings: Vec<Pair>,
}

/// This and the messages within it name all their fields, so that they encode to their old length.
#[derive(Message)]
pub(super) struct Region {
    #[prost(int32, optional, tag = "1")]
    version: Option<i32>,
    /// A [`RegionInfo`].
    #[prost(bytes = "bytes", tag = "2")]
    pub info: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilyFiles>,
}

#[derive(Message)]
pub(super) struct FamilyFiles {
    #[prost(bytes = "bytes", tag = "1")]
    pub family: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub files: Vec<File>,
}

#[derive(Message)]
pub(super) struct File {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub half: Option<Half>,
    #[prost(uint64, optional, tag = "3")]
    pub size: Option<u64>,
}

#[derive(Message)]
pub(super) struct Half {
    /// A whole cell key.
    #[prost(bytes = "bytes", required, tag = "1")]
    pub split: Bytes,
    #[prost(bool, required, tag = "2")]
    pub is_bottom: bool,
}

#[derive(Message)]
pub(super) struct RegionInfo {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub start: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub end: Bytes,
    #[prost(bool, tag = "6")]
    pub is_split: bool,
    #[prost(int32, tag = "7")]
    pub replica: i32,
}
