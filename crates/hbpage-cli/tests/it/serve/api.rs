//! What the routes answer.

use std::io::Read;

use serde_json::json;

use super::{Served, ids, items};
use crate::support::{Scratch, assert_has};

const JSON: &[(&str, &str)] = &[("Content-Type", "application/json")];

on_both_stores!(
    links_walk_every_row_both_ways,
    every_route_agrees_with_the_command_line,
    a_command_writes_while_the_server_reads,
    a_missing_table_is_a_problem_on_every_route,
);

fn links_walk_every_row_both_ways(dir: &Scratch) {
    let table = items(dir, 50);
    let server = Served::start(dir, "hbpage serve items.toml");
    // The condition holds all that would break a header or a URL.
    let condition = "owner+!%3D+'%3E,+%3B%22%0D%0A%26%E7%94%A8'";
    let first = server.get(&format!(
        "{table}/page?eq=user=ann&where={condition}&size=15"
    ));
    assert_eq!(first.link("prev"), None);
    let last = server.get(first.link("last").unwrap());
    assert_eq!(last.link("next"), None);
    assert_eq!(
        ids(&server.get(last.link("first").unwrap()).json()),
        ids(&first.json())
    );

    let walk = |start, relation| {
        let answers = std::iter::successors(Some(start), |at: &super::Answer| {
            Some(server.get(at.link(relation)?))
        });
        answers
            .map(|answer| ids(&answer.json()))
            .collect::<Vec<_>>()
    };
    let all: Vec<u64> = (0..50).collect();
    let mut pages: Vec<_> = all.chunks(15).collect();
    assert_eq!(walk(first, "next"), pages);
    pages.reverse();
    assert_eq!(walk(last, "prev"), pages);
}

fn every_route_agrees_with_the_command_line(dir: &Scratch) {
    let table = items(dir, 50);
    let server = Served::start(dir, "hbpage serve items.toml");
    let (flags, query) = (
        "items.toml --eq user=ann --from 2024-01-02 --reverse",
        "eq=user%3Dann&from=2024-01-02&reverse=true",
    );
    let get = |route: &str, more: &str| server.get(&format!("{table}/{route}?{query}{more}"));

    let (mut served, mut printed) = (
        get("page", "&page=2&size=7&total").json(),
        dir.page(&format!("{flags} --page 2 --size 7 --total")),
    );
    served["stats"].take();
    printed["stats"].take();
    assert_eq!(served, printed);
    assert_eq!(ids(&served), [42, 41, 40, 39, 38, 37, 36]);
    assert_eq!(ids(&get("page", "&tail=true&size=2").json()), [11, 10]);
    assert_eq!(ids(&get("page", "&offset=39").json()), [10]);
    assert_eq!(get("count", "").json()["rows"], 40);
    assert_eq!(get("explain", "").json()["range_count"], 1);

    let export = get("export", "&format=jsonl");
    assert_eq!(
        export.text,
        dir.sh(&format!("hbpage export {flags} --out - --format jsonl"))
            .stdout
    );
    assert_has(
        export.header("content-disposition"),
        &["attachment", ".jsonl"],
    );
    let wide = get("export", "&misfit_columns").text;
    assert!(wide.lines().next().unwrap().ends_with(",_key,_error"));
    assert!(get("export", "&format=xlsx").text.starts_with("PK"));
    assert!(get("export", "&format=parquet").text.ends_with("PAR1"));

    let timeline = get("timeline", "").json();
    assert_eq!(
        (&timeline["step"], &timeline["exact"]),
        (&json!("day"), &json!(true))
    );
    let bar = |day: u8| json!({"from": format!("2024-01-0{day}"), "before": format!("2024-01-0{}", day + 1), "rows": 10});
    assert_eq!(timeline["bars"], json!([bar(2), bar(3), bar(4), bar(5)]));

    let detail = server
        .get(&format!("{table}/row?key=ann%7C20240102%7C00012"))
        .json();
    assert_eq!(detail["row"]["owner"], "ann");
    let parts = detail["key"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| json!([part["field"], part["bytes"]]));
    let expected = json!([
        ["user", "ann"],
        [null, "|"],
        ["day", "20240102"],
        [null, "|"],
        ["id", "00012"]
    ]);
    assert_eq!(json!(parts.collect::<Vec<_>>()), expected);
}

