//! Makes the server skip rows without sending them.

use hbpage_model::Result;
use hbpage_model::raw::{KeyRange, StoredRow};

use super::HBase;
use super::read::rest_of;
use super::scan::{CellTests, KeyTests, Tactic};
use super::transfer::Values;
use crate::backend::{Batch, Read, Selection};

/// The number of filter combinations. Skipping is tested separately with each.
pub(super) const FILTER_MIXES: usize = 16;

impl HBase {
    /// Returns `None` if the server cannot skip. Also if no row came back, since the server does
    /// not say how many it skipped.
    pub(super) async fn read_skipping(
        &self,
        selection: &Selection,
        read: &Read,
        ranges: &[KeyRange],
    ) -> Result<Option<Batch>> {
        let abilities = self.client.abilities(&selection.table).await?;
        let mut tactic = Tactic::new(selection, read, abilities, false, Values::Empty);
        let filter = &selection.filter;
        let passes_all = filter.key.is_true() && filter.cells.is_true() && filter.custom.is_empty();
        // Without heartbeats, a filtered scan cannot be stopped until it finds its rows.
        let may_overrun = !abilities.bounded_replies && !passes_all;
        if read.reverse
            || may_overrun
            || (ranges.len() > 1 && !abilities.seeks_key_ranges)
            || tactic.key_tests == KeyTests::None
            || tactic.cell_tests != CellTests::All
            || self.has_labels(abilities).await?
        {
            return Ok(None);
        }
        tactic.key_tests = KeyTests::All;
        let beside = [
            ranges.len() > 1,
            !filter.key.is_true() || filter.key_length.is_some(),
            !filter.cells.is_true(),
            tactic.sends_first_cell,
        ];
        let mix = (beside.iter()).fold(0, |mix, &is_there| 2 * mix + usize::from(is_there));
        let probe = self.skips_exactly[mix]
            .get_or_try_init(|| self.probe_skipping(selection, read, ranges, &tactic));
        if probe.await != Ok(&true) {
            return Ok(None);
        }
        self.skip(selection, read, ranges, &tactic).await
    }

    async fn skip(
        &self,
        selection: &Selection,
        read: &Read,
        ranges: &[KeyRange],
        tactic: &Tactic,
    ) -> Result<Option<Batch>> {
        let scan = tactic.scan(selection, read, ranges);
        let hull = KeyRange::new(read.window.start.clone(), scan.end.clone());
        let mut scanner = self.client.scan(scan);
        let rows = self.drain(&mut scanner, selection, read).await?;
        let Some(last) = rows.last() else {
            return Ok(None);
        };
        let rest = if scanner.remaining().is_none() {
            rest_of(read, &hull, None)
        } else {
            read.window.past(last.key(), false)
        };
        Ok(Some(Batch {
            skipped: read.skip.into(),
            rows,
            rest,
        }))
    }

    /// Skipping relies on undocumented behaviour of HBase's filters, so this first compares it with
    /// a plain scan. Returns `Err` if these rows cannot settle the question.
    async fn probe_skipping(
        &self,
        selection: &Selection,
        read: &Read,
        ranges: &[KeyRange],
        tactic: &Tactic,
    ) -> Result<bool, ()> {
        const SKIPPED: usize = 5;
        let plain = Read {
            skip: 0,
            limit: 2 * SKIPPED,
            ..read.clone()
        };
        let skipping = Read {
            skip: SKIPPED as u32,
            limit: SKIPPED,
            ..read.clone()
        };
        let mut scan = tactic.scan(selection, &plain, ranges);
        scan.single_scanner = true;
        let mut scanner = self.client.scan(scan);
        let expected = (self.drain(&mut scanner, selection, &plain).await).map_err(drop)?;
        if expected.len() < plain.limit {
            return Err(());
        }
        let found = self.skip(selection, &skipping, ranges, tactic).await;
        Ok(found.ok().flatten().is_some_and(|found| {
            let expected = expected[SKIPPED..].iter().map(StoredRow::key);
            found.rows.iter().map(StoredRow::key).eq(expected)
        }))
    }
}
