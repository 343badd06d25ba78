//! The bytes of HBase's and ZooKeeper's protocols, with no I/O.

pub(crate) mod cell;
pub(crate) mod filter;
pub(crate) mod frame;
pub(crate) mod key;
pub(crate) mod proto;
pub(crate) mod rows;
pub(crate) mod zookeeper;

/// What a peer sent in place of the protocol. It completes "the server sent …".
pub(crate) type Malformed = &'static str;
