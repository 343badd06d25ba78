//! The attributes of a field that holds a value.

use encoding_rs::Encoding as Charset;
use jiff::tz::TimeZone;

use super::attributes::Attributes;
use super::{Diagnostic, cell};
use crate::layout::codec::{
    Codec, Encoding, Form, Frame, Meaning, NANOS_PER_DAY, Notation, Number, ORDERED_NULL, Pad,
    Pattern, Strftime,
};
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
pub(super) const MILLISECOND: i64 = 1_000_000;
pub(super) const UNITS: [(&str, i64); 5] = [
    ("d", NANOS_PER_DAY),
    ("s", 1_000_000_000),
    ("ms", MILLISECOND),
    ("us", 1_000),
    ("ns", 1),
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

/// The nanoseconds in one `unit`: a named one, or any fixed length of time.
pub(super) fn unit(attributes: &Attributes<'_>) -> Result<Option<i64>, Diagnostic> {
    let length = attributes.text("unit")?.and_then(|text| {
        let nanos = crate::parse_duration(&text.trim().to_lowercase())
            .ok()?
            .as_nanos();
        // A capital M may be meant as months, which have no fixed length.
        i64::try_from(nanos)
            .ok()
            .filter(|&nanos| nanos > 0 && !text.trim_end().ends_with('M'))
    });
    length.map_or_else(
        || attributes.choice("unit", &UNITS),
        |nanos| Ok(Some(nanos)),
    )
}

pub(super) fn is_json_string(attributes: &Attributes<'_>) -> Result<bool, Diagnostic> {
    Ok(attributes.choice("json", &[("string", true), ("number", false)])? == Some(true))
}

fn has_nanoseconds(codec: &Codec, attributes: &Attributes<'_>) -> Result<bool, Diagnostic> {
    const FINE_FRACTIONS: [&str; 7] = ["%7f", "%8f", "%9f", "%.7f", "%.8f", "%.9f", "%N"];
    let format = attributes.text("format")?.unwrap_or_default();
    let counts_them = matches!(&codec.form, Form::Number(number) if matches!(
        number.meaning, Meaning::Count(unit) if unit % 1000 != 0
    ));
    let spells_them = FINE_FRACTIONS.iter().any(|fine| format.contains(fine));
    Ok(codec.kind == Kind::Timestamp && (counts_them || spells_them))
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

fn subtract_from(attributes: &Attributes<'_>) -> Result<Option<i64>, Diagnostic> {
    let Some(item) = attributes.get("subtract_from") else {
        return Ok(None);
    };
    let is_max = item
        .text()
        .is_ok_and(|text| text.trim().eq_ignore_ascii_case("max"));
    let from = is_max.then_some(i64::MAX).or(item.integer());
    from.map(Some)
        .ok_or_else(|| item.expected(r#"a whole number of up to 64 bits, or "max""#))
}

/// The first of `widths` is the default.
fn binary_width(
    widths: &[usize],
    attributes: &Attributes<'_>,
    codec: &mut Codec,
) -> Result<usize, Diagnostic> {
    let width = *codec.width.get_or_insert(widths[0]);
    if !widths.contains(&width) {
        let widths: Vec<_> = widths.iter().rev().map(usize::to_string).collect();
        let allowed = match &widths[..] {
            [least, _, _, _, _, .., greatest] => format!("{least} to {greatest}"),
            few => few.join(" or "),
        };
        let message = format!(
            "this binary {} cannot have {width} bytes; use a `width` of {allowed}",
            codec.kind
        );
        return Err(attributes.fault_in("width", message));
    }
    Ok(width)
}

fn number(
    meaning: Meaning,
    subtract_from: Option<i64>,
    encoding: Encoding,
    attributes: &Attributes<'_>,
    codec: &mut Codec,
) -> Result<Form, Diagnostic> {
    let mut number = Number {
        meaning,
        subtract_from,
        notation: Notation::Digits(None),
    };
    let today = codec.kind.is_time().then(|| number.stored_today(codec));
    if encoding != Encoding::Text {
        let widths: &[usize] = match encoding {
            Encoding::Ordered => &[8, 4, 2, 1],
            _ => &[8, 7, 6, 5, 4, 3, 2, 1],
        };
        let width = binary_width(widths, attributes, codec)?;
        let largest = i64::MAX >> (64 - 8 * width);
        if subtract_from.is_some_and(|from| from > largest || from < !largest) {
            let message = format!(
                "`subtract_from` does not fit in {width} bytes; the largest number that does is {largest}"
            );
            return Err(attributes.fault_in("subtract_from", message));
        }
        let ordinal =
            today.map(|today| subtract_from.map_or(today, |from| i128::from(from) - today));
        if ordinal.is_some_and(|ordinal| ordinal > largest.into()) {
            let message = format!(
                "today's times do not fit in {width} bytes; check `width`, and the unit or format"
            );
            return Err(attributes.fault_in("width", message));
        }
        let flip_sign = encoding == Encoding::Phoenix;
        (number.notation, codec.width) = match encoding {
            Encoding::Ordered => (Notation::Ordered { width }, Some(1 + width)),
            _ => (Notation::Binary { width, flip_sign }, Some(width)),
        };
        return Ok(Form::Number(number));
    }

    if let Some(today) = today {
        if today < 0 {
            let message = "`subtract_from` is less than today's times, which would be stored as negative digits; check it, and the unit or format";
            return Err(attributes.fault_in("subtract_from", message));
        }
        let usual = match (&number.meaning, subtract_from) {
            (Meaning::Calendar(pattern), None) => pattern.digits(),
            _ => today.to_string().len(),
        };
        let width = *codec.width.get_or_insert(usual);
        if width < usual {
            let message = format!(
                "today's times are stored as {usual} digits, so `width` cannot be {width}; remove it (Java's %0{width}d pads, but never cuts)"
            );
            return Err(attributes.fault_in("width", message));
        }
    }
    number.notation = Notation::Digits(codec.width.filter(|_| codec.pad.is_none()));
    Ok(Form::Number(number))
}

fn time(
    subtract_from: Option<i64>,
    encoding: Encoding,
    attributes: &Attributes<'_>,
    codec: &mut Codec,
) -> Result<Form, Diagnostic> {
    let format = attributes.text("format")?;
    let is_timestamp = codec.kind == Kind::Timestamp;
    let unit = match (unit(attributes)?, format, encoding) {
        (Some(_), Some(_), _) => {
            return Err(attributes.fault("a time has a `unit` or a `format`, not both; remove one"));
        }
        (None, Some(format), _) => {
            return formatted(format, subtract_from, encoding, attributes, codec);
        }
        (None | Some(MILLISECOND), None, Encoding::Phoenix) => {
            let widths: &[usize] = if is_timestamp && subtract_from.is_none() {
                &[8, 12]
            } else {
                &[8]
            };
            let width = binary_width(widths, attributes, codec)?;
            // A cell is read at its own length, whichever is written.
            if width == 12 || (widths.len() > 1 && !codec.in_key) {
                let notation = Notation::PhoenixTime { width };
                return Ok(Form::Number(Number {
                    meaning: Meaning::Count(1),
                    subtract_from,
                    notation,
                }));
            }
            MILLISECOND
        }
        (Some(NANOS_PER_DAY), None, _) if is_timestamp => {
            return Err(attributes.fault_in(
                "unit",
                "a count of days has no time of day; use the type date",
            ));
        }
        (Some(NANOS_PER_DAY), None, _) => {
            return number(Meaning::Days, subtract_from, encoding, attributes, codec);
        }
        (Some(unit), None, _) => unit,
        (None, None, Encoding::Text) if subtract_from.is_none() && !is_timestamp => {
            return formatted("%Y-%m-%d", None, encoding, attributes, codec);
        }
        (None, None, Encoding::Text) if subtract_from.is_none() && !codec.in_key => {
            return Ok(Form::AnyTime);
        }
        (None, None, _) => {
            return Err(attributes.fault(
                r#"nothing says how the time is stored; add unit = "ms" (or d, s, us, ns), or a format such as "%Y%m%d""#,
            ));
        }
    };
    let meaning = Meaning::Count(unit);
    number(meaning, subtract_from, encoding, attributes, codec)
}

fn formatted(
    format: &str,
    subtract_from: Option<i64>,
    encoding: Encoding,
    attributes: &Attributes<'_>,
    codec: &mut Codec,
) -> Result<Form, Diagnostic> {
    const MAX_FORMAT_BYTES: usize = 200;
    let refuse = |cause: &str| {
        attributes.fault_in("format", format!("the format {} {cause}", quote(format)))
    };
    if format.len() > MAX_FORMAT_BYTES {
        return Err(refuse(&format!(
            "has over {MAX_FORMAT_BYTES} bytes; shorten it"
        )));
    }
    if !format.contains('%') {
        return Err(refuse(
            "is not a strftime pattern; Java's yyyyMMddHHmmssSSS is %Y%m%d%H%M%S%3f",
        ));
    }
    let (form, width, has_time_of_day) = match Pattern::compile(format) {
        Some(pattern) => {
            let (width, has_time_of_day) = (pattern.width(), pattern.has_time_of_day());
            let is_number = pattern.digits() == width;
            let meaning = Meaning::Calendar(pattern);
            if is_number && (codec.kind == Kind::Timestamp || !has_time_of_day) {
                return number(meaning, subtract_from, encoding, attributes, codec);
            }
            let number = Number {
                meaning,
                subtract_from: None,
                notation: Notation::Pattern,
            };
            (Form::Number(number), Some(width), has_time_of_day)
        }
        None => {
            let general = Strftime::compile(format).map_err(|cause| {
                refuse(&format!("cannot be read back ({cause}); it must spell a whole date, or else use the type text"))
            })?;
            let (width, has_time_of_day) = (general.width, general.has_time_of_day);
            (Form::Strftime(general), width, has_time_of_day)
        }
    };
    if has_time_of_day && codec.kind == Kind::Date {
        return Err(refuse("has a time of day; use the type timestamp"));
    }
    let is_binary =
        encoding == Encoding::Ordered || encoding == Encoding::Java && codec.width.is_some();
    if subtract_from.is_some() || is_binary {
        return Err(refuse(
            "is not a number, so it cannot be subtracted or binary; use one of digits alone, such as %Y%m%d",
        ));
    }
    match (width, codec.width) {
        (Some(width), Some(given)) if width != given => {
            return Err(refuse(&format!("always has {width} bytes; remove `width`")));
        }
        (Some(width), _) => (codec.width, codec.pad) = (Some(width), None),
        (None, _) => {}
    }
    Ok(form)
}
