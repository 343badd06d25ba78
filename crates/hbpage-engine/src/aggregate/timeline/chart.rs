//! Lays out bars of a round length over a stretch of time.

use hbpage_model::{Error, Field, Kind, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Bar;
use crate::aggregate::step::{TimeStep, past_repeat};

/// A chart takes the shortest step that needs at most `most_steps` bars, but none before `shortest`.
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
        let names = TimeStep::ALL.map(|(name, _)| name);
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
        field: Option<&Field>,
        scale: Scale,
    ) -> Option<Self> {
        let whole_days = field.is_some_and(|it| it.kind() == Kind::Date);
        let edge = |time: &Value<'static>| match field.is_some_and(Field::is_wall_clock) {
            true => edge(&past_repeat(time.clone(), zone)?, zone),
            false => edge(time, zone),
        };
        let fits = |(_, step): &(_, TimeStep)| {
            step.about_seconds() * scale.most_steps > last - first
                && (!whole_days || step.kind() == Kind::Date)
        };
        let mut steps = TimeStep::ALL.into_iter().skip(scale.shortest);
        let longest = steps.next_back()?;
        let (name, step) = steps.find(fits).unwrap_or(longest);
        let mut time = step.start(&Value::Timestamp(Timestamp::from_second(first).ok()?), zone)?;
        let mut edges = vec![edge(&time)?];
        while edges.last()?.0 <= last {
            time = step.end(&time, zone)?;
            edges.push(edge(&time)?);
        }
        edges.dedup();
        let bar = |pair: &[(i64, String)]| Bar {
            from: pair[0].1.clone(),
            before: pair[1].1.clone(),
            rows: 0,
        };
        Some(Self {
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

/// Where a bar begins or ends: as a second, and as a query's `from` reads it.
fn edge(time: &Value<'_>, zone: &TimeZone) -> Option<(i64, String)> {
    match *time {
        Value::Timestamp(instant) => {
            let text = instant.display_with_offset(zone.to_offset(instant));
            Some((instant.as_second(), text.to_string()))
        }
        Value::Date(day) => Some((
            zone.to_timestamp(day.into()).ok()?.as_second(),
            day.to_string(),
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::times::CHARTED_SECONDS;

    fn chart(seconds: &[i64], zone: &TimeZone) -> Chart {
        let (first, last) = (seconds.iter().min(), seconds.iter().max());
        let (first, last) = (*first.unwrap(), *last.unwrap());
        let mut chart = Chart::new(first, last, zone, None, Scale::AUTOMATIC).unwrap();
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
    fn bars_below_a_day_are_a_summarys_groups_across_a_clock_change() {
        let second = |time: &str| time.parse::<Timestamp>().unwrap().as_second();
        for (zone, change, hours) in [
            (
                "Australia/Lord_Howe",
                "2024-10-05T15:30:00Z",
                "01:00+10:30 02:30+11:00 03:00+11:00",
            ),
            (
                "Australia/Lord_Howe",
                "2024-04-06T15:00:00Z",
                "01:00+11:00 01:30+10:30 02:00+10:30",
            ),
            (
                "Europe/Berlin",
                "2024-10-27T01:00:00Z",
                "02:00+02:00 02:00+01:00 03:00+01:00",
            ),
        ] {
            let (zone, change) = (TimeZone::get(zone).unwrap(), second(change));
            let chart = |step, reach| {
                let scale = Scale::named(step).unwrap();
                Chart::new(change - reach, change + reach, &zone, None, scale).unwrap()
            };
            let start = |bar: &Bar| format!("{}{}", &bar.from[11..16], &bar.from[19..]);
            assert_eq!(
                Vec::from_iter(chart("hour", 3600).bars.iter().map(start)).join(" "),
                hours
            );

            for name in ["15 minutes", "hour", "3 hours", "6 hours"] {
                let (chart, step) = (
                    chart(name, 50_000),
                    TimeStep::of(name, "at", Kind::Timestamp),
                );
                let step = step.unwrap();
                for time in (change - 49_800..change + 50_000).step_by(300) {
                    let instant =
                        |second| Value::Timestamp(Timestamp::from_second(second).unwrap());
                    let bar = &chart.bars[chart.bar_of(time).unwrap()];
                    assert_eq!(
                        step.start(&instant(time), &zone),
                        Some(instant(second(&bar.from)))
                    );
                }
            }
        }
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
