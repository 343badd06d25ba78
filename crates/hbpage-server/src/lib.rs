//! The HTTP API and web page of hbpage. The server only reads.
//!
//! ```no_run
//! use hbpage::{Layout, Store};
//! use hbpage_server::{Server, Settings};
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let store = Store::open("hbase+zk://localhost:2181/hbase")?;
//! let orders = store.table(Layout::load("layouts/orders.toml")?);
//! let server = Server::bind(store, vec![orders.into()], Settings::default()).await?;
//! let stop = async { tokio::signal::ctrl_c().await.unwrap_or_default() };
//! server.run(std::io::stderr(), stop).await;
//! # Ok(()) }
//! ```

mod access;
mod admission;
mod app;
mod call;
mod health;
mod log;
mod memory;
mod metrics;
mod middleware;
mod openapi;
mod parameters;
mod problem;
mod route;
mod routes;
mod scope;
mod seal;
mod server;
mod settings;
mod socket;
mod token;

pub use server::{Reloader, Server};
pub use settings::{Served, Settings, StartError};
pub use token::Token;
