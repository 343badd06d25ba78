//! Snapshots, read by whole processes with no cache, beside HBase's own snapshot scanner.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{fmt, fs};

use anyhow::{Context, Result};

use super::DEEP;
use super::files::{ONE_SCAN, export_csv, java_export};
use super::pages::WALK;
use super::python::sum;
use crate::bench::{Bench, Place};
use crate::binary::{self, checksum, expected_checksum};
use crate::data::{CSV, Event, FIELDS, HISTORY, PAGE, Shape, TENFOLD};
use crate::library::Library;
use crate::race::{Sample, race};
use crate::report::{Line, Unit, attempt};

const SCANNER: &str = "`ClientSideRegionScanner`";
const MEMORY: f64 = 200e6;
const CHANGES: u64 = 1000;

/// How a table's rows lie in its files.
#[derive(Clone, Copy)]
pub struct Files {
    pub shape: Shape,
    /// FAST_DIFF with Snappy, or else plain.
    encoded: bool,
    in_region: u64,
}

pub const PLAIN: Files = Files::new("bench_plain", false, 1);
const PLAIN_IN_FOUR: Files = Files::new("bench_plain_4", false, 4);
const ENCODED: Files = Files::new("bench_encoded", true, 1);
pub const ENCODED_IN_FOUR: Files = Files::new("bench_encoded_4", true, 4);

impl Files {
    const fn new(table: &'static str, encoded: bool, in_region: u64) -> Self {
        Self {
            shape: Shape { table, ..HISTORY },
            encoded,
            in_region,
        }
    }

    /// Gives the snapshot of the table as it was filled, and leaves one of it after some changes.
    pub fn load(self, bench: &Bench) -> Result<Place> {
        let (shape, java, scratch) = (self.shape, &bench.java, bench.scratch(""));
        bench.once(&shape.to_string(), || {
            let encoding = if self.encoded { "encoded" } else { "plain" };
            java.ask(&[
                &"fill-files",
                &shape,
                &self.in_region,
                &scratch.display(),
                &encoding,
            ])?;
            java.ask(&[&"take", &shape, &shape.table])?;
            java.ask(&[&"change-notes", &shape, &CHANGES])?;
            java.ask(&[&"take", &shape, &self.changed()]).map(drop)
        })?;
        Ok(bench.snapshot(shape.table))
    }

    fn changed(self) -> String {
        format!("{}_changed", self.shape.table)
    }
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoding = if self.encoded { "FAST_DIFF" } else { "plain" };
        let plural = if self.in_region == 1 { "" } else { "s" };
        write!(f, "{encoding}, {} file{plural}", self.in_region)
    }
}

/// What the formula gives, for any table with these rows.
struct Answers {
    rows: u64,
    sums: u64,
    greatest: Vec<Event>,
    csv: u64,
    diff: u64,
}

impl Answers {
    fn of(shape: Shape) -> Result<Self> {
        let mut diff = format!("_change,{}\n", FIELDS.join(","));
        let apart = shape.rows / shape.regions / CHANGES;
        for event in (0..CHANGES).flat_map(|nth| shape.events(0, nth * apart, 1, false)) {
            let mut values = event.values();
            values[5] = "changed".into();
            diff += &format!("changed,{}\n", values.join(","));
        }
        Ok(Self {
            rows: shape.rows,
            sums: shape.sums_by_status(),
            greatest: shape.by_amount().take(PAGE as usize).collect(),
            csv: expected_checksum(shape, CSV)?,
            diff: checksum(diff.as_bytes())?,
        })
    }
}

