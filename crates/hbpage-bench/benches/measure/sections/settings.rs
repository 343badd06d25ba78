//! The same work in other settings: a larger table, a longer network, the embedded store.

use std::fs;

use anyhow::Result;
use hbpage::Store;

use super::DEEP;
use super::files::{EXPORT_MEMORY, ONE_SCAN, export_csv, gzip_checksum, java_export, parquet_rows};
use super::jumps::{DISCARDING, PARALLEL_KEYS, discard, java_count};
use super::pages::{WALK, java_walk};
use crate::bench::{Bench, Place};
use crate::binary::{Binary, expected_checksum, write_csv};
use crate::data::{CSV, HISTORY, TENFOLD};
use crate::library::Library;
use crate::proxy::{self, Proxy};
use crate::race::{Sample, race};
use crate::report::{Line, Unit};

/// How much memory may grow and still be called flat.
pub const FLAT: f64 = 1.25;

pub fn tenfold(bench: &Bench) -> Result<Vec<Line>> {
    let (small, large) = (
        bench.library(HISTORY)?.mapped()?,
        bench.library(TENFOLD)?.mapped()?,
    );
    let (near, far) = (small.cursor_at(DEEP)?, large.cursor_at(10 * DEEP)?);
    let [small_page, large_page, small_jump, large_jump] = race(
        bench.rounds(2, 9),
        [
            &|| small.repeat(&near, DEEP),
            &|| large.repeat(&far, 10 * DEEP),
            &|| small.jumps_with_total(DEEP),
            &|| large.jumps_with_total(10 * DEEP),
        ],
    )?;
    let (small, large) = (bench.binary(HISTORY)?, bench.binary(TENFOLD)?);
    let [small_count, large_count] =
        race(bench.rounds(0, 1), [&|| small.count(), &|| large.count()])?;
    let (small_csv, large_csv) = (
        expected_checksum(HISTORY, CSV)?,
        expected_checksum(TENFOLD, CSV)?,
    );
    let [small_export, large_export] = race(
        bench.rounds(0, 1),
        [&|| export_csv(&small, &[], small_csv), &|| {
            export_csv(&large, &[], large_csv)
        }],
    )?;
    let million = "a million rows";
    let memory = |work, large: Sample, small: Sample| {
        Line::cost(
            work,
            Unit::Bytes,
            large.peak_bytes,
            million,
            small.peak_bytes,
        )
    };
    Ok(vec![
        Line::within("A deep page by cursor", large_page, million, small_page).must(1.5),
        Line::within(
            "A mapped jump with its total",
            large_jump,
            million,
            small_jump,
        )
        .must(1.5),
        Line::within("`hbpage count`", large_count, million, small_count).must(12.0),
        memory("Its peak memory", large_count, small_count).must(FLAT),
        Line::within("`hbpage export`", large_export, million, small_export),
        memory("Its peak memory", large_export, small_export).must(FLAT),
        Line::alone("Its peak memory", Unit::Bytes, large_export.peak_bytes).must(EXPORT_MEMORY),
    ])
}

