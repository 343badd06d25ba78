//! Holds the manual's Rust blocks, so that they are compiled.

use std::fs;

#[derive(serde::Deserialize, serde::Serialize)]
struct Order {}

#[rustfmt::skip]
#[expect(dead_code, unused_variables)]
async fn library() -> hbpage::Result<()> {
    use hbpage::{At, Layout, PageRequest, Query, Store};

    let store = Store::open("hbase+zk://zk1:2181/hbase")?;
    let orders = store.table(Layout::load("layouts/orders.toml")?);
    let march = Query::new().eq("user", "u1").from("2024-03-01").to("2024-03-31");

    let page = orders.page(&march, PageRequest::new(At::Number(3)).total(true)).await?;
    for row in &page.rows {
        let order: Order = row.deserialize()?; // any serde type
    }
    Ok(())
}

#[rustfmt::skip]
#[expect(dead_code, unused_variables)]
async fn export(table: hbpage::Table, query: hbpage::Query) -> hbpage::Result<()> {
    use hbpage::export::{Format, Options};

    let done = table.export(&query, "orders.csv.gz", &Options::new().resume(true)).await?;
    println!("{} rows, {} misfits", done.rows, done.misfits);

    // A stream of bytes, for the body of an HTTP response.
    let chunks = table.export_stream(&query, &Options::new().format(Format::JsonLines))?;
    Ok(())
}

#[rustfmt::skip]
#[expect(dead_code, unused_variables)]
async fn loading(table: hbpage::Table, orders: Vec<Order>) -> hbpage::Result<()> {
    use hbpage::load::{Input, Options};

    let report = table.load(Input::file("orders.csv")?, &Options::new().encoding("gbk")).await?;

    // Any serde type whose members are named as the layout's fields.
    table.put(&orders).await?;
    table.delete([serde_json::json!({"user": "u1", "date": "2024-03-05", "game": "2", "status": "paid"})]).await?;
    Ok(())
}

#[rustfmt::skip]
#[expect(dead_code)]
async fn diff(store: hbpage::Store, layout: hbpage::Layout, query: hbpage::Query) -> hbpage::Result<()> {
    use hbpage::export;

    let old = store.snapshot("monday")?.table(layout.clone());
    let new = store.snapshot("tuesday")?.table(layout);
    let diff = new.diff(&old, &query)?;
    diff.export("changes.parquet", &export::Options::new()).await?;
    println!("{} rows were removed", diff.counts().removed);
    Ok(())
}

#[test]
fn every_rust_block_is_in_this_file() {
    let unindented = |code: &str| Vec::from_iter(code.lines().map(str::trim)).join("\n");
    let compiled = unindented(include_str!("manual.rs"));
    let mut blocks = 0;
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            let page = fs::read_to_string(&path).unwrap();
            for rest in page.split("```rust\n").skip(1) {
                let (block, _) = rest.split_once("```").unwrap();
                assert!(compiled.contains(&unindented(block)), "{path:?}:\n{block}");
                blocks += 1;
            }
        }
    }
    assert_eq!(blocks, 4);
}
