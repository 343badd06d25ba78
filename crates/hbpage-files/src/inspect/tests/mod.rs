use fastrand::Rng;
use hbpage_model::layout::testing::{example, stored};
use hbpage_model::raw::Cell;
use hbpage_model::{Kind, Value};

use super::check::report;
use super::*;

mod clocks;
mod untidy;

const MARCH_2024: i64 = 1_709_251_200_000;

fn draft(table: &str, rows: &[StoredRow]) -> Result<Draft> {
    draft_with_versions(table, rows, &[])
}

/// Fields are filled by their names and types.
fn sample(layout: &Layout, users: i64, rows_each: i64) -> Vec<StoredRow> {
    let mut rng = Rng::with_seed(5);
    let mut rows = Vec::new();
    for (user, nth) in (1..=users).flat_map(|user| (0..rows_each).map(move |nth| (user, nth))) {
        let millis = MARCH_2024 + nth * 86_400_000 + rng.i64(0..86_400_000);
        let mut encode = |step: i64| {
            let at = jiff::Timestamp::from_millisecond(millis / step * step).unwrap();
            let value = |field: &hbpage_model::Field| match (field.name(), field.kind()) {
                ("phone", _) => Value::Text((13_800_000_000 + user * 7_654_321).to_string().into()),
                ("snake", _) => Value::Text(["a_b", "c", "d_e_f"][user as usize % 3].into()),
                ("user" | "agent" | "host", Kind::Text) => {
                    Value::Text(format!("user{user}").into())
                }
                ("user" | "device" | "account", _) => Value::Int(user),
                ("uid", _) => Value::Int(rng.i64(0..)),
                (_, Kind::Text) => {
                    Value::Text(["paid", "sent", "cancelled"][rng.usize(..3)].into())
                }
                (_, Kind::Int) => Value::Int(rng.i64(0..100)),
                (_, Kind::Float) => Value::Float(f64::from(rng.i32(-999..999)) / 8.0),
                (_, Kind::Decimal) => {
                    Value::Decimal(format!("{}e-2", rng.i16(..)).parse().unwrap())
                }
                (_, Kind::Bool) => Value::Bool(rng.bool()),
                (_, Kind::Date) => Value::Date(layout.timezone().to_datetime(at).date()),
                (_, Kind::Timestamp) => Value::Timestamp(at),
                (_, Kind::Bytes) => Value::Bytes(rng.u128(..).to_be_bytes().to_vec().into()),
            };
            layout.encode(&layout.fields().iter().map(value).collect::<Vec<_>>())
        };
        rows.push(stored(&encode(1).or_else(|_| encode(1000)).unwrap()));
    }
    rows.sort_by(|a, b| a.key().cmp(b.key()));
    rows
}

fn inline(key: &str, fields: &str) -> Layout {
    let fields = fields
        .replace("; ", "\n")
        .replace("TEXT", "{ type = 'text' }");
    let fields = fields
        .replace("MS", "type = 'timestamp', unit = 'ms'")
        .replace("JAVA", "encoding = 'java'");
    Layout::parse(&format!("table = 't'\nkey = '{key}'\n[fields]\n{fields}")).unwrap()
}

/// Each shown value as text, whatever its field's name and the layout's zone.
fn shown(row: &Row) -> Vec<String> {
    let wall = |value: &Value<'_>| match value {
        Value::Timestamp(at) => row
            .columns()
            .layout()
            .timezone()
            .to_datetime(*at)
            .to_string(),
        _ => value.to_string(),
    };
    let mut texts: Vec<_> = row.values().iter().map(wall).collect();
    texts.sort();
    texts
}

/// The draft shows the same values, and finds as many buckets and formulas.
#[track_caller]
fn assert_recovered(layout: &Layout, hashes: usize) -> Draft {
    let rows = sample(layout, 40, 6);
    let draft = draft("t", &rows).unwrap();
    for (drafted, original) in decode(&draft.layout, &rows)
        .unwrap()
        .iter()
        .zip(decode(layout, &rows).unwrap())
    {
        assert_eq!(
            (shown(drafted), drafted.error()),
            (shown(&original), None),
            "\n{draft}"
        );
    }
    let buckets = |layout: &Layout| layout.buckets().map(|buckets| buckets.prefixes.clone());
    assert_eq!(buckets(&draft.layout), buckets(layout), "\n{draft}");
    assert_eq!(draft.layout.hashes().len(), hashes, "\n{draft}");
    let has_time = layout.fields().iter().any(|field| field.kind().is_time());
    assert_eq!(draft.layout.time_field().is_some(), has_time, "\n{draft}");
    assert_eq!(report(&draft.layout, &rows, &[]).unwrap().wrong_prefixes, 0);
    draft
}

