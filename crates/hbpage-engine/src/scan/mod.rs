//! Reads a query's rows from a store, lane by lane: merged in order, or folded in any order.

mod access;
mod across;
mod fold;
mod gap;
mod merge;
mod paced;
mod parts;
mod rows;
mod sample;
mod seek;
mod source;
mod survey;
mod sweep;
pub(crate) mod times;
mod versions;

pub(crate) use access::Narrowed;
pub(crate) use across::{position, rows_across};
pub(crate) use fold::{CORES, Wanted, fold, fold_in_order, partial_results};
pub use gap::Position;
pub(crate) use gap::{Gap, Span};
pub(crate) use merge::{Merge, Stop};
pub use parts::cuts;
pub use rows::{CursorMaker, Rows};
pub use sample::{SAMPLED_A_REGION, sample};
pub use source::Source;
pub(crate) use source::uncached;
pub(crate) use survey::{Expiries, Found, Survey};
pub(crate) use sweep::{Pace, Run, Sweep};
pub(crate) use times::{TimeField, TimedRows, second};
pub use versions::{CellProbe, CellVersion, Coverage, Versions};
