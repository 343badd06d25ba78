//! hbpage as a library: each call is timed, and then checked against the formula.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hbpage::{At, Layout, Page, PageRequest, Query, Stats, Store, SummaryRequest, Table};
use tokio::runtime::Runtime;

use crate::data::{self, PAGE, Shape, user_name};
use crate::race::{Sample, check};

/// How many times a sample repeats work that takes about a millisecond.
const REPEATS: u64 = 100;

/// A query of one table: by default, the first user's history.
#[derive(Clone)]
pub struct Library<'a> {
    runtime: &'a Runtime,
    pub table: Table,
    shape: Shape,
    /// The events that the query has.
    ids: Range<u64>,
    query: Query,
    user: u64,
    reversed: bool,
}

impl<'a> Library<'a> {
    pub fn new(runtime: &'a Runtime, store: &Store, shape: Shape) -> Result<Self> {
        let table = store.table(Layout::parse(&shape.layout())?);
        Ok(Self {
            runtime,
            table,
            shape,
            ids: 0..shape.rows,
            query: history_of(0),
            user: 0,
            reversed: false,
        })
    }

    pub fn of_user(&self, user: u64) -> Self {
        Self {
            query: history_of(user),
            user,
            reversed: false,
            ..self.clone()
        }
    }

    pub fn reversed(&self) -> Self {
        Self {
            query: self.query.clone().reverse(true),
            reversed: true,
            ..self.clone()
        }
    }

    /// Allows the page map, and makes it.
    pub fn mapped(&self) -> Result<Self> {
        let query = self.query.clone().max_age(Duration::from_secs(3600));
        let mapped = Self {
            query,
            ..self.clone()
        };
        mapped.count()?;
        Ok(mapped)
    }

    /// The cost of a page, over a walk by cursor from the first.
    pub fn walk(&self, pages: u64) -> Result<Sample> {
        self.walk_from(At::First, 0, pages)
    }

    /// The same from the page at `at`, which begins `offset` rows in.
    pub fn walk_from(&self, at: At, offset: u64, pages: u64) -> Result<Sample> {
        let (table, query) = (self.table.clone(), self.query.clone());
        let (seconds, walked) = self.timed(async move {
            let mut walked = vec![table.page(&query, at).await?];
            for _ in 1..pages {
                let next = walked.last_mut().and_then(|page| page.next.take());
                let next = At::Cursor(next.context("the pages ended early")?);
                walked.push(table.page(&query, next).await?);
            }
            Ok(walked)
        })?;
        let rows = walked.iter().flat_map(|page| &page.rows);
        self.check_rows(data::digest_rows(rows), offset, pages * PAGE)?;
        Ok(sample(seconds, walked.iter().map(|page| &page.stats)).per(pages))
    }

    /// The same history, once only its newest `rows` are left.
    pub fn purged_to(&self, rows: u64) -> Self {
        Self {
            ids: self.shape.rows - rows..self.shape.rows,
            ..self.clone()
        }
    }

    /// The date range that holds these events.
    pub fn between(&self, ids: Range<u64>) -> Self {
        let [from, before] = [ids.start, ids.end].map(|id| self.shape.time(id).to_string());
        Self {
            query: self.query.clone().from(from).before(before),
            ids,
            ..self.clone()
        }
    }

    fn rows(&self) -> u64 {
        self.ids.end - self.ids.start
    }

    pub fn deep_page_with_total(&self) -> Result<Sample> {
        let offset = self.rows() * 9 / 10;
        self.pages(vec![(At::Offset(offset), offset)], Some(self.rows()))
    }

    pub fn chart(&self) -> Result<Sample> {
        let (table, query) = (self.table.clone(), self.query.clone());
        let (seconds, chart) = self.timed(async move { Ok(table.timeline(&query).await?) })?;
        let times = Vec::from_iter(self.ids.clone().map(|id| self.shape.time(id)));
        let rows_before = |edge: &str| -> Result<u64> {
            let edge = edge.parse().or_else(|_| format!("{edge}T00:00Z").parse())?;
            Ok(times.partition_point(|time| *time < edge) as u64)
        };
        for bar in &chart.bars {
            let expected = rows_before(&bar.before)? - rows_before(&bar.from)?;
            check(&format!("the bar from {}", bar.from), bar.rows, expected)?;
        }
        check(
            "a chart's bars",
            chart.bars.iter().map(|bar| bar.rows).sum(),
            self.rows(),
        )?;
        Ok(sample(seconds, []))
    }

    /// The first page in this order, whose rows must have the digest `expected`.
    pub fn first_sorted(&self, sort: &str, expected: u64) -> Result<Sample> {
        let (table, query) = (self.table.clone(), self.query.clone().sort(sort));
        let (seconds, page) =
            self.timed(async move { Ok(table.page(&query, At::First).await?) })?;
        check("a sorted page", data::digest_rows(&page.rows), expected)?;
        Ok(sample(seconds, [&page.stats]))
    }

    /// `expected` is the checksum of a line for each group, with blanks between its values.
    pub fn summary(&self, request: SummaryRequest, expected: u64) -> Result<Sample> {
        let (table, query) = (self.table.clone(), self.query.clone());
        let (seconds, summary) =
            self.timed(async move { Ok(table.summary(&query, &request).await?) })?;
        let mut lines = String::new();
        for group in &summary.groups {
            let values = group.values().iter().map(|value| summary.text(value));
            lines += &(Vec::from_iter(values).join(" ") + "\n");
        }
        ensure!(
            u64::from(crc32fast::hash(lines.as_bytes())) == expected,
            "a wrong summary: {lines}"
        );
        Ok(sample(seconds, [&summary.stats]))
    }

