//! Recognizing a bucket or hash at the start of the keys.

use std::collections::BTreeSet;

use hbpage_model::Layout;
use hbpage_model::raw::StoredRow;

use super::formula::{self, Reading};
use super::segment::{common, is_delimiter};
use super::sketch::{Guess, Width};
use super::{decode, is_text, run_of};

/// One way to read the first bytes of the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PrefixShape {
    Digest {
        width: usize,
        hex: bool,
    },
    /// A hash's whole number in digits: padded to a width, or else up to a delimiter.
    WholeDigits(Option<usize>),
    WholeBinary(usize),
    /// Of one width, or else up to a delimiter.
    Digits(Option<usize>),
    /// Up to a delimiter, zero-padded to this width, and negative in some keys.
    SignedDigits(usize),
    Binary(usize),
    /// Negative in some keys.
    SignedBinary(usize),
    Letter,
}

fn digit_run(bytes: &[u8]) -> usize {
    run_of(bytes, u8::is_ascii_digit)
}

fn signed_digit_run(bytes: &[u8]) -> usize {
    let sign = usize::from(bytes.starts_with(b"-"));
    match digit_run(&bytes[sign..]) {
        0 => 0,
        digits => sign + digits,
    }
}

impl PrefixShape {
    /// All that the `heads` of the keys allow, wider ones first.
    pub fn candidates(heads: &[&[u8]]) -> Vec<Self> {
        let shortest =
            |run: fn(&[u8]) -> usize| heads.iter().map(|head| run(head)).min().unwrap_or(0);
        let hex = shortest(|head| run_of(head, u8::is_ascii_hexdigit));
        let (digits, length) = (shortest(digit_run), shortest(<[u8]>::len));
        let is_delimited = |at: fn(&[u8]) -> usize| {
            common(heads, |head| head.get(at(head)).copied()).is_some_and(is_delimiter)
        };

        let mut candidates = Vec::new();
        let signed = shortest(signed_digit_run);
        if signed > 0 && digits == 0 && is_delimited(signed_digit_run) {
            let is_padded =
                |head: &&[u8]| matches!(head, [b'0', b'0'..=b'9', ..] | [b'-', b'0', ..]);
            candidates.push(Self::SignedDigits(if heads.iter().any(is_padded) {
                signed
            } else {
                1
            }));
        }
        let digest = |hex| move |width| Self::Digest { width, hex };
        candidates.extend((digits + 1..=hex.min(64)).rev().map(digest(true)));
        if signed > 2 && is_delimited(signed_digit_run) {
            candidates.push(Self::WholeDigits(None));
        }
        // The most digits that 32 bits take, with a sign and without.
        let padded = [11, 10].into_iter().filter(|&width| width <= signed);
        candidates.extend(padded.map(Some).map(Self::WholeDigits));
        if digits > 0
            && is_delimited(digit_run)
            && common(heads, |head| Some(digit_run(head))).is_none()
        {
            candidates.push(Self::Digits(None));
        }
        candidates.extend((1..=digits.min(4)).rev().map(Some).map(Self::Digits));
        if heads.iter().any(|head| !is_text(&head[..length.min(1)])) {
            // A digest's first byte would also pass for a bucket.
            candidates.extend((2..=length.min(32)).rev().map(digest(false)));
            candidates.extend(
                [8, 4, 2]
                    .into_iter()
                    .filter(|&width| width <= length)
                    .map(Self::WholeBinary),
            );
            for width in [1, 2, 4].into_iter().filter(|&width| width <= length) {
                candidates.extend([Self::Binary(width), Self::SignedBinary(width)]);
            }
            candidates.extend((length > 0).then(|| digest(false)(1)));
        }
        if is_delimited(|_| 1) && heads.iter().all(|head| head[0].is_ascii_alphabetic()) {
            candidates.push(Self::Letter);
        }
        candidates
    }

    pub fn length(self, head: &[u8]) -> usize {
        match self {
            Self::Digest { width, .. }
            | Self::WholeDigits(Some(width))
            | Self::WholeBinary(width)
            | Self::Digits(Some(width))
            | Self::Binary(width)
            | Self::SignedBinary(width) => width,
            Self::SignedDigits(_) | Self::WholeDigits(None) => signed_digit_run(head),
            Self::Digits(None) => digit_run(head),
            Self::Letter => 1,
        }
    }

