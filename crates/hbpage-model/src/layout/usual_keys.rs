//! A regex for keys that surely decode whole, and in one way only. A server can then show that a
//! stretch of rows has no other keys, without sending any.
//!
//! It need not match every valid key. Java and the `regex` crate read it alike.

use std::fmt::Write;

use jiff::Timestamp;
use regex::bytes::RegexBuilder;

use super::codec::{Form, Meaning, Notation, Number};
use super::{Extent, Field, FieldSource, KeyPart, Layout};
use crate::raw::KeyPattern;
use crate::value::{Kind, Value};

/// 1 January 2025. The times that are stored much like it are the usual ones.
const USUAL_TIME: Timestamp = Timestamp::constant(1_735_689_600, 0);

impl Layout {
    /// `None` if a field's valid bytes are too intricate for a regex. It is kept, since compiling it
    /// would add a fifth to the time of a page.
    pub(crate) fn usual_keys(&self) -> Option<&KeyPattern> {
        let compile = || {
            let mut regex = RegexBuilder::new(&self.usual_key_regex()?);
            let built = regex.unicode(false).dot_matches_new_line(true).build();
            built.ok().map(KeyPattern)
        };
        self.shape.usual_keys.get_or_init(compile).as_ref()
    }

    fn usual_key_regex(&self) -> Option<String> {
        // A longer value would need a delimiter that is not one of the key's literals.
        let (shape, mut barred) = (&self.shape.key, Vec::new());
        let can_be_ambiguous = (0..self.fields().len()).any(|field| self.can_be_ambiguous(field));
        for (position, part) in shape.parts().iter().enumerate() {
            if let KeyPart::Field {
                extent: Extent::Delimited,
                ..
            } = part
            {
                barred.extend(shape.literal_after(position).first());
            }
        }
        let mut regex = String::from(r"\A");
        for part in shape.parts() {
            match *part {
                KeyPart::Literal(ref bytes) => regex += &literal(bytes),
                KeyPart::Field { index, extent } => {
                    let is_open = can_be_ambiguous || extent == Extent::Delimited;
                    let barred = if is_open { &barred[..] } else { &[] };
                    regex += &self.fields()[index].usual_bytes(
                        extent,
                        barred,
                        shape.has_time_after_id(),
                    )?;
                }
            }
        }
        Some(regex + r"\z")
    }
}

impl Field {
    fn usual_bytes(&self, extent: Extent, barred: &[u8], follows_bare_id: bool) -> Option<String> {
        let codec = &self.codec;
        let any_of = |last: u8| {
            let times = match extent {
                Extent::Fixed(width) => format!("{{{width}}}"),
                _ => "*".into(),
            };
            Some(class(last, barred) + &times)
        };
        let is_plain = codec.pad.is_none() && !codec.reverse_chars;
        match &codec.form {
            // A key in a bucket's range has a valid prefix.
            _ if self.source == FieldSource::Prefix => any_of(0xFF),
            Form::Bytes => any_of(0xFF),
            Form::Text if codec.charset.is_none() && !codec.descending => any_of(0x7F),
            Form::Number(number) if is_plain => self.usual_number(number, barred, follows_bare_id),
            _ => None,
        }
    }

    fn usual_number(
        &self,
        number: &Number,
        barred: &[u8],
        follows_bare_id: bool,
    ) -> Option<String> {
        let is_digits = matches!(number.notation, Notation::Digits(_) | Notation::Pattern);
        let is_fixed_clock = self.kind() == Kind::Date || self.codec.zone.to_fixed_offset().is_ok();
        if is_digits && (self.codec.descending || barred.iter().any(u8::is_ascii_digit)) {
            return None;
        }
        let sample = match (&number.meaning, self.kind(), number.notation) {
            (_, Kind::Int, Notation::Digits(None)) if number.subtract_from.is_none() => {
                return Some("(?:0|[1-9][0-9]{0,17})".into());
            }
            (Meaning::Calendar(pattern), ..) if is_digits && is_fixed_clock => {
                let is_as_spelled =
                    number.subtract_from.is_none() && self.width() == Some(pattern.width());
                return pattern.usual_regex(barred).filter(|_| is_as_spelled);
            }
            (_, _, Notation::Digits(None) | Notation::PhoenixTime { .. }) => return None,
            (Meaning::Int, ..) => Value::Int(0),
            (Meaning::Count(_), Kind::Timestamp, _) => Value::Timestamp(USUAL_TIME),
            _ => return None,
        };
        // Numbers between two valid ones are valid, so take the shortest start whose least and
        // greatest continuations are. A binary time keeps its first byte, which holds its sign.
        let stored = self.codec.write(&sample).ok()?;
        let (ends, rest) = match is_digits {
            true => (*b"09", "[0-9]".into()),
            false => ([0, 0xFF], class(0xFF, barred)),
        };
        let times = self.plausible_times().filter(|_| follows_bare_id);
        let is_valid = |length: usize, end: u8| {
            let mut bytes = stored[..length].to_vec();
            bytes.resize(stored.len(), end);
            self.read(&bytes).is_ok() && times.as_ref().is_none_or(|times| times.contains(&bytes))
        };
        let least = usize::from(!is_digits && self.kind().is_time());
        let length =
            (least..stored.len()).find(|length| ends.iter().all(|end| is_valid(*length, *end)))?;
        let start = &stored[..length];
        (!start.iter().any(|byte| barred.contains(byte)))
            .then(|| format!("{}{rest}{{{}}}", literal(start), stored.len() - length))
    }
}

pub(super) fn literal(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut regex, byte| {
        let _ = write!(regex, r"\x{byte:02X}");
        regex
    })
}

/// Any byte up to `last`, but those that are `barred`.
fn class(last: u8, barred: &[u8]) -> String {
    match (last, barred) {
        (0xFF, []) => ".".into(),
        (0xFF, _) => format!("[^{}]", literal(barred)),
        _ => format!(r"[^{}{}-\xFF]", literal(barred), literal(&[last + 1])),
    }
}
