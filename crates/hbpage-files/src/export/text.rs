//! The sink of the text formats: lines, gathered into frames.

use std::io::{self, BufReader, Read};
use std::mem;

use hbpage_model::{Columns, Result, Row};

use super::Format;
use super::compress::Codec;
use super::delimited::Delimited;
use super::sink::{Encoding, Output, Sink};

/// Small enough to stay in the processor's cache.
const PLAIN_FRAME: usize = 256 << 10;
/// Large enough that starting each frame afresh costs little compression. A change to it
/// changes the bytes of a resumed export.
const COMPRESSED_FRAME: usize = 1 << 20;

pub(super) struct TextSink {
    lines: Lines,
    frames: Frames,
}

enum Lines {
    Delimited(Delimited),
    Json,
}

impl TextSink {
    pub fn new(encoding: Encoding, columns: &Columns) -> Result<Self> {
        let mut frames = Frames {
            codec: Codec::new(encoding.compression)?,
            text: Vec::new(),
            started: false,
        };
        let lines = if encoding.format == Format::JsonLines {
            Lines::Json
        } else {
            let delimited = Delimited::new(encoding, columns);
            delimited.header(&mut frames.text);
            Lines::Delimited(delimited)
        };
        Ok(Self { lines, frames })
    }
}

impl Sink for TextSink {
    fn push(&mut self, row: &Row, out: &mut dyn Output) -> io::Result<Option<String>> {
        let text = &mut self.frames.text;
        let delimited = match &mut self.lines {
            Lines::Json => {
                let error = row.write_json(text);
                text.push(b'\n');
                return Ok(error);
            }
            Lines::Delimited(delimited) => delimited,
        };
        let start = text.len();
        let error = delimited.row(row, text);
        if let Some(error) = error.as_deref().filter(|_| !delimited.wide) {
            let line = text.split_off(start);
            if !widen(delimited, &mut self.frames, out)? {
                return Err(io::Error::other(row.refuse_as_misfit(error)));
            }
            self.frames.text.extend(line);
        }
        Ok(error)
    }

    fn cut(&mut self, due: bool, out: &mut dyn Output) -> io::Result<bool> {
        self.frames.cut(due, out)
    }

    fn finish(&mut self, out: &mut dyn Output) -> io::Result<()> {
        // An empty compressed file still needs a frame.
        if self.frames.started && self.frames.text.is_empty() {
            return Ok(());
        }
        self.frames.write(out)
    }

    fn state(&self) -> io::Result<Vec<u8>> {
        let wide = matches!(&self.lines, Lines::Delimited(delimited) if delimited.wide);
        Ok(vec![wide.into()])
    }

    fn restore(&mut self, state: &[u8], _written: u64) -> io::Result<()> {
        self.frames.text.clear();
        self.frames.started = true;
        if let Lines::Delimited(delimited) = &mut self.lines {
            delimited.wide = state == [1];
        }
        Ok(())
    }
}

/// Writes the lines so far again with the misfit columns, to give the bytes of an export that
/// had them from the start. Returns false for a stream whose header has left.
fn widen(lines: &mut Delimited, frames: &mut Frames, out: &mut dyn Output) -> io::Result<bool> {
    let written: Box<dyn Read> = if frames.started {
        match out.take_back()? {
            Some(written) => frames.codec.read_frames(written)?,
            None => return Ok(false),
        }
    } else {
        Box::new(io::empty())
    };
    let held = io::Cursor::new(mem::take(&mut frames.text));
    let mut earlier = BufReader::with_capacity(PLAIN_FRAME, written.chain(held));
    let old_header = &mut Vec::new();
    lines.copy_line(&mut earlier, old_header)?;
    lines.wide = true;
    lines.header(&mut frames.text);
    while lines.copy_line(&mut earlier, &mut frames.text)? {
        frames.cut(false, out)?;
    }
    Ok(true)
}

struct Frames {
    codec: Codec,
    /// The lines of the next frame.
    text: Vec<u8>,
    /// Whether the output holds a frame.
    started: bool,
}

impl Frames {
    fn cut(&mut self, due: bool, out: &mut dyn Output) -> io::Result<bool> {
        let full = if self.codec.is_plain() {
            due || self.text.len() >= PLAIN_FRAME
        } else {
            self.text.len() >= COMPRESSED_FRAME
        };
        if full {
            self.write(out)?;
        }
        Ok(full)
    }

    fn write(&mut self, out: &mut dyn Output) -> io::Result<()> {
        self.codec.write_frame(&self.text, out)?;
        self.text.clear();
        self.started = true;
        Ok(())
    }
}