    /// The prefix as a plain field, until its formula is known.
    pub fn placeholder(self) -> Guess {
        let name = match self {
            Self::Digest { .. } | Self::WholeDigits(_) | Self::WholeBinary(_) => "digest",
            _ => "bucket",
        };
        let digest =
            |storage: String| Guess::new(format!(r#"hash = "sha256"{storage}"#), Width::Fixed);
        match self {
            Self::Digits(None) => Guess::new("buckets = 4096", Width::Varies),
            Self::SignedDigits(_) => Guess::new(r#"buckets = 2048, sign = "keep""#, Width::Varies),
            Self::WholeDigits(None) => Guess::new(r#"hash = "crc32""#, Width::Varies),
            Self::Digest { .. } => digest(self.storage()),
            _ => digest(format!(r#", type = "bytes", width = {}"#, self.length(&[]))),
        }
        .named(name)
    }

    fn bucket(self, stored: &[u8]) -> Option<i64> {
        let append = |number: i64, &byte: &u8| number << 8 | i64::from(byte);
        match self {
            Self::Digits(_) | Self::SignedDigits(_) => str::from_utf8(stored).ok()?.parse().ok(),
            Self::Binary(_) => Some(stored.iter().fold(0, append)),
            Self::SignedBinary(_) => {
                Some(stored.iter().fold(-i64::from(stored.first()? >> 7), append))
            }
            _ => None,
        }
    }

    /// The attributes that say how the prefix is stored.
    fn storage(self) -> String {
        match self {
            Self::Digits(None | Some(1))
            | Self::SignedDigits(1)
            | Self::WholeDigits(None)
            | Self::Letter => String::new(),
            Self::Digest { width, hex: true }
            | Self::WholeDigits(Some(width))
            | Self::Digits(Some(width))
            | Self::SignedDigits(width) => {
                format!(", width = {width}")
            }
            Self::Digest { width, hex: false } => format!(r#", type = "bytes", width = {width}"#),
            Self::Binary(width) | Self::SignedBinary(width) | Self::WholeBinary(width) => {
                format!(r#", encoding = "java", width = {width}"#)
            }
        }
    }

    /// Finds the formula. `layout` begins with the placeholder.
    pub fn computed(self, layout: &Layout, rows: &[StoredRow]) -> Option<Guess> {
        let bucket = |stored: &[u8]| self.bucket(stored);
        let spell = |number: i128| match self {
            Self::WholeDigits(width) => {
                format!("{number:0width$}", width = width.unwrap_or(1)).into()
            }
            _ => number.to_be_bytes()[16 - self.length(&[])..].to_vec(),
        };
        let reading = match self {
            Self::WholeDigits(_) | Self::WholeBinary(_) => Reading::Number(&spell),
            Self::Digest { hex, .. } => Reading::Digest { hex },
            _ => Reading::Bucket(&bucket),
        };
        let found = formula::search(layout, &decode(layout, rows).ok()?, 0, &reading)?;
        let mut guess = self.placeholder();
        guess.attributes = found.attributes + &self.storage();
        Some(found.doubt.into_iter().fold(guess, Guess::unsure))
    }

    /// Takes the prefix for buckets of unknown formula, if it counts up from 0 or `a` with few gaps.
    pub fn enumerated(self, heads: &[&[u8]]) -> Option<Guess> {
        let seen = BTreeSet::from_iter(heads.iter().map(|head| &head[..self.length(head)]));
        let stands_apart = heads.iter().all(|head| {
            head.get(self.length(head))
                .is_none_or(|byte| !byte.is_ascii_digit())
        });
        let attributes = match self {
            Self::Letter => {
                let (first, last) = (seen.first()?[0], seen.last()?[0]);
                let letters: Vec<_> = (first..=last)
                    .map(|letter| format!(r#""{}""#, char::from(letter)))
                    .collect();
                let is_dense = first.eq_ignore_ascii_case(&b'a') && letters.len() == seen.len();
                is_dense.then(|| format!("values = [{}]", letters.join(", ")))?
            }
            Self::Digits(_) if !stands_apart => return None,
            // The byte only repeats the sign of a wider number.
            Self::SignedBinary(1) if seen.iter().all(|byte| matches!(byte, [0 | 0xFF])) => {
                return None;
            }
            // With more, the first byte of any random id would pass.
            Self::Digits(_) | Self::SignedDigits(_) | Self::Binary(1) | Self::SignedBinary(1) => {
                let buckets = seen.iter().map(|stored| self.bucket(stored));
                let buckets: BTreeSet<_> = buckets.collect::<Option<_>>()?;
                let (first, last) = (*buckets.first()?, *buckets.last()?);
                let count = last.max(first.saturating_neg()).saturating_add(1);
                let (sign, span) = match first < 0 {
                    true => (r#", sign = "keep""#, count.saturating_mul(2) - 1),
                    false => ("", count),
                };
                let most = match self {
                    Self::Digits(_) | Self::SignedDigits(_) => 1000,
                    _ => 100,
                };
                let is_dense =
                    buckets.contains(&0) && span <= most && 2 * buckets.len() as i64 > span;
                is_dense.then(|| format!("buckets = {count}{sign}{}", self.storage()))?
            }
            _ => return None,
        };
        let doubt = "this looks like a bucket, but no known formula gives it, and the sample may lack some values. If it is data, give it a `type` instead.";
        let mut guess = self.placeholder().unsure(doubt);
        guess.attributes = attributes;
        (seen.len() > 1).then_some(guess)
    }
}
