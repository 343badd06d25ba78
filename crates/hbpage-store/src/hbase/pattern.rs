//! Byte tests as regexes that HBase can run.
//!
//! They are matched against bytes read as ISO-8859-1, with DOTALL. Every repetition is possessive
//! or atomic, so nothing backtracks, and every byte but a letter or digit is escaped, so a user's
//! value stays a value.

use std::fmt::Write;

use hbpage_model::raw::{BytesTest, KeyRange, KeyTest, Logic, Shape, Step};

const UTF8: &str = concat!(
    r"(?=(?:[\x00-\x7F]++|[\xC2-\xDF][\x80-\xBF]|\xE0[\xA0-\xBF][\x80-\xBF]|\xED[\x80-\x9F][\x80-\xBF]",
    r"|[\xE1-\xEC\xEE\xEF][\x80-\xBF]{2}|\xF0[\x90-\xBF][\x80-\xBF]{2}|[\xF1-\xF3][\x80-\xBF]{3}",
    r"|\xF4[\x80-\x8F][\x80-\xBF]{2})*+\z)"
);

/// What a MOB family holds in place of a large value: its length, then the name of its file, which
/// starts with an MD5 in hex. A value that merely looks so is sent too, and tested on the client.
const MOB_REFERENCE: &str = r".{4}+[0-9a-f]{32}+";

pub(super) fn key_regex(logic: &Logic<KeyTest>) -> String {
    let leaf = |test: &KeyTest| {
        let path: String = test.path.iter().map(step).collect();
        format!("(?={path}{})", bytes_test(&test.rest))
    };
    let regex = joined(logic).fold(&leaf, &|parts| parts.concat(), &either);
    format!(r"\A{regex}")
}

/// Joins a field's two bounds into one range, so that their common prefix is matched only once.
fn joined(logic: &Logic<KeyTest>) -> Logic<KeyTest> {
    let mut parts = logic.conjuncts().to_vec();
    parts.dedup_by(|next, kept| match (next, kept) {
        (Logic::Leaf(next), Logic::Leaf(kept))
            if next.path == kept.path && next.rest.shape == kept.rest.shape =>
        {
            kept.rest.ranges = kept.rest.ranges.intersect(&next.rest.ranges);
            true
        }
        _ => false,
    });
    Logic::all(parts)
}

pub(super) fn value_regex(tests: &[BytesTest], passes_references: bool) -> String {
    let reference = passes_references.then(|| MOB_REFERENCE.to_owned());
    let choices = tests.iter().map(bytes_test).chain(reference);
    format!(r"\A{}", either(choices.collect()))
}

fn either(choices: Vec<String>) -> String {
    if choices.is_empty() {
        "(?!)".to_owned()
    } else {
        format!("(?>{})", choices.join("|"))
    }
}

fn step(step: &Step) -> String {
    match step {
        Step::Literal(bytes) => literal(bytes),
        Step::Skip(width) => format!(".{{{width}}}+"),
        Step::Past(delimiter) if delimiter.len() == 1 => format!("[^{0}]*+{0}", literal(delimiter)),
        Step::Past(delimiter) => format!("(?>.*?{})", literal(delimiter)),
        Step::LeaveLast(width) => format!(r"(?>.*?(?=.{{{width}}}+\z))"),
    }
}

fn bytes_test(test: &BytesTest) -> String {
    let shape = match &test.shape {
        Shape::Any => String::new(),
        Shape::Length(length) => format!(r"(?=.{{{length}}}+\z)"),
        Shape::Utf8 => UTF8.to_owned(),
        Shape::Contains(piece) => format!("(?=.*?{})", literal(piece)),
        Shape::Unlike(pattern) => format!("(?!{})", pattern.0.as_str()),
    };
    shape + &either(test.ranges.ranges().iter().map(range).collect())
}

fn range(range: &KeyRange) -> String {
    if let Some(point) = range.as_point() {
        return literal(point) + r"\z";
    }
    if *range == KeyRange::prefix(&range.start) {
        return literal(&range.start);
    }
    let Some(end) = &range.end else {
        return at_least(&range.start);
    };
    let pairs = range.start.iter().zip(end);
    let shared = pairs.take_while(|(a, b)| a == b).count();
    format!(
        "{}(?!{}){}",
        literal(&end[..shared]),
        at_least(&end[shared..]),
        at_least(&range.start[shared..])
    )
}

/// Matches at the start of any byte string that is not less than `bound`.
///
/// Java is slow to enter a group and quick to match a literal, so a long bound is halved.
fn at_least(bound: &[u8]) -> String {
    match bound {
        [] => String::new(),
        [byte] => format!(r"[\x{byte:02X}-\xFF]"),
        _ => {
            let (head, tail) = bound.split_at(bound.len() / 2);
            let (same, other) = (literal(head), at_least(head));
            format!("(?>{same}{}|(?!{same}){other})", at_least(tail))
        }
    }
}

fn literal(bytes: &[u8]) -> String {
    let mut regex = String::new();
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() {
            regex.push(char::from(byte));
        } else {
            let _ = write!(regex, r"\x{byte:02X}");
        }
    }
    regex
}
