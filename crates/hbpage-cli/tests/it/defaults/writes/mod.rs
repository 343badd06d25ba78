//! A write changes what it was told to, and says so only if it did.

mod guarded;
mod update;

use std::fmt::Write;

use hbpage_testbed::{Cell, Cluster, Delete, Proxy};

use crate::support::{Scratch, assert_has, through};

on_both_stores!(
    a_field_that_a_record_does_not_mention_keeps_its_cell,
    a_record_without_its_value_does_not_empty_a_cell,
    a_layout_without_a_value_does_not_empty_cells,
    a_mistyped_family_changes_nothing,
    a_padded_key_makes_no_second_row,
    a_load_finds_a_key_in_another_spelling,
    a_padded_cell_gains_no_zeros,
    cells_that_a_deletion_by_key_leaves_are_named,
    a_row_that_the_layout_does_not_see_is_named,
    a_record_older_than_the_stored_cell_is_named,
    a_cell_in_the_future_is_named_under_cells,
);

const FIELDS: &str = "key = '{k}'\n[fields]\nk.type = 'text'\n\
    v = { type = 'text', column = 'd:v' }\nn = { type = 'int', column = 'd:n' }";
const STAMPED: &str = "key = '{k}'\ncells = 'd:v'\n[fields]\nk.type = 'text'\n\
    v = { type = 'text', from = 'value' }\nat = { type = 'int', from = 'timestamp' }";
const HOUR: i64 = 3_600_000;

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The rows of `t.toml` as CSV, without the header and with a space between them.
fn rows(dir: &Scratch) -> String {
    let csv = dir.sh("hbpage export t.toml --out -").stdout;
    Vec::from_iter(csv.lines().skip(1)).join(" ")
}

/// All that a line prints, and then its exit code.
fn outcome(dir: &Scratch, line: &str) -> String {
    dir.sh(&format!("{line} 2>&1; echo exit $?")).stdout
}

/// The name of the table of `t.toml`.
fn table(dir: &Scratch) -> String {
    dir.read("t.toml").split('"').nth(1).unwrap().into()
}

fn a_field_that_a_record_does_not_mention_keeps_its_cell(dir: &Scratch) {
    dir.layout("t", FIELDS);
    dir.load("t", "k,v,n\na,old,1\nb,old,2\nc,old,3\nd,old,4\n");
    let said = dir.load("t", "k,n\na,10\nb,\nnew,\n");
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(rows(dir), "a,old,10 b,old, c,old,3 d,old,4 new,,");

    let objects = [
        r#"{"k":"c","v":null}"#,
        r#"{"k":"d","v":"x"}"#,
        r#"{"k":"d","n":5}"#,
        r#"{"k":"a"}"#,
    ];
    dir.load("t", objects.join("\n"));
    dir.sh("echo b | hbpage load t.toml - --columns k --set n=7");
    assert_eq!(rows(dir), "a,old,10 b,old,7 c,,3 d,x,5 new,,");

    dir.write("a.csv", "k,vv\na,lost\n");
    assert_has(
        &dir.sh_fails(2, "hbpage load t.toml a.csv"),
        &["`vv` is not a field"],
    );
    dir.write("a.csv", "k,n\na,11\n");
    dir.sh_fails(2, "hbpage load t.toml a.csv --replace --merge");
    assert_has(
        &dir.sh("hbpage load t.toml a.csv --replace").stderr,
        &["no column for `v`"],
    );
    assert_eq!(rows(dir), "a,,11 b,old,7 c,,3 d,x,5 new,,");
}

fn a_record_without_its_value_does_not_empty_a_cell(dir: &Scratch) {
    dir.layout("t", STAMPED);
    dir.load("t", "k,v,at\na,old,5\n");
    dir.write("a.csv", "k,at\na,6\n");
    assert_has(
        &dir.sh_fails(2, "hbpage load t.toml a.csv"),
        &["field `v`", "--replace"],
    );
    assert_eq!(rows(dir), "a,old,5");
    dir.sh("hbpage load t.toml a.csv --replace");
    assert_eq!(rows(dir), "a,\"\",6");
}

