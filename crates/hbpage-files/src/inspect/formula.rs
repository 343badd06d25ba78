//! Searching for the formula behind a prefix.

use std::collections::HashSet;

use hbpage_model::layout::{FieldSource, Formula, KeyPart, MAX_BUCKETS, Sign, md5_prefix};
use hbpage_model::{Layout, Row};

use super::most;
use super::sketch::{literal, toml_string};

/// The search tries thousands of formulas, so one must agree with more than this by chance.
const ENOUGH_BITS: f64 = 24.0;

/// What a prefix's bytes are taken to be.
pub(super) enum Reading<'a> {
    Md5 { hex: bool },
    Bucket(&'a dyn Fn(&[u8]) -> Option<i64>),
}

/// A part of a candidate for `of`.
enum Term<'a> {
    Literal(&'a [u8]),
    Plain(usize),
    Stored(usize),
}

pub(super) struct Found {
    /// `hash`, `of`, `buckets` and `sign`, as a layout file has them.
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
        let pairs = Vec::from_iter(pairs.into_iter().collect::<HashSet<_>>());
        let of = spell(layout, terms);
        match reading {
            Reading::Md5 { hex } => {
                let width = pairs.first()?.1.len();
                let bits = pairs.len() * width * if *hex { 4 } else { 8 };
                let holds = nearly_all(&pairs, |(input, stored)| {
                    md5_prefix(input, width, *hex) == *stored
                });
                (holds && bits as f64 >= ENOUGH_BITS).then(|| Found {
                    attributes: format!(r#"hash = "md5"{of}"#),
                    doubt: None,
                })
            }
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
    failures.nth(items.len() / 20).is_none()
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
    let counts = least..=(least + least.div_ceil(2).min(100) + 4).min(MAX_BUCKETS);
    let formulas = Formula::NAMED
        .iter()
        .filter(|(_, formula)| *formula != Formula::Value || !of.is_empty());
    for (name, formula) in formulas {
        let hashes: Vec<_> = pairs
            .iter()
            .map(|(input, bucket)| (formula.hash(input), *bucket))
            .collect();
        for buckets in counts.clone() {
            let agreeing = |sign: Sign| {
                let agrees = |(hash, bucket): &(Option<i128>, i64)| {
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
            let is_sign_unknown =
                *formula != Formula::Value && hashes.iter().all(|(hash, _)| *hash >= Some(0));
            return Some(Found {
                attributes: format!(r#"hash = "{name}"{of}{sign}, buckets = {buckets}"#),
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
