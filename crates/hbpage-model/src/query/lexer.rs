//! Splits a condition into tokens.

use std::ops::Range;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TokenKind {
    Word,
    Quoted,
    /// A run of operator characters, a bracket or a comma.
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub text: String,
    pub span: Range<usize>,
}

impl Token {
    /// Whether this is the keyword or symbol `text`, in any letter case.
    pub fn is(&self, text: &str) -> bool {
        self.kind != TokenKind::Quoted && self.text.eq_ignore_ascii_case(text)
    }
}

const OPERATORS: [char; 4] = ['=', '<', '>', '!'];
const PUNCTUATION: [char; 3] = ['(', ')', ','];
const QUOTES: [char; 2] = ['\'', '"'];

/// The tokens of `source`, closed by one of kind `End`.
pub(super) fn tokens(source: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = source.len() - rest.len();
        let (kind, length, text) =
            if QUOTES.contains(&first) {
                let (length, text) = quoted(rest, first).ok_or_else(|| {
                let message = format!(
                    "this quote is never closed; write {first}{first} for a quote inside a value"
                );
                Error::request(message).because("unclosed_quote").at(source, start..start + 1)
            })?;
                (TokenKind::Quoted, length, text)
            } else {
                let (kind, length) = if PUNCTUATION.contains(&first) {
                    (TokenKind::Symbol, 1)
                } else if OPERATORS.contains(&first) {
                    (
                        TokenKind::Symbol,
                        rest.len() - rest.trim_start_matches(OPERATORS).len(),
                    )
                } else {
                    (TokenKind::Word, word_length(rest))
                };
                (kind, length, rest[..length].to_owned())
            };
        tokens.push(Token {
            kind,
            text,
            span: start..start + length,
        });
        rest = rest[length..].trim_start();
    }
    tokens.push(Token {
        kind: TokenKind::End,
        text: String::new(),
        span: source.len()..source.len(),
    });
    Ok(tokens)
}

fn quoted(text: &str, quote: char) -> Option<(usize, String)> {
    let mut value = String::new();
    let mut rest = &text[1..];
    loop {
        let (piece, after) = rest.split_once(quote)?;
        value.push_str(piece);
        let Some(after_doubled) = after.strip_prefix(quote) else {
            return Some((text.len() - after.len(), value));
        };
        value.push(quote);
        rest = after_doubled;
    }
}

/// A date followed by a time of day is one word, so `at > 2024-03-01 12:00` needs no quotes.
fn word_length(text: &str) -> usize {
    let ends_word = |c: char| {
        c.is_whitespace()
            || [&OPERATORS[..], &PUNCTUATION, &QUOTES]
                .iter()
                .any(|set| set.contains(&c))
    };
    let first_word = |text: &'_ str| text.find(ends_word).unwrap_or(text.len());
    let numeric = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let length = first_word(text);
    match text[length..]
        .strip_prefix(' ')
        .map(|after| &after[..first_word(after)])
    {
        Some(next) if numeric(text) && numeric(next) && next.contains(':') => {
            length + 1 + next.len()
        }
        _ => length,
    }
}
