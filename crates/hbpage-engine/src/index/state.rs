//! An index's state: the one row that says how far it can be trusted. See [`super::format`].

use bytes::Bytes;
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_store::changes::Cause;
use prost::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(crate) enum Phase {
    /// It has no rows but this one, which keeps its stamp.
    Absent = 0,
    /// Entries are being written, from `cursor` on.
    Filling = 1,
    /// It has all its entries, and no bookmarks yet.
    Counting = 2,
    Ready = 3,
    Dropping = 4,
}

/// All that changes about one index at once. Times are milliseconds by the store's clock.
#[derive(Clone, PartialEq, Message)]
pub struct State {
    #[prost(uint32, tag = "1")]
    pub format: u32,
    /// The timestamp of the holder's writes.
    #[prost(int64, tag = "2")]
    pub stamp: i64,
    /// When the lease runs out.
    #[prost(int64, tag = "3")]
    pub expires: i64,
    #[prost(enumeration = "Phase", tag = "4")]
    pub phase: i32,
    /// The hash that ID is the start of.
    #[prost(bytes = "vec", tag = "5")]
    pub definition: Vec<u8>,
    /// Random, and drawn again for each build.
    #[prost(fixed64, tag = "6")]
    pub build: u64,
    #[prost(string, tag = "7")]
    pub builder: String,
    /// Asks the store for the changes that the index may lack.
    #[prost(bytes = "vec", tag = "8")]
    pub token: Vec<u8>,
    /// When the token was issued.
    #[prost(int64, tag = "9")]
    pub synced: i64,
    /// When each part was last compared with the table, in order.
    #[prost(message, repeated, tag = "10")]
    pub checks: Vec<Check>,
    /// Where the build or the rolling recheck goes on.
    #[prost(bytes = "vec", tag = "11")]
    pub cursor: Vec<u8>,
    /// When the recheck last advanced.
    #[prost(int64, tag = "12")]
    pub rechecked: i64,
    /// Whether the journal's batch may be half written, and missing from the bookmarks.
    #[prost(bool, tag = "13")]
    pub is_mid_batch: bool,
    #[prost(uint64, tag = "14")]
    pub batches: u64,
    /// The block whose stretches are the other blocks.
    #[prost(bytes = "vec", tag = "15")]
    pub root: Vec<u8>,
    #[prost(uint64, tag = "16")]
    pub entries: u64,
    /// Cells may have been hidden from the builder, so it serves nobody else.
    #[prost(bool, tag = "17")]
    pub is_private: bool,
    /// The clocks that the schedule has had rows on.
    #[prost(message, repeated, tag = "18")]
    pub clocks: Vec<Clock>,
    /// The keys that the token does not vouch for, those that were noted first leading.
    #[prost(message, repeated, tag = "19")]
    pub unproved: Vec<Unproved>,
    /// Whether no key that it has counted has two readings. Format 1 does not say.
    #[prost(bool, tag = "20")]
    pub lacks_ambiguous_keys: bool,
    /// [`Order::strict_fields`](super::format::Order::strict_fields) when the entries were made.
    #[prost(string, tag = "21")]
    pub strict_fields: String,
    /// The format of its other rows, or zero for format 1. `format` rises with the first lease.
    #[prost(uint32, tag = "22")]
    pub made_by: u32,
}

impl State {
    /// Whether its counts are those of the rows that `plan` would show, once misfits are read live.
    pub fn counts_for(&self, plan: &Plan) -> bool {
        self.lacks_ambiguous_keys || !plan.guard.seeks_ambiguity()
    }

    /// Whether some of it was made under another release or other settings.
    pub fn is_being_upgraded(&self) -> bool {
        (self.unproved.iter()).any(|it| it.cause() == Cause::Unchecked)
    }

    /// Whether every row has been surveyed as of the token, and none can change without a write.
    pub fn proves_no_expiry(&self) -> bool {
        self.phase() == Phase::Ready && self.clocks.is_empty() && self.unproved.is_empty()
    }

    pub fn id(&self) -> &[u8] {
        self.definition.get(..4).unwrap_or_default()
    }

    /// When the oldest part was last compared with the table.
    pub fn checked(&self) -> Option<i64> {
        self.checks.iter().map(|check| check.at).min()
    }

    /// The index holds every change made before this time.
    pub fn complete_until(&self) -> i64 {
        let unproved = self.unproved.iter().map(|it| it.since);
        unproved.fold(self.synced, i64::min)
    }

    pub fn unproved_keys(&self) -> RangeSet {
        self.unproved.iter().map(Unproved::keys).collect()
    }

    /// The first of `keys` in the part that has waited longest for a comparison.
    pub fn longest_unproved(&self, keys: &RangeSet) -> Option<Vec<u8>> {
        (self.unproved.iter()).find_map(|it| Some(keys.hull_within(&it.keys())?.start))
    }