fn a_layout_without_a_value_does_not_empty_cells(dir: &Scratch) {
    dir.layout("t", STAMPED);
    dir.load("t", "k,v,at\na,old,5\n");
    dir.write("u.toml", dir.read("t.toml").split_once("\nv = ").unwrap().0);
    let copy = "hbpage export u.toml --out - | hbpage load u.toml -";
    assert_has(
        &dir.sh_fails(2, copy),
        &["no field for the value", "--replace"],
    );
    assert_eq!(rows(dir), "a,old,5");
    dir.sh(&format!("{copy} --replace"));
    assert!(rows(dir).starts_with("a,\"\","));
}

fn a_mistyped_family_changes_nothing(dir: &Scratch) {
    dir.layout("t", FIELDS);
    dir.load("t", "k,v,n\na,paid,7\n");
    dir.write("u.toml", dir.read("t.toml").replace("d:n", "x:n"));
    for line in [
        "printf 'k,v,n\\na,,1\\n' | hbpage load u.toml -",
        "hbpage update u.toml --all --set n=1 --unset v --yes",
        "hbpage delete u.toml --where 'n is null' --yes",
    ] {
        assert_has(&dir.sh_fails(2, line), &["family x"]);
        assert_eq!(rows(dir), "a,paid,7");
    }
}

fn a_padded_cell_gains_no_zeros(dir: &Scratch) {
    dir.layout("t", &FIELDS.replace("'int'", "'decimal'"));
    dir.load("t", "k,n\na,1.50\nb,1.50\n");
    let zeros = "0".repeat(17);
    dir.load(
        "t",
        format!("k,n\nc,3.0{zeros}\nb,2.5{zeros}\na,1.5{zeros}\n"),
    );
    assert_eq!(rows(dir), "a,,1.50 b,,2.5 c,,3");
}

fn cells_that_a_deletion_by_key_leaves_are_named(dir: &Scratch) {
    dir.layout("t", STAMPED);
    let raw = format!("--table {} --cells", table(dir));
    let cells =
        "ann,d,v,1,x\nann,p,name,1,Ann\nann,p,town,1,Ayr\nbob,d,v,1,x\ncy,d,v,1,y\ncy,d,w,1,y\n";
    dir.write(
        "a.csv",
        format!("key,family,qualifier,timestamp,value\n{cells}"),
    );
    dir.sh(&format!("hbpage load {raw} a.csv"));
    let left = ["does not read in 1 matching row", "`ann`", "exit 2"];
    for deleted in ["deleted 1 row", "deleted 0 rows"] {
        let said = outcome(dir, "hbpage delete t.toml --eq k=ann --yes");
        assert_has(&said, &[deleted, left[0], left[1], left[2]]);
    }
    dir.sh("hbpage delete t.toml --where \"k like '%ob'\" --yes");
    dir.sh("hbpage delete t.toml --eq k=cy --eq v=y --yes");
    assert_eq!((dir.count("t.toml"), dir.count(&raw)), (0, 3));
}

#[test]
fn a_failed_load_still_warns_of_rounded_ids() {
    let dir = Scratch::new();
    dir.layout("t", FIELDS);
    let objects = "{\"k\":\"9.90101E+17\"}\n{\"k\":\"b\",\"n\":\"x\"}\n";
    for records in ["k,n\n9.90101E+17,1\nb,x\n", objects] {
        dir.write("input", records);
        let said = dir.sh_fails(2, "hbpage load t.toml input");
        assert_has(&said, &["field `n`", "may have rounded"]);
    }
    assert_eq!(rows(&dir), "9.90101E+17,,1");
}

#[test]
fn the_index_of_a_data_frame_can_be_passed_over() {
    let dir = Scratch::new();
    dir.layout("t", FIELDS);
    dir.write("a.csv", ",k,v\n0,a,x\n1,b,y\n");
    assert_has(
        &dir.sh_fails(2, "hbpage load t.toml a.csv"),
        &["--ignore-extra"],
    );
    dir.sh("hbpage load t.toml a.csv --ignore-extra");
    assert_eq!(rows(&dir), "a,x, b,y,");
}

