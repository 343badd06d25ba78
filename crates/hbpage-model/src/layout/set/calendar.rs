//! The periods that tables are named after, such as `%Y%m`.

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use jiff::fmt::strtime;

/// A Monday, so that weeks count from it too.
const ORIGIN: DateTime = datetime(1, 1, 1, 0, 0, 0, 0);

/// A pattern that gives each period a name of its own. Periods are numbered from the year 1.
#[derive(Clone, Debug)]
pub(super) struct Calendar {
    pattern: String,
    pub period: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Period {
    Months(i64),
    Hours(i64),
}

/// Each period, with a pattern and a text that complete its name to its first day.
const PERIODS: [(Period, &str, &str); 5] = [
    (Period::Months(12), "|%m%d", "|0101"),
    (Period::Months(1), "|%d", "|01"),
    (Period::Hours(7 * 24), "|%u", "|1"),
    (Period::Hours(24), "", ""),
    (Period::Hours(1), "", ""),
];

impl Calendar {
    /// `None` unless the pattern names each year, month, ISO week, day or hour.
    pub fn new(pattern: &str) -> Option<Self> {
        // Weeks that begin on Sunday, or anew with the year, differ from ISO's on the last two.
        let samples = [
            datetime(2024, 12, 31, 17, 45, 9, 0),
            datetime(2025, 1, 11, 1, 30, 0, 0),
            datetime(2025, 1, 1, 0, 0, 0, 0),
            datetime(2024, 3, 10, 0, 0, 0, 0),
        ];
        let calendars = PERIODS.map(|(period, ..)| Self {
            pattern: pattern.into(),
            period,
        });
        calendars.into_iter().find(|calendar| {
            samples.into_iter().all(|time| {
                let name = calendar.name(calendar.number(time));
                name.is_some() && name == strtime::format(pattern, time).ok()
            })
        })
    }

    pub fn number(&self, time: DateTime) -> i64 {
        match self.period {
            Period::Months(length) => {
                (12 * (i64::from(time.year()) - 1) + i64::from(time.month()) - 1).div_euclid(length)
            }
            Period::Hours(length) => time.duration_since(ORIGIN).as_hours().div_euclid(length),
        }
    }

    /// `None` if it would read back as another period, as `%y` does outside its century.
    pub fn name(&self, number: i64) -> Option<String> {
        self.spell(number)
            .filter(|name| self.parse(name) == Some(number))
    }

    /// The period that has exactly this name.
    pub fn read(&self, name: &str) -> Option<i64> {
        self.parse(name)
            .filter(|&number| self.spell(number).as_deref() == Some(name))
    }

    fn spell(&self, number: i64) -> Option<String> {
        let start = match self.period {
            Period::Months(length) => {
                ORIGIN.checked_add(jiff::Span::new().try_months(number * length).ok()?)
            }
            Period::Hours(length) => {
                ORIGIN.checked_add(SignedDuration::from_hours(number * length))
            }
        };
        strtime::format(&self.pattern, start.ok()?).ok()
    }

    fn parse(&self, name: &str) -> Option<i64> {
        let (_, pattern, text) = PERIODS.iter().find(|(period, ..)| *period == self.period)?;
        let start = DateTime::strptime(
            format!("{}{pattern}", self.pattern),
            format!("{name}{text}"),
        );
        Some(self.number(start.ok()?)).filter(|&number| number >= 0)
    }
}
