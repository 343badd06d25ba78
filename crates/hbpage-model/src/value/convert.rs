//! Values from and to Rust's own types.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::Date;

use super::{Decimal, Kind, Value};

impl<'a> Value<'a> {
    /// The value's type, or `None` for [`Value::Null`].
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Null => return None,
            Self::Text(_) => Kind::Text,
            Self::Int(_) => Kind::Int,
            Self::Float(_) => Kind::Float,
            Self::Decimal(_) => Kind::Decimal,
            Self::Bool(_) => Kind::Bool,
            Self::Date(_) => Kind::Date,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::Bytes(_) => Kind::Bytes,
        })
    }

    /// The number of a [`Value::Int`].
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// The number of a [`Value::Float`].
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The number of a [`Value::Decimal`].
    pub fn as_decimal(&self) -> Option<&Decimal<'a>> {
        match self {
            Self::Decimal(value) => Some(value),
            _ => None,
        }
    }

    /// The flag of a [`Value::Bool`].
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// The day of a [`Value::Date`].
    pub fn as_date(&self) -> Option<Date> {
        match self {
            Self::Date(value) => Some(*value),
            _ => None,
        }
    }

    /// The instant of a [`Value::Timestamp`].
    pub fn as_timestamp(&self) -> Option<Timestamp> {
        match self {
            Self::Timestamp(value) => Some(*value),
            _ => None,
        }
    }

    /// The bytes of a [`Value::Bytes`].
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(value) => Some(value),
            _ => None,
        }
    }
}

macro_rules! from {
    ($($variant:ident: $($source:ty),+;)*) => {$($(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)*};
}
from! {
    Text: &'a str, String, Cow<'a, str>;
    Int: i64, i32, i16, i8, u32, u16, u8;
    Float: f64;
    Decimal: Decimal<'a>;
    Bool: bool;
    Date: Date;
    Timestamp: Timestamp;
    Bytes: &'a [u8], Vec<u8>;
}

/// `None` is [`Value::Null`].
impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_gives_back_what_it_was_made_from_and_nothing_else() {
        let day = jiff::civil::date(2024, 3, 5);
        assert_eq!(Value::from(7).as_i64(), Some(7));
        assert_eq!(Value::from(7).as_f64(), None);
        assert_eq!(Value::from(Some(day)).as_date(), Some(day));
        assert_eq!(Value::from(vec![1, 2]).as_bytes(), Some(&[1, 2][..]));
        assert_eq!(Value::from("a").kind(), Some(Kind::Text));
        assert_eq!(Value::from(None::<bool>).kind(), None);
    }
}
