//! `FILE.part.snapshot`, which names the snapshot that an unfinished export took for itself.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use hbpage_model::{Error, Result};

use super::Options;
use super::encoder::explain;
use super::part::{lock, with_suffix};

const PREFIX: &str = "hbpage-export-";

/// It is locked, so that no other export to the same file drops the snapshot.
pub struct SnapshotNote {
    target: PathBuf,
    file: File,
    name: Option<String>,
}

impl SnapshotNote {
    /// A name that no snapshot has. It also differs in a child process after `fork`.
    pub fn fresh_name() -> String {
        let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        format!(
            "{PREFIX}{now}-{}-{:08x}",
            std::process::id(),
            fastrand::u32(..)
        )
    }

    /// Whether the export goes on from a checkpoint, and so needs the snapshot that it began with.
    pub fn is_resumed(target: &Path, options: &Options) -> bool {
        options.resume && beside(target, ".part.checkpoint").exists()
    }

    /// Fails if the export would refuse to replace a file, so that no table is flushed in vain.
    pub fn open(target: &Path, options: &Options) -> Result<Self> {
        super::options::check_local(target)?;
        let mut obstacles = [target.to_owned(), beside(target, ".part")].into_iter();
        if !(options.force || Self::is_resumed(target, options))
            && let Some(obstacle) = obstacles.find(|path| path.exists())
        {
            let or_resume = match options.resume {
                true => "",
                false => ", or <option:resume> to continue an unfinished export",
            };
            return Err(Error::request(format!(
                "{} exists: add <option:force> to replace it{or_resume}",
                obstacle.display()
            )));
        }
        let path = beside(target, ".part.snapshot");
        let read = || {
            let (file, mut name) = (lock(&path)?, String::new());
            (&file).take(255).read_to_string(&mut name)?;
            Ok(Self {
                target: target.to_owned(),
                file,
                // Whatever the file says, no other snapshot is ever dropped.
                name: name.starts_with(PREFIX).then_some(name),
            })
        };
        read().map_err(|cause: io::Error| explain(path.display(), cause))
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn set_name(&mut self, name: &str) -> Result<()> {
        let mut write = || {
            self.file.set_len(0)?;
            self.file.rewind()?;
            self.file.write_all(name.as_bytes())?;
            self.file.sync_data()
        };
        write().map_err(|cause| Error::io("note the snapshot's name", cause))?;
        self.name = Some(name.to_owned());
        Ok(())
    }

    /// Whether a checkpoint is left that needs the snapshot.
    pub fn is_needed(&self) -> bool {
        self.name.is_some() && beside(&self.target, ".part.checkpoint").exists()
    }

    pub fn remove(self) {
        let _ = fs::remove_file(beside(&self.target, ".part.snapshot"));
    }
}

/// A directory's name may end in a slash.
fn beside(target: &Path, suffix: &str) -> PathBuf {
    with_suffix(target.components().as_path(), suffix)
}
