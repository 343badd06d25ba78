//! Taking a row key apart.

use super::{Field, FieldSource, Layout};
use crate::raw::RangeSet;
use crate::value::quote_bytes;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyPart {
    Literal(Vec<u8>),
    Field { index: usize, extent: Extent },
}

/// Where a key field ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Fixed(usize),
    /// At the first occurrence of the whole literal that follows.
    Delimited,
    Rest,
    /// This many bytes before the key's end. A literal that follows is among them.
    AllButLast(usize),
}

/// The shape of a row key, or in a layout with `cells`, of a qualifier.
#[derive(Debug)]
pub(super) struct Key {
    parts: Vec<KeyPart>,
    /// If a time follows an undelimited field: its width, and the bytes that may stand there.
    /// Without this rule, an id could not be told from a longer one by a range of keys.
    time_after_id: Option<(usize, RangeSet)>,
}

/// Why a key does not have its layout's shape. It holds the position of the part at fault.
#[derive(Clone, Copy, Debug)]
pub enum KeyFault {
    TooShort(usize),
    NoDelimiter(usize),
    NoLiteral(usize),
    NoTimeAfter(usize),
    Trailing(usize),
}

impl Key {
    pub fn new(parts: Vec<KeyPart>, fields: &[Field]) -> Self {
        let time_after_id = parts.windows(2).find_map(|pair| match pair {
            [
                KeyPart::Field {
                    extent: Extent::AllButLast(_),
                    ..
                },
                KeyPart::Field {
                    index,
                    extent: Extent::Fixed(width),
                },
            ] => Some((*width, fields[*index].plausible_times()?)),
            _ => None,
        });
        Self {
            parts,
            time_after_id,
        }
    }

    pub fn parts(&self) -> &[KeyPart] {
        &self.parts
    }

    pub fn has_time_after_id(&self) -> bool {
        self.time_after_id.is_some()
    }

    pub fn literal_after(&self, position: usize) -> &[u8] {
        match self.parts.get(position + 1) {
            Some(KeyPart::Literal(literal)) => literal,
            _ => &[],
        }
    }

    /// Hands each field's index and *place*, its bytes in the key, to
    /// `found`, from the left, for as long as the key fits.
    #[inline]
    pub fn split<'k>(
        &self,
        key: &'k [u8],
        found: impl FnMut(usize, &'k [u8]),
    ) -> Result<(), KeyFault> {
        self.split_from(0, key, found)
    }

    /// [`Key::split`] for the `rest` of a key, which begins with the part at `first`.
    #[inline(always)]
    pub fn split_from<'k>(
        &self,
        first: usize,
        mut rest: &'k [u8],
        mut found: impl FnMut(usize, &'k [u8]),
    ) -> Result<(), KeyFault> {
        let mut outcome = Ok(());
        for (position, part) in (first..).zip(&self.parts[first..]) {
            let (index, extent) = match part {
                KeyPart::Literal(literal) => {
                    rest = match (&literal[..], rest) {
                        ([wanted], [byte, rest @ ..]) if wanted == byte => rest,
                        (literal, _) => rest
                            .strip_prefix(literal)
                            .ok_or(KeyFault::NoLiteral(position))?,
                    };
                    continue;
                }
                KeyPart::Field { index, extent } => (*index, *extent),
            };
            let length = match extent {
                Extent::Fixed(width) => Some(width),
                Extent::Rest => Some(rest.len()),
                Extent::AllButLast(after) => match rest.len().checked_sub(after) {
                    Some(end) if !rest[end..].starts_with(self.literal_after(position)) => {
                        return Err(KeyFault::NoDelimiter(position));
                    }
                    end => end,
                },
                Extent::Delimited => {
                    let end = find(rest, self.literal_after(position));
                    Some(end.ok_or(KeyFault::NoDelimiter(position))?)
                }
            };
            let place;
            (place, rest) = length
                .and_then(|length| rest.split_at_checked(length))
                .ok_or(KeyFault::TooShort(position))?;
            match (extent, &self.time_after_id) {
                (Extent::AllButLast(_), Some((width, times)))
                    if !times.contains(&rest[..*width]) =>
                {
                    outcome = Err(KeyFault::NoTimeAfter(position));
                }
                _ => found(index, place),
            }
        }
        match rest.len() {
            0 => outcome,
            extra => Err(KeyFault::Trailing(extra)),
        }
    }

