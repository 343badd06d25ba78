//! Histories long enough to be cut into pieces, skipped on the server, sought through or cut short.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use hbpage::{At, ErrorKind, PageRequest, Progress, Query, escape_bytes};
use hbpage_testbed::{Action, Cluster, Fault, Proxy};

use crate::rig::{Rig, Where, bare_rows, keys, on_both_stores, page, row, until_fired};

on_both_stores!(
    uneven_histories_are_read_whole,
    one_day_of_all_users_is_sought,
    many_buckets_fetch_little,
    a_budget_gives_partial_pages_that_add_up,
    written_since_reads_only_changed_rows,
    long_lists_become_ranges,
);

const HISTORY: &str = "key = '{user}${n}'\n[fields]\nuser = { type = 'text' }\nn = { type = 'int', width = 9 }\ns = { type = 'text', column = 'd:s' }";

async fn uneven_histories_are_read_whole(place: Where) {
    const ROWS: usize = 90_000;
    let mut rng = fastrand::Rng::with_seed(7);
    // Steady stretches of very different density, so that guessed cuts both hit and miss.
    let mut n = 0;
    let numbers = (0..ROWS).map(|index| {
        n += rng.u64(1..=[10, 10, 10, 10, 3000, 2][index / 15_000]);
        n
    });
    let all: Vec<_> = numbers.map(|n| format!("u${n:09}")).collect();
    let rig = Rig::new(place, &[&all[70_000]]).await;
    let is_kept = |index: usize| !index.is_multiple_of(9);
    rig.seed(&Vec::from_iter(all.iter().enumerate().map(
        |(index, key)| {
            row(
                key,
                &[
                    ("d:a", b""),
                    ("d:s", if is_kept(index) { b"y" } else { b"n" }),
                ],
            )
        },
    )))
    .await;
    let table = rig.table(HISTORY);
    // Servers skip rows only over a slow link.
    let proxy = (place == Where::HBase).then(|| Proxy::around(&Cluster::shared()));
    proxy.iter().for_each(|proxy| proxy.set_rate(1 << 20));
    let far = (proxy.as_ref()).map_or_else(|| rig.store.clone(), |proxy| rig.through(proxy));
    let far = far.table(rig.layout(HISTORY));
    let kept: Vec<_> = all
        .iter()
        .enumerate()
        .filter(|(index, _)| is_kept(*index))
        .map(|(_, key)| key.clone())
        .collect();

    for (query, mut expected) in [
        (Query::new().eq("user", "u"), all.clone()),
        (Query::new().eq("s", "y"), kept),
    ] {
        let (near, count) = (table.count(&query).await, far.count(&query).await.unwrap());
        assert_eq!([near.unwrap().rows, count.rows], [expected.len() as u64; 2]);
        assert!(
            place == Where::Embedded || count.stats.bytes_received < 33 * count.rows,
            "no rows were skipped on the server: {count:?}"
        );
        for reverse in [false, true] {
            let query = query.clone().reverse(reverse);
            let offset = rng.usize(60_000..expected.len() - 3);
            for table in [&table, &far] {
                assert_eq!(
                    keys(&page(table, &query, At::Offset(offset as u64), 3).await),
                    expected[offset..offset + 3]
                );
            }
            let mut rows = table.rows(&query).unwrap();
            let mut found: Vec<_> = rows
                .by_ref()
                .take(offset)
                .map_ok(|row| escape_bytes(row.key()))
                .try_collect()
                .await
                .unwrap();
            let mut rest = table.rows_from(&query, &rows.cursor()).unwrap();
            while let Some(batch) = rest.next_batch().await.unwrap() {
                found.extend(batch.iter().map(|row| escape_bytes(row.key())));
            }
            assert!(found == expected, "reverse: {reverse}");
            expected.reverse();
        }
    }
    let shallow = page(&table, &Query::new(), At::Offset(3000), 3).await;
    assert!(shallow.stats.rows_scanned < 6000, "{:?}", shallow.stats);
    rig.store.close().await;
    assert!(rig.java.iter().all(|java| java.open_scanners() == 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn keys_are_counted_where_the_servers_cannot_skip() {
    let rig = Rig::unsplit(Where::HBase).await;
    let all: Vec<_> = (0..60_000).map(|n| format!("u${n:09}")).collect();
    rig.seed(&bare_rows(&all)).await;
    // The probe asks a `PageFilter` for 5 rows.
    let miscounted = [
        &b"PageFilter\x12\x02\x08\x05"[..],
        b"PageFilter\x12\x02\x08\x04",
    ];
    let refused = [&b"SkipFilter"[..], b"LostFilter"];
    for [old, new] in [miscounted, refused] {
        let proxy = Proxy::around(&Cluster::shared());
        proxy.set_rate(2 << 20);
        let spoiled = proxy.rewrite(old, new);
        // This changes nothing, and counts the scans that skip: the probe must be the only one.
        let skipping_scans = proxy.rewrite(b"PageFilter", b"PageFilter");
        let table = rig.through(&proxy).table(rig.layout(HISTORY));
        assert_eq!(table.count(&Query::new()).await.unwrap().rows, 60_000);
        let deep = page(&table, &Query::new(), At::Offset(55_555), 3).await;
        assert_eq!(keys(&deep), all[55_555..55_558]);
        assert_eq!([spoiled.fired(), skipping_scans.fired()], [1, 1]);
    }
}

async fn one_day_of_all_users_is_sought(place: Where) {
    let rig = Rig::new(place, &["u15$000001000"]).await;
    let key = |user, n| format!("u{user}${n:09}");
    let mut all: Vec<_> = (0..20)
        .flat_map(|user| (0..2000).map(move |n| key(user, n)))
        .chain(["u5".to_owned()])
        .collect();
    rig.seed(&bare_rows(&all)).await;
    all.retain(|key| {
        ["999", "1000"]
            .iter()
            .any(|n| key.ends_with(&format!("00000{n}")))
    });
    all.sort();
    let table = rig.table(HISTORY);
    for reverse in [false, true] {
        let found = page(
            &table,
            &Query::new()
                .filter("n between 999 and 1000")
                .reverse(reverse),
            At::First,
            100,
        )
        .await;
        assert_eq!((keys(&found), all.len()), (all.clone(), 40));
        assert!(found.stats.rows_scanned < 2000, "{:?}", found.stats);
        all.reverse();
    }
}

async fn many_buckets_fetch_little(place: Where) {
    let rig = Rig::unsplit(place).await;
    let mut rng = fastrand::Rng::with_seed(8);
    let all: Vec<_> = (0..20_000)
        .map(|n| format!("{:03}{n:05}", rng.u8(..128)))
        .collect();
    rig.seed(&bare_rows(&all)).await;
    let table = rig.table("key = '{b}{n}'\n[fields]\nb = { buckets = 128, width = 3 }\nn = { type = 'int', width = 5 }");
    let first = page(&table, &Query::new(), At::First, 100).await;
    assert_eq!(keys(&first), all[..100]);
    assert!(
        first.stats.rows_scanned < 128 * 100 / 10,
        "{:?}",
        first.stats
    );
    assert_eq!(
        keys(&page(&table, &Query::new(), At::Offset(15_000), 5).await),
        all[15_000..15_005]
    );
}

async fn a_budget_gives_partial_pages_that_add_up(place: Where) {
    let rig = Rig::new(place, &["0u$000002000", "1"]).await;
    let all: Vec<_> = (0..6000).map(|n| format!("{}u${n:09}", n % 2)).collect();
    rig.seed(&Vec::from_iter(all.iter().enumerate().map(|(n, key)| {
        row(key, &[("d:s", if n % 1499 == 0 { b"y" } else { b"n" })])
    })))
    .await;
    let table =
        rig.table(&(HISTORY.replace("{user}", "{b}{user}") + "\nb = { buckets = 2, width = 1 }"));
    let mut expected: Vec<_> = all.iter().step_by(1499).cloned().collect();
    let rare = Query::new().filter("s matches y").budget(Duration::ZERO);
    for reverse in [false, true] {
        let (mut found, mut at, mut partial_pages) = (Vec::new(), Some(At::First), 0);
        while let Some(here) = at {
            let page = page(&table, &rare.clone().reverse(reverse), here.clone(), 40).await;
            found.extend(keys(&page));
            partial_pages += usize::from(page.partial);
            at = page.next.map(At::Cursor);
            assert_ne!(at, Some(here), "the cursor did not advance");
        }
        assert!(partial_pages > 0);
        assert_eq!(found, expected);
        expected.reverse();
    }
    assert_eq!(
        table
            .page(&rare, PageRequest::new(At::Number(2)).size(2))
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Budget
    );
    assert_eq!(
        table.page(&rare, At::Last).await.unwrap_err().kind(),
        ErrorKind::Budget
    );
    let bound = table.count(&rare).await.unwrap();
    assert!(!bound.exact && bound.rows < 5, "{bound:?}");

    // A map keeps what each try has counted.
    let mut tries = 1;
    let mapped = rare.max_age(Duration::from_secs(600));
    while !table.count(&mapped).await.unwrap().exact {
        tries += 1;
        assert!(tries < 100);
    }
    assert!(tries > 1 && table.count(&mapped).await.unwrap().rows == 5);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn empty_heartbeats_advance_a_budgeted_page() {
    let rig = Rig::unsplit(Where::HBase).await;
    rig.seed(&Vec::from_iter((0..300).map(|n| {
        row(
            format!("u${n:09}"),
            &[("d:a", b""), ("d:s", if n == 299 { b"y" } else { b"n" })],
        )
    })))
    .await;
    let query = Query::new()
        .eq("s", "y")
        .server_filter("server.SlowFilter", "4")
        .budget(Duration::from_millis(100));
    let (mut at, mut pages) = (Some(At::First), Vec::new());
    while let Some(here) = at {
        let page = page(&rig.table(HISTORY), &query, here, 5).await;
        pages.push(keys(&page).join(" "));
        at = page.next.map(At::Cursor);
    }
    // HBase 1.x sends no heartbeat between the rows that a filter rejects.
    if Cluster::shared().release() >= (2, 0) {
        assert!(pages.len() > 2, "the budget never ran out");
    }
    assert_eq!(pages.concat(), "u$000000299");
}

async fn written_since_reads_only_changed_rows(place: Where) {
    let rig = Rig::new(place, &["u$000002000"]).await;
    let key = |n| format!("u${n:09}");
    rig.seed(&Vec::from_iter(
        (0..5000).map(|n| row(key(n), &[("d:s", b"old"), ("d:a", &[b'x'; 200])])),
    ))
    .await;
    tokio::time::sleep(Duration::from_millis(5)).await;
    let since = jiff::Timestamp::from_millisecond(jiff::Timestamp::now().as_millisecond()).unwrap();
    let mut changed: Vec<_> = (0..5000).step_by(250).map(key).collect();
    rig.put(&Vec::from_iter(
        changed.iter().map(|key| row(key, &[("d:new", b"1")])),
    ))
    .await;
    for reverse in [false, true] {
        let progress = Progress::default();
        let query = Query::new()
            .filter(format!("_written >= {since} and s = old"))
            .all_cells(true)
            .reverse(reverse)
            .progress(progress.clone());
        let rows: Vec<_> = rig
            .table(HISTORY)
            .rows(&query)
            .unwrap()
            .try_collect()
            .await
            .unwrap();
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| escape_bytes(row.key()))),
            changed
        );
        assert!(rows.iter().all(|row| row.cells().count() == 3));
        assert!(
            progress.stats().bytes_received < 5000 * 200 / 20,
            "{:?}",
            progress.stats()
        );
        changed.reverse();
    }
}

async fn long_lists_become_ranges(place: Where) {
    let rig = Rig::new(place, &["3", "7"]).await;
    let mut all: Vec<_> = (0..3000)
        .flat_map(|user| (0..3).map(move |n| format!("{}${n:09}", user * 7)))
        .collect();
    rig.seed(&bare_rows(&all)).await;
    all.retain(|key| {
        key.ends_with('1') && key.split('$').next().unwrap().parse::<u32>().unwrap() < 10_000
    });
    all.sort();
    let users = Vec::from_iter((0..10_000).map(|user| user.to_string())).join(",");
    let (table, query) = (
        rig.table(HISTORY),
        Query::new()
            .filter(format!("user in ({users})"))
            .eq("n", "1"),
    );
    assert_eq!(table.explain(&query).unwrap().range_count, 10_000);
    assert_eq!(table.count(&query).await.unwrap().rows, all.len() as u64);
    for reverse in [false, true] {
        assert_eq!(
            keys(&page(&table, &query.clone().reverse(reverse), At::Number(2), 700).await),
            all[700..1400]
        );
        all.reverse();
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn a_count_leaves_long_values_on_the_server() {
    let rig = Rig::unsplit(Where::HBase).await;
    let rows = (0..5000).map(|n| row(format!("u${n:09}"), &[("d:a", &[b'x'; 500])]));
    rig.seed(&Vec::from_iter(rows)).await;
    let count = rig.table(HISTORY).count(&Query::new()).await.unwrap();
    assert_eq!(count.rows, 5000);
    assert!(count.stats.bytes_received < 60 * 5000, "{count:?}");
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn jobs_caps_the_scans_under_way() {
    let rig = Rig::unsplit(Where::HBase).await;
    let layout = "key = '{b}{n}'\n[fields]\nb = { buckets = 9, width = 1 }\nn = { type = 'text' }";
    for counts in [true, false] {
        let proxy = Proxy::around(&Cluster::shared());
        let unanswered = proxy.arm(Fault::on("Scan", Action::Drop).times(100));
        let table = rig.through(&proxy).table(rig.layout(layout));
        let work = tokio::spawn(async move {
            let query = Query::new().jobs(3);
            match counts {
                true => drop(table.count(&query).await),
                false => drop(table.rows(&query).unwrap().next().await),
            }
        });
        until_fired(&unanswered, 3).await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert_eq!(proxy.calls("Scan"), 3);
        work.abort();
    }
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn only_pages_fill_the_block_cache_by_default() {
    let rig = Rig::unsplit(Where::HBase).await;
    let rows = (0..5000).map(|n| row(format!("u${n:09}"), &[("d:s", &[b'x'; 500])]));
    rig.seed(&Vec::from_iter(rows)).await;
    let (java, table) = (rig.java.as_ref().unwrap(), rig.table(HISTORY));
    java.flush();
    java.evict_blocks();
    for asked in [None, Some(true), Some(false)] {
        let query = asked.into_iter().fold(Query::new(), Query::cache_blocks);
        page(&table, &query, At::First, 1000).await;
        let by_page = java.evict_blocks();
        table.count(&query).await.unwrap();
        let by_count = java.evict_blocks();
        let _: Vec<_> = table.rows(&query).unwrap().try_collect().await.unwrap();
        let by_stream = java.evict_blocks();
        let long_reads = asked == Some(true);
        assert_eq!(
            [by_page, by_count, by_stream].map(|blocks| blocks > 0),
            [asked != Some(false), long_reads, long_reads],
            "{asked:?}"
        );
    }
}
