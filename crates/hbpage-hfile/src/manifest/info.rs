//! The names, tables and times of the snapshots in a root directory.

use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_common::names::{nearest, table_name};
use hbpage_common::{Error, ErrorKind, Result};
use prost::Message;

use crate::input::Fault;
use crate::storage::Storage;

const DIRECTORY: &str = ".hbase-snapshot";
const MAX_BYTES: u64 = 16 << 20;
const READS_AT_ONCE: usize = 16;

/// What a snapshot says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotInfo {
    /// The snapshot's name.
    pub name: String,
    /// Its table, as `name` or `namespace:name`.
    pub table: String,
    /// When it was taken, in milliseconds since 1970.
    pub created: i64,
    /// How many seconds after that HBase deletes it, if ever.
    pub ttl: Option<u64>,
    pub(crate) version: i32,
}

#[derive(Message)]
struct Description {
    #[prost(string, tag = "2")]
    table: String,
    #[prost(int64, tag = "3")]
    created: i64,
    #[prost(int32, tag = "5")]
    version: i32,
    #[prost(int64, tag = "8")]
    ttl: i64,
}

impl SnapshotInfo {
    /// Fails if no snapshot can have this name. HBase's rule is that for tables' names.
    pub fn check_name(name: &str) -> Result<()> {
        match table_name(name).is_ok() && !name.contains(':') {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "`{:.60}` is not a snapshot's name; write it with letters, digits, `_`, `-` and `.`",
                name.escape_debug().to_string()
            ))),
        }
    }

    /// Reads the snapshot that has this name now.
    pub async fn read(root: &Storage, name: &str) -> Result<Self> {
        Self::check_name(name)?;
        if let Some(info) = Self::find(root, name).await? {
            return Ok(info);
        }
        let names = names(root).await?;
        let others = names.iter().filter(|other| *other != name);
        let remedy = match nearest(name, others.map(String::as_str)) {
            Some(other) => format!("did you mean `{other}`?"),
            None => "`hbpage snapshot list` lists those that there are".into(),
        };
        let message = format!("{root} has no snapshot `{name}`; {remedy}");
        Err(Error::new(ErrorKind::SnapshotNotFound, message))
    }

    /// The finished snapshots, by name.
    pub async fn list(root: &Storage) -> Result<Vec<Self>> {
        let names = names(root).await?;
        // Unfinished snapshots are in `.tmp`.
        let finished = names.into_iter().filter(|name| !name.starts_with('.'));
        let reads = finished.map(|name| async move { Self::find(root, &name).await });
        let found: Vec<_> = (stream::iter(reads).buffered(READS_AT_ONCE).try_collect()).await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn find(root: &Storage, name: &str) -> Result<Option<Self>> {
        let path = path_in(name, ".snapshotinfo");
        let Some(bytes) = root.read(&path, MAX_BYTES).await? else {
            return Ok(None);
        };
        let description = (Description::decode(bytes).ok().filter(|it| it.created > 0))
            .ok_or_else(|| {
                Fault::Damaged("it cannot be read").in_file(&format!("{root}/{path}"))
            })?;
        Ok(Some(Self {
            name: name.to_owned(),
            table: (table_name(&description.table).unwrap_or(&description.table)).to_owned(),
            created: description.created,
            ttl: u64::try_from(description.ttl).ok().filter(|ttl| *ttl > 0),
            version: description.version,
        }))
    }
}

/// The path of one of a snapshot's own files.
pub(super) fn path_in(snapshot: &str, file: &str) -> String {
    format!("{DIRECTORY}/{snapshot}/{file}")
}

/// A mistyped root must not pass for one with no snapshots yet.
async fn names(root: &Storage) -> Result<Vec<String>> {
    match root.list(DIRECTORY).await? {
        Some(names) => Ok(names),
        None if root.list("data").await?.is_some() => Ok(Vec::new()),
        None => Err(Error::config(format!(
            "{root} is not HBase's root directory, since it has neither {DIRECTORY} nor data; \
             check the address or hbase.rootdir"
        ))),
    }
}
