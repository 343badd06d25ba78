//! Going backward over long runs of deleted rows, as purging a history leaves them.

use hbpage::{At, Query};

use crate::rig::{Rig, Where, keys, on_every_store, page, row, walk};

on_every_store!(every_way_back_passes_deleted_runs);

const LAYOUT: &str = "key = '{user}${n}'\n[fields]\nuser = { type = 'text' }
n = { type = 'int', width = 8 }\nv = { type = 'text', column = 'd:v' }";

fn key(n: usize) -> String {
    format!("u1${:08}", n * 7)
}

/// Writes rows `0..all`, of which only the `live` ones stay.
async fn purged(place: Where, all: usize, live: impl Fn(&usize) -> bool) -> (Rig, Vec<usize>) {
    let rig = Rig::new(place, &[key(all / 2)]).await;
    let value = |n: usize| {
        if n.is_multiple_of(10) {
            &b"rare"[..]
        } else {
            b"usual"
        }
    };
    let rows = (0..all).map(|n| row(key(n), &[("d:v", value(n))]));
    rig.seed(&rows.collect::<Vec<_>>()).await;
    rig.java.iter().for_each(|java| java.flush());
    let (kept, purged): (Vec<_>, Vec<_>) = (0..all).partition(live);
    rig.delete(&Vec::from_iter(purged.into_iter().map(key)))
        .await;
    (rig, kept)
}

async fn every_way_back_passes_deleted_runs(place: Where) {
    let live = |n: &usize| *n < 700 || (9000..9003).contains(n) || (12_000..12_400).contains(n);
    let (rig, kept) = purged(place, 24_000, live).await;
    let table = rig.table(LAYOUT);
    for (condition, step) in [("user = u1", 1), ("n >= 0", 1), ("v = rare", 10)] {
        let query = Query::new().filter(condition);
        let all = Vec::from_iter(kept.iter().filter(|n| *n % step == 0).map(|&n| key(n)));
        assert_eq!(
            keys(&page(&table, &query, At::Tail, 20).await),
            all[all.len() - 20..]
        );
        let last = page(&table, &query, At::Last, 20).await;
        assert_eq!(keys(&last), all[(all.len() - 1) / 20 * 20..]);
        assert_eq!(last.next, None);
        let reversed = Vec::from_iter(all.iter().rev().cloned()).join(" ");
        let query = query.reverse(true);
        assert_eq!(walk(&table, &query, 97).await.join(" "), reversed);
        let (mut rows, mut streamed) = (table.rows(&query).unwrap(), Vec::new());
        while let Some(batch) = rows.next_batch().await.unwrap() {
            streamed.extend(batch.iter().map(|row| hbpage::escape_bytes(row.key())));
        }
        assert_eq!(streamed.join(" "), reversed);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn deleted_rows_are_passed_forward_and_once() {
    let (rig, _) = purged(Where::HBase, 61_000, |n| *n < 1000).await;
    let proxy = hbpage_testbed::Proxy::around(&hbpage_testbed::Cluster::shared());
    // Only the keys that stepping back has found are read with this filter.
    let stepped = proxy.rewrite(b"MultiRowRangeFilter", b"MultiRowRangeFilter");
    let table = rig.through(&proxy).table(rig.layout(LAYOUT));
    let query = Query::new().eq("user", "u1");
    let last_keys = Vec::from_iter((980..1000).map(key));

    let last = page(&table, &query, At::Last, 20).await;
    assert_eq!(keys(&last), last_keys);
    assert!(last.stats.rows_scanned < 70_000, "{:?}", last.stats);

    let tail = page(&table, &query, At::Tail, 20).await;
    assert_eq!(keys(&tail), last_keys);
    assert!(tail.stats.rows_scanned < 70_000, "{:?}", tail.stats);
    assert!(stepped.fired() > 0);
}
