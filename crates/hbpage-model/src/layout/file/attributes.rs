//! TOML values that know where they stand in the file.

use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Diagnostic;
use crate::layout::nearest;
use crate::value::{quote, unescape_bytes};

/// One `name = value`.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub name: &'a str,
    /// The field that this is an attribute of. It is empty at the top of the file.
    owner: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    file: &'a str,
}

/// The items of one table, whose names are all known. Their letter case does not matter.
pub(super) struct Attributes<'a> {
    items: Vec<Item<'a>>,
    owner: &'a str,
    at: usize,
}

fn fault(owner: &str, at: usize, message: String) -> Diagnostic {
    let message = match owner {
        "" => message,
        _ => format!("field `{owner}`: {message}"),
    };
    Diagnostic { at, message }
}

fn in_file_order<'a>(table: &'a DeTable<'a>, file: &'a str, owner: &'a str) -> Vec<Item<'a>> {
    let mut pairs: Vec<_> = table.iter().collect();
    pairs.sort_by_key(|(name, _)| name.span().start);
    (pairs.into_iter())
        .map(|(name, value)| Item {
            name: name.get_ref(),
            owner,
            value,
            file,
        })
        .collect()
}

fn one_of(word: &str, words: &[&str]) -> String {
    match nearest(word, words.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of {}", words.join(", ")),
    }
}

impl<'a> Attributes<'a> {
    pub fn new(
        table: &'a DeTable<'a>,
        file: &'a str,
        at: usize,
        owner: &'a str,
        known: &[&'static str],
    ) -> Result<Self, Diagnostic> {
        let mut items: Vec<Item<'a>> = Vec::new();
        for mut item in in_file_order(table, file, owner) {
            let name = item.name;
            let unknown = || format!("{} is unknown here; {}", quote(name), one_of(name, known));
            let found = known.iter().find(|known| known.eq_ignore_ascii_case(name));
            item.name = found.ok_or_else(|| item.fault(unknown()))?;
            if items.iter().any(|earlier| earlier.name == item.name) {
                return Err(item.fault(format!("`{}` is given twice; remove one", item.name)));
            }
            items.push(item);
        }
        Ok(Self { items, owner, at })
    }

    pub fn get(&self, name: &str) -> Option<Item<'a>> {
        self.items.iter().find(|item| item.name == name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.items.iter().map(|item| item.name)
    }

    pub fn require(&self, name: &str, remedy: &str) -> Result<Item<'a>, Diagnostic> {
        self.get(name)
            .ok_or_else(|| self.fault(format!("`{name}` is missing; {remedy}")))
    }

    pub fn text(&self, name: &str) -> Result<Option<&'a str>, Diagnostic> {
        self.get(name).map(|item| item.text()).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<bool, Diagnostic> {
        self.get(name).map_or(Ok(false), |item| {
            let flag = item.value.get_ref().as_bool();
            flag.ok_or_else(|| item.expected("true or false, without quotes"))
        })
    }

    pub fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Diagnostic> {
        let Some(item) = self.get(name) else {
            return Ok(None);
        };
        let word = item.text()?.trim();
        let chosen = choices
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(word));
        chosen.map(|(_, choice)| Some(*choice)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let remedy = one_of(word, &words);
            item.fault(format!("`{name}` cannot be {}; {remedy}", quote(word)))
        })
    }

    pub fn size(
        &self,
        name: &str,
        sizes: RangeInclusive<usize>,
    ) -> Result<Option<usize>, Diagnostic> {
        let size = |item: Item<'_>| {
            let size = item.integer().and_then(|size| usize::try_from(size).ok());
            let (least, most) = (sizes.start(), sizes.end());
            size.filter(|size| sizes.contains(size))
                .ok_or_else(|| item.expected(&format!("a number from {least} to {most}")))
        };
        self.get(name).map(size).transpose()
    }

    /// Refuses the first of `names` that is present. `applies_to` says where it would be right.
    pub fn forbid(&self, names: &[&str], applies_to: &str) -> Result<(), Diagnostic> {
        match self.items.iter().find(|item| names.contains(&item.name)) {
            Some(item) => Err(item.fault(format!(
                "`{}` applies only to {applies_to}; remove it",
                item.name
            ))),
            None => Ok(()),
        }
    }

    pub fn fault(&self, message: impl Into<String>) -> Diagnostic {
        fault(self.owner, self.at, message.into())
    }

    /// A fault on the line of one attribute.
    pub fn fault_in(&self, name: &str, message: impl Into<String>) -> Diagnostic {
        let at = self
            .get(name)
            .map_or(self.at, |item| item.value.span().start);
        fault(self.owner, at, message.into())
    }
}

