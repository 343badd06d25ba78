//! What all requests share.

use hbpage::{ErrorKind, SnapshotInfo, Store, Table};

use crate::access::Access;
use crate::admission::{self, Admission};
use crate::health::Health;
use crate::memory::Memory;
use crate::metrics::Metrics;
use crate::problem::{Code, Problem};
use crate::scope::Scope;
use crate::{Settings, StartError};

pub(crate) struct App {
    pub(crate) settings: Settings,
    pub(crate) access: Access,
    pub(crate) scope: Option<Scope>,
    pub(crate) admission: Admission,
    pub(crate) memory: Memory,
    pub(crate) health: Health,
    pub(crate) metrics: Metrics,
    /// For a snapshot, each request reads the [latest](Store::latest) in place of these.
    pub(crate) tables: Vec<Table>,
    pub(crate) shows_snapshots: bool,
}

impl App {
    pub(crate) fn new(
        store: Store,
        tables: Vec<Table>,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let mut names: Vec<_> = tables.iter().map(|table| table.layout().name()).collect();
        names.sort_unstable();
        if names.is_empty() {
            return Err(StartError::Settings(
                "name at least one layout to serve".into(),
            ));
        }
        if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(StartError::Settings(format!(
                "two layouts describe the table {}; serve only one of them",
                twice[0]
            )));
        }
        Ok(Self {
            access: Access::new(&settings)?,
            scope: Scope::new(&settings, &tables)?,
            admission: Admission::new(&settings),
            memory: Memory::new(
                settings.max_memory,
                settings.budget.max(admission::PATIENCE),
            ),
            health: Health::new(store),
            metrics: Metrics::new(),
            shows_snapshots: (tables.iter()).any(|table| table.store().snapshot_name().is_some()),
            tables,
            settings,
        })
    }

    pub(crate) fn table_names(&self) -> Vec<&str> {
        self.tables
            .iter()
            .map(|table| table.layout().name())
            .collect()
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

    pub(crate) fn table(&self, name: &str) -> Result<&Table, Problem> {
        let found = self
            .tables
            .iter()
            .find(|table| [table.layout().name(), table.layout().table()].contains(&name));
        found.ok_or_else(|| {
            let names = self.table_names().join(", ");
            let detail = format!("`{name:.200}` is not served here; the tables are {names}");
            Problem::new(Code::TableNotFound, detail)
        })
    }
}
