//! The index table, format 2. Every row has one cell, `hbp:v`.
//!
//! | Row key | Value |
//! |---|---|
//! | `\0` | `hbpage index table 1\n` and the name of the indexed table |
//! | `s` NAME | The lease's holder (8 bytes, zero if none), then the index's [`State`] |
//! | `e` ID ENTRY | The row's key. There is one entry for each row |
//! | `n` ID KEY | The row's note: its ENTRY, so that a sync can remove that |
//! | `j` ID | The [`Journal`] of the batch that was last begun |
//! | `b` ID BLOCK | A [`Block`] of bookmarks. It never changes; a sync writes new ones |
//! | `x` ID DUE KEY | Nothing. The schedule of the rows that can change with no write |
//! | `m` ID KEY | The row's [`DueNote`], so that a sync can remove it from the schedule |
//!
//! ID is the first 4 bytes of a hash of the name and the definition. Structs are protobuf messages.
//!
//! ENTRY is the indexed values as `value::ordered` writes them, then the key without its bucket. In
//! a salted table each 0 in that is followed by 1, and 0, 0 and the bucket (2 bytes) come after it.
//! A row that does not fit the layout, or whose ENTRY would be too long, has the overflow ENTRY: 0
//! and its key. Queries read those rows live.
//!
//! DUE is an [`Expiry`]'s clock, a zero, and its time in 8 bytes that sort as numbers do.
//!
//! Format 1 has no schedule, and its token vouches for nothing, so one sync compares all of it. Each
//! state says its own format; the first row is the same in both.
//!
//! The shared page map is kept as an index without entries, whose bookmarks are keys of the table.

use bytes::Bytes;
use prost::Message;

pub use super::state::State;
pub(crate) use super::state::{Check, Clock, Phase, Unproved};
use crate::page::digest;
use crate::scan::{Gap, Position};
use hbpage_model::layout::Index;
use hbpage_model::plan::{Plan, Sort};
use hbpage_model::raw::{KeyRange, RangeSet, StoredRow};
use hbpage_model::value::ordered;
use hbpage_model::{Error, ErrorKind, Layout, Result, Value};
use hbpage_store::expiry::Expiry;

pub(crate) const FORMAT: u32 = 2;
pub(crate) const FAMILY: &[u8] = b"hbp";
/// Not empty: HBase would then walk through every unflushed version of the state at each read.
pub(crate) const QUALIFIER: &[u8] = b"v";
pub(crate) const MARKER_KEY: &[u8] = b"\0";
pub(crate) const STATE: u8 = b's';
pub(crate) const ENTRY: u8 = b'e';
pub(crate) const NOTE: u8 = b'n';
pub(crate) const JOURNAL: u8 = b'j';
pub(crate) const BLOCK: u8 = b'b';
pub(crate) const DUE: u8 = b'x';
pub(crate) const DUE_NOTE: u8 = b'm';
pub(crate) const OVERFLOW: &[u8] = &[0];
const MAX_ENTRY_BYTES: usize = 4096;

pub(crate) fn marker(table: &str) -> String {
    format!("hbpage index table 1\n{table}")
}

pub(crate) fn state_key(name: &str) -> Vec<u8> {
    [&[STATE], name.as_bytes()].concat()
}

/// What the keys of one kind of an index's rows start with.
pub(crate) fn prefix(kind: u8, id: &[u8]) -> Vec<u8> {
    [&[kind], id].concat()
}

/// What the schedule's places on one clock start with. No family has a zero in its name.
pub(crate) fn clock_prefix(clock: &[u8]) -> Vec<u8> {
    [clock, &[0]].concat()
}

/// The expiry's DUE.
pub(crate) fn due_place(expiry: &Expiry) -> Vec<u8> {
    [clock_prefix(&expiry.clock), due_time(expiry.at)].concat()
}

pub(crate) fn due_time(at: i64) -> Vec<u8> {
    (at ^ i64::MIN).to_be_bytes().into()
}

/// Its DUE and its row's key.
pub(crate) fn due_key(expiry: &Expiry) -> Vec<u8> {
    [due_place(expiry), expiry.witness.clone()].concat()
}

pub(crate) fn split_due_key(key: &[u8]) -> Option<(&[u8], &[u8])> {
    key.split_at_checked(memchr::memchr(0, key)? + 1 + size_of::<i64>())
}

/// Reads what follows [`clock_prefix`] in a [`due_key`].
pub(crate) fn expiry(clock: &Bytes, rest: &[u8]) -> Result<Expiry> {
    let (at, key) = rest.split_first_chunk().ok_or_else(damaged)?;
    Ok(Expiry {
        clock: clock.clone(),
        at: i64::from_be_bytes(*at) ^ i64::MIN,
        witness: key.to_vec(),
        keys: KeyRange::point(key),
    })
}