fn a_padded_key_makes_no_second_row(dir: &Scratch) {
    dir.layout(
        "t",
        &FIELDS.replace("k.type = 'text'", "k.type = 'decimal'"),
    );
    dir.load("t", "k,n\n12.5,1\n");
    dir.write("a.csv", "k,n\n12.500000000000000000,2\n");
    assert_has(
        &dir.sh_fails(2, "hbpage load t.toml a.csv"),
        &["line 2", "`scale = 18`"],
    );
    assert_eq!(rows(dir), "12.5,,1");
}

fn a_load_finds_a_key_in_another_spelling(dir: &Scratch) {
    let fields = FIELDS.replace("k.type = 'text'", "k.type = 'decimal'");
    dir.layout("t", &fields);
    dir.load("t", "k,n\n12.5,1\n7.0,1\n7.00,1\n");
    // Only the rows from before the load count, so that a table can be copied whole.
    dir.sh("printf 'k,n\\n12.50,2\\n3.0,2\\n3.00,2\\n7.00,2\\n' | hbpage load t.toml -");
    assert_eq!(rows(dir), "12.5,,2 3.0,,2 3.00,,2 7.0,,1 7.00,,2");
    dir.write("a.csv", "k,n\n12.500,3\n7,3\n8,3\n");
    let said = dir.sh_fails(2, "hbpage load t.toml a.csv");
    assert_has(&said, &["line 3", "`7.0` and `7.00`"]);
    assert_eq!(rows(dir), "12.5,,3 3.0,,2 3.00,,2 7.0,,1 7.00,,2");
}

#[test]
#[ignore = "needs HBase"]
fn a_load_of_cells_checks_their_families_first() {
    let dir = Scratch::on_hbase();
    dir.layout("t", FIELDS);
    dir.load("t", "k,v\na,old\n");
    let cells = "key,family,qualifier,timestamp,value\nb,d,v,1,new\nc,x,v,1,new\n";
    dir.write("a.csv", cells);
    let load = format!("hbpage load --table {} --cells a.csv", table(&dir));
    assert_has(&dir.sh_fails(2, &load), &["family x"]);
    assert_eq!(rows(&dir), "a,old,");
}

fn a_row_that_the_layout_does_not_see_is_named(dir: &Scratch) {
    let narrow = FIELDS.replace(
        "{k}'\n[fields]",
        "{user}/{k}'\n[fields]\nuser.type = 'text'",
    );
    dir.layout("t", &narrow);
    dir.write("wide.toml", dir.read("t.toml").replace("d:n", "a:n"));
    dir.load("wide", "user,k,v,n\nann,1,x,1\nann,2,,2\nbob,1,,3\n");
    let delete = "hbpage delete t.toml --eq user=ann";
    let unseen = ["kept 1 matching row", "`ann/2`"];
    assert_has(&dir.sh(delete).stderr, &unseen);
    let said = outcome(dir, &format!("{delete} --yes"));
    assert_has(&said, &["deleted 1 row", unseen[0], unseen[1], "exit 2"]);
    assert_eq!(dir.count("wide.toml"), 2);
    dir.sh(&format!("{delete} --eq v=x --yes"));
    dir.sh("hbpage delete wide.toml --eq user=ann --yes");
    assert_eq!(dir.count("wide.toml"), 1);
}

fn a_record_older_than_the_stored_cell_is_named(dir: &Scratch) {
    dir.layout("t", STAMPED);
    dir.load("t", "k,v,at\na,new,2000\nb,old,1000\n");
    dir.write("a.csv", "k,v,at\nb,new,2000\na,old,1000\n");
    let said = dir.sh_fails(1, "hbpage load t.toml a.csv");
    assert_has(
        &said,
        &["1 record", "a.csv, line 3", "`a`", "later than the record"],
    );
    assert_eq!(rows(dir), "a,new,2000 b,new,2000");

    // The family keeps one version.
    dir.write(
        "a.csv",
        "key,family,qualifier,timestamp,value\na,d,v,1500,old\nc,d,v,1,x\n",
    );
    let said = dir.sh_fails(
        1,
        &format!("hbpage load --table {} --cells a.csv", table(dir)),
    );
    assert_has(&said, &["1 record", "a.csv, line 2", "VERSIONS"]);
    assert_eq!(rows(dir), "a,new,2000 b,new,2000 c,x,1");
}

