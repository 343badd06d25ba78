//! What a column's values have shown of the way in which it spells numbers or dates.
//!
//! `1.234` and `03.05.2024` are each read in the usual way. That is wrong in a column that also
//! has `12,50` or `03.25.2024`, so one column may not have both kinds.

use std::sync::OnceLock;

use hbpage_model::value::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    /// The value could be read either way.
    Doubtful,
    /// The value shows that the column is spelled in the other way.
    Unusual,
}

/// The first value that gave a sign.
#[derive(Default)]
pub(super) struct Habit(OnceLock<(Sign, String)>);

impl Habit {
    /// Fails if an earlier value gave the other sign, and says what the two `leave_open`.
    /// A value that is not `in_turn` cannot be known to be the first, and fails if it may be.
    pub fn check(
        &self,
        text: &str,
        sign: Sign,
        in_turn: bool,
        leave_open: &str,
    ) -> Result<(), String> {
        let first = match in_turn {
            true => self.0.get_or_init(|| (sign, text.to_owned())),
            false => self.0.get().ok_or_else(String::new)?,
        };
        if first.0 == sign {
            return Ok(());
        }
        let (text, earlier) = (quote(text), quote(&first.1));
        Err(format!(
            "{text} and an earlier {earlier} leave open {leave_open}"
        ))
    }
}

pub(super) const DATE_ORDER: &str = "whether the day or the month comes first; \
    write the dates like 2024-03-05, and load the whole file again";

pub(super) fn sign_of_date(text: &str) -> Option<Sign> {
    let mut numbers = (text.splitn(3, '.')).map(|part| part.trim().parse::<u8>().ok());
    match (numbers.next()??, numbers.next()??) {
        (..=12, 13..) => Some(Sign::Unusual),
        (first @ ..=12, second) if first != second => Some(Sign::Doubtful),
        _ => None,
    }
}

pub(super) const DECIMAL_MARK: &str = "whether a point groups thousands; \
    load the whole file again with <option:decimal_mark comma> or <option:decimal_mark point>";

pub(super) fn sign_of_number(text: &str) -> Option<Sign> {
    let (whole, fraction) = text.split_at(text.rfind([',', '.'])?);
    if fraction.starts_with(',') && !whole.contains(',') {
        return Some(Sign::Unusual);
    }
    let first = whole.trim_start_matches(['-', '+', '\u{2212}']);
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let may_be_groups = (1..=3).contains(&first.len())
        && fraction.len() == 4
        && !first.starts_with('0')
        && are_digits(first)
        && are_digits(&fraction[1..]);
    may_be_groups.then_some(Sign::Doubtful)
}