fn a_command_writes_while_the_server_reads(dir: &Scratch) {
    let table = items(dir, 50);
    let server = Served::start(dir, "hbpage serve items.toml --max-age 10m");
    let count = |more: &str| {
        server
            .get(&format!("{table}/count?eq=user=ann{more}"))
            .json()
    };
    let first = count("");
    assert_eq!(first["rows"], 50);

    dir.load("items", "user,day,id\nann,2023-12-31,777\n");
    assert_eq!(dir.count("items.toml --eq user=ann"), 51);
    assert_eq!(count("")["rows"], 51);
    assert_eq!(
        ids(&server.get(&format!("{table}/page?size=1")).json()),
        [777]
    );

    let time = |count: serde_json::Value| {
        count["as_of"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    let renewed = time(count("&max_age=0s"));
    assert!(renewed > time(first));
    assert!(time(count("")) >= renewed);
    assert!(
        !dir.path("cache").exists(),
        "the server keeps its maps in memory"
    );
}

fn a_missing_table_is_a_problem_on_every_route(dir: &Scratch) {
    items(dir, 1);
    let absent = dir.table("absent");
    let server = Served::start(dir, &format!("hbpage serve items.toml --table {absent}"));
    for route in [
        "page",
        "count",
        "export",
        "summary",
        "timeline",
        "row?key=a",
    ] {
        let answer = server.get(&format!("/v1/tables/{absent}/{route}"));
        answer.problem(404, "table_not_found");
        assert_has(&answer.text, &[&absent]);
    }
}

#[test]
fn a_post_takes_json_or_a_form() {
    let dir = Scratch::new();
    let page = items(&dir, 50) + "/page";
    let server = Served::start(&dir, "hbpage serve items.toml");
    for body in [
        r#"{"eq": {"user": "bob"}, "where": "id > 50003", "size": 2, "cursor": null}"#,
        r#"{"eq": ["user=bob"], "where": ["id > 50003"], "select": ["id", "day"], "page": 1, "size": "2"}"#,
    ] {
        let answer = server.send("POST", &page, JSON, body);
        assert_eq!(ids(&answer.json()), [50_004, 50_005]);
        assert_eq!(
            ids(&server.get(answer.link("next").unwrap()).json()),
            [50_006, 50_007]
        );
    }
    let form = [("Content-Type", "application/x-www-form-urlencoded")];
    let many: Vec<_> = (1..3000).map(|id| (id * 7).to_string()).collect();
    let long = server.send(
        "POST",
        &format!("{page}?size=2"),
        &form,
        &format!("where=id+in+({})", many.join(",")),
    );
    assert_eq!((ids(&long.json()), long.header("link")), (vec![7, 14], ""));

    server
        .send("POST", &page, &form, r#"{"size": 2}"#)
        .problem(415, "unsupported_media_type");
    server
        .send("POST", &page, JSON, "[1]")
        .problem(400, "invalid_request");
    server
        .send("POST", &page, JSON, r#"{"eq": {"id": 1e30}}"#)
        .problem(400, "invalid_request");
    server
        .send("POST", &page, JSON, r#"{"sise": 2}"#)
        .problem(400, "unknown_parameter");
    server
        .send("POST", &page, JSON, &" ".repeat((1 << 20) + 1))
        .problem(413, "body_too_large");
}

#[test]
fn wrong_requests_name_the_place_and_the_remedy() {
    let dir = Scratch::new();
    let table = items(&dir, 50);
    let server = Served::start(&dir, "hbpage serve items.toml");
    for (request, code, words) in [
        ("page?maxage=1m", "unknown_parameter", "`max_age`"),
        ("page?user=ann", "unknown_parameter", "eq=user=VALUE"),
        ("count?size=5", "unknown_parameter", "`size`"),
        ("page?size=10001", "invalid_request", "1 to 10000"),
        ("page?size=1&size=2", "invalid_request", "twice"),
        ("page?page=0", "invalid_request", "page"),
        ("page?page=2&tail", "invalid_request", "only one of"),
        ("page?eq=ann", "invalid_request", "FIELD=VALUE"),
        ("page?eq=user=%D3%C3", "invalid_request", "UTF-8"),
        ("page?reverse=maybe", "invalid_request", "true or false"),
        ("page?cursor=nonsense", "invalid_cursor", "cursor"),
        ("count?budget=5", "invalid_request", "5s"),
        ("export?format=pdf", "invalid_request", "csv"),
        ("export?select=usr", "invalid_request", "user"),
        ("explain?from=soon", "invalid_request", "soon"),
        ("row", "invalid_request", "`key`"),
    ] {
        let problem = server.get(&format!("{table}/{request}")).problem(400, code);
        assert_has(problem["detail"].as_str().unwrap(), &[words]);
    }
    let misspelt = server.get(&format!("{table}/page?where=user='%E7%94%A8'+and+ownr=1"));
    let place = json!({"condition": "user='用' and ownr=1", "start": 13, "end": 17});
    assert_eq!(misspelt.problem(400, "invalid_request")["place"], place);

    server
        .get("/v1/tables?all")
        .problem(400, "unknown_parameter");
    server
        .get("/v1/tables/other/page")
        .problem(404, "table_not_found");
    server.get("/v2").problem(404, "route_not_found");
    let deleted = server.send("DELETE", &format!("{table}/page"), &[], "");
    deleted.problem(405, "method_not_allowed");
    assert_has(deleted.header("allow"), &["GET", "POST"]);

    let mut old = String::new();
    server
        .begin(&format!("{table}/export"), "HTTP/1.0")
        .read_to_string(&mut old)
        .unwrap();
    assert_has(&old, &[" 505 ", "http_version"]);
}

#[test]
fn the_default_budget_cuts_work_short_and_says_so() {
    let dir = Scratch::new();
    let table = items(&dir, 20_000);
    let server = Served::start(&dir, "hbpage serve items.toml --budget 1ms");
    let rare = "where=owner+matches+'nobody'";
    assert_eq!(
        server.get(&format!("{table}/page?{rare}")).json()["partial"],
        true
    );
    assert_eq!(
        server.get(&format!("{table}/count?{rare}")).json()["exact"],
        false
    );
    assert_eq!(
        server.get(&format!("{table}/timeline")).json()["exact"],
        false
    );
    server
        .get(&format!("{table}/page?{rare}&page=2"))
        .problem(422, "budget_exceeded");
    let patient = server.get(&format!("{table}/count?budget=1m")).json();
    assert_eq!(
        (&patient["rows"], &patient["exact"]),
        (&json!(40_000), &json!(true))
    );
    assert_eq!(
        server.get(&format!("{table}/export")).text.lines().count(),
        40_001
    );
}

#[test]
fn each_request_is_one_log_line_and_is_counted() {
    let dir = Scratch::new();
    let table = items(&dir, 50);
    let server = Served::start(&dir, "hbpage serve items.toml");
    assert_eq!(server.get("/healthz").json(), json!({"status": "ok"}));
    server.get(&format!("{table}/page?eq=user=ann"));
    server.get(&format!("{table}/export"));
    server.get(&format!("{table}/page?ann"));
    server.wait_for_log("status=400");
    let log = server.log();
    let lines: Vec<_> = log.lines().skip(1).collect();
    assert_eq!(lines.len(), 4, "{log}");
    assert_has(
        lines[1],
        &["method=GET", "/page\" status=200 ms=", "scanned=21"],
    );
    assert_has(lines[2], &["/export\" status=200"]);
    assert_has(lines[3], &["code=\"unknown_parameter\""]);
    assert!(!log.contains("ann "), "{log}");
    assert_eq!(
        server.metric(r#"hbpage_requests_total{route="page",table="items",status="200"}"#),
        1
    );
    assert_eq!(
        server.metric(r#"hbpage_request_duration_seconds_count{route="page",table="items"}"#),
        2
    );
    assert!(server.metric("hbpage_store_rows_scanned_total") >= 121);
}
