//! The file that keeps a load's bad records.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use hbpage_model::{Error, ErrorKind, Result};

use super::records::Record;

/// Made at the first bad record. Once mended, it loads with the same options as the input did.
pub(super) struct RefusedFile {
    path: PathBuf,
    /// Decoded text is kept as UTF-8, and a byte order mark then overrides the input's encoding.
    mark_as_utf8: bool,
    file: Option<BufWriter<File>>,
}

impl RefusedFile {
    pub fn new(path: &Path, mark_as_utf8: bool) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0) {
            return Err(Error::request(format!(
                "{} exists; remove it, or name another file for the bad records",
                path.display()
            )));
        }
        Ok(Self {
            path: path.to_owned(),
            mark_as_utf8,
            file: None,
        })
    }

    pub fn keep(&mut self, record: &Record<'_>) -> Result<()> {
        self.write(record).map_err(|cause| self.failed(cause))
    }

    pub fn finish(mut self) -> Result<()> {
        let flushed = self.file.as_mut().map_or(Ok(()), Write::flush);
        flushed.map_err(|cause| self.failed(cause))
    }

    fn write(&mut self, record: &Record<'_>) -> io::Result<()> {
        let write_line = |file: &mut BufWriter<File>, line: &[u8]| {
            file.write_all(line)?;
            file.write_all(b"\n")
        };
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let mut file = BufWriter::new(File::create(&self.path)?);
                if self.mark_as_utf8 {
                    file.write_all("\u{feff}".as_bytes())?;
                }
                if let Some(header) = record.header {
                    write_line(&mut file, header)?;
                }
                self.file.insert(file)
            }
        };
        write_line(file, record.bytes)
    }

    /// Not `Error::io`: callers take a closed pipe for success, and here it leaves the load unfinished.
    fn failed(&self, cause: io::Error) -> Error {
        let message = format!("cannot write {}: {cause}", self.path.display());
        Error::new(ErrorKind::Io, message)
    }
}
