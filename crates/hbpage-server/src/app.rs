//! What all requests share.

use std::sync::Arc;

use hbpage::{ErrorKind, SnapshotInfo, Store, Table};

use crate::access::Access;
use crate::admission::{self, Admission};
use crate::health::Health;
use crate::memory::Memory;
use crate::metrics::Metrics;
use crate::problem::{Code, Problem};
use crate::scope::Scope;
use crate::seal::Seal;
use crate::{Served, Settings, StartError};

/// A reload replaces it, and a request keeps the one that it began with.
pub(crate) struct App {
    pub(crate) settings: Settings,
    pub(crate) access: Access,
    pub(crate) scope: Option<Scope>,
    pub(crate) seal: Seal,
    pub(crate) shared: Arc<Shared>,
    /// For a snapshot, each request reads the [latest](Store::latest) in place of these.
    pub(crate) tables: Vec<Served>,
    pub(crate) shows_snapshots: bool,
}

/// What outlasts a reload.
pub(crate) struct Shared {
    pub(crate) admission: Admission,
    pub(crate) memory: Memory,
    pub(crate) health: Health,
    pub(crate) metrics: Metrics,
}

impl Shared {
    pub(crate) fn new(store: Store, settings: &Settings) -> Self {
        let patience = settings.budget.max(admission::PATIENCE);
        Self {
            admission: Admission::new(settings),
            memory: Memory::new(settings.max_memory, patience),
            health: Health::new(store),
            metrics: Metrics::new(),
        }
    }
}

impl App {
    pub(crate) fn new(
        shared: Arc<Shared>,
        tables: Vec<Served>,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let mut names: Vec<_> = tables.iter().map(|it| it.name.as_str()).collect();
        names.sort_unstable();
        if names.is_empty() {
            return Err(StartError::Settings(
                "name at least one layout to serve".into(),
            ));
        }
        if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(StartError::Settings(format!(
                "two layouts would be served as {}; give one another name, as in other=FILE",
                twice[0]
            )));
        }
        Ok(Self {
            access: Access::new(&settings)?,
            scope: Scope::new(&settings, &tables)?,
            seal: Seal::new(&settings.tokens),
            shared,
            shows_snapshots: (tables.iter()).any(|it| it.table.store().snapshot_name().is_some()),
            tables,
            settings,
        })
    }

    pub(crate) fn table_names(&self) -> Vec<&str> {
        self.tables.iter().map(|it| it.name.as_str()).collect()
    }

    /// The table as one request sees it from start to end, and the snapshot that it is in, if any.
    pub(crate) async fn latest(
        &self,
        table: &Table,
    ) -> Result<(Table, Option<SnapshotInfo>), Problem> {
        if !self.shows_snapshots {
            return Ok((table.clone(), None));
        }
        let latest = async {
            let store = table.store().latest().await?;
            Ok((
                store.table(table.layout().clone()),
                store.snapshot_info().await?,
            ))
        };
        let latest = tokio::time::timeout(self.settings.budget, Box::pin(latest)).await;
        let silent = "the snapshot's files did not answer within the budget";
        let latest = latest.map_err(|_| Problem::new(Code::StoreUnavailable, silent))?;
        latest.map_err(|error| self.problem(error))
    }

    /// A failure of the library's, as callers may see it.
    pub(crate) fn problem(&self, error: hbpage::Error) -> Problem {
        match self.scope {
            // These messages name the root directory, and other snapshots in it.
            Some(_) if self.shows_snapshots && error.kind() == ErrorKind::NotFound => {
                Problem::new(Code::TableNotFound, "this table has no snapshot now")
            }
            Some(_) if self.shows_snapshots && error.kind() == ErrorKind::Config => {
                Problem::new(Code::Internal, error.to_string()).discreet()
            }
            Some(_) => Problem::from(error).discreet(),
            None => error.into(),
        }
    }

    /// A set that has its own name also answers to its template.
    pub(crate) fn served(&self, name: &str) -> Option<&Served> {
        self.tables.iter().find(|it| {
            let layout = it.table.layout();
            it.name == name || it.name == layout.name() && layout.table() == name
        })
    }

    pub(crate) fn table(&self, name: &str) -> Result<&Served, Problem> {
        self.served(name).ok_or_else(|| {
            let names = self.table_names().join(", ");
            let detail = format!("`{name:.200}` is not served here; the tables are {names}");
            Problem::new(Code::TableNotFound, detail)
        })
    }
}
