//! Summaries of rows that lie apart from their group, and beside Phoenix's `GROUP BY`.

use std::time::Duration;

use fastrand::Rng;
use hbpage::{Decimal, Layout, Query, Store, Summary, SummaryRequest};
use hbpage_testbed::{Cluster, phoenix_jars};
use md5::{Digest, Md5};

use crate::rig::{Rig, Where, bare_rows, on_both_stores};

on_both_stores!(the_biggest_user_may_have_rows_anywhere);

fn texts(summary: &Summary) -> Vec<Vec<String>> {
    let texts = |group: &hbpage::Group| {
        Vec::from_iter(group.values().iter().map(|value| summary.text(value)))
    };
    summary.groups.iter().map(texts).collect()
}

/// User 7 has one row in its place, which is forgotten among 3,000 users with two, and four elsewhere.
async fn the_biggest_user_may_have_rows_anywhere(place: Where) {
    type Key = fn(u32, u32) -> String;
    let hashed: Key = |user, n| format!("{:02x}{user}_{n}", Md5::digest(user.to_string())[0]);
    let cases: [(&str, Key, [&str; 4]); 3] = [
        (
            "p = { hash = 'md5', of = '{user}', width = 2 }",
            hashed,
            ["007_1", "007_2", "ff7_1", "zz7_1"],
        ),
        (
            "p = { buckets = 3 }",
            |user, n| format!("{}{user}_{n}", (user + n) % 3),
            ["97_1", "97_2", "x7_1", "!7_1"],
        ),
        (
            "",
            |user, n| format!("{user}_{n}"),
            ["07_1", "007_1", "+7_1", "+07_1"],
        ),
    ];
    for (prefix, key, apart) in cases {
        let rig = Rig::new(place, &["5"]).await;
        let usual = (0..3000)
            .flat_map(|user| (0..if user == 7 { 1 } else { 2 }).map(move |n| key(user, n)));
        let unreadable = ["0", "1x_1", "zzz"];
        let others = apart.iter().chain(&unreadable).map(|key| key.to_string());
        rig.seed(&bare_rows(usual.chain(others))).await;
        let table = rig.table(&format!(
            "key = '{}{{user}}_{{n}}'\n[fields]\n{prefix}\nuser = {{ type = 'int' }}\nn = {{ type = 'int' }}",
            if prefix.is_empty() { "" } else { "{p}" }
        ));
        let rows = hbpage::PageRequest::new(hbpage::At::First).size(10_000);
        let rows = table.page(&Query::new(), rows).await.unwrap().rows;
        let rows_of = |user: &str| {
            rows.iter()
                .filter(|row| row.get("user").unwrap().to_string() == user)
                .count()
        };
        let mut expected =
            Vec::from_iter(["0", "1", "2", "7", ""].map(|user| (user, rows_of(user))));
        expected.sort_by_key(|(_, rows)| std::cmp::Reverse(*rows));
        let expected = expected[..3]
            .iter()
            .map(|(user, rows)| [user.to_string(), rows.to_string()]);
        assert!(prefix.is_empty() || rows_of("7") == 5, "{prefix}");

        let request = SummaryRequest::new().by("user").top(3);
        let summary = table.summary(&Query::new(), &request).await.unwrap();
        assert_eq!(texts(&summary), Vec::from_iter(expected), "{prefix}");
        let misfits = rows.iter().filter(|row| row.error().is_some()).count();
        assert_eq!(
            (summary.exact, summary.misfits),
            (true, misfits as u64),
            "{prefix}"
        );
        let hurried = Query::new().budget(Duration::ZERO);
        assert!(!table.summary(&hurried, &request).await.unwrap().exact);
    }
}

