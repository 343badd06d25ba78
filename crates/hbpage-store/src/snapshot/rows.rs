//! One bounded read of a snapshot's rows.

use hbpage_hfile::{Scan, Scanner, Step};
use hbpage_model::Result;

use super::{Files, Meter, stored_bytes};
use crate::backend::{Batch, Read, Selection};
use crate::gather::Gatherer;

pub(super) fn read(files: &Files, selection: &Selection, read: &Read) -> Result<Batch> {
    let is_long = !read.cache_blocks && !read.reverse;
    let mut scanner = files.scanner(Scan {
        families: &selection.families,
        since: read.since,
        all_versions: false,
        first_qualifier: &[],
        keeps_blocks: !is_long,
        expected_bytes: if is_long {
            2 * stored_bytes(read).min(1 << 30)
        } else {
            0
        },
    })?;
    let (mut rows, mut meter) = (Gatherer::new(&selection.filter, read), Meter::new(read));
    let (mut ranges, mut rest) = (selection.ranges.overlapping(&read.window).iter(), None);
    'ranges: while let Some(range) = if read.reverse {
        ranges.next_back()
    } else {
        ranges.next()
    } {
        let mut range = range.intersect(&read.window);
        if !read.reverse {
            scanner.seek(&range.start, range.end.as_deref())?;
        }
        while match read.reverse {
            true => scanner.last_row(&range.start, range.end.as_deref())?,
            false => scanner.next_row()?,
        } {
            if rows.accepts_key(scanner.key()) {
                gather(&mut scanner, &mut rows)?;
            }
            meter.rows += 1;
            if rows.is_full() || meter.is_over(&scanner) {
                rest = read.window.past(scanner.key(), read.reverse);
                break 'ranges;
            } else if read.reverse {
                range.end = Some(scanner.key().into());
            }
        }
        if meter.is_over(&scanner) {
            rest = read.window.beyond(&range, read.reverse);
            break;
        }
    }
    meter.report(&scanner, selection);
    Ok(Batch {
        rest,
        ..rows.finish()
    })
}

#[inline]
fn gather(scanner: &mut Scanner, rows: &mut Gatherer<'_>) -> Result<()> {
    scanner.visit(|found| {
        if rows.offer(&found.without_value()) {
            rows.add(found.row, found.with_value()?)?;
        }
        Result::<_>::Ok(if rows.lacks_cells() {
            Step::Next
        } else {
            Step::Stop
        })
    })?;
    rows.end_row(scanner.key())
}
