//! Tables as other programs leave them.

use super::*;

/// A hundred rows with the column `d:QUALIFIER`.
fn column(qualifier: &str, cell: impl Fn(i64) -> Vec<u8>) -> Vec<StoredRow> {
    let key = |n: i64| format!("u{}_{}", n % 7, MARCH_2024 + n * 1000);
    let rows = (0..100).map(|n| row(key(n).as_bytes(), qualifier.as_bytes(), &cell(n), 1));
    rows.collect()
}

fn keyed(key: impl Fn(i64) -> Vec<u8>) -> Vec<StoredRow> {
    (0..120).map(|n| row(&key(n), b"v", b"x", 1)).collect()
}

fn first_value(layout: &Layout, rows: &[StoredRow], field: &str) -> String {
    let rows = decode(layout, rows).unwrap();
    rows[0].get(field).unwrap().text(layout.timezone())
}

fn checked(attributes: &str, rows: &[StoredRow]) -> Report {
    let fields = format!("user = TEXT; at = {{ MS }}; v = {{ column = 'd:v', {attributes} }}");
    report(&inline("{user}_{at}", &fields), rows, &[]).unwrap()
}

#[track_caller]
fn assert_says(said: impl ToString, words: &str) {
    let said = said.to_string();
    assert!(said.contains(words), "{words} is not in:\n{said}");
}

#[test]
fn times_in_utc_stay_right_in_another_zone() {
    let in_shanghai =
        |draft: &Draft| Layout::parse(&format!("timezone = 'Asia/Shanghai'\n{draft}"));
    for cell in [
        "2013-01-01T10:00:00Z",
        "2013-01-01T10:00:00.000Z",
        "2013-01-01 05:00:00-05:00",
    ] {
        let rows = column("v", |_| cell.into());
        let layout = in_shanghai(&draft("t", &rows).unwrap()).unwrap();
        assert_eq!(
            first_value(&layout, &rows, "v"),
            "2013-01-01T18:00:00+08:00"
        );
        assert!(report(&layout, &rows, &[]).unwrap().is_ok());
    }
    for time in [
        "2013-01-01T10:00:SSZ",
        "2013-01-01T10:00:SS.123456Z",
        "20130101T1000SSZ",
    ] {
        let second = |n: i64| time.replace("SS", &format!("{:02}", n % 60));
        let rows = keyed(|n| format!("u{n}/{}", second(n)).into());
        let text = draft("t", &rows).unwrap().to_string();
        let moved = text.replace(r#"timezone = "UTC""#, "timezone = '+08:00'");
        let report = report(&moved.parse().unwrap(), &rows, &[]).unwrap();
        assert_says(report.problems.concat(), "`at` ignores the offset");
    }
    let rows = keyed(|n| format!("u{n}/2013-01-01T18:00:{:02}.000+0800", n % 60).into());
    let layout = draft("t", &rows).unwrap().layout;
    assert_eq!(first_value(&layout, &rows, "at"), "2013-01-01T10:00:00Z");
}

#[test]
fn text_among_binary_values_is_a_problem() {
    let among = |text: &'static str, width: usize| {
        column("v", move |n| match n % 10 {
            0 => text.into(),
            _ => n.to_be_bytes()[8 - width..].into(),
        })
    };
    let int = "type = 'int', encoding = 'java'";
    let narrow = &format!("{int}, width = 4");
    for (attributes, rows) in [
        (int, among("12.5", 8)),
        (&format!("{int}, strict = false"), among(r"\N", 8)),
        (narrow, among("null", 4)),
        (narrow, column("v", |n| (1000 + n).to_string().into())),
        (
            "type = 'bool', encoding = 'java', strict = false",
            column("v", |n| (n % 2).to_string().into()),
        ),
    ] {
        assert_says(checked(attributes, &rows).problems.concat(), "has text in");
    }
    assert!(checked(narrow, &among("1234", 4)).is_ok());
}

#[test]
fn doubtful_values_are_not_drafted_as_certain() {
    let bytes = draft("t", &column("v", |n| vec![n as u8])).unwrap();
    assert!(!bytes.to_string().contains("null ="), "{bytes}");
    let time = |n| {
        if n == 5 {
            "0000-00-00 00:00:00"
        } else {
            "2024-03-01 08:15:00"
        }
    };
    let times = draft("t", &column("v", |n| time(n).into())).unwrap();
    assert_says(times, "UNSURE: most cells look like times");

    let user = |n: i64| ["ann", "bo", "ann_lee"][n as usize % 3];
    let rows = keyed(|n| format!("{}_{}_x{n}", MARCH_2024 + n * 977, user(n)).into());
    let split = draft("t", &rows).unwrap();
    assert_says(&split, "UNSURE: some values hold the delimiter");
    let warnings = report(&split.layout, &rows, &[]).unwrap().warnings;
    assert_says(warnings.concat(), "holds the delimiter in 40 rows");
}

