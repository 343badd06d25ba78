//! Finds the keys that divide a query's rows into shares of similar size.
//!
//! It reads runs of keys, always from the window that seems to hold the most unread rows. So up to
//! some two million rows are counted exactly, however they bunch, and a larger table is sampled
//! where it is densest. Any cut is correct, so a bad guess costs only balance.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use hbpage_model::raw::{Density, KeyRange, StoredRow};
use hbpage_model::{Error, Part, Result};
use hbpage_store::backend::{Batch, Read};

use super::gap::Span;
use super::source::{Source, uncached};

const RUN_KEYS: usize = 2048;
/// How many places to cut at are kept of each run.
const MARKS_A_RUN: usize = 64;
const MAX_KEYS: f64 = 2e6;
const SAMPLING_TIME: Duration = Duration::from_secs(10);
/// Under a selective filter, a run ends after this long with what it has.
const RUN_TIME: Duration = Duration::from_millis(250);
/// With more regions and buckets than this, their sizes stand in for a sample.
const MAX_SAMPLED_WINDOWS: usize = 512;
const SIZES_TIME: Duration = Duration::from_secs(3);
/// The rows of a window about which the keys tell nothing. Halving it still orders such windows.
const UNKNOWN_ROWS: f64 = 1e30;
/// A cut moves by up to this share of a part, to where a region or bucket begins.
const EDGE_PULL: f64 = 0.1;
/// A cut goes into a token and a condition, and any prefix of it will do.
const MAX_CUT_BYTES: usize = 1024;

/// Keys of one lane, with a guess at how many rows or bytes they hold.
struct Window {
    lane: usize,
    range: KeyRange,
    weight: f64,
}

/// A place to cut at, and how much lies from there up to the next.
type Mark = (Vec<u8>, f64);

/// Ascending keys that make at most `count` shares, or with `None` one for each region that is read.
pub async fn cuts(source: &Source, count: Option<usize>) -> Result<Vec<Vec<u8>>> {
    if count.is_some_and(|count| !(1..=Part::MAX_COUNT).contains(&count)) {
        return Err(Error::request("<option:parts> must be from 1 to 100,000"));
    }
    let regions = source.splits().await?;
    let mut windows = Vec::new();
    for (lane, keys) in source.plan.lanes.iter().enumerate() {
        let Some(window) = Span::ALL.window(keys) else {
            continue;
        };
        let ranges = source.divide(lane, &window).await?.into_iter();
        windows.extend(ranges.map(|range| Window {
            lane,
            range,
            weight: UNKNOWN_ROWS,
        }));
    }
    let mut cuts = match count {
        None => region_starts(&windows, regions),
        Some(1) => Vec::new(),
        Some(count) => balanced(source, windows, count).await?,
    };
    for cut in &mut cuts {
        // A part is a range of row keys, so the cells of one stored row stay together.
        *cut = source.plan.layout.row_key(cut).into_owned();
        cut.truncate(MAX_CUT_BYTES);
    }
    cuts.sort();
    cuts.dedup();
    Ok(cuts)
}

/// Where each region with a window begins, but for the first of them.
fn region_starts(windows: &[Window], splits: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let region = |window: &Window| splits.partition_point(|split| *split <= window.range.start);
    let first = windows.iter().map(region).min();
    let later = windows.iter().map(region).filter(|at| Some(*at) != first);
    later.map(|at| splits[at - 1].clone()).collect()
}

async fn balanced(source: &Source, windows: Vec<Window>, count: usize) -> Result<Vec<Vec<u8>>> {
    let mut edges = Vec::from_iter(windows.iter().map(|window| window.range.start.clone()));
    edges.sort();
    let (mut marks, mut unread) = match windows.len() {
        ..=MAX_SAMPLED_WINDOWS => sample(source, windows).await?,
        _ => (Vec::new(), weigh_by_region(source, windows).await),
    };
    let weights = (marks.iter().map(|mark| mark.1)).chain(unread.iter().map(|it| it.weight));
    let share = weights.sum::<f64>() / count as f64;
    while let Some(window) = unread.pop() {
        match (window.weight > share).then(|| window.halves()).flatten() {
            Some(halves) => unread.extend(halves),
            None => marks.push((window.range.start, window.weight)),
        }
    }
    marks.extend(edges.iter().map(|edge| (edge.clone(), 0.0)));
    marks.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    Ok(choose(&marks, &edges, count))
}

/// Marks among the keys that were read, and the windows that are left unread.
async fn sample(source: &Source, mut unread: Vec<Window>) -> Result<(Vec<Mark>, Vec<Window>)> {
    let usual_end = Instant::now() + SAMPLING_TIME;
    let end = source.deadline.unwrap_or(usual_end);
    let (mut marks, mut keys) = (Vec::new(), 0.0);
    while !unread.is_empty() && keys < MAX_KEYS && Instant::now() < end {
        unread.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        let heaviest = unread.split_off(unread.len().saturating_sub(source.jobs));
        let runs = Vec::from_iter(heaviest.into_iter().map(|it| read_run(source, it)));
        for (read, rest) in try_join_all(runs).await? {
            keys += read.iter().map(|mark| mark.1).sum::<f64>();
            marks.extend(read);
            unread.extend(rest);
        }
    }
    // The heaviest windows were halved first, so one that still stands out is a wild guess.
    unread.sort_by(|a, b| a.weight.total_cmp(&b.weight));
    let ceiling = unread
        .get(unread.len() / 2)
        .map_or(0.0, |it| 2.0 * it.weight);
    for window in &mut unread {
        window.weight = window.weight.min(ceiling);
    }
    Ok((marks, unread))
}

