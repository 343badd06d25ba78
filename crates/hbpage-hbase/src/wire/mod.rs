//! The bytes of HBase's protocol, with no I/O.

pub(crate) mod cell;
