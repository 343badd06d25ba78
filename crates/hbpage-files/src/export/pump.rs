//! Moves rows from the store to a sink. Reading goes on while a thread encodes and writes.

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{io, thread};

use hbpage_engine::scan::{Bookmarks, Rows};
use hbpage_model::rate::RateLimit;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Columns, Error, ErrorKind, Result, Row, escape_bytes};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinError;

use super::estimate::Estimator;
use super::sink::{self, Output, Sink};
use super::{Meter, Summary};

/// How often slow rows are written out, and how often a checkpoint is saved.
pub(super) const CUT_INTERVAL: Duration = Duration::from_millis(250);

/// A file or a stream.
pub(super) trait Destination: Output + 'static {
    fn name(&self) -> String;

    fn written(&self) -> u64;

    /// Learns that what was written holds exactly the rows before `cursor`.
    fn cut(&mut self, cursor: String, summary: &Summary, sink: &dyn Sink) -> io::Result<()>;

    /// Learns that what was written is the whole export.
    fn complete(&mut self, summary: &Summary) -> io::Result<()>;

    /// Learns that the export has failed or was cancelled, and may add to the error.
    fn abandon(&mut self, error: Error) -> Error;
}

/// An export that has not started yet.
pub(super) struct Pump {
    pub feeder: Feeder,
    pub sink: Box<dyn Sink>,
    pub meter: Meter,
}

impl Pump {
    /// Exports the rows, after those that `summary` counts. Dropping the future stops it.
    pub async fn run(self, out: impl Destination, summary: Summary) -> Result<Summary> {
        let writer = Writer {
            sink: self.sink,
            out,
            columns: self.feeder.rows.columns().clone(),
            bookmarks: self.feeder.rows.bookmarks(),
            started: Instant::now() - summary.elapsed,
            summary,
            meter: self.meter,
            cut_at: Instant::now(),
        };
        let (batches, inbox) = mpsc::channel(1);
        let writing = on_own_thread(move || writer.run(inbox))?;
        // The writer hangs up when it fails, and then there is no need to wait for more rows.
        tokio::select! {
            end = self.feeder.run(&batches) => {
                let _ = batches.send(end.map(|()| None)).await;
            }
            () = batches.closed() => {}
        }
        match writing.await {
            Ok(outcome) => outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)),
            Err(_) => Err(cancelled()),
        }
    }
}

/// A writer lives as long as its export. In the runtime's pool of blocking threads, enough of
/// them would leave no thread for the reads that they wait for.
fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<oneshot::Receiver<thread::Result<T>>> {
    let (sender, outcome) = oneshot::channel();
    let run = move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
    let started = thread::Builder::new()
        .name("hbpage-export".into())
        .spawn(run);
    started.map_err(|cause| Error::io("start a thread for the export", cause))?;
    Ok(outcome)
}

/// The result of a task, whose panic goes on in the caller.
pub(super) fn joined<T>(outcome: Result<Result<T>, JoinError>) -> Result<T> {
    match outcome.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => panic::resume_unwind(panic),
        Err(Err(_)) => Err(cancelled()),
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Io, "the export was cancelled")
}

/// The next rows, or `None` after the last.
type Message = Result<Option<Vec<StoredRow>>>;

pub(super) struct Feeder {
    pub rows: Rows,
    pub max_rate: Option<u64>,
    pub estimator: Option<Estimator>,
}

impl Feeder {
    async fn run(mut self, batches: &mpsc::Sender<Message>) -> Result<()> {
        let mut pace = self.max_rate.map(RateLimit::new);
        while let Some(batch) = self.rows.next_stored().await? {
            let Some(pace) = &mut pace else {
                self.send(batch, batches).await?;
                continue;
            };
            let mut rest = batch.into_iter();
            while rest.len() > 0 {
                let step: Vec<_> = rest.by_ref().take(pace.step_rows()).collect();
                pace.admit(step.len()).await;
                self.send(step, batches).await?;
            }
        }
        Ok(())
    }

    async fn send(&mut self, batch: Vec<StoredRow>, batches: &mpsc::Sender<Message>) -> Result<()> {
        if let (Some(estimator), Some(row)) = (&mut self.estimator, batch.last()) {
            let row = Row::new(row.clone(), self.rows.columns().clone());
            estimator.reached(&row).await;
        }
        batches.send(Ok(Some(batch))).await.map_err(|_| cancelled())
    }
}

struct Writer<D> {
    sink: Box<dyn Sink>,
    out: D,
    columns: Columns,
    bookmarks: Bookmarks,
    summary: Summary,
    meter: Meter,
    started: Instant,
    cut_at: Instant,
}

impl<D: Destination> Writer<D> {
    fn run(mut self, mut inbox: mpsc::Receiver<Message>) -> Result<Summary> {
        self.report();
        loop {
            let message = inbox.blocking_recv().unwrap_or_else(|| Err(cancelled()));
            // Told before these rows leave, since a response's head goes with the first of them.
            if !self.summary.withheld && self.bookmarks.withheld() {
                self.summary.withheld = true;
                self.report();
            }
            let written = match message {
                Ok(Some(batch)) => self.write(batch),
                Ok(None) => match self.finish() {
                    Ok(()) => return Ok(self.summary),
                    failed => failed,
                },
                Err(error) => return Err(self.out.abandon(error)),
            };
            if let Err(cause) = written {
                return Err(self.out.abandon(sink::explain(self.out.name(), cause)));
            }
        }
    }

    fn write(&mut self, batch: Vec<StoredRow>) -> io::Result<()> {
        // Passed from row to row, since cloning it for each would show in the profile.
        let (mut columns, length) = (self.columns.clone(), batch.len());
        for (index, stored) in batch.into_iter().enumerate() {
            let row = Row::new(stored, columns);
            if let Some(error) = self.sink.push(&row, &mut self.out)? {
                self.summary.misfits += 1;
                let describe = || format!("{}: {error}", escape_bytes(row.key()));
                self.summary.first_misfit.get_or_insert_with(describe);
            }
            self.summary.rows += 1;
            let due = index + 1 == length && self.cut_at.elapsed() >= CUT_INTERVAL;
            if self.sink.cut(due, &mut self.out)? {
                self.out.cut(
                    self.bookmarks.after(row.stored()),
                    &self.summary,
                    &*self.sink,
                )?;
                self.cut_at = Instant::now();
            }
            columns = row.into_columns();
        }
        self.report();
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.sink.finish(&mut self.out)?;
        self.out.complete(&self.summary)?;
        self.report();
        Ok(())
    }

    fn report(&mut self) {
        self.summary.bytes = self.out.written();
        self.summary.elapsed = self.started.elapsed();
        self.meter.report(&self.summary);
    }
}
