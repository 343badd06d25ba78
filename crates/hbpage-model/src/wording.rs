//! Names an option in the way that the reader of a message would set it.
//!
//! A message is written once, with a placeholder for each option: `add <option:skip_bad>`. The
//! command line then says `--skip-bad`, and the others `` `skip_bad` ``.

/// Who reads a message. See [`Error::worded_for`](crate::Error::worded_for).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interface {
    /// Options are methods.
    Rust,
    /// Options are flags.
    CommandLine,
    /// Options are keywords.
    Python,
    /// Options are parameters.
    Http,
    /// Options are methods, in camel case.
    Java,
}

impl Interface {
    /// `message` with its placeholders filled in.
    #[doc(hidden)]
    pub fn word(self, message: &str) -> String {
        let spelled = |(text, option): (&str, Option<&str>)| {
            text.to_owned() + &option.map_or_else(String::new, |option| self.spell(option))
        };
        pieces(message).map(spelled).collect()
    }

    /// `option` is a name, perhaps with a value after a space.
    fn spell(self, option: &str) -> String {
        let exception = match (self, option) {
            (Self::CommandLine, "stream") => "`--out -` and redirect",
            (Self::CommandLine, _) => return format!("--{}", option.replace('_', "-")),
            (Self::Rust, "stream") => "`Table::export_stream`",
            (Self::Rust, "quote none") => "`quote(None)`",
            (Self::Rust, "decimal_mark comma") => "`DecimalMark::Comma`",
            (Self::Rust, "decimal_mark point") => "`DecimalMark::Point`",
            (Self::Rust, "split_at") => "`Table::create`",
            (Self::Python, "stream") => "`to_batches`",
            (Self::Python, "from") => "`start`",
            (Self::Python, "to") => "`end`",
            (Self::Java, "stream") => "an `OutputStream`",
            (Self::Java, _) => {
                let mut words = option.split('_');
                let first = words.next().unwrap_or_default();
                let capitalized = |word: &str| {
                    let (initial, rest) = word.split_at(word.len().min(1));
                    initial.to_ascii_uppercase() + rest
                };
                return format!("`{first}{}`", String::from_iter(words.map(capitalized)));
            }
            _ => return format!("`{option}`"),
        };
        exception.to_owned()
    }
}

const OPENING: &str = "<option:";

/// Escapes what in a user's text would be taken for a placeholder.
pub(crate) fn as_text(text: &str) -> String {
    text.replace(OPENING, r"\x3Coption:")
}

/// Each stretch of plain text, with the option that follows it.
pub(crate) fn pieces(message: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let is_name = |c: char| c.is_ascii_lowercase() || matches!(c, '_' | ' ');
    let mut rest = Some(message);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let found = text.match_indices(OPENING).find_map(|(at, _)| {
            let inside = &text[at + OPENING.len()..];
            let (option, after) = inside.split_at(inside.find(|c| !is_name(c))?);
            rest = Some(after.strip_prefix('>')?);
            Some((&text[..at], Some(option)))
        });
        found.or(Some((text, None)))
    })
}

#[test]
fn each_interface_names_options_its_own_way_and_other_text_stays() {
    let message = "<option:from>: a --b <option:é>; use <option:quote none> or <option:max_rate";
    let others = ": a --b <option:é>; use ";
    for (interface, from, quote) in [
        (Interface::CommandLine, "--from", "--quote none"),
        (Interface::Rust, "`from`", "`quote(None)`"),
        (Interface::Python, "`start`", "`quote none`"),
        (Interface::Http, "`from`", "`quote none`"),
    ] {
        let expected = format!("{from}{others}{quote} or <option:max_rate");
        assert_eq!(interface.word(message), expected);
    }
    assert_eq!(Interface::Java.word("<option:all_keys>"), "`allKeys`");
}

#[test]
fn a_quoted_value_is_never_taken_for_an_option() {
    let error = crate::Error::request(crate::value::quote("<option:force>"));
    assert_eq!(error.with_flags().message(), r"`\x3Coption:force>`");
    assert_eq!(error.options().count(), 0);
}
