//! Puts records in order in bounded memory, with what does not fit in a temporary file.
//!
//! The file has no name, so nothing is left of it however the process ends.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use crate::scan::Position;

/// A record is the lengths of its key and its payload in 4 bytes each, its bucket in 2, the key of
/// its position, and the payload.
const HEADER_BYTES: usize = 10;
/// Records that will not be kept are dropped once there are this many, or as many as are kept.
const LEAST_SURPLUS: usize = 256;

#[derive(Clone, Copy)]
pub struct Record<'a>(&'a [u8]);

impl<'a> Record<'a> {
    /// The record that `bytes` start with.
    #[inline]
    fn at(bytes: &'a [u8]) -> Self {
        Self(&bytes[..Self::length(bytes)])
    }

    #[inline]
    fn length(header: &[u8]) -> usize {
        HEADER_BYTES + number(header, 0) + number(header, 4)
    }

    #[inline]
    pub fn position(self) -> Position<'a> {
        Position {
            key: &self.0[HEADER_BYTES..][..number(self.0, 0)],
            bucket: u16::from_ne_bytes([self.0[8], self.0[9]]),
        }
    }

    pub fn payload(self) -> &'a [u8] {
        &self.0[HEADER_BYTES + number(self.0, 0)..]
    }
}

#[inline]
fn number(header: &[u8], at: usize) -> usize {
    u32::from_ne_bytes(std::array::from_fn(|index| header[at + index])) as usize
}

/// The first bytes of a record's position, which settle most comparisons, and where the record starts.
type Indexed = ((u64, u64), usize);

pub struct Sorter {
    reverse: bool,
    /// Only this many of the first records are wanted.
    keep: usize,
    memory_bytes: usize,
    records: Vec<u8>,
    index: Vec<Indexed>,
    /// A record that `keep` others are known to precede or equal.
    cutoff: Option<Vec<u8>>,
    file: Option<Arc<File>>,
    /// Where each sorted run of the file ends.
    run_ends: Vec<u64>,
}

impl Sorter {
    /// The memory that a record takes besides its key and payload.
    pub const BYTES_A_RECORD: usize = HEADER_BYTES + size_of::<Indexed>();

    pub fn new(reverse: bool, keep: u64, memory_bytes: usize) -> Self {
        Self {
            reverse,
            keep: keep.try_into().unwrap_or(usize::MAX),
            memory_bytes,
            records: Vec::new(),
            index: Vec::new(),
            cutoff: None,
            file: None,
            run_ends: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, position: Position<'_>, write_payload: impl FnOnce(&mut Vec<u8>)) {
        if let Some(cutoff) = &self.cutoff
            && (position > Record(cutoff).position()) != self.reverse
        {
            return;
        }
        let start = self.records.len();
        let head = std::array::from_fn(|index| position.key.get(index).copied().unwrap_or(0));
        let head = u128::from_be_bytes(head);
        self.index.push((((head >> 64) as u64, head as u64), start));
        self.records
            .extend((position.key.len() as u32).to_ne_bytes());
        self.records.extend([0; 4]);
        self.records.extend(position.bucket.to_ne_bytes());
        self.records.extend_from_slice(position.key);
        let payload = self.records.len();
        write_payload(&mut self.records);
        let length = (self.records.len() - payload) as u32;
        self.records[start + 4..][..4].copy_from_slice(&length.to_ne_bytes());
        if self.index.len().saturating_sub(self.keep) >= self.keep.max(LEAST_SURPLUS) {
            self.drop_surplus();
        }
    }

    /// Takes in the records of a sorter that has not spilled.
    pub fn absorb(&mut self, other: &Self) {
        for (_, start) in &other.index {
            let record = Record::at(&other.records[*start..]);
            self.push(record.position(), |out| {
                out.extend_from_slice(record.payload())
            });
        }
    }

    fn drop_surplus(&mut self) {
        let Self { records, index, .. } = self;
        let order = order(records, self.reverse);
        let (_, &mut (_, last), _) = index.select_nth_unstable_by(self.keep - 1, order);
        self.cutoff = Some(Record::at(&records[last..]).0.to_vec());
        index.truncate(self.keep);
        let mut kept = Vec::new();
        for (_, start) in index {
            let record = Record::at(&records[std::mem::replace(start, kept.len())..]);
            kept.extend_from_slice(record.0);
        }
        *records = kept;
    }

    /// Whether it is time to [`spill`](Self::spill).
    pub fn is_full(&self) -> bool {
        self.bytes() >= self.memory_bytes
    }

    /// What it holds in memory.
    pub fn bytes(&self) -> usize {
        self.records.len() + self.index.len() * size_of::<Indexed>()
    }

    /// Whether finishing is quick, and so need not have a thread of its own.
    pub fn is_small(&self) -> bool {
        self.file.is_none() && self.index.len() <= 8 * LEAST_SURPLUS
    }

    fn sort(&mut self) {
        self.index
            .sort_unstable_by(order(&self.records, self.reverse));
        self.index.truncate(self.keep);
    }

    /// Moves the records in memory to the file, as one sorted run.
    pub fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        let mut out = BufWriter::with_capacity(1 << 18, &**file);
        for (_, start) in self.index.drain(..) {
            out.write_all(Record::at(&self.records[start..]).0)?;
        }
        self.run_ends.push(out.stream_position()?);
        self.records.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        let Some(file) = self.file.clone() else {
            self.sort();
            return Ok(Sorted::Memory(self.records, self.index.into_iter()));
        };
        self.spill()?;
        (self.records, self.index) = Default::default();
        let buffer = (self.memory_bytes / self.run_ends.len()).clamp(4 << 10, 256 << 10);
        let mut runs = BinaryHeap::new();
        for (&start, &end) in [0].iter().chain(&self.run_ends).zip(&self.run_ends) {
            let file = file.clone();
            let mut run = SpilledRun {
                reader: BufReader::with_capacity(buffer, FileSpan { file, start, end }),
                left: end - start,
                head: Vec::new(),
                reverse: self.reverse,
            };
            if run.advance()? {
                runs.push(Box::new(run));
            }
        }
        Ok(Sorted::File(runs))
    }
}

