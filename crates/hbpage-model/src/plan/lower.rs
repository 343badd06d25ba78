//! Turns typed comparisons into checks on bytes. If the bytes alone cannot decide, they rule out
//! what they safely can, and the decoded value is tested too.

use std::cell::Cell;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use super::cells::cell_tests;
use super::check::{Check, Checks, Requirement};
use super::key_field::{End, KeyField};
use super::tables;
use crate::layout::{CellPart, CellRows, FieldSource, Hash};
use crate::query::{Interval, Pattern, Predicate, Rule, Subject};
use crate::raw::{KeyRange, Logic, RangeSet};
use crate::{Error, Field, Kind, Layout, Result, Value};

/// The most combinations of inputs for which a computed prefix is worked out.
const MAX_HASHED: usize = 10_000;
/// Limits the memory for all of a query's combinations, since lists on several inputs multiply.
const MAX_COMBINED_BYTES: usize = 4 << 20;
/// What a combination takes besides its values.
const COMBINATION_BYTES: usize = 256;

type Predicates = Logic<Arc<Predicate>>;

/// Turns predicates on values into checks on stored bytes.
pub(super) struct Lowering<'l> {
    layout: &'l Layout,
    key_fields: &'l [KeyField],
    combined_bytes: Cell<usize>,
}

/// The values that a computed prefix can have.
struct HashPrefixes {
    checks: Checks,
    /// The equalities that gave the inputs.
    predicates: Vec<Arc<Predicate>>,
}

impl<'l> Lowering<'l> {
    pub fn new(layout: &'l Layout, key_fields: &'l [KeyField]) -> Self {
        Self {
            layout,
            key_fields,
            combined_bytes: Cell::new(0),
        }
    }

    pub fn checks(&self, predicates: &Predicates) -> Result<Checks> {
        if let Logic::Any(choices) = predicates {
            let choices = choices.iter().map(|choice| self.checks(choice));
            return choices.collect::<Result<Vec<_>>>().map(Logic::any);
        }
        let prefix = |hash| self.prefix(hash, predicates.conjuncts());
        let prefixes: Vec<_> = self.layout.hashes().iter().map(prefix).collect();
        let mut parts = vec![tables::checks(self.layout, predicates.conjuncts())];
        for part in predicates.conjuncts() {
            parts.push(match part {
                Logic::Leaf(predicate) => self.with_prefixes(predicate, &prefixes)?,
                nested => self.checks(nested)?,
            });
        }
        Ok(Logic::all(parts.into_iter().chain(
            prefixes.into_iter().flatten().map(|prefix| prefix.checks),
        )))
    }

    pub fn checks_ignoring_hashes(&self, predicates: &Predicates) -> Checks {
        predicates.replace(&|predicate| self.comparison(predicate, &predicate.text.as_str().into()))
    }

    /// Lowers `predicate`, and adds a check that the key's prefix is the hash of its fields. `=` cannot
    /// find a row with a wrong prefix, so no other condition on those fields may find it either.
    fn with_prefixes(
        &self,
        predicate: &Arc<Predicate>,
        prefixes: &[Option<HashPrefixes>],
    ) -> Result<Checks> {
        let comparison = || self.comparison(predicate, &predicate.text.as_str().into());
        let Subject::Field(index) = predicate.subject else {
            return Ok(comparison());
        };
        let field = &self.layout.fields()[index];
        if matches!(field.source(), FieldSource::HashInput) {
            return self.by_hash_alone(predicate, index, prefixes);
        }
        let hashes = self.layout.hashes().iter().zip(prefixes).enumerate();
        let unchecked = hashes.filter(|(_, (hash, prefix))| {
            prefix.is_none() && hash.inputs.contains(&index) && field.is_key()
        });
        let text = Arc::from("the key's prefix fits its fields");
        let guards = unchecked.map(|(hash, _)| Check::leaf(Requirement::Prefix(hash), &text));
        Ok(Logic::all([comparison()].into_iter().chain(guards)))
    }

    /// A field that is stored only as a hash is tested by that hash, if it is long enough to tell
    /// values apart.
    fn by_hash_alone(
        &self,
        predicate: &Arc<Predicate>,
        index: usize,
        prefixes: &[Option<HashPrefixes>],
    ) -> Result<Checks> {
        let hashes = self.layout.hashes().iter().zip(prefixes);
        let mut telling = hashes
            .filter(|(hash, _)| hash.inputs.contains(&index))
            .filter(|(hash, _)| hash.tells_inputs_apart() && hash.can_narrow(self.layout))
            .peekable();
        let remedy = match telling.peek() {
            Some(_) => "test it once, with `=` or `in`, together with the hash's other inputs",
            None => "that hash cannot tell its values apart; keep the field in the key or a column",
        };
        let mut used = telling
            .flat_map(|(_, prefix)| prefix)
            .flat_map(|p| &p.predicates);
        if used.any(|used| Arc::ptr_eq(used, predicate)) {
            return Ok(Logic::TRUE);
        }
        let name = self.layout.fields()[index].name();
        Err(Error::request(format!(
            "`{name}` is stored only as a hash: {remedy}"
        )))
    }

