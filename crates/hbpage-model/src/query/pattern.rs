//! `like` and `matches`, both run as Rust regexes, in linear time.

use std::fmt::Write;

use regex::bytes::{Regex, RegexBuilder};

use crate::Kind;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// What every match starts with.
    pub prefix: Vec<u8>,
    /// The longest literal text that every match contains.
    pub substring: Vec<u8>,
}

impl Pattern {
    /// `%` is any run and `_` one character, or one byte of a `bytes` field. A backslash makes
    /// either, or itself, literal.
    pub fn like(pattern: &str, kind: Kind, size_limit: usize) -> Result<Self, String> {
        let mut regex = String::from(r"(?s)\A");
        let mut substrings = vec![Vec::new()];
        let mut rest = pattern.as_bytes();
        while !rest.is_empty() {
            let (literal, after) = match rest {
                [b'\\', byte @ (b'%' | b'_' | b'\\'), after @ ..] => (*byte, after),
                [b'\\', b'x', high, low, after @ ..]
                    if kind == Kind::Bytes
                        && let Some(byte) = hex_byte(*high, *low) =>
                {
                    (byte, after)
                }
                [wildcard @ (b'%' | b'_'), after @ ..] => {
                    regex.push_str(match (wildcard, kind) {
                        (b'%', _) => "(?-u:.)*",
                        (_, Kind::Bytes) => "(?-u:.)",
                        _ => ".",
                    });
                    substrings.push(Vec::new());
                    rest = after;
                    continue;
                }
                _ => (rest[0], &rest[1..]),
            };
            let _ = write!(regex, r"(?-u:\x{literal:02X})");
            substrings
                .last_mut()
                .into_iter()
                .for_each(|substring| substring.push(literal));
            rest = after;
        }
        regex.push_str(r"\z");
        let substring = substrings
            .iter()
            .max_by_key(|substring| substring.len())
            .cloned()
            .unwrap_or_default();
        Ok(Self {
            prefix: substrings.swap_remove(0),
            substring,
            ..Self::regex(&regex, Kind::Text, size_limit)?
        })
    }

    pub fn regex(pattern: &str, kind: Kind, size_limit: usize) -> Result<Self, String> {
        let built = RegexBuilder::new(pattern)
            .unicode(kind != Kind::Bytes)
            .size_limit(size_limit)
            .build();
        let regex = built.map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => {
                "the pattern is too large; use fewer or simpler ones".to_owned()
            }
            other => {
                let text = other.to_string();
                format!(
                    "bad regex: {}",
                    text.rsplit("error: ").next().unwrap_or(&text)
                )
            }
        })?;
        Ok(Self {
            regex,
            prefix: Vec::new(),
            substring: Vec::new(),
        })
    }

    pub fn is_match(&self, value: &[u8]) -> bool {
        self.regex.is_match(value)
    }
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    u8::try_from(char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_matches_the_whole_value() {
        for (pattern, value, expected) in [
            ("a%", "ab\nc", true),
            ("a%", "ba", false),
            ("_户", "用户", true),
            ("_", "", false),
            ("a.c", "abc", false),
            (r"100\%", "100%", true),
            (r"100\%", "1000", false),
            (r"c:\d", r"c:\d", true),
            ("a", "a\n", false),
        ] {
            let like = Pattern::like(pattern, Kind::Text, 1 << 20).unwrap();
            assert_eq!(
                like.is_match(value.as_bytes()),
                expected,
                "{value:?} like {pattern:?}"
            );
        }
    }

    #[test]
    fn like_on_bytes_reads_shell_notation() {
        let like = Pattern::like(r"\xFF\x25_%abc", Kind::Bytes, 1 << 20).unwrap();
        assert_eq!(
            (like.prefix.as_slice(), like.substring.as_slice()),
            (&b"\xFF%"[..], &b"abc"[..])
        );
        assert!(like.is_match(b"\xFF%\x80abc"));
        assert!(!like.is_match(b"\xFF%abc"));
    }
}
