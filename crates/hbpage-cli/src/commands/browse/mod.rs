//! `hbpage browse`: a full-screen pager.
//!
//! `state` turns keys into requests and `view` turns the state into lines, both with no I/O.
//! This file carries requests to the store and lines to the `screen`.

mod editor;
mod screen;
mod sheet;
mod state;
mod summary;
mod text;
mod view;

#[cfg(test)]
mod tests;

use std::future::pending;
use std::io::{self, IsTerminal};

use crossterm::event::{Event, KeyEventKind};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use hbpage::{PageRequest, Query, Row, Table};

use self::screen::Screen;
use self::sheet::Sheet;
use self::state::{Effect, FetchError, Mode, Request, State};
use crate::args::{self, LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    layout: LayoutArgs,

    /// Rows on a page [default: as many as fit]
    #[arg(long, value_name = "N", value_parser = args::positive)]
    size: Option<usize>,

    #[command(flatten)]
    query: QueryArgs,
}

pub async fn run(mut args: Args, context: &Context) -> Result {
    if !io::stdout().is_terminal() {
        return Err(Failure::request(
            "browse needs a terminal; for a pipe or file, use `hbpage page` or `hbpage export`",
        ));
    }
    let layout = args.layout.load()?;
    let table = context.open()?.table(layout);
    // Each condition must stand alone before they are joined into one that can be edited.
    table.columns(&args.query.query())?;
    let condition = match std::mem::take(&mut args.query.0.filters).as_slice() {
        [only] => only.clone(),
        several => Vec::from_iter(several.iter().map(|it| format!("({it})"))).join(" and "),
    };
    let flags = term::command(args.query.words());
    let title = format!("{}  {flags}", table.layout().table());
    let base = args.query.query().all_cells(true);
    args.query.0.sort.clear();
    let fetcher = Fetcher {
        table,
        base,
        unsorted: args.query.query(),
    };
    let screen = crossterm::terminal::size()?;
    let mut state = State::new(title.trim_end().into(), condition, args.size, screen);
    state.summary.flags = summary::first_flags(fetcher.table.layout());
    // A missing table or a dead cluster is an ordinary error, before the screen is taken over.
    let first = fetcher.page(state.start()).await?;
    let effect = state.page_arrived(Ok(first));
    interact(&fetcher, state, effect).await
}

async fn interact(fetcher: &Fetcher, mut state: State, mut effect: Option<Effect>) -> Result {
    let mut screen = Screen::enter()?;
    // Replacing a future drops the old one, which cancels its scans.
    let (mut page, mut total, mut groups) = (idle(), idle(), idle());
    let mut versions = FuturesUnordered::new();
    loop {
        match effect.or_else(|| state.refill()) {
            Some(Effect::Fetch(request)) => page = fetcher.page(request).boxed_local(),
            Some(Effect::Count) => total = fetcher.total(state.condition.clone()).boxed_local(),
            Some(Effect::Summarize) => {
                let (condition, flags) = (state.condition.clone(), state.summary.flags.clone());
                groups = fetcher.summary(condition, flags).boxed_local();
            }
            Some(Effect::CancelSummary) => groups = idle(),
            Some(Effect::Cancel) => page = idle(),
            Some(Effect::Quit) => return Ok(()),
            None => {}
        }
        let unasked = state.sheet.unasked.get_mut(state.selected);
        if let Mode::Detail(_) = state.mode
            && let Some(row) = unasked.and_then(Option::take)
        {
            versions.push(fetcher.versions(state.selected, row));
        }
        screen.draw(&view::render(&state))?;
        effect = tokio::select! {
            event = screen.next_event() => match event? {
                Event::Key(key) if key.kind != KeyEventKind::Release => state.press(key),
                Event::Resize(width, height) => state.resize((width, height)),
                _ => None,
            },
            sheet = &mut page => {
                page = idle();
                if sheet.is_ok() {
                    versions.clear();
                }
                state.page_arrived(sheet.map_err(FetchError::from))
            }
            reply = &mut groups => {
                groups = idle();
                state.summary_arrived(reply);
                None
            }
            Some((row, lines)) = versions.next() => {
                if let Some(detail) = state.sheet.details.get_mut(row) {
                    detail.extend(lines);
                }
                None
            }
            count = &mut total => {
                total = idle();
                state.total_arrived(count.map_err(FetchError::from));
                None
            }
        };
    }
}

fn idle<'a, T: 'a>() -> LocalBoxFuture<'a, T> {
    pending().boxed_local()
}

/// The table, and the part of the query that cannot be edited.
struct Fetcher {
    table: Table,
    base: Query,
    /// The same for a summary, which takes no sort.
    unsorted: Query,
}

impl Fetcher {
    fn narrow(base: &Query, condition: &str) -> Query {
        match condition.trim() {
            "" => base.clone(),
            _ => base.clone().filter(condition),
        }
    }

    async fn summary(
        &self,
        condition: String,
        flags: String,
    ) -> std::result::Result<summary::Groups, String> {
        let query = Self::narrow(&self.unsorted, &condition);
        let request = summary::parse(&flags)?;
        match self.table.summary(&query, &request).await {
            Ok(summary) => Ok(summary::Groups::new(summary)),
            Err(error) => Err(FetchError::from(error).message),
        }
    }

    async fn page(&self, request: Request) -> hbpage::Result<Sheet> {
        let query = Self::narrow(&self.base, &request.condition);
        let columns = self.table.columns(&query)?;
        let wanted = PageRequest::new(request.at).size(request.size);
        let page = self.table.page(&query, wanted).await?;
        Ok(Sheet::new(page, &columns, request.width))
    }

    /// The lines for the row at `position` of the page.
    async fn versions(&self, position: usize, row: Row) -> (usize, Vec<String>) {
        let versions = self.table.versions(&row).await;
        (position, sheet::version_lines(&row, versions))
    }

    async fn total(&self, condition: String) -> hbpage::Result<(u64, bool)> {
        let query = Self::narrow(&self.base, &condition);
        let count = self.table.count(&query).await?;
        Ok((count.rows, count.exact))
    }
}

impl From<hbpage::Error> for FetchError {
    fn from(error: hbpage::Error) -> Self {
        Self {
            message: error.with_flags().message().to_owned(),
            place: error.place().map(|(_, span)| span.start),
        }
    }
}
