//! Rows as JSON objects and as the user's own types.

use jiff::tz::TimeZone;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Columns, Row};
use crate::value::{Value, escape_bytes, quote_bytes};
use crate::{Error, ErrorKind, Result};

/// A value as the objects of rows and groups hold it.
pub struct JsonValue<'a> {
    pub value: &'a Value<'a>,
    pub int_as_string: bool,
    pub zone: &'a TimeZone,
}

impl Serialize for JsonValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Null => serializer.serialize_none(),
            Value::Text(text) => serializer.serialize_str(text),
            Value::Int(int) if !self.int_as_string => serializer.serialize_i64(*int),
            Value::Float(float) if float.is_finite() => serializer.serialize_f64(*float),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            value => serializer.serialize_str(&value.text(self.zone)),
        }
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values = Vec::with_capacity(self.columns.len());
        let error = self.decode(|_, value| values.push(value));
        let adds_key = error.is_some() && self.columns.names().all(|name| name != "_key");
        let length = values.len() + usize::from(adds_key) + usize::from(error.is_some());
        let mut map = serializer.serialize_map(Some(length))?;
        for (field, value) in self.columns.iter().zip(&values) {
            let json = JsonValue {
                value,
                int_as_string: field.json_string(),
                zone: self.columns.layout().timezone(),
            };
            map.serialize_entry(field.name(), &json)?;
        }
        if adds_key {
            map.serialize_entry("_key", &escape_bytes(self.key()))?;
        }
        if let Some(error) = error {
            map.serialize_entry("_error", &error)?;
        }
        map.end()
    }
}

impl Row {
    /// Builds a value of your own type from the selected fields, by name.
    ///
    /// Any field fills a `String`. Dates and timestamps also fill jiff's or chrono's types,
    /// decimals fill floats and decimal types, bytes fill a `Vec<u8>`, and null needs an `Option`.
    ///
    /// # Errors
    ///
    /// Fails with [`ErrorKind::Record`] if the row is a misfit, or does not suit the type.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let refuse = |cause: String| {
            let message = format!("row {}: {cause}", quote_bytes(self.key()));
            Error::new(ErrorKind::Record, message)
        };
        let mut values = Vec::with_capacity(self.columns.len());
        if let Some(misfit) = self.decode(|_, value| values.push(value)) {
            return Err(refuse(misfit));
        }
        let columns = &self.columns;
        let named = |(name, value)| Named {
            name,
            value,
            columns,
        };
        let entries = (columns.names().zip(values).map(named)).map(|it| (it.name, it));
        T::deserialize(MapDeserializer::new(entries)).map_err(|cause| refuse(cause.to_string()))
    }
}

/// One value on its way into a user's type.
struct Named<'a> {
    name: &'a str,
    value: Value<'a>,
    columns: &'a Columns,
}

type Mismatch = de::value::Error;

impl Named<'_> {
    fn text(&self) -> String {
        self.columns.text(&self.value)
    }

    fn blame<T>(&self, outcome: Result<T, Mismatch>) -> Result<T, Mismatch> {
        outcome.map_err(|cause| de::Error::custom(format!("field `{}`: {cause}", self.name)))
    }
}

impl IntoDeserializer<'_, Mismatch> for Named<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Named<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.blame(match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Int(int) => visitor.visit_i64(int),
            Value::Float(float) => visitor.visit_f64(float),
            Value::Bool(flag) => visitor.visit_bool(flag),
            _ => visitor.visit_string(self.text()),
        })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.value {
            Value::Null => self.deserialize_any(visitor),
            _ => self.blame(visitor.visit_string(self.text())),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.value {
            Value::Decimal(decimal) => visitor.visit_f64(decimal.to_f64()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.value {
            Value::Bytes(bytes) => {
                self.blame(SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.value {
            Value::Bytes(bytes) => self.blame(visitor.visit_bytes(bytes)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.blame(visitor.visit_enum(self.text().into_deserializer()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str unit unit_struct tuple tuple_struct
        map struct identifier ignored_any
    }
}
