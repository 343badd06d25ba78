//! Turns a query and a layout into what a store is asked: key ranges for each bucket, a filter,
//! and the rest of the condition, which the client tests. No I/O.

mod access;
mod arrival;
mod cell_rows;
mod cells;
mod check;
mod explain;
mod guard;
mod index;
mod key_field;
mod live_region;
mod lower;
mod projection;
mod pushdown;
mod ranges;
mod reuse;
mod sort;
mod tables;

use std::collections::HashSet;
use std::sync::Arc;

use crate::layout::Choice;
use crate::query::{Closure, Conditions};
use crate::raw::cell_key::CellSelection;
use crate::raw::{Filter, KeyRange, Logic, Projection, RangeSet, StoredRow};
use crate::{Columns, Error, Layout, Query, Result, Row};
use check::{Check, Checks, Requirement, assume};
use key_field::KeyField;
use lower::Lowering;
use pushdown::Pushdown;

pub use access::{AccessPath, Seek};
pub use arrival::Arrival;
pub use explain::Explanation;
pub use guard::KeyGuard;
pub(crate) use index::IndexChoice;
pub use index::IndexUse;
pub use live_region::LiveRegion;
pub use sort::{Sort, SortTerm};
pub use tables::InEachTable;

/// Each is tested on every row that is read, so more would make one query hold a core for minutes.
const MAX_CLIENT_COMPARISONS: usize = 1000;

/// A part of the table whose stored order is the query's order: one bucket, or an unsalted table.
#[derive(Clone, Debug)]
pub struct Lane {
    /// Breaks ties between equal keys. Cursors hold it, so it depends on the layout alone.
    pub bucket: u16,
    /// Starts every key of the lane, and plays no part in the order.
    pub prefix: Vec<u8>,
    /// The length of `prefix` in a row key. Escaping may make it longer in a cell key.
    pub bucket_length: usize,
    pub ranges: Arc<RangeSet>,
    /// How the conditions that `ranges` leave open are tested.
    pub pushdown: Arc<Pushdown>,
}

#[derive(Debug)]
pub struct Plan {
    pub layout: Layout,
    pub columns: Columns,
    /// The cells that the rows must hold when the caller gets them.
    pub shown: Projection,
    /// The lanes that can hold a match.
    pub lanes: Vec<Lane>,
    /// Set if each cell is a row. The lanes then hold [cell keys](crate::raw::cell_key).
    pub cells: Option<Arc<CellSelection>>,
    /// Set for a set of tables. The lanes then hold its set keys.
    pub in_each_table: Option<InEachTable>,
    /// Tests the rows that match, on the client.
    pub guard: KeyGuard,
    /// Set if the query names an id that this layout can never read. It says why.
    pub unreadable_id: Option<String>,
    pub access: AccessPath,
    pub indexes: IndexChoice,
    /// `None` for the table's own order.
    pub sort: Option<Sort>,
    /// Identifies which rows match. Page maps are kept under it.
    pub spelling: String,
    /// Identifies the conditions that a cursor is tied to. A cursor is only a position, so it
    /// stays good whether or not rows with invalid keys are left out.
    pub cursor_spelling: String,
    /// True unless a closure or a custom filter helps to decide which rows match.
    pub is_repeatable: bool,
    closures: Vec<Closure>,
    /// In a set, the tags of the tables that can hold a match.
    tables: RangeSet,
    key_fields: Vec<KeyField>,
    /// The first of `key_fields` for which a range holds more than one value.
    first_open_field: usize,
    /// The length that keys must have, where an id has no delimiter.
    key_length: Option<usize>,
}

impl Plan {
    pub fn new(layout: &Layout, query: &Query) -> Result<Self> {
        Self::within(layout, query, &Query::new())
    }

    /// A plan that also leaves out rows whose key fields are outside `bounds`. Unlike a condition,
    /// a bound keeps rows under a wrong hash or in no bucket, since these sort by their values too.
    pub fn within(layout: &Layout, query: &Query, bounds: &Query) -> Result<Self> {
        let part = query.part.as_ref().filter(|_| layout.is_set());
        let part = part.map(|part| part.keys()).transpose()?;
        Ok(Self::in_row_keys(layout, query, bounds)?
            .in_cell_keys()
            .in_set_keys(part))
    }

