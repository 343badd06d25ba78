//! Finds a file wherever HBase has moved it, also in the middle of a read.

use std::sync::Mutex;

use bytes::Bytes;
use hbpage_common::{Error, ErrorKind, Result, lock};

use crate::input::{BAD_LENGTH, Fault};
use crate::storage::{File, Storage, wait};

/// Every move ends in the archive, so a second look there finds a file that moved meanwhile.
const PLACES: [&str; 5] = ["", "archive/", "mobdir/", ".tmp/", "archive/"];
/// A file moves twice at most.
const TRIES: usize = 3;

pub(crate) struct Handle {
    root: Storage,
    path: String,
    pub size: u64,
    /// The open file and its address.
    found: Mutex<(File, String)>,
}

/// The bytes that were last fetched from a remote file.
#[derive(Default)]
pub(crate) struct Fetched {
    offset: u64,
    bytes: Bytes,
}

impl Handle {
    /// Fails if the file has another size than `listed_size`.
    pub fn open(root: &Storage, path: &str, listed_size: Option<u64>) -> Result<Self> {
        let found = find(root, path, listed_size)?;
        Ok(Self {
            size: found.0.size(),
            found: Mutex::new(found),
            root: root.clone(),
            path: path.to_owned(),
        })
    }

    pub fn error(&self, fault: Fault) -> Error {
        fault.in_file(&lock(&self.found).1)
    }

    /// Fills `buffer` from `offset` on. A request to a remote file goes on to the offset `ahead`,
    /// and leaves its bytes in `fetched` for the next calls.
    pub fn fill(
        &self,
        offset: u64,
        buffer: &mut [u8],
        fetched: &mut Fetched,
        ahead: impl Fn() -> u64,
    ) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if end > self.size {
            return Err(self.error(BAD_LENGTH));
        }
        for _ in 0..=TRIES {
            if offset >= fetched.offset && end <= fetched.offset + fetched.bytes.len() as u64 {
                let start = (offset - fetched.offset) as usize;
                buffer.copy_from_slice(&fetched.bytes[start..start + buffer.len()]);
                return Ok(());
            }
            let file = lock(&self.found).0.clone();
            if file.is_local() {
                return file.read_blocking(offset, buffer).map(drop);
            }
            match wait(file.read(offset..ahead().clamp(end, self.size)))? {
                Some(bytes) => *fetched = Fetched { offset, bytes },
                None => *lock(&self.found) = find(&self.root, &self.path, Some(self.size))?,
            }
        }
        Err(missing(&self.root, &self.path))
    }
}

fn find(root: &Storage, path: &str, size: Option<u64>) -> Result<(File, String)> {
    for place in PLACES {
        if let Some(file) = wait(root.open(&format!("{place}{path}")))? {
            let address = format!("{root}/{place}{path}");
            if size.is_some_and(|size| size != file.size()) {
                let fault = Fault::Damaged("its size is not the one that the snapshot lists");
                return Err(fault.in_file(&address));
            }
            return Ok((file, address));
        }
    }
    Err(missing(root, path))
}

fn missing(root: &Storage, path: &str) -> Error {
    let message = format!(
        "the snapshot's file {path} is missing from {root} and its archive: the snapshot was \
         deleted or has expired, or its copy is not whole"
    );
    Error::new(ErrorKind::Damaged, message)
}
