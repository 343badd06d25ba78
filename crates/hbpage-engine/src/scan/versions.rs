//! A bounded look at stored cells with all their versions, whatever layout a table is seen through.

use std::collections::BTreeMap;
use std::sync::Arc;

use hbpage_model::layout::{CellPart, FieldSource};
use hbpage_model::plan::Plan;
use hbpage_model::raw::cell_key::{self, CellKeyFormat, CellRow};
use hbpage_model::raw::{Cell, Column, KeyRange, Projection, StoredRow};
use hbpage_model::row::JsonValue;
use hbpage_model::value::escape_bytes;
use hbpage_model::{Field, Layout, Query, Result, Row, Value};
use hbpage_store::backend::{Backend, Read};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::source::{Source, uncached};

const MAX_VERSIONS: usize = 1000;
const MAX_BYTES: usize = 4 << 20;
/// Coverage is asked for beside every export, so it reads few cells, and none of their values.
const COVERAGE_CELLS: usize = 200;
/// Deleted cells can make a short read take many calls.
const MAX_READS: usize = 8;

/// As [`Layout::raw_cells`], but with no older versions.
const NEWEST_CELLS: &str = r#"
table = "t"
key = "{key}"
cells = "{family}:{qualifier}"

[fields]
key       = { type = "bytes" }
family    = { type = "bytes" }
qualifier = { type = "bytes" }
value     = { type = "bytes", from = "value" }
"#;

/// The stored versions of one row's cells. See `Table::versions`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Versions {
    /// By column, and within one the newest first.
    pub cells: Vec<CellVersion>,
    /// False if the row has over 1,000 versions, or about 4 MiB. Each column then has its share of
    /// those, from the version that the row shows on.
    pub is_complete: bool,
}

/// One version of one cell, or of one member of it if only fields with a pointer read that cell.
/// It serializes as `column`, `field`, `timestamp`, `earlier`, `written` and `value`.
#[derive(Clone, Debug)]
pub struct CellVersion {
    stored: StoredRow,
    layout: Layout,
    /// The index of the field that reads it.
    field: Option<usize>,
    is_earlier: bool,
}

/// How much of what is stored a layout shows. See `Table::coverage`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// How many cells were looked at, counting each version.
    pub cells: usize,
    /// Those in columns that the layout does not read.
    pub in_other_columns: usize,
    /// Those that are older versions of a column that it reads.
    pub older_versions: usize,
}

impl CellVersion {
    /// The column, as `family:qualifier` with `\xHH` for other bytes than printable ASCII.
    pub fn column(&self) -> String {
        let cell = CellRow::of(&self.stored);
        format!(
            "{}:{}",
            escape_bytes(cell.family),
            escape_bytes(cell.qualifier)
        )
    }

    /// The cell's timestamp, which by default is milliseconds since 1970.
    pub fn timestamp(&self) -> i64 {
        self.stored.cells().next().map_or(0, |cell| cell.timestamp)
    }

    /// Whether it is older than the version that the row shows.
    pub fn is_earlier(&self) -> bool {
        self.is_earlier
    }

    /// The field that reads this version, with its value. If none can, it is `None` and the stored
    /// bytes; or null, where the layout never shows the whole cell.
    pub fn value(&self) -> (Option<&Field>, Value<'_>) {
        let stored = CellRow::of(&self.stored).value;
        let field = self.field.map(|index| &self.layout.fields()[index]);
        let shows_all = field.map_or(self.layout.is_raw(), |field| !field.is_derived());
        match field.map(|field| field.read(stored)) {
            Some(Ok(value)) => (field, value),
            _ if shows_all => (None, Value::Bytes(stored.into())),
            _ => (None, Value::Null),
        }
    }

    /// One for the field that is the whole cell, or else one for each that points into it.
    fn all_of(stored: &StoredRow, layout: &Layout, is_earlier: bool) -> Vec<Self> {
        let cell = CellRow::of(stored);
        let reads_cell = |index: &usize| match layout.fields()[*index].source() {
            FieldSource::Cell(column) => {
                column.family == cell.family && column.qualifier == cell.qualifier
            }
            source => *source == FieldSource::CellPart(CellPart::Value),
        };
        let readers: Vec<_> = (0..layout.fields().len()).filter(reads_cell).collect();
        let whole = readers
            .iter()
            .copied()
            .find(|&index| !layout.fields()[index].is_derived());
        let fields = match whole.is_some() || readers.is_empty() {
            true => vec![whole],
            false => readers.into_iter().map(Some).collect(),
        };
        let version = |field| Self {
            stored: stored.clone(),
            layout: layout.clone(),
            field,
            is_earlier,
        };
        fields.into_iter().map(version).collect()
    }

    /// The timestamp as a time in the layout's zone, or `None` if no calendar has it.
    pub fn written(&self) -> Option<String> {
        let instant = self.layout.time_of(self.timestamp())?;
        Some(Value::Timestamp(instant).text(self.layout.timezone()))
    }
}

