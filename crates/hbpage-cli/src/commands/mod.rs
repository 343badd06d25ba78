//! The subcommands, a file each.

mod browse;
mod change;
mod check;
mod completions;
mod count;
mod create;
mod delete;
mod demo;
mod diff;
mod doctor;
mod explain;
mod export;
mod index;
mod infer;
mod load;
mod output;
mod page;
mod parts;
mod serve;
mod snapshot;
mod summary;
mod tables;
mod update;

use crate::args::{LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Load a sample history, show its first page and say what to try next
    Demo(demo::Args),
    /// Show one page of rows
    Page(page::Args),
    /// Print the number of matching rows
    Count(count::Args),
    /// Count and sum the matching rows, by group
    Summary(summary::Args),
    /// Write every matching row to a CSV, TSV, JSON Lines, Parquet or xlsx file
    Export(export::Args),
    /// Write the rows that differ from an older snapshot, or from another store or table
    Diff(diff::Args),
    /// Divide a query into parts for `export --part`, and print one token a line
    Parts(parts::Args),
    /// Page through rows on the whole screen
    Browse(browse::Args),
    /// Serve tables as an HTTP API and a web page
    Serve(serve::Args),
    /// Show the key ranges that a query reads, and where each condition is tested
    Explain(Question),
    /// Write the records of a CSV, TSV or JSON Lines file, making the table if needed
    Load(load::Args),
    /// Count the matching rows, and with --yes delete them
    Delete(delete::Args),
    /// Count the matching rows, and with --yes change cells of them
    Update(update::Args),
    /// Build and maintain a layout's indexes and its shared page map
    Index(index::Args),
    /// Take, list and drop snapshots, which --snapshot then reads
    Snapshot(snapshot::Args),
    /// Make a layout's table
    Create(create::Args),
    /// List the store's tables with their families and regions, or describe one; for a root directory, list its snapshots
    Tables(tables::Args),
    /// Print a draft layout for a table, from a sample of its rows
    Infer(infer::Args),
    /// Hold a layout against a sample of its table's rows
    Check(check::Args),
    /// Check the connection to HBase step by step, and say what to do where it fails
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    /// `definition` gives the whole command line, for `completions`.
    pub async fn run(self, context: &Context, definition: fn() -> clap::Command) -> Result {
        match self {
            Self::Demo(args) => demo::run(args, context).await,
            Self::Page(args) => page::run(args, context).await,
            Self::Count(args) => count::run(args, context).await,
            Self::Summary(args) => summary::run(args, context).await,
            Self::Export(args) => export::run(args, context).await,
            Self::Diff(args) => diff::run(args, context).await,
            Self::Parts(args) => parts::run(args, context).await,
            Self::Browse(args) => browse::run(args, context).await,
            Self::Serve(args) => serve::run(args, context).await,
            Self::Explain(args) => explain::run(args, context).await,
            Self::Load(args) => load::run(args, context).await,
            Self::Delete(args) => delete::run(args, context).await,
            Self::Update(args) => update::run(args, context).await,
            Self::Index(args) => index::run(args, context).await,
            Self::Snapshot(args) => snapshot::run(args, context).await,
            Self::Create(args) => create::run(args, context).await,
            Self::Tables(args) => tables::run(args, context).await,
            Self::Infer(args) => infer::run(args, context).await,
            Self::Check(args) => check::run(args, context).await,
            Self::Doctor(args) => doctor::run(args, context).await,
            Self::Completions(args) => completions::run(args, definition()),
        }
    }

    /// Whether the command is a few calls to the store, which a pool of threads would only slow.
    pub fn is_brief(&self) -> bool {
        matches!(self, Self::Page(args) if !args.passes_rows())
    }
}

/// How a command that describes something prints it.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Report {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
}

/// The arguments of a command that tells something about a query.
#[derive(clap::Args)]
pub struct Question {
    #[command(flatten)]
    layout: LayoutArgs,

    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Report,

    #[command(flatten)]
    query: QueryArgs,
}