/// Reads the first keys of a window, and guesses from them what the rest of it holds.
async fn read_run(source: &Source, window: Window) -> Result<(Vec<Mark>, Vec<Window>)> {
    let lane = window.lane;
    let Batch { rows, rest, .. } = read_keys(source, lane, window.range, false).await?;
    let mark = |rows: &[StoredRow]| (rows[0].key().to_vec(), rows.len() as f64);
    let step = rows.len().div_ceil(MARKS_A_RUN).max(1);
    let marks = rows.chunks(step).map(mark).collect();
    let Some(rest) = rest else {
        return Ok((marks, Vec::new()));
    };
    // Halving is wasted on the empty space behind the last key.
    let last = read_keys(source, lane, rest.clone(), true).await?;
    let tight =
        (last.rows.first()).map(|row| KeyRange::new(rest.start, KeyRange::point(row.key()).end));
    let Some(range) = tight.or(last.rest) else {
        return Ok((marks, Vec::new()));
    };
    let guess = Density::of(&rows, 0, &[]).and_then(|density| density.rows_within(&range));
    let weight = guess.map_or(window.weight, |rows| rows as f64).max(1.0);
    let rest = Window {
        lane,
        range,
        weight,
    };
    let halves = (weight > RUN_KEYS as f64).then(|| rest.halves()).flatten();
    Ok((marks, halves.map_or_else(|| vec![rest], Vec::from)))
}

/// A run of keys forward, or the last key alone.
async fn read_keys(source: &Source, lane: usize, window: KeyRange, reverse: bool) -> Result<Batch> {
    let read = Read {
        reverse,
        limit: if reverse { 1 } else { RUN_KEYS },
        max_bytes: 2 << 20,
        deadline: Some(Instant::now() + RUN_TIME),
        ..uncached(window)
    };
    Ok(source.fetch(lane, read).await?.batch)
}

/// Shares each region's size among its windows. In a set, or if the store does not tell sizes, they
/// weigh alike.
async fn weigh_by_region(source: &Source, mut windows: Vec<Window>) -> Vec<Window> {
    /// HBase rounds sizes down to whole MiB.
    const ROUNDING: u64 = 1 << 19;
    if source.plan.layout.is_set() {
        windows
            .iter_mut()
            .for_each(|window| window.weight = ROUNDING as f64);
        return windows;
    }
    let described = source.backend.describe(source.plan.layout.table());
    let regions = match tokio::time::timeout(SIZES_TIME, described).await {
        Ok(Ok(table)) => table.regions,
        _ => Vec::new(),
    };
    let region_of = |it: &Window| regions.partition_point(|region| region.start <= it.range.start);
    windows.sort_by(|a, b| a.range.start.cmp(&b.range.start));
    for group in windows.chunk_by_mut(|a, b| region_of(a) == region_of(b)) {
        let region = region_of(&group[0]).checked_sub(1).map(|at| &regions[at]);
        let sizes = region
            .iter()
            .flat_map(|it| [it.stored_bytes, it.memory_bytes]);
        let weight = (sizes.flatten().sum::<u64>() + ROUNDING) as f64 / group.len() as f64;
        group.iter_mut().for_each(|window| window.weight = weight);
    }
    windows
}

impl Window {
    fn halves(&self) -> Option<[Self; 2]> {
        let middle = self.range.middle()?;
        let ranges = [
            KeyRange::new(self.range.start.clone(), Some(middle.clone())),
            KeyRange::new(middle, self.range.end.clone()),
        ];
        Some(ranges.map(|range| Self {
            lane: self.lane,
            range,
            weight: self.weight / 2.0,
        }))
    }
}

/// The marks nearest to equal shares, or one of `edges` where that is near enough. Both are sorted.
fn choose(marks: &[Mark], edges: &[Vec<u8>], count: usize) -> Vec<Vec<u8>> {
    let (mut places, mut total) = (Vec::new(), 0.0);
    for (key, weight) in marks {
        places.push((total, key));
        total += weight;
    }
    places.retain(|(before, _)| 0.0 < *before && *before < total);
    let mut on_edges = places.clone();
    on_edges.retain(|(_, key)| edges.binary_search(key).is_ok());
    let share = total / count as f64;
    let cut = |goal: f64| {
        let edge = nearest(&on_edges, goal).filter(|it| (it.0 - goal).abs() <= EDGE_PULL * share);
        edge.or_else(|| nearest(&places, goal))
    };
    let mut cuts = Vec::from_iter((1..count).filter_map(|index| cut(share * index as f64)));
    cuts.dedup_by_key(|(before, _)| *before);
    cuts.into_iter().map(|(_, key)| key.clone()).collect()
}

fn nearest<T: Copy>(places: &[(f64, T)], goal: f64) -> Option<(f64, T)> {
    let after = places.partition_point(|place| place.0 < goal);
    let around = places.iter().skip(after.saturating_sub(1)).take(2).copied();
    around.min_by(|a, b| (a.0 - goal).abs().total_cmp(&(b.0 - goal).abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_moves_to_a_region_only_if_that_is_near() {
        let marks = Vec::from_iter((0..100).map(|key| (vec![key], 1.0)));
        assert_eq!(choose(&marks, &[], 4), [[25], [50], [75]]);
        assert_eq!(choose(&marks, &[vec![27], vec![60]], 4), [[27], [50], [75]]);
        assert_eq!(choose(&marks[..3], &[], 50), [[1], [2]]);
        assert!(choose(&[], &[], 4).is_empty());
    }
}
