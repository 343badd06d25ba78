//! Names with a placeholder, such as `order_his_{date:%Y%m}` and `orders_{shard}`.

use std::fmt;

use super::calendar::Calendar;
use crate::value::quote;

/// The names of a set of tables, or of their snapshots.
#[derive(Clone, Debug)]
pub struct NameTemplate {
    before: String,
    /// With its braces.
    placeholder: String,
    after: String,
    /// Set if the placeholder is a time.
    pub(super) calendar: Option<Calendar>,
}

impl NameTemplate {
    /// `None` for a plain name.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let Some(start) = text.find('{') else {
            return Ok(None);
        };
        let (before, rest) = text.split_at(start);
        let (placeholder, after) = rest.split_at(rest.find('}').map_or(0, |end| end + 1));
        if after.contains('{') {
            return Err(format!(
                "{} must have one whole placeholder, as in orders_{{shard}} or orders_{{at:%Y_%m}}; a set cannot go by time and by shard at once",
                quote(text)
            ));
        }
        let pattern = placeholder.trim_end_matches('}').split_once(':');
        let calendar = |(_, pattern): (_, &str)| {
            Calendar::new(pattern).ok_or_else(|| {
                format!(
                    "{} does not name one year, month, ISO week, day or hour; use a pattern such as %Y, %Y%m, %G%V, %Y%m%d or %Y%m%d%H",
                    quote(pattern)
                )
            })
        };
        let template = Self {
            before: before.strip_prefix("default:").unwrap_or(before).into(),
            placeholder: placeholder.into(),
            after: after.into(),
            calendar: pattern.map(calendar).transpose()?,
        };
        let part = template
            .calendar
            .as_ref()
            .and_then(|it| it.name(it.number(jiff::civil::date(2025, 1, 1).into())));
        crate::layout::table_name(&template.fill(part.as_deref().unwrap_or("0")))?;
        Ok(Some(template))
    }

    /// What all the names begin with.
    pub fn prefix(&self) -> &str {
        &self.before
    }

    pub fn placeholder(&self) -> &str {
        &self.placeholder
    }

    /// The field that the placeholder names.
    pub fn field(&self) -> &str {
        let mut inside = self.placeholder.trim_matches(['{', '}']).split(':');
        inside.next().unwrap_or_default().trim()
    }

    pub fn is_by_time(&self) -> bool {
        self.calendar.is_some()
    }

    pub fn fill(&self, part: &str) -> String {
        [&self.before, part, &self.after].concat()
    }

    /// What stands for the placeholder in `name`, if that fits. Only a layout knows its shards, so
    /// here any text passes for one.
    pub fn part_of<'n>(&self, name: &'n str) -> Option<&'n str> {
        let part = name.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        let fits = |calendar: &Calendar| calendar.read(part).is_some();
        (!part.is_empty() && self.calendar.as_ref().is_none_or(fits)).then_some(part)
    }
}

impl fmt::Display for NameTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fill(&self.placeholder))
    }
}
