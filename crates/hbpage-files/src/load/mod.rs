//! Writes records into a table from CSV, TSV or JSON Lines.

mod ahead;
mod cells;
mod delimited;
mod escapes;
mod header;
mod input;
mod json_lines;
mod oddities;
mod options;
mod records;
mod refused;
mod repeats;
mod run;
mod splits;
pub(crate) mod spreadsheet;
mod survey;
mod text;
mod versions;

#[cfg(test)]
mod tests;

pub use hbpage_engine::write::DecimalMark;
pub use input::Input;
pub use options::{Format, Options, Report};
pub use run::run;
