//! What is particular to HBase 0.94. `testbed/test` also runs many of the other tests on it.

use std::sync::LazyLock;
use std::time::Duration;

use hbpage::{At, ErrorKind, Layout, Progress, Query, Store, Table};
use hbpage_testbed::{Cell, Cluster, Delete, OLD_RELEASE};
use serde_json::json;

use crate::rig::{keys, page, walk};

/// Its servers cut replies at a few rows, and do not say so.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::builder().version(OLD_RELEASE);
    cluster
        .set("hbase.client.scanner.max.result.size", 700)
        .start()
});

const FIELDS: &str =
    "key = '{k}'\n[fields]\nk.type = 'text'\nv = { type = 'text', column = 'd:v' }";

fn key(number: usize) -> String {
    format!("k{number:05}")
}

fn open(name: &str) -> Table {
    let layout = Layout::parse(&format!("table = '{name}'\n{FIELDS}")).unwrap();
    Store::open(CLUSTER.zk_uri()).unwrap().table(layout)
}

/// Each row's value is its number.
fn numbered(rows: usize, splits: &[usize]) -> (hbpage_testbed::Table, Table) {
    let java = CLUSTER.table("old");
    java.create_split(&["d"], splits.iter().copied().map(key));
    let cell = |number: usize| Cell::new(key(number), "d:v", number.to_string());
    java.put(&Vec::from_iter((0..rows).map(cell)));
    let table = open(java.name());
    (java, table)
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_short_reply_is_not_taken_for_the_end() {
    let (_java, table) = numbered(300, &[10, 20, 30, 40, 150]);
    let all = Vec::from_iter((0..300).map(key));
    assert_eq!(
        walk(&table, &Query::new(), 100).await.join(" "),
        all.join(" ")
    );
    let backward = walk(&table, &Query::new().reverse(true), 100)
        .await
        .join(" ");
    assert!(backward.split(' ').eq(all.iter().rev()));
    assert_eq!(table.count(&Query::new()).await.unwrap().rows, 300);
    let deep = page(&table, &Query::new(), At::Offset(200), 20).await;
    assert_eq!(keys(&deep), all[200..220]);
    let in_one_region = page(&table, &Query::new().filter("k >= k00200"), At::First, 20).await;
    assert!(
        in_one_region.stats.calls > 1,
        "the server did not cut its replies"
    );
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_budget_ends_a_search_that_the_server_would_not_interrupt() {
    let (_java, table) = numbered(40_000, &[]);
    let query = Query::new()
        .filter("v like '%39999'")
        .budget(Duration::from_millis(1));
    let pages = walk(&table, &query, 20).await;
    assert_eq!(pages.concat(), key(39_999));
    assert!(pages.len() > 2, "{pages:?}");
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_condition_too_long_for_the_server_is_tested_on_the_client() {
    let (_java, table) = numbered(50, &[]);
    // Each dash takes four bytes of a regex, which may have 65,535.
    let others = Vec::from_iter((0..1500).map(|n| format!("'{n}{}'", "-".repeat(20)))).join(",");
    let condition = format!("v in (7, {others})");
    assert_eq!(
        walk(&table, &Query::new().filter(condition), 20).await,
        [key(7)]
    );
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_map_needs_the_promise_and_then_sees_writes_flushes_and_expiry() {
    let java = CLUSTER.table("old");
    java.create(&["d TTL=3600"]);
    let expiry = jiff::Timestamp::now().as_millisecond() + 8000;
    let stamp = |n| expiry - if n < 100 { 3_600_000 } else { 1_800_000 };
    java.put(&Vec::from_iter(
        (0..5000).map(|n| Cell::new(key(n), "d:v", "").at(stamp(n))),
    ));
    java.flush();
    let progress = Progress::default();
    let query = (Query::new().max_age(Duration::from_secs(600))).progress(progress.clone());
    let layout = format!(
        "table = '{}'\nserver_timestamps = true\n{FIELDS}",
        java.name()
    );
    let promised = (Store::open(CLUSTER.zk_uri()).unwrap()).table(Layout::parse(&layout).unwrap());
    assert_eq!(promised.count(&query).await.unwrap().rows, 5000);
    assert_eq!(progress.warnings(), [""; 0]);

    java.delete(&[Delete::row(key(300)), Delete::row(key(4000))]);
    let left = expiry + 500 - jiff::Timestamp::now().as_millisecond();
    tokio::time::sleep(Duration::from_millis(left.max(0) as u64)).await;
    let count = promised.count(&query).await.unwrap();
    assert!(
        count.rows == 4898 && count.stats.rows_scanned < 2000,
        "{count:?}"
    );
    java.delete(&[Delete::row(key(301))]);
    java.major_compact();
    assert_eq!(promised.count(&query).await.unwrap().rows, 4897);

    assert_eq!(open(java.name()).count(&query).await.unwrap().rows, 4897);
    let warnings = progress.warnings().concat();
    assert!(warnings.contains("server_timestamps = true"), "{warnings}");
}

/// A put that reached the wrong region would never be answered.
#[tokio::test]
#[ignore = "needs HBase"]
async fn writes_by_stale_locations_reach_only_their_own_regions() {
    let (java, table) = numbered(200, &[100]);
    table.count(&Query::new()).await.unwrap();
    java.split(key(50));
    java.move_region(key(150));
    let records = (0..200).map(|number| json!({"k": key(number), "v": "new"}));
    table.put(records).await.unwrap();
    let cells = java.scan();
    assert_eq!(cells.len(), 200);
    assert!(cells.iter().all(|cell| cell.value == b"new"));
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn cells_are_read_from_whole_rows() {
    let java = CLUSTER.table("cells");
    java.create_split(&["d", "e"], [key(20)]);
    let cell = |n: usize| {
        Cell::new(
            key(n / 6),
            format!("{}:{}", ["d", "e"][n % 6 / 3], n % 3),
            "x",
        )
    };
    java.put(&Vec::from_iter((0..240).map(cell)));
    let cells = Store::open(CLUSTER.zk_uri())
        .unwrap()
        .table(Layout::raw_cells(java.name()).unwrap());
    for (query, count) in [
        (Query::new(), 240),
        (Query::new().reverse(true), 240),
        (Query::new().eq("family", "e").eq("qualifier", "1"), 40),
        (Query::new().eq("key", key(7)).eq("family", "e"), 3),
        (Query::new().max_age(Duration::from_secs(60)), 240),
    ] {
        assert_eq!(cells.count(&query).await.unwrap().rows, count);
        let (mut at, mut seen) = (Some(At::First), 0);
        while let Some(here) = at {
            let page = page(&cells, &query, here, 25).await;
            (at, seen) = (page.next.map(At::Cursor), seen + page.rows.len() as u64);
        }
        assert_eq!(seen, count);
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn an_update_passes_over_a_row_that_was_just_deleted() {
    let (java, table) = numbered(3, &[]);
    let query = Query::new().matching(move |row| {
        if row.key() == key(1).as_bytes() {
            java.delete(&[Delete::row(key(1))]);
        }
        true
    });
    let change = hbpage::update::Options::new().set("v", "new");
    assert_eq!(table.update(&query, &change).await.unwrap().rows, 2);
    for query in [Query::new(), Query::new().eq("v", "new")] {
        assert_eq!(table.count(&query).await.unwrap().rows, 2);
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn what_the_release_lacks_is_refused_by_name() {
    let refused = |error: hbpage::Error, lack: &str| {
        let message = error.to_string();
        assert!(
            message.contains("HBase 0.94") && message.contains(lack),
            "{message}"
        );
    };
    let table = open("shop:orders");
    refused(table.count(&Query::new()).await.unwrap_err(), "namespaces");
    refused(table.create(&[]).await.unwrap_err(), "namespaces");
    let (java, _) = numbered(1, &[]);
    let build = open(java.name())
        .build_indexes(&hbpage::index::Options::new())
        .await;
    refused(build.unwrap_err(), "indexes");
    #[cfg(feature = "snapshots")]
    {
        let store = table.store();
        let taken = store.take_snapshot(java.name(), "s", None).await;
        refused(taken.unwrap_err(), "snapshots");
        refused(store.snapshots().await.unwrap_err(), "snapshots");
        refused(store.drop_snapshot("s").await.unwrap_err(), "snapshots");
    }
    let mut secured = vec![("hbase.security.authentication", "kerberos", "Kerberos")];
    secured.extend(cfg!(feature = "tls").then_some((
        "hbase.client.netty.tls.enabled",
        "true",
        "TLS",
    )));
    for (name, value, lack) in secured {
        let store = Store::builder()
            .address(CLUSTER.zk_uri())
            .setting(name, value);
        refused(store.open().unwrap().ping().await.unwrap_err(), lack);
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_missing_table_and_a_disabled_one_are_named() {
    let missing = open("absent").count(&Query::new()).await.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotFound);
    let (java, table) = numbered(1, &[]);
    java.disable();
    let refusal = table.count(&Query::new()).await.unwrap_err().to_string();
    assert!(refusal.contains("it is disabled"), "{refusal}");
}
