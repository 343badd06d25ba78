//! Encodes records on every core, ahead of the one thread that judges them in order.

use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use hbpage_engine::write::Parsed;
use hbpage_model::{Error, Result};

use super::cells::{self, Cell, Dialect};
use super::text::{RawRecord, Text};

/// A chunk ends with the record that takes it past this size.
const CHUNK_BYTES: usize = 64 << 10;

/// No more is read ahead while the chunks under way hold this much.
const HELD_BYTES: usize = 2 << 20;

/// Consecutive records.
#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    cells: Vec<Cell>,
    records: Vec<Place>,
    /// For each record, unless it could not be encoded out of turn.
    encoded: Vec<Option<Parsed>>,
}

struct Place {
    line: u64,
    bytes: Range<usize>,
    cells: Range<usize>,
}

/// Hands each record to `take`, in order, with its cells and what `encode` made of it. With no
/// `dialect`, a record is a line and has no cells.
pub(super) fn each_record(
    text: &mut Text,
    dialect: Option<Dialect>,
    encode: impl Fn(&str, &[Cell]) -> Option<Parsed> + Sync,
    mut take: impl FnMut(RawRecord<'_>, &[Cell], Option<Parsed>) -> Result<()>,
) -> Result<()> {
    let encoding = text.encoding();
    let mut take_all = |mut chunk: Chunk| {
        let mut encoded = chunk.encoded.drain(..);
        chunk.records.into_iter().try_for_each(|place| {
            let raw = RawRecord {
                line: place.line,
                bytes: &chunk.bytes[place.bytes],
                encoding,
            };
            take(raw, &chunk.cells[place.cells], encoded.next().flatten())
        })
    };
    // A small input is not worth starting threads for.
    let (first, mut goes_on) = Chunk::read(text, dialect);
    take_all(first)?;
    thread::scope(|scope| {
        let (mut workers, jobs) = (Vec::new(), crate::cores::jobs());
        let (mut sent, mut taken, mut held) = (0, 0, 0);
        while matches!(goes_on, Ok(true)) || taken < sent {
            if !matches!(goes_on, Ok(true)) || sent - taken == 2 * jobs || held >= HELD_BYTES {
                let (_, done): &(_, mpsc::Receiver<Chunk>) = &workers[taken % jobs];
                let chunk = done.recv().expect("no worker panics");
                (taken, held) = (taken + 1, held - chunk.bytes.len());
                take_all(chunk)?;
                continue;
            }
            if workers.len() < jobs {
                let ((give, given), (finish, done)) = (mpsc::channel::<Chunk>(), mpsc::channel());
                let encode = &encode;
                let work = move || {
                    given
                        .iter()
                        .try_for_each(|it| finish.send(it.encode(encode)).ok())
                };
                (thread::Builder::new().spawn_scoped(scope, work))
                    .map_err(|cause| Error::io("start a thread for the load", cause))?;
                workers.push((give, done));
            }
            let chunk;
            (chunk, goes_on) = Chunk::read(text, dialect);
            held += chunk.bytes.len();
            workers[sent % jobs].0.send(chunk).ok();
            sent += 1;
        }
        goes_on.map(drop)
    })
}

impl Chunk {
    /// Also tells whether the input goes on. A failure comes after the chunk's records.
    fn read(text: &mut Text, dialect: Option<Dialect>) -> (Self, Result<bool>) {
        let (mut chunk, mut cells) = (Self::default(), Vec::new());
        // Line ends count, so that blank lines fill a chunk too.
        while chunk.bytes.len() + chunk.records.len() < CHUNK_BYTES {
            let next = match dialect {
                Some(dialect) => text.next(|bytes| cells::split(bytes, dialect, &mut cells)),
                None => text.next_line(),
            };
            let Ok(Some(raw)) = next else {
                return (chunk, next.map(|_| false));
            };
            chunk.records.push(Place {
                line: raw.line,
                bytes: chunk.bytes.len()..chunk.bytes.len() + raw.bytes.len(),
                cells: chunk.cells.len()..chunk.cells.len() + cells.len(),
            });
            chunk.bytes.extend_from_slice(raw.bytes);
            chunk.cells.append(&mut cells);
        }
        (chunk, Ok(true))
    }

    fn encode(mut self, encode: &impl Fn(&str, &[Cell]) -> Option<Parsed>) -> Self {
        let encoded = self.records.iter().map(|place| {
            let record = str::from_utf8(&self.bytes[place.bytes.clone()]).ok()?;
            encode(record, &self.cells[place.cells.clone()])
        });
        self.encoded = encoded.collect();
        self
    }
}
