//! One scan of a snapshot's cells, for layouts in which each cell is a row.

use hbpage_hfile::{Found, Scan, Step};
use hbpage_model::Result;
use hbpage_model::raw::cell_key::newest_first;
use hbpage_model::raw::{KeyRange, successor};

use super::{Files, Meter};
use crate::backend::{Read, Selection};
use crate::cell_rows::{CellScan, Collector};

pub(super) fn scan(
    files: &Files,
    selection: &Selection,
    scan: &CellScan,
    read: &Read,
    collector: &mut Collector,
) -> Result<()> {
    let cells = selection.cells.as_deref();
    let mut scanner = files.scanner(Scan {
        families: &selection.families,
        since: cells.and_then(|cells| cells.since),
        all_versions: cells.is_some_and(|cells| cells.format.has_timestamp),
        first_qualifier: (scan.qualifiers.ranges().first()).map_or(&[], |range| &range.start),
        keeps_blocks: read.cache_blocks,
        expected_bytes: if read.cache_blocks { 0 } else { read.max_bytes },
    })?;
    let (mut meter, mut is_stopped) = (Meter::new(read), false);
    for keys in scan.keys.ranges() {
        scanner.seek(&keys.start, keys.end.as_deref())?;
        while !is_stopped && scanner.next_row()? {
            if selection.filter.accepts_key(scanner.key()) {
                scanner.visit(|found| {
                    meter.rows += 1;
                    let step = take(found, scan, collector)?;
                    is_stopped = matches!(step, Step::Stop);
                    Result::<_>::Ok(step)
                })?;
            }
            if !is_stopped && meter.is_over(&scanner) {
                collector.reach_row(&successor(scanner.key()));
                is_stopped = true;
            }
        }
        if let Some(end) = (keys.end.as_ref()).filter(|_| !is_stopped && meter.is_over(&scanner)) {
            collector.reach_row(end);
            is_stopped = true;
        }
        if is_stopped {
            break;
        }
    }
    if !is_stopped {
        collector.reach_end();
    }
    meter.report(&scanner, selection);
    Ok(())
}

#[inline]
fn take(found: Found, scan: &CellScan, collector: &mut Collector) -> Result<Step> {
    let (key, bare) = (found.row, found.without_value());
    if !scan.families.contains(bare.family) {
        return Ok(Step::Family);
    } else if !scan.qualifiers.contains(bare.qualifier) {
        let later = (scan.qualifiers).overlapping(&KeyRange::new(bare.qualifier, None));
        return Ok((later.first()).map_or(Step::Family, |it| Step::Qualifier(it.start.clone())));
    }
    let cell = if collector.wants_values() {
        found.with_value()?
    } else {
        bare
    };
    if !collector.take(key, cell)? {
        return Ok(Step::Stop);
    }
    Ok(collector.start_in_column().map_or(Step::Next, |start| {
        let inverted = std::array::from_fn(|place| start.get(place).copied().unwrap_or(0));
        Step::Older(newest_first(i64::from_be_bytes(inverted)))
    }))
}
