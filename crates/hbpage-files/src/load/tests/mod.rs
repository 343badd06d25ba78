//! Files as people save them, and records of serde types.

use std::io::Cursor;

use hbpage_engine::write::MAX_RECORD;
use hbpage_model::raw::RowWrite;
use hbpage_model::{Interface, Layout};

use super::{DecimalMark, Input, Options, records};

mod dialects;

const LAYOUT: &str = "
table = 't'
key = '{user_id}/{day}'
[fields]
user_id = { type = 'text' }
day = { type = 'date', format = '%Y%m%d' }
amount = { type = 'decimal', column = 'd:amount' }
note = { type = 'text', column = 'd:note' }";
const HEADER: &str = "user_id,day,amount,note\n";

/// Each record as `key amount note`, with `-` for null, or as its line and fault.
fn read_with(bytes: impl Into<Vec<u8>>, options: &Options) -> Result<Vec<String>, String> {
    let show = |write: RowWrite| {
        let cell = |name: &str| {
            let cell = write
                .cells
                .iter()
                .find(|(column, _)| column.qualifier == name);
            String::from_utf8(cell.and_then(|cell| cell.1.clone()).unwrap_or("-".into())).unwrap()
        };
        format!(
            "{} {} {}",
            String::from_utf8_lossy(&write.key),
            cell("amount"),
            cell("note")
        )
    };
    let (input, mut shown) = (Input::reader("f", Cursor::new(bytes.into())), Vec::new());
    let read = records::read(input, &Layout::parse(LAYOUT).unwrap(), options, |record| {
        let bad = |fault| with_flags(&format!("line {}: {fault}", record.line));
        shown.push(record.write.map_or_else(bad, show));
        Ok(())
    });
    read.map(|_| shown)
        .map_err(|error| error.with_flags().to_string())
}

fn with_flags(message: &str) -> String {
    Interface::CommandLine.word(message)
}

fn read(bytes: impl Into<Vec<u8>>) -> Vec<String> {
    read_with(bytes, &Options::new()).unwrap()
}