    /// The prefixes that `siblings` allow, if they give the values of all of the hash's inputs.
    fn prefix(&self, hash: &Hash, siblings: &[Predicates]) -> Option<HashPrefixes> {
        let key_field = self
            .position_of(hash.field)
            .filter(|_| hash.can_narrow(self.layout))?;
        let mut combinations = vec![Vec::new()];
        let (mut predicates, mut each_bytes) = (Vec::new(), COMBINATION_BYTES);
        for &input in &hash.inputs {
            let (predicate, values) = siblings.iter().find_map(|sibling| match sibling {
                Logic::Leaf(predicate) if predicate.subject == Subject::Field(input) => {
                    Some((predicate, predicate.points()?))
                }
                _ => None,
            })?;
            let count = combinations.len() * values.len();
            each_bytes += predicate.text.len() / values.len().max(1);
            let is_multiplied = !predicates.is_empty() && count > 1;
            let bytes = self.combined_bytes.get() + usize::from(is_multiplied) * count * each_bytes;
            if count > MAX_HASHED || bytes > MAX_COMBINED_BYTES {
                return None;
            }
            self.combined_bytes.set(bytes);
            let pairs = combinations
                .iter()
                .flat_map(|known| values.iter().map(move |&value| (known, value)));
            combinations = pairs
                .map(|(known, value)| [known, std::slice::from_ref(value)].concat())
                .collect();
            predicates.push(predicate.clone());
        }
        let text: Arc<str> = predicates.first()?.text.as_str().into();
        let choices = combinations.into_iter().filter_map(|values| {
            let stored = hash.stored(self.layout, &values)?;
            let mut checks =
                vec![self.at_key_field(key_field, KeyRange::point(&stored).into(), &text)];
            for (&input, value) in hash.inputs.iter().zip(values) {
                if self.position_of(input).is_some() {
                    let equality = Predicate {
                        subject: Subject::Field(input),
                        rule: Rule::Within(vec![Interval::point(value)]),
                        negated: false,
                        text: String::new(),
                    };
                    checks.push(self.comparison(&Arc::new(equality), &text));
                }
            }
            Some(Logic::all(checks))
        });
        Some(HashPrefixes {
            checks: Logic::any(choices),
            predicates,
        })
    }

    fn position_of(&self, field: usize) -> Option<usize> {
        self.key_fields
            .iter()
            .position(|key_field| key_field.field == field)
    }

    fn at_key_field(&self, key_field: usize, set: RangeSet, text: &Arc<str>) -> Checks {
        Check::leaf(
            Requirement::KeyField(key_field, self.key_fields[key_field].normalized(set)),
            text,
        )
    }

    fn comparison(&self, predicate: &Arc<Predicate>, text: &Arc<str>) -> Checks {
        let decoded = || Check::leaf(Requirement::Decoded(predicate.clone()), text);
        let on_key = |field: &Field, check: &dyn Fn(RangeSet) -> Checks| {
            exact_bytes(field, predicate, None)
                .map(check)
                .unwrap_or_else(|| {
                    let narrowed =
                        pattern_of(predicate).and_then(|pattern| starting_with(field, pattern));
                    Logic::all(narrowed.map(check).into_iter().chain([decoded()]))
                })
        };
        if let Some(tags) = tables::passing(self.layout, predicate) {
            return Check::leaf(Requirement::Tables(tags), text);
        }
        let index = match predicate.subject {
            Subject::Written | Subject::Table => return decoded(),
            Subject::Key => {
                return on_key(&Field::whole_key(), &|set| {
                    Check::leaf(Requirement::Key(set), text)
                });
            }
            Subject::Field(index) => index,
        };
        let field = &self.layout.fields()[index];
        match field.id_index() {
            Some(_) if matches!(predicate.rule, Rule::IsUnreadable) => return decoded(),
            Some(id) => return self.on_id(id, field, predicate, text),
            None => {}
        }
        match (field.source(), self.position_of(index)) {
            (FieldSource::Cell(column), _) => {
                let (tests, exact) = cell_tests(field, column, predicate);
                let on_bytes =
                    tests.replace(&|test| Check::leaf(Requirement::Cell(test.clone()), text));
                Logic::all([on_bytes].into_iter().chain((!exact).then(decoded)))
            }
            (_, Some(key_field)) => {
                let plausible = self
                    .plausible_times(key_field)
                    .map(|times| self.at_key_field(key_field + 1, times, text));
                let own = on_key(field, &|set| self.at_key_field(key_field, set, text));
                Logic::all([own].into_iter().chain(plausible))
            }
            (FieldSource::CellPart(CellPart::Qualifier), None) => {
                self.on_qualifier(predicate, text)
            }
            (FieldSource::CellPart(_) | FieldSource::Table, None) => decoded(),
            (_, None) => Logic::FALSE,
        }
    }

