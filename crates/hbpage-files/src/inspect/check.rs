//! Holding a layout against sampled rows.

use std::collections::BTreeMap;
use std::fmt;

use hbpage_model::layout::{Buckets, FieldSource, Hash, nearest};
use hbpage_model::raw::StoredRow;
use hbpage_model::value::quote_bytes;
use hbpage_model::{Layout, Result, Row};
use serde::Serialize;

use super::formula::{self, Reading};
use super::{cells, decode, misread, most, remedy, rows_in_words, spread};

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
    /// How many have another prefix than the layout computes, or lie in the wrong table of a set.
    /// A query by equality misses them.
    pub wrong_prefixes: usize,
    /// What makes queries miss rows or show them wrongly, each with an example.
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
        let misfits = rows_in_words(self.misfits);
        match (self.rows, self.misfits) {
            (0, _) => write!(f, "{sampled}: the table is empty.")?,
            _ if self.is_ok() => write!(f, "{sampled}: all fit the layout.")?,
            (_, 0) => write!(f, "{sampled}.")?,
            _ => write!(f, "{sampled}: {misfits} cannot be decoded.")?,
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
pub(super) fn report(layout: &Layout, sample: &[StoredRow], families: &[String]) -> Result<Report> {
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
        warnings: layout.warnings().to_vec(),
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
    if let Some(unit) = super::stamps::other_unit(sample, layout.stamps()) {
        report.problems.push(format!(
            "the cells' timestamps count {unit}, so `_written` is wrong and writes would be hidden or hide others; add timestamp_unit = \"{unit}\""
        ));
    }
    report.find_misfits(&seen);
    for hash in layout.hashes() {
        report.find_wrong_prefixes(layout, hash, &seen);
    }
    report.find_rows_astray(layout, &seen);
    misread::find(layout, &seen, &mut report);
    if layout.cell_rows().is_none() {
        report.compare_columns(layout, sample);
    }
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
            let remedy = remedy::for_misfit(row);
            groups
                .entry((subject.to_owned(), remedy))
                .or_insert((0, row.key(), error))
                .0 += 1;
            self.misfits += 1;
        }
        let describe = |((_, remedy), (count, key, error)): ((_, Option<String>), _)| {
            let remedy = remedy.map_or(String::new(), |remedy| format!("; {remedy}"));
            let (rows, key) = (rows_in_words(count), quote_bytes(key));
            format!("{rows}, such as {key}: {error}{remedy}")
        };
        self.problems.extend(groups.into_iter().map(describe));
    }

    fn find_wrong_prefixes(&mut self, layout: &Layout, hash: &Hash, rows: &[Row]) {
        // A row whose inputs cannot be read is a misfit, and is reported as one.
        let is_wrong = |row: &&Row| {
            let inputs = hash.inputs.iter().map(|&input| row.field(input));
            let Ok(inputs) = inputs.collect::<Result<Vec<_>, _>>() else {
                return false;
            };
            layout.after(row.key(), hash.field).is_some()
                && match hash.stored(layout, &inputs) {
                    Some(expected) => layout.place(row.key(), hash.field) != Some(&expected),
                    None => !hash.holds(layout, row.key()),
                }
        };
        let wrong: Vec<_> = rows.iter().filter(is_wrong).collect();
        let Some(first) = wrong.first() else { return };
        self.wrong_prefixes += wrong.len();

        let buckets = layout
            .buckets()
            .filter(|buckets| buckets.field == hash.field);
        let bucket = |stored: &[u8]| bucket_number(buckets?, stored);
        let speller = hash.speller();
        let reading = match (buckets, &speller) {
            (Some(_), _) => Reading::Bucket(&bucket),
            (_, Some(spell)) => Reading::Number(spell),
            _ => Reading::Digest { hex: hash.is_hex() },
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

    fn find_rows_astray(&mut self, layout: &Layout, rows: &[Row]) {
        let astray = Vec::from_iter(
            rows.iter()
                .filter(|row| !layout.is_in_its_table(row.stored())),
        );
        if let Some((first, set)) = astray.first().zip(layout.table_set()) {
            self.wrong_prefixes += astray.len();
            self.problems.push(format!(
                "`{}` picks another table for {}, such as {} in {}, so conditions miss them; correct the layout, or move the rows",
                set.template.field(),
                rows_in_words(astray.len()),
                quote_bytes(first.key()),
                first.table(),
            ));
        }
    }

    /// `now` is by the clock that stamps the store's cells, in milliseconds since 1970.
    pub(super) fn find_future_cells(&mut self, layout: &Layout, sample: &[StoredRow], now: i64) {
        /// The servers' clocks differ a little, and the store may tell a time that has just passed.
        const TOLERANCE_MILLIS: i64 = 5 * 60_000;
        let newest = |row: &StoredRow| row.cells().map(|cell| cell.timestamp).max();
        let ahead =
            (sample.iter()).filter(|row| newest(row) > Some(now.saturating_add(TOLERANCE_MILLIS)));
        let Some(row) = ahead.clone().max_by_key(|row| newest(row)) else {
            return;
        };
        let stamp = newest(row).unwrap_or_default();
        let when =
            jiff::Timestamp::from_millisecond(stamp).map_or(stamp.to_string(), |at| at.to_string());
        self.warnings.push(format!(
            "cell timestamps lie in the future in {}, such as {} at {when}; HBase keeps the later \
             cell, so until then `load` can neither replace nor delete them",
            rows_in_words(ahead.count()),
            quote_bytes(layout.key_of(row)),
        ));
    }

    fn compare_columns(&mut self, layout: &Layout, sample: &[StoredRow]) {
        const LISTED: usize = 10;
        let stored = cells::by_column(sample);
        let others = stored
            .keys()
            .filter(|(family, qualifier)| layout.field_of_column(family, qualifier).is_none());
        let others: Vec<_> = others.map(|column| cells::spell(*column)).collect();
        let is_described = stored.len() > others.len();
        if !sample.is_empty() && !is_described && !layout.families().is_empty() {
            let problem = "no sampled row has any of the layout's columns, so their fields would all be empty; correct each `column`";
            self.problems.push(problem.into());
        }
        for field in layout.fields().iter().filter(|_| !sample.is_empty()) {
            if let (FieldSource::Cell(column), Some(spelled)) = (field.source(), field.column())
                && !stored.contains_key(&(&column.family[..], &column.qualifier[..]))
            {
                let meant = nearest(&spelled, others.iter().map(String::as_str));
                let hint = meant.map_or(String::new(), |it| format!("; did you mean `{it}`?"));
                self.warnings.push(format!(
                    "no sampled row has the column `{spelled}` of `{}`{hint}",
                    field.name()
                ));
            }
        }
        if !others.is_empty() {
            let (count, listed) = (others.len(), others[..others.len().min(LISTED)].join(", "));
            self.warnings.push(match count.saturating_sub(LISTED) {
                0 => format!("the layout has no field for {listed}"),
                more => {
                    format!("the layout has no field for {count} columns: {listed} and {more} more")
                }
            });
        }
    }
}

/// The number that a prefix spells, or its position in `values`.
fn bucket_number(buckets: &Buckets, stored: &[u8]) -> Option<i64> {
    let position = buckets.number(stored)?;
    // With `sign = "keep"`, the prefixes from -1 downward follow the others.
    let others = buckets.prefixes.len().div_ceil(2);
    let is_minus_one =
        |prefix: &Vec<u8>| prefix.starts_with(b"-") || prefix.iter().all(|&byte| byte == 0xFF);
    match position >= others && is_minus_one(&buckets.prefixes[others]) {
        true => Some(others as i64 - 1 - position as i64),
        false => Some(position as i64),
    }
}
