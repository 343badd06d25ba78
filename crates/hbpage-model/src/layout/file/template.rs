//! The templates of `key`, `cells` and `of`.

use crate::value::{quote, unescape_bytes};

pub(super) enum Token<'a> {
    Literal(Vec<u8>),
    Field { name: &'a str, stored: bool },
}

/// No two literals are adjacent, and none is empty.
pub(super) fn parse(template: &str) -> Result<Vec<Token<'_>>, String> {
    let (mut tokens, mut literal, mut rest) = (Vec::new(), Vec::new(), template);
    loop {
        let plain;
        (plain, rest) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
        literal.extend(unescape_bytes(plain).map_err(|error| error.message().to_owned())?);
        if rest.starts_with("{{") || rest.starts_with("}}") {
            literal.push(rest.as_bytes()[0]);
            rest = &rest[2..];
            continue;
        }
        if !literal.is_empty() {
            tokens.push(Token::Literal(std::mem::take(&mut literal)));
        }
        if rest.is_empty() {
            break;
        }
        let inside;
        (inside, rest) = (rest.strip_prefix('{'))
            .and_then(|rest| rest.split_once('}'))
            .filter(|(inside, _)| !inside.contains('{'))
            .ok_or_else(|| {
                format!(
                    "{} has a brace without a partner; write {{{{ or }}}} for the brace itself",
                    quote(template)
                )
            })?;
        let (name, stored) = match inside.split_once(':') {
            None => (inside, false),
            Some((name, option)) if option.trim() == "stored" => (name, true),
            Some(_) => {
                return Err(format!(
                    "{} is not a field name; widths and formats belong in [fields]",
                    quote(inside)
                ));
            }
        };
        tokens.push(Token::Field {
            name: name.trim(),
            stored,
        });
    }
    Ok(tokens)
}
