//! Runs a load: records are encoded on every core, and one thread deals them to lanes that write.
//!
//! A key always goes down the same lane, and a lane writes one batch at a time, so the later of
//! two records with one key wins however the lanes overtake each other.

use futures_util::future::try_join_all;
use hbpage_engine::write::{Naming, Numbered, WriteBatch, Writer, has_loose_key, unpad_cells};
use hbpage_model::raw::RowWrite;
use hbpage_model::{Error, ErrorKind, Layout, Result};
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, mpsc, oneshot};

use super::oddities::with_warnings;
use super::records::{self, Record};
use super::refused::RefusedFile;
use super::repeats::{Repeats, digest};
use super::survey::{Respellings, Survey, cannot_spill};
use super::text::{self, NOTHING_WRITTEN, Text, fault_at};
use super::versions::VersionCount;
use super::{Input, Options, Report};
use crate::cores::{cancelled, on_thread};

const DEFAULT_LANES: usize = 4;
const KEYS_IN_MEMORY: usize = 1 << 19;
/// A cell size that every store is taken to accept. HBase's limit is 10 MiB by default, but
/// servers do not tell clients what theirs is.
const SAFE_CELL_BYTES: usize = 64 << 10;

pub async fn run(writer: Writer<'_>, input: Input, options: &Options) -> Result<Report> {
    writer.layout.check_writable()?;
    options.check()?;
    let transcodes = text::encoding(options)?.is_some();
    let refused = (options.skip_bad.as_deref())
        .map(|path| RefusedFile::new(path, transcodes))
        .transpose()?;
    let exists = writer.table.exists().await?;
    let begun = match exists {
        true => Some((writer.begin().await?, false)),
        false => None,
    };
    let reads_families = (writer.layout.cell_rows()).is_some_and(|cells| cells.family.is_none());
    let needs_survey = match exists {
        // A pipe is not held back for its families alone.
        true => has_loose_key(writer.layout) || (reads_families && input.is_file()),
        false => options.regions.is_some() || reads_families,
    };
    let (mut input, mut survey) = (input, Survey::default());
    if needs_survey {
        let (table, options, runtime) = (writer.table.clone(), options.clone(), Handle::current());
        (input, survey) = on_thread(move || {
            let [first, second] = input.twice()?;
            Ok((
                second,
                Survey::of(first, &table, exists, &options, &runtime)?,
            ))
        })
        .await?;
    }
    let (splits, mut families) = (survey.splits, survey.families);
    if !reads_families || families.is_empty() {
        families = writer.layout.write_families();
    } else if exists {
        writer.check_families(&families).await?;
    }
    if input.is_file() && !options.skips_undecodable() {
        let ([first, second], options) = (input.twice()?, options.clone());
        on_thread(move || Text::open(first, &options)?.check_encoding()).await?;
        input = second;
    }

    // The table is made only once the input has proved readable.
    let begun = OnceCell::new_with(begun);
    let create = || writer.create_and_begin(&families, &splits);
    let begin = || begun.get_or_try_init(create);
    let name = input.name().to_owned();
    let limits = writer.limits();
    let lane_count = (options.jobs.unwrap_or(DEFAULT_LANES)).clamp(1, limits.concurrent_batches);
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..lane_count).map(|_| mpsc::channel(1)).unzip();
    // A table that the load makes keeps every version.
    let versions = match exists {
        true => VersionCount::new(writer).await?,
        false => None,
    };
    let parser = Parser {
        versions,
        respellings: survey.respellings,
        name: name.clone(),
        options: options.clone(),
        lanes: senders
            .into_iter()
            .map(|lane| (WriteBatch::new(limits.batch_rows), lane))
            .collect(),
        repeats: Repeats::new(KEYS_IN_MEMORY),
        refused,
        report: Report::default(),
        accepted_cell_bytes: SAFE_CELL_BYTES,
        lines: Lines::default(),
    };
    let layout = writer.layout.clone();
    let parsed = on_thread(move || parser.run(input, &layout));
    try_join_all(receivers.into_iter().map(|mut batches| async move {
        while let Some((mut writes, verdict)) = batches.recv().await {
            let (session, _) = begin().await?;
            let count = writes.len() as u64;
            session.meet_rows(&mut writes).await?;
            unpad_cells(writer, &mut writes).await?;
            let refusal = match session.write(writes).await {
                Err(error) if verdict.is_some() && error.kind() == ErrorKind::Request => {
                    Some(error)
                }
                written => {
                    options.progress.add_rows(count - written?);
                    None
                }
            };
            if let Some(verdict) = verdict {
                verdict.send(refusal).ok();
            }
        }
        Ok::<_, Error>(())
    }))
    .await?;

    let (mut report, dropped) = parsed.await?;
    let (session, created) = begin().await?;
    report.created = *created && (report.records > 0 || !writer.layout.is_set());
    if session.outlook.is_unreadable {
        let warning = "this user may not read all that it wrote, so records that have no effect may go unnoticed";
        report.warnings.push(warning.into());
    }
    if let Some(error) = without_effect(session.finish(Naming::Lines(&name)).err(), dropped) {
        return Err(with_warnings(error, report.warnings));
    }
    if options.regions.is_some() && !report.created {
        let table = writer.layout.table();
        (report.warnings).push(format!("{table} exists, so its regions stay as they are"));
    }
    report.reword_warnings();
    Ok(report)
}

