//! An export as a stream of bytes, for a pipe or the body of an HTTP response.

use std::fmt;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};
use hbpage_model::Result;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::encoder::Output;
use super::pump::{Destination, Export};
use super::report::LiveReport;
use super::{Compression, Report};
use crate::cores::joined;

/// The bytes of an export, from `Table::export_stream`.
///
/// Nothing is read until the stream is polled, and only a little ahead of it after that, so
/// the reader may pause for any time. The first item comes once the store has answered. An
/// error is the last item. Dropping the stream stops the export.
#[must_use = "nothing is exported until the stream is polled"]
pub struct Chunks {
    chunks: mpsc::Receiver<Bytes>,
    waiting: Option<BoxFuture<'static, Result<Report>>>,
    running: Option<AbortOnDropHandle<Result<Report>>>,
    live: LiveReport,
}

impl Export {
    pub fn into_stream(self) -> Chunks {
        let (sender, chunks) = mpsc::channel(2);
        let pipe = Pipe {
            chunks: sender,
            written: 0,
            withheld: (self.encoding.compression != Compression::None).then(Vec::new),
        };
        Chunks {
            chunks,
            live: self.live.clone(),
            waiting: Some(self.run(pipe, Report::default()).boxed()),
            running: None,
        }
    }
}

impl Chunks {
    /// The figures so far, which are final once the stream has ended.
    pub fn summary(&self) -> Report {
        self.live.update(|report| report.clone())
    }
}

impl Stream for Chunks {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(export) = self.waiting.take() {
            self.running = Some(AbortOnDropHandle::new(tokio::spawn(export)));
        }
        if let Some(chunk) = ready!(self.chunks.poll_recv(context)) {
            return Poll::Ready(Some(Ok(chunk)));
        }
        let Some(running) = &mut self.running else {
            return Poll::Ready(None);
        };
        let outcome = ready!(running.poll_unpin(context));
        self.running = None;
        Poll::Ready(joined(outcome).err().map(Err))
    }
}

impl fmt::Debug for Chunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunks").finish_non_exhaustive()
    }
}

struct Pipe {
    chunks: mpsc::Sender<Bytes>,
    written: u64,
    /// Compressed output that stopped between two frames would pass for whole, so its last
    /// byte waits here until more follows or the export is complete.
    withheld: Option<Vec<u8>>,
}

impl Pipe {
    fn send(&self, chunk: Vec<u8>) -> io::Result<()> {
        let sent = self.chunks.blocking_send(chunk.into());
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = match &mut self.withheld {
            None => bytes.to_vec(),
            Some(withheld) => {
                let mut chunk = [withheld, bytes].concat();
                *withheld = chunk.split_off(chunk.len().saturating_sub(1));
                chunk
            }
        };
        self.send(chunk)?;
        self.written += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Pipe {}

impl Destination for Pipe {
    fn name(&self) -> String {
        "the export".to_owned()
    }

    fn written(&self) -> u64 {
        self.written
    }

    fn complete(&mut self, _report: &Report) -> io::Result<()> {
        self.withheld.take().map_or(Ok(()), |last| self.send(last))
    }
}
