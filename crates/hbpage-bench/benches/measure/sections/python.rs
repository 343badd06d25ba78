//! The Python package, Spark and parts.

use std::cell::Cell;

use anyhow::Result;
use hbpage::Query;

use super::files::{ONE_SCAN, java_export};
use super::pages::WALK;
use super::snapshots::{ENCODED_IN_FOUR, Files, PLAIN};
use crate::bench::{Bench, Place};
use crate::binary::expected_checksum;
use crate::data::{BURSTY, CSV, HISTORY, PAGE, Shape, TENFOLD};
use crate::peer::Peer;
use crate::race::{Sample, check, race};
use crate::report::{Line, Unit, attempt};

const TO_ARROW: &str = "`to_arrow()`";
const STREAMING: &str = "Streaming ten times the rows: memory above the interpreter's";
const PARTS: &str = "Rows in the largest of 8 parts of a bursty history";

pub fn python(bench: &Bench) -> Result<Vec<Line>> {
    let mut lines = attempt(TO_ARROW, || reading(bench));
    lines.extend(attempt(PARTS, || parts(bench)));
    Ok(lines)
}

/// Has `peer` do work that answers with the sum of the points of the first `rows` rows.
pub fn sum(bench: &Bench, peer: &Peer, work: &str, shape: Shape, rows: u64) -> Result<Sample> {
    let layout = bench.scratch("python.toml");
    std::fs::write(&layout, shape.layout())?;
    let points = shape.events(0, 0, rows, false).map(|event| event.points());
    peer.run(&[&work, &layout.display(), &rows], points.sum())
}

fn reading(bench: &Bench) -> Result<Vec<Line>> {
    let (python, history) = (bench.new_python(&bench.live())?, bench.library(HISTORY)?);
    let csv = expected_checksum(HISTORY, CSV)?;
    let [ours, scan, read] = race(
        bench.rounds(1, 3),
        [
            &|| sum(bench, &python, "to_arrow", HISTORY, HISTORY.rows),
            &|| java_export(bench, &bench.java, csv),
            &|| bench.java.run(&[&"read", &HISTORY], HISTORY.rows),
        ],
    )?;
    let [dicts, library] = race(
        bench.rounds(3, 7),
        [
            &|| Ok(sum(bench, &python, "walk", HISTORY, WALK * PAGE)?.per(WALK)),
            &|| history.walk(WALK),
        ],
    )?;
    let parallel = "Java, a parallel read that decodes nothing";
    Ok(vec![
        Line::faster(TO_ARROW, ours, ONE_SCAN, scan).must(2.5),
        Line::faster(TO_ARROW, ours, parallel, read).aim(1.0),
        Line::within("Next page as dicts", dicts, "the Rust library", library)
            .must(1.5)
            .aim(1.3),
    ])
}

pub fn streaming(bench: &Bench) -> Result<Vec<Line>> {
    let growth = |shape: Shape| -> Result<f64> {
        let python = bench.new_python(&bench.live())?;
        let before = python.ask(&[&"peak_memory"])?.1;
        sum(bench, &python, "stream", shape, shape.rows)?;
        Ok((python.ask(&[&"peak_memory"])?.1 - before) as f64)
    };
    let (usual, tenfold) = (growth(HISTORY)?, growth(TENFOLD)?);
    Ok(vec![
        Line::alone(STREAMING, Unit::Bytes, tenfold).must(200e6),
        Line::cost("That memory", Unit::Bytes, tenfold, "a million rows", usual).must(1.25),
    ])
}

pub fn spark(bench: &Bench) -> Result<Vec<Line>> {
    let python = bench.new_python(&bench.live())?;
    let events = HISTORY.events(0, 0, HISTORY.rows, false);
    let points = events.map(|event| event.points()).sum();
    let ours = |place: &Place, shape: Shape| {
        let mut options = vec![
            format!("store={}", place.address),
            format!("layout={}", bench.binary(shape)?.layout_file().display()),
        ];
        options.extend(place.snapshot.iter().map(|name| format!("snapshot={name}")));
        python.run(&[&"spark", &options.join("\t")], points)
    };
    let (plain, encoded) = (PLAIN.load(bench)?, ENCODED_IN_FOUR.load(bench)?);
    let [live, theirs, plain, encoded] = race(
        bench.rounds(1, 3),
        [
            &|| ours(&bench.live(), HISTORY),
            &|| python.run(&[&"table_input_format", &HISTORY.table], points),
            &|| ours(&plain, PLAIN.shape),
            &|| ours(&encoded, ENCODED_IN_FOUR.shape),
        ],
    )?;
    let line = |work: &str, ours| Line::faster(work, ours, "`TableInputFormat`", theirs);
    let of_snapshot = |files: Files, ours| line(&format!("A snapshot: {files}"), ours).must(1.5);
    Ok(vec![
        line("The live table", live).aim(1.5),
        of_snapshot(PLAIN, plain),
        of_snapshot(ENCODED_IN_FOUR, encoded),
    ])
}

fn parts(bench: &Bench) -> Result<Vec<Line>> {
    const COUNT: usize = 8;
    let (history, runtime) = (bench.library(BURSTY)?, &bench.runtime);
    let largest = Cell::new(0);
    let divide = || {
        let started = std::time::Instant::now();
        let parts = runtime.block_on(history.table.parts(&Query::new(), Some(COUNT)))?;
        let seconds = started.elapsed().as_secs_f64();
        let mut total = 0;
        for part in parts {
            let rows = runtime.block_on(history.table.count(&part.query()))?.rows;
            largest.set(largest.get().max(rows));
            total += rows;
        }
        check("the parts", total, BURSTY.rows)?;
        Ok(Sample {
            seconds,
            ..Sample::default()
        })
    };
    let [dividing, counting] = race(bench.rounds(0, 1), [&divide, &|| history.count()])?;
    let mean = BURSTY.rows as f64 / COUNT as f64;
    Ok(vec![
        Line::cost(PARTS, Unit::Count, largest.get() as f64, "the mean", mean)
            .must(3.0)
            .aim(1.5),
        Line::within("Making those parts", dividing, "a count", counting),
    ])
}