pub fn local(bench: &Bench) -> Result<Vec<Line>> {
    let answers = Answers::of(HISTORY)?;
    let [scan] = race(
        bench.rounds(1, 3),
        [&|| java_export(bench, &bench.java, answers.csv)],
    )?;
    let mut lines = Vec::new();
    for files in [PLAIN, PLAIN_IN_FOUR, ENCODED, ENCODED_IN_FOUR] {
        let place = files.load(bench)?;
        let name = |work: &str| format!("{work}: {files}");
        let mut peak = 0.0_f64;
        lines.extend(attempt(&name("Counts and sums"), || {
            let raced = beside_scanner(bench, files, &answers)?;
            peak = raced
                .iter()
                .fold(peak, |peak, it| peak.max(it.1.peak_bytes));
            let line = |(work, ours, theirs)| Line::faster(&name(work), ours, SCANNER, theirs);
            Ok(raced.map(|raced| line(raced).must(2.5).aim(4.0)).into())
        }));
        lines.extend(attempt(&name("Export and `diff`"), || {
            let [export, diff] = export_and_diff(bench, files, &answers, 3)?;
            peak = peak.max(export.peak_bytes).max(diff.peak_bytes);
            let changes = name("`diff` after 1,000 changes");
            Ok(vec![
                Line::faster(&name("Export to CSV"), export, ONE_SCAN, scan)
                    .must(6.0)
                    .aim(10.0),
                Line::faster(&changes, diff, "an export", export)
                    .must(3.0)
                    .aim(20.0),
            ])
        }));
        lines.push(Line::alone(&name("Peak memory"), Unit::Bytes, peak).must(MEMORY));
        lines.extend(attempt(&name("`to_arrow()`"), || {
            let (python, shape) = (bench.new_python(&place)?, files.shape);
            let to_arrow = || sum(bench, &python, "to_arrow", shape, shape.rows);
            let [ours] = race(bench.rounds(1, 3), [&to_arrow])?;
            Ok(vec![
                Line::faster(&name("`to_arrow()`"), ours, ONE_SCAN, scan).must(3.0),
            ])
        }));
        let pages = name("Next page, from row 0 and from row 900,000");
        lines.extend(attempt(&pages, || next_pages(bench, &pages, files, &place)));
    }
    Ok(lines)
}

