//! What a support desk asks of a history: the largest amounts, sums, and one date range after another.

use std::cell::Cell;

use anyhow::Result;
use hbpage::{At, SummaryRequest};

use super::files::export_csv;
use super::settings::FLAT;
use crate::bench::Bench;
use crate::binary::{expected_checksum, expected_sorted_checksum};
use crate::data::{self, CSV, HISTORY, PAGE, PHOENIX, Shape, TENFOLD};
use crate::library::Library;
use crate::race::{Contender, Sample, race};
use crate::report::{Line, Unit, attempt};

const SORT: &str = "amount:desc";
const PARALLEL_COLUMNS: &str = "Java, those columns in parallel";
const RECOUNT: &str = "a recount";

pub fn desk(bench: &Bench) -> Result<Vec<Line>> {
    type Work = fn(&Bench, &str) -> Result<Vec<Line>>;
    let rows: [(&str, Work); 5] = [
        ("First 20 rows by a cell", greatest),
        ("Sum and count by status", sums),
        (
            "Total and a deep page of a new date range, in a mapped history",
            new_range,
        ),
        ("The chart of a new date range", chart),
        ("Sorted export", sorted_export),
    ];
    let measure = |(name, work): (&str, Work)| attempt(name, || work(bench, name));
    Ok(rows.into_iter().flat_map(measure).collect())
}

fn greatest(bench: &Bench, name: &str) -> Result<Vec<Line>> {
    let history = bench.library(HISTORY)?;
    let expected = data::digest(HISTORY.by_amount().take(PAGE as usize));
    beside_peers(
        bench,
        name,
        &|| history.first_sorted(SORT, expected),
        "top",
        expected,
    )
}

fn sums(bench: &Bench, name: &str) -> Result<Vec<Line>> {
    let expected = HISTORY.sums_by_status();
    let (history, request) = (
        bench.library(HISTORY)?,
        SummaryRequest::new().by("status").sum("amount"),
    );
    beside_peers(
        bench,
        name,
        &|| history.summary(request.clone(), expected),
        "sums",
        expected,
    )
}

/// Phoenix races apart, so that its failure leaves the must measured.
fn beside_peers(
    bench: &Bench,
    name: &str,
    ours: Contender,
    recipe: &str,
    expected: u64,
) -> Result<Vec<Line>> {
    let java = || bench.java.run(&[&recipe, &HISTORY], expected);
    let phoenix = || {
        bench
            .java
            .run(&[&format!("phoenix-{recipe}"), &PHOENIX], expected)
    };
    let [ours_first, java] = race(bench.rounds(2, 5), [ours, &java])?;
    let mut lines = vec![Line::faster(name, ours_first, PARALLEL_COLUMNS, java).must(1.0)];
    lines.extend(attempt(name, || {
        let [ours, phoenix] = race(bench.rounds(2, 3), [ours, &phoenix])?;
        Ok(vec![Line::faster(name, ours, "Phoenix", phoenix).aim(1.3)])
    }));
    Ok(lines)
}

/// Gives some nine tenths of the history, with other ends at each call of the whole run.
fn next_range<'a>(history: &Library<'a>) -> Library<'a> {
    thread_local!(static ASKED: Cell<u64> = const { Cell::new(0) });
    let (asked, twentieth) = (ASKED.replace(ASKED.get() + 1), HISTORY.rows / 20);
    let [first, last] = [7919, 4999].map(|prime| twentieth / 2 + asked * prime % twentieth);
    history.between(first..HISTORY.rows - last)
}

fn new_range(bench: &Bench, name: &str) -> Result<Vec<Line>> {
    const RANGES: u64 = 50;
    let history = bench.library(HISTORY)?;
    let (mapped, most_read) = (history.mapped()?, Cell::new(0.0_f64));
    let deep_pages = || {
        let mut seconds = 0.0;
        for _ in 0..RANGES {
            let sample = next_range(&mapped).deep_page_with_total()?;
            seconds += sample.seconds;
            most_read.set(most_read.get().max(sample.rows_scanned));
        }
        Ok(Sample {
            seconds,
            ..Sample::default()
        }
        .per(RANGES))
    };
    let [ours, recount, first] = race(
        bench.rounds(1, 5),
        [&deep_pages, &|| next_range(&history).count(), &|| {
            history.repeat(&At::First, 0)
        }],
    )?;
    Ok(vec![
        Line::faster(name, ours, RECOUNT, recount).must(200.0),
        Line::within(name, ours, "the first page", first).aim(5.0),
        Line::alone(name, Unit::Rows, most_read.get()).must(5000.0),
    ])
}

fn chart(bench: &Bench, name: &str) -> Result<Vec<Line>> {
    let history = bench.library(HISTORY)?;
    let mapped = history.mapped()?;
    let [ours, recount] = race(
        bench.rounds(1, 5),
        [&|| next_range(&mapped).chart(), &|| {
            next_range(&history).count()
        }],
    )?;
    Ok(vec![
        Line::faster(name, ours, RECOUNT, recount)
            .must(30.0)
            .aim(100.0),
    ])
}

fn sorted_export(bench: &Bench, name: &str) -> Result<Vec<Line>> {
    const MEMORY: f64 = 200e6;
    let sorted =
        |shape: Shape, expected| export_csv(&bench.binary(shape)?, &["--sort", SORT], expected);
    let (in_order, by_amount) = (
        expected_checksum(HISTORY, CSV)?,
        expected_sorted_checksum(HISTORY)?,
    );
    let [ours, unsorted] = race(
        bench.rounds(0, 3),
        [&|| sorted(HISTORY, by_amount), &|| {
            export_csv(&bench.binary(HISTORY)?, &[], in_order)
        }],
    )?;
    let rate = |sample: Sample| HISTORY.rows as f64 / sample.seconds;
    let mut lines = vec![
        Line::rate(name, rate(ours), "unsorted", rate(unsorted)).aim(0.5),
        Line::alone(name, Unit::Bytes, ours.peak_bytes).must(MEMORY),
    ];
    lines.extend(attempt(name, || {
        let peak = sorted(TENFOLD, expected_sorted_checksum(TENFOLD)?)?.peak_bytes;
        let other = "at ten times the rows, beside a million";
        Ok(vec![
            Line::cost(name, Unit::Bytes, peak, other, ours.peak_bytes).must(FLAT),
        ])
    }));
    Ok(lines)
}
