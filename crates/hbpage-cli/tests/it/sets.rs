//! One history in many tables.

use std::fmt::Write;
use std::rc::Rc;

use hbpage_testbed::{Cell, Cluster, Proxy, Table};

use crate::support::{Scratch, assert_has, field, through};

on_both_stores!(
    months_read_and_write_as_one_table,
    shards_merge_by_key,
    a_time_in_a_cell_picks_the_table,
    infer_offers_a_template_and_check_looks_at_each_table,
    each_period_keeps_its_own_row_under_one_key,
);

const ORDERS: &str = r#"
key = "{user}${date}${id}"
time = "date"
[fields]
user   = { type = "text" }
date   = { type = "date", format = "%Y%m%d", subtract_from = 1_000_000_000 }
id     = { type = "int", width = 3 }
amount = { type = "int", column = "d:amount" }
[indexes]
by_amount = { on = ["amount:desc"] }
"#;

/// The layout `set.toml`, for orders in a table for each month of 2024.
pub struct Months<'d> {
    dir: &'d Scratch,
    /// What the tables' names begin with.
    pub stem: String,
    /// On HBase, the tables from January to June.
    java: Vec<Rc<Table>>,
}

impl<'d> Months<'d> {
    /// Ann and Bob have three orders in each of these months. Ann's ids are 11 to 13 in January, and
    /// Bob's 500 more. Each amount is its order's id.
    pub fn load(dir: &'d Scratch, months: &[u32]) -> Self {
        let set = Self::empty(dir);
        set.add(months);
        set
    }

    fn empty(dir: &'d Scratch) -> Self {
        let stem = dir.table("his");
        dir.write(
            "set.toml",
            format!("table = '{stem}_{{date:%Y%m}}'{ORDERS}"),
        );
        dir.adopt(&format!("{stem}_date.hbpage"));
        let java = (1..=6).filter_map(|month| dir.adopt(&format!("{stem}_2024{month:02}")));
        Self {
            java: java.collect(),
            dir,
            stem,
        }
    }

    pub fn add(&self, months: &[u32]) {
        let mut csv = String::from("user,date,id,amount\n");
        for (month, day) in months
            .iter()
            .flat_map(|month| (1..=3).map(move |day| (month, day)))
        {
            for (user, id) in [("ann", month * 10 + day), ("bob", 500 + month * 10 + day)] {
                writeln!(csv, "{user},2024-{month:02}-{day:02},{id},{id}").unwrap();
            }
        }
        self.dir.load("set", csv);
    }

    fn java(&self, month: usize) -> &Table {
        &self.java[month - 1]
    }

    /// A line of shell with `$T` for the stem, and a store that can read snapshots if it is HBase.
    fn line(&self, line: &str) -> String {
        let site = |_| {
            format!(
                "export HBPAGE_STORE={};",
                Cluster::shared().site_xml().display()
            )
        };
        format!(
            "set -e; T={}; {} {line}",
            self.stem,
            self.java.first().map(site).unwrap_or_default()
        )
    }

    #[track_caller]
    fn sh(&self, line: &str) -> String {
        self.dir.sh(&self.line(line)).stdout
    }

    #[track_caller]
    fn fails(&self, code: i32, line: &str, words: &[&str]) {
        assert_has(&self.dir.sh_fails(code, &self.line(line)), words);
    }

    #[track_caller]
    fn ids(&self, flags: &str) -> String {
        let page = self.sh(&format!("hbpage page set.toml --format json {flags}"));
        field([&serde_json::from_str(&page).unwrap()], "id")
    }
}

