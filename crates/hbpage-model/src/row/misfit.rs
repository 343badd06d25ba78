//! What typed columns say of a misfit, and the error where there are no such columns.

use super::{Columns, Row};
use crate::{Error, ErrorKind, Value, escape_bytes};

impl Columns {
    /// The columns that tell of misfits: `_key`, unless it is selected anyway, and `_error`.
    pub fn misfit_names(&self) -> &'static [&'static str] {
        if self.names().any(|name| name == "_key") {
            &["_error"]
        } else {
            &["_key", "_error"]
        }
    }
}

#[doc(hidden)]
impl Row {
    /// The value in one of [`Columns::misfit_names`], given [`Row::error`].
    pub fn misfit_value<'e>(&self, name: &str, error: Option<&'e str>) -> Value<'e> {
        match error {
            None => Value::Null,
            Some(_) if name == "_key" => Value::Text(escape_bytes(self.key()).into()),
            Some(error) => Value::Text(error.into()),
        }
    }

    /// The failure of a read that has no place for [`Row::error`].
    pub fn refuse_as_misfit(&self, error: &str) -> Error {
        let key = escape_bytes(self.key());
        Error::new(
            ErrorKind::Record,
            format!(
                "the row `{key}` does not fit the layout: {error}; mend the layout, or set \
                 <option:misfit_columns> to get such rows with `_key` and `_error`"
            ),
        )
    }
}
