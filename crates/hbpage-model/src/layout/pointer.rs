//! Fields that are a member of their cell: of its JSON, or by a schema.

use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::Encoding as Charset;
use serde_json::value::RawValue;

use super::codec::{decode_text, encode_text};
use super::schema::Member;
use crate::json::{JsonString, Members};
use crate::value::{quote, quote_bytes};

/// A JSON pointer (RFC 6901), with the charset of the cell that it points into.
#[derive(Clone, Debug)]
pub(super) struct Pointer {
    text: String,
    pub steps: Vec<String>,
    charset: Option<&'static Charset>,
    /// `None` for JSON.
    pub schema: Option<Arc<dyn Member>>,
}

impl Pointer {
    /// `None` if `text` is not a pointer.
    pub fn parse(text: &str, charset: Option<&'static Charset>) -> Option<Self> {
        let mut parts = text.split('/');
        let mut escapes = text.split('~').skip(1);
        let is_pointer =
            parts.next() == Some("") && escapes.all(|rest| rest.starts_with(['0', '1']));
        is_pointer.then(|| Self {
            text: text.to_owned(),
            steps: parts
                .map(|step| step.replace("~1", "/").replace("~0", "~"))
                .collect(),
            charset,
            schema: None,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The member's text: a string's content, or anything else as it is written. `None` if the
    /// member is missing or null.
    pub fn member<'a>(&self, cell: &'a [u8]) -> Result<Option<Cow<'a, [u8]>>, String> {
        if let Some(schema) = &self.schema {
            let member = schema
                .read(cell)
                .map_err(|cause| format!("{} {cause}", quote_bytes(cell)));
            return Ok(member?.map(Cow::Owned));
        } else if cell.is_empty() {
            return Ok(None);
        }
        let json = decode_text(cell, self.charset)?;
        let found = match &json {
            Cow::Borrowed(json) => self.find(json),
            Cow::Owned(json) => self
                .find(json)
                .map(|member| member.map(|text| text.into_owned().into())),
        };
        // The parser's message has a position, which would make each misfit a cause of its own.
        let found = found.map_err(|_| format!("{} is not JSON", quote(&json)))?;
        Ok(found.map(|text| match text {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }))
    }

    /// A member's text in the cell's charset, in which the layout's null spellings are kept.
    pub fn stored<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        let stored = self
            .charset
            .and_then(|_| encode_text(str::from_utf8(text).ok()?, self.charset).ok());
        stored.unwrap_or(text.into())
    }

    fn find<'a>(&self, json: &'a str) -> serde_json::Result<Option<Cow<'a, str>>> {
        let mut text = serde_json::from_str::<&RawValue>(json)?.get();
        for step in &self.steps {
            match child(text, step)? {
                Some(value) => text = value.get(),
                None => return Ok(None),
            }
        }
        Ok(match text {
            "null" => None,
            _ if text.starts_with('"') => Some(serde_json::from_str::<JsonString<'_>>(text)?.0),
            _ => Some(text.into()),
        })
    }
}

/// Of members with one name the last counts, as in Jackson and JavaScript.
fn child<'a>(json: &'a str, step: &str) -> serde_json::Result<Option<&'a RawValue>> {
    Ok(match json.as_bytes().first() {
        Some(b'{') => {
            let Members(members) = serde_json::from_str(json)?;
            let found = members.iter().rfind(|(name, _)| name.0 == step);
            found.map(|(_, value)| *value)
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            // An index has no sign and no leading zero.
            let index = step.parse().ok().filter(|n: &usize| n.to_string() == step);
            index.and_then(|index| items.get(index).copied())
        }
        _ => None,
    })
}
