//! An export on its way to a file: `FILE.part`, its checkpoint, and the rename that ends it.
//!
//! Whenever the process stops, the checkpoint on disk describes a prefix of `FILE.part` that is
//! on disk too.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hbpage_model::{Error, Result};

use super::checkpoint::{Checkpoint, Identity};
use super::encoder::{Output, Sink, explain};
use super::piece::CUT_INTERVAL;
use super::pump::Destination;
use super::{Options, Report};

/// An export that was just cancelled may take a moment to let go of its file.
const LOCK_WAIT: Duration = Duration::from_secs(2);

pub(super) struct PartFile {
    names: Names,
    /// `FILE.part`, locked against other exports.
    file: File,
    written: u64,
    crc: crc32fast::Hasher,
    /// The last cut, which may not be saved yet.
    mark: Checkpoint,
    /// Saves run aside, since waiting for the disk would hold up the rows.
    saving: Option<JoinHandle<io::Result<()>>>,
    saved_at: Option<Instant>,
}

struct Names {
    target: PathBuf,
    part: PathBuf,
    checkpoint: PathBuf,
}

impl PartFile {
    /// Starts the export to `target` or, if asked to, takes up an unfinished one.
    pub fn open(target: &Path, identity: Identity, options: &Options) -> Result<Self> {
        let names = Names {
            target: target.to_owned(),
            part: with_suffix(target, ".part"),
            checkpoint: with_suffix(target, ".part.checkpoint"),
        };
        if fs::symlink_metadata(target).is_ok_and(|found| !found.is_file()) {
            return Err(Error::request(format!(
                "{} is a directory, link or device, which an export cannot replace: name a \
                 plain file, or use <option:stream>",
                target.display()
            )));
        }
        check_parent(target)?;
        let mut part = Self {
            file: lock(&names.part).map_err(|cause| explain(names.part.display(), cause))?,
            names,
            written: 0,
            crc: crc32fast::Hasher::new(),
            mark: Checkpoint::default(),
            saving: None,
            saved_at: None,
        };
        let started = part.start(identity, options);
        if started.is_err() && part.length().is_ok_and(|length| length == 0) {
            let _ = fs::remove_file(&part.names.part);
        }
        started.map_err(|cause| explain(part.name(), cause))?;
        Ok(part)
    }

    /// Where the export stands.
    pub fn mark(&self) -> &Checkpoint {
        &self.mark
    }

    /// Brings a new sink to where the export stands.
    pub fn restore(&self, sink: &mut dyn Sink) -> Result<()> {
        let state = BASE64_STANDARD.decode(&self.mark.sink);
        let restored = state.map_err(io::Error::other);
        let restored = restored.and_then(|state| sink.restore(&state, self.written));
        restored.map_err(|cause| Error::io(format_args!("resume {}", self.name()), cause))
    }

    fn start(&mut self, identity: Identity, options: &Options) -> io::Result<()> {
        let earlier = if options.resume {
            self.earlier(&identity)?
        } else {
            None
        };
        let replace = options.force || earlier.as_ref().is_some_and(|mark| mark.replace);
        let (target, length) = (&self.names.target, self.length()?);
        let target_length = fs::metadata(target).ok().map(|found| found.len());
        match earlier {
            // It was stopped after the rename.
            Some(mark) if mark.whole && length == 0 && target_length == Some(mark.bytes) => {
                self.mark = mark;
                return fs::remove_file(&self.names.part);
            }
            _ if target_length.is_some() && !replace => return Err(self.target_exists()),
            Some(mark) if length > 0 => {
                self.take_up(&mark)?;
                self.mark = Checkpoint { replace, ..mark };
                return Ok(());
            }
            _ if length > 0 && !options.force => {
                return Err(self.refusal(if self.names.checkpoint.exists() {
                    "holds an unfinished export: add <option:resume> to continue it, or <option:force> to start over"
                } else {
                    "exists and has no checkpoint to resume from: add <option:force> to start over"
                }));
            }
            _ => {}
        }
        self.mark = Checkpoint {
            identity,
            replace,
            ..Checkpoint::default()
        };
        self.mark.save(&self.names.checkpoint)?;
        self.truncate()
    }

    /// The checkpoint of an earlier run of the same export, if there is one.
    fn earlier(&self, identity: &Identity) -> io::Result<Option<Checkpoint>> {
        let bytes = match fs::read(&self.names.checkpoint) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        let mark = Checkpoint::parse(&bytes)
            .map_err(|fault| self.cannot_resume(&format!("its checkpoint {fault}")))?;
        match mark.difference(identity) {
            None => Ok(Some(mark)),
            Some(part) => Err(self.refusal(&format!(
                "is an export with another {part}: repeat its command with <option:resume>, or start \
                 over with <option:force> in place of <option:resume>"
            ))),
        }
    }

