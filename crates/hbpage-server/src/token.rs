//! Bearer tokens, and the file that lists them.

use std::sync::Arc;

/// A named token must be longer than a name may be. So one that is written before its name is
/// refused, where it would be logged, and its name taken for the secret.
const LONGEST_NAME: usize = 23;
const AFTER_NAME: [char; 4] = [':', '=', ',', ';'];

/// A secret that lets a caller in.
#[derive(Clone)]
pub struct Token {
    /// Who has it, for the log.
    pub(crate) name: Option<Arc<str>>,
    pub(crate) secret: String,
}

impl Token {
    /// A token with no name.
    pub fn new(secret: impl Into<String>) -> Self {
        let secret = secret.into();
        Self { name: None, secret }
    }

    /// Reads one token alone, or a name and a token on each line. A word that starts with `#` begins
    /// a comment. An error never quotes the text.
    pub fn read_all(text: &str) -> Result<Vec<Self>, String> {
        fn words(line: &str) -> Vec<&str> {
            let words = line
                .split_whitespace()
                .take_while(|it| !it.starts_with('#'));
            words.filter(|word| !matches!(*word, "=" | ":")).collect()
        }
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(words));
        let lines = Vec::from_iter(lines.filter(|(_, words)| !words.is_empty()));
        let is_bare = |word| {
            text.trim_end_matches(['\r', '\n'])
                .trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
                == word
        };
        let mut tokens = Vec::<Self>::new();
        for (number, words) in &lines {
            let token = match words[..] {
                // A short word with a space or a comment after it may be a name that has lost its token.
                [secret]
                    if lines.len() == 1 && (secret.len() > LONGEST_NAME || is_bare(secret)) =>
                {
                    Ok(Self::new(secret))
                }
                [_, secret] if tokens.iter().any(|it| it.secret == secret) => {
                    Err("an earlier line has the same token; give each caller its own".into())
                }
                [name, secret] => Self::named(name.trim_end_matches(AFTER_NAME), secret),
                _ => Err("write a name, a space and the token".into()),
            };
            tokens.push(token.map_err(|cause| format!("line {number}: {cause}"))?);
        }
        match tokens.is_empty() {
            true => Err("it holds none; write one word of printable ASCII there".into()),
            false => Ok(tokens),
        }
    }

    /// Whether this is only the other's name, as on a line that has lost its token.
    pub(crate) fn is_name_of(&self, other: &Self) -> bool {
        let word = self.secret.trim_end_matches(AFTER_NAME);
        other.name.as_deref() == Some(word)
    }

    fn named(name: &str, secret: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_alphanumeric() || "_-.@".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) || !name.chars().all(is_plain) {
            return Err(format!(
                "the name comes first, and has up to {LONGEST_NAME} letters, digits and marks of `_-.@`"
            ));
        }
        let is_sound = |byte: u8| byte.is_ascii_graphic() && !b"\"'".contains(&byte);
        if secret.len() <= LONGEST_NAME || !secret.bytes().all(is_sound) {
            return Err(format!(
                "a named token has over {LONGEST_NAME} characters of printable ASCII, and no quotes; `openssl rand -hex 32` makes a good one"
            ));
        }
        let name = Some(name.into());
        Ok(Self {
            name,
            ..Self::new(secret)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa==";
    const B: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";

    fn read(text: &str) -> Result<String, String> {
        let spell = |it: &Token| format!("{}/{}", it.name.as_deref().unwrap_or("-"), it.secret);
        Ok(Vec::from_iter(Token::read_all(text)?.iter().map(spell)).join(" "))
    }

    #[test]
    fn a_file_is_read_as_people_type_it() {
        assert_eq!(read("\u{feff} s3cret=\r\n\r\n").unwrap(), "-/s3cret=");
        for text in [
            format!("shop {A}\ndesk {B}"),
            format!("\u{feff}# Tokens\r\n\r\nshop:\t{A} # new\r\n#old x{A}\r\n desk = {B}\r\n"),
        ] {
            assert_eq!(read(&text).unwrap(), format!("shop/{A} desk/{B}"));
        }
    }

    #[test]
    fn a_doubtful_line_is_named_and_never_quoted() {
        for second in [
            format!("{B} desk"),
            format!("desk={B}"),
            format!("desk {A}"),
            format!("desk \"{B}\""),
            format!("the desk {B}"),
            "desk short".into(),
        ] {
            let refusal = read(&format!("shop {A}\n{second}")).unwrap_err();
            assert!(refusal.starts_with("line 2: "), "{refusal}");
            assert!(!refusal.contains(A) && !refusal.contains(B), "{refusal}");
        }
        for text in ["# none\n", "shop \n", "shop # revoked", "# desk\nshop"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
