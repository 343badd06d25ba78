//! Values as people type them.

use super::*;

/// Each case is the typed text and either what it means or, after `!`, words of the refusal.
#[track_caller]
fn assert_parsed(attributes: &str, cases: &[(&str, &str)]) {
    let field = cell_field(attributes);
    for (typed, expected) in cases {
        match (field.parse(typed), expected.strip_prefix('!')) {
            (Ok(value), None) => assert_eq!(value.text(&field.codec.zone), *expected, "{typed}"),
            (Err(cause), Some(words)) => assert!(cause.contains(words), "{typed}: {cause}"),
            (outcome, _) => panic!("{typed} gave {outcome:?}, not {expected}"),
        }
    }
}

#[test]
fn dates() {
    let spellings = [
        "2024-03-05",
        " 2024/3/5 ",
        "2024.03.05",
        "20240305",
        "2024年3月5日",
        "5 March 2024",
        "05-MAR-2024",
        "Mar 5, 2024",
        "Tuesday, March 5th, 2024",
        "05.03.2024",
        "5. 3. 2024",
        "2024-03-05 00:00:00",
        "2024-03-05T00:00:00Z",
        "2024-Mar-05",
    ];
    assert_parsed("type='date'", &spellings.map(|typed| (typed, "2024-03-05")));
    assert_parsed(
        "type='date'",
        &[
            ("25/03/2024", "2024-03-25"),
            ("3/25/2024", "2024-03-25"),
            ("3/3/2024", "2024-03-03"),
            ("03/05/2024", "!2024-03-05 or 2024-05-03"),
            ("24-03-05", "!four-digit year"),
            ("2023-02-29", "!not a day"),
            ("2024-03-05 09:30", "!time of day"),
            ("2024-03", "!write it like"),
            ("45356", "!write it like"),
            ("", "!write it like"),
        ],
    );
    assert_parsed(
        "type='date', format='%m/%d/%Y'",
        &[("03/05/2024", "2024-03-05")],
    );
    assert_parsed(
        "type='date', format='%Y%m%d', subtract_from=1000000000",
        &[("20240305", "2024-03-05")],
    );
}

#[test]
fn timestamps() {
    let spellings = [
        "2024-03-05T21:30:00-05:00",
        "2024-03-05 21:30",
        "2024/3/5 9:30:00 PM",
        "20240305213000",
        "20240305T213000",
        "2024-03-06t02:30z",
        "2024-03-06 10:30:00 +0800",
        "2024-03-06 02:30 UTC",
        "Wed, 06 Mar 2024 02:30:00 GMT",
        "2024-03-06T10:30+08:00[Asia/Shanghai]",
        "1709692200000",
    ];
    let attributes = "type='timestamp', unit='ms'";
    assert_parsed(
        attributes,
        &spellings.map(|typed| (typed, "2024-03-05T21:30:00-05:00")),
    );
    assert_parsed(
        attributes,
        &[
            ("2024-03-05", "2024-03-05T00:00:00-05:00"),
            ("2024-03-05 12:00:00,5 am", "2024-03-05T00:00:00.500-05:00"),
            (
                "2024-03-05 00:00:00.0000001",
                "2024-03-05T00:00:00.000000100-05:00",
            ),
            ("202403052130", "2024-03-05T21:30:00-05:00"),
            ("2024", "!may be a year"),
            ("45356", "!may be a year"),
            ("20240230", "!may be a year"),
            ("1709692200", "!another unit"),
            ("-1", "1969-12-31T18:59:59.999-05:00"),
            ("1800-01-01T00:00Z", "1800-01-01T00:00:00Z"),
            ("2024-03-10 02:30", "!does not exist in America/New_York"),
            ("2024-11-03 01:30", "!happens twice"),
            ("2024-03-05 24:30", "!does not exist"),
            ("2024-03-05 09:30 CST", "!write it like"),
            ("9223372036854775807", "!check the unit"),
        ],
    );
    assert_parsed(
        "type='timestamp', format='%F %T'",
        &[("2024-11-03 01:30", "2024-11-03T01:30:00-04:00")],
    );
}

#[test]
fn a_day_is_told_from_an_instant() {
    let day = Some(jiff::civil::date(2024, 3, 5));
    let counted = key_field("type='timestamp', unit='s'");
    assert_eq!(counted.parse_day("2024-03-05"), day);
    assert_eq!(counted.parse_day("20240305"), day);
    assert_eq!(counted.parse_day("2024-03-05 00:00"), None);
    assert_eq!(counted.parse_day("50000101"), None);
    assert_eq!(
        key_field("type='timestamp', format='%m/%d/%Y'").parse_day("03/05/2024"),
        day
    );
    assert_eq!(
        key_field("type='timestamp', format='%Y%m%d%H'").parse_day("2024030500"),
        None
    );
}