#[test]
fn every_spelling_of_a_file_gives_the_same_rows() {
    let clean = format!("{HEADER}u1,2024-03-05,12.50,用户\nu2,2024-03-06,,\n");
    let rows = ["u1/20240305 12.50 用户", "u2/20240306 - -"];
    for spelling in [
        clean.clone(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', " | "),
        clean.replace(',', "\u{a0}, "),
        clean.replace('\n', ",\n"),
        clean.replace('\n', ",remark\n"),
        clean.replace('\n', "\n\n  \n,,,\n\"\",\"\",\"\",\"\"\n"),
        clean.replace("user_id,day", "User ID, \"DAY\" "),
        clean.replace("u2", &format!("\u{feff}{HEADER}u2")),
        clean.replace("2024-03-05", "2024/3/5").replace("2024-03-06", "6 Mar 2024"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        format!("\n\"March, 2024\" 5\" report,,,\nMade by,me\n\n{clean}"),
        "_key,note,_written,amount,day,user_id,_error\nx,用户,y,12.50,2024-03-05,u1,\n,,,\"\",2024-03-06,u2,".into(),
        "\u{feff} {\"user_id\":\"u1\",\"day\":\"2024-03-05\",\"amount\":12.50,\"note\":\"\\u7528户\"}\r\n\r\n\
         {\"Day\":\"2024-03-06\",\"userId\":\"u2\",\"note\":null,\"_key\":\"x\",\"_error\":null}"
            .into(),
    ] {
        assert_eq!(read(spelling.as_str()), rows, "{spelling:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(utf16), rows);
    let gbk = encoding_rs::GBK.encode(&clean).0;
    assert_eq!(
        read_with(gbk, &Options::new().encoding("GBK")).unwrap(),
        rows
    );
}

#[test]
fn a_quoted_cell_is_literal_and_a_bare_one_is_trimmed() {
    for (cell, note) in [
        ("", "-"),
        ("  ", "-"),
        ("\"\"", ""),
        (" a b ", "a b"),
        (" \" a b \" ", " a b "),
        ("5\" disk", "5\" disk"),
        ("\"a,\"\"b\"\"\r\nc\r\"", "a,\"b\"\r\nc\r"),
        ("NULL", "NULL"),
    ] {
        assert_eq!(
            read(format!("{HEADER}u,2024-03-05,1,{cell}\r\n")),
            [format!("u/20240305 1 {note}")]
        );
    }
}

#[test]
fn a_bad_record_names_its_line_and_cause() {
    let csv = |record: &[u8]| {
        [
            HEADER.as_bytes(),
            b"u,2024-03-05,1,\"a\r\nb\"\r\n\r\n",
            record,
        ]
        .concat()
    };
    let jsonl = |members: &str| {
        format!("\n\n\n\n{{\"user_id\":\"u\",\"day\":\"2024-03-05\"{members}}}").into_bytes()
    };
    for (input, cause) in [
        (csv(b"u,01/02/2024,1,"), "field `day`"),
        (csv(b"u,2024-03-05,\"1,234\","), "field `amount`"),
        (csv(b",2024-03-05,1,"), "field `user_id`"),
        (csv(b"u,2024-03-05,1"), "before `note`"),
        (csv(b"u,2024-03-05,1,a,b"), "cell 5"),
        (
            csv(b"u,2024-03-05,1,\"a\nu,2024-03-06,1,b\n"),
            "field `note`: its opening quote is never closed",
        ),
        (
            csv(b"u,2024-03-05,1,\"a\"b"),
            "field `note`: text follows its closing quote",
        ),
        (csv(b"u,2024-03-05,1,\xd3\xc3"), "--encoding"),
        (jsonl(",\"nite\":1"), "did you mean `note`"),
        (jsonl(",\"note\":1,\"Note\":2"), "given twice"),
        (jsonl(",\"note\":[1]"), "array or object"),
        (jsonl(",\"_error\":\"x\""), "`_error`"),
        (jsonl(","), "not a JSON object"),
    ] {
        let fault = read(input).pop().unwrap();
        assert!(
            fault.starts_with("line 5: ") && fault.contains(cause),
            "{cause}: {fault}"
        );
    }
    let not_gbk = read_with(csv(b"u,2024-03-05,1,\xff"), &Options::new().encoding("gbk")).unwrap();
    assert!(not_gbk[1].contains("not valid GBK"));
}

#[test]
fn a_file_that_cannot_be_read_without_guessing_is_refused_whole() {
    for (input, cause) in [
        ("u,2024-03-05,1,a\n", "has no header"),
        (
            "title\nuser_id,days,note\n",
            "line 2: the header lacks `day`",
        ),
        ("# dump\n{\"user_id\": \"u\"}", "line 2: this is JSON"),
        ("user_id,day,Day\n", "`day` twice"),
        ("user_id,day,colour\n", "--ignore-extra"),
        (
            "u,2024-03-05\nuser_id,day\n",
            "line 1: this record stands above the header",
        ),
        ("[\n  {\"user_id\": \"u\"}\n]", "jq"),
        ("{\n  \"user_id\": \"u\"\n}", "jq"),
    ] {
        let fault = read_with(input, &Options::new()).unwrap_err();
        assert!(fault.contains(cause), "{cause}: {fault}");
    }
    assert!(
        read_with("", &Options::new().encoding("klingon"))
            .unwrap_err()
            .contains("gbk")
    );
    assert!(read("").is_empty() && read(HEADER).is_empty());
}

#[test]
fn what_is_passed_over_or_assumed_brings_a_warning() {
    let warnings = |text: &'static str, ignore_extra| {
        let (input, options) = (
            Input::reader("f", text.as_bytes()),
            Options::new().ignore_extra(ignore_extra),
        );
        let sound = |record: records::Record<'_>| {
            record.write.map(drop).map_err(hbpage_model::Error::request)
        };
        records::read(input, &Layout::parse(LAYOUT).unwrap(), &options, sound)
            .unwrap()
            .join("; ")
    };
    let object = r#"{"user_id":"u","day":"2024-03-05","amount":1,"note":null,"tags":[1]}"#;
    for text in [object, "user_id,day,amount,note,tags\n"] {
        assert_eq!(
            warnings(text, false),
            "passed over what the layout has no field for: `tags`"
        );
        assert_eq!(warnings(text, true), "");
    }
    assert_eq!(
        warnings("March\nuser_id,day,note\n", false),
        "passed over the text above the header on line 2"
    );
    assert_eq!(warnings("\n", false), "f is empty");
}

#[test]
fn records_are_whole_wherever_a_read_ends() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut csv, mut rows) = (String::from(HEADER), Vec::new());
    while csv.len() < 1_500_000 {
        let pieces = ["\"", "\r\n", ",", "户", "\"\"\"\"", "\r"];
        let note: String = (0..random.usize(..400))
            .filter_map(|_| random.choice(pieces))
            .collect();
        csv += &format!("u,2024-03-05,1,\"{}\"\r\n", note.replace('"', "\"\""));
        rows.push(format!("u/20240305 1 {note}"));
    }
    rows.push(format!("line {}: ", csv.matches('\n').count() + 1));
    let mut found = read(csv + "bad");
    found
        .last_mut()
        .unwrap()
        .truncate(rows.last().unwrap().len());
    assert!(found == rows);
}

