//! Counts a query's rows by time, for a chart: from a page map, or by reading every row's time.

mod chart;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use hbpage_model::plan::{Lane, Plan};
use hbpage_model::query::{Conditions, Interval, Rule, Subject};
use hbpage_model::raw::Logic;
use hbpage_model::{Error, ErrorKind, Query, Result, Value};
use serde::Serialize;

use crate::index::read::SharedMap;
use crate::rank::Ranks;
use crate::rank::map::{MapCache, PrivateMap, Segments};
use crate::rank::tally::Passed;
use crate::scan::{
    Merge, Pace, Run, Source, Span, Stop, TimeField, TimedRows, Wanted, fold, second,
};
use chart::{Chart, Scale};

/// Without a map each row's time is held until the bars are laid out, up to this many. A longer
/// history is read a second time.
const HELD_ROWS: u64 = if cfg!(test) { 10 } else { 1_000_000 };
/// Neighbouring segments are read in one call until they hold this many rows.
const JOINED_ROWS: u64 = 512;

/// A query's rows over time, in about 90 bars at most, or 400 of a chosen step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// How long a bar is, such as `day` or `6 hours`. `None` if there are no bars.
    pub step: Option<&'static str>,
    /// From the earliest row to the latest, without gaps.
    pub bars: Vec<Bar>,
    /// How many rows were counted.
    pub rows: u64,
    /// How many of them are in no bar: their time is missing, or outside the years 1000 to 2999.
    pub undated: u64,
    /// False if the count was cut short, which makes every bar a lower bound.
    pub exact: bool,
    /// Whether rows were left out that may be another id's. See [`Query::all_keys`](hbpage_model::Query::all_keys).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// Whether the query's own range begins within the first bar. To narrow the query to that bar,
    /// keep its own start.
    pub begins_inside: bool,
    /// Whether it ends within the last bar.
    pub ends_inside: bool,
}

/// One step of a [`Timeline`]. The first and the last may reach past the query's own range.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bar {
    /// Where it begins, as [`Query::from`] reads it.
    pub from: String,
    /// Where it ends, as [`Query::before`] reads it.
    pub before: String,
    /// The query's rows between the two.
    pub rows: u64,
}

/// What a chart is laid out by.
#[derive(Clone, Copy)]
struct Axis<'l> {
    time: TimeField<'l>,
    scale: Scale,
}

pub async fn timeline(
    mut source: Source,
    maps: &MapCache,
    query: &Query,
    step: Option<&str>,
) -> Result<Timeline> {
    source.maps_by_pieces = false;
    let source = &Arc::new(source);
    let time = TimeField::of(&source.plan.layout).ok_or_else(|| {
        Error::request("this table's layout names no `time` field, so it has no timeline")
    })?;
    let scale = step.map_or(Ok(Scale::AUTOMATIC), Scale::named)?;
    let axis = Axis { time, scale };
    let charting = async {
        source.ensure_table_if_unread().await?;
        if source.plan.runs_in_time_order() {
            if let Some(shared) = SharedMap::open(source, maps).await
                && maps.charts_from_shared_map(shared.rows())
                && let Some(Some((chart, all))) = source
                    .in_time(from_shared_map(source, query, axis, &shared))
                    .await?
            {
                return Ok((chart, all, true));
            } else if let Some(private) = PrivateMap::open(source, maps, false).await
                && let Some(segments) = private.counted_segments().await?
            {
                return from_map(source, axis, &segments).await;
            }
        }
        from_rows(source, axis).await
    };
    let (chart, all, exact) = source.unless_stalled(charting).await?;
    let conditions = Conditions::of(query, &source.plan.layout)?;
    let bar_of = |time: Option<&Value<'_>>| chart.bar_of(second(time?.clone())?);
    let ranges = || time_ranges(&conditions, time);
    let undated = all.rows - all.dated;
    Ok(Timeline {
        step: chart.step,
        rows: undated + chart.bars.iter().map(|bar| bar.rows).sum::<u64>(),
        undated,
        exact,
        withheld: source.progress.withheld(),
        begins_inside: ranges().any(|range| bar_of(range.low_value()).is_some()),
        ends_inside: ranges().any(|range| bar_of(range.high_value()).is_some()),
        bars: chart.bars,
    })
}

