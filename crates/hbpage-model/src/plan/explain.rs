//! A plan in plain words.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::check::{Check, Checks, Requirement};
use super::{AccessPath, IndexChoice, IndexUse, Lane, Plan, Sort};
use crate::layout::FieldSource;
use crate::query::{Conditions, Predicate, Rule, Subject, spell};
use crate::raw::cell_key::CellSelection;
use crate::raw::{KeyRange, Logic};
use crate::{Decimal, Field, Layout, LiveRegion, Query, Result, Value, escape_bytes};

const SHOWN_RANGES: usize = 10;
const SHOWN_CHARS: usize = 200;

/// How a query would be read. The wording may change between releases.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The first few key ranges, in the HBase shell's notation.
    pub ranges: Vec<String>,
    /// How many key ranges there are in all.
    pub range_count: usize,
    /// How many buckets are read and merged; 1 on a table with no salt.
    pub buckets: usize,
    /// The conditions that the server's filter tests.
    pub server: Vec<String>,
    /// The conditions that the client tests, each with the reason.
    pub client: Vec<String>,
    /// The index that serves the query, if it is built.
    pub index: Option<String>,
    /// Why that index cannot be used now: `not_built`, `hidden_cells` or `failed`. Only
    /// `Table::explain_live` fills this in.
    pub index_passed_over: Option<&'static str>,
    /// Other facts about how the rows are read.
    pub notes: Vec<String>,
    /// What makes the query slow or its order surprising, and what would help.
    pub warnings: Vec<String>,
    /// Whether no condition narrows the keys, so that a count or a rare match passes the whole table.
    pub reads_whole_table: bool,
    /// Whether a condition must be tested on each row of the key ranges.
    pub tests_rows: bool,
    /// Whether the sort makes each page read all the matching rows.
    pub sorts_all_rows: bool,
    /// Whether an index or a page map may serve the query.
    #[serde(skip)]
    pub uses_stored_counts: bool,
    /// The regions where the index or page map cannot be used now, so that the table is read. Only
    /// `Table::explain_live` fills this in.
    pub live: Vec<LiveRegion>,
}

impl Explanation {
    /// Adds a warning that [`live`](Self::live) is not known, and why.
    pub fn note_unasked(&mut self, why: &dyn fmt::Display) {
        (self.warnings).push(format!(
            "The store did not say which regions are read live: {why}"
        ));
    }
}

impl Query {
    /// How the query would be read from a table of this layout. It needs no store.
    pub fn explain(&self, layout: &Layout) -> Result<Explanation> {
        let plan = Plan::in_row_keys(layout, self, &Query::new())?;
        let (mut explanation, conditions) = (plan.explain(), Conditions::of(self, layout)?);
        let IndexChoice {
            for_keys,
            for_order,
        } = &plan.indexes;
        explanation.uses_stored_counts = explanation.index.is_some() || self.max_age.is_some();
        let is_slow = match plan.sort {
            Some(_) => for_keys.is_none() && for_order.is_none(),
            None => plan.full_scan_warning().is_some(),
        };
        if is_slow
            && !self.no_index
            && layout.cell_rows().is_none()
            && let Some(line) = plan.index_advice(&conditions.logic)
        {
            let advice =
                format!("An index would spare reading every row. Under [indexes], add: {line}");
            explanation.notes.push(advice);
        }
        let gives_order = "gives the rows of a page in order.";
        let lists_keys =
            "lists the keys that can match; where they are too many to gain, it scans.";
        for (using, what) in [(for_order, gives_order), (for_keys, lists_keys)] {
            let note =
                |it: &Arc<IndexUse>| format!("The index {}, if it is built, {what}", it.index.name);
            explanation.notes.extend(using.iter().map(note));
        }
        let predicates = conditions.logic.leaves();
        let mut warnings: Vec<_> = predicates
            .filter_map(|predicate| text_order_warning(predicate, layout))
            .collect();
        warnings.dedup();
        explanation.warnings.extend(warnings);
        Ok(explanation)
    }
}

