//! `hbpage demo`: a sample history to try the other commands on.

mod sample;

use std::fs::{self, File};
use std::io::{self, Cursor, IsTerminal, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use hbpage::load::{Input, Options};
use hbpage::{At, Layout, PageRequest, Query, Store, Table, index};

use super::{page, serve};
use crate::args::{LayoutArgs, QueryArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::term;

const ORDERS: &str = include_str!("orders.toml");
const EVENTS: &str = include_str!("events.toml");
const INDEXES: &str = "\n[indexes]\nby_amount = { on = [\"amount:desc\"] }\n";

#[derive(clap::Args)]
pub struct Args {
    /// Serve the sample as a web page and an HTTP API, and from a terminal open it in the browser
    #[arg(long)]
    serve: bool,

    /// Where to serve it [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = serve::address, requires = "serve")]
    listen: Option<SocketAddr>,
}

pub async fn run(args: Args, context: &Context) -> Result {
    if args.serve {
        return serve_sample(args.listen, context).await;
    }
    let orders = layout_file("orders", ORDERS)?;
    let events = layout_file("events", EVENTS)?;
    let (tables, has_loaded) = prepare(context).await?;
    let indexed = index_orders(context, has_loaded).await?;

    // Each of `rest` is a file, or a flag and its value.
    let command = |name: &str, rest: &[&str]| {
        let rest = rest.iter().flat_map(|it| it.splitn(2, ' '));
        let flags = context.flags().iter().map(String::as_str);
        term::command(
            [&term::program(), name]
                .into_iter()
                .chain(rest)
                .chain(flags),
        )
    };
    let of_u1 = |name, rest: &[&str]| command(name, &[&[&orders, "--eq user=u1"], rest].concat());
    let first = of_u1("page", &["--size 10", "--total"]);
    term::note(format_args!(
        "\nThe orders of user u1, newest first:\n  {first}\n"
    ));
    let first = page::Args {
        layout: LayoutArgs {
            layout: Some(PathBuf::from(&orders)),
            ..LayoutArgs::default()
        },
        query: QueryArgs((*hbpage::Query::new().eq("user", "u1")).clone()),
        size: Some(10),
        total: true,
        ..page::Args::default()
    };
    page::show(&first, &tables[0], context).await?;

    term::note("\nTry next:");
    let march = [
        "--from 2024-03-01",
        "--to 2024-03-31",
        "--page 2",
        "--total",
    ];
    let large = "--where status in (paid, sent) and amount >= 100";
    for suggestion in [
        of_u1("page", &march),
        of_u1("count", &[large]),
        command(
            "page",
            &[&events, "--eq user=u42", "--size 3", "--format json"],
        ),
        command("explain", &[&orders, "--where date = 2024-06-18"]),
        of_u1("export", &["--out u1.xlsx"]),
        of_u1("browse", &[]),
        command("serve", &[&orders, &events]),
    ] {
        term::note(format_args!("  {suggestion}"));
    }
    if let Some(indexed) = &indexed {
        term::note("\nFind orders of any user by their amount, through an index:");
        let (condition, sort) = ("--where amount >= 300", "--sort amount:desc");
        let look_up = command("page", &[indexed, condition, sort, "--total"]);
        term::note(format_args!("  {look_up}"));
    }
    Ok(())
}

async fn serve_sample(listen: Option<SocketAddr>, context: &Context) -> Result {
    context.keep_maps_in_memory();
    let (tables, _) = prepare(context).await?;
    let mut settings = serve::default_settings();
    settings.listen = listen.unwrap_or(settings.listen);
    let ready = |url: &str| {
        let url = format!("{url}/?table=order_his&eq=user%3Du1");
        term::note(format_args!("The orders of user u1 are at {url}"));
        if io::stderr().is_terminal() {
            // With no browser, the address above is enough.
            let _ = open::that_detached(url);
        }
    };
    let tables = Vec::from_iter(tables.into_iter().map(Into::into));
    let tokens = settings.tokens.clone();
    let the_same = || Ok((tables.clone(), tokens.clone()));
    serve::serve(
        context.open()?,
        tables.clone(),
        settings,
        context,
        the_same,
        ready,
    )
    .await
}

/// The tables of orders and of events, filled, and whether the orders were loaded just now.
async fn prepare(context: &Context) -> Result<(Vec<Table>, bool)> {
    let store = context.open_or_create()?;
    let (orders, has_loaded) = fill(&store, ORDERS, sample::orders).await?;
    let (events, _) = fill(&store, EVENTS, sample::events).await?;
    Ok((vec![orders, events], has_loaded))
}

/// The layout file of the orders with an index, if that is built. Rows that were there before may
/// be the user's own, and are not indexed.
async fn index_orders(context: &Context, has_loaded: bool) -> Result<Option<String>> {
    let layout = format!("{ORDERS}{INDEXES}");
    let table = context.open()?.table(Layout::parse(&layout)?);
    if has_loaded {
        table.build_indexes(&index::Options::new()).await?;
        term::note(format_args!(
            "built the index by_amount in {}",
            table.layout().index_table()
        ));
    }
    let statuses = table.index_status().await;
    let is_built = statuses.is_ok_and(|all| all[0].state == index::State::Ready);
    is_built
        .then(|| layout_file("orders-indexed", &layout))
        .transpose()
}

/// Never writes to a table that has rows, since they may be the user's own.
async fn fill(store: &Store, layout: &str, records: fn() -> String) -> Result<(Table, bool)> {
    let layout = Layout::parse(layout)?;
    let name = layout.table().to_owned();
    let (raw, table) = (store.table(Layout::raw(&name)?), store.table(layout));
    let one_row = PageRequest::new(At::First).size(1);
    if table.exists().await? && !raw.page(&Query::new(), one_row).await?.rows.is_empty() {
        term::note(format_args!("{name} already has rows, and stays as it is"));
        return Ok((table, false));
    }
    let input = Input::reader("the sample", Cursor::new(records()));
    let report = table.load(input, &Options::new()).await?;
    let (rows, address) = (term::plural(report.records, "sample row"), store.address());
    term::note(format_args!("loaded {rows} into {name} in {address}"));
    Ok((table, true))
}

/// The path of a file that holds this layout: one that is there already, or else a new one.
fn layout_file(name: &str, layout: &str) -> Result<String> {
    let holds_layout = |path: &str| fs::read_to_string(path).is_ok_and(|text| text == layout);
    let in_checkout = format!("layouts/{name}.toml");
    if holds_layout(&in_checkout) {
        return Ok(in_checkout);
    }
    let (mut path, mut number) = (format!("{name}.toml"), 1);
    while !holds_layout(&path) {
        match File::create_new(&path).and_then(|mut file| file.write_all(layout.as_bytes())) {
            Ok(()) => {
                term::note(format_args!("wrote the layout {path}"));
                break;
            }
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                number += 1;
                path = format!("{name}-{number}.toml");
            }
            Err(cause) => {
                let remedy = "run the demo in a directory that you can write to";
                return Err(Failure::failed(format_args!(
                    "cannot write {path}: {cause}; {remedy}"
                )));
            }
        }
    }
    Ok(path)
}