/// Each DUE that a row has in the schedule.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct DueNote {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub places: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Journal {
    #[prost(message, repeated, tag = "1")]
    pub rows: Vec<JournalRow>,
}

/// A row of a batch, with every entry that the batch writes or deletes for it.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct JournalRow {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub entries: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Block {
    #[prost(message, repeated, tag = "1")]
    pub stretches: Vec<Stretch>,
}

/// The rows from a bookmark up to the next.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Stretch {
    #[prost(bytes = "vec", tag = "1")]
    pub start: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub rows: u64,
    /// In the root: the leaf that divides it further.
    #[prost(bytes = "vec", tag = "3")]
    pub leaf: Vec<u8>,
    /// In a page map: the length of all its keys, or zero if they differ.
    #[prost(uint32, tag = "4")]
    pub key_length: u32,
    /// In a page map: whether it has a key that does not fit the layout.
    #[prost(bool, tag = "5")]
    pub has_misfits: bool,
}

impl Stretch {
    pub fn empty(start: Vec<u8>) -> Self {
        Self {
            start,
            ..Self::default()
        }
    }

    /// Takes in the rows of the stretch that follows.
    pub fn absorb(&mut self, next: &Self) {
        self.key_length = match (self.rows, next.rows) {
            (0, _) => next.key_length,
            (_, 1..) if self.key_length != next.key_length => 0,
            _ => self.key_length,
        };
        self.rows += next.rows;
        self.has_misfits |= next.has_misfits;
    }
}

/// The range of each stretch. The last ends at `end`.
pub(crate) fn ranges_of(stretches: &[Stretch], end: Option<Vec<u8>>) -> Vec<KeyRange> {
    let ends = stretches
        .iter()
        .skip(1)
        .map(|next| Some(next.start.clone()));
    (stretches.iter().zip(ends.chain([end])))
        .map(|(stretch, end)| KeyRange::new(stretch.start.clone(), end))
        .collect()
}

/// What an index or a page map puts in order.
#[derive(Clone, Debug)]
pub(crate) enum Order {
    Values(Index),
    /// The table's own order: by key without its bucket.
    Pages,
    /// The keys of a salted table as they are stored, for a query of one bucket.
    Buckets,
}

impl Order {
    /// All that a layout calls for.
    pub fn all_of(layout: &Layout) -> Vec<Self> {
        let has_shards = layout.table_set().is_some_and(|set| !set.is_by_time());
        let picks_buckets = has_shards || layout.buckets().is_some() && !layout.hashes().is_empty();
        let indexes = layout.indexes().iter().cloned().map(Self::Values);
        (indexes.chain([Self::Pages]))
            .chain(picks_buckets.then_some(Self::Buckets))
            .collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Values(index) => &index.name,
            Self::Pages => "_pages",
            Self::Buckets => "_buckets",
        }
    }

    fn on(&self) -> &[(usize, bool)] {
        match self {
            Self::Values(index) => &index.on,
            _ => &[],
        }
    }

    pub fn definition(&self, layout: &Layout) -> Vec<u8> {
        digest(&[self.name(), &layout.index_definition(self.on())]).to_vec()
    }

    /// Entries that were made with other strict fields still list every row that can match, but
    /// may misplace a cell of another width.
    pub fn strict_fields(&self, layout: &Layout) -> String {
        layout.strict_by_default(self.on().iter().map(|(field, _)| *field))
    }
}

/// Puts rows in their places: in a page map, or among an index's entries.
#[derive(Clone)]
pub(crate) struct Placer {
    layout: Layout,
    /// Each bucket's prefix and number, by prefix. Empty if the table is not salted.
    buckets: Vec<(Vec<u8>, u16)>,
}

impl Placer {
    pub fn new(layout: &Layout) -> Self {
        let mut buckets: Vec<_> = Plan::bucket_prefixes(layout).into_iter().zip(0..).collect();
        buckets.retain(|_| Plan::has_buckets(layout));
        buckets.sort();
        let layout = layout.clone();
        Self { layout, buckets }
    }

