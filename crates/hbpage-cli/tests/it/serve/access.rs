//! The token, the Host header and the scope.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::{Served, ids, items};
use crate::support::{Scratch, assert_has};

const ON_TABLE: [&str; 7] = [
    "page",
    "count",
    "export",
    "explain",
    "timeline",
    "row?key=ann%7C20240101%7C00000",
    "summary?by=user&max=owner",
];

on_both_stores!(
    a_scope_holds_on_every_route,
    a_search_cut_short_shows_no_key_of_another
);

#[test]
fn a_token_guards_all_but_the_probe_and_the_web_page() {
    let dir = Scratch::new();
    let table = items(&dir, 5);
    dir.write("token", "\u{feff}s3cret\r\n");
    for line in [
        "hbpage serve items.toml --token-file token",
        "HBPAGE_TOKEN=s3cret hbpage serve items.toml",
    ] {
        let server = Served::start(&dir, line);
        let others = ["/v1/tables", "/metrics", "/openapi.json"].map(String::from);
        for path in ON_TABLE
            .map(|route| format!("{table}/{route}"))
            .iter()
            .chain(&others)
        {
            let with = |value| server.send("GET", path, &[("Authorization", value)], "");
            for refused in [
                server.get(path),
                with("Bearer s3cre"),
                with("Basic s3cret"),
                with("Bearer "),
            ] {
                refused.problem(401, "unauthorized");
                assert_eq!(refused.header("www-authenticate"), "Bearer");
            }
            assert_eq!(with("bearer s3cret").status, 200, "{path}");
        }
        assert_eq!(server.get("/healthz").status, 200);
        assert_has(
            server.get("/").header("content-security-policy"),
            &["default-src 'none'"],
        );
    }
}

#[test]
fn on_loopback_the_host_must_be_ours() {
    let dir = Scratch::new();
    items(&dir, 5);
    let server = Served::start(&dir, "hbpage serve items.toml --allow-host orders.example");
    let as_host = |host, path| server.send("GET", path, &[("Host", host)], "");
    for host in [
        "localhost",
        "LocalHost:9",
        "127.0.0.1:80",
        "[::1]:8080",
        "orders.example:443",
    ] {
        assert_eq!(as_host(host, "/v1/tables").status, 200, "{host}");
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example"] {
        as_host(host, "/v1/tables").problem(403, "host_not_allowed");
        as_host(host, "/").problem(403, "host_not_allowed");
    }
}

#[test]
fn wrong_settings_stop_the_start() {
    let dir = Scratch::new();
    items(&dir, 5);
    dir.write("empty", "\n");
    for (flags, words) in [
        ("--scope tenant=X-Tenant", "no field `tenant`"),
        ("--scope 'user=X User'", "name a header"),
        ("--token-file empty", "printable ASCII"),
        ("--token-file absent", "cannot read the token in absent"),
        ("items.toml", "two layouts"),
    ] {
        assert_has(
            &dir.sh_fails(2, &format!("hbpage serve items.toml {flags} --listen 0")),
            &[words],
        );
    }
    let server = Served::start(&dir, "hbpage serve items.toml");
    assert_has(
        &dir.fails(1, &["serve", "items.toml", "--listen", &server.address]),
        &[&server.address, "--listen"],
    );
}