pub fn latency(bench: &Bench) -> Result<Vec<Line>> {
    let proxy = Proxy::start(proxy::HOST, &server_ports(bench)?)?;
    let hosts = bench.scratch("hosts");
    let own_name = fs::read_to_string("/proc/sys/kernel/hostname")?;
    fs::write(
        &hosts,
        format!("{} localhost\n127.0.0.1 {own_name}", proxy::HOST),
    )?;
    let java = bench.new_java(
        false,
        &[&format!("-Djdk.net.hosts.file={}", hosts.display())],
    )?;
    let store = Store::builder()
        .address(bench.address())
        .resolve("localhost", proxy::HOST.to_string());
    let store = bench.runtime.block_on(async { store.open() })?;
    let history = Library::new(&bench.runtime, &store, HISTORY)?;
    let (mapped, binary) = (history.mapped()?, bench.binary(HISTORY)?);
    let (resolve, csv) = (
        format!("localhost={}", proxy::HOST),
        expected_checksum(HISTORY, CSV)?,
    );

    // This JVM is new, and warms up on the first of these races.
    let [count, keys, export, java_export] = race(
        bench.rounds(1, 1),
        [
            &|| proxy.meter(1, || history.count()),
            &|| proxy.meter(1, || java_count(&java, HISTORY)),
            &|| proxy.meter(1, || export_csv(&binary, &["--resolve", &resolve], csv)),
            &|| proxy.meter(1, || java_export(bench, &java, csv)),
        ],
    )?;
    let [jump, discarding] = race(
        bench.rounds(0, 1),
        [&|| proxy.meter(1, || history.jump(DEEP)), &|| {
            proxy.meter(1, || discard(&java, DEEP, false))
        }],
    )?;
    java_walk(&java, "limit", HISTORY, 6 * WALK, false)?;
    let pages = WALK / 5;
    let [page, java_page, mapped] = race(
        bench.rounds(0, 5),
        [
            &|| proxy.meter(pages, || history.walk(pages)),
            &|| proxy.meter(pages, || java_walk(&java, "limit", HISTORY, pages, false)),
            &|| mapped.jumps_with_total(DEEP),
        ],
    )?;
    proxy.narrow();
    let [narrow_count, narrow_keys] = race(
        bench.rounds(0, 1),
        [&|| proxy.meter(1, || history.count()), &|| {
            proxy.meter(1, || java_count(&java, HISTORY))
        }],
    )?;
    let pairs = [
        ("Next page", page, "Java, `setLimit` and pread", java_page),
        ("Count", count, PARALLEL_KEYS, keys),
        ("First jump to row 900,000", jump, DISCARDING, discarding),
        ("Mapped jump with its total", mapped, DISCARDING, discarding),
        ("Export to CSV", export, ONE_SCAN, java_export),
        (
            "Count at 100 Mbit/s",
            narrow_count,
            PARALLEL_KEYS,
            narrow_keys,
        ),
    ];
    let lines = pairs.into_iter().flat_map(|(work, ours, peer, theirs)| {
        let bytes = format!("{work}: bytes received");
        [
            Line::faster(work, ours, peer, theirs),
            Line::cost(
                &bytes,
                Unit::Bytes,
                ours.received_bytes,
                peer,
                theirs.received_bytes,
            ),
        ]
    });
    Ok(lines.collect())
}

pub fn server_ports(bench: &Bench) -> Result<Vec<u16>> {
    let mut ports = Vec::new();
    loop {
        match bench.java.ask(&[&"server-port", &ports.len()])?.1 {
            0 => return Ok(ports),
            port => ports.push(port.try_into()?),
        }
    }
}

pub fn embedded(bench: &Bench) -> Result<Vec<Line>> {
    let (file, address) = (
        bench.scratch("history.csv"),
        bench.scratch("history.db").display().to_string(),
    );
    write_csv(HISTORY, 0, &file)?;
    let place = Place::at(&address);
    let binary = bench.binary_on(&place, HISTORY)?;
    let load = binary.load(&file)?;
    let store = bench.open(&place)?;
    let history = Library::new(&bench.runtime, &store, HISTORY)?;
    let (mapped, csv) = (history.mapped()?, expected_checksum(HISTORY, CSV)?);
    let [page, process, count, jump, mapped, export] = race(
        bench.rounds(1, 3),
        [
            &|| history.walk(WALK),
            &|| binary.first_page(),
            &|| history.count(),
            &|| history.jump(DEEP),
            &|| mapped.jumps_with_total(DEEP),
            &|| export_csv(&binary, &[], csv),
        ],
    )?;
    let time = |work, sample: Sample| Line::alone(work, Unit::Seconds, sample.seconds);
    let mut lines = vec![
        time("Next page", page),
        time("A page as a whole process", process),
        time("Count", count),
        time("First jump to row 900,000", jump),
        time("Mapped jump with its total", mapped),
        time("`hbpage export` to CSV", export),
        time("`hbpage load` from CSV", load),
    ];
    let sums = HISTORY.sums_by_status();
    type Work<'a> = &'a dyn Fn(&Binary) -> Result<Sample>;
    let on_all_cores: [(&str, Work); 3] = [
        ("`hbpage summary` by status", &|binary| binary.sums(sums)),
        ("`hbpage export` to `.csv.gz`", &|binary| {
            binary.export("export.csv.gz", &[], gzip_checksum, csv)
        }),
        ("`hbpage export` to Parquet", &|binary| {
            binary.export("export.parquet", &[], parquet_rows, HISTORY.rows)
        }),
    ];
    // That release cannot open today's stores, so it loads one of its own.
    let its_own = Place::at(&bench.scratch("earlier.db").display().to_string());
    let earlier = bench.earlier_binary(&its_own, HISTORY)?;
    if let Some(earlier) = &earlier {
        earlier.load(&file)?;
    }
    for (name, work) in on_all_cores {
        let (rounds, ours) = (bench.rounds(0, 3), || work(&binary));
        lines.push(match &earlier {
            Some(earlier) => {
                let [ours, theirs] = race(rounds, [&ours, &|| work(earlier)])?;
                let line = Line::faster(name, ours, "release 6661208", theirs);
                line.must(1.6).aim(2.5)
            }
            None => time(name, race(rounds, [&ours])?[0]),
        });
    }
    Ok(lines)
}