    /// A field's bytes, if everything before it could be passed.
    #[inline]
    pub fn place<'k>(&self, key: &'k [u8], field: usize) -> Option<&'k [u8]> {
        let mut wanted = None;
        let _ = self.split(key, |index, place| {
            if index == field {
                wanted = Some(place);
            }
        });
        wanted
    }

    /// `subject` names what was split, as in "the key".
    #[cold]
    pub fn explain(&self, fault: KeyFault, fields: &[Field], subject: &str) -> String {
        let name = |position: usize| match &self.parts[position] {
            KeyPart::Field { index, .. } => format!("`{}`", fields[*index].name),
            KeyPart::Literal(literal) => quote_bytes(literal),
        };
        let is_phoenix = |field: &Field| field.source == FieldSource::Key && field.is_phoenix;
        let nulls = match fields.iter().any(is_phoenix) {
            true => {
                " (Phoenix leaves separators out for null key columns, which are not supported)"
            }
            false => "",
        };
        match fault {
            KeyFault::TooShort(at) => format!("{subject} is too short for {}", name(at)),
            KeyFault::NoDelimiter(at) => {
                let (delimiter, field) = (name(at + 1), name(at));
                format!("{subject} has no {delimiter} after {field}{nulls}")
            }
            KeyFault::NoLiteral(0) => format!("{subject} does not begin with {}", name(0)),
            KeyFault::NoLiteral(at) => {
                format!("{subject} has no {} after {}", name(at), name(at - 1))
            }
            KeyFault::NoTimeAfter(at) => format!(
                "{} is not a time in the years 1970 to 9999, so the end of {} is unknown",
                name(at + 1),
                name(at)
            ),
            KeyFault::Trailing(1) => format!("{subject} has 1 byte too many"),
            KeyFault::Trailing(extra) => format!("{subject} has {extra} bytes too many"),
        }
    }
}

#[doc(hidden)]
impl Layout {
    /// [`Key::split`] for the row key.
    #[inline]
    pub fn split<'k>(
        &self,
        key: &'k [u8],
        found: impl FnMut(usize, &'k [u8]),
    ) -> Result<(), KeyFault> {
        self.shape.key.split(key, found)
    }

    /// [`Key::place`] for the row key.
    pub fn place<'k>(&self, key: &'k [u8], field: usize) -> Option<&'k [u8]> {
        self.shape.key.place(key, field)
    }

    pub(crate) fn explain_fault(&self, fault: KeyFault) -> String {
        self.shape.key.explain(fault, self.fields(), "the key")
    }

    /// Whether the key has the layout's shape, and every field of it can be read.
    pub fn is_valid_key(&self, key: &[u8]) -> bool {
        let is_readable = |&(sharer, owner): &(usize, usize)| {
            let field = &self.fields()[sharer];
            !field.is_key()
                || self
                    .place(key, owner)
                    .is_some_and(|id| field.read(id).is_ok())
        };
        self.fits(&self.shape.key, key) && self.sharers().iter().all(is_readable)
    }

    /// Whether a key or qualifier has this shape, and every field of it can be read.
    pub(super) fn fits(&self, shape: &Key, bytes: &[u8]) -> bool {
        self.fits_from(shape, 0, bytes)
    }

    /// The same for the bytes from the part at `first` on.
    #[inline]
    pub(super) fn fits_from(&self, shape: &Key, first: usize, bytes: &[u8]) -> bool {
        let mut is_readable = true;
        let outcome = shape.split_from(first, bytes, |index, place| {
            let field = &self.fields()[index];
            is_readable &= match field.source {
                FieldSource::Prefix => self.check_prefix(index, place).is_ok(),
                _ => field.read(place).is_ok(),
            };
        });
        outcome.is_ok() && is_readable
    }

    /// The key from the field after `field` on.
    pub fn after<'k>(&self, key: &'k [u8], field: usize) -> Option<&'k [u8]> {
        let (mut rest, mut is_passed) = (key, false);
        for part in self.key_parts() {
            match part {
                KeyPart::Literal(literal) => rest = rest.strip_prefix(&literal[..])?,
                KeyPart::Field { .. } if is_passed => break,
                KeyPart::Field { index, .. } => {
                    rest = &rest[self.place(key, *index)?.len()..];
                    is_passed = *index == field;
                }
            }
        }
        Some(rest)
    }

    /// Checks a prefix's place. Whether it is the right hash is another matter.
    #[inline]
    pub(crate) fn check_prefix(&self, field: usize, place: &[u8]) -> Result<(), String> {
        match self.buckets() {
            Some(buckets) if buckets.field == field && buckets.number(place).is_none() => {
                Err(format!(
                    "{} is none of the {} buckets",
                    quote_bytes(place),
                    buckets.prefixes.len()
                ))
            }
            _ => Ok(()),
        }
    }
}

#[inline]
pub(super) fn find(bytes: &[u8], literal: &[u8]) -> Option<usize> {
    match literal {
        // Key fields are too short to repay a vector search's set-up.
        [wanted] => bytes.iter().position(|byte| byte == wanted),
        _ => memchr::memmem::find(bytes, literal),
    }
}
