//! `infer` and `check`.

use crate::support::{Scratch, assert_has};

on_both_stores!(a_draft_pages_its_table_and_passes_the_check);

fn a_draft_pages_its_table_and_passes_the_check(dir: &Scratch) {
    dir.example_layout("salted");
    let table = hbpage::Layout::load(dir.path("salted.toml"))
        .unwrap()
        .table()
        .to_owned();
    dir.ok(&["create", "salted.toml", "--regions", "4"]);
    assert_has(&dir.fails(2, &["infer", &table]), &["is empty"]);
    assert_has(
        &dir.fails(2, &["infer", "no_such_table"]),
        &["no_such_table"],
    );
    assert_has(
        &dir.fails(2, &["check", "salted.toml", "--rows", "100001"]),
        &["100000"],
    );

    let record = |n: u64| {
        format!(
            "u{},{},{n},{n}.50\n",
            n % 50,
            1_709_251_200_000 + n * 600_001
        )
    };
    dir.load(
        "salted",
        "user,at,id,amount\n".to_owned() + &(0..3000).map(record).collect::<String>(),
    );
    let draft = dir.ok(&["infer", &table, "--rows", "500"]).stdout;
    assert_has(
        &draft,
        &[
            r#"hash = "java-bytes", buckets = 8"#,
            r#"subtract_from = "max""#,
        ],
    );
    dir.write("draft.toml", &draft);
    assert_eq!(dir.count("draft.toml --eq part1=u7 --from 2024-03-02"), 57);
    assert_has(
        &dir.ok(&["check", "draft.toml"]).stdout,
        &["all fit the layout"],
    );

    dir.write("wrong.toml", draft.replace("buckets = 8", "buckets = 9"));
    let output = dir
        .command(&["check", "wrong.toml", "--format", "json"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["wrong_prefixes"].as_u64() > Some(100), "{report}");
    assert_has(
        report["problems"][0].as_str().unwrap(),
        &["the sample agrees with", "buckets = 8"],
    );
}
