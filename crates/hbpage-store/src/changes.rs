//! How a store is asked what has changed, and why it sometimes cannot say.
//!
//! Indexes, the shared page map, private maps and the chart all ask in this one way. A region whose
//! changes cannot be proved complete is *read live*: it counts as changed throughout.

use std::fmt;

use futures_util::future::BoxFuture;
use hbpage_model::raw::{KeyRange, RangeSet, Stamps, StoredRow};
use hbpage_model::{LiveRegion, Result, escape_bytes};

use crate::backend::{Read, Selection};
use crate::expiry::{Expiry, Surveyed};

/// Tells which rows may differ from what an earlier read saw.
pub trait ChangeLog: Send + Sync {
    /// What was written or deleted in the selected ranges since `token`. With no token, or one that
    /// it cannot use, everything has changed.
    ///
    /// If the filter tests cells, a row may be left out unless cells written since then pass it.
    fn changes<'a>(
        &'a self,
        selection: &'a Selection,
        token: &'a [u8],
        listing: Listing<'a>,
    ) -> BoxFuture<'a, Result<Changes>>;

    /// Whether rows can change with no write, so that they must be surveyed.
    fn has_expiry(&self) -> bool {
        false
    }

    /// Finds the selected rows that can change with no write, whatever the filter. It goes forward,
    /// for about the read's limit. Each expiry covers up to `rows_each` rows.
    fn survey<'a>(
        &'a self,
        _selection: &'a Selection,
        _read: &'a Read,
        _rows_each: usize,
    ) -> BoxFuture<'a, Result<Surveyed>> {
        Box::pin(async { Ok(Surveyed::default()) })
    }

    /// False only if neither this expiry nor any later one on its clock has fallen due.
    fn is_due<'a>(&'a self, _: &'a Selection, _: &'a Expiry) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(true) })
    }
}

/// How changed keys are listed.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub stamps: Stamps,
    pub jobs: usize,
    /// Past about this many changes, the regions that have any are read live.
    pub most_keys: usize,
    /// How many rows the caller would read without this answer, which should cost less than that.
    pub live_rows: u64,
    pub renewal: Renewal,
    /// Tests the new cells that passed the filter once more, on the client.
    pub admits: &'a (dyn Fn(&StoredRow) -> bool + Sync),
    pub among: Option<&'a Siblings>,
}

/// Tables that are asked about at one moment, so that the store can look them all up at once.
pub struct Siblings {
    /// The least and the greatest of their names.
    pub(crate) names: [String; 2],
    pub(crate) histories: tokio::sync::OnceCell<Vec<hbpage_hbase::RegionHistory>>,
}

impl Listing<'_> {
    /// For a caller that keeps no token.
    pub fn new(stamps: Stamps, jobs: usize, most_keys: usize) -> Self {
        Self {
            stamps,
            jobs,
            most_keys,
            live_rows: u64::MAX,
            renewal: Renewal::None,
            admits: &|_| true,
            among: None,
        }
    }
}

/// How much care the next token is worth.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Renewal {
    /// It is thrown away.
    None,
    /// A user is waiting.
    Quick,
    /// A bad one would cost a comparison of a whole region.
    Careful,
    /// The same, and the caller will ask again within seconds.
    Following,
}

/// Where a table may differ from what was read after an earlier token was issued.
#[derive(Debug, Default)]
pub struct Changes {
    /// All of it, with the ranges of `live`.
    pub ranges: RangeSet,
    pub live: Vec<(KeyRange, Cause)>,
    /// Asks for the changes from now on. Only the store that issued it can read it. It is empty if
    /// it vouches for nothing.
    pub token: Vec<u8>,
}

impl Changes {
    pub fn everything(cause: Cause, token: Vec<u8>) -> Self {
        Self {
            ranges: RangeSet::all(),
            live: vec![(KeyRange::all(), cause)],
            token,
        }
    }
}

/// Why a region is read live. Index tables store these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Cause {
    Unchecked = 0,
    Reopened = 1,
    BulkLoad = 2,
    UnlistedWrites = 3,
    Maintenance = 4,
    TooMany = 5,
    Cheaper = 6,
    OldRelease = 7,
    Embedded = 8,
    Unanswered = 9,
    NoClock = 10,
    HiddenCells = 11,
    ManyExpired = 12,
    ManyUnsettled = 13,
    OtherTables = 14,
}

impl Cause {
    /// Its name for programs, what happened, and what helps.
    fn words(self) -> [&'static str; 3] {
        const SYNC: &str = "run `hbpage index sync`, or keep it running with --follow";
        match self {
            Self::Unchecked => [
                "unchecked",
                "it has not been compared under this release and these settings",
                SYNC,
            ],
            Self::Reopened => [
                "reopened",
                "it has moved, split or merged, or was reopened",
                SYNC,
            ],
            Self::OtherTables => [
                "other_tables",
                "its table has joined the set, or left it",
                SYNC,
            ],
            Self::BulkLoad => ["bulk_load", "files were bulk-loaded into it", SYNC],
            Self::UnlistedWrites => [
                "unlisted_writes",
                "it took writes that cannot be listed, such as back-dated or replicated cells, deleted versions, or cells that were overwritten or compacted away",
                "run `hbpage index sync`; if this keeps happening and the servers stamp every cell, set `server_timestamps = true` in the layout",
            ],
            Self::Maintenance => [
                "maintenance",
                "its files changed in a way that could hide a bulk load or a delete",
                SYNC,
            ],
            Self::TooMany => ["too_many", "too many of its rows have changed", SYNC],
            Self::ManyExpired => ["expired", "too many of its rows have expired", SYNC],
            Self::ManyUnsettled => [
                "unsettled",
                "too many of its rows have deleted versions or hidden puts, which a compaction may change",
                "flush and major-compact the table, then run `hbpage index sync`",
            ],
            Self::Cheaper => [
                "cheaper",
                "reading the query's few rows costs less than listing the region's changes",
                "nothing needs doing",
            ],
            Self::OldRelease => [
                "old_release",
                "it may have been written to, and HBase before 2.0 cannot prove where",
                "if the servers stamp every cell, set `server_timestamps = true` in the layout",
            ],
            Self::Embedded => [
                "embedded",
                "it was written to, and the embedded store cannot tell where",
                SYNC,
            ],
            Self::Unanswered => [
                "unanswered",
                "its server did not say what has changed",
                "check the server with `hbpage doctor`",
            ],
            Self::NoClock => [
                "no_clock",
                "the master did not give the servers' clocks",
                "check that the master is running",
            ],
            Self::HiddenCells => [
                "hidden_cells",
                "labels or rights may hide cells from this user, and a change of those writes nothing to the table",
                "if what this user may see never changes, set `fixed_visibility = true` in the layout",
            ],
        }
    }

    /// Whether neither a sync nor a fresh count ends it.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::OldRelease | Self::NoClock | Self::HiddenCells)
    }

    /// Tells a user that these keys are read live, and why.
    pub fn for_keys(self, keys: &KeyRange) -> LiveRegion {
        let [reason, cause, remedy] = self.words();
        LiveRegion {
            start: escape_bytes(&keys.start),
            end: escape_bytes(keys.end.as_deref().unwrap_or_default()),
            reason,
            cause,
            remedy,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [_, cause, remedy] = self.words();
        write!(f, "{cause}; {remedy}")
    }
}
