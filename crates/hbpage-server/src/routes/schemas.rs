//! The JSON of the library's types, described for OpenAPI. The schemathesis run holds the two together.

#![expect(dead_code, reason = "only the derived schemas are used")]

use std::collections::BTreeMap;

use utoipa::ToSchema;

/// The selected fields by name. Timestamps are RFC 3339, decimals are strings, ints keep every
/// digit, and bytes use `\xHH`. A row that does not fit the layout also has `_key` and `_error`.
#[derive(ToSchema)]
pub(super) struct Row(BTreeMap<String, serde_json::Value>);

#[derive(ToSchema)]
pub(super) struct Page {
    rows: Vec<Row>,
    /// The cursor of the following page; null at the end.
    #[schema(required)]
    next: Option<String>,
    /// The cursor of the preceding page; null at the start.
    #[schema(required)]
    prev: Option<String>,
    /// How many rows precede this page; null on a page reached by cursor.
    #[schema(required)]
    offset: Option<u64>,
    /// The budget cut this page short. Its cursor continues the search.
    partial: bool,
    /// There only if rows were left out whose key may be another id's.
    withheld: Option<bool>,
    /// When the oldest part of the page map was counted, if one was used.
    #[schema(required, format = DateTime)]
    as_of: Option<String>,
    /// When the index was last synced. It is there only if `max_lag` spared asking what has changed.
    #[schema(format = DateTime)]
    synced: Option<String>,
    #[schema(required)]
    total: Option<Total>,
    stats: Stats,
}

#[derive(ToSchema)]
struct Total {
    rows: u64,
    pages: u64,
    /// False if the budget ran out, which makes these lower bounds.
    exact: bool,
}

#[derive(ToSchema)]
pub(super) struct Count {
    rows: u64,
    /// False if the budget ran out, which makes `rows` a lower bound.
    exact: bool,
    /// While it stays the same, no cell of the matching rows has changed. It is there only if
    /// `max_age` lets the server prove that.
    version: Option<u64>,
    /// There only if rows were left out whose key may be another id's.
    withheld: Option<bool>,
    /// When the oldest part of the page map was counted, if one was used.
    #[schema(required, format = DateTime)]
    as_of: Option<String>,
    /// When the index was last synced. It is there only if `max_lag` spared asking what has changed.
    #[schema(format = DateTime)]
    synced: Option<String>,
    stats: Stats,
}

#[derive(ToSchema)]
pub(super) struct Summary {
    /// In the order of the values grouped by, null last; with `top`, the greatest first.
    groups: Vec<Group>,
    /// False if the budget ran out, so that only some of the rows are in the groups.
    exact: bool,
    /// The rows whose key, or a field that is grouped by or measured, does not fit the layout.
    misfits: u64,
    /// There only if rows were left out whose key may be another id's.
    withheld: Option<bool>,
    /// Null if all rows were read live.
    #[schema(required, format = DateTime)]
    as_of: Option<String>,
    /// When the index was last synced. It is there only if `max_lag` spared asking what has changed.
    #[schema(format = DateTime)]
    synced: Option<String>,
    stats: Stats,
}

/// The fields grouped by, `_rows`, and measures such as `sum(amount)`. Sums and means of ints and
/// decimals are strings. A measure of no values is null.
#[derive(ToSchema)]
struct Group(BTreeMap<String, serde_json::Value>);

/// What the answer cost. Its members may change, and under a scope they are zero.
#[derive(ToSchema)]
struct Stats {
    calls: u64,
    rows_scanned: u64,
    bytes_received: u64,
}

/// The plan in words, whose wording may change.
#[derive(ToSchema)]
pub(super) struct Explanation {
    /// The key ranges to read, or the first few of them.
    ranges: Vec<String>,
    range_count: u64,
    buckets: u64,
    /// The index that serves the query, if it is built.
    #[schema(required)]
    index: Option<String>,
    /// Why that index cannot be used now: `not_built`, `hidden_cells` or `failed`.
    #[schema(required)]
    index_passed_over: Option<String>,
    /// What the store filters.
    server: Vec<String>,
    /// What hbpage filters.
    client: Vec<String>,
    notes: Vec<String>,
    warnings: Vec<String>,
    /// No condition narrows the keys.
    reads_whole_table: bool,
    /// A condition must be tested on each row of the key ranges.
    tests_rows: bool,
    /// The sort makes each page read all the matching rows.
    sorts_all_rows: bool,
    /// Where the query's index or page map cannot be trusted now, so that the table is read.
    live: Vec<LiveRegion>,
}

#[derive(ToSchema)]
pub(super) struct LiveRegion {
    /// The first key, in `\xHH` notation.
    start: String,
    /// The key after the last; empty at the table's end.
    end: String,
    /// A stable name for the cause, such as `bulk_load`.
    reason: String,
    cause: String,
    remedy: String,
}

#[derive(ToSchema)]
pub(super) struct CellVersion {
    /// `family:qualifier`, in `\xHH` notation.
    column: String,
    /// Null if no field reads this version.
    #[schema(required)]
    field: Option<String>,
    timestamp: i64,
    /// Whether it is older than the version that the row shows.
    earlier: bool,
    /// The timestamp as a time, if it is a number of milliseconds.
    #[schema(required)]
    written: Option<String>,
    /// As the field has it in a row, or else the stored bytes in `\xHH` notation.
    value: serde_json::Value,
}
