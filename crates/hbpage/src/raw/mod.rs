//! Rows, ranges and filters as plain bytes. No I/O, and no knowledge of layouts.

mod range;
#[cfg(test)]
pub(crate) mod testing;
mod write;

pub(crate) use range::{KeyRange, RangeSet, prefix_end, successor};
pub(crate) use write::{Column, RowWrite};