/// The name of each work, with hbpage's cost and the scanner's.
fn beside_scanner(
    bench: &Bench,
    files: Files,
    answers: &Answers,
) -> Result<[(&'static str, Sample, Sample); 4]> {
    let (place, name, scratch) = (files.load(bench)?, files.shape.table, bench.scratch(""));
    let (java, binary) = (&bench.java, bench.binary_on(&place, files.shape)?);
    java.ask(&[&"snapshot-open", &place.address, &name, &scratch.display()])?;
    let keys = String::from_iter(answers.greatest.iter().map(Event::key));
    let count = quickest_scan(bench, "snapshot-count", answers.rows)?;
    let sums = quickest_scan(bench, "snapshot-sums", answers.sums)?;
    let top = quickest_scan(bench, "snapshot-top", checksum(keys.as_bytes())?)?;
    let [our_count, jump, count, our_sums, sums, our_top, top] = race(
        bench.rounds(0, 3),
        [
            &|| binary.count(),
            &|| binary.first_jump(DEEP),
            &count,
            &|| binary.sums(answers.sums),
            &sums,
            &|| binary.greatest(&answers.greatest),
            &top,
        ],
    )?;
    Ok([
        ("Count", our_count, count),
        ("First jump to row 900,000", jump, count),
        ("Sum by status", our_sums, sums),
        ("First 20 by a cell", our_top, top),
    ])
}

/// Warms the scanner up, tries each of its four ways to do the work, and gives the quickest.
fn quickest_scan(
    bench: &Bench,
    work: &'static str,
    expected: u64,
) -> Result<impl Fn() -> Result<Sample>> {
    let scan = move |way: u64| bench.java.run(&[&work, &way], expected);
    scan(0)?;
    scan(3)?;
    let tried = (0..4).map(|way| Ok((scan(way)?.seconds, way)));
    let tried = tried.collect::<Result<Vec<_>>>()?.into_iter();
    let (_, way) = tried
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .context("no way to scan")?;
    Ok(move || scan(way))
}

fn export_and_diff(
    bench: &Bench,
    files: Files,
    answers: &Answers,
    rounds: usize,
) -> Result<[Sample; 2]> {
    let old = bench.binary_on(&bench.snapshot(files.shape.table), files.shape)?;
    let new = bench.binary_on(&bench.snapshot(&files.changed()), files.shape)?;
    race(
        bench.rounds(0, rounds),
        [&|| export_csv(&old, &[], answers.csv), &|| {
            new.diff(files.shape.table, answers.diff)
        }],
    )
}

fn next_pages(bench: &Bench, name: &str, files: Files, place: &Place) -> Result<Vec<Line>> {
    let snapshot = Library::new(&bench.runtime, &bench.open(place)?, files.shape)?;
    let live = bench.library(HISTORY)?;
    let (deep, live_deep) = (snapshot.cursor_at(DEEP)?, live.cursor_at(DEEP)?);
    let [first, live_first, deep, live_deep] = race(
        bench.rounds(3, 3),
        [
            &|| snapshot.walk(WALK),
            &|| live.walk(WALK),
            &|| snapshot.walk_from(deep.clone(), DEEP, WALK),
            &|| live.walk_from(live_deep.clone(), DEEP, WALK),
        ],
    )?;
    let line = |ours, live| Line::faster(name, ours, "the live table", live).must(1.0);
    Ok(vec![line(first, live_first), line(deep, live_deep)])
}

pub fn tenfold(bench: &Bench) -> Result<Vec<Line>> {
    let table = "bench_encoded_tenfold";
    let shape = Shape { table, ..TENFOLD };
    let files = Files {
        shape,
        ..ENCODED_IN_FOUR
    };
    let (place, answers) = (files.load(bench)?, Answers::of(shape)?);
    let binary = bench.binary_on(&place, shape)?;
    let [export, diff] = export_and_diff(bench, files, &answers, 1)?;
    let measured = [
        ("Count", binary.count()?),
        ("First jump to row 9,000,000", binary.first_jump(10 * DEEP)?),
        ("Sum by status", binary.sums(answers.sums)?),
        ("First 20 by a cell", binary.greatest(&answers.greatest)?),
        ("Export to CSV", export),
        ("`diff` after 1,000 changes", diff),
    ];
    let lines = measured.into_iter().flat_map(|(work, sample)| {
        [
            Line::alone(work, Unit::Seconds, sample.seconds),
            Line::alone(work, Unit::Bytes, sample.peak_bytes).must(MEMORY),
        ]
    });
    Ok(lines.collect())
}

pub fn remote(bench: &Bench) -> Result<Vec<Line>> {
    let (answers, copied) = (Answers::of(HISTORY)?, bench.scratch("copied-root"));
    let mut scanned = Vec::new();
    for files in [PLAIN, ENCODED] {
        scanned.push((files, beside_scanner(bench, files, &answers)?));
        for folder in [".hbase-snapshot", "data/default"] {
            let path = Path::new(folder).join(files.shape.table);
            fs::create_dir_all(copied.join(folder))?;
            symlink(bench.root_directory().join(&path), copied.join(path))?;
        }
    }
    let measure = |name: &str, kind: &str| {
        let (server, mut lines) = (Server::start(bench, kind, &copied)?, Vec::new());
        for (files, raced) in &scanned {
            let binary = bench.binary_on(&server.snapshot(files.shape.table)?, files.shape)?;
            let [ours @ .., export] = race(
                bench.rounds(1, 1),
                [
                    &|| binary.count(),
                    &|| binary.first_jump(DEEP),
                    &|| binary.sums(answers.sums),
                    &|| binary.greatest(&answers.greatest),
                    &|| export_csv(&binary, &[], answers.csv),
                ],
            )?;
            let (name, peer) = (
                format!("{name}, {files}"),
                format!("{SCANNER}, on local files"),
            );
            for (ours, (work, _, theirs)) in ours.into_iter().zip(raced) {
                lines.push(Line::faster(
                    &format!("{work}: {name}"),
                    ours,
                    &peer,
                    *theirs,
                ));
            }
            let work = format!("Export to CSV: {name}");
            lines.push(Line::alone(&work, Unit::Seconds, export.seconds));
            lines.push(Line::alone(&work, Unit::Bytes, export.peak_bytes));
        }
        Ok(lines)
    };
    let servers = [("HDFS", "hdfs"), ("S3", "seaweedfs")];
    Ok(Vec::from_iter(servers.into_iter().flat_map(
        |(name, kind)| attempt(name, || measure(name, kind)),
    )))
}

/// An HDFS or S3 server on loopback, with a copy of a root directory. Dropping it stops it.
struct Server {
    script: PathBuf,
    directory: PathBuf,
    variables: Vec<(String, String)>,
}

impl Server {
    fn start(bench: &Bench, kind: &str, root: &Path) -> Result<Self> {
        let (script, directory) = (bench.root().join("testbed/hbase"), bench.scratch(kind));
        let mut start = Command::new(&script);
        start.arg(kind).arg(&directory).arg(root);
        let (_, printed) = binary::run(start.args(["--owner", &process::id().to_string()]))?;
        let exported =
            (printed.lines()).filter_map(|it| it.strip_prefix("export ")?.split_once('='));
        Ok(Self {
            variables: Vec::from_iter(exported.map(|(name, value)| (name.into(), value.into()))),
            script,
            directory,
        })
    }

    fn snapshot(&self, name: &str) -> Result<Place> {
        let root = (self.variables.iter()).find(|(name, _)| name == "HBPAGE_TESTBED_ROOT");
        Ok(Place {
            address: root.context("the server has no address")?.1.clone(),
            snapshot: Some(name.into()),
            variables: self.variables.clone(),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // If this fails, `--owner` stops it when the benchmark ends.
        let _ = Command::new(&self.script)
            .arg("stop")
            .arg(&self.directory)
            .status();
    }
}
