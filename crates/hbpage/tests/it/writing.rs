//! Puts, deletes and loads, async and blocking.

use hbpage::load::{Input, Options};
use hbpage::{At, ErrorKind, Layout, Query, Store, Table};
use serde_json::json;

const LAYOUT: &str = "
table = 't'
key = '{user_id}/{day}'
[fields]
user_id = { type = 'text' }
day = { type = 'date', format = '%Y%m%d' }
amount = { type = 'decimal', column = 'd:amount' }
note = { type = 'text', column = 'd:note' }";
const HEADER: &str = "user_id,day,amount,note\n";

async fn put_and_delete(table: Table) {
    let notes = async || {
        let page = table.page(&Query::new(), At::First).await.unwrap();
        let notes = page
            .rows
            .iter()
            .map(|row| format!("[{}]", row.get("note").unwrap()));
        notes.collect::<String>()
    };
    let record = |user: &str, note: Option<&str>| json!({"user_id": user, "day": "2024-03-05", "note": note});
    table.create(&[]).await.unwrap();
    table
        .put([
            record("a", Some("1")),
            record("b", None),
            record("a", Some("2")),
        ])
        .await
        .unwrap();
    assert_eq!(notes().await, "[2][]");

    let error = table
        .put([record("c", None), record("d/", None)])
        .await
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Record
            && error.message().starts_with("record 2: field `user_id`")
    );
    for round in 0..20 {
        table
            .delete([json!({"user_id": "a", "day": "2024-03-05"})])
            .await
            .unwrap();
        table
            .put([record("a", Some(&round.to_string()))])
            .await
            .unwrap();
        assert_eq!(notes().await, format!("[{round}][]"));
    }
    table
        .delete([record("b", None), record("absent", None)])
        .await
        .unwrap();
    assert_eq!(notes().await, "[19]");
}

fn embedded_store(directory: &tempfile::TempDir) -> Store {
    let address = directory.path().join("t.db").display().to_string();
    Store::builder()
        .address(address)
        .create(true)
        .open()
        .unwrap()
}

#[tokio::test]
async fn puts_and_deletes_in_an_embedded_store() {
    let directory = tempfile::tempdir().unwrap();
    let store = embedded_store(&directory);
    let table = store.table(Layout::parse(LAYOUT).unwrap());
    // Spawning shows that the futures can cross threads.
    tokio::spawn(put_and_delete(table.clone())).await.unwrap();
    let input = Input::reader("f", HEADER.as_bytes());
    let report = tokio::spawn(async move { table.load(input, &Options::new()).await });
    assert!(!report.await.unwrap().unwrap().created);
}

#[tokio::test]
#[ignore = "needs HBase"]
async fn puts_and_deletes_on_hbase() {
    let cluster = hbpage_testbed::Cluster::shared();
    let name = cluster.table("put");
    let layout = Layout::parse(LAYOUT)
        .unwrap()
        .with_table(name.name())
        .unwrap();
    put_and_delete(Store::open(cluster.zk_uri()).unwrap().table(layout)).await;
}

#[test]
fn the_blocking_calls_write_too() {
    let directory = tempfile::tempdir().unwrap();
    let store = embedded_store(&directory);
    let table = hbpage::blocking::Store::new(store)
        .unwrap()
        .table(Layout::parse(LAYOUT).unwrap());
    let input = Input::reader("f", &b"user_id,day\na,2024-03-05\nb,2024-03-05\n"[..]);
    assert!(table.load(input, &Options::new()).unwrap().created);
    table
        .put([json!({"user_id": "c", "day": "2024-03-05"})])
        .unwrap();
    table
        .delete([json!({"user_id": "a", "day": "2024-03-05"})])
        .unwrap();
    let keys = table
        .rows(&Query::new())
        .unwrap()
        .map(|row| row.unwrap().key()[0]);
    assert_eq!(keys.collect::<Vec<_>>(), b"bc");
}

#[test]
fn blocking_rows_go_on_from_their_cursor() {
    let directory = tempfile::tempdir().unwrap();
    let store = hbpage::blocking::Store::new(embedded_store(&directory)).unwrap();
    store.ping().unwrap();
    assert!(store.address().ends_with("t.db"));
    let (table, all) = (store.table(Layout::parse(LAYOUT).unwrap()), Query::new());
    let input = Input::reader("f", &b"user_id\na\nb\nc\n"[..]);
    table
        .load(input, &Options::new().set("day", "2024-03-05"))
        .unwrap();
    assert_eq!(table.columns(&all).unwrap().len(), 4);

    let mut rows = table.rows(&all).unwrap();
    assert_eq!(rows.next().unwrap().unwrap().key()[0], b'a');
    let rest = table.rows_from(&all, &rows.cursor()).unwrap().next_batch();
    let keys = rest.unwrap().unwrap().into_iter().map(|row| row.key()[0]);
    assert_eq!(keys.collect::<Vec<_>>(), b"bc");
}
