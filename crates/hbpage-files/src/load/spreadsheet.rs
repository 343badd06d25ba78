//! What spreadsheets do to the cells of a CSV file, and the spellings that prevent it.

use hbpage_model::layout::MONTHS;

/// All the digits that a spreadsheet keeps of a number.
pub(crate) const DIGITS: usize = 15;
/// A longer whole number is shown and saved with an exponent.
const SHOWN_DIGITS: usize = 11;
/// The longest string that a formula may hold.
const LONGEST_LITERAL: usize = 255;
/// Words that a number, date or time may have, in lower case.
const WORDS: [&str; 12] = [
    "", "e", "a", "p", "am", "pm", "年", "月", "日", "时", "分", "秒",
];

/// Whether `text` needs a `'` before it, so as not to run as a formula. Text that has one already
/// gets another, so that [`unguarded`] can take one off.
pub(crate) fn looks_like_formula(text: &str) -> bool {
    // Spreadsheets in East Asian locales take the full-width signs too.
    let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(signs)
}

/// Whether `text` would become a number, date or boolean that is spelled otherwise, as `00420`,
/// `1E5`, `3/4` and `SEPT2` do. Such text has no quote, and stays as it is when written `="00420"`.
pub(crate) fn is_converted(text: &str) -> bool {
    if ["true", "false"].map(|it| text.eq_ignore_ascii_case(it)) != [false; 2] {
        return true;
    }
    if text.len() > LONGEST_LITERAL || !text.contains(char::is_numeric) {
        return false;
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.len() > SHOWN_DIGITS || (text.starts_with('0') && text != "0");
    }
    let is_month = |word: &str| {
        let start = |month: &'static str| month.get(..word.len().max(3));
        (MONTHS.into_iter().filter_map(start)).any(|start| start.eq_ignore_ascii_case(word))
    };
    text.split(|c: char| c.is_numeric() || " .,:/-+%()$€£¥".contains(c))
        .all(|word| WORDS.iter().any(|it| it.eq_ignore_ascii_case(word)) || is_month(word))
}

/// The text inside `="00420"`.
pub(super) fn literal(cell: &str) -> Option<&str> {
    let inner = cell.strip_prefix("=\"")?.strip_suffix('"')?;
    (!inner.contains('"')).then_some(inner)
}

/// The text of a cell that was guarded for a spreadsheet in either way.
pub(super) fn unguarded(cell: &str) -> Option<&str> {
    literal(cell).or_else(|| cell.strip_prefix('\'').filter(|it| looks_like_formula(it)))
}

/// Whether `text` is what becomes of a long number in a spreadsheet, such as `9.90101E+17`.
pub(super) fn is_rounded(text: &str) -> bool {
    let (Some(plus), [b'1'..=b'9', ..]) = (memchr::memchr(b'+', text.as_bytes()), text.as_bytes())
    else {
        return false;
    };
    let (Some(digits), exponent) = (text[1..plus].strip_suffix(['E', 'e']), &text[plus + 1..])
    else {
        return false;
    };
    let fraction = digits.strip_prefix(['.', ',']).unwrap_or(digits);
    fraction.bytes().all(|byte| byte.is_ascii_digit())
        && exponent.parse().is_ok_and(|it: usize| it >= SHOWN_DIGITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_a_spreadsheet_would_respell_is_converted() {
        let converted = "00420|123456789012|1E5|1.50|3/4|1-2|12:30|SEPT2|1 Mar|5%|(5)|true|3月5日";
        for text in converted.split('|') {
            assert!(is_converted(text), "{text}");
        }
        for text in "0|42|12345678901|u1|May|5 apples|1\"|1=2|1;2|1\n2|".split('|') {
            assert!(!is_converted(text), "{text}");
        }
    }

    #[test]
    fn a_rounded_number_has_a_large_exponent() {
        for text in ["9.90101E+17", "9,90101E+17", "1E+11", "1.2345e+18"] {
            assert!(is_rounded(text), "{text}");
        }
        for text in ["1E+05", "12E45", "1+12", "1xE+12", "E+17", "+", "1E+", ""] {
            assert!(!is_rounded(text), "{text}");
        }
    }
}
