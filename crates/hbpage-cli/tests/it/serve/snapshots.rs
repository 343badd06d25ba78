//! A server on a snapshot whose name is taken again.

use super::Served;
use crate::snapshots::{ROWS, Taken};
use crate::support::wait_until;

#[test]
#[ignore = "needs HBase"]
fn a_server_follows_a_snapshot_and_says_which_it_shows() {
    let taken = Taken::new();
    let line = taken.line("hbpage serve orders.toml --store file://$ROOT --snapshot $T");
    let served = Served::start(&taken.dir, &line);
    let table = format!("/v1/tables/{}", taken.name);
    let snapshot = || served.get("/v1/tables").json()["tables"][0]["snapshot"].clone();
    let count = || served.get(&format!("{table}/count"));
    let shows = |rows: u64| {
        let (answer, snapshot) = (count(), snapshot());
        assert_eq!(answer.json()["rows"], rows);
        assert_eq!(snapshot["name"], *taken.name);
        assert_eq!(snapshot["created"], answer.header("snapshot-created"));
        snapshot["created"].clone()
    };
    let first = shows(ROWS);
    let parts = served.get(&format!("{table}/parts")).json();
    let part = format!(
        "{table}/export?part={}",
        parts["parts"][0].as_str().unwrap()
    );
    assert_eq!(served.get(&part).status, 200);
    served
        .get(&format!("{table}/count?snapshot=other"))
        .problem(400, "unknown_parameter");

    taken.add_row();
    taken.sh("hbpage snapshot drop $T");
    wait_until("the snapshot is missed", || count().status == 404);
    wait_until("the probe fails", || served.get("/healthz").status == 503);
    taken.sh("hbpage snapshot take $T $T");
    assert_ne!(shows(ROWS + 1), first);
    let refusal = served.get(&part).problem(400, "invalid_request");
    assert!(refusal.to_string().contains("taken again"), "{refusal}");
    assert_eq!(count().json()["rows"], ROWS + 1);
    wait_until("the probe passes", || served.get("/healthz").status == 200);
}

#[test]
#[ignore = "needs HBase"]
fn a_scope_hides_the_root_directory_and_its_other_snapshots() {
    let taken = Taken::new();
    let line = taken.line("hbpage serve orders.toml --snapshot ${T}x --scope user=X-User");
    let served = Served::start(&taken.dir, &line);
    let answer = served.send("GET", "/v1/tables", &[("X-User", "u1")], "");
    let problem = answer.problem(404, "table_not_found");
    assert_eq!(problem["detail"], "this table has no snapshot now");
}