#[test]
fn an_id_that_mirrors_a_cell_is_no_bucket() {
    let phone = |n: i64| 13_800_000_000 + n % 40 * 7_654_321;
    let cells: [fn(i64) -> Vec<u8>; 2] = [
        |phone| phone.to_string().into(),
        |phone| phone.to_be_bytes().into(),
    ];
    for cell in cells {
        let rows = Vec::from_iter((0..200).map(|n| {
            let reversed: String = phone(n).to_string().chars().rev().collect();
            let key = format!(
                "{reversed}_{}_NO{n:05}",
                i64::MAX - MARCH_2024 - n * 977_001
            );
            row(key.as_bytes(), b"phone", &cell(phone(n)), 1)
        }));
        let draft = draft("t", &rows).unwrap();
        assert!(
            draft.layout.buckets().is_none() && draft.misfits == 0,
            "{draft}"
        );
        assert_eq!(first_value(&draft.layout, &rows, "part1"), "13800000000");
    }
}

#[test]
fn cells_get_their_types_despite_nulls() {
    let assert_drafted = |name: &str, null: &str, cell: fn(i64) -> Vec<u8>, attributes: &str| {
        let rows = column(name, |n| if n % 25 == 24 { null.into() } else { cell(n) });
        let draft = draft("t", &rows).unwrap();
        assert_says(&draft, &format!("{{ {attributes}, column"));
        let rows = decode(&draft.layout, &rows).unwrap();
        let nulls = rows.iter().filter(|row| row.get(name) == Some(Value::Null));
        assert_eq!((nulls.count(), draft.misfits), (4, 0), "{draft}");
    };
    assert_drafted(
        "v",
        "NA",
        |n| (n - 9).to_string().into(),
        r#"type = "int", null = ["NA"]"#,
    );
    assert_drafted(
        "v",
        r"\N",
        |n| format!("{n}.5").into(),
        r#"type = "decimal", null = ['\N']"#,
    );
    assert_drafted(
        "v",
        r"\N",
        |_| "word".into(),
        r#"type = "text", null = ['\N']"#,
    );
    assert_drafted(
        "v",
        "",
        |n| (MARCH_2024 + n).to_string().into(),
        r#"type = "timestamp", unit = "ms""#,
    );
    assert_drafted(
        "v",
        "",
        |n| (n as f64 + 0.5).to_be_bytes().into(),
        r#"type = "float", encoding = "java""#,
    );
    assert_drafted(
        "v",
        "",
        |n| n.to_be_bytes()[4..].into(),
        r#"type = "int", encoding = "java", width = 4"#,
    );
    let days = r#"type = "date", unit = "d", encoding = "java", width = 4"#;
    assert_drafted(
        "pay_date",
        "",
        |n| (19_787 + n as i32).to_be_bytes().into(),
        days,
    );
}

