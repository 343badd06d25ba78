//! Typed numbers: a point or a comma before the fraction, and perhaps thousands in groups.

use std::borrow::Cow;

use crate::value::{Decimal, quote};

/// Marks that only ever separate thousands.
const SPACERS: [char; 7] = [' ', '\u{A0}', '\u{202F}', '\u{2009}', '\'', '\u{2019}', '_'];

pub(in crate::layout) fn parse_int(text: &str) -> Result<i64, String> {
    if let Ok(int) = text.parse() {
        return Ok(int);
    }
    let quoted = quote(text);
    let not_whole = || format!("{quoted} is not a whole number");
    let plain = plain_number(text, true)?;
    let decimal = Decimal::parse(&plain).map_err(|_| not_whole())?;
    if plain.contains(['e', 'E']) {
        return Err(format!(
            "{quoted} has an exponent, so a spreadsheet may have dropped digits; write all the digits"
        ));
    }
    let (_, whole, fraction) = decimal.parts();
    if fraction.len() == 3 && whole.len() <= 3 && whole != "0" {
        return Err(format!(
            "{quoted} could be {whole}{fraction} or a number with a fraction; write its digits alone"
        ));
    }
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err(not_whole());
    }
    let signed = decimal.as_str().split('.').next().unwrap_or_default();
    signed
        .parse()
        .map_err(|_| format!("{quoted} does not fit in 64 bits; use the type decimal or text"))
}

pub(in crate::layout) fn parse_decimal(text: &str) -> Result<Decimal<'static>, String> {
    let decimal: crate::Result<_> = plain_number(text, false)?.parse();
    decimal.map_err(|error| error.message().to_owned())
}

pub(in crate::layout) fn parse_float(text: &str) -> Result<f64, String> {
    match plain_number(text, false)?.parse::<f64>() {
        Ok(float) if float.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => {
            Err(format!("{} is too large for a float", quote(text)))
        }
        Ok(float) => Ok(float),
        Err(_) => Err(format!("{} is not a number", quote(text))),
    }
}

/// Drops thousands marks and turns a decimal comma into a point. A lone point is a decimal point.
/// Text that is no number comes back as it is.
fn plain_number(text: &str, is_whole: bool) -> Result<Cow<'_, str>, String> {
    let count = |mark: char| text.matches(mark).count();
    let (commas, points) = (count(','), count('.'));
    if commas == 0 && points <= 1 && !text.contains(SPACERS) && !text.starts_with('\u{2212}') {
        return Ok(text.into());
    }
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let sign = if text.starts_with(['-', '\u{2212}']) {
        "-"
    } else {
        ""
    };

    let (mut whole, mut fraction) = (unsigned, None);
    if let Some(last) = unsigned.rfind([',', '.']) {
        let (before, after) = (&unsigned[..last], &unsigned[last + 1..]);
        let is_comma = unsigned[last..].starts_with(',');
        let is_repeated = (if is_comma { commas } else { points }) > 1;
        let may_group = is_comma && is_first_group(before) && is_digits(after, 3..=3);
        if may_group && !is_whole {
            return Err(format!(
                "{} could be {sign}{before}{after} or {sign}{before}.{after}; write one of those",
                quote(text)
            ));
        }
        if !is_repeated && !may_group {
            (whole, fraction) = (before, Some(after));
        }
    }

    let mark = whole
        .chars()
        .find(|c| matches!(c, ',' | '.') || SPACERS.contains(c));
    let groups: Vec<_> = whole.split(|c| Some(c) == mark).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // In India the groups before the last have two digits.
        let is_regular = |size| middle.iter().all(|group| is_digits(group, size..=size));
        if !(is_first_group(first) && is_digits(last, 3..=3) && (is_regular(3) || is_regular(2))) {
            return Ok(text.into());
        }
    }
    let point = if fraction.is_some() { "." } else { "" };
    let plain = format!(
        "{sign}{}{point}{}",
        groups.concat(),
        fraction.unwrap_or_default()
    );
    Ok(if plain.parse::<f64>().is_ok() {
        plain.into()
    } else {
        text.into()
    })
}

fn is_first_group(text: &str) -> bool {
    is_digits(text, 1..=3) && !text.starts_with('0')
}

fn is_digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
