//! `hbpage export --partition-by`.

use super::{load_notes, outputs, read_back};
use crate::support::{Scratch, assert_has, wait_until};

const EXPORT: &str = "hbpage export t.toml --out out";

fn load_events(dir: &Scratch, records: &str) {
    dir.layout(
        "t",
        "key = '{id}'\ntimezone = 'Asia/Shanghai'\n[fields]\nid = { type = 'int', width = 5 }
        at = { type = 'timestamp', column = 'd:at' }\ntag = { type = 'text', column = 'd:tag' }",
    );
    dir.load("t", format!("id,at,tag\n{records}"));
}

fn files(dir: &Scratch) -> String {
    dir.sh("cd out && find . -type f | cut -c 3- | LC_ALL=C sort")
        .stdout
}

fn rows_go_to_their_days_in_the_querys_order(dir: &Scratch) {
    let records =
        "1,2024-03-05T15:59:59Z,a\n2,2024-03-05T16:00:00Z,a\n3,2024-03-05T00:00:00Z,a\n4,,b\n";
    load_events(dir, records);
    let flags = "--partition-by at:day,tag --format csv --sort at";
    assert_has(&dir.sh(&format!("{EXPORT}/ {flags}")).stderr, &["4 rows"]);
    assert_eq!(
        files(dir),
        "at_day=2024-03-05/tag=a/rows.csv\nat_day=2024-03-06/tag=a/rows.csv\n\
         at_day=__HIVE_DEFAULT_PARTITION__/tag=b/rows.csv\n"
    );
    assert_eq!(
        dir.read("out/at_day=2024-03-05/tag=a/rows.csv"),
        "id,at\n3,2024-03-05T08:00:00+08:00\n1,2024-03-05T23:59:59+08:00\n"
    );
    assert_eq!(outputs(dir), ["out"]);
}

on_both_stores!(rows_go_to_their_days_in_the_querys_order);

#[test]
#[ignore = "needs Python's readers"]
fn odd_values_stay_inside_their_names_and_are_read_back() {
    let dir = Scratch::new();
    let tags = [
        "../../x",
        "a=b%41",
        "\"\"",
        "",
        "\"\u{1b}\n\"",
        "订单 *",
        "NULL",
    ];
    load_events(
        &dir,
        &String::from_iter((0..).zip(tags).map(|(id, tag)| format!("{id},,{tag}\n"))),
    );
    dir.sh(&format!(
        "{EXPORT} --partition-by tag --select id,tag --compress zstd"
    ));
    let names = [
        "%1B%0A",
        "%4EULL",
        "..%2F..%2Fx",
        "",
        "__HIVE_DEFAULT_PARTITION__",
        "a%3Db%2541",
        "订单 %2A",
    ];
    assert_eq!(
        files(&dir),
        String::from_iter(names.map(|name| format!("tag={name}/rows.parquet\n")))
    );
    dir.sh("mv out out.parquet");
    let read = read_back(&dir, "out.parquet");
    let mut rows = Vec::from_iter(read.lines().skip(1));
    rows.sort();
    assert_eq!(
        rows,
        [
            "0|'../../x'",
            "1|'a=b%41'",
            "2|''",
            "3|None",
            "4|'\\x1b\\n'",
            "5|'订单 *'",
            "6|'NULL'"
        ]
    );
}

#[test]
fn many_partitions_need_few_open_files() {
    let dir = Scratch::new();
    load_events(
        &dir,
        &String::from_iter((0..3000).map(|id| format!("{id},,t{}\n", id % 300))),
    );
    dir.sh(&format!(
        "ulimit -n 40; {EXPORT} --partition-by tag --select id,tag --format csv --compress gzip"
    ));
    assert_eq!(files(&dir).lines().count(), 300);
    let ids = String::from_iter((0..10).map(|nth| format!("{}\n", 7 + nth * 300)));
    assert_eq!(
        dir.sh("zcat out/tag=t7/rows.csv.gz").stdout,
        format!("id\n{ids}")
    );
}

#[test]
fn rows_past_the_memory_limit_and_one_misfit_leave_every_file_alike() {
    let dir = Scratch::new();
    load_notes(&dir, 30, 2_000_000, Some(29));
    let flags = "--partition-by _written:year --select id,count,note,_written --format csv";
    dir.sh(&format!("hbpage export notes.toml --out out {flags}"));
    let ids = dir
        .sh("cut -d, -f1 out/written_year=*/rows.csv | xargs")
        .stdout;
    assert_eq!(
        ids,
        format!(
            "id{}\n",
            String::from_iter((0..30).map(|id| format!(" {id}")))
        )
    );
    let flags = "--partition-by count --select id,count --format csv --force";
    assert_has(
        &dir.sh(&format!("hbpage export notes.toml --out out {flags}"))
            .stderr,
        &["1 misfit"],
    );
    assert_eq!(dir.read("out/count=0/rows.csv"), "id,_key,_error\n0,,\n");
    assert_has(
        &dir.read("out/count=__HIVE_DEFAULT_PARTITION__/rows.csv"),
        &["29,00029,", "many"],
    );
}

#[test]
fn the_directory_is_whole_or_as_it_was() {
    let dir = Scratch::new();
    let records = String::from_iter((0..100).map(|id| format!("{id},,a\n")));
    load_events(&dir, &format!("{records}100,,{}\n", "x".repeat(300)));
    let export = format!("{EXPORT} --partition-by tag");
    dir.sh(&format!("{export} --eq tag=a"));
    assert_has(&dir.sh_fails(2, &export), &["out exists", "--force"]);
    assert_has(
        &dir.sh_fails(2, &format!("{export} --force")),
        &["00100", "255 bytes"],
    );
    assert_eq!(outputs(&dir), ["out"]);

    let slow = format!("exec {export} --force --format csv --eq tag=a --max-rate 1");
    let mut slow = dir.shell(&slow).spawn().unwrap();
    wait_until("the export has begun", || dir.path("out.part/new").exists());
    assert_has(
        &dir.sh_fails(2, &format!("{export} --force")),
        &["another export"],
    );
    slow.kill().unwrap();
    slow.wait().unwrap();
    assert_eq!(files(&dir), "tag=a/rows.parquet\n");

    dir.sh(&format!("{export} --force --eq tag=none"));
    assert_eq!(
        (files(&dir).as_str(), outputs(&dir)),
        ("", vec!["out".to_owned()])
    );
    dir.write("out/mine.txt", "kept");
    assert_has(
        &dir.sh_fails(2, &format!("{export} --force")),
        &["mine.txt"],
    );
    assert_eq!(dir.read("out/mine.txt"), "kept");
}

#[test]
fn what_cannot_be_partitioned_is_refused() {
    let dir = Scratch::new();
    load_events(&dir, "1,,a\n");
    for (flags, said) in [
        ("--out out --partition-by tags", "use id, at, tag"),
        ("--out out --partition-by tag --select id", "`tag`"),
        ("--out out --partition-by tag --select tag", "no column"),
        ("--out out --partition-by tag,tag", "two columns"),
        (
            "--out out --partition-by tag:day",
            "only a date or timestamp",
        ),
        ("--out out --partition-by tag --resume", "--resume"),
        ("--out - --partition-by tag", "directory"),
        ("--out . --partition-by tag --force", "name a new directory"),
        ("--out t.toml --partition-by tag --force", "is a file"),
        ("--out s3://lake/orders --partition-by tag", "local"),
    ] {
        assert_has(
            &dir.sh_fails(2, &format!("hbpage export t.toml {flags}")),
            &[said],
        );
    }
    assert!(outputs(&dir).is_empty());
}
