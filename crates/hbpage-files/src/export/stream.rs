//! An export as a stream of bytes, for a pipe or the body of an HTTP response.

use std::fmt;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};
use hbpage_model::{Error, Result};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::pump::{self, Destination, Pump};
use super::sink::{Output, Sink};
use super::{Compression, Meter, Summary};

/// The bytes of an export, from `Table::export_stream`.
///
/// Nothing is read until the stream is polled, and only a little ahead of it after that, so
/// the reader may pause for any time. The first item comes once the store has answered. An
/// error is the last item. Dropping the stream stops the export.
#[must_use = "nothing is exported until the stream is polled"]
pub struct Chunks {
    chunks: mpsc::Receiver<Bytes>,
    waiting: Option<BoxFuture<'static, Result<Summary>>>,
    running: Option<AbortOnDropHandle<Result<Summary>>>,
    meter: Meter,
}

impl Chunks {
    pub(super) fn new(pump: Pump, compression: Compression) -> Self {
        let (sender, chunks) = mpsc::channel(2);
        let pipe = Pipe {
            chunks: sender,
            written: 0,
            withheld: (compression != Compression::None).then(Vec::new),
        };
        Self {
            chunks,
            meter: pump.meter.clone(),
            waiting: Some(pump.run(pipe, Summary::default()).boxed()),
            running: None,
        }
    }

    /// The figures so far, which are final once the stream has ended.
    pub fn summary(&self) -> Summary {
        self.meter.summary()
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
        Poll::Ready(pump::joined(outcome).err().map(Err))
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

    fn cut(&mut self, _cursor: String, _summary: &Summary, _sink: &dyn Sink) -> io::Result<()> {
        Ok(())
    }

    fn complete(&mut self, _summary: &Summary) -> io::Result<()> {
        self.withheld.take().map_or(Ok(()), |last| self.send(last))
    }

    fn abandon(&mut self, error: Error) -> Error {
        error
    }
}
