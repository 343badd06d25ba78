//! One question, put through the library, the command line, HTTP or Python.

use std::cmp::Reverse;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hbpage::{At, Layout, PageRequest, SummaryRequest, Table, export};
use serde_json::Value;

use super::tables::Odd;
use crate::bench::{Bench, Place};
use crate::binary::{self, Binary};
use crate::data::{Event, user_name};
use crate::http::{Http, start_server};
use crate::library::history_of;
use crate::peer::{Peer, Process};

const SORT: &str = "amount:desc";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Page,
    Count,
    Sort,
    Summary,
    Export,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Library,
    CommandLine,
    Http,
    Python,
}

#[derive(Clone, Copy)]
pub struct Question {
    pub odd: Odd,
    pub user: usize,
    pub work: Work,
    /// A snapshot would otherwise answer a second count from its page map.
    pub of_snapshot: bool,
}

impl Question {
    /// The sum of a page's ids, a count, the sum of all amounts in cents, or an export's lines.
    pub fn expected(self) -> u64 {
        let mut events = Vec::from_iter(self.odd.events(self.user));
        if self.work == Work::Sort {
            events.sort_by_key(|event| Reverse(event.cents()));
        }
        match self.work {
            Work::Page | Work::Sort => events.iter().take(self.size()).map(Event::id).sum(),
            Work::Count => events.len() as u64,
            Work::Summary => events.iter().map(Event::cents).sum(),
            Work::Export => 1 + events.len() as u64,
        }
    }

    /// A page has 100 cells, or one row.
    fn size(self) -> usize {
        (100 / self.odd.cells).max(1) as usize
    }

    /// The name of the command and of the route.
    fn name(self) -> &'static str {
        match self.work {
            Work::Page | Work::Sort => "page",
            Work::Count => "count",
            Work::Summary => "summary",
            Work::Export => "export",
        }
    }

    /// Each as `name=value`.
    fn parameters(self) -> Vec<String> {
        let size = format!("size={}", self.size());
        let mut parameters = match self.work {
            Work::Page => vec![size],
            Work::Sort => vec![size, format!("sort={SORT}")],
            Work::Count if self.of_snapshot => vec!["max_age=0s".into()],
            Work::Summary => vec!["by=status".into(), "sum=amount".into()],
            Work::Count | Work::Export => vec![],
        };
        parameters.push(format!("eq=user={}", user_name(self.user as u64)));
        parameters
    }

    /// The answer in some JSON, or in an exported file.
    fn answer_in(self, bytes: &[u8]) -> Result<u64> {
        if self.work == Work::Export {
            return Ok(memchr::memchr_iter(b'\n', bytes).count() as u64);
        }
        let json: Value = serde_json::from_slice(bytes)?;
        let total = |list: &str, of_item: fn(&Value) -> Option<u64>| -> Option<u64> {
            json[list].as_array()?.iter().map(of_item).sum()
        };
        let answer = match self.work {
            Work::Count => json["rows"].as_u64(),
            Work::Summary => total("groups", |group| {
                group["sum(amount)"].as_str()?.replace('.', "").parse().ok()
            }),
            _ => total("rows", |row| row["id"].as_u64()),
        };
        answer.with_context(|| format!("unexpected JSON: {json}"))
    }
}

/// All the ways to one table in one place.
pub struct Interfaces<'a> {
    bench: &'a Bench<'a>,
    table: Table,
    binary: Binary,
    _server: Process,
    http: Http,
    python: Peer,
    file: PathBuf,
}

impl<'a> Interfaces<'a> {
    pub fn open(bench: &'a Bench<'a>, odd: Odd, place: &Place) -> Result<Self> {
        let binary = odd.binary(bench, place)?;
        let (_server, address) = start_server(bench, &binary)?;
        Ok(Self {
            bench,
            table: bench.open(place)?.table(Layout::parse(&odd.layout()?)?),
            binary,
            _server,
            http: bench.runtime.block_on(Http::connect(address))?,
            python: bench.new_python(place)?,
            file: bench.scratch("odd-export.csv"),
        })
    }

    /// Gives the seconds that the answer took, and the answer.
    pub fn ask(&mut self, interface: Interface, question: Question) -> Result<(f64, u64)> {
        let (runtime, name) = (&self.bench.runtime, question.name());
        let (seconds, bytes) = match interface {
            Interface::Library => runtime.block_on(self.ask_library(question))?,
            Interface::CommandLine => self.ask_command(question)?,
            Interface::Http => {
                let (table, query) = (question.odd.shape().table, question.parameters().join("&"));
                let started = Instant::now();
                let target = format!("/v1/tables/{table}/{name}?{query}");
                let body = runtime.block_on(self.http.get(&target))?;
                (started.elapsed().as_secs_f64(), body.to_vec())
            }
            Interface::Python => {
                let layout = self.binary.layout_file().display();
                let parameters = question.parameters().join("\t");
                let (sample, answer) = self.python.ask(&[&"ask", &layout, &name, &parameters])?;
                return Ok((sample.seconds, answer));
            }
        };
        Ok((seconds, question.answer_in(&bytes)?))
    }

    async fn ask_library(&self, question: Question) -> Result<(f64, Vec<u8>)> {
        let (table, mut query) = (&self.table, history_of(question.user as u64));
        match question.work {
            Work::Sort => query = query.sort(SORT),
            Work::Count if question.of_snapshot => query = query.max_age(Duration::ZERO),
            _ => {}
        }
        let started = Instant::now();
        let seconds = || started.elapsed().as_secs_f64();
        Ok(match question.work {
            Work::Page | Work::Sort => {
                let request = PageRequest::new(At::First).size(question.size());
                let page = table.page(&query, request).await?;
                (seconds(), serde_json::to_vec(&page)?)
            }
            Work::Count => {
                let count = table.count(&query).await?;
                (seconds(), serde_json::to_vec(&count)?)
            }
            Work::Summary => {
                let request = SummaryRequest::new().by("status").sum("amount");
                let summary = table.summary(&query, &request).await?;
                (seconds(), serde_json::to_vec(&summary)?)
            }
            Work::Export => {
                let options = export::Options::new().force(true);
                table.export(&query, &self.file, &options).await?;
                (seconds(), fs::read(&self.file)?)
            }
        })
    }

    fn ask_command(&self, question: Question) -> Result<(f64, Vec<u8>)> {
        let mut command = self.binary.command(question.name());
        let flag = |parameter: String| format!("--{}", parameter.replace("max_age", "max-age"));
        command.args(question.parameters().into_iter().map(flag));
        if question.work == Work::Export {
            let (seconds, _) = binary::run(command.args(["--force", "--out"]).arg(&self.file))?;
            return Ok((seconds, fs::read(&self.file)?));
        }
        let (seconds, printed) = binary::run(command.args(["--format", "json"]))?;
        Ok((seconds, printed.into()))
    }
}