/// Joins the records that were found to have no effect with the families that drop versions.
fn without_effect(found: Option<Error>, dropped: Vec<String>) -> Option<Error> {
    let mut dropped = dropped.into_iter();
    let first = found.or_else(|| Some(Error::new(ErrorKind::Ineffective, dropped.next()?)))?;
    Some(dropped.fold(first, Error::followed_by))
}

/// What a lane is given to write. A single record that the store may refuse as too large comes
/// with a [`Verdict`].
type Delivery = (Vec<Numbered>, Option<Verdict>);
/// Is told the store's refusal, or `None` once the record is written.
type Verdict = oneshot::Sender<Option<Error>>;

/// The half of a load that reads the input and feeds the lanes.
struct Parser {
    name: String,
    options: Options,
    lanes: Vec<(WriteBatch, mpsc::Sender<Delivery>)>,
    repeats: Repeats,
    versions: Option<VersionCount>,
    respellings: Respellings,
    refused: Option<RefusedFile>,
    report: Report,
    /// The largest cell that the store is known to accept.
    accepted_cell_bytes: usize,
    lines: Lines,
}

/// Where the good records so far begin, for a stream that turns out to be in another encoding.
#[derive(Default)]
struct Lines {
    first_and_last: Option<(u64, u64)>,
    first_beyond_ascii: Option<u64>,
    /// Whether any has gone to a lane.
    are_sent: bool,
}

impl Lines {
    fn add(&mut self, record: &Record<'_>) {
        let first = self.first_and_last.map_or(record.line, |(first, _)| first);
        self.first_and_last = Some((first, record.line));
        if self.first_beyond_ascii.is_none() && !record.bytes.is_ascii() {
            self.first_beyond_ascii = Some(record.line);
        }
    }

    fn describe(&self) -> String {
        let Some((first, last)) = self.first_and_last.filter(|_| self.are_sent) else {
            return NOTHING_WRITTEN.into();
        };
        let written = format!("the records on lines {first} to {last} were written");
        match self.first_beyond_ascii {
            None => format!("{written}; they are plain ASCII, so none is garbled"),
            Some(line) => format!(
                "{written}, and from line {line} on they may be garbled; \
                 delete rows with a garbled key, since loading again will not replace them"
            ),
        }
    }
}

