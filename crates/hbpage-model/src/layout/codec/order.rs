//! Comparisons of values, as sets of stored bytes.

use std::cmp::Ordering;

use super::number::JAVA_INT_BYTES;
use super::{Codec, Encoding, Form, Frame, Meaning, Notation, Number, Pad, invert};
use crate::raw::{KeyRange, RangeSet, prefix_end, successor};
use crate::value::Value;

/// Inverted and padded text needs a range for each prefix of a value, so longer values are left
/// to the client.
const LONGEST_WITH_PREFIXES: usize = 512;

/// Some cell values, all of which a field can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellForm {
    Length(usize),
    Utf8,
    Any,
    OneByteOf(&'static [u8]),
}

impl Codec {
    /// Why byte order is neither value order nor its reverse, nor two runs of one of them.
    fn disorder(&self) -> Option<&'static str> {
        const UNPADDED: &str = "is a number without a fixed width, so 10 sorts before 9";
        const UNORDERED_FORMAT: &str = "has a format that does not sort by time";
        if self.reverse_chars {
            return Some("is spelled backwards, so it sorts by its last character");
        }
        if self.charset.is_some() {
            return Some("is not stored as UTF-8, so it sorts by the codes of its charset");
        }
        match (&self.form, self.pad) {
            (Form::Text | Form::Bytes, Some(Pad::Left(_))) => {
                Some("is padded on the left, so shorter values sort apart from longer ones")
            }
            (Form::Framed(Frame::Sevens), _) => {
                Some("marks its last byte, so shorter values sort apart from longer ones")
            }
            (Form::Text | Form::Bytes | Form::Framed(_) | Form::Bool(_), _) => None,
            (Form::Number(number), pad) => match (&number.meaning, number.notation, pad) {
                (Meaning::Calendar(pattern), ..) if !pattern.is_ordered() => Some(UNORDERED_FORMAT),
                (_, Notation::Digits(None), _) => Some(UNPADDED),
                _ => None,
            },
            (Form::Strftime(_) | Form::AnyTime, _) => Some(UNORDERED_FORMAT),
            (Form::Float(encoding) | Form::Decimal(encoding), _)
                if matches!(encoding, Encoding::Phoenix | Encoding::Ordered) =>
            {
                None
            }
            (Form::Float(Encoding::Java), _) => {
                Some("is a Java float, so negative values sort last, and backwards")
            }
            (Form::Decimal(Encoding::Java), _) => {
                Some("is a Java BigDecimal, which sorts by its scale first")
            }
            (Form::Float(_) | Form::Decimal(_), _) => {
                Some("is a fraction written as text, which sorts as text")
            }
        }
    }

    /// Completes a sentence whose subject is the field.
    pub fn order_warning(&self) -> Option<&'static str> {
        self.disorder().or(match &self.form {
            Form::Number(Number {
                meaning: Meaning::Int,
                subtract_from: None,
                notation:
                    Notation::Binary {
                        flip_sign: false, ..
                    },
            }) => Some("is a signed Java integer, so any negative values sort apart from the rest"),
            _ => None,
        })
    }

    pub fn cell_forms(&self) -> Option<Vec<CellForm>> {
        if self.pad.is_some() || self.reverse_chars || self.charset.is_some() {
            return None;
        }
        match (&self.form, self.width) {
            (Form::Text, None) if !self.descending => Some(vec![CellForm::Utf8]),
            (Form::Bytes, None) => Some(vec![CellForm::Any]),
            (Form::Bytes, Some(width)) => Some(vec![CellForm::Length(width)]),
            (Form::Bool(Encoding::Java | Encoding::Phoenix), _) if !self.descending => {
                Some(vec![match self.strict {
                    true => CellForm::OneByteOf(&super::BOOL_BYTES),
                    false => CellForm::Length(1),
                }])
            }
            (
                Form::Number(Number {
                    meaning: Meaning::Int,
                    subtract_from,
                    notation: Notation::Binary { width, .. },
                }),
                _,
            ) => {
                let any_length = subtract_from.is_none() && !self.strict;
                let is_read = |length: &usize| {
                    length == width || (any_length && JAVA_INT_BYTES.contains(length))
                };
                Some((1..=8).filter(is_read).map(CellForm::Length).collect())
            }
            _ => None,
        }
    }

    /// The stored bytes that are less than `value`, or also equal to it.
    pub fn below(&self, value: &Value<'_>, or_equal: bool, len: Option<usize>) -> Option<RangeSet> {
        let is_ordered_cell =
            matches!(self.form, Form::Text | Form::Bytes) || self.cell_forms().is_some();
        if self.disorder().is_some() || !(self.in_key || is_ordered_cell) {
            return None;
        }
        match (&self.form, value) {
            (Form::Number(number), _) => {
                let mut number = number.clone();
                if let (Notation::Binary { width, .. }, Some(len @ 1..=8)) =
                    (&mut number.notation, len)
                {
                    *width = len;
                }
                self.numbers_below(&number, value, or_equal)
            }
            // In a cell, any byte but zero is true.
            (Form::Bool(_), Value::Bool(true)) if !self.in_key => Some(match or_equal {
                true => RangeSet::all(),
                false => KeyRange::below([1]).into(),
            }),
            (Form::Float(_), _) => None,
            _ => {
                let mut set = self.strings_below(&self.write_form(value).ok()?)?;
                if or_equal && let Some(own) = self.spelling(value) {
                    set = set.union(&KeyRange::point(&own).into());
                }
                Some(set)
            }
        }
    }

    /// For unpadded digits, a range that holds the numbers from `low` to `high`, and also some of
    /// other lengths. `None` unless those two are stored at one length.
    pub fn around(&self, low: i64, high: i64) -> Option<KeyRange> {
        let is_unpadded =
            matches!(&self.form, Form::Number(it) if it.notation == Notation::Digits(None));
        if !is_unpadded || self.pad.is_some() || self.reverse_chars || !self.in_key {
            return None;
        }
        let (low, high) = (
            self.write(&Value::Int(low)).ok()?,
            self.write(&Value::Int(high)).ok()?,
        );
        (low.len() == high.len()).then(|| {
            KeyRange::new(
                (&low).min(&high).clone(),
                Some(successor((&low).max(&high))),
            )
        })
    }

    /// The stored bytes whose form, before padding and inversion, sorts before `bound`.
    fn strings_below(&self, bound: &[u8]) -> Option<RangeSet> {
        if !self.descending && self.pad.is_none() {
            return Some(KeyRange::below(bound).into());
        }
        if bound.len() > LONGEST_WITH_PREFIXES {
            return None;
        }
        let mut inverted = bound.to_vec();
        invert(&mut inverted);
        let lower_somewhere = match self.descending {
            true if self.width == Some(bound.len()) => {
                Some(KeyRange::new(successor(&inverted), None))
            }
            true => prefix_end(&inverted).map(|start| KeyRange::new(start, None)),
            false => Some(KeyRange::below(bound)),
        };
        // A prefix of the bound is less than it, wherever padding or inversion moves its bytes.
        let prefixes = (0..bound.len())
            .filter(|&length| self.width.is_none_or(|width| length <= width))
            .filter_map(|length| self.finish(&bound[..length]).ok())
            .map(|stored| KeyRange::point(&stored));
        Some(prefixes.chain(lower_somewhere).collect())
    }

    fn numbers_below(
        &self,
        number: &Number,
        value: &Value<'_>,
        or_equal: bool,
    ) -> Option<RangeSet> {
        let (ordinal, side) = number.ordinal(value, self)?;
        let ordinals = number.ordinals();
        if ordinal < *ordinals.start() {
            return Some(RangeSet::none());
        } else if ordinal > *ordinals.end() {
            return Some(RangeSet::all());
        }
        let stored = |ordinal| {
            let mut bytes = number.write_ordinal(ordinal);
            if self.descending {
                invert(&mut bytes);
            }
            bytes
        };
        let falls = number.subtract_from.is_some() != self.descending;
        let before = |bytes: Vec<u8>, inclusive: bool| -> RangeSet {
            let gap = match inclusive == falls {
                true => bytes,
                false => successor(&bytes),
            };
            match falls {
                true => KeyRange::new(gap, None).into(),
                false => KeyRange::below(gap).into(),
            }
        };
        let is_stored = side == Ordering::Equal && number.value(ordinal, self).is_ok();
        let inclusive = side == Ordering::Greater || (is_stored && or_equal);
        let own = stored(ordinal);
        let set = before(own.clone(), inclusive);

        // Two's complement begins in the middle of the byte strings, and wraps round their end.
        let least = stored(*ordinals.start());
        let first_byte = if falls { 0xFF } else { 0 };
        let wraps = matches!(number.notation, Notation::Binary { .. })
            && least.iter().any(|&byte| byte != first_byte);
        if !wraps {
            return Some(set);
        }
        let before_wrap = before(least, false).complement();
        Some(match before_wrap.contains(&own) {
            true => set.intersect(&before_wrap),
            false => set.union(&before_wrap),
        })
    }
}
