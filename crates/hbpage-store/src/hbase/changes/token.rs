//! The change token, which has a mark for each region. Index tables store it, so an older format
//! must be read or recognized. An unreadable token only means that every region is read live.

use std::collections::HashMap;

use hbpage_hbase::RegionHistory;
use md5::{Digest, Md5};
use prost::Message;

/// Comes before the message. Tokens of index table format 1 are JSON, and start with `{`.
const VERSION: u8 = 2;

#[derive(Clone, PartialEq, Message)]
struct Token {
    #[prost(message, repeated, tag = "1")]
    marks: Vec<Mark>,
    /// Whether the marks were made under `server_timestamps`.
    #[prost(bool, tag = "2")]
    is_by_time: bool,
}

/// A region's state at one moment. Times are in milliseconds, by the servers' clock.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Mark {
    /// A hash of the region's name and its last opening.
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    /// Zero if the server does not tell.
    #[prost(uint64, tag = "2")]
    pub read_point: u64,
    /// The region's count of writes up to the read point. If it is missing, and the layout lacks
    /// `server_timestamps`, the mark is valid only until the read point moves.
    #[prost(uint64, optional, tag = "3")]
    pub writes: Option<u64>,
    /// Later writes are expected to have timestamps after `time - look_back`.
    #[prost(int64, tag = "4")]
    pub time: i64,
    #[prost(int64, tag = "5")]
    pub look_back: i64,
    /// The region's files when they were last checked. `flush_sign` identifies the last flush then.
    #[prost(message, repeated, tag = "6")]
    pub files: Vec<File>,
    #[prost(uint64, tag = "7")]
    pub flush_sign: u64,
    /// How many more proofs must confirm that `writes` included no write in flight.
    #[prost(uint32, tag = "8")]
    pub proofs_owed: u32,
    /// If the read point has not moved by this time, that confirms it too.
    #[prost(int64, tag = "9")]
    pub settles_at: i64,
    /// When the region last began a flush. Only for HBase 0.94, which reports no time or read point.
    #[prost(int64, optional, tag = "10")]
    pub flush_time: Option<i64>,
}

/// Hashes of a file's family and name.
#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct File {
    #[prost(fixed32, tag = "1")]
    pub family: u32,
    #[prost(fixed64, tag = "2")]
    pub name: u64,
    #[prost(bool, tag = "3")]
    pub is_bulk_loaded: bool,
}

impl File {
    pub fn at(path: &str) -> Self {
        let mut parts = path.rsplit('/');
        let [name, family] = [(); 2].map(|()| parts.next().unwrap_or_default());
        Self {
            family: hash(&[family.as_bytes()]) as u32,
            name: hash(&[name.as_bytes()]),
            is_bulk_loaded: name.contains("_SeqId_"),
        }
    }
}

/// `None` for a region that has never been opened.
pub(super) fn id_of(history: &RegionHistory) -> Option<u64> {
    let (recorded, sequence) = history.opened?;
    let name = &history.region.name;
    Some(hash(&[
        &recorded.to_be_bytes(),
        &sequence.to_be_bytes(),
        name,
    ]))
}

fn hash(parts: &[&[u8]]) -> u64 {
    let digest = parts.iter().fold(Md5::new(), Digest::chain_update);
    u128::from_be_bytes(digest.finalize().into()) as u64
}

/// The marks by their ids. `None` for a token of another format, or for the other kind of check.
pub(super) fn read(token: &[u8], is_by_time: bool) -> Option<HashMap<u64, Mark>> {
    let token = Token::decode(token.strip_prefix(&[VERSION])?).ok()?;
    let marks = token.marks.into_iter().map(|mark| (mark.id, mark));
    (token.is_by_time == is_by_time).then(|| marks.collect())
}

pub(super) fn write(marks: Vec<Mark>, is_by_time: bool) -> Vec<u8> {
    if marks.is_empty() {
        return Vec::new();
    }
    [vec![VERSION], Token { marks, is_by_time }.encode_to_vec()].concat()
}

#[test]
fn a_stored_token_is_read_and_an_older_one_is_told_apart() {
    let stored = *b"\x02\x0a\x21\x09\x07\0\0\0\0\0\0\0\x10\x2a\x18\x05\x20\x64\
        \x32\x0e\x0d\x01\0\0\0\x11\x02\0\0\0\0\0\0\0\x40\x03";
    let mark = Mark {
        id: 7,
        read_point: 42,
        writes: Some(5),
        time: 100,
        files: vec![File {
            family: 1,
            name: 2,
            is_bulk_loaded: false,
        }],
        proofs_owed: 3,
        ..Mark::default()
    };
    assert_eq!(read(&stored, false), Some([(7, mark)].into()));
    assert_eq!(read(&stored, true), None);
    assert_eq!(read(br#"{"issued":1,"regions":{}}"#, false), None);
}
