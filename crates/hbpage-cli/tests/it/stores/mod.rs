//! The ways to name a store, and its settings.

mod damage;
mod passwords;
mod site_files;
mod zookeeper;

use std::net::TcpListener;

use hbpage_testbed::{Action, Cluster, Fault, Proxy};

use crate::support::{Scratch, assert_has, through};

#[test]
fn only_commands_that_write_make_an_embedded_store() {
    let dir = Scratch::new();
    for command in [
        "page layouts/orders.toml",
        "count layouts/orders.toml",
        "tables",
    ] {
        assert_has(
            &dir.sh_fails(2, &format!("hbpage {command}")),
            &["hbpage.db"],
        );
    }
    dir.sh("hbpage explain layouts/orders.toml");
    dir.sh_fails(2, "hbpage load layouts/orders.toml nowhere.csv");
    assert!(!dir.path("hbpage.db").exists());

    dir.sh("HBPAGE_STORE=env.db hbpage load layouts/orders.toml examples/orders.csv");
    dir.sh("HBPAGE_STORE=env.db hbpage --store flag.db create layouts/salted.toml --regions 4");
    assert_eq!(dir.count("layouts/orders.toml --store env.db"), 7);
    assert_eq!(dir.count("layouts/salted.toml --store flag.db"), 0);
    assert_has(
        &dir.sh("hbpage create layouts/salted.toml --store flag.db")
            .stderr,
        &["exists"],
    );
    assert!(!dir.path("hbpage.db").exists());
}

#[test]
fn a_wrong_store_or_setting_is_refused_on_either_side_of_the_command() {
    let dir = Scratch::new();
    dir.sh("hbpage create layouts/orders.toml");
    assert_has(
        &dir.sh_fails(2, "hbpage tables --store zk1:2181"),
        &["zk1:2181", "hbase+zk://"],
    );
    for line in [
        "hbpage -D hbase.rpc.timeot=1 tables -D hbase.client.pause=1",
        "hbpage -D hbase.client.pause=1 tables -Dhbase.rpc.timeot=1",
    ] {
        assert_has(&dir.sh_fails(2, line), &["hbase.rpc.timeot"]);
    }
}

#[test]
fn a_cluster_that_never_answers_is_named() {
    let (dir, silent) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = silent.local_addr().unwrap().to_string();
    for scheme in ["hbase+zk", "hbase+rpc"] {
        let flags = format!("--store {scheme}://{address} -D hbase.client.operation.timeout=300");
        let said = dir.sh_fails(
            1,
            &format!("timeout 20 hbpage page layouts/orders.toml {flags}"),
        );
        assert_has(&said, &[&address]);
    }
}

#[test]
#[ignore = "needs HBase"]
fn every_form_of_address_reaches_the_cluster() {
    let (dir, cluster) = (Scratch::on_hbase(), Cluster::shared());
    dir.example_layout("orders");
    dir.sh("hbpage load orders.toml examples/orders.csv");
    let quorum = cluster.zk_uri().split('/').nth(2).unwrap();
    let (host, port) = quorum.split_once(':').unwrap();
    let registry = (cluster.release() >= (2, 3)).then(|| format!("--store {}", cluster.rpc_uri()));
    let forms = [
        format!("--store {}", cluster.zk_uri()),
        format!("--store {}", cluster.site_xml().display()),
        format!("-D hbase.zookeeper.quorum={host} -D hbase.zookeeper.property.clientPort={port}"),
        format!("--store hbase+zk://{quorum}/elsewhere -D zookeeper.znode.parent=/hbase"),
    ];
    for flags in forms.into_iter().chain(registry) {
        assert_eq!(
            dir.sh(&format!("HBPAGE_STORE= hbpage count orders.toml {flags}"))
                .stdout,
            "7\n"
        );
    }
}

#[test]
#[ignore = "needs HBase"]
fn resolve_reroutes_and_a_budget_bounds_the_wait() {
    let (dir, proxy) = (Scratch::on_hbase(), Proxy::around(&Cluster::shared()));
    dir.example_layout("orders");
    dir.sh("hbpage load orders.toml examples/orders.csv");
    let query = format!("orders.toml{}", through(&proxy));
    assert_eq!(dir.page(&query)["rows"].as_array().unwrap().len(), 7);
    let closing_calls = usize::from(Cluster::shared().release() < (1, 4));
    assert_eq!(proxy.calls("Scan"), 1 + closing_calls);

    let query = format!("{query} -D hbase.client.scanner.caching=1");
    let slow = proxy
        .arm(Fault::on("Scan", Action::Delay(std::time::Duration::from_millis(400))).times(100));
    let counted = dir.sh(&format!("hbpage count {query} --budget 300ms"));
    assert_has(&counted.stderr, &["lower bound"]);
    assert_has(
        &dir.sh_fails(
            1,
            &format!("hbpage page {query} --size 2 --page 3 --budget 300ms"),
        ),
        &["budget"],
    );
    assert!(slow.fired() > 0);
}
