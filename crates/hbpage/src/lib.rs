//! Exact pages, counts and exports of histories kept in HBase.

mod error;
mod raw;

pub use error::{Error, ErrorKind, Result};