    fn in_row_keys(layout: &Layout, query: &Query, bounds: &Query) -> Result<Self> {
        query.check_options()?;
        let columns = Columns::of_query(layout, query)?;
        let Conditions {
            logic,
            mut spelling,
        } = Conditions::of(query, layout)?;
        let unreadable_id = KeyGuard::unreadable_id(layout, &logic);
        for filter in &query.server_filters {
            spelling += &format!(
                " filter {} '{}'",
                filter.class,
                crate::escape_bytes(&filter.bytes)
            );
        }
        let key_fields = KeyField::all_in(layout.key_parts());
        let lowering = Lowering::new(layout, &key_fields);
        let mut checks = lowering.checks(&logic)?;
        let cursor_spelling = spelling.clone();
        if query.valid_keys_only {
            spelling += " with valid keys";
            let valid = Check::leaf(
                Requirement::ValidKey,
                &"the whole key fits the layout".into(),
            );
            checks = Logic::all([checks, valid]);
        }
        // Keys in no bucket meet no condition on a key field. They get a lane, so that they are seen.
        let of_strays = assume(&checks, &|check| {
            check.reads_key_field(layout).then_some(false)
        });
        let bounds = Conditions::of(bounds, layout)?.logic;
        if !bounds.is_true() {
            checks = Logic::all([checks, lowering.checks_ignoring_hashes(&bounds)]);
        }
        let buckets = layout.buckets().map(|buckets| buckets.prefixes.as_slice());
        let found = ranges::find(&key_fields, 0, checks.conjuncts(), buckets);
        let allowed = ranges::whole_keys(&checks);

        let custom = Filter {
            custom: query.server_filters.clone(),
            ..Filter::default()
        };
        let length_rarely_fails =
            (0..key_fields.len()).any(|key_field| lowering.plausible_times(key_field).is_some());
        let filter = custom
            .clone()
            .with_key_length(found.key_length, length_rarely_fails);
        let is_allowed = |checks: &Checks| matches!(checks, Logic::Leaf(check) if matches!(check.requirement, Requirement::Key(_) | Requirement::Tables(_)));
        let open = checks
            .conjuncts()
            .iter()
            .zip(&found.unsettled)
            .filter(|(checks, unsettled)| **unsettled && !is_allowed(checks));
        let pushdown = Arc::new(Pushdown::new(
            open.map(|(checks, _)| checks),
            &key_fields,
            filter,
        ));
        // The checks that one comparison became share its text.
        let on_client = pushdown
            .residual
            .leaves()
            .map(|check| Arc::as_ptr(&check.text));
        let on_client = on_client.collect::<HashSet<_>>().len();
        if on_client > MAX_CLIENT_COMPARISONS {
            return Err(Error::request(format!(
                "the query would test {on_client} comparisons on each row, and the limit is 1,000; \
                 use `in` lists, or split it into several queries"
            )));
        }

        let (prefixes, ranges) = (
            bucket_prefixes(layout, &key_fields),
            found.ranges.intersect(&allowed),
        );
        let lane = |(bucket, prefix): (u16, &Vec<u8>)| {
            let ranges = Arc::new(ranges.intersect(&KeyRange::prefix(prefix).into()));
            Lane {
                bucket,
                prefix: prefix.clone(),
                bucket_length: prefix.len(),
                ranges,
                pushdown: pushdown.clone(),
            }
        };
        let mut lanes: Vec<_> = (0..).zip(&prefixes).map(lane).collect();
        if buckets.is_some() && !of_strays.is_false() {
            // Where each bucket is a table, its keys are strays in all the others.
            let is_sharded =
                (layout.table_set()).is_some_and(|set| matches!(set.choice, Choice::Bucket));
            let in_buckets: RangeSet = prefixes
                .iter()
                .filter(|_| !is_sharded)
                .map(|prefix| KeyRange::prefix(prefix))
                .collect();
            let pushdown = Arc::new(Pushdown::new(of_strays.conjuncts(), &key_fields, custom));
            lanes.push(Lane {
                bucket: lanes.len() as u16,
                prefix: Vec::new(),
                bucket_length: 0,
                ranges: Arc::new(allowed.minus(&in_buckets)),
                pushdown,
            });
        }
        lanes.retain(|lane| !lane.ranges.is_empty());

        let guard = match query.all_keys {
            true => KeyGuard::default(),
            false => KeyGuard::new(layout, query, &logic).narrowed_to(layout, &lanes),
        };
        spelling += &guard.spelling();

        let cells =
            (layout.cell_rows()).map(|cells| cell_rows::select(layout, cells, query, &checks));
        let mut plan = Self {
            cells: cells.transpose()?.map(Arc::new),
            layout: layout.clone(),
            shown: projection::shown(&columns, query),
            columns,
            lanes,
            in_each_table: None,
            tables: tables::allowed(layout, &checks),
            guard,
            unreadable_id,
            access: AccessPath::choose(layout, &key_fields, &checks, found.first_open_field),
            indexes: IndexChoice::default(),
            sort: Sort::parse(layout, &query.sort)?,
            spelling,
            cursor_spelling,
            is_repeatable: query.closures.is_empty() && query.server_filters.is_empty(),
            closures: query.closures.clone(),
            key_fields,
            first_open_field: found.first_open_field,
            key_length: found.key_length,
        };
        plan.shown = plan.sorted_by().union(&plan.shown);
        if !query.no_index && layout.cell_rows().is_none() {
            plan.indexes = plan.choose_indexes(&logic);
        }
        Ok(plan)
    }

    /// Whether the store may return rows of `lane` that do not match.
    pub fn tests_on_client(&self, lane: &Lane) -> bool {
        !lane.pushdown.residual.is_true() || !self.closures.is_empty()
    }

    /// Whether a row that the store returned for `lane` matches.
    pub fn keeps(&self, lane: &Lane, row: &StoredRow) -> bool {
        lane.pushdown
            .residual
            .holds(&|check| check.holds(row, &self.layout, &self.key_fields))
            && self
                .closures
                .iter()
                .all(|closure| closure.0(&Row::new(row.clone(), self.columns.clone())))
    }

    pub fn lane_of(&self, key: &[u8]) -> Option<&Lane> {
        self.lanes
            .iter()
            .find(|lane| key.starts_with(&lane.prefix) && lane.ranges.contains(key))
    }
}

/// What the keys of each bucket start with. An unsalted table is one bucket with no prefix.
fn bucket_prefixes(layout: &Layout, key_fields: &[KeyField]) -> Vec<Vec<u8>> {
    let (Some(buckets), Some(key_field)) = (layout.buckets(), key_fields.first()) else {
        return vec![Vec::new()];
    };
    let closed = buckets
        .prefixes
        .iter()
        .filter_map(|value| key_field.closed(value));
    closed
        .map(|value| [key_field.lead.as_slice(), &value].concat())
        .collect()
}
