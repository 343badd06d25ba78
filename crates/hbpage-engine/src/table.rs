//! Where every request starts.

use std::sync::Arc;

use hbpage_model::plan::Plan;
use hbpage_model::{Columns, ErrorKind, Layout, Query, Result};
use hbpage_store::backend::Backend;

use crate::page::Pager;
use crate::rank::MapCache;
use crate::scan::{Rows, Source};

/// A layout, with the store that holds its table and that store's page maps. It is cheap to clone.
#[derive(Clone)]
pub struct StoredTable {
    pub backend: Arc<dyn Backend>,
    pub maps: Arc<MapCache>,
    pub layout: Layout,
}

impl StoredTable {
    /// Plans the query. This does no I/O.
    pub fn source(&self, query: &Query) -> Result<Source> {
        Source::new(
            self.backend_for(query)?,
            Plan::new(&self.layout, query)?,
            query,
        )
    }

    /// The parts of a query are read apart, and must all see the same snapshot.
    fn backend_for(&self, query: &Query) -> Result<Arc<dyn Backend>> {
        let pinned = match &query.part {
            Some(part) => self.backend.for_part(part.snapshot())?,
            None => None,
        };
        Ok(pinned.unwrap_or_else(|| self.backend.clone()))
    }

    pub fn columns(&self, query: &Query) -> Result<Columns> {
        Ok(self.source(query)?.plan.columns)
    }

    pub fn pager<'a>(&'a self, query: &'a Query) -> Result<Pager<'a>> {
        Ok(Pager::new(self.source(query)?, &self.maps, query))
    }

    pub fn rows(&self, query: &Query) -> Result<Rows> {
        Ok(Rows::new(self.source(query)?, query.reverse, None)?.at_most(query.max_rate))
    }

    pub fn rows_from(&self, query: &Query, cursor: &str) -> Result<Rows> {
        Ok(Rows::new(self.source(query)?, query.reverse, Some(cursor))?.at_most(query.max_rate))
    }

    pub async fn exists(&self) -> Result<bool> {
        match self.backend.ensure_exists(self.layout.table()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|()| true),
        }
    }

    /// For unit tests: the table of `layout` in a new embedded store, holding `records`.
    pub async fn for_test(
        directory: &std::path::Path,
        layout: Layout,
        records: impl IntoIterator<Item = serde_json::Value>,
    ) -> Result<Self> {
        let table = Self {
            backend: Arc::new(hbpage_store::Embedded::open(&directory.join("t.db"), true)?),
            maps: Arc::new(MapCache::new(None, None)),
            layout,
        };
        let writer = crate::write::Writer::new(&table)?;
        writer.create(&[]).await?;
        writer.apply(crate::write::Action::Put, records).await?;
        Ok(table)
    }
}
