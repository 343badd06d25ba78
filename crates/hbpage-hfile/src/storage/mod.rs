//! Where HBase's root directory is kept: on a local disk, in HDFS or in S3.
//!
//! A file or directory that is not there is `None` and not an error, because HBase moves files to
//! its archive at any time and the caller knows where else to look.

#[cfg(feature = "hdfs")]
mod hdfs;
mod local;
#[cfg(any(feature = "hdfs", feature = "s3"))]
mod remote;
#[cfg(feature = "s3")]
mod s3;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use bytes::Bytes;
use futures_util::future::{BoxFuture, ready};
use hbpage_common::{Error, ErrorKind, Result};

/// Hadoop's settings by name, such as `fs.defaultFS`.
pub type Settings = BTreeMap<String, String>;

/// An answer on its way. `None` if what was asked for does not exist.
type Found<T> = BoxFuture<'static, Result<Option<T>>>;

/// One kind of storage. Paths are relative to the root. An error gives only the cause.
trait FileSystem: Send + Sync {
    fn open(&self, path: &str) -> Found<Arc<dyn Contents>>;

    fn subdirectories(&self, path: &str) -> Found<Vec<String>>;
}

/// An open file of a [`FileSystem`].
trait Contents: Send + Sync {
    fn size(&self) -> u64;

    /// `range` is not empty, and ends within the file.
    fn read(&self, range: Range<u64>) -> Found<Bytes>;

    fn local(&self) -> Option<&std::fs::File> {
        None
    }
}

/// A root directory. Clones share its connections.
///
/// Calls on a local disk block in place. Others run on threads of their own, so their futures need
/// no particular executor.
#[derive(Clone)]
pub struct Storage {
    address: Arc<str>,
    files: Arc<dyn FileSystem>,
}

impl Storage {
    /// The directory at a `file:`, `hdfs:`, `viewfs:`, `s3:` or `s3a:` address. As in Hadoop, a bare
    /// path is in `fs.defaultFS`. No server is contacted yet.
    pub fn new(address: &str, settings: &Settings) -> Result<Self> {
        let default = settings.get("fs.defaultFS").map_or("file:", String::as_str);
        let (mut scheme, mut host, path) = split(address)?;
        if host.is_empty() && default.starts_with(&scheme) {
            (scheme, host, _) = split(default)?;
        }
        let path = path.trim_end_matches('/');
        let address = format!("{scheme}://{host}{path}");
        let refusal = |why: &str| Error::config(format!("cannot use {address}: {why}"));
        let files: Result<Arc<dyn FileSystem>> = match (scheme.as_str(), host) {
            ("file", "" | "localhost") => {
                return Ok(Self::local(Path::new(&format!("{path}/"))));
            }
            ("file", _) => Err(Error::config("write file:///DIRECTORY, with three slashes")),
            (_, "") => Err(Error::config("it names no host or bucket")),
            #[cfg(feature = "hdfs")]
            ("hdfs" | "viewfs", _) => hdfs::connect(&scheme, host, path, settings),
            #[cfg(feature = "s3")]
            ("s3" | "s3a", _) => s3::connect(host, path, settings),
            _ => Err(Error::config(
                "files are read from file://, from hdfs:// with the cargo feature `hdfs`, and \
                 from s3:// with the feature `s3`",
            )),
        };
        Ok(Self {
            files: files.map_err(|cause| refusal(&cause.to_string()))?,
            address: address.into(),
        })
    }

    /// A directory on this machine.
    pub fn local(root: &Path) -> Self {
        let address = format!("file://{}", root.display());
        Self {
            address: address.strip_suffix('/').unwrap_or(&address).into(),
            files: Arc::new(local::Directory(root.to_owned())),
        }
    }

    /// Whether its calls block in place, so that their futures are ready at once.
    pub fn is_local(&self) -> bool {
        self.address.starts_with("file:")
    }

    /// Opens the file at `path`, which is relative to the root.
    pub async fn open(&self, path: &str) -> Result<Option<File>> {
        let address = self.address_of(path)?;
        let opened = self.files.open(path).await;
        let contents = opened.map_err(|cause| unreadable(&address, &cause))?;
        Ok(contents.map(|contents| File { address, contents }))
    }

    /// The whole of a small file. Fails if it has more than `max_bytes`.
    pub async fn read(&self, path: &str, max_bytes: u64) -> Result<Option<Bytes>> {
        match self.open(path).await? {
            Some(file) if file.size() > max_bytes => Err(Error::new(
                ErrorKind::Unsupported,
                format!("{} is over the limit of {max_bytes} bytes", file.address),
            )),
            Some(file) => file.read(0..file.size()).await,
            None => Ok(None),
        }
    }

    /// The names of a directory's subdirectories, sorted.
    pub async fn list(&self, directory: &str) -> Result<Option<Vec<String>>> {
        let address = self.address_of(directory)?;
        let listed = self.files.subdirectories(directory).await;
        let mut names = listed.map_err(|cause| unreadable(&address, &cause))?;
        names.iter_mut().for_each(|names| names.sort());
        Ok(names)
    }

    /// Paths are built from a manifest's names, which must not lead out of the root.
    fn address_of(&self, path: &str) -> Result<Arc<str>> {
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::invalid(format!("{path:?} is no path under {self}")));
        }
        Ok(format!("{self}/{path}").into())
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Storage({self})")
    }
}

/// An open file. Clones share it.
#[derive(Clone)]
pub struct File {
    address: Arc<str>,
    contents: Arc<dyn Contents>,
}

