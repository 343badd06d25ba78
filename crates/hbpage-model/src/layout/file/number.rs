//! The attributes that say how a number or a time is stored.

use super::Diagnostic;
use super::attributes::Attributes;
use crate::layout::codec::{
    Codec, Encoding, Form, Meaning, NANOS_PER_DAY, Notation, Number, Pattern, Strftime,
};
use crate::value::{Kind, quote};

pub(super) const MILLISECOND: i64 = 1_000_000;
pub(super) const UNITS: [(&str, i64); 5] = [
    ("d", NANOS_PER_DAY),
    ("s", 1_000_000_000),
    ("ms", MILLISECOND),
    ("us", 1_000),
    ("ns", 1),
];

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

pub(super) fn has_nanoseconds(
    codec: &Codec,
    attributes: &Attributes<'_>,
) -> Result<bool, Diagnostic> {
    const FINE_FRACTIONS: [&str; 7] = ["%7f", "%8f", "%9f", "%.7f", "%.8f", "%.9f", "%N"];
    let format = attributes.text("format")?.unwrap_or_default();
    let counts_them = matches!(&codec.form, Form::Number(number) if matches!(
        number.meaning, Meaning::Count(unit) if unit % 1000 != 0
    ));
    let spells_them = FINE_FRACTIONS.iter().any(|fine| format.contains(fine));
    Ok(codec.kind == Kind::Timestamp && (counts_them || spells_them))
}

pub(super) fn subtract_from(attributes: &Attributes<'_>) -> Result<Option<i64>, Diagnostic> {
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
pub(super) fn binary_width(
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

pub(super) fn number(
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

pub(super) fn time(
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
