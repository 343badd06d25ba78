//! Keys with two readings. Under `{user}_{note}`, `ann_lee_7` may be a row of `ann` or of `ann_lee`.

use super::key::{Key, find};
use super::{CellPart, Extent, FieldSource, KeyPart, Layout};
use crate::raw::StoredRow;
use crate::raw::cell_key::CellRow;
use crate::value::{Kind, Value, escape_bytes, quote, quote_bytes};

#[doc(hidden)]
impl Layout {
    /// The key or qualifier that holds a field, and the field's position and extent in it.
    fn home_of(&self, field: usize) -> Option<(&Key, usize, Extent)> {
        let shape = match self.fields()[field].source {
            FieldSource::Key => &self.shape.key,
            FieldSource::CellPart(CellPart::Qualifier) => &self.cell_rows()?.qualifier,
            _ => return None,
        };
        let mut parts = shape.parts().iter().enumerate();
        parts.find_map(|(position, part)| match *part {
            KeyPart::Field { index, extent } if index == field => Some((shape, position, extent)),
            _ => None,
        })
    }

    /// Whether this field of the key or qualifier is one whose value can begin another's.
    pub(crate) fn is_id(&self, field: usize) -> bool {
        matches!(
            (self.fields()[field].kind(), self.home_of(field)),
            (Kind::Text, Some(_)) | (Kind::Bytes, Some((.., Extent::Delimited)))
        )
    }

    /// Whether a key that decodes whole might do so with a longer value of this field too. That
    /// takes a later field that can shrink. Phoenix keeps its separator out of values.
    fn has_room_to_grow(&self, field: usize) -> bool {
        let Some((shape, position, Extent::Delimited)) = self.home_of(field) else {
            return false;
        };
        let can_shrink = |part: &KeyPart| matches!(part, KeyPart::Field { extent, .. } if !matches!(extent, Extent::Fixed(_)));
        shape.parts()[position + 1..].iter().any(can_shrink)
            && self.is_id(field)
            && !self.fields()[field].is_phoenix
    }

    /// Whether a key may be ambiguous in this field, and the layout does not settle it.
    pub fn can_be_ambiguous(&self, field: usize) -> bool {
        self.has_room_to_grow(field) && !self.fields()[field].never_holds_delimiter
    }

    /// The fields whose other reading would change this one: itself, and those before it.
    pub(crate) fn ambiguous_ids_up_to(&self, field: usize) -> impl Iterator<Item = usize> {
        let parts = (self.home_of(field)).map(|(shape, position, _)| &shape.parts()[..=position]);
        parts.into_iter().flatten().filter_map(|part| match *part {
            KeyPart::Field { index, .. } if self.can_be_ambiguous(index) => Some(index),
            _ => None,
        })
    }

    /// Words the fault, if keys with this id would be read as those of a shorter one, and the
    /// layout does not rule such keys out.
    pub(crate) fn why_cut_short(&self, field: usize, id: &Value<'_>) -> Option<String> {
        let (shape, position, Extent::Delimited) = self.home_of(field)? else {
            return None;
        };
        let (field, delimiter) = (&self.fields()[field], shape.literal_after(position));
        if field.never_holds_delimiter || field.is_phoenix {
            return None;
        }
        let stored = field.codec.write(id).ok()?;
        (find(&[&stored, delimiter].concat(), delimiter)? < stored.len()).then(|| {
            format!(
                "{} holds the delimiter {} that ends `{}`, so its rows would be missed; give that \
                 field holds_delimiter = true if only fixed widths follow it, or else test `_key`; \
                 if no stored value holds the delimiter, give it never_holds_delimiter = true",
                quote(&id.text(self.timezone())),
                quote_bytes(delimiter),
                field.name()
            )
        })
    }

    /// Whether a key has two readings. Indexes note it, so `never_holds_delimiter` plays no part.
    pub fn has_two_readings(&self, key: &[u8]) -> bool {
        self.key_parts().iter().any(|part| {
            matches!(*part, KeyPart::Field { index, extent: Extent::Delimited }
                if self.has_room_to_grow(index) && self.readings(index, key).is_some())
        })
    }

    /// Words both readings, if the row's key or qualifier also decodes with a longer `field`.
    pub(crate) fn ambiguity(&self, field: usize, row: &StoredRow) -> Option<String> {
        match self.fields()[field].is_key() {
            true => self.ambiguity_in(field, self.key_of(row), "the key"),
            false => self.ambiguity_in(field, CellRow::of(row).qualifier, "the qualifier"),
        }
    }

    pub(super) fn ambiguity_in(&self, field: usize, key: &[u8], subject: &str) -> Option<String> {
        let [short, long] = self.readings(field, key)?.map(quote_bytes);
        let (name, key) = (self.fields()[field].name(), escape_bytes(key));
        Some(format!(
            "{subject} `{key}` is ambiguous: its `{name}` may be {short} or {long}; if no `{name}` \
             holds the delimiter, give that field never_holds_delimiter = true"
        ))
    }

    /// A delimited field's bytes, and longer ones with which the rest of `key` decodes too.
    fn readings<'k>(&self, field: usize, key: &'k [u8]) -> Option<[&'k [u8]; 2]> {
        let (shape, position, _) = self.home_of(field)?;
        let (short, delimiter) = (shape.place(key, field)?, shape.literal_after(position));
        let from_field = &key[short.as_ptr().addr() - key.as_ptr().addr()..];
        let mut end = short.len();
        loop {
            end += 1 + find(from_field.get(end + 1..)?, delimiter)?;
            let (long, rest) = from_field.split_at(end);
            // The shape is tested first, since a value that cannot be read costs a message.
            if shape.split_from(position + 1, rest, |_, _| {}).is_ok()
                && self.fits_from(shape, position + 1, rest)
                && self.fields()[field].read(long).is_ok()
            {
                return Some([short, long]);
            }
        }
    }
}
