//! Reads one level of a JSON object, and leaves its values as text, so that no number is rounded.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

/// An object's members in order, repeated names included.
#[derive(Deserialize)]
pub struct Members<'a>(
    #[serde(borrow, with = "tuple_vec_map")] pub Vec<(JsonString<'a>, &'a RawValue)>,
);

/// A string, borrowed unless it holds an escape.
#[derive(Deserialize)]
pub struct JsonString<'a>(#[serde(borrow)] pub Cow<'a, str>);
