//! Rules for tables' names, and suggestions for mistyped names.

use crate::{Error, Result};

/// A table's name as `hbase:meta` spells it, without the default namespace. It is checked, so that
/// it cannot be mistaken for another row there.
pub fn table_name(name: &str) -> Result<&str> {
    let (namespace, table) = split_table_name(name);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let valid = (1..=255).contains(&namespace.len())
        && namespace.chars().all(is_word)
        && (1..=255).contains(&table.len())
        && table.starts_with(is_word)
        && table.chars().all(|c| is_word(c) || c == '-' || c == '.');
    match (valid, namespace) {
        _ if name == "hbase:meta" || name.starts_with("hbase:meta_") => Err(Error::invalid(
            "hbase:meta does not keep its keys in byte order, so it cannot be used as a table",
        )),
        (true, "default") => Ok(table),
        (true, _) => Ok(name),
        (false, _) => Err(Error::invalid(format!(
            "`{:.60}` is not a table name; write `name` or `namespace:name` with letters, digits, \
             `_`, `-` and `.`, up to 255 bytes each",
            name.escape_debug().to_string()
        ))),
    }
}

/// A table's namespace, and its name within that.
pub fn split_table_name(name: &str) -> (&str, &str) {
    name.split_once(':').unwrap_or(("default", name))
}

/// The candidate to offer as "did you mean" for an unknown `word`: one that is a few typing
/// mistakes away, or else one that it shortens or extends. Letter case does not matter.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Comparing takes time in proportion to both lengths.
    const LONGEST: usize = 100;
    const SHORTEST_PART: usize = 4;
    if word.len() > LONGEST {
        return None;
    }
    let word = word.to_lowercase();
    let rank = |candidate: &'a str| {
        let name = candidate.to_lowercase();
        let mistakes = strsim::damerau_levenshtein(&word, &name);
        let is_mistyped = mistakes <= (name.chars().count() + 1) / 3;
        let is_part = word.len().min(name.len()) >= SHORTEST_PART
            && (name.contains(&word) || word.starts_with(&name));
        (is_mistyped || is_part).then_some(((!is_mistyped, mistakes), candidate))
    };
    let comparable = candidates.into_iter().filter(|name| name.len() <= LONGEST);
    let best = comparable.filter_map(rank).min_by_key(|(rank, _)| *rank);
    best.map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_likely_name_is_offered() {
        let names = ["page", "amount", "hbase.rpc.timeout"];
        for (word, expected) in [
            ("Amuont", Some("amount")),
            ("amount_usd", Some("amount")),
            ("timeout", Some("hbase.rpc.timeout")),
            ("date", None),
            ("", None),
        ] {
            assert_eq!(nearest(word, names), expected, "{word}");
        }
    }

    #[test]
    fn table_names_are_spelled_as_in_meta() {
        assert_eq!(table_name("default:a-1.b").unwrap(), "a-1.b");
        assert_eq!(table_name("ns:表").unwrap(), "ns:表");
        for wrong in ["", "a,b", "a b", ":a", "a:", "a:b:c", "-a", "hbase:meta"] {
            assert!(table_name(wrong).is_err(), "{wrong}");
        }
    }
}