fn months_read_and_write_as_one_table(dir: &Scratch) {
    let set = Months::empty(dir);
    set.add(&[1, 2, 4]);
    let ann = "43 42 41 23 22 21 13 12 11";
    assert_eq!(
        field(&dir.walk("set.toml --eq user=ann --size 2"), "id"),
        ann
    );
    assert_eq!(
        set.ids("--eq user=ann --from 2024-01-03 --to 2024-04-01"),
        "41 23 22 21 13"
    );
    assert_eq!(set.ids("--eq user=ann --size 4 --page last"), "11");
    assert_eq!(set.ids("--size 5 --offset 2"), "41 543 542 541 23");
    assert_eq!(set.ids("--sort amount --size 4"), "11 12 13 21");
    assert_eq!(set.ids("--eq user=ann --table ${T}_202402"), "23 22 21");
    assert_eq!(set.ids("--eq user=ann --eq _table=${T}_202401"), "13 12 11");
    assert_eq!(
        set.sh("hbpage summary set.toml --eq user=ann --by _table --sum amount --format csv")
            .replace(&set.stem, ""),
        "_table,_rows,sum(amount)\n_202401,3,36\n_202402,3,66\n_202404,3,126\n"
    );
    let explained = set.sh("hbpage explain set.toml --eq user=ann --eq date=2024-02-02");
    assert_has(&explained.replace(&set.stem, ""), &["_202403 to _202401"]);
    let export = "hbpage export --out - --format jsonl";
    assert_eq!(
        set.sh(&format!(
            "hbpage parts set.toml --parts 4 | xargs -n1 {export} --part"
        )),
        set.sh(&format!("{export} set.toml"))
    );
    set.fails(
        2,
        "hbpage count set.toml --table ${T}_x_{date:%Y}",
        &["no table's name fits"],
    );

    // A writer that goes by arrival put an order of March in April's table.
    let late = |month, amount| {
        let record = format!("user,date,id,amount\nann,2024-03-31,39,{amount}");
        set.sh(&format!("echo '{record}' | hbpage load set.toml - {month}"));
    };
    late("--table ${T}_202404", 0);
    assert_eq!(set.ids("--from 2024-03-01 --before 2024-04-01"), "39");
    late("", 39);
    let found = dir.page("set.toml --eq id=39 --select amount,_table");
    assert_eq!(field([&found], "amount"), "39");
    assert_eq!(field([&found], "_table"), format!("{}_202404", set.stem));
    set.sh("hbpage check set.toml");
    late("--table ${T}_202401", 0);
    assert_eq!(dir.count("set.toml --eq date=2024-03-31"), 1);
    let report = set.sh("! hbpage check set.toml 2>&1");
    assert_has(&report, &["picks another table for 1 row", "_202401"]);

    set.sh("hbpage delete set.toml --eq id=39 --yes");
    set.sh("hbpage update set.toml --eq user=ann --from 2024-02-03 --to 2024-04-01 --set amount=0 --yes");
    assert_eq!(set.ids("--eq amount=0"), "41 23");
    assert_eq!(dir.count("set.toml"), 18);

    let draft = set.sh("hbpage infer ${T}_202402");
    assert_has(&draft, &["tables are named alike", ":%Y%m}\""]);
    set.fails(
        2,
        "hbpage diff set.toml --old-table ${T}_202401 --out -",
        &["only with a set"],
    );
}

fn shards_merge_by_key(dir: &Scratch) {
    let layout = |name: &str, shard: &str, suffixes: [&str; 2]| {
        let stem = dir.table(name);
        let fields =
            format!("k = {{ type = 'text' }}\nv = {{ type = 'int', column = 'd:v' }}\n{shard}");
        dir.write(
            &format!("{name}.toml"),
            format!("table = '{stem}_{{shard}}'\nkey = '{{k}}'\n[fields]\n{fields}"),
        );
        for suffix in suffixes {
            dir.adopt(&format!("{stem}_{suffix}"));
        }
        stem
    };
    let stem = layout(
        "hashed",
        "shard = { hash = 'java-string', of = '{k}', buckets = 2, width = 2 }",
        ["00", "01"],
    );
    dir.load("hashed", "k,v\nd,4\na,1\nc,3\nb,2\n");
    assert_eq!(field(&dir.walk("hashed.toml --size 3"), "v"), "1 2 3 4");
    // Java hashes "a" to 97.
    assert_eq!(
        field([&dir.page(&format!("hashed.toml --table {stem}_01"))], "k"),
        "a c"
    );
    let explained = dir.sh("hbpage explain hashed.toml --eq k=b").stdout;
    assert_has(&explained, &[&format!(": {stem}_00.")]);

    let stem = layout("named", "shard = { values = ['eu', 'us'] }", ["eu", "us"]);
    dir.load("named", "k,shard,v\na,us,2\na,eu,1\nb,eu,3\n");
    let export = |flags| {
        dir.sh(&format!(
            "hbpage export named.toml --out - --select k,shard,v {flags}"
        ))
        .stdout
    };
    assert_eq!(export(""), "k,shard,v\na,eu,1\na,us,2\nb,eu,3\n");
    assert_eq!(export("--eq shard=us"), "k,shard,v\na,us,2\n");
    let load = format!("| hbpage load named.toml - --table {stem}_us");
    let refusal = dir.sh_fails(2, &format!("printf 'k,shard,v\\na,eu,9\\n' {load}"));
    assert_has(&refusal, &["eu", "does not belong"]);
    dir.sh(&format!("printf 'k,v\\na,2\\n' {load}"));
    assert_eq!(export(&format!("--table {stem}_us")), "k,shard,v\na,us,2\n");
    dir.write("other.csv", "k,shard,v\nc,asia,4\n");
    assert_has(
        &dir.sh_fails(2, "hbpage load named.toml other.csv"),
        &["asia"],
    );
}

