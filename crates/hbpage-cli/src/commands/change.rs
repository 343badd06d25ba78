//! What `delete` and `update` share.

use std::time::Instant;

use hbpage::{At, ErrorKind, PageRequest, Progress, Query, Table};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::grid::Grid;
use crate::raw_text;
use crate::term::{self, plural};

/// A command that changes the matching rows, or only shows them.
pub struct Change {
    /// As in "--yes deletes 3 rows from t", without the "s".
    verb: &'static str,
    preposition: &'static str,
    is_confirmed: bool,
    pub meter: Progress,
    started: Instant,
}

impl Change {
    pub fn new(verb: &'static str, preposition: &'static str, is_confirmed: bool) -> Self {
        Self {
            verb,
            preposition,
            is_confirmed,
            meter: Progress::default(),
            started: Instant::now(),
        }
    }

    /// Waits for `work`, shows its progress, and after a failure says how far it came.
    pub async fn follow<T>(
        &self,
        context: &Context,
        work: impl Future<Output = hbpage::Result<T>>,
    ) -> Result<T> {
        let verb = self.verb;
        let remedy = format!("running the same command again {verb}s the rest");
        let mut done = "found".to_owned();
        if self.is_confirmed {
            context.on_interrupt(format!("interrupted; {remedy}"));
            done = format!("{verb}d");
        }
        let _progress = term::Meter::of_rows(&self.meter, done);
        work.await.map_err(|error| {
            let rows = self.meter.rows();
            let note = match error.kind() {
                _ if rows == 0 || !self.is_confirmed => return error.into(),
                ErrorKind::Ineffective => format!("{verb}d {}", plural(rows, "other row")),
                _ => format!("{verb}d at least {}; {remedy}", plural(rows, "row")),
            };
            Failure::from(error).with_note(note)
        })
    }

    /// Prints the number of rows, and says what became of them. Without `--yes`, shows the first few.
    pub async fn report(
        &self,
        table: &Table,
        query: Query,
        count: u64,
        first_keys: &[String],
    ) -> Result {
        let Self {
            verb, preposition, ..
        } = self;
        let rows = format!(
            "{} {preposition} {}",
            plural(count, "row"),
            table.layout().table()
        );
        term::print(count)?;
        if self.is_confirmed {
            let seconds = self.started.elapsed().as_secs_f64();
            term::note(format_args!("{verb}d {rows} in {seconds:.2} s"));
            return Ok(());
        } else if count > 0 {
            let query = query.all_keys(true).eq_any("_key", first_keys);
            let first = PageRequest::new(At::First).size(first_keys.len());
            let page = table.page(&query, first).await?;
            term::note(Grid::of_rows(
                &table.columns(&query)?,
                &page.rows,
                raw_text::cut,
            ));
        }
        term::note(format_args!("nothing was {verb}d; --yes {verb}s {rows}"));
        Ok(())
    }

    /// Ends the command. Rows that were left alone on purpose are an error only with `--yes`.
    pub fn end(&self, refusals: impl IntoIterator<Item = Option<String>>) -> Result {
        let refusals = Vec::from_iter(refusals.into_iter().flatten());
        if self.is_confirmed && !refusals.is_empty() {
            return Err(Failure::request(refusals.join("\n")));
        }
        refusals.iter().for_each(term::warn);
        Ok(())
    }
}

/// Names the rows that were left alone for their keys.
pub fn refusal(count: u64, first_cause: &str, is_invalid: bool) -> String {
    let remedy = match is_invalid {
        true => "; --valid-keys-only leaves out keys that do not fit",
        false => "",
    };
    format!(
        "refused {}: {first_cause}{remedy}",
        plural(count, "matching row"),
    )
}
