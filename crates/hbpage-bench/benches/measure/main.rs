//! Measures hbpage beside its peers on a real HBase. `testbed/bench/run` builds and starts it,
//! and docs/performance.md describes the method.

mod bench;
mod binary;
mod chart;
mod data;
mod http;
mod library;
mod peer;
mod proxy;
mod race;
mod report;
mod sections;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::bench::Bench;
use crate::report::{Line, attempt};
use crate::sections::Section;

/// Measures hbpage beside Apache's client, Phoenix and gohbase
#[derive(Parser)]
#[command(bin_name = "testbed/bench/run measure")]
struct Options {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Fewer and shorter rounds, for tuning
    #[arg(long)]
    quick: bool,
    /// Print the sections' names, and measure nothing
    #[arg(long)]
    list: bool,
    /// The `hbpage` binary of release 6661208, which the embedded store's targets are set against
    /// [default: the one that `against 6661208` has built]
    #[arg(long, value_name = "FILE")]
    earlier: Option<PathBuf>,
    #[arg(long, hide = true)]
    root: PathBuf,
    #[arg(long, hide = true)]
    programs: PathBuf,
    #[arg(long, hide = true)]
    hbase_jars: String,
    #[arg(long, hide = true)]
    phoenix_jars: String,
    #[arg(long, hide = true, env = "HBPAGE_TESTBED")]
    cluster: PathBuf,
    #[arg(long, hide = true, env = "HBPAGE_TESTBED_ZK")]
    store: String,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let all = Section::value_variants();
    if options.list {
        let names = all.iter().filter_map(Section::to_possible_value);
        names.for_each(|name| println!("{}", name.get_name()));
        return Ok(());
    }
    let titles = Vec::from_iter(all.iter().map(|section| section.title()));
    let sections = match options.sections.as_slice() {
        [] => all,
        named => named,
    };
    let bench = Bench::start(&options)?;

    let docs = options.root.join("docs");
    let (mut tables, mut failed) = (String::new(), Vec::new());
    for section in sections {
        bench.load_missing(section.tables());
        let started = Instant::now();
        let lines = attempt("This section", || section.run(&bench));
        if lines.iter().any(Line::has_failed) {
            failed.push(section);
        }
        let table = report::table(section.title(), &lines);
        if !options.quick {
            report::rewrite(&docs.join("performance.md"), &titles, &table)?;
        }
        println!("{table}");
        tables += &table;
        eprintln!("{section:?} took {:.0?}\n", started.elapsed());
    }
    println!("{}", report::verdict(&tables));

    if !options.quick && bench.chart_path().exists() {
        fs::create_dir_all(docs.join("images"))?;
        fs::copy(bench.chart_path(), docs.join("images/depth.svg"))?;
    }
    ensure!(failed.is_empty(), "these sections failed: {failed:?}");
    Ok(())
}
