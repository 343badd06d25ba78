//! Typed dates and times.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::value::quote;

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// The date, if the text spells one with no time of day.
pub(in crate::layout) fn parse_day(text: &str) -> Option<Date> {
    let parsed = ParsedTime::parse(text.trim()).ok()?;
    parsed.time.is_none().then_some(parsed.date)
}

/// The first day of a month that is spelled with no day, as in `2026-03` or `March 2026`.
pub(in crate::layout) fn parse_month(text: &str) -> Option<Date> {
    let mut scanner = Scanner(text);
    let (month, year) = match scanner.name(&MONTHS) {
        Some(month) => {
            scanner.take(is_date_mark);
            (month, scanner.digits())
        }
        None => {
            let year = scanner.digits();
            scanner.take(is_date_mark);
            let month = Some(scanner.digits()).filter(|digits| digits.len() <= 2)?;
            scanner.eat(&["月", "월"]);
            (month.parse().ok()?, year)
        }
    };
    let is_month = scanner.0.is_empty() && year.len() == 4;
    Date::new(year.parse().ok()?, month, 1)
        .ok()
        .filter(|_| is_month)
}

fn is_date_mark(c: char) -> bool {
    c.is_whitespace() || "-/.,年月년월".contains(c)
}

/// Java's `Date` and Unix's `date` put the year last: `Fri Mar 01 08:15:00 UTC 2024`. This gives
/// such text with its year after the day.
fn with_year_before_time(text: &str) -> Option<String> {
    let words: Vec<_> = text.split_whitespace().collect();
    let (year, words) = words.split_last()?;
    let (day, time) = words.split_at(words.iter().position(|word| word.contains(':'))?);
    let has_month = day.iter().any(|word| Scanner(word).name(&MONTHS).is_some());
    let is_year = |word: &&str| word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    (has_month && is_year(year) && !day.iter().any(is_year))
        .then(|| [day, &[year], time].concat().join(" "))
}

/// Spreadsheets save a date with a time of midnight, so that is accepted too.
pub(in crate::layout) fn parse_date(text: &str) -> Result<Date, String> {
    let parsed = ParsedTime::parse(text)?;
    if parsed.time.is_some_and(|time| time != Time::midnight()) {
        return Err(format!(
            "{} has a time of day, but the field is a date; write only its day in the layout's zone",
            quote(text)
        ));
    }
    Ok(parsed.date)
}

/// A date alone is its first instant, and a time without an offset is read in `zone`.
pub(in crate::layout) fn parse_timestamp(
    text: &str,
    zone: &TimeZone,
    repeated_is_earlier: bool,
) -> Result<Timestamp, String> {
    let ParsedTime { date, time, offset } = ParsedTime::parse(text)?;
    match (time.map(|time| date.to_datetime(time)), offset) {
        (None, _) => start_of_day(date, zone),
        (Some(wall), None) => locate(wall, zone, repeated_is_earlier),
        (Some(wall), Some(offset)) => offset.to_timestamp(wall).map_err(|_| out_of_range(wall)),
    }
}

fn start_of_day(date: Date, zone: &TimeZone) -> Result<Timestamp, String> {
    let midnight = date.to_datetime(Time::midnight());
    zone.to_timestamp(midnight)
        .map_err(|_| out_of_range(midnight))
}

/// The instant at which clocks in `zone` show `wall`.
#[inline]
pub(in crate::layout) fn locate(
    wall: DateTime,
    zone: &TimeZone,
    repeated_is_earlier: bool,
) -> Result<Timestamp, String> {
    let name = || zone.iana_name().unwrap_or("the layout's zone");
    let offset = match zone.to_ambiguous_timestamp(wall).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Fold { before, .. } if repeated_is_earlier => before,
        AmbiguousOffset::Fold { before, after } => {
            return Err(format!(
                "{wall} happens twice in {}, as clocks go back; add the offset {before} or {after}",
                name()
            ));
        }
        AmbiguousOffset::Gap { .. } => {
            return Err(format!(
                "{wall} does not exist in {}, as clocks go forward; check the timezone",
                name()
            ));
        }
    };
    offset.to_timestamp(wall).map_err(|_| out_of_range(wall))
}

fn out_of_range(wall: DateTime) -> String {
    format!("{wall} is out of range: timestamps lie between -9999-01-02 and 9999-12-30")
}

/// Whether digits such as 20240305 or 20240305093000 are far likelier a date than a count.
pub(in crate::layout) fn is_compact_time(digits: &str) -> bool {
    matches!(digits.len(), 8 | 12 | 14)
        && ParsedTime::parse(digits).is_ok_and(|parsed| (1900..2200).contains(&parsed.date.year()))
}

struct ParsedTime {
    date: Date,
    time: Option<Time>,
    offset: Option<Offset>,
}

/// Why text is no time. Each completes a sentence whose subject is the text.
enum TimeError {
    Unknown,
    NoSuchDay,
    NoSuchTime,
    ShortYear,
    ZoneAbbreviation(String),
    DayOrMonth(Date, Date),
}