fn a_scope_holds_on_every_route(dir: &Scratch) {
    let table = items(dir, 30);
    let server = Served::start(
        dir,
        "hbpage serve items.toml --scope user=X-User --max-age 10m",
    );
    let as_user = |user: &str, request: &str| {
        server.send(
            "GET",
            &format!("{table}/{request}"),
            &[("X-User", user)],
            "",
        )
    };

    server.get("/v1/tables").problem(400, "scope_missing");
    for route in ON_TABLE {
        let path = format!("{table}/{route}");
        for headers in [
            &[][..],
            &[("X-User", "")],
            &[("X-User", "bob"), ("X-User", "ann")],
        ] {
            server
                .send("GET", &path, headers, "")
                .problem(400, "scope_missing");
        }
        let answer = as_user("ann", route);
        assert!(
            answer.status == 200 && !answer.text.contains("bob"),
            "{route}: {}",
            answer.text
        );
    }
    assert_has(&as_user("ann", "explain").text, &["ann"]);
    assert_eq!(as_user("ann", "timeline").json()["rows"], 30);
    as_user("bob", ON_TABLE[5]).problem(404, "row_not_found");

    // Ann's page map is there by now, and must not answer for anyone else.
    assert_eq!(
        ids(&as_user("ann", "page?page=last&size=28").json()),
        [28, 29]
    );
    assert_eq!(
        ids(&as_user("bob", "page?page=last&size=28").json()),
        [50_028, 50_029]
    );
    assert_eq!(as_user("bob' or user = 'ann", "count").json()["rows"], 0);

    let no_stats = json!({"calls": 0, "rows_scanned": 0, "bytes_received": 0});
    for (condition, rows) in [
        ("eq=user=bob", 0),
        ("eq=_key=bob%7C20240101%7C50000", 0),
        ("where=_key+%3E%3D+'b'", 0),
        ("where=_key+like+'%25'+or+user+%3D+bob", 30),
        ("where=not+user+%3D+ann", 0),
    ] {
        let page = as_user("ann", &format!("page?size=100&total&{condition}")).json();
        assert_eq!(
            (ids(&page), &page["total"]["rows"]),
            ((0..rows).collect(), &json!(rows)),
            "{condition}"
        );
        assert_eq!(page["stats"], no_stats);
        assert_eq!(
            as_user("ann", &format!("export?{condition}"))
                .text
                .lines()
                .count() as u64,
            rows + 1
        );
    }
    as_user("ann", "page?where=id%3D1)+or+(id%3E0").problem(400, "invalid_request");

    let of_bob = as_user("bob", "page").json()["next"].take();
    as_user("ann", &format!("page?cursor={}", of_bob.as_str().unwrap()))
        .problem(400, "invalid_cursor");
}

fn a_search_cut_short_shows_no_key_of_another(dir: &Scratch) {
    let table = items(dir, 5000);
    let line = "HBPAGE_TOKEN=t hbpage serve items.toml --scope owner=X-Owner -D hbase.client.scanner.caching=100";
    let headers = [("X-Owner", "bob"), ("Authorization", "Bearer t")];
    let search =
        format!("{table}/page?size=1&where=owner+matches+'b'+and+_key+matches+'9$'&budget=0s");

    let mut cursor = Served::start(dir, line)
        .send("GET", &search, &headers, "")
        .json();
    assert_eq!(cursor["partial"], true);
    let cursor = cursor["next"].take();
    let cursor = cursor.as_str().unwrap();
    let bytes = URL_SAFE_NO_PAD
        .decode(cursor.strip_prefix("~1").expect("a sealed cursor"))
        .unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("|2024"));

    let restarted = Served::start(dir, line);
    let onward = |cursor: &str| {
        restarted.send(
            "GET",
            &format!("{}&cursor={cursor}", search.replace("=0s", "=1m")),
            &headers,
            "",
        )
    };
    assert_eq!(ids(&onward(cursor).json()), [50_009]);
    onward(&cursor[..cursor.len() - 4]).problem(400, "invalid_cursor");
}

#[test]
fn under_a_scope_only_the_metrics_token_shows_the_callers_work() {
    let dir = Scratch::new();
    let page = format!("{}/page", items(&dir, 5));
    let tokens = "HBPAGE_TOKEN=caller HBPAGE_METRICS_TOKEN=scraper";
    let line = format!("{tokens} hbpage serve items.toml --scope user=X-User");
    let server = Served::start(&dir, &line);
    let ask = |path: &str, token, user| {
        server.send(
            "GET",
            path,
            &[("Authorization", token), ("X-User", user)],
            "",
        )
    };
    let before = ask("/metrics", "Bearer caller", "ann");
    assert_eq!(ids(&ask(&page, "Bearer caller", "bob").json()).len(), 5);
    server.wait_for_log("/page");
    let after = ask("/metrics", "Bearer caller", "ann");
    assert_eq!((after.status, &after.text), (200, &before.text));
    assert!(!after.text.contains("hbpage_"), "{}", after.text);

    let scraped = ask("/metrics", "Bearer scraper", "").text;
    assert_has(
        &scraped,
        &[
            r#"hbpage_requests_total{route="page",table=""#,
            r#"",status="200"} 1"#,
        ],
    );
    ask(&page, "Bearer scraper", "ann").problem(401, "unauthorized");
}
