//! Someone who reads and writes one history, and panics at a wrong result.

use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use hbpage::{At, Page, PageRequest, Query, Result, Table, export, load};

use super::model::{HEADER, History, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    WalkForward,
    WalkBackward,
    Jump,
    MappedJump,
    Count,
    Export,
    Load,
}

use Operation::*;

pub const OPERATIONS: [Operation; 7] = [
    WalkForward,
    WalkBackward,
    Jump,
    MappedJump,
    Count,
    Export,
    Load,
];

pub struct User {
    table: Table,
    rng: Rng,
    pub history: History,
    /// Records to load before anything is read. After a failed load, any of them may be stored.
    unacknowledged: Option<Records>,
    pub right: Vec<Operation>,
    pub errors: Vec<String>,
}

impl User {
    pub fn new(table: Table, history: History, mut rng: Rng) -> Self {
        let first = (0..8)
            .flat_map(|_| History::random_records(&mut rng))
            .collect();
        Self {
            table,
            rng,
            history,
            unacknowledged: Some(first),
            right: Vec::new(),
            errors: Vec::new(),
        }
    }

    pub async fn work(mut self, stop: Arc<AtomicBool>) -> Self {
        let mut failures_in_a_row = 0;
        while !stop.load(Relaxed) || self.unacknowledged.is_some() {
            let operation = match self.unacknowledged {
                Some(_) => Load,
                None => OPERATIONS[self.rng.usize(..OPERATIONS.len())],
            };
            match self.perform(operation).await {
                Ok(()) => {
                    self.right.push(operation);
                    failures_in_a_row = 0;
                }
                Err(error) => {
                    println!("{operation:?} failed: {error}");
                    self.errors.push(format!("{operation:?}: {error}"));
                    failures_in_a_row += 1;
                    assert!(
                        !error.kind().is_wrong_request(),
                        "a fault was blamed on the user"
                    );
                    assert!(failures_in_a_row < 100, "the client does not recover");
                }
            }
            // Leaves the servers enough of a small machine to recover.
            tokio::time::sleep(Duration::from_millis(self.rng.u64(..200))).await;
        }
        self
    }

    async fn perform(&mut self, operation: Operation) -> Result<()> {
        let (query, expected) = self.history.random_query(&mut self.rng);
        let size = expected.len() / self.rng.usize(2..15) + 1;
        let seen = match operation {
            WalkForward => self
                .walk(&query, size, At::First, |page| page.next)
                .await?
                .concat(),
            WalkBackward => {
                let pages = self.walk(&query, size, At::Tail, |page| page.prev).await?;
                pages.into_iter().rev().flatten().collect()
            }
            Export => self.export(&query).await?,
            Jump => return self.jump(&query, &expected).await,
            MappedJump => {
                return self
                    .jump(&query.max_age(Duration::from_secs(3600)), &expected)
                    .await;
            }
            Count => {
                let count = self.table.count(&query).await?;
                assert_eq!(
                    (count.rows, count.exact),
                    (expected.len() as u64, true),
                    "{query:?}"
                );
                return Ok(());
            }
            Load => return self.load().await,
        };
        assert_same(&seen, &expected, (operation, size, &query));
        Ok(())
    }

    async fn walk(
        &self,
        query: &Query,
        size: usize,
        mut at: At,
        onward: fn(Page) -> Option<String>,
    ) -> Result<Vec<Vec<String>>> {
        let mut pages = Vec::new();
        loop {
            let page = self
                .table
                .page(query, PageRequest::new(at).size(size))
                .await?;
            let rows = page.rows.len();
            pages.push(lines(&page));
            let Some(cursor) = onward(page) else {
                return Ok(pages);
            };
            assert_eq!(rows, size, "a short page before the end: {query:?}");
            assert!(pages.len() < 100, "the walk does not end: {query:?}");
            at = At::Cursor(cursor);
        }
    }

    async fn jump(&mut self, query: &Query, expected: &[String]) -> Result<()> {
        let size = self.rng.usize(1..50);
        let index = self.rng.usize(..=expected.len() / size);
        let total = self.rng.bool();
        let request = PageRequest::new(At::Number(index as u64 + 1))
            .size(size)
            .total(total);
        let page = self.table.page(query, request).await?;
        let rows = expected.chunks(size).nth(index).unwrap_or_default();
        assert_same(&lines(&page), rows, (index, size, query));
        let counted = page.total.map(|total| (total.rows, total.exact));
        assert_eq!(
            counted,
            total.then_some((expected.len() as u64, true)),
            "{query:?}"
        );
        Ok(())
    }

    async fn export(&self, query: &Query) -> Result<Vec<String>> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("history.csv");
        let outcome = self
            .table
            .export(query, &path, &export::Options::new())
            .await;
        assert_eq!(
            path.exists(),
            outcome.is_ok(),
            "only a whole export bears the name"
        );
        outcome?;
        let text = std::fs::read_to_string(path).unwrap();
        assert_eq!(text.lines().next(), Some(HEADER));
        Ok(text.lines().skip(1).map(String::from).collect())
    }

    async fn load(&mut self) -> Result<()> {
        let records = self
            .unacknowledged
            .get_or_insert_with(|| History::random_records(&mut self.rng));
        let lines: Vec<_> = records
            .iter()
            .map(|record| self.history.line(record))
            .collect();
        let csv = Cursor::new(format!("{HEADER}\n{}\n", lines.join("\n")));
        let input = load::Input::reader("history.csv", csv);
        let report = self.table.load(input, &load::Options::new()).await?;
        assert_eq!(report.records, lines.len() as u64);
        self.history
            .records
            .extend(self.unacknowledged.take().into_iter().flatten());
        Ok(())
    }
}

fn lines(page: &Page) -> Vec<String> {
    let line = |row: &hbpage::Row| {
        row.values()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    page.rows.iter().map(line).collect()
}

/// Shows only the first difference, since the lists run to thousands of rows.
fn assert_same(seen: &[String], expected: &[String], context: impl std::fmt::Debug) {
    let same = seen
        .iter()
        .zip(expected)
        .take_while(|(a, b)| a == b)
        .count();
    assert_eq!(
        seen.get(same),
        expected.get(same),
        "row {same} of {} seen and {} expected: {context:?}",
        seen.len(),
        expected.len()
    );
}
