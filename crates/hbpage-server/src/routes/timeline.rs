//! Rows over time, from one bounded read of the time field.

use std::time::Duration;

use axum::response::Response;
use hbpage::{Kind, Value};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;
use utoipa::ToSchema;

use super::json;
use crate::admission::Work;
use crate::call::Call;
use crate::problem::{Code, Problem};

const DEFAULT_BUDGET: Duration = Duration::from_secs(2);
const MOST_ROWS: usize = 1_000_000;
const MOST_STEPS: i64 = 90;
/// The years 1000 to 2999. Times beyond them are stand-ins such as 9999-12-31, and would leave
/// all the real ones in one bar.
const CHARTED_SECONDS: std::ops::Range<i64> = -30_610_224_000..32_503_680_000;

#[derive(Serialize, ToSchema)]
struct Timeline {
    /// How long a bar is, such as `day` or `6 hours`; null with no bars.
    #[schema(required)]
    step: Option<&'static str>,
    /// From the earliest row to the latest, without gaps.
    bars: Vec<Bar>,
    /// How many rows were read.
    rows: usize,
    /// How many of them are in no bar: their time is missing, or outside the years 1000 to 2999.
    undated: usize,
    /// False if the read was cut short, which makes every bar a lower bound.
    exact: bool,
}

/// The query's rows between `from` and `before`. An outer bar may reach past the query's own range.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
struct Bar {
    from: String,
    before: String,
    rows: u64,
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

/// Matching rows over time
///
/// Reads the time field of at most a million rows, for at most `budget` (2s by default).
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/timeline",
    tag = "rows",
    responses((status = OK, description = "The bars.", body = Timeline))
)]
pub(super) async fn timeline(mut call: Call) -> Result<Response, Problem> {
    let _slot = call.admit(Work::Count).await?;
    let layout = call.table.layout();
    let field = layout.time_field().ok_or_else(|| {
        Problem::invalid("this table's layout names no `time` field, so it has no timeline")
    })?;
    let budget = call.parameters.duration("budget");
    let budget = budget.unwrap_or(DEFAULT_BUDGET.min(call.app.settings.budget));
    let query = call.query.clone().select([field.name()]).reverse(false);
    let mut rows = call.table.rows(&query)?;
    let (mut seconds, mut read) = (Vec::new(), 0);
    let reading = async {
        while let Some(batch) = rows.next_batch().await? {
            let taken = &batch[..batch.len().min(MOST_ROWS - read)];
            seconds.extend(
                taken
                    .iter()
                    .filter_map(|row| second(row.get(field.name())?)),
            );
            read += taken.len();
            if taken.len() < batch.len() {
                return Ok(false);
            }
            tokio::task::yield_now().await;
        }
        Ok(true)
    };
    let finished = tokio::time::timeout(budget, reading)
        .await
        .unwrap_or(Ok(false));
    let exact = finished.map_err(|error| call.problem(error))?;
    drop(rows);

    let whole_days = field.kind() == Kind::Date;
    let zone = if whole_days {
        &TimeZone::UTC
    } else {
        layout.timezone()
    };
    let (step, bars) = chart(&seconds, zone, whole_days).map_err(|error| {
        Problem::new(Code::Internal, format!("cannot lay out the bars: {error}"))
    })?;
    let undated = read - seconds.len();
    json(&Timeline {
        step,
        bars,
        rows: read,
        undated,
        exact,
    })
}

/// A date stands for its midnight in UTC.
fn second(time: Value<'_>) -> Option<i64> {
    let instant = match time {
        Value::Timestamp(instant) => instant,
        Value::Date(day) => TimeZone::UTC.to_timestamp(day.into()).ok()?,
        _ => return None,
    };
    let floor = instant.as_second() - i64::from(instant.subsec_nanosecond() < 0);
    CHARTED_SECONDS.contains(&floor).then_some(floor)
}

fn chart(
    seconds: &[i64],
    zone: &TimeZone,
    whole_days: bool,
) -> Result<(Option<&'static str>, Vec<Bar>), jiff::Error> {
    let (Some(&first), Some(&last)) = (seconds.iter().min(), seconds.iter().max()) else {
        return Ok((None, Vec::new()));
    };
    let fits = |step: Step| {
        step.about_seconds() * MOST_STEPS > last - first
            && !(whole_days && matches!(step, Step::Seconds(_)))
    };
    let (name, step) = STEPS
        .into_iter()
        .find(|(_, step)| fits(*step))
        .unwrap_or(STEPS[STEPS.len() - 1]);
    let edges = step.edges(Timestamp::from_second(first)?, last, zone)?;
    let bar = |pair: &[(i64, String)]| Bar {
        from: pair[0].1.clone(),
        before: pair[1].1.clone(),
        rows: 0,
    };
    let mut bars: Vec<_> = edges.windows(2).map(bar).collect();
    for second in seconds {
        bars[edges[1..].partition_point(|(edge, _)| edge <= second)].rows += 1;
    }
    Ok((Some(name), bars))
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
                let local = first.as_second() + i64::from(zone.to_offset(first).seconds());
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

    #[test]
    fn days_follow_the_zone_across_a_clock_change() {
        let times = [
            "2024-03-30T23:00:00Z",
            "2024-03-31T21:59:59Z",
            "2024-03-31T22:00:00Z",
            "2024-04-30T00:00:00Z",
        ];
        let seconds = times.map(|time| time.parse::<Timestamp>().unwrap().as_second());
        let (step, bars) =
            chart(&seconds, &TimeZone::get("Europe/Berlin").unwrap(), false).unwrap();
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
                let (_, bars) = chart(&seconds, &zone, false).unwrap();
                assert!(bars.len() as i64 <= MOST_STEPS + 2, "{} bars", bars.len());
                assert_eq!(bars.iter().map(|bar| bar.rows).sum::<u64>(), 50);
                assert!(bars[0].rows > 0 && bars[bars.len() - 1].rows > 0);
            }
        }
    }
}