#[test]
fn a_draft_says_what_else_a_column_may_be() {
    let drafted = |name: &str, cell: fn(i64) -> Vec<u8>| draft("t", &column(name, cell)).unwrap();
    let countries = drafted("v", |n| ["NA", "CN"][n as usize % 2].into());
    assert_says(countries, r#"{ type = "text", column"#);
    let stray = drafted("v", |n| {
        if n == 5 {
            "late".into()
        } else {
            n.to_string().into()
        }
    });
    assert_says(stray, "UNSURE: most cells are numbers, but not `late`");
    let cities = drafted("v", |n| {
        encoding_rs::GBK
            .encode(["北京", "哈尔滨"][n as usize % 2])
            .0
            .into()
    });
    assert_says(&cities, r#"charset = "gbk""#);
    assert_says(&cities, "If `北京` makes no sense");
    let json = drafted("v", |n| format!(r#"{{"serverId":{n}}}"#).into());
    assert_says(
        json,
        r#"{ type = "int", column = "d:v", pointer = "/serverId" }"#,
    );
    assert!(drafted("a*", |_| "x".into()).layout.warnings().is_empty());

    let counters = drafted("v", |n| {
        if n < 3 {
            "12".into()
        } else {
            n.to_be_bytes().into()
        }
    });
    assert_says(&counters, "they are misfits");
    assert_eq!(
        (counters.layout.key_template(), counters.misfits),
        ("{part1}_{at}", 3)
    );
}

#[test]
fn a_written_time_is_not_cut_at_its_punctuation() {
    for (shape, template) in [
        ("R_T", "{part1}_{part2}"),
        ("T_R", "{part1}_{part2}"),
        ("R:T", "{part1}:{part2}"),
        ("R-T", "{part1}-{part2}"),
    ] {
        let time = |n: i64| format!("3/{}/14 {}:{:02}", 10 + n % 9, 2 + n % 20, 5 + n % 50);
        let region = |n: i64| ["NORTH", "SOUTH", "EAST"][n as usize % 3];
        let rows = keyed(|n| shape.replace('T', &time(n)).replace('R', region(n)).into());
        let draft = draft("t", &rows).unwrap();
        assert_eq!(draft.layout.key_template(), template, "{draft}");
        let field = if shape.starts_with('T') {
            "part1"
        } else {
            "part2"
        };
        assert_eq!(first_value(&draft.layout, &rows, field), "3/10/14 2:05");
    }
}

#[test]
fn negative_buckets_are_drafted_and_named() {
    for (key, storage) in [
        ("{b}~{day}~{uid}", ""),
        ("{b}~{day}~{uid}", ", width = 2"),
        ("{b}{uid}~{day}", ", JAVA, width = 1"),
    ] {
        let fields = format!(
            "b = {{ hash = 'java-string', of = '{{uid}}', buckets = 10, sign = 'keep'{storage} }}; \
             day = {{ type = 'date', format = '%Y%m%d', subtract_from = 99999999 }}; \
             uid = {{ type = 'int', width = 19, json = 'string' }}"
        );
        let rows = sample(&inline(key, &fields), 40, 6);
        let draft = draft("t", &rows).unwrap();
        assert_says(&draft, r#"sign = "keep", buckets = 10"#);
        assert!(
            report(&draft.layout, &rows, &[]).unwrap().is_ok(),
            "{draft}"
        );

        let check = |old, new| report(&inline(key, &fields.replace(old, new)), &rows, &[]).unwrap();
        assert_says(check("'keep'", "'abs'"), r#"give `b` sign = "keep""#);
        assert_says(
            check("java-string", "java-bytes"),
            r#"agrees with hash = "java-string""#,
        );
    }
    let unknown = keyed(|n| format!("{}~u{}~{}", n * 5 % 7 - 3, n % 11, MARCH_2024 + n * n).into());
    assert_says(
        draft("t", &unknown).unwrap(),
        r#"{ buckets = 4, sign = "keep" }"#,
    );
}

#[test]
fn a_check_finds_cells_that_are_misread() {
    let counters = column("v", |n| match n {
        0..3 => ["7", "12", "1234"][n as usize].into(),
        _ => n.to_be_bytes().into(),
    });
    let loose = checked("type = 'int', JAVA, strict = false", &counters);
    assert_says(
        &loose.problems[0],
        "text in 3 rows: `7` is read as 55; without strict = false",
    );
    let strict = checked("type = 'int', JAVA", &counters);
    assert_eq!((strict.misfits, strict.problems.len()), (3, 1));

    let ints = column("v", |n| (n as i32).to_be_bytes().into());
    assert_says(
        checked("type = 'int', JAVA", &ints),
        "width = 4 would read it",
    );
    let unsaid = checked("type = 'int', JAVA, strict = false", &ints);
    assert_says(&unsaid.warnings[0], "writing changes the width to 8");
    assert!(unsaid.is_ok() && unsaid.warnings[0].ends_with("width = 4"));
    // 48 to 57 are also the digits.
    let bytes = column("v", |n| vec![n as u8]);
    for fine in [
        checked("type = 'int', JAVA, width = 4", &ints),
        checked("type = 'int', JAVA, width = 1", &bytes),
    ] {
        assert!(fine.is_ok() && fine.warnings.is_empty(), "{fine}");
    }

    let json = column("v", |n| format!(r#"{{"serverId":{n}}}"#).into());
    assert_says(
        checked("type = 'int', pointer = '/serverid'", &json),
        "check its `pointer`",
    );
    assert!(
        checked("type = 'int', pointer = '/serverId'", &json)
            .warnings
            .is_empty()
    );
}

#[test]
fn a_check_names_the_attribute_that_reads_a_misfit() {
    let holes = column("v", |n| if n == 9 { "NA".into() } else { "1".into() });
    assert_says(
        checked("type = 'int', null = ['-']", &holes),
        r#"null = ["-", "NA"]"#,
    );
    assert_says(
        checked("type = 'text'", &column("v", |_| b"\xB1\xB1".into())),
        "`charset`",
    );
    let ann_lee = keyed(|n| format!("ann_lee_{}", MARCH_2024 + n).into());
    assert_says(checked("type = 'text'", &ann_lee), "holds_delimiter = true");
    let other = keyed(|n| format!("ann_{n}").into());
    assert!(
        !checked("type = 'text'", &other)
            .to_string()
            .contains("holds_delimiter")
    );
}

#[test]
fn a_check_warns_of_wildcards_and_counts_unknown_columns() {
    let rows = Vec::from_iter((0..15).map(|n| row(b"k", format!("c{n}").as_bytes(), b"x", 1)));
    let layout = inline("{k}", "k = TEXT; v = { type = 'text', column = 'd:*' }");
    let report = report(&layout, &rows, &[]).unwrap();
    assert_says(&report, "literal name");
    assert_says(&report, "no field for 15 columns");
}

#[test]
fn many_named_columns_are_not_taken_for_data() {
    let names: Vec<_> = (0..120).map(|n| format!("measure{n}")).collect();
    let cell = |name| Cell {
        family: b"d",
        qualifier: String::as_bytes(name),
        timestamp: 1,
        value: b"1",
    };
    let wide =
        |n| StoredRow::from_cells(format!("k{n}").as_bytes(), names.iter().map(cell)).unwrap();
    let draft = draft("t", &Vec::from_iter((0..30).map(wide))).unwrap();
    assert_eq!(
        (draft.layout.cells_template(), draft.layout.fields().len()),
        (None, 121)
    );
}
