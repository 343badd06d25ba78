//! Verifying and mending indexes, and whose table they live in.

use std::time::Duration;

use hbpage::index::Options;
use hbpage::{At, Layout, Progress, Query};
use hbpage_testbed::{Action, Cell, Cluster, Delete, Fault, Proxy};

use super::{FIELDS, INDEXES, Indexed, ROWS, code, key, order};
use crate::rig::{Rig, Where, bare_rows, keys, on_both_stores, page, row, until_fired};

on_both_stores!(a_table_that_is_not_the_indexes_own_is_left_alone);

impl Indexed {
    /// For the two indexes and the page map.
    async fn differences(&self, repair: bool) -> Vec<u64> {
        let reports = self
            .table
            .verify_indexes(&Options::new().repair(repair))
            .await;
        reports.unwrap().iter().map(|it| it.differences).collect()
    }
}

async fn a_table_that_is_not_the_indexes_own_is_left_alone(place: Where) {
    let it = Indexed::orders(place).await;
    let other = Rig::unsplit(place).await;
    let other_name = if place == Where::HBase {
        &other.name
    } else {
        "other"
    };
    let foreign = it
        .rig
        .store
        .table(Layout::parse(&format!("table = '{other_name}'\n{FIELDS}")).unwrap());
    foreign.create(&[]).await.unwrap();
    foreign
        .put([serde_json::json!({ "k": "mine", "code": "x" })])
        .await
        .unwrap();
    let on_foreign = it
        .rig
        .table(&format!("index_table = '{other_name}'\n{FIELDS}{INDEXES}"));
    let of_another = it
        .rig
        .store
        .table(it.table.layout().with_table(other_name).unwrap());
    for (table, why) in [
        (on_foreign, "not made by hbpage"),
        (of_another, "another table"),
    ] {
        let build = table.build_indexes(&Options::new()).await;
        for refusal in [build, table.drop_indexes(&Options::new()).await] {
            assert!(refusal.unwrap_err().to_string().contains(why));
        }
        assert!(
            page(&table, &code("c1"), At::First, 5)
                .await
                .as_of
                .is_none()
        );
    }
    assert_eq!(foreign.count(&Query::new()).await.unwrap().rows, 1);
    assert_eq!(it.differences(false).await, [0, 0, 0]);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn what_a_broken_promise_hides_is_found_by_verify_and_mended_by_the_recheck() {
    let rig = Rig::unsplit(Where::HBase).await;
    rig.seed(&Vec::from_iter((0..ROWS).map(|n| order(n, "c", n))))
        .await;
    let it = Indexed::build(rig, &format!("server_timestamps = true\n{FIELDS}{INDEXES}")).await;
    let dated = [
        order(7000, "dated", 1),
        row("k03000x", &[("d:c", b"dated")]),
    ];
    it.rig.seed(&dated).await;
    let both = code("dated");
    it.sync().await;
    assert_eq!(it.found(&both).await, "");
    assert_eq!(it.differences(false).await, [2, 2, 2]);

    let checked = async || {
        it.table
            .index_status()
            .await
            .unwrap()
            .into_iter()
            .map(|it| it.checked)
    };
    let (before, round) = (
        checked().await.max().unwrap(),
        Options::new().recheck(Duration::from_secs(4)),
    );
    let (mut mended, mut rounds) = (0, 0);
    while checked().await.min().unwrap() <= before {
        let reports = it.table.sync_indexes(&round).await.unwrap();
        (mended, rounds) = (
            mended + reports.iter().map(|it| it.differences).sum::<u64>(),
            rounds + 1,
        );
        assert!(rounds < 300);
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    assert_eq!(
        (it.found(&both).await.as_str(), mended),
        ("k03000x k07000", 6)
    );
    assert_eq!(it.differences(false).await, [0, 0, 0]);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_repair_mends_a_damaged_index_table() {
    let it = Indexed::orders(Where::HBase).await;
    let java = it.java_index.as_ref().unwrap();
    let cells = java.scan();
    let of_kind = |kind: u8| cells.iter().filter(move |cell| cell.row[0] == kind);
    let entry_of = |n| of_kind(b'e').filter(move |cell| cell.value == key(n).as_bytes());
    let lost = entry_of(5).chain(of_kind(b'b').take(1));
    java.delete(&Vec::from_iter(
        lost.map(|cell| Delete::row(&cell.row).at(cell.timestamp.unwrap())),
    ));
    let orphan = |cell: &Cell| Cell::new([&cell.row[..], b"x"].concat(), "hbp:v", key(6)).at(1);
    java.put(&Vec::from_iter(entry_of(6).map(orphan)));

    assert_eq!(it.found(&code("c5")).await, "");
    assert!(
        it.differences(false).await[..2]
            .iter()
            .all(|found| *found >= 2)
    );
    it.differences(true).await;
    assert_eq!(it.differences(false).await, [0, 0, 0]);
    assert_eq!(it.found(&code("c5")).await, key(5));
    let sorted = it.with_total(&Query::new().sort("code"), At::Last).await;
    assert_eq!(sorted.total.unwrap().rows, ROWS);
}

/// The first sync reads B and stalls with its batch journalled. The row goes back to A, and a second
/// sync takes over. The first then wakes and writes its batch.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn a_sync_that_wakes_after_losing_its_lease_does_no_harm() {
    let (it, proxy) = (
        Indexed::orders(Where::HBase).await,
        Proxy::around(&Cluster::shared()),
    );
    it.rig.put(&[order(5, "b", 35)]).await;
    let stalled_store = it.rig.through(&proxy);
    let stalled = stalled_store.table(it.table.layout().clone());
    let options = Options::new().names(["by_code"]);
    let short = options.clone().lease(Duration::from_secs(5));
    // The first check-and-put takes the lease, and the second begins the batch.
    let begun = proxy.arm(Fault::on("Mutate", Action::Delay(Duration::from_millis(300))).skip(1));
    let mut sleeper = Box::pin(stalled.sync_indexes(&short));
    tokio::select! {
        ended = &mut sleeper => panic!("{ended:?}"),
        () = until_fired(&begun, 1) => {}
    }
    it.rig.put(&[order(5, "c5", 35)]).await;
    it.table.sync_indexes(&options).await.unwrap();

    let writes = proxy.calls("Multi");
    assert!(
        sleeper
            .await
            .unwrap_err()
            .to_string()
            .contains("taken over")
    );
    assert!(
        proxy.calls("Multi") > writes,
        "it wrote nothing after it woke"
    );
    let lagging = code("c5").max_lag(Duration::from_secs(600));
    assert_eq!(
        keys(&page(&it.table, &lagging, At::First, 5).await),
        [key(5)]
    );
    assert_eq!(it.differences(false).await, [0, 0, 0]);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_lost_reply_to_a_check_and_put_costs_no_lease() {
    let (it, proxy) = (
        Indexed::orders(Where::HBase).await,
        Proxy::around(&Cluster::shared()),
    );
    let table = it.rig.through(&proxy).table(it.table.layout().clone());
    for skip in 0..6 {
        it.rig.put(&bare_rows([key(7000 + skip as u64)])).await;
        let cut = proxy.arm(Fault::on("Mutate", Action::Cut).skip(skip));
        let reports = table.sync_indexes(&Options::new()).await.unwrap();
        assert!(
            cut.fired() == 1
                && reports
                    .iter()
                    .all(|it| it.entries == ROWS + 1 + skip as u64)
        );
    }
    assert_eq!(it.differences(false).await, [0, 0, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn a_build_surveys_a_table_without_expiry_once() {
    let it = Indexed::orders(Where::HBase).await;
    let rows_read_for_pages = async |options: Options| {
        let (pages, progress) = (Options::new().names(["_pages"]), Progress::default());
        it.table.drop_indexes(&pages).await.unwrap();
        let options = options.progress(progress.clone());
        it.table.build_indexes(&options).await.unwrap();
        progress.stats().rows_scanned
    };
    // One pass counts the rows, and a survey is a second.
    let alone = rows_read_for_pages(Options::new().names(["_pages"])).await;
    let after_an_index = rows_read_for_pages(Options::new()).await;
    assert!(
        alone >= 2 * ROWS && after_an_index < 3 * ROWS / 2,
        "{alone} {after_an_index}"
    );
    assert_eq!(it.differences(false).await, [0, 0, 0]);
}
