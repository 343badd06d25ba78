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

/// Text is tested in blocks of 16 bytes, which may overlap: a block takes a few vector instructions.
#[inline]
fn is_plain_text(bytes: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> [u8; 16] {
        let mut block = [b'a'; 16];
        block[..N].copy_from_slice(&bytes[..N]);
        block[8..8 + N].copy_from_slice(&bytes[bytes.len() - N..]);
        block
    }
    match (bytes, bytes.last_chunk()) {
        // Readers of CSV trim spaces, and spreadsheets run what begins with a sign.
        ([] | [b' ' | b'=' | b'+' | b'-' | b'@', ..] | [.., b' '], _) => false,
        (_, Some(last)) => bytes.as_chunks().0.iter().all(are_plain) && are_plain(last),
        _ => are_plain(&match bytes.len() {
            8.. => ends::<8>(bytes),
            4.. => ends::<4>(bytes),
            2.. => ends::<2>(bytes),
            _ => ends::<1>(bytes),
        }),
    }
}

/// Whether CSV, TSV and JSON all take these bytes as they are.
#[inline(always)]
fn are_plain(block: &[u8; 16]) -> bool {
    let is_special = |byte: u8| {
        !(b' '..=b'~').contains(&byte)
            | (byte == b'"')
            | (byte == b',')
            | (byte == b';')
            | (byte == b'\\')
    };
    !(block.iter()).fold(false, |found, &byte| found | is_special(byte))
}
