//! What each format holds, as `load` and other programs read it.

use serde_json::json;

use super::{load_notes, read_back};
use crate::support::{Scratch, assert_has};

on_both_stores!(
    text_formats_load_back_to_the_same_rows,
    misfits_are_exported_and_counted
);

const KINDS: &str = r#"key = "{id}"
timezone = "Asia/Shanghai"
[fields]
id = { type = "bytes" }
note = { type = "text", column = "d:note" }
count = { type = "int", encoding = "java", column = "d:count" }
uid = { type = "int", json = "string", column = "d:uid" }
ratio = { type = "float", encoding = "java", column = "d:ratio" }
amount = { type = "decimal", column = "d:amount" }
paid = { type = "bool", column = "d:paid" }
day = { type = "date", format = "%Y-%m-%d", column = "d:day" }
at = { type = "timestamp", unit = "us", encoding = "java", column = "d:at" }"#;

/// Loads a usual row, a row of values at the edges, and a row of nulls.
fn load_kinds(dir: &Scratch) {
    dir.layout("kinds", KINDS);
    let rows = [
        json!({"id": "a", "note": "=1+1", "count": -7, "uid": 7, "ratio": 0.1, "amount": "12.50",
            "paid": true, "day": "2024-03-05", "at": "2024-03-05T10:20:30.123+08:00"}),
        json!({"id": r"b\x00\xFF\x5C用", "note": "007 用户\n\"", "count": 9007199254740993_i64,
            "ratio": "-Infinity", "amount": "-1234567890123456.789", "paid": false,
            "day": "1850-01-31", "at": "1969-12-31T23:59:59.999999Z"}),
        json!({"id": "c"}),
    ];
    dir.load("kinds", rows.map(|row| format!("{row}\n")).concat());
}