fn each_period_keeps_its_own_row_under_one_key(dir: &Scratch) {
    for kind in ["int", "decimal"] {
        let stem = dir.table(kind);
        let fields = format!(
            "k = {{ type = '{kind}' }}
            day = {{ type = 'date', format = '%Y%m%d', column = 'd:day' }}"
        );
        let layout = format!("table = '{stem}_{{day:%Y}}'\nkey = '{{k}}'\n[fields]\n{fields}");
        dir.write("days.toml", layout);
        let _tables = [2021, 2022, 2025, 2026].map(|year| dir.adopt(&format!("{stem}_{year}")));
        dir.load("days", "k,day\n1,2021-12-31\n");
        dir.load("days", "k,day\n1,2022-01-01\n");
        // A row that arrived late is still the one that a record of its own year means.
        let late = format!("{stem}_2026");
        dir.sh(&format!(
            "printf 'k,day\\n1,2025-12-31\\n' | hbpage load days.toml - --table {late}"
        ));
        dir.load("days", "k,day\n1,2025-12-30\n");
        assert_eq!(
            dir.sh("hbpage export days.toml --select day,_table --out - --format csv")
                .stdout,
            format!(
                "day,_table\n2021-12-31,{stem}_2021\n2022-01-01,{stem}_2022\n2025-12-30,{late}\n"
            )
        );
    }
}

fn infer_offers_a_template_and_check_looks_at_each_table(dir: &Scratch) {
    let fields = "key = '{k}'\n[fields]\nk.type = 'text'\nat = { type = 'date', format = '%Y%m%d', column = 'd:at' }";
    for (pattern, parts) in [
        ("%Y%m%d}_v2", ["20201231_v2", "20210104_v2"]),
        ("%Gw%V}", ["2020w53", "2021w01"]),
        ("%y%m}", ["2012", "2101"]),
    ] {
        let stem = dir.table(&format!("alike{}", pattern.len())) + "_1999";
        dir.write(
            "alike.toml",
            format!("table = '{stem}_{{at:{pattern}'\n{fields}"),
        );
        let _tables = parts.map(|part| dir.adopt(&format!("{stem}_{part}")));
        dir.load("alike", "k,at\na,2020-12-31\nb,2021-01-04\n");
        let table = format!("{stem}_{}", parts[0]);
        assert_has(
            &dir.sh(&format!("hbpage infer {table}")).stdout,
            &[&format!(":{pattern}")],
        );
    }
    let stem = dir.table("families");
    let _tables = [2020, 2021].map(|year| dir.adopt(&format!("{stem}_{year}")));
    dir.write("own.toml", format!("table = '{stem}_{{at:%Y}}'\n{fields}"));
    dir.write(
        "other.toml",
        format!("table = '{stem}_2021'\n{}", fields.replace("d:", "e:")),
    );
    dir.load("own", "k,at\na,2020-12-31\n");
    dir.sh("hbpage check own.toml");
    dir.sh("hbpage create other.toml && ! hbpage check own.toml");
}

