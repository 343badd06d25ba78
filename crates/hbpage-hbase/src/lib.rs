//! A native, asynchronous HBase client that needs no JVM or gateway.

mod row;
mod wire;

pub use row::{Cell, Row};
