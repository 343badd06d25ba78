//! `hbpage index`: builds and maintains a layout's indexes and its shared page map.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::ValueHint;
use hbpage::index::{Options, Report};
use hbpage::{Progress, Table, parse_duration};
use jiff::Timestamp;

use crate::args::{positive, read_layout};
use crate::context::{Context, stop_signal};
use crate::failure::{Failure, Result};
use crate::grid::Grid;
use crate::term::{self, Meter};

/// A follower rests this long between rounds, or as long as the last one took.
const ROUND_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often it logs an index's lag.
const LOG_EVERY: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build the indexes and the shared page map, or go on with a build that was stopped
    Build(Work),
    /// Bring them up to date with what has changed
    Sync {
        #[command(flatten)]
        work: Work,

        /// Keep going until Ctrl-C or SIGTERM
        #[arg(long)]
        follow: bool,

        /// While following, compare every row with the index once in this long
        #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "24h", requires = "follow")]
        recheck: Duration,
    },
    /// Show each one's state, entries, last sync and last comparison
    Status(Target),
    /// Compare them with every row, and exit with 1 if a difference is left
    Verify {
        #[command(flatten)]
        work: Work,

        /// Mend the differences
        #[arg(long)]
        repair: bool,
    },
    /// Remove the named indexes or, with no name, the whole index table
    Drop(Target),
}

#[derive(clap::Args)]
struct Target {
    /// The TOML file that describes the table and its indexes
    #[arg(value_hint = ValueHint::FilePath)]
    layout: PathBuf,

    /// Only these indexes [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Use this table instead of the layout's
    #[arg(long, value_name = "NAME")]
    table: Option<String>,

    /// How to print the outcome
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: super::Report,
}

#[derive(clap::Args)]
struct Work {
    #[command(flatten)]
    target: Target,

    /// Read at most this many rows a second
    #[arg(long, value_name = "ROWS", value_parser = positive)]
    max_rate: Option<usize>,

    /// Run at most this many scans at once
    #[arg(long, value_name = "N", value_parser = positive)]
    jobs: Option<usize>,

    /// How long after this process falls silent another may take over [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    lease: Option<Duration>,
}

impl Target {
    fn open(&self, context: &Context) -> Result<Table> {
        let layout = read_layout(&self.layout, self.table.as_deref())?;
        Ok(context.open()?.table(layout))
    }

    fn print(&self, reports: &[Report], describe: impl Fn(&Report) -> String) -> Result {
        match self.format {
            super::Report::Json => term::print_json(&reports)?,
            super::Report::Text => reports.iter().map(describe).for_each(term::note),
        }
        Ok(())
    }
}

impl Work {
    fn options(&self) -> Options {
        let mut options = Options::new().names(&self.target.names);
        options = (self.max_rate.into_iter())
            .fold(options, |options, rate| options.max_rate(rate as u64));
        options = self.jobs.into_iter().fold(options, Options::jobs);
        self.lease.into_iter().fold(options, Options::lease)
    }

    /// Runs `call` under a progress line.
    async fn run(
        &self,
        context: &Context,
        call: impl AsyncFnOnce(&Table, Options) -> hbpage::Result<Vec<Report>>,
    ) -> Result<Vec<Report>> {
        let (table, progress) = (self.target.open(context)?, Progress::default());
        let _meter = Meter::watch(progress.clone());
        Ok(call(&table, self.options().progress(progress)).await?)
    }
}

pub async fn run(args: Args, context: &Context) -> Result {
    match args.action {
        Action::Build(work) => {
            context.on_interrupt("stopped; run the same command to go on");
            let build = async |table: &Table, options| table.build_indexes(&options).await;
            let reports = work.run(context, build).await?;
            work.target
                .print(&reports, |it| format!("built {}: {}", it.name, rows(it)))
        }
        Action::Sync {
            work,
            follow: true,
            recheck,
        } => {
            context.leave_signals_to_command();
            let (table, options) = (work.target.open(context)?, work.options().recheck(recheck));
            tokio::select! {
                biased;
                signal = stop_signal() => signal.map(|_| term::note("stopped")).map_err(Failure::from),
                failure = follow(&table, options) => Err(failure),
            }
        }
        Action::Sync { work, .. } => {
            let sync = async |table: &Table, options| table.sync_indexes(&options).await;
            let reports = work.run(context, sync).await?;
            work.target.print(&reports, |it| {
                let changes = term::plural(it.changed, "change");
                let mut text = format!("synced {}: {changes}, {}", it.name, rows(it));
                for live in &it.live {
                    text += &format!("\n  compared {} again: {}", live.place(), live.cause);
                }
                text
            })
        }
        Action::Verify { work, repair } => {
            let verify = async |table: &Table, options: Options| {
                table.verify_indexes(&options.repair(repair)).await
            };
            let reports = work.run(context, verify).await?;
            work.target.print(&reports, |it| {
                let found = term::plural(it.differences, "difference");
                let mended = if it.mended && it.differences > 0 {
                    " mended"
                } else {
                    ""
                };
                format!("verified {}: {found}{mended}, {}", it.name, rows(it))
            })?;
            match reports.iter().any(|it| it.differences > 0 && !it.mended) {
                true => Err(Failure::failed(
                    "the indexes differ from the table; add --repair to mend them",
                )),
                false => Ok(()),
            }
        }
        Action::Status(target) => status(&target, context).await,
        Action::Drop(target) => {
            let options = Options::new().names(&target.names);
            let reports = target.open(context)?.drop_indexes(&options).await?;
            if reports.is_empty() {
                term::note("there is nothing to drop");
            }
            target.print(&reports, |it| format!("dropped {}", it.name))
        }
    }
}

