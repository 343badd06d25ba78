//! hbpage and Apache's Java client, each reading what the other wrote.

use std::fmt::Write;

use hbpage_testbed::Cell;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, field};

/// Pages, numbered pages and the count all agree with `rows`, and loading `rows` gives Java's very bytes.
fn check(dir: &Scratch, layout: &str, rows: &[Value], of_u1_in_range: &[Value], range: &str) {
    let query = format!("{layout}.toml --eq user=u1 {range}");
    let rows_of = |pages: &[Value]| -> Vec<Value> {
        pages
            .iter()
            .flat_map(|page| page["rows"].as_array().unwrap().clone())
            .collect()
    };
    assert!(of_u1_in_range.len() > 30);
    assert_eq!(
        rows_of(&dir.walk(&format!("{layout}.toml --size 400"))),
        rows
    );
    assert_eq!(
        rows_of(&dir.walk(&format!("{query} --size 15"))),
        of_u1_in_range
    );
    assert!(
        rows_of(&dir.walk(&format!("{query} --reverse")))
            .iter()
            .rev()
            .eq(of_u1_in_range)
    );
    assert_eq!(
        rows_of(&[dir.page(&format!("{query} --size 15 --page 2"))]),
        of_u1_in_range[15..30]
    );
    assert_eq!(dir.count(&query), of_u1_in_range.len() as u64);

    let bytes = |cells: Vec<Cell>| -> Vec<_> {
        cells
            .into_iter()
            .map(|cell| (cell.row, cell.column, cell.value))
            .collect()
    };
    let by_java = bytes(dir.java().scan());
    dir.example_layout(layout);
    dir.load(
        layout,
        rows.iter()
            .map(|row| format!("{row}\n"))
            .collect::<String>(),
    );
    assert_eq!(bytes(dir.java().scan()), by_java);
}

#[test]
#[ignore = "needs HBase"]
fn events() {
    let dir = Scratch::on_hbase();
    dir.example_layout("events");
    dir.java().create_split(&["d"], ["u12", "u19223370327599"]);
    let events = dir.java().write_events(12, 80);
    let at = |event: &hbpage_testbed::Event| Timestamp::from_millisecond(event.at).unwrap();
    let row = |event: &hbpage_testbed::Event| {
        let time = format!("{:.3}", at(event)).replace(".000", "");
        json!({"user": event.user, "at": time, "uid": event.uid.to_string(), "kind": event.kind, "points": event.points})
    };
    let [from, to] =
        ["2024-03-01T00:10:00Z", "2024-03-01T01:00:00Z"].map(|time| time.parse().unwrap());
    let wanted = events
        .iter()
        .filter(|event| event.user == "u1" && (from..=to).contains(&at(event)));
    let (all, wanted): (Vec<_>, Vec<_>) =
        (events.iter().map(row).collect(), wanted.map(row).collect());
    check(
        &dir,
        "events",
        &all,
        &wanted,
        &format!("--from {from} --to {to}"),
    );
}

#[test]
#[ignore = "needs HBase"]
fn orders() {
    let dir = Scratch::on_hbase();
    dir.example_layout("orders");
    dir.java()
        .create_split(&["d"], ["u1$979759880", "u1$979759890$2", "u2"]);
    let orders = dir.java().write_orders(11, 90);
    let row = |order: &hbpage_testbed::Order| {
        json!({"user": order.user, "date": order.date, "game": order.game.to_string(),
               "status": order.status, "amount": order.amount, "note": order.note})
    };
    let in_range = |date: &str| ("2024-01-05"..="2024-01-25").contains(&date);
    let wanted = orders
        .iter()
        .filter(|order| order.user == "u1" && in_range(&order.date));
    let (all, wanted): (Vec<_>, Vec<_>) =
        (orders.iter().map(row).collect(), wanted.map(row).collect());
    check(
        &dir,
        "orders",
        &all,
        &wanted,
        "--from 2024-01-05 --to 2024-01-25",
    );
}

#[test]
#[ignore = "needs HBase"]
fn a_null_deletes_every_version_and_leaves_other_columns() {
    let dir = Scratch::on_hbase();
    dir.example_layout("orders");
    let (table, key) = (dir.java(), "u1$979759695$2$paid");
    table.create(&["d VERSIONS=3"]);
    table.put(&[
        Cell::new(key, "d:note", "old").at(1),
        Cell::new(key, "d:note", "newer").at(2),
        Cell::new(key, "d:other", "kept"),
    ]);
    dir.load(
        "orders",
        "user,date,game,status,amount,note\nu1,2024-03-05,2,paid,1.50,\n",
    );
    let values: Vec<_> = table.scan().into_iter().map(|cell| cell.value).collect();
    assert_eq!(values, [b"1.50", b"kept"]);
}

#[test]
#[ignore = "needs HBase"]
fn regions_come_from_the_prefix_or_from_the_keys() {
    let dir = Scratch::on_hbase();
    let starts = || -> Vec<_> {
        dir.java()
            .regions()
            .into_iter()
            .map(|region| region.start)
            .collect()
    };
    dir.example_layout("salted");
    dir.sh("hbpage create salted.toml --regions 4");
    assert_eq!(starts(), [&b""[..], b"\x02", b"\x04", b"\x06"]);
    let name = dir.java().name().to_owned();
    assert_has(
        &dir.sh(&format!("hbpage tables | grep {name} | tr -s ' '"))
            .stdout,
        &["m, p 4"],
    );

    dir.layout("t", "key = '{k}'\n[fields]\nk.type = 'text'");
    let mut csv = String::from("k\n");
    (0..90)
        .rev()
        .for_each(|n| writeln!(csv, "k{n:02}").unwrap());
    dir.write("keys.csv", csv);
    dir.sh("cat keys.csv | hbpage load t.toml - --regions 3");
    assert_eq!(starts(), [&b""[..], b"k30", b"k60"]);
    assert_eq!(dir.count("t.toml"), 90);
}

#[test]
#[ignore = "needs HBase"]
fn a_misfit_is_shown_with_its_key_and_a_warning() {
    let dir = Scratch::on_hbase();
    dir.example_layout("orders");
    dir.java().create(&["d"]);
    dir.java().put(&[
        Cell::new("u1$979759695$2$paid", "d:amount", "1.50"),
        Cell::new("u1$979759696$2$paid", "d:amount", "\x1b[2Jlots"),
    ]);
    let shown = dir.sh("hbpage page orders.toml");
    assert_has(&shown.stdout, &["_key", "_error", "u1$979759696$2$paid"]);
    assert!(!shown.stdout.contains('\x1b'));
    assert_has(&shown.stderr, &["warning: 1 row did not fit"]);
    assert_eq!(field([&dir.page("orders.toml")], "amount"), "1.50 null");

    let reload = dir.sh_fails(
        2,
        "hbpage page orders.toml --format csv 2>/dev/null | hbpage load orders.toml -",
    );
    assert_has(&reload, &["standard input, line 3", "`_error`"]);
    assert_eq!(dir.java().scan().len(), 2);
}
