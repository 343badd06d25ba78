//! Page maps: what they spare, and what must never make them wrong.

mod exchanged_files;
#[cfg(feature = "snapshots")]
mod pieces;
mod ranges;

use std::time::Duration;

use futures_util::future::try_join_all;
use hbpage::{At, ErrorKind, Page, PageRequest, Progress, Query, Store, Table};
use hbpage_testbed::{Action, Cell, Cluster, Fault, Proxy};
use tokio::time::timeout;

use crate::rig::{Rig, Where, bare_rows, keys, on_both_stores, page, until_fired};

on_both_stores!(
    a_cursors_place_comes_from_the_map,
    a_map_spares_untouched_rows,
    a_page_far_past_the_end_of_a_partial_map_is_empty,
    a_table_made_again_is_counted_again,
    concurrent_requests_share_one_count,
    no_cache_file_makes_a_page_wrong
);

const ROWS: u64 = 4000;

fn key(n: u64) -> String {
    format!("k{n:05}")
}

fn mapped() -> Query {
    Query::new().max_age(Duration::from_secs(600))
}

async fn history(place: Where) -> Rig {
    let rig = Rig::new(place, &[key(1000), key(2500)]).await;
    rig.seed(&bare_rows((0..ROWS).map(key))).await;
    rig
}

fn view(rig: &Rig, store: &Store) -> Table {
    store.table(rig.plain_table().layout().clone())
}

/// Asserts the row at offset 3,000, and the total.
async fn jump(table: &Table, query: &Query, row: u64, total: u64) -> Page {
    let page = table
        .page(
            query,
            PageRequest::new(At::Offset(3000)).size(1).total(true),
        )
        .await
        .unwrap();
    assert_eq!(
        (keys(&page), page.total.unwrap().rows),
        (vec![key(row)], total)
    );
    page
}

