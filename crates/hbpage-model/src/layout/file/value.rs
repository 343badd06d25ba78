//! The attributes of a field that holds a value.

use encoding_rs::Encoding as Charset;
use jiff::tz::TimeZone;

use super::attributes::Attributes;
use super::number::{UNITS, binary_width, has_nanoseconds, number, subtract_from, time, unit};
use super::{Diagnostic, cell};
use crate::layout::codec::{Codec, Encoding, Form, Frame, Meaning, ORDERED_NULL, Pad};
use crate::layout::schema::Files;
use crate::layout::{CellPart, Digest, Field, FieldSource, MAX_KEY_BYTES, Spelling};
use crate::value::{Kind, escape_bytes, quote};

pub(super) const ATTRIBUTES: &[&str] = &[
    "type",
    "column",
    "encoding",
    "width",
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
    "scale",
    "default",
    "schema",
    "message",
    "within",
    "shift",
    "epoch",
];
pub(super) const ENCODINGS: [(&str, Encoding); 5] = [
    ("text", Encoding::Text),
    ("java", Encoding::Java),
    ("phoenix", Encoding::Phoenix),
    ("ordered", Encoding::Ordered),
    ("ordered-copy", Encoding::OrderedCopy),
];
pub(super) fn field(
    name: &str,
    attributes: &Attributes<'_>,
    in_template: Option<FieldSource>,
    zone: &TimeZone,
    stamp_unit: &mut Option<i64>,
    schemas: &Files,
) -> Result<Field, Diagnostic> {
    attributes.forbid(super::prefix::ATTRIBUTES, "a prefix with a `hash`")?;
    attributes.forbid(&["shift", "epoch"], "a time `within` an id")?;
    // A qualifier follows the rules of a key.
    let in_key = in_template.is_some();
    let source = cell::source(attributes, in_template)?;
    if source == FieldSource::CellPart(CellPart::Timestamp) {
        return super::cell_rows::timestamp_field(name, attributes, zone, stamp_unit);
    }
    let kind = kind(attributes)?.ok_or_else(|| {
        let kinds = Kind::ALL.map(Kind::as_str).join(", ");
        attributes.fault(format!("`type` is missing; use one of {kinds}"))
    })?;
    let encoding = attributes
        .choice("encoding", &ENCODINGS)?
        .unwrap_or(Encoding::Text);
    if !kind.is_time() {
        attributes.forbid(&["unit", "format"], "dates and timestamps")?;
    }
    if kind != Kind::Int {
        attributes.forbid(&["json"], "ints")?;
    }
    if kind != Kind::Decimal {
        attributes.forbid(&["scale"], "decimals")?;
    }
    if kind != Kind::Int && !kind.is_time() {
        attributes.forbid(&["subtract_from"], "ints, dates and timestamps")?;
    }
    if encoding != Encoding::Text && !matches!(kind, Kind::Text | Kind::Bytes) {
        attributes.forbid(
            &["pad", "reverse_chars"],
            "text, bytes and values stored as text",
        )?;
    }
    let is_ordered = matches!(encoding, Encoding::Ordered | Encoding::OrderedCopy);
    if is_ordered {
        let names = ["pad", "reverse_chars", "charset", "holds_delimiter"];
        attributes.forbid(&names, "other encodings than OrderedBytes")?;
    }
    if !matches!(source, FieldSource::Cell(_)) && attributes.get("pointer").is_none() {
        attributes.forbid(&["default"], "fields with a `column` or a `pointer`")?;
    }
    if !source.is_cell_value() {
        attributes.forbid(
            &["null", "pointer", "schema"],
            r#"fields with a `column` or from = "value""#,
        )?;
    }
    if !in_key {
        attributes.forbid(
            &["holds_delimiter", "never_holds_delimiter"],
            "fields of the key",
        )?;
    }
    let never_holds_delimiter = attributes.flag("never_holds_delimiter")?;
    if never_holds_delimiter && attributes.flag("holds_delimiter")? {
        let message = "`never_holds_delimiter` contradicts `holds_delimiter`; remove one";
        return Err(attributes.fault_in("never_holds_delimiter", message));
    }
    let charset = charset(attributes)?;
    let pointer = cell::pointer(attributes, charset, schemas)?;
    if pointer.is_some() {
        let names: &[&str] = match encoding {
            Encoding::Text => &["descending"],
            _ => &["encoding", "descending"],
        };
        attributes.forbid(names, "whole cells, and a `pointer` finds text")?;
    } else if kind != Kind::Text {
        attributes.forbid(&["charset"], "text, and fields with a `pointer`")?;
    } else if charset.is_some() {
        attributes.forbid(&["reverse_chars"], "text in UTF-8")?;
    }

    let mut codec = Codec::new(kind, Form::Text, zone);
    // A pointer decodes the whole cell, and hands on UTF-8.
    codec.charset = charset.filter(|_| pointer.is_none());
    codec.strict = attributes.flag("strict")?;
    codec.in_key = in_key;
    codec.width = attributes.size("width", 1..=MAX_KEY_BYTES)?;
    codec.pad = pad(attributes, &codec)?;
    codec.reverse_chars = attributes.flag("reverse_chars")?;
    codec.descending = attributes.flag("descending")?;
    let subtract_from = subtract_from(attributes)?;
    codec.form = match (kind, encoding) {
        (Kind::Text, Encoding::Ordered) | (Kind::Bytes, _) if is_ordered => {
            framed(encoding, attributes, &mut codec)?
        }
        (_, Encoding::OrderedCopy) => {
            return Err(attributes.fault_in(
                "encoding",
                r#"only bytes are copied; use encoding = "ordered""#,
            ));
        }
        (Kind::Bool, Encoding::Ordered) => {
            return Err(attributes.fault_in(
                "encoding",
                "OrderedBytes has no booleans; use an int with width = 1",
            ));
        }
        (Kind::Text, _) => Form::Text,
        (Kind::Bytes, _) => Form::Bytes,
        (Kind::Int, _) => number(
            Meaning::Int,
            subtract_from,
            encoding,
            attributes,
            &mut codec,
        )?,
        (Kind::Date | Kind::Timestamp, _) => time(subtract_from, encoding, attributes, &mut codec)?,
        (Kind::Float, Encoding::Text) => Form::Float(encoding),
        (Kind::Float, _) => {
            let width = binary_width(&[8, 4], attributes, &mut codec)?;
            codec.width = Some(width + usize::from(is_ordered));
            Form::Float(encoding)
        }
        (Kind::Decimal, Encoding::Text) => Form::Decimal(encoding),
        (Kind::Decimal, _) => {
            attributes.forbid(
                &["width"],
                "values of a fixed length, which a binary decimal is not",
            )?;
            Form::Decimal(encoding)
        }
        (Kind::Bool, Encoding::Text) => {
            attributes.forbid(
                &["width"],
                r#"binary booleans (for "1" and "0", use an int)"#,
            )?;
            Form::Bool(encoding)
        }
        (Kind::Bool, _) => {
            binary_width(&[1], attributes, &mut codec)?;
            Form::Bool(encoding)
        }
    };

    if codec.strict && codec.width.is_none() {
        let message = "`strict` holds a cell to its `width`, and this field has none; remove it";
        return Err(attributes.fault_in("strict", message));
    }

    let is_strict_by_default =
        !in_key && attributes.get("strict").is_none() && codec.reads_nearly_anything();
    codec.strict |= is_strict_by_default;

    let mut nulls = cell::nulls(attributes, charset)?;
    if is_ordered && source.is_cell_value() {
        nulls.insert(
            0,
            vec![if codec.descending {
                !ORDERED_NULL
            } else {
                ORDERED_NULL
            }],
        );
    }
    let mut field = Field {
        name: name.to_owned(),
        source,
        nulls,
        default: None,
        pointer,
        within: None,
        holds_delimiter: attributes.flag("holds_delimiter")?,
        never_holds_delimiter: never_holds_delimiter || codec.closer().is_some(),
        is_strict_by_default,
        has_default_width: matches!(encoding, Encoding::Java | Encoding::Phoenix)
            && codec.width.is_some()
            && attributes.get("width").is_none(),
        json_string: is_json_string(attributes)?,
        scale: attributes.size("scale", 0..=38)?.map(|scale| scale as u32),
        has_nanoseconds: has_nanoseconds(&codec, attributes)?,
        is_phoenix: encoding == Encoding::Phoenix,
        definition: String::new(),
        codec,
    };
    if let Some(item) = attributes.get("default") {
        let default = field.parse(&item.spelling());
        field.default = Some(default.map_err(|cause| item.fault(format!("`default`: {cause}")))?);
    }
    field.definition = definition(&field, encoding, subtract_from, charset, attributes)?;
    if let Some(file) = attributes.text("schema")? {
        let message = attributes.text("message")?.unwrap_or_default();
        let digest = Digest::Md5.of(schemas.section().as_bytes(), Spelling::LowerHex);
        field.definition += &format!(" schema={file:?} {message} {}", escape_bytes(&digest));
    }
    Ok(field)
}

