//! Dividing the same stretch of many keys into literals and fields.

use std::collections::HashSet;
use std::iter::zip;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::sketch::{Guess, KeyGuess, Width};
use super::time::Times;
use super::{JAVASCRIPT_DIGITS, is_text, run_of};

/// Seldom part of an id, so they divide fields wherever they stand.
const STRONG_DELIMITERS: &[u8] = b"|$#~!^&;,";
/// Common within ids, so they divide fields only at the edge of a time or for want of others.
const WEAK_DELIMITERS: &[u8] = b":_/-+";
const CONTROL_DELIMITERS: &[u8] = b"\x00\x01\x02\t\x1E\x1F\xFF";
/// Deeper than this, the rest of a key is one field.
const MAX_DEPTH: usize = 12;
pub(super) const REVERSED: &str = ", reverse_chars = true";

pub(super) fn is_delimiter(byte: u8) -> bool {
    byte.is_ascii_punctuation() || byte == b' ' || CONTROL_DELIMITERS.contains(&byte)
}

fn is_lower_hex(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

/// The same stretch of each sampled key.
type Stretch<'a> = [&'a [u8]];

#[derive(Clone, Copy)]
pub(super) struct Segmenter<'t> {
    times: &'t Times,
    /// Whether the stretch runs to the end of the key.
    is_tail: bool,
    depth: usize,
}

/// What all of the values give, if they agree.
pub(super) fn common<T: PartialEq>(
    values: &Stretch<'_>,
    of: impl Fn(&[u8]) -> Option<T>,
) -> Option<T> {
    let first = of(values.first()?)?;
    let agrees = |value: &&[u8]| of(value).as_ref() == Some(&first);
    values.iter().all(agrees).then_some(first)
}

pub(super) fn common_length(values: &Stretch<'_>) -> Option<usize> {
    common(values, |value| Some(value.len()))
}

pub(super) fn cut<'a>(
    values: &Stretch<'a>,
    at: impl Fn(&[u8]) -> usize,
) -> (Vec<&'a [u8]>, Vec<&'a [u8]>) {
    values
        .iter()
        .map(|value| value.split_at(at(value).min(value.len())))
        .unzip()
}

/// How many bytes at the start are printable text.
fn text_run(bytes: &[u8]) -> usize {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    valid.find(char::is_control).unwrap_or(valid.len())
}

/// Where the text has a date or a time of day as people write them, such as `3/10/14 2:05`.
fn written_time(text: &[u8]) -> Option<Range<usize>> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let clock = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?(?: ?[AP]M)?";
        let date = r"(?:(?:\d\d){1,2}|\d)[/-][0-3]?\d[/-](?:(?:\d\d){1,2}|\d)";
        let pattern = format!(r"(?-u)(?:^|[^0-9A-Za-z])({date}(?:[ T]{clock})?|{clock})(?:$|\D)");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    Some(PATTERN.captures(text)?.get(1)?.range())
}

/// If every value has a written time, its punctuation is blotted out, so that it divides no fields.
fn with_times_masked(values: &Stretch<'_>) -> Vec<Vec<u8>> {
    let mut masked: Vec<_> = values.iter().map(|value| value.to_vec()).collect();
    let times: Option<Vec<_>> = values.iter().map(|value| written_time(value)).collect();
    for (value, time) in masked.iter_mut().zip(times.unwrap_or_default()) {
        value[time].fill(b'0');
    }
    masked
}

fn field(guess: Guess) -> Vec<KeyGuess> {
    vec![KeyGuess::Field(guess)]
}

fn literal(byte: u8) -> Vec<KeyGuess> {
    vec![KeyGuess::Literal(vec![byte])]
}

