//! Gathers writes into batches of a size that suits the store.

use hbpage_model::raw::{RowWrite, cell_key};

const MAX_BYTES: usize = 2 << 20;

/// A write, with the line or number of its record.
#[derive(Clone)]
pub struct Numbered {
    pub number: u64,
    pub write: RowWrite,
}

/// Writes on their way to one call of the store, in the input's order.
pub struct WriteBatch {
    writes: Vec<Numbered>,
    bytes: usize,
    max_rows: usize,
}

impl WriteBatch {
    pub fn new(max_rows: usize) -> Self {
        Self {
            writes: Vec::new(),
            bytes: 0,
            max_rows,
        }
    }

    /// Adds a write, and hands over the batch if that fills it.
    pub fn push(&mut self, numbered: Numbered) -> Option<Vec<Numbered>> {
        let write = &numbered.write;
        // HBase repeats the key in every cell.
        for (_, value) in &write.cells {
            self.bytes += write.key.len() + value.as_ref().map_or(0, Vec::len);
        }
        self.writes.push(numbered);
        (self.writes.len() >= self.max_rows || self.bytes >= MAX_BYTES).then(|| self.take())
    }

    pub fn take(&mut self) -> Vec<Numbered> {
        self.bytes = 0;
        std::mem::take(&mut self.writes)
    }
}

/// Leaves one write for each key, in key order. The later of two wins the columns that it has.
pub(super) fn collapse_repeats(writes: &mut Vec<Numbered>) {
    writes.reverse();
    writes.sort_by(|a, b| a.write.key.cmp(&b.write.key));
    writes.dedup_by(|earlier, later| {
        let (earlier, later) = (&mut earlier.write, &mut later.write);
        let is_repeat = earlier.key == later.key;
        if is_repeat {
            later.cells.append(&mut earlier.cells);
            later.cells.sort_by(|a, b| a.0.cmp(&b.0));
            later.cells.dedup_by(|a, b| a.0 == b.0);
        }
        is_repeat
    });
}

/// Turns sorted writes of single cells, by their cell keys, into writes of the rows that hold them.
pub(super) fn gather_cells(writes: &mut Vec<RowWrite>) {
    for write in writes.iter_mut() {
        write.key = cell_key::split(&write.key).0;
    }
    writes.dedup_by(|next, kept| {
        let is_alike = next.key == kept.key && next.timestamp == kept.timestamp;
        if is_alike {
            kept.cells.append(&mut next.cells);
        }
        is_alike
    });
}
