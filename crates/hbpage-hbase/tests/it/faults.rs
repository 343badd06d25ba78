//! Scans while regions change, leases end and replies go astray.

use std::time::Duration;

use hbpage_hbase::{Client, ErrorKind, Row, Scanner};
use hbpage_testbed::{Action, Cell, Cluster, Fault};

use crate::support::*;

const TWO_ROWS_A_CALL: (&str, &str) = ("hbase.client.scanner.caching", "2");

/// The rows of the next `batches` replies, and how many of the calls failed.
async fn take(scanner: &mut Scanner, batches: usize) -> (Vec<Row>, u64) {
    let (mut rows, mut failed) = (Vec::new(), 0);
    for _ in 0..batches {
        let Some(batch) = scanner.next().await.unwrap() else {
            break;
        };
        rows.extend(batch.rows);
        failed += batch.calls - 1;
    }
    (rows, failed)
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_pause_beyond_the_lease_repeats_and_loses_nothing() {
    let (client, _proxy) = proxied(&[TWO_ROWS_A_CALL]);
    let table = table_of(&numbered(10), &[]);
    let mut single = client.scan(scan(&table, |s| s.single_scanner = true));
    single.next().await.unwrap();
    let mut scanner = client.scan(scan(&table, |_| {}));
    let (first, _) = take(&mut scanner, 2).await;
    while table.open_scanners() > 0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let (rest, failed) = take(&mut scanner, usize::MAX).await;
    assert_eq!((first.len(), failed), (4, 1));
    assert_eq!(keys(&[first, rest].concat()), numbered(10));

    assert!(single.next().await.unwrap().is_none());
    assert_eq!(single.remaining(), Some((b"k0001\0".into(), None)));
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_row_in_pieces_stays_whole_through_a_move_a_split_and_a_merge() {
    let client = client();
    let table = table_of(&["a", "c", "d"], &[]);
    let wide = (0..100).map(|n| Cell::new("b", format!("d:{n:03}"), "x"));
    table.put(&wide.collect::<Vec<_>>());
    let changes: [&dyn Fn(); 3] = [&|| table.move_region("b"), &|| table.split("c"), &|| {
        table.merge("c")
    }];
    let mut scans = [false, true].map(|reversed| {
        let pieces = scan(&table, |s| (s.reversed, s.max_reply_bytes) = (reversed, 1));
        (client.scan(pieces), Vec::new())
    });
    for change in changes {
        for (scanner, rows) in &mut scans {
            rows.extend(take(scanner, 40).await.0);
            assert!(!keys(rows).contains(&"b".into()));
        }
        change();
        for (scanner, _) in &mut scans {
            let (rows, failed) = take(scanner, 1).await;
            assert!(rows.is_empty() && failed > 0);
        }
    }
    for ((mut scanner, mut rows), expected) in scans.into_iter().zip(["abcd", "dcba"]) {
        rows.extend(drain(&mut scanner).await);
        assert_eq!(keys(&rows).concat(), expected);
        let wide = rows.iter().find(|row| row.key() == b"b").unwrap();
        let qualifiers = wide.cells().map(|cell| cell.qualifier.to_vec());
        assert!(qualifiers.eq((0..100).map(|n| format!("{n:03}").into_bytes())));
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn cut_dropped_and_late_replies_repeat_and_lose_nothing() {
    let table = table_of(&numbered(12), &["k0006"]);
    let late = Action::Delay(Duration::from_millis(900));
    let check = async |method, action, skip| {
        let (client, proxy) = proxied(&[TWO_ROWS_A_CALL, ("hbase.rpc.timeout", "700")]);
        let trigger = proxy.arm(Fault::on(method, action).skip(skip));
        let mut found = read_keys(&client, scan(&table, |s| s.reversed = skip == 1)).await;
        if skip == 1 {
            found.reverse();
        }
        assert_eq!(
            (found, trigger.fired()),
            (numbered(12), 1),
            "{method} {action:?} {skip}"
        );
    };
    let places = [("Meta", 0), ("Scan", 0), ("Scan", 1), ("Scan", 2)];
    let checks = [Action::Cut, Action::Drop, late]
        .into_iter()
        .flat_map(|action| places.map(|(method, skip)| check(method, action, skip)));
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_silent_server_is_named_within_the_operation_timeout() {
    let (client, proxy) = proxied(&[("hbase.client.operation.timeout", "1500")]);
    let table = table_of(&["a"], &[]);
    let dropped = proxy.arm(Fault::on("Scan", Action::Drop).times(100));
    let error = client.scan(scan(&table, |_| {})).next().await.unwrap_err();
    let server = &table.regions()[0].server;
    assert_says(
        &error,
        ErrorKind::Unavailable,
        &[table.name(), server, "did not answer"],
    );
    assert!(dropped.fired() > 0);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_disabled_remade_or_dropped_table_is_noticed_despite_the_cache() {
    let (warm, table) = (client(), table_of(&["a"], &[]));
    let failure = async |client: &Client, family: &'static str| {
        let narrow = scan(&table, |s| s.families = vec![family.into()]);
        client.scan(narrow).next().await.unwrap_err()
    };
    assert_says(
        &failure(&warm, "nope").await,
        ErrorKind::NoSuchFamily,
        &["nope"],
    );
    assert_eq!(read_keys(&warm, scan(&table, |_| {})).await, ["a"]);
    if Cluster::shared().release() >= (2, 0) {
        table.disable();
        for client in [&warm, &client()] {
            assert_says(
                &failure(client, "d").await,
                ErrorKind::TableDisabled,
                &["enable"],
            );
        }
        table.enable();
    }
    let old = warm.regions(table.name()).await.unwrap();
    table.truncate();
    table.put(&[Cell::new("b", "d:v", "1")]);
    assert_eq!(read_keys(&warm, scan(&table, |_| {})).await, ["b"]);
    assert_ne!(warm.regions(table.name()).await.unwrap()[0].id, old[0].id);
    table.remove();
    assert_says(
        &failure(&warm, "d").await,
        ErrorKind::TableNotFound,
        &[table.name()],
    );
}

#[test]
#[ignore = "needs HBase"]
fn a_client_outlives_the_runtime_that_connected_it() {
    let (client, table) = (client(), table_of(&["a"], &[]));
    for _ in 0..2 {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        assert_eq!(
            runtime.block_on(read_keys(&client, scan(&table, |_| {}))),
            ["a"]
        );
    }
}

/// A proxy that is dropped keeps its connections, and refuses new ones.
#[tokio::test]
#[ignore = "needs HBase"]
async fn only_an_idle_connection_is_replaced() {
    for (max_idle, is_kept) in [("600000", true), ("100", false)] {
        let (client, proxy) = proxied(&[
            (
                "hbase.ipc.client.connection.minIdleTimeBeforeClose",
                max_idle,
            ),
            ("hbase.client.retries.number", "0"),
        ]);
        client.ping().await.unwrap();
        drop(proxy);
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_eq!(client.ping().await.is_ok(), is_kept);
    }
}
