//! Prefixes that spread rows over regions: buckets and hashes.

use super::codec::Encoding;
use super::formula::{Digest, Formula, Sign, Spelling};
use super::{FieldSource, KeyPart, Layout, TableSet};
use crate::value::{Kind, Value};
use crate::{Error, Result};

pub const MAX_BUCKETS: usize = 4096;

/// A prefix with few enough values that all are read and merged.
#[derive(Clone, Debug)]
pub struct Buckets {
    pub field: usize,
    /// The field's stored bytes, by bucket.
    pub prefixes: Vec<Vec<u8>>,
    /// The buckets in the order of their bytes.
    sorted: Vec<usize>,
}

impl Buckets {
    pub(super) fn new(field: usize, prefixes: Vec<Vec<u8>>) -> Self {
        let mut sorted: Vec<_> = (0..prefixes.len()).collect();
        sorted.sort_unstable_by_key(|&bucket| &prefixes[bucket]);
        Self {
            field,
            prefixes,
            sorted,
        }
    }

    /// The bucket that is stored as these bytes.
    pub fn number(&self, place: &[u8]) -> Option<usize> {
        let found = self
            .sorted
            .binary_search_by_key(&place, |&bucket| &self.prefixes[bucket]);
        found.ok().map(|position| self.sorted[position])
    }
}

/// A prefix whose formula is known.
#[derive(Clone, Debug)]
pub struct Hash {
    pub field: usize,
    /// The fields that `of` names, once each. Empty if the input is the rest of the key.
    pub inputs: Vec<usize>,
    pub(super) function: Function,
    pub(super) of: Vec<TemplatePart>,
}

/// A part of the template in `key` or `of`.
#[derive(Clone, Debug)]
pub(super) enum TemplatePart {
    Literal(Vec<u8>),
    Field { index: usize, stored: bool },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    /// A stretch of a digest.
    Digest {
        digest: Digest,
        spelling: Spelling,
        skip: usize,
        width: usize,
    },
    Bucket(Formula, Sign),
    /// The number itself.
    Number(Formula, Sign, Digits),
}

/// How a prefix spells a number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Digits {
    pub encoding: Encoding,
    pub width: Option<usize>,
}

impl Digits {
    /// Text is padded and never cut, as by Java's `%0Nd`. Binary keeps the low bytes, as a cast does.
    pub fn spell(self, number: i128) -> Vec<u8> {
        let width = self.width.unwrap_or(1);
        match self.encoding {
            Encoding::Text => format!("{number:0width$}").into(),
            _ => Vec::from_iter(
                (0..width)
                    .rev()
                    .map(|at| (number >> (8 * at).min(127)) as u8),
            ),
        }
    }
}

impl Hash {
    /// Whether equal inputs always hash alike. 1.5 equals 1.50, and their hashes differ.
    fn follows_from_values(&self, layout: &Layout) -> bool {
        let has_one_spelling = |part: &TemplatePart| match *part {
            TemplatePart::Literal(_) => true,
            TemplatePart::Field { index, stored } => {
                let field = &layout.fields()[index];
                !matches!(field.kind(), Kind::Float | Kind::Decimal)
                    && (!stored || !field.is_key() || field.codec.has_one_spelling())
            }
        };
        !self.inputs.is_empty() && self.of.iter().all(has_one_spelling)
    }

    /// Whether equalities on the inputs tell a row's prefix. A cell can be overwritten, and then
    /// no longer does.
    pub fn can_narrow(&self, layout: &Layout) -> bool {
        let is_cell =
            |&input: &usize| matches!(layout.fields()[input].source(), FieldSource::Cell(_));
        self.follows_from_values(layout) && !self.inputs.iter().any(is_cell)
    }

    /// Whether the prefix has at least 32 bits, and so can stand in for its inputs.
    pub fn tells_inputs_apart(&self) -> bool {
        match self.function {
            Function::Digest {
                spelling, width, ..
            } => width >= if spelling == Spelling::Raw { 4 } else { 8 },
            Function::Number(formula, sign, Digits { encoding, width }) => {
                formula.bits() >= 32
                    && matches!(sign, Sign::Keep | Sign::Unsigned)
                    && (encoding == Encoding::Text || width >= Some(4))
            }
            Function::Bucket(..) => false,
        }
    }

    /// Whether the prefix is a stretch of a digest, in hex digits.
    pub fn is_hex(&self) -> bool {
        matches!(self.function, Function::Digest { spelling, .. } if spelling != Spelling::Raw)
    }

    /// If the prefix is a hash's whole number, how it spells one.
    pub fn speller(&self) -> Option<impl Fn(i128) -> Vec<u8>> {
        match self.function {
            Function::Number(.., digits) => Some(move |number| digits.spell(number)),
            _ => None,
        }
    }

