//! The indexes that a layout declares.

use super::Layout;
use crate::raw::bare_row;
use crate::value::escape_bytes;

#[derive(Clone, Debug)]
pub struct Index {
    pub name: String,
    /// Each field's number in the layout, and whether its greatest values come first.
    pub on: Vec<(usize, bool)>,
}

/// Reads `FIELD`, `FIELD:asc` or `FIELD:desc` as the name and whether it descends. An error holds
/// what stands in place of the direction.
pub(crate) fn split_direction(text: &str) -> Result<(&str, bool), &str> {
    let (name, direction) = text.split_once([':', ' ']).unwrap_or((text, "asc"));
    match &*direction.trim_matches([':', ' ']).to_ascii_lowercase() {
        "asc" => Ok((name, false)),
        "desc" => Ok((name, true)),
        _ => Err(direction),
    }
}

impl Layout {
    /// The table that holds the indexes and the shared page map.
    pub fn index_table(&self) -> String {
        let named = self.shape.index_table.as_deref();
        named.map_or_else(|| format!("{}.hbpage", self.name()), String::from)
    }

    #[doc(hidden)]
    pub fn indexes(&self) -> &[Index] {
        &self.shape.indexes
    }

    /// All that decides which entries an index on these fields has. Index tables hold a hash of it,
    /// so its spelling must never change.
    #[doc(hidden)]
    pub fn index_definition(&self, on: &[(usize, bool)]) -> String {
        let mut text = format!("table {}\n{}", self.table, self.key_definition());
        for family in self.families() {
            text += &format!("family {}\n", escape_bytes(family));
        }
        for &(field, descending) in on {
            let column = self.fields()[field].column().unwrap_or_default();
            text += &format!("on {column} {} ", if descending { "desc" } else { "asc" });
            self.define(field, &mut text);
        }
        text
    }

    /// Whether the key is valid, and its computed prefixes are those of its fields. Conditions on
    /// the fields of such a key mean just what they say of the fields' values. In a set, `key` is a
    /// set key, and must also be of the table that its fields pick.
    #[doc(hidden)]
    pub fn is_regular_key(&self, key: &[u8]) -> bool {
        let reads_key =
            |inputs: &[usize]| inputs.iter().any(|input| self.fields()[*input].is_key());
        let is_placed =
            !self.is_set() || bare_row(key, 0).is_some_and(|row| self.is_in_its_table(&row));
        let key = self.own_key(key);
        is_placed
            && self.is_valid_key(key)
            && (self.hashes().iter()).all(|hash| !reads_key(&hash.inputs) || hash.holds(self, key))
    }
}
