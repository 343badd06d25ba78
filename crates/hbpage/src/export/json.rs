//! Rows as lines of JSON: what serializing a [`Row`] gives, without its allocations.

use std::io;

use crate::{Columns, Row, Value};

pub(super) struct JsonLines {
    columns: Columns,
    members: Vec<Member>,
}

struct Member {
    /// All that comes before the value, such as `,"name":`.
    lead: Vec<u8>,
    json_string: bool,
}

impl JsonLines {
    pub fn new(columns: &Columns) -> Self {
        let members = columns.iter().enumerate().map(|(index, field)| {
            let opening = if index == 0 { '{' } else { ',' };
            Member {
                lead: format!("{opening}{}:", serde_json::Value::from(field.name())).into(),
                json_string: field.json_string(),
            }
        });
        Self {
            members: members.collect(),
            columns: columns.clone(),
        }
    }

    /// Appends the row's line, and returns why it is a misfit if it is one.
    pub fn row(&self, row: &Row, out: &mut Vec<u8>) -> io::Result<Option<String>> {
        let (start, mut failure) = (out.len(), None);
        let error = row.decode(|index, value| {
            if let Err(cause) = self.member(&self.members[index], &value, out) {
                failure = Some(cause);
            }
        });
        failure.map_or(Ok(()), Err)?;
        out.push(b'}');
        if error.is_some() {
            out.truncate(start);
            serde_json::to_writer(&mut *out, row)?;
        }
        out.push(b'\n');
        Ok(error)
    }

    fn member(
        &self,
        member: &Member,
        value: &Value<'_>,
        out: &mut Vec<u8>,
    ) -> serde_json::Result<()> {
        out.extend_from_slice(&member.lead);
        match value {
            Value::Null => serde_json::to_writer(out, &()),
            Value::Text(text) => serde_json::to_writer(out, text),
            Value::Int(int) if !member.json_string => serde_json::to_writer(out, int),
            Value::Float(float) if float.is_finite() => serde_json::to_writer(out, float),
            Value::Bool(flag) => serde_json::to_writer(out, flag),
            Value::Bytes(_) => serde_json::to_writer(out, &self.columns.text(value)),
            // The other spellings hold nothing that JSON escapes.
            _ => {
                out.push(b'"');
                self.columns.write_text(value, out);
                out.push(b'"');
                Ok(())
            }
        }
    }
}
