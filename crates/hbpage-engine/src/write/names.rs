//! Matches the names of columns and JSON members with a layout's fields.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use hbpage_model::layout::{CellPart, FieldSource};
use hbpage_model::raw::RowWrite;
use hbpage_model::row::CHANGE;
use hbpage_model::value::USUAL_SCALE;
use hbpage_model::{Error, Field, Kind, Layout, Result, Value};

use super::decimal_mark::{DecimalMark, parse_declared};
use super::habit::{self, Habit};

/// What a name in the input stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The field at this index of the layout.
    Field(usize),
    /// The field at this index, which has the same value in every record.
    Fixed(usize),
    /// `_key`, `_written`, a computed prefix or a derived field: an export may hold them, and they follow from the rest.
    Derived,
    /// The field at this index, which points into a column that no field writes.
    Member(usize),
    /// `_error`, which marks a row that an export could not decode.
    Misfit,
    /// `_change`, which only a diff has.
    Change,
    Unknown,
}

/// The fault of a record whose `_error` is set.
pub const MISFIT: &str = "it has an `_error`, so its row did not fit the layout when it was \
    exported, and loading it would delete what could not be read; mend it and empty `_error`";

/// The fault of an input that has `_change`.
pub const DIFF: &str = "it has `_change`, so it is a diff, and loading it would bring back the \
    removed rows; load the added and changed ones without that column, and delete the others";

const NO_VALUE: &str = "the layout has no field for the value, so the record would empty its cell; \
    add a field with from = \"value\", or use <option:replace>";

/// What the caller says of all records.
#[derive(Clone, Debug, Default)]
pub struct RecordRules {
    pub decimal_mark: Option<DecimalMark>,
    /// The names of fields, each with the value that every record gets.
    pub fixed: Vec<(String, String)>,
    /// Whether a null leaves its column as it is.
    pub merge: bool,
    /// Whether a field that a record does not mention is null.
    pub replace: bool,
    /// Whether the rows of padded keys are looked up. Otherwise such a key is refused.
    pub looks_up_keys: bool,
    /// Whether names that belong to no field are passed over in silence.
    pub ignore_extra: bool,
}

/// A record's write.
pub struct Parsed {
    pub write: RowWrite,
    /// If its key can be spelled in several ways, a value for each field: null for those that
    /// play no part in the key. Otherwise empty.
    pub key_values: Vec<Value<'static>>,
}

/// Finds the field that a name stands for, reads its values, and encodes whole records.
#[derive(Clone)]
pub struct Names<'a> {
    pub layout: &'a Layout,
    exact: HashMap<&'a str, Slot>,
    folded: HashMap<String, Slot>,
    decimal_mark: Option<DecimalMark>,
    /// One for each field.
    habits: Arc<[Habit]>,
    /// Whether records are read in the input's order.
    in_turn: bool,
    /// For each field, the value that every record gets, if there is one.
    fixed: Vec<Option<Value<'static>>>,
    /// Whether a null leaves its column as it is.
    merge: bool,
    /// Whether a field that a record does not mention is null.
    replace: bool,
    /// The key's decimals that must not be padded, by their indexes.
    unpadded: Vec<usize>,
}

impl<'a> Names<'a> {
    pub fn new(layout: &'a Layout, rules: &RecordRules) -> Result<Self> {
        if rules.merge && layout.cell_rows().is_some() {
            return Err(Error::request(
                "<option:merge> does not apply to a layout with `cells`, where a record never changes other cells; leave it out",
            ));
        }
        if rules.merge && rules.replace {
            return Err(Error::request(
                "give only one of <option:merge> and <option:replace>",
            ));
        }
        let mut exact = HashMap::from([
            ("_key", Slot::Derived),
            ("_written", Slot::Derived),
            ("_table", Slot::Derived),
            ("_error", Slot::Misfit),
            (CHANGE, Slot::Change),
        ]);
        let mut folded = HashMap::new();
        for (index, field) in layout.fields().iter().enumerate() {
            let slot = match is_written(field) {
                true => Slot::Field(index),
                false if points_only(layout, field) => Slot::Member(index),
                false => Slot::Derived,
            };
            exact.insert(field.name(), slot);
            // Fields that fold alike must be named exactly.
            folded
                .entry(fold(field.name()))
                .and_modify(|shared| *shared = Slot::Unknown)
                .or_insert(slot);
        }
        folded.remove("");
        let mut names = Self {
            layout,
            exact,
            folded,
            decimal_mark: rules.decimal_mark,
            habits: layout.fields().iter().map(|_| Habit::default()).collect(),
            in_turn: true,
            fixed: vec![None; layout.fields().len()],
            merge: rules.merge,
            replace: rules.replace,
            unpadded: (0..layout.fields().len())
                .filter(|index| !rules.looks_up_keys && is_loose_part(&layout.fields()[*index]))
                .collect(),
        };
        for (name, text) in &rules.fixed {
            (names.fix(name, text))
                .map_err(|fault| Error::request(format!("<option:set>: {fault}")))?;
        }
        Ok(names)
    }

