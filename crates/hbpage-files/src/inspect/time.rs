//! Finding a time in sampled bytes.

use std::collections::HashSet;
use std::ops::Range;

use hbpage_model::layout::{Extent, KeyPart};
use hbpage_model::{Field, Kind, Layout, Value};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::sketch::{Guess, Width};
use super::{is_text, most, spread};

/// How unlikely other data is to pass for each form, roughly in bits, and its attributes.
#[rustfmt::skip]
const FORMS: &[(u8, &str)] = &[
    (9, r#"unit = "ms""#),
    (2, r#"unit = "s""#),
    (4, r#"unit = "us""#),
    (4, r#"unit = "ns""#),
    (24, r#"unit = "ms", subtract_from = "max""#),
    (24, r#"unit = "s", subtract_from = "max""#),
    (13, r#"unit = "us", subtract_from = "max""#),
    (4, r#"unit = "ns", subtract_from = "max""#),
    (9, r#"unit = "ms", subtract_from = 9_999_999_999_999"#),
    (2, r#"unit = "s", subtract_from = 9_999_999_999"#),
    (1, r#"unit = "s", subtract_from = 2_147_483_647"#),
    (12, r#"format = "%Y%m%d""#),
    (12, r#"format = "%Y%m%d", subtract_from = 99_999_999"#),
    (11, r#"format = "%Y%m%d", subtract_from = 100_000_000"#),
    (15, r#"format = "%Y%m%d", subtract_from = 1_000_000_000"#),
    (14, r#"format = "%Y%m%d", subtract_from = 999_999_999"#),
    (24, r#"format = "%Y%m%d", subtract_from = "max""#),
    (14, r#"format = "%Y%m%d%H""#),
    (15, r#"format = "%Y%m%d%H%M""#),
    (17, r#"format = "%Y%m%d%H%M%S""#),
    (17, r#"format = "%Y%m%d%H%M%S%3f""#),
    (17, r#"format = "%Y%m%d%H%M%S", subtract_from = 99_999_999_999_999"#),
    (24, r#"format = "%Y%m%d%H%M%S", subtract_from = "max""#),
    (24, r#"format = "%Y-%m-%d""#),
    (24, r#"format = "%Y/%m/%d""#),
    (25, r#"format = "%Y-%m-%d %H:%M""#),
    (26, r#"format = "%Y-%m-%d %H:%M:%S""#),
    (27, r#"format = "%Y-%m-%d %H:%M:%S%.3f""#),
    (26, r#"format = "%Y/%m/%d %H:%M:%S""#),
    (26, r#"format = "%Y-%m-%dT%H:%M:%S""#),
    (27, r#"format = "%Y-%m-%dT%H:%M:%SZ""#),
    (27, r#"format = "%Y-%m-%dT%H:%M:%S%.3f""#),
    (28, r#"format = "%Y-%m-%dT%H:%M:%S%.3fZ""#),
    (29, r#"format = "%Y-%m-%dT%H:%M:%S%.6fZ""#),
    (29, r#"format = "%Y-%m-%dT%H:%M:%S%.9fZ""#),
    (26, r#"format = "%Y%m%dT%H%M%SZ""#),
    (28, r#"format = "%Y-%m-%dT%H:%M:%S%:z""#),
    (28, r#"format = "%Y-%m-%dT%H:%M:%S%z""#),
    (29, r#"format = "%Y-%m-%dT%H:%M:%S%.3f%:z""#),
    (29, r#"format = "%Y-%m-%dT%H:%M:%S%.3f%z""#),
    (24, r#"unit = "ms", encoding = "java""#),
    (22, r#"unit = "s", encoding = "java""#),
    (14, r#"unit = "us", encoding = "java""#),
    (4, r#"unit = "ns", encoding = "java""#),
    (3, r#"unit = "s", encoding = "java", width = 4"#),
    (24, r#"unit = "ms", encoding = "java", subtract_from = "max""#),
    (22, r#"unit = "s", encoding = "java", subtract_from = "max""#),
    (3, r#"unit = "s", encoding = "java", width = 4, subtract_from = 2_147_483_647"#),
    (12, r#"format = "%Y%m%d", encoding = "java", width = 4"#),
    (24, r#"encoding = "phoenix""#),
    (40, r#"unit = "ms", encoding = "ordered""#),
    (40, r#"unit = "ms", encoding = "ordered", descending = true"#),
    (38, r#"unit = "s", encoding = "ordered""#),
    (38, r#"unit = "s", encoding = "ordered", descending = true"#),
];

/// Outside Phoenix, these are likelier to be Java's subtraction, or a time and then an int.
const PHOENIX_FORMS: &[(u8, &str)] = &[
    (25, r#"encoding = "phoenix", descending = true"#),
    (32, r#"encoding = "phoenix", width = 12"#),
    (32, r#"encoding = "phoenix", width = 12, descending = true"#),
];

/// The evidence from each end of a time that is also the end of a run of digits, or of the key.
const CLEAN_END: u8 = 6;
/// Less than this, and a phone number would pass for seconds.
const ENOUGH: u8 = 9;
const CONVINCING: u8 = 20;

pub(super) struct Form {
    evidence: u8,
    attributes: String,
    field: Field,
    width: usize,
    is_binary: bool,
}

/// The ways to store a time, and the years in which one is believed.
pub(super) struct Times {
    forms: Vec<Form>,
    believable: Range<Timestamp>,
}

/// Where a time lies in each of the keys.
pub(super) struct Anchor<'t> {
    pub form: &'t Form,
    pub places: Vec<Option<Range<usize>>>,
    evidence: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Locator {
    FromStart(usize),
    FromEnd(usize),
    /// After a delimiter, having passed so many others of its kind.
    After(u8, usize),
}

impl Locator {
    /// Every way to find a place in keys like this one.
    pub fn all_in(key: &[u8]) -> Vec<Self> {
        const FARTHEST: usize = 128;
        let offsets = 0..key.len().min(FARTHEST);
        let mut locators: Vec<_> = offsets
            .flat_map(|offset| [Self::FromStart(offset), Self::FromEnd(offset)])
            .collect();
        for delimiter in (0..=u8::MAX).filter(|byte| super::segment::is_delimiter(*byte)) {
            let count = key.iter().filter(|&&byte| byte == delimiter).count();
            locators.extend((0..count.min(16)).map(|passed| Self::After(delimiter, passed)));
        }
        locators
    }

    pub fn place(self, key: &[u8], width: usize) -> Option<Range<usize>> {
        let start = match self {
            Self::FromStart(start) => start,
            Self::FromEnd(after) => key.len().checked_sub(after + width)?,
            // The first byte may be a salt that happens to equal the delimiter.
            Self::After(delimiter, passed) => {
                let mut places = (1..key.len()).filter(|&at| key[at] == delimiter);
                places.nth(passed)? + 1
            }
        };
        (start + width <= key.len()).then_some(start..start + width)
    }
}

impl Form {
    fn new(evidence: u8, attributes: &str) -> Option<Self> {
        let is_date = attributes.contains("format") && !attributes.contains("%H");
        let kind = if is_date { Kind::Date } else { Kind::Timestamp };
        let attributes = format!(r#"type = "{kind}", {attributes}"#);
        let text = format!("table = 't'\nkey = '{{t}}'\nfields.t = {{ {attributes} }}");
        let layout = Layout::parse(&text).ok()?;
        let [
            KeyPart::Field {
                extent: Extent::Fixed(width),
                ..
            },
        ] = *layout.key_parts()
        else {
            return None;
        };
        let (field, is_binary) = (layout.fields()[0].clone(), attributes.contains("encoding"));
        Some(Self {
            evidence,
            attributes,
            field,
            width,
            is_binary,
        })
    }

    pub fn read(&self, bytes: &[u8]) -> Option<Timestamp> {
        instant(&self.field.read(bytes).ok()?)
    }

    /// Whether the bytes are a reading of some clock, whose zone they do not give.
    pub fn needs_zone(&self) -> bool {
        self.attributes.contains("format") && !self.attributes.contains(['Z', 'z'])
    }

    /// Whether the format ends in a `Z` that is only a literal, and so is right only in UTC.
    pub fn needs_utc(&self) -> bool {
        self.attributes.contains('Z')
    }

    pub fn guess(&self) -> Guess {
        let name = if self.field.kind() == Kind::Date {
            "day"
        } else {
            "at"
        };
        Guess::new(&self.attributes, Width::Fixed).named(name)
    }
}

impl Anchor<'_> {
    pub fn is_convincing(&self) -> bool {
        self.evidence >= CONVINCING
    }

    pub fn is_ordered_bytes(&self) -> bool {
        self.form.attributes.contains("ordered")
    }

    /// The field, with its earliest and latest sampled values for the reader to judge.
    pub fn guess(&self, keys: &[&[u8]]) -> Guess {
        let places = keys.iter().zip(&self.places);
        let values =
            places.filter_map(|(key, place)| self.form.field.read(&key[place.clone()?]).ok());
        let mut values: Vec<_> = values.collect();
        values.sort_by_key(instant);
        let mut guess = self.form.guess();
        if let (Some(first), Some(last)) = (values.first(), values.last()) {
            guess
                .comments
                .push(format!("The sample runs from {first} to {last}."));
        }
        if self.form.attributes.contains("subtract_from = 9") {
            guess =
                guess.unsure("subtracting from the next power of ten would look much the same.");
        }
        if !self.is_convincing() {
            guess = guess.unsure("this may be a number that only looks like a time.");
            if self.form.attributes.contains(r#""ns""#) {
                let within = super::clock::USUAL_ID.attributes("id");
                guess.comments.push(format!(
                    "If it is a snowflake id, make it an int, and add a timestamp with {within}."
                ));
            }
        }
        guess
    }
}

pub(super) fn instant(value: &Value<'_>) -> Option<Timestamp> {
    match value {
        Value::Timestamp(instant) => Some(*instant),
        Value::Date(date) => TimeZone::UTC.to_timestamp((*date).into()).ok(),
        _ => None,
    }
}

/// From 2000 to three years ahead.
pub(super) fn believable() -> Range<Timestamp> {
    let ahead = Timestamp::now().checked_add(SignedDuration::from_hours(3 * 365 * 24));
    Timestamp::constant(946_684_800, 0)..ahead.unwrap_or(Timestamp::MAX)
}

impl Times {
    pub fn new(is_phoenix: bool) -> Self {
        let more = if is_phoenix { PHOENIX_FORMS } else { &[] };
        let forms = FORMS.iter().chain(more);
        Self {
            forms: forms
                .filter_map(|(evidence, attributes)| Form::new(*evidence, attributes))
                .collect(),
            believable: believable(),
        }
    }

    fn believes(&self, form: &Form, bytes: &[u8]) -> bool {
        let is_believable = |time| self.believable.contains(&time);
        bytes.len() == form.width && form.read(bytes).is_some_and(is_believable)
    }

    /// The form that all of the values have, if it has at least this much evidence.
    pub fn whole(&self, values: &[&[u8]], evidence: u8) -> Option<&Form> {
        (self.forms.iter().rev())
            .filter(|form| form.evidence >= evidence && !is_mistaken_text(form, values))
            .filter(|form| values.iter().all(|value| self.believes(form, value)))
            .max_by_key(|form| form.evidence)
    }

    /// The likeliest place of a time in most of the keys.
    pub fn anchor(&self, keys: &[&[u8]]) -> Option<Anchor<'_>> {
        let probes = spread(keys, 7);
        let locators = Locator::all_in(probes.get(probes.len() / 2)?);
        let mut best: Option<(f64, Anchor<'_>)> = None;
        let everywhere = |form| locators.iter().map(move |locator| (form, locator));
        for (form, locator) in self.forms.iter().flat_map(everywhere) {
            let find = |key: &&[u8]| {
                locator
                    .place(key, form.width)
                    .filter(|place| self.believes(form, &key[place.clone()]))
            };
            let mut misses = probes.iter().filter(|key| find(key).is_none());
            if misses.nth(probes.len() / 3).is_none()
                && let Some((score, anchor)) = weigh(form, keys, keys.iter().map(find).collect())
                && best.as_ref().is_none_or(|(best, _)| score > *best)
            {
                best = Some((score, anchor));
            }
        }
        best.map(|(_, anchor)| anchor)
    }
}

/// Any four letters are also a number of seconds.
fn is_mistaken_text(form: &Form, values: &[&[u8]]) -> bool {
    form.is_binary && form.evidence < ENOUGH && values.iter().all(|value| is_text(value))
}

fn weigh<'t>(
    form: &'t Form,
    keys: &[&[u8]],
    places: Vec<Option<Range<usize>>>,
) -> Option<(f64, Anchor<'t>)> {
    let found: Vec<_> = (keys.iter().zip(&places))
        .filter_map(|(key, place)| Some((*key, place.clone()?)))
        .collect();
    let values = Vec::from_iter(found.iter().map(|(key, place)| &key[place.clone()]));
    if !most(found.len(), keys.len()) || is_mistaken_text(form, &values) {
        return None;
    }
    let is_clean = |neighbor: Option<&u8>| match form.is_binary {
        true => neighbor.is_none_or(u8::is_ascii_punctuation),
        false => neighbor.is_none_or(|byte| !byte.is_ascii_digit()),
    };
    let before = found
        .iter()
        .all(|(key, at)| is_clean(key[..at.start].last()));
    let after = found.iter().all(|(key, at)| is_clean(key.get(at.end)));
    let evidence = form.evidence + CLEAN_END * (u8::from(before) + u8::from(after));
    // A reading that is shifted onto constant bytes is believable too, but hardly varies.
    let variety = (values.iter().collect::<HashSet<_>>().len() as f64).log2();
    let score = f64::from(evidence) + variety + form.width as f64 / 100.0;
    let anchor = Anchor {
        form,
        places,
        evidence,
    };
    (evidence >= ENOUGH).then_some((score, anchor))
}
