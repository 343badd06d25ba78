//! Stored rows as values, JSON and users' types.

use serde_json::json;

use super::*;

fn json(row: &Row) -> serde_json::Value {
    serde_json::to_value(row).unwrap()
}

#[test]
fn a_row_serializes_in_the_layouts_order() {
    let order = row(
        &example("orders"),
        &[],
        "u1$979759694$2$paid",
        &[("amount", "12.50"), ("other", "x")],
    );
    assert_eq!(
        serde_json::to_string(&order).unwrap(),
        r#"{"user":"u1","date":"2024-03-06","game":"2","status":"paid","amount":"12.50","note":null}"#
    );
    let key = "u4292233704843331758070000000000000000007";
    let event = row(
        &example("events"),
        &[],
        key,
        &[("points", r"\x00 \x00\x00\x00\x00\x00\x01")],
    );
    assert_eq!(
        json(&event),
        json!({"user": "u42", "at": "2019-03-14T00:00:00Z", "uid": "7", "kind": null, "points": 9_007_199_254_740_993_i64})
    );
}

#[test]
fn the_key_and_the_write_time_can_be_selected() {
    let select = ["_written", "user", "_key", "user"];
    let order = row(
        &example("orders"),
        &select,
        "u1$979759694$2$paid",
        &[("a", ""), ("b", "")],
    );
    assert_eq!(
        json(&order),
        json!({"_written": "1970-01-01T08:00:02+08:00", "user": "u1", "_key": "u1$979759694$2$paid"})
    );
    assert_eq!(order.get("game"), Some(Value::Text("2".into())));
    assert_eq!(order.get("nothing"), None);

    for (name, words) in [
        ("phoen", "did you mean `phone`?"),
        ("digest", "select `_key`"),
        ("x", "phone, at, seconds"),
    ] {
        let error = Columns::new(&example("calls"), &[name.into()]).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn a_raw_row_shows_all_its_cells() {
    let raw = row(
        &Layout::raw("t").unwrap(),
        &[],
        r"\x00\xFF\x5C",
        &[("a", "1"), ("b", r"\x07")],
    );
    assert_eq!(
        json(&raw),
        json!({"_key": r"\x00\xFF\x5C", "cells": r"d:a=1 d:b=\x07"})
    );
}

#[test]
fn a_misfit_shows_what_could_be_read() {
    let order = row(&example("orders"), &[], "u1$97975969x$2", &[("note", "hi")]);
    assert_eq!(
        json(&order),
        json!({"user": "u1", "date": null, "game": null, "status": null, "amount": null, "note": "hi",
            "_key": "u1$97975969x$2", "_error": "the key has no `$` after `game`"})
    );
    let event = row(
        &example("events"),
        &[],
        &format!("u1{}", "0".repeat(38)),
        &[("kind", "a")],
    );
    assert_eq!(
        (event.get("user"), event.get("uid")),
        (Some(Value::Null), Some(Value::Int(0)))
    );
    assert!(event.error().unwrap().contains("1970 to 9999"));
}

#[test]
fn each_kind_of_misfit_is_named_even_if_its_field_is_not_selected() {
    #[rustfmt::skip]
    let cases = [
        ("{f}_{k}", "type='int'", "007_a", "has leading zeros"),
        ("{f}_{k}", "type='int', width=19", "9223372036854775808_a", "64 bits"),
        ("{f}_{k}", "type='int', width=3", "-07_a", "not 3 digits"),
        ("{f}_{k}", "type='int', width=3", "07", "too short for `f`"),
        ("{f}_{k}", "type='int', width=3", "0007_a", "no `_` after `f`"),
        ("{f}_{k}", "type='text'", r"\xFF_a", "not UTF-8"),
        ("{f}_{k}", "type='bool', encoding='java'", r"\x01_a", r"would be spelled `\xFF`"),
        ("{f}_{k}", "type='date', format='%Y%m%d'", "20230229_a", "not a time in the format"),
        ("{f}_{k}", "type='date', unit='s'", "1709614801_a", "not the start of a day"),
        ("{f}_{k}", "type='timestamp', format='%F %R'", "2024-03-10 02:30_a", "check the timezone"),
        ("{f}_{k}", "type='decimal', encoding='java'", r"\x80\x00\x00\x00\x01_a", "at most 1000 digits"),
        ("{f}_{k}", "buckets=4", "4_a", "none of the 4 buckets"),
        ("v1{f}_{k}", "type='text'", "v2a_a", "does not begin with `v1`"),
        ("{k}_{f}", "type='int', width=1", "a_123", "2 bytes too many"),
        (r"{f}\x00{k}", "type='text', encoding='phoenix'", "a", "null key columns"),
        ("{k}", "type='int', encoding='java', strict=false, column='d:n'", "a", "1, 2, 4 or 8 bytes"),
    ];
    for (template, attributes, key, cause) in cases {
        let layout = layout(
            template,
            &format!("f = {{ {attributes} }}\nk = {{ type = 'text' }}"),
        );
        let error = row(&layout, &["k"], key, &[("n", "abc")])
            .error()
            .expect(attributes);
        assert!(error.contains(cause), "{attributes}: {error}");
    }
}

#[test]
fn many_columns_are_all_found() {
    let names: Vec<_> = (0..40).map(|n| n.to_string()).collect();
    let fields: String = names
        .iter()
        .map(|n| format!("f{n} = {{ type = 'int', column = 'd:{n}' }}\n"))
        .collect();
    let cells: Vec<_> = names.iter().map(|n| (&n[..], &n[..])).collect();
    let wide = row(
        &layout("{k}", &(fields + "k = { type = 'int' }")),
        &[],
        "40",
        &cells,
    );
    assert_eq!(wide.values(), (0..=40).map(Value::Int).collect::<Vec<_>>());
}

#[test]
fn a_row_fills_a_users_type() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Status {
        Paid,
    }
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Order {
        date: jiff::civil::Date,
        status: Status,
        amount: f64,
        note: Option<String>,
        _key: Vec<u8>,
    }
    let (orders, key) = (example("orders"), "u1$979759694$2$paid");
    let select = ["user", "date", "status", "amount", "note", "_key"];
    let order = |cell| row(&orders, &select, key, &[cell]).deserialize::<Order>();
    let expected = Order {
        date: jiff::civil::date(2024, 3, 6),
        status: Status::Paid,
        amount: 12.5,
        note: None,
        _key: key.into(),
    };
    assert_eq!(order(("amount", "12.50")).unwrap(), expected);
    for cell in [("note", "no amount"), ("amount", "x")] {
        let message = order(cell).unwrap_err().to_string();
        assert!(
            message.contains(key) && message.contains("field `amount`"),
            "{message}"
        );
    }
}

#[test]
fn no_bytes_make_decoding_panic() {
    let mut rng = fastrand::Rng::with_seed(4);
    let typed = [
        ("user", "u1"),
        ("at", "2024-03-05"),
        ("id", "-7"),
        ("amount", "1.5"),
        ("rate", "2"),
    ];
    let layout = example("salted");
    let (write, columns) = (
        encode(&layout, &typed).unwrap(),
        Columns::new(&layout, &[]).unwrap(),
    );
    let mut misfits = 0;
    for _ in 0..3000 {
        let mut write = write.clone();
        let cells = write
            .cells
            .iter_mut()
            .filter_map(|(_, value)| value.as_mut());
        for bytes in cells.chain([&mut write.key]) {
            let at = rng.usize(..bytes.len());
            match rng.u8(..6) {
                0 => bytes[at] = rng.u8(..),
                1 => bytes.truncate(at + 1),
                _ => {}
            }
        }
        let row = Row::new(stored(&write), columns.clone());
        assert_eq!(json(&row).get("_error").is_some(), row.error().is_some());
        misfits += usize::from(row.error().is_some());
    }
    assert!((500..2500).contains(&misfits), "{misfits}");
}