fn rows(report: &Report) -> String {
    term::plural(report.entries, "row")
}

async fn status(target: &Target, context: &Context) -> Result {
    let mut statuses = target.open(context)?.index_status().await?;
    let is_known = |name: &&String| statuses.iter().any(|status| status.name == **name);
    if let Some(name) = target.names.iter().find(|name| !is_known(name)) {
        return Err(Failure::request(format_args!(
            "there is no index `{name}`; leave the name out to list them all"
        )));
    }
    statuses.retain(|status| target.names.is_empty() || target.names.contains(&status.name));
    if let super::Report::Json = target.format {
        return Ok(term::print_json(&statuses)?);
    }
    let titles = ["name", "state", "entries", "synced", "checked"];
    let mut grid = Grid::new(titles.map(|title| (title, title == "entries")));
    let time = |time: Option<Timestamp>| time.map_or_else(String::new, |time| format!("{time:.0}"));
    let mut live = Vec::new();
    for it in statuses {
        live.extend(it.live.iter().map(|place| format!("{}: {place}", it.name)));
        let (state, entries) = (it.state.to_string(), term::grouped(it.entries));
        grid.push([it.name, state, entries, time(it.synced), time(it.checked)]);
    }
    term::print(grid)?;
    Ok(live.into_iter().try_for_each(term::print)?)
}

/// Syncs again and again. It ends only on a failure that waiting cannot mend.
async fn follow(table: &Table, options: Options) -> Failure {
    let log = |line: String| term::note(format_args!("time={:.3} {line}", Timestamp::now()));
    let mut logged = HashMap::<String, (Option<Instant>, u64)>::new();
    // A region that is in doubt at every round is logged no more often than the lag.
    let mut said = HashMap::<String, Instant>::new();
    let (mut has_synced, mut warned) = (false, Vec::new());
    loop {
        let (started, progress) = (Instant::now(), Progress::default());
        let options = options.clone().progress(progress.clone());
        match table.sync_indexes(&options).await {
            Ok(reports) => {
                has_synced = true;
                for report in reports {
                    let (name, lag_ms, entries) = (report.name, report.lag_ms, report.entries);
                    let differences = report.differences;
                    for region in report.live {
                        let (place, cause, remedy) = (region.place(), region.cause, region.remedy);
                        let line = format!(
                            "index={name} live={place:?} cause={cause:?} remedy={remedy:?}"
                        );
                        said.retain(|_, at| at.elapsed() < LOG_EVERY);
                        said.entry(line.clone()).or_insert_with(|| {
                            log(line);
                            Instant::now()
                        });
                    }
                    let (at, changes) = logged.entry(name.clone()).or_default();
                    *changes += report.changed;
                    if differences > 0 || at.is_none_or(|at| at.elapsed() >= LOG_EVERY) {
                        log(format!(
                            "index={name} lag_ms={lag_ms} changed={changes} mended={differences} entries={entries}"
                        ));
                        (*at, *changes) = (Some(Instant::now()), 0);
                    }
                }
            }
            // Later, a table may be missing only while it is being restored.
            Err(error) if !has_synced && error.kind().is_wrong_request() => return error.into(),
            Err(error) => log(format!("error={:?}", error.with_flags().to_string())),
        }
        let warnings = progress.warnings();
        (warnings.iter().filter(|warning| !warned.contains(*warning))).for_each(term::warn);
        warned = warnings;
        tokio::time::sleep(started.elapsed().clamp(ROUND_PAUSE, LONGEST_PAUSE)).await;
    }
}
