//! Refuses snapshots in a build without the feature `snapshots`.

use std::path::Path;
use std::sync::Arc;

use hbpage_files::export::{Options, Report};
use hbpage_hbase::Config;
use hbpage_model::{Error, ErrorKind, Result};
use hbpage_store::backend::Backend;

use crate::{Query, Store, Table};

#[derive(Clone)]
pub(super) struct Files;

impl Files {
    pub fn new(_: Config, _ignores_cell_acls: bool) -> Self {
        Self
    }

    pub fn open_root(&self, _: &str) -> Result<Arc<dyn Backend>> {
        Err(refusal())
    }
}

impl Store {
    pub(crate) async fn snapshot_taken(&self) -> Result<Option<(String, i64)>> {
        Ok(None)
    }

    pub(super) fn snapshot(&self, _: &str) -> Result<Self> {
        Err(refusal())
    }
}

impl Table {
    pub(crate) async fn export_own_snapshot(
        &self,
        _: &Query,
        _: &Path,
        _: &Options,
    ) -> Result<Report> {
        Err(refusal())
    }
}

fn refusal() -> Error {
    let message = "this build reads no snapshots; turn on hbpage's cargo feature `snapshots`";
    Error::new(ErrorKind::Config, message)
}