    /// The prefix of rows whose inputs equal these values, given in the order of `inputs`.
    pub fn stored(&self, layout: &Layout, inputs: &[Value<'_>]) -> Option<Vec<u8>> {
        self.of(layout, &self.input_of(layout, inputs)?)
    }

    /// The tag of the shard that this input picks.
    pub(crate) fn shard(&self, input: &[u8], set: &TableSet) -> Option<u32> {
        let Function::Bucket(formula, sign) = self.function else {
            return None;
        };
        Some(formula.position(formula.hash(input)?, sign, set.shards.len()) as u32)
    }

    /// What is hashed for rows whose inputs equal these values.
    pub(crate) fn input_of(&self, layout: &Layout, inputs: &[Value<'_>]) -> Option<Vec<u8>> {
        if !self.follows_from_values(layout) {
            return None;
        }
        let input = self.input(&[], |index, stored| {
            let field = &layout.fields()[index];
            let value = (self.inputs.iter().zip(inputs))
                .find_map(|(input, value)| (*input == index).then_some(value))
                .ok_or(())?;
            match stored {
                true => field.codec.spelling(value),
                false => field.plain(value),
            }
            .ok_or(())
        });
        input.ok()
    }

    /// Whether the key's prefix is the hash of the key's own fields. True if it lacks one of them.
    pub fn holds(&self, layout: &Layout, key: &[u8]) -> bool {
        let fields = layout.fields();
        if self.inputs.iter().any(|&input| !fields[input].is_key()) {
            return true;
        }
        let (own, rest) = (layout.place(key, self.field), layout.after(key, self.field));
        let input = self.input(rest.unwrap_or_default(), |index, stored| {
            let place = layout.place(key, index).ok_or(())?;
            let value = fields[index].read(place).map_err(drop)?;
            match stored {
                true => Ok(place.to_vec()),
                false => fields[index].plain(&value).ok_or(()),
            }
        });
        own.is_some() && input.is_ok_and(|input| self.of(layout, &input).as_deref() == own)
    }

    /// Fills in `of`, or takes the `rest` of the key. `field` is told whether stored bytes are wanted.
    pub(super) fn input<E>(
        &self,
        rest: &[u8],
        mut field: impl FnMut(usize, bool) -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        if self.of.is_empty() {
            return Ok(rest.to_vec());
        }
        let mut input = Vec::new();
        for part in &self.of {
            match part {
                TemplatePart::Literal(literal) => input.extend_from_slice(literal),
                TemplatePart::Field { index, stored } => input.extend(field(*index, *stored)?),
            }
        }
        Ok(input)
    }

    pub(super) fn of(&self, layout: &Layout, input: &[u8]) -> Option<Vec<u8>> {
        match self.function {
            Function::Digest {
                digest,
                spelling,
                skip,
                width,
            } => Some(digest.of(input, spelling)[skip..skip + width].to_vec()),
            Function::Bucket(formula, sign) => {
                let prefixes = &layout.buckets()?.prefixes;
                Some(prefixes[formula.position(formula.hash(input)?, sign, prefixes.len())].clone())
            }
            Function::Number(formula, sign, digits) => {
                Some(digits.spell(formula.signed(formula.hash(input)?, sign)))
            }
        }
    }
}

impl Layout {
    /// The keys at which to split a new table into `regions` even shares of its leading bucket or
    /// hash prefix.
    ///
    /// # Errors
    ///
    /// Fails if the key has no such prefix, or if that has fewer values than `regions`.
    pub fn split_keys(&self, regions: usize) -> Result<Vec<Vec<u8>>> {
        if !(1..=MAX_BUCKETS).contains(&regions) {
            return Err(Error::request(format!(
                "<option:regions> must be 1 to {MAX_BUCKETS}"
            )));
        }
        if regions == 1 {
            return Ok(Vec::new());
        }
        let (lead, first) = match self.key_parts() {
            [KeyPart::Literal(lead), KeyPart::Field { index, .. }, ..] => (&lead[..], Some(*index)),
            [KeyPart::Field { index, .. }, ..] => (&[][..], Some(*index)),
            _ => (&[][..], None),
        };
        let function = self.hashes().iter().find(|hash| Some(hash.field) == first);
        let shares = |values: u64| {
            if values < regions as u64 {
                return Err(Error::request(format!(
                    "the key's prefix has only {values} values; ask for at most that many regions, or use <option:split_at>"
                )));
            }
            Ok((1..regions as u64).map(move |region| region * values / regions as u64))
        };
        let of_bytes = |width: usize| -> Result<Vec<Vec<u8>>> {
            let starts = shares(1 << (8 * width))?;
            Ok(starts
                .map(|share| share.to_be_bytes()[8 - width..].into())
                .collect())
        };
        let prefixes: Vec<_> = match (self.buckets(), function.map(|hash| hash.function)) {
            (Some(buckets), _) => {
                // With its delimiter, bucket 1 may sort after bucket 10.
                let delimiter = self.shape.key.literal_after(usize::from(!lead.is_empty()));
                let is_fixed = self.fields()[buckets.field].codec.width.is_some();
                let start = |prefix: &Vec<u8>| {
                    [&prefix[..], if is_fixed { &[] } else { delimiter }].concat()
                };
                let mut starts: Vec<_> = buckets.prefixes.iter().map(start).collect();
                starts.sort_unstable();
                shares(starts.len() as u64)?
                    .map(|share| starts[share as usize].clone())
                    .collect()
            }
            (
                _,
                Some(Function::Digest {
                    spelling: Spelling::Raw,
                    width,
                    ..
                }),
            ) => of_bytes(width.min(4))?,
            (
                _,
                Some(Function::Digest {
                    spelling, width, ..
                }),
            ) => {
                let width = width.min(8);
                let spell = |share| match spelling {
                    Spelling::UpperHex => format!("{share:0width$X}").into(),
                    _ => format!("{share:0width$x}").into(),
                };
                shares(1 << (4 * width))?.map(spell).collect()
            }
            (
                _,
                Some(Function::Number(
                    formula,
                    Sign::Keep,
                    Digits {
                        encoding: Encoding::Java,
                        width: Some(width),
                    },
                )),
            ) if 8 * width <= formula.bits() => of_bytes(width.min(4))?,
            _ => {
                return Err(Error::request(
                    "<option:regions> needs a key that begins with a bucket, or a hash that is spread evenly; give the region boundaries with <option:split_at>",
                ));
            }
        };
        Ok(prefixes
            .iter()
            .map(|prefix| [lead, prefix].concat())
            .collect())
    }
}