impl Serialize for CellVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (field, value) = self.value();
        let value = JsonValue {
            value: &value,
            int_as_string: field.is_some_and(Field::json_string),
            zone: self.layout.timezone(),
        };
        let mut object = serializer.serialize_struct("CellVersion", 6)?;
        object.serialize_field("column", &self.column())?;
        object.serialize_field("field", &field.map(Field::name))?;
        object.serialize_field("timestamp", &self.timestamp())?;
        object.serialize_field("earlier", &self.is_earlier)?;
        object.serialize_field("written", &self.written())?;
        object.serialize_field("value", &value)?;
        object.end()
    }
}

/// Reads the cells of one table, each version as a [`CellRow`].
pub struct CellProbe<'a> {
    pub backend: &'a Arc<dyn Backend>,
    pub layout: &'a Layout,
}

impl CellProbe<'_> {
    pub async fn versions(&self, row: &Row) -> Result<Versions> {
        let own = row.cells().filter(|_| self.layout.cell_rows().is_some());
        let named = self
            .layout
            .fields()
            .iter()
            .filter_map(|field| match field.source() {
                FieldSource::Cell(column) => Some((&column.family[..], &column.qualifier[..])),
                _ => None,
            });
        let mut columns: Vec<_> = own
            .map(|(family, qualifier, _)| (family, qualifier))
            .chain(named)
            .collect();
        columns.sort_unstable();
        columns.dedup();
        let shown = self.layout.has_versions().then(|| row.written());
        let all = self.versions_of(row, &columns, None, 1).await?;
        let (mut cells, is_complete) = all;
        // One long column must not crowd out the others, nor newer versions the row's own.
        if !is_complete && (columns.len() > 1 || shown.is_some()) {
            cells.clear();
            for column in columns.chunks(1) {
                cells.extend(self.versions_of(row, column, shown, columns.len()).await?.0);
            }
        }
        let mut versions = Vec::new();
        for (age, stored) in by_column(&cells).flat_map(|it| it.iter().enumerate()) {
            let is_older = |shown| stored.cells().any(|cell| cell.timestamp < shown);
            let is_earlier = shown.map_or(age > 0, is_older);
            versions.extend(CellVersion::all_of(stored, self.layout, is_earlier));
        }
        let cells = versions;
        Ok(Versions { cells, is_complete })
    }

    /// One of so many `shares` of the versions of these columns, or in a raw layout of all, and
    /// whether there are no more. The first column's begin at the timestamp `from`.
    async fn versions_of(
        &self,
        row: &Row,
        columns: &[(&[u8], &[u8])],
        from: Option<i64>,
        shares: usize,
    ) -> Result<(Vec<StoredRow>, bool)> {
        let mut query = Query::new().eq("key", escape_bytes(row.key()));
        if !self.layout.is_raw() {
            let (families, qualifiers): (Vec<_>, Vec<_>) = columns.iter().copied().unzip();
            query = query.eq_any("family", families.into_iter().map(escape_bytes));
            query = query.eq_any("qualifier", qualifiers.into_iter().map(escape_bytes));
        }
        let mut start = Vec::new();
        if let Some((&(family, qualifier), timestamp)) = columns.first().zip(from) {
            let cell = Cell {
                family,
                qualifier,
                timestamp,
                value: &[],
            };
            let format = CellKeyFormat {
                has_family: true,
                has_timestamp: true,
            };
            format.write(row.key(), &cell, &mut start);
        }
        let (view, window) = (self.every_cell()?, KeyRange::new(start, None));
        let most = (MAX_VERSIONS / shares).max(2);
        let (mut cells, is_complete) = self
            .read(&view, &query, window, most, Projection::All)
            .await?;
        let mut room = MAX_BYTES / shares;
        cells.retain(|stored| {
            let (cell, fits) = (CellRow::of(stored), shares == 1 || room > 0);
            room = room.saturating_sub(stored.size());
            fits && (self.layout.is_raw() || columns.contains(&(cell.family, cell.qualifier)))
        });
        Ok((cells, is_complete))
    }

    /// Looks at the first cells of the query's key range, whatever its other conditions.
    pub async fn coverage(&self, query: &Query) -> Result<Coverage> {
        let plan = Plan::new(self.layout, query)?;
        let first = plan
            .lanes
            .first()
            .and_then(|lane| lane.ranges.hull_within(&KeyRange::all()));
        let Some(keys) = first.map(|keys| self.layout.row_keys(&keys)) else {
            return Ok(Coverage::default());
        };
        let window = cell_key::of_rows(&keys);
        let (cells, _) = self
            .read(
                &self.every_cell()?,
                &Query::new(),
                window,
                COVERAGE_CELLS,
                Projection::Keys,
            )
            .await?;
        let mut coverage = Coverage::default();
        for versions in by_column(&cells) {
            let Column { family, qualifier } = column_of(&versions[0]);
            // Such a cell only keeps its row in being.
            if qualifier == "_0" {
                continue;
            }
            coverage.cells += versions.len();
            if !self.layout.reads_column(&family, &qualifier) {
                coverage.in_other_columns += versions.len();
            } else if !self.layout.has_versions() {
                coverage.older_versions += versions.len() - 1;
            }
        }
        Ok(coverage)
    }

    /// The columns of these rows that hold more than one version, each with the most that a cell has.
    pub async fn versioned_columns(&self, keys: &[&[u8]]) -> Result<Vec<(Column, usize)>> {
        let query = Query::new().eq_any("key", keys.iter().map(|key| escape_bytes(key)));
        let (cells, _) = self
            .read(
                &self.every_cell()?,
                &query,
                KeyRange::all(),
                5 * MAX_VERSIONS,
                Projection::Keys,
            )
            .await?;
        let mut most = BTreeMap::<Column, usize>::new();
        for versions in by_column(&cells).filter(|versions| versions.len() > 1) {
            let count = most.entry(column_of(&versions[0])).or_default();
            *count = versions.len().max(*count);
        }
        Ok(most.into_iter().collect())
    }

    /// The newest cells of the rows with these keys, in key order. Only the start of a wide row is read.
    pub async fn row_starts(&self, keys: &[&[u8]]) -> Result<Vec<StoredRow>> {
        const KEYS_AT_ONCE: usize = 200;
        const CELLS_AT_ONCE: usize = 5000;
        const TOTAL_BYTES: usize = 64 << 20;
        let view = Layout::parse(NEWEST_CELLS)?.with_table(self.layout.table())?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        // Each turn takes keys from across the table, in case there is no room for the next.
        let turns = keys.len().div_ceil(KEYS_AT_ONCE);
        for turn in 0..turns {
            let mut keys: Vec<_> = keys.iter().skip(turn).step_by(turns).collect();
            while !keys.is_empty() && bytes < TOTAL_BYTES {
                let query = Query::new().eq_any("key", keys.iter().map(|key| escape_bytes(key)));
                let read = self.read(
                    &view,
                    &query,
                    KeyRange::all(),
                    CELLS_AT_ONCE,
                    Projection::All,
                );
                let (cells, is_complete) = read.await?;
                let mut found: Vec<_> = cells
                    .chunk_by(|a, b| CellRow::of(a).key == CellRow::of(b).key)
                    .collect();
                // A row that was cut is read again, unless it had the whole read to itself.
                if !is_complete && found.len() > 1 {
                    found.pop();
                }
                let last = found
                    .last()
                    .map_or(*keys[0], |cells| CellRow::of(&cells[0]).key);
                keys.retain(|key| !is_complete && **key > last);
                for row in found.into_iter().filter_map(join) {
                    bytes += row.size();
                    rows.push(row);
                }
            }
        }
        rows.sort_by(|a, b| a.key().cmp(b.key()));
        Ok(rows)
    }

    fn every_cell(&self) -> Result<Layout> {
        Layout::raw_cells(self.layout.table())
    }

    /// The first cells in `window` that match a query on `view`, and whether they are all.
    async fn read(
        &self,
        view: &Layout,
        query: &Query,
        window: KeyRange,
        limit: usize,
        projection: Projection,
    ) -> Result<(Vec<StoredRow>, bool)> {
        let plan = Plan::new(view, query)?;
        let mut rest = plan
            .lanes
            .first()
            .and_then(|lane| lane.ranges.hull_within(&window));
        let source = Source::new(self.backend.clone(), plan, query)?;
        let (mut cells, mut bytes) = (Vec::new(), 0);
        for _ in 0..MAX_READS {
            // One more than the limit tells whether there are more.
            let Some(window) = rest.take_if(|_| cells.len() <= limit && bytes < MAX_BYTES) else {
                break;
            };
            let read = Read {
                projection: projection.clone(),
                limit: limit + 1 - cells.len(),
                max_bytes: MAX_BYTES - bytes,
                ..uncached(window)
            };
            let batch = source.fetch(0, read).await?.batch;
            bytes += batch.rows.iter().map(StoredRow::size).sum::<usize>();
            cells.extend(batch.rows);
            rest = batch.rest;
        }
        let is_complete = rest.is_none() && cells.len() <= limit;
        cells.truncate(limit);
        Ok((cells, is_complete))
    }
}

/// Puts the cells of one row together again.
fn join(cells: &[StoredRow]) -> Option<StoredRow> {
    let unpacked = cells.iter().filter_map(|packed| {
        let value = CellRow::of(packed).value;
        packed.cells().next().map(|cell| Cell { value, ..cell })
    });
    StoredRow::from_cells(CellRow::of(cells.first()?).key, unpacked)
}

/// The versions of each cell, whose cell keys differ only in the timestamp at their end.
fn by_column(cells: &[StoredRow]) -> impl Iterator<Item = &[StoredRow]> {
    cells.chunk_by(|a, b| {
        let [a, b] = [a, b].map(|cell| cell.key().split_last_chunk::<8>().map(|(rest, _)| rest));
        a == b
    })
}

/// From the cell key alone, since the cell itself may not have been fetched.
fn column_of(cell: &StoredRow) -> Column {
    let (_, rest) = cell_key::split(cell.key());
    let (family, rest) = cell_key::split(rest.unwrap_or_default());
    let (qualifier, _) = cell_key::split(rest.unwrap_or_default());
    Column {
        family: family.into(),
        qualifier: qualifier.into(),
    }
}
