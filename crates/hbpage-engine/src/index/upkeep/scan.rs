//! A long read, row by row, for the code that maintains indexes.

use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::raw::{Projection, StoredRow};

use crate::scan::{Merge, Pace, Source, Span};

/// All of a source's rows in order, read ahead in parallel.
pub(crate) struct Scan {
    merge: Merge,
    rows: std::vec::IntoIter<StoredRow>,
}

impl Scan {
    pub fn new(source: Source, projection: Projection) -> Self {
        let pace = Pace::long(false, source.jobs, source.plan.lanes.len()).fetching(projection);
        Self {
            merge: Merge::new(&Arc::new(source), &Span::ALL, pace),
            rows: Default::default(),
        }
    }

    /// The row that [`Self::advance`] gives next.
    pub async fn peek(&mut self) -> Result<Option<&StoredRow>> {
        while self.rows.len() == 0 && self.merge.frontier().is_some() {
            self.merge.refill(u64::MAX).await?;
            self.rows = self.merge.pop_all().into_iter();
        }
        Ok(self.rows.as_slice().first())
    }

    /// Takes the row that was peeked at.
    pub fn advance(&mut self) -> Option<StoredRow> {
        self.rows.next()
    }
}
