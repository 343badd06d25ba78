//! What an operator does: reloads, rotates tokens, names tables, traces requests and caps budgets.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::{Served, ids, items};
use crate::support::{Scratch, assert_has, wait_until};

const OLD: &str = "old-0123456789abcdef0123456789";
const NEW: &str = "new-0123456789abcdef0123456789";

/// Sends SIGHUP, and waits until the log says once more how that went.
fn reload(server: &Served, outcome: &str) {
    let times = || server.log().matches(outcome).count();
    let before = times();
    server.signal("-HUP");
    wait_until(outcome, || times() > before);
}

#[test]
fn sighup_rotates_tokens_and_layouts_and_a_bad_file_keeps_the_old() {
    let dir = Scratch::new();
    let page = items(&dir, 5) + "/page?size=1";
    dir.write("tokens", format!("shop {OLD}\n"));
    let server = Served::start(&dir, "hbpage serve items.toml --token-file tokens");
    let with = |token, path: &str| {
        server.send(
            "GET",
            path,
            &[("Authorization", &format!("Bearer {token}"))],
            "",
        )
    };
    let mut kept = TcpStream::connect(&server.address).unwrap();
    let mut on_kept_connection = || {
        let head = format!("HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {OLD}\r\n\r\n");
        kept.write_all(format!("HEAD /v1/tables {head}").as_bytes())
            .unwrap();
        let mut answer = [0; 1024];
        assert!(kept.read(&mut answer).unwrap() > 12);
        String::from_utf8_lossy(&answer[9..12]).into_owned()
    };
    assert_eq!(on_kept_connection(), "200");
    with(NEW, &page).problem(401, "unauthorized");

    dir.write("tokens", format!("shop {OLD}\nshop-2 {NEW}\n"));
    let layout = dir.read("items.toml").replace("owner =", "buyer =");
    dir.write("items.toml", &layout);
    reload(&server, "Reloaded");
    for token in [OLD, NEW] {
        assert_eq!(with(token, &page).json()["rows"][0]["buyer"], "ann");
    }
    server.wait_for_log("caller=shop-2\n");

    // Neither half of a failed reload takes effect, and no empty file opens the server.
    let only_new = format!("shop-2 {NEW}\n");
    for (tokens, layout, cause) in [
        (&*only_new, "table =", "items.toml"),
        ("", &*layout, "holds none"),
        ("shop\n", &*layout, "no token after it"),
        (&*format!("{NEW} shop-2"), &*layout, "line 1"),
    ] {
        dir.write("tokens", tokens);
        dir.write("items.toml", layout);
        reload(&server, "Nothing was reloaded");
        assert_has(&server.log(), &[cause]);
        assert_eq!(ids(&with(OLD, &page).json()), [0]);
        server.get(&page).problem(401, "unauthorized");
    }

    dir.write("tokens", only_new);
    reload(&server, "Reloaded");
    assert_eq!(on_kept_connection(), "401");
    let counted = r#"hbpage_requests_total{route="page",table="items",status="200"} 6"#;
    assert_has(&with(NEW, "/metrics").text, &[counted]);
    assert!(!server.log().contains("0123456789abcdef"));
}

#[test]
fn two_layouts_of_one_table_have_their_own_names() {
    let dir = Scratch::new();
    items(&dir, 5);
    dir.write(
        "a=b.toml",
        dir.read("items.toml").replace("owner =", "buyer ="),
    );
    let server = Served::start(&dir, "hbpage serve desk=items.toml a=b.toml");
    let tables = server.get("/v1/tables").json();
    for (at, (name, field)) in [("desk", "owner"), ("items", "buyer")]
        .into_iter()
        .enumerate()
    {
        assert_eq!(tables["tables"][at]["name"], name);
        let page = server.get(&format!("/v1/tables/{name}/page")).json();
        assert_eq!(page["rows"][0][field], "ann");
    }
    let export = server.get("/v1/tables/desk/export");
    assert_has(export.header("content-disposition"), &["desk.csv"]);
    server.get("/v1/tables/chosen-by-a-caller/page");
    let metrics = server.get("/metrics").text;
    assert_has(
        &metrics,
        &[r#"route="page",table="desk""#, r#"table="",status="404""#],
    );
    assert!(!metrics.contains("chosen"));
}

#[test]
fn a_requests_id_is_returned_and_stays_text_in_the_log() {
    let dir = Scratch::new();
    items(&dir, 1);
    let server = Served::start(&dir, "HBPAGE_TOKEN=t hbpage serve items.toml");
    let id = "a\" status=200\tb";
    let refused = server.send("GET", "/v1/tables", &[("X-Request-Id", id)], "");
    assert_eq!((refused.status, refused.header("x-request-id")), (401, id));
    server.wait_for_log(r#" request_id="a\" status=200\tb" code="#);
}

#[test]
#[ignore = "needs HBase"]
fn no_request_gets_more_than_the_longest_budget() {
    let dir = Scratch::on_hbase();
    let count = items(&dir, 300) + "/count?budget=24h";
    dir.java().slow_scans(Duration::from_millis(50));
    for (flag, is_exact) in [("", true), ("--max-budget 100ms", false)] {
        let line = format!("hbpage serve items.toml -D hbase.client.scanner.caching=20 {flag}");
        let server = Served::start(&dir, &line);
        assert_eq!(
            server.get(&format!("{count}&where=owner+matches+a")).json()["exact"],
            is_exact
        );
    }
}
