//! What lets a client show only true figures, and word its own messages.

use serde_json::json;

use super::{Served, ids, items};
use crate::support::Scratch;

on_both_stores!(
    a_version_lasts_until_a_cell_changes,
    unreadable_is_neither_null_nor_a_value,
    a_bar_of_local_times_holds_its_own_rows_when_the_clocks_go_back,
);

fn a_version_lasts_until_a_cell_changes(dir: &Scratch) {
    let count = items(dir, 5) + "/count?eq=user=ann";
    let server = Served::start(dir, "hbpage serve items.toml");
    let version = || server.get(&format!("{count}&max_age=1h")).json()["version"].as_u64();
    let first = version();
    assert!(first.is_some());
    dir.load("items", "user,day,id,owner\nann,2024-01-01,3,cy\n");
    let second = version();
    assert!(second.is_some() && second != first);
    assert!(server.get(&count).json()["version"].is_null());
}

fn unreadable_is_neither_null_nor_a_value(dir: &Scratch) {
    let page = items(dir, 1) + "/page?eq=user=ann&select=id&where=";
    let layout = dir.read("items.toml") + "note = { type = 'text', column = 'd:note' }\n";
    dir.write("items.toml", &layout);
    let records = "user,day,id,note\nann,2024-01-01,1,7\nann,2024-01-01,2,seven\n";
    dir.load("items", records);
    dir.write("items.toml", layout.replace("'text'", "'int'"));
    let server = Served::start(dir, "hbpage serve items.toml");
    for (condition, expected) in [
        ("note+is+unreadable", &[2][..]),
        ("note+is+not+unreadable", &[0, 1]),
        ("not+(note+is+unreadable)", &[0, 1]),
        ("note+is+null+or+note+is+unreadable", &[0, 2]),
        ("id+is+unreadable", &[]),
    ] {
        let found = ids(&server.get(&format!("{page}{condition}")).json());
        assert_eq!(found, expected, "{condition}");
    }
}

fn a_bar_of_local_times_holds_its_own_rows_when_the_clocks_go_back(dir: &Scratch) {
    let table = dir.table("clock");
    let layout = "key = '{at}'\ntime = 'at'\ntimezone = 'America/New_York'\n[fields]\n\
                  at = { type = 'timestamp', format = '%Y%m%d%H%M' }\n\
                  id = { type = 'int', column = 'd:id' }";
    dir.write("clock.toml", format!("table = '{table}'\n{layout}"));
    let times = ["00:30", "01:10", "01:59", "02:00", "02:30", "03:10"];
    let records = times.map(|time| format!("2024-11-03 {time},1\n")).concat();
    dir.load("clock", format!("at,id\n{records}"));
    let server = Served::start(dir, "hbpage serve clock.toml");
    let get = |path: String| server.get(&format!("/v1/tables/{table}/{path}")).json();
    for step in ["15+minutes", "hour", "3+hours"] {
        let (timeline, mut filled) = (get(format!("timeline?step={step}")), Vec::new());
        for bar in timeline["bars"].as_array().unwrap() {
            let [from, before] = ["from", "before"].map(|end| bar[end].as_str().unwrap());
            let count = get(format!("count?from={from}&before={before}"));
            assert_eq!(count["rows"], bar["rows"], "{bar}");
            filled.extend((bar["rows"] != 0).then(|| json!({"at": from, "_rows": bar["rows"]})));
        }
        assert_eq!(timeline["rows"], times.len());
        assert_eq!(
            get(format!("summary?by=at:{step}"))["groups"],
            json!(filled)
        );
    }
}

#[test]
fn a_mistake_has_a_reason_and_its_parts() {
    let dir = Scratch::new();
    let page = items(&dir, 1) + "/page?";
    let server = Served::start(&dir, "hbpage serve items.toml");
    for (query, reason, part, value) in [
        ("to=2024-02-30", "bad_value", "value", "2024-02-30"),
        ("to=2024-02-30", "bad_value", "option", "to"),
        (
            "from=2024-03-02&to=2024-03-01",
            "backward_range",
            "end",
            "2024-03-01",
        ),
        ("where=ownr+is+null", "unknown_field", "field", "ownr"),
        ("eq=id=1&eq=id=2", "rival_values", "field", "id"),
    ] {
        let problem = (server.get(&format!("{page}{query}"))).problem(400, "invalid_request");
        let found = (&problem["reason"], &problem["parts"][part]);
        assert_eq!(found, (&reason.into(), &value.into()), "{problem}");
    }
}
