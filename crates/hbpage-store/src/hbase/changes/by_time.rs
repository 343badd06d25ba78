//! The check under `server_timestamps`: scan the selected keys by time range, which skips older files
//! unread. Bulk loads and compactions, which that would miss, show in the region's list of files.

use hbpage_hbase::{Filter, Region, Scan};
use hbpage_model::Result;
use hbpage_model::raw::cell_key::{self, CellSelection};
use hbpage_model::raw::{CellTest, KeyRange, Projection, StoredRow};

use super::Proved;
use super::by_count::{account_for_ids, maintenance};
use super::look::{Look, range_of};
use super::token::Mark;
use crate::backend::Read;
use crate::changes::Cause;
use crate::hbase::read::cost_of;

/// Covers the drift of servers' clocks, and writes that have their timestamp but are not yet visible.
const LOOK_BACK_MS: i64 = 30_000;

impl Look<'_> {
    /// Lists the keys changed since `mark`, as row keys or cell keys. `now` is the region's state now.
    pub async fn list_by_time(
        &self,
        region: &Region,
        mark: &Mark,
        now: Mark,
    ) -> Result<Proved, Cause> {
        let cells = self.selection.cells.as_deref();
        if cells.is_some_and(|cells| cells.is_backdated) {
            return Err(Cause::UnlistedWrites);
        }
        // Give up if the clock or flush time has gone back before `since`: no time can be trusted.
        let marked_at = mark.flush_time.unwrap_or(mark.time);
        let since = marked_at.saturating_sub(LOOK_BACK_MS).max(0);
        if now.flush_time.unwrap_or(now.time) < since {
            return Err(Cause::Unchecked);
        }
        let (bounds, mut keys) = (range_of(region), Vec::new());
        for range in self.selection.ranges.overlapping(&bounds) {
            let read = Read {
                since: Some(since),
                limit: self.listing.most_keys.saturating_sub(keys.len()).max(1),
                ..Read::of_keys(range.intersect(&bounds))
            };
            let listed = match self.selection.filter.cells.is_true() {
                true => self.in_turn(self.any_changes(region, read)).await,
                false => self.in_turn(self.passing_writes(read)).await,
            };
            keys.extend(listed.unwrap_or(Err(Cause::Unanswered))?);
        }

        let mut next = Mark {
            files: self.files(region).await?,
            flush_sign: mark.flush_sign,
            ..now
        };
        if !maintenance(mark, &next).is_none() {
            let load = self.load(region).await.ok_or(Cause::Maintenance)?;
            next.flush_sign = load.flush_sign;
            maintenance(mark, &next).explained_ids()?;
            if maintenance(mark, &next).may_have_dropped_markers() {
                return Err(Cause::Maintenance);
            }
            let ids = mark.read_point.saturating_add(1)..=next.read_point;
            let written = self.written(region, ids, since).await?;
            account_for_ids(mark, &next, &written.seen, Some(load))?;
        }
        Ok(Proved { keys, mark: next })
    }

    /// Makes a mark for rows that are read after this call.
    pub async fn start_timing(&self, region: &Region, now: Mark) -> Result<Mark, Cause> {
        Ok(Mark {
            flush_sign: (self.load(region).await).map_or(0, |load| load.flush_sign),
            files: self.files(region).await?,
            ..now
        })
    }

    /// The keys whose new cells pass the filter.
    async fn passing_writes(&self, mut read: Read) -> Result<Result<Vec<KeyRange>, Cause>> {
        let tested = self.selection.filter.cells.leaves().map(CellTest::column);
        read.projection = Projection::of(tested.cloned());
        let (mut changed, mut received) = (Vec::new(), 0);
        while received < read.limit {
            let batch = self.store.read_window(self.selection, read.clone()).await?;
            received += batch.rows.len();
            let admitted = batch.rows.iter().filter(|row| (self.listing.admits)(row));
            changed.extend(admitted.map(|row| KeyRange::point(row.key())));
            match batch.rest {
                Some(rest) => read.window = rest,
                None => return Ok(Ok(changed)),
            }
        }
        Ok(Err(Cause::TooMany))
    }

    /// The keys of the new cells and delete markers in the read's window.
    async fn any_changes(
        &self,
        region: &Region,
        read: Read,
    ) -> Result<Result<Vec<KeyRange>, Cause>> {
        let selection = self.selection;
        let mut scan = Scan::new(&*selection.table);
        (scan.start, scan.end) = (read.window.start, read.window.end);
        (scan.raw, scan.since, scan.limit) = (true, read.since, Some(read.limit));
        (scan.families, scan.cache_blocks) = (selection.families.to_vec(), false);
        // Not `FirstKeyOnly` as well: it would lose a row whose first cell has a label that hides it.
        scan.filter = Some(Filter::KeyOnly);
        if selection.cells.is_some() {
            (scan.cells_a_part, scan.single_scanner) = (Some(1), true);
        }
        let (mut scanner, mut changed) = (self.store.client.scan(scan), Vec::new());
        while let Some(reply) = scanner.next().await? {
            selection.progress.add(cost_of(&reply));
            if reply.region.name != region.name {
                return Ok(Err(Cause::Reopened));
            }
            changed.extend(reply.rows.iter().map(|row| match &selection.cells {
                Some(cells) => changed_cells(cells, row),
                None => KeyRange::point(row.key()),
            }));
            if changed.len() >= read.limit {
                return Ok(Err(Cause::TooMany));
            }
        }
        Ok(scanner
            .remaining()
            .map_or(Ok(changed), |_| Err(Cause::Unanswered)))
    }
}

/// The cell keys that a new cell or delete marker touches. `part` holds only that one.
fn changed_cells(cells: &CellSelection, part: &StoredRow) -> KeyRange {
    let mut prefix = Vec::new();
    match part.cells().next() {
        Some(cell) if !cell.qualifier.is_empty() => {
            cells.format.write_column(part.key(), &cell, &mut prefix)
        }
        // The marker of a deleted family has the empty qualifier.
        _ => cell_key::write_part(part.key(), &mut prefix),
    }
    KeyRange::prefix(&prefix)
}
