//! Exact pages, counts and exports of histories kept in HBase.

mod error;
pub mod export;
mod inspect;
mod layout;
mod raw;
mod row;
mod value;

pub use error::{Error, ErrorKind, Result};
pub use inspect::{Draft, Report};
pub use layout::{Field, Layout};
pub use row::{Columns, Row};
pub use value::{Decimal, Kind, Value, escape_bytes, unescape_bytes};