async fn a_map_spares_untouched_rows(place: Where) {
    let rig = history(place).await;
    let table = view(&rig, &rig.reopen().bookmark_every(8).open().unwrap());
    let first = jump(&table, &mapped(), 3000, ROWS).await;
    assert!(first.stats.rows_scanned >= ROWS && first.as_of.is_some());
    // Only a scan of flushed files can pass old cells unread.
    rig.java.iter().for_each(|java| java.flush());
    let back = jump(&table, &mapped().reverse(true), 999, ROWS).await;
    assert!(
        back.stats.rows_scanned < 20 && back.as_of == first.as_of,
        "{:?}",
        back.stats
    );

    rig.put(&bare_rows(["a", "k00500x", "z"])).await;
    rig.delete(&[key(7)]).await;
    let after = jump(&table, &mapped(), 2999, ROWS + 2).await;
    assert!(
        place == Where::Embedded || (after.stats.rows_scanned < 100 && after.as_of == first.as_of),
        "{:?}",
        after.stats
    );

    let afresh = jump(
        &table,
        &Query::new().max_age(Duration::ZERO),
        2999,
        ROWS + 2,
    )
    .await;
    assert!(afresh.stats.rows_scanned >= ROWS && afresh.as_of > first.as_of);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_map_stays_right_while_regions_move_split_and_merge() {
    let rig = history(Where::HBase).await;
    let (table, java) = (rig.plain_table(), rig.java.as_ref().unwrap());
    java.flush();
    jump(&table, &mapped(), 3000, ROWS).await;
    // Only the region that moved is surveyed and counted again.
    java.move_region(key(0));
    let moved = jump(&table, &mapped(), 3000, ROWS).await.stats;
    assert!((200..ROWS).contains(&moved.rows_scanned), "{moved:?}");
    assert!(jump(&table, &mapped(), 3000, ROWS).await.stats.rows_scanned < 200);

    // The compactions leave no trace of the deletes but the new regions.
    rig.delete(&[key(1)]).await;
    java.split(key(500));
    java.major_compact();
    jump(&table, &mapped(), 3001, ROWS - 1).await;
    rig.delete(&[key(2000)]).await;
    java.merge(key(2500));
    java.major_compact();
    jump(&table, &mapped(), 3002, ROWS - 2).await;
}

async fn a_table_made_again_is_counted_again(place: Where) {
    let rig = history(place).await;
    let table = view(&rig, &rig.reopen().open().unwrap());
    jump(&table, &mapped(), 3000, ROWS).await;
    rig.store.drop_table(&rig.name).await.unwrap();
    rig.create().await;
    rig.seed(&bare_rows((100..3500).map(key))).await;
    jump(&table, &mapped(), 3100, 3400).await;
}

async fn concurrent_requests_share_one_count(place: Where) {
    let rig = history(place).await;
    rig.java.iter().for_each(|java| java.flush());
    let (table, progress) = (rig.plain_table(), Progress::default());
    let query = mapped().progress(progress.clone());
    let counts = try_join_all((0..8).map(|_| table.count(&query)))
        .await
        .unwrap();
    assert!(counts.iter().all(|count| count.rows == ROWS));
    // One survey and one count.
    assert!(
        progress.stats().rows_scanned < 3 * ROWS,
        "{:?}",
        progress.stats()
    );
}

async fn a_cursors_place_comes_from_the_map(place: Where) {
    let rig = history(place).await;
    let table = rig.plain_table();
    for (added, query) in [(1, mapped()), (2, mapped().reverse(true))] {
        let cursor = page(&table, &query, At::Offset(3000), 1)
            .await
            .prev
            .unwrap();
        rig.put(&bare_rows([format!("a{added}"), format!("z{added}")]))
            .await;
        let before = async || table.count_before(&query, &cursor).await.unwrap();
        assert_eq!(before().await.rows, 3001);
        table.count(&query).await.unwrap();
        let before = before().await;
        assert_eq!((before.rows, before.exact), (3001, true));
        assert!(before.stats.rows_scanned < 1000, "{before:?}");
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_count_that_cannot_get_the_map_gives_what_is_known() {
    let (rig, proxy) = (
        history(Where::HBase).await,
        Proxy::around(&Cluster::shared()),
    );
    let table = view(&rig, &rig.through(&proxy));
    let stalled = proxy.arm(Fault::on("Scan", Action::Drop));
    let counter = table.clone();
    let holder = tokio::spawn(async move { counter.count(&mapped()).await });
    until_fired(&stalled, 1).await;
    let hurried = mapped().budget(Duration::from_millis(200));
    let count = table.count(&hurried).await.unwrap();
    assert!((1..=ROWS).contains(&count.rows), "{count:?}");
    assert!(!holder.is_finished());
    holder.abort();
}

/// Far longer than any page takes, and shorter than the wait for a reply that never comes.
const UNSTALLED: Duration = Duration::from_secs(30);

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_shallow_page_does_not_wait_for_a_count_of_its_map() {
    let (rig, proxy) = (
        history(Where::HBase).await,
        Proxy::around(&Cluster::shared()),
    );
    let table = view(&rig, &rig.through(&proxy));
    let stalled = proxy.arm(Fault::on("Scan", Action::Drop));
    let counter = table.clone();
    let count = tokio::spawn(async move { counter.count(&mapped()).await });
    until_fired(&stalled, 1).await;
    let found = timeout(UNSTALLED, page(&table, &mapped(), At::Offset(3000), 1)).await;
    assert_eq!(keys(&found.unwrap()), [key(3000)]);
    assert!(!count.is_finished());
    count.abort();
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_silent_master_costs_the_map_and_not_the_answer() {
    let (rig, proxy) = (
        history(Where::HBase).await,
        Proxy::around(&Cluster::shared()),
    );
    let table = view(&rig, &rig.through(&proxy));
    let silent = proxy.arm(Fault::on("GetClusterStatus", Action::Drop).times(100));
    let found = timeout(UNSTALLED, jump(&table, &mapped(), 3000, ROWS)).await;
    assert!(found.is_ok() && silent.fired() > 0);
    rig.delete(&[key(7)]).await;
    jump(&table, &mapped(), 3001, ROWS - 1).await;
}

async fn no_cache_file_makes_a_page_wrong(place: Where) {
    let rig = history(place).await;
    rig.java.iter().for_each(|java| java.flush());
    let cache = rig.directory.path().join("cache");
    let process = || view(&rig, &rig.reopen().cache_dir(&cache).open().unwrap());
    jump(&process(), &mapped(), 3000, ROWS).await;
    assert!(
        jump(&process(), &mapped(), 3000, ROWS)
            .await
            .stats
            .rows_scanned
            < 200
    );

    let file = std::fs::read_dir(&cache)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let intact = std::fs::read(&file).unwrap();
    let mut flipped = intact.clone();
    flipped[intact.len() / 2] ^= 1;
    for damaged in [&flipped, &intact[..intact.len() / 2], b""] {
        std::fs::write(&file, damaged).unwrap();
        assert!(
            jump(&process(), &mapped(), 3000, ROWS)
                .await
                .stats
                .rows_scanned
                >= ROWS
        );
    }

    // Two take turns with the file, and an old copy of it comes back.
    let pair = [process(), process()];
    for deleted in 1..=4 {
        rig.delete(&[key(deleted * 600)]).await;
        let query = mapped();
        futures_util::future::join_all(
            pair.iter()
                .map(|table| jump(table, &query, 3000 + deleted, ROWS - deleted)),
        )
        .await;
        std::fs::write(&file, &intact).unwrap();
        jump(&process(), &mapped(), 3000 + deleted, ROWS - deleted).await;
    }

    std::fs::remove_dir_all(&cache).unwrap();
    std::fs::write(&cache, "no room for a directory").unwrap();
    jump(&process(), &mapped(), 3004, ROWS - 4).await;
}

async fn a_page_far_past_the_end_of_a_partial_map_is_empty(place: Where) {
    let rig = history(place).await;
    for (reverse, far) in [
        (true, At::Number(10u64.pow(18))),
        (false, At::Offset(u64::MAX)),
    ] {
        let table = view(&rig, &rig.reopen().open().unwrap());
        let near = page(&table, &mapped().reverse(!reverse), At::Number(50), 20).await;
        let far = page(&table, &mapped().reverse(reverse), far, 20).await;
        assert_eq!((near.rows.len(), far.rows.len()), (20, 0));
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_count_of_rows_from_the_future_advances() {
    const FUTURE_ROWS: u64 = 12_000;
    let rig = Rig::unsplit(Where::HBase).await;
    let tomorrow = jiff::Timestamp::now().as_millisecond() + 86_400_000;
    let cells = (0..FUTURE_ROWS).map(|n| Cell::new(key(n), "d:x", "").at(tomorrow));
    rig.java.as_ref().unwrap().put(&cells.collect::<Vec<_>>());
    let (table, query) = (rig.plain_table(), mapped());
    let mut counted = Vec::new();
    while counted.last() != Some(&FUTURE_ROWS) {
        let count = table.count(&query.clone().budget(Duration::ZERO)).await;
        counted.push(count.unwrap().rows);
        assert!(counted.len() < 100, "{counted:?}");
    }
    assert!(counted[0] < FUTURE_ROWS);

    rig.put(&bare_rows(["a"])).await;
    assert_eq!(table.count(&query).await.unwrap().rows, FUTURE_ROWS + 1);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_budget_holds_while_meta_is_stalled() {
    let (rig, proxy) = (
        history(Where::HBase).await,
        Proxy::around(&Cluster::shared()),
    );
    let used = view(&rig, &rig.through(&proxy));
    jump(&used, &mapped(), 3000, ROWS).await;
    let stalled = proxy.arm(Fault::on("Meta", Action::Drop).times(1000));
    let progress = Progress::default();
    let query = (mapped().progress(progress.clone())).budget(Duration::from_secs(1));
    let count = timeout(UNSTALLED, used.count(&query)).await.unwrap();
    assert!(!count.unwrap().exact);
    assert!(progress.warnings().concat().contains("what has changed"));
    let deep = timeout(UNSTALLED, used.page(&query, At::Last)).await;
    assert_eq!(deep.unwrap().unwrap_err().kind(), ErrorKind::Budget);

    // A new client knows no region, so it has nothing to give.
    let fresh = view(&rig, &rig.through(&proxy));
    let query = mapped().budget(Duration::from_secs(1));
    let count = timeout(UNSTALLED, fresh.count(&query)).await.unwrap();
    assert_eq!(count.unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(stalled.fired() > 0);
}
