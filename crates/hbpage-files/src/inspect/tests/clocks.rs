//! What only the cells' timestamps tell.

use hbpage_model::layout::{Digest, Formula};

use super::*;

const TWITTER: i64 = 1_288_834_974_657;

/// Rows of a few days, each written `delay` after the time that `key` is given.
fn written(delay: i64, key: impl Fn(i64, i64) -> Vec<u8>) -> Vec<StoredRow> {
    let row = |nth: i64| {
        let at = MARCH_2024 + nth * 1_234_567;
        row(&key(nth, at), b"text", b"hello", at + delay)
    };
    let mut rows = Vec::from_iter((0..200).map(row));
    rows.sort_by(|a, b| a.key().cmp(b.key()));
    rows
}

fn id(nth: i64, at: i64, epoch: i64) -> i64 {
    (at - epoch) << 22 | (nth * 7919)
}

#[track_caller]
fn assert_first_time(rows: &[StoredRow], millis: i64) -> Draft {
    let draft = draft("t", rows).unwrap();
    let time = draft
        .layout
        .time_field()
        .unwrap_or_else(|| panic!("{draft}"));
    let decoded = decode(&draft.layout, rows).unwrap();
    let times = decoded
        .iter()
        .filter_map(|row| time::instant(&row.get(time.name())?));
    assert_eq!(
        times.min().map(|it| it.as_millisecond()),
        Some(millis),
        "{draft}"
    );
    let report = report(&draft.layout, rows, &[]).unwrap();
    assert!(report.is_ok(), "{report}\n{draft}");
    draft
}

#[test]
fn a_snowflake_id_is_told_from_nanoseconds() {
    let text = |nth: i64, id: i64| format!("room{}|{id}", nth % 3).into_bytes();
    let binary =
        |nth: i64, id: i64| [format!("room{}|", nth % 3).as_bytes(), &id.to_be_bytes()].concat();
    let padded = |nth: i64, id: i64| format!("room{}|{id:019}", nth % 3).into_bytes();
    let wider = |nth: i64, id: i64| format!("room{}|{id:020}", nth % 3).into_bytes();
    for epoch in [TWITTER, 1_577_808_000_000] {
        for spell in [text, binary, padded, wider] {
            for stored in [|id| id, |id| i64::MAX - id] {
                let rows = written(30, |nth, at| spell(nth, stored(id(nth, at, epoch))));
                let draft = assert_first_time(&rows, MARCH_2024);
                assert!(draft.to_string().contains("snowflake"), "{draft}");
            }
        }
    }
    let copy = |it: &StoredRow| row(it.key(), b"text", b"hello", MARCH_2024 + 90 * 86_400_000);
    let ids = written(0, |nth, at| text(nth, id(nth, at, TWITTER)));
    let copied = Vec::from_iter(ids.iter().map(copy));
    assert_first_time(&copied, MARCH_2024);
    let nanoseconds = written(30, |nth, at| text(nth, at * 1_000_000 + nth));
    assert!(
        assert_first_time(&nanoseconds, MARCH_2024)
            .layout
            .field("id")
            .is_none()
    );
}

#[test]
fn a_salt_takes_no_letter_from_the_text_before_a_count_of_periods() {
    let md5 = Formula::Take {
        digest: Digest::Md5,
        skip: 0,
        take: 2,
    };
    for is_hashed in [true, false] {
        let rows = written(0, |nth, at| {
            let period = (at / 900_000).to_be_bytes();
            let salt = if is_hashed {
                md5.hash(&period).unwrap() % 1000
            } else {
                i128::from(nth * 37 % 1999 - 999)
            };
            [
                &(salt as i32).to_be_bytes()[..],
                format!("loginshost{}", nth % 2).as_bytes(),
                &period,
            ]
            .concat()
        });
        let draft = assert_first_time(&rows, MARCH_2024);
        let first = &decode(&draft.layout, &rows).unwrap()[0];
        assert!(
            shown(first)
                .iter()
                .any(|text| text.starts_with("loginshost")),
            "{draft}"
        );
        assert_eq!(
            draft.layout.hashes().len(),
            usize::from(is_hashed),
            "{draft}"
        );
    }
}

#[test]
fn a_wrong_unit_fails_the_check() {
    let check = |rows: &[StoredRow], attributes: &str| {
        let fields = format!("room = TEXT; at = {{ type = 'timestamp', JAVA, {attributes} }}");
        report(&inline("{room}|{at}", &fields), rows, &[])
            .unwrap()
            .problems
            .join("\n")
    };
    let key = |number: i64| [&b"a|"[..], &number.to_be_bytes()].concat();
    let ids = written(30, |nth, at| key(id(nth, at, TWITTER)));
    assert!(check(&ids, "unit = 'ns'").contains("epoch = 1288834974657"));
    let periods = written(0, |_, at| key(at / 900_000));
    assert!(check(&periods, "unit = '10m'").contains(r#"unit = "15m""#));
    let copied = written(400 * 86_400_000, |_, at| key(at / 1000));
    assert!(check(&copied, "unit = 'ms'").contains(r#"unit = "s""#));
    assert_eq!(check(&copied, "unit = 's'"), "");
}

#[test]
fn bytes_that_may_be_a_number_stay_bytes() {
    let rows = [row(b"k\x87\xC7", b"order", b"\x08paid\xA0\x9C\x01", 1)];
    let draft = draft("t", &rows).unwrap();
    assert!(
        draft
            .layout
            .fields()
            .iter()
            .all(|field| field.kind() != Kind::Int),
        "{draft}"
    );
}
