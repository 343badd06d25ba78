//! Checks a query's conditions against a layout, and gives their operands types.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use jiff::civil::Date;

use super::lexer::{Token, TokenKind};
use super::lists::chains_as_lists;
use super::pattern::Pattern;
use super::predicate::{Interval, Predicate, Rule, Subject};
use super::syntax::{Comparison, MAX_BYTES, MAX_LIST, Operator, parse, spell};
use super::{Part, Query};
use crate::layout::{FieldSource, nearest};
use crate::raw::Logic;
use crate::value::quote;
use crate::{Error, Field, Kind, Layout, Result, Value};

/// These two bound the time and memory that planning a whole query takes.
const MAX_COMPARISONS: usize = 10_000;
const MAX_PATTERNS: usize = 256;

/// All that a query demands of a row, apart from closures and server filters.
#[derive(Debug)]
pub struct Conditions {
    pub logic: Logic<Arc<Predicate>>,
    /// The same for queries that differ only in spacing, quoting or the order of their conditions.
    pub spelling: String,
}

impl Conditions {
    pub fn of(query: &Query, layout: &Layout) -> Result<Self> {
        let binder = Binder {
            layout,
            patterns: Cell::new(0),
        };
        let mut logic = binder.all(query)?;
        binder.refuse_rival_equalities(query)?;
        if let Some(part) = &query.part {
            logic = binder.part(part, &logic)?;
        }
        let spellings = spellings(&logic);
        let logic = chains_as_lists(&logic);
        let comparisons = logic.leaves().count();
        if comparisons > MAX_COMPARISONS {
            return Err(Error::request(format!(
                "the query has {comparisons} comparisons, and the limit is 10,000; use `in` lists, \
                 or split it into several queries"
            )));
        }
        Ok(Self {
            logic,
            spelling: spellings.join(" and "),
        })
    }
}

/// Each conjunct once, in sorted order.
fn spellings(logic: &Logic<Arc<Predicate>>) -> Vec<String> {
    let mut spellings: Vec<_> = (logic.conjuncts().iter())
        .map(|part| spell(part, &|predicate| predicate.text.clone()))
        .collect();
    spellings.sort();
    spellings.dedup();
    spellings
}

struct Binder<'l> {
    layout: &'l Layout,
    patterns: Cell<usize>,
}

/// What is wrong, and with which token.
type TokenError<'c> = (Error, &'c Token);

