//! Lays out bars of a round length over a stretch of time.

use hbpage_model::Error;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::Bar;
use crate::scan::local_second;

/// A chart takes the first of `STEPS`, from `shortest` on, of which at most `most_steps` cover it.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    shortest: usize,
    most_steps: i64,
}

impl Scale {
    pub const AUTOMATIC: Self = Self {
        shortest: 0,
        most_steps: 90,
    };

    /// It leaves room for the days of a year.
    pub fn named(step: &str) -> hbpage_model::Result<Self> {
        let names = STEPS.map(|(name, _)| name);
        let shortest = names.iter().position(|name| *name == step);
        let refusal = || {
            format!(
                "`{step:.60}` is not a step; use one of {}",
                names.join(", ")
            )
        };
        Ok(Self {
            shortest: shortest.ok_or_else(|| Error::request(refusal()))?,
            most_steps: 400,
        })
    }
}

#[derive(Clone, Copy)]
enum Step {
    Seconds(i64),
    Day,
    Week,
    Months(i16),
}

const STEPS: [(&str, Step); 17] = [
    ("second", Step::Seconds(1)),
    ("5 seconds", Step::Seconds(5)),
    ("15 seconds", Step::Seconds(15)),
    ("minute", Step::Seconds(60)),
    ("5 minutes", Step::Seconds(300)),
    ("15 minutes", Step::Seconds(900)),
    ("hour", Step::Seconds(3600)),
    ("3 hours", Step::Seconds(3 * 3600)),
    ("6 hours", Step::Seconds(6 * 3600)),
    ("day", Step::Day),
    ("week", Step::Week),
    ("month", Step::Months(1)),
    ("quarter", Step::Months(3)),
    ("year", Step::Months(12)),
    ("5 years", Step::Months(60)),
    ("10 years", Step::Months(120)),
    ("25 years", Step::Months(300)),
];

/// Times are in seconds since 1970. The default has no bars.
#[derive(Default)]
pub(super) struct Chart {
    pub step: Option<&'static str>,
    pub bars: Vec<Bar>,
    /// Where each bar begins, and where the last one ends.
    edges: Vec<i64>,
}

impl Chart {
    /// Empty bars from the one that holds `first` to the one that holds `last`.
    pub fn new(
        first: i64,
        last: i64,
        zone: &TimeZone,
        whole_days: bool,
        scale: Scale,
    ) -> Result<Self, jiff::Error> {
        let fits = |step: Step| {
            step.about_seconds() * scale.most_steps > last - first
                && !(whole_days && matches!(step, Step::Seconds(_)))
        };
        let (name, step) = STEPS
            .into_iter()
            .skip(scale.shortest)
            .find(|(_, step)| fits(*step))
            .unwrap_or(STEPS[STEPS.len() - 1]);
        let edges = step.edges(Timestamp::from_second(first)?, last, zone)?;
        let bar = |pair: &[(i64, String)]| Bar {
            from: pair[0].1.clone(),
            before: pair[1].1.clone(),
            rows: 0,
        };
        Ok(Self {
            step: Some(name),
            bars: edges.windows(2).map(bar).collect(),
            edges: edges.iter().map(|(second, _)| *second).collect(),
        })
    }

    pub fn bar_of(&self, second: i64) -> Option<usize> {
        let passed = self.edges.partition_point(|edge| *edge <= second);
        passed.checked_sub(1).filter(|bar| *bar < self.bars.len())
    }

    /// Rows at a time outside the chart are left out.
    pub fn add(&mut self, second: i64, rows: u64) {
        if let Some(bar) = self.bar_of(second) {
            self.bars[bar].rows += rows;
        }
    }
}

impl Step {
    fn about_seconds(self) -> i64 {
        const DAY: i64 = 86_400;
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Day => DAY,
            Self::Week => 7 * DAY,
            Self::Months(months) => i64::from(months) * 30 * DAY,
        }
    }

    /// Round times in the zone, from the last that is not after `first` to the first after `last`,
    /// each as a second and as a parameter.
    fn edges(
        self,
        first: Timestamp,
        last: i64,
        zone: &TimeZone,
    ) -> Result<Vec<(i64, String)>, jiff::Error> {
        let day = zone.to_datetime(first).date();
        let (start, span) = match self {
            Self::Seconds(step) => {
                let local = local_second(first.as_second(), zone);
                let start = first.as_second() - local.rem_euclid(step);
                let edges = (start..=last + step).step_by(step as usize).map(|second| {
                    let edge = Timestamp::from_second(second)?;
                    Ok((
                        second,
                        edge.display_with_offset(zone.to_offset(edge)).to_string(),
                    ))
                });
                return edges.collect();
            }
            Self::Day => (day, 1.day()),
            Self::Week => (
                day.checked_sub(day.weekday().to_monday_zero_offset().days())?,
                1.week(),
            ),
            Self::Months(step) => {
                let month = i32::from(day.year()) * 12 + i32::from(day.month()) - 1;
                let month = month - month % i32::from(step);
                (
                    Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1)?,
                    step.months(),
                )
            }
        };
        let mut edges = Vec::new();
        for day in start.series(span) {
            let second = zone.to_timestamp(day.into())?.as_second();
            edges.push((second, day.to_string()));
            if second > last {
                break;
            }
        }
        Ok(edges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::times::CHARTED_SECONDS;

    fn chart(seconds: &[i64], zone: &TimeZone) -> Chart {
        let (first, last) = (seconds.iter().min(), seconds.iter().max());
        let (first, last) = (*first.unwrap(), *last.unwrap());
        let mut chart = Chart::new(first, last, zone, false, Scale::AUTOMATIC).unwrap();
        seconds.iter().for_each(|second| chart.add(*second, 1));
        chart
    }

    #[test]
    fn days_follow_the_zone_across_a_clock_change() {
        let times = [
            "2024-03-30T23:00:00Z",
            "2024-03-31T21:59:59Z",
            "2024-03-31T22:00:00Z",
            "2024-04-30T00:00:00Z",
        ];
        let seconds = times.map(|time| time.parse::<Timestamp>().unwrap().as_second());
        let Chart { step, bars, .. } = chart(&seconds, &TimeZone::get("Europe/Berlin").unwrap());
        assert_eq!(step, Some("day"));
        let short_day = Bar {
            from: "2024-03-31".into(),
            before: "2024-04-01".into(),
            rows: 2,
        };
        assert_eq!((&bars[0], bars[1].rows, bars.len()), (&short_day, 1, 31));
    }

    #[test]
    fn any_spread_of_times_gives_few_bars_that_hold_every_row() {
        let mut random = fastrand::Rng::with_seed(7);
        for zone in ["UTC", "Asia/Kathmandu", "America/Sao_Paulo", "Pacific/Apia"] {
            let zone = TimeZone::get(zone).unwrap();
            for bits in 0..36 {
                let start = random.i64(-1_000_000_000..2_000_000_000);
                let end = (start + (1 << bits)).min(CHARTED_SECONDS.end);
                let seconds: Vec<_> = (0..50).map(|_| random.i64(start..end)).collect();
                let bars = chart(&seconds, &zone).bars;
                assert!(bars.len() <= 92, "{} bars", bars.len());
                assert_eq!(bars.iter().map(|bar| bar.rows).sum::<u64>(), 50);
                assert!(bars[0].rows > 0 && bars[bars.len() - 1].rows > 0);
            }
        }
    }
}
