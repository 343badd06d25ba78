//! A set of tables over HTTP.

use super::{Served, ids};
use crate::sets::Months;
use crate::support::{Scratch, assert_has};

on_both_stores!(a_set_is_served_within_a_scope_and_grows_without_a_restart);

fn a_set_is_served_within_a_scope_and_grows_without_a_restart(dir: &Scratch) {
    let set = Months::load(dir, &[1]);
    let server = Served::start(
        dir,
        "hbpage serve set.toml --scope user=X-User --max-age 10m",
    );
    let get = |route: &str| {
        let path = format!("/v1/tables/{}_date/{route}", set.stem);
        server.send("GET", &path, &[("X-User", "ann")], "")
    };
    assert_eq!(ids(&get("page").json()), [13, 12, 11]);
    assert_eq!(get("count").json()["rows"], 3);

    set.add(&[3]);
    assert_eq!(ids(&get("page?size=4").json()), [33, 32, 31, 13]);
    assert_eq!(ids(&get("page?size=4&page=2").json()), [12, 11]);
    assert_eq!(get("count").json()["rows"], 6);
    assert_eq!(get("export?format=jsonl").text.lines().count(), 6);
    let chart = get("timeline").json();
    let bars = chart["bars"].as_array().unwrap().iter();
    assert_eq!(
        bars.map(|bar| bar["rows"].as_u64().unwrap()).sum::<u64>(),
        6
    );
    assert_has(
        &get("row?key=ann$979759699$031").text,
        &[&format!("{}_202403", set.stem)],
    );
    assert_eq!(get("row?key=bob$979759699$531").status, 404);
}