#[test]
fn the_example_layouts_are_recovered() {
    for (name, hashes) in [("events", 0), ("orders", 0), ("calls", 1), ("salted", 1)] {
        assert_recovered(&example(name), hashes);
    }
}

#[test]
fn other_key_shapes_are_recovered() {
    #[rustfmt::skip]
    let cases = [
        (0, "{at}:{user}", "user = TEXT; at = { MS }"),
        (0, "{user}::{at}::{kind}", "user = TEXT; at = { MS }; kind = TEXT"),
        (0, "{user}}}{at}\"\\x27", "user = TEXT; at = { MS }"),
        (0, "{user}|{kind}_{at}", "user = TEXT; kind = TEXT; at = { MS }"),
        (0, "{user}_{kind}", "user = TEXT; kind = TEXT"),
        (0, "{phone}", "phone = TEXT; at = { MS, JAVA, column = 'd:at' }"),
        (0, "{phone}{at}", "phone = TEXT; at = { MS }"),
        (0, "{day}_{user}_{at}", "user = TEXT; at = { MS }; day = { type = 'date', format = '%Y%m%d' }"),
        (0, "{user}_{day}_{n}", "user = TEXT; day = { type = 'date', format = '%Y%m%d', subtract_from = 99999999 }; n = { type = 'int', width = 3 }"),
        (0, "{user}_{at}", "user = TEXT; at = { type = 'timestamp', unit = 'ns' }"),
        (0, "{user}/{at}", "user = TEXT; at = { type = 'timestamp', format = '%FT%T%.3fZ' }"),
        (0, r"{user}\x00{kind}\x00{at}\x00{note}", "user = TEXT; kind = TEXT; at = { MS }; note = TEXT"),
        (0, "{user}{at}", "user = TEXT; at = { type = 'timestamp', unit = 's', JAVA, width = 4 }"),
        (0, "{user}{n}{at}", "user = TEXT; n = { type = 'int', JAVA, width = 4 }; at = { MS, JAVA }"),
        (0, "{user}{n}{at}{kind}", "user = { type = 'int', JAVA, width = 4 }; n = { type = 'int', JAVA, width = 4 }; at = { MS, JAVA }; kind = TEXT"),
        (0, "{uuid}{at}", "uuid = { type = 'bytes', width = 16 }; at = { MS, JAVA }"),
        (0, r"{user}\xFF{at}", "user = { type = 'text', encoding = 'phoenix', descending = true }; at = { type = 'timestamp', encoding = 'phoenix' }"),
        (1, "{b}{user}_{at}", "b = { hash = 'java-string', buckets = 10 }; user = TEXT; at = { MS }"),
        (1, "{b}-{user}-{at}", "b = { hash = 'java-string', of = '{user}-{at}', buckets = 16, sign = 'floor' }; user = TEXT; at = { MS }"),
        (1, "{b}{user}{at}", "b = { hash = 'value', of = '{at}', buckets = 9 }; user = { type = 'int', width = 5 }; at = { MS }"),
        (1, "{b}{user}{at}", "b = { hash = 'java-bytes', buckets = 256, JAVA, width = 1, sign = 'mask' }; user = { type = 'int', JAVA }; at = { MS, JAVA }"),
        (1, "{h}{user}{at}", "h = { hash = 'md5', of = '{user}', width = 8 }; user = TEXT; at = { MS, subtract_from = 'max' }"),
        (1, "{h}{at}", "h = { hash = 'md5', of = '{user}', type = 'bytes' }; user = { type = 'text', column = 'd:user' }; at = { MS, JAVA }"),
        (1, "{h}_{user}_{at}", "h = { hash = 'md5', of = '{user}', width = 4, case = 'upper' }; user = TEXT; at = { MS }"),
        (1, "{h}{user}_{at}", "h = { hash = 'md5', of = '{user}', skip = 8, width = 16 }; user = TEXT; at = { MS }"),
        (1, "{h}{user}{at}", "h = { hash = 'sha1', of = '{user}', type = 'bytes', width = 3 }; user = TEXT; at = { MS, JAVA }"),
        (1, "{b}_{user}_{at}", "b = { hash = 'md5', of = '{user}', take = 2, buckets = 1000, sign = 'keep' }; user = TEXT; at = { MS }"),
        (1, "{b}_{user}_{at}", "b = { hash = 'murmur3', seed = 42, of = '{user}', buckets = 16, sign = 'floor' }; user = TEXT; at = { MS }"),
        (1, "{h}_{user}_{at}", "h = { hash = 'murmur3', of = '{user}' }; user = TEXT; at = { MS }"),
        (1, "{h}{user}_{at}", "h = { hash = 'crc32', of = '{user}', width = 10 }; user = TEXT; at = { MS }"),
        (1, "{h}{user}{at}", "h = { hash = 'crc32', of = '{user}', JAVA, width = 4 }; user = TEXT; at = { MS, JAVA }"),
        (0, "{x}", "x = { type = 'float', encoding = 'ordered' }; n = { type = 'int', encoding = 'ordered', width = 2, column = 'd:n' }"),
        (1, "{b}{user}{at}", "b = { hash = 'java-bytes', buckets = 8, JAVA, width = 1 }; user = { type = 'text', encoding = 'ordered', descending = true }; at = { MS, encoding = 'ordered' }"),
        (0, "{b}|{user}|{at}", "b = { hash = 'value', of = '{n}', buckets = 12 }; n = { type = 'int' }; user = TEXT; at = { MS }"),
        (0, "{b}{user}|{at}", "b = { hash = 'value', of = '{n}', buckets = 8, JAVA, width = 1 }; n = { type = 'int' }; user = TEXT; at = { MS }"),
    ];
    for (hashes, key, fields) in cases {
        assert_recovered(&inline(key, fields), hashes);
    }
}