impl Binder<'_> {
    fn all(&self, query: &Query) -> Result<Logic<Arc<Predicate>>> {
        let mut parts = Vec::new();
        for (field, values) in &query.eq {
            let equality = match values {
                Some(values) => self.given(field, Operator::In, values),
                None => self.given(field, Operator::IsNull, &[]),
            };
            parts.push(equality.map_err(|error| error.with("option", "eq"))?);
        }
        parts.extend(self.time_range(query)?);
        for source in &query.filters {
            parts.push(self.tree(&parse(source)?, source)?);
        }
        Ok(Logic::all(parts))
    }

    /// Whoever gives one field two values means either, and would get no rows.
    fn refuse_rival_equalities(&self, query: &Query) -> Result<()> {
        let mut earlier = HashMap::new();
        for (name, values) in &query.eq[query.scope_rules..] {
            let Some([second]) = values.as_deref() else {
                continue;
            };
            let Some(first) = earlier.insert(name, second) else {
                continue;
            };
            let (_, field) = self.subject(name)?;
            let (one, other) = (self.operand(&field, first)?, self.operand(&field, second)?);
            if runs_backward(&one, &other) || runs_backward(&other, &one) {
                let error = Error::request(format!(
                    "`{name}` cannot equal both {} and {}; for rows with either, use `in`, as in \
                     the condition `{name} in (a, b)`",
                    quote(first),
                    quote(second)
                ));
                return Err(error
                    .because("rival_values")
                    .with("field", name)
                    .with("option", "eq"));
            }
        }
        Ok(())
    }

    /// The conditions and the keys of a part. Those that the query `repeats` must be among them.
    fn part(&self, part: &Part, repeats: &Logic<Arc<Predicate>>) -> Result<Logic<Arc<Predicate>>> {
        self.patterns.set(0);
        let whole = self.all(&part.conditions(self.layout)?)?;
        let known = spellings(&whole);
        let is_known = |condition: &String| known.binary_search(condition).is_ok();
        if !whole.is_false() && !spellings(repeats).iter().all(is_known) {
            return Err(Error::request(
                "the part was made for a query with other conditions; leave them out, since a part has its own, or make the parts again",
            ));
        }
        let mut conjuncts = vec![whole];
        for (operator, key) in [Operator::AtLeast, Operator::Less]
            .into_iter()
            .zip(&part.bounds)
        {
            // The bounds of a set's parts are set keys, which the plan applies.
            if let Some(key) = key.as_ref().filter(|_| !self.layout.is_set()) {
                conjuncts.push(self.given("_key", operator, std::slice::from_ref(key))?);
            }
        }
        Ok(Logic::all(conjuncts))
    }

    fn tree(&self, syntax: &Logic<Comparison>, source: &str) -> Result<Logic<Arc<Predicate>>> {
        let children = |parts: &[_]| {
            parts
                .iter()
                .map(|part| self.tree(part, source))
                .collect::<Result<Vec<_>>>()
        };
        match syntax {
            Logic::All(parts) => children(parts).map(Logic::all),
            Logic::Any(parts) => children(parts).map(Logic::any),
            Logic::Leaf(comparison) => self
                .leaf(comparison)
                .map_err(|(error, token)| error.at(source, token.span.clone())),
        }
    }

    /// A comparison whose parts were given one by one, not as text to parse.
    fn given(
        &self,
        field: &str,
        operator: Operator,
        values: &[String],
    ) -> Result<Logic<Arc<Predicate>>> {
        if values.len() > MAX_LIST {
            return Err(Error::request(format!(
                "the list for `{field}` has more than the limit of 10,000 values; split the query"
            )));
        }
        if values.iter().any(|value| value.len() > MAX_BYTES) {
            return Err(Error::request(format!(
                "the value for `{field}` is longer than the limit of 64 KiB"
            )));
        }
        let token = |text: &str| Token {
            kind: TokenKind::Quoted,
            text: text.to_owned(),
            span: 0..0,
        };
        let comparison = Comparison {
            field: token(field),
            operator,
            negated: false,
            operands: values.iter().map(|value| token(value)).collect(),
        };
        let leaf = self.leaf(&comparison).map_err(|(error, _)| error)?;
        let is_empty_list = operator == Operator::In && values.is_empty();
        Ok(if is_empty_list { Logic::FALSE } else { leaf })
    }

    fn time_range(&self, query: &Query) -> Result<Vec<Logic<Arc<Predicate>>>> {
        let end = match (&query.to, &query.before) {
            (Some(_), Some(_)) => {
                return Err(Error::request(
                    "give <option:to> or <option:before>, not both",
                ));
            }
            (Some(to), None) => Some(("to", Operator::AtMost, to)),
            (None, before) => before
                .as_ref()
                .map(|before| ("before", Operator::Less, before)),
        };
        let start = query
            .from
            .as_ref()
            .map(|from| ("from", Operator::AtLeast, from));
        if start.is_none() && end.is_none() {
            return Ok(Vec::new());
        }
        let field = self.layout.time_field().ok_or_else(|| {
            Error::request("a time range needs a time field: add `time = \"FIELD\"` to the layout, or put a condition on `_written`")
        })?;
        let (mut predicates, mut operands, mut instants) = (Vec::new(), Vec::new(), Vec::new());
        for (name, operator, text) in start.into_iter().chain(end) {
            let text = &with_plain_digits(text);
            instants.extend(self.instant(field, text));
            let (operator, text) = self.whole_days(field, operator, text);
            let operand = self.operand(field, &text).map_err(|error| {
                error
                    .after(&format!("<option:{name}>: "))
                    .with("option", name)
            })?;
            operands.push(operand);
            predicates.push(self.given(field.name(), operator, &[text])?);
        }
        if let ([low, high], Some((.., from)), Some((name, _, to))) =
            (operands.as_slice(), start, end)
            && (runs_backward(low, high) || !instants.is_sorted())
        {
            let remedy = "swap them; <option:reverse> changes the order of the rows";
            let message = format!("the range runs backward: from {from} {name} {to}; {remedy}");
            let error = Error::request(message).because("backward_range");
            return Err(error
                .with("start", from)
                .with("end", to)
                .with("option", "from"));
        }
        Ok(predicates)
    }

    /// The time of day that `text` gives to a field of dates.
    fn instant(&self, field: &Field, text: &str) -> Option<jiff::Timestamp> {
        if field.kind() != Kind::Date || field.parse_day(text).is_some() || !text.contains(':') {
            return None;
        }
        match Field::written(self.layout).parse(text) {
            Ok(Value::Timestamp(time)) => Some(time),
            _ => None,
        }
    }

    /// A field of dates cannot tell hours apart, so a range takes in every day that it touches.
    fn whole_days(&self, field: &Field, operator: Operator, text: &str) -> (Operator, String) {
        let zone = self.layout.timezone();
        if let Some(time) = self.instant(field, text) {
            let day = zone.to_datetime(time).date();
            let within_day = self.start_of(day) != Some(time);
            return (
                if operator == Operator::Less && within_day {
                    Operator::AtMost
                } else {
                    operator
                },
                day.to_string(),
            );
        }
        (operator, text.to_owned())
    }

    fn leaf<'c>(
        &self,
        comparison: &'c Comparison,
    ) -> Result<Logic<Arc<Predicate>>, TokenError<'c>> {
        let (subject, field) = self
            .subject(&comparison.field.text)
            .map_err(|error| (error, &comparison.field))?;
        let operand = |token: &'c Token| {
            self.operand(&field, &token.text)
                .map_err(|error| (error, token))
        };
        let within = |interval| Rule::Within(vec![interval]);
        let operands = &comparison.operands;
        let rule = match comparison.operator {
            Operator::IsNull => Rule::IsNull,
            Operator::IsUnreadable => Rule::IsUnreadable,
            Operator::In => Rule::one_of(operands.iter().map(operand).collect::<Result<_, _>>()?),
            Operator::Less => within(operand(&operands[0])?.before()),
            Operator::Greater => within(operand(&operands[0])?.after()),
            Operator::AtMost => within(Interval {
                low: Unbounded,
                ..operand(&operands[0])?
            }),
            Operator::AtLeast => within(Interval {
                high: Unbounded,
                ..operand(&operands[0])?
            }),
            Operator::Between => {
                let (low, high) = (operand(&operands[0])?, operand(&operands[1])?);
                if runs_backward(&low, &high) {
                    let error =
                        Error::request("the range runs backward; put the lesser value first");
                    let error = error
                        .because("backward_range")
                        .with("start", &operands[0].text);
                    return Err((error.with("end", &operands[1].text), &operands[0]));
                }
                within(Interval {
                    low: low.low,
                    high: high.high,
                })
            }
            Operator::Like | Operator::Matches => Rule::Pattern(self.pattern(comparison, &field)?),
        };
        Ok(Logic::Leaf(Arc::new(Predicate {
            subject,
            rule,
            negated: comparison.negated,
            text: comparison.to_string(),
        })))
    }

    fn subject(&self, name: &str) -> Result<(Subject, Field)> {
        let fields = self.layout.fields();
        match (name, fields.iter().position(|field| field.name() == name)) {
            ("_key", _) => Ok((Subject::Key, Field::whole_key())),
            ("_written", _) => Ok((Subject::Written, Field::written(self.layout))),
            ("_table", None) => Ok((Subject::Table, Field::built_in_text(name))),
            (_, Some(index)) if matches!(fields[index].source(), FieldSource::Prefix) => {
                Err(Error::request(format!(
                    "`{name}` is a key prefix, not a value: test the other fields, or `_key`"
                )))
            }
            (_, Some(index)) => Ok((Subject::Field(index), fields[index].clone())),
            (_, None) => {
                let own = fields
                    .iter()
                    .filter(|field| !matches!(field.source(), FieldSource::Prefix))
                    .map(Field::name);
                let names: Vec<_> = own
                    .filter(|name| *name != "_key")
                    .chain(["_key", "_written"])
                    .collect();
                let all = names.join(", ");
                let error = Error::request(match nearest(name, names.iter().copied()) {
                    Some(near) => format!("there is no field `{name}`; did you mean `{near}`?"),
                    None => format!("there is no field `{name}`; the fields are {all}"),
                });
                Err(error
                    .because("unknown_field")
                    .with("field", name)
                    .with("fields", all))
            }
        }
    }

    /// What `text` stands for: one value, a whole month, or a whole day on a field of timestamps.
    fn operand(&self, field: &Field, text: &str) -> Result<Interval> {
        let text = &*match field.kind() {
            Kind::Text | Kind::Bytes => text.into(),
            _ => with_plain_digits(text),
        };
        let month = || {
            field
                .parse_month(text)
                .map(|first| (first, first.last_of_month()))
        };
        if field.kind() == Kind::Date
            && let Some((first, last)) = month()
        {
            return Ok(Interval {
                low: Included(Value::Date(first)),
                high: Included(Value::Date(last)),
            });
        }
        if field.kind() == Kind::Timestamp
            && let Some((first, last)) = field.parse_day(text).map(|day| (day, day)).or_else(month)
            && let Some(start) = self.start_of(first)
        {
            let end = last.tomorrow().ok().and_then(|next| self.start_of(next));
            let high = end.map_or(Unbounded, |end| Excluded(Value::Timestamp(end)));
            return Ok(Interval {
                low: Included(Value::Timestamp(start)),
                high,
            });
        }
        let message = match field.parse(text) {
            Ok(Value::Float(number)) if number.is_nan() => "nothing compares with NaN".to_owned(),
            Ok(value) => return Ok(Interval::point(value)),
            Err(cause) => format!("field `{}`: {cause}", field.name()),
        };
        let error = Error::request(message)
            .because("bad_value")
            .with("field", field.name());
        Err(error.with("type", field.kind()).with("value", text))
    }

    /// The last day of the calendar starts after the last instant, so it stands for that instant.
    fn start_of(&self, day: Date) -> Option<jiff::Timestamp> {
        let start = self
            .layout
            .timezone()
            .to_zoned_datetime(day.into())
            .and_then(|time| time.start_of_day());
        start
            .map(|time| time.timestamp())
            .ok()
            .or((day.year() == Date::MAX.year()).then_some(jiff::Timestamp::MAX))
    }

    fn pattern<'c>(
        &self,
        comparison: &'c Comparison,
        field: &Field,
    ) -> Result<Pattern, TokenError<'c>> {
        let (name, kind, operand) = (field.name(), field.kind(), &comparison.operands[0]);
        if !matches!(kind, Kind::Text | Kind::Bytes) {
            let message = format!(
                "patterns apply to text and bytes, and `{name}` is of type {kind}; use < > or between"
            );
            let error = Error::request(message).because("pattern_needs_text");
            return Err((error.with("field", name), &comparison.field));
        }
        if self.patterns.get() == MAX_PATTERNS {
            let message = "a query may have at most 256 patterns; join them into one `matches` with |, or split the query";
            return Err((Error::request(message), operand));
        }
        // Each further pattern gets less room, which bounds the time and memory of them all.
        self.patterns.set(self.patterns.get() + 1);
        let size_limit = ((8 << 20) / self.patterns.get()).max(64 << 10);
        let compile = if comparison.operator == Operator::Like {
            Pattern::like
        } else {
            Pattern::regex
        };
        compile(&operand.text, kind, size_limit)
            .map_err(|message| (Error::request(message).because("bad_pattern"), operand))
    }
}

/// A Chinese or Japanese keyboard may give a number or a time in full-width characters.
fn with_plain_digits(text: &str) -> Cow<'_, str> {
    let plain = |c| match c {
        '\u{FF01}'..='\u{FF5E}' => char::from((u32::from(c) - 0xFEE0) as u8),
        '\u{3000}' => ' ',
        other => other,
    };
    match text.contains(|c| ('０'..='９').contains(&c)) {
        true => text.chars().map(plain).collect(),
        false => text.into(),
    }
}

fn runs_backward(low: &Interval, high: &Interval) -> bool {
    low.low_value().is_some_and(|start| high.is_below(start))
}