fn order(records: &[u8], reverse: bool) -> impl Fn(&Indexed, &Indexed) -> Ordering {
    move |a, b| {
        let position = |start: usize| Record::at(&records[start..]).position();
        let ascending =
            a.0.cmp(&b.0)
                .then_with(|| position(a.1).cmp(&position(b.1)));
        if reverse {
            ascending.reverse()
        } else {
            ascending
        }
    }
}

/// The records in order. Past the number to keep, some may be missing.
pub enum Sorted {
    Memory(Vec<u8>, std::vec::IntoIter<Indexed>),
    File(BinaryHeap<Box<SpilledRun>>),
}

impl Sorted {
    /// What `read` makes of the next record, or `None` at the end.
    #[inline]
    pub fn next<T>(&mut self, read: impl FnOnce(Record<'_>) -> T) -> io::Result<Option<T>> {
        match self {
            Self::Memory(records, index) => {
                Ok((index.next()).map(|(_, start)| read(Record::at(&records[start..]))))
            }
            Self::File(runs) => {
                let Some(mut run) = runs.peek_mut() else {
                    return Ok(None);
                };
                let made = read(Record(&run.head));
                if !run.advance()? {
                    PeekMut::pop(run);
                }
                Ok(Some(made))
            }
        }
    }
}

pub struct SpilledRun {
    reader: BufReader<FileSpan>,
    left: u64,
    head: Vec<u8>,
    reverse: bool,
}

impl SpilledRun {
    /// False at the run's end.
    fn advance(&mut self) -> io::Result<bool> {
        if self.left == 0 {
            return Ok(false);
        }
        self.head.resize(HEADER_BYTES, 0);
        self.reader.read_exact(&mut self.head)?;
        self.head.resize(Record::length(&self.head), 0);
        self.reader.read_exact(&mut self.head[HEADER_BYTES..])?;
        self.left -= self.head.len() as u64;
        Ok(true)
    }
}

/// The greatest is the one whose record comes first.
impl Ord for SpilledRun {
    fn cmp(&self, other: &Self) -> Ordering {
        let ascending = Record(&self.head)
            .position()
            .cmp(&Record(&other.head).position());
        if self.reverse {
            ascending
        } else {
            ascending.reverse()
        }
    }
}

impl PartialOrd for SpilledRun {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SpilledRun {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SpilledRun {}

/// Reads a part of a file that other readers on the same thread share.
struct FileSpan {
    file: Arc<File>,
    start: u64,
    end: u64,
}

impl Read for FileSpan {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.start))?;
        let read = file.take(self.end - self.start).read(buffer)?;
        self.start += read as u64;
        Ok(read)
    }
}

#[test]
fn the_first_records_come_in_order_from_memory_or_from_the_file() {
    let mut rng = fastrand::Rng::with_seed(14);
    let mut spilled = 0;
    for _ in 0..80 {
        let (reverse, keep) = (rng.bool(), [1, 21, 700, u64::MAX][rng.usize(..4)]);
        let mut sorter = Sorter::new(reverse, keep, [2000, 50_000, usize::MAX][rng.usize(..3)]);
        let mut records: Vec<(Vec<u8>, u16)> = Vec::new();
        for bucket in 0..rng.u16(..3000) {
            let key = Vec::from_iter((0..rng.usize(..24)).map(|_| rng.u8(..9) / 8));
            let position = Position { key: &key, bucket };
            sorter.push(position, |out| out.extend(bucket.to_string().bytes()));
            if sorter.is_full() {
                sorter.spill().unwrap();
                spilled += 1;
            }
            records.push((key, bucket));
        }
        records.sort_by(|a, b| if reverse { b.cmp(a) } else { a.cmp(b) });
        let mut sorted = sorter.finish().unwrap();
        for (key, bucket) in records.iter().take(keep as usize) {
            let whole = |it: Record<'_>| (it.position().key.to_vec(), it.payload().to_vec());
            let expected = (key.clone(), bucket.to_string().into_bytes());
            assert_eq!(sorted.next(whole).unwrap(), Some(expected));
        }
        assert!(keep < u64::MAX || sorted.next(|_| ()).unwrap().is_none());
    }
    assert!(spilled > 100);
}
