//! One history in a table for each month, beside the same in one table.

use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use hbpage::Store;

use super::DEEP;
use super::files::export_csv;
use super::pages::WALK;
use super::settings::server_ports;
use crate::bench::Bench;
use crate::binary::expected_checksum;
use crate::data::{CSV, DAY_SECONDS, MONTHLY, YEARS};
use crate::library::Library;
use crate::proxy::Proxy;
use crate::race::race;
use crate::report::{Line, Unit};

/// Another section's proxy keeps its own address until the process ends.
const PROXY: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 3);

pub fn sets(bench: &Bench) -> Result<Vec<Line>> {
    bench.once(&MONTHLY.to_string(), || {
        bench.java.ask(&[&"fill-months", &MONTHLY]).map(drop)
    })?;
    let (set, one) = (bench.library(MONTHLY)?, bench.library(YEARS)?);
    set.check_history()?;
    let pages = race(bench.rounds(2, 7), [&|| set.walk(WALK), &|| one.walk(WALK)])?;
    let counts = race(bench.rounds(1, 5), [&|| set.count(), &|| one.count()])?;

    let (binaries, csv) = (
        [bench.binary(MONTHLY)?, bench.binary(YEARS)?],
        expected_checksum(YEARS, CSV)?,
    );
    let export = |index: usize| export_csv(&binaries[index], &[], csv);
    let exports = race(bench.rounds(1, 3), [&|| export(0), &|| export(1)])?;

    let (set, one) = (set.mapped()?, one.mapped()?);
    let jumps = race(
        bench.rounds(2, 7),
        [&|| set.jumps_with_total(DEEP), &|| {
            one.jumps_with_total(DEEP)
        }],
    )?;

    let line = |work, [ours, theirs]: [_; 2]| Line::within(work, ours, "one table", theirs);
    Ok(vec![
        line("Next page", pages).must(1.5),
        line("Count", counts).must(1.2),
        line("Export to CSV", exports).must(1.2),
        line("Mapped jump to row 900,000, with its total", jumps).must(3.0),
        Line::alone(
            "Tables opened for one month's page and total",
            Unit::Count,
            opened_for_march(bench)?,
        )
        .must(3.0),
    ])
}

/// How many tables' regions the requests of a new client name.
fn opened_for_march(bench: &Bench) -> Result<f64> {
    let proxy = Proxy::start(PROXY, &server_ports(bench)?)?;
    let store = Store::builder()
        .address(bench.address())
        .resolve("localhost", PROXY.to_string());
    let store = bench.runtime.block_on(async { store.open() })?;
    let [first, end] = [60, 91].map(|days| days * DAY_SECONDS / MONTHLY.step);
    let march = Library::new(&bench.runtime, &store, MONTHLY)?.between(first + 1..end);
    let requests = proxy.overhear(|| march.deep_page_with_total())?;
    let requests = String::from_utf8_lossy(&requests);
    let months = (2024..2027).flat_map(|year| (1..=12).map(move |month| year * 100 + month));
    let opened = months
        .filter(|month| requests.contains(&format!("{}_{month},", MONTHLY.table)))
        .count();
    ensure!(opened > 0, "the query went round the proxy");
    Ok(opened as f64)
}
