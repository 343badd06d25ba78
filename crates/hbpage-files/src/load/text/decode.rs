//! Turns an input's bytes into UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::{DecoderResult, Encoding, UTF_8};

/// Stands for bytes that the encoding cannot read. It is never valid in UTF-8, whereas the usual
/// U+FFFD may be the file's own.
const UNREADABLE: u8 = 0xFF;
/// So many signs of UTF-8 are no accident, and a long stream need not be read to its end.
const ENOUGH_SIGNS: usize = 256;

pub(super) struct Decoder {
    bytes: Box<dyn Read + Send>,
    /// `None` for UTF-8, which is checked record by record.
    transcoder: Option<encoding_rs::Decoder>,
    pub is_marked: bool,
    /// The bytes that spoke for UTF-8 in spite of `--encoding`. `None` once any spoke against it.
    signs_of_utf8: Option<usize>,
    ended: bool,
}

impl Decoder {
    /// A byte order mark overrides the `named` encoding, and is dropped.
    pub fn new(
        mut bytes: Box<dyn Read + Send>,
        named: Option<&'static Encoding>,
    ) -> io::Result<Self> {
        let mut start = Vec::new();
        (&mut bytes).take(3).read_to_end(&mut start)?;
        let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((named.unwrap_or(UTF_8), 0));
        Ok(Self {
            bytes: Box::new(Cursor::new(start.split_off(mark)).chain(bytes)),
            transcoder: (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling()),
            is_marked: mark > 0,
            signs_of_utf8: (mark == 0).then_some(0),
            ended: false,
        })
    }

    /// `None` for UTF-8.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.transcoder.as_ref().map(|it| it.encoding())
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether the input is UTF-8 that was given another name. Most encodings would read it
    /// without a fault, as other characters.
    pub fn is_misnamed_utf8(&self) -> bool {
        let enough = if self.ended { 1 } else { ENOUGH_SIGNS };
        self.signs_of_utf8.is_some_and(|signs| signs >= enough)
    }

    /// Appends the text of the next `wanted` bytes.
    pub fn read(&mut self, wanted: usize, text: &mut Vec<u8>) -> io::Result<()> {
        let (mut next, mut bytes) = ((&mut self.bytes).take(wanted as u64), Vec::new());
        let Some(transcoder) = &mut self.transcoder else {
            self.ended = next.read_to_end(text)? < wanted;
            return Ok(());
        };
        self.ended = next.read_to_end(&mut bytes)? < wanted;
        if let Some(signs) = self.signs_of_utf8 {
            let more = signs_of_utf8(&bytes, signs > 0, transcoder.encoding());
            self.signs_of_utf8 = more.map(|more| signs + more);
        }
        let (mut rest, mut block) = (&bytes[..], [0; 8 << 10]);
        loop {
            let (outcome, read, written) =
                transcoder.decode_to_utf8_without_replacement(rest, &mut block, self.ended);
            text.extend_from_slice(&block[..written]);
            rest = &rest[read..];
            match outcome {
                DecoderResult::InputEmpty => return Ok(()),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => text.push(UNREADABLE),
            }
        }
    }
}

/// How many of the bytes mean something else in UTF-8 than in `named`, if they can be UTF-8 at all.
fn signs_of_utf8(bytes: &[u8], may_continue: bool, named: &'static Encoding) -> Option<usize> {
    // Either end of a stretch may fall inside a character.
    let is_continuation = |byte: &&u8| may_continue && (0x80..0xC0).contains(*byte);
    let bytes = &bytes[bytes.iter().take(3).take_while(is_continuation).count()..];
    if std::str::from_utf8(bytes).is_err_and(|fault| fault.error_len().is_some()) {
        return None;
    }
    if super::is_utf16(named) {
        // There, a line end has a zero byte.
        return (!bytes.contains(&0)).then(|| memchr::memchr_iter(b'\n', bytes).count());
    }
    Some(bytes.iter().filter(|byte| !byte.is_ascii()).count())
}
