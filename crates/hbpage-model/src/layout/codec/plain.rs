//! Stored bytes straight to text, for the usual values that no format quotes or escapes.
//!
//! Exports and the HTTP API pass every value through here first, which spares most of them
//! becoming a [`Value`](crate::Value).

use super::{Codec, Encoding, Form};
use crate::value::Decimal;

impl Codec {
    /// Appends the text of what [`Self::read`] gives, or else nothing, and says which.
    #[inline]
    pub fn write_plain(&self, stored: &[u8], out: &mut Vec<u8>) -> bool {
        if self.descending || self.reverse_chars || self.width.is_some_and(|w| w != stored.len()) {
            return false;
        }
        let bytes = self.unpadded(stored);
        let is_own_text = match &self.form {
            Form::Number(number) => return number.write_plain(bytes, self, out).is_some(),
            Form::Text => is_plain_text(bytes),
            Form::Decimal(Encoding::Text) => Decimal::is_plain(bytes),
            _ => false,
        };
        if is_own_text {
            out.extend_from_slice(bytes);
        }
        is_own_text
    }
}

/// Long text is tested in blocks of 16 bytes, which may overlap: a block takes a few vector instructions.
#[inline]
fn is_plain_text(bytes: &[u8]) -> bool {
    static IS_SPECIAL: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], b' ');
        while byte <= b'~' {
            table[byte as usize] = matches!(byte, b'"' | b',' | b';' | b'\\');
            byte += 1;
        }
        table
    };
    match (bytes, bytes.last_chunk()) {
        // Readers of CSV trim spaces, and spreadsheets run what begins with a sign.
        ([] | [b' ' | b'=' | b'+' | b'-' | b'@', ..] | [.., b' '], _) => false,
        (_, Some(last)) => bytes.as_chunks().0.iter().all(are_plain) && are_plain(last),
        _ => !bytes.iter().any(|&byte| IS_SPECIAL[usize::from(byte)]),
    }
}

/// Whether CSV, TSV and JSON all take these bytes as they are.
#[inline(always)]
fn are_plain(block: &[u8; 16]) -> bool {
    // Zero for a special byte. Comparisons would compile to far slower vector code.
    let margin = |byte: u8| {
        let marks = (byte ^ b'"')
            .min(byte ^ b',')
            .min(byte ^ b';')
            .min(byte ^ b'\\');
        let ends = byte
            .saturating_sub(b' ' - 1)
            .min((b'~' + 1).saturating_sub(byte));
        marks.min(ends)
    };
    !(block.iter()).fold(false, |found, &byte| found | (margin(byte) == 0))
}

#[test]
fn short_and_long_text_is_plain_unless_a_format_would_escape_it() {
    for (length, byte) in (2..40).flat_map(|length| (0..=255).map(move |byte| (length, byte))) {
        let is_plain = (b' '..=b'~').contains(&byte) && !b"\",;\\".contains(&byte);
        for place in 1..length - 1 {
            let mut text = vec![b'a'; length];
            text[place] = byte;
            assert_eq!(is_plain_text(&text), is_plain, "{text:?}");
        }
    }
}
