//! The `[fields]` section: finding a field by its name, and reading them all.

use std::collections::{HashMap, HashSet};

use jiff::tz::TimeZone;

use super::attributes::{Attributes, Item};
use super::cell_rows::CellsTemplate;
use super::set::{self, Shards, Tables};
use super::template::{self, Token};
use super::{Diagnostic, NEEDS_CELLS, cell, prefix, value, within};
use crate::layout::prefix::{Buckets, Hash, TemplatePart};
use crate::layout::schema::Files;
use crate::layout::{Field, FieldSource, nearest};
use crate::raw::Column;
use crate::value::quote;

/// The section's lines, not yet read. A field's index is its place among them.
pub(super) struct Section<'a> {
    pub entries: Vec<Item<'a>>,
    pub schemas: Files,
    indices: HashMap<&'a str, usize>,
}

/// What the section's lines say.
#[derive(Default)]
pub(super) struct Fields {
    pub fields: Vec<Field>,
    pub buckets: Option<Buckets>,
    pub hashes: Vec<Hash>,
    pub shards: Vec<Shards>,
    pub warnings: Vec<Diagnostic>,
}

/// Each column once, with its first field, and each further field with that first one.
type Columns = (Vec<(Column, usize)>, Vec<(usize, usize)>);

impl<'a> Section<'a> {
    pub fn new(entries: Vec<Item<'a>>, schemas: Files) -> Self {
        let indices = entries.iter().map(|entry| entry.name).zip(0..).collect();
        Self {
            entries,
            schemas,
            indices,
        }
    }

    /// Blames `user`, the item that names the field, if there is none.
    pub fn index_of(&self, name: &str, user: Item<'_>) -> Result<usize, Diagnostic> {
        self.indices.get(name).copied().ok_or_else(|| {
            let remedy = match nearest(name, self.entries.iter().map(|entry| entry.name)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "add it there".into(),
            };
            user.fault(format!("{} is not in [fields]; {remedy}", quote(name)))
        })
    }

    pub fn blame(&self, index: usize, message: String) -> Diagnostic {
        let entry = self.entries[index];
        entry.fault(format!("field `{}`: {message}", entry.name))
    }

    pub fn template(&self, template: Item<'_>) -> Result<Vec<TemplatePart>, Diagnostic> {
        let tokens =
            template::parse(template.escapable_text()?).map_err(|cause| template.fault(cause))?;
        let resolve = |token| match token {
            Token::Literal(bytes) => Ok(TemplatePart::Literal(bytes)),
            Token::Field { name, stored } => Ok(TemplatePart::Field {
                index: self.index_of(name, template)?,
                stored,
            }),
        };
        tokens.into_iter().map(resolve).collect()
    }

    pub fn template_with_a_field(
        &self,
        template: Item<'_>,
    ) -> Result<Vec<TemplatePart>, Diagnostic> {
        match self.template(template)? {
            parts if parts.iter().any(|part| part.index().is_some()) => Ok(parts),
            _ => Err(template.fault(format!(
                "{} names no field; put each name in braces, as in {{user}}",
                quote(template.text()?)
            ))),
        }
    }

