//! The attributes of a bucket or hash prefix.

use std::collections::HashSet;

use jiff::tz::TimeZone;

use super::Diagnostic;
use super::attributes::{Attributes, Item};
use super::value::{self, ENCODINGS, kind, word};
use crate::layout::codec::{Codec, Encoding, Form};
use crate::layout::formula::{Digest, Formula, Sign, Spelling};
use crate::layout::prefix::{Digits, Function, MAX_BUCKETS};
use crate::layout::{Field, FieldSource};
use crate::value::{Kind, escape_bytes, quote_bytes};

pub(super) const ATTRIBUTES: &[&str] = &[
    "hash", "of", "buckets", "values", "sign", "skip", "case", "take", "seed",
];
/// The widest that a number can be padded to.
const WIDEST: usize = 64;

pub(super) struct PrefixField {
    pub field: Field,
    pub buckets: Option<Vec<Vec<u8>>>,
    pub function: Option<Function>,
}

/// What `hash` names.
#[derive(Clone, Copy)]
enum Named {
    Digest(Digest),
    Formula(Formula),
}

pub(super) fn is_prefix(attributes: &Attributes<'_>) -> bool {
    ["hash", "buckets", "values"]
        .iter()
        .any(|name| attributes.get(name).is_some())
}

pub(super) fn prefix(name: &str, attributes: &Attributes<'_>) -> Result<PrefixField, Diagnostic> {
    let for_values = value::ATTRIBUTES.iter().copied();
    let for_values = for_values.filter(|name| !["type", "encoding", "width"].contains(name));
    attributes.forbid(
        &Vec::from_iter(for_values),
        "fields that hold a value, and this is a prefix",
    )?;
    let kind = kind(attributes)?;
    if !matches!(kind, None | Some(Kind::Text | Kind::Int | Kind::Bytes)) {
        return Err(attributes.fault_in("type", "a prefix is text, an int or bytes; remove `type`"));
    }
    let hash = hash(attributes)?;
    let sign = attributes.choice("sign", &Sign::NAMED)?;
    let is_listed = ["buckets", "values"].map(|name| attributes.get(name).is_some()) != [false; 2];
    let (mut prefix, mut definition) = match hash {
        Some(Named::Digest(digest)) => stretch(name, digest, kind, attributes)?,
        Some(Named::Formula(
            formula @ (Formula::Crc32 | Formula::Murmur3 { .. } | Formula::Take { .. }),
        )) if !is_listed => number(name, formula, sign.unwrap_or(Sign::Keep), kind, attributes)?,
        Some(Named::Formula(formula)) => buckets(name, Some(formula), sign, kind, attributes)?,
        None => buckets(name, None, sign, kind, attributes)?,
    };
    match (hash, attributes.get("of")) {
        // Negative buckets can be read without knowing the formula.
        (None, None) if sign == Some(Sign::Keep) => {}
        (None, _) => attributes.forbid(&["of", "sign"], "a prefix with a `hash`")?,
        (_, Some(of)) => definition += &format!(" of={}", of.text()?),
        (Some(Named::Formula(Formula::Value)), None) => {
            return Err(attributes.fault(r#"`of` is missing; name the number, as in of = "{id}""#));
        }
        (_, None) => {}
    }
    prefix.field.definition = definition;
    Ok(prefix)
}

fn field(name: &str, width: Option<usize>, function: Option<Function>) -> PrefixField {
    let mut codec = Codec::new(Kind::Bytes, Form::Bytes, &TimeZone::UTC);
    (codec.in_key, codec.width) = (true, width);
    PrefixField {
        field: Field::new(name, FieldSource::Prefix, codec),
        buckets: None,
        function,
    }
}

fn hash(attributes: &Attributes<'_>) -> Result<Option<Named>, Diagnostic> {
    let digests = Digest::NAMED.map(|(name, digest)| (name, Named::Digest(digest)));
    let formulas = Formula::NAMED.map(|(name, formula)| (name, Named::Formula(formula)));
    let hash = attributes.choice("hash", &[&digests[..], &formulas].concat())?;
    if !matches!(hash, Some(Named::Digest(_))) {
        attributes.forbid(&["skip", "take", "case"], "md5, sha1 and sha256")?;
    }
    let formula = match (hash, attributes.get("seed"), attributes.get("take")) {
        (Some(Named::Formula(Formula::Murmur3 { .. })), Some(item), _) => {
            // Java has no unsigned int, so its programs spell a seed either way.
            let seeds = i64::from(i32::MIN)..=u32::MAX.into();
            let seed = item.integer().filter(|seed| seeds.contains(seed));
            let seed = seed.ok_or_else(|| item.expected("a whole number of 32 bits"))?;
            Formula::Murmur3 { seed: seed as u32 }
        }
        (Some(Named::Digest(digest)), None, Some(item)) => {
            attributes.forbid(&["case"], "hex digits, and `take` gives a number")?;
            let take = item.integer().filter(|take| [1, 2, 4, 8].contains(take));
            let take = take.ok_or_else(|| item.expected("1, 2, 4 or 8"))? as usize;
            let skip = attributes.size("skip", 0..=digest.length(Spelling::Raw) - take)?;
            let skip = skip.unwrap_or(0);
            Formula::Take { digest, skip, take }
        }
        _ => return attributes.forbid(&["seed"], "murmur3").map(|()| hash),
    };
    Ok(Some(Named::Formula(formula)))
}

/// A formula and its sign, in a field's definition.
fn define(formula: Formula, sign: Sign) -> String {
    let formula = match formula {
        Formula::Murmur3 { seed } => format!("murmur3 seed={seed}"),
        Formula::Take { digest, skip, take } => {
            format!("{} skip={skip} take={take}", word(&Digest::NAMED, &digest))
        }
        plain => word(&Formula::NAMED, &plain).into(),
    };
    format!("{formula} {}", word(&Sign::NAMED, &sign))
}

/// A prefix that is a stretch of a digest, and its definition.
fn stretch(
    name: &str,
    digest: Digest,
    kind: Option<Kind>,
    attributes: &Attributes<'_>,
) -> Result<(PrefixField, String), Diagnostic> {
    attributes.forbid(
        &["buckets", "values", "sign", "encoding"],
        "bucket prefixes, and a digest is cut to its `width` instead, unless `take` makes a number of it",
    )?;
    let cases = [("lower", Spelling::LowerHex), ("upper", Spelling::UpperHex)];
    let (spelling, spelled) = match (kind, attributes.choice("case", &cases)?) {
        (Some(Kind::Bytes), _) => {
            attributes.forbid(&["case"], "hex digits, and these are raw bytes")?;
            (Spelling::Raw, "raw")
        }
        (_, Some(Spelling::UpperHex)) => (Spelling::UpperHex, "HEX"),
        _ => (Spelling::LowerHex, "hex"),
    };
    let whole = digest.length(spelling);
    let skip = attributes.size("skip", 0..=whole - 1)?.unwrap_or(0);
    let width = attributes.size("width", 1..=whole - skip)?;
    let width = width.unwrap_or(whole - skip);
    let mut definition = format!("{} {spelled} width={width}", word(&Digest::NAMED, &digest));
    if skip > 0 {
        definition += &format!(" skip={skip}");
    }
    let function = Function::Digest {
        digest,
        spelling,
        skip,
        width,
    };
    Ok((field(name, Some(width), Some(function)), definition))
}

/// A prefix that is a hash's whole number, and its definition.
fn number(
    name: &str,
    formula: Formula,
    sign: Sign,
    kind: Option<Kind>,
    attributes: &Attributes<'_>,
) -> Result<(PrefixField, String), Diagnostic> {
    let digits = digits(attributes, kind)?;
    if sign == Sign::Floor || digits.encoding == Encoding::Phoenix {
        return Err(
            attributes.fault("`buckets` is missing; add the number that the hash is divided by")
        );
    }
    let extremes = match formula {
        Formula::Crc32 => [0, u32::MAX.into()],
        _ => [-1 << (formula.bits() - 1), -1],
    };
    let lengths = extremes.map(|hash| digits.spell(formula.signed(hash, sign)).len());
    let longest = lengths[0].max(lengths[1]);
    if let Some(width) = digits.width.filter(|&width| width < longest) {
        let message = format!(
            "this hash can take {longest} characters, and Java's %0{width}d pads but never cuts; raise `width`, add `buckets`, or end the prefix with a delimiter instead"
        );
        return Err(attributes.fault_in("width", message));
    }
    let (encoding, width) = (word(&ENCODINGS, &digits.encoding), digits.width);
    let definition = format!(
        "{} {encoding} width={}",
        define(formula, sign),
        width.unwrap_or(0)
    );
    let function = Function::Number(formula, sign, digits);
    Ok((field(name, width, Some(function)), definition))
}

/// A prefix with few values, and its definition.
fn buckets(
    name: &str,
    formula: Option<Formula>,
    sign: Option<Sign>,
    kind: Option<Kind>,
    attributes: &Attributes<'_>,
) -> Result<(PrefixField, String), Diagnostic> {
    let sign = sign.unwrap_or(Sign::Abs);
    let prefixes = match attributes.get("values") {
        Some(_) if sign == Sign::Keep => {
            let message =
                r#"a negative hash is no position in `values`; use `buckets` with sign = "keep""#;
            return Err(attributes.fault_in("sign", message));
        }
        Some(values) => listed(values, attributes)?,
        None => numbered(attributes, kind, sign)?,
    };
    let spelled: Vec<_> = prefixes.iter().map(|prefix| escape_bytes(prefix)).collect();
    let mut definition = format!("buckets {}", spelled.join(r"\,"));
    definition.extend(formula.map(|formula| format!(" {}", define(formula, sign))));
    let width = Some(prefixes[0].len())
        .filter(|&first| prefixes.iter().all(|prefix| prefix.len() == first));
    let mut prefix = field(name, width, formula.map(|it| Function::Bucket(it, sign)));
    prefix.buckets = Some(prefixes);
    Ok((prefix, definition))
}

fn listed(values: Item<'_>, attributes: &Attributes<'_>) -> Result<Vec<Vec<u8>>, Diagnostic> {
    attributes.forbid(
        &["buckets", "encoding"],
        "numbered buckets, and these are listed in `values`",
    )?;
    let items = values.list()?;
    if !(1..=MAX_BUCKETS).contains(&items.len()) {
        return Err(values.expected(&format!("a list of 1 to {MAX_BUCKETS} prefixes")));
    }
    let width = attributes.size("width", 1..=WIDEST)?;
    let mut seen = HashSet::new();
    let prefix = |item: &Item<'_>| {
        let bytes = match (item.text(), item.integer()) {
            (Err(_), Some(number)) => {
                format!("{number:0width$}", width = width.unwrap_or(1)).into()
            }
            _ => item.bytes()?,
        };
        let quoted = quote_bytes(&bytes);
        if bytes.is_empty() {
            Err(item.fault("`values` has an empty prefix; remove it"))
        } else if width.is_some_and(|width| width != bytes.len()) {
            Err(item.fault(format!(
                "{quoted} does not have the field's `width`; correct it, or remove `width`"
            )))
        } else if !seen.insert(bytes.clone()) {
            Err(item.fault(format!("`values` has {quoted} twice; remove one")))
        } else {
            Ok(bytes)
        }
    };
    items.iter().map(prefix).collect()
}

fn numbered(
    attributes: &Attributes<'_>,
    kind: Option<Kind>,
    sign: Sign,
) -> Result<Vec<Vec<u8>>, Diagnostic> {
    let is_signed = sign == Sign::Keep;
    let most = MAX_BUCKETS / if is_signed { 2 } else { 1 };
    let count = attributes.size("buckets", 1..=most)?.ok_or_else(|| {
        attributes.fault("`buckets` is missing; add the number that the hash is divided by")
    })? as i128;
    let digits = digits(attributes, kind)?;
    let fits = |width: &usize| match digits.encoding {
        Encoding::Text => digits.spell(count - 1).len() <= *width,
        _ => *width > 1 || count <= if is_signed { 128 } else { 256 },
    };
    if let Some(width) = digits.width.filter(|width| !fits(width)) {
        let message = format!(
            "{count} buckets do not fit in a width of {width}; raise `width`, or lower `buckets`"
        );
        return Err(attributes.fault_in("buckets", message));
    }
    let negatives = (1..count).filter(|_| is_signed).map(|bucket| -bucket);
    Ok((0..count)
        .chain(negatives)
        .map(|it| digits.spell(it))
        .collect())
}

fn digits(attributes: &Attributes<'_>, kind: Option<Kind>) -> Result<Digits, Diagnostic> {
    let encoding = match (attributes.choice("encoding", &ENCODINGS[..3])?, kind) {
        (Some(chosen), _) => chosen,
        (None, Some(Kind::Bytes)) => Encoding::Java,
        (None, _) => Encoding::Text,
    };
    let width = match (attributes.size("width", 1..=WIDEST)?, encoding) {
        (None, Encoding::Phoenix) => Some(1),
        (None, Encoding::Java) => {
            return Err(attributes
                .fault("a binary bucket needs a `width`; add width = 1 for a single salt byte"));
        }
        (width, _) => width,
    };
    Ok(Digits { encoding, width })
}
