//! Putting a row together from its values.

use std::fmt;

use bytes::Bytes;

use super::key::{Key, KeyFault, find};
use super::{CellPart, Extent, Field, FieldSource, Hash, KeyPart, Layout, MAX_KEY_BYTES};
use crate::raw::{Column, RowWrite};
use crate::value::{Kind, Value, quote, quote_bytes};
use crate::{Error, Result};

/// Why a value cannot be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    pub field: String,
    pub message: String,
}

impl FieldError {
    pub(super) fn new(field: &Field, message: impl Into<String>) -> Self {
        Self {
            field: field.name.clone(),
            message: message.into(),
        }
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "field `{}`: {}", self.field, self.message)
    }
}

const UNKNOWN_FORMULA: &str = "a row's bucket cannot be computed, so the table can only be read; give the prefix its `hash` to write";

#[doc(hidden)]
impl Layout {
    pub fn check_writable(&self) -> Result<()> {
        if self.is_raw() {
            return Err(Error::request(
                "rows cannot be written without a layout file",
            ));
        }
        if let Some(cells) = self.cell_rows() {
            self.check_cells_writable(cells)?;
        }
        match self.buckets() {
            Some(buckets) if self.hashes().iter().all(|hash| hash.field != buckets.field) => {
                let error = FieldError::new(&self.fields()[buckets.field], UNKNOWN_FORMULA);
                Err(Error::request(error.to_string()))
            }
            _ => Ok(()),
        }
    }

    /// The families of a new table. A table needs one, even if all its data is in its keys.
    pub fn write_families(&self) -> Vec<Bytes> {
        match self.families() {
            [] => vec![Bytes::from_static(b"d")],
            named => named.to_vec(),
        }
    }

