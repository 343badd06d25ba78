//! Answers in the form that `Answer.java` reads: a byte that is 1 for a failure, a value with the
//! answer's plain data, and then any rows' values, one after another.
//!
//! A value is a tag and its contents. Numbers are little-endian, and lengths take four bytes.

use hbpage::{Columns, Result, Row, Value};
use jiff::civil::date;
use serde_json::{Value as Json, json};

#[derive(Clone, Copy)]
enum Tag {
    Null,
    Bool,
    Int,
    Float,
    Text,
    Bytes,
    Decimal,
    Date,
    Timestamp,
    List,
    Map,
}

pub struct Answer(Vec<u8>);

impl Answer {
    pub fn of(data: &Json, is_failure: bool) -> Self {
        let mut answer = Self(Vec::with_capacity(4096));
        answer.0.push(is_failure.into());
        answer.add_json(data);
        answer
    }

    pub fn new(data: impl serde::Serialize) -> Self {
        Self::of(&json!(data), false)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Without `misfit_columns`, a misfit is an error.
    pub fn add_row(&mut self, row: &Row, misfit_columns: bool) -> Result<()> {
        let error = row.decode(|_, value| self.add(&value));
        if misfit_columns {
            for name in row.columns().misfit_names() {
                self.add(&row.misfit_value(name, error.as_deref()));
            }
        } else if let Some(error) = error {
            return Err(row.refuse_as_misfit(&error));
        }
        Ok(())
    }

    #[inline]
    pub fn add(&mut self, value: &Value<'_>) {
        match value {
            Value::Null => self.tagged(Tag::Null, []),
            Value::Bool(flag) => self.tagged(Tag::Bool, [(*flag).into()]),
            Value::Int(int) => self.tagged(Tag::Int, int.to_le_bytes()),
            Value::Float(float) => self.tagged(Tag::Float, float.to_le_bytes()),
            Value::Text(text) => self.sized(Tag::Text, text.as_bytes()),
            Value::Bytes(bytes) => self.sized(Tag::Bytes, bytes),
            Value::Decimal(decimal) => self.sized(Tag::Decimal, decimal.as_str().as_bytes()),
            Value::Date(day) => {
                let days = day.duration_since(date(1970, 1, 1)).as_hours() / 24;
                self.tagged(Tag::Date, days.to_le_bytes());
            }
            Value::Timestamp(instant) => {
                self.tagged(Tag::Timestamp, instant.as_second().to_le_bytes());
                self.0.extend(instant.subsec_nanosecond().to_le_bytes());
            }
        }
    }

    fn add_json(&mut self, data: &Json) {
        match data {
            Json::Null => self.add(&Value::Null),
            Json::Bool(flag) => self.add(&Value::Bool(*flag)),
            Json::Number(number) => self.add(&Value::Int(number.as_i64().unwrap_or(i64::MAX))),
            Json::String(text) => self.sized(Tag::Text, text.as_bytes()),
            Json::Array(items) => {
                self.tagged(Tag::List, length(items.len()));
                items.iter().for_each(|item| self.add_json(item));
            }
            Json::Object(members) => {
                self.tagged(Tag::Map, length(members.len()));
                for (name, member) in members {
                    self.sized(Tag::Text, name.as_bytes());
                    self.add_json(member);
                }
            }
        }
    }

    #[inline]
    fn tagged<const N: usize>(&mut self, tag: Tag, contents: [u8; N]) {
        self.0.push(tag as u8);
        self.0.extend_from_slice(&contents);
    }

    #[inline]
    fn sized(&mut self, tag: Tag, contents: &[u8]) {
        self.tagged(tag, length(contents.len()));
        self.0.extend_from_slice(contents);
    }
}

/// One that does not fit is never read, since Java's arrays cannot hold its answer.
fn length(length: usize) -> [u8; 4] {
    (length as u32).to_le_bytes()
}

/// The name and the type of each column, in turn.
pub fn heading(columns: &Columns, misfit_columns: bool) -> Vec<&str> {
    let own = columns.iter().map(|it| [it.name(), it.kind().as_str()]);
    let extra = columns.misfit_names().iter().filter(|_| misfit_columns);
    let extra = extra.map(|name| [*name, "text"]);
    own.chain(extra).flatten().collect()
}
