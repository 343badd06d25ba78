//! A snapshot's page map, which is counted in the pieces that its files are cut into.

use hbpage::{At, PageRequest, Query, Store};
use hbpage_testbed::Cluster;

use crate::rig::{Rig, Where, keys, row};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn a_snapshot_is_counted_once_and_jumped_in_from_both_ends() {
    const ROWS: usize = 3000;
    let rig = Rig::new(Where::HBase, &["001000", "1", "2"]).await;
    let by_bucket = Vec::from_iter((0..ROWS).map(|n| format!("{}{n:05}", n % 7 % 3)));
    let large = |key| row(key, &[("d:x", &[b'x'; 5000])]);
    rig.seed(&Vec::from_iter(by_bucket.iter().map(large))).await;
    (rig.store.take_snapshot(&rig.name, &rig.name, None).await).unwrap();
    let root = format!("file://{}/root", Cluster::shared().directory().display());

    let mut by_key = by_bucket.clone();
    by_key.sort();
    for (fields, in_order) in [
        ("b = { buckets = 3 }", by_bucket),
        ("b = { type = 'int', width = 1 }", by_key),
    ] {
        let layout = rig.layout(&format!(
            "key = '{{b}}{{n}}'\n[fields]\n{fields}\nn = {{ type = 'int', width = 5 }}"
        ));
        for reverse in [false, true] {
            let store = Store::builder().address(&root).snapshot(&rig.name).open();
            let (table, query) = (
                store.unwrap().table(layout.clone()),
                Query::new().reverse(reverse),
            );
            for (offset, total) in [(700, false), (2100, false), (1500, true), (ROWS - 1, true)] {
                let request = PageRequest::new(At::Offset(offset as u64))
                    .size(1)
                    .total(total);
                let page = table.page(&query, request).await.unwrap();
                let rank = if reverse { ROWS - 1 - offset } else { offset };
                assert_eq!(keys(&page), in_order[rank..=rank], "{fields} {reverse}");
                assert_eq!(page.total.map(|it| it.rows), total.then_some(ROWS as u64));
                let before = table.count_before(&query, &page.prev.unwrap()).await;
                assert_eq!(before.unwrap().rows, offset as u64);
            }
            let again = table.count(&query).await.unwrap();
            assert_eq!((again.rows, again.stats.rows_scanned), (ROWS as u64, 0));
        }
    }
    rig.store.drop_snapshot(&rig.name).await.unwrap();
}
