//! Turns the start of a window of cell keys into one scan. No I/O.

use hbpage_model::raw::cell_key::{self, CellKeyFormat, CellSelection};
use hbpage_model::raw::{KeyRange, RangeSet, prefix_end, successor};

use crate::backend::Selection;

/// Kept small: a server parses all ranges at each call, and tries qualifier ranges one by one.
const MOST_KEY_RANGES: usize = 512;
const MOST_QUALIFIER_RANGES: usize = 64;

/// The cells that lie in all of these ranges of keys, families and qualifiers.
#[derive(Clone, Debug)]
pub(crate) struct CellScan {
    pub keys: RangeSet,
    pub families: KeyRange,
    pub qualifiers: RangeSet,
    /// False if `qualifiers` was widened, and so includes some that the query does not select.
    pub has_exact_qualifiers: bool,
    /// The cell keys that this scan accounts for. It may also return newer versions of the first
    /// column, and older ones of the last.
    pub covers: KeyRange,
}

/// Cell keys whose first parts are `fixed`, and whose next part lies in `values`.
struct Block {
    fixed: Vec<Vec<u8>>,
    values: KeyRange,
    /// The cell key at which the block ends.
    end: Option<Vec<u8>>,
}

impl CellScan {
    /// The scan for the start of `window`. Returns `None` if nothing in the window is selected.
    pub(super) fn first_in(
        selection: &Selection,
        cells: &CellSelection,
        window: &KeyRange,
    ) -> Option<Self> {
        let mut ranges =
            (selection.ranges.overlapping(window).iter()).map(|range| range.intersect(window));
        let mut range = ranges.next()?;
        let Block {
            fixed,
            values,
            mut end,
        } = Block::first_in(&range, cells.format);
        let is_of_qualifiers = fixed.len() == usize::from(cells.format.has_family) + 1;
        let most = match fixed.len() {
            0 => MOST_KEY_RANGES,
            _ if is_of_qualifiers => MOST_QUALIFIER_RANGES,
            _ => 1,
        };
        // Further ranges share the scan as long as each is one block of the same kind.
        let mut all_values = vec![values];
        while end == range.end
            && all_values.len() < most
            && let Some(next) = ranges.next()
        {
            let block = Block::first_in(&next, cells.format);
            if block.fixed != fixed {
                break;
            }
            all_values.push(block.values);
            (range, end) = (next, block.end);
        }

        let mut scan = Self {
            keys: RangeSet::none(),
            families: KeyRange::all(),
            qualifiers: cells.qualifiers.clone(),
            has_exact_qualifiers: true,
            covers: KeyRange::new(window.start.clone(), end),
        };
        match &fixed[..] {
            [] => scan.keys = all_values.into_iter().collect(),
            [key, family @ ..] => {
                scan.keys = KeyRange::point(key).into();
                if is_of_qualifiers {
                    scan.families = family
                        .first()
                        .map_or_else(KeyRange::all, |family| KeyRange::point(family));
                    scan.qualifiers = scan.qualifiers.intersect(&all_values.into_iter().collect());
                } else {
                    scan.families = all_values.swap_remove(0);
                }
            }
        }
        if scan.qualifiers.ranges().len() > MOST_QUALIFIER_RANGES {
            scan.qualifiers = scan.qualifiers.hull_within(&KeyRange::all())?.into();
            scan.has_exact_qualifiers = false;
        }
        Some(scan)
    }

    pub(super) fn is_empty(&self) -> bool {
        // No row has the empty key.
        self.keys.is_empty()
            || self.single_key() == Some(&[])
            || self.families.is_empty()
            || self.qualifiers.is_empty()
    }

    /// The key, if the scan stays within one row.
    pub fn single_key(&self) -> Option<&[u8]> {
        match self.keys.ranges() {
            [only] => only.as_point(),
            _ => None,
        }
    }
}

impl Block {
    /// The largest block that `range` starts with.
    fn first_in(range: &KeyRange, format: CellKeyFormat) -> Self {
        let (mut fixed, mut prefix) = (Vec::new(), Vec::new());
        let (mut start, mut end) = (range.start.as_slice(), range.end.as_deref());
        loop {
            let (mut low, within_low) = cell_key::split(start);
            let high = end.map(cell_key::split);
            let up_to = |end: Option<&[u8]>| {
                end.map(|end| [&prefix, end].concat())
                    .or_else(|| prefix_end(&prefix))
            };
            let is_qualifier = fixed.len() > usize::from(format.has_family);
            if is_qualifier {
                // Without versions, a bound within a column lies past its one cell.
                if !format.has_timestamp && within_low.is_some_and(|rest| !rest.is_empty()) {
                    low = successor(&low);
                }
                let values = KeyRange::new(low, end.map(cell_key::end_of_part));
                return Self {
                    fixed,
                    values,
                    end: up_to(end),
                };
            }
            let within_high = high
                .as_ref()
                .and_then(|(high, rest)| rest.filter(|_| *high == low));
            if within_low.is_none() && within_high.is_none() {
                let end = match &high {
                    Some((high, Some(_))) => up_to(Some(&cell_key::bound_before(high))),
                    _ => up_to(end),
                };
                let values = KeyRange::new(low, high.map(|(high, _)| high));
                return Self { fixed, values, end };
            }
            cell_key::write_part(&low, &mut prefix);
            fixed.push(low);
            (start, end) = (within_low.unwrap_or_default(), within_high);
        }
    }
}