#[test]
fn an_id_that_holds_the_delimiter_stays_whole() {
    let layout = inline(
        "{snake}_{at}",
        "snake = { type = 'text', width = 5, pad = { left = '#' } }; at = { MS }",
    );
    let trimmed = |row: &StoredRow| {
        let start = row.key().iter().position(|&byte| byte != b'#').unwrap();
        StoredRow::from_cells(&row.key()[start..], row.cells()).unwrap()
    };
    let rows: Vec<_> = sample(&layout, 3, 20).iter().map(trimmed).collect();
    let draft = draft("t", &rows).unwrap();
    assert_eq!(
        (draft.layout.key_template(), draft.misfits),
        ("{part1}_{at}", 0),
        "{draft}"
    );
}

fn row(key: &[u8], qualifier: &[u8], value: &[u8], timestamp: i64) -> StoredRow {
    StoredRow::from_cells(
        key,
        [Cell {
            family: b"d",
            qualifier,
            timestamp,
            value,
        }],
    )
    .unwrap()
}

#[test]
fn a_few_odd_rows_are_reported_and_do_not_spoil_the_draft() {
    let mut rows = sample(&example("orders"), 20, 5);
    rows.insert(0, row(b"!schema\n", b"amount", b"v2", 1));
    let draft = draft("t", &rows).unwrap();
    assert_eq!(
        (draft.layout.key_template(), draft.misfits),
        ("{part1}${day}${part2}${part3}", 1)
    );
    assert!(
        draft
            .to_string()
            .contains(r"1 row undecoded, such as `!schema\x0A`"),
        "{draft}"
    );
    assert!(
        self::draft("t", &[])
            .unwrap_err()
            .message()
            .contains("empty")
    );
}

