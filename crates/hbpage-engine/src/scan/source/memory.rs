//! Holds a request's reads to its share of a server's memory, if it has one.

use hbpage_model::Result;
use hbpage_model::progress::Room;
use hbpage_model::raw::{Projection, StoredRow};
use hbpage_store::backend::Read;

use super::Source;

/// A first read has this much room for each row, and a later one as much as the request holds.
const ROW_BYTES: usize = 64 << 10;
/// A reply may be this many times the size that was asked for.
const REPLY_OVERSHOOT: usize = 4;

impl Source {
    /// Waits until `read` may begin, and fits it to the room that there is.
    pub(super) async fn make_room(&self, read: &mut Read, is_short: bool) -> Result<Option<Room>> {
        let Some(share) = self.progress.share() else {
            return Ok(None);
        };
        let wanted = match is_short {
            true => read.limit.saturating_mul(ROW_BYTES).max(share.held()),
            false => read.max_bytes,
        };
        let room = share.room_to_read(wanted, self.deadline).await?;
        // Most long reads are cut to their size, and their rows are dropped as they come.
        if is_short || room.bytes < wanted {
            read.max_bytes = read.max_bytes.min(room.bytes.div_ceil(REPLY_OVERSHOOT));
        }
        Ok(Some(room))
    }

    /// Counts the rows of a short read if a page may show them, and as much again for their text.
    pub(crate) fn keep_if_shown(&self, projection: &Projection, rows: &[StoredRow]) {
        if self.progress.share().is_some() && *projection == self.plan.shown {
            self.progress
                .keep(2 * rows.iter().map(StoredRow::size).sum::<usize>());
        }
    }
}

/// Copies each row out of its reply, all of which it would keep in memory.
pub(super) fn detach(rows: &mut [StoredRow]) {
    for row in rows {
        if let Some(copy) = StoredRow::from_cells(row.key(), row.cells()) {
            *row = copy;
        }
    }
}
