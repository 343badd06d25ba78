//! Byte formats that every HBase release shares, and ZooKeeper's protocol. No I/O.

pub(crate) mod key;
pub(crate) mod zookeeper;

pub(crate) use hbpage_common::{Malformed, cell};

pub(crate) fn length_prefixed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}
