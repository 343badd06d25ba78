//! Stops a query for one id from returning the rows of a longer id.
//!
//! Under `{user}_{at}`, the key `ann_lee_0002` has `ann` in the place of `user`, and only its
//! unreadable `at` shows that it may not be hers. So wherever a query names ids, the client tests
//! the key of every row that matches.

use std::sync::{Arc, OnceLock};

use super::Lane;
use super::check::decode;
use crate::query::{Conditions, Predicate, Subject};
use crate::raw::{BytesTest, KeyTest, Logic, Shape, StoredRow};
use crate::value::escape_bytes;
use crate::{Error, ErrorKind, Layout, Query, Result};

#[derive(Debug, Default)]
pub struct KeyGuard {
    /// Whether a key must decode whole.
    tests_key: bool,
    /// The same for the qualifier of a layout with `cells`, and then for its key too.
    tests_qualifier: bool,
    /// The named fields in which a key can be ambiguous.
    ambiguous_fields: Vec<usize>,
    /// The equalities on ids, if a row can match without them, as under an `or`. A row that meets
    /// none of them is not doubted.
    only_under: Vec<Arc<Predicate>>,
    is_scoped: bool,
    fails_on_withheld: bool,
    /// Whether answers must not say `withheld`, since it would tell what such a row holds.
    pub is_secret: bool,
    unusual_keys: OnceLock<Option<KeyTest>>,
}

impl KeyGuard {
    /// The guard for updates and deletes, which applies even under `all_keys`. It doubts an
    /// ambiguous key under any condition that the key's other reading might fail.
    pub fn of(layout: &Layout, query: &Query) -> Result<Self> {
        let conditions = Conditions::of(query, layout)?.logic;
        if let Some(why) = Self::unreadable_id(layout, &conditions) {
            return Err(Error::request(why));
        }
        let mut guard = Self::new(layout, query, &conditions);
        for predicate in conditions.leaves() {
            let Subject::Field(field) = predicate.subject else {
                continue;
            };
            let is_named = layout.is_id(field) && predicate.points().is_some();
            for id in layout.ambiguous_ids_up_to(field) {
                if id != field || !is_named {
                    guard.only_under.clear();
                }
                if !guard.ambiguous_fields.contains(&id) {
                    guard.ambiguous_fields.push(id);
                }
            }
        }
        Ok(guard)
    }

    /// Says why, if the conditions name an id that no key can be read as.
    pub(super) fn unreadable_id(
        layout: &Layout,
        conditions: &Logic<Arc<Predicate>>,
    ) -> Option<String> {
        conditions
            .leaves()
            .find_map(|predicate| match predicate.subject {
                Subject::Field(field) if layout.is_id(field) => {
                    (predicate.points()?.iter()).find_map(|id| layout.why_cut_short(field, id))
                }
                _ => None,
            })
    }

    pub(super) fn new(layout: &Layout, query: &Query, conditions: &Logic<Arc<Predicate>>) -> Self {
        let id = |predicate: &Arc<Predicate>| match predicate.subject {
            Subject::Field(field) if layout.is_id(field) => predicate.points().map(|_| field),
            _ => None,
        };
        let is_id = |part: &Logic<_>| matches!(part, Logic::Leaf(it) if id(it).is_some());
        let names_every_row = conditions.conjuncts().iter().any(is_id);
        let equalities = (conditions.leaves()).filter(|it| !names_every_row && id(it).is_some());
        Self {
            only_under: equalities.cloned().collect(),
            ..Self::of_ids(layout, query, conditions.leaves().filter_map(id).collect())
        }
    }

    /// The strictest guard: it stops every row that any query's guard would.
    pub fn of_every_id(layout: &Layout) -> Self {
        let ids = (0..layout.fields().len()).filter(|field| layout.is_id(*field));
        Self::of_ids(layout, &Query::new(), ids.collect())
    }

    /// A guard for the rows that passed this one, which stops those that another query might stop.
    pub fn of_any_query(&self, layout: &Layout) -> Self {
        let widest = Some(Self::of_every_id(layout));
        (widest.filter(|widest| widest.spelling() != self.spelling())).unwrap_or_default()
    }

    fn of_ids(layout: &Layout, query: &Query, mut ids: Vec<usize>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        // With `valid_keys_only`, no invalid key gets this far.
        let names_id = |in_key| {
            !query.valid_keys_only && ids.iter().any(|id| layout.fields()[*id].is_key() == in_key)
        };
        let (tests_key, tests_qualifier) = (names_id(true), names_id(false));
        ids.retain(|id| layout.can_be_ambiguous(*id));
        Self {
            tests_key,
            tests_qualifier,
            ambiguous_fields: ids,
            only_under: Vec::new(),
            is_scoped: query.is_scoped(),
            fails_on_withheld: query.fail_on_withheld && !query.is_scoped(),
            is_secret: query.is_scoped() && query.asks_more_than_scope(),
            unusual_keys: OnceLock::new(),
        }
    }