/// Warns of a range of numbers on a text field, unless its fixed width puts the digits in order.
fn text_order_warning(predicate: &Predicate, layout: &Layout) -> Option<String> {
    let (Subject::Field(index), Rule::Within(intervals)) = (predicate.subject, &predicate.rule)
    else {
        return None;
    };
    let field = &layout.fields()[index];
    let is_number = |text: &str| Decimal::parse(text).is_ok() && field.width() != Some(text.len());
    let ranges = intervals.iter().filter(|range| range.as_point().is_none());
    let mut ends = ranges.flat_map(|range| [range.low_value(), range.high_value()]);
    ends.any(|end| end.and_then(Value::as_str).is_some_and(is_number)).then(|| {
        format!(
            "`{}` is text, so it compares by characters, and 9 is greater than 60. To compare numbers, give it the type int or decimal, and list any other values under `null`.",
            field.name()
        )
    })
}

impl Plan {
    fn explain(&self) -> Explanation {
        let ranges = || self.lanes.iter().flat_map(|lane| lane.ranges.ranges());
        let (mut server, mut client) = (Vec::new(), Vec::new());
        if let Some(pushdown) = self.lanes.first().map(|lane| &lane.pushdown) {
            let residual: Vec<_> = pushdown.residual.conjuncts().iter().map(describe).collect();
            for text in pushdown.pushed.iter().map(describe) {
                server.push(if residual.contains(&text) {
                    format!("drops some of the rows that fail {text}")
                } else {
                    text
                });
            }
            for filter in &pushdown.filter.custom {
                server.push(format!("your filter class {}", filter.class));
            }
            for (text, checks) in residual.iter().zip(pushdown.residual.conjuncts()) {
                client.push(format!("{text} ({})", self.why_on_client(checks)));
            }
        }
        server.dedup();
        client.dedup();
        client.extend(self.closures.iter().map(|_| "a Rust closure".to_owned()));
        let mut warnings = Vec::from_iter(self.full_scan_warning());
        let stored = self
            .layout
            .fields()
            .iter()
            .filter(|field| !field.is_derived());
        warnings.extend(stored.filter_map(Field::order_warning));
        let index = (self.indexes.for_order.as_ref()).or(self.indexes.for_keys.as_ref());
        Explanation {
            ranges: ranges().take(SHOWN_RANGES).map(describe_range).collect(),
            range_count: ranges().count(),
            buckets: self.buckets_read().count(),
            server,
            client,
            index: index.map(|using| using.index.name.clone()),
            notes: self.notes(),
            reads_whole_table: self.full_scan_warning().is_some(),
            tests_rows: (self.lanes.first()).is_some_and(|lane| lane.pushdown.tests_a_condition()),
            sorts_all_rows: self.indexes.for_order.is_none()
                && (self.sort.as_ref()).is_some_and(|sort| !self.keys_lead_to(sort)),
            warnings,
            ..Explanation::default()
        }
    }

    fn bucket_count(&self) -> usize {
        self.layout
            .buckets()
            .map_or(1, |buckets| buckets.prefixes.len())
    }

    fn buckets_read(&self) -> impl Iterator<Item = &Lane> {
        self.lanes
            .iter()
            .filter(|lane| usize::from(lane.bucket) < self.bucket_count())
    }

    fn notes(&self) -> Vec<String> {
        let Some(lane) = self.lanes.first() else {
            return vec!["No key can meet the conditions, so nothing is read.".to_owned()];
        };
        let (read, buckets) = (self.buckets_read().count(), self.bucket_count());
        let access = match &self.access {
            AccessPath::Scan => None,
            AccessPath::Seek(seek) => Some(format!(
                "For each value of the fields before `{}`, it seeks to the matching rows; where those values are too many to gain, it scans.",
                self.layout.fields()[seek.first_bound_field].name()
            )),
            AccessPath::WrittenSince(_) => Some(
                "HBase's time range finds the keys written since then, and only those rows are read whole.".to_owned(),
            ),
        };
        let notes = [
            (!self.guard.is_idle()).then(|| {
                "The client tests each key, and withholds those that may be another id's.".to_owned()
            }),
            lane.pushdown.filter.key_length.map(|length| format!("The id has no delimiter, so only keys of {length} bytes are its own.")),
            self.layout.buckets().map(|_| format!("It reads {read} of {buckets} buckets, side by side, and merges them in key order.")),
            self.tables_note(),
            access,
            self.cells.as_deref().map(cells_note),
            self.sort.as_ref().map(|sort| self.sort_note(sort)),
        ];
        notes.into_iter().flatten().collect()
    }

