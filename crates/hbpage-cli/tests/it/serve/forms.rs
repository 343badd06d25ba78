//! Requests as a form with optional filters makes them.

use serde_json::{Value, json};

use super::{Served, ids, items};
use crate::support::Scratch;

on_both_stores!(lists_nulls_and_blank_times_stay_within_the_scope);

fn lists_nulls_and_blank_times_stay_within_the_scope(dir: &Scratch) {
    let table = items(dir, 5);
    let more =
        "user,day,id,owner\nann,2024-01-02,7,\nann,2024-01-02,8,\"it's, me\"\nbob,2024-01-02,9,\n";
    dir.load("items", more);
    let server = Served::start(dir, "hbpage serve items.toml --scope user=X-User");
    let headers = [("X-User", "ann"), ("Content-Type", "application/json")];
    let post = |body: Value| {
        server.send(
            "POST",
            &format!("{table}/page"),
            &headers,
            &body.to_string(),
        )
    };
    let get = |path: &str| ids(&server.send("GET", path, &headers, "").json());

    let all = [0, 1, 2, 3, 4, 7, 8];
    for (eq, expected) in [
        (json!({"id": [1, "3", 50_001]}), &[1, 3][..]),
        (json!({"id": []}), &[]),
        (json!({"owner": null}), &[7]),
        (json!({"owner": ["it's, me", "x') or (id > '0"]}), &[8]),
        (json!({"user": ["ann", "bob"]}), &all),
        (json!({"user": ["bob"]}), &[]),
        (json!({"user": null}), &[]),
    ] {
        let answer = post(json!({"eq": eq, "from": "", "to": "", "before": " "}));
        assert_eq!(ids(&answer.json()), expected, "{eq}");
        assert_eq!(get(answer.link("first").unwrap()), expected, "{eq}");
    }
    let first = post(json!({"eq": {"id": [1, 3, 8]}, "size": 2}));
    assert_eq!(get(first.link("next").unwrap()), [8]);
    assert_eq!(
        get(&format!("{table}/page?from=2024-01-02&to=&before=")),
        [7, 8]
    );

    for eq in [
        json!({"id": [1, null]}),
        json!({"id": [[1]]}),
        json!({"nope": []}),
    ] {
        post(json!({"eq": eq})).problem(400, "invalid_request");
    }
}

#[test]
fn the_command_line_and_the_server_have_every_option_of_a_query() {
    use hbpage::options::{Callers, OPTIONS, Role};

    let dir = Scratch::new();
    items(&dir, 1);
    let server = Served::start(&dir, "hbpage serve items.toml");
    let document = server.get("/openapi.json").json();
    let members = json!(hbpage::QueryOptions::default());
    assert_eq!(members.as_object().unwrap().len(), OPTIONS.len());
    for command in ["page", "count", "explain", "parts", "summary", "export"] {
        let route = &document["paths"][format!("/v1/tables/{{table}}/{command}")];
        let in_url = route["get"]["parameters"].as_array().unwrap();
        let in_body = &route["post"]["requestBody"]["content"]["application/json"]["schema"];
        for option in OPTIONS {
            let (name, flag) = (option.name, option.name.replace('_', "-"));
            let applies = option.role != Role::Stream || command == "export";
            let said = dir
                .sh(&format!("hbpage {command} --{flag}=x 2>&1 || true"))
                .stdout;
            assert_eq!(
                !said.contains("unexpected argument"),
                applies,
                "{command}: {said}"
            );

            let is_served = applies && option.callers != Callers::Local;
            assert_eq!(
                in_url.iter().any(|it| it["name"] == name),
                is_served,
                "{name}"
            );
            assert_eq!(
                in_body["properties"].get(name).is_some(),
                is_served,
                "{name}"
            );
        }
    }
}
