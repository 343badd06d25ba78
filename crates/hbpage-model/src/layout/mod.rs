//! Layouts: how field values become key and cell bytes, and back.

mod ambiguity;
mod cell_rows;
mod codec;
mod encode;
mod field;
mod file;
mod formula;
mod index;
mod key;
mod pointer;
mod prefix;
mod schema;
mod set;
pub mod testing;
#[cfg(test)]
pub(crate) mod tests;
mod user_input;
mod usual_keys;
mod within;

use std::fmt::Write;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use jiff::tz::TimeZone;

pub use cell_rows::CellPart;
pub(crate) use cell_rows::CellRows;
pub(crate) use codec::CellForm;
pub use field::{Field, FieldSource};
pub use formula::{Digest, Formula, Sign, Spelling};
pub use index::Index;
pub(crate) use index::split_direction;
pub use key::{Extent, KeyPart};
pub use prefix::{Buckets, Hash, MAX_BUCKETS};
pub use set::{Area, NameTemplate, TableSet};
pub(crate) use set::{Choice, tag_range, tags_of};
pub use user_input::MONTHS;

pub use crate::raw::nearest;
use crate::raw::{Cell, Column, KeyPattern, Stamps, StoredRow};
use crate::value::{escape_bytes, quote};
use crate::{Error, ErrorKind, Result, Value};

const MAX_FILE_BYTES: usize = 1 << 20;
/// HBase's limit on a row key.
const MAX_KEY_BYTES: usize = 32_767;

/// The description of one table: how its row keys are built, and what its columns hold.
///
/// Cloning is cheap.
///
/// ```
/// let layout: hbpage_model::Layout = r#"
///     table = "orders"
///     key = "{user}_{day}"
///     time = "day"
///
///     [fields]
///     user = { type = "text" }
///     day = { type = "date", format = "%Y%m%d" }
///     amount = { type = "decimal", column = "d:amount" }
/// "#.parse()?;
/// assert_eq!(layout.fields().len(), 3);
/// # Ok::<(), hbpage_model::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Layout {
    table: Arc<str>,
    shape: Arc<Shape>,
    /// Set if `table` is a template.
    set: Option<Arc<TableSet>>,
}

/// All of a layout but the table's name.
#[derive(Debug)]
struct Shape {
    /// The file, for parts to carry. It is empty in a raw layout.
    text: String,
    template: String,
    zone: TimeZone,
    fields: Vec<Field>,
    time: Option<usize>,
    key: key::Key,
    buckets: Option<Buckets>,
    /// In key order.
    hashes: Vec<Hash>,
    /// Each column once, with its first field, in HBase's order.
    columns: Vec<(Column, usize)>,
    /// Each field that is read from the bytes of another, with that one: a further member of a cell,
    /// and then each time within an id.
    sharers: Vec<(usize, usize)>,
    cell_rows: Option<CellRows>,
    families: Vec<Bytes>,
    indexes: Vec<Index>,
    index_table: Option<Arc<str>>,
    stamps: Stamps,
    has_fixed_visibility: bool,
    warnings: Vec<String>,
    usual_keys: OnceLock<Option<KeyPattern>>,
}

