//! Searching for the formula behind a prefix.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

use hbpage_model::layout::{Digest, FieldSource, Formula, KeyPart, MAX_BUCKETS, Sign, Spelling};
use hbpage_model::{Layout, Row};

use super::most;
use super::sketch::{literal, toml_string};

/// The search tries thousands of formulas, so one must agree with more than this by chance.
const ENOUGH_BITS: f64 = 24.0;

/// The seeds of murmur3 that libraries use, besides 0: HBase's, Spark's and Hive's.
const SEEDS: [i32; 3] = [-1, 42, 104_729];

/// What a hash takes, and the prefix that is stored with it.
type Pair<'a> = (Vec<u8>, &'a [u8]);

/// What a prefix's bytes are taken to be.
pub(super) enum Reading<'a> {
    Digest {
        hex: bool,
    },
    /// A hash's whole number, which the function spells.
    Number(&'a dyn Fn(i128) -> Vec<u8>),
    Bucket(&'a dyn Fn(&[u8]) -> Option<i64>),
}

/// A part of a candidate for `of`.
enum Term<'a> {
    Literal(&'a [u8]),
    Plain(usize),
    Stored(usize),
}

pub(super) struct Found {
    /// `hash` and what goes with it, as a layout file has them.
    pub attributes: String,
    pub doubt: Option<&'static str>,
}

/// Finds what gives the field `prefix` its bytes in nearly all of the rows.
pub(super) fn search(
    layout: &Layout,
    rows: &[Row],
    prefix: usize,
    reading: &Reading<'_>,
) -> Option<Found> {
    candidates(layout).iter().find_map(|terms| {
        let pairs = rows
            .iter()
            .filter_map(|row| Some((input(row, prefix, terms)?, layout.place(row.key(), prefix)?)));
        let pairs: Vec<_> = pairs.collect();
        most(pairs.len(), rows.len()).then_some(())?;
        let pairs = Vec::from_iter(pairs.into_iter().collect::<BTreeSet<_>>());
        let of = spell(layout, terms);
        match reading {
            Reading::Digest { hex } => digest_formula(&pairs, *hex, &of),
            Reading::Number(spell) => number_formula(&pairs, spell, &of),
            Reading::Bucket(number) => {
                let pairs: Vec<_> = pairs
                    .iter()
                    .filter_map(|(input, stored)| Some((&input[..], number(stored)?)))
                    .collect();
                bucket_formula(&pairs, &of)
            }
        }
    })
}

/// Allows one in twenty to fail, and gives up early.
fn nearly_all<T>(items: &[T], holds: impl Fn(&T) -> bool) -> bool {
    let mut failures = items.iter().filter(|item| !holds(item));
    probes(items).any(&holds) && failures.nth(items.len() / 20).is_none()
}

/// A few of the items, from across them.
fn probes<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(4).max(1))
}