    /// A field that is its cell's timestamp sets `stamp_unit`, unless the file has.
    pub fn read(
        &self,
        (in_key, tables): (&HashSet<usize>, &Tables<'_>),
        cells: Option<&CellsTemplate<'_>>,
        zone: &TimeZone,
        stamp_unit: &mut Option<i64>,
    ) -> Result<Fields, Diagnostic> {
        let (mut read, mut times) = (Fields::default(), Vec::new());
        for (index, entry) in self.entries.iter().enumerate() {
            let attributes = field_attributes(entry)?;
            read.warnings.extend(cell::column_warning(&attributes));
            if cells.is_none() {
                attributes.forbid(&["from"], NEEDS_CELLS)?;
            }
            if let Some(id) = attributes.get("within") {
                // Its id may come later, so a stand-in keeps its place.
                read.fields.push(Field::built_in_text(entry.name));
                times.push((index, id, attributes));
            } else if !prefix::is_prefix(&attributes) {
                let in_cells = cells.and_then(|cells| cells.part_of(index));
                let source = (in_key.contains(&index).then_some(FieldSource::Key))
                    .or(in_cells.map(FieldSource::CellPart));
                let field = value::field(
                    entry.name,
                    &attributes,
                    source,
                    zone,
                    stamp_unit,
                    &self.schemas,
                )?;
                read.fields.push(field);
            } else if tables.names_shard(entry.name) {
                self.read_shards(index, in_key.contains(&index), &attributes, &mut read)?;
            } else if in_key.contains(&index) {
                self.read_prefix(index, &attributes, &mut read)?;
            } else {
                return Err(attributes.fault(format!(
                    "a prefix belongs in the key; add {{{}}} to `key`, or for shards to `table`",
                    entry.name
                )));
            }
        }
        for (index, id, attributes) in times {
            let name = self.entries[index].name;
            read.fields[index] =
                within::field(name, (id, &attributes), (self, &read.fields), zone)?;
        }
        Ok(read)
    }

    fn read_prefix(
        &self,
        index: usize,
        attributes: &Attributes<'_>,
        read: &mut Fields,
    ) -> Result<(), Diagnostic> {
        let prefix = prefix::prefix(self.entries[index].name, attributes)?;
        let buckets = prefix.buckets.map(|prefixes| Buckets::new(index, prefixes));
        if let Some(buckets) = buckets
            && read.buckets.replace(buckets).is_some()
        {
            return Err(attributes.fault(
                "a key has at most one bucket prefix; list the combinations as `values` of one",
            ));
        }
        if let Some(function) = prefix.function {
            let of = (attributes.get("of"))
                .map_or(Ok(Vec::new()), |of| self.template_with_a_field(of))?;
            let mut seen = HashSet::new();
            let inputs = of.iter().filter_map(TemplatePart::index);
            read.hashes.push(Hash {
                field: index,
                inputs: inputs.filter(|index| seen.insert(*index)).collect(),
                function,
                of,
            });
        }
        read.fields.push(prefix.field);
        Ok(())
    }

    fn read_shards(
        &self,
        index: usize,
        in_key: bool,
        attributes: &Attributes<'_>,
        read: &mut Fields,
    ) -> Result<(), Diagnostic> {
        let mut alone = Fields::default();
        self.read_prefix(index, attributes, &mut alone)?;
        let (Some(buckets), Some(prefix)) = (alone.buckets, alone.fields.pop()) else {
            return Err(attributes.fault("it picks a table, so it needs `buckets` or `values`"));
        };
        let (stored, hash) = (buckets.prefixes, alone.hashes.pop());
        match (&hash, in_key) {
            (Some(_), true) => self.read_prefix(index, attributes, read)?,
            (Some(_), false) => read.fields.push(prefix),
            (None, _) => read
                .fields
                .push(set::value_field(&prefix, &stored, in_key, attributes)?),
        }
        read.shards.push(Shards {
            field: index,
            stored,
            hash: hash.filter(|_| !in_key),
        });
        Ok(())
    }

    pub fn columns(&self, fields: &[Field]) -> Result<Columns, Diagnostic> {
        let mut columns: Vec<_> = (fields.iter().zip(0..))
            .filter_map(|(field, index)| match &field.source {
                FieldSource::Cell(column) if field.within.is_none() => {
                    Some((column.clone(), index))
                }
                _ => None,
            })
            .collect();
        // A field that is the whole cell comes before those that point into it.
        columns.sort_by_cached_key(|(column, index)| {
            (column.clone(), fields[*index].pointer.is_some())
        });
        let mut sharers = Vec::new();
        columns.dedup_by(|(column, sharer), (kept, owner)| {
            sharers.extend((column == kept).then_some((*sharer, *owner)));
            column == kept
        });
        if let Some(&(sharer, owner)) =
            (sharers.iter()).find(|(sharer, _)| fields[*sharer].pointer.is_none())
        {
            let other = &fields[owner].name;
            let message = format!("`{other}` has the same column; remove one of the two");
            return Err(self.blame(sharer, message));
        }
        let times = fields.iter().zip(0..);
        sharers.extend(times.filter_map(|(field, index)| Some((index, field.id_index()?))));
        Ok((columns, sharers))
    }
}

impl TemplatePart {
    pub(super) fn index(&self) -> Option<usize> {
        match self {
            Self::Field { index, .. } => Some(*index),
            Self::Literal(_) => None,
        }
    }
}

fn field_attributes<'a>(entry: &Item<'a>) -> Result<Attributes<'a>, Diagnostic> {
    let name = entry.name;
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word {
        return Err(entry.fault(format!(
            "{} cannot name a field; use letters, digits and `_`, and begin with a letter",
            quote(name)
        )));
    }
    if matches!(name, "_key" | "_written" | "_error") {
        return Err(entry.fault(format!("the name `{name}` is reserved; rename the field")));
    }
    entry.attributes(&[value::ATTRIBUTES, prefix::ATTRIBUTES].concat())
}