impl Layout {
    /// Reads a layout file.
    ///
    /// # Errors
    ///
    /// Fails with [`ErrorKind::Layout`], naming the line at fault, if the file cannot be read, is
    /// larger than 1 MiB, or describes keys that cannot be decoded without guessing.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = file::text_of(path).map_err(|cause| {
            let message = format!("cannot read the layout {}: {cause}", path.display());
            Error::new(ErrorKind::Layout, message).caused_by(cause)
        })?;
        file::read(&text, &path.display().to_string(), path.parent(), None)
    }

    /// Reads the text of a layout file. It opens no other file, so any `schema` must be under
    /// `[schemas]`.
    ///
    /// # Errors
    ///
    /// Fails as [`Layout::load`] does.
    pub fn parse(text: &str) -> Result<Self> {
        file::read(text, "layout", None, None)
    }

    /// The layout of a table about which nothing is known. Its rows show `_key` and `cells`.
    ///
    /// # Errors
    ///
    /// Fails if HBase allows no table of that name.
    pub fn raw(table: &str) -> Result<Self> {
        let fields = vec![Field::whole_key()];
        let whole = KeyPart::Field {
            index: 0,
            extent: Extent::Rest,
        };
        let shape = Shape {
            text: String::new(),
            template: "{_key}".into(),
            zone: TimeZone::UTC,
            key: key::Key::new(vec![whole], &fields),
            fields,
            time: None,
            buckets: None,
            hashes: Vec::new(),
            columns: Vec::new(),
            sharers: Vec::new(),
            cell_rows: None,
            families: Vec::new(),
            indexes: Vec::new(),
            index_table: None,
            stamps: Stamps::DEFAULT,
            has_fixed_visibility: false,
            warnings: Vec::new(),
            usual_keys: OnceLock::new(),
        };
        Ok(Self {
            table: table_name(table).map_err(Error::request)?,
            shape: Arc::new(shape),
            set: None,
        })
    }

    /// The same layout for another table, named `name` or `namespace:name`, or for the set of tables
    /// that a template names.
    ///
    /// # Errors
    ///
    /// Fails if HBase allows no table of that name, or the layout has no field for the template.
    pub fn with_table(&self, table: &str) -> Result<Self> {
        let has_shard = self
            .fields()
            .iter()
            .any(|it| it.source == FieldSource::Table);
        if table == self.table() {
            return Ok(self.clone());
        } else if !self.is_raw() && (self.is_set() || has_shard || table.contains('{')) {
            let layout = file::read(self.text(), "layout", None, Some(table));
            return layout.map_err(|error| Error::request(error.message()));
        }
        Ok(Self {
            table: table_name(table).map_err(Error::request)?,
            shape: self.shape.clone(),
            set: None,
        })
    }

    /// The table, as `name` or `namespace:name`, or the template of a set of tables.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The file that the layout was read from, whose `table` may be another, followed by its schemas.
    /// Empty for [`Layout::raw`].
    pub fn text(&self) -> &str {
        &self.shape.text
    }

    /// The `key` template, as the file has it.
    pub fn key_template(&self) -> &str {
        &self.shape.template
    }

    /// All fields, in the file's order.
    pub fn fields(&self) -> &[Field] {
        &self.shape.fields
    }

    /// The field of that name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name == name)
    }

    /// The field that a query's time range bounds.
    pub fn time_field(&self) -> Option<&Field> {
        self.shape.time.map(|index| &self.shape.fields[index])
    }

    /// The zone of dates, of times without an offset, and of output.
    pub fn timezone(&self) -> &TimeZone {
        &self.shape.zone
    }

    /// What the file says that is allowed, but probably not meant. Each names its line.
    pub fn warnings(&self) -> &[String] {
        &self.shape.warnings
    }

    /// The time that a cell's timestamp stands for, by `timestamp_unit`. `None` if it reaches further
    /// than the calendar does.
    pub fn time_of(&self, timestamp: i64) -> Option<jiff::Timestamp> {
        self.stamps().to_time(timestamp)
    }
}

#[doc(hidden)]
impl Layout {
    pub fn stamps(&self) -> Stamps {
        self.shape.stamps
    }

