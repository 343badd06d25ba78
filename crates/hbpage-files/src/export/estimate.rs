//! Guesses how far an export has come, from where its latest key lies between its first and last.
//!
//! A count would be exact, but would have the servers read everything twice.

use std::time::{Duration, Instant};

use hbpage_engine::StoredTable;
use hbpage_engine::page::{At, PageRequest};
use hbpage_model::{Field, Progress, Query, Row, Value};
use jiff::civil::Date;

/// An export that ends sooner needs no estimate.
const DELAY: Duration = Duration::from_secs(1);
/// Where matches are so rare that the last takes longer to find, there is no estimate.
const SEARCH_TIME: Duration = Duration::from_secs(1);

pub(super) struct Estimator {
    progress: Progress,
    /// Taken to look for the last row.
    search: Option<(StoredTable, Query)>,
    started: Instant,
    first: Option<Row>,
    last: Option<Row>,
}

impl Estimator {
    pub fn new(table: &StoredTable, query: &Query, progress: Progress) -> Self {
        Self {
            progress,
            search: Some((table.clone(), query.clone())),
            started: Instant::now(),
            first: None,
            last: None,
        }
    }

    pub async fn reached(&mut self, row: &Row) {
        let first = self.first.get_or_insert_with(|| row.clone());
        if let Some((table, query)) = self.search.take_if(|_| self.started.elapsed() >= DELAY) {
            let tail = async {
                table
                    .pager(&query)?
                    .page(PageRequest::new(At::Tail).size(1))
                    .await
            };
            if let Ok(Ok(mut tail)) = tokio::time::timeout(SEARCH_TIME, tail).await {
                self.last = tail.rows.pop();
            }
        }
        if let Some(share) = self
            .last
            .as_ref()
            .and_then(|last| share([first, row, last]))
        {
            self.progress.reach(share, Instant::now());
        }
    }
}

/// Where the middle row lies between the others, by the first key field in which they differ.
fn share(rows: [&Row; 3]) -> Option<f64> {
    let layout = rows[0].columns().layout();
    let bucket = layout
        .buckets()
        .map(|buckets| layout.fields()[buckets.field].name());
    let [first, latest, last] = rows.map(Row::key_fields);
    let mut fields = first.iter().zip(&last).enumerate();
    let (index, (&(field, from), &(_, to))) =
        fields.find(|(_, (from, to))| from.1 != to.1 && Some(from.0.name()) != bucket)?;
    let places = [from, latest.get(index)?.1, to];
    let [from, at, to] = match places.map(|place| seconds(field, place)) {
        [Some(from), Some(at), Some(to)] => [from, at, to],
        _ => as_numerals(places),
    };
    Some(((at - from) / (to - from)).clamp(0.0, 1.0)).filter(|share| share.is_finite())
}

/// Times go by their value, since the digits of a date jump at the end of a year.
fn seconds(field: &Field, place: &[u8]) -> Option<f64> {
    match field.read(place).ok()? {
        Value::Date(date) => Some(date.duration_since(Date::ZERO).as_secs_f64()),
        Value::Timestamp(instant) => Some(instant.as_duration().as_secs_f64()),
        _ => None,
    }
}

/// Reads what follows the common start as a fraction, in the smallest base that fits both ends.
fn as_numerals(places: [&[u8]; 3]) -> [f64; 3] {
    let [from, _, to] = places;
    let common = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let digits = |place: &[u8]| {
        place
            .iter()
            .skip(common)
            .take(8)
            .copied()
            .collect::<Vec<_>>()
    };
    let ends = [digits(from), digits(to)].concat();
    let fits = |base: &u32| ends.iter().all(|&byte| char::from(byte).is_digit(*base));
    let base = [10, 16].into_iter().find(fits);
    places.map(|place| {
        digits(place).into_iter().rev().fold(0.0, |fraction, byte| {
            let digit = base.map_or(byte.into(), |base| {
                char::from(byte).to_digit(base).unwrap_or(0)
            });
            (f64::from(digit) + fraction) / f64::from(base.unwrap_or(256))
        })
    })
}

#[cfg(test)]
mod tests {
    use hbpage_model::{Columns, Layout};

    use super::*;
    use crate::export::tests::row;

    fn percent(keys: [&str; 3]) -> Option<u8> {
        let layout = r#"
            table = "t"
            key = "{salt}|{user}|{day}"
            [fields]
            salt = { buckets = 8 }
            user = { type = "text" }
            day = { type = "date", format = "%Y%m%d" }"#;
        let columns = Columns::new(&Layout::parse(layout).unwrap(), &[]).unwrap();
        let rows = keys.map(|key| row(&columns, key, &[]));
        share(rows.each_ref()).map(|share| (share * 100.0).round() as u8)
    }

    #[test]
    fn one_history_goes_by_its_time_whatever_the_bucket_or_direction() {
        assert_eq!(
            percent(["7|u1|20231222", "0|u1|20240101", "3|u1|20240131"]),
            Some(25)
        );
        assert_eq!(
            percent(["3|u1|20240131", "0|u1|20240101", "7|u1|20231222"]),
            Some(75)
        );
    }

    #[test]
    fn many_histories_go_by_their_owners() {
        for (users, expected) in [
            (["u000", "u250", "u999"], 25),
            (["00", "c0", "ff"], 75),
            (["amy", "n", "zoe"], 50),
        ] {
            let keys = users.map(|user| format!("0|{user}|20240101"));
            assert_eq!(
                percent(keys.each_ref().map(String::as_str)),
                Some(expected),
                "{users:?}"
            );
        }
        assert_eq!(percent(["0|u1|20240101"; 3]), None);
        assert_eq!(percent(["0|u1|20240101", "misfit", "0|u2|20240101"]), None);
    }
}
