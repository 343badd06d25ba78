//! `hbpage doctor`.

use crate::support::{Scratch, assert_has};

#[test]
#[ignore = "needs HBase"]
fn the_exit_code_says_whether_a_step_failed() {
    let dir = Scratch::on_hbase();
    let table = dir.table("doctor");
    let output = dir.command(&["doctor", &table]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let failure = format!("FAILED   table          table {table} does not exist");
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &["ok       hbase:meta", &failure],
    );

    dir.java().create(&["d"]);
    let report = dir.ok(&["doctor", "--table", &table]).stdout;
    assert!(
        report.lines().all(|line| line.starts_with("ok ")),
        "{report}"
    );
    assert_has(&report, &["clocks", "can be read: 1 region on 1 server"]);
}

#[test]
fn an_embedded_store_has_no_connection_to_check() {
    let dir = Scratch::new();
    dir.ok(&["create", "layouts/orders.toml"]);
    assert_has(&dir.fails(2, &["doctor"]), &["--store"]);
}

#[test]
fn a_layout_file_is_not_taken_for_a_table() {
    let refusal = Scratch::new().fails(2, &["doctor", "layouts/orders.toml"]);
    assert_has(&refusal, &["the name of its table"]);
}
