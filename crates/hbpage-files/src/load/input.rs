//! Where a load's bytes come from.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Instant;

use hbpage_model::{Error, ErrorKind, Progress, Result};

/// A file or stream of records.
pub struct Input {
    name: String,
    medium: Medium,
}

enum Medium {
    /// A regular file, which can be read again.
    File(File),
    Stream(Box<dyn Read + Send>),
}

impl Input {
    /// Opens a file. With the `compression` feature, `.gz` and `.zst` files are unpacked.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let unreadable = |cause: io::Error| Error::request(format!("cannot read {name}: {cause}"));
        let file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        let medium = if metadata.is_dir() {
            return Err(unreadable(io::ErrorKind::IsADirectory.into()));
        } else if metadata.is_file() {
            Medium::File(file)
        } else {
            Medium::Stream(Box::new(file))
        };
        Ok(Self { name, medium })
    }

    /// Takes any reader. `name` stands in messages, and its extension counts as a file's does.
    pub fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self {
            name: name.into(),
            medium: Medium::Stream(Box::new(reader)),
        }
    }

    /// The size in bytes, if this is a regular file.
    pub fn size(&self) -> Option<u64> {
        match &self.medium {
            Medium::File(file) => file.metadata().ok().map(|metadata| metadata.len()),
            Medium::Stream(_) => None,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Whether [`Self::twice`] needs no copy.
    pub(super) fn is_file(&self) -> bool {
        matches!(self.medium, Medium::File(_))
    }

    /// Two inputs with the same bytes, to be read one after the other.
    pub(super) fn twice(self) -> Result<[Self; 2]> {
        let Self { name, medium } = self;
        let copy = || -> io::Result<[File; 2]> {
            let file = match medium {
                Medium::File(file) => file,
                Medium::Stream(mut stream) => {
                    let mut file = tempfile::tempfile()?;
                    io::copy(&mut stream, &mut file)?;
                    file
                }
            };
            Ok([file.try_clone()?, file])
        };
        let files =
            copy().map_err(|cause| Error::io(format_args!("keep a copy of {name}"), cause))?;
        Ok(files.map(|file| Self {
            name: name.clone(),
            medium: Medium::File(file),
        }))
    }

    /// The unpacked bytes from the start. `progress` follows those of a file.
    pub(super) fn unpack(self, progress: Progress) -> Result<Box<dyn Read + Send>> {
        let size = self.size().unwrap_or_default();
        let Self { name, medium } = self;
        let unreadable = |cause| Error::io(format_args!("read {name}"), cause);
        let packed: Box<dyn Read + Send> = match medium {
            Medium::File(mut file) => {
                file.rewind().map_err(unreadable)?;
                progress.reach(0.0, Instant::now());
                Box::new(Followed {
                    file,
                    read: 0,
                    size,
                    progress,
                })
            }
            Medium::Stream(stream) => stream,
        };
        let refuse = |remedy| Err(Error::new(ErrorKind::Record, format!("{name}: {remedy}")));
        let extension = Path::new(&name).extension().unwrap_or_default();
        match extension.to_ascii_lowercase().to_str() {
            #[cfg(feature = "compression")]
            Some("gz") => Ok(Box::new(flate2::read::MultiGzDecoder::new(packed))),
            #[cfg(feature = "compression")]
            Some("zst") => Ok(Box::new(zstd::Decoder::new(packed).map_err(unreadable)?)),
            #[cfg(not(feature = "compression"))]
            Some("gz" | "zst") => refuse("unpack it first, or turn on the `compression` feature"),
            Some("xlsx" | "xls" | "ods" | "parquet" | "zip") => {
                refuse("only CSV, TSV and JSON Lines can be loaded; save it as one of those")
            }
            _ => Ok(packed),
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.name).finish()
    }
}

struct Followed {
    file: File,
    read: u64,
    size: u64,
    progress: Progress,
}

impl Read for Followed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        let fraction = self.read as f64 / self.size.max(self.read).max(1) as f64;
        self.progress.reach(fraction, Instant::now());
        Ok(count)
    }
}
