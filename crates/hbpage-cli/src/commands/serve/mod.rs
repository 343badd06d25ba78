//! `hbpage serve`: the HTTP API and the web page.

mod files;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, io};

use clap::ValueHint;
use hbpage::{Layout, Store, parse_duration};
use hbpage_server::{Served, Server, Settings, StartError, Token};
use tokio::sync::Notify;

use self::files::Files;
use crate::args::{pair, positive};
use crate::context::{Context, stop_signal};
use crate::failure::{Failure, Result};
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    /// The layout files of the tables to serve, each under its table's name or under NAME; SIGHUP reads them again
    #[arg(value_name = "[NAME=]LAYOUT", value_hint = ValueHint::FilePath, required_unless_present = "table")]
    layouts: Vec<PathBuf>,

    /// Use this table instead of the one layout's; with no layout, serve its rows raw
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// Where to listen; any address but loopback needs a bearer token
    #[arg(long, value_name = "ADDR", value_parser = address, default_value_t = Settings::default().listen)]
    listen: SocketAddr,

    /// A file with the bearer token that requests must carry, or with a name and a token on each line; SIGHUP reads it again [env: HBPAGE_TOKEN, the token itself]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Access")]
    token_file: Option<PathBuf>,

    /// Show each request only the rows whose field equals its header, as in user=X-User
    #[arg(long, value_name = "FIELD=HEADER", value_parser = pair, help_heading = "Access")]
    scope: Vec<(String, String)>,

    /// On loopback, also answer to this Host name, which a proxy in front passes on
    #[arg(long, value_name = "NAME", help_heading = "Access")]
    allow_host: Vec<String>,

    /// The budget of a page, count or summary that names none [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Effort")]
    budget: Option<Duration>,

    /// The longest budget that a request gets, whatever it asks for [default: 5m, or --budget if that is longer]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Effort")]
    max_budget: Option<Duration>,

    /// Let requests that name no max_age use a page map up to this old, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Effort")]
    max_age: Option<Duration>,

    /// Parallel reads, shared out among the running counts and exports
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = Settings::default().jobs, help_heading = "Effort")]
    jobs: usize,

    /// How many ordinary pages may run at once
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = Settings::default().max_pages, help_heading = "Effort")]
    max_pages: usize,

    /// How many counts, totals, summaries, sorted or deep pages, parts and timelines may run at once
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = Settings::default().max_counts, help_heading = "Effort")]
    max_counts: usize,

    /// How many exports may run at once
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = Settings::default().max_exports, help_heading = "Effort")]
    max_exports: usize,

    /// The memory for the rows, groups and unsent answers of all requests together, in MiB
    #[arg(long, value_name = "MIB", value_parser = positive, default_value_t = Settings::default().max_memory >> 20, help_heading = "Effort")]
    max_memory: usize,

    /// Drop a client that takes this long over a request's body, or reads nothing of its answer for this long; in an export, ten times as long [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Effort")]
    client_timeout: Option<Duration>,

    /// How long a shutdown waits for running requests [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Effort")]
    grace: Option<Duration>,
}

pub async fn run(args: Args, context: &Context) -> Result {
    let files = Files {
        layouts: args.layouts,
        table: args.table,
        tokens: args.token_file,
    };
    let (layouts, mut settings) = (files.layouts()?, default_settings());
    settings.listen = args.listen;
    settings.tokens = files.tokens()?;
    settings.scope = args.scope;
    settings.allowed_hosts = args.allow_host;
    settings.budget = args.budget.unwrap_or(settings.budget);
    settings.max_budget = (args.max_budget).unwrap_or(settings.max_budget.max(settings.budget));
    settings.budget = settings.budget.min(settings.max_budget);
    settings.max_age = args.max_age;
    settings.jobs = args.jobs;
    settings.max_pages = args.max_pages;
    settings.max_counts = args.max_counts;
    settings.max_exports = args.max_exports;
    settings.max_memory = args.max_memory.saturating_mul(1 << 20);
    settings.client_timeout = args.client_timeout.unwrap_or(settings.client_timeout);
    if settings.client_timeout.is_zero() {
        return Err(Failure::request(
            "--client-timeout must be more than 0, such as 30s",
        ));
    }
    settings.grace = args.grace.unwrap_or(settings.grace);

    context.keep_maps_in_memory();
    let store = context.open()?;
    let tables = in_store(layouts, &store);
    let read_again = || Ok((in_store(files.layouts()?, &store), files.tokens()?));
    serve(store.clone(), tables, settings, context, read_again, |_| ()).await
}

fn in_store(layouts: Vec<(String, Layout)>, store: &Store) -> Vec<Served> {
    let served = |(name, layout)| Served {
        name,
        table: store.table(layout),
    };
    layouts.into_iter().map(served).collect()
}

/// The defaults, with the environment's tokens.
pub fn default_settings() -> Settings {
    let mut settings = Settings::default();
    settings.tokens = Vec::from_iter(variable("HBPAGE_TOKEN").map(Token::new));
    settings.metrics_token = variable("HBPAGE_METRICS_TOKEN");
    settings
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|token| token.to_string_lossy().trim().into())
}

/// Serves until a signal comes. SIGHUP calls `read_again`, and `ready` is given the server's URL.
pub async fn serve(
    store: Store,
    tables: Vec<Served>,
    settings: Settings,
    context: &Context,
    read_again: impl Fn() -> Result<(Vec<Served>, Vec<Token>)>,
    ready: impl FnOnce(&str),
) -> Result {
    let server = Server::bind(store, tables, settings)
        .await
        .map_err(|error| match error {
            StartError::Listen(..) => Failure::failed(error),
            _ => Failure::request(error),
        })?;
    context.leave_signals_to_command();
    let url = format!("http://{}", server.address());
    let (stopping, reloader) = (Notify::new(), server.reloader());
    let reload = || {
        let (tables, tokens) = read_again()?;
        reloader.reload(tables, tokens).map_err(Failure::request)
    };
    let reloads = on_hangup(|| match reload() {
        Ok(()) => term::note("Reloaded the layouts and tokens"),
        Err(failure) => _ = failure.with_note("Nothing was reloaded").report(),
    });
    let signals = async {
        let announce = async {
            term::note(format_args!("Listening on {url}"));
            ready(&url);
        };
        // In this order, a signal sent as soon as the address is out is not missed.
        tokio::join!(biased; stop_signal(), announce).0?;
        stopping.notify_one();
        term::note("Stopping once the running requests finish; signal again to stop now");
        stop_signal().await?;
        Err(Failure::failed(
            "stopped before the running requests finished",
        ))
    };
    tokio::select! {
        biased;
        failure = reloads => failure,
        () = server.run(io::stderr(), stopping.notified()) => Ok(()),
        impatient = signals => impatient,
    }
}

/// Calls `then` at each SIGHUP, from its first poll on. It ends only if it cannot listen for that.
async fn on_hangup(then: impl Fn()) -> Result {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut hangups = signal(SignalKind::hangup())?;
        while hangups.recv().await.is_some() {
            then();
        }
    }
    std::future::pending().await
}

/// A port alone means loopback.
pub fn address(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let resolved = match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
        Err(_) => text.to_socket_addrs(),
    };
    let first = resolved
        .ok()
        .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or("give an address and a port, such as 127.0.0.1:8080, or a port alone")
}
