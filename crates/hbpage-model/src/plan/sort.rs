//! The order that a query asks for in place of the table's own.

use super::check::decode;
use crate::layout::{FieldSource, split_direction};
use crate::query::Subject;
use crate::raw::StoredRow;
use crate::value::{ordered, quote};
use crate::{Error, Kind, Layout, Result, Value};

/// One or more fields, each with its direction. Ties go by the table's own order.
#[derive(Clone, Debug)]
pub struct Sort {
    pub terms: Vec<SortTerm>,
}

#[derive(Clone, Debug)]
pub struct SortTerm {
    pub name: String,
    pub subject: Subject,
    pub kind: Kind,
    pub descending: bool,
}

impl Sort {
    /// Reads lists such as `amount:desc,status`. `None` if they name no field.
    pub fn parse(layout: &Layout, lists: &[String]) -> Result<Option<Self>> {
        let mut terms = Vec::<SortTerm>::new();
        let texts = lists.iter().flat_map(|list| list.split(','));
        for text in texts.map(str::trim).filter(|text| !text.is_empty()) {
            let term = SortTerm::parse(layout, text)?;
            if terms.iter().any(|earlier| earlier.subject == term.subject) {
                return Err(Error::request(format!(
                    "the sort names `{}` twice: name it once",
                    term.name
                )));
            }
            terms.push(term);
        }
        Ok((!terms.is_empty()).then_some(Self { terms }))
    }

    /// Identifies the order, for cursors.
    pub fn spelling(&self) -> String {
        let spell = |term: &SortTerm| format!("{} {} {}", term.name, term.kind, term.direction());
        Vec::from_iter(self.terms.iter().map(spell)).join(",")
    }

    /// Appends the row's sort values, as bytes that compare in the sort's order.
    #[inline]
    pub fn write_values(&self, row: &StoredRow, layout: &Layout, out: &mut Vec<u8>) {
        for term in &self.terms {
            ordered::write(&term.value(row, layout), term.descending, out);
        }
    }

    /// What follows the sort values in `position`. `None` if they are cut short.
    pub fn after_values<'p>(&self, position: &'p [u8]) -> Option<&'p [u8]> {
        let skip = |rest, term: &SortTerm| ordered::skip(term.kind, term.descending, rest);
        self.terms.iter().try_fold(position, skip)
    }
}

impl SortTerm {
    fn parse(layout: &Layout, text: &str) -> Result<Self> {
        let (name, descending) = split_direction(text).map_err(|direction| {
            Error::request(format!(
                "{} is not a direction of a sort: write FIELD, FIELD:asc or FIELD:desc",
                quote(direction)
            ))
        })?;
        let (subject, kind) = match name {
            "_key" => (Subject::Key, Kind::Bytes),
            "_table" if layout.field(name).is_none() => (Subject::Table, Kind::Text),
            "_written" => (Subject::Written, Kind::Timestamp),
            _ => {
                let index = layout.index_of(name)?;
                let refuse = |why| Err(Error::request(format!("cannot sort by `{name}`: {why}")));
                match layout.fields()[index].source() {
                    FieldSource::Prefix => return refuse("it is a key prefix; sort by `_key`"),
                    FieldSource::HashInput => {
                        return refuse("only its hash is stored; sort by another field");
                    }
                    _ => (Subject::Field(index), layout.fields()[index].kind()),
                }
            }
        };
        Ok(Self {
            name: name.to_owned(),
            subject,
            kind,
            descending,
        })
    }

    pub fn direction(&self) -> &'static str {
        if self.descending { "desc" } else { "asc" }
    }

    /// The row's value for this term, or null if it cannot be read.
    #[inline]
    pub fn value<'r>(&self, row: &'r StoredRow, layout: &'r Layout) -> Value<'r> {
        self.readable_value(row, layout).unwrap_or(Value::Null)
    }

    #[inline]
    pub fn readable_value<'r>(&self, row: &'r StoredRow, layout: &'r Layout) -> Option<Value<'r>> {
        decode(self.subject, row, layout)
    }

    /// For a key field that sorts by value, whether its greatest values come first in the table.
    pub fn key_is_descending(&self, layout: &Layout) -> Option<bool> {
        let Subject::Field(index) = self.subject else {
            return None;
        };
        let field = &layout.fields()[index];
        (field.is_key() && field.order_warning().is_none()).then(|| field.is_stored_descending())
    }
}
