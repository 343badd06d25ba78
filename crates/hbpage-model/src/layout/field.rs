//! One field of a layout.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::codec::{CellForm, Codec, Form, Meaning, Notation, Number};
use super::pointer::Pointer;
use super::within::Within;
use super::{CellPart, user_input};
use crate::query::Interval;
use crate::raw::{Column, KeyRange, RangeSet};
use crate::value::{Kind, Value, escape_bytes, quote, quote_bytes, unescape_bytes};

/// Typed counts between these two are far likelier mistakes than times in the 1970s.
const LEAST_DOUBTFUL_COUNT: i64 = 1000;
const NANOS_TO_1980: i128 = 315_532_800 * 1_000_000_000;
/// 1 January 2000 as a spreadsheet counts days. As days since 1970 it is in 2070.
const LEAST_SPREADSHEET_DAY: i64 = 36_526;

/// A named, typed part of a row: a place in its key, or a cell.
#[derive(Clone, Debug)]
pub struct Field {
    pub(super) name: String,
    pub(super) source: FieldSource,
    pub(super) json_string: bool,
    pub(super) is_phoenix: bool,
    pub(super) codec: Codec,
    /// The cell values listed under `null`.
    pub(super) nulls: Vec<Vec<u8>>,
    /// The value of a missing cell or member.
    pub(super) default: Option<Value<'static>>,
    pub(super) pointer: Option<Pointer>,
    pub(super) within: Option<Box<Within>>,
    pub(super) holds_delimiter: bool,
    pub(super) never_holds_delimiter: bool,
    pub(super) is_strict_by_default: bool,
    pub(super) has_default_width: bool,
    pub(super) scale: Option<u32>,
    pub(super) has_nanoseconds: bool,
    /// All that decides the stored bytes, in a spelling that never changes.
    pub(super) definition: String,
}

/// Where a field's value is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldSource {
    Key,
    Cell(Column),
    /// Nowhere: only a hash of it is stored.
    HashInput,
    /// In the key, to spread the rows. It is computed or enumerated, and never shown.
    Prefix,
    /// In the name of the row's table, which is one shard of a set.
    Table,
    /// In a layout with `cells`, in the row's one cell.
    CellPart(CellPart),
}

impl FieldSource {
    /// Whether the field is read from a cell's value.
    pub fn is_cell_value(&self) -> bool {
        matches!(self, Self::Cell(_) | Self::CellPart(CellPart::Value))
    }
}

impl Field {
    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the field's values.
    pub fn kind(&self) -> Kind {
        self.codec.kind
    }

    /// Whether the value is read from the row key.
    pub fn is_key(&self) -> bool {
        self.source == FieldSource::Key
    }

    /// Whether rows show the field. They show neither prefixes nor what is only hashed.
    pub fn is_shown(&self) -> bool {
        !matches!(self.source, FieldSource::Prefix | FieldSource::HashInput)
    }

    /// The column that holds the value, as `family:qualifier`.
    pub fn column(&self) -> Option<String> {
        let FieldSource::Cell(Column { family, qualifier }) = &self.source else {
            return None;
        };
        Some([escape_bytes(family), escape_bytes(qualifier)].join(":"))
    }

    /// Whether JSON has this int as a string, since JavaScript would round it.
    pub fn json_string(&self) -> bool {
        self.json_string
    }

    /// The digits after the point that Parquet and Arrow give this decimal, if the layout says.
    pub fn scale(&self) -> Option<u32> {
        self.scale
    }

    /// Whether this timestamp's unit or format is finer than a microsecond.
    pub fn has_nanoseconds(&self) -> bool {
        self.has_nanoseconds
    }

    /// Whether this timestamp is stored as a reading of the clock on the wall, with no offset.
    pub fn is_wall_clock(&self) -> bool {
        self.kind() == Kind::Timestamp && self.codec.is_wall_clock()
    }

    /// The JSON pointer, if the value is a member of its cell. Such a field is read, and never
    /// written.
    pub fn pointer(&self) -> Option<&str> {
        self.pointer.as_ref().map(Pointer::as_str)
    }
}

#[doc(hidden)]
impl Field {
    /// Whether greater values are stored as lesser bytes.
    pub(crate) fn is_stored_descending(&self) -> bool {
        let codec = self.stored_as();
        let subtracts = matches!(&codec.form, Form::Number(it) if it.subtract_from.is_some());
        codec.descending != subtracts
    }