    /// Whether the sort starts with the first key field that the conditions leave open.
    fn keys_lead_to(&self, sort: &Sort) -> bool {
        let (first, open) = (&sort.terms[0], self.key_fields.get(self.first_open_field));
        first.key_is_descending(&self.layout).is_some()
            && open.is_some_and(|open| {
                let id = self.layout.field(&first.name).and_then(Field::id_index);
                first.subject == Subject::Field(open.field) || id == Some(open.field)
            })
    }

    fn sort_note(&self, sort: &Sort) -> String {
        let first = &sort.terms[0];
        match first.key_is_descending(&self.layout) {
            Some(_) => format!(
                "The sort starts with `{}`, which is in the key. Where the conditions fix the fields before it, a page reads little more than its own rows; otherwise it reads every matching key.",
                first.name
            ),
            None if self.indexes.for_order.is_some() => format!(
                "Without its index, a page sorted by `{}` reads that field of all the matching rows.",
                first.name
            ),
            None => format!(
                "To sort by `{}`, every page reads that field of all the matching rows.",
                first.name
            ),
        }
    }

    fn why_on_client(&self, checks: &Checks) -> String {
        let reads_key = |check: &Arc<Check>| check.reads_key_field(&self.layout);
        if self.cells.is_some() && !checks.leaves().all(reads_key) {
            return "the server narrows cells only by their qualifier and earliest timestamp"
                .to_owned();
        }
        let reason = checks.leaves().find_map(|check| match &check.requirement {
            Requirement::Decoded(predicate) => Some(match (&predicate.rule, predicate.subject) {
                (Rule::Pattern(_), _) => "patterns are never sent to the server".to_owned(),
                (Rule::IsUnreadable, _) => "the server cannot decode values".to_owned(),
                (_, Subject::Field(index)) if self.layout.fields()[index].pointer().is_some() => {
                    "the server cannot read JSON or a schema".to_owned()
                }
                (_, Subject::Field(index)) => format!(
                    "the stored bytes of `{}` do not compare as its values do",
                    self.layout.fields()[index].name()
                ),
                (_, Subject::Table) => "only `=` and `in` leave out tables".to_owned(),
                _ => "it takes all of a row's cells to tell".to_owned(),
            }),
            Requirement::Prefix(_) => Some("the server cannot compute the hash".to_owned()),
            Requirement::InItsTable => Some("the server does not know the set".to_owned()),
            Requirement::ValidKey => Some("the server cannot decode keys".to_owned()),
            _ => None,
        });
        let is_on_cell = |check: &Arc<Check>| matches!(check.requirement, Requirement::Cell(_));
        let is_mixed = checks.leaves().any(is_on_cell) && !checks.leaves().all(is_on_cell);
        reason.unwrap_or_else(|| match is_mixed {
            true => "HBase cannot join key and column tests with `or`".to_owned(),
            false => "too intricate for a server's filter".to_owned(),
        })
    }

