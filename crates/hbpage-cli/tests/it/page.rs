//! `page`, `count` and `explain`: places, formats and messages.

use crate::support::{Scratch, assert_has, field};

on_both_stores!(
    finds_every_place,
    shows_raw_rows_with_no_layout,
    a_missing_table_is_named
);

fn with_orders() -> Scratch {
    let dir = Scratch::new();
    dir.example_layout("orders");
    dir.sh("hbpage load orders.toml examples/orders.csv");
    dir
}

fn letters(dir: &Scratch) {
    dir.layout("t", "key = '{k}'\n[fields]\nk.type = 'text'");
    dir.load("t", "k\na\nb\nc\nd\ne\n");
}

fn finds_every_place(dir: &Scratch) {
    letters(dir);
    for (place, rows, position) in [
        ("", "a b", "rows 1-2\n"),
        ("--page 2 --total", "c d", "rows 3-4 of 5, page 2 of 3"),
        ("--page last", "e", "row 5 (the end)"),
        ("--page 4", "", "no rows at offset 6"),
        (
            "--offset 1 --jobs 1 --cache-blocks false",
            "b c",
            "rows 2-3\n",
        ),
        ("--tail --cache-blocks true", "d e", "(the end)"),
        (
            "--reverse --page 2 --budget 1m --max-age 10m",
            "c b",
            "rows 3-4",
        ),
    ] {
        let shown = dir.sh(&format!("hbpage page t.toml --size 2 {place}"));
        assert_eq!(
            shown.stdout.lines().skip(2).collect::<Vec<_>>().join(" "),
            rows
        );
        assert_has(&shown.stderr, &[position]);
    }
    let counted = dir.sh("hbpage count t.toml --where 'k > a' --where 'k < e or k = a'");
    assert_eq!([counted.stdout, counted.stderr], ["3\n", ""]);
}

fn shows_raw_rows_with_no_layout(dir: &Scratch) {
    let table = dir.table("raw");
    dir.sh(&format!(
        "hbpage load layouts/orders.toml examples/orders.csv --table {table}"
    ));
    let shown = dir
        .sh(&format!("hbpage page --table {table} --size 1"))
        .stdout;
    assert_has(&shown, &["alice$979759598$1$paid", "d:amount=328.00"]);
    assert_eq!(dir.count(&format!("--table {table}")), 7);
    assert_eq!(
        dir.count(&format!(
            "layouts/orders.toml --table {table} --eq user=bob"
        )),
        2
    );
    assert_has(&dir.sh("hbpage tables").stdout, &["families", &table]);
    assert_has(
        &dir.sh("hbpage tables --format json").stdout,
        &[&format!("\"name\": \"{table}\"")],
    );
}

fn a_missing_table_is_named(dir: &Scratch) {
    letters(dir);
    for command in ["page", "count"] {
        let said = dir.fails(2, &[command, "t.toml", "--table", "no_such_table"]);
        assert_has(&said, &["no_such_table"]);
    }
}

#[test]
fn the_table_lines_up_and_ends_with_the_next_command() {
    let shown = with_orders()
        .sh("hbpage page orders.toml --eq user=alice --select note,amount,date --size 3");
    let expected = "\
note                amount  date
------------------  ------  ----------
钻石 x3280          328.00  2024-04-02
The \"starter\" pack    6.00  2024-03-18
Gift, wrapped        12.50  2024-03-05
";
    assert_eq!(shown.stdout, expected);
    let footer = "rows 1-3\nnext: hbpage page orders.toml --eq user=alice --select note,amount,date --size 3 --cursor";
    assert!(shown.stderr.starts_with(footer), "{}", shown.stderr);
}

#[test]
fn the_printed_commands_can_be_pasted() {
    let dir = Scratch::new();
    dir.layout(
        "t",
        "key = '{user}/{n}'\n[fields]\nuser.type = 'text'\nn.type = 'text'",
    );
    std::fs::rename(dir.path("t.toml"), dir.path("my layout.toml")).unwrap();
    for user in [
        "it's $(touch x) `id` \"q\" * ~ !! \\n",
        "-用户",
        "a\n\x1b[2J'\\\u{202e}7",
    ] {
        let records = [1, 2, 3].map(|n| format!("{}\n", serde_json::json!({"user": user, "n": n})));
        dir.write("input", records.concat());
        dir.ok(&["load", "my layout.toml", "input", "--store", "a b.db"]);
        let mut shown = dir.ok(&[
            "--store",
            "a b.db",
            "page",
            "my layout.toml",
            "--eq",
            &format!("user={user}"),
            "--where",
            "n != 'x y'",
            "--reverse",
            "--select",
            "n",
            "--size=1",
            "--format=csv",
            "--budget=1m30s",
        ]);
        for (way, expected) in [
            ("next: ", "n\n2\n"),
            ("next: ", "n\n1\n"),
            ("previous: ", "n\n2\n"),
        ] {
            assert!(!shown.stderr.contains(['\x1b', '\u{202e}']));
            shown = dir.sh(shown
                .stderr
                .lines()
                .find_map(|line| line.strip_prefix(way))
                .unwrap());
            assert_eq!(shown.stdout, expected);
        }
    }
    assert!(!dir.path("x").exists());
}

