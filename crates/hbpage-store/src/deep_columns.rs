//! What a request has learnt of columns with very many versions.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use hbpage_hbase::Scanner;
use hbpage_model::lock;
use hbpage_model::raw::Cell;
use hbpage_model::raw::cell_key::{CellKeyFormat, newest_first};

/// One for each bucket of a salted table. A forgotten column only has to be listed again.
const MOST_COLUMNS: usize = 256;
/// The earliest columns are forgotten past this many timestamps, of 8 bytes each.
const MOST_TIMESTAMPS: usize = 2 << 20;

/// The latest first.
#[derive(Default)]
pub(super) struct DeepColumns(Mutex<VecDeque<Arc<DeepColumn>>>);

pub(super) struct DeepColumn {
    pub key: Vec<u8>,
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
    /// What the cell keys of its versions start with.
    pub prefix: Vec<u8>,
    pub list: tokio::sync::Mutex<VersionList>,
}

#[derive(Default)]
pub(super) struct VersionList {
    /// Of the versions that a reader sees, from the newest on.
    pub timestamps: Vec<i64>,
    pub is_whole: bool,
    /// Where the list goes on. If its lease ends, another starts from the newest version.
    pub scanner: Option<Scanner>,
}

impl DeepColumn {
    pub fn cell_key(&self, timestamp: i64) -> Vec<u8> {
        [&self.prefix[..], &newest_first(timestamp).to_be_bytes()].concat()
    }
}

impl DeepColumns {
    /// Notes the column of `cell`.
    pub fn add(&self, format: CellKeyFormat, key: &[u8], cell: &Cell<'_>) {
        let mut prefix = Vec::new();
        format.write_column(key, cell, &mut prefix);
        let mut columns = lock(&self.0);
        if columns.iter().any(|known| known.prefix == prefix) {
            return;
        }
        let mut listed = 0;
        columns.retain(|known| {
            listed += known.list.try_lock().map_or(0, |it| it.timestamps.len());
            listed <= MOST_TIMESTAMPS
        });
        columns.truncate(MOST_COLUMNS - 1);
        columns.push_front(Arc::new(DeepColumn {
            key: key.to_vec(),
            family: cell.family.to_vec(),
            qualifier: cell.qualifier.to_vec(),
            prefix,
            list: Default::default(),
        }));
    }

    /// The column among whose versions the cell key `bound` lies.
    pub fn around(&self, bound: &[u8]) -> Option<Arc<DeepColumn>> {
        let holds = |column: &&Arc<DeepColumn>| bound.starts_with(&column.prefix);
        lock(&self.0).iter().find(holds).cloned()
    }

    /// For when what is read from now on must be no older than now.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

impl fmt::Debug for DeepColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} deep columns", lock(&self.0).len())
    }
}
