//! The groups of arguments that several commands take.

use std::fmt::Display;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use hbpage::options::{Form, OPTIONS, QueryOption, Role};
use hbpage::{Layout, Query, QueryOptions};

use crate::failure::{Failure, Result};
use crate::term;

#[derive(Args)]
#[command(next_help_heading = "Store")]
pub struct StoreArgs {
    /// hbase+zk://zk1:2181,zk2:2181/hbase, hbase+rpc://host:16020, an hbase-site.xml, an embedded
    /// store ending in .db, or for --snapshot a root directory: file:///DIR, hdfs://… or s3://… [env: HBPAGE_STORE] [default: hbpage.db]
    #[arg(long, value_name = "ADDRESS")]
    pub store: Option<String>,

    /// Read this snapshot's files in place of the live table
    #[arg(long, value_name = "NAME")]
    pub snapshot: Option<String>,

    /// Let a snapshot show cells that have an ACL of their own, which its files bypass
    #[arg(long)]
    pub ignore_cell_acls: bool,

    /// An HBase or Hadoop client setting, such as hbase.rpc.timeout=5000
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = pair)]
    pub settings: Vec<(String, String)>,

    /// Reach a host that the cluster advertises at another address, as with Docker or a tunnel
    #[arg(long, value_name = "NAME=ADDR", value_parser = pair)]
    pub resolve: Vec<(String, String)>,

    /// Where page maps are kept [default: hbpage in the user's cache directory]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub cache_dir: Option<PathBuf>,
}

impl StoreArgs {
    /// Adds flags that came later on the command line.
    pub fn extend(&mut self, later: Self) {
        self.store = later.store.or(self.store.take());
        self.snapshot = later.snapshot.or(self.snapshot.take());
        self.ignore_cell_acls |= later.ignore_cell_acls;
        self.settings.extend(later.settings);
        self.resolve.extend(later.resolve);
        self.cache_dir = later.cache_dir.or(self.cache_dir.take());
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = Words::default();
        words.flags("--store", &self.store);
        words.flags("--snapshot", &self.snapshot);
        (words.0).extend(self.ignore_cell_acls.then(|| "--ignore-cell-acls".into()));
        words.pairs("-D", &self.settings);
        words.pairs("--resolve", &self.resolve);
        words.flags("--cache-dir", self.cache_dir.as_deref().map(Path::display));
        words.0
    }
}

#[derive(Args, Default)]
pub struct LayoutArgs {
    /// The TOML file that describes the table's key and columns
    #[arg(value_hint = ValueHint::FilePath, required_unless_present = "table")]
    pub layout: Option<PathBuf>,

    /// Use this table instead of the layout's; with no layout, take its rows raw
    #[arg(long, value_name = "NAME")]
    pub table: Option<String>,

    /// With --table and no layout: one row for every version of every cell
    #[arg(long, requires = "table", conflicts_with = "layout")]
    pub cells: bool,
}

impl LayoutArgs {
    pub fn load(&self) -> Result<Layout> {
        match (&self.layout, self.table.as_deref()) {
            (Some(path), table) => read_layout(path, table),
            (None, Some(table)) if self.cells => Ok(Layout::raw_cells(table)?),
            (None, Some(table)) => Ok(Layout::raw(table)?),
            (None, None) => Err(Failure::request("give a layout file, or --table NAME")),
        }
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = Words::default();
        words
            .0
            .extend(self.layout.iter().map(|path| path.display().to_string()));
        words.flags("--table", &self.table);
        words.0.extend(self.cells.then(|| "--cells".into()));
        words.0
    }
}

/// Reads a layout file, and applies `--table`.
pub fn read_layout(path: &Path, table: Option<&str>) -> Result<Layout> {
    let layout = Layout::load(path).map_err(Failure::request)?;
    layout.warnings().iter().for_each(term::warn);
    Ok(match table {
        Some(table) => layout.with_table(table)?,
        None => layout,
    })
}

/// A flag for each option of a query. With `STREAMS`, also for those that only exports take.
#[derive(Clone, Default)]
pub struct QueryArgs<const STREAMS: bool = false>(pub QueryOptions);

impl<const STREAMS: bool> QueryArgs<STREAMS> {
    pub fn query(&self) -> Query {
        Query::with_options(self.0.clone())
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = Words::default();
        for option in Self::options() {
            let flag = format!("--{}", option.name.replace('_', "-"));
            match (option.texts)(self) {
                texts if option.form == Form::Flag => words.0.extend(texts.first().map(|_| flag)),
                texts => words.flags(&flag, texts),
            }
        }
        words.0
    }

    fn options() -> impl Iterator<Item = &'static QueryOption> {
        (OPTIONS.iter()).filter(|option| STREAMS || option.role != Role::Stream)
    }
}

impl<const STREAMS: bool> Deref for QueryArgs<STREAMS> {
    type Target = QueryOptions;

    fn deref(&self) -> &QueryOptions {
        &self.0
    }
}

impl<const STREAMS: bool> Args for QueryArgs<STREAMS> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::options().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const STREAMS: bool> FromArgMatches for QueryArgs<STREAMS> {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let mut args = Self::default();
        args.update_from_arg_matches(matches).map(|()| args)
    }

    fn update_from_arg_matches(
        &mut self,
        matches: &ArgMatches,
    ) -> std::result::Result<(), clap::Error> {
        for option in Self::options() {
            for text in matches.get_raw(option.name).into_iter().flatten() {
                (option.add)(&mut self.0, &text.to_string_lossy())
                    .map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
            }
        }
        Ok(())
    }
}

fn flag(option: &'static QueryOption) -> Arg {
    // Clap borrows its names, and the definition is made once or twice in a process.
    let long: &str = option.name.replace('_', "-").leak();
    let flag = (Arg::new(option.name).long(long).help(option.about))
        .help_heading(match option.role {
            Role::Condition | Role::Shape => Some("Query"),
            Role::Effort => Some("Effort"),
            Role::Stream => None,
        })
        .conflicts_with_all(match option.name {
            "before" => Some("to"),
            "all_keys" => Some("valid_keys_only"),
            _ => None,
        });
    let action = match option.form {
        Form::Flag => return flag.action(ArgAction::SetTrue),
        Form::List | Form::Equalities => ArgAction::Append,
        _ => ArgAction::Set,
    };
    let check = move |text: &str| (option.add)(&mut QueryOptions::default(), text);
    (flag.action(action).value_name(option.value_name)).value_parser(check)
}

/// Arguments put back into words, for a command that the user may run next.
#[derive(Default)]
pub struct Words(pub Vec<String>);

impl Words {
    /// Adds the flag once for each value.
    pub fn flags(&mut self, flag: &str, values: impl IntoIterator<Item: Display>) {
        for value in values {
            match value.to_string() {
                value if value.starts_with('-') => self.0.push(format!("{flag}={value}")),
                value => self.0.extend([flag.into(), value]),
            }
        }
    }

    fn pairs(&mut self, flag: &str, pairs: &[(String, String)]) {
        self.flags(
            flag,
            pairs.iter().map(|(name, value)| format!("{name}={value}")),
        );
    }
}

pub fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write a name, then `=`, then the value"),
    }
}

pub fn positive(text: &str) -> std::result::Result<usize, &'static str> {
    (text.parse().ok())
        .filter(|&number| number > 0)
        .ok_or("give a whole number, 1 or more")
}