    /// Drops the tests on keys if the lanes hold only single keys that pass them. The store can
    /// then count the cells of a wide row by itself.
    pub(super) fn narrowed_to(mut self, layout: &Layout, lanes: &[Lane]) -> Self {
        let is_own = |key: &[u8]| layout.is_valid_key(key) && !layout.has_two_readings(key);
        let mut ranges = lanes.iter().flat_map(|lane| lane.ranges.ranges());
        if !self.is_idle() && ranges.all(|range| range.as_point().is_some_and(is_own)) {
            self.tests_key = false;
            (self.ambiguous_fields).retain(|field| !layout.fields()[*field].is_key());
        }
        self
    }

    /// Whether it lets every row pass.
    pub fn is_idle(&self) -> bool {
        !self.tests_key && !self.tests_qualifier && !self.seeks_ambiguity()
    }

    pub fn seeks_ambiguity(&self) -> bool {
        !self.ambiguous_fields.is_empty()
    }

    /// A test for the store that finds every key this guard might stop, and few others.
    pub fn unusual_keys(&self, layout: &Layout) -> Option<&KeyTest> {
        let test = || {
            let mut fields = self.ambiguous_fields.iter();
            if self.tests_qualifier || fields.any(|field| !layout.fields()[*field].is_key()) {
                return None;
            }
            Some(KeyTest {
                path: Vec::new(),
                rest: BytesTest::shaped(Shape::Unlike(layout.usual_keys()?.clone())),
            })
        };
        self.unusual_keys.get_or_init(test).as_ref()
    }

    /// Identifies the rows that pass.
    pub fn spelling(&self) -> String {
        let tests = (self.tests_key, self.tests_qualifier, &self.ambiguous_fields);
        format!(" guarded {tests:?} {}", self.only_under.len())
    }

    /// Why a row may be someone else's, and so must not be changed.
    pub fn doubt(&self, layout: &Layout, row: &StoredRow) -> Option<String> {
        match layout.has_valid_key(row) {
            true => (self.ambiguity(layout, row)).filter(|_| self.has_named_id(layout, row)),
            false => Some(misfit(layout, row)),
        }
    }

    /// Whether a row may be another id's.
    #[inline]
    pub fn stops(&self, layout: &Layout, row: &StoredRow) -> bool {
        (!self.passes_as_valid(layout, row) || self.ambiguity(layout, row).is_some())
            && self.has_named_id(layout, row)
    }

    fn has_named_id(&self, layout: &Layout, row: &StoredRow) -> bool {
        let meets = |it: &Arc<Predicate>| {
            decode(it.subject, row, layout).is_some_and(|value| it.holds(&value))
        };
        self.only_under.is_empty() || self.only_under.iter().any(meets)
    }

    #[inline]
    fn passes_as_valid(&self, layout: &Layout, row: &StoredRow) -> bool {
        match self.tests_qualifier {
            true => layout.has_valid_key(row),
            false => !self.tests_key || layout.is_valid_key(layout.key_of(row)),
        }
    }

    /// For a row that was stopped, fails unless the query allows leaving it out.
    pub fn allow_withholding(&self, layout: &Layout, row: &StoredRow) -> Result<()> {
        let is_valid = self.passes_as_valid(layout, row);
        let refusal = match is_valid {
            true if !self.is_scoped => (self.ambiguity(layout, row)).map(|ambiguity| {
                format!("{ambiguity}, or set <option:all_keys> to read it anyway")
            }),
            false if self.fails_on_withheld => Some(format!("{}; {REMEDY}", misfit(layout, row))),
            _ => None,
        };
        refusal.map_or(Ok(()), |why| {
            let error = Error::new(ErrorKind::Record, why).because("doubtful_key");
            Err(error.with("key", escape_bytes(layout.key_of(row))))
        })
    }

    /// What to tell of a row that was withheld.
    pub fn warning(&self, layout: &Layout, row: &StoredRow) -> String {
        let doubt = self.doubt(layout, row).unwrap_or_default();
        match self.is_scoped {
            true => format!("rows were withheld: {doubt}"),
            false => format!("rows were withheld: {doubt}; {REMEDY}"),
        }
    }

    fn ambiguity(&self, layout: &Layout, row: &StoredRow) -> Option<String> {
        (self.ambiguous_fields.iter()).find_map(|field| layout.ambiguity(*field, row))
    }
}

const REMEDY: &str =
    "<option:all_keys> reads such rows, and <option:valid_keys_only> leaves them out in silence";

fn misfit(layout: &Layout, row: &StoredRow) -> String {
    let key = layout.key_of(row);
    let subject = match layout.is_valid_key(key) {
        true => "a qualifier in the row",
        false => "the key",
    };
    format!(
        "{subject} `{}` does not fit the layout, so it may be someone else's",
        escape_bytes(key)
    )
}
