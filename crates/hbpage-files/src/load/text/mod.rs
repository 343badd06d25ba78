//! Cuts decoded input into records, holding little more than one of them at a time.

mod decode;

use std::fmt::Display;

use encoding_rs::Encoding;
use hbpage_engine::write::MAX_RECORD;
use hbpage_model::{Error, ErrorKind, Result};

use self::decode::Decoder;
use super::{Input, Options};

const READ_AHEAD: usize = 128 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The byte order completes it.
const UNMARKED_UTF16: &str = "the text has zero bytes, as UTF-16 with no byte order mark does; \
    name its encoding, as in <option:encoding> utf-16";

pub(super) const NOTHING_WRITTEN: &str = "nothing was written; if the encoding is right and only \
    some lines are damaged, give both <option:encoding> and <option:skip_bad>";

/// The input as UTF-8, and the place reached in it.
pub(super) struct Text {
    name: String,
    decoder: Decoder,
    buffer: Vec<u8>,
    start: usize,
    after_cr: bool,
    line: u64,
}

/// One record's text, without its line end.
pub(super) struct RawRecord<'a> {
    /// The line on which it starts, counted from 1.
    pub line: u64,
    pub bytes: &'a [u8],
    pub encoding: Option<&'static Encoding>,
}

impl Text {
    pub fn open(input: Input, options: &Options) -> Result<Self> {
        let encoding = encoding(options)?;
        let name = input.name().to_owned();
        let decoder = Decoder::new(input.unpack(options.progress.clone())?, encoding);
        let mut text = Self {
            decoder: decoder.map_err(|cause| Error::io(format_args!("read {name}"), cause))?,
            name,
            buffer: Vec::new(),
            start: 0,
            after_cr: false,
            line: 1,
        };
        text.fill()?;
        let fault = match text.stray_zero(options) {
            None => return Ok(text),
            Some(_) if text.decoder.encoding().is_some_and(is_utf16) => {
                "the text has zero characters, as UTF-32 does; save it as UTF-8".into()
            }
            Some(at) => format!("{UNMARKED_UTF16}{}", ["be", "le"][at % 2]),
        };
        Err(fault_at(&text.name, 1, fault))
    }

    /// The place of a zero byte that shows the text to be in a wider encoding.
    fn stray_zero(&self, options: &Options) -> Option<usize> {
        let zero = memchr::memchr(0, &self.buffer)?;
        let alternates = matches!(
            self.buffer[..],
            [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..]
        );
        // With no header, nothing else would show that the first line is misread.
        let is_guessed =
            options.columns.is_some() && options.encoding.is_none() && !self.decoder.is_marked;
        let is_in_first_line = !self.buffer[..zero.saturating_sub(1)].contains(&b'\n');
        ((alternates || (is_guessed && is_in_first_line)) && options.delimiter != Some('\0'))
            .then_some(zero)
    }

    pub fn is_marked_as_utf8(&self) -> bool {
        self.decoder.is_marked && self.decoder.encoding().is_none()
    }

    /// `None` for UTF-8.
    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.decoder.encoding()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first stretch of the input that has not been taken.
    pub fn opening(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Whether the input has nothing but white space, and no record has been taken.
    pub fn is_blank(&self) -> bool {
        self.line == 1 && self.decoder.has_ended() && self.buffer.trim_ascii().is_empty()
    }

    /// Reads to the end, and fails at the first line that is not valid in the encoding.
    pub fn check_encoding(mut self) -> Result<()> {
        while let Some(raw) = self.next_line()? {
            if let (line, Err(fault)) = (raw.line, raw.text()) {
                return Err(fault_at(&self.name, line, fault).followed_by(NOTHING_WRITTEN));
            }
        }
        Ok(())
    }

    pub fn next_line(&mut self) -> Result<Option<RawRecord<'_>>> {
        self.next(|bytes| memchr::memchr2(b'\n', b'\r', bytes))
    }