/// Text or bytes in `OrderedBytes`.
fn framed(
    encoding: Encoding,
    attributes: &Attributes<'_>,
    codec: &mut Codec,
) -> Result<Form, Diagnostic> {
    let frame = Frame::of(codec.kind == Kind::Text, encoding);
    if frame.is_closed(codec.descending) {
        attributes.forbid(
            &["width"],
            "values that no byte closes, and a zero byte closes this one",
        )?;
    }
    codec.width = codec.width.map(|width| frame.write(&vec![0; width]).len());
    Ok(Form::Framed(frame))
}

pub(super) fn is_json_string(attributes: &Attributes<'_>) -> Result<bool, Diagnostic> {
    Ok(attributes.choice("json", &[("string", true), ("number", false)])? == Some(true))
}

pub(super) fn kind(attributes: &Attributes<'_>) -> Result<Option<Kind>, Diagnostic> {
    attributes.choice("type", &Kind::ALL.map(|kind| (kind.as_str(), kind)))
}

pub(super) fn word<T: PartialEq>(choices: &[(&'static str, T)], chosen: &T) -> &'static str {
    let found = choices.iter().find(|(_, choice)| choice == chosen);
    found.map_or("", |(word, _)| word)
}

/// Cursors hold a hash of this, so an attribute that is absent must add nothing to it.
fn definition(
    field: &Field,
    encoding: Encoding,
    subtract_from: Option<i64>,
    charset: Option<&'static Charset>,
    attributes: &Attributes<'_>,
) -> Result<String, Diagnostic> {
    let codec = &field.codec;
    let nulls: Vec<_> = field.nulls.iter().map(|null| escape_bytes(null)).collect();
    let unit = unit(attributes)?;
    let format = attributes.text("format")?;
    let words = [
        Some(format!("{} {}", codec.kind, word(&ENCODINGS, &encoding))),
        codec.width.map(|width| format!("width={width}")),
        codec.pad.map(|pad| match pad {
            Pad::Left(byte) => format!("left={byte}"),
            Pad::Right(byte) => format!("right={byte}"),
        }),
        unit.map(|unit| match word(&UNITS, &unit) {
            "" => format!("unit={unit}ns"),
            named => format!("unit={named}"),
        }),
        subtract_from.map(|from| format!("subtract_from={from}")),
        codec.reverse_chars.then(|| "reverse_chars".into()),
        codec.descending.then(|| "descending".into()),
        (codec.strict && !field.is_strict_by_default).then(|| "strict".into()),
        field.holds_delimiter.then(|| "holds_delimiter".into()),
        charset.map(|charset| format!("charset={}", charset.name())),
        (!nulls.is_empty()).then(|| format!("null={nulls:?}")),
        field
            .pointer()
            .map(|pointer| format!("pointer={pointer:?}")),
        format.map(|format| format!("format={format}")),
        (field.default.as_ref()).map(|default| format!("default={:?}", default.to_string())),
    ];
    Ok(words.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// `None` is UTF-8.
fn charset(attributes: &Attributes<'_>) -> Result<Option<&'static Charset>, Diagnostic> {
    let Some(item) = attributes.get("charset") else {
        return Ok(None);
    };
    let name = item.text()?;
    let cause = match crate::charset::by_name(name) {
        Some(charset) if charset == encoding_rs::UTF_8 => return Ok(None),
        Some(charset) if charset.is_ascii_compatible() => return Ok(Some(charset)),
        Some(_) => "does not keep ASCII as it is, which a `charset` must; use the type bytes",
        None => "is not a charset; use a name such as gbk, big5, shift_jis, euc-kr or windows-1252",
    };
    Err(item.fault(format!("{} {cause}", quote(name))))
}

fn pad(attributes: &Attributes<'_>, codec: &Codec) -> Result<Option<Pad>, Diagnostic> {
    let Some(item) = attributes.get("pad") else {
        return Ok(None);
    };
    let sides = item.attributes(&["left", "right"])?;
    let (side, pad): (_, fn(u8) -> Pad) = match (sides.get("left"), sides.get("right")) {
        (Some(left), None) => (left, Pad::Left),
        (None, Some(right)) => (right, Pad::Right),
        _ => return Err(item.expected(r#"either { left = "0" } or { right = " " }"#)),
    };
    let [byte] = side.bytes()?[..] else {
        return Err(side.expected(r#"one byte, such as "0" or '\x00'"#));
    };
    if codec.width.is_none() {
        return Err(item.fault("`pad` needs a `width` to pad to; add one"));
    }
    // Digits are padded with zeros anyway, and stripping those would leave nothing of zero itself.
    let is_implied =
        pad(byte) == Pad::Left(b'0') && !matches!(codec.kind, Kind::Text | Kind::Bytes);
    Ok((!is_implied).then(|| pad(byte)))
}
