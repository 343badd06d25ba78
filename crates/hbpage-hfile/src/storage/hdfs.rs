//! A root directory in HDFS.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use hbpage_common::{Error, ErrorKind, Result};
use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use tokio::sync::Mutex;

use super::remote::Threads;
use super::{Contents, FileSystem, Found, Settings};

const NAME_NODE_PORT: u16 = 8020;

#[derive(Clone)]
struct Hdfs {
    client: Client,
    root: Arc<str>,
    threads: Arc<Threads>,
}

struct Opened {
    hdfs: Hdfs,
    path: Arc<str>,
    size: usize,
    reader: Arc<Mutex<Arc<FileReader>>>,
}

pub(super) fn connect(
    scheme: &str,
    host: &str,
    root: &str,
    settings: &Settings,
) -> Result<Arc<dyn FileSystem>> {
    let setting = |name: &str| settings.get(name).filter(|value| !value.is_empty());
    let is_complete = scheme == "viewfs"
        || host.contains(':')
        || setting(&format!("dfs.ha.namenodes.{host}")).is_some();
    let url = match setting(&format!("dfs.namenode.rpc-address.{host}")) {
        _ if is_complete => format!("{scheme}://{host}"),
        Some(name_node) => format!("hdfs://{name_node}"),
        None => format!("hdfs://{host}:{NAME_NODE_PORT}"),
    };
    let threads = Threads::start()?;
    // Hadoop's 15 attempts would keep a user waiting for minutes on a mistyped address.
    let patience = [("dfs.client.failover.max.attempts".into(), "5".into())];
    let mut builder = ClientBuilder::new()
        .with_url(url)
        // `settings` has the site files already, with their includes and variables resolved.
        .with_config_dir("/dev/null")
        .with_config(patience.into_iter().chain(settings.clone()))
        .with_io_runtime(threads.runtime().handle().clone());
    if let Some(keytab) = setting("hbase.client.keytab.file") {
        builder = builder.with_kerberos_keytab(keytab);
    }
    if let Some(principal) = setting("hbase.client.keytab.principal") {
        builder = builder.with_kerberos_principal(principal);
    }
    Ok(Arc::new(Hdfs {
        client: builder.build().map_err(failure)?,
        root: root.into(),
        threads,
    }))
}

impl FileSystem for Hdfs {
    fn open(&self, path: &str) -> Found<Arc<dyn Contents>> {
        let (hdfs, path) = (self.clone(), format!("{}/{path}", self.root));
        self.threads.run(async move {
            let reader = found(hdfs.client.read(&path).await)?;
            Ok(reader.map(|reader| {
                Arc::new(Opened {
                    hdfs,
                    path: path.into(),
                    size: reader.file_length(),
                    reader: Arc::new(Mutex::new(Arc::new(reader))),
                }) as _
            }))
        })
    }

    fn subdirectories(&self, path: &str) -> Found<Vec<String>> {
        let (client, path) = (self.client.clone(), format!("{}/{path}", self.root));
        self.threads.run(async move {
            Ok(found(client.list_status(&path, false).await)?.map(|all| {
                let directories = all.iter().filter(|entry| entry.isdir);
                let names = directories.filter_map(|entry| entry.path.rsplit('/').next());
                names.map(str::to_owned).collect()
            }))
        })
    }
}

impl Contents for Opened {
    fn size(&self) -> u64 {
        self.size as u64
    }

    fn read(&self, range: Range<u64>) -> Found<Bytes> {
        let (start, length) = (range.start as usize, (range.end - range.start) as usize);
        let (client, path) = (self.hdfs.client.clone(), Arc::clone(&self.path));
        let kept = Arc::clone(&self.reader);
        self.hdfs.threads.run(async move {
            let reader = kept.lock().await.clone();
            if let Ok(bytes) = reader.read_range(start, length).await {
                return Ok(Some(bytes));
            }
            // A reader keeps the blocks' places and tokens from when it was opened. Blocks move,
            // and tokens expire.
            match found(client.read(&path).await)? {
                Some(fresh) if fresh.file_length() == reader.file_length() => {
                    let fresh = Arc::new(fresh);
                    *kept.lock().await = Arc::clone(&fresh);
                    found(fresh.read_range(start, length).await)
                }
                _ => Ok(None),
            }
        })
    }
}

fn found<T>(outcome: hdfs_native::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(HdfsError::FileNotFound(_)) => Ok(None),
        outcome => outcome.map(Some).map_err(failure),
    }
}

fn failure(error: HdfsError) -> Error {
    const LOG_IN: &str = "; check hadoop.security.authentication, and run kinit or set \
                          hbase.client.keytab.file and hbase.client.keytab.principal";
    let (kind, remedy) = match &error {
        HdfsError::PermissionDenied(_) => (
            ErrorKind::Denied,
            "; read as HBase's own account, or have it grant you HDFS ACLs or export the snapshot",
        ),
        HdfsError::SASLError(_) | HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => {
            (ErrorKind::Denied, LOG_IN)
        }
        HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _)
            if class.contains(".security.") =>
        {
            (ErrorKind::Denied, LOG_IN)
        }
        HdfsError::IOError(_) | HdfsError::LookupError(_) => (
            ErrorKind::Unavailable,
            "; check the address, and for a name service set HADOOP_CONF_DIR",
        ),
        _ => (ErrorKind::Server, ""),
    };
    // A Java stack trace may follow the first line.
    let said = error.to_string();
    let said = said.lines().next().unwrap_or_default();
    Error::new(kind, format!("{said}{remedy}"))
}
