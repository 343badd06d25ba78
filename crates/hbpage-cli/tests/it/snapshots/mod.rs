//! Snapshots, through the binary. Apache's client writes their tables.

mod exports;
mod remote;

use hbpage_testbed::{Cell, Cluster};

use crate::support::{Scratch, assert_has};

pub const ROWS: u64 = 1200;

/// A directory with `orders.toml`, a table of [`ROWS`] orders in three regions, and a snapshot of
/// it. Its shell has `$T` for the name of both, `$ROOT` for the root directory's path, and the
/// cluster's `hbase-site.xml` as its store.
pub struct Taken {
    pub dir: Scratch,
    pub name: String,
}

impl Taken {
    pub fn new() -> Self {
        let dir = Scratch::on_hbase();
        dir.example_layout("orders");
        dir.java().create_split(&["d"], ["u2", "u4"]);
        dir.java().write_orders(4, ROWS as usize / 4);
        let name = dir.java().name().to_owned();
        let taken = Self { dir, name };
        taken.sh("hbpage snapshot take $T $T");
        taken
    }

    pub fn line(&self, line: &str) -> String {
        let cluster = Cluster::shared();
        format!(
            "set -e; T={}; ROOT={}/root; export HBPAGE_STORE={}; {line}",
            self.name,
            cluster.directory().display(),
            cluster.site_xml().display()
        )
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.dir.sh(&self.line(line)).stdout
    }

    #[track_caller]
    pub fn fails(&self, code: i32, line: &str, words: &[&str]) -> String {
        let message = self.dir.sh_fails(code, &self.line(line));
        assert_has(&message, words);
        message
    }

    /// Adds a row that sorts first.
    pub fn add_row(&self) {
        let cell = Cell::new("a$979869898$1$paid", "d:note", "late");
        self.dir.java().put(&[cell]);
    }

    pub fn take_again(&self) {
        self.sh("hbpage snapshot drop $T; hbpage snapshot take $T $T");
    }

