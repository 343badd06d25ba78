//! Commands stopped part-way.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use hbpage_testbed::{Action, Cluster, Fault, Proxy};

use crate::support::{Scratch, assert_has, field, wait_until};

const NUMBERS: &str =
    "key = '{n}'\n[fields]\nn = { type = 'int', width = 9 }\nv = { type = 'int', column = 'd:v' }";

fn interrupt(child: &Child) {
    let sent = Command::new("bash")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status();
    assert!(sent.unwrap().success());
}

#[test]
fn an_embedded_store_survives_a_kill_during_a_load() {
    let dir = Scratch::new();
    dir.layout("t", NUMBERS);
    dir.sh("hbpage create t.toml");
    let mut stored = 0;
    for pause in [0, 150] {
        let mut load = dir
            .command(&["load", "t.toml", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = std::io::BufWriter::new(load.stdin.take().unwrap());
        let feeder = std::thread::spawn(move || {
            _ = writeln!(input, "n,v");
            (stored..).find(|n| writeln!(input, "{n},{n}").is_err())
        });
        // Reading while the load runs also shows that two processes can share the store.
        let newest = || {
            field([&dir.page("t.toml --tail --size 1")], "v")
                .parse::<u64>()
                .ok()
        };
        wait_until("a batch is stored", || newest() > Some(stored));
        let seen = newest().unwrap();
        std::thread::sleep(Duration::from_millis(pause));
        load.kill().unwrap();
        assert_eq!(load.wait().unwrap().signal(), Some(9));
        feeder.join().unwrap();

        stored = dir.count("t.toml --where 'v is not null'");
        assert!(stored > seen);
        assert_eq!(newest(), Some(stored - 1));
    }
}

#[test]
fn ctrl_c_ends_a_load_that_waits_for_input() {
    let dir = Scratch::new();
    dir.layout("t", NUMBERS);
    let mut command = dir.command(&["load", "t.toml", "-"]);
    let mut load = command
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = load.stdin.take().unwrap();
    // More than a pipe holds, so the load has begun to read when this returns.
    input.write_all(&[b'\n'; 1 << 18]).unwrap();
    interrupt(&load);
    let output = load.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_has(&String::from_utf8_lossy(&output.stderr), &["interrupted"]);
}

#[test]
#[ignore = "needs HBase"]
fn ctrl_c_during_a_count_leaves_no_scanner_open() {
    let (dir, proxy) = (Scratch::on_hbase(), Proxy::around(&Cluster::shared()));
    dir.example_layout("orders");
    dir.java().create(&["d"]);
    dir.java().write_orders(4, 500);
    let slow =
        proxy.arm(Fault::on("Scan", Action::Delay(Duration::from_millis(100))).times(10_000));
    let mut count = dir.command(&[
        "count",
        "orders.toml",
        "-D",
        "hbase.client.scanner.caching=2",
    ]);
    for (name, address) in proxy.routes() {
        count.args(["--resolve", &format!("{name}={address}")]);
    }
    let count = count.stdout(Stdio::piped()).spawn().unwrap();
    wait_until("a scanner is open", || {
        slow.fired() > 8 && dir.java().open_scanners() > 0
    });
    interrupt(&count);
    let output = count.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(130), &b""[..])
    );
    assert_eq!(dir.java().open_scanners(), 0);
}
