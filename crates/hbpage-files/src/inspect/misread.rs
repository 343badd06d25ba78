//! Values that a layout reads without an error, but probably not as their writer meant them.

use std::collections::{BTreeMap, BTreeSet};

use hbpage_model::layout::{Extent, KeyPart};
use hbpage_model::value::quote_bytes;
use hbpage_model::{Field, Kind, Layout, Row, Value};
use jiff::Timestamp;

use super::cells::spells_null;
use super::clock::{Clock, first_written};
use super::{Report, most, rounds_in_javascript, rows_in_words, stored_bytes, time};

const MANY_CELLS: usize = 10;

/// One field of a layout, in the sampled rows.
struct Sampled<'a> {
    field: &'a Field,
    /// The stored bytes and the value, where that is readable and not null.
    values: Vec<(&'a [u8], Value<'a>)>,
    /// How many rows have a place or a cell for it.
    stored: usize,
}

pub(super) fn find(layout: &Layout, rows: &[Row], report: &mut Report) {
    let fields = layout.fields().iter().enumerate();
    for (index, field) in fields.filter(|(_, field)| field.is_shown()) {
        let stored = (rows.iter()).filter_map(|row| Some((row, stored_bytes(row, index)?)));
        let values = stored.clone().filter_map(|(row, bytes)| {
            let value = row.field(index).ok()?;
            (!value.is_null()).then_some((bytes, value))
        });
        let sampled = Sampled {
            field,
            values: values.collect(),
            stored: stored.count(),
        };
        let is_the_time = layout.time_field().map(Field::name) == Some(field.name());
        let wrong_unit = wrong_unit(layout, index, rows);
        let has_right_unit = wrong_unit.is_none();
        let problems = [
            wrong_unit,
            sampled.text_as_binary(),
            sampled.digit_as_bool(),
            sampled.ignored_offset(layout),
        ];
        let warnings = [
            sampled.rounded_in_javascript(),
            sampled
                .far_off_times()
                .filter(|_| is_the_time && has_right_unit),
            sampled.other_width(),
            sampled.absent_member(),
            sampled.spilled_delimiter(layout, index),
        ];
        report.problems.extend(problems.into_iter().flatten());
        report.warnings.extend(warnings.into_iter().flatten());
    }
}

/// Says so if a counted time is far from when its rows were written, and another unit explains that.
fn wrong_unit(layout: &Layout, index: usize, rows: &[Row]) -> Option<String> {
    const MONTH: u64 = 30 * 86_400_000;
    let field = &layout.fields()[index];
    let unit = field.unit_nanos()?;
    let read = |row: &Row| {
        let time = time::instant(&row.field(index).ok()?)?;
        let number = match field.id_index().map(|id| row.field(id)) {
            Some(Ok(Value::Int(id))) => id,
            _ => (time.as_nanosecond() / i128::from(unit)).try_into().ok()?,
        };
        Some((
            time,
            (number, first_written(row.stored(), layout.stamps())?),
        ))
    };
    let (times, numbers): (Vec<_>, Vec<_>) = rows.iter().filter_map(read).unzip();
    let pairs = times.iter().zip(&numbers);
    let far = pairs.filter(|(time, (_, written))| time.as_millisecond().abs_diff(*written) > MONTH);
    most(far.count(), times.len()).then_some(())?;

    // Rows that were copied later agree with no clock. Then only a time in 1970 gives it away.
    let believable = time::believable();
    let is_before_writing = |clock: &Clock| {
        let is_past = |(number, written): &&(i64, i64)| {
            let latest = written.saturating_add(MONTH as i64);
            (believable.start.as_millisecond()..latest).contains(&clock.millis(*number))
        };
        most(numbers.iter().filter(is_past).count(), numbers.len())
    };
    let are_in_1970 = times
        .iter()
        .all(|time| (0..365 * 86_400).contains(&time.as_second()));
    let clock = Clock::find(&numbers).or_else(|| {
        Clock::counts()
            .take(4)
            .filter(|_| are_in_1970)
            .find(is_before_writing)
    })?;

    let (time, (_, written)) = (times[times.len() / 2], numbers[times.len() / 2]);
    let (name, written) = (field.name(), Timestamp::from_millisecond(written).ok()?);
    let remedy = match (clock, field.id_index()) {
        (Clock::Id { .. }, None) => format!(
            "it is a snowflake id; make it an int, and add a timestamp with {}",
            clock.attributes(name)
        ),
        (_, id) => format!(
            "the sample agrees with {}",
            clock.attributes(layout.fields()[id.unwrap_or(index)].name())
        ),
    };
    Some(format!(
        "`{name}` reads as {time} in a row that was written at {written}; {remedy}"
    ))
}

