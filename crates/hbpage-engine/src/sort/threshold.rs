//! Has the store hold back the rows that cannot be on a page that is sorted by a cell.
//!
//! Any `keep` rows past the cursor bound the values that the page can hold. So once a sweep has met
//! enough of them, it reads on with that bound as one more condition. Where stored bytes cannot be
//! compared, that still spares the rows without the cell, and lets HBase read one column.

use std::sync::Arc;

use hbpage_model::layout::FieldSource;
use hbpage_model::plan::{Plan, Sort, SortTerm};
use hbpage_model::query::Subject;
use hbpage_model::raw::StoredRow;
use hbpage_model::value::ordered;
use hbpage_model::{Query, Result};

use super::steer::{condition, is_spelled_exactly};
use crate::scan::{Gap, Source};

/// About one row in so many passes the bound, if values have nothing to do with keys.
const SAMPLED_A_KEPT_ROW: u64 = 16;
const MAX_KEPT_ROWS: u64 = 2000;
/// A longer value makes no bound that a server could test.
const MAX_POSITION_BYTES: usize = 512;

pub(super) struct Threshold<'a> {
    query: &'a Query,
    term: &'a SortTerm,
    reverse: bool,
    keep: usize,
    /// The keys of some positions past the cursor, each with its first sort value as text.
    sample: Vec<(Vec<u8>, String)>,
}

impl<'a> Threshold<'a> {
    /// `None` unless the first sort field is a cell, and rows without a value in it come later.
    pub fn new(
        plan: &Plan,
        query: &'a Query,
        sort: &'a Sort,
        (from, reverse): (&Gap, bool),
        keep: u64,
    ) -> Option<Self> {
        let term = &sort.terms[0];
        let is_cell = matches!(term.subject, Subject::Field(index)
            if matches!(plan.layout.fields()[index].source(), FieldSource::Cell(_)));
        let is_past_nulls = matches!(from, Gap::At { key, .. } if ordered::is_present(key));
        let helps = is_cell && is_spelled_exactly(term.kind) && keep <= MAX_KEPT_ROWS;
        (helps && (!reverse || is_past_nulls)).then(|| Self {
            query,
            term,
            reverse,
            keep: keep as usize,
            sample: Vec::new(),
        })
    }

    /// Takes a row that lies past the cursor, with the key of its position.
    pub fn note(&mut self, plan: &Plan, position: &[u8], row: &StoredRow) {
        if ordered::is_present(position) && position.len() <= MAX_POSITION_BYTES {
            let value = self.term.value(row, &plan.layout);
            self.sample.push((position.to_vec(), value.to_string()));
        }
    }

    pub fn is_known(&self) -> bool {
        self.sample.len() as u64 >= self.keep as u64 * SAMPLED_A_KEPT_ROW
    }

    /// `source` without the rows that `keep` of the noted ones precede.
    pub fn narrow(mut self, source: &Source) -> Result<Option<Arc<Source>>> {
        let place = match self.reverse {
            true => self.sample.len() - self.keep,
            false => self.keep - 1,
        };
        let (_, (_, value), _) = self.sample.select_nth_unstable(place);
        let falls = self.term.descending != self.reverse;
        let bound = condition(self.term, if falls { ">=" } else { "<=" }, value);
        let narrower = Plan::within(&source.plan.layout, self.query, &Query::new().filter(bound));
        (narrower.ok())
            .map(|plan| source.beside(plan, self.query).map(Arc::new))
            .transpose()
    }
}
