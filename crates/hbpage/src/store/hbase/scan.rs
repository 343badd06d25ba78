//! A read, spelled as a scan with HBase's stock filters.

use hbpage_hbase::{Filter, Scan, ValueTest};

use super::economy::Values;
use super::pattern::{key_regex, value_regex};
use crate::raw::{BytesTest, CellTest, KeyRange, KeyTest, Logic, Shape};
use crate::store::backend::{Read, Selection};

/// Servers weigh a reply by its size on their heap, which is a few times that on the wire.
const HEAP_PER_WIRE_BYTE: usize = 4;
const MAX_REPLY_BYTES: usize = 64 << 20;

/// Which of a selection's key tests the server runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyTests {
    All,
    /// A regex for every row costs the server more than the odd key of another length costs us.
    AllButLength,
    None,
}

/// Scans `ranges`, which must not be empty, within the read's window.
pub(super) fn scan(
    selection: &Selection,
    read: &Read,
    ranges: &[KeyRange],
    key_tests: KeyTests,
    values: Values,
) -> Scan {
    let filter = &selection.filter;
    let mut scan = Scan::new(&*selection.table);
    let hull = KeyRange::new(
        ranges[0].start.clone(),
        ranges[ranges.len() - 1].end.clone(),
    )
    .intersect(&read.window);
    (scan.start, scan.end, scan.reversed) = (hull.start, hull.end, read.reverse);
    (scan.limit, scan.since, scan.cache_blocks) = (Some(read.limit), read.since, read.cache_blocks);
    scan.max_reply_bytes = read
        .max_bytes
        .saturating_mul(HEAP_PER_WIRE_BYTE)
        .min(MAX_REPLY_BYTES);
    scan.reply_within = read
        .deadline
        .map(|deadline| deadline.saturating_duration_since(std::time::Instant::now()));

    // Rows that must have one of the tested cells can be counted by those cells alone.
    if read.keys_only
        && !filter
            .cells
            .holds(&|test| matches!(test, CellTest::Missing(_)))
    {
        let columns = filter.cells.leaves().map(CellTest::column);
        scan.columns = columns
            .map(|column| (column.family.clone(), column.qualifier.clone()))
            .collect();
        scan.columns.sort();
        scan.columns.dedup();
    } else {
        scan.families = selection.families.to_vec();
    }

    // The order matters: what judges a row must see its cells before anything drops or blanks them.
    let mut filters = Vec::new();
    if ranges.len() > 1 {
        filters.push(Filter::KeyRanges(
            ranges
                .iter()
                .map(|range| (range.start.clone(), range.end.clone()))
                .collect(),
        ));
    }
    let length = filter
        .key_length
        .filter(|_| key_tests == KeyTests::All)
        .map(KeyTest::of_length);
    let key = Logic::all(
        length
            .into_iter()
            .chain((key_tests != KeyTests::None).then(|| filter.key.clone())),
    );
    if !key.is_true() {
        filters.push(Filter::KeyRegex(key_regex(&key)));
    }
    filters.extend(
        filter
            .cells
            .conjuncts()
            .iter()
            .map(|tests| tests.fold(&column_filter, &Filter::All, &Filter::Any)),
    );
    filters.extend(filter.custom.iter().map(|custom| Filter::Custom {
        class: custom.class.clone(),
        bytes: custom.bytes.clone(),
    }));
    if read.keys_only && filter.cells.is_true() {
        filters.push(Filter::FirstKeyOnly);
    }
    filters.extend(match values {
        Values::Whole => None,
        Values::Lengths => Some(Filter::KeyAndLength),
        Values::Empty => Some(Filter::KeyOnly),
    });
    if read.skip > 0 {
        filters.push(Filter::SkipRows(read.skip));
        scan.single_scanner = true;
    }
    scan.filter = if filters.len() > 1 {
        Some(Filter::All(filters))
    } else {
        filters.pop()
    };
    scan
}

fn column_filter(test: &CellTest) -> Filter {
    let (family, qualifier) = (
        test.column().family.clone(),
        test.column().qualifier.clone(),
    );
    let CellTest::Value(_, tests) = test else {
        return Filter::ColumnMissing { family, qualifier };
    };
    let test = match tests.as_slice() {
        [
            BytesTest {
                shape: Shape::Any,
                ranges,
            },
        ] if ranges.is_all() => ValueTest::Present,
        [
            BytesTest {
                shape: Shape::Any,
                ranges,
            },
        ] if let [only] = ranges.ranges()
            && let Some(value) = only.as_point() =>
        {
            ValueTest::Equal(value.to_vec())
        }
        tests => ValueTest::Regex(value_regex(tests)),
    };
    Filter::Column {
        family,
        qualifier,
        test,
    }
}
