//! Exports that take a snapshot of their own, and those that outlive one.

use std::process::Stdio;

use super::{ROWS, Taken};
use crate::support::wait_until;

const EXPORT: &str = "hbpage export orders.toml --out out.csv";

/// Starts the export, and kills it once it has saved some rows.
fn interrupt(taken: &Taken, flags: &str) {
    let line = taken.line(&format!("exec {EXPORT} --max-rate 20 {flags}"));
    let mut export = taken
        .dir
        .shell(&line)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("a checkpoint has rows", || {
        let saved = std::fs::read_to_string(taken.dir.path("out.csv.part.checkpoint"));
        saved.is_ok_and(|saved| !saved.contains("\"rows\":0,"))
    });
    export.kill().unwrap();
    export.wait().unwrap();
}

#[test]
#[ignore = "needs HBase"]
fn an_export_keeps_its_own_snapshot_until_it_is_whole() {
    let taken = Taken::new();
    let before = taken.sh("hbpage export orders.toml --out -");
    interrupt(&taken, "--take-snapshot");
    let kept = taken.sh("hbpage snapshot list | grep $T | grep hbpage-export-");
    assert_eq!(kept.split_whitespace().count(), 4, "it has no TTL: {kept}");
    taken.add_row();
    let listed = taken.listed("");
    taken.fails(2, &format!("{EXPORT} --take-snapshot"), &["--resume"]);
    assert_eq!(taken.listed(""), listed);
    taken.sh(&format!("{EXPORT} --take-snapshot --resume"));
    assert_eq!(taken.dir.read("out.csv"), before);
    assert_eq!(taken.listed(""), [&*taken.name]);
    assert_eq!(taken.sh("ls out*"), "out.csv\n");

    // Starting over takes a new one, and drops the old.
    interrupt(&taken, "--take-snapshot --force");
    taken.sh("hbpage delete orders.toml --eq user=u1 --yes");
    taken.sh(&format!("{EXPORT} --take-snapshot --force"));
    let lines = taken.dir.read("out.csv").lines().count() as u64;
    assert_eq!(lines, 1 + ROWS + 1 - ROWS / 4);
    for (flags, remedy) in [
        ("--out out.csv", "--force"),
        ("--out -", "to a file"),
        ("--out x.csv --snapshot $T", "--snapshot"),
        ("--out x.csv -D hbase.rootdir=/nowhere", "not HBase's root"),
    ] {
        let line = format!("hbpage export orders.toml --take-snapshot {flags}");
        taken.fails(2, &line, &[remedy]);
    }
    assert_eq!(taken.listed(""), [&*taken.name]);
    assert_eq!(taken.sh("ls | grep '^out\\|^x'"), "out.csv\n");
}

#[test]
#[ignore = "needs HBase"]
fn an_export_never_goes_on_in_another_snapshot() {
    let taken = Taken::new();
    interrupt(&taken, "--snapshot $T");
    taken.take_again();
    let resume = format!("{EXPORT} --resume");
    taken.fails(2, &format!("{resume} --snapshot $T"), &["another store"]);
    taken.fails(2, &format!("{resume} --take-snapshot"), &["--force"]);

    taken.sh("rm out.csv.*");
    interrupt(&taken, "--take-snapshot");
    taken.sh("hbpage snapshot drop $(cat out.csv.part.snapshot)");
    taken.fails(
        2,
        &format!("{resume} --take-snapshot"),
        &["is gone", "--force"],
    );
    assert_eq!(taken.listed(""), [&*taken.name]);
}
