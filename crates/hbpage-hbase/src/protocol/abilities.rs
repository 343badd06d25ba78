//! What differs between clusters, as data.

use bytes::Bytes;

/// What a cluster's servers can do. HBase 1.0 and later can do all of it, and 0.94 none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Abilities {
    /// A scan may be [`reversed`](crate::Scan::reversed). Otherwise that is an error.
    pub reversed_scans: bool,
    /// [`Filter::KeyRanges`](crate::Filter::KeyRanges) passes over the rows between its ranges
    /// unread. Otherwise one scan for each range costs less.
    pub seeks_key_ranges: bool,
    /// The servers keep each reply within a size and a time, and count the rows that they scan.
    /// Otherwise the client sizes its calls, and counts only the rows that it knows were passed.
    pub bounded_replies: bool,
    /// One branch of [`Filter::Any`](crate::Filter::Any) can empty values while another does not,
    /// and filters by qualifier can drop the empty qualifier.
    pub cell_transforms: bool,
    /// A scan may give [parts of rows](crate::Scan::cells_a_part), and choose cells by ranges of
    /// qualifiers or by their number. Otherwise those are errors.
    pub row_parts: bool,
    /// Visibility labels or MOB families may hide from a filter what a reader sees.
    pub hidden_values: bool,
    /// The cluster tells its [time](crate::Client::server_time) and its regions'
    /// [read points](crate::Client::read_point). Otherwise it tells only their
    /// [flush times](crate::Client::flush_time).
    pub tells_time: bool,
    /// The longest regex in a filter, in bytes.
    pub max_pattern: usize,
    /// A table's name may have a namespace, and letters beyond ASCII.
    pub namespaces: bool,
    /// This client can use Kerberos and TLS with the servers.
    pub(crate) secure_logins: bool,
    /// The master reports on a change to a table, and meta holds the table's state. Otherwise
    /// ZooKeeper holds that, and shows when the change is done.
    pub(crate) procedures: bool,
    /// The master takes snapshots in a format that can be read.
    pub(crate) snapshots: bool,
    /// The longest reply that is accepted, in bytes.
    pub(crate) max_reply: usize,
    /// The most writes to send in one request.
    pub(crate) max_writes: usize,
    /// The name of the region that lists those of the tables.
    pub(crate) meta_region: Bytes,
    /// The name of the region that says where meta is, if the registry does not.
    pub(crate) root_region: Option<Bytes>,
}
