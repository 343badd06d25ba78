//! Walks one user's orders for March, page by page. Run `hbpage demo` first, then
//! `cargo run --example history [STORE]`.

use hbpage::{At, Layout, Query, Store};

#[derive(Debug, serde::Deserialize)]
struct Order {
    date: String,
    status: String,
    amount: Option<String>,
}

#[tokio::main]
async fn main() -> hbpage::Result<()> {
    let store = Store::open(std::env::args().nth(1).unwrap_or("hbpage.db".into()))?;
    let orders = store.table(Layout::load("layouts/orders.toml")?);
    let march = Query::new()
        .eq("user", "u1")
        .from("2024-03-01")
        .to("2024-03-31");

    let mut at = Some(At::First);
    while let Some(here) = at {
        let page = orders.page(&march, here).await?;
        for row in &page.rows {
            let Order {
                date,
                status,
                amount,
            } = row.deserialize()?;
            println!("{date} {status} {}", amount.unwrap_or_default());
        }
        at = page.next.map(At::Cursor);
    }
    println!("{} orders", orders.count(&march).await?.rows);
    Ok(())
}