    /// The same, for reading records ahead of their turn. Such a record may fail though it is
    /// sound, so one that fails must be read again in its turn.
    pub fn out_of_turn(&self) -> Self {
        Self {
            in_turn: false,
            ..self.clone()
        }
    }

    /// Gives a field the same value in every record.
    fn fix(&mut self, name: &str, text: &str) -> Result<(), String> {
        match self.slot(name) {
            Slot::Field(index) => {
                self.fixed[index] = Some(self.value(index, text.to_owned().into())?);
                Ok(())
            }
            Slot::Fixed(index) => Err(in_field(&self.layout.fields()[index], "it is given twice")),
            Slot::Derived | Slot::Member(_) | Slot::Misfit | Slot::Change => Err(format!(
                "{} follows from other values, and is never written",
                hbpage_model::value::quote(name)
            )),
            Slot::Unknown => Err(self.describe_unknown(name)),
        }
    }

    /// What a record starts from: for each field, its fixed value or null.
    pub fn fixed_values<'t>(&self) -> Vec<Value<'t>> {
        let values = self.fixed.iter().cloned();
        values.map(|value| value.unwrap_or(Value::Null)).collect()
    }

    /// The write for a record with these values, one for each field. `mentions` tells by its index
    /// whether the record names a field.
    pub fn encode(
        &self,
        values: &[Value<'_>],
        mentions: impl Fn(usize) -> bool,
    ) -> Result<Parsed, String> {
        for &index in &self.unpadded {
            let field = &self.layout.fields()[index];
            if is_padded(field, &values[index]) {
                let fault = "it ends in zeros up to 18 places, as a data frame pads it, and would make a second row; \
                    spell it as it is stored, or if that has 18 places, give the field `scale = 18`";
                return Err(in_field(field, fault));
            }
        }
        let mut write = (self.layout.encode(values)).map_err(|fault| fault.to_string())?;
        let is_given = |index: usize| self.fixed[index].is_some() || mentions(index);
        if self.replace {
            // Every field is written, as its value or as null.
        } else if self.layout.cell_rows().is_none() {
            write.cells.retain_mut(|(column, value)| {
                if value.is_some() || self.merge {
                    return value.is_some();
                }
                let field = self
                    .layout
                    .field_of_column(&column.family, &column.qualifier);
                let spelled_null = field.filter(|index| is_given(*index));
                *value = spelled_null.and_then(|index| self.layout.fields()[index].null_cell());
                spelled_null.is_some()
            });
        } else if !(self.layout.fields().iter()).any(|field| field.source().is_cell_value()) {
            return Err(NO_VALUE.into());
        } else if let Some((_, field)) = (self.inputs())
            .find(|(index, field)| field.source().is_cell_value() && !is_given(*index))
        {
            let fault = "the record does not mention it, and would empty its cell; give a value or a null, or use <option:replace>";
            return Err(in_field(field, fault));
        }
        let fields = self.layout.fields().iter().zip(values);
        let key_values = fields.take(if self.unpadded.is_empty() {
            0
        } else {
            values.len()
        });
        let key_values = key_values.map(|(field, value)| match is_required(field) {
            true => value.clone().into_owned(),
            false => Value::Null,
        });
        let key_values = key_values.collect();
        Ok(Parsed { write, key_values })
    }

    /// Letter case, spaces and punctuation do not matter: `Order ID` names `order_id`.
    pub fn slot(&self, name: &str) -> Slot {
        let found = (self.exact.get(name))
            .or_else(|| self.exact.get(name.trim().to_lowercase().as_str()))
            .or_else(|| self.folded.get(&fold(name)));
        match found.copied().unwrap_or(Slot::Unknown) {
            Slot::Field(index) if self.fixed[index].is_some() => Slot::Fixed(index),
            slot => slot,
        }
    }

    /// The fields that a record gives values for, with their indexes.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, &'a Field)> {
        let fields = self.layout.fields().iter().enumerate();
        fields.filter(|(index, field)| is_written(field) && self.fixed[*index].is_none())
    }

