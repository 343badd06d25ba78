//! Runs a load: one thread parses while several lanes write.
//!
//! A key always goes down the same lane, and a lane writes one batch at a time, so the later of
//! two records with one key wins however the lanes overtake each other.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::try_join_all;
use tokio::sync::{OnceCell, mpsc, oneshot};

use super::put::{Batch, write_batch};
use super::records::{self, Record};
use super::refused::RefusedFile;
use super::repeats::{Repeats, digest};
use super::splits::KeySample;
use super::text::{self, fault_at};
use super::{Input, Options, Report};
use crate::raw::RowWrite;
use crate::{Error, Layout, Result, Table};

const HBASE_LANES: usize = 4;
const MAX_LANES: usize = 64;
const MAX_REGIONS: usize = 4096;
const KEYS_IN_MEMORY: usize = 1 << 19;

impl Table {
    /// Writes the records of a CSV, TSV or JSON Lines input, making the table if it is missing.
    ///
    /// A record replaces the layout's columns of the row with its key, and deletes those that it
    /// leaves null. Memory does not grow with the input.
    ///
    /// # Errors
    /// A bad record is [`ErrorKind::Record`](crate::ErrorKind::Record) and names its line. The records
    /// before it are written, unless [`Options::regions`] found it first; loading them again does no harm.
    pub async fn load(&self, input: Input, options: &Options) -> Result<Report> {
        self.layout().check_writable()?;
        let transcodes = text::encoding(options)?.is_some();
        let refused = (options.skip_bad.as_deref())
            .map(|path| RefusedFile::new(path, transcodes))
            .transpose()?;
        if options
            .regions
            .is_some_and(|regions| !(1..=MAX_REGIONS).contains(&regions))
        {
            return Err(Error::request(format!(
                "--regions must be from 1 to {MAX_REGIONS}"
            )));
        }
        let exists = self.exists().await?;
        let (input, splits) = match options.regions.filter(|_| !exists) {
            Some(regions) => {
                let (layout, options) = (self.layout().clone(), options.clone());
                on_thread(move || choose_splits(input, &layout, &options, regions)).await?
            }
            None => (input, Vec::new()),
        };

        // The table is made only once the input has proved readable.
        let created = OnceCell::new_with(exists.then_some(false));
        let create = || created.get_or_try_init(|| self.create(&splits));
        let lane_count = match self.store.hbase() {
            Some(_) => options.jobs.unwrap_or(HBASE_LANES).clamp(1, MAX_LANES),
            None => 1,
        };
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..lane_count).map(|_| mpsc::channel(1)).unzip();
        let parser = Parser {
            name: input.name().to_owned(),
            options: options.clone(),
            lanes: senders
                .into_iter()
                .map(|lane| (Batch::new(self), lane))
                .collect(),
            repeats: Repeats::new(KEYS_IN_MEMORY),
            refused,
            report: Report::default(),
        };
        let layout = self.layout().clone();
        let parsed = on_thread(move || parser.run(input, &layout));
        try_join_all(receivers.into_iter().map(|mut batches| async move {
            while let Some(writes) = batches.recv().await {
                create().await?;
                let count = writes.len() as u64;
                write_batch(self, writes).await?;
                options.meter.records.fetch_add(count, Relaxed);
            }
            Ok::<_, Error>(())
        }))
        .await?;

        let mut report = parsed.await?;
        report.created = *create().await?;
        if options.regions.is_some() && !report.created {
            let table = self.layout().table();
            (report.warnings).push(format!("{table} exists, so its regions stay as they are"));
        }
        Ok(report)
    }
}

/// Starts `work` at once. A runtime would wait at exit for its own pool, which a stalled pipe can hold for ever.
fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let (done, result) = oneshot::channel();
    std::thread::spawn(move || done.send(work()).ok());
    async {
        result
            .await
            .expect("the thread that reads the input panicked")
    }
}

fn choose_splits(
    input: Input,
    layout: &Layout,
    options: &Options,
    regions: usize,
) -> Result<(Input, Vec<Vec<u8>>)> {
    let [first, second] = input.twice()?;
    let mut sample = KeySample::new(regions);
    records::read(first, layout, options, |record| {
        match record.write {
            Ok(write) => sample.add(write.key),
            Err(_) if options.skip_bad.is_some() => {}
            Err(fault) => return Err(fault_at(second.name(), record.line, fault)),
        }
        Ok(())
    })?;
    Ok((second, sample.splits()))
}

/// The half of a load that reads the input and feeds the lanes.
struct Parser {
    name: String,
    options: Options,
    lanes: Vec<(Batch, mpsc::Sender<Vec<RowWrite>>)>,
    repeats: Repeats,
    refused: Option<RefusedFile>,
    report: Report,
}

impl Parser {
    fn run(mut self, input: Input, layout: &Layout) -> Result<Report> {
        let options = self.options.clone();
        let read = records::read(input, layout, &options, |record| self.take(record));
        // Even after a bad record, so that exactly the records before it are written.
        for (mut batch, lane) in self.lanes {
            let writes = batch.take();
            if !writes.is_empty() {
                send(&lane, writes)?;
            }
        }
        self.refused.map(RefusedFile::finish).transpose()?;
        self.report.warnings = read?;
        let repeats = self.repeats.finish().map_err(cannot_spill)?;
        (self.report.replaced, self.report.first_repeat) = (repeats.count, repeats.first);
        Ok(self.report)
    }

    fn take(&mut self, record: Record<'_>) -> Result<()> {
        let write = match record.write {
            Ok(write) => write,
            Err(ref fault) => return self.refuse(&record, fault),
        };
        let digest = digest(&write.key);
        self.repeats
            .add(digest, record.line)
            .map_err(cannot_spill)?;
        self.report.records += 1;
        let lane_index = digest[0] as usize % self.lanes.len();
        let (batch, lane) = &mut self.lanes[lane_index];
        batch.push(write).map_or(Ok(()), |full| send(lane, full))
    }

    fn refuse(&mut self, record: &Record<'_>, fault: &str) -> Result<()> {
        let error = fault_at(&self.name, record.line, fault);
        let Some(refused) = &mut self.refused else {
            return Err(error);
        };
        refused.keep(record)?;
        self.report.refused += 1;
        if let Some(tell) = &self.options.on_refused {
            tell(&error);
        }
        Ok(())
    }
}

/// Fails once the load has failed or been dropped. That ends the parser, and nobody sees the error.
fn send(lane: &mpsc::Sender<Vec<RowWrite>>, writes: Vec<RowWrite>) -> Result<()> {
    (lane.blocking_send(writes)).map_err(|_| Error::request("the load was abandoned"))
}

fn cannot_spill(cause: std::io::Error) -> Error {
    Error::io("keep the keys seen so far in a temporary file", cause)
}
