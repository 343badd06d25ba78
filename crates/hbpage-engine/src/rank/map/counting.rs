//! Counts a span by its keys, leaving a bookmark every so many rows.

use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::plan::KeyGuard;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::segments::{Contents, Segment};
use crate::scan::{Merge, Pace, Source, Span, Stop, TimeField, TimedRows};

/// Past this many, every other bookmark is dropped. It must be even.
const MAX_BOOKMARKS: usize = 16_384;

/// The most rows in a segment that is not worth a bookmark of its own.
pub(super) fn sliver_rows(stride: u64) -> u64 {
    stride / 4
}

/// Segments that tile `span`. Past `need` rows or the budget, the rest is one of unknown rows.
pub(super) async fn count_span(
    source: &Arc<Source>,
    span: Span,
    pace: Pace,
    need: u64,
    mut stride: u64,
    time: Option<TimeField<'_>>,
    borrowers_guard: &KeyGuard,
) -> Result<Vec<Segment>> {
    // In the order of the walk: each finished stretch's rows, and the gap at which it ends.
    let (mut finished, mut current) = (Vec::new(), TimedRows::default());
    let (mut passed, mut last, reverse) = (0, None, pace.reverse);
    let mut calendar = time.map(|time| Calendar::new(time.zone()));
    let mut merge = Merge::new(source, &span, pace);
    let stop = merge.take(need, |entry| {
        let second = time.and_then(|time| time.second_in(&entry.row));
        let begins_period = (calendar.as_mut().zip(second))
            .is_some_and(|(calendar, second)| calendar.leaves_busy_period(second, stride));
        if begins_period && current.rows > 0 {
            finished.push((
                std::mem::take(&mut current),
                entry.position().past(!reverse),
            ));
        }
        (current, passed) = (current.and(TimedRows::one(second)), passed + 1);
        current.has_doubtful_key |= borrowers_guard.stops(&source.plan.layout, &entry.row);
        if passed == need {
            last = Some(entry.position().past(reverse));
        } else if current.rows >= stride {
            finished.push((std::mem::take(&mut current), entry.position().past(reverse)));
        }
        if finished.len() >= MAX_BOOKMARKS && finished.len() % 2 == 0 {
            let pairs = finished.as_chunks().0.iter();
            finished = (pairs.map(|[(first, _), (second, end)]| (first.and(*second), end.clone())))
                .collect();
            stride *= 2;
        }
    });
    let reached = match stop.await? {
        Stop::Late(gap) => Some(gap),
        Stop::Enough | Stop::End => last,
    };

    let (mut contents, mut bookmarks): (Vec<_>, Vec<_>) = (finished.into_iter())
        .map(|(rows, end)| (Contents::Exact(rows), end))
        .unzip();
    contents.push(Contents::Exact(current));
    contents.extend(reached.as_ref().map(|_| Contents::Unknown));
    bookmarks.extend(reached.map(|gap| gap.clamp(span.low.clone(), span.high.clone())));
    if reverse {
        contents.reverse();
        bookmarks.reverse();
    }
    let starts = [span.low].into_iter().chain(bookmarks);
    Ok((starts.zip(contents))
        .map(|(start, contents)| Segment { start, contents })
        .collect())
}

/// Follows a walk through hours and days. A bookmark where one of them ends lets a chart, whose
/// bars end there too, take the segments on both sides unread.
struct Calendar {
    zone: TimeZone,
    /// The last row's quarter of an hour. Zones begin their hours only where one of these begins.
    quarter: i64,
    /// For the hour and for the day: its number, and how many rows it has had.
    periods: [(i64, u64); 2],
}

impl Calendar {
    const QUARTER_SECONDS: i64 = 900;
    const PERIOD_SECONDS: [i64; 2] = [3600, 86_400];

    fn new(zone: TimeZone) -> Self {
        Self {
            zone,
            quarter: i64::MIN,
            periods: [(i64::MIN, 0); 2],
        }
    }

    /// Whether the next row, at `second`, follows an hour or day with rows enough for a bookmark.
    fn leaves_busy_period(&mut self, second: i64, stride: u64) -> bool {
        let (quarter, mut leaves) = (second.div_euclid(Self::QUARTER_SECONDS), false);
        if std::mem::replace(&mut self.quarter, quarter) != quarter {
            let offset = Timestamp::from_second(second).map(|it| self.zone.to_offset(it).seconds());
            let local = second + i64::from(offset.unwrap_or(0));
            for ((number, rows), length) in self.periods.iter_mut().zip(Self::PERIOD_SECONDS) {
                if *number != local.div_euclid(length) {
                    leaves |= *rows > sliver_rows(stride);
                    (*number, *rows) = (local.div_euclid(length), 0);
                }
            }
        }
        self.periods.iter_mut().for_each(|(_, rows)| *rows += 1);
        leaves
    }
}
