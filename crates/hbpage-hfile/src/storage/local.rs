//! A root directory on this machine.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::ready;
use hbpage_common::{Error, ErrorKind, Result};

use super::{Contents, FileSystem, Found};

pub(super) struct Directory(pub PathBuf);

struct Opened {
    file: File,
    size: u64,
}

impl FileSystem for Directory {
    fn open(&self, path: &str) -> Found<Arc<dyn Contents>> {
        found(File::open(self.0.join(path)).and_then(|file| {
            let size = file.metadata()?.len();
            Ok(Arc::new(Opened { file, size }) as _)
        }))
    }

    fn subdirectories(&self, path: &str) -> Found<Vec<String>> {
        found(fs::read_dir(self.0.join(path)).and_then(|entries| {
            let mut names = Vec::new();
            for entry in entries {
                let entry = entry?;
                if entry.path().is_dir() {
                    names.push(entry.file_name().to_string_lossy().into_owned());
                }
            }
            Ok(names)
        }))
    }
}

impl Contents for Opened {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Found<Bytes> {
        let mut buffer = vec![0; (range.end - range.start) as usize];
        let read = fill(&self.file, range.start, &mut buffer);
        Box::pin(ready(read.map(|()| Some(buffer.into()))))
    }

    fn local(&self) -> Option<&File> {
        Some(&self.file)
    }
}

#[cfg(unix)]
pub(super) fn fill(file: &File, offset: u64, buffer: &mut [u8]) -> Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset).map_err(failure)
}

#[cfg(windows)]
pub(super) fn fill(file: &File, offset: u64, buffer: &mut [u8]) -> Result<()> {
    match std::os::windows::fs::FileExt::seek_read(file, buffer, offset).map_err(failure)? {
        read if read == buffer.len() => Ok(()),
        _ => Err(failure(io::ErrorKind::UnexpectedEof.into())),
    }
}

fn found<T: Send + 'static>(outcome: io::Result<T>) -> Found<T> {
    Box::pin(ready(match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(failure),
    }))
}

fn failure(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::PermissionDenied => Error::new(ErrorKind::Denied, error.to_string()),
        io::ErrorKind::UnexpectedEof => Error::new(ErrorKind::Server, "the file ends early"),
        _ => Error::new(ErrorKind::Server, error.to_string()),
    }
}
