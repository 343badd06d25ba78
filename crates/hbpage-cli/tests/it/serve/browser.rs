//! The web page in Chromium. The tests themselves are in `hbpage-server/tests/browser`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use hbpage_testbed::{Cluster, Node, Table};

use super::checkers::passes;
use crate::support::{Scratch, assert_has, checkout};

fn node(dir: &Scratch, script: &str) -> Command {
    let mut node = dir.shell(r#"node --test --test-reporter=spec "$0""#);
    node.arg(checkout().join(format!(
        "crates/hbpage-server/tests/browser/{script}.test.js"
    )));
    node
}

/// Runs a script on a fresh table, and calls `disturb` whenever the script sends a line to a port.
fn run_on(cluster: &Cluster, script: &str, mut disturb: impl FnMut(&Table) + Send) {
    let (dir, table) = (Scratch::new(), cluster.table("web"));
    table.create(&["d VERSIONS=2000", "e"]);
    let control = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = control.local_addr().unwrap();
    let servers = [vec![cluster.master()], cluster.servers()].concat();
    let mut node = node(&dir, script);
    node.env("HBPAGE_STORE", cluster.zk_uri())
        .env("WEB_TABLE", table.name())
        .env("WEB_CLUSTER", cluster.directory())
        .env("WEB_SERVERS", servers.join(" "))
        .env("WEB_CONTROL_PORT", address.port().to_string());
    let report = std::thread::scope(|scope| {
        scope.spawn(|| {
            for socket in control.incoming().map(Result::unwrap) {
                if BufReader::new(&socket).lines().next().is_none() {
                    break;
                }
                disturb(&table);
                (&socket).write_all(b"done").unwrap();
            }
        });
        let report = scope.spawn(|| passes(node)).join();
        drop(std::net::TcpStream::connect(address));
        report
    });
    assert_has(&report.unwrap(), &["fail 0", "skipped 0"]);
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn the_web_page_works_in_chromium() {
    let report = passes(node(&Scratch::new(), "web"));
    assert_has(&report, &["fail 0", "skipped 0"]);
}

#[test]
#[ignore = "needs HBase"]
fn the_web_page_follows_a_changing_table_in_chromium() {
    run_on(&Cluster::shared(), "hbase", |table| {
        let before = table.regions();
        table.move_region("");
        assert_ne!(table.regions(), before);
    });
}

#[test]
#[ignore = "needs HBase"]
fn the_web_page_shows_only_true_figures_in_chromium() {
    run_on(&Cluster::shared(), "figures", Table::flush);
}

#[test]
#[ignore = "needs HBase"]
fn the_web_page_outlives_killed_servers_in_chromium() {
    let cluster = Cluster::builder().processes().start();
    let mut are_up = true;
    run_on(&cluster, "killed", |_| {
        let toggle = if are_up {
            Cluster::kill
        } else {
            Cluster::start
        };
        toggle(&cluster, Node::Server1);
        toggle(&cluster, Node::Server2);
        are_up = !are_up;
    });
}
