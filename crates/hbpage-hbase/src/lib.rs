//! A native, asynchronous HBase client that needs no JVM or gateway.
//!
//! ```no_run
//! use hbpage_hbase::{Client, Config, Scan};
//!
//! # async fn example() -> hbpage_hbase::Result<()> {
//! let client = Client::new(Config::from_uri("hbase+zk://zk1:2181/hbase")?)?;
//! let mut scan = Scan::new("orders");
//! scan.start = b"u1$".to_vec();
//! scan.limit = Some(20);
//! let mut scanner = client.scan(scan);
//! while let Some(batch) = scanner.next().await? {
//!     for row in &batch.rows {
//!         println!("{}", row.key().escape_ascii());
//!     }
//! }
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! HBase 0.94 is recognized from ZooKeeper. [`Abilities`] says what it cannot do.
//!
//! Kerberos needs MIT's `libgssapi_krb5.so.2` at run time. TLS needs the `tls` feature.

mod activity;
mod address;
mod admin;
mod client;
mod cluster;
mod conditional;
mod config;
mod doctor;
mod fault;
mod filter;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod net;
mod protocol;
mod provenance;
mod regions;
mod registry;
mod retry;
mod rights;
mod rpc;
mod scan;
mod secure;
mod snapshots;
mod socket;
mod wire;
mod write;

pub use client::Client;
pub use config::Config;
pub use doctor::{Step, Verdict, diagnose};
pub use filter::{Filter, ValueTest};
pub use hbpage_common::{Cell, Error, ErrorKind, Result, Row};
pub use protocol::Abilities;
pub use provenance::{CellKind, Provenance};
pub use regions::{Region, RegionHistory};
pub use rpc::{Family, RegionLoad, RegionSize, Snapshot};
pub use scan::{Batch, Scan, Scanner};
pub use write::Mutation;