    /// Checks that the file begins with the bytes that `mark` describes, and drops the rest.
    fn take_up(&mut self, mark: &Checkpoint) -> io::Result<()> {
        let (mut kept, mut block) = ((&self.file).take(mark.bytes), vec![0; 1 << 20]);
        while let length @ 1.. = kept.read(&mut block)? {
            self.crc.update(&block[..length]);
            self.written += length as u64;
        }
        if (self.written, self.crc.clone().finalize()) != (mark.bytes, mark.crc32) {
            return Err(self.cannot_resume("it was changed or cut short after the export stopped"));
        }
        self.truncate()
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn truncate(&self) -> io::Result<()> {
        if self.length()? > self.written {
            self.file.set_len(self.written)?;
        }
        Ok(())
    }

    fn advance(&mut self, report: &Report) {
        self.mark.rows = report.rows;
        self.mark.misfits = report.misfits;
        self.mark.first_misfit.clone_from(&report.first_misfit);
        self.mark.withheld = report.withheld;
        self.mark.bytes = self.written;
        self.mark.crc32 = self.crc.clone().finalize();
    }

    fn await_save(&mut self) -> io::Result<()> {
        let joined = self.saving.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn save_now(&mut self) -> io::Result<()> {
        self.await_save()?;
        save(&self.file, &self.mark, &self.names.checkpoint)
    }

    /// Gives a whole export its name.
    pub fn publish(&self) -> io::Result<()> {
        let Names {
            target,
            part,
            checkpoint,
        } = &self.names;
        if part.exists() {
            if let Ok(replaced) = fs::metadata(target) {
                if !self.mark.replace {
                    return Err(self.target_exists());
                }
                self.file.set_permissions(replaced.permissions())?;
            }
            fs::rename(part, target)?;
        }
        fs::remove_file(checkpoint)
    }

    fn target_exists(&self) -> io::Error {
        let target = self.names.target.display();
        io::Error::other(Error::request(format!(
            "{target} exists: add <option:force> to replace it, or choose another name"
        )))
    }

    fn cannot_resume(&self, because: &str) -> io::Error {
        self.refusal(&format!(
            "cannot be resumed, since {because}: start over with <option:force> in place of <option:resume>"
        ))
    }

    fn refusal(&self, predicate: &str) -> io::Error {
        io::Error::other(Error::request(format!("{} {predicate}", self.name())))
    }
}

impl Write for PartFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.crc.update(&bytes[..length]);
        self.written += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for PartFile {
    fn take_back(&mut self) -> io::Result<Option<Box<dyn Read>>> {
        self.mark = Checkpoint {
            identity: self.mark.identity.clone(),
            replace: self.mark.replace,
            ..Checkpoint::default()
        };
        self.save_now()?;
        // The old file lives on, nameless, for as long as it is read.
        fs::remove_file(&self.names.part)?;
        let mut earlier = std::mem::replace(&mut self.file, lock(&self.names.part)?);
        (self.written, self.crc) = Default::default();
        earlier.rewind()?;
        Ok(Some(Box::new(earlier)))
    }

    #[cfg(feature = "xlsx")]
    fn directory(&self) -> Option<PathBuf> {
        Some(self.names.part.with_file_name("."))
    }
}

impl Destination for PartFile {
    fn name(&self) -> String {
        self.names.part.display().to_string()
    }

    fn written(&self) -> u64 {
        self.written
    }

    fn cut(&mut self, cursor: String, report: &Report, sink: &dyn Sink) -> io::Result<()> {
        self.mark.sink = BASE64_STANDARD.encode(sink.state()?);
        self.mark.cursor = cursor;
        self.advance(report);
        let busy = self.saving.as_ref().is_some_and(|save| !save.is_finished());
        if busy || self.saved_at.is_some_and(|at| at.elapsed() < CUT_INTERVAL) {
            return Ok(());
        }
        self.await_save()?;
        let (file, mark) = (self.file.try_clone()?, self.mark.clone());
        let path = self.names.checkpoint.clone();
        self.saving = Some(thread::Builder::new().spawn(move || save(&file, &mark, &path))?);
        self.saved_at = Some(Instant::now());
        Ok(())
    }

    fn complete(&mut self, report: &Report) -> io::Result<()> {
        self.advance(report);
        self.mark.whole = true;
        self.save_now()?;
        self.publish()
    }

    fn abandon(&mut self, error: Error) -> Error {
        if self.mark.bytes == 0 {
            // A save under way would bring the checkpoint back.
            let _ = self.await_save();
            let _ = fs::remove_file(&self.names.part);
            let _ = fs::remove_file(&self.names.checkpoint);
            return error;
        }
        // If the last cut cannot be saved, as on a full disk, an earlier one stands.
        self.written = self.mark.bytes;
        let _ = self.truncate().and_then(|()| self.save_now());
        let _ = self.await_save();
        if error.kind().is_wrong_request() {
            return error;
        }
        error.followed_by(format_args!(
            "{} is kept: run the same command with <option:resume> to continue",
            self.name()
        ))
    }
}

pub(super) fn check_parent(target: &Path) -> Result<()> {
    let directory = target.parent().filter(|path| *path != Path::new(""));
    if let Some(missing) = directory.filter(|path| !path.is_dir()) {
        return Err(Error::request(format!(
            "there is no directory {}: create it, or export to another",
            missing.display()
        )));
    }
    Ok(())
}

fn save(part: &File, mark: &Checkpoint, path: &Path) -> io::Result<()> {
    part.sync_data()?;
    mark.save(path)
}

pub(super) fn lock(path: &Path) -> io::Result<File> {
    let started = Instant::now();
    loop {
        let mut options = File::options();
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        // Some file systems have no locks. A file whose holder has just renamed it is not ours.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && path.exists() {
            return Ok(file);
        }
        if started.elapsed() > LOCK_WAIT {
            return Err(io::Error::other(Error::request(format!(
                "another export is writing {}: wait for it, or choose another name",
                path.display()
            ))));
        }
        thread::sleep(Duration::from_millis(20));
    }
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
