//! The values of options, to and from the text that people type.

use std::num::NonZero;
use std::time::Duration;

use super::{Part, duration};
use crate::{Error, Result};

/// A field with the values that it may have, or `None` if it must be null.
pub type Equality = (String, Option<Vec<String>>);

/// A field of `QueryOptions`: a flag, one value, or a list of values.
pub trait Setting {
    type Value: Word;

    fn put(&mut self, value: Self::Value);

    /// Empty if the option was not given.
    fn values(&self) -> &[Self::Value];

    fn add(&mut self, text: &str) -> Result<()> {
        Self::Value::read(text).map(|value| self.put(value))
    }

    fn texts(&self) -> Vec<String> {
        self.values().iter().map(Word::spell).collect()
    }
}

impl Setting for bool {
    type Value = Self;

    fn put(&mut self, value: Self) {
        *self = value;
    }

    fn values(&self) -> &[Self] {
        if *self { &[true] } else { &[] }
    }
}

impl<T: Word> Setting for Option<T> {
    type Value = T;

    fn put(&mut self, value: T) {
        *self = Some(value);
    }

    fn values(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: Word> Setting for Vec<T> {
    type Value = T;

    fn put(&mut self, value: T) {
        self.push(value);
    }

    fn values(&self) -> &[T] {
        self
    }
}

/// One value of an option.
pub trait Word: Sized {
    fn read(text: &str) -> Result<Self>;

    fn spell(&self) -> String;
}

macro_rules! words {
    ($($type:ty: $read:expr, $spell:expr;)*) => {$(
        impl Word for $type {
            fn read(text: &str) -> Result<Self> {
                $read(text)
            }

            fn spell(&self) -> String {
                $spell(self)
            }
        }
    )*};
}

words! {
    String: owned, String::clone;
    bool: truth, bool::to_string;
    u64: positive, u64::to_string;
    usize: positive, usize::to_string;
    Duration: duration::parse_duration, duration::spell;
    Part: str::parse, Part::to_string;
    Equality: equality, spell_equality;
}

fn owned(text: &str) -> Result<String> {
    Ok(text.into())
}

fn truth(text: &str) -> Result<bool> {
    (text.parse()).map_err(|_| Error::request("give true or false"))
}

fn positive<N: TryFrom<u64>>(text: &str) -> Result<N> {
    let number = text.parse().map(NonZero::<u64>::get).ok();
    (number.and_then(|number| number.try_into().ok()))
        .ok_or_else(|| Error::request("give a whole number of at least 1"))
}

fn equality(text: &str) -> Result<Equality> {
    match text.split_once('=') {
        Some((field, value)) if !field.is_empty() => {
            Ok((field.trim().into(), Some(vec![value.into()])))
        }
        _ => Err(Error::request("write a name, then `=`, then the value")),
    }
}

/// Text can give only one value, so only that reads back.
fn spell_equality((field, values): &Equality) -> String {
    format!(
        "{field}={}",
        values.as_deref().unwrap_or_default().join(",")
    )
}
