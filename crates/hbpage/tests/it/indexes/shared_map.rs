//! The page map that a build stores for every process.

use std::time::Duration;

use hbpage::{At, PageRequest, Progress, Query};
use serde_json::json;

use super::Indexed;
use crate::rig::{Rig, Where, bare_rows, keys, on_both_stores};

on_both_stores!(a_new_process_jumps_in_any_users_history);

async fn a_new_process_jumps_in_any_users_history(place: Where) {
    const ROWS: u64 = 4000;
    for (key, salt) in [
        ("{user}{at}", ""),
        (
            "{p}{user}|{at}",
            "p = { hash = 'java-bytes', buckets = 4, width = 1 }",
        ),
        (
            "{p}{user}|{at}",
            "p = { hash = 'java-string', of = '{user}', buckets = 4, width = 1 }",
        ),
    ] {
        let definition = format!(
            "key = '{key}'\ntime = 'at'\n[fields]\n{salt}\nuser = {{ type = 'text' }}
             at = {{ type = 'timestamp', unit = 's', width = 10 }}\nx = {{ type = 'text', column = 'd:x' }}"
        );
        let rig = Rig::unsplit(place).await;
        let record = |user, n: u64| json!({ "user": user, "at": 1_700_000_000 + n * 10, "x": "x" });
        // With no delimiter, the keys of u11 lie among those of u1.
        let records = ["u1", "u11", "u2"].map(|user| (0..ROWS).map(move |n| record(user, n)));
        let writer = rig.table(&definition);
        writer.put(records.into_iter().flatten()).await.unwrap();
        rig.put(&bare_rows([
            "u1|misfit",
            "u11700020000x",
            "1u1|1700020000x",
        ]))
        .await;
        let it = Indexed::build(rig, &definition).await;

        let user = Query::new().eq("user", "u1");
        for is_changed in [false, true] {
            for query in [
                user.clone(),
                user.clone().reverse(true).valid_keys_only(true),
                user.clone().from("2023-11-14T23:00:00Z"),
                Query::new().eq("user", "u11"),
                Query::new().reverse(true),
            ] {
                let table = it
                    .rig
                    .reopen()
                    .open()
                    .unwrap()
                    .table(it.table.layout().clone());
                let request = PageRequest::new(At::Offset(3000)).size(3).total(true);
                let mapped = query.clone().max_age(Duration::from_secs(600));
                let found = table.page(&mapped, request.clone()).await.unwrap();
                let plain = table.page(&query, request).await.unwrap();
                assert_eq!(
                    (keys(&found), found.total),
                    (keys(&plain), plain.total),
                    "{salt} {query:?}"
                );
                assert!(
                    is_changed || found.stats.rows_scanned < 1200,
                    "{salt} {query:?} {:?}",
                    found.stats
                );
                let prev = found.prev.as_deref().unwrap();
                let before = table.count_before(&mapped, prev).await.unwrap();
                assert_eq!(
                    (before.rows, before.exact),
                    (3000, true),
                    "{salt} {query:?}"
                );
                assert!(
                    is_changed || before.stats.rows_scanned < 1200,
                    "{salt} {query:?} {:?}",
                    before.stats
                );

                let afresh = table.count(&query.max_age(Duration::ZERO)).await.unwrap();
                assert!(afresh.stats.rows_scanned >= 3000);
            }
            // The stride sets how many rows make the shared map worth its while for a chart.
            let store = it.rig.reopen().bookmark_every(2).open().unwrap();
            let (table, progress) = (store.table(it.table.layout().clone()), Progress::default());
            let mapped = user
                .clone()
                .max_age(Duration::from_secs(600))
                .progress(progress.clone());
            let chart = table.timeline_by(&mapped, "6 hours").await.unwrap();
            assert_eq!(
                chart,
                table.timeline_by(&user, "6 hours").await.unwrap(),
                "{salt}"
            );
            let stats = progress.stats();
            assert!(
                chart.bars.len() == 3 && (is_changed || stats.rows_scanned < 3000),
                "{salt} {stats:?}"
            );
            writer
                .put([record("u1", ROWS + 1), record("u11", ROWS + 1)])
                .await
                .unwrap();
            writer.delete([record("u1", 700)]).await.unwrap();
        }
    }
}