fn text_formats_load_back_to_the_same_rows(dir: &Scratch) {
    load_kinds(dir);
    let pieces = [
        "a", "null", "用", " ", "\u{3000}", "\u{FEFF}", "\"", "'", ",", ";", "|", "\t", "\r", "\n",
        "\\", "\0", "#", "=", "{",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    let rows = (0..500).map(|number| {
        let length = random.usize(..5);
        let note: String = (0..length)
            .map(|_| random.choice(pieces).unwrap())
            .collect();
        let id = hbpage::escape_bytes(format!("{note}{number}{note}").as_bytes());
        let ratio = f64::from_bits(random.u64(..));
        format!(
            "{}\n",
            json!({"id": id, "note": note, "ratio": ratio, "count": random.i64(..)})
        )
    });
    dir.load("kinds", rows.collect::<String>());
    let original = dir.page("kinds.toml --size 1000")["rows"].clone();
    assert_eq!(original.as_array().unwrap().len(), 503);
    for format in ["csv", "tsv", "jsonl", "csv.zst"] {
        let copy = format!(
            "kinds.toml --table {}",
            dir.table(&format.replace('.', "_"))
        );
        dir.sh(&format!("hbpage export kinds.toml --out out.{format}"));
        dir.sh(&format!("hbpage load {copy} out.{format}"));
        assert_eq!(
            dir.page(&format!("{copy} --size 1000"))["rows"],
            original,
            "{format}"
        );
    }
}

fn misfits_are_exported_and_counted(dir: &Scratch) {
    load_notes(dir, 30, 20_000, Some(25));
    for name in ["out.csv", "out.jsonl"] {
        let said = dir.ok(&["export", "notes.toml", "--out", name]).stderr;
        assert_has(
            &said,
            &[
                "warning: 1 row",
                "00025: field `count`",
                "30 rows",
                "1 misfit",
            ],
        );
        let text = dir.read(name);
        let misfits: Vec<_> = text
            .lines()
            .filter(|line| line.contains("field `count`"))
            .collect();
        assert!(matches!(misfits[..], [line] if line.contains("00025") && line.contains("0025x")));
        assert_has(&dir.fails(2, &["load", "notes.toml", name]), &["`_error`"]);
    }
    let csv = dir.read("out.csv");
    assert!(csv.starts_with("id,count,note,_key,_error\n"));
    assert_eq!(csv.lines().filter(|line| line.ends_with("x,,")).count(), 29);
    assert!(
        csv == dir
            .sh("hbpage export notes.toml --misfit-columns --out -")
            .stdout
    );
}

#[test]
fn only_csv_for_excel_is_altered() {
    let dir = Scratch::new();
    load_kinds(&dir);
    let export = "hbpage export kinds.toml --eq id=a --select note,count --out -";
    assert_eq!(dir.sh(export).stdout, "note,count\n=1+1,-7\n");
    let disarmed = dir.sh(&format!("{export} --for-excel")).stdout;
    assert_eq!(disarmed, "\u{FEFF}note,count\n\"'=1+1\",-7\n");
}

#[test]
#[ignore = "needs Python"]
fn pyarrow_reads_parquet_with_its_types() {
    let dir = Scratch::new();
    load_kinds(&dir);
    dir.sh("hbpage export kinds.toml --out out.parquet");
    let types = "id:binary|note:string|count:int64|uid:int64|ratio:double|\
        amount:decimal128(38, 18)|paid:bool|day:date32[day]|at:timestamp[us, tz=UTC]";
    assert_eq!(
        read_back(&dir, "out.parquet").lines().collect::<Vec<_>>(),
        [
            types,
            "b'a'|'=1+1'|-7|7|0.1|12.500000000000000000|True|2024-03-05|2024-03-05 02:20:30.123000+00:00",
            r#"b'b\x00\xff\\\xe7\x94\xa8'|'007 用户\n"'|9007199254740993|None|-inf|-1234567890123456.789000000000000000|False|1850-01-31|1969-12-31 23:59:59.999999+00:00"#,
            "b'c'|None|None|None|None|None|None|None|None",
        ]
    );
    dir.sh("hbpage export kinds.toml --compress zstd --out zstd.parquet");
    assert_eq!(
        read_back(&dir, "zstd.parquet"),
        read_back(&dir, "out.parquet")
    );
    let has_zstd_frame = |name| {
        let bytes = std::fs::read(dir.path(name)).unwrap();
        bytes.windows(4).any(|it| it == [0x28, 0xB5, 0x2F, 0xFD])
    };
    assert!(has_zstd_frame("zstd.parquet") && !has_zstd_frame("out.parquet"));
    dir.sh("hbpage export kinds.toml --eq id=z --format parquet --out - > none.parquet");
    assert_eq!(read_back(&dir, "none.parquet").trim_end(), types);
}

#[test]
#[ignore = "needs Python"]
fn openpyxl_finds_text_as_text_and_every_digit() {
    let dir = Scratch::new();
    load_kinds(&dir);
    dir.sh("hbpage export kinds.toml --out out.xlsx");
    assert_eq!(
        read_back(&dir, "out.xlsx").lines().collect::<Vec<_>>(),
        [
            "Rows",
            "s:'id'|s:'note'|s:'count'|s:'uid'|s:'ratio'|s:'amount'|s:'paid'|s:'day'|s:'at'",
            "s:'a'|s:'=1+1'|n:-7|s:'7'|n:0.1|n:12.5|b:True|d:2024-03-05 00:00:00|d:2024-03-05 10:20:30.123000",
            r#"s:'b\\x00\\xFF\\x5C\\xE7\\x94\\xA8'|s:'007 用户\n"'|s:'9007199254740993'|n:None|s:'-Infinity'|s:'-1234567890123456.789'|b:False|s:'1850-01-31'|s:'1970-01-01T07:59:59.999999+08:00'"#,
            "s:'c'|n:None|n:None|n:None|n:None|n:None|n:None|n:None|n:None",
        ]
    );
}

#[test]
#[ignore = "needs Python"]
fn parquet_and_xlsx_name_their_misfits() {
    let dir = Scratch::new();
    load_notes(&dir, 3, 5, Some(1));
    dir.sh("hbpage export notes.toml --out out.parquet");
    let rows = [
        "_key:string|_error:string\n0|0|'0000x'|None|None\n",
        "1|None|'0001x'|'00001'|'field `count`",
    ];
    assert_has(&read_back(&dir, "out.parquet"), &rows);
    dir.sh("hbpage export notes.toml --format xlsx --out - > out.xlsx");
    let rows = [
        "n:1|n:None|s:'0001x'\n",
        "Misfits\n",
        "n:3|s:'00001'|s:'field `count`",
    ];
    assert_has(&read_back(&dir, "out.xlsx"), &rows);
}

#[test]
#[ignore = "needs Python"]
fn compressed_files_of_many_frames_or_no_rows_hold_the_plain_text() {
    let dir = Scratch::new();
    load_notes(&dir, 50, 50_000, None);
    for (query, name) in [
        ("", "out.csv.gz"),
        ("", "out.jsonl.zst"),
        ("--eq id=99", "none.jsonl.gz"),
        ("--eq id=99", "none.jsonl.zst"),
    ] {
        let format = name.split('.').nth(1).unwrap();
        let plain = dir.sh(&format!(
            "hbpage export notes.toml {query} --format {format} --out -"
        ));
        dir.sh(&format!("hbpage export notes.toml {query} --out {name}"));
        assert!(read_back(&dir, name) == plain.stdout, "{name}");
    }
    dir.sh("hbpage export notes.toml --compress gzip --out - | cmp - out.csv.gz");
}