    /// Copies the snapshot to `backup/`, laid out as ExportSnapshot does it.
    fn back_up(&self) {
        self.sh("mkdir -p backup/.hbase-snapshot backup/archive/data/default
            cp -r $ROOT/.hbase-snapshot/$T backup/.hbase-snapshot
            cp -r $ROOT/data/default/$T backup/archive/data/default");
    }

    /// The names of the table's snapshots.
    fn listed(&self, flags: &str) -> Vec<String> {
        let listed = self.sh(&format!("hbpage snapshot list --format json {flags}"));
        let listed: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap();
        let own = listed.iter().filter(|it| it["table"] == *self.name);
        own.map(|it| it["name"].as_str().unwrap().into()).collect()
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let _ = self
            .dir
            .shell(&self.line("hbpage snapshot drop $T"))
            .output();
    }
}

#[test]
#[ignore = "needs HBase"]
fn snapshots_are_taken_listed_and_dropped() {
    let taken = Taken::new();
    let name = &*taken.name;
    taken.fails(2, "hbpage snapshot take $T $T", &[name, "exists"]);
    taken.fails(2, "hbpage snapshot take ${T}x s", &["does not exist"]);
    taken.fails(2, "hbpage snapshot drop ../x", &["not a snapshot's name"]);
    taken.fails(2, "hbpage snapshot take $T s --ttl 0", &["one second"]);
    // HBase takes one at a time of a table, so the second waits.
    taken.sh("hbpage snapshot take $T $T.a --ttl 2d & hbpage snapshot take $T $T.b; wait $!");
    let all = ["", ".a", ".b"].map(|suffix| format!("{name}{suffix}"));
    assert_eq!(taken.listed(""), all);
    let own = "| grep $T | tr -s ' '";
    let listed = taken.sh(&format!("hbpage snapshot list {own}"));
    let columns = Vec::from_iter(listed.lines().map(|line| line.split_whitespace().count()));
    assert_eq!(columns, [3, 4, 3], "{listed}");
    let of_files = taken.sh(&format!("hbpage tables --store file://$ROOT {own}"));
    assert_eq!(of_files, listed);
    taken.sh("hbpage snapshot drop $T.a; hbpage snapshot drop $T.b");
    assert_eq!(taken.listed("--store file://$ROOT"), [name]);
    taken.fails(2, "hbpage snapshot drop $T.a", &["has no snapshot"]);
    let on_root = "hbpage snapshot drop $T --store file://$ROOT";
    taken.fails(2, on_root, &["running cluster"]);
}

#[test]
#[ignore = "needs HBase"]
fn every_reading_command_reads_a_snapshot_and_its_backup() {
    let taken = Taken::new();
    let commands = [
        "count orders.toml --eq status=paid",
        "export orders.toml --out -",
        "export --table $T --cells --out -",
        "page orders.toml --page 7 --size 100 --format csv",
        "page orders.toml --eq user=u2 --reverse --format csv",
        "page orders.toml --sort amount --format csv",
        "summary orders.toml --by status --sum amount --format csv",
        "infer $T | grep '^key'",
    ];
    let answers = |flags: &str| {
        let answer = |command| taken.sh(&format!("hbpage {flags} {command}"));
        Vec::from_iter(commands.iter().map(answer))
    };
    let before = answers("");
    assert_eq!(before[1].lines().count() as u64, ROWS + 1);
    taken.add_row();
    assert_ne!(answers("")[1], before[1]);
    assert_eq!(answers("--snapshot $T"), before);
    taken.back_up();
    let by_setting = "--store hbase+zk://127.0.0.1:1 -D hbase.rootdir=$PWD/backup --snapshot $T";
    assert_eq!(answers(by_setting), before);
    taken.dir.java().remove();
    let backup = "--store file://$PWD/backup --snapshot $T";
    assert_eq!(answers(backup), before);
    for command in ["check orders.toml", "tables", "tables $T", "doctor"] {
        taken.sh(&format!("hbpage {command} {backup}"));
    }
}

#[test]
#[ignore = "needs HBase"]
fn what_a_snapshot_cannot_do_is_refused() {
    let taken = Taken::new();
    for command in [
        "load orders.toml examples/orders.csv",
        "create orders.toml",
        "delete orders.toml --all --yes",
        "update orders.toml --all --set note=x --yes",
        "index build orders.toml",
        "index sync orders.toml",
        "index drop orders.toml",
        "index status orders.toml",
    ] {
        let line = format!("hbpage {command} --snapshot $T");
        taken.fails(2, &line, &["can only be read"]);
    }
    assert_eq!(taken.sh("hbpage count orders.toml"), format!("{ROWS}\n"));

    let other = "hbpage count layouts/orders.toml --snapshot $T";
    taken.fails(2, other, &[&format!("--table {}", taken.name)]);
    assert_eq!(
        taken.sh(&format!("{other} --table $T")),
        format!("{ROWS}\n")
    );
    for (flags, remedy) in [
        ("--snapshot ${T}x", "has no snapshot"),
        ("--store file://$ROOT", "--snapshot"),
        ("--store file://$PWD --snapshot $T", "not HBase's root"),
        (
            "--store hbase+zk://127.0.0.1:1 --snapshot $T",
            "hbase.rootdir",
        ),
        ("--store hbpage.db --snapshot $T", "embedded store"),
    ] {
        taken.fails(2, &format!("hbpage count orders.toml {flags}"), &[remedy]);
    }
}

#[test]
#[ignore = "needs HBase"]
fn maps_and_parts_know_when_a_snapshot_was_taken() {
    let taken = Taken::new();
    let count = "hbpage count orders.toml --snapshot $T --format json";
    let counted = || {
        let count: serde_json::Value = taken.sh(count).parse().unwrap();
        (count["rows"].as_u64(), count["stats"]["rows_scanned"] == 0)
    };
    assert_eq!(
        [counted(), counted()],
        [false, true].map(|is_mapped| (Some(ROWS), is_mapped))
    );
    taken.sh("hbpage parts orders.toml --snapshot $T > parts; hbpage parts orders.toml > live");
    taken.add_row();
    let each = "for part in $(cat parts); do hbpage export --part $part --out - | sed 1d; done";
    let whole = taken.sh("hbpage export orders.toml --snapshot $T --out - | sed 1d");
    assert_eq!(taken.sh(each), whole);
    let of_live = "hbpage export --part $(head -1 live) --out x.csv --snapshot $T";
    taken.fails(2, of_live, &["live table"]);

    taken.take_again();
    assert_eq!(counted(), (Some(ROWS + 1), false));
    let outdated = "hbpage export --part $(head -1 parts) --out x.csv";
    taken.fails(2, outdated, &["taken again"]);
}

#[test]
#[ignore = "needs HBase"]
fn a_snapshot_never_uses_the_tables_indexes() {
    let taken = Taken::new();
    taken.sh("printf '\\n[indexes]\\nnotes = { on = [\"note\"] }\\n' >> orders.toml");
    taken.add_row();
    taken.sh("hbpage index build orders.toml");
    let ask = |command, flags| {
        taken.sh(&format!(
            "hbpage {command} orders.toml --eq note=late {flags}"
        ))
    };
    assert_eq!(
        [ask("count", ""), ask("count", "--snapshot $T")],
        ["1\n", "0\n"]
    );
    assert!(ask("explain", "").contains("notes"));
    assert!(!ask("explain", "--snapshot $T").contains("notes"));
    taken.sh("hbpage index drop orders.toml");
}
