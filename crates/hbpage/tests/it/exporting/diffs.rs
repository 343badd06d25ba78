//! A diff equals a comparison of two exports, on every store.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use hbpage::export::{Format, Options};
use hbpage::{Layout, Progress, Query, Store, Table};
use hbpage_testbed::{Cell, Cluster};
use serde_json::{Map, Value};

use crate::rig::{Rig, Where, Write, row};

/// The keys are such as `2|ann|007`, where 2 is a bucket. Some are in none, or do not decode.
const PLAIN: &str = "key = '{k}'\n[fields]\nk = { type = 'text' }";
const SALTED: &str = "key = '{salt}|{user}|{id}'\n[fields]\nsalt = { buckets = 3, width = 1 }
    user = { type = 'text' }\nid = { type = 'int', width = 3 }";
const COLUMNS: &str = "\nn = { type = 'int', column = 'd:n' }
    amount = { type = 'decimal', column = 'd:amount' }\nnote = { type = 'text', column = 'e:note' }";
const CELLS: &str = "\nq = { type = 'text' }\nn = { type = 'int', from = 'value' }";
const SPLITS: [&str; 2] = ["1", "2|bob"];

fn random_key(rng: &mut fastrand::Rng) -> String {
    let user = ["ann", "ann", "bob", "cy", "ann|lee"][rng.usize(..5)];
    format!("{}|{user}|{:03}", rng.u8(..4), rng.u8(..40))
}