fn a_time_in_a_cell_picks_the_table(dir: &Scratch) {
    let stem = dir.table("log");
    let fields = "k = { type = 'text' }\nat = { type = 'timestamp', unit = 's', column = 'd:at' }";
    dir.write(
        "log.toml",
        format!(
            "table = '{stem}_{{at:%Y}}'\nkey = '{{k}}'\ntimezone = '+08:00'\n[fields]\n{fields}"
        ),
    );
    for year in [2023, 2024] {
        dir.adopt(&format!("{stem}_{year}"));
    }
    dir.load(
        "log",
        "k,at\na,2023-12-31T16:00:00Z\nb,2023-12-31T15:59:59Z\n",
    );
    assert_eq!(field([&dir.page("log.toml")], "k"), "b a");
    assert_eq!(
        field([&dir.page("log.toml --where 'at >= 2024-01-01'")], "k"),
        "a"
    );
    assert_has(
        &dir.sh_fails(
            2,
            "hbpage update log.toml --eq k=a --set at=2020-01-01 --yes",
        ),
        &["`at`", "table"],
    );
    assert_has(
        &dir.sh_fails(2, "printf 'k,at\\nc,\\n' | hbpage load log.toml -"),
        &["pick a table"],
    );
}

#[test]
#[ignore = "needs HBase"]
fn months_come_and_go_under_cursors_maps_and_indexes() {
    let dir = &Scratch::on_hbase();
    let set = Months::empty(dir);
    set.java(1).create_split(&["d VERSIONS=7", "e"], ["b"]);
    // The second order of 1 January, as Apache's client writes it.
    set.java(1)
        .put(&[Cell::new("ann$979759899$010", "d:amount", "10")]);
    set.add(&[1, 2, 3]);
    assert_eq!(
        (set.java(3).regions().len(), set.java(3).keys().len()),
        (2, 6)
    );
    assert_has(&set.sh("hbpage tables ${T}_202403"), &["7"]);

    let cursor = |size| dir.page(&format!("set.toml --eq user=ann --size {size}"))["next"].take();
    let after = |cursor: &serde_json::Value| {
        set.ids(&format!(
            "--eq user=ann --cursor {}",
            cursor.as_str().unwrap()
        ))
    };
    let (in_march, in_february) = (cursor(1), cursor(4));
    let mapped = "--eq user=ann --max-age 1h --offset 3 --size 4 --total";
    let (own_map, sorted) = (
        &format!("{mapped} --no-index"),
        "--sort amount:desc --offset 1 --size 4",
    );
    set.sh("hbpage index build set.toml");
    assert_has(
        &set.sh("hbpage explain set.toml --sort amount:desc"),
        &["by_amount"],
    );
    let answers = || [mapped, own_map, sorted].map(|flags| set.ids(flags));
    assert_eq!(answers(), ["23 22 21 13", "23 22 21 13", "532 531 523 522"]);

    set.add(&[5]);
    assert_eq!(answers(), ["33 32 31 23", "33 32 31 23", "552 551 533 532"]);
    set.sh("hbpage index sync set.toml");
    set.java(3).remove();
    let without_march = ["23 22 21 13", "23 22 21 13", "552 551 523 522"];
    assert_eq!(answers(), without_march);
    assert_eq!(after(&in_march), "23 22 21 13 12 10 11");
    assert_eq!(after(&in_february), "22 21 13 12 10 11");
    set.sh("hbpage index sync set.toml; hbpage index verify set.toml");
    assert_eq!(answers(), without_march);

    let proxy = Proxy::around(&Cluster::shared());
    let named = [1, 2, 5].map(|month| {
        let region = format!("{},", set.java(month).name());
        proxy.rewrite(region.as_bytes(), region.as_bytes())
    });
    assert_eq!(
        dir.count(&format!(
            "set.toml --from 2024-01-02 --to 2024-01-31{}",
            through(&proxy)
        )),
        4
    );
    assert_eq!(named.map(|it| it.fired() > 0), [true, true, false]);

    set.java(2).disable();
    for flags in ["", mapped, own_map, sorted] {
        set.fails(
            1,
            &format!("hbpage page set.toml {flags}"),
            &["_202402", "disabled"],
        );
    }
    assert_eq!(set.ids("--eq user=ann --from 2024-05-02"), "53 52");
}