/// Every formula that gives a number, the commonest first, with its attributes.
fn formulas() -> impl Iterator<Item = (String, Formula)> {
    let plain = Formula::NAMED.map(|(name, formula)| (format!(r#"hash = "{name}""#), formula));
    let seeded = SEEDS.map(|seed| {
        let formula = Formula::Murmur3 { seed: seed as u32 };
        (format!(r#"hash = "murmur3", seed = {seed}"#), formula)
    });
    let taken = Digest::NAMED.into_iter().flat_map(|(name, digest)| {
        [1, 2, 4, 8].map(|take| {
            let formula = Formula::Take {
                digest,
                skip: 0,
                take,
            };
            (format!(r#"hash = "{name}", take = {take}"#), formula)
        })
    });
    plain.into_iter().chain(seeded).chain(taken)
}

fn digest_formula(pairs: &[Pair<'_>], hex: bool, of: &str) -> Option<Found> {
    let width = pairs.first()?.1.len();
    let (bits, spellings): (_, &[_]) = match hex {
        true => (
            4,
            &[
                (Spelling::LowerHex, ""),
                (Spelling::UpperHex, r#", case = "upper""#),
            ],
        ),
        false => (8, &[(Spelling::Raw, "")]),
    };
    ((pairs.len() * width * bits) as f64 >= ENOUGH_BITS).then_some(())?;
    for (name, digest) in Digest::NAMED {
        for &(spelling, case) in spellings {
            let spelled = |input| LazyCell::new(move || digest.of(input, spelling));
            let digests = Vec::from_iter(
                pairs
                    .iter()
                    .map(|(input, stored)| (spelled(input), *stored)),
            );
            let skip = (0..digest.length(spelling)).find(|&skip| {
                nearly_all(&digests, |(whole, stored)| {
                    whole[skip..].starts_with(stored)
                })
            });
            let skip = match skip {
                None => continue,
                Some(0) => String::new(),
                Some(skip) => format!(", skip = {skip}"),
            };
            let attributes = format!(r#"hash = "{name}"{of}{skip}{case}"#);
            return Some(Found {
                attributes,
                doubt: None,
            });
        }
    }
    None
}

fn number_formula(pairs: &[Pair<'_>], spell: &dyn Fn(i128) -> Vec<u8>, of: &str) -> Option<Found> {
    let is_whole = |formula| {
        !matches!(
            formula,
            Formula::JavaString | Formula::JavaBytes | Formula::Value
        )
    };
    let signs = [
        (Sign::Keep, ""),
        (Sign::Abs, "abs"),
        (Sign::Mask, "mask"),
        (Sign::Unsigned, "unsigned"),
    ];
    formulas()
        .filter(|(_, it)| is_whole(*it))
        .find_map(|(hash, formula)| {
            ((pairs.len() * formula.bits().min(16)) as f64 >= ENOUGH_BITS).then_some(())?;
            let hashed = |input| LazyCell::new(move || formula.hash(input));
            let hashes =
                Vec::from_iter(pairs.iter().map(|(input, stored)| (hashed(input), *stored)));
            let (_, sign) = signs.into_iter().find(|&(sign, _)| {
                nearly_all(&hashes, |(hash, stored)| {
                    hash.is_some_and(|hash| spell(formula.signed(hash, sign)) == *stored)
                })
            })?;
            let attributes = match sign {
                "" => format!("{hash}{of}"),
                _ => format!(r#"{hash}{of}, sign = "{sign}""#),
            };
            Some(Found {
                attributes,
                doubt: None,
            })
        })
}

fn bucket_formula(pairs: &[(&[u8], i64)], of: &str) -> Option<Found> {
    let seen: HashSet<_> = pairs.iter().map(|(_, bucket)| *bucket).collect();
    if pairs.len() as f64 * (seen.len() as f64).log2() < ENOUGH_BITS {
        return None;
    }
    // The sample may have missed the last few buckets.
    let greatest = seen.iter().map(|it| it.unsigned_abs() as usize).max()?;
    let least = greatest.min(MAX_BUCKETS) + 1;
    let has_negatives = seen.iter().any(|&bucket| bucket < 0);
    let is_likely = |count: &usize| {
        *count <= least + 104 || count.is_multiple_of(100) || count.is_multiple_of(256)
    };
    let counts = (least..=(least + least.div_ceil(2) + 4).min(MAX_BUCKETS)).filter(is_likely);
    for (name, formula) in formulas().filter(|(_, it)| *it != Formula::Value || !of.is_empty()) {
        let hashed = |input| LazyCell::new(move || formula.hash(input));
        let hashes = Vec::from_iter(pairs.iter().map(|(input, bucket)| (hashed(input), *bucket)));
        for buckets in counts.clone() {
            let agreeing = |sign: Sign| {
                let agrees = |(hash, bucket): &(LazyCell<Option<i128>, _>, i64)| {
                    hash.is_some_and(|hash| formula.remainder(hash, sign, buckets) == *bucket)
                };
                nearly_all(&hashes, agrees)
                    .then(|| hashes.iter().filter(|pair| agrees(pair)).count())
            };
            let signs = Sign::NAMED
                .iter()
                .rev()
                .filter(|(_, sign)| (*sign == Sign::Keep) == has_negatives)
                .filter_map(|(name, sign)| Some((name, *sign, agreeing(*sign)?)));
            let Some((sign_name, sign, _)) = signs.max_by_key(|(.., agreeing)| *agreeing) else {
                continue;
            };
            let sign = match sign {
                Sign::Abs => String::new(),
                _ => format!(r#", sign = "{sign_name}""#),
            };
            let is_sign_unknown = !matches!(formula, Formula::Value | Formula::Crc32)
                && hashes.iter().all(|(hash, _)| **hash >= Some(0));
            return Some(Found {
                attributes: format!("{name}{of}{sign}, buckets = {buckets}"),
                doubt: is_sign_unknown.then_some(
                    r#"no sampled hash is negative, so `sign` may be "mask", "floor" or "keep"."#,
                ),
            });
        }
    }
    None
}

/// The rest of the key, each field, and each two neighbors with and without their delimiter.
fn candidates(layout: &Layout) -> Vec<Vec<Term<'_>>> {
    const MAX_CELLS: usize = 20;
    let fields = layout.fields();
    let mut candidates = vec![Vec::new()];
    let (mut previous, mut delimiter) = (None, &[][..]);
    for part in layout.key_parts() {
        match part {
            KeyPart::Literal(bytes) => delimiter = bytes,
            KeyPart::Field { index, .. } if fields[*index].is_key() => {
                candidates.extend([vec![Term::Plain(*index)], vec![Term::Stored(*index)]]);
                if let Some(previous) = previous.replace(*index) {
                    let (first, second) = (|| Term::Stored(previous), || Term::Stored(*index));
                    candidates.extend([
                        vec![first(), second()],
                        vec![first(), Term::Literal(delimiter), second()],
                    ]);
                }
                delimiter = &[];
            }
            KeyPart::Field { .. } => {}
        }
    }
    let cells =
        (0..fields.len()).filter(|&index| matches!(fields[index].source(), FieldSource::Cell(_)));
    candidates.extend(cells.take(MAX_CELLS).map(|index| vec![Term::Plain(index)]));
    candidates
}

fn input(row: &Row, prefix: usize, terms: &[Term<'_>]) -> Option<Vec<u8>> {
    let layout = row.columns().layout();
    if terms.is_empty() {
        return layout.after(row.key(), prefix).map(<[u8]>::to_vec);
    }
    let mut input = Vec::new();
    for term in terms {
        match *term {
            Term::Literal(bytes) => input.extend_from_slice(bytes),
            Term::Plain(index) => {
                input.extend(layout.fields()[index].plain(&row.field(index).ok()?)?)
            }
            Term::Stored(index) => input.extend_from_slice(layout.place(row.key(), index)?),
        }
    }
    Some(input)
}

fn spell(layout: &Layout, terms: &[Term<'_>]) -> String {
    let name = |index: usize| layout.fields()[index].name();
    let spell = |term: &Term<'_>| match *term {
        Term::Literal(bytes) => literal(bytes),
        Term::Plain(index) => format!("{{{}}}", name(index)),
        Term::Stored(index) => format!("{{{}:stored}}", name(index)),
    };
    let template = toml_string(&terms.iter().map(spell).collect::<String>());
    match terms {
        [] => String::new(),
        _ => format!(", of = {template}"),
    }
}