    /// Puts these keys last among the unproved, so that a region that is always in doubt keeps no
    /// other waiting.
    pub fn doubt(&mut self, mut new: Unproved) {
        let keys = new.keys();
        let overlapped = (self.unproved.iter()).filter(|it| !it.keys().intersect(&keys).is_empty());
        new.since = overlapped.map(|it| it.since).fold(new.since, i64::min);
        self.prove(&keys.into());
        self.unproved.push(new);
    }

    pub fn prove(&mut self, compared: &RangeSet) {
        let rest = |it: &Unproved| {
            let left = RangeSet::from(it.keys()).minus(compared);
            Vec::from_iter(
                (left.ranges().iter()).map(|keys| Unproved::new(keys, it.cause(), it.since)),
            )
        };
        self.unproved = self.unproved.iter().flat_map(rest).collect();
    }

    /// Joins the checked parts that meet at one of these keys, which may be a deleted row's.
    pub fn forget_checks_at(&mut self, keys: &RangeSet) {
        self.checks.dedup_by(|next, kept| {
            let joins = keys.contains(&next.start);
            kept.at = if joins { kept.at.min(next.at) } else { kept.at };
            joins
        });
        if keys.contains(&self.cursor) {
            let part = self.checks.iter().rfind(|it| it.start <= self.cursor);
            self.cursor = part.map(|it| it.start.clone()).unwrap_or_default();
        }
    }

    /// The same for ranges that have just been compared, which the recheck can pass over.
    pub fn forget_checks_in(&mut self, compared: &RangeSet) {
        let around = compared.overlapping(&KeyRange::point(&self.cursor)).first();
        if let Some(range) = around.filter(|_| !self.cursor.is_empty()) {
            self.cursor = range.end.clone().unwrap_or_default();
        }
        self.forget_checks_at(compared);
    }

    /// The holder and the state in a state row's value.
    pub fn read(value: &[u8]) -> Option<([u8; 8], Self)> {
        let (holder, state) = value.split_first_chunk()?;
        Some((*holder, Self::decode(state).ok()?))
    }
}

/// The part from `start` up to the next one's was compared at `at` or later.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Check {
    #[prost(bytes = "vec", tag = "1")]
    pub start: Vec<u8>,
    #[prost(int64, tag = "2")]
    pub at: i64,
}

impl Check {
    pub fn of_all(at: i64) -> Vec<Self> {
        let start = Vec::new();
        vec![Self { start, at }]
    }
}

/// Keys that are read live until a sync has compared them.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Unproved {
    #[prost(bytes = "vec", tag = "1")]
    start: Vec<u8>,
    #[prost(bytes = "vec", optional, tag = "2")]
    end: Option<Vec<u8>>,
    #[prost(enumeration = "Cause", tag = "3")]
    cause: i32,
    /// The index holds their changes up to this time.
    #[prost(int64, tag = "4")]
    since: i64,
}

impl Unproved {
    pub fn new(keys: &KeyRange, cause: Cause, since: i64) -> Self {
        Self {
            start: keys.start.clone(),
            end: keys.end.clone(),
            cause: cause.into(),
            since,
        }
    }

    pub fn keys(&self) -> KeyRange {
        KeyRange::new(self.start.clone(), self.end.clone())
    }
}

/// A clock of the schedule.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Clock {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    /// No row is due earlier. Before it lie only delete markers, which a read would have to pass.
    #[prost(sint64, tag = "2")]
    pub earliest: i64,
}

#[test]
fn a_stored_schedule_and_unproved_keys_are_read() {
    let stored =
        b"\x08\x02\x92\x01\x05\x0a\x01d\x10\x0e\x9a\x01\x0a\x0a\x01a\x12\x01m\x18\x02\x20\x09";
    let mut state = State::decode(&stored[..]).unwrap();
    let (name, keys) = (Bytes::from("d"), |start: &str, end: &str| {
        KeyRange::new(start, Some(end.into()))
    });
    let due = super::format::expiry(&name, b"\x80\0\0\0\0\0\0\x07key").unwrap();
    assert_eq!((due.at, &due.witness[..]), (7, &b"key"[..]));
    assert_eq!(super::format::due_key(&due), b"d\0\x80\0\0\0\0\0\0\x07key");
    assert_eq!(state.clocks, [Clock { name, earliest: 7 }]);
    assert_eq!(
        state.unproved,
        [Unproved::new(&keys("a", "m"), Cause::BulkLoad, 9)]
    );

    state.prove(&keys("a", "c").into());
    state.doubt(Unproved::new(&keys("c", "e"), Cause::Reopened, 20));
    let (waited_longer, again) = (
        (keys("e", "m"), Cause::BulkLoad),
        (keys("c", "e"), Cause::Reopened),
    );
    assert_eq!(
        state.unproved,
        [waited_longer, again].map(|(keys, cause)| Unproved::new(&keys, cause, 9))
    );
}
