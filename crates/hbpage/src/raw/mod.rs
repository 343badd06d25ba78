//! Rows, ranges and filters as plain bytes. No I/O, and no knowledge of layouts.

mod range;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use range::{KeyRange, RangeSet, prefix_end, successor};
