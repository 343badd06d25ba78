//! Cuts encoded rows into pieces, each of which is compressed and written as one.

use std::io;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hbpage_model::raw::StoredRow;
use hbpage_model::{Row, escape_bytes};

use super::Report;
use super::encoder::{Body, Encoded, Encoder, Output, Sink};

/// How often slow rows are written out, and how often a checkpoint is saved.
pub(super) const CUT_INTERVAL: Duration = Duration::from_millis(250);

/// A piece ends with the row that reaches either limit.
#[derive(Clone, Copy)]
pub(crate) struct PieceSize {
    pub rows: usize,
    pub bytes: usize,
    /// Whether slow rows may end it early. Where the output shows its pieces they may not, so
    /// that a resumed export equals an unbroken one.
    pub may_end_early: bool,
}

/// Consecutive rows of an export.
#[derive(Default)]
pub(crate) struct Piece {
    /// The batches that hold them, each with the indexes of its rows.
    pub parts: Vec<(Arc<Body>, Range<usize>)>,
    pub rows: usize,
    /// Their size before compression.
    pub size: usize,
    pub is_first: bool,
    pub is_last: bool,
    pub last_row: Option<StoredRow>,
    /// The first misfit among them, and its error.
    pub misfit: Option<(Row, String)>,
    /// The export's counts at the end of this piece.
    pub totals: Report,
    pub bytes: Vec<u8>,
    /// Describes `bytes`, as if they came first in the file.
    #[cfg(feature = "parquet")]
    pub row_group: Option<parquet::file::metadata::RowGroupMetaData>,
}

pub(super) struct Cutter {
    limit: PieceSize,
    piece: Piece,
    started: Instant,
}

impl Cutter {
    /// Goes on after the rows that `totals` counts.
    pub fn new(limit: PieceSize, totals: Report) -> Self {
        let piece = Piece {
            is_first: totals.bytes == 0,
            totals,
            ..Piece::default()
        };
        Self {
            limit,
            piece,
            started: Instant::now(),
        }
    }

    /// Counts the rows that it has been given, also those of the piece that it holds.
    pub fn totals(&self) -> &Report {
        &self.piece.totals
    }

    /// Gives the pieces that these rows complete.
    pub fn push(&mut self, mut encoded: Encoded) -> Vec<Piece> {
        let (body, count) = (Arc::new(mem::take(&mut encoded.body)), encoded.rows.len());
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < count {
            let (piece, limit) = (&mut self.piece, self.limit);
            let full_at = body.offsets[start] + limit.bytes - piece.size;
            let end = (body.offsets.partition_point(|&offset| offset < full_at))
                .min(start + (count - start).min(limit.rows - piece.rows));
            piece.rows += end - start;
            piece.size += body.offsets[end] - body.offsets[start];
            piece.totals.rows += (end - start) as u64;
            for (index, error) in body.misfits_in(start..end) {
                piece.totals.misfits += 1;
                let first = || (encoded.row(*index), error.clone());
                let (row, error) = piece.misfit.get_or_insert_with(first);
                let describe = || format!("{}: {error}", escape_bytes(row.key()));
                piece.totals.first_misfit.get_or_insert_with(describe);
            }
            piece.parts.push((body.clone(), start..end));
            let is_due = limit.may_end_early && self.started.elapsed() >= CUT_INTERVAL;
            if is_due || piece.rows >= limit.rows || piece.size >= limit.bytes {
                piece.last_row = Some(encoded.rows[end - 1].clone());
                pieces.push(self.cut());
            }
            start = end;
        }
        pieces
    }

    /// The last piece, which may hold no rows.
    pub fn finish(mut self) -> Piece {
        self.piece.is_last = true;
        self.piece
    }

    fn cut(&mut self) -> Piece {
        self.started = Instant::now();
        let next = Piece {
            totals: self.piece.totals.clone(),
            ..Piece::default()
        };
        mem::replace(&mut self.piece, next)
    }
}

impl Body {
    pub fn misfits_in(&self, rows: Range<usize>) -> &[(usize, String)] {
        let before = |row| self.misfits.partition_point(|(index, _)| *index < row);
        &self.misfits[before(rows.start)..before(rows.end)]
    }
}

/// Takes one output through all the steps on the caller's thread.
pub(crate) struct FileEncoder {
    encoder: Arc<dyn Encoder>,
    cutter: Cutter,
    sink: Box<dyn Sink>,
}

impl FileEncoder {
    pub fn new(encoder: Arc<dyn Encoder>) -> Self {
        Self {
            cutter: Cutter::new(encoder.piece_size(), Report::default()),
            sink: encoder.sink(),
            encoder,
        }
    }

    pub fn push(&mut self, rows: Vec<StoredRow>, out: &mut dyn Output) -> io::Result<()> {
        for mut piece in self.cutter.push(self.encoder.encode(rows)?) {
            self.encoder.pack(&mut piece)?;
            self.sink.write(&piece, out)?;
        }
        Ok(())
    }

    /// Gives the counts of rows and misfits.
    pub fn finish(mut self, out: &mut dyn Output) -> io::Result<Report> {
        let mut piece = self.cutter.finish();
        self.encoder.pack(&mut piece)?;
        self.sink.write(&piece, out)?;
        self.sink.finish(out)?;
        Ok(piece.totals)
    }
}