    /// A key in no bucket comes after the last, and keeps all its bytes.
    pub fn position<'k>(&self, key: &'k [u8]) -> Position<'k> {
        let before = (self.buckets).partition_point(|(prefix, _)| &prefix[..] <= key);
        let within = self.buckets[..before].last().and_then(|(prefix, bucket)| {
            let (key, bucket) = (key.strip_prefix(&prefix[..])?, *bucket);
            Some(Position { key, bucket })
        });
        let bucket = self.buckets.len() as u16;
        within.unwrap_or(Position { key, bucket })
    }

    /// These stored keys without their buckets.
    pub fn unsalted(&self, keys: &RangeSet) -> RangeSet {
        let prefixes = || self.buckets.iter().map(|(prefix, _)| prefix);
        let strays = keys.minus(&prefixes().map(|prefix| KeyRange::prefix(prefix)).collect());
        let sets = prefixes().map(|prefix| keys.after(prefix));
        RangeSet::union_of(&Vec::from_iter(sets.chain([strays])))
    }

    /// The row's entry in an index of this order.
    pub fn entry(&self, order: &Sort, row: &StoredRow) -> Vec<u8> {
        let (mut values, mut fits) = (Vec::new(), self.layout.is_regular_key(row.key()));
        for term in &order.terms {
            let value = term.readable_value(row, &self.layout);
            fits &= value.is_some();
            ordered::write(&value.unwrap_or(Value::Null), term.descending, &mut values);
        }
        match self.place(values, row.key()) {
            entry if fits && entry.len() <= MAX_ENTRY_BYTES => entry,
            _ => [OVERFLOW, row.key()].concat(),
        }
    }

    /// The entry that a row with these encoded values has, unless it overflows.
    pub fn place(&self, mut values: Vec<u8>, key: &[u8]) -> Vec<u8> {
        let Position { key, bucket } = self.position(key);
        values.extend(key);
        self.join(values, bucket)
    }

    fn join(&self, values_and_key: Vec<u8>, bucket: u16) -> Vec<u8> {
        if self.buckets.is_empty() {
            return values_and_key;
        }
        let mut entry = self.escape(&values_and_key);
        entry.extend([0, 0]);
        entry.extend(bucket.to_be_bytes());
        entry
    }

    /// Keeps order, and leaves two zeros free to end the bytes with.
    fn escape(&self, bytes: &[u8]) -> Vec<u8> {
        let mut escaped = Vec::with_capacity(bytes.len() + 8);
        for &byte in bytes {
            escaped.push(byte);
            escaped.extend((byte == 0 && !self.buckets.is_empty()).then_some(1));
        }
        escaped
    }

    /// The entries that start with these encoded values. None of them is an overflow entry.
    pub fn entries_of(&self, values: &RangeSet) -> RangeSet {
        let range = |range: &KeyRange| {
            let end = range.end.as_ref().map(|end| self.escape(end));
            KeyRange::new(self.escape(&range.start), end)
        };
        let entries: RangeSet = values.ranges().iter().map(range).collect();
        entries.minus(&KeyRange::below([1]).into())
    }

    /// The entries that lie ahead of a walk, among those that start with `prefix`.
    pub fn ahead_of(&self, prefix: &[u8], gap: &Gap, reverse: bool) -> RangeSet {
        let after = match gap {
            Gap::Start => RangeSet::all(),
            Gap::End => RangeSet::none(),
            Gap::At { key, bucket } => {
                let mut bound = self.join([prefix, key].concat(), *bucket);
                bound.extend((self.buckets.is_empty() && *bucket > 0).then_some(0));
                KeyRange::new(bound, None).into()
            }
        };
        if reverse { after.complement() } else { after }
    }

    /// Where a walk stands once it has passed an entry that starts with `prefix`.
    pub fn past(&self, prefix: &[u8], entry: &[u8], reverse: bool) -> Gap {
        let (mut key, mut bucket) = (entry.to_vec(), 0);
        if let Some((escaped, [_, _, high, low])) = entry
            .split_last_chunk()
            .filter(|_| !self.buckets.is_empty())
        {
            let mut follows_zero = false;
            key = escaped.to_vec();
            key.retain(|byte| !std::mem::replace(&mut follows_zero, *byte == 0));
            bucket = u16::from_be_bytes([*high, *low]);
        }
        let key = key.get(prefix.len()..).unwrap_or_default();
        Position { key, bucket }.past(reverse)
    }
}

/// The same entries, by bounds that HBase accepts: a longer bound lies between the same two.
pub(crate) fn with_short_bounds(entries: &RangeSet) -> RangeSet {
    let cut = |bound: &Vec<u8>| bound[..bound.len().min(MAX_ENTRY_BYTES + 1)].to_vec();
    let range = |range: &KeyRange| KeyRange::new(cut(&range.start), range.end.as_ref().map(cut));
    entries.ranges().iter().map(range).collect()
}

pub(crate) fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|_| damaged())
}

const DAMAGED: &str =
    "a row of the index table is missing or damaged; run `hbpage index verify --repair`";

pub(crate) fn damaged() -> Error {
    Error::new(ErrorKind::Store, DAMAGED)
}

pub(crate) fn is_damage(error: &Error) -> bool {
    error.message() == DAMAGED
}