/// Phoenix groups on the servers and keeps its catalog there, so this takes a cluster that has its jars.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn summaries_and_drafts_agree_with_phoenix() {
    let cluster = Cluster::builder().classpath(phoenix_jars()).start();
    let sql = |statements: &[String]| -> Vec<Vec<String>> {
        let rows = cluster.call("Sql.run", statements).into_iter();
        rows.map(|row| {
            String::from_utf8(row)
                .unwrap()
                .split('\t')
                .map(String::from)
                .collect()
        })
        .collect()
    };
    let mut statements = vec![
        "CREATE TABLE METRICS (HOST VARCHAR NOT NULL, TAKEN DATE NOT NULL, SEQ INTEGER NOT NULL, PRICE DECIMAL, \
         RATIO DOUBLE, HEALTHY BOOLEAN, NOTE VARCHAR CONSTRAINT PK PRIMARY KEY (HOST, TAKEN DESC, SEQ)) SALT_BUCKETS = 4"
            .to_owned(),
    ];
    let rng = &mut Rng::with_seed(14);
    for seq in -1500..1500 {
        let taken = jiff::Timestamp::from_second(rng.i64(1_700_000_000..1_710_000_000)).unwrap();
        let cells = [
            format!("{}.{:02}", rng.i32(-500..5000), rng.u8(..100)),
            // Quarters add up exactly in any order.
            (f64::from(rng.i16(..)) / 4.0).to_string(),
            rng.bool().to_string(),
            format!("'{}'", ["paid", "sent", "退款"][rng.usize(..3)]),
        ];
        let cells = cells.map(|cell| {
            if rng.u8(..5) == 0 {
                "NULL".into()
            } else {
                cell
            }
        });
        statements.push(format!(
            "UPSERT INTO METRICS VALUES ('h{}', TO_DATE('{taken}'), {seq}, {})",
            rng.u8(..40),
            cells.join(", ")
        ));
    }
    statements.push("DELETE FROM METRICS WHERE SEQ BETWEEN 0 AND 99".into());
    sql(&statements);
    crate::phoenix_catalog::drafts_agree(&cluster).await;

    let layout = include_str!("../../../../layouts/recipes/phoenix.toml");
    let table = Store::open(cluster.zk_uri())
        .unwrap()
        .table(Layout::parse(layout).unwrap());
    let measures =
        "COUNT(*), SUM(PRICE), SUM(SEQ), SUM(RATIO), MIN(PRICE), MIN(NOTE), MAX(RATIO), AVG(PRICE)";
    let request = SummaryRequest::new()
        .sum("price,seq,ratio")
        .min("price,note")
        .max("ratio")
        .avg("price");
    let day = |step| format!("TO_CHAR(TRUNC(TAKEN, '{step}'), 'yyyy-MM-dd')");
    let hour = "TO_CHAR(TRUNC(TAKEN, 'HOUR'), 'yyyy-MM-dd''T''HH:mm:ss''Z''')".to_owned();
    for (by, expressions, condition, top) in [
        ("", vec![], "seq > -2000", None),
        (
            "note,healthy",
            vec!["NOTE".into(), "HEALTHY".into()],
            "seq > -2000",
            None,
        ),
        ("taken:hour", vec![hour], "host = 'h7'", None),
        ("taken:day", vec![day("DAY")], "price > 1000", None),
        ("taken:week", vec![day("WEEK")], "note is null", None),
        (
            "taken:month,host",
            vec![day("MONTH"), "HOST".into()],
            "seq < 0",
            None,
        ),
        ("taken:year", vec![day("YEAR")], "seq > -2000", None),
        ("host", vec!["HOST".into()], "seq > -2000", Some(5)),
    ] {
        let grouped = expressions.join(", ");
        let order = match top {
            Some(top) => format!("SUM(PRICE) DESC LIMIT {top}"),
            None => expressions.join(" NULLS LAST, ") + " NULLS LAST",
        };
        let theirs = sql(&[match by {
            "" => format!("SELECT {measures} FROM METRICS WHERE {condition}"),
            _ => format!(
                "SELECT {grouped}, {measures} FROM METRICS WHERE {condition} GROUP BY {grouped} ORDER BY {order}"
            ),
        }]);
        let request = top
            .into_iter()
            .fold(request.clone().by(by), SummaryRequest::top);
        let ours = table
            .summary(&Query::new().filter(condition), &request)
            .await
            .unwrap();
        assert_eq!((ours.groups.len(), ours.misfits), (theirs.len(), 0), "{by}");
        assert!(!theirs.is_empty(), "{by}");
        for (group, their_group) in texts(&ours).iter().zip(&theirs) {
            for ((our, their), column) in group.iter().zip(their_group).zip(ours.columns()) {
                let agrees = match (our.parse::<Decimal>(), their.parse::<Decimal>()) {
                    // Phoenix keeps four decimals of a mean.
                    (Ok(our), Ok(their)) if column.name.starts_with("avg") => {
                        (our - their).to_f64().abs() < 1e-4
                    }
                    (Ok(our), Ok(their)) => our == their,
                    _ => our == their,
                };
                assert!(
                    agrees,
                    "{} by {by}: {group:?}, and Phoenix has {their_group:?}",
                    column.name
                );
            }
        }
    }
}
