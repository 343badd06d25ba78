//! Runs an export. Rows are read, encoded and compressed side by side, and a thread writes them.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use hbpage_engine::scan::CursorMaker;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, Progress, Result};
use tokio::sync::mpsc;

use super::encoder::{self, Encoder, Encoding, Output, Sink, explain};
use super::piece::{Cutter, Piece, PieceSize};
use super::report::LiveReport;
use super::{Options, Report};
use crate::cores::{self, cancelled, on_thread, side_by_side};

/// What the pieces that are being compressed may hold between them.
const PACKING_BYTES: usize = 64 << 20;

/// A file or a stream.
pub(crate) trait Destination: Output + 'static {
    fn name(&self) -> String;

    fn written(&self) -> u64;

    /// Learns that what was written holds exactly the rows before `cursor`.
    fn cut(&mut self, _cursor: String, _report: &Report, _sink: &dyn Sink) -> io::Result<()> {
        Ok(())
    }

    /// Learns that what was written is the whole export.
    fn complete(&mut self, report: &Report) -> io::Result<()>;

    /// Learns that the export has failed or was cancelled, and may add to the error.
    fn abandon(&mut self, error: Error) -> Error {
        error
    }
}

/// An export that has not started yet.
pub(crate) struct Export {
    pub batches: BoxStream<'static, Result<Vec<StoredRow>>>,
    /// `None` for rows that cannot be resumed.
    pub cursor_maker: Option<CursorMaker>,
    /// The progress of the reads behind rows that have no cursors.
    pub other_reads: Progress,
    pub(super) columns: Columns,
    pub encoding: Encoding,
    encoder: Arc<dyn Encoder>,
    pub(super) sink: Box<dyn Sink>,
    pub(super) live: LiveReport,
}

impl Export {
    pub fn new(
        batches: BoxStream<'static, Result<Vec<StoredRow>>>,
        columns: &Columns,
        encoding: Encoding,
        options: &Options,
    ) -> Result<Self> {
        let encoder = encoder::encoder(encoding, columns)?;
        Ok(Self {
            batches,
            cursor_maker: None,
            other_reads: Progress::default(),
            columns: columns.clone(),
            encoding,
            sink: encoder.sink(),
            encoder,
            live: LiveReport::new(options.progress.clone().unwrap_or_default()),
        })
    }

    /// Tells whether a row was withheld.
    pub(super) fn reads(&self) -> Progress {
        (self
            .cursor_maker
            .as_ref()
            .map_or(&self.other_reads, CursorMaker::progress))
        .clone()
    }

    /// Exports the rows, after those that `report` counts. Dropping the future stops it.
    pub async fn run(self, out: impl Destination, report: Report) -> Result<Report> {
        let (name, live, reads) = (out.name(), self.live.clone(), self.reads());
        live.update(|shown| shown.clone_from(&report));
        let mut pieces = pin!(pieces(self.batches, self.encoder, &report, name, live));
        let writer = Writer {
            sink: self.sink,
            out,
            cursor_maker: self.cursor_maker,
            reads,
            started: Instant::now() - report.elapsed,
            live: self.live,
        };
        let (packed, inbox) = mpsc::channel(1);
        let writing = on_thread(move || writer.run(inbox));
        let feed = async {
            while let Some(piece) = pieces.next().await
                && packed.send(piece).await.is_ok()
            {}
        };
        // The writer hangs up when it fails, and then there is no need to wait for more rows.
        tokio::select! {
            () = feed => {}
            () = packed.closed() => {}
        }
        writing.await
    }
}

/// The packed pieces of the output `name`. They end with the last piece or with an error.
fn pieces(
    batches: BoxStream<'static, Result<Vec<StoredRow>>>,
    encoder: Arc<dyn Encoder>,
    report: &Report,
    name: String,
    live: LiveReport,
) -> impl Stream<Item = Result<Piece>> + use<> {
    let (packer, size) = (encoder.clone(), encoder.piece_size());
    let failed = move |cause| explain(&name, cause);
    let failed_to_pack = failed.clone();
    let encode = move |rows| encoder.encode(rows).map_err(failed);
    let encoded = side_by_side(batches, cores::jobs(), encode).boxed();
    let start = Some((encoded, Cutter::new(size, report.clone()), live));
    let cut = stream::try_unfold(start, async |state| {
        let Some((mut encoded, mut cutter, live)) = state else {
            return Result::<_>::Ok(None);
        };
        let Some(batch) = encoded.try_next().await? else {
            return Ok(Some((vec![cutter.finish()], None)));
        };
        let pieces = cutter.push(batch);
        live.update(|shown| shown.count_as(cutter.totals()));
        Ok(Some((pieces, Some((encoded, cutter, live)))))
    });
    let cut = (cut.map_ok(|pieces| stream::iter(pieces).map(Ok))).try_flatten();
    side_by_side(cut, packing_jobs(size), move |mut piece| {
        packer.pack(&mut piece).map_err(failed_to_pack)?;
        Ok(piece)
    })
}

pub(super) fn packing_jobs(size: PieceSize) -> usize {
    cores::jobs().min(PACKING_BYTES / size.bytes)
}

struct Writer<D> {
    sink: Box<dyn Sink>,
    out: D,
    cursor_maker: Option<CursorMaker>,
    reads: Progress,
    live: LiveReport,
    started: Instant,
}

impl<D: Destination> Writer<D> {
    fn run(mut self, mut inbox: mpsc::Receiver<Result<Piece>>) -> Result<Report> {
        loop {
            let piece = inbox.blocking_recv().unwrap_or_else(|| Err(cancelled()));
            let failed = |out: &D, cause| explain(out.name(), cause);
            match piece.and_then(|it| self.write(it).map_err(|cause| failed(&self.out, cause))) {
                Ok(None) => {}
                Ok(Some(report)) => return Ok(report),
                Err(error) => return Err(self.out.abandon(error)),
            }
        }
    }

    /// Gives the report after the last piece.
    fn write(&mut self, mut piece: Piece) -> io::Result<Option<Report>> {
        piece.totals.withheld |= self.reads.withheld();
        // Told before these rows leave, since a response's head goes with the first of them.
        (self.live).update(|shown| shown.withheld = piece.totals.withheld);
        self.sink.write(&piece, &mut self.out)?;
        if piece.is_last {
            self.sink.finish(&mut self.out)?;
            self.out.complete(&piece.totals)?;
        } else if let (Some(cursor_maker), Some(row)) = (&self.cursor_maker, &piece.last_row)
            && !piece.bytes.is_empty()
        {
            (self.out).cut(cursor_maker.after(row), &piece.totals, &*self.sink)?;
        }
        let (bytes, elapsed) = (self.out.written(), self.started.elapsed());
        (self.live).update(|shown| (shown.bytes, shown.elapsed) = (bytes, elapsed));
        Ok(piece.is_last.then_some(Report {
            bytes,
            elapsed,
            ..piece.totals
        }))
    }
}
