//! Work that passes many rows: counts, first jumps, and jumps with a page map.

use std::fmt::Display;
use std::fs;

use anyhow::Result;
use hbpage::At;

use super::DEEP;
use super::pages::direction;
use crate::bench::Bench;
use crate::chart::{self, Series};
use crate::data::{self, HISTORY, LIVE, PAGE, PHOENIX, SALTED, SINGLE, Shape};
use crate::peer::Peer;
use crate::race::{Sample, race};
use crate::report::{Line, Unit};

pub const DISCARDING: &str = "Java, discarding rows";
pub const PARALLEL_KEYS: &str = "Java, keys in parallel";

pub fn discard(java: &Peer, offset: u64, reversed: bool) -> Result<Sample> {
    java_jump(java, "discard", HISTORY, offset, reversed)
}

fn phoenix_offset(java: &Peer, offset: u64) -> Result<Sample> {
    java_jump(java, "phoenix-offset", PHOENIX, offset, false)
}

fn java_jump(
    java: &Peer,
    recipe: &str,
    shape: Shape,
    offset: u64,
    reversed: bool,
) -> Result<Sample> {
    let expected = data::digest(shape.events(0, offset, PAGE, reversed));
    java.run(&[&recipe, &shape, &offset, &direction(reversed)], expected)
}

pub fn java_count(java: &Peer, shape: Shape) -> Result<Sample> {
    java.run(&[&"count", &shape], shape.rows)
}

fn gohbase_count(bench: &Bench) -> Result<Sample> {
    let bounds = HISTORY.region_bounds();
    let mut work: Vec<&dyn Display> = vec![&"count", &HISTORY.table];
    work.extend(bounds.iter().map(|bound| bound as &dyn Display));
    bench.gohbase.run(&work, HISTORY.rows)
}

pub fn count(bench: &Bench) -> Result<Vec<Line>> {
    let (history, java) = (bench.library(HISTORY)?, &bench.java);
    let [ours, keys, phoenix, gohbase] = race(
        bench.rounds(2, 5),
        [
            &|| history.count(),
            &|| java_count(java, HISTORY),
            &|| java.run(&[&"phoenix-count", &PHOENIX], PHOENIX.rows),
            &|| gohbase_count(bench),
        ],
    )?;
    let (single, salted) = (bench.library(SINGLE)?, bench.library(SALTED)?);
    let [single, single_keys, salted, salted_keys] = race(
        bench.rounds(0, 3),
        [
            &|| single.count(),
            &|| java_count(java, SINGLE),
            &|| salted.count(),
            &|| java_count(java, SALTED),
        ],
    )?;
    Ok(vec![
        Line::faster("In 4 regions", ours, PARALLEL_KEYS, keys)
            .must(1.1)
            .aim(1.5),
        Line::faster("In 4 regions", ours, "Phoenix's coprocessor", phoenix).aim(1.0),
        Line::faster("In 4 regions", ours, "gohbase, keys in parallel", gohbase),
        Line::faster("In one region", single, "Java, keys", single_keys),
        Line::faster("In 8 buckets", salted, PARALLEL_KEYS, salted_keys),
        Line::alone("Bytes received", Unit::Bytes, ours.received_bytes),
    ])
}

/// Draws the chart too.
pub fn jump(bench: &Bench) -> Result<Vec<Line>> {
    let (history, java) = (bench.library(HISTORY)?, &bench.java);
    let mapped = history.mapped()?;
    let depths = [20, 200, 2000, 20_000, 200_000, DEEP];
    let mut costs = Vec::new();
    for depth in depths {
        let cursor = mapped.cursor_at(depth)?;
        // The shallow depths warm everything up for the deep ones.
        let rounds = if depth < 200_000 {
            bench.rounds(4, 7)
        } else {
            bench.rounds(0, 3)
        };
        costs.push(race(
            rounds,
            [
                &|| discard(java, depth, false),
                &|| phoenix_offset(java, depth),
                &|| history.jump(depth),
                &|| mapped.jumps_with_total(depth),
                &|| history.repeat(&cursor, depth),
            ],
        )?);
    }
    let series = |index: usize, name, colour, peer| {
        let seconds = costs.iter().map(|costs| costs[index].seconds).collect();
        Series {
            name,
            colour,
            peer,
            seconds,
        }
    };
    let series = [
        series(0, DISCARDING, "#d9534f", true),
        series(1, "Phoenix OFFSET", "#b8770b", true),
        series(2, "hbpage, first jump", "#9468e0", false),
        series(3, "hbpage, mapped jump", "#2f81e0", false),
        series(4, "hbpage, by cursor", "#1f9550", false),
    ];
    fs::write(bench.chart_path(), chart::svg(&depths, &series))?;

    let [discarding, phoenix, ours, ..] = costs[depths.len() - 1];
    bench.discarding.get_or_init(|| discarding);
    let (single, salted) = (bench.library(SINGLE)?, bench.library(SALTED)?);
    let [single, salted] = race(
        bench.rounds(0, 3),
        [&|| single.jump(DEEP), &|| salted.jump(DEEP)],
    )?;
    Ok(vec![
        Line::faster("In 4 regions", ours, DISCARDING, discarding)
            .must(4.0)
            .aim(7.0),
        Line::faster("In 4 regions", ours, "Phoenix, `OFFSET`", phoenix)
            .must(3.0)
            .aim(5.0),
        Line::within("In one region", single, "in 4 regions", ours),
        Line::within("In 8 buckets", salted, "in 4 regions", ours),
        Line::alone("Bytes received", Unit::Bytes, ours.received_bytes),
    ])
}

