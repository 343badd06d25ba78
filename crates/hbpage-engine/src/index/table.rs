//! Short reads of the index table.

use std::sync::Arc;

use hbpage_model::raw::{KeyRange, Projection, RangeSet, StoredRow};
use hbpage_model::{Layout, Progress, Result};
use hbpage_store::backend::{Backend, Read, Selection};

use super::format::{self, BLOCK, Block, FAMILY, State, Stretch, damaged, decode, state_key};

/// A row of the index table: what follows its prefix in its key, and its value.
pub(crate) type Pair = (Vec<u8>, Vec<u8>);

#[derive(Clone)]
pub(crate) struct IndexTable {
    pub backend: Arc<dyn Backend>,
    pub name: Arc<str>,
    pub progress: Progress,
}

pub(crate) fn value_of(row: &StoredRow) -> &[u8] {
    row.cells().next().map_or(&[], |cell| cell.value)
}

impl IndexTable {
    pub fn new(backend: Arc<dyn Backend>, layout: &Layout, progress: Progress) -> Self {
        Self {
            backend,
            name: layout.index_table().into(),
            progress,
        }
    }

    /// The first `limit` rows whose keys are `prefix` and one of `keys`, in the given direction.
    pub async fn list(
        &self,
        prefix: &[u8],
        keys: &RangeSet,
        reverse: bool,
        limit: usize,
    ) -> Result<Vec<Pair>> {
        let selection = Selection {
            table: self.name.clone(),
            families: [FAMILY.into()].into(),
            ranges: Arc::new(keys.behind(prefix)),
            cells: None,
            filter: Arc::default(),
            progress: self.progress.clone(),
            notes: hbpage_store::Notes::without_mobs().into(),
        };
        let (mut pairs, mut rest) = (Vec::new(), Some(KeyRange::all()));
        while pairs.len() < limit
            && let Some(window) = rest.and_then(|rest| selection.ranges.hull_within(&rest))
        {
            let read = Read {
                reverse,
                projection: Projection::All,
                limit: (limit - pairs.len()).min(8192),
                ..Read::of_keys(window)
            };
            let batch = self.backend.read(&selection, read).await?;
            let pair =
                |row: &StoredRow| (row.key()[prefix.len()..].to_vec(), value_of(row).to_vec());
            pairs.extend(batch.rows.iter().map(pair));
            rest = batch.rest;
        }
        pairs.truncate(limit);
        Ok(pairs)
    }

    /// Those of these rows that exist, in key order.
    pub async fn get<'k>(
        &self,
        prefix: &[u8],
        keys: impl IntoIterator<Item = &'k Vec<u8>>,
    ) -> Result<Vec<Pair>> {
        let keys: RangeSet = keys.into_iter().map(|key| KeyRange::point(key)).collect();
        self.list(prefix, &keys, false, usize::MAX).await
    }

    /// Empty if there is no such row.
    pub async fn value(&self, key: &[u8]) -> Result<Vec<u8>> {
        let found = self.list(&[], &KeyRange::point(key).into(), false, 1).await;
        Ok(found?.pop().unwrap_or_default().1)
    }

    /// The default if the index was never built.
    pub async fn state(&self, name: &str) -> Result<State> {
        let value = self.value(&state_key(name)).await?;
        Ok(State::read(&value).unwrap_or_default().1)
    }

    pub async fn block(&self, id: &[u8], block: &[u8]) -> Result<Vec<Stretch>> {
        let key = [&format::prefix(BLOCK, id), block].concat();
        stretches(&self.value(&key).await?)
    }
}

/// A block always has a stretch, so a missing one is an error.
pub(crate) fn stretches(block: &[u8]) -> Result<Vec<Stretch>> {
    let Block { stretches } = decode(block)?;
    (!stretches.is_empty())
        .then_some(stretches)
        .ok_or_else(damaged)
}