impl ParsedTime {
    fn parse(text: &str) -> Result<Self, String> {
        let reread = |fault| match with_year_before_time(text) {
            Some(reordered) => Scanner(&reordered).whole(),
            None => Err(fault),
        };
        Scanner(text).whole().or_else(reread).map_err(|fault| {
            let cause = match fault {
                TimeError::Unknown if parse_month(text).is_some() => {
                    "is a whole month; write it like 2024-03-05, with a day"
                }
                TimeError::ZoneAbbreviation(name) => &format!(
                    "names its zone `{name}`, and such abbreviations are ambiguous; write it like 2024-03-05T09:30:00+08:00, or with no zone to mean the layout's zone"
                ),
                TimeError::Unknown => {
                    "is not a date or time; write it like 2024-03-05 or 2024-03-05T09:30:00+08:00"
                }
                TimeError::NoSuchDay => "is not a day of the calendar",
                TimeError::NoSuchTime => "has a time of day or an offset that does not exist",
                TimeError::ShortYear => {
                    "has no four-digit year, so its order is ambiguous; write it like 2024-03-05"
                }
                TimeError::DayOrMonth(a, b) => {
                    &format!("is ambiguous: it could be {a} or {b}; write one of those")
                }
            };
            format!("{} {cause}", quote(text))
        })
    }
}

#[derive(Clone, Copy)]
enum HalfDay {
    Morning,
    Afternoon,
    /// Its 12 may be the start or the end of the day, so that is refused.
    Evening,
}

