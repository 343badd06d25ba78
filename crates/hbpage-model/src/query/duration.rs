//! Lengths of time as people type them.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

/// Reads a budget or an age such as `250ms`, `1h30m` or `2d`. Months and years, whose length
/// varies, are refused.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let parse = || {
        let span: Span = if text == "0" {
            Span::new()
        } else {
            text.parse().ok()?
        };
        let time = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Duration::try_from(time).ok()
    };
    parse().ok_or_else(|| {
        Error::request("give a time with its unit, such as 250ms, 5s, 10m, 1h30m or 2d")
    })
}

pub(super) fn spell(time: &Duration) -> String {
    let time = SignedDuration::try_from(*time).unwrap_or(SignedDuration::MAX);
    format!("{time:#}").replace(' ', "")
}

pub(super) fn serialize<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    time.as_ref().map(spell).serialize(to)
}

pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Duration>, D::Error> {
    let time = Option::<String>::deserialize(from)?.map(|text| parse_duration(&text));
    time.transpose().map_err(de::Error::custom)
}

#[test]
fn durations_need_a_unit_of_fixed_length() {
    for (text, millis) in [
        ("0", 0),
        ("250ms", 250),
        ("1.5s", 1500),
        ("1h30m", 5_400_000),
        ("1d", 86_400_000),
    ] {
        assert_eq!(parse_duration(text).unwrap(), Duration::from_millis(millis));
    }
    for text in ["", "5", "-5s", "1mo", "soon"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}
