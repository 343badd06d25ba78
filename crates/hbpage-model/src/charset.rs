//! The names of character encodings, for input files and for text in cells.

use encoding_rs::Encoding;

/// Names from Windows, Java and Python that the WHATWG list lacks, in lower case and without
/// punctuation, each with a name from that list.
const ALIASES: &[(&str, &[&str])] = &[
    ("gbk", &["cp936", "ms936", "windows936", "936", "euccn"]),
    ("gb18030", &["cp54936"]),
    ("big5", &["cp950", "ms950", "windows950", "950"]),
    ("shift_jis", &["cp932", "windows932", "932", "shiftjis"]),
    ("euc-kr", &["cp949", "ms949", "windows949", "949", "uhc"]),
    ("windows-874", &["cp874", "ms874"]),
    ("utf-8", &["cp65001", "65001", "utf8sig", "utf8bom"]),
    ("utf-16le", &["utf16", "utf16le", "cp1200"]),
    ("utf-16be", &["utf16be", "cp1201"]),
    ("macintosh", &["macroman"]),
];

/// The encoding with this name, in any letter case and with `_` or `-`.
pub fn by_name(name: &str) -> Option<&'static Encoding> {
    let bare = name.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let alias = (ALIASES.iter()).find(|(_, aliases)| aliases.contains(&bare.as_str()));
    let dashed = name.replace('_', "-");
    let labels = [name, &dashed, alias.map_or(&bare, |(label, _)| label)];
    (labels.into_iter()).find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_other_programs_spell_them() {
        for (name, expected) in [
            ("cp936", "GBK"),
            ("MS936", "GBK"),
            ("GB-2312", "GBK"),
            ("cp932", "Shift_JIS"),
            ("euc_kr", "EUC-KR"),
            ("latin-1", "windows-1252"),
            ("utf-8-sig", "UTF-8"),
            ("utf_16_be", "UTF-16BE"),
        ] {
            assert_eq!(by_name(name).map(Encoding::name), Some(expected), "{name}");
        }
        assert!(ALIASES.iter().all(|(_, names)| by_name(names[0]).is_some()));
        assert_eq!(by_name("klingon"), None);
    }
}
