//! What a store learns about a table during one request, to make that request's later reads
//! cheaper. Nothing here outlives the request, so a table that is altered is never misread.

use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;

use crate::deep_columns::DeepColumns;

#[derive(Debug, Default)]
pub struct Notes {
    /// The rows' first cells are short.
    pub(super) has_short_values: AtomicBool,
    /// Whole rows turned out to be mostly cells that nobody asked for.
    pub(super) has_unwanted_cells: AtomicBool,
    /// Some row has a cell with the empty qualifier, so scans must not name columns.
    pub(super) has_empty_qualifiers: AtomicBool,
    /// The question to the master about the table's families, once it has been sent.
    pub(super) inquiry: OnceLock<AbortOnDropHandle<()>>,
    /// Its answer: the families that keep large values apart from their rows.
    pub(super) mob_families: Arc<OnceLock<Vec<Bytes>>>,
    /// The table's families, for surveys. It is empty if the user may not see them.
    pub(super) families: tokio::sync::OnceCell<Vec<super::FamilyDescription>>,
    /// How often stepping back found that a slow reversed scan was not slow over deleted rows.
    pub(super) needless_steps: AtomicU32,
    /// How often a step back gave fewer matching rows than were wanted.
    pub(super) short_steps: AtomicU32,
    pub(super) deep_columns: DeepColumns,
}

impl Notes {
    /// For a table that hbpage made itself.
    pub fn without_mobs() -> Self {
        Self {
            mob_families: Arc::new(Vec::new().into()),
            ..Self::default()
        }
    }
}
