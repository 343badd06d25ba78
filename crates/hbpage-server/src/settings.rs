//! What an operator decides, and what can be wrong with it.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use hbpage::Table;

use crate::Token;

/// A table, and its name in the API.
#[derive(Clone)]
pub struct Served {
    /// What stands for `{table}` in a route.
    pub name: String,
    /// The table that it names.
    pub table: Table,
}

/// The table under its own name.
impl From<Table> for Served {
    fn from(table: Table) -> Self {
        let name = table.layout().name().into();
        Self { name, table }
    }
}

/// How a [`Server`](crate::Server) behaves. Start from the default, and change fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Where to listen. Any address but loopback needs a token.
    pub listen: SocketAddr,
    /// The bearer tokens, of which a request must carry one.
    pub tokens: Vec<Token>,
    /// A bearer token that opens `/metrics` and nothing else. Under a `scope`, only it does.
    pub metrics_token: Option<String>,
    /// `Host` names to accept on loopback, besides `localhost` and loopback addresses.
    pub allowed_hosts: Vec<String>,
    /// Pairs of a field and a header: a request sees only rows whose field equals that header.
    pub scope: Vec<(String, String)>,
    /// The budget of a page or count that names none.
    pub budget: Duration,
    /// The longest budget that a request gets, whatever it asks for.
    pub max_budget: Duration,
    /// The `max_age` of a request that names none.
    pub max_age: Option<Duration>,
    /// Parallel reads, shared out among the counts and exports that are running.
    pub jobs: usize,
    /// How many ordinary pages may run at once.
    pub max_pages: usize,
    /// How many counts, totals, deep jumps and timelines may run at once.
    pub max_counts: usize,
    /// How many exports may run at once.
    pub max_exports: usize,
    /// The bytes that the rows, groups and unsent answers of all requests may take together.
    pub max_memory: usize,
    /// How long a client may take to send a request's body, or go without reading its answer.
    /// The reader of an export may pause ten times as long.
    pub client_timeout: Duration,
    /// How long a shutdown waits for running requests.
    pub grace: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            tokens: Vec::new(),
            metrics_token: None,
            allowed_hosts: Vec::new(),
            scope: Vec::new(),
            budget: Duration::from_secs(10),
            max_budget: Duration::from_secs(300),
            max_age: None,
            jobs: 8,
            max_pages: 256,
            max_counts: 16,
            max_exports: 4,
            max_memory: 512 << 20,
            client_timeout: Duration::from_secs(30),
            grace: Duration::from_secs(20),
        }
    }
}

/// Why a server did not start, or did not reload.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The settings are wrong, or do not fit the tables.
    #[error("{0}")]
    Settings(String),
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, std::io::Error),
}
