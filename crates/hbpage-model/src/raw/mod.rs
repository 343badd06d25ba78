//! Rows, ranges and filters as plain bytes. No I/O, and no knowledge of layouts.

pub mod cell_key;
mod density;
mod filter;
mod logic;
mod projection;
mod range;
mod stamps;
#[cfg(test)]
pub mod testing;
mod write;

pub use density::{Cut, Density};
pub use filter::{BytesTest, CellTest, Filter, KeyTest, Shape, Step, follow};
pub(crate) use filter::{CustomFilter, KeyPattern, cell_value};
pub use hbpage_common::names::nearest;
pub(crate) use hbpage_common::names::table_name;
pub use hbpage_common::{Cell, Row as StoredRow, RowsBuilder};
pub use logic::Logic;
pub use projection::{Projection, bare_row, placeholder};
pub use range::{KeyRange, RangeSet, prefix_end, successor};
pub use stamps::Stamps;
pub use write::{Column, RowWrite};
