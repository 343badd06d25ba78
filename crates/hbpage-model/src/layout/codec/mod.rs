//! One value to and from the bytes of one key place or one cell.
//!
//! A value is first put in its [`Form`], then padded, then spelled backwards, then inverted.

mod calendar;
mod fraction;
mod number;
mod order;
mod ordered_bytes;
mod plain;

use std::borrow::Cow;

use encoding_rs::Encoding as Charset;
use jiff::tz::TimeZone;

pub(super) use calendar::{Pattern, Strftime};
pub(super) use number::{Meaning, NANOS_PER_DAY, Notation, Number};
pub(crate) use order::CellForm;
pub(super) use ordered_bytes::{Frame, NULL as ORDERED_NULL};

use super::user_input;
use crate::value::ordered::invert;
use crate::value::{Decimal, Kind, Value, quote, quote_bytes};

/// False, Phoenix's true and Java's true.
const BOOL_BYTES: [u8; 3] = [0, 1, 0xFF];

/// Whose rules spell a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Text,
    Java,
    Phoenix,
    /// HBase's `OrderedBytes`.
    Ordered,
    /// The same, with bytes as `OrderedBlob` has them.
    OrderedCopy,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Text,
    Bytes,
    /// Text or bytes in `OrderedBytes`.
    Framed(Frame),
    /// Ints, and times that are counts or consist of digits.
    Number(Number),
    /// Times with names, offsets or unpadded numbers in them.
    Strftime(Strftime),
    /// A timestamp cell with no unit or format: written as RFC 3339, read as people type it.
    AnyTime,
    Float(Encoding),
    Decimal(Encoding),
    Bool(Encoding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pad {
    Left(u8),
    Right(u8),
}

#[derive(Clone, Debug)]
pub(super) struct Codec {
    pub kind: Kind,
    pub form: Form,
    /// The length of everything that is written, if that is fixed.
    pub width: Option<usize>,
    /// Whether a cell of another length than `width` is a misfit, even if it could be read.
    pub strict: bool,
    /// That of [`Form::Text`]. `None` is UTF-8.
    pub charset: Option<&'static Charset>,
    pub pad: Option<Pad>,
    pub reverse_chars: bool,
    pub descending: bool,
    /// In a key only the spelling that we would write is read, so that equal values are equal bytes.
    pub in_key: bool,
    pub zone: TimeZone,
}

impl Codec {
    pub fn new(kind: Kind, form: Form, zone: &TimeZone) -> Self {
        Self {
            kind,
            form,
            width: None,
            strict: false,
            charset: None,
            pad: None,
            reverse_chars: false,
            descending: false,
            in_key: false,
            zone: zone.clone(),
        }
    }

    #[inline]
    pub fn read<'a>(&self, stored: &'a [u8]) -> Result<Value<'a>, String> {
        if self.descending || self.reverse_chars {
            self.read_transformed(stored)
        } else {
            self.read_padded(stored)
        }
    }

    fn read_transformed(&self, stored: &[u8]) -> Result<Value<'static>, String> {
        let (mut small, mut large) = ([0; 64], Vec::new());
        let bytes = small.get_mut(..stored.len()).unwrap_or_else(|| {
            large.resize(stored.len(), 0);
            &mut large
        });
        bytes.copy_from_slice(stored);
        if self.descending {
            invert(bytes);
        }
        if self.reverse_chars {
            self.reverse(bytes);
        }
        self.read_padded(bytes).map(Value::into_owned)
    }

    #[inline]
    fn read_padded<'a>(&self, stored: &'a [u8]) -> Result<Value<'a>, String> {
        if let Some(width) = self.width
            && width != stored.len()
            && (self.in_key || self.strict || matches!(self.form, Form::Text | Form::Bytes))
        {
            return Err(self.wrong_length(stored, width));
        }
        self.read_form(self.unpadded(stored))
    }

    #[cold]
    fn wrong_length(&self, stored: &[u8], width: usize) -> String {
        let (quoted, length) = (quote_bytes(stored), stored.len());
        let unit = if length == 1 { "byte" } else { "bytes" };
        let remedy = match !self.in_key && self.binary_widths().contains(&length) {
            true => format!(
                "; if it is a binary {}, width = {length} would read it",
                self.kind
            ),
            false => String::new(),
        };
        format!("{quoted} has {length} {unit}, not {width}{remedy}")
    }

    /// The widths that a binary number of this form can have.
    fn binary_widths(&self) -> &'static [usize] {
        match &self.form {
            Form::Number(number) => match number.notation {
                Notation::Binary { .. } => &[1, 2, 3, 4, 5, 6, 7, 8],
                Notation::PhoenixTime { .. } => &[8, 12],
                Notation::Digits(_) | Notation::Pattern | Notation::Ordered { .. } => &[],
            },
            Form::Float(Encoding::Java | Encoding::Phoenix) => &[4, 8],
            _ => &[],
        }
    }

    /// Whether nearly any bytes read as a value, so that only `strict` can show a mistake.
    pub fn reads_nearly_anything(&self) -> bool {
        !self.binary_widths().is_empty()
            || matches!(self.form, Form::Bool(Encoding::Java | Encoding::Phoenix))
    }

    #[inline]
    fn unpadded<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        match self.pad {
            Some(Pad::Left(pad)) => &bytes[bytes.iter().take_while(|&&byte| byte == pad).count()..],
            Some(Pad::Right(pad)) => {
                let padding = bytes.iter().rev().take_while(|&&byte| byte == pad).count();
                &bytes[..bytes.len() - padding]
            }
            None => bytes,
        }
    }

    #[inline]
    fn read_form<'a>(&self, bytes: &'a [u8]) -> Result<Value<'a>, String> {
        let text = || {
            str::from_utf8(bytes).map_err(|_| format!("{} is not UTF-8 text", quote_bytes(bytes)))
        };
        let value = match &self.form {
            Form::Text if self.charset.is_none() => return Ok(Value::Text(text()?.into())),
            Form::Text => Value::Text(decode_text(bytes, self.charset)?),
            Form::Bytes => return Ok(Value::Bytes(bytes.into())),
            Form::Framed(frame) => return self.read_framed(*frame, bytes),
            Form::Number(number) => return number.read(bytes, self),
            Form::Strftime(format) => format.read(text()?, self)?,
            Form::AnyTime => {
                Value::Timestamp(user_input::parse_timestamp(text()?, &self.zone, false)?)
            }
            Form::Float(Encoding::Text) => Value::Float(fraction::read_text_float(text()?)?),
            Form::Float(encoding @ Encoding::Ordered) => Value::Float(fraction::read_float(
                ordered_bytes::float_body(bytes)?,
                *encoding,
            )?),
            Form::Float(encoding) => Value::Float(fraction::read_float(bytes, *encoding)?),
            Form::Decimal(Encoding::Text) => Value::Decimal(Decimal::parse(text()?)?),
            Form::Decimal(Encoding::Java) => Value::Decimal(fraction::read_java_decimal(bytes)?),
            Form::Decimal(Encoding::Phoenix) => {
                Value::Decimal(fraction::read_phoenix_decimal(bytes)?)
            }
            Form::Decimal(_) => Value::Decimal(ordered_bytes::read_decimal(bytes)?),
            Form::Bool(Encoding::Text) => Value::Bool(user_input::parse_bool(text()?)?),
            Form::Bool(_) => match bytes {
                [byte] if !self.strict || BOOL_BYTES.contains(byte) => Value::Bool(*byte != 0),
                [_] => {
                    return Err(format!(
                        "{} is not a binary boolean (\\x00, \\x01 or \\xFF); if it is text, remove \
                         `encoding`, or else strict = false reads it as true",
                        quote_bytes(bytes)
                    ));
                }
                _ => return Err(format!("{} is not a 1-byte boolean", quote_bytes(bytes))),
            },
        };
        if self.in_key && self.has_one_spelling() {
            let usual = self.write_form(&value)?;
            if usual != bytes {
                let (found, usual) = (quote_bytes(bytes), quote_bytes(&usual));
                return Err(format!("{found} would be spelled {usual} in a key"));
            }
        }
        Ok(value)
    }

    fn read_framed(&self, frame: Frame, bytes: &[u8]) -> Result<Value<'static>, String> {
        let is_closed = frame.is_closed(self.descending);
        let open = match is_closed && !self.in_key {
            true => bytes.strip_suffix(&[0]),
            false => Some(bytes),
        };
        let value = (open.and_then(|open| frame.read(open)))
            .filter(|value| !is_closed || !value.contains(&0));
        let value = value.and_then(|value| match frame {
            Frame::Text => Some(Value::Text(String::from_utf8(value).ok()?.into())),
            _ => Some(Value::Bytes(value.into())),
        });
        value.ok_or_else(|| ordered_bytes::misfit(bytes, self.kind.as_str()))
    }

    fn write_framed(&self, frame: Frame, value: &[u8]) -> Vec<u8> {
        let mut bytes = frame.write(value);
        bytes.extend((frame.is_closed(self.descending) && !self.in_key).then_some(0));
        bytes
    }

    /// The byte that ends the value. In a key it is a literal, so that it can serve as a delimiter.
    pub fn closer(&self) -> Option<u8> {
        let is_closed =
            matches!(self.form, Form::Framed(frame) if frame.is_closed(self.descending));
        (is_closed && self.in_key).then_some(if self.descending { 0xFF } else { 0 })
    }

    /// Whether all stored forms of equal values that can be read are the same bytes.
    pub fn has_one_spelling(&self) -> bool {
        match &self.form {
            // Some charsets have two codes for one character.
            Form::Text => self.charset.is_none() || self.in_key,
            Form::Bytes | Form::Framed(_) => true,
            Form::Number(_)
            | Form::Bool(_)
            | Form::Decimal(Encoding::Phoenix | Encoding::Ordered) => self.in_key,
            Form::Strftime(format) => self.in_key && !format.has_offset,
            Form::AnyTime | Form::Float(_) | Form::Decimal(_) => false,
        }
    }

    /// Whether a timestamp is stored as a reading of the clock on the wall, with no offset.
    pub fn is_wall_clock(&self) -> bool {
        match &self.form {
            Form::Number(number) => matches!(number.meaning, Meaning::Calendar(_)),
            Form::Strftime(format) => !format.has_offset,
            _ => false,
        }
    }

    /// The bytes to store, if they read back as `value`.
    pub fn write(&self, value: &Value<'_>) -> Result<Vec<u8>, String> {
        let bytes = self.write_form(value)?;
        if self.in_key && self.is_digits() && bytes.starts_with(b"-") {
            return Err(format!(
                "{} would be stored as negative digits, which a key cannot hold",
                self.quote(value)
            ));
        }
        let stored = self.finish(bytes)?;
        let cause = match self.read(&stored) {
            Ok(Value::Float(float)) if float.is_nan() => return Ok(stored),
            Ok(read) if read == *value => return Ok(stored),
            Ok(read) => format!("it would read back as {}", self.quote(&read)),
            Err(cause) => cause,
        };
        Err(format!("{} cannot be stored: {cause}", self.quote(value)))
    }

    /// The only bytes that equal `value`, given [`Self::has_one_spelling`].
    pub fn spelling(&self, value: &Value<'_>) -> Option<Vec<u8>> {
        let stored = self.finish(self.write_form(value).ok()?).ok()?;
        let equal = match (self.read(&stored).ok()?, value) {
            (Value::Timestamp(read), Value::Timestamp(wanted)) if self.is_wall_clock() => {
                self.zone.to_datetime(read) == self.zone.to_datetime(*wanted)
            }
            (read, wanted) => read == *wanted,
        };
        equal.then_some(stored)
    }

    /// What a hash takes for `{field}`: the value as text, a time as its count or by its format.
    pub fn plain(&self, value: &Value<'_>) -> Option<Vec<u8>> {
        match (&self.form, value) {
            (_, Value::Null) => None,
            (_, Value::Bytes(bytes)) => Some(bytes.to_vec()),
            (Form::Number(number), _) => number.plain(value, self),
            (Form::Strftime(format), _) => format.write(value, &self.zone).ok(),
            _ => Some(value.text(&self.zone).into_bytes()),
        }
    }

    /// Reads a time by the field's own format, and says whether that has a time of day.
    pub fn read_own_format(&self, text: &str) -> Option<(Value<'static>, bool)> {
        match &self.form {
            Form::Number(Number {
                meaning: Meaning::Calendar(pattern),
                ..
            }) => {
                let wall = pattern.wall_clock(pattern.read(text.as_bytes())?)?;
                Some((self.on_the_wall(wall).ok()?, pattern.has_time_of_day()))
            }
            Form::Strftime(format) => Some((format.read(text, self).ok()?, format.has_time_of_day)),
            _ => None,
        }
    }

    /// The date or timestamp of a clock reading. When clocks go back, the earlier of the two.
    fn on_the_wall(&self, wall: jiff::civil::DateTime) -> Result<Value<'static>, String> {
        if self.kind == Kind::Date {
            return Ok(Value::Date(wall.date()));
        }
        user_input::locate(wall, &self.zone, true).map(Value::Timestamp)
    }

    fn is_digits(&self) -> bool {
        match &self.form {
            Form::Number(number) => matches!(number.notation, Notation::Digits(_)),
            Form::Float(encoding) | Form::Decimal(encoding) => {
                *encoding == Encoding::Text && self.width.is_some()
            }
            _ => false,
        }
    }

    fn write_form<'a>(&self, value: &'a Value<'_>) -> Result<Cow<'a, [u8]>, String> {
        let text = || value.text(&self.zone).into_bytes();
        let digits = || match (self.width, self.pad) {
            (Some(width), None) => number::zero_padded(&value.text(&self.zone), width),
            _ => text(),
        };
        Ok(Cow::Owned(match (&self.form, value) {
            (Form::Text, Value::Text(text)) => return encode_text(text, self.charset),
            (Form::Bytes, Value::Bytes(bytes)) => return Ok(Cow::Borrowed(bytes)),
            (Form::Framed(frame @ Frame::Text), Value::Text(text)) => {
                self.write_framed(*frame, text.as_bytes())
            }
            (Form::Framed(frame), Value::Bytes(bytes)) => self.write_framed(*frame, bytes),
            (Form::Number(number), _) => number.write(value, self)?,
            (Form::Strftime(format), _) => format.write(value, &self.zone)?,
            (Form::AnyTime, Value::Timestamp(_)) => text(),
            (Form::Float(Encoding::Text), Value::Float(_))
            | (Form::Decimal(Encoding::Text), Value::Decimal(_)) => digits(),
            (Form::Float(encoding @ Encoding::Ordered), Value::Float(float)) => {
                let is_single = self.width == Some(5);
                let body = fraction::write_float(*float, *encoding, is_single);
                [vec![ordered_bytes::float_type(is_single)], body].concat()
            }
            (Form::Float(encoding), Value::Float(float)) => {
                fraction::write_float(*float, *encoding, self.width == Some(4))
            }
            (Form::Decimal(Encoding::Java), Value::Decimal(decimal)) => {
                fraction::write_java_decimal(decimal)
            }
            (Form::Decimal(Encoding::Phoenix), Value::Decimal(decimal)) => {
                fraction::write_phoenix_decimal(decimal)?
            }
            (Form::Decimal(_), Value::Decimal(decimal)) => ordered_bytes::write_decimal(decimal),
            (Form::Bool(Encoding::Text), Value::Bool(_)) => text(),
            (Form::Bool(Encoding::Java), Value::Bool(flag)) => vec![u8::from(*flag) * 0xFF],
            (Form::Bool(Encoding::Phoenix), Value::Bool(flag)) => vec![u8::from(*flag)],
            _ => return Err(self.wrong_kind(value)),
        }))
    }

    /// Pads, reverses and inverts.
    fn finish(&self, bytes: impl Into<Vec<u8>>) -> Result<Vec<u8>, String> {
        let mut bytes = bytes.into();
        match (self.width, self.pad) {
            (Some(width), Some(Pad::Right(pad))) if bytes.len() < width => bytes.resize(width, pad),
            (Some(width), Some(Pad::Left(pad))) if bytes.len() < width => {
                bytes.splice(..0, std::iter::repeat_n(pad, width - bytes.len()));
            }
            (Some(width), _) if bytes.len() != width => {
                let (quoted, length) = (quote_bytes(&bytes), bytes.len());
                let remedy = if length < width { " with no `pad`" } else { "" };
                return Err(format!(
                    "{quoted} has {length} bytes, but the field's width is {width}{remedy}"
                ));
            }
            _ => {}
        }
        if self.reverse_chars {
            self.reverse(&mut bytes);
        }
        if self.descending {
            invert(&mut bytes);
        }
        Ok(bytes)
    }

    fn reverse(&self, bytes: &mut [u8]) {
        let is_text = matches!(self.form, Form::Text | Form::Strftime(_)) || self.kind.is_time();
        match str::from_utf8(bytes) {
            Ok(text) if is_text && !text.is_ascii() => {
                let reversed: String = text.chars().rev().collect();
                bytes.copy_from_slice(reversed.as_bytes());
            }
            _ => bytes.reverse(),
        }
    }

    fn quote(&self, value: &Value<'_>) -> String {
        quote(&value.text(&self.zone))
    }

    fn wrong_kind(&self, value: &Value<'_>) -> String {
        format!("{} is not of type {}", self.quote(value), self.kind)
    }
}

/// A `charset` of `None` is UTF-8.
pub(super) fn decode_text<'a>(
    bytes: &'a [u8],
    charset: Option<&'static Charset>,
) -> Result<Cow<'a, str>, String> {
    let charset = charset.unwrap_or(encoding_rs::UTF_8);
    let text = charset.decode_without_bom_handling_and_without_replacement(bytes);
    text.ok_or_else(|| format!("{} is not {} text", quote_bytes(bytes), charset.name()))
}

/// A `charset` of `None` is UTF-8.
pub(super) fn encode_text<'a>(
    text: &'a str,
    charset: Option<&'static Charset>,
) -> Result<Cow<'a, [u8]>, String> {
    match charset.unwrap_or(encoding_rs::UTF_8).encode(text) {
        (bytes, _, false) => Ok(bytes),
        (_, charset, true) => Err(format!(
            "{} has a character that {} lacks",
            quote(text),
            charset.name()
        )),
    }
}