#[test]
#[ignore = "needs HBase"]
fn each_table_of_a_set_has_its_own_time_to_live() {
    let dir = &Scratch::on_hbase();
    let set = Months::empty(dir);
    set.java(1).create(&["d TTL=3600"]);
    set.java(2).create(&["d"]);
    set.add(&[1, 2]);
    // It is older than any cell of January's, and its table keeps it for ever.
    set.java(2).put(&[Cell {
        timestamp: Some(1),
        ..Cell::new("ann$979759799$020", "d:amount", "20")
    }]);
    let expires = jiff::Timestamp::now().as_millisecond() + 8000;
    set.java(1).put(&[Cell {
        timestamp: Some(expires - 3_600_000),
        ..Cell::new("ann$979759899$010", "d:amount", "10")
    }]);
    set.sh("hbpage index build set.toml");
    let counts = || {
        ["", "--no-index", "--where 'amount > 0'"]
            .map(|flags| dir.count(&format!("set.toml --max-age 1h {flags}")))
    };
    assert!(counts().iter().all(|count| [13, 14].contains(count)));
    crate::support::wait_until("the cell expires", || {
        dir.count("set.toml --no-index") == 13
    });
    assert_eq!(counts(), [13; 3]);
}

#[test]
#[ignore = "needs HBase"]
fn a_set_is_taken_read_and_dropped_as_one_snapshot() {
    let dir = &Scratch::on_hbase();
    let set = Months::load(dir, &[1, 3]);
    let (tables, name) = ("${T}_{date:%Y%m}", "${T}-{date:%Y%m}");
    let own_snapshots =
        "hbpage snapshot list --format json | grep -o \"$T[^\\\"]*[.]of[^\\\"]*\" || true";
    set.fails(
        2,
        &format!("hbpage snapshot take {tables} $T"),
        &["same placeholder"],
    );
    set.sh("hbpage snapshot take ${T}_2024{month} $T-{month}");
    set.sh(&format!("hbpage snapshot take {tables} {name}"));
    // Each of these names fits the snapshots of another set too.
    set.sh("hbpage snapshot drop $T-{month}");
    for other in ["$T-{month}", "$T-2024{month}"] {
        let drop = format!("hbpage snapshot drop {other}");
        set.fails(2, &drop, &["has no snapshot"]);
    }
    set.sh("hbpage delete set.toml --eq id=32 --yes");
    assert_eq!(
        set.ids(&format!("--eq user=ann --snapshot {name}")),
        "33 32 31 13 12 11"
    );
    let changes = set.sh(&format!(
        "hbpage diff set.toml --old-snapshot {name} --select id --out -"
    ));
    assert_has(&changes, &["removed,32"]);
    assert_eq!(changes.lines().count(), 2);
    let export = "hbpage export --out - --format jsonl";
    let parts = set.sh(&format!(
        "hbpage parts set.toml --snapshot {name} --parts 3 | xargs -n1 {export} --part"
    ));
    assert_eq!(parts.lines().count(), 12);

    let taken = set.sh(own_snapshots);
    assert_eq!(taken.lines().count(), 2);
    set.sh(&format!(
        "hbpage snapshot drop {}",
        taken.lines().next().unwrap()
    ));
    set.fails(
        1,
        &format!("hbpage count set.toml --snapshot {name}"),
        &["1 of their 2"],
    );
    set.sh("hbpage snapshot take ${T}_202401 $T-202401");
    set.sh(&format!("hbpage snapshot drop {name}"));
    assert_eq!(
        set.ids(&format!("--eq user=ann --snapshot {name}")),
        "13 12 11"
    );
    set.sh("hbpage snapshot drop $T-202401");

    set.sh("hbpage export set.toml --take-snapshot --out all.jsonl");
    assert_eq!(dir.read("all.jsonl"), set.sh(&format!("{export} set.toml")));
    assert_eq!(set.sh(own_snapshots), "");
}