fn a_cell_in_the_future_is_named_under_cells(dir: &Scratch) {
    dir.layout("t", STAMPED);
    dir.load("t", format!("k,v,at\na,ahead,{}\nb,old,1\n", now() + HOUR));
    dir.write(
        "t.toml",
        dir.read("t.toml").split_once("\nat = ").unwrap().0,
    );
    dir.write("a.csv", "k,v\na,new\nb,new\n");
    let said = dir.sh_fails(1, "hbpage load t.toml a.csv");
    assert_has(&said, &["1 record", "a.csv, line 2", "in the future"]);
    assert_eq!(rows(dir), "a,ahead b,new");
}

#[test]
#[ignore = "needs HBase"]
fn writes_under_the_future_are_named_and_only_they_are_read_back() {
    let (dir, proxy) = (Scratch::on_hbase(), Proxy::around(&Cluster::shared()));
    dir.layout("t", FIELDS);
    let (java, later) = (dir.java(), now() + HOUR);
    java.create_split(&["d"], ["3", "6"]);
    let ahead = |key, column| Cell::new(key, column, "7").at(later);
    java.put(&[
        ahead("0005", "d:v"),
        ahead("4000", "d:n"),
        ahead("7000", "d:other"),
        ahead("z", "d:v"),
    ]);
    java.put(&[Cell::new("z", "d:a", "present")]);
    java.flush();
    java.delete(&[Delete::row("8999").at(later)]);
    let mut csv = String::from("k,v,n\n");
    (0..9000).for_each(|n| writeln!(csv, "{n:04},{},", "x".repeat(200)).unwrap());
    dir.write("a.csv", csv);

    let said = dir.sh_fails(
        1,
        &format!("hbpage load t.toml a.csv --jobs 1{}", through(&proxy)),
    );
    assert_has(
        &said,
        &[
            "3 records",
            "line 7: in the row `0005`, `d:v` is stamped in the future",
            "line 4002: in the row `4000`, `d:n`",
            "line 9001: in the row `8999`, `d:v` is hidden by a delete",
        ],
    );
    assert!(proxy.bytes_replied() < 9000 * 50 && proxy.calls("Scan") < 40);
    assert_eq!(dir.count("t.toml"), 9000);

    for change in [
        "update t.toml --set v=new",
        "update t.toml --unset v",
        "delete t.toml",
    ] {
        let said = dir.sh_fails(1, &format!("hbpage {change} --eq k=z --yes"));
        assert_has(&said, &["`z`", "in the future"]);
    }
    // The remedy that the message names.
    dir.sh(&format!(
        "hbpage delete --table {} --cells --eq key=0005 --eq timestamp={later} --yes",
        java.name()
    ));
    dir.load("t", "k,v\n0005,new\n");
    assert_eq!(dir.count("t.toml --eq v=new"), 1);
}

#[test]
#[ignore = "needs HBase"]
fn a_version_that_has_expired_or_was_deleted_is_named() {
    let dir = Scratch::on_hbase();
    let name = dir.table("ttl");
    dir.java().create(&["d TTL=3600 VERSIONS=5"]);
    let (expired, live) = (now() - 2 * HOUR, now() - 1000);
    dir.java().delete(&[Delete::version("c", "d:v").at(live)]);
    let records = format!("a,d,v,{expired},x\nb,d,v,{live},x\nc,d,v,{live},x\n");
    dir.write(
        "a.csv",
        format!("key,family,qualifier,timestamp,value\n{records}"),
    );
    let said = dir.sh_fails(1, &format!("hbpage load --table {name} --cells a.csv"));
    assert_has(
        &said,
        &["2 records", "a.csv, line 2", "TTL", "a.csv, line 4"],
    );
    assert_eq!(dir.java().keys(), [b"b"]);
}
