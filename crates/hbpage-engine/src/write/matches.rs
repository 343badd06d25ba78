//! The rows that `delete` and `update` act on.

use hbpage_model::plan::{KeyGuard, Plan};
use hbpage_model::{Error, Layout, Query, Result, Row, escape_bytes};

use crate::scan::Rows;

const FIRST_KEYS: usize = 5;

/// The query to read for a job that changes its rows. `job` names it, as in "a deletion".
pub(crate) fn check_query(
    layout: &Layout,
    query: &Query,
    job: &str,
    allows_all: bool,
) -> Result<Query> {
    if query.budget.is_some() {
        return Err(Error::request(format!(
            "{job} has no <option:budget>: leave it out; one that is stopped can be run again"
        )));
    }
    // The plan decides, since an empty bound or a condition that always holds is none.
    let (asked, everything) = (Plan::new(layout, query)?, Plan::new(layout, &Query::new())?);
    if !allows_all && asked.is_repeatable && asked.cursor_spelling == everything.cursor_spelling {
        return Err(Error::request(
            "the query has no condition, so it matches every row; add one, or confirm with <option:all>",
        ));
    }
    // Doubtful keys must arrive, to be named.
    let mut query = query
        .clone()
        .all_keys(!query.is_scoped())
        .select(["_key"])
        .all_cells(false);
    // An index that lags would leave rows behind, unseen even by a second read.
    query.max_lag = None;
    // In the order of a field that is being changed, a row could come twice.
    query.sort.clear();
    Ok(query)
}

/// The matching rows, without those that may be someone else's.
pub(crate) struct Matches {
    rows: Rows,
    guard: KeyGuard,
    /// The keys of the first few.
    pub first_keys: Vec<String>,
    /// How many were left out for their key.
    pub refused: u64,
    /// The key of the first of those, and the cause.
    pub first_refused: Option<(String, String)>,
    /// Whether that key does not decode.
    pub refused_as_invalid: bool,
}

impl Matches {
    /// `rows` are those of `query`.
    pub fn new(rows: Rows, query: &Query) -> Result<Self> {
        let guard = KeyGuard::of(rows.columns().layout(), query)?;
        Ok(Self {
            rows,
            guard,
            first_keys: Vec::new(),
            refused: 0,
            first_refused: None,
            refused_as_invalid: false,
        })
    }

    /// The rows that have arrived, which may be none; `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        let Some(mut rows) = self.rows.next_batch().await? else {
            return Ok(None);
        };
        rows.retain(|row| {
            let Some(doubt) = self.guard.doubt(row.columns().layout(), row.stored()) else {
                return true;
            };
            self.refused += 1;
            if self.first_refused.is_none() {
                self.first_refused = Some((escape_bytes(row.key()), doubt));
                self.refused_as_invalid = !row.columns().layout().has_valid_key(row.stored());
            }
            false
        });
        let first = rows.iter().take(FIRST_KEYS - self.first_keys.len());
        self.first_keys
            .extend(first.map(|row| escape_bytes(row.key())));
        Ok(Some(rows))
    }

    /// Reads to the end, and gives how many rows that were.
    pub async fn count(&mut self, mut found: impl FnMut(u64)) -> Result<u64> {
        let mut count = 0;
        while let Some(rows) = self.next().await? {
            found(rows.len() as u64);
            count += rows.len() as u64;
        }
        Ok(count)
    }
}
