//! Figures over all the rows of a query: sums by group, and counts by time.

mod step;
mod summary;
mod timeline;

pub use step::TimeStep;
pub use summary::{Group, Summary, SummaryColumn, SummaryRequest, summarize};
pub use timeline::{Bar, Timeline, timeline};
