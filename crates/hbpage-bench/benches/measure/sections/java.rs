//! The Java library beside Apache's client. Both make the same records, and add up their points.

use std::time::Instant;

use anyhow::Result;

use super::DEEP;
use super::jumps::{DISCARDING, discard};
use super::pages::{QUICK_START, WALK};
use crate::bench::Bench;
use crate::data::{HISTORY, PAGE, USERS};
use crate::peer::Peer;
use crate::race::{Sample, race};
use crate::report::{Line, Unit};

const JUMPS: u64 = 100;
/// With all of the heap in memory from the start, any growth is native.
const FIXED_HEAP: &[&str] = &["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"];

fn points(offset: u64, rows: u64) -> u64 {
    let events = HISTORY.events(0, offset, rows, false);
    events.map(|event| event.points()).sum()
}

pub fn java(bench: &Bench) -> Result<Vec<Line>> {
    let (ours, apache) = (&bench.new_java_library(&[])?, &bench.java);
    let binary = bench.binary(HISTORY)?;
    let layout = &binary.layout_file().display();
    let walked = |pages| points(0, pages * PAGE);
    let walk = |java: &Peer, pages: u64| java.run(&[&"walk", layout, &pages], walked(pages));
    let their_walk =
        |java: &Peer, pages: u64| java.run(&[&"orders-walk", &HISTORY, &pages], walked(pages));
    let [page, their_page] = race(
        bench.rounds(30, 15),
        [&|| Ok(walk(ours, WALK)?.per(WALK)), &|| {
            Ok(their_walk(apache, WALK)?.per(WALK))
        }],
    )?;

    let all = points(0, HISTORY.rows);
    let [stream, scan] = race(
        bench.rounds(2, 5),
        [&|| ours.run(&[&"stream", layout], all), &|| {
            apache.run(&[&"orders-scan", &HISTORY], all)
        }],
    )?;

    let jumped = (0..JUMPS)
        .map(|jump| points(DEEP + 7 * jump, PAGE) + HISTORY.rows)
        .sum();
    let jumps = || {
        Ok(ours
            .run(&[&"jumps", layout, &DEEP, &JUMPS], jumped)?
            .per(JUMPS))
    };
    let [jump] = race(bench.rounds(3, 7), [&jumps])?;
    let [discarding] = race(bench.rounds(0, 3), [&|| discard(apache, DEEP, false)])?;

    let whole = |work: &dyn Fn() -> Result<Sample>| {
        let started = Instant::now();
        work()?;
        let seconds = started.elapsed().as_secs_f64();
        Ok(Sample {
            seconds,
            ..Sample::default()
        })
    };
    let [first, their_first] = race(
        bench.rounds(1, 5),
        [
            &|| whole(&|| walk(&bench.new_java_library(QUICK_START)?, 1)),
            &|| whole(&|| their_walk(&bench.new_java(false, QUICK_START)?, 1)),
        ],
    )?;
    let mut lines = vec![
        Line::faster(
            "Next page",
            page,
            "Apache's client, `setLimit` and pread",
            their_page,
        )
        .must(1.0)
        .aim(1.2),
        Line::faster("A mapped jump with its total", jump, DISCARDING, discarding).must(1000.0),
        Line::faster(
            "A stream of a million rows",
            stream,
            "Apache's client, one tuned scan",
            scan,
        )
        .must(1.5)
        .aim(2.0),
        Line::faster(
            "The first page from a new JVM",
            first,
            "Apache's client",
            their_first,
        )
        .must(3.0),
    ];
    lines.extend(many_threads(bench)?);
    Ok(lines)
}

/// The peer holds each page against the formula, and fails at a wrong one.
fn many_threads(bench: &Bench) -> Result<Vec<Line>> {
    let (java, binary) = (bench.new_java_library(FIXED_HEAP)?, bench.binary(USERS)?);
    let layout = binary.layout_file().display();
    let read = |pages: u64| java.run(&[&"crowd", &layout, &USERS, &pages], pages);
    let memory = || java.ask(&[&"memory"]).map(|(_, bytes)| bytes as f64);
    let (few, many) = (
        bench.choose(200_000, 20_000),
        bench.choose(1_000_000, 100_000),
    );
    read(few)?;
    let before = memory()?;
    let seconds = read(many)?.seconds;
    Ok(vec![
        Line::alone(
            "A million pages by 64 threads, with none wrong",
            Unit::Seconds,
            seconds,
        ),
        Line::cost(
            "The JVM's memory after them",
            Unit::Bytes,
            memory()?,
            "before",
            before,
        )
        .must(1.05),
    ])
}
