//! What the HBase client and the reader of HBase's files have in common. No I/O.

pub mod cell;
mod error;
pub mod names;
mod row;

pub use cell::Cell;
pub use error::{Error, ErrorKind, Malformed, Result};
pub use row::{Row, RowsBuilder};
