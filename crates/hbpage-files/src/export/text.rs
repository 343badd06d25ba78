//! The text formats: lines, gathered into frames.

use std::io::{self, BufReader};

use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Result};

use super::compress;
use super::delimited::Delimited;
use super::encoder::{Encoded, Encoder, Encoding, Output, Sink};
use super::piece::{Piece, PieceSize};
use super::{Compression, Format};

/// Small enough to stay in the processor's cache.
const PLAIN_FRAME: usize = 256 << 10;
/// Large enough that starting each frame afresh costs little compression. A change to it
/// changes the bytes of a resumed export.
const COMPRESSED_FRAME: usize = 1 << 20;

/// A sound row's line is encoded and measured without the misfit columns. So the frames hold the
/// same rows whether those columns are there from the start or are added later.
#[derive(Clone)]
pub(super) struct TextEncoder {
    columns: Columns,
    /// `None` for JSON Lines.
    delimited: Option<Delimited>,
    compression: Compression,
    misfit_columns: bool,
}

impl TextEncoder {
    pub fn new(encoding: Encoding, columns: &Columns) -> Result<Self> {
        #[cfg(not(feature = "compression"))]
        if encoding.compression != Compression::None {
            return Err(super::encoder::missing_feature("compression"));
        }
        let is_delimited = encoding.format != Format::JsonLines;
        Ok(Self {
            columns: columns.clone(),
            delimited: is_delimited.then(|| Delimited::new(encoding, columns)),
            compression: encoding.compression,
            misfit_columns: encoding.misfit_columns,
        })
    }

    /// Whether the piece's lines have the misfit columns.
    fn is_wide(&self, piece: &Piece) -> bool {
        self.delimited.is_some() && (self.misfit_columns || piece.totals.misfits > 0)
    }

    /// Writes the lines so far again with the misfit columns. Returns false for a stream, whose
    /// header has left.
    fn widen(&self, out: &mut dyn Output) -> io::Result<bool> {
        let (Some(delimited), Some(written)) = (&self.delimited, out.take_back()?) else {
            return Ok(false);
        };
        let written = compress::read_frames(self.compression, written)?;
        let mut earlier = BufReader::with_capacity(PLAIN_FRAME, written);
        let (mut line, mut text) = (Vec::new(), Vec::new());
        let _old_header = delimited.read_line(&mut earlier, &mut line)?;
        delimited.header(true, &mut text);
        loop {
            let mut size = 0;
            while size < self.piece_size().bytes && delimited.read_line(&mut earlier, &mut line)? {
                size += line.len();
                delimited.widen(&line, &mut text);
            }
            if text.is_empty() {
                return Ok(true);
            }
            out.write_all(&compress::frame(self.compression, text.split_off(0))?)?;
        }
    }
}

impl Encoder for TextEncoder {
    fn encode(&self, rows: Vec<StoredRow>) -> io::Result<Encoded> {
        let mut text = Vec::with_capacity(rows.iter().map(StoredRow::size).sum::<usize>() / 2);
        let mut encoded = Encoded::new(rows, &self.columns, |row| {
            let start = text.len();
            let error = match &self.delimited {
                Some(delimited) => delimited.row(row, &mut text),
                None => row.write_json(&mut text),
            };
            text.push(b'\n');
            Ok((text.len() - start, error))
        })?;
        encoded.body.text = text;
        Ok(encoded)
    }

    fn piece_size(&self) -> PieceSize {
        let is_plain = self.compression == Compression::None;
        PieceSize {
            rows: usize::MAX,
            bytes: [COMPRESSED_FRAME, PLAIN_FRAME][usize::from(is_plain)],
            may_end_early: is_plain,
        }
    }

    fn pack(&self, piece: &mut Piece) -> io::Result<()> {
        let (mut text, is_wide) = (Vec::new(), self.is_wide(piece));
        match &self.delimited {
            Some(delimited) if piece.is_first => delimited.header(is_wide, &mut text),
            // Only a compressed file with no rows needs an empty frame.
            _ if piece.rows == 0 && !piece.is_first => return Ok(()),
            _ => {}
        }
        text.reserve(piece.size + 2 * piece.rows);
        for (body, rows) in piece.parts.drain(..) {
            let lines = |from, to| &body.text[body.offsets[from]..body.offsets[to]];
            let Some(delimited) = self.delimited.as_ref().filter(|_| is_wide) else {
                text.extend_from_slice(lines(rows.start, rows.end));
                continue;
            };
            for row in rows {
                match body.misfits_in(row..row + 1) {
                    [] => delimited.widen(lines(row, row + 1), &mut text),
                    _ => text.extend_from_slice(lines(row, row + 1)),
                }
            }
        }
        piece.bytes = compress::frame(self.compression, text)?;
        Ok(())
    }

    fn sink(&self) -> Box<dyn Sink> {
        Box::new(TextSink {
            encoder: self.clone(),
            is_wide: false,
        })
    }
}

struct TextSink {
    encoder: TextEncoder,
    /// Whether the header that was written names the misfit columns.
    is_wide: bool,
}

impl Sink for TextSink {
    fn write(&mut self, piece: &Piece, out: &mut dyn Output) -> io::Result<()> {
        let was_wide = std::mem::replace(&mut self.is_wide, self.encoder.is_wide(piece));
        if let Some((row, error)) = &piece.misfit
            && (self.is_wide && !was_wide && !piece.is_first)
            && !self.encoder.widen(out)?
        {
            return Err(io::Error::other(row.refuse_as_misfit(error)));
        }
        out.write_all(&piece.bytes)
    }

    fn state(&self) -> io::Result<Vec<u8>> {
        Ok(vec![self.is_wide.into()])
    }

    fn restore(&mut self, state: &[u8], _written: u64) -> io::Result<()> {
        self.is_wide = state == [1];
        Ok(())
    }
}
