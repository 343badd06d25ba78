//! Reads an input once before anything is written, for what must be known first.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use bytes::Bytes;
use hbpage_engine::StoredTable;
use hbpage_engine::write::{Parsed, StoredKey, stored_keys};
use hbpage_model::raw::RowWrite;
use hbpage_model::{Error, Result, Value};
use tokio::runtime::Handle;

use super::records::{self, Record};
use super::splits::KeySample;
use super::text::fault_at;
use super::{Input, Options};

/// One query looks up this many keys, or this many bytes of them.
const KEYS_A_QUERY: usize = 10_000;
const BYTES_A_QUERY: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Survey {
    /// Where to split a new table.
    pub splits: Vec<Vec<u8>>,
    /// The families that the records write to.
    pub families: Vec<Bytes>,
    pub respellings: Respellings,
}

/// A line, and the key to write its record under or why there is none.
type Respelling = (u64, Result<StoredKey, String>);

/// The records whose rows are stored under another spelling of their key, in the input's order.
/// They are found before the first write, so that the load's own rows play no part.
#[derive(Default)]
pub(super) struct Respellings {
    next: Option<Respelling>,
    rest: Option<io::Lines<BufReader<File>>>,
}

impl Survey {
    /// For a new table, a bad record is an error. One that `exists` gets the records before it.
    pub fn of(
        input: Input,
        table: &StoredTable,
        exists: bool,
        options: &Options,
        runtime: &Handle,
    ) -> Result<Self> {
        let (layout, name) = (&table.layout, input.name().to_owned());
        let mut sample = options.regions.filter(|_| !exists).map(KeySample::new);
        let (mut families, mut look_up) = (BTreeSet::new(), LookUp::default());
        let mut has_store_failed = false;
        let read = records::read(input, layout, options, |record| {
            let write = match record.write {
                Ok(write) => write,
                Err(_) if options.skip_bad.is_some() => return Ok(()),
                Err(fault) => return Err(fault_at(&name, record.line, fault)),
            };
            families.extend(write.cells.iter().map(|(column, _)| column.family.clone()));
            if let Some(sample) = &mut sample {
                sample.add(layout.own_key(&layout.row_key(&write.key)).to_vec());
            }
            if exists
                && !record.key_values.is_empty()
                && look_up.add(record.line, write, record.key_values)
            {
                (look_up.run(table, runtime)).inspect_err(|_| has_store_failed = true)?;
            }
            Ok(())
        });
        if !exists || has_store_failed {
            read?;
        }
        look_up.run(table, runtime)?;
        Ok(Self {
            splits: sample.map(KeySample::splits).unwrap_or_default(),
            families: families.into_iter().collect(),
            respellings: look_up.finish().map_err(cannot_spill)?,
        })
    }
}

#[derive(Default)]
struct LookUp {
    lines: Vec<u64>,
    records: Vec<Parsed>,
    bytes: usize,
    /// One [`Respelling`] a line, as JSON.
    found: Option<BufWriter<File>>,
}

impl LookUp {
    /// Says whether it now holds enough for a query.
    fn add(&mut self, line: u64, mut write: RowWrite, key_values: Vec<Value<'static>>) -> bool {
        write.cells = Vec::new();
        self.bytes += write.key.len();
        self.lines.push(line);
        self.records.push(Parsed { write, key_values });
        self.records.len() >= KEYS_A_QUERY || self.bytes >= BYTES_A_QUERY
    }

    fn run(&mut self, table: &StoredTable, runtime: &Handle) -> Result<()> {
        let records = std::mem::take(&mut self.records);
        let keys = runtime.block_on(stored_keys(table, records))?;
        self.bytes = 0;
        let mut found = (std::mem::take(&mut self.lines).into_iter().zip(keys))
            .filter_map(|(line, key)| Some((line, key.transpose()?)));
        (found.try_for_each(|respelling| self.keep(&respelling))).map_err(cannot_spill)
    }

    fn keep(&mut self, respelling: &Respelling) -> io::Result<()> {
        let file = match &mut self.found {
            Some(file) => file,
            None => self.found.insert(BufWriter::new(tempfile::tempfile()?)),
        };
        serde_json::to_writer(&mut *file, respelling)?;
        file.write_all(b"\n")
    }

    fn finish(self) -> io::Result<Respellings> {
        let mut respellings = Respellings::default();
        if let Some(found) = self.found {
            let mut file = found.into_inner()?;
            file.rewind()?;
            respellings.rest = Some(BufReader::new(file).lines());
            respellings.advance()?;
        }
        Ok(respellings)
    }
}

impl Respellings {
    /// Must be given the records in order.
    pub fn apply(&mut self, record: &mut Record<'_>) -> Result<()> {
        let Some((_, stored)) = self.next.take_if(|(line, _)| *line == record.line) else {
            return Ok(());
        };
        match (stored, &mut record.write) {
            (Ok(stored), Ok(write)) => stored.give_to(write),
            (Err(fault), write) => *write = Err(fault),
            (Ok(_), Err(_)) => {}
        }
        self.advance().map_err(cannot_spill)
    }

    fn advance(&mut self) -> io::Result<()> {
        let line = self.rest.as_mut().and_then(Iterator::next).transpose()?;
        self.next = line.map(|line| serde_json::from_str(&line)).transpose()?;
        Ok(())
    }
}

pub(super) fn cannot_spill(cause: io::Error) -> Error {
    Error::io("keep the keys seen so far in a temporary file", cause)
}