impl File {
    /// Its length when it was opened.
    pub fn size(&self) -> u64 {
        self.contents.size()
    }

    /// Whether a read costs a system call, and not a round trip.
    pub fn is_local(&self) -> bool {
        self.contents.local().is_some()
    }

    /// Exactly the bytes in `range`, or `None` if the file has gone since it was opened.
    ///
    /// The read starts at once, so calling early reads ahead. Dropping the future cancels it.
    pub fn read(&self, range: Range<u64>) -> BoxFuture<'static, Result<Option<Bytes>>> {
        let address = Arc::clone(&self.address);
        let short = move || Error::new(ErrorKind::Server, "the file ends early");
        // The HDFS client panics on a range past the end.
        let reading: Found<Bytes> = match range.end.checked_sub(range.start) {
            Some(0) => Box::pin(ready(Ok(Some(Bytes::new())))),
            Some(_) if range.end <= self.size() => self.contents.read(range.clone()),
            _ => Box::pin(ready(Err(short()))),
        };
        Box::pin(async move {
            let checked = reading.await.and_then(|bytes| match bytes {
                Some(bytes) if bytes.len() as u64 != range.end - range.start => Err(short()),
                bytes => Ok(bytes),
            });
            checked.map_err(|cause| unreadable(&address, &cause))
        })
    }

    /// Fills `buffer` from `offset` on, blocking the thread. False if the file has gone.
    pub fn read_blocking(&self, offset: u64, buffer: &mut [u8]) -> Result<bool> {
        if let Some(file) = self.contents.local() {
            let read = local::fill(file, offset, buffer);
            return (read.map(|()| true)).map_err(|cause| unreadable(&self.address, &cause));
        }
        let bytes = wait(self.read(offset..offset.saturating_add(buffer.len() as u64)))?;
        Ok(bytes.map(|bytes| buffer.copy_from_slice(&bytes)).is_some())
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "File({})", self.address)
    }
}

/// Blocks this thread until a future of this module is done.
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // Inside a task, Tokio would otherwise put off a wake-up until the task yields.
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

fn unreadable(address: &str, cause: &Error) -> Error {
    Error::new(cause.kind(), format!("cannot read {address}: {cause}"))
}

/// An address's scheme in lower case, its host and its path. The first two may be empty.
fn split(address: &str) -> Result<(String, &str, &str)> {
    let (scheme, rest) = match address.starts_with('/') {
        true => ("", address),
        false => address.split_once(':').unwrap_or(("", address)),
    };
    let (host, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    // These two messages do not quote the address, which may hold a key.
    // A key may hold a slash, and then its `@` seems to be in the path.
    let has_no_port = |(_, port): (_, &str)| port.parse::<u16>().is_err();
    let has_user = path.contains('@') && host.rsplit_once(':').is_some_and(has_no_port);
    if !host.is_empty() && (has_user || host.contains('@') || rest.contains('?')) {
        return Err(Error::config(
            "the address of a root directory takes no user, key or `?`; \
             give them as settings, such as fs.s3a.access.key and fs.s3a.secret.key",
        ));
    }
    if !path.is_empty() && !path.starts_with('/') {
        return Err(Error::config(
            "write a root directory as file:///DIRECTORY, hdfs://HOST:8020/DIRECTORY or \
             s3://BUCKET/DIRECTORY",
        ));
    }
    Ok((scheme.to_ascii_lowercase(), host, path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_hadoop_reads_them() {
        let shown = |address| Storage::new(address, &Settings::new()).map(|s| s.to_string());
        for address in ["file:///a/b/", "file:/a/b", "FILE://localhost/a/b", "/a/b"] {
            assert_eq!(shown(address).unwrap(), "file:///a/b");
        }
        let elsewhere = Settings::from([("fs.defaultFS".into(), "abfs://a@b".into())]);
        assert!(Storage::new("file:///a@b", &elsewhere).is_ok());
        assert!(split("hdfs://nn:8020/user/a@REALM").is_ok());
        for (address, remedy) in [
            ("file://a/b", "three slashes"),
            ("a/b", "file:///DIRECTORY"),
            ("ftp://127.0.0.1/b", "files are read from"),
            ("s3a://id:s3/cret@bucket/b", "as settings"),
            ("s3://bucket/b?fs.s3a.secret.key=s3cret", "as settings"),
        ] {
            let refusal = shown(address).unwrap_err().to_string();
            assert!(refusal.contains(remedy), "{refusal}");
            assert!(!refusal.contains("cret@") && !refusal.contains("s3cret"));
        }
    }

    #[test]
    fn a_missing_file_is_told_from_a_failure() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(directory.path().join("d/inner")).unwrap();
        std::fs::write(directory.path().join("d/f"), "12345").unwrap();
        let root = Storage::local(directory.path());
        assert_eq!(wait(root.list("d")).unwrap().unwrap(), ["inner"]);
        assert_eq!(wait(root.list("e")).unwrap(), None);
        assert_eq!(wait(root.read("d/g", 5)).unwrap(), None);
        assert_eq!(wait(root.read("d/f", 5)).unwrap().unwrap(), "12345");
        assert!(wait(root.read("d/f", 4)).is_err());
        assert!(wait(root.read("d/../d/f", 5)).is_err());
        let file = wait(root.open("d/f")).unwrap().unwrap();
        assert_eq!(wait(file.read(1..3)).unwrap().unwrap(), "23");
        assert!(wait(file.read(1..6)).is_err());
        assert!(file.read_blocking(4, &mut [0; 2]).is_err());
    }
}