pub fn reverse(bench: &Bench) -> Result<Vec<Line>> {
    let (history, java) = (bench.library(HISTORY)?.reversed(), &bench.java);
    let [ours, phoenix] = race(
        bench.rounds(0, 3),
        [&|| history.jump(DEEP), &|| phoenix_offset(java, DEEP)],
    )?;
    // A reversed scan is so slow that it is timed once, after a short one.
    discard(java, DEEP / 20, true)?;
    let discarding = discard(java, DEEP, true)?;
    Ok(vec![
        Line::faster("In 4 regions", ours, DISCARDING, discarding)
            .must(4.0)
            .aim(7.0),
        Line::faster("In 4 regions", ours, "Phoenix, `OFFSET` forward", phoenix)
            .must(3.0)
            .aim(5.0),
    ])
}

pub fn map(bench: &Bench) -> Result<Vec<Line>> {
    let discarding = match bench.discarding.get() {
        Some(&measured) => measured,
        None => race(bench.rounds(1, 3), [&|| discard(&bench.java, DEEP, false)])?[0],
    };
    let (history, binary) = (bench.library(HISTORY)?.mapped()?, bench.binary(HISTORY)?);
    let (reversed, salted) = (history.reversed(), bench.library(SALTED)?.mapped()?);
    let [ours, first, process, reversed, salted] = race(
        bench.rounds(3, 7),
        [
            &|| history.jumps_with_total(DEEP),
            &|| history.repeat(&At::First, 0),
            &|| binary.mapped_jumps(DEEP),
            &|| reversed.jumps_with_total(DEEP),
            &|| salted.jumps_with_total(DEEP),
        ],
    )?;
    let [changed, recount] = after_changes(bench)?;
    Ok(vec![
        Line::faster("In the library", ours, DISCARDING, discarding).must(500.0),
        Line::within("In the library", ours, "the first page", first).aim(5.0),
        Line::faster("As a whole process", process, DISCARDING, discarding)
            .must(100.0)
            .aim(300.0),
        Line::faster(
            "After 100 new rows and 3 deletes by Java",
            changed,
            "a recount",
            recount,
        )
        .must(20.0),
        Line::within("In reverse", reversed, "forward", ours),
        Line::within("In 8 buckets", salted, "in 4 regions", ours),
        Line::alone("Bytes received", Unit::Bytes, ours.received_bytes),
    ])
}

/// The first mapped jump after another program's changes, and a count with no map.
fn after_changes(bench: &Bench) -> Result<[Sample; 2]> {
    /// `Writes.java` adds 100 rows and deletes 3, all before the deep page.
    const GAINED: u64 = 100 - 3;
    let write = |step: &str| bench.java.ask(&[&step, &LIVE]);
    write("undo")?;
    let live = bench.library(LIVE)?;
    let mapped = live.mapped()?;
    let jump = |gained| {
        mapped.pages(
            vec![(At::Offset(DEEP), DEEP - gained)],
            Some(LIVE.rows + gained),
        )
    };
    let changed = || {
        write("change")?;
        let sample = jump(GAINED)?;
        write("undo")?;
        jump(0)?;
        Ok(sample)
    };
    race(bench.rounds(1, 5), [&changed, &|| live.count()])
}