    /// The codec of the bytes that the value is read from.
    fn stored_as(&self) -> &Codec {
        (self.within.as_ref()).map_or(&self.codec, |within| &within.id.codec)
    }

    /// Whether the value is found within another one, and so is never written.
    #[inline]
    pub fn is_derived(&self) -> bool {
        self.pointer.is_some() || self.within.is_some()
    }

    /// For a time within an id, the index of that id.
    #[inline]
    pub fn id_index(&self) -> Option<usize> {
        self.within.as_ref().map(|within| within.index)
    }

    /// For a time within an id, the ids of these times.
    pub(crate) fn ids_of(&self, times: &Interval) -> Option<Interval> {
        self.within.as_ref()?.ids(times, &self.codec)
    }

    /// See [`Codec::around`].
    pub(crate) fn stored_around(&self, ints: &Interval) -> Option<KeyRange> {
        match (ints.low_value()?, ints.high_value()?) {
            (Value::Int(low), Value::Int(high)) => self.codec.around(*low, *high),
            _ => None,
        }
    }

    /// What a row shows if it lacks the cell.
    #[inline]
    pub fn missing(&self) -> Value<'static> {
        self.default.clone().unwrap_or(Value::Null)
    }

    pub fn has_default(&self) -> bool {
        self.default.is_some()
    }

    /// The cell to write for a null, if deleting the cell would show the default instead.
    pub fn null_cell(&self) -> Option<Vec<u8>> {
        let empty = || self.is_null_if_empty().then(Vec::new);
        (self.default.as_ref()).and_then(|_| self.nulls.first().cloned().or_else(empty))
    }

    /// Whether a row must be read with this field's cell: it may be a misfit, or hide a default.
    pub(crate) fn needs_its_cell(&self) -> bool {
        let reads_anything = matches!(self.codec.form, Form::Bytes) && self.codec.width.is_none();
        !reads_anything || self.is_derived() || self.has_default()
    }

    pub fn source(&self) -> &FieldSource {
        &self.source
    }

    /// The cell values that the layout lists under `null`.
    pub fn nulls(&self) -> &[Vec<u8>] {
        &self.nulls
    }

    /// The length of everything that is written, if that is fixed.
    pub fn width(&self) -> Option<usize> {
        self.codec.width
    }

    /// Whether the value is binary, and the layout leaves its width unsaid.
    pub fn has_default_width(&self) -> bool {
        self.has_default_width
    }

    /// The width of a binary int, or of a time that is stored as one.
    pub fn binary_int_width(&self) -> Option<usize> {
        match self.codec.form {
            Form::Number(Number {
                notation: Notation::Binary { width, .. },
                ..
            }) => Some(width),
            _ => None,
        }
    }

    /// For a time that is stored as a count, the nanoseconds in its unit.
    pub fn unit_nanos(&self) -> Option<i64> {
        match &self.codec.form {
            Form::Number(number) => number.typed_unit(),
            _ => None,
        }
    }

    pub fn is_strict(&self) -> bool {
        self.codec.strict
    }

    pub(super) fn new(name: &str, source: FieldSource, codec: Codec) -> Self {
        Self {
            name: name.to_owned(),
            source,
            json_string: false,
            is_phoenix: false,
            nulls: Vec::new(),
            default: None,
            pointer: None,
            within: None,
            holds_delimiter: false,
            never_holds_delimiter: false,
            is_strict_by_default: false,
            has_default_width: false,
            scale: None,
            has_nanoseconds: false,
            definition: codec.kind.to_string(),
            codec,
        }
    }

    /// `_key`: the whole stored key.
    pub(crate) fn whole_key() -> Self {
        let mut codec = Codec::new(Kind::Bytes, Form::Bytes, &TimeZone::UTC);
        codec.in_key = true;
        Self::new("_key", FieldSource::Key, codec)
    }

    /// `_written`: the newest timestamp among a row's cells.
    pub fn written(layout: &super::Layout) -> Self {
        let count = Form::Number(Number::digits(Meaning::Count(layout.stamps().unit_nanos)));
        let codec = Codec::new(Kind::Timestamp, count, layout.timezone());
        Self::new("_written", FieldSource::HashInput, codec)
    }

    /// A text column that no layout defines, such as a raw row's `cells`.
    pub(crate) fn built_in_text(name: &str) -> Self {
        let codec = Codec::new(Kind::Text, Form::Text, &TimeZone::UTC);
        Self::new(name, FieldSource::HashInput, codec)
    }

    /// Reads a value as people type it. Whether it can be stored is not checked.
    pub fn parse(&self, text: &str) -> Result<Value<'static>, String> {
        let trimmed = || text.trim();
        Ok(match self.kind() {
            Kind::Text => Value::Text(text.to_owned().into()),
            Kind::Bytes => {
                let bytes = unescape_bytes(text).map_err(|error| error.message().to_owned())?;
                Value::Bytes(bytes.into())
            }
            Kind::Int => Value::Int(user_input::parse_int(trimmed())?),
            Kind::Float => Value::Float(user_input::parse_float(trimmed())?),
            Kind::Decimal => Value::Decimal(user_input::parse_decimal(trimmed())?),
            Kind::Bool => Value::Bool(user_input::parse_bool(trimmed())?),
            Kind::Date | Kind::Timestamp => return self.parse_time(trimmed()),
        })
    }

    fn parse_time(&self, text: &str) -> Result<Value<'static>, String> {
        let Codec { zone, form, .. } = &self.codec;
        if let Some((value, _)) = self.codec.read_own_format(text) {
            return Ok(value);
        }
        if let Form::Number(number) = form
            && let Some(unit) = number.typed_unit()
            && let Ok(count) = text.parse::<i64>()
            && !user_input::is_compact_time(text)
        {
            let is_days = matches!(number.meaning, Meaning::Days);
            let meaning = match is_days {
                true => Meaning::Days,
                false => Meaning::Count(unit),
            };
            let value = Number::digits(meaning)
                .value(count.into(), &self.codec)
                .map_err(|cause| format!("{} {cause}", quote(text)))?;
            let is_early = count >= LEAST_DOUBTFUL_COUNT
                && i128::from(count) * i128::from(unit) < NANOS_TO_1980;
            if is_early || (is_days && count >= LEAST_SPREADSHEET_DAY) {
                return Err(format!(
                    "{} as a count since 1970 is {}, so it may be a year, a spreadsheet's day or \
                     another unit; write a date or time, like 2024-03-05T09:30",
                    quote(text),
                    value.text(zone)
                ));
            }
            return Ok(value);
        }
        if self.kind() == Kind::Date {
            return user_input::parse_date(text).map(Value::Date);
        }
        user_input::parse_timestamp(text, zone, self.codec.is_wall_clock()).map(Value::Timestamp)
    }

    /// The date, if the text spells one with no time of day, by the field's format or a usual one.
    pub(crate) fn parse_day(&self, text: &str) -> Option<Date> {
        let text = text.trim();
        let is_count = matches!(&self.codec.form, Form::Number(number) if number.typed_unit().is_some())
            && text.parse::<i64>().is_ok()
            && !user_input::is_compact_time(text);
        match self.codec.read_own_format(text) {
            Some((Value::Date(date), _)) => Some(date),
            Some((Value::Timestamp(instant), false)) => {
                Some(self.codec.zone.to_datetime(instant).date())
            }
            None if !is_count => user_input::parse_day(text),
            _ => None,
        }
    }

    /// The first day of the month, if the text spells a whole one and is not in the field's format.
    pub(crate) fn parse_month(&self, text: &str) -> Option<Date> {
        let text = text.trim();
        user_input::parse_month(text).filter(|_| self.codec.read_own_format(text).is_none())
    }

    /// Reads one key place or one cell.
    #[inline]
    pub fn read<'a>(&self, stored: &'a [u8]) -> Result<Value<'a>, String> {
        match (&self.pointer, &self.within) {
            (None, None) if self.is_null(stored) => Ok(Value::Null),
            (None, None) => self.codec.read(stored),
            (Some(pointer), _) => self.read_member(pointer, stored),
            (_, Some(within)) => within.time_of(&within.id.read(stored)?, &self.codec),
        }
    }

    fn read_member<'a>(&self, pointer: &Pointer, cell: &'a [u8]) -> Result<Value<'a>, String> {
        // An empty cell is a protobuf message too.
        if !cell.is_empty() && self.is_null(cell) {
            return Ok(Value::Null);
        }
        match pointer.member(cell)? {
            None => Ok(self.missing()),
            Some(text) if self.is_null(&pointer.stored(&text)) => Ok(Value::Null),
            Some(Cow::Borrowed(text)) => self.codec.read(text),
            Some(Cow::Owned(text)) => self.codec.read(&text).map(Value::into_owned),
        }
    }

    #[inline]
    fn is_null(&self, stored: &[u8]) -> bool {
        (stored.is_empty() && self.is_null_if_empty())
            || self.nulls.iter().any(|null| null == stored)
    }

    /// Flink and ImportTsv write a null as an empty cell. Only text and bytes have an empty value.
    fn is_null_if_empty(&self) -> bool {
        self.source.is_cell_value() && !matches!(self.kind(), Kind::Text | Kind::Bytes)
    }

    /// All cell values that read as null, in a field with no pointer.
    pub(crate) fn stored_nulls(&self) -> RangeSet {
        let empty = self.is_null_if_empty().then_some(&[][..]);
        let listed = self.nulls.iter().map(Vec::as_slice);
        listed.chain(empty).map(KeyRange::point).collect()
    }

    /// The bytes of a cell, if they read back as `value`.
    pub(super) fn write(&self, value: &Value<'_>) -> Result<Vec<u8>, String> {
        let stored = self.codec.write(value)?;
        if self.is_null(&stored) {
            return Err(format!(
                "{} is listed under `null`, so it would read back as null; give a null instead",
                quote_bytes(&stored)
            ));
        }
        Ok(stored)
    }

    /// Appends the text of what [`Self::read`] gives, if that is quick to tell and no format
    /// quotes or escapes it. Otherwise it appends nothing.
    #[inline]
    pub fn write_plain(&self, stored: &[u8], out: &mut Vec<u8>) -> bool {
        !self.is_derived() && !self.is_null(stored) && self.codec.write_plain(stored, out)
    }

    /// For a field that is a cell's timestamp, the greatest timestamp that is not past `value`.
    pub(crate) fn cell_timestamp(&self, value: &Value<'_>) -> Option<i64> {
        let (FieldSource::CellPart(CellPart::Timestamp), Form::Number(number)) =
            (&self.source, &self.codec.form)
        else {
            return None;
        };
        number.ordinal(value, &self.codec)?.0.try_into().ok()
    }

    /// What a hash takes of a value.
    pub fn plain(&self, value: &Value<'_>) -> Option<Vec<u8>> {
        self.codec.plain(value)
    }

    /// Whether equal values are always stored as the same bytes.
    pub fn has_one_spelling(&self) -> bool {
        self.stored_as().has_one_spelling()
    }

    /// The one stored form of `value`, or `Some(None)` if it has none. `None` if equal values may
    /// be stored in several ways.
    pub fn stored_equal(&self, value: &Value<'_>) -> Option<Option<Vec<u8>>> {
        (self.codec.has_one_spelling()).then(|| self.codec.spelling(value))
    }

    /// The stored bytes that count as less than `value`, or equal too, if the encoding keeps order.
    ///
    /// The set is exact for all bytes that can be read. `len` is the length of the cell.
    pub(crate) fn stored_below(
        &self,
        value: &Value<'_>,
        or_equal: bool,
        len: Option<usize>,
    ) -> Option<RangeSet> {
        self.codec.below(value, or_equal, len)
    }

    /// Exactly the cell values that can be read, if a server can tell them from the others.
    pub(crate) fn cell_forms(&self) -> Option<Vec<CellForm>> {
        self.codec.cell_forms()
    }

    /// Says so if rows do not come in this key field's order, nor in the reverse of it.
    pub(crate) fn order_warning(&self) -> Option<String> {
        let sorts_rows = self.is_key() || self.source == FieldSource::CellPart(CellPart::Qualifier);
        let cause = self.stored_as().order_warning().filter(|_| sorts_rows)?;
        Some(format!("`{}` {cause}", self.name))
    }

    /// The stored bytes of the years 1970 to 9999, if this is a time that keeps order.
    pub(crate) fn plausible_times(&self) -> Option<RangeSet> {
        let [first, last] = match self.kind() {
            Kind::Date => [jiff::civil::date(1970, 1, 1), Date::MAX].map(Value::Date),
            Kind::Timestamp => [Timestamp::UNIX_EPOCH, Timestamp::MAX].map(Value::Timestamp),
            _ => return None,
        };
        let too_early = self.stored_below(&first, false, None)?;
        Some(self.stored_below(&last, true, None)?.minus(&too_early))
    }
}
