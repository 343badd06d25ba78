//! Finds the rows that can change with no write. See [`crate::expiry`].
//!
//! A raw scan with each cell's provenance finds the cells that have a TTL of their own, and the rows
//! that a compaction may change. Where a family may have a TTL, a plain scan then gives the
//! timestamps of the cells that are still there.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use hbpage_hbase::{CellKind, Filter, Provenance, Scan};
use hbpage_model::raw::cell_key::{self, CellSelection};
use hbpage_model::raw::{Cell, KeyRange, successor};
use hbpage_model::{Error, ErrorKind, Progress, Result, escape_bytes};

use super::HBase;
use super::read::{cost_of, remaining};
use super::scan::bounds;
use crate::backend::{ALL_VERSIONS, Read, Selection};
use crate::expiry::{Expiry, Surveyed};
use crate::{FamilyDescription, Notes};

/// The most ranges in one scan's filter, which the server parses at every call.
const RANGES_A_SCAN: usize = 512;
const CELLS_A_PART: u32 = 1024;
/// A survey does without the families' settings if the master takes longer than this.
const MASTER_PATIENCE: Duration = Duration::from_secs(2);
/// HBase's TTL for cells that are kept for ever.
const FOREVER: &str = "2147483647";

impl HBase {
    /// Finds when the window's rows can expire. Each [`Expiry`] covers up to `rows_each` rows.
    pub(super) async fn survey_window(
        &self,
        selection: &Selection,
        read: &Read,
        rows_each: usize,
    ) -> Result<Surveyed> {
        let abilities = self.client.abilities(&selection.table).await?;
        let ranges = selection.ranges.overlapping(&read.window).iter();
        let ranges = ranges.take(if abilities.seeks_key_ranges {
            RANGES_A_SCAN
        } else {
            1
        });
        let ranges = Vec::from_iter(ranges.map(|range| range.intersect(&read.window)));
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
            return Ok(Surveyed::default());
        };
        let hull = KeyRange::new(first.start.clone(), last.end.clone());
        let cells = selection.cells.as_deref();
        let (scan, rows) = scan_of(selection, &ranges, &hull, read.limit);
        let families = Families::of(self, selection).await;
        let has_versions = cells.is_some_and(|cells| cells.format.has_timestamp);

