//! `/summary`.

use serde_json::json;

use super::{Served, items};
use crate::support::{Scratch, assert_has};

on_both_stores!(a_summary_keeps_to_its_scope_and_budget);

fn a_summary_keeps_to_its_scope_and_budget(dir: &Scratch) {
    let path = items(dir, 3000) + "/summary";
    let server = Served::start(dir, "hbpage serve items.toml --scope user=X-User");
    let as_ann = [("X-User", "ann"), ("Content-Type", "application/json")];
    let get = |query: &str| server.send("GET", &format!("{path}?{query}"), &as_ann, "");
    let expected = json!({
        "groups": [{
            "user": "ann", "day": "2024-10-01", "_rows": 260,
            "sum(id)": "746070", "min(id)": 2740, "max(owner)": "ann", "avg(id)": "2869.5",
        }],
        "exact": true, "misfits": 0, "as_of": null,
        "stats": {"calls": 0, "rows_scanned": 0, "bytes_received": 0},
    });
    let query = "by=user,day:month&sum=id&min=id&max=owner&avg=id&top=1&from=2024-10-01&to=";
    assert_eq!(get(query).json(), expected);
    let body = json!({
        "by": ["user", "day:month"], "sum": "id", "min": ["id"], "max": "owner", "avg": "id",
        "top": 1, "from": "2024-10-01", "eq": {"owner": ["ann", "bob"]},
    });
    assert_eq!(
        server
            .send("POST", &path, &as_ann, &body.to_string())
            .json(),
        expected
    );
    assert_eq!(get("eq=user=bob").json()["groups"], json!([{"_rows": 0}]));
    assert_eq!(get("by=&sum=").json()["groups"], json!([{"_rows": 3000}]));

    for query in ["budget=0s", "budget=0s&by=user&top=1"] {
        let cut = get(query).json();
        let rows = cut["groups"][0]["_rows"].as_u64().unwrap();
        assert!(cut["exact"] == false && (1..3000).contains(&rows), "{cut}");
    }
    let problem = get("sum=owner").problem(400, "invalid_request");
    assert_has(
        problem["detail"].as_str().unwrap(),
        &["`sum` takes numbers", "`owner`"],
    );
    get("top=0").problem(400, "invalid_request");
    get("size=5").problem(400, "unknown_parameter");
}