    /// The row's `_written`. `None` if its newest timestamp is no time.
    pub fn written(&self, row: &StoredRow) -> Option<Value<'static>> {
        let newest = row.cells().map(|cell| cell.timestamp).max()?;
        self.time_of(newest).map(Value::Timestamp)
    }

    /// Whether the user promises that labels and rights never change which cells they see.
    pub fn has_fixed_visibility(&self) -> bool {
        self.shape.has_fixed_visibility
    }

    pub fn is_raw(&self) -> bool {
        self.fields()[0].name == "_key"
    }

    pub fn index_of(&self, name: &str) -> Result<usize> {
        let fields = self.fields();
        if let Some(index) = fields.iter().position(|field| field.name == name) {
            return Ok(index);
        }
        let usable = fields.iter().filter(|it| it.source != FieldSource::Prefix);
        let names: Vec<_> = usable.map(Field::name).collect();
        let remedy = match nearest(name, names.iter().copied().chain(["_key", "_written"])) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the fields are {}", names.join(", ")),
        };
        let message = format!("there is no field {}; {remedy}", quote(name));
        Err(Error::request(message))
    }

    /// The families that the layout names, in order. If it names none, any family makes a row.
    pub fn families(&self) -> &[Bytes] {
        &self.shape.families
    }

    pub fn field_of_column(&self, family: &[u8], qualifier: &[u8]) -> Option<usize> {
        Some(self.shape.columns[self.find_column(family, qualifier)?].1)
    }

    fn find_column(&self, family: &[u8], qualifier: &[u8]) -> Option<usize> {
        let columns = &self.shape.columns;
        let found = columns.binary_search_by_key(&(family, qualifier), |(column, _)| {
            (&column.family, &column.qualifier)
        });
        found.ok()
    }

    /// The field that a cell belongs to. `next` is where to look first, and moves past a match:
    /// cells come in the order of the columns.
    #[inline]
    pub(crate) fn field_of_cell(&self, cell: &Cell<'_>, next: &mut usize) -> Option<usize> {
        let columns = &self.shape.columns;
        let is_next = columns.get(*next).is_some_and(|(column, _)| {
            same_name(&column.qualifier, cell.qualifier) && same_name(&column.family, cell.family)
        });
        if !is_next {
            *next = self.find_column(cell.family, cell.qualifier)?;
        }
        *next += 1;
        Some(columns[*next - 1].1)
    }

    /// The fields that have no bytes of their own, each with the field whose bytes it is read from.
    pub(crate) fn sharers(&self) -> &[(usize, usize)] {
        &self.shape.sharers
    }

    pub fn key_parts(&self) -> &[KeyPart] {
        self.shape.key.parts()
    }

    pub fn buckets(&self) -> Option<&Buckets> {
        self.shape.buckets.as_ref()
    }

    pub fn hashes(&self) -> &[Hash] {
        &self.shape.hashes
    }

    /// All that decides the bytes and order of keys. Cursors hold a hash of it, so its spelling
    /// must never change.
    pub fn key_definition(&self) -> String {
        let mut text = format!("zone {}\n", file::zone_name(self.timezone()));
        self.define_parts(self.key_parts(), &mut text);
        if let Some(cells) = self.cell_rows() {
            let family = escape_bytes(cells.family.as_deref().unwrap_or_default());
            let _ = writeln!(text, "cells {family} versions={}", cells.versions);
            self.define_parts(cells.qualifier_parts(), &mut text);
        }
        text.extend(self.table_set().map(|set| set.definition(self)));
        for &input in self.hashes().iter().flat_map(|hash| &hash.inputs) {
            if !self.fields()[input].is_key() {
                self.define(input, &mut text);
            }
        }
        text
    }

    /// As [`Self::key_definition`], for all that decides which rows there are and what they hold.
    pub fn definition(&self) -> String {
        let time = self.time_field().map_or("", Field::name);
        let key = self.key_definition();
        let mut text = format!("table {}\ntime {time}\n{key}", self.table);
        let owners = self.shape.columns.iter().map(|(_, index)| index);
        let sharers = self.shape.sharers.iter().map(|(index, _)| index);
        for index in owners.chain(sharers) {
            let column = self.fields()[*index].column().unwrap_or_default();
            text += &format!("column {column} ");
            self.define(*index, &mut text);
        }
        for (index, part) in self.cell_rows().iter().flat_map(|cells| &cells.whole_parts) {
            text += &format!("from {part:?} ");
            self.define(*index, &mut text);
        }
        text
    }

    /// Those of these fields that are strict without saying so. No definition tells them, since
    /// definitions never change, so whatever keeps counts or entries must note them besides.
    pub fn strict_by_default(&self, fields: impl Iterator<Item = usize>) -> String {
        let fields = fields.map(|index| &self.fields()[index]);
        let strict = fields.filter(|field| field.is_strict_by_default);
        Vec::from_iter(strict.map(Field::name)).join(",")
    }

    fn define_parts(&self, parts: &[KeyPart], text: &mut String) {
        for part in parts {
            match part {
                KeyPart::Literal(bytes) => *text += &format!("literal {}\n", escape_bytes(bytes)),
                KeyPart::Field { index, .. } => self.define(*index, text),
            }
        }
    }

    fn define(&self, index: usize, text: &mut String) {
        let field = &self.fields()[index];
        let _ = writeln!(text, "field {} {}", field.name, field.definition);
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

/// A table's name without the default namespace, or why HBase allows no such name.
fn table_name(text: &str) -> Result<Arc<str>, String> {
    let name = crate::raw::table_name(text);
    name.map(Arc::from).map_err(|error| error.to_string())
}

/// Most names are too short to repay a call of `memcmp`, and their two ends cover them.
#[inline(always)]
fn same_name(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            1..=2 => same_ends::<1>(a, b),
            4..=8 => same_ends::<4>(a, b),
            _ => a == b,
        }
}