#[test]
fn numbers() {
    assert_parsed(
        "type='int'",
        &[
            (" +007 ", "7"),
            ("\u{2212}7", "-7"),
            ("7.0", "7"),
            ("1,234", "1234"),
            ("1.234.567", "1234567"),
            ("12,34,567", "1234567"),
            ("-9 223 372 036 854 775 808", "-9223372036854775808"),
            ("9223372036854775808", "!64 bits"),
            ("1.000", "!could be 1000"),
            ("7.5", "!not a whole number"),
            ("12 34", "!not a whole number"),
            ("1.23457E+18", "!all the digits"),
        ],
    );
    assert_parsed(
        "type='decimal'",
        &[
            ("12.50", "12.50"),
            ("12,50", "12.50"),
            ("1.234", "1.234"),
            ("0,123", "0.123"),
            ("1,234.50", "1234.50"),
            ("-1.234,50", "-1234.50"),
            ("1'234.50", "1234.50"),
            ("1\u{202F}234,5", "1234.5"),
            (".5", "0.5"),
            ("-0.00", "0.00"),
            ("1.5E3", "1500"),
            ("15e-4", "0.0015"),
            ("0e2000000000", "0"),
            ("1,234", "!1234 or 1.234"),
            ("1,2,3", "!not a decimal"),
            ("$5", "!not a decimal"),
            (".", "!not a decimal"),
            ("1e1000", "!at most 1000 digits"),
            ("1e-2000000000", "!at most 1000 digits"),
        ],
    );
    assert_parsed(
        "type='float'",
        &[
            ("1,5", "1.5"),
            ("-Infinity", "-Infinity"),
            ("nan", "NaN"),
            ("1e999", "!too large"),
            ("1,500", "!could be"),
        ],
    );
    assert_parsed(
        "type='bool'",
        &[("TRUE", "true"), ("n", "false"), ("2", "!neither")],
    );
    assert_parsed(
        "type='bytes'",
        &[(r"\xff\x5C用", r"\xFF\x5C\xE7\x94\xA8"), (r"a\b", r"!\x5C")],
    );
}

#[test]
fn no_text_makes_a_parser_panic() {
    let pieces = [
        "2024",
        "03",
        "5",
        "20240305",
        "99999999999",
        "-",
        "/",
        ".",
        ",",
        ":",
        " ",
        "T",
        "+",
        "e",
        "Mar",
        "pm",
        "Z",
        "日",
        "\u{2212}",
        "\\x",
        "[",
        "]",
    ];
    let fields = Vec::from(crate::Kind::ALL.map(|kind| cell_field(&format!("type='{kind}'"))));
    let mut rng = fastrand::Rng::with_seed(3);
    let mut accepted = 0;
    for _ in 0..10_000 {
        let typed: String = (0..rng.usize(..9))
            .map(|_| pieces[rng.usize(..pieces.len())])
            .collect();
        for field in &fields {
            if let Ok(value) = field.parse(&typed) {
                accepted += usize::from(field.kind().is_time());
                assert_eq!(field.parse(&value.to_string()), Ok(value), "{typed}");
            }
        }
    }
    assert!(accepted > 50);
}

#[test]
fn times_as_east_asia_and_java_spell_them() {
    #[rustfmt::skip]
    assert_parsed("type='timestamp'", &[
        ("2024/3/1 下午 3:15", "2024-03-01T15:15:00-05:00"),
        ("2024/3/1 上午12:05:09", "2024-03-01T00:05:09-05:00"),
        ("2024/3/1 午後0:15", "2024-03-01T12:15:00-05:00"),
        ("2024. 3. 1. 오후 3:15", "2024-03-01T15:15:00-05:00"),
        ("2024年3月1日 8时15分30秒", "2024-03-01T08:15:30-05:00"),
        ("2024年3月1日晚上8点", "2024-03-01T20:00:00-05:00"),
        ("2024年3月1日 8時15分", "2024-03-01T08:15:00-05:00"),
        ("2024/3/1 上午 15:15", "!does not exist"),
        ("2024/3/1 晚上12点", "!does not exist"),
        ("Fri Mar 01 08:15:00 UTC 2024", "2024-03-01T03:15:00-05:00"),
        ("Fri Mar 01 08:15:00 GMT+08:00 2024", "2024-02-29T19:15:00-05:00"),
        ("Fri Mar  1 08:15:00 2024", "2024-03-01T08:15:00-05:00"),
        ("Fri Mar 01 08:15:00 CST 2024", "!names its zone `CST`"),
        ("2024-03-01 08:15 IST", "!names its zone `IST`"),
        ("2024-03", "!a whole month"),
    ]);
    let days = [("19787", "2024-03-05"), ("45356", "!a spreadsheet's day")];
    assert_parsed("type='date', unit='d'", &days);
}
