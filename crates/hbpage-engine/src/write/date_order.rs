//! Whether a column's dates with points, such as `03.05.2024`, put the day first.

use std::sync::OnceLock;

use hbpage_model::value::quote;

/// Such a date is read with its day first, which is wrong in a column that also has `03.25.2024`.
#[derive(Default)]
pub(super) struct DateOrder {
    month_first: OnceLock<String>,
    /// The first date that could be read either way.
    doubtful: OnceLock<String>,
}

impl DateOrder {
    pub fn check(&self, text: &str) -> Result<(), String> {
        let mut numbers = text
            .splitn(3, '.')
            .map(|part| part.trim().parse::<u8>().ok());
        let (own, other) = match (numbers.next().flatten(), numbers.next().flatten()) {
            (Some(..=12), Some(13..)) => (&self.month_first, &self.doubtful),
            (Some(first @ ..=12), Some(second)) if first != second => {
                (&self.doubtful, &self.month_first)
            }
            _ => return Ok(()),
        };
        if let Some(earlier) = other.get() {
            return Err(format!(
                "{} and an earlier {} leave open whether the day or the month comes first; \
                 write the dates like 2024-03-05, and load the whole file again",
                quote(text),
                quote(earlier)
            ));
        }
        own.get_or_init(|| text.to_owned());
        Ok(())
    }
}
