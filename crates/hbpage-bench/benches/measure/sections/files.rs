//! Exports and loads.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::Result;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::bench::Bench;
use crate::binary::{Binary, checksum, expected_checksum, write_csv};
use crate::data::{CSV, HISTORY, SALTED, SINGLE, Shape, Text};
use crate::peer::Peer;
use crate::race::{Sample, check, race};
use crate::report::{Line, Unit};

pub const ONE_SCAN: &str = "Java, one tuned scan";
pub const EXPORT_MEMORY: f64 = 150e6;

pub fn export_csv(binary: &Binary, flags: &[&str], expected: u64) -> Result<Sample> {
    binary.export("export.csv", flags, checksum, expected)
}

pub fn java_export(bench: &Bench, java: &Peer, expected: u64) -> Result<Sample> {
    let file = bench.scratch("java.csv");
    let sample = java.run(&[&"export", &HISTORY, &file.display()], HISTORY.rows)?;
    check("Java's export", checksum(File::open(&file)?)?, expected)?;
    fs::remove_file(file)?;
    Ok(sample)
}

pub fn export(bench: &Bench) -> Result<Vec<Line>> {
    let (history, expected) = (bench.binary(HISTORY)?, expected_checksum(HISTORY, CSV)?);
    let [ours, java, read] = race(
        bench.rounds(1, 3),
        [
            &|| export_csv(&history, &[], expected),
            &|| java_export(bench, &bench.java, expected),
            &|| bench.java.run(&[&"read", &HISTORY], HISTORY.rows),
        ],
    )?;
    let (single, salted) = (bench.binary(SINGLE)?, bench.binary(SALTED)?);
    let [single, one_job, salted] = race(
        bench.rounds(0, 3),
        [
            &|| export_csv(&single, &[], expected),
            &|| export_csv(&single, &["--jobs", "1"], expected),
            &|| export_csv(&salted, &[], expected),
        ],
    )?;
    Ok(vec![
        Line::faster("`hbpage export`", ours, ONE_SCAN, java)
            .must(2.0)
            .aim(2.5),
        Line::faster(
            "`hbpage export`",
            ours,
            "Java, a parallel read that writes nothing",
            read,
        ),
        Line::cost(
            "Its CPU time",
            Unit::Seconds,
            ours.cpu_seconds,
            ONE_SCAN,
            java.cpu_seconds,
        )
        .must(0.25)
        .aim(0.15),
        Line::alone("Its peak memory", Unit::Bytes, ours.peak_bytes).must(EXPORT_MEMORY),
        Line::faster("In one region", single, "with `--jobs 1`", one_job).must(1.0),
        Line::within("In 8 buckets", salted, "in 4 regions", ours),
    ])
}

pub fn formats(bench: &Bench) -> Result<Vec<Line>> {
    type Answer = fn(File) -> Result<u64>;
    let binary = bench.binary(HISTORY)?;
    let csv = expected_checksum(HISTORY, CSV)?;
    let formats: [(&str, Answer, u64); 6] = [
        (
            "tsv",
            checksum,
            expected_checksum(HISTORY, Text::Separated("\t"))?,
        ),
        (
            "jsonl",
            checksum,
            expected_checksum(HISTORY, Text::JsonLines)?,
        ),
        ("csv.gz", gzip_checksum, csv),
        ("csv.zst", |file| checksum(zstd::Decoder::new(file)?), csv),
        ("parquet", parquet_rows, HISTORY.rows),
        ("xlsx", xlsx_rows, 1 + HISTORY.rows),
    ];
    let rate = |sample: Sample| HISTORY.rows as f64 / sample.seconds;
    let [plain] = race(bench.rounds(0, 1), [&|| export_csv(&binary, &[], csv)])?;
    let line = |(extension, answer, expected)| {
        let sample = binary.export(&format!("export.{extension}"), &[], answer, expected)?;
        Ok(Line::rate(
            &format!("`.{extension}`"),
            rate(sample),
            "CSV",
            rate(plain),
        ))
    };
    formats.into_iter().map(line).collect()
}

pub fn gzip_checksum(file: File) -> Result<u64> {
    checksum(flate2::read::MultiGzDecoder::new(file))
}

pub fn parquet_rows(file: File) -> Result<u64> {
    Ok(SerializedFileReader::new(file)?
        .metadata()
        .file_metadata()
        .num_rows()
        .try_into()?)
}

fn xlsx_rows(file: File) -> Result<u64> {
    let mut archive = zip::ZipArchive::new(file)?;
    let mut sheet = BufReader::new(archive.by_name("xl/worksheets/sheet1.xml")?);
    let (mut rows, mut tag) = (0, Vec::new());
    while sheet.read_until(b'>', &mut tag)? > 0 {
        rows += u64::from(tag == b"</row>");
        tag.clear();
    }
    Ok(rows)
}

pub fn load(bench: &Bench) -> Result<Vec<Line>> {
    let shape = Shape {
        rows: 200_000,
        ..Shape::history("bench_load", 4, 4)
    };
    bench.java.ask(&[&"create", &shape])?;
    let (binary, library) = (bench.binary(shape)?, bench.library(shape)?);
    let (file, next_user) = (bench.scratch("load.csv"), Cell::new(0));
    // Each run loads a new user's history, so that reading it back proves that it was written.
    let run = |load: &dyn Fn(&Path) -> Result<Sample>| {
        let user = next_user.replace(next_user.get() + 1);
        write_csv(shape, user, &file)?;
        let sample = load(&file)?;
        library.of_user(user).check_history()?;
        Ok(sample)
    };
    let [ours, java] = race(
        bench.rounds(1, 3),
        [&|| run(&|file| binary.load(file)), &|| {
            run(&|file| {
                bench
                    .java
                    .run(&[&"load", &shape, &file.display()], shape.rows)
            })
        }],
    )?;
    bench.java.ask(&[&"drop", &shape])?;
    let (rows, peer) = (shape.rows as f64, "Java, `BufferedMutator`");
    Ok(vec![
        Line::rate(
            "`hbpage load`",
            rows / ours.seconds,
            peer,
            rows / java.seconds,
        )
        .must(1.0)
        .aim(1.5),
        Line::cost(
            "Its CPU time for 200,000 rows",
            Unit::Seconds,
            ours.cpu_seconds,
            peer,
            java.cpu_seconds,
        ),
        Line::alone("Its peak memory", Unit::Bytes, ours.peak_bytes),
    ])
}