    /// A comparison of a time within an id is one of the id.
    fn on_id(&self, id: usize, time: &Field, predicate: &Predicate, text: &Arc<str>) -> Checks {
        let (mut of_ids, mut around) = (predicate.clone(), None);
        of_ids.subject = Subject::Field(id);
        if let Rule::Within(intervals) = &mut of_ids.rule {
            *intervals = intervals.iter().filter_map(|it| time.ids_of(it)).collect();
            let ranges = intervals
                .iter()
                .map(|it| self.layout.fields()[id].stored_around(it));
            around = ranges
                .collect::<Option<RangeSet>>()
                .filter(|_| !predicate.negated);
        }
        let narrowed = around.zip(self.position_of(id));
        let narrowed = narrowed.map(|(set, key_field)| self.at_key_field(key_field, set, text));
        Logic::all(
            narrowed
                .into_iter()
                .chain([self.comparison(&Arc::new(of_ids), text)]),
        )
    }

    /// A field of the qualifier is compared as one of the key is.
    fn on_qualifier(&self, predicate: &Arc<Predicate>, text: &Arc<str>) -> Checks {
        let parts = self.layout.cell_rows().map(CellRows::qualifier_parts);
        let fields = KeyField::all_in(parts.unwrap_or_default());
        Lowering::new(self.layout, &fields)
            .comparison(predicate, text)
            .replace(&|check| match &check.requirement {
                Requirement::KeyField(index, set) => {
                    let (index, field, set) = (*index, fields[*index].clone(), set.clone());
                    Check::leaf(Requirement::QualifierField { index, field, set }, text)
                }
                _ => Logic::Leaf(check.clone()),
            })
    }

    /// For an id with no delimiter, the stored times that may follow it. A key with other bytes
    /// there belongs to a different id.
    pub fn plausible_times(&self, key_field: usize) -> Option<RangeSet> {
        let KeyField { end, closer, .. } = &self.key_fields[key_field];
        if !matches!(end, End::AllButLast(_)) || !closer.is_empty() {
            return None;
        }
        self.layout.fields()[self.key_fields.get(key_field + 1)?.field].plausible_times()
    }
}

/// The stored bytes that pass `predicate`, if bytes alone can tell.
pub(super) fn exact_bytes(
    field: &Field,
    predicate: &Predicate,
    length: Option<usize>,
) -> Option<RangeSet> {
    let Rule::Within(intervals) = &predicate.rule else {
        return None;
    };
    let ordered = intervals
        .iter()
        .map(|interval| ordered_bytes(field, interval, length))
        .collect::<Option<Vec<_>>>();
    match ordered.map(|sets| RangeSet::union_of(&sets)) {
        Some(set) if predicate.negated => Some(set.complement()),
        Some(set) => Some(set),
        None => equal_bytes(field, predicate),
    }
}

pub(super) fn equal_bytes(field: &Field, predicate: &Predicate) -> Option<RangeSet> {
    let mut stored = Vec::new();
    for value in predicate.points()? {
        stored.extend(field.stored_equal(value)?);
    }
    Some(stored.iter().map(|bytes| KeyRange::point(bytes)).collect())
}

fn ordered_bytes(field: &Field, interval: &Interval, length: Option<usize>) -> Option<RangeSet> {
    let up_to_high = match &interval.high {
        Included(value) => field.stored_below(value, true, length)?,
        Excluded(value) => field.stored_below(value, false, length)?,
        Unbounded => RangeSet::all(),
    };
    let below_low = match &interval.low {
        Included(value) => field.stored_below(value, false, length)?,
        Excluded(value) => field.stored_below(value, true, length)?,
        Unbounded => RangeSet::none(),
    };
    Some(up_to_high.minus(&below_low))
}

pub(super) fn pattern_of(predicate: &Predicate) -> Option<&Pattern> {
    match &predicate.rule {
        Rule::Pattern(pattern) if !predicate.negated => Some(pattern),
        _ => None,
    }
}

/// The stored bytes of all values that begin with the literal prefix of `pattern`.
pub(super) fn starting_with(field: &Field, pattern: &Pattern) -> Option<RangeSet> {
    if pattern.prefix.is_empty() {
        return None;
    }
    let (low, high) = if field.kind() == Kind::Bytes {
        let range = KeyRange::prefix(&pattern.prefix);
        let high = range.end.map(|end| Value::Bytes(end.into()));
        (Value::Bytes(range.start.into()), high)
    } else {
        let prefix = String::from_utf8(pattern.prefix.clone()).ok()?;
        let mut end = prefix.clone();
        let raised = (end.pop()?..=char::MAX).nth(1);
        let high = raised.map(|last| Value::Text(format!("{end}{last}").into()));
        (Value::Text(prefix.into()), high)
    };
    let (low, high) = (Included(low), high.map_or(Unbounded, Excluded));
    ordered_bytes(field, &Interval { low, high }, None)
}
