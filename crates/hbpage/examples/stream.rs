//! Sums one user's points with no async runtime, and jumps to the last page. Run `hbpage demo`
//! first, then `cargo run --example stream [STORE]`.

use std::time::Duration;

use hbpage::blocking::Store;
use hbpage::{At, Layout, PageRequest, Query, Value};

fn main() -> hbpage::Result<()> {
    let store = Store::open(std::env::args().nth(1).unwrap_or("hbpage.db".into()))?;
    let events = store.table(Layout::load("layouts/events.toml")?);
    let query = Query::new().eq("user", "u42").filter("points > 0");

    let mut sum = 0;
    for row in events.rows(&query)? {
        if let Some(Value::Int(points)) = row?.get("points") {
            sum += points;
        }
    }
    println!("{sum} points");

    let mapped = query.max_age(Duration::from_secs(600));
    let last = events.page(&mapped, PageRequest::new(At::Last).size(3).total(true))?;
    println!("{}", serde_json::json!(last));
    Ok(())
}
