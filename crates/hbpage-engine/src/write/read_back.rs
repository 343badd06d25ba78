//! Reads the rows, or with `cells` the cells, that some writes are about.

use std::sync::Arc;

use bytes::Bytes;
use hbpage_model::raw::cell_key::{self, CellSelection};
use hbpage_model::raw::{KeyRange, Projection, RangeSet, RowWrite, StoredRow, successor};
use hbpage_model::{Progress, Result};
use hbpage_store::backend::{Read, Selection};

use super::Writer;

/// So many cells of one row are worth a scan of their own. Fewer share one with other rows.
const MANY_CELLS: usize = 16;

impl Writer<'_> {
    /// Hands what is stored under the key of each of sorted `writes` to `visit`, with its place
    /// among them. With no `families`, all are read.
    pub async fn read_back(
        self,
        writes: &[&RowWrite],
        families: &[Bytes],
        mut visit: impl FnMut(usize, &StoredRow),
    ) -> Result<()> {
        let selection = self.selection_of(writes, families);
        let mut rest = Some(KeyRange::all());
        while let Some(window) = rest.and_then(|rest| selection.ranges.hull_within(&rest)) {
            let read = Read {
                projection: Projection::All,
                cache_blocks: false,
                ..Read::of_keys(window)
            };
            let batch = self.table.backend.read(&selection, read).await?;
            for row in &batch.rows {
                if let Ok(at) = writes.binary_search_by(|write| write.key[..].cmp(row.key())) {
                    visit(at, row);
                }
            }
            rest = batch.rest;
        }
        Ok(())
    }

    fn selection_of(self, writes: &[&RowWrite], families: &[Bytes]) -> Selection {
        let cells = self.layout.cell_rows().map(|cells| CellSelection {
            format: cells.key_format(),
            qualifiers: (writes.iter().flat_map(|write| &write.cells))
                .map(|(column, _)| KeyRange::point(&column.qualifier))
                .collect(),
            since: (writes.iter().map(|write| write.timestamp).min().flatten())
                .filter(|_| cells.versions),
            is_backdated: cells.is_backdated(),
        });
        let row_of = |write: &RowWrite| cell_key::split(&write.key).0;
        let of_cells = |cells: &[&RowWrite]| match cells {
            [first, .., last] if cells.len() >= MANY_CELLS => {
                KeyRange::new(first.key.clone(), Some(successor(&last.key)))
            }
            _ => cell_key::of_rows(&KeyRange::point(&row_of(cells[0]))),
        };
        let ranges: RangeSet = match cells {
            Some(_) => (writes.chunk_by(|a, b| row_of(a) == row_of(b)).map(of_cells)).collect(),
            None => writes
                .iter()
                .map(|write| KeyRange::point(&write.key))
                .collect(),
        };
        Selection {
            table: self.layout.table().into(),
            families: families.into(),
            ranges: Arc::new(ranges),
            cells: cells.map(Arc::new),
            filter: Arc::default(),
            progress: Progress::default(),
            notes: Arc::default(),
        }
    }
}
