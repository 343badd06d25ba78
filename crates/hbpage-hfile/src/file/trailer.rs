//! What a file says of itself, in its trailer and its file info.

use bytes::Bytes;
use prost::Message;

use super::encoding::CellFormat;
use crate::input::{Fault, Input, Parsed, row_of};
use crate::manifest::Pair;

/// The size of a trailer in version 3. In version 2 it is smaller.
pub(crate) const LARGEST_TRAILER: usize = 4096;
const TRAILER_OF_V2: usize = 212;
/// HBase's writer adds no more.
const MAX_INDEX_LEVELS: u32 = 17;

/// The names under which releases have known the usual order of cells.
const COMPARATORS: [&str; 5] = [
    "KeyValue$KeyComparator",
    "KeyValue$KVComparator",
    "CellComparator",
    "CellComparatorImpl",
    "InnerStoreCellComparator",
];

#[derive(Message)]
pub(crate) struct Trailer {
    #[prost(uint64, tag = "1")]
    pub info_offset: u64,
    #[prost(uint64, tag = "2")]
    pub root_offset: u64,
    #[prost(uint32, tag = "5")]
    pub root_entries: u32,
    #[prost(uint64, tag = "7")]
    pub cells: u64,
    #[prost(uint32, tag = "8")]
    pub index_levels: u32,
    #[prost(string, optional, tag = "11")]
    comparator: Option<String>,
    #[prost(uint32, optional, tag = "12")]
    pub codec: Option<u32>,
    #[prost(bytes, optional, tag = "13")]
    encryption_key: Option<Vec<u8>>,
}

impl Trailer {
    /// `tail` is the end of a file.
    pub fn parse(tail: &[u8]) -> Parsed<Self> {
        const NONE: Fault = Fault::Damaged("it does not end as an HFile does");
        let size = match tail.last_chunk().ok_or(NONE)? {
            [3..=255, 0, 0, 2] => TRAILER_OF_V2,
            [_, 0, 0, 3] => LARGEST_TRAILER,
            [_, 0, 0, 1 | 2] => return Err(Fault::Unsupported("an HFile version below 2.3")),
            [_, 0, 0, 4..=255] => return Err(Fault::Unsupported("an HFile version above 3")),
            _ => return Err(NONE),
        };
        let trailer = &tail[tail.len().checked_sub(size).ok_or(NONE)?..];
        let message = trailer.strip_prefix(b"TRABLK\"$").ok_or(NONE)?;
        let trailer = Self::decode_length_delimited(message).or(Err(NONE))?;
        let is_usual = |name: &str| {
            (name.strip_prefix("org.apache.hadoop.hbase."))
                .is_some_and(|it| COMPARATORS.contains(&it))
        };
        if trailer.encryption_key.is_some() {
            Err(Fault::Unsupported("encrypted blocks"))
        } else if !trailer.comparator.as_deref().is_none_or(is_usual) {
            Err(Fault::Unsupported("an unknown comparator"))
        } else if !(1..=MAX_INDEX_LEVELS).contains(&trailer.index_levels) {
            Err(NONE)
        } else {
            Ok(trailer)
        }
    }
}

pub(crate) struct FileInfo {
    pub format: CellFormat,
    /// Whether any cell has a tag.
    pub has_tagged_cells: bool,
    pub sequence: Option<i64>,
    /// A bulk load leaves the cells their own sequence ids.
    pub keeps_sequences: bool,
    pub loaded_at: Option<i64>,
    /// The least and the greatest timestamp.
    pub times: (i64, i64),
    pub last_row: Option<Vec<u8>>,
    /// The average size of a plain cell.
    pub cell_bytes: u64,
    /// The names of the files that were compacted into this one.
    pub replaces: Vec<Bytes>,
}

#[derive(Message)]
struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<Pair>,
}

#[derive(Message)]
struct Times {
    #[prost(int64, tag = "1")]
    least: i64,
    #[prost(int64, tag = "2")]
    greatest: i64,
}

#[derive(Message)]
struct Compacted {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    names: Vec<Bytes>,
}

impl FileInfo {
    pub fn parse(body: &[u8]) -> Parsed<Self> {
        const UNREADABLE: Fault = Fault::Damaged("its file info cannot be read");
        let message = body.strip_prefix(b"PBUF").ok_or(UNREADABLE)?;
        let Pairs { pairs } = Pairs::decode_length_delimited(message).or(Err(UNREADABLE))?;
        let value = |name: &str| {
            pairs
                .iter()
                .find(|pair| pair.key == name)
                .map(|it| &*it.value)
        };
        let int = |name| value(name).map(|it| Input::new(it, 0).u32()).transpose();
        let long = |name| value(name).map(|it| Input::new(it, 0).i64()).transpose();
        let is_true = |name| matches!(value(name), Some([1..=255]));
        let times = match value("TIMERANGE") {
            None => (i64::MIN, i64::MAX),
            Some([b'P', b'B', b'U', b'F', message @ ..]) => {
                let times = Times::decode(message).or(Err(UNREADABLE))?;
                (times.least, times.greatest)
            }
            Some(both) => (Input::new(both, 0).i64()?, Input::new(both, 8).i64()?),
        };
        let compacted = value("COMPACTION_EVENT_KEY").and_then(|it| it.strip_prefix(b"PBUF"));
        let compacted = Compacted::decode(compacted.unwrap_or_default());
        let longest_tags = int("hfile.MAX_TAGS_LEN")?;
        let averages = [int("hfile.AVG_KEY_LEN")?, int("hfile.AVG_VALUE_LEN")?];
        Ok(Self {
            format: CellFormat {
                has_tags: longest_tags.is_some(),
                compresses_tags: is_true("hfile.TAGS_COMPRESSED"),
                has_sequence: int("KEY_VALUE_VERSION")? == Some(1),
            },
            has_tagged_cells: longest_tags > Some(0),
            sequence: long("MAX_SEQ_ID_KEY")?,
            keeps_sequences: is_true("SKIP_RESET_SEQ_ID"),
            loaded_at: long("BULKLOAD_TIMESTAMP")?,
            times,
            last_row: (value("hfile.LASTKEY").map(row_of).transpose()?).map(Vec::from),
            cell_bytes: 8 + averages.into_iter().flatten().sum::<usize>() as u64,
            replaces: compacted.or(Err(UNREADABLE))?.names,
        })
    }
}
