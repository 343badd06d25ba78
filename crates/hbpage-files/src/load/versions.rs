//! Finds the versions of an input that its table will not keep.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use hbpage_engine::write::Writer;
use hbpage_model::Result;
use hbpage_model::raw::RowWrite;
use hbpage_model::value::escape_bytes;
use hbpage_store::backend::ALL_VERSIONS;

use super::repeats::{Repeats, digest};

/// For each family, at 58 bytes each.
const VERSIONS_IN_MEMORY: usize = 1 << 18;

/// Counts the versions of each cell, in the families that keep only some.
#[derive(Default)]
pub(super) struct VersionCount {
    /// By escaped name. `None` if the user may not see the table's schema.
    limits: Option<HashMap<String, u32>>,
    /// For each family met so far, its limit and its cells, unless it keeps all.
    families: HashMap<Bytes, Option<(u32, Repeats)>>,
}

impl VersionCount {
    /// `None` if the layout has no versions. The table must exist.
    pub async fn new(writer: Writer<'_>) -> Result<Option<Self>> {
        if !writer.layout.has_versions() {
            return Ok(None);
        }
        let families = writer.table.backend.families(writer.layout.table()).await?;
        let limit = |family: &hbpage_store::FamilyDescription| {
            (family.name.clone(), family.versions().unwrap_or(1))
        };
        Ok(Some(Self {
            limits: (!families.is_empty()).then(|| families.iter().map(limit).collect()),
            families: HashMap::new(),
        }))
    }

    /// `write` is that of one version, under its cell key.
    pub fn add(&mut self, write: &RowWrite) -> io::Result<()> {
        let (Some((column, _)), Some(timestamp)) = (write.cells.first(), write.timestamp) else {
            return Ok(());
        };
        let counted = self
            .families
            .entry(column.family.clone())
            .or_insert_with(|| {
                let limit = match &self.limits {
                    // The embedded store adds a family when it is first written, like the others.
                    Some(limits) => limits
                        .get(&escape_bytes(&column.family))
                        .or(limits.values().min())
                        .copied()?,
                    None => 1,
                };
                (limit < ALL_VERSIONS).then(|| (limit, Repeats::new(VERSIONS_IN_MEMORY)))
            });
        let Some((_, cells)) = counted else {
            return Ok(());
        };
        let without_timestamp = &write.key[..write.key.len() - size_of::<i64>()];
        cells.add(digest(without_timestamp), timestamp.cast_unsigned())
    }

    pub fn knows_limits(&self) -> bool {
        self.limits.is_some()
    }

    /// Says of each family that drops some of the versions how many.
    pub fn losses(self) -> io::Result<Vec<String>> {
        let mut losses = Vec::new();
        for (family, counted) in self.families {
            let Some((limit, cells)) = counted else {
                continue;
            };
            let (family, lost) = (escape_bytes(&family), cells.beyond(limit.into())?.count);
            if lost == 0 {
                continue;
            }
            losses.push(match self.limits {
                Some(_) => format!(
                    "the family `{family}` has VERSIONS={limit}, so {lost} of the loaded versions \
                     are dropped; raise it and load again, or load into a new table"
                ),
                None => format!(
                    "this user may not see how many versions the family `{family}` keeps; if it \
                     is the default of 1, {lost} of the loaded versions are dropped"
                ),
            });
        }
        losses.sort();
        Ok(losses)
    }
}
