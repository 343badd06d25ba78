//! HBase's protobuf messages, with only the fields that this client uses.
//!
//! `required` here means "always written, and zero when absent", whatever HBase calls the field.
//! A plain `String`, `bool` or the like stands for a message with just that in its first field.

pub(crate) mod cluster;
pub(crate) mod filter;
pub(crate) mod master;
pub(crate) mod rights;
pub(crate) mod rpc;
pub(crate) mod scan;
pub(crate) mod write;

use bytes::Bytes;
use hbpage_common::names::split_table_name;
use prost::Message;

/// An attribute, or a Java class with its serialized form: a filter, comparator or exception.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct NamedBytes {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub name: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub value: Bytes,
}

impl NamedBytes {
    pub fn new(name: impl Into<Bytes>, value: impl Into<Bytes>) -> Self {
        let (name, value) = (name.into(), value.into());
        Self { name, value }
    }
}

impl cluster::RegionSpecifier {
    pub fn named(name: Bytes) -> Self {
        Self { kind: 1, name }
    }
}

impl cluster::TableName {
    pub fn of(table: &str) -> Self {
        let (namespace, qualifier) = split_table_name(table);
        Self {
            namespace: namespace.into(),
            qualifier: qualifier.into(),
        }
    }
}
