//! Pages near at hand: by cursor, as a process, and under conditions that are hard to serve.

use std::time::Instant;

use anyhow::Result;
use hbpage::{At, Query};

use crate::bench::Bench;
use crate::data::{
    self, BUCKETS, CROWD, DAY_SECONDS, DAYS, HISTORY, PAGE, PHOENIX, SALTED, SINGLE, Shape, USERS,
};
use crate::peer::Peer;
use crate::race::{Sample, race};
use crate::report::{Line, Unit};

/// Pages in one walk.
pub const WALK: u64 = 500;
/// The flags with which a JVM starts soonest.
pub const QUICK_START: &[&str] = &[
    "-XX:TieredStopAtLevel=1",
    "-XX:-UseParallelGC",
    "-XX:+UseSerialGC",
];

/// The cost of a page over a walk by one of the Java peer's recipes.
pub fn java_walk(
    java: &Peer,
    recipe: &str,
    shape: Shape,
    pages: u64,
    reversed: bool,
) -> Result<Sample> {
    let expected = data::digest(shape.events(0, 0, pages * PAGE, reversed));
    Ok(java
        .run(&[&recipe, &shape, &pages, &direction(reversed)], expected)?
        .per(pages))
}

pub fn direction(reversed: bool) -> &'static str {
    if reversed { "reversed" } else { "forward" }
}

fn gohbase_walk(bench: &Bench) -> Result<Sample> {
    let bounds = HISTORY.region_bounds();
    let (start, stop) = (&bounds[0], &bounds[bounds.len() - 1]);
    let expected = data::digest(HISTORY.events(0, 0, WALK * PAGE, false));
    Ok(bench
        .gohbase
        .run(&[&"walk", &HISTORY.table, start, stop, &WALK], expected)?
        .per(WALK))
}

pub fn page(bench: &Bench) -> Result<Vec<Line>> {
    let (history, java) = (bench.library(HISTORY)?, &bench.java);
    let [ours, limit, gohbase] = race(
        bench.rounds(15, 15),
        [
            &|| history.walk(WALK),
            &|| java_walk(java, "limit", HISTORY, WALK, false),
            &|| gohbase_walk(bench),
        ],
    )?;
    let [again, page_filter, phoenix, reversed, java_reversed] = race(
        bench.rounds(6, 5),
        [
            &|| history.walk(WALK),
            &|| java_walk(java, "page-filter", HISTORY, WALK, false),
            &|| java_walk(java, "phoenix-walk", PHOENIX, WALK, false),
            &|| history.reversed().walk(WALK),
            &|| java_walk(java, "limit", HISTORY, WALK, true),
        ],
    )?;
    let (single, salted, users) = (
        bench.library(SINGLE)?,
        bench.library(SALTED)?,
        bench.library(USERS)?,
    );
    let [first, second, single, salted, one_of_many] = race(
        bench.rounds(2, 9),
        [
            &|| history.repeat(&At::First, 0),
            &|| history.repeat(&At::Number(2), PAGE),
            &|| single.walk(WALK / 5),
            &|| salted.walk(WALK / 5),
            &|| users.of_user(USERS.users / 3).walk(USERS.rows / PAGE),
        ],
    )?;
    Ok(vec![
        Line::faster("Next page", ours, "Java, `setLimit` and pread", limit)
            .must(1.0)
            .aim(1.3),
        Line::faster("Next page", ours, "gohbase", gohbase)
            .must(1.0)
            .aim(1.3),
        Line::faster("Next page", again, "Java, a `PageFilter` loop", page_filter),
        Line::faster("Next page", again, "Phoenix", phoenix),
        Line::faster(
            "Next page in reverse",
            reversed,
            "Java, `setLimit` and pread",
            java_reversed,
        ),
        Line::within(
            "Page 2 by number, with no map",
            second,
            "the first page",
            first,
        )
        .must(3.0),
        Line::within("Next page, in one region", single, "the first page", first),
        Line::within("Next page, in 8 buckets", salted, "in one region", single)
            .must(3.0)
            .aim(2.0),
        Line::within(
            "Next page, of one user in 1,000",
            one_of_many,
            "the first page",
            first,
        ),
        Line::alone(
            "Bytes received for a page",
            Unit::Bytes,
            ours.received_bytes,
        ),
    ])
}

pub fn process(bench: &Bench) -> Result<Vec<Line>> {
    let binary = bench.binary(HISTORY)?;
    let new_jvm = || {
        let started = Instant::now();
        let java = bench.new_java(false, QUICK_START)?;
        java_walk(&java, "limit", HISTORY, 1, false)?;
        Ok(Sample {
            seconds: started.elapsed().as_secs_f64(),
            ..Sample::default()
        })
    };
    let [ours, jvm] = race(bench.rounds(1, 5), [&|| binary.first_page(), &new_jvm])?;
    Ok(vec![
        Line::faster("`hbpage page`", ours, "a new JVM", jvm)
            .must(50.0)
            .aim(200.0),
        Line::alone("Its peak memory", Unit::Bytes, ours.peak_bytes).must(20e6),
    ])
}

pub fn plan(bench: &Bench) -> Result<Vec<Line>> {
    let [days, days_filtered] = one_day(bench, DAYS, 200)?;
    let [crowd, crowd_filtered] = one_day(bench, CROWD, 2)?;
    let buckets = bench.library(BUCKETS)?;
    let [merged] = race(bench.rounds(1, 3), [&|| buckets.walk(WALK / 10)])?;
    let (filter, rows) = (
        "Java, a filter on every key",
        (DAYS.users * DAYS.rows) as f64,
    );
    let in_full = (BUCKETS.buckets * PAGE) as f64;
    Ok(vec![
        Line::cost(
            "One day of 200 users: rows read",
            Unit::Count,
            days.rows_scanned,
            "a full scan",
            rows,
        )
        .must(0.05),
        Line::faster("One day of 200 users: count", days, filter, days_filtered),
        Line::within(
            "One day of 100,000 users with 5 rows each: count",
            crowd,
            filter,
            crowd_filtered,
        )
        .must(1.3),
        Line::cost(
            "A page over 64 buckets: rows read",
            Unit::Count,
            merged.rows_scanned,
            "a page from each",
            in_full,
        )
        .must(0.25),
        Line::alone("A page over 64 buckets", Unit::Seconds, merged.seconds),
    ])
}

/// Counts all users' rows of one day, with hbpage and with a plain filtered scan.
fn one_day(bench: &Bench, shape: Shape, day: u64) -> Result<[Sample; 2]> {
    let (from, before) = (data::day(day), data::day(day + 1));
    let query = Query::new()
        .from(from.to_string())
        .before(before.to_string());
    let (from, before) = (from.as_millisecond(), before.as_millisecond());
    let expected = shape.users * DAY_SECONDS / shape.step;
    let library = bench.library(shape)?;
    race(
        bench.rounds(1, 5),
        [&|| library.count_of(query.clone(), expected), &|| {
            bench
                .java
                .run(&[&"count-between", &shape, &from, &before], expected)
        }],
    )
}
