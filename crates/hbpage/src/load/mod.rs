//! Writes records into a table: from CSV, TSV or JSON Lines, or from serde types.
//!
//! ```no_run
//! use hbpage::load::{Input, Options};
//!
//! # async fn example(table: hbpage::Table) -> hbpage::Result<()> {
//! let report = table.load(Input::file("orders.csv")?, &Options::new()).await?;
//! println!("{} records, {} of them replaced by later ones", report.records, report.replaced);
//! # Ok(())
//! # }
//! ```

mod blocking;
mod cells;
mod delimited;
mod extras;
mod input;
mod json;
mod marks;
mod names;
mod options;
mod put;
mod records;
mod refused;
mod repeats;
mod run;
mod splits;
mod text;

#[cfg(test)]
mod tests;

pub use input::Input;
pub use marks::DecimalMark;
pub use options::{Format, Meter, Options, Report};