/// Whether the bytes are a whole number written as text.
pub(super) fn are_digits(bytes: &[u8]) -> bool {
    let digits = bytes.strip_prefix(b"-").unwrap_or(bytes);
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

/// Whether the bytes are a number or a null, written as text.
pub(super) fn is_written_out(bytes: &[u8]) -> bool {
    let is_number = match bytes.iter().position(|&byte| byte == b'.') {
        Some(point) => are_digits(&bytes[..point]) && are_digits(&bytes[point + 1..]),
        None => are_digits(bytes),
    };
    is_number || spells_null(bytes)
}

/// The length that most of the values have.
pub(super) fn usual_length<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    let mut counts = BTreeMap::<usize, usize>::new();
    values.for_each(|value| *counts.entry(value.len()).or_default() += 1);
    let usual = counts.into_iter().max_by_key(|(_, count)| *count);
    usual.map(|(length, _)| length)
}

impl Sampled<'_> {
    /// The width, if the field is a binary number in a cell, which is read at its own length.
    fn binary_cell_width(&self) -> Option<usize> {
        let field = self.field;
        let is_plain_float = field.has_default_width() && field.kind() == Kind::Float;
        let default = field.width().filter(|_| is_plain_float);
        let width = field.binary_int_width().or(default);
        width.filter(|_| field.source().is_cell_value())
    }

    /// The cells that are not text.
    fn binary_cells(&self) -> impl Iterator<Item = &[u8]> {
        let cells = self.values.iter().map(|(cell, _)| *cell);
        cells.filter(|cell| !is_written_out(cell))
    }

    /// The HBase shell's `put` writes text, also among counters.
    fn text_as_binary(&self) -> Option<String> {
        let width = self.binary_cell_width()?;
        let mut lengths: BTreeSet<_> = self.binary_cells().map(<[u8]>::len).collect();
        // In fewer than eight bytes, a true binary number may happen to be digits, but not all of many.
        if !lengths.is_empty() || width < 4 || self.values.len() < MANY_CELLS {
            lengths.insert(width);
        }
        lengths.remove(&8);
        let is_text = |cell: &[u8]| {
            let is_word = cell.len() >= 4 && cell[0].is_ascii_alphabetic();
            is_written_out(cell) && (is_word || !lengths.contains(&cell.len()))
        };
        let texts = Vec::from_iter(self.values.iter().filter(|(cell, _)| is_text(cell)));
        let (cell, value) = texts.first()?;
        let remedy = if texts.len() == self.values.len() {
            "if all are text, remove `encoding` and `width`"
        } else if spells_null(cell) {
            "if that means null, list it under `null`"
        } else if self.field.is_strict() {
            "write those cells again"
        } else {
            "without strict = false, cells of another length than `width` are misfits"
        };
        Some(format!(
            "`{}` is binary, but has text in {}: {} is read as {value}; {remedy}",
            self.field.name(),
            rows_in_words(texts.len()),
            quote_bytes(cell),
        ))
    }

    /// Java reads any byte but zero as true.
    fn digit_as_bool(&self) -> Option<String> {
        let is_misread =
            |(cell, value): &&(&[u8], Value<'_>)| *cell == b"0" && *value == Value::Bool(true);
        let count = self.values.iter().filter(is_misread).count();
        (count > 0).then(|| {
            format!(
                r#"`{}` is binary, but has text in {}: "0" is read as true; if all are text, remove `encoding`"#,
                self.field.name(),
                rows_in_words(count),
            )
        })
    }

    /// `ann_lee_7` fits `{user}_{note}` as the user `ann`.
    fn spilled_delimiter(&self, layout: &Layout, index: usize) -> Option<String> {
        let [
            ..,
            KeyPart::Field {
                index: before,
                extent: Extent::Delimited,
            },
            KeyPart::Literal(delimiter),
            KeyPart::Field {
                index: last,
                extent: Extent::Rest,
            },
        ] = layout.key_parts()
        else {
            return None;
        };
        let (id, before) = (*before, &layout.fields()[*before]);
        let is_open = *last == index && [before.kind(), self.field.kind()] == [Kind::Text; 2];
        let is_open = is_open && layout.can_be_ambiguous(id);
        let holds_it = |stored: &&[u8]| memchr::memmem::find(stored, delimiter).is_some();
        let stored = self.values.iter().map(|(stored, _)| *stored);
        let holding: Vec<_> = stored.filter(holds_it).collect();
        let example = holding
            .first()
            .filter(|_| is_open && holding.len() < self.values.len())?;
        Some(format!(
            "`{}` holds the delimiter in {}, such as {}, so a query for one `{}` fails on those \
             keys: give it never_holds_delimiter = true, or else holds_delimiter = true and what \
             follows a `width`",
            self.field.name(),
            rows_in_words(holding.len()),
            quote_bytes(example),
            before.name(),
        ))
    }

    fn other_width(&self) -> Option<String> {
        let width = self.binary_cell_width()?;
        let length = usual_length(self.binary_cells().filter(|cell| cell.len() != width))?;
        let count = self.binary_cells().filter(|it| it.len() == length).count();
        let remedy = match usual_length(self.binary_cells()) == Some(length) {
            true => format!("give it width = {length}"),
            false => "without strict = false, such cells are misfits".into(),
        };
        Some(format!(
            "`{}` has {length} bytes in {}, but writing changes the width to {width}, \
             which other programs may misread; {remedy}",
            self.field.name(),
            rows_in_words(count),
        ))
    }

    /// A `Z`, `UTC` or `+08:00` in a format is only a literal, and the clock is read in the layout's zone.
    fn ignored_offset(&self, layout: &Layout) -> Option<String> {
        let (stored, value) = self.values.iter().find(|(stored, value)| {
            let text = String::from_utf8_lossy(stored);
            let named = text
                .strip_suffix("UTC")
                .or_else(|| text.strip_suffix("GMT"));
            let with_z = named.map(|clock| format!("{}Z", clock.trim_end()));
            let meant = with_z.as_deref().unwrap_or(&text).parse::<Timestamp>().ok();
            matches!((meant, value), (Some(meant), Value::Timestamp(read)) if meant != *read)
        })?;
        let remedy = match self.field.is_key() {
            true => "set `timezone` to the one that the keys name",
            false => "remove its `format`",
        };
        Some(format!(
            "`{}` ignores the offset in {}, and reads it as {}; {remedy}",
            self.field.name(),
            quote_bytes(stored),
            value.text(layout.timezone()),
        ))
    }

    fn rounded_in_javascript(&self) -> Option<String> {
        let is_huge =
            |value: &Value<'_>| matches!(value, Value::Int(int) if rounds_in_javascript(*int));
        let mut values = self.values.iter().filter(|_| !self.field.json_string());
        let (_, value) = values.find(|(_, value)| is_huge(value))?;
        Some(format!(
            r#"JavaScript would round `{}` values such as {value}; add json = "string""#,
            self.field.name()
        ))
    }

    fn far_off_times(&self) -> Option<String> {
        let believable = time::believable();
        let (_, example) = self.values.get(self.values.len() / 2)?;
        let mut instants = self.values.iter().filter_map(|(_, it)| time::instant(it));
        (!instants.any(|instant| believable.contains(&instant))).then(|| {
            format!(
                "`{}` has only far-off times, such as {example}; check its unit and `subtract_from`",
                self.field.name()
            )
        })
    }

    fn absent_member(&self) -> Option<String> {
        let pointer = self.field.pointer()?;
        (self.stored > 0 && self.values.is_empty()).then(|| {
            format!(
                "no sampled cell has a value for `{}` at {}; check its `pointer`, where letter case matters",
                self.field.name(),
                hbpage_model::value::quote(pointer),
            )
        })
    }
}
