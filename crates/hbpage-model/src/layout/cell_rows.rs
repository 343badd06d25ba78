//! Layouts with `cells`, in which each cell is one row of the result.

use std::borrow::Cow;

use bytes::Bytes;

use super::encode::{FieldError, required};
use super::key::Key;
use super::{FieldSource, KeyPart, Layout, MAX_KEY_BYTES};
use crate::raw::cell_key::{self, CellKeyFormat, CellRow};
use crate::raw::{Cell, Column, KeyRange, RowWrite, StoredRow, cell_value};
use crate::value::{Value, quote_bytes};
use crate::{Error, Result};

/// The layout of `--cells`, but for its table.
const EVERY_CELL: &str = r#"
table = "t"
key = "{key}"
cells = "{family}:{qualifier}"
versions = true

[fields]
key       = { type = "bytes" }
family    = { type = "bytes" }
qualifier = { type = "bytes" }
timestamp = { type = "int", from = "timestamp" }
value     = { type = "bytes", from = "value" }
"#;

/// The part of its cell that a field is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellPart {
    Family,
    Qualifier,
    Timestamp,
    Value,
}

/// What `cells` and `versions` say.
#[derive(Debug)]
pub struct CellRows {
    pub(super) template: String,
    /// `None` if the family is a field, and all are read.
    pub family: Option<Bytes>,
    pub(super) qualifier: Key,
    pub versions: bool,
    /// Each field that is a whole part of the cell, by its index.
    pub(super) whole_parts: Vec<(usize, CellPart)>,
}

impl CellRows {
    /// Whether timestamps are data, so that a new cell may carry an old one.
    pub fn is_backdated(&self) -> bool {
        self.versions || self.field_of(CellPart::Timestamp).is_some()
    }

    pub fn key_format(&self) -> CellKeyFormat {
        CellKeyFormat {
            has_family: self.family.is_none(),
            has_timestamp: self.versions,
        }
    }

    pub fn qualifier_parts(&self) -> &[KeyPart] {
        self.qualifier.parts()
    }

    /// The index of the first field that is read from this part.
    pub fn field_of(&self, wanted: CellPart) -> Option<usize> {
        let found = self.whole_parts.iter().find(|(_, part)| *part == wanted);
        found.map(|(index, _)| *index)
    }
}

impl CellPart {
    fn of(self, cell: CellRow<'_>) -> &[u8] {
        match self {
            Self::Family => cell.family,
            Self::Qualifier => cell.qualifier,
            Self::Timestamp => cell.timestamp,
            Self::Value => cell.value,
        }
    }
}

impl Layout {
    /// The lossless view of any table. Each version of each cell is a row with the fields `key`,
    /// `family`, `qualifier`, `timestamp` (in milliseconds) and `value`. It can be written too.
    ///
    /// # Errors
    ///
    /// Fails if HBase allows no table of that name.
    pub fn raw_cells(table: &str) -> Result<Self> {
        Self::parse(EVERY_CELL)?.with_table(table)
    }

    /// The `cells` template as the file has it, if each cell is a row.
    pub fn cells_template(&self) -> Option<&str> {
        self.cell_rows().map(|cells| cells.template.as_str())
    }

    /// Whether each version of a cell is a row.
    pub fn has_versions(&self) -> bool {
        self.cell_rows().is_some_and(|cells| cells.versions)
    }
}

#[doc(hidden)]
impl Layout {
    /// The fields that tell apart rows with the same key.
    pub fn distinguishing_fields(&self) -> Vec<&str> {
        let parts = [CellPart::Family, CellPart::Qualifier].map(FieldSource::CellPart);
        let of_column = self
            .fields()
            .iter()
            .filter(|it| parts.contains(it.source()));
        (of_column.map(|it| it.name()))
            .chain(self.has_versions().then_some("_written"))
            .chain(self.is_set().then_some("_table"))
            .collect()
    }

    #[inline]
    pub fn cell_rows(&self) -> Option<&CellRows> {
        self.shape.cell_rows.as_ref()
    }

    /// Whether rows show anything of this column.
    pub fn reads_column(&self, family: &[u8], qualifier: &[u8]) -> bool {
        let Some(cells) = self.cell_rows() else {
            return self.is_raw() || self.field_of_column(family, qualifier).is_some();
        };
        let is_read = match cells.qualifier_parts() {
            [] => qualifier.is_empty(),
            [KeyPart::Literal(name)] => qualifier == name,
            [KeyPart::Literal(lead), ..] => qualifier.starts_with(lead),
            _ => true,
        };
        is_read && cells.family.as_ref().is_none_or(|own| own == family)
    }