    /// The value that `text` spells. An empty string is null for the types that have no empty value.
    pub fn value<'t>(&self, index: usize, text: Cow<'t, str>) -> Result<Value<'t>, String> {
        let field = &self.layout.fields()[index];
        let (kind, trimmed) = match field.kind() {
            Kind::Text => return Ok(Value::Text(text)),
            kind => (kind, text.trim()),
        };
        let checked = |text, sign: Option<_>, leave_open| {
            let value = field.parse(text)?;
            let check = |sign| self.habits[index].check(text, sign, self.in_turn, leave_open);
            sign.map_or(Ok(()), check).map(|()| value)
        };
        match (kind, self.decimal_mark) {
            (Kind::Bytes, _) => field.parse(&text),
            _ if trimmed.is_empty() => Ok(Value::Null),
            (Kind::Int | Kind::Float | Kind::Decimal, Some(mark)) => {
                parse_declared(field, trimmed, mark)
            }
            (Kind::Int, None) => field.parse(trimmed),
            (Kind::Float | Kind::Decimal, None) => {
                checked(trimmed, habit::sign_of_number(trimmed), habit::DECIMAL_MARK)
            }
            (Kind::Date | Kind::Timestamp, _) => {
                checked(&text, habit::sign_of_date(&text), habit::DATE_ORDER)
            }
            _ => field.parse(&text),
        }
        .map_err(|fault| in_field(field, &fault))
    }

    /// What is wrong with a name that is [`Slot::Unknown`].
    pub fn describe_unknown(&self, name: &str) -> String {
        let shown: String = name.chars().take(60).collect();
        let names = self.inputs().map(|(_, field)| field.name());
        let hint = match hbpage_model::layout::nearest(&shown, names) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("it has {}", list(self.inputs().map(|(_, field)| field))),
        };
        format!("`{shown}` is not a field of the layout ({hint})")
    }
}

/// Whether a record's value for this field is stored. The others follow from those that are.
fn is_written(field: &Field) -> bool {
    match field.source() {
        FieldSource::Prefix => false,
        FieldSource::Table => true,
        _ => !field.is_derived(),
    }
}

/// Whether the field has a pointer, and no other field holds its whole cell.
fn points_only(layout: &Layout, field: &Field) -> bool {
    let FieldSource::Cell(column) = field.source() else {
        return false;
    };
    let first = layout.field_of_column(&column.family, &column.qualifier);
    first.is_some_and(|first| layout.fields()[first].pointer().is_some())
}

/// The remedy for a key field that the input lacks.
pub fn how_to_set(field: &Field) -> String {
    format!(
        "if every record has the same, give it with <option:set> {}=VALUE",
        field.name()
    )
}

/// Whether the key cannot be made without this field.
pub fn is_required(field: &Field) -> bool {
    // With one table named in place of the set, that table's shard is the default.
    is_written(field) && !field.source().is_cell_value() && !field.has_default()
}

/// Whether the field is in the key or qualifier, where equal values can be stored as different bytes.
pub(super) fn is_loose_part(field: &Field) -> bool {
    let in_qualifier = *field.source() == FieldSource::CellPart(CellPart::Qualifier);
    (field.is_key() || in_qualifier) && is_written(field) && !field.has_one_spelling()
}

/// Whether this is a decimal that zeros fill up to the scale that Arrow takes where the layout has none.
pub(super) fn is_padded(field: &Field, value: &Value<'_>) -> bool {
    matches!(value, Value::Decimal(decimal) if field.scale().is_none()
        && decimal.scale() == USUAL_SCALE as usize
        && decimal.as_str().ends_with('0'))
}

/// Field names for a message.
pub fn list<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    let names = fields
        .into_iter()
        .map(|field| format!("`{}`", field.name()));
    names.collect::<Vec<_>>().join(", ")
}

pub(crate) fn in_field(field: &Field, fault: &str) -> String {
    format!("field `{}`: {fault}", field.name())
}

/// A name without what does not matter in it: letter case, spaces and punctuation.
pub fn fold(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}
