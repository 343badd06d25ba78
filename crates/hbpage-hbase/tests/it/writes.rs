//! Tables and mutations, read back by Java.

use std::time::{SystemTime, UNIX_EPOCH};

use hbpage_hbase::{Client, ErrorKind, Mutation, Scan};
use hbpage_testbed::{Action, Cell, Cluster, Fault, Proxy};

use crate::support::*;

fn put(key: impl Into<Vec<u8>>, family: &'static str, value: Vec<u8>) -> Mutation {
    Mutation::Put {
        key: key.into(),
        cells: vec![(family.into(), "v".into(), value)],
        timestamp: None,
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn tables_are_created_listed_and_dropped() {
    let client = client();
    let name = format!("client_{:x}:t", fastrand::u64(..));
    let (families, splits) = (
        ["e".into(), "d".into()],
        ["m".into(), "c".into(), "m".into()],
    );
    assert!(!client.list_tables().await.unwrap().contains(&name));
    assert!(
        client
            .create_table(&name, &families, &splits, &[])
            .await
            .unwrap()
    );
    assert!(
        !client
            .create_table(&name, &families, &[], &[])
            .await
            .unwrap()
    );
    assert!(client.list_tables().await.unwrap().contains(&name));
    assert_eq!(family_names(&client, &name).await, ["d", "e"]);
    let regions = client.regions(&name).await.unwrap();
    let starts: Vec<_> = regions.iter().map(|region| &region.start[..]).collect();
    assert_eq!(starts, [&b""[..], b"c", b"m"]);

    client.drop_table(&name).await.unwrap();
    let failures = [
        client.drop_table(&name).await.unwrap_err(),
        client.families(&name).await.unwrap_err(),
        client.regions(&name).await.unwrap_err(),
        client.scan(Scan::new(&name)).next().await.unwrap_err(),
        client
            .mutate(&name, vec![put("a", "d", Vec::new())])
            .await
            .unwrap_err(),
    ];
    for failure in failures {
        assert_says(&failure, ErrorKind::TableNotFound, &[&name, "hbase+zk://"]);
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn java_reads_what_was_put_and_not_what_was_deleted() {
    let client = client();
    let table = Cluster::shared().table("client");
    table.create_split(&["d VERSIONS=3"], ["b"]);
    let older = ["a", "b", "c"].map(|key| [1, 2].map(|at| Cell::new(key, "d:old", "x").at(at)));
    table.put(older.as_flattened());
    let delete_columns = |key: &str, columns| Mutation::DeleteColumns {
        key: key.into(),
        columns,
        timestamp: None,
    };
    let mutations = vec![
        Mutation::Put {
            key: "a".into(),
            cells: vec![
                ("d".into(), "".into(), vec![0, 0xFF]),
                ("d".into(), "e".into(), vec![]),
            ],
            timestamp: Some(7),
        },
        delete_columns("a", vec![("d".into(), "old".into())]),
        Mutation::DeleteRow {
            key: "b".into(),
            timestamp: None,
        },
        delete_columns("c", Vec::new()),
    ];
    client.mutate(table.name(), mutations).await.unwrap();
    let expected = [
        Cell::new("a", "d:", [0, 0xFF]).at(7),
        Cell::new("a", "d:e", "").at(7),
        Cell::new("c", "d:old", "x").at(2),
    ];
    assert_eq!(table.scan(), expected);

    let refusal = |mutation| async {
        client
            .mutate(table.name(), vec![mutation])
            .await
            .unwrap_err()
    };
    assert_says(
        &refusal(put("a", "nope", vec![])).await,
        ErrorKind::NoSuchFamily,
        &["nope"],
    );
    assert_says(
        &refusal(put("", "d", vec![])).await,
        ErrorKind::Invalid,
        &["32767"],
    );
    assert_says(
        &refusal(put([b'k'; 32768], "d", vec![])).await,
        ErrorKind::Invalid,
        &["32767"],
    );
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_large_batch_survives_stale_regions_and_lost_replies() {
    let (client, proxy) = proxied(&[]);
    let table = table_of(&["k0000"], &["k2000", "k4000"]);
    client.regions(table.name()).await.unwrap();
    table.move_region("k0000");
    table.split("k7000");
    let cut = proxy.arm(Fault::on("Multi", Action::Cut).skip(1));
    let value = |key: &String| key.repeat(if key.ends_with("000") { 300_000 } else { 1 });
    let mut mutations: Vec<_> = numbered(9000)
        .iter()
        .map(|k| put(&**k, "d", value(k).into()))
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut mutations);
    client.mutate(table.name(), mutations).await.unwrap();
    assert_eq!(cut.fired(), 1);
    let stored = table.scan().into_iter().map(|cell| (cell.row, cell.value));
    assert!(
        stored.eq(numbered(9000)
            .iter()
            .map(|k| (k.clone().into(), value(k).into())))
    );
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_creation_whose_reply_is_lost_still_counts_as_ours() {
    let (client, proxy) = proxied(&[]);
    let table = Cluster::shared().table("client");
    let cut = proxy.arm(Fault::on("CreateTable", Action::Cut));
    assert!(
        client
            .create_table(table.name(), &["d".into()], &[], &[])
            .await
            .unwrap()
    );
    assert_eq!((cut.fired(), table.exists()), (1, true));
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn the_servers_time_is_a_recent_lower_bound() {
    let time = *client().server_time().await.unwrap().start();
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_millis() as i64;
    assert!((now - 120_000..=now).contains(&time), "{time} at {now}");
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn batches_shrink_to_a_row_threshold_and_wait_for_a_quota() {
    let cluster = Cluster::builder()
        .set("hbase.rpc.rows.warning.threshold", 1000)
        .set("hbase.rpc.rows.size.threshold.reject", true)
        .set("hbase.quota.enabled", true)
        .set("hbase.quota.refresh.period", 1000)
        .start();
    let proxy = Proxy::around(&cluster);
    let connect = |setting| {
        let mut config = configure(cluster.zk_uri(), &[setting]);
        for (name, address) in proxy.routes() {
            config.resolve(&name, &address).unwrap();
        }
        Client::new(config).unwrap()
    };
    let keys = numbered(4000);
    let puts = |value: &str| Vec::from_iter(keys.iter().map(|k| put(&**k, "d", value.into())));
    let table = cluster.table("limits");
    table.create(&["d"]);
    let holds = |value: &str| {
        let stored = table.scan().into_iter().map(|cell| (cell.row, cell.value));
        stored.eq(keys.iter().map(|k| (k.clone().into(), value.into())))
    };

    // Shrinking spends no retries, and the client remembers the size that was accepted.
    let client = connect(("hbase.client.retries.number", "0"));
    let refusals = || proxy.exceptions().values().sum::<usize>();
    client.mutate(table.name(), puts("1")).await.unwrap();
    let refused = refusals();
    // Older releases only log a large batch.
    assert!(refused > 0 || cluster.release() < (2, 3));
    assert!(holds("1"));
    client.mutate(table.name(), puts("2")).await.unwrap();
    assert_eq!(refusals(), refused);

    cluster.call("Quotas.limitWrites", [table.name(), "400"]);
    let hurried = connect(("hbase.client.operation.timeout", "200"));
    for attempt in 0.. {
        match hurried.mutate(table.name(), puts("3")).await {
            Err(error) if error.to_string().contains("ThrottlingException") => break,
            outcome => assert!(attempt < 300, "never throttled: {outcome:?}"),
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    let before = proxy.calls("Multi");
    let client = connect(("hbase.client.retries.number", "3"));
    client.mutate(table.name(), puts("4")).await.unwrap();
    assert!(holds("4"));
    let calls = proxy.calls("Multi") - before;
    assert!(calls < 400, "{calls} calls");
}
