//! The whole command line, with the store's flags allowed on either side of the subcommand.

use clap::error::{ContextValue, ErrorKind};
use clap::{Args, CommandFactory, FromArgMatches, Parser};
use hbpage_hbase::Config;

use crate::args::StoreArgs;
use crate::commands::Command;
use crate::failure::{Failure, Result};
use crate::term;

/// Exact pages, counts and exports of histories kept in HBase
#[derive(Parser)]
#[command(
    name = "hbpage",
    version,
    max_term_width = 110,
    after_help = "New here? Run `hbpage demo`."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Clap's own global flags will not do: a `-D` after the subcommand would drop those before it.
pub fn definition() -> clap::Command {
    let store_flags = StoreArgs::augment_args(clap::Command::new("store"));
    let store_flags = || store_flags.get_arguments().cloned();
    Cli::command()
        .args(store_flags())
        .mut_subcommands(|subcommand| {
            (subcommand.args(store_flags())).mut_subcommands(|action| action.args(store_flags()))
        })
        .mut_subcommand("export", |export| {
            let hidden = |flag: clap::Arg| flag.hide(true);
            let export = export.mut_arg("layout", |layout| layout.required_unless_present("part"));
            export.mut_arg("budget", hidden).mut_arg("max_age", hidden)
        })
        .mut_subcommand("diff", |diff| {
            let unused = ["sort", "budget", "max_age", "max_lag", "no_index"];
            (unused.into_iter()).fold(diff, |diff, name| {
                diff.mut_arg(name, |flag| flag.hide(true))
            })
        })
        .mut_subcommand("summary", |summary| {
            let unused = ["reverse", "select", "sort", "max_age"];
            (unused.into_iter()).fold(summary, |summary, name| {
                summary.mut_arg(name, |flag| flag.hide(true))
            })
        })
}

pub fn parse() -> Result<(Command, StoreArgs)> {
    let parse = || {
        let matches = definition().try_get_matches()?;
        let mut store = StoreArgs::from_arg_matches(&matches)?;
        let subcommands =
            std::iter::successors(matches.subcommand(), |(_, outer)| outer.subcommand());
        for (_, after) in subcommands {
            store.extend(StoreArgs::from_arg_matches(after)?);
        }
        Ok((Cli::from_arg_matches(&matches)?.command, store))
    };
    parse().map_err(usage_failure)
}

/// Clap's message quotes what was typed, so that is made safe for the terminal, and its
/// passwords are hidden.
fn usage_failure(mut error: clap::Error) -> Failure {
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelp
            | ErrorKind::DisplayVersion
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    ) {
        error.exit();
    }
    let escaped: Vec<_> = (error.context())
        .filter_map(|(kind, value)| match value {
            ContextValue::String(typed) => Some((
                kind,
                term::safe(&Config::hide_passwords(typed)).into_owned(),
            )),
            _ => None,
        })
        .collect();
    for (kind, typed) in escaped {
        error.insert(kind, ContextValue::String(typed));
    }
    let message = error.to_string();
    Failure::request(message.trim_start_matches("error: ").trim_end())
}

#[test]
fn the_definition_is_sound() {
    definition().debug_assert();
}
