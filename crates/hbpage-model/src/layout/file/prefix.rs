//! The attributes of a bucket or hash prefix.

use std::collections::HashSet;

use jiff::tz::TimeZone;

use super::Diagnostic;
use super::attributes::{Attributes, Item};
use super::value::{ENCODINGS, kind, word};
use crate::layout::codec::{Codec, Encoding, Form};
use crate::layout::prefix::{Formula, Function, MAX_BUCKETS, Sign};
use crate::layout::{Field, FieldSource};
use crate::value::{Kind, escape_bytes, quote_bytes};

pub(super) const ATTRIBUTES: &[&str] = &["hash", "of", "buckets", "values", "sign"];
/// The widest that a bucket's number can be padded to.
const WIDEST: usize = 64;

pub(super) struct PrefixField {
    pub field: Field,
    pub buckets: Option<Vec<Vec<u8>>>,
    pub function: Option<Function>,
}

pub(super) fn is_prefix(attributes: &Attributes<'_>) -> bool {
    ["hash", "buckets", "values"]
        .iter()
        .any(|name| attributes.get(name).is_some())
}

pub(super) fn prefix(name: &str, attributes: &Attributes<'_>) -> Result<PrefixField, Diagnostic> {
    let for_values = [
        "column",
        "pad",
        "unit",
        "format",
        "subtract_from",
        "reverse_chars",
        "descending",
        "json",
        "null",
        "strict",
        "charset",
        "holds_delimiter",
        "never_holds_delimiter",
        "pointer",
        "from",
    ];
    attributes.forbid(
        &for_values,
        "fields that hold a value, and this is a prefix",
    )?;
    let kind = kind(attributes)?;
    if !matches!(kind, None | Some(Kind::Text | Kind::Int | Kind::Bytes)) {
        return Err(attributes.fault_in("type", "a prefix is text, an int or bytes; remove `type`"));
    }

    // MD5 has no formula, since it gives no bucket.
    let formulas = Formula::NAMED.map(|(name, formula)| (name, Some(formula)));
    let hash = attributes.choice("hash", &[&[("md5", None)], &formulas[..]].concat())?;
    let sign = attributes
        .choice("sign", &Sign::NAMED)?
        .unwrap_or(Sign::Abs);
    let (function, buckets, width, mut definition) = if hash == Some(None) {
        attributes.forbid(
            &["buckets", "values", "sign", "encoding"],
            "bucket prefixes, and MD5 is cut to its `width` instead",
        )?;
        let hex = kind != Some(Kind::Bytes);
        let whole = if hex { 32 } else { 16 };
        let width = attributes.size("width", 1..=whole)?.unwrap_or(whole);
        let definition = format!("md5 {} width={width}", if hex { "hex" } else { "raw" });
        let function = Function::Md5 { width, hex };
        (Some(function), None, Some(width), definition)
    } else {
        let prefixes = match attributes.get("values") {
            Some(_) if sign == Sign::Keep => {
                let message = r#"a negative hash is no position in `values`; use `buckets` with sign = "keep""#;
                return Err(attributes.fault_in("sign", message));
            }
            Some(values) => listed(values, attributes)?,
            None => numbered(attributes, kind, sign)?,
        };
        let spelled: Vec<_> = prefixes.iter().map(|prefix| escape_bytes(prefix)).collect();
        let mut definition = format!("buckets {}", spelled.join(r"\,"));
        let function = hash.flatten().map(|formula| {
            let words = [word(&Formula::NAMED, &formula), word(&Sign::NAMED, &sign)];
            definition += &format!(" {}", words.join(" "));
            Function::Bucket(formula, sign)
        });
        let width = Some(prefixes[0].len())
            .filter(|&first| prefixes.iter().all(|prefix| prefix.len() == first));
        (function, Some(prefixes), width, definition)
    };
    match (hash, attributes.get("of")) {
        // Negative buckets can be read without knowing the formula.
        (None, None) if sign == Sign::Keep => {}
        (None, _) => attributes.forbid(&["of", "sign"], "a prefix with a `hash`")?,
        (_, Some(of)) => definition += &format!(" of={}", of.text()?),
        (Some(Some(Formula::Value)), None) => {
            return Err(attributes.fault(r#"`of` is missing; name the number, as in of = "{id}""#));
        }
        (_, None) => {}
    }

    let mut codec = Codec::new(Kind::Bytes, Form::Bytes, &TimeZone::UTC);
    (codec.in_key, codec.width) = (true, width);
    let field = Field {
        definition,
        ..Field::new(name, FieldSource::Prefix, codec)
    };
    Ok(PrefixField {
        field,
        buckets,
        function,
    })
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
    let most = if is_signed {
        MAX_BUCKETS / 2
    } else {
        MAX_BUCKETS
    };
    let count = attributes.size("buckets", 1..=most)?.ok_or_else(|| {
        attributes.fault("`buckets` is missing; add the number that the hash is divided by")
    })?;
    let encoding = match (attributes.choice("encoding", &ENCODINGS)?, kind) {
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
    let count = count as i16;
    let spell = |bucket: i16| -> Vec<u8> {
        let width = width.unwrap_or(1);
        if encoding == Encoding::Text {
            return format!("{bucket:0width$}").into();
        }
        let fill = [if bucket < 0 { 0xFF } else { 0 }; WIDEST];
        let mut bytes = [fill.as_slice(), &bucket.to_be_bytes()].concat();
        let largest_byte = if is_signed { 0x7F } else { 0xFF };
        bytes.split_off(bytes.len() - width.max(if bucket > largest_byte { 2 } else { 1 }))
    };
    if let Some(width) = width.filter(|&width| spell(count - 1).len() > width) {
        let message = format!(
            "{count} buckets do not fit in a width of {width}; raise `width`, or lower `buckets`"
        );
        return Err(attributes.fault_in("buckets", message));
    }
    let negatives = (1..count).filter(|_| is_signed).map(|bucket| -bucket);
    Ok((0..count).chain(negatives).map(spell).collect())
}
