//! What the client asks of servers and what they answer, in terms that no wire format dictates.
//!
//! Each request implements [`Exchange`], which names its reply.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;

use crate::address::Address;
use crate::wire::Malformed;
use crate::{Filter, Row};

/// A connection serves one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    Client,
    /// The same service, with each cell's [`Provenance`](crate::Provenance).
    Provenance,
    Admin,
    Master,
    Registry,
}

/// A request, with the service that takes it and the type of its reply.
pub(crate) trait Exchange {
    const SERVICE: Service;
    type Reply;
}

macro_rules! exchanges {
    ($($service:ident: $request:ty => $reply:ty;)*) => {$(
        impl Exchange for $request {
            const SERVICE: Service = Service::$service;
            type Reply = $reply;
        }
    )*};
}

exchanges! {
    Client: ScanRequest => ScanReply;
    Client: WriteRequest<'_> => Vec<RegionReply>;
    Client: CheckedPut<'_> => bool;
    Client: CheckReadRight<'_> => ();
    Client: GetFlushTime => i64;
    Admin: ListLoads<'_> => HashMap<Bytes, RegionLoad>;
    Admin: ListFiles => Vec<String>;
    Registry: FindMeta => Option<(Address, String)>;
    Registry: FindMaster => Option<Address>;
    Registry: GetClusterId => Option<String>;
    Master: ListTables => Vec<String>;
    Master: DescribeTable<'_> => Option<Vec<Family>>;
    Master: ListServers => Vec<LiveServer>;
    Master: ListRegionSizes => HashMap<Bytes, RegionSize>;
    Master: StartProcedure<'_> => Option<u64>;
    Master: PollProcedure => ProcedureState;
    Master: TakeSnapshot<'_> => ();
    Master: PollSnapshot<'_> => bool;
    Master: ListSnapshots => Vec<Snapshot>;
    Master: DeleteSnapshot<'_> => ();
}

/// A Java exception on a server.
pub(crate) struct Exception {
    pub class: String,
    /// Its message or its stack trace.
    pub trace: String,
}

/// The exception that answered a whole call, with the server's advice.
pub(crate) struct Refusal {
    pub exception: Exception,
    pub is_overloaded: bool,
    pub is_final: bool,
}

/// What it took to receive a reply.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    /// Bytes on the wire.
    pub size: usize,
    /// From the first byte to the last.
    pub time: Duration,
}

/// One call that opens a scanner, reads from it or closes it, or does all three.
#[derive(Clone, Default)]
pub(crate) struct ScanRequest {
    /// The name of the region to open a scanner on.
    pub region: Option<Bytes>,
    /// What that scanner reads.
    pub open: Option<ScanSpec>,
    /// The scanner that an earlier call opened.
    pub scanner_id: Option<u64>,
    /// How many replies the scanner has given, so that the server can tell if one was lost.
    pub sequence: Option<u64>,
    /// The most rows in this reply, counting each part of a row as one.
    pub max_results: u32,
    /// The server closes the scanner once this one call has completed so many rows.
    pub limit: Option<u32>,
    pub close: bool,
    /// Allows replies that end within a row or hold no row, and asks how far they got.
    pub is_incremental: bool,
    /// Goes ahead of users' calls in the server's queue.
    pub is_urgent: bool,
}

impl ScanRequest {
    pub fn closing(scanner_id: Option<u64>) -> Self {
        Self {
            scanner_id,
            close: true,
            ..Self::default()
        }
    }
}

/// What a scanner reads within its region. An empty row is an open end.
#[derive(Clone, Default)]
pub(crate) struct ScanSpec {
    /// The high bound of a reversed scan.
    pub start_row: Vec<u8>,
    /// Servers before 1.4 give the start row regardless.
    pub skips_start_row: bool,
    /// Not included.
    pub stop_row: Vec<u8>,
    /// A server without reversed scans gives only the one row at or before the start.
    pub reversed: bool,
    /// Families, each with its qualifiers. An empty list, of either, means all.
    pub columns: Vec<(Bytes, Vec<Bytes>)>,
    pub filter: Option<Filter>,
    /// The earliest timestamp to read.
    pub since: Option<i64>,
    /// The first timestamp not to read.
    pub until: Option<i64>,
    /// Leaves a MOB family's large values unread.
    pub keeps_references: bool,
    /// `None` reads the newest version only.
    pub max_versions: Option<u32>,
    /// The most cells of a row in one result.
    pub cells_a_part: Option<u32>,
    /// Also reads delete markers and what they hide.
    pub raw: bool,
    pub cache_blocks: bool,
    /// Zero leaves it to the server.
    pub max_reply_bytes: usize,
    /// Has the server stream its files, in place of reading them block by block.
    pub stream: bool,
}

#[derive(Clone)]
pub(crate) struct ScanReply {
    /// Rows, or parts of rows. If they are damaged the rest of the reply still holds, and the
    /// scanner can be closed.
    pub rows: Result<Vec<Row>, Malformed>,
    /// For each of `rows`, whether more of it may follow. Empty if the server never splits rows.
    pub partial: Vec<bool>,
    pub scanner_id: Option<u64>,
    /// False once the limit is reached or the filter will pass no more; `None` if the scanner was
    /// closed already.
    pub more_results: Option<bool>,
    /// `None` from the earliest servers, which show a region's end only by an empty reply.
    pub more_in_region: Option<bool>,
    /// The server answered early because its time was up.
    pub heartbeat: bool,
    /// The last row that the server looked at before a heartbeat.
    pub cursor: Option<Vec<u8>>,
    /// The stored rows that the server passed over.
    pub rows_scanned: u64,
    /// The sequence number of the last write that the scanner sees. `None` before HBase 1.4.
    pub read_point: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteKind {
    Put,
    /// Of the columns that its cells name, or with no cell, of the row.
    Delete,
}

/// A change to one row, ready to send and to send again.
pub(crate) struct Write {
    pub key: Bytes,
    pub kind: WriteKind,
    /// Encoded by [`cell::write`](crate::wire::cell::write).
    pub cells: Vec<u8>,
    pub cell_count: usize,
    /// For the delete of a row: the latest timestamp that it hides, if not the server's time.
    pub deletes_up_to: Option<i64>,
}

/// Writes to some regions of one server, each given by its name.
pub(crate) struct WriteRequest<'a> {
    pub regions: Vec<(Bytes, &'a [&'a Write])>,
}

