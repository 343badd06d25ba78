//! JSON Lines: one object a line.

use hbpage_engine::write::names::Slot;
use hbpage_engine::write::{Extras, Names, encode_object};
use hbpage_model::Result;
use hbpage_model::json::Members;

use super::ahead::each_record;
use super::oddities::{RoundedIds, with_warnings};
use super::records::Record;
use super::text::{Text, fault_at};

/// Whether the text starts as JSON objects do, alone or in an array.
pub(super) fn opens(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), _) | (Some(b'['), Some(b'{' | b']'))
    )
}

/// Hands each record to `take`, and gives the warnings about the file as a whole.
pub(super) fn read(
    text: &mut Text,
    names: &Names<'_>,
    extras: &Extras,
    mut take: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let (mut first, mut rounded) = (true, RoundedIds::default());
    let (name, ahead) = (text.name().to_owned(), names.out_of_turn());
    let encode = |object: &str, _: &[_]| encode_object(object, &ahead, extras).ok();
    each_record(text, None, encode, |raw, _, encoded| {
        let (line, content) = (raw.line, raw.bytes.trim_ascii());
        if content.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut first) && (content == b"{" || content.starts_with(b"[")) {
            let fault = "this is a JSON document, and JSON Lines has one whole object a line; \
                         convert an array with `jq -c '.[]'`, and objects with `jq -c .`";
            return Err(fault_at(&name, line, fault));
        }
        let object = raw.text();
        if let Ok(object) = object
            && RoundedIds::may_be_in(object)
            && let Ok(Members(members)) = serde_json::from_str(object)
        {
            let values = members.iter().filter_map(|(name, json)| {
                let Slot::Field(index) = names.slot(&name.0) else {
                    return None;
                };
                Some((&names.layout.fields()[index], json.get().trim_matches('"')))
            });
            rounded.look_at(line, values);
        }
        let parsed = encoded.map_or_else(|| encode_object(object?, names, extras), Ok);
        take(Record::new(&raw, parsed)).map_err(|error| with_warnings(error, rounded.warning()))
    })?;
    Ok(rounded.warning().into_iter().collect())
}