impl Parser {
    /// Also says which families do not keep all the versions that were loaded.
    fn run(mut self, input: Input, layout: &Layout) -> Result<(Report, Vec<String>)> {
        let options = self.options.clone();
        let read = records::read(input, layout, &options, |record| self.take(record));
        // Even after a bad record, so that exactly the records before it are written.
        for lane in 0..self.lanes.len() {
            self.flush(lane)?;
        }
        self.refused.map(RefusedFile::finish).transpose()?;
        self.report.warnings = read?;
        let mut dropped = Vec::new();
        if let Some(versions) = self.versions {
            let said = if versions.knows_limits() {
                &mut dropped
            } else {
                &mut self.report.warnings
            };
            said.extend(versions.losses().map_err(cannot_spill)?);
        }
        let repeats = self.repeats.finish().map_err(cannot_spill)?;
        (self.report.replaced, self.report.first_repeat) = (repeats.count, repeats.first);
        Ok((self.report, dropped))
    }

    fn take(&mut self, mut record: Record<'_>) -> Result<()> {
        self.respellings.apply(&mut record)?;
        let write = match std::mem::replace(&mut record.write, Err(String::new())) {
            Ok(write) => write,
            Err(fault) if record.is_decoded || self.options.skips_undecodable() => {
                return self.refuse(&record, &fault);
            }
            Err(fault) => {
                // The records before it may be misread too, so hold them back if that is still possible.
                if !self.lines.are_sent {
                    self.lanes.clear();
                }
                let error = fault_at(&self.name, record.line, fault);
                return Err(error.followed_by(self.lines.describe()));
            }
        };
        if let Some(versions) = &mut self.versions {
            versions.add(&write).map_err(cannot_spill)?;
        }
        let digest = digest(&write.key);
        let lane = digest[0] as usize % self.lanes.len();
        let cell_bytes = largest_cell(&write);
        let write = Numbered {
            number: record.line,
            write,
        };
        if cell_bytes > self.accepted_cell_bytes {
            if let Some(refusal) = self.write_alone(lane, write)? {
                return self.refuse(&record, refusal.template());
            }
            self.accepted_cell_bytes = cell_bytes;
        } else if let Some(full) = self.lanes[lane].0.push(write) {
            self.send(lane, (full, None))?;
        }
        self.report.records += 1;
        self.lines.add(&record);
        self.repeats.add(digest, record.line).map_err(cannot_spill)
    }

    /// Writes one record and waits, so that a refusal can be laid to its line. Gives the refusal.
    fn write_alone(&mut self, lane: usize, write: Numbered) -> Result<Option<Error>> {
        self.flush(lane)?;
        let (verdict, told) = oneshot::channel();
        self.send(lane, (vec![write], Some(verdict)))?;
        told.blocking_recv().map_err(|_| cancelled())
    }

    fn flush(&mut self, lane: usize) -> Result<()> {
        match self.lanes[lane].0.take() {
            writes if writes.is_empty() => Ok(()),
            writes => self.send(lane, (writes, None)),
        }
    }

    fn send(&mut self, lane: usize, delivery: Delivery) -> Result<()> {
        self.lines.are_sent = true;
        (self.lanes[lane].1.blocking_send(delivery)).map_err(|_| cancelled())
    }

    fn refuse(&mut self, record: &Record<'_>, fault: &str) -> Result<()> {
        let error = fault_at(&self.name, record.line, fault);
        let Some(refused) = &mut self.refused else {
            return Err(error);
        };
        refused.keep(record)?;
        self.report.refused += 1;
        if let Some(tell) = &self.options.on_refused {
            (tell.0)(&error);
        }
        Ok(())
    }
}

/// HBase counts the key and the column's name into a cell's size.
fn largest_cell(write: &RowWrite) -> usize {
    let cells = write.cells.iter().map(|(column, value)| {
        column.family.len() + column.qualifier.len() + value.as_ref().map_or(0, Vec::len)
    });
    write.key.len() + cells.max().unwrap_or(0)
}
