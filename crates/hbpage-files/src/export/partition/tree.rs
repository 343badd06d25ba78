//! The directories on disk. They are made in `DIR.part/new`, which becomes `DIR` once it is whole.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use hbpage_model::{Error, Result};

use crate::export::encoder::{Encoder, Encoding, Sink, explain};
use crate::export::part::{check_parent, lock, with_suffix};
use crate::export::piece::Piece;
use crate::export::{Compression, Report};

/// Each directory's one file is named this, with its format's ending.
const STEM: &str = "rows.";

/// Dropping it removes all that it has not published.
pub(super) struct Tree {
    target: PathBuf,
    force: bool,
    /// `DIR.part`.
    work: PathBuf,
    _lock: File,
    file_name: String,
    open: Option<(File, Box<dyn Sink>)>,
    /// Of the files that are finished.
    pub totals: Report,
}

impl Tree {
    pub fn start(target: PathBuf, encoding: Encoding, force: bool) -> Result<Self> {
        // This drops a trailing slash, behind which `.part` would lie inside the target.
        let target = PathBuf::from_iter(target.components());
        if target.file_name().is_none() {
            let target = target.display();
            return Err(Error::request(format!(
                "an export cannot replace {target}: name a new directory in it"
            )));
        }
        check_parent(&target)?;
        let work = with_suffix(&target, ".part");
        let claimed = check_replaceable(&target, force).and_then(|()| claim(&work));
        let ending = match encoding.compression {
            Compression::Gzip if encoding.format.is_text() => ".gz",
            Compression::Zstd if encoding.format.is_text() => ".zst",
            _ => "",
        };
        Ok(Self {
            _lock: claimed.map_err(|cause| explain(work.display(), cause))?,
            target,
            force,
            work,
            file_name: format!("{STEM}{}{ending}", encoding.format),
            open: None,
            totals: Report::default(),
        })
    }

    /// Writes the next piece of the file in `directory`.
    pub fn write(&mut self, directory: &Path, piece: &Piece, encoder: &dyn Encoder) -> Result<()> {
        let directory = self.work.join("new").join(directory);
        let path = directory.join(&self.file_name);
        let mut write = || {
            let (mut file, mut sink) = match self.open.take() {
                Some(open) => open,
                // Where names ignore case, two values can have one directory. That must fail.
                None => fs::create_dir_all(&directory)
                    .and_then(|()| Ok((File::create_new(&path)?, encoder.sink())))?,
            };
            sink.write(piece, &mut file)?;
            if !piece.is_last {
                self.open = Some((file, sink));
                return Ok(());
            }
            sink.finish(&mut file)?;
            self.totals.bytes += file.stream_position()?;
            self.totals.rows += piece.totals.rows;
            self.totals.misfits += piece.totals.misfits;
            let first = self.totals.first_misfit.take();
            self.totals.first_misfit = first.or_else(|| piece.totals.first_misfit.clone());
            file.sync_data()
        };
        write().map_err(|cause| explain(path.display(), cause))
    }

    pub fn publish(self) -> Result<Report> {
        let (target, new, old) = (&self.target, self.work.join("new"), self.work.join("old"));
        let rename = || {
            check_replaceable(target, self.force)?;
            if let Ok(replaced) = fs::metadata(target) {
                fs::set_permissions(&new, replaced.permissions())?;
                fs::rename(target, &old)?;
            }
            fs::rename(&new, target).inspect_err(|_| drop(fs::rename(&old, target)))
        };
        rename().map_err(|cause| explain(target.display(), cause))?;
        Ok(self.totals.clone())
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // The next export removes whatever is left.
        let _ = clear(&self.work)
            .and_then(|()| fs::remove_file(self.work.join("lock")))
            .and_then(|()| fs::remove_dir(&self.work));
    }
}

/// Makes `work` ours, with an empty `new`, and gives its lock.
fn claim(work: &Path) -> io::Result<File> {
    if work.exists() && !work.join("lock").exists() && !is_empty(work) {
        return Err(refusal(
            work,
            "is in the way: move it, or choose another name",
        ));
    }
    fs::create_dir_all(work)?;
    let lock = lock(&work.join("lock"))?;
    clear(work)?;
    fs::create_dir(work.join("new"))?;
    Ok(lock)
}

fn clear(work: &Path) -> io::Result<()> {
    let left = ["new", "old"].map(|name| work.join(name));
    (left.iter().filter(|path| path.exists())).try_for_each(fs::remove_dir_all)
}

/// Not even `force` replaces a directory that holds anything but an earlier export.
fn check_replaceable(target: &Path, force: bool) -> io::Result<()> {
    let Ok(found) = fs::symlink_metadata(target) else {
        return Ok(());
    };
    let fault = if !found.is_dir() {
        "is a file or a link, and <option:partition_by> writes a directory: choose another name"
            .into()
    } else if let Some(other) = first_stranger(target, false)? {
        format!(
            "holds {}, which no export wrote: choose another name",
            other.display()
        )
    } else if !force && !is_empty(target) {
        "exists: add <option:force> to replace it, or choose another name".into()
    } else {
        return Ok(());
    };
    Err(refusal(target, &fault))
}

/// Anything under `directory` that is neither a partition nor a partition's file.
fn first_stranger(directory: &Path, is_partition: bool) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (kind, name) = (entry.file_type()?, entry.file_name());
        let name = name.to_string_lossy();
        let stranger = if kind.is_dir() && name.contains('=') {
            first_stranger(&entry.path(), true)?
        } else {
            (!(is_partition && kind.is_file() && name.starts_with(STEM))).then(|| entry.path())
        };
        if stranger.is_some() {
            return Ok(stranger);
        }
    }
    Ok(None)
}

fn is_empty(directory: &Path) -> bool {
    fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_none())
}

fn refusal(path: &Path, fault: &str) -> io::Error {
    io::Error::other(Error::request(format!("{} {fault}", path.display())))
}
