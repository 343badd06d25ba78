//! A `table` with a placeholder, and the field that picks a row's table.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::Diagnostic;
use super::attributes::{Attributes, Item};
use super::fields::Section;
use super::value::kind;
use crate::layout::codec::{Codec, Form, Meaning, Notation, Number};
use crate::layout::set::{Choice, NameTemplate, TableSet};
use crate::layout::{Field, FieldSource, Hash, Layout, MAX_BUCKETS, table_name};
use crate::plan::Plan;
use crate::value::{Kind, Value, escape_bytes};

/// What the layout is for: one table, or a set.
pub(super) struct Tables<'a> {
    item: Item<'a>,
    pub name: Arc<str>,
    template: Option<NameTemplate>,
    /// The file's own, where another name replaces it. Its shard is still a field.
    replaced: Option<NameTemplate>,
}

/// A field with `buckets` or `values` that a placeholder names.
pub(super) struct Shards {
    pub field: usize,
    /// Its stored bytes, by shard.
    pub stored: Vec<Vec<u8>>,
    /// Set if it has one, and is not in the key.
    pub hash: Option<Hash>,
}

impl<'a> Tables<'a> {
    /// `other` replaces what `item` says.
    pub fn new(item: Item<'a>, other: Option<&str>) -> Result<Self, Diagnostic> {
        let parse = |text| NameTemplate::parse(text).map_err(|cause| item.fault(cause));
        let text = other.unwrap_or(item.text()?);
        let template = parse(text)?;
        let name = match &template {
            Some(template) => template.to_string().into(),
            None => table_name(text).map_err(|cause| item.fault(cause))?,
        };
        let replaced = parse(item.text()?)?.filter(|_| other.is_some());
        Ok(Self {
            item,
            name,
            template,
            replaced,
        })
    }

    pub fn names_shard(&self, field: &str) -> bool {
        let mut templates = self.template.iter().chain(&self.replaced);
        templates.any(|it| !it.is_by_time() && it.field() == field)
    }

    /// Where a shard's field picks no table, it has one value: that of the table's name, or null.
    pub fn fix_idle_shards(&self, fields: &mut [Field]) {
        let is_idle = |field: &&mut Field| {
            field.source == FieldSource::Table
                && self
                    .template
                    .as_ref()
                    .is_none_or(|it| it.field() != field.name)
        };
        for field in fields.iter_mut().filter(is_idle) {
            let part = self.replaced.as_ref().and_then(|it| it.part_of(&self.name));
            let value = part.and_then(|part| field.read(part.as_bytes()).ok());
            field.default = Some(value.map_or(Value::Null, Value::into_owned));
        }
    }

    /// `layout` is whole but for this.
    pub fn into_set(
        self,
        layout: &Layout,
        section: &Section<'_>,
        shards: Vec<Shards>,
    ) -> Result<Option<TableSet>, Diagnostic> {
        let (Some(template), item) = (self.template, self.item) else {
            return Ok(None);
        };
        if layout.cell_rows().is_some() {
            return Err(
                item.fault("a layout with `cells` cannot be a set of tables; name one table")
            );
        }
        let index = section.index_of(template.field(), item)?;
        let (field, name) = (&layout.fields()[index], template.field());
        let buckets = layout
            .buckets()
            .map_or(Vec::new(), |_| Plan::own_prefixes(layout));
        let Some(shards) = shards
            .into_iter()
            .find(|it| it.field == index && !template.is_by_time())
        else {
            let has_hours = field.kind() == Kind::Timestamp || !TableSet::is_by_the_hour(&template);
            if !(template.is_by_time() && field.kind().is_time() && field.is_shown() && has_hours) {
                return Err(item.fault(format!(
                    "`{name}` cannot pick a table; name a stored time with a pattern that it can fill, as in {{at:%Y%m}}, or a field with `buckets` or `values`, as in {{shard}}"
                )));
            }
            let choice = Choice::Time {
                is_newest_first: field.is_key() && field.is_stored_descending(),
                skips_periods: TableSet::is_by_the_hour(&template)
                    && layout.timezone().to_fixed_offset().is_err(),
            };
            return Ok(Some(TableSet::new(
                template,
                index,
                choice,
                Vec::new(),
                buckets,
            )));
        };

        let choice = match shards.hash {
            Some(hash) => Choice::Hash(hash),
            None if field.source == FieldSource::Prefix => Choice::Bucket,
            None => Choice::Value,
        };
        if !matches!(choice, Choice::Bucket) && shards.stored.len() * buckets.len() > MAX_BUCKETS {
            return Err(item.fault(format!(
                "a set has at most {MAX_BUCKETS} buckets in all its shards; name one table"
            )));
        }
        // A binary bucket stands in a name as its number.
        let is_binary = shards.stored[0].iter().all(|&byte| byte == 0);
        let spell = |(number, stored): (usize, &Vec<u8>)| match is_binary {
            true => number.to_string(),
            false => escape_bytes(stored),
        };
        let names = Vec::from_iter(shards.stored.iter().enumerate().map(spell));
        for shard in &names {
            table_name(&template.fill(shard)).map_err(|cause| section.blame(index, cause))?;
        }
        Ok(Some(TableSet::new(template, index, choice, names, buckets)))
    }
}

/// Makes a shard that has no hash a field like any other. `prefix` is how it reads as a prefix.
pub(super) fn value_field(
    prefix: &Field,
    stored: &[Vec<u8>],
    in_key: bool,
    attributes: &Attributes<'_>,
) -> Result<Field, Diagnostic> {
    let is_int = kind(attributes)?.map_or(attributes.get("buckets").is_some(), |kind| {
        kind == Kind::Int
    });
    let digits = Number {
        notation: Notation::Digits(prefix.width()),
        ..Number::digits(Meaning::Int)
    };
    let mut codec = match is_int {
        true => Codec::new(Kind::Int, Form::Number(digits), &TimeZone::UTC),
        false => Codec::new(Kind::Text, Form::Text, &TimeZone::UTC),
    };
    (codec.in_key, codec.width) = (true, prefix.width());
    let source = if in_key {
        FieldSource::Key
    } else {
        FieldSource::Table
    };
    let field = Field {
        definition: format!("shard {}", prefix.definition),
        ..Field::new(prefix.name(), source, codec)
    };
    match stored.iter().find_map(|shard| field.read(shard).err()) {
        Some(cause) => Err(attributes.fault(format!(
            "a shard with no `hash` is text or digits, and {cause}"
        ))),
        None => Ok(field),
    }
}