/// The ranges of time within which every matching row lies.
fn time_ranges<'c>(
    conditions: &'c Conditions,
    time: TimeField<'c>,
) -> impl Iterator<Item = &'c Interval> {
    (conditions.logic.conjuncts().iter()).filter_map(move |condition| {
        let Logic::Leaf(predicate) = condition else {
            return None;
        };
        let bounds_time = predicate.subject == Subject::Field(time.index) && !predicate.negated;
        match &predicate.rule {
            Rule::Within(ranges) if bounds_time && ranges.len() == 1 => ranges.first(),
            _ => None,
        }
    })
}

/// The shared map holds no times, so each bar is counted as a query of its own. Returns `None` if
/// the map cannot count one, or if the bars between the first row and the last lack some rows.
async fn from_shared_map(
    source: &Arc<Source>,
    query: &Query,
    axis: Axis<'_>,
    map: &SharedMap,
) -> Result<Option<(Chart, TimedRows)>> {
    let mut ends = TimedRows::default();
    for offset in [0, map.rows().saturating_sub(1)] {
        let Passed { gap, rows } = map.approach(offset, false).await?;
        let (rows, mut time) = (offset - rows + 1, None);
        let mut merge = Merge::new(
            source,
            &Span::ahead_of(gap, false),
            Pace::passing(false, rows, source),
        );
        (merge.take(rows, |entry| time = axis.time.second_in(&entry.row))).await?;
        ends = ends.and(TimedRows::one(time));
    }
    if ends.dated < 2 {
        return Ok(None);
    }
    let (mut chart, layout) = (lay_out(ends, axis)?, &source.plan.layout);
    let name = axis.time.field().name();
    let count = |bar: &Bar| {
        let within = format!("'{name}' >= '{}' and '{name}' < '{}'", bar.from, bar.before);
        let query = query.clone().filter(within);
        async move {
            let plan = Plan::new(layout, &query).ok()?;
            map.rows_of(source.beside(plan, &query).ok()?).await
        }
    };
    let counts = stream::iter(Vec::from_iter(chart.bars.iter().map(count)));
    let counts: Vec<_> = counts.buffered(source.jobs).collect().await;
    if counts.iter().copied().sum::<Option<u64>>() != Some(map.rows()) {
        return Ok(None);
    }
    for (bar, rows) in chart.bars.iter_mut().zip(counts.into_iter().flatten()) {
        bar.rows = rows;
    }
    Ok(Some((chart, ends)))
}

/// A segment whose times all lie in one bar is added unread. The others are read again.
async fn from_map(
    source: &Arc<Source>,
    axis: Axis<'_>,
    segments: &Segments,
) -> Result<(Chart, TimedRows, bool)> {
    let counted = || segments.iter().map(|segment| segment.exact());
    let all = (counted().flatten()).fold(TimedRows::default(), TimedRows::and);
    let (mut chart, mut exact) = (lay_out(all, axis)?, counted().all(|rows| rows.is_some()));
    let mut straddling = Vec::<(Span, u64)>::new();
    for (index, rows) in counted().enumerate() {
        let Some(rows) = rows.filter(|rows| rows.dated > 0) else {
            continue;
        };
        if chart.bar_of(rows.earliest) == chart.bar_of(rows.latest) {
            chart.add(rows.earliest, rows.dated);
            continue;
        }
        let span = segments.span(index);
        match straddling.last_mut() {
            Some((last, last_rows)) if last.high == span.low && *last_rows < JOINED_ROWS => {
                (last.high, *last_rows) = (span.high, *last_rows + rows.rows);
            }
            _ => straddling.push((span, rows.rows)),
        }
    }

    let reads = straddling.into_iter().map(async |(span, rows)| {
        // One row more than is expected lets a single read show that the span has ended.
        let mut merge = Merge::new(source, &span, Pace::passing(false, rows + 1, source));
        let mut seconds = Vec::new();
        let stop = merge.take(u64::MAX, |entry| {
            seconds.extend(axis.time.second_in(&entry.row));
        });
        let stop = source.in_time(stop).await;
        stop.map(|stop| (seconds, stop == Some(Stop::End)))
    });
    let mut reads = stream::iter(Vec::from_iter(reads)).buffer_unordered(source.jobs);
    while let Some((seconds, has_ended)) = reads.next().await.transpose()? {
        seconds.into_iter().for_each(|second| chart.add(second, 1));
        exact &= has_ended;
    }
    Ok((chart, all, exact))
}

