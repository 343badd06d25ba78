//! Rewords messages for a caller in Rust, who has no command line.
//!
//! A message is written once, and names an option by its flag: `--skip-bad`. Every option's method
//! is named as its flag is, so the Rust wording follows from that: `` `skip_bad` ``.

/// The remedies that take more than the method's name.
const PHRASES: [(&str, &str); 5] = [
    ("--quote none", "`quote(None)`"),
    ("--decimal-mark comma", "`DecimalMark::Comma`"),
    ("--decimal-mark point", "`DecimalMark::Point`"),
    ("--split-at", "`Table::create`"),
    ("`--out -` and redirect", "`Table::export_stream`"),
];

/// `message` with each flag replaced by its method. What it quotes in backticks is left alone,
/// since that may be the user's own text.
pub fn as_methods(message: &str) -> String {
    let mut reworded = String::with_capacity(message.len());
    let (mut rest, mut is_quoted) = (message, false);
    while let Some(first) = rest.chars().next() {
        let starts_word = !is_quoted && (reworded.is_empty() || reworded.ends_with([' ', '\n']));
        let length = match starts_word.then(|| method(rest)).flatten() {
            Some((length, method)) => {
                reworded += &method;
                length
            }
            None => {
                is_quoted ^= first == '`';
                reworded.push(first);
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    reworded
}

/// The length of the flag that `text` starts with, and what to say instead.
fn method(text: &str) -> Option<(usize, String)> {
    if let Some((phrase, method)) = PHRASES.iter().find(|(phrase, _)| text.starts_with(phrase)) {
        return Some((phrase.len(), (*method).to_owned()));
    }
    let mut words = text
        .strip_prefix("--")?
        .split(|c: char| !c.is_ascii_lowercase() && c != '-');
    let name = words
        .next()
        .filter(|name| name.starts_with(char::is_alphabetic))?;
    Some((name.len() + 2, format!("`{}`", name.replace('-', "_"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_become_methods_and_other_text_stays() {
        for (message, expected) in [
            ("--max-rate must be 1", "`max_rate` must be 1"),
            ("add --force, or --resume.", "add `force`, or `resume`."),
            ("use --quote none", "use `quote(None)`"),
            ("use `--out -` and redirect", "use `Table::export_stream`"),
            ("`a --b` in x--y.csv -- é --", "`a --b` in x--y.csv -- é --"),
        ] {
            assert_eq!(as_methods(message), expected);
        }
    }
}
