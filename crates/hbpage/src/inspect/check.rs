//! Holding a layout against sampled rows.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::formula::{self, Reading};
use super::{cells, decode, most, rounds_in_javascript, rows_in_words, spread, time};
use crate::layout::{Hash, Source, nearest};
use crate::value::quote_bytes;
use crate::{Kind, Layout, Result, Row, Value};

/// How a layout suits a sample of its table. `Display` gives it in words.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The table that was sampled.
    pub table: String,
    /// How many rows were sampled.
    pub rows: usize,
    /// How many of them the layout cannot decode.
    pub misfits: usize,
    /// How many have another prefix than the layout computes. A query by equality misses them.
    pub wrong_prefixes: usize,
    /// What makes queries miss rows or fail to show them, each with an example.
    pub problems: Vec<String>,
    /// What may be a mistake.
    pub warnings: Vec<String>,
}

impl Report {
    /// Whether there are no problems. There may still be warnings.
    pub fn is_ok(&self) -> bool {
        self.problems.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sampled = format!("Sampled {} of {}", rows_in_words(self.rows), self.table);
        match (self.rows, self.misfits) {
            (0, _) => write!(f, "{sampled}: the table is empty.")?,
            _ if self.is_ok() => write!(f, "{sampled}: all fit the layout.")?,
            (_, 0) => write!(f, "{sampled}.")?,
            (_, misfits) => write!(
                f,
                "{sampled}: {} cannot be decoded.",
                rows_in_words(misfits)
            )?,
        }
        for (label, lines) in [("problem", &self.problems), ("warning", &self.warnings)] {
            lines
                .iter()
                .try_for_each(|line| write!(f, "\n{label}: {line}"))?;
        }
        Ok(())
    }
}

/// `families` are those that the table has, or none if the user may not list them.
pub(super) fn report(
    layout: &Layout,
    sample: &[hbpage_hbase::Row],
    families: &[String],
) -> Result<Report> {
    let is_named = |family: &[u8]| {
        layout.families().is_empty() || layout.families().iter().any(|named| named == family)
    };
    let (seen, unseen): (Vec<_>, Vec<_>) = (decode(layout, sample)?.into_iter())
        .partition(|row| row.cells().any(|(family, ..)| is_named(family)));
    let mut report = Report {
        table: layout.table().to_owned(),
        rows: sample.len(),
        misfits: 0,
        wrong_prefixes: 0,
        problems: Vec::new(),
        warnings: Vec::new(),
    };
    for family in layout
        .families()
        .iter()
        .filter(|named| !families.is_empty() && families.iter().all(|family| family != *named))
    {
        let (family, present) = (quote_bytes(family), families.join(", "));
        report.problems.push(format!(
            "the table has no family {family}, so every query fails; its families are {present}"
        ));
    }
    if let Some(first) = unseen.first() {
        report.warnings.push(format!(
            "queries skip {} with no cell in a family that the layout names, such as {}",
            rows_in_words(unseen.len()),
            quote_bytes(first.key())
        ));
    }
    report.find_misfits(&seen);
    for hash in layout.hashes() {
        report.find_wrong_prefixes(layout, hash, &seen);
    }
    report.find_odd_values(layout, &seen);
    report.compare_columns(layout, sample);
    Ok(report)
}

impl Report {
    /// Gives one example for each field at fault, and for each way in which a key lacks its shape.
    fn find_misfits(&mut self, rows: &[Row]) {
        let mut groups = BTreeMap::new();
        for row in rows {
            let Some(error) = row.error() else { continue };
            let subject = error.split(':').next().unwrap_or_default();
            let subject = if subject.ends_with("too many") {
                "too many"
            } else {
                subject
            };
            groups
                .entry(subject.to_owned())
                .or_insert((0, row.key(), error))
                .0 += 1;
            self.misfits += 1;
        }
        let describe = |(count, key, error)| {
            format!(
                "{}, such as {}: {error}",
                rows_in_words(count),
                quote_bytes(key)
            )
        };
        self.problems.extend(groups.into_values().map(describe));
    }