#[test]
fn each_format_prints_only_data_on_standard_output() {
    let dir = with_orders();
    let page = |format: &str| {
        dir.sh(&format!("hbpage page orders.toml --eq game=21 --select date,amount,note --total --format {format}"))
    };
    assert_eq!(page("csv").stdout, "date,amount,note\n2024-03-05,98.00,\n");
    assert_eq!(
        page("tsv").stdout,
        "date\tamount\tnote\n2024-03-05\t98.00\t\n"
    );
    assert_eq!(
        page("jsonl").stdout,
        "{\"date\":\"2024-03-05\",\"amount\":\"98.00\",\"note\":null}\n"
    );
    let mut json: serde_json::Value = serde_json::from_str(&page("json").stdout).unwrap();
    assert!(json["stats"].take()["rows_scanned"].is_u64());
    let expected = serde_json::json!({
        "rows": [{"date": "2024-03-05", "amount": "98.00", "note": null}],
        "next": null, "prev": null, "offset": 0, "partial": false, "as_of": null,
        "total": {"rows": 1, "pages": 1, "exact": true}, "stats": null,
    });
    assert_eq!(json, expected);
    assert_has(
        &dir.sh("hbpage count orders.toml --format json").stdout,
        &["\"rows\": 7", "\"exact\": true"],
    );
    assert_has(
        &dir.sh("hbpage explain orders.toml --eq user=bob").stdout,
        &["bob$"],
    );
    assert_has(
        &dir.sh("hbpage completions bash").stdout,
        &["--max-age", "--resolve"],
    );
}

#[test]
fn control_characters_never_reach_the_terminal() {
    const NASTY: &str = "\x1b]0;x\x07\u{9b}2J\u{202e}";
    let dir = with_orders();
    let record = serde_json::json!({"user": "z", "date": "2024-01-01", "game": 1, "status": "s", "note": NASTY});
    dir.load("orders", record.to_string());
    assert_eq!(field([&dir.page("orders.toml --eq user=z")], "note"), NASTY);
    dir.write("bad.csv", format!("user,date,game,status\nu,{NASTY},1,s\n"));
    for said in [
        dir.sh("hbpage page orders.toml --eq user=z").stdout,
        dir.sh("hbpage page orders.toml --eq user=z --format json")
            .stdout,
        dir.ok(&["explain", "orders.toml", "--eq", &format!("note={NASTY}")])
            .stdout,
        dir.fails(2, &["page", "orders.toml", "--from", NASTY]),
        dir.fails(2, &["page", "orders.toml", "--where", NASTY]),
        dir.fails(2, &["page", "orders.toml", "--size", NASTY]),
        dir.fails(2, &["page", NASTY]),
        dir.fails(2, &[NASTY]),
        dir.fails(2, &["load", "orders.toml", "bad.csv"]),
    ] {
        assert!(
            !said.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{said:?}"
        );
    }
}

#[test]
fn a_wrong_request_exits_2_and_names_the_place() {
    let dir = with_orders();
    dir.write(
        "bad.toml",
        "table = 't'\nkey = '{k}'\n[fields]\nk = { type = 'text', widht = 3 }\n",
    );
    let cursor = dir.page("orders.toml --size 1")["next"].to_string();
    for (args, named) in [
        ("", "LAYOUT"),
        ("nowhere.toml", "nowhere.toml"),
        ("bad.toml", "widht"),
        ("orders.toml --eq usr=bob", "`user`"),
        ("orders.toml --eq bob", "--eq"),
        ("orders.toml --select amout", "`amount`"),
        ("orders.toml --where 'amount >'", "^"),
        ("orders.toml --from 2024-13-01", "2024-13-01"),
        (
            "orders.toml --from 2024-03-02 --to 2024-03-01",
            "2024-03-02",
        ),
        (
            "orders.toml --to 2024-03-01 --before 2024-03-01",
            "--before",
        ),
        ("orders.toml --cursor -nonsense", "cursor"),
        (
            &format!("orders.toml --reverse --cursor {cursor}"),
            "cursor",
        ),
        ("orders.toml --page 0", "page"),
        ("orders.toml --page 2 --tail", "--tail"),
        ("orders.toml --offset -1", "--offset"),
        ("orders.toml --size 0", "1 to 10,000 rows"),
        ("orders.toml --size 10001", "1 to 10,000 rows"),
        ("orders.toml --budget 5", "unit"),
        ("orders.toml --jobs 0", "--jobs"),
    ] {
        assert_has(&dir.sh_fails(2, &format!("hbpage page {args}")), &[named]);
    }
    assert_has(
        &dir.sh_fails(2, "hbpage create orders.toml --regions 4"),
        &["--split-at"],
    );
    assert_has(&dir.sh_fails(2, "hbpage browse orders.toml"), &["terminal"]);
}

#[test]
fn a_closed_pipe_is_success_and_a_full_disk_is_not() {
    let dir = with_orders();
    for args in [
        "page orders.toml",
        "page orders.toml --format csv",
        "count orders.toml",
        "completions zsh",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = dir
            .shell(&format!("hbpage {args}"))
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
        if cfg!(target_os = "linux") {
            assert_has(
                &dir.sh_fails(1, &format!("hbpage {args} > /dev/full")),
                &["cannot write"],
            );
        }
    }
}

#[test]
fn page_maps_are_kept_in_the_cache_directory() {
    let dir = with_orders();
    let files = |path: &str| std::fs::read_dir(dir.path(path)).map_or(0, Iterator::count);
    dir.page("orders.toml");
    assert_eq!(files("cache"), 0);
    assert_eq!(dir.count("orders.toml --max-age 10m --cache-dir maps"), 7);
    assert!(files("maps") > 0 && files("cache") == 0);
    assert_eq!(dir.count("orders.toml --max-age 10m"), 7);
    assert!(files("cache/hbpage") > 0);
    assert!(dir.page("orders.toml --total --max-age 10m")["as_of"].is_string());
}