    fn full_scan_warning(&self) -> Option<String> {
        if self.indexes.for_keys.is_some()
            || self.indexes.for_order.is_some()
            || self.picks_tables()
        {
            return None;
        }
        let key_field = self
            .key_fields
            .get(usize::from(self.layout.buckets().is_some()))?;
        let is_whole = |lane: &&Lane| {
            lane.ranges.covers(&KeyRange::prefix(
                &[lane.prefix.as_slice(), &key_field.lead].concat(),
            ))
        };
        if !matches!(self.access, AccessPath::Scan)
            || self.buckets_read().filter(is_whole).count() < self.bucket_count()
        {
            return None;
        }
        let mut hashes = self.layout.hashes().iter();
        let inputs = match hashes.find(|hash| hash.field == key_field.field) {
            Some(hash) if hash.can_narrow(&self.layout) => hash.inputs.clone(),
            _ => vec![key_field.field],
        };
        let narrowing = inputs.into_iter().map(|index| &self.layout.fields()[index]);
        let names: Vec<_> = narrowing
            .filter(|field| !matches!(field.source(), FieldSource::Prefix))
            .map(|field| format!("`{}`", field.name()))
            .collect();
        let remedy = if names.is_empty() {
            "a condition on `_key`".to_owned()
        } else {
            format!("`=` or `in` on {}", names.join(" and "))
        };
        Some(format!(
            "This is a full scan: a count, or a page of rare matches, reads the whole table. To avoid it, add {remedy}."
        ))
    }
}

fn cells_note(cells: &CellSelection) -> String {
    let ranges = cells.qualifiers.ranges();
    let describe = |range: &KeyRange| match (range.as_point(), &range.end) {
        (Some(qualifier), _) => quoted(qualifier),
        (_, Some(end)) => format!("from {} to before {}", quoted(&range.start), quoted(end)),
        (_, None) => format!("from {} on", quoted(&range.start)),
    };
    let qualifiers = match ranges {
        _ if cells.qualifiers.is_all() => "any qualifier".to_owned(),
        [range] => format!("a qualifier {}", describe(range)),
        ranges => format!("a qualifier in one of {} ranges", ranges.len()),
    };
    let row = if cells.format.has_timestamp {
        "version of a cell"
    } else {
        "cell"
    };
    let since = (cells.since).map_or(String::new(), |at| format!(" and a timestamp from {at} on"));
    format!("Each {row} is a row. The server sends those with {qualifiers}{since}.")
}

fn describe(checks: &Checks) -> String {
    // One comparison may have become several checks, which share its text.
    let distinct = |mut parts: Vec<Logic<String>>| {
        parts.dedup();
        parts
    };
    let texts = checks.fold(
        &|check| Logic::Leaf(shortened(&check.text)),
        &|parts| Logic::all(distinct(parts)),
        &|parts| Logic::any(distinct(parts)),
    );
    shortened(&spell(&texts, &String::clone))
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", shortened(&escape_bytes(bytes)))
}

fn shortened(text: &str) -> String {
    text.char_indices()
        .nth(SHOWN_CHARS)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

fn describe_range(range: &KeyRange) -> String {
    match (range.as_point(), &range.end) {
        (Some(key), _) => format!("the key {}", quoted(key)),
        _ if *range == KeyRange::all() => "the whole table".to_owned(),
        _ if *range == KeyRange::prefix(&range.start) => {
            format!("keys that start with {}", quoted(&range.start))
        }
        (_, None) => format!("from {} to the end", quoted(&range.start)),
        (_, Some(end)) => format!("from {} to before {}", quoted(&range.start), quoted(end)),
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = self.range_count.saturating_sub(self.ranges.len());
        let mut ranges = self.ranges.clone();
        ranges.extend((more > 0).then(|| format!("and {more} more")));
        let live = Vec::from_iter(self.live.iter().map(LiveRegion::to_string));
        let sections = [
            (format!("Key ranges ({})", self.range_count), &ranges, true),
            ("The server filters".to_owned(), &self.server, true),
            ("The client tests".to_owned(), &self.client, true),
            ("Notes".to_owned(), &self.notes, false),
            ("Read live".to_owned(), &live, false),
            ("Warnings".to_owned(), &self.warnings, false),
        ];
        for (title, lines, always) in sections {
            match (lines.is_empty(), always) {
                (true, true) => writeln!(f, "{title}: nothing")?,
                (true, false) => {}
                (false, _) => writeln!(f, "{title}:\n  {}", lines.join("\n  "))?,
            }
        }
        Ok(())
    }
}