#[test]
fn write_times_give_the_zone() {
    let written = |minute: i64| {
        let at = jiff::Timestamp::from_millisecond(MARCH_2024 + minute * 61_000).unwrap();
        let wall = jiff::tz::Offset::constant(-5).to_datetime(at);
        row(
            format!("u1_{}", wall.strftime("%Y%m%d%H%M%S")).as_bytes(),
            b"a",
            b"x",
            at.as_millisecond() + 900,
        )
    };
    let draft = draft("t", &(0..50).map(written).collect::<Vec<_>>()).unwrap();
    assert!(
        draft.to_string().contains("timezone = \"-05:00\""),
        "{draft}"
    );
}

#[test]
fn any_rows_get_a_layout_that_decodes_them() {
    let pieces: [&[u8]; 14] = [
        b"a",
        b"7",
        b"_",
        b"|",
        b"\0",
        b"\xFF",
        b"\x80",
        b"'\"{",
        b"\\",
        b" ",
        b"\n",
        "用".as_bytes(),
        b"20240305",
        b"\0\0\0\x01",
    ];
    let mut rng = Rng::with_seed(6);
    for _ in 0..60 {
        let shape: Vec<_> = (0..rng.usize(1..7))
            .map(|_| (rng.usize(..14), rng.usize(1..4)))
            .collect();
        let mut bytes = || -> Vec<u8> {
            shape
                .iter()
                .flat_map(|&(first, choices)| pieces[(first + rng.usize(..choices)) % 14])
                .copied()
                .collect()
        };
        let rows: Vec<_> = (0..8)
            .map(|_| row(&bytes(), &bytes(), &bytes(), 1))
            .collect();
        let draft = draft("t", &rows).unwrap_or_else(|error| panic!("{error}: {rows:?}"));
        assert_eq!(draft.misfits, 0, "{draft}");
    }
}

#[test]
fn a_check_passes_the_layout_that_wrote_the_rows() {
    for name in ["events", "orders", "calls", "salted"] {
        let layout = example(name);
        let report = report(
            &layout,
            &sample(&layout, 5, 4),
            &["c", "d", "m", "p"].map(String::from),
        )
        .unwrap();
        assert_eq!(
            report.to_string(),
            format!("Sampled 20 rows of {}: all fit the layout.", layout.table())
        );
    }
}

#[test]
fn a_check_names_each_mistake() {
    let right = "b = { hash = 'java-string', of = '{user}{at}', buckets = 10, sign = 'mask' }; user = TEXT; at = { MS }; \
        uid = { type = 'int', column = 'd:uid', json = 'string' }; kind = { type = 'text', column = 'd:kind' }";
    let rows = sample(&inline("{b}{user}_{at}", right), 20, 5);
    for (old, new, is_ok, words) in [
        (
            "'mask'",
            "'abs'",
            false,
            "`b` is not what its formula gives",
        ),
        (
            "'mask'",
            "'floor'",
            false,
            r#"of = "{user:stored}{at:stored}", sign = "mask", buckets = 10"#,
        ),
        (
            "buckets = 10",
            "buckets = 9",
            false,
            "`9` is none of the 9 buckets",
        ),
        (
            "kind = { type = 'text'",
            "kind = { type = 'int'",
            false,
            "100 rows, such as `0user",
        ),
        ("d:", "e:", false, "the table has no family `e`"),
        ("d:", "e:", false, "queries skip 100 rows"),
        (
            "d:",
            "d:x",
            false,
            "no sampled row has any of the layout's columns",
        ),
        (", json = 'string'", "", true, r#"add json = "string""#),
        ("d:kind", "d:knid", true, "did you mean `d:kind`?"),
        (
            "d:kind",
            "d:other",
            true,
            "the layout has no field for d:kind",
        ),
    ] {
        let report = report(
            &inline("{b}{user}_{at}", &right.replace(old, new)),
            &rows,
            &["d".into()],
        )
        .unwrap();
        assert!(
            report.to_string().contains(words) && report.is_ok() == is_ok,
            "{new}: {report}"
        );
    }

    let text = "table = 't'\nkey = '{user}_{at}'\ntime = 'at'\n[fields]\nuser.type = 'text'\nat = { type = 'timestamp', unit = 'ms', encoding = 'java' }";
    let rows = sample(&text.parse().unwrap(), 2, 2);
    let report = report(&text.replace("'ms'", "'us'").parse().unwrap(), &rows, &[]).unwrap();
    assert!(report.warnings[0].contains("check its unit"), "{report}");
}
