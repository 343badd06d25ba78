//! Rows as JSON: what serializing a [`Row`] gives, at a fraction of the cost.

use serde::Serialize;

use super::{Columns, Receiver, Row};
use crate::layout::Field;
use crate::value::{Kind, Value};

impl Row {
    /// Appends the row's object, and returns [`Row::error`].
    #[doc(hidden)]
    pub fn write_json(&self, out: &mut Vec<u8>) -> Option<String> {
        let start = out.len();
        let columns = &self.columns;
        out.push(b'{');
        let error = self.hand_to(&mut Members { columns, out });
        if error.is_some() {
            out.truncate(start);
            write_json(self, out);
        } else {
            out.pop();
            out.push(b'}');
        }
        error
    }
}

pub fn write_json(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("our keys are strings, and a Vec takes any bytes");
}

/// Writes each member with a comma after it.
struct Members<'o> {
    columns: &'o Columns,
    out: &'o mut Vec<u8>,
}

impl Members<'_> {
    /// Layouts allow no name that JSON would escape.
    #[inline]
    fn name(&mut self, field: &Field) {
        self.out.push(b'"');
        self.out.extend_from_slice(field.name().as_bytes());
        self.out.extend_from_slice(b"\":");
    }
}

impl Receiver<'_> for Members<'_> {
    #[inline]
    fn take_stored(&mut self, field: &Field, stored: &[u8]) -> bool {
        let start = self.out.len();
        let is_string = field.kind() != Kind::Int || field.json_string();
        self.name(field);
        if is_string {
            self.out.push(b'"');
        }
        if !field.write_plain(stored, self.out) {
            self.out.truncate(start);
            return false;
        }
        if is_string {
            self.out.push(b'"');
        }
        self.out.push(b',');
        true
    }

    fn take(&mut self, _: usize, field: &Field, value: Value<'_>) {
        self.name(field);
        let out = &mut *self.out;
        match &value {
            Value::Null => write_json(&(), out),
            Value::Text(text) => write_json(text, out),
            Value::Int(int) if !field.json_string() => write_json(int, out),
            Value::Float(float) if float.is_finite() => write_json(float, out),
            Value::Bool(flag) => write_json(flag, out),
            Value::Bytes(_) => write_json(&self.columns.text(&value), out),
            // The other spellings hold nothing that JSON escapes.
            _ => {
                out.push(b'"');
                self.columns.write_text(&value, out);
                out.push(b'"');
            }
        }
        out.push(b',');
    }
}