async fn from_rows(source: &Arc<Source>, axis: Axis<'_>) -> Result<(Chart, TimedRows, bool)> {
    let (mut seconds, mut all) = (Vec::new(), TimedRows::default());
    let hold = |(rows, more): (TimedRows, Vec<i64>)| {
        all = all.and(rows);
        let room = HELD_ROWS as usize - seconds.len();
        seconds.extend(more.into_iter().take(room));
    };
    let mut exact = read_times(source, axis.time, hold).await?;
    let mut chart = lay_out(all, axis)?;
    let mut add = |seconds: Vec<i64>| seconds.into_iter().for_each(|second| chart.add(second, 1));
    if exact && all.dated > HELD_ROWS {
        exact = read_times(source, axis.time, |(_, seconds)| add(seconds)).await?;
    } else {
        add(seconds);
    }
    Ok((chart, all, exact))
}

/// Gives `each` the spread and the list of the times in every run of rows. Returns false if the
/// budget ran out first.
async fn read_times(
    source: &Arc<Source>,
    time: TimeField<'_>,
    each: impl FnMut((TimedRows, Vec<i64>)) + Send,
) -> Result<bool> {
    let index = time.index;
    let read = move |source: &Source, _: &Lane, run: Run| {
        let (mut rows, mut seconds) = (TimedRows::default(), Vec::with_capacity(run.rows.len()));
        for row in &run.rows {
            let second = TimeField::at(&source.plan.layout, index).second_in(row);
            rows = rows.and(TimedRows::one(second));
            seconds.extend(second);
        }
        Ok((rows, seconds))
    };
    let wanted = Wanted::Cells(source.plan.projection_of([index]));
    fold(source, wanted, read, each).await
}

fn lay_out(all: TimedRows, Axis { time, scale }: Axis<'_>) -> Result<Chart> {
    if all.dated == 0 {
        return Ok(Chart::default());
    }
    let (zone, field) = (time.zone(), Some(time.field()));
    Chart::new(all.earliest, all.latest, &zone, field, scale).ok_or_else(|| {
        Error::new(
            ErrorKind::Store,
            "cannot lay out the bars: a time is out of range",
        )
    })
}

#[tokio::test]
async fn a_history_too_long_to_hold_is_charted_whole() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let order = |day| {
        let date = format!("2024-02-{day:02}");
        serde_json::json!({"user": "u1", "date": date, "game": "1", "status": "paid", "amount": 5})
    };
    let layout = hbpage_model::layout::testing::example("orders");
    let table = crate::StoredTable::for_test(directory.path(), layout, (1..=28).map(order)).await?;
    let all = Query::new();
    let weeks = timeline(table.source(&all)?, &table.maps, &all, Some("week")).await?;
    assert!(weeks.exact && weeks.rows > HELD_ROWS);
    assert!(weeks.bars.iter().map(|bar| bar.rows).eq([4, 7, 7, 7, 3]));
    Ok(())
}
