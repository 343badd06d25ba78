//! `load` from end to end. The library's own tests cover the spellings of a file.

use std::fmt::Write;

use crate::support::{Scratch, assert_has, field};

on_both_stores!(
    the_later_record_wins_across_batches,
    a_bad_record_ends_the_load_after_those_before_it
);

const KEY_AND_TEXT: &str =
    "key = '{k}'\n[fields]\nk.type = 'text'\nv = { type = 'text', column = 'd:v' }";

/// Each round is a batch or more, and deletes the cell that the next one writes.
fn the_later_record_wins_across_batches(dir: &Scratch) {
    dir.layout("t", KEY_AND_TEXT);
    let mut csv = String::from("k,v\n");
    for round in ["early", "", "middle", "", "last"] {
        (0..4_200).for_each(|n| writeln!(csv, "{n},{round}").unwrap());
    }
    dir.write("a.csv", csv);
    let said = dir.sh("hbpage load t.toml a.csv --jobs 2").stderr;
    assert_has(
        &said,
        &[
            "16,800 records replaced",
            "line 4202 replaced line 2",
            "loaded 4,200 rows",
        ],
    );
    assert_eq!(dir.count("t.toml --eq v=last"), 4_200);
}

fn a_bad_record_ends_the_load_after_those_before_it(dir: &Scratch) {
    dir.layout("t", KEY_AND_TEXT);
    dir.write("a.csv", "k,v\na,1\nb,\"two\nlines\"\nc,3,4\nd,5\n");
    let said = dir.sh_fails(2, "hbpage load t.toml a.csv");
    assert_has(
        &said,
        &[
            "a.csv, line 5",
            "loaded the 2 records before it",
            "--skip-bad",
        ],
    );
    assert_eq!(field([&dir.page("t.toml")], "k"), "a b");
}

#[test]
fn a_wrong_header_makes_no_table() {
    let dir = Scratch::new();
    dir.write(
        "a.csv",
        "user,date,game,status,amout\nu1,2024-03-05,2,paid,1\n",
    );
    let said = dir.sh_fails(2, "hbpage load layouts/orders.toml a.csv");
    assert_has(
        &said,
        &[
            "a.csv, line 1",
            "`amout`",
            "did you mean `amount`",
            "--ignore-extra",
        ],
    );
    assert_eq!(dir.sh("hbpage tables").stdout, "");
    let said = dir
        .sh("hbpage load layouts/orders.toml a.csv --ignore-extra")
        .stderr;
    assert_has(
        &said,
        &[
            "no column for `amount`, `note`",
            "1 row into the new table order_his",
        ],
    );
}

#[test]
fn skipped_records_are_kept_and_load_once_mended() {
    let dir = Scratch::new();
    dir.example_layout("orders");
    let gbk_for_user = b"\xd3\xc3\xbb\xa7";
    let rows = [
        &b"user;date;game;status\r\n"[..],
        gbk_for_user,
        b";01/02/2024;1;a\r\nu;2024-01-03;1;b\r\nu;2024-01-04;1\r\n",
    ];
    dir.write("a.csv", rows.concat());
    assert_has(
        &dir.sh_fails(2, "hbpage load orders.toml a.csv"),
        &["line 2", "--encoding"],
    );

    let load = "hbpage load orders.toml --encoding gbk --skip-bad bad.csv";
    let said = dir.sh_fails(2, &format!("{load} a.csv"));
    assert_has(
        &said,
        &[
            "line 2: field `date`",
            "line 4",
            "loaded 1 row",
            "refused 2 records, now kept in bad.csv",
        ],
    );
    let kept = dir.read("bad.csv");
    assert_eq!(
        kept,
        "\u{feff}user;date;game;status\n用户;01/02/2024;1;a\nu;2024-01-04;1\n"
    );
    assert_has(
        &dir.sh_fails(2, &format!("{load} bad.csv")),
        &["bad.csv exists"],
    );
    assert_eq!(dir.read("bad.csv"), kept);

    dir.write(
        "mended.csv",
        kept.replace("01/02/2024", "2024-02-01")
            .replace("04;1", "04;1;c"),
    );
    dir.sh(&format!("rm bad.csv; {load} mended.csv"));
    assert_eq!(field([&dir.page("orders.toml")], "user"), "u u 用户");
    assert!(!dir.path("bad.csv").exists());
}

#[test]
fn a_load_that_cannot_keep_its_bad_records_fails() {
    let dir = Scratch::new();
    dir.layout("t", KEY_AND_TEXT);
    let line = "(echo k,v; yes a,b,c) | hbpage load t.toml - --skip-bad >(head -1 > /dev/null)";
    assert_has(&dir.sh_fails(1, line), &["cannot write /dev/fd/"]);
}

#[test]
fn every_text_export_loads_back() {
    let dir = Scratch::new();
    dir.layout("t", KEY_AND_TEXT);
    let values = [
        "",
        " padded\u{a0}",
        "a,b;c|d\te",
        "\"q\"",
        "cr\rlf\ncrlf\r\n",
        "\u{feff}x",
        "null",
        "k",
        "{",
        "用户",
    ];
    let mut records = String::from("{\"k\":\"none\"}\n");
    for value in values {
        writeln!(
            records,
            "{}",
            serde_json::json!({"k": format!("{value}."), "v": value})
        )
        .unwrap();
    }
    dir.load("t", records);
    let rows = dir.page("t.toml")["rows"].take();
    assert_eq!(rows.as_array().unwrap().len(), values.len() + 1);
    for (number, file) in ["a.csv", "a.tsv", "a.jsonl", "a.csv.gz", "a.jsonl.zst"]
        .iter()
        .enumerate()
    {
        dir.sh(&format!(
            "hbpage export t.toml --select _written,v,k,_key --out {file}"
        ));
        dir.sh(&format!(
            "hbpage load t.toml {file} --table copy{number} --regions 2"
        ));
        assert_eq!(
            dir.page(&format!("t.toml --table copy{number}"))["rows"],
            rows,
            "{file}"
        );
    }
    for file in ["a.csv.gz", "a.jsonl.zst"] {
        let said = dir.sh_fails(
            1,
            &format!("head -c 90 {file} > cut.{file}; hbpage load t.toml cut.{file}"),
        );
        assert_has(&said, &["cannot read cut.a."]);
    }
}

#[test]
fn an_endless_record_is_refused_at_the_limit() {
    let dir = Scratch::new();
    dir.layout("t", KEY_AND_TEXT);
    for opening in ["k,v\\na,\"", "\\n{\"k\":\""] {
        let line = format!(
            "(printf '{opening}'; yes x | tr -d '\\n') | hbpage load t.toml - --skip-bad bad"
        );
        assert_has(
            &dir.sh_fails(2, &line),
            &["standard input, line 2", "16 MiB"],
        );
    }
}