/// The text that is still to be read.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .0
            .split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|c| c.is_ascii_digit())
    }

    fn spaces(&mut self) {
        self.take(|c| c.is_whitespace() || c == ',');
    }

    fn eat(&mut self, words: &[&str]) -> bool {
        let starts = |word: &&&str| {
            let start = self.0.get(..word.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let length = words.iter().find(starts).map_or(0, |word| word.len());
        self.0 = &self.0[length..];
        length > 0
    }

    /// Takes one of `names`, or at least its first three letters, and gives its number from 1.
    fn name(&mut self, names: &[&str]) -> Option<i8> {
        let mut ahead = Scanner(self.0);
        let word = ahead.take(|c| c.is_ascii_alphabetic());
        let is_meant = |name: &&str| word.len() >= 3 && Scanner(name).eat(&[word]);
        let index = names.iter().position(is_meant)?;
        self.0 = ahead.0;
        Some(index as i8 + 1)
    }

    fn whole(&mut self) -> Result<ParsedTime, TimeError> {
        if self.name(&WEEKDAYS).is_some() {
            self.spaces();
        }
        let date = self.date()?;
        let (mut time, mut offset) = (None, None);
        if !self.0.is_empty() {
            // Korean ends a date with a point.
            self.eat(&[". "]);
            self.spaces();
            self.eat(&["T", "_"]);
            time = Some(self.time()?);
            self.spaces();
            offset = self.offset()?;
        }
        // Java's ZonedDateTime adds the zone's name, which the offset makes needless.
        let is_zone_name = offset.is_some() && self.0.starts_with('[') && self.0.ends_with(']');
        let is_abbreviation =
            (2..=5).contains(&self.0.len()) && self.0.bytes().all(|byte| byte.is_ascii_uppercase());
        match self.0.is_empty() || is_zone_name {
            true => Ok(ParsedTime { date, time, offset }),
            false if is_abbreviation && offset.is_none() => {
                Err(TimeError::ZoneAbbreviation(self.0.to_owned()))
            }
            false => Err(TimeError::Unknown),
        }
    }

    fn date(&mut self) -> Result<Date, TimeError> {
        let make =
            |year: i16, month, day| Date::new(year, month, day).map_err(|_| TimeError::NoSuchDay);
        if let 8 | 12 | 14 = Scanner(self.0).digits().len() {
            let (digits, rest) = self.0.split_at(8);
            self.0 = rest;
            let (year, month, day) = (&digits[..4], &digits[4..6], &digits[6..]);
            return make(number(year)?, number(month)?, number(day)?);
        }

        let (mut numbers, mut count, mut named_month, mut mark) = ([""; 3], 0, None, "");
        for place in 0..3 {
            if place > 0 {
                mark = self.take(is_date_mark);
            }
            if named_month.is_none()
                && let Some(month) = self.name(&MONTHS)
            {
                named_month = Some(month);
                continue;
            }
            numbers[count] = self.digits();
            if numbers[count].is_empty() {
                return Err(TimeError::Unknown);
            }
            count += 1;
            if !self.0.starts_with(['-', '/']) {
                self.eat(&["st", "nd", "rd", "th", "日", "号", "일"]);
            }
        }
        let is_year = |digits: &str| digits.len() == 4;
        match (named_month, numbers) {
            (Some(month), [year, day, _] | [day, year, _]) if is_year(year) => {
                make(number(year)?, month, two_digits(day)?)
            }
            (None, [year, month, day]) if is_year(year) => {
                make(number(year)?, two_digits(month)?, two_digits(day)?)
            }
            (None, [first, second, year]) if is_year(year) => {
                let (year, first, second) =
                    (number(year)?, two_digits(first)?, two_digits(second)?);
                match (make(year, second, first), make(year, first, second)) {
                    // Wherever dates are written with points, the day comes first.
                    (Ok(day_first), Ok(month_first))
                        if day_first != month_first && !mark.starts_with('.') =>
                    {
                        Err(TimeError::DayOrMonth(month_first, day_first))
                    }
                    (day_first, month_first) => day_first.or(month_first),
                }
            }
            _ if numbers.iter().all(|digits| digits.len() <= 2) => Err(TimeError::ShortYear),
            _ => Err(TimeError::Unknown),
        }
    }

    fn time(&mut self) -> Result<Time, TimeError> {
        let half_day = self.leading_half_day();
        self.spaces();
        let first = self.digits();
        let (hour, minute, second) = match first.len() {
            1 | 2 if self.eat(&["时", "時", "点", "點", "시"]) => {
                let minute = self.counted(&["分", "분"]);
                let second = minute.and_then(|_| self.counted(&["秒", "초"]));
                (first, minute.unwrap_or("0"), second)
            }
            4 => (&first[..2], &first[2..], None),
            6 => (&first[..2], &first[2..4], Some(&first[4..])),
            1 | 2 if self.eat(&[":"]) => (
                first,
                self.digits(),
                self.eat(&[":"]).then(|| self.digits()),
            ),
            _ => return Err(TimeError::Unknown),
        };
        let mut nanos = 0;
        if second.is_some() && self.eat(&[".", ","]) {
            let digits = self.digits();
            let missing = 9_usize
                .checked_sub(digits.len())
                .ok_or(TimeError::Unknown)?;
            nanos = number::<i32>(digits)? * 10_i32.pow(missing as u32);
        }
        self.spaces();
        let mut hour: i8 = two_digits(hour)?;
        let is_afternoon = self.eat(&["pm", "p.m."]);
        if is_afternoon || self.eat(&["am", "a.m."]) {
            if !(1..=12).contains(&hour) || half_day.is_some() {
                return Err(TimeError::NoSuchTime);
            }
            hour = hour % 12 + 12 * i8::from(is_afternoon);
        }
        hour = match (half_day, hour) {
            (None, _) | (Some(HalfDay::Afternoon), 13..) => hour,
            (Some(HalfDay::Morning), ..=12) => hour % 12,
            (Some(HalfDay::Afternoon), _) => hour % 12 + 12,
            (Some(HalfDay::Evening), 5..=11 | 17..=23) => hour % 12 + 12,
            _ => return Err(TimeError::NoSuchTime),
        };
        let (minute, second) = (two_digits(minute)?, second.map_or(Ok(0), two_digits)?);
        Time::new(hour, minute, second, nanos).map_err(|_| TimeError::NoSuchTime)
    }

    /// Chinese, Japanese and Korean name the half of the day before the hour.
    fn leading_half_day(&mut self) -> Option<HalfDay> {
        let names: [(&[&str], _); 3] = [
            (&["上午", "早上", "凌晨", "午前", "오전"], HalfDay::Morning),
            (&["下午", "午後", "오후"], HalfDay::Afternoon),
            (&["晚上"], HalfDay::Evening),
        ];
        names
            .into_iter()
            .find_map(|(words, half)| self.eat(words).then_some(half))
    }

    /// Takes digits with one of `units` after them, as in `15分`, or else nothing.
    fn counted(&mut self, units: &[&str]) -> Option<&'a str> {
        let mut ahead = Scanner(self.0.trim_start());
        let digits = ahead.digits();
        ahead.eat(units).then(|| {
            self.0 = ahead.0;
            digits
        })
    }

    fn offset(&mut self) -> Result<Option<Offset>, TimeError> {
        let is_named_utc = self.eat(&["Z", "UTC", "GMT"]);
        let sign = match () {
            () if self.eat(&["+"]) => 1,
            () if self.eat(&["-", "\u{2212}"]) => -1,
            () => return Ok(is_named_utc.then_some(Offset::UTC)),
        };
        let first = self.digits();
        let (hours, minutes) = match first.len() {
            4 => first.split_at(2),
            1 | 2 if self.eat(&[":"]) => (first, self.digits()),
            1 | 2 => (first, "0"),
            _ => return Err(TimeError::Unknown),
        };
        let (hours, minutes) = (two_digits(hours)?, two_digits(minutes)?);
        let seconds = sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60);
        let offset = Offset::from_seconds(seconds).ok().filter(|_| minutes < 60);
        offset.map(Some).ok_or(TimeError::NoSuchTime)
    }
}

/// A month, day, hour, minute or second. A third digit is a slip, even if the first is a zero.
fn two_digits(digits: &str) -> Result<i8, TimeError> {
    match digits.len() {
        ..=2 => number(digits),
        _ => Err(TimeError::Unknown),
    }
}

fn number<T: std::str::FromStr>(digits: &str) -> Result<T, TimeError> {
    digits.parse().map_err(|_| TimeError::Unknown)
}