/// A put that is applied only if a column of its row passes a test. The reply says if it was.
pub(crate) struct CheckedPut<'a> {
    /// The region's name.
    pub region: Bytes,
    /// Family and qualifier.
    pub column: &'a (Bytes, Bytes),
    /// Empty for a missing cell.
    pub operand: &'a [u8],
    /// Whether the column must hold `operand`. Otherwise it must hold something else.
    pub is_equal: bool,
    pub put: &'a Write,
}

/// Why a region took none of its writes; or else, by their place in the request, those that it
/// answered for, each with its exception if it failed.
pub(crate) type RegionOutcome = Result<Vec<(usize, Option<Exception>)>, Exception>;

pub(crate) struct RegionReply {
    /// The region's name. Replies without one come in the order of the request.
    pub region: Option<Bytes>,
    pub outcome: RegionOutcome,
}

/// Asks a region's access control whether the user may read these families, or with none, the
/// table. If not, the call is refused.
pub(crate) struct CheckReadRight<'a> {
    /// The region's name.
    pub region: Bytes,
    pub table: &'a str,
    pub families: &'a [Bytes],
}

/// Asks a server when, by its clock, it opened the region of this name or last began to flush it.
pub(crate) struct GetFlushTime(pub Bytes);

/// Asks a server for the load of its regions of this table, by their names.
pub(crate) struct ListLoads<'a>(pub &'a str);

/// What a server has counted of a region since it opened it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionLoad {
    /// Mutations and bulk loads, each counted as it begins, even if it is then refused.
    pub writes: u64,
    /// Everything up to this sequence id is in files.
    pub flushed: u64,
    /// Changes with every flush, also with one of only some families.
    pub flush_sign: u64,
    /// The bytes that are not yet flushed, in whole MiB.
    pub memory: u64,
}

/// Asks a server for the paths of the files of the region of this name.
pub(crate) struct ListFiles(pub Bytes);

/// Asks the registry for the server of `hbase:meta`.
pub(crate) struct FindMeta;

/// Asks the registry for the active master.
pub(crate) struct FindMaster;

/// Asks the registry for the cluster's id.
pub(crate) struct GetClusterId;

/// Asks the master for the names of the user tables.
pub(crate) struct ListTables;

/// Asks the master for a table's families.
pub(crate) struct DescribeTable<'a>(pub &'a str);

/// A column family of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Family {
    /// Its name.
    pub name: Bytes,
    /// Whether it keeps large values in files of their own, so that a filter sees only references.
    pub is_mob: bool,
    /// Each setting's name and value.
    pub settings: Vec<(Bytes, Bytes)>,
}

/// Asks the master for the size of every open region, by the region's name.
pub(crate) struct ListRegionSizes;

/// A region's size in bytes. Servers count it in whole MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegionSize {
    /// What is in its files.
    pub files: u64,
    /// What is written but not yet flushed.
    pub memory: u64,
}

/// Asks the master for the live region servers.
pub(crate) struct ListServers;

/// A region server, and its clock at its last report and when the next is due, if it has made one.
pub(crate) type LiveServer = (Address, Option<(i64, i64)>);

/// What the master does as a procedure. Names are those of tables, but for the first.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    CreateNamespace(&'a str),
    /// With sorted, distinct families, and split keys likewise sorted.
    CreateTable {
        name: &'a str,
        families: &'a [Family],
        splits: &'a [Vec<u8>],
    },
    DisableTable(&'a str),
    DeleteTable(&'a str),
}

/// The reply is the procedure's id, or `None` if an older master did the work within the call.
pub(crate) struct StartProcedure<'a> {
    pub change: Change<'a>,
    /// They make the master answer a repeat with the procedure that it already has.
    pub nonces: (u64, u64),
}

/// Asks the master how the procedure with this id is going.
pub(crate) struct PollProcedure(pub u64);

pub(crate) enum ProcedureState {
    Running,
    Finished(Result<(), Exception>),
    Lost,
}

/// A snapshot, as the master lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its name.
    pub name: String,
    /// The table that it is of.
    pub table: String,
    /// When it was taken, in milliseconds since 1970.
    pub created: i64,
    /// How many seconds after that the master deletes it.
    pub ttl: Option<u64>,
}

/// Asks the master to start a flush snapshot. The master sets its time.
pub(crate) struct TakeSnapshot<'a>(pub &'a Snapshot);

/// Asks the master whether a snapshot is complete.
pub(crate) struct PollSnapshot<'a>(pub &'a Snapshot);

/// Asks the master for the complete snapshots.
pub(crate) struct ListSnapshots;

/// Asks the master to delete the snapshot of this name.
pub(crate) struct DeleteSnapshot<'a>(pub &'a str);

/// What a row of `hbase:meta` says of a region.
pub(crate) struct RegionInfo {
    pub id: u64,
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
    /// False once it has split or been taken offline.
    pub is_live: bool,
}

/// Where a table is in being enabled or disabled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TableState {
    Enabling,
    Enabled,
    Disabling,
    Disabled,
}
