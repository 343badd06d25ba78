//! `hbpage diff`. The library's tests hold its rows against exports.

use crate::export::read_back;
use crate::support::{Scratch, assert_has};

const OLD: &str = "id,n,note\n1,1,same\n2,2,before\n3,3,gone\n";
const NEW: &str = "id,n,note\n1,1,same\n2,2,after\n4,4,new\n";
const CHANGES: &str = "_change,id,n,note\nchanged,2,2,after\nremoved,3,3,gone\nadded,4,4,new\n";

/// Writes `t.toml` for the new table, and gives the name of the old.
fn two_tables(dir: &Scratch) -> String {
    let fields = "key = '{id}'\n[fields]\nid = { type = 'int', width = 2 }
        n = { type = 'int', column = 'd:n' }\nnote = { type = 'text', column = 'd:note' }";
    dir.layout("t", fields);
    dir.load("t", NEW);
    let old = dir.table("old");
    dir.write("old.csv", OLD);
    dir.ok(&["load", "t.toml", "old.csv", "--table", &old]);
    old
}

fn it_writes_what_differs_and_counts_it(dir: &Scratch) {
    let diff = format!("hbpage diff t.toml --old-table {}", two_tables(dir));
    let said = dir.sh(&format!("{diff} --out d.csv")).stderr;
    assert_has(&said, &["1 added, 1 changed, 1 removed", "d.csv"]);
    assert_eq!(dir.read("d.csv"), CHANGES);
    assert_has(
        &dir.sh_fails(2, &format!("{diff} --out d.csv")),
        &["--force"],
    );
    assert_has(&dir.sh_fails(2, "hbpage load t.toml d.csv"), &["_change"]);

    let printed = |flags: &str| dir.sh(&format!("{diff} --out - {flags}; echo $?")).stdout;
    assert_eq!(printed("--exit-code"), format!("{CHANGES}3\n"));
    assert_eq!(
        printed("--exit-code --where 'id < 3' --select n"),
        "_change,n\n0\n"
    );
    // The row is still there, but no longer matches.
    assert_eq!(
        printed("--eq note=before --select id"),
        "_change,id\nremoved,2\n0\n"
    );
}

on_both_stores!(it_writes_what_differs_and_counts_it);

#[test]
#[ignore = "needs Python's readers"]
fn every_format_starts_with_the_change() {
    let dir = Scratch::new();
    two_tables(&dir);
    dir.ok(&["load", "t.toml", "old.csv", "--store", "old.db"]);
    let written = |name: &str| {
        dir.ok(&["diff", "t.toml", "--old-store", "old.db", "--out", name]);
        read_back(&dir, name)
    };
    assert_eq!(written("d.csv.gz"), CHANGES);
    assert_has(
        &written("d.jsonl.zst"),
        &[r#"{"_change":"changed","id":2,"n":2,"note":"after"}"#],
    );
    assert_has(
        &written("d.parquet"),
        &["_change:string|id:int64", "'removed'|3|3|'gone'"],
    );
    assert_has(&written("d.xlsx"), &["s:'_change'|s:'id'", "s:'added'|n:4"]);
    dir.sh("hbpage diff t.toml --old-store old.db --partition-by n --format csv --out parts");
    assert_eq!(
        dir.read("parts/n=3/rows.csv"),
        "_change,id,note\nremoved,3,gone\n"
    );
}

#[test]
fn what_it_leaves_out_is_refused_by_name() {
    let dir = Scratch::new();
    two_tables(&dir);
    for flag in ["--sort n", "--budget 1s", "--max-lag 1s", "--resume"] {
        let line = format!("hbpage diff t.toml --old-table old --out d.csv {flag}");
        assert_has(&dir.sh_fails(2, &line), &[flag.split(' ').next().unwrap()]);
    }
    assert_has(
        &dir.sh_fails(2, "hbpage diff t.toml --out d.csv"),
        &["--old-snapshot"],
    );
    let lost = "hbpage diff t.toml --old-table lost --out d.csv 2>&1; ls d.csv*; true";
    let output = dir.sh(lost);
    assert_has(&output.stdout, &["error: ", "lost"]);
    assert!(!output.stdout.contains("d.csv"), "{}", output.stdout);
    let remote = "hbpage diff t.toml --old-table old --out s3://lake/d.csv";
    assert_has(&dir.sh_fails(2, remote), &["local"]);
}