impl<'a> Item<'a> {
    pub fn fault(&self, message: impl Into<String>) -> Diagnostic {
        fault(self.owner, self.value.span().start, message.into())
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        self.fault(format!("{} must be {what}", quote(self.name)))
    }

    pub fn text(&self) -> Result<&'a str, Diagnostic> {
        let text = self.value.get_ref().as_str();
        text.ok_or_else(|| self.expected("text in quotes"))
    }

    /// Text in which `\xHH` stands for a byte.
    pub fn escapable_text(&self) -> Result<&'a str, Diagnostic> {
        // Between double quotes, TOML itself reads \xFF, and as the two bytes of U+00FF.
        let typed = self.file.get(self.value.span()).unwrap_or_default();
        let is_high_byte = |escape: &str| {
            matches!(
                escape.as_bytes(),
                [b'x', b'8'..=b'9' | b'a'..=b'f' | b'A'..=b'F', ..]
            )
        };
        let unpaired = typed.replace(r"\\", "");
        if typed.starts_with('"') && unpaired.split('\\').skip(1).any(is_high_byte) {
            return Err(self.fault(r"between double quotes, \x80 to \xFF are characters and not bytes; use 'single quotes'"));
        }
        self.text()
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        unescape_bytes(self.escapable_text()?).map_err(|error| self.fault(error.message()))
    }

    /// A number, with or without quotes.
    pub fn integer(&self) -> Option<i64> {
        match self.value.get_ref() {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// Text, or anything else as it is typed.
    pub fn spelling(&self) -> String {
        let typed = self.file.get(self.value.span()).unwrap_or_default();
        (self.text().ok().map(String::from))
            .or_else(|| Some(self.integer()?.to_string()))
            .unwrap_or_else(|| typed.to_owned())
    }

    pub fn list(&self) -> Result<Vec<Item<'a>>, Diagnostic> {
        let list = self.value.get_ref().as_array();
        let list = list.ok_or_else(|| self.expected(r#"a list, such as ["a", "b"]"#))?;
        Ok(list.iter().map(|value| Item { value, ..*self }).collect())
    }

    pub fn entries(&self) -> Result<Vec<Item<'a>>, Diagnostic> {
        let table = self.value.get_ref().as_table();
        let table = table.ok_or_else(|| self.expected("a section, written [fields]"))?;
        Ok(in_file_order(table, self.file, ""))
    }

    /// The attributes of a field, or of an attribute that is itself a table.
    pub fn attributes(&self, known: &[&'static str]) -> Result<Attributes<'a>, Diagnostic> {
        let (owner, example) = match (self.owner, self.name) {
            ("", "table" | "key" | "cells" | "versions" | "time" | "timezone" | "index_table") => (
                self.name,
                r#"above [fields], or a field such as { type = "text" }"#,
            ),
            ("", name) => (name, r#"a table, such as { type = "text" }"#),
            (owner, _) => (owner, r#"a table, such as { left = "0" }"#),
        };
        let table = self.value.get_ref().as_table();
        let table = table.ok_or_else(|| self.expected(example))?;
        Attributes::new(table, self.file, self.value.span().start, owner, known)
    }
}
