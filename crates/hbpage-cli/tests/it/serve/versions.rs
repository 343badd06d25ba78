//! The versions in a row's detail.

use serde_json::json;

use super::Served;
use crate::support::Scratch;
use crate::versions::load_statuses;

on_both_stores!(a_rows_detail_lists_the_versions_of_its_columns);

fn a_rows_detail_lists_the_versions_of_its_columns(dir: &Scratch) {
    let table = load_statuses(dir);
    let many: String = (1..=1200).map(|n| format!("c,d,status,{n},1\n")).collect();
    dir.write(
        "a.csv",
        format!("key,family,qualifier,timestamp,value\na,d,secret,1,x\na,d,status,1,lost\n{many}"),
    );
    dir.sh(&format!("hbpage load --table {table} --cells a.csv"));
    let detail = |options: &str, query: &str| {
        let server = Served::start(dir, &format!("hbpage serve {options}"));
        let path = format!("/v1/tables/{table}/row?{query}");
        server.send("GET", &path, &[("X-Status", "30")], "").json()
    };

    let latest = detail("latest.toml", "key=a");
    let versions = latest["versions"].as_array().unwrap();
    assert_eq!(
        (versions.len(), &latest["more_versions"]),
        (31, &json!(false))
    );
    assert_eq!(
        versions[1],
        json!({"column": "d:status", "field": "status", "timestamp": 29_000, "earlier": true, "written": "1970-01-01T00:00:29Z", "value": 29})
    );
    assert_eq!(
        json!([versions[30]["field"], versions[30]["value"]]),
        json!([null, "lost"])
    );
    let long = detail("latest.toml", "key=c");
    assert_eq!(
        (
            long["versions"].as_array().unwrap().len(),
            &long["more_versions"]
        ),
        (1000, &json!(true))
    );

    let one = detail("history.toml", "key=a&eq=at=7000");
    let earlier = |detail: &serde_json::Value| {
        let all = detail["versions"].as_array().unwrap().iter();
        Vec::from_iter(
            all.filter(|it| it["earlier"] == true)
                .map(|it| it["value"].to_string()),
        )
        .join(" ")
    };
    assert_eq!(one["versions"].as_array().unwrap().len(), 31);
    assert_eq!(earlier(&one), "6 5 4 3 2 1 \"lost\"");
    // Over 1,000 newer ones do not hide them.
    assert_eq!(earlier(&detail("history.toml", "key=c&eq=at=3")), "1 1");
    // A cell is shown no further than the layout shows it.
    dir.write("b.csv", "key,family,qualifier,timestamp,value\nj,d,status,1,secret\nj,d,status,2,\"{\"\"id\"\":1,\"\"secret\"\":2}\"\n");
    dir.sh(&format!("hbpage load --table {table} --cells b.csv"));
    for (layout, old, new, values) in [
        (
            "latest.toml",
            "column =",
            "pointer = '/id', column =",
            json!([1, null]),
        ),
        (
            "history.toml",
            "from = 'value'",
            "from = 'value', pointer = '/id'",
            json!([1, null]),
        ),
        ("history.toml", "status = {", "# {", json!([null, null])),
    ] {
        dir.write("part.toml", dir.read(layout).replace(old, new));
        let shown = detail("part.toml", "key=j");
        assert_eq!(
            json!([shown["versions"][0]["value"], shown["versions"][1]["value"]]),
            values
        );
        assert!(!shown.to_string().contains("secret"), "{shown}");
    }
    // Under other values of the scope's field, the row was someone else's.
    let scoped = detail("latest.toml --scope status=X-Status", "key=a");
    assert_eq!(
        (&scoped["row"]["status"], &scoped["versions"]),
        (&json!(30), &json!([]))
    );
}
