//! The parts of the benchmark. Each races some contenders and gives lines of results.

mod changes;
mod desk;
mod files;
mod indexes;
mod java;
mod jumps;
mod old_release;
mod pages;
mod python;
mod serve;
mod sets;
mod settings;
mod shapes;
mod snapshots;
mod untidy;
mod wide;

use anyhow::Result;

use crate::bench::Bench;
use crate::data::{
    BUCKETS, BURSTY, CROWD, DAYS, HISTORY, LIVE, PHOENIX, SALTED, SINGLE, Shape, TENFOLD, USERS,
    YEARS,
};
use crate::report::Line;

/// How many rows lie before the deep page.
const DEEP: u64 = 900_000;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Section {
    Page,
    Process,
    Count,
    Jump,
    Reverse,
    Map,
    Plan,
    Untidy,
    Desk,
    Wide,
    Sets,
    Export,
    Formats,
    Load,
    Tenfold,
    Java,
    Python,
    PythonTenfold,
    Spark,
    Serve,
    Latency,
    Embedded,
    Old,
    Index,
    Changes,
    IndexTenfold,
    IndexRegions,
    Snapshot,
    SnapshotTenfold,
    SnapshotRemote,
    Shapes,
}

type Run = fn(&Bench) -> Result<Vec<Line>>;

impl Section {
    pub fn title(self) -> &'static str {
        self.definition().0
    }

    pub fn run(self, bench: &Bench) -> Result<Vec<Line>> {
        self.definition().1(bench)
    }

    /// The shared tables that it reads, which are loaded first.
    pub fn tables(self) -> &'static [Shape] {
        match self {
            Self::Page => &[HISTORY, PHOENIX, SINGLE, SALTED, USERS],
            Self::Count | Self::Jump => &[HISTORY, PHOENIX, SINGLE, SALTED],
            Self::Reverse => &[HISTORY, PHOENIX],
            Self::Map => &[HISTORY, SALTED, LIVE],
            Self::Plan => &[DAYS, CROWD, BUCKETS],
            Self::Untidy => &[BURSTY],
            Self::Sets => &[YEARS],
            Self::Desk => &[HISTORY, PHOENIX, TENFOLD],
            Self::Export => &[HISTORY, SINGLE, SALTED],
            Self::Tenfold | Self::PythonTenfold | Self::IndexTenfold => &[HISTORY, TENFOLD],
            Self::Python => &[HISTORY, BURSTY],
            Self::Java => &[HISTORY, USERS],
            Self::Serve => &[USERS],
            Self::Index => &[HISTORY, LIVE, PHOENIX],
            Self::Changes => &[HISTORY, LIVE],
            Self::Process | Self::Formats | Self::Latency | Self::Spark | Self::Snapshot => {
                &[HISTORY]
            }
            Self::Wide
            | Self::Load
            | Self::Embedded
            | Self::Old
            | Self::IndexRegions
            | Self::SnapshotTenfold
            | Self::SnapshotRemote
            | Self::Shapes => &[],
        }
    }

    fn definition(self) -> (&'static str, Run) {
        match self {
            Self::Page => ("A page of 20 rows, in the library", pages::page),
            Self::Process => ("A page as a whole process", pages::process),
            Self::Count => ("Counting a million rows", jumps::count),
            Self::Jump => ("The first jump to row 900,000", jumps::jump),
            Self::Reverse => ("The first jump to row 900,000, in reverse", jumps::reverse),
            Self::Map => ("A mapped jump to row 900,000, with its total", jumps::map),
            Self::Plan => ("Conditions and buckets", pages::plan),
            Self::Untidy => ("Untidy histories", untidy::untidy),
            Self::Desk => ("Sorts, sums and date ranges, of a million rows", desk::desk),
            Self::Wide => ("One row of a million columns", wide::wide),
            Self::Sets => ("A million rows in 36 monthly tables", sets::sets),
            Self::Export => ("Exporting a million rows to CSV", files::export),
            Self::Formats => ("Exporting to other formats, in rows", files::formats),
            Self::Load => ("Loading from CSV, in rows", files::load),
            Self::Tenfold => ("Ten times the rows", settings::tenfold),
            Self::Java => ("The Java library, with rows as objects", java::java),
            Self::Python => ("Python and parts", python::python),
            Self::PythonTenfold => ("Python, with ten times the rows", python::streaming),
            Self::Spark => ("Spark's sum of a column, of a million rows", python::spark),
            Self::Snapshot => ("A snapshot of a million rows", snapshots::local),
            Self::SnapshotTenfold => ("A snapshot of ten times the rows", snapshots::tenfold),
            Self::SnapshotRemote => ("A snapshot in HDFS and in S3", snapshots::remote),
            Self::Shapes => (
                "The widest gaps, over tables of many shapes",
                shapes::shapes,
            ),
            Self::Serve => ("64 clients of `hbpage serve`", serve::serve),
            Self::Latency => ("Through a proxy that adds 1 ms", settings::latency),
            Self::Old => ("HBase 0.94, with a million rows", old_release::measure),
            Self::Index => ("An index on a million rows", indexes::indexes),
            Self::Changes => ("Seeing every change, in a million rows", changes::changes),
            Self::IndexTenfold => ("An index on ten times the rows", indexes::tenfold),
            Self::IndexRegions => ("An index on ten times the regions", indexes::regions),
            Self::Embedded => (
                "The embedded store, with a million rows",
                settings::embedded,
            ),
        }
    }
}