#[test]
fn a_record_may_reach_the_limit_but_not_pass_it() {
    let lead = "u,2024-03-05,1,";
    let file = |length: usize| format!("{HEADER}{lead}{}\n", "x".repeat(length - lead.len()));
    assert!(read(file(MAX_RECORD))[0].starts_with("u/20240305 1 xxx"));
    let fault = read_with(file(MAX_RECORD + 1), &Options::new()).unwrap_err();
    assert!(fault.contains("line 2") && fault.contains("16 MiB"));
}

fn amounts(typed: &[&str], options: &Options) -> Vec<String> {
    let record = |amount: &&str| format!("u,2024-03-05,\"{amount}\",\n");
    let file = HEADER.to_owned() + &typed.iter().map(record).collect::<String>();
    let rows = read_with(file, options).unwrap();
    let amount = |row: &String| {
        row.replace("u/20240305 ", "")
            .trim_end_matches(" -")
            .to_owned()
    };
    rows.iter().map(amount).collect()
}

#[test]
fn a_point_among_decimal_commas_is_not_guessed_at() {
    for typed in [["12,50", "1.234"], ["-1.234", "1.000,5"]] {
        let read = amounts(&typed, &Options::new());
        assert!(read[1].contains("--decimal-mark comma"), "{read:?}");
    }
    let plain = ["1.234", "1,234.5", "1,234,567", "0.125"];
    assert_eq!(
        amounts(&plain, &Options::new()),
        ["1.234", "1234.5", "1234567", "0.125"]
    );
}

#[test]
fn a_declared_decimal_mark_settles_every_number() {
    let comma = Options::new().decimal_mark(DecimalMark::Comma);
    let typed = ["12,50", "1.234", "1,125", "-1.234.567,5", "1 234,5", "7"];
    assert_eq!(
        amounts(&typed, &comma),
        ["12.50", "1234", "1.125", "-1234567.5", "1234.5", "7"]
    );
    for typed in ["12.5", "0.125", "1,234.5", "1,2,3"] {
        let read = amounts(&[typed], &comma);
        assert!(
            read[0].contains("not a number with a decimal comma"),
            "{read:?}"
        );
    }
    let point = Options::new().decimal_mark(DecimalMark::Point);
    assert_eq!(amounts(&["1,234", "1.234"], &point), ["1234", "1.234"]);
}

#[test]
fn records_encoded_out_of_turn_are_judged_in_turn() {
    let mut typed = vec!["7"; 20_000];
    (typed[9_000], typed[9_001], typed[12_000], typed[19_000]) = ("1,5", "1.234", "2,5", "5.678");
    let read = amounts(&typed, &Options::new());
    assert_eq!([&read[9_000], &read[12_000]], ["1.5", "2.5"]);
    for at in [9_001, 19_000] {
        let fault = format!(
            "line {}: field `amount`: `{}` and an earlier `1,5`",
            at + 2,
            typed[at]
        );
        assert!(read[at].starts_with(&fault), "{}", read[at]);
    }
    assert_eq!(read.iter().filter(|amount| *amount == "7").count(), 19_996);
}

#[test]
fn a_diff_is_refused() {
    let fault = read_with(
        format!("_change,{HEADER}"),
        &Options::new().ignore_extra(true),
    );
    assert!(fault.unwrap_err().contains("it is a diff"));
    let object = r#"{"_change":"removed","user_id":"u","day":"2024-03-05"}"#;
    assert!(read(object)[0].contains("it is a diff"));
}