    pub fn jump(&self, offset: u64) -> Result<Sample> {
        self.pages(vec![(At::Offset(offset), offset)], None)
    }

    /// The cost of the page at `at`, which begins `offset` rows in, over many requests.
    pub fn repeat(&self, at: &At, offset: u64) -> Result<Sample> {
        self.pages(vec![(at.clone(), offset); REPEATS as usize], None)
    }

    /// The cost of a jump with its total, over many offsets near `depth`.
    pub fn jumps_with_total(&self, depth: u64) -> Result<Sample> {
        let requests = offsets_near(depth, REPEATS).map(|offset| (At::Offset(offset), offset));
        self.pages(requests.collect(), Some(self.rows()))
    }

    /// The cursor of the page that begins `offset` rows in.
    pub fn cursor_at(&self, offset: u64) -> Result<At> {
        let before = self.table.page(&self.query, At::Offset(offset - PAGE));
        Ok(At::Cursor(
            self.runtime
                .block_on(before)?
                .next
                .context("no next page")?,
        ))
    }

    /// The cursor that leads back from the page that begins `offset` rows in.
    pub fn cursor_before(&self, offset: u64) -> Result<At> {
        let page = self
            .runtime
            .block_on(self.table.page(&self.query, At::Offset(offset)))?;
        Ok(At::Cursor(page.prev.context("no previous page")?))
    }

    /// The cost of one of these pages. Each comes with the place of its first row by the formula.
    pub fn pages(&self, requests: Vec<(At, u64)>, total: Option<u64>) -> Result<Sample> {
        let (table, query) = (self.table.clone(), self.query.clone());
        let (seconds, pages) = self.timed(async move {
            let mut pages: Vec<(Page, u64)> = Vec::new();
            for (at, place) in requests {
                let request = PageRequest::new(at).total(total.is_some());
                pages.push((table.page(&query, request).await?, place));
            }
            Ok(pages)
        })?;
        for (page, place) in &pages {
            self.check_rows(data::digest_rows(&page.rows), *place, PAGE)?;
            if let Some(expected) = total {
                let total = page.total.as_ref().filter(|total| total.exact);
                check("a total", total.context("no exact total")?.rows, expected)?;
            }
        }
        Ok(sample(seconds, pages.iter().map(|(page, _)| &page.stats)).per(pages.len() as u64))
    }

    /// The cost of one of these pages. The last `rows` rows of each must have the given digest, and
    /// a total must be that of the whole history.
    pub fn answers(&self, pages: Vec<(Query, PageRequest, u64)>, rows: usize) -> Result<Sample> {
        let table = self.table.clone();
        let (seconds, pages) = self.timed(async move {
            let mut answers = Vec::new();
            for (query, request, expected) in pages {
                answers.push((table.page(&query, request).await?, expected));
            }
            Ok(answers)
        })?;
        for (page, expected) in &pages {
            let last = &page.rows[page.rows.len().saturating_sub(rows)..];
            check("a page by an index", data::digest_rows(last), *expected)?;
            if let Some(total) = page.total {
                check("a total by an index", total.rows, self.rows())?;
            }
        }
        Ok(sample(seconds, pages.iter().map(|(page, _)| &page.stats)).per(pages.len() as u64))
    }

    pub fn count(&self) -> Result<Sample> {
        self.count_of(self.query.clone(), self.rows())
    }

    pub fn count_of(&self, query: Query, expected: u64) -> Result<Sample> {
        let table = self.table.clone();
        let (seconds, count) = self.timed(async move { Ok(table.count(&query).await?) })?;
        check(
            &format!("a count of {}", self.shape.table),
            count.rows,
            expected,
        )?;
        Ok(sample(seconds, [&count.stats]))
    }

    /// Reads the whole history, only to check it.
    pub fn check_history(&self) -> Result<()> {
        let all = self.runtime.block_on(async {
            let (mut rows, mut all) = (self.table.rows(&self.query)?, Vec::new());
            while let Some(batch) = rows.next_batch().await? {
                all.extend(batch);
            }
            anyhow::Ok(all)
        })?;
        self.check_rows(data::digest_rows(&all), 0, self.rows())
    }

    fn check_rows(&self, digest: u64, place: u64, count: u64) -> Result<()> {
        let passed = match self.reversed {
            true => self.ids.start,
            false => self.shape.rows - self.ids.end,
        };
        let expected =
            data::digest(
                self.shape
                    .events(self.user, passed + place, count, self.reversed),
            );
        check(
            &format!("the rows of {} from {place} on", self.shape.table),
            digest,
            expected,
        )
    }

    /// The work runs as a task, as it would in a service.
    fn timed<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<(f64, T)> {
        self.runtime.block_on(self.runtime.spawn(async {
            let started = Instant::now();
            let result = work.await?;
            Ok((started.elapsed().as_secs_f64(), result))
        }))?
    }
}

pub fn history_of(user: u64) -> Query {
    Query::new().eq("user", user_name(user))
}

/// Offsets from `depth` to a tenth further, so that none sits luckily on a bookmark.
pub fn offsets_near(depth: u64, count: u64) -> impl Iterator<Item = u64> {
    const PRIME: u64 = 7919;
    (0..count).map(move |index| depth + index * PRIME % (depth / 10).max(1))
}

fn sample<'s>(seconds: f64, stats: impl IntoIterator<Item = &'s Stats>) -> Sample {
    let mut sample = Sample {
        seconds,
        ..Sample::default()
    };
    for stats in stats {
        sample.received_bytes += stats.bytes_received as f64;
        sample.calls += stats.calls as f64;
        sample.rows_scanned += stats.rows_scanned as f64;
    }
    sample
}
