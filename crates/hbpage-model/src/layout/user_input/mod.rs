//! Values as people type them and spreadsheets save them. What could mean two things is refused.

mod number;
mod time;

pub(super) use number::{parse_decimal, parse_float, parse_int};
pub use time::MONTHS;
pub(super) use time::{
    is_compact_time, locate, parse_date, parse_day, parse_month, parse_timestamp,
};

use crate::value::quote;

pub(super) fn parse_bool(text: &str) -> Result<bool, String> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if is_among(["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(format!("{} is neither true nor false", quote(text)))
    }
}