        let (mut found, mut unread) = (Findings::new(rows_each), None);
        let is_enough = |rows: usize| rows >= read.limit || read.is_late();
        if abilities.row_parts {
            let mut raw = scan.clone();
            (raw.raw, raw.provenance, raw.max_versions) = (true, true, ALL_VERSIONS);
            let mut markers = Markers::default();
            let each = |key: &[u8], mut cell: Cell<'_>| {
                let source = provenance(&mut cell)?;
                if found.enter(key) {
                    markers.family.clear();
                }
                if markers.are_shaky_at(&cell, source, || families.versions(cell.family)) {
                    found.note(Expiry::ALWAYS, 0);
                } else if let Some(ttl) = source.ttl {
                    found.note(Expiry::BY_TIME, cell.timestamp.saturating_add(ttl));
                }
                Ok(found.rows)
            };
            unread = self
                .scan_cells_of(raw, &selection.progress, is_enough, each)
                .await?;
        }
        if families.may_expire(&selection.families) {
            let mut plain = scan;
            plain.end = unread
                .as_ref()
                .map_or(plain.end, |unread| Some(unread.start.clone()));
            plain.max_versions = if has_versions { ALL_VERSIONS } else { 1 };
            plain.filter = Some(Filter::All(
                plain.filter.into_iter().chain([Filter::KeyOnly]).collect(),
            ));
            let mut living = Findings::new(rows_each);
            let each = |key: &[u8], cell: Cell<'_>| {
                living.enter(key);
                match families.expiry_of(cell.family, has_versions) {
                    Lifetime::Endless => {}
                    Lifetime::ByAge => living.note(cell.family, cell.timestamp),
                    Lifetime::Unknowable => living.note(Expiry::ALWAYS, 0),
                }
                Ok(living.rows)
            };
            let is_enough = |rows| !abilities.row_parts && is_enough(rows);
            let left = self
                .scan_cells_of(plain, &selection.progress, is_enough, each)
                .await?;
            unread = left.or(unread);
            found.rows = found.rows.max(living.rows);
            living.close();
            found.closed.append(&mut living.closed);
        }
        found.close();
        let mut expiries = found.closed;
        let passed = match unread {
            Some(unread) => {
                // The row at which a scan stopped is surveyed again, whole.
                expiries.retain(|expiry| expiry.keys.start < unread.start);
                let passed = KeyRange::new(rows.start, Some(unread.start));
                cells.map_or(passed.clone(), |_| cell_key::of_rows(&passed))
            }
            None => hull,
        };
        Ok(Surveyed {
            rows: found.rows,
            expiries,
            rest: read.window.beyond(&passed, false),
        })
    }

    pub(super) async fn has_fallen_due(&self, selection: &Selection, it: &Expiry) -> Result<bool> {
        if it.clock == Expiry::ALWAYS {
            return Ok(true);
        } else if it.clock == Expiry::BY_TIME {
            let clock = self.clock.read(&self.client).await;
            return Ok(clock.is_none_or(|clock| it.at <= clock.latest()));
        }
        let mut scan = Scan::new(&*selection.table);
        (scan.start, scan.end) = (it.witness.clone(), Some(successor(&it.witness)));
        (scan.families, scan.limit) = (vec![it.clock.clone()], Some(1));
        (scan.since, scan.until) = (Some(it.at), Some(it.at.saturating_add(1)));
        // Not `FirstKeyOnly` as well: it would lose a row whose first cell has a label that hides it.
        scan.filter = Some(Filter::KeyOnly);
        let mut scanner = self.client.scan(scan);
        while let Some(reply) = scanner.next().await? {
            selection.progress.add(cost_of(&reply));
            if !reply.rows.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Calls `each` with every cell and its key, using partial rows if the servers have them.
    /// `each` returns a running count, and the scan stops once that `is_enough`. Returns the unread
    /// range, if any. Its first row may have been seen in part.
    pub(super) async fn scan_cells_of(
        &self,
        mut scan: Scan,
        progress: &Progress,
        is_enough: impl Fn(usize) -> bool,
        mut each: impl FnMut(&[u8], Cell<'_>) -> Result<usize>,
    ) -> Result<Option<KeyRange>> {
        if self.client.abilities(&scan.table).await?.row_parts {
            (scan.cells_a_part, scan.single_scanner) = (Some(CELLS_A_PART), true);
        }
        scan.cache_blocks = false;
        let (start, mut scanner, mut had) = (scan.start.clone(), self.client.scan(scan), 0);
        while let Some(reply) = scanner.next().await? {
            progress.add(cost_of(&reply));
            for row in &reply.rows {
                for cell in row.cells() {
                    had = each(row.key(), cell)?;
                }
            }
            if is_enough(had) && scanner.remaining().is_none_or(|(next, _)| next > start) {
                break;
            }
        }
        Ok(remaining(&scanner))
    }
}

pub(super) fn provenance(cell: &mut Cell<'_>) -> Result<Provenance> {
    Provenance::take(cell)
        .ok_or_else(|| Error::new(ErrorKind::Store, "HBase sent a cell of an unknown type"))
}

/// A scan of `ranges`, and the row keys that it spans.
fn scan_of(
    selection: &Selection,
    ranges: &[KeyRange],
    hull: &KeyRange,
    limit: usize,
) -> (Scan, KeyRange) {
    let cells = selection.cells.as_deref();
    let rows_of = |keys: &KeyRange| cells.map_or_else(|| keys.clone(), |_| cell_key::rows_of(keys));
    let (mut scan, rows) = (Scan::new(&*selection.table), rows_of(hull));
    (scan.start, scan.end) = (rows.start.clone(), rows.end.clone());
    (scan.families, scan.limit) = (selection.families.to_vec(), Some(limit.saturating_add(1)));
    let apart = hbpage_model::raw::RangeSet::from_iter(ranges.iter().map(rows_of));
    scan.filter = match apart.ranges() {
        [_] => cells.and_then(|cells| columns_within(cells, hull)),
        apart => Some(Filter::KeyRanges(bounds(apart))),
    };
    (scan, rows)
}

/// If `cell_keys` lie within one row, a filter for their columns and the family's delete markers.
fn columns_within(cells: &CellSelection, cell_keys: &KeyRange) -> Option<Filter> {
    let (row, from) = cell_key::split(&cell_keys.start);
    let (last_row, until) = cell_key::split(cell_keys.end.as_ref()?);
    let first = cell_key::split(from?).0;
    let columns = (first, Some(cell_key::end_of_part(until?)));
    let markers = (Vec::new(), Some(vec![0]));
    (row == last_row && !cells.format.has_family && !columns.0.is_empty())
        .then(|| Filter::QualifierRanges(vec![markers, columns]))
}

/// The table's families, if this user may see them.
struct Families<'n>(&'n [FamilyDescription]);

enum Lifetime {
    Endless,
    ByAge,
    /// `MIN_VERSIONS` may keep old versions while younger ones expire, so no cell vouches for another.
    Unknowable,
}

impl<'n> Families<'n> {
    /// Fetched once a request, after its token. Altering the table later shows as reopened regions.
    async fn of(store: &HBase, selection: &'n Selection) -> Self {
        let Notes { families, .. } = &*selection.notes;
        let ask = async || {
            let asking = super::describe::families(&store.client, &selection.table);
            let answer = tokio::time::timeout(MASTER_PATIENCE, asking).await;
            answer.ok().and_then(Result::ok).unwrap_or_default()
        };
        Self(families.get_or_init(ask).await)
    }

    fn find(&self, family: &[u8]) -> Option<&FamilyDescription> {
        let is_named = |it: &&FamilyDescription| it.name.as_bytes() == family;
        let escaped = || self.0.iter().find(|it| it.name == escape_bytes(family));
        self.0.iter().find(is_named).or_else(escaped)
    }

    fn versions(&self, family: &[u8]) -> u32 {
        (self.find(family).and_then(FamilyDescription::versions)).unwrap_or(1)
    }

    fn expiry_of(&self, family: &[u8], has_versions: bool) -> Lifetime {
        let is_at = |name, default| {
            let settings = self.find(family).map(|family| &family.settings);
            settings.is_some_and(|all| all.get(name).is_none_or(|value| value == default))
        };
        let keeps_old_versions = has_versions && !is_at("MIN_VERSIONS", "0");
        match (is_at("TTL", FOREVER), keeps_old_versions) {
            (true, _) => Lifetime::Endless,
            (_, true) => Lifetime::Unknowable,
            _ => Lifetime::ByAge,
        }
    }

    /// With no families named, all are read.
    fn may_expire(&self, named: &[Bytes]) -> bool {
        let expires = |family: &[u8]| !matches!(self.expiry_of(family, false), Lifetime::Endless);
        match named {
            [] => self.0.is_empty() || self.0.iter().any(|it| expires(it.name.as_bytes())),
            named => named.iter().any(|family| expires(family)),
        }
    }
}

/// Gathers the earliest expiry on each clock, for each run of rows.
struct Findings {
    rows_each: usize,
    rows: usize,
    key: Vec<u8>,
    open: BTreeMap<Bytes, Expiry>,
    closed: Vec<Expiry>,
}

impl Findings {
    fn new(rows_each: usize) -> Self {
        Self {
            rows_each,
            rows: 0,
            key: Vec::new(),
            open: BTreeMap::new(),
            closed: Vec::new(),
        }
    }

    /// Moves on to `key`. Returns whether it starts a new row.
    fn enter(&mut self, key: &[u8]) -> bool {
        let is_new = self.rows == 0 || self.key != key;
        if is_new {
            if self.rows.is_multiple_of(self.rows_each) {
                self.close();
            }
            self.rows += 1;
            key.clone_into(&mut self.key);
        }
        is_new
    }

    fn note(&mut self, clock: &[u8], at: i64) {
        let known = self.open.get_mut(clock);
        let is_covered = |known: &&mut Expiry| known.at <= at && known.keys.ends_after(&self.key);
        if known.as_ref().is_some_and(is_covered) {
            return;
        }
        let expiry = |clock| Expiry {
            clock,
            at,
            witness: self.key.clone(),
            keys: KeyRange::point(&self.key),
        };
        match known {
            Some(known) => known.absorb(expiry(Bytes::new())),
            None => {
                let clock = Bytes::copy_from_slice(clock);
                self.open.insert(clock.clone(), expiry(clock));
            }
        }
    }

    fn close(&mut self) {
        (self.closed).extend(std::mem::take(&mut self.open).into_values());
    }
}

/// Follows one row's cells in HBase's order, to find where a compaction can change what is seen:
///
/// - It drops a delete marker, and so uncovers a later put that was hidden and is not in its files.
/// - It misses a version's delete marker, and so drops the older version that had been uncovered.
#[derive(Default)]
struct Markers {
    /// Empty at the start of a row.
    family: Vec<u8>,
    qualifier: Vec<u8>,
    /// The family's delete markers, each with its timestamp.
    of_family: Vec<(Provenance, i64)>,
    /// The lowest sequence id among the column's markers for all versions so far.
    of_column: Option<u64>,
    /// The timestamp and sequence id of the column's first and last markers for one version.
    of_version: Option<[(i64, u64); 2]>,
    puts: u32,
}

impl Markers {
    /// Whether a compaction may change what this cell shows. `versions` gives its family's limit.
    fn are_shaky_at(
        &mut self,
        cell: &Cell<'_>,
        it: Provenance,
        versions: impl Fn() -> u32,
    ) -> bool {
        if self.family != cell.family {
            self.of_family.clear();
        }
        if self.family != cell.family || self.qualifier != cell.qualifier {
            cell.family.clone_into(&mut self.family);
            cell.qualifier.clone_into(&mut self.qualifier);
            (self.of_column, self.of_version, self.puts) = (None, None, 0);
        }
        match it.kind {
            CellKind::Put => return self.are_shaky_over(cell.timestamp, it.sequence, versions),
            CellKind::DeleteVersion => {
                let marker = (cell.timestamp, it.sequence);
                self.of_version.get_or_insert([marker; 2])[1] = marker;
            }
            CellKind::DeleteColumn => {
                self.of_column = Some(self.of_column.unwrap_or(u64::MAX).min(it.sequence));
            }
            _ => self.of_family.push((it, cell.timestamp)),
        }
        false
    }

    fn are_shaky_over(&mut self, put_at: i64, put_id: u64, versions: impl Fn() -> u32) -> bool {
        self.puts += 1;
        let of_family = |kind| {
            let markers = self.of_family.iter().filter(move |(it, _)| it.kind == kind);
            markers.map(|(it, at)| (*at, it.sequence))
        };
        let of_versions = || {
            of_family(CellKind::DeleteFamilyVersion).chain(self.of_version.into_iter().flatten())
        };
        let lies_under_older = self.of_column.is_some_and(|id| id < put_id)
            || of_family(CellKind::DeleteFamily).any(|(at, id)| at >= put_at && id < put_id)
            || of_versions().any(|(at, id)| at == put_at && id < put_id);
        lies_under_older || of_versions().any(|(at, _)| at > put_at) && self.puts > versions()
    }
}