    /// The next record. `find_end` gives the place of the CR or LF that ends it, if that is among the bytes.
    pub fn next(
        &mut self,
        mut find_end: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Result<Option<RawRecord<'_>>> {
        let length = loop {
            if self.after_cr && self.start < self.buffer.len() {
                self.start += usize::from(self.buffer[self.start] == b'\n');
                self.after_cr = false;
            }
            // Each of several joined files may start with one.
            if self.buffer[self.start..].starts_with(BYTE_ORDER_MARK) {
                self.start += BYTE_ORDER_MARK.len();
            }
            let rest = &self.buffer[self.start..];
            let end = find_end(rest);
            if end.unwrap_or(rest.len()) > MAX_RECORD {
                let fault = "the record is longer than the limit of 16 MiB; \
                             look for a quote that is never closed, or missing line ends";
                return Err(fault_at(&self.name, self.line, fault));
            }
            match end {
                Some(end) => break end,
                None if !self.decoder.has_ended() => self.fill()?,
                None if rest.is_empty() => return Ok(None),
                None => break rest.len(),
            }
        };
        let (bytes, after) = self.buffer[self.start..].split_at(length);
        self.after_cr = after.first() == Some(&b'\r');
        self.start += length + after.len().min(1);
        let line = self.line;
        self.line += 1 + memchr::memchr_iter(b'\n', bytes).count() as u64;
        Ok(Some(RawRecord {
            line,
            bytes,
            encoding: self.decoder.encoding(),
        }))
    }

    /// At least doubles an unfinished record, so that searching it again stays linear.
    fn fill(&mut self) -> Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        let held = self.buffer.len();
        let wanted = held.min(MAX_RECORD.saturating_sub(held)).max(READ_AHEAD);
        self.buffer.reserve_exact(wanted);
        (self.decoder.read(wanted, &mut self.buffer))
            .map_err(|cause| Error::io(format_args!("read {}", self.name), cause))?;
        match self.decoder.encoding() {
            Some(named) if self.decoder.is_misnamed_utf8() => Err(Error::new(
                ErrorKind::Record,
                format!(
                    "{} is valid UTF-8, which {named} would garble; leave out <option:encoding>, or if it \
                     really is {named}, convert it with `iconv -f {named} -t UTF-8`",
                    self.name,
                    named = named.name(),
                ),
            )),
            _ => Ok(()),
        }
    }
}

impl<'a> RawRecord<'a> {
    /// The likely cause, if a line that cannot be read has zero bytes.
    pub fn unmarked_utf16(&self) -> Option<String> {
        (self.bytes.contains(&0)).then(|| {
            format!("{UNMARKED_UTF16}le or utf-16be; if it is a packed or binary file, unpack it or save it as CSV")
        })
    }

    pub fn text(&self) -> Result<&'a str, String> {
        std::str::from_utf8(self.bytes).map_err(|_| match self.encoding {
            Some(encoding) => format!(
                "the text is not valid {}; the file is damaged, or needs another <option:encoding>",
                encoding.name()
            ),
            None => self.unmarked_utf16().unwrap_or_else(|| {
                "the text is not UTF-8; name its encoding, \
                 as in <option:encoding> gbk or <option:encoding> windows-1252"
                    .into()
            }),
        })
    }
}

fn is_utf16(encoding: &'static Encoding) -> bool {
    [encoding_rs::UTF_16LE, encoding_rs::UTF_16BE].contains(&encoding)
}

/// The encoding that the options name, unless that is UTF-8.
pub(super) fn encoding(options: &Options) -> Result<Option<&'static Encoding>> {
    let Some(label) = &options.encoding else {
        return Ok(None);
    };
    let encoding = hbpage_model::charset::by_name(label).ok_or_else(|| {
        Error::request(format!(
            "unknown encoding `{label}`; use a name such as utf-8, gbk, big5, shift_jis, \
             euc-kr, windows-1252 or utf-16le"
        ))
    })?;
    Ok((encoding != encoding_rs::UTF_8).then_some(encoding))
}

pub(super) fn fault_at(name: &str, line: u64, fault: impl Display) -> Error {
    Error::new(ErrorKind::Record, format!("{name}, line {line}: {fault}"))
}