    /// The key that HBase has for a row that was read with this layout. With `cells`, the row's own
    /// is a [cell key](crate::raw::cell_key), and in a set it is a set key.
    #[inline]
    pub fn key_of<'r>(&self, row: &'r StoredRow) -> &'r [u8] {
        match self.cell_rows() {
            Some(_) => CellRow::of(row).key,
            None => self.own_key(row.key()),
        }
    }

    /// The keys by which a store reads these rows: the same, or with `cells` their cell keys.
    pub fn read_keys(&self, row_keys: &KeyRange) -> KeyRange {
        match self.cell_rows() {
            Some(_) => cell_key::of_rows(row_keys),
            None => row_keys.clone(),
        }
    }

    /// The keys that HBase has for the rows that a read of `read_keys` touches.
    pub fn row_keys(&self, read_keys: &KeyRange) -> KeyRange {
        match self.cell_rows() {
            Some(_) => cell_key::rows_of(read_keys),
            None => read_keys.clone(),
        }
    }

    /// The same for one key, or one bound, of a read or a write.
    pub fn row_key<'k>(&self, read_key: &'k [u8]) -> Cow<'k, [u8]> {
        match self.cell_rows() {
            Some(_) => cell_key::split(read_key).0.into(),
            None => read_key.into(),
        }
    }

    /// The value that HBase has for one of the cells of a row that was read with this layout.
    pub fn value_of<'r>(&self, row: &'r StoredRow, cell: Cell<'r>) -> &'r [u8] {
        match self.cell_rows() {
            Some(_) => CellRow::of(row).value,
            None => cell.value,
        }
    }

    /// The bytes that a field is read from, if the row has them.
    #[inline]
    pub fn bytes_of<'r>(&self, row: &'r StoredRow, index: usize) -> Option<&'r [u8]> {
        let field = &self.fields()[index];
        let index = field.id_index().unwrap_or(index);
        match field.source() {
            FieldSource::Cell(column) => cell_value(row, column),
            FieldSource::Key | FieldSource::Prefix => self.place(self.key_of(row), index),
            FieldSource::CellPart(CellPart::Qualifier) => {
                (self.cell_rows()?.qualifier).place(CellRow::of(row).qualifier, index)
            }
            FieldSource::CellPart(part) => Some(part.of(CellRow::of(row))),
            FieldSource::HashInput | FieldSource::Table => None,
        }
    }

    /// The value of one field in a row.
    #[inline]
    pub fn read_field<'r>(&self, row: &'r StoredRow, index: usize) -> Result<Value<'r>, String> {
        let field = &self.fields()[index];
        match (self.bytes_of(row, index), field.source()) {
            (Some(stored), _) => field.read(stored),
            (None, FieldSource::Cell(_)) => Ok(field.missing()),
            (None, FieldSource::Table) => match self.shard_of(row) {
                Some((own, shard)) if own == index => field.read(shard).map(Value::into_owned),
                _ => Ok(field.missing()),
            },
            (None, FieldSource::HashInput) => Err("only its hash is stored".into()),
            (None, _) => Err("the key has no place for it".into()),
        }
    }

    /// Whether the row's key decodes whole, and with `cells` its qualifier too.
    pub fn has_valid_key(&self, row: &StoredRow) -> bool {
        let is_valid = |cells: &CellRows| self.fits(&cells.qualifier, CellRow::of(row).qualifier);
        self.is_valid_key(self.key_of(row)) && self.cell_rows().is_none_or(is_valid)
    }

    /// Hands the index and bytes of each of a cell's fields to `found`. Gives the cause if its key
    /// or qualifier has another shape.
    #[inline]
    pub(crate) fn split_cell<'r>(
        &self,
        cells: &CellRows,
        row: &'r StoredRow,
        mut found: impl FnMut(usize, &'r [u8]),
    ) -> Option<String> {
        let cell = CellRow::of(row);
        let key = self.split(cell.key, &mut found);
        let qualifier = cells.qualifier.split(cell.qualifier, &mut found);
        for &(index, part) in &cells.whole_parts {
            found(index, part.of(cell));
        }
        match (key, qualifier) {
            (Err(fault), _) => Some(self.explain_fault(fault)),
            (_, Err(fault)) => {
                let subject = format!("the qualifier {}", quote_bytes(cell.qualifier));
                Some(cells.qualifier.explain(fault, self.fields(), &subject))
            }
            _ => None,
        }
    }

    pub(super) fn check_cells_writable(&self, cells: &CellRows) -> Result<()> {
        let cause = if cells.versions && cells.field_of(CellPart::Timestamp).is_none() {
            r#"nothing tells one version from another; add a field with from = "timestamp""#
        } else if cells.field_of(CellPart::Value).is_some() && self.value_field(cells).is_none() {
            r#"a field with a `pointer` is never written; add one with from = "value" and none"#
        } else {
            return Ok(());
        };
        Err(Error::request(format!(
            "the layout can only be read: {cause}"
        )))
    }

    fn value_field(&self, cells: &CellRows) -> Option<usize> {
        let mut parts = cells.whole_parts.iter();
        let whole = parts
            .find(|(index, part)| *part == CellPart::Value && !self.fields()[*index].is_derived());
        whole.map(|(index, _)| *index)
    }

    /// The write of one cell of the row `key`. Its own key is the cell key, so that a later record
    /// replaces only the same cell.
    pub(super) fn encode_cell(
        &self,
        cells: &CellRows,
        key: &[u8],
        values: &[Value<'_>],
    ) -> Result<RowWrite, FieldError> {
        let stored = |index: usize| {
            let field = &self.fields()[index];
            let bytes = field.write(required(field, values.get(index))?);
            bytes.map_err(|cause| FieldError::new(field, cause))
        };
        let refuse = |index: usize, cause| Err(FieldError::new(&self.fields()[index], cause));
        let family = match cells.field_of(CellPart::Family) {
            Some(index) => match stored(index)? {
                family if (1..=127).contains(&family.len()) => family.into(),
                _ => return refuse(index, "a family's name has 1 to 127 bytes"),
            },
            None => cells.family.clone().unwrap_or_default(),
        };
        let timestamp = match cells.field_of(CellPart::Timestamp) {
            // HBase takes the greatest number for "now".
            Some(index) => match stored(index)?.try_into().map(i64::from_be_bytes) {
                Ok(timestamp) if (0..i64::MAX).contains(&timestamp) => Some(timestamp),
                _ => return refuse(index, "a cell's timestamp must be from 0 to 2^63-2"),
            },
            None => None,
        };
        let value = match self.value_field(cells) {
            Some(index) => (self.encode_value(index, values.get(index))?).unwrap_or_default(),
            None => Vec::new(),
        };
        let (qualifier, _) = self.encode_parts(&cells.qualifier, values, "the qualifier")?;
        let cell = Cell {
            family: &family,
            qualifier: &qualifier,
            timestamp: timestamp.unwrap_or_default(),
            value: &[],
        };
        let mut cell_key = Vec::with_capacity(key.len() + qualifier.len() + 24);
        cells.key_format().write(key, &cell, &mut cell_key);
        if cell_key.len() > MAX_KEY_BYTES {
            return refuse(
                0,
                "its key and qualifier together are longer than the limit of 32 KiB",
            );
        }
        let qualifier = qualifier.into();
        Ok(RowWrite {
            key: cell_key,
            cells: vec![(Column { family, qualifier }, Some(value))],
            timestamp,
            spares_older: cells.versions,
        })
    }

    /// What the cell of a field holds for `value`. `None` is no cell, but with `cells` the cell is
    /// the row, and stays.
    pub fn encode_value(
        &self,
        index: usize,
        value: Option<&Value<'_>>,
    ) -> Result<Option<Vec<u8>>, FieldError> {
        let field = &self.fields()[index];
        match value.filter(|value| !value.is_null()) {
            Some(value) => {
                (field.write(value).map(Some)).map_err(|cause| FieldError::new(field, cause))
            }
            None => Ok(self
                .cell_rows()
                .map(|_| field.nulls.first().cloned().unwrap_or_default())),
        }
    }

    /// Turns the write of a row into one that deletes that row, cell or version.
    pub fn make_deletion(&self, write: &mut RowWrite) {
        match self.cell_rows() {
            Some(_) => write.cells.iter_mut().for_each(|(_, value)| *value = None),
            // A write with no cells deletes its row.
            None => write.cells.clear(),
        }
    }

    /// The write that deletes a row that was read with this layout, and nothing else.
    ///
    /// Page maps notice a deletion by its time, so the server stamps it. A cell's own timestamp is
    /// used where that is data, or is not before `now` on the servers' clock.
    pub fn deletion(&self, row: &StoredRow, now: Option<i64>) -> RowWrite {
        let keeps_own = |timestamp: &i64| {
            self.cell_rows().is_some_and(CellRows::is_backdated)
                || now.is_none_or(|now| *timestamp >= now)
        };
        let first = row.cells().next().filter(|_| self.cell_rows().is_some());
        let column = |cell: Cell<'_>| Column {
            family: Bytes::copy_from_slice(cell.family),
            qualifier: Bytes::copy_from_slice(cell.qualifier),
        };
        RowWrite {
            key: row.key().to_vec(),
            cells: Vec::from_iter(first.map(|cell| (column(cell), None))),
            timestamp: first.map(|cell| cell.timestamp).filter(keeps_own),
            spares_older: self.has_versions(),
        }
    }
}