/// The stretch as one field, which cannot be wrong.
pub(super) fn undivided(values: &Stretch<'_>) -> Vec<KeyGuess> {
    let kind = if values.iter().all(|value| is_text(value)) {
        "text"
    } else {
        "bytes"
    };
    match common_length(values) {
        Some(0) => Vec::new(),
        length => field(Guess::new(
            format!(r#"type = "{kind}""#),
            length.map_or(Width::Varies, Width::Seen),
        )),
    }
}

impl<'t> Segmenter<'t> {
    pub fn new(times: &'t Times, is_tail: bool) -> Self {
        Self {
            times,
            is_tail,
            depth: 0,
        }
    }

    fn inner(self, is_last: bool) -> Self {
        Self {
            is_tail: self.is_tail && is_last,
            depth: self.depth + 1,
            ..self
        }
    }

    pub fn divide(self, values: &Stretch<'_>) -> Vec<KeyGuess> {
        if self.depth > MAX_DEPTH || common_length(values) == Some(0) {
            undivided(values)
        } else if values.iter().all(|value| text_run(value) == value.len()) {
            self.delimited(values, true)
        } else {
            (self.after_separator(values))
                .or_else(|| self.text_then_binary(values))
                .or_else(|| self.inverted_text(values))
                .or_else(|| self.number(values))
                .unwrap_or_else(|| undivided(values))
        }
    }

    /// `is_outermost` text borders on a time, a prefix or an end of the key.
    fn delimited<'a>(self, values: &Stretch<'a>, is_outermost: bool) -> Vec<KeyGuess> {
        let is_marks = |value: &[u8]| value.iter().all(u8::is_ascii_punctuation);
        let marks = |value: &[u8]| is_marks(value).then(|| value.to_vec());
        if let Some(marks) =
            common(values, marks).filter(|marks| self.depth > 0 && !marks.is_empty())
        {
            return vec![KeyGuess::Literal(marks)];
        }
        let edge = |byte: Option<&u8>| {
            byte.copied()
                .filter(|byte| is_outermost && byte.is_ascii_punctuation())
        };
        let last = common(values, |value| edge(value.last())).filter(|_| !self.is_tail);
        let first = common(values, |value| edge(value.first()));
        let has_no_edge = is_outermost && first.is_none() && last.is_none();
        let takes_weak = has_no_edge && self.is_tail;
        let weak = if takes_weak { WEAK_DELIMITERS } else { &[] };

        let masked = with_times_masked(values);
        let masks: Vec<_> = masked.iter().map(Vec::as_slice).collect();
        let edges = last.iter().chain(&first);
        for &delimiter in edges.chain(STRONG_DELIMITERS).chain(weak) {
            let count = |value: &[u8]| value.iter().filter(|&&byte| byte == delimiter).count();
            let fewest = masks.iter().map(|value| count(value)).min().unwrap_or(0);
            let is_regular = common(&masks, |mask| Some(count(mask))).is_some();
            if !is_regular && last == Some(delimiter) {
                let (head, _) = cut(values, |value| value.len() - 1);
                let mut pieces = self.inner(false).delimited(&head, true);
                if let Some(KeyGuess::Field(guess)) = pieces.last_mut() {
                    guess.hold_delimiter();
                }
                return [pieces, literal(delimiter)].concat();
            }
            if !(1..=MAX_DEPTH).contains(&fewest) || !(is_regular || first == Some(delimiter)) {
                continue;
            }
            let mut rests = Vec::from_iter(zip(values.to_vec(), masks));
            let mut pieces = Vec::new();
            for place in 0..=fewest {
                let next_part = |(value, mask): &mut (&'a [u8], &[u8])| {
                    let end = mask
                        .iter()
                        .position(|&byte| byte == delimiter && place < fewest);
                    let part = &value[..end.unwrap_or(value.len())];
                    let next = value.len().min(part.len() + 1);
                    (*value, *mask) = (&value[next..], &mask[next..]);
                    part
                };
                let parts: Vec<_> = rests.iter_mut().map(next_part).collect();
                let borders = place == 0 && first.is_some_and(|first| first != delimiter);
                pieces.extend(self.inner(place == fewest).delimited(&parts, borders));
                if place < fewest {
                    pieces.extend(literal(delimiter));
                }
            }
            if let [
                ..,
                KeyGuess::Field(_),
                KeyGuess::Literal(_),
                KeyGuess::Field(last),
            ] = &mut pieces[..]
                && !is_regular
            {
                *last = last.clone().unsure(
                    "some values hold the delimiter. If it belongs to the field before, give that one holds_delimiter = true, and otherwise never_holds_delimiter = true.",
                );
            }
            return pieces;
        }
        self.text_field(values)
            .map_or_else(|| undivided(values), field)
    }

    /// Text that is more than plain text.
    fn text_field(self, values: &Stretch<'_>) -> Option<Guess> {
        if let Some(form) = self.times.whole(values, 9) {
            return Some(form.guess());
        }
        let is_time = |value: &&[u8]| written_time(value) == Some(0..value.len());
        if values.iter().all(is_time) {
            let width = common_length(values).map_or(Width::Varies, Width::Seen);
            return Some(Guess::new(r#"type = "text""#, width).unsure(
                r#"this looks like a time. To compare it as one, give it its type and a format such as "%-m/%-d/%y %-H:%M"."#,
            ));
        }
        let width = common_length(values).filter(|&width| width > 0)?;
        let all =
            |is_wanted: fn(&u8) -> bool| values.iter().all(|value| value.iter().all(is_wanted));
        let variety = |at: usize| HashSet::<u8>::from_iter(values.iter().map(|it| it[at])).len();
        let text = |more: &str| Guess::new(format!(r#"type = "text"{more}"#), Width::Seen(width));
        if all(u8::is_ascii_digit) {
            // Ids vary most in their last digits.
            if width >= 6 && variety(0) >= 4 && variety(width - 1) <= 2 {
                let doubt = "it varies most at its start, as a number spelled backwards does.";
                return Some(text(REVERSED).unsure(doubt));
            }
            let fits = values
                .iter()
                .all(|value| str::from_utf8(value).is_ok_and(|text| text.parse::<i64>().is_ok()));
            let is_padded = width > 1 && values.iter().any(|value| value[0] == b'0');
            let mut guess = Guess::new(format!(r#"type = "int", width = {width}"#), Width::Fixed);
            if width > JAVASCRIPT_DIGITS {
                guess.attributes += r#", json = "string""#;
            }
            return (fits && is_padded).then_some(guess);
        }
        if width >= 4 && variety(0) >= 4 && all(is_lower_hex) {
            let doubt = "this looks like a hash, but of nothing that the row holds.";
            return Some(text("").unsure(doubt));
        }
        let is_padded = values.iter().any(|value| value.ends_with(b" "));
        is_padded.then(|| padded(width, r#"" ""#))
    }

    fn after_separator(self, values: &Stretch<'_>) -> Option<Vec<KeyGuess>> {
        let separator =
            common(values, |value| value.first().copied()).filter(|byte| is_delimiter(*byte))?;
        let (_, rest) = cut(values, |_| 1);
        let is_apart = separator.is_ascii_punctuation()
            || rest.iter().all(|rest| text_run(rest) >= rest.len().min(2));
        is_apart.then(|| [literal(separator), self.inner(true).divide(&rest)].concat())
    }

    fn text_then_binary(self, values: &Stretch<'_>) -> Option<Vec<KeyGuess>> {
        let runs = || values.iter().map(|value| text_run(value));
        let (shortest, longest, length) = (runs().min()?, runs().max()?, common_length(values));
        if shortest < if length.is_some() { 2 } else { 1 } {
            return None;
        }
        let (_, rest) = cut(values, text_run);
        let then = |text: Vec<KeyGuess>, rest: &Stretch<'_>| {
            Some([text, self.inner(true).divide(rest)].concat())
        };

        let zeros = |bytes: &[u8]| run_of(bytes, |byte| *byte == 0);
        let padded_to = |value: &[u8]| text_run(value) + zeros(&value[text_run(value)..]);
        let zeros_end = values.iter().map(|value| padded_to(value)).min()?;
        if let Some(length) = length
            && zeros_end >= longest
            && (shortest < longest || (zeros_end == length && length > longest + 1))
        {
            // A number that follows may begin with zeros of its own.
            let width = length.checked_sub((length - zeros_end).next_multiple_of(4));
            let width = width.filter(|&width| width >= longest).unwrap_or(zeros_end);
            return then(field(padded(width, r"'\x00'")), &cut(values, |_| width).1);
        }

        let is_number = matches!(common_length(&rest), Some(4 | 8));
        let separator = common(&rest, |rest| rest.first().copied())
            .filter(|byte| CONTROL_DELIMITERS.contains(byte));
        if let Some(separator) = separator.filter(|_| !is_number) {
            let text = self.inner(false).delimited(&cut(values, text_run).0, true);
            return then([text, literal(separator)].concat(), &cut(&rest, |_| 1).1);
        }
        // Binary bytes may happen to be printable, so the longest binary tail is everyone's.
        let tail = rest.iter().map(|rest| rest.len()).max()?;
        if values.iter().any(|value| value.len() <= tail) {
            return None;
        }
        let (text, rest) = cut(values, |value| value.len() - tail);
        then(self.inner(false).divide(&text), &rest)
    }

    /// Phoenix's descending VARCHAR.
    fn inverted_text(self, values: &Stretch<'_>) -> Option<Vec<KeyGuess>> {
        let end = |value: &[u8]| {
            let end = value.iter().position(|&byte| byte == 0xFF)?;
            let plain: Vec<_> = value[..end].iter().map(|byte| !byte).collect();
            (end >= 2 && is_text(&plain)).then_some(end)
        };
        if values.iter().any(|value| end(value).is_none()) {
            return None;
        }
        let (_, rest) = cut(values, |value| end(value).map_or(0, |end| end + 1));
        let guess = Guess::new(
            r#"type = "text", encoding = "phoenix", descending = true"#,
            Width::Varies,
        );
        Some([field(guess), literal(0xFF), self.inner(true).divide(&rest)].concat())
    }

    /// Most stored numbers are small for their width, so their first byte tells where they begin.
    fn number(self, values: &Stretch<'_>) -> Option<Vec<KeyGuess>> {
        let all = |holds: &dyn Fn(&[u8]) -> bool| values.iter().all(|value| holds(value));
        let has_at = |at: usize, bytes: [u8; 2]| {
            all(&|it| it.get(at).is_some_and(|byte| bytes.contains(byte)))
        };
        let (is_java, is_phoenix) = (|at| has_at(at, [0, 0xFF]), |at| has_at(at, [0x80, 0x7F]));
        let is_text_at =
            |at: usize| all(&|it| it.get(at..).is_some_and(|rest| text_run(rest) >= 2));
        let is_high_half =
            |value: &&[u8]| matches!(value.get(1..4), Some([0, 0, 0] | [0xFF, 0xFF, 0xFF]));
        let is_one_long = values.iter().all(is_high_half)
            || common(values, |value| value.first_chunk::<4>().copied()).is_some();
        let is_two_ints = match is_phoenix(0) {
            true => is_phoenix(4),
            false => is_java(0) && is_java(4) && !is_one_long,
        };
        let begins_number = is_java(0) || is_phoenix(0);
        let shortest = values.iter().map(|value| value.len()).min()?;
        let width = match common_length(values) {
            Some(length @ (1 | 2 | 4)) => length,
            _ if shortest >= 8 && self.times.whole(&cut(values, |_| 8).0, 9).is_some() => 8,
            _ if begins_number && (is_two_ints || is_text_at(4)) => 4,
            Some(8) => 8,
            _ if begins_number && shortest >= 8 => 8,
            _ if begins_number && shortest >= 4 => 4,
            _ => return None,
        };
        let (own, rest) = cut(values, |_| width);
        let guess = match self.times.whole(&own, 9) {
            Some(form) => form.guess(),
            None if !begins_number => bytes_or_number(width),
            None => integer(&own, is_phoenix(0))
                .unsure("nothing in a binary key says where a number ends, or that it is one."),
        };
        Some([field(guess), self.inner(true).divide(&rest)].concat())
    }
}

fn padded(width: usize, pad: &str) -> Guess {
    let attributes = format!(r#"type = "text", width = {width}, pad = {{ right = {pad} }}"#);
    Guess::new(attributes, Width::Fixed)
}

/// Bytes of a length that a number has too. Shown as bytes they cannot be wrong.
pub(super) fn bytes_or_number(width: usize) -> Guess {
    Guess::new(r#"type = "bytes""#, Width::Seen(width)).unsure(&format!(
        r#"nothing says what these bytes are. If they are a number, try type = "int", encoding = "java", width = {width}."#
    ))
}

/// A binary int. The values have one length.
pub(super) fn integer(values: &Stretch<'_>, is_phoenix: bool) -> Guess {
    let encoding = if is_phoenix { "phoenix" } else { "java" };
    let mut attributes = format!(r#"type = "int", encoding = "{encoding}""#);
    let is_huge = |value: &&[u8]| {
        let flip = if is_phoenix { i64::MIN } else { 0 };
        <[u8; 8]>::try_from(*value)
            .is_ok_and(|bytes| super::rounds_in_javascript(i64::from_be_bytes(bytes) ^ flip))
    };
    match values.first().map(|value| value.len()) {
        Some(width @ ..8) => attributes += &format!(", width = {width}"),
        _ if values.iter().any(is_huge) => attributes += r#", json = "string""#,
        _ => {}
    }
    Guess::new(attributes, Width::Fixed)
}
