//! `cells`, `versions` and `from`, which make each cell a row.

use std::collections::HashSet;

use bytes::Bytes;
use jiff::tz::TimeZone;

use super::attributes::{Attributes, Item};
use super::number::{MILLISECOND, UNITS};
use super::value::kind;
use super::{Diagnostic, key_fields, key_parts};
use crate::layout::cell_rows::{CellPart, CellRows};
use crate::layout::codec::{Codec, Form, Meaning, Notation, Number};
use crate::layout::key::Key;
use crate::layout::prefix::TemplatePart;
use crate::layout::{Field, FieldSource};
use crate::value::Kind;

const EXAMPLE: &str = r#"a family and a template of the qualifier, such as "e:{at}""#;

/// The `cells` line, before the fields are read.
pub(super) struct CellsTemplate<'a> {
    item: Item<'a>,
    family: TemplatePart,
    qualifier: Vec<TemplatePart>,
    in_qualifier: HashSet<usize>,
}

impl<'a> CellsTemplate<'a> {
    pub fn new(
        item: Item<'a>,
        parts: Vec<TemplatePart>,
        entries: &[Item<'_>],
        in_key: &HashSet<usize>,
    ) -> Result<Self, Diagnostic> {
        let in_cells = key_fields(&parts, entries, item)?;
        if let Some(&index) = in_cells.intersection(in_key).min() {
            return Err(item.fault(format!(
                "`{}` is in `key` and in `cells`; give the second place a field of its own",
                entries[index].name
            )));
        }
        let (family, lead, rest) = match &parts[..] {
            [TemplatePart::Literal(bytes), rest @ ..] => match memchr::memchr(b':', bytes) {
                Some(colon @ 1..=127) => (
                    TemplatePart::Literal(bytes[..colon].to_vec()),
                    &bytes[colon + 1..],
                    rest,
                ),
                _ => return Err(item.expected(EXAMPLE)),
            },
            [field, TemplatePart::Literal(bytes), rest @ ..] if bytes[0] == b':' => {
                (field.clone(), &bytes[1..], rest)
            }
            _ => return Err(item.expected(EXAMPLE)),
        };
        let lead = (!lead.is_empty()).then(|| TemplatePart::Literal(lead.to_vec()));
        Ok(Self {
            item,
            family,
            in_qualifier: rest.iter().filter_map(TemplatePart::index).collect(),
            qualifier: lead.into_iter().chain(rest.iter().cloned()).collect(),
        })
    }

    /// Where the template has this field, if it has it.
    pub fn part_of(&self, index: usize) -> Option<CellPart> {
        if self.in_qualifier.contains(&index) {
            return Some(CellPart::Qualifier);
        }
        (self.family.index() == Some(index)).then_some(CellPart::Family)
    }

    pub fn finish(
        self,
        fields: &[Field],
        entries: &[Item<'_>],
        versions: bool,
    ) -> Result<CellRows, Diagnostic> {
        let (mut whole_parts, mut owners) = (Vec::new(), Vec::<(CellPart, &str)>::new());
        for (index, field) in fields.iter().enumerate() {
            let refuse =
                |cause: &str| entries[index].fault(format!("field `{}`: {cause}", field.name));
            let part = match field.source {
                FieldSource::Cell(_) => {
                    return Err(refuse(
                        r#"with `cells`, a row has no other columns; use from = "value""#,
                    ));
                }
                FieldSource::CellPart(part)
                    if part != CellPart::Qualifier && field.within.is_none() =>
                {
                    part
                }
                _ => continue,
            };
            whole_parts.push((index, part));
            if field.pointer.is_none() {
                if let Some((_, other)) = owners.iter().find(|(owned, _)| *owned == part) {
                    return Err(refuse(&format!(
                        "`{other}` has the same `from`; remove one of the two"
                    )));
                }
                owners.push((part, &field.name));
            }
        }
        Ok(CellRows {
            template: self.item.text()?.to_owned(),
            family: match self.family {
                TemplatePart::Literal(name) => Some(Bytes::from(name)),
                TemplatePart::Field { .. } => None,
            },
            qualifier: Key::new(key_parts(self.qualifier, fields, self.item)?, fields),
            versions,
            whole_parts,
        })
    }
}

/// The part of the cell that a field's `from` names.
pub(super) fn from(attributes: &Attributes<'_>) -> Result<Option<CellPart>, Diagnostic> {
    let parts = [
        ("value", CellPart::Value),
        ("timestamp", CellPart::Timestamp),
    ];
    attributes.choice("from", &parts)
}

/// A field with `from = "timestamp"`. It is read as a Java long would be. Its `unit` and the
/// layout's `timestamp_unit` each stand for the other.
pub(super) fn timestamp_field(
    name: &str,
    attributes: &Attributes<'_>,
    zone: &TimeZone,
    stamp_unit: &mut Option<i64>,
) -> Result<Field, Diagnostic> {
    let allowed = ["type", "from", "unit", "json"];
    let others = Vec::from_iter(attributes.names().filter(|name| !allowed.contains(name)));
    attributes.forbid(&others, "stored bytes, and a cell's timestamp is a number")?;
    let (kind, meaning) = match kind(attributes)? {
        Some(Kind::Int) => {
            attributes.forbid(&["unit"], "dates and timestamps")?;
            (Kind::Int, Meaning::Int)
        }
        Some(Kind::Timestamp) => {
            attributes.forbid(&["json"], "ints")?;
            let unit = attributes.choice("unit", &UNITS[1..])?;
            if unit.is_some_and(|unit| unit != *stamp_unit.get_or_insert(unit)) {
                return Err(
                    attributes.fault_in("unit", "`timestamp_unit` says otherwise; remove one")
                );
            }
            let unit = stamp_unit.unwrap_or(MILLISECOND);
            (Kind::Timestamp, Meaning::Count(unit))
        }
        _ => return Err(attributes.fault("a cell's timestamp has the type timestamp or int")),
    };
    let definition = match meaning {
        Meaning::Count(unit) => format!("timestamp nanoseconds={unit}"),
        _ => kind.to_string(),
    };
    let number = Number {
        meaning,
        subtract_from: None,
        notation: Notation::Binary {
            width: 8,
            flip_sign: false,
        },
    };
    let codec = Codec::new(kind, Form::Number(number), zone);
    Ok(Field {
        json_string: super::value::is_json_string(attributes)?,
        definition,
        ..Field::new(name, FieldSource::CellPart(CellPart::Timestamp), codec)
    })
}