    /// Builds a row from a value for each of [`Self::fields`]. Those of prefixes and of derived
    /// fields are ignored.
    pub fn encode(&self, values: &[Value<'_>]) -> Result<RowWrite, FieldError> {
        self.check_shard(values)?;
        let key = self.encode_key(values)?;
        if let Some(cells) = self.cell_rows() {
            return self.encode_cell(cells, &key, values);
        }
        let mut cells = Vec::with_capacity(self.shape.columns.len());
        for (column, index) in &self.shape.columns {
            let field = &self.fields()[*index];
            if field.is_derived() {
                continue;
            }
            let stored = self.encode_value(*index, values.get(*index))?;
            cells.push((column.clone(), stored));
        }
        if cells.iter().all(|(_, stored)| stored.is_none()) {
            cells.push((self.marker(), Some(Vec::new())));
        }
        let mut write = RowWrite {
            key,
            cells,
            timestamp: None,
            spares_older: false,
        };
        if let Some(set) = self.table_set() {
            self.address(set, &mut write, values)?;
        }
        Ok(write)
    }

    /// A column that no field has, since a row needs a cell to exist. Phoenix uses the same name.
    pub fn marker(&self) -> Column {
        let family = self.write_families().swap_remove(0);
        let mut qualifier = b"_0".to_vec();
        while self.field_of_column(&family, &qualifier).is_some() {
            qualifier.push(b'0');
        }
        Column {
            family,
            qualifier: qualifier.into(),
        }
    }

    fn encode_key(&self, values: &[Value<'_>]) -> Result<Vec<u8>, FieldError> {
        let (key, longest) = self.encode_parts(&self.shape.key, values, "the key")?;
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            let cause = format!(
                "the key would have {} bytes, and HBase allows 1 to {MAX_KEY_BYTES}",
                key.len()
            );
            return Err(FieldError::new(&self.fields()[longest], cause));
        }
        Ok(key)
    }

    /// A key or qualifier, and the index of its longest field. `subject` names it in messages.
    ///
    /// Works from the right, since a prefix may be a hash of all that follows it.
    pub(super) fn encode_parts(
        &self,
        shape: &Key,
        values: &[Value<'_>],
        subject: &str,
    ) -> Result<(Vec<u8>, usize), FieldError> {
        let mut key = Vec::with_capacity(64);
        let mut longest = (0, 0);
        for (position, part) in shape.parts().iter().enumerate().rev() {
            let (index, extent) = match part {
                KeyPart::Literal(literal) => {
                    key.splice(..0, literal.iter().copied());
                    continue;
                }
                KeyPart::Field { index, extent } => (*index, *extent),
            };
            let field = &self.fields()[index];
            let literal = shape.literal_after(position);
            let stored = match field.source {
                FieldSource::Prefix => self.encode_prefix(index, values, &key[literal.len()..])?,
                _ => field
                    .codec
                    .write(required(field, values.get(index))?)
                    .map_err(|cause| FieldError::new(field, cause))?,
            };
            let is_last = position + 1 == shape.parts().len();
            if stored.is_empty() && field.is_phoenix && (is_last || field.codec.descending) {
                let cause = "it is empty, and Phoenix gives a key with a null there another shape";
                return Err(FieldError::new(field, cause));
            }
            longest = longest.max((stored.len(), index));
            let length = stored.len();
            key.splice(..0, stored);
            if extent == Extent::Delimited && find(&key, literal) != Some(length) {
                let value = values.get(index).map(|value| value.text(self.timezone()));
                let (value, literal) = (quote(&value.unwrap_or_default()), quote_bytes(literal));
                let cause = format!(
                    "{value} holds the delimiter {literal}, so its key could not be read back; \
                     where a time or fixed widths follow, `holds_delimiter` allows it"
                );
                return Err(FieldError::new(field, cause));
            }
        }

        if let Err(fault @ KeyFault::NoTimeAfter(position)) = shape.split(&key, |_, _| {})
            && let KeyPart::Field { index, .. } = shape.parts()[position + 1]
        {
            let cause = shape.explain(fault, self.fields(), subject);
            return Err(FieldError::new(&self.fields()[index], cause));
        }
        for part in shape.parts() {
            if let KeyPart::Field { index, extent } = *part
                && extent == Extent::Delimited
                && self.can_be_ambiguous(index)
                && let Some(cause) = self.ambiguity_in(index, &key, subject)
            {
                return Err(FieldError::new(&self.fields()[index], cause));
            }
        }
        Ok((key, longest.1))
    }

    fn encode_prefix(
        &self,
        index: usize,
        values: &[Value<'_>],
        rest: &[u8],
    ) -> Result<Vec<u8>, FieldError> {
        let field = &self.fields()[index];
        let hash = (self.hashes().iter())
            .find(|hash| hash.field == index)
            .ok_or_else(|| FieldError::new(field, UNKNOWN_FORMULA))?;
        let input = self.hash_input(hash, values, rest)?;
        hash.of(self, &input).ok_or_else(|| {
            let cause = format!("its hash needs a whole number, not {}", quote_bytes(&input));
            FieldError::new(field, cause)
        })
    }

    /// What a hash takes of a row with these values, and with this `rest` of its key.
    pub(super) fn hash_input(
        &self,
        hash: &Hash,
        values: &[Value<'_>],
        rest: &[u8],
    ) -> Result<Vec<u8>, FieldError> {
        hash.input(rest, |index, stored| {
            let (field, value) = (&self.fields()[index], values.get(index));
            let value = required(field, value)?;
            let bytes = match stored {
                true => field.codec.write(value),
                false => field
                    .codec
                    .plain(value)
                    .ok_or_else(|| format!("it is not of type {}", field.kind())),
            };
            bytes.map_err(|cause| FieldError::new(field, cause))
        })
    }
}

pub(super) fn required<'v, 'a>(
    field: &Field,
    value: Option<&'v Value<'a>>,
) -> Result<&'v Value<'a>, FieldError> {
    let cause = match field.source {
        FieldSource::CellPart(CellPart::Qualifier)
            if matches!(field.kind(), Kind::Text | Kind::Bytes) =>
        {
            r#"it has no value, and the qualifier needs one; write "" for an empty one"#
        }
        FieldSource::Table => "it has no value, and one is needed to pick a table",
        FieldSource::CellPart(_) => "it has no value, and the cell needs one",
        _ => "it has no value, and the key needs one",
    };
    value
        .filter(|value| !value.is_null())
        .ok_or_else(|| FieldError::new(field, cause))
}