    fn find_wrong_prefixes(&mut self, layout: &Layout, hash: &Hash, rows: &[Row]) {
        let is_wrong = |row: &&Row| {
            let inputs: Option<Vec<_>> = hash
                .inputs
                .iter()
                .map(|&input| row.field(input).ok())
                .collect();
            let expected = inputs.and_then(|inputs| hash.stored(layout, &inputs));
            match expected {
                Some(expected) => layout.place(row.key(), hash.field) != Some(&expected),
                None => !hash.holds(layout, row.key()),
            }
        };
        let is_readable = |row: &&Row| {
            hash.inputs.iter().all(|&input| row.field(input).is_ok())
                && layout.after(row.key(), hash.field).is_some()
        };
        let wrong: Vec<_> = rows.iter().filter(is_readable).filter(is_wrong).collect();
        let Some(first) = wrong.first() else { return };
        self.wrong_prefixes += wrong.len();

        let buckets = layout
            .buckets()
            .filter(|buckets| buckets.field == hash.field);
        let bucket = |stored: &[u8]| buckets?.number(stored);
        let reading = match buckets {
            Some(_) => Reading::Bucket(&bucket),
            None => Reading::Md5 { hex: hash.is_hex() },
        };
        let better = (!most(rows.len() - wrong.len(), rows.len()))
            .then(|| formula::search(layout, &spread(rows, 300), hash.field, &reading));
        let remedy = match (better.flatten(), buckets) {
            (Some(found), _) => format!("the sample agrees with {}", found.attributes),
            (None, Some(_)) => "remove `hash`, `of` and `sign` to read every bucket".into(),
            (None, None) => "correct `of`, or describe the prefix as plain text".into(),
        };
        self.problems.push(format!(
            "`{}` is not what its formula gives in {}, such as {}; {remedy}",
            layout.fields()[hash.field].name(),
            rows_in_words(wrong.len()),
            quote_bytes(first.key())
        ));
    }

    fn find_odd_values(&mut self, layout: &Layout, rows: &[Row]) {
        let believable = time::believable();
        for (index, field) in layout
            .fields()
            .iter()
            .enumerate()
            .filter(|(_, field)| field.is_shown())
        {
            let name = field.name();
            let mut values = rows.iter().filter_map(|row| row.field(index).ok());
            if field.kind() == Kind::Int && !field.json_string() {
                if let Some(value) = values
                    .find(|value| matches!(value, Value::Int(int) if rounds_in_javascript(*int)))
                {
                    self.warnings.push(format!(r#"JavaScript would round `{name}` values such as {value}; add json = "string""#));
                }
            } else if layout.time_field().is_some_and(|time| time.name() == name) {
                let times: Vec<_> = values
                    .filter_map(|value| Some((time::instant(&value)?, value)))
                    .collect();
                if let Some((_, example)) = times.get(times.len() / 2)
                    && !times
                        .iter()
                        .any(|(instant, _)| believable.contains(instant))
                {
                    self.warnings.push(format!("`{name}` has only far-off times, such as {example}; check its unit and `subtract_from`"));
                }
            }
        }
    }

    fn compare_columns(&mut self, layout: &Layout, sample: &[hbpage_hbase::Row]) {
        const LISTED: usize = 10;
        let stored = cells::by_column(sample);
        let others = stored
            .keys()
            .filter(|(family, qualifier)| layout.field_of_column(family, qualifier).is_none());
        let others: Vec<_> = others.map(|column| cells::spell(*column)).collect();
        for field in layout.fields().iter().filter(|_| !sample.is_empty()) {
            if let (Source::Cell(column), Some(spelled)) = (field.source(), field.column())
                && !stored.contains_key(&(&column.family[..], &column.qualifier[..]))
            {
                let meant = nearest(&spelled, others.iter().map(String::as_str));
                let hint = meant
                    .map(|meant| format!("; did you mean `{meant}`?"))
                    .unwrap_or_default();
                self.warnings.push(format!(
                    "no sampled row has the column `{spelled}` of `{}`{hint}",
                    field.name()
                ));
            }
        }
        if !others.is_empty() {
            let more = if others.len() > LISTED {
                format!(" and {} more", others.len() - LISTED)
            } else {
                String::new()
            };
            let listed = others[..others.len().min(LISTED)].join(", ");
            self.warnings
                .push(format!("the layout has no field for {listed}{more}"));
        }
    }
}