fn random_rows(rng: &mut fastrand::Rng, count: usize) -> Vec<Write> {
    let mut rows = BTreeMap::new();
    for _ in 0..count {
        let mut pick = |values: &[&'static str]| values[rng.usize(..values.len())].as_bytes();
        let mut cells = vec![
            ("d:n", pick(&["1", "1", "7", "", "many", "more"])),
            ("d:amount", pick(&["1.0", "1.0", "1.00"])),
            ("e:note", pick(&["a", "a", "", "b,\"c\""])),
            ("d:other", pick(&["1", "2"])),
        ];
        cells.swap_remove(rng.usize(..4));
        let key = random_key(rng);
        rows.insert(key.clone(), row(key, &cells));
    }
    rows.into_values().collect()
}

async fn change(rig: &Rig, rng: &mut fastrand::Rng) {
    rig.put(&random_rows(rng, 80)).await;
    rig.delete(&Vec::from_iter((0..60).map(|_| random_key(rng))))
        .await;
}

type Object = Map<String, Value>;

async fn objects(chunks: hbpage::export::Chunks) -> Vec<Object> {
    let bytes = chunks.try_collect::<Vec<_>>().await.unwrap().concat();
    let objects = serde_json::Deserializer::from_slice(&bytes).into_iter();
    objects.map(Result::unwrap).collect()
}

/// Compares two exports, and gives the rows that a diff must hold.
async fn expected(sides: [&Table; 2], query: &Query, options: &Options) -> Vec<Object> {
    let layout = sides[0].layout();
    let mut pairs = BTreeMap::<_, [Option<Object>; 2]>::new();
    for (side, table) in sides.into_iter().enumerate() {
        for row in objects(table.export_stream(query, options).unwrap()).await {
            let key = row["_key"].as_str().unwrap().to_owned();
            let is_in_bucket = layout.field("salt").is_some() && !key.starts_with('3');
            let (bucket, rest) = key.split_at(if is_in_bucket { 2 } else { 0 });
            let qualifier = row.get("q").map(Value::to_string);
            let place = (rest.to_owned(), qualifier, bucket.to_owned());
            pairs.entry(place).or_default()[side] = Some(row);
        }
    }
    // `_error` quotes the unreadable bytes of `n`, and says nothing of a change unless that is selected.
    let compared = |row: &Object| {
        let mut row = row.clone();
        if !row.contains_key("n") {
            row.remove("_error");
        }
        row
    };
    let differing = pairs.into_values().filter_map(|pair| {
        let (change, mut row) = match pair {
            [Some(old), Some(new)] if compared(&old) == compared(&new) => return None,
            [Some(_), Some(new)] => ("changed", new),
            [old, None] => ("removed", old?),
            [None, new] => ("added", new?),
        };
        row.insert("_change".into(), change.into());
        Some(row)
    });
    differing.collect()
}

/// Holds diffs of many layouts and queries against exports.
async fn check(old: (&Store, &str), new: (&Store, &str)) {
    let text = |definition: String| Layout::parse(&format!("table = 't'\n{definition}")).unwrap();
    let all = |names: &[&str]| Query::new().select(names.iter().copied());
    let (plain, salted) = (
        text(PLAIN.to_owned() + COLUMNS),
        text(SALTED.to_owned() + COLUMNS),
    );
    let cells = text(format!("cells = 'd:{{q}}'\n{SALTED}{CELLS}"));
    // Unless a key decodes, `_error` speaks of it and not of `n`.
    let valid = all(&["_key", "id", "n", "amount", "note"]).valid_keys_only(true);
    let cases = [
        (&plain, all(&["_key", "n", "amount", "note"])),
        (&plain, all(&["_key", "note"]).filter("n = 1")),
        (&plain, all(&["_key"])),
        (&plain, all(&["_key", "_written"])),
        (&salted, all(&["_key", "amount", "note"])),
        (&salted, all(&["_key", "amount"]).eq("user", "ann")),
        (&salted, valid.filter("id >= 10 and note != 'a'")),
        (&cells, all(&["_key", "q", "n"]).valid_keys_only(true)),
        (&Layout::raw("t").unwrap(), Query::new()),
    ];
    let options = Options::new().format(Format::JsonLines);
    for (layout, query) in cases {
        let [old, new] =
            [old, new].map(|(store, name)| store.table(layout.with_table(name).unwrap()));
        let mut expected = expected([&old, &new], &query, &options).await;
        let count =
            |kind: &str| expected.iter().filter(|row| row["_change"] == kind).count() as u64;
        let counts = ["added", "changed", "removed"].map(count);
        assert!(counts[0] > 0 && counts[2] > 0, "{query:?}");
        for reverse in [false, true] {
            let diff = new.diff(&old, &query.clone().reverse(reverse)).unwrap();
            let found = objects(diff.export_stream(&options).unwrap()).await;
            assert_eq!(found, expected, "{query:?} in {layout:?}");
            let found = diff.counts();
            assert_eq!([found.added, found.changed, found.removed], counts);
            expected.reverse();
        }
        let none = new.diff(&new, &query).unwrap().rows();
        assert_eq!(none.try_collect::<Vec<_>>().await.unwrap().len(), 0);
    }
}

async fn two_tables(old: Where, new: Where) {
    let (old, new) = (Rig::new(old, &SPLITS).await, Rig::unsplit(new).await);
    let mut rng = fastrand::Rng::with_seed(25);
    let rows = random_rows(&mut rng, 300);
    old.seed(&rows).await;
    new.seed(&rows).await;
    change(&new, &mut rng).await;
    check((&old.store, &old.name), (&new.store, &new.name)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_two_embedded_stores() {
    two_tables(Where::Embedded, Where::Embedded).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn of_a_table_and_its_copy() {
    two_tables(Where::HBase, Where::HBase).await;
    two_tables(Where::Embedded, Where::HBase).await;
}

/// Takes a snapshot of the rig's table, which is dropped with the cluster.
async fn snapshot(rig: &Rig, name: &str) -> Store {
    let site = Cluster::shared().site_xml();
    let (store, name) = (
        Store::open(site.display().to_string()).unwrap(),
        format!("{}-{name}", rig.name),
    );
    store.take_snapshot(&rig.name, &name, None).await.unwrap();
    store.snapshot(&name).unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn of_snapshots_with_deletes_bulk_loads_and_compactions() {
    let (rig, mut rng) = (
        Rig::new(Where::HBase, &SPLITS).await,
        fastrand::Rng::with_seed(26),
    );
    let java = rig.java.as_ref().unwrap();
    rig.seed(&random_rows(&mut rng, 300)).await;
    let first = snapshot(&rig, "first").await;
    change(&rig, &mut rng).await;
    // Their timestamps are older than any other, so no search by time would find them.
    let loaded = ["0|dee|001", "2|dee|002"].map(|key| Cell::new(key, "d:n", "1").at(1000));
    java.bulk_load(&loaded, true);
    let second = snapshot(&rig, "second").await;
    check((&first, &rig.name), (&second, &rig.name)).await;
    change(&rig, &mut rng).await;
    check((&second, &rig.name), (&rig.store, &rig.name)).await;
    java.major_compact();
    check(
        (&second, &rig.name),
        (&snapshot(&rig, "third").await, &rig.name),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs HBase"]
async fn of_snapshots_reads_only_what_other_files_cover() {
    let rig = Rig::new(Where::HBase, &["1000", "2000"]).await;
    let numbered = |id: u32, n: &str| row(format!("{id:04}"), &[("d:n", n.as_bytes())]);
    rig.seed(&Vec::from_iter((0..3000).map(|id| numbered(id, "1"))))
        .await;
    let old = snapshot(&rig, "old").await;
    rig.put(&[numbered(1001, "2"), numbered(1500, "1")]).await;
    rig.delete(&["1998"]).await;
    let layout = rig.layout(&(PLAIN.to_owned() + COLUMNS));
    let (new, reads) = (
        snapshot(&rig, "new").await.table(layout.clone()),
        Progress::default(),
    );
    let diff = new.diff(&old.table(layout), &Query::new().progress(reads.clone()));
    let rows: Vec<_> = diff.unwrap().rows().try_collect().await.unwrap();
    let shown = rows
        .iter()
        .map(|row| ["_change", "k", "n"].map(|it| row.get(it).unwrap().to_string()));
    assert_eq!(
        Vec::from_iter(shown),
        [["changed", "1001", "2"], ["removed", "1998", "1"]]
    );
    assert!(
        (5..50).contains(&reads.stats().rows_scanned),
        "{:?}",
        reads.stats()
    );
}

#[tokio::test]
async fn a_withheld_row_of_either_side_is_told_of() {
    let [old, new] = [
        Rig::unsplit(Where::Embedded).await,
        Rig::unsplit(Where::Embedded).await,
    ];
    old.put(&[row("0|ann|lee|001", &[("d:n", b"1")])]).await;
    let tables = [&old, &new].map(|rig| rig.table(&(SALTED.to_owned() + COLUMNS)));
    for [old, new] in [[&tables[0], &tables[1]], [&tables[1], &tables[0]]] {
        let diff = new.diff(old, &Query::new().eq("user", "ann")).unwrap();
        let mut chunks = diff.export_stream(&Options::new()).unwrap();
        while chunks.try_next().await.unwrap().is_some() {}
        let summary = chunks.summary();
        assert!(summary.withheld && diff.counts().withheld && summary.rows == 0);
        let batches = diff.record_batches(&hbpage::arrow::Options::new());
        let error = batches.try_collect::<Vec<_>>().await.unwrap_err();
        assert!(error.to_string().contains("0|ann|lee|001"), "{error}");
    }
    let error = tables[0]
        .diff(&old.plain_table(), &Query::new())
        .unwrap_err();
    assert!(error.to_string().contains("different layouts"), "{error}");
}
