//! One job's writes to a table: checked before the first, and read back where they may not hold.

use std::sync::Mutex;
use std::time::Duration;

use hbpage_model::raw::{Column, RowWrite, StoredRow, cell_key};
use hbpage_model::{ErrorKind, Result, lock};
use hbpage_store::write::WriteOutlook;

use super::ineffective::{self, Ineffective, Naming, cells_of};
use super::suspects::Suspects;
use super::tables::Tables;
use super::{Numbered, Writer, batch};

pub struct Session<'a> {
    pub writer: Writer<'a>,
    pub outlook: WriteOutlook,
    suspects: Suspects,
    pub(super) tables: Tables,
    ineffective: Mutex<Ineffective>,
}

/// Writes to read back, each with the latest timestamp that its row had before.
type Watched = Vec<(Numbered, i64)>;

impl<'a> Writer<'a> {
    /// Fails if the table must not be written with this layout.
    pub async fn begin(self) -> Result<Session<'a>> {
        let (table, families) = (self.layout.table(), self.layout.families());
        let outlook = self.writes.check_writable(table, families).await?;
        Ok(Session {
            outlook,
            suspects: Suspects::new(self, outlook.has_labels).await?,
            ..self.begin_in_new_table(&[])
        })
    }

    /// For a table that was only just made for this layout, or a set whose first table gets `splits`.
    pub(super) fn begin_in_new_table(self, splits: &[Vec<u8>]) -> Session<'a> {
        Session {
            tables: Tables::splitting_the_first_at(splits),
            writer: self,
            outlook: WriteOutlook::default(),
            suspects: Suspects::default(),
            ineffective: Mutex::default(),
        }
    }
}

impl Session<'_> {
    /// Writes a batch so that, of two writes of one cell in it or in a later batch, the later wins.
    /// Gives how many have no effect.
    pub async fn write(&self, mut batch: Vec<Numbered>) -> Result<u64> {
        let (layout, missing) = (self.writer.layout, self.open_tables(&batch, true).await?);
        if let Some(set) = layout.table_set() {
            // A table that is not there has no row to delete.
            batch.retain(|it| !missing.contains(&set.tag_of(&it.write.key)));
        }
        if batch.is_empty() {
            return Ok(0);
        }
        batch::collapse_repeats(&mut batch);
        self.stamp(&mut batch).await;
        let watched = self.watch(&batch).await?;
        let mut writes = Vec::from_iter(batch.into_iter().map(|it| it.write));
        if layout.cell_rows().is_some() {
            batch::gather_cells(&mut writes);
        }
        let deletes = writes.iter().any(RowWrite::deletes);
        self.writer.writes.write(layout.table(), writes).await?;
        self.settle(deletes, &watched).await
    }

    /// Writes each of a sorted batch only if its row still has a cell in its column of `witnesses`.
    /// Tells which were written, and how many of those have no effect.
    pub async fn write_existing(
        &self,
        batch: &mut [Numbered],
        witnesses: Vec<Column>,
    ) -> Result<(Vec<bool>, u64)> {
        let layout = self.writer.layout;
        self.open_tables(batch, false).await?;
        self.stamp(batch).await;
        let mut watched = self.watch(batch).await?;
        let of_row = |it: &Numbered| match layout.cell_rows() {
            Some(_) => RowWrite {
                key: cell_key::split(&it.write.key).0,
                ..it.write.clone()
            },
            None => it.write.clone(),
        };
        let rows = batch.iter().map(of_row).zip(witnesses).collect();
        let written = self
            .writer
            .writes
            .write_existing(layout.table(), rows)
            .await?;
        watched.retain(|(it, _)| {
            written[batch.partition_point(|other| other.write.key < it.write.key)]
        });
        let deletes = batch.iter().any(|it| it.write.deletes());
        Ok((written, self.settle(deletes, &watched).await?))
    }

    /// Fails if any write had no effect.
    pub fn finish(&self, naming: Naming<'_>) -> Result<()> {
        let mut ineffective = lock(&self.ineffective);
        std::mem::take(&mut *ineffective)
            .into_error(naming)
            .map_or(Ok(()), Err)
    }

    async fn stamp(&self, batch: &mut [Numbered]) {
        if let Some(now) = self.writer.own_stamp().await {
            for Numbered { write, .. } in batch {
                write.timestamp.get_or_insert(now);
            }
        }
    }

    async fn watch(&self, batch: &[Numbered]) -> Result<Watched> {
        let suspects = self.suspects.among(self.writer, batch).await?;
        // With a timestamp of its own, a write loses to any later cell, whenever that came.
        let mut newest = vec![i64::MAX; suspects.len()];
        if suspects.iter().any(|it| it.write.timestamp.is_none()) {
            newest.fill(i64::MIN);
            let note = |at: usize, row: &StoredRow| {
                newest[at] = row
                    .cells()
                    .map(|cell| cell.timestamp)
                    .max()
                    .unwrap_or(i64::MIN);
            };
            self.look(suspects.iter().map(|it| &it.write).collect(), note)
                .await?;
        }
        Ok(suspects.into_iter().cloned().zip(newest).collect())
    }

    /// Follows a batch that was written, and gives how many of `watched` have no effect.
    async fn settle(&self, deletes: bool, watched: &Watched) -> Result<u64> {
        let layout = self.writer.layout;
        if deletes && self.writer.limits().deletes_hide_same_millisecond {
            let tick = Duration::from_nanos(layout.stamps().unit_nanos as u64);
            tokio::time::sleep(tick.max(Duration::from_millis(1))).await;
        }
        let cause = |at: usize, row: Option<&StoredRow>| {
            let (it, newest) = &watched[at];
            let cells = Vec::from_iter(row.into_iter().flat_map(|row| cells_of(layout, row)));
            ineffective::cause(&it.write, &cells, *newest, self.outlook, layout.stamps())
        };
        let mut causes = vec![None; watched.len()];
        let note = |at: usize, row: &StoredRow| causes[at] = Some(cause(at, Some(row)));
        self.look(watched.iter().map(|(it, _)| &it.write).collect(), note)
            .await?;
        let mut ineffective = lock(&self.ineffective);
        let mut count = 0;
        for (at, found) in causes.into_iter().enumerate() {
            if let Some(cause) = found.unwrap_or_else(|| cause(at, None)) {
                ineffective.add(layout, &watched[at].0, &cause);
                count += 1;
            }
        }
        Ok(count)
    }

    async fn look(
        &self,
        writes: Vec<&RowWrite>,
        visit: impl FnMut(usize, &StoredRow),
    ) -> Result<()> {
        let families = match writes.iter().any(|write| write.cells.is_empty()) {
            true => &[],
            false => self.writer.layout.families(),
        };
        match self.writer.read_back(&writes, families, visit).await {
            Err(error) if error.kind() == ErrorKind::Denied && self.outlook.is_unreadable => Ok(()),
            // The embedded store adds a missing family, and HBase refuses the write itself.
            Err(error) if error.kind() == ErrorKind::Layout => Ok(()),
            outcome => outcome,
        }
    }
}
