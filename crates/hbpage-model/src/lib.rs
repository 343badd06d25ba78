//! Values, layouts, rows, queries and plans. No I/O, but for reading a layout's file.
//!
//! Programs use these through the `hbpage` crate. The hidden modules are for hbpage's other crates.

#[doc(hidden)]
pub mod charset;
mod error;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod layout;
#[doc(hidden)]
pub mod panics;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod progress;
#[doc(hidden)]
pub mod query;
#[doc(hidden)]
pub mod rate;
#[doc(hidden)]
pub mod raw;
#[doc(hidden)]
pub mod row;
#[doc(hidden)]
pub mod value;
#[doc(hidden)]
pub mod wording;

pub use error::{Error, ErrorKind, NO_FAMILY_REMEDY, NO_TABLE_REMEDY, Result};
#[doc(hidden)]
pub use hbpage_common::lock;
pub use layout::{Field, Layout};
pub use plan::{Explanation, LiveRegion};
pub use progress::{Allowance, Progress, Share, Stats};
pub use query::{Part, Query, QueryOptions, parse_duration};
pub use row::{Columns, Row};
pub use value::{Decimal, Kind, Value, escape_bytes, unescape_bytes};
pub use wording::Interface;

/// Declares builder methods, each of which stores its argument in a field.
#[doc(hidden)]
#[macro_export]
macro_rules! setters {
    ($($(#[$doc:meta])* fn $name:ident($arg:ident: $type:ty) => $($field:ident).+ = $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $arg: $type) -> Self {
            self.$($field).+ = $value;
            self
        }
    )*};
}
