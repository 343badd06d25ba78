//! Field values and their types.

mod convert;
mod decimal;
pub mod fixed;
pub mod ordered;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub use decimal::Decimal;
pub use text::{escape_bytes, quote, quote_bytes, unescape_bytes};
pub(crate) use text::{write_escaped, write_escaped_with, write_int, write_timestamp};

/// Spark's choice for decimals of unknown scale.
pub const USUAL_SCALE: u32 = 18;

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// UTF-8 text.
    Text,
    /// A signed integer of up to 64 bits.
    Int,
    /// A binary floating-point number.
    Float,
    /// An exact decimal number.
    Decimal,
    /// True or false.
    Bool,
    /// A day of the calendar.
    Date,
    /// An instant.
    Timestamp,
    /// Any bytes.
    Bytes,
}

impl Kind {
    #[doc(hidden)]
    pub const ALL: [Self; 8] = [
        Self::Text,
        Self::Int,
        Self::Float,
        Self::Decimal,
        Self::Bool,
        Self::Date,
        Self::Timestamp,
        Self::Bytes,
    ];

    /// The type's name in a layout file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Int => "int",
            Self::Float => "float",
            Self::Decimal => "decimal",
            Self::Bool => "bool",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Bytes => "bytes",
        }
    }

    #[doc(hidden)]
    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The value of a field in one row, borrowed from the row where it can be.
///
/// `Display` prints a timestamp in UTC; [`Columns::text`](crate::Columns::text) prints it in the
/// layout's zone.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// The row has no such cell, or the field could not be read.
    Null,
    /// A value of [`Kind::Text`].
    Text(Cow<'a, str>),
    /// A value of [`Kind::Int`].
    Int(i64),
    /// A value of [`Kind::Float`].
    Float(f64),
    /// A value of [`Kind::Decimal`].
    Decimal(Decimal<'a>),
    /// A value of [`Kind::Bool`].
    Bool(bool),
    /// A value of [`Kind::Date`].
    Date(Date),
    /// A value of [`Kind::Timestamp`].
    Timestamp(Timestamp),
    /// A value of [`Kind::Bytes`].
    Bytes(Cow<'a, [u8]>),
}

impl Value<'_> {
    /// The same value, no longer borrowed from its row.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Int(int) => Value::Int(int),
            Self::Float(float) => Value::Float(float),
            Self::Decimal(decimal) => Value::Decimal(decimal.into_owned()),
            Self::Bool(flag) => Value::Bool(flag),
            Self::Date(date) => Value::Date(date),
            Self::Timestamp(instant) => Value::Timestamp(instant),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }

    /// Whether this is [`Value::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text of a [`Value::Text`].
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Orders two values of one kind. Null and NaN have no order.
    #[doc(hidden)]
    pub fn compare(&self, other: &Value<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            (Self::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Self::Float(a), Value::Float(b)) => a.partial_cmp(b),
            (Self::Decimal(a), Value::Decimal(b)) => Some(a.compare(b)),
            (Self::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            (Self::Date(a), Value::Date(b)) => Some(a.cmp(b)),
            (Self::Timestamp(a), Value::Timestamp(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// The value as pages print it, a timestamp in `zone`.
    #[doc(hidden)]
    pub fn text(&self, zone: &TimeZone) -> String {
        let mut out = Vec::new();
        self.write_text(zone, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    /// Appends what [`Self::text`] returns.
    #[inline]
    #[doc(hidden)]
    pub fn write_text(&self, zone: &TimeZone, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Int(int) => write_int(*int, out),
            Self::Float(float) => text::write_float(*float, out),
            Self::Decimal(decimal) => out.extend_from_slice(decimal.as_str().as_bytes()),
            Self::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
            Self::Date(date) => text::write_date(*date, out),
            Self::Timestamp(instant) => write_timestamp(*instant, zone, out),
            Self::Bytes(bytes) => write_escaped(bytes, out),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text(&TimeZone::UTC))
    }
}
