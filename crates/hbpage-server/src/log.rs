//! The request log, written by its own thread so that no request waits for a terminal or a pipe.

use std::io::Write;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use tokio::sync::oneshot;

const BACKLOG: usize = 16_384;
/// Lines gather for this long, so that a busy server makes one write for hundreds of requests.
const GATHER: Duration = Duration::from_millis(20);
const LAST_WRITE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Log(SyncSender<String>);

/// The writing thread, which ends with the last [`Log`].
pub(crate) struct Writer(oneshot::Receiver<()>);

pub(crate) fn start(mut sink: impl Write + Send + 'static) -> (Log, Writer) {
    let (sender, lines) = mpsc::sync_channel::<String>(BACKLOG);
    let (finished, writer) = oneshot::channel();
    std::thread::spawn(move || {
        while let Ok(mut batch) = lines.recv() {
            batch.extend(lines.try_iter().take(BACKLOG));
            // A log that cannot be written is no reason to stop serving.
            let _ = sink.write_all(batch.as_bytes()).and_then(|()| sink.flush());
            std::thread::sleep(GATHER);
        }
        drop(finished);
    });
    (Log(sender), Writer(writer))
}

impl Log {
    /// Queues a line, and says whether there was room.
    pub(crate) fn write(&self, mut line: String) -> bool {
        line.push('\n');
        self.0.try_send(line).is_ok()
    }
}

impl Writer {
    /// Waits for the last lines, though not for a pipe that nobody reads.
    pub(crate) async fn finish(self) {
        let _ = tokio::time::timeout(LAST_WRITE, self.0).await;
    }
}
