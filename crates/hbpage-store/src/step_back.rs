//! Reads the last rows of a range by forward reads alone.
//!
//! A probe reads the keys from a guessed start up to what is already known. If it ends, all that it
//! passed is known, deleted rows too, and is never read again. If it fills up first, the last rows
//! lie further on, and its keys tell how much further to guess. So a run of deleted rows is passed
//! once, at forward speed, and live rows cost a few dozen short reads at most.

use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::raw::{Cut, Density, KeyRange, Projection, StoredRow, prefix_end, successor};

use crate::backend::{Backend, Batch, Read, Selection};

/// The most rows of one step.
const MOST_ROWS: usize = 4096;
/// Under a filter a step takes at least this many rows, since few of them may match.
const FILTERED_ROWS: usize = 256;
/// Enough keys to judge their density by.
const MIN_PROBE_ROWS: usize = 128;
/// After each full probe, the next guess may lie this many times as far.
const GROWTH: usize = 8;

/// How the rows are read once their keys are known.
#[derive(Clone, Copy)]
pub(super) enum Fetch {
    /// By key, which passes no deleted row a second time.
    Keys,
    /// As one range, for a store that would take a call for each key.
    Range,
}

/// What a reversed `read` gives, and how many live rows it took to find that. The window must lie
/// within one range of the selection.
pub(super) async fn step_back(
    backend: &dyn Backend,
    selection: &Selection,
    read: &Read,
    fetch: Fetch,
) -> Result<(Batch, u64)> {
    let (mut keys, mut rest, live_rows) = last_keys(backend, selection, read).await?;
    loop {
        let fetched = match (fetch, keys.last().zip(keys.first())) {
            (Fetch::Range, Some((lowest, highest))) => {
                let range = KeyRange::new(lowest.clone(), Some(successor(highest)));
                backend.read_all(selection, [range].into_iter().collect(), keys.len(), read)
            }
            _ => backend.get(selection, keys.iter().map(Vec::as_slice).collect(), read),
        };
        if let Some(mut rows) = fetched.await? {
            rows.reverse();
            let batch = Batch {
                skipped: 0,
                rows,
                rest,
            };
            return Ok((batch, (live_rows + keys.len()) as u64));
        }
        keys.truncate(keys.len() / 2);
        rest = keys.last().and_then(|key| read.window.past(key, true));
    }
}

/// The last keys of the read's window from the top down, whatever the filter; what is left of the
/// window below them; and how many rows the probes saw.
pub(super) async fn last_keys(
    backend: &dyn Backend,
    selection: &Selection,
    read: &Read,
) -> Result<(Vec<Vec<u8>>, Option<KeyRange>, usize)> {
    let wanted = match selection.filter.is_empty() {
        true => read.limit.min(MOST_ROWS),
        false => read.limit.clamp(FILTERED_ROWS, MOST_ROWS),
    };
    // Probes ignore the filter: one that rejects most rows would make each of them a long scan.
    let unfiltered = Selection {
        filter: Arc::default(),
        ..selection.clone()
    };
    let (mut search, mut live_rows) = (Search::new(read.window.clone(), wanted), 0);
    while let Some(window) = search.next_probe() {
        if read.is_late() && search.unknown.end != read.window.end {
            break;
        }
        let probe = Read {
            window: window.clone(),
            reverse: false,
            projection: Projection::Keys,
            limit: search.probe_rows,
            max_bytes: usize::MAX,
            deadline: None,
            ..read.clone()
        };
        let probed = backend.read(&unfiltered, probe).await?;
        live_rows += probed.rows.len();
        search.learn(window, probed);
    }
    let (keys, rest) = search.finish(&read.window);
    Ok((keys, rest, live_rows))
}

/// The search for the last keys of a window. No I/O.
struct Search {
    wanted: usize,
    probe_rows: usize,
    /// All the keys above `unknown`, from the top down.
    found: Vec<Vec<u8>>,
    unknown: KeyRange,
    /// The last keys below `unknown`, ascending, once a probe has filled up.
    reserve: Vec<Vec<u8>>,
    density: Option<Density>,
    /// How many rows ahead a guess may lie.
    reach: usize,
    /// Since the last probe that found a key.
    empty_probes: usize,
}

impl Search {
    fn new(window: KeyRange, wanted: usize) -> Self {
        let probe_rows = (2 * wanted).max(MIN_PROBE_ROWS);
        Self {
            wanted,
            probe_rows,
            found: Vec::new(),
            unknown: window,
            reserve: Vec::new(),
            density: None,
            reach: probe_rows,
            empty_probes: 0,
        }
    }

    /// `None` once enough keys are found, or there are no more.
    fn next_probe(&self) -> Option<KeyRange> {
        if self.found.len() >= self.wanted || self.unknown.is_empty() {
            return None;
        }
        let guess = match &self.density {
            Some(density) => self.guess_by(density),
            None if self.reserve.is_empty() => self.unknown.end.as_deref().map(shortened),
            None => None,
        };
        let start = guess.filter(|guess| self.unknown.contains(guess));
        Some(KeyRange::new(
            start.unwrap_or_else(|| self.unknown.start.clone()),
            self.unknown.end.clone(),
        ))
    }

    /// Gallops up from the last full probe, then halves. `None` if the rest should fit one probe.
    fn guess_by(&self, density: &Density) -> Option<Vec<u8>> {
        let rows = match density.rows_within(&self.unknown) {
            Some(rows) if rows <= self.probe_rows / 2 => return None,
            Some(rows) => self.reach.min(rows / 2),
            None => self.reach,
        };
        match density.cut(&self.unknown, false, rows) {
            Some(Cut::At(key)) => Some(key),
            _ => self.guess_by_bytes(),
        }
    }

    /// Halves the range of byte strings. Keys tend to share a long prefix, above which lies nothing,
    /// so after empty probes the guess passes ever more bytes of it at once.
    fn guess_by_bytes(&self) -> Option<Vec<u8>> {
        let KeyRange { start, end } = &self.unknown;
        let shared = start.iter().zip(end.iter().flatten());
        let length = shared.take_while(|(a, b)| a == b).count() + self.empty_probes;
        let past_prefix = (start.get(..length).filter(|_| self.empty_probes > 0))
            .and_then(prefix_end)
            .filter(|key| self.unknown.contains(key));
        past_prefix.or_else(|| self.unknown.middle())
    }

    fn learn(&mut self, probed: KeyRange, Batch { rows, rest, .. }: Batch) {
        let key = |row: &StoredRow| row.key().to_vec();
        self.empty_probes = if rows.is_empty() {
            self.empty_probes + 1
        } else {
            0
        };
        let Some(rest) = rest else {
            self.found.extend(rows.iter().rev().map(key));
            self.unknown.end = Some(probed.start);
            return;
        };
        // Between the reserve and a probe that began further on lie keys that were never read.
        if probed.start != self.unknown.start {
            self.reserve.clear();
        }
        self.reserve.extend(rows.iter().map(key));
        self.reserve
            .drain(..self.reserve.len().saturating_sub(self.wanted));
        self.unknown.start = rest.start;
        self.density = Density::of(&rows, 0, &[]);
        self.reach = self.reach.saturating_mul(GROWTH);
    }

    /// The last keys from the top down, and what is left of `window` below them.
    fn finish(mut self, window: &KeyRange) -> (Vec<Vec<u8>>, Option<KeyRange>) {
        let mut rest = Some(KeyRange::new(&*window.start, self.unknown.end.clone()));
        if self.unknown.is_empty() && !self.reserve.is_empty() {
            rest = window.past(&self.reserve[0], true);
            self.found.extend(self.reserve.into_iter().rev());
        }
        if self.found.len() > self.wanted {
            self.found.truncate(self.wanted);
            rest = window.past(&self.found[self.wanted - 1], true);
        }
        (self.found, rest.filter(|rest| !rest.is_empty()))
    }
}

/// A key some way below `key`: the keys that share a shorter prefix with it are ever more.
fn shortened(key: &[u8]) -> Vec<u8> {
    key[..key.len().saturating_sub((key.len() / 16).max(2))].to_vec()
}

#[cfg(test)]
mod tests {
    use hbpage_model::raw::bare_row;

    use super::*;

    /// Walks `keys` from the top in steps, and gives them with the most probes that a step took.
    fn walk_back(keys: &[Vec<u8>], wanted: usize, steps: usize) -> (Vec<Vec<u8>>, usize) {
        let (mut walked, mut most, mut window) = (Vec::new(), 0, Some(KeyRange::all()));
        for _ in 0..steps {
            let Some(whole) = window else { break };
            let (mut search, mut probes) = (Search::new(whole.clone(), wanted), 0);
            while let Some(probed) = search.next_probe() {
                let within = keys[keys.partition_point(|key| *key < probed.start)..].iter();
                let within = within.take_while(|key| probed.ends_after(key));
                let rows: Vec<_> = (within.take(search.probe_rows))
                    .map(|key| bare_row(key, 0).unwrap())
                    .collect();
                let full = rows.get(search.probe_rows - 1);
                let rest =
                    full.map(|last| KeyRange::new(successor(last.key()), probed.end.clone()));
                let (skipped, rest) = (0, rest.filter(|rest| !rest.is_empty()));
                search.learn(
                    probed,
                    Batch {
                        skipped,
                        rows,
                        rest,
                    },
                );
                probes += 1;
            }
            let found;
            (found, window) = search.finish(&whole);
            walked.extend(found);
            most = most.max(probes);
        }
        (walked, most)
    }

    #[test]
    fn any_keys_come_back_whole_and_in_order() {
        let mut rng = fastrand::Rng::with_seed(28);
        for _ in 0..60 {
            let (alphabet, longest) = (rng.u8(1..=255), rng.usize(1..12));
            let key = |rng: &mut fastrand::Rng| {
                let length = rng.usize(1..=longest);
                Vec::from_iter((0..length).map(|_| rng.u8(..=alphabet).wrapping_sub(1)))
            };
            let mut keys: Vec<_> = (0..rng.usize(..1500)).map(|_| key(&mut rng)).collect();
            keys.sort();
            keys.dedup();
            let (mut walked, _) = walk_back(&keys, rng.usize(10..300), usize::MAX);
            walked.reverse();
            assert_eq!(walked, keys);
        }
    }

    #[test]
    fn the_end_of_a_long_history_takes_few_probes() {
        let even = |n: u64| format!("u1{:019}", 9_223_370_336_854_775_807 + n * 977);
        let bursts = |n: u64| even(n / 5000 * 900_000_000 + n % 5000);
        let users = |n: u64| format!("user{:05}${:02}", n / 50, n % 50);
        for key in [&even as &dyn Fn(u64) -> String, &bursts, &users] {
            let keys: Vec<_> = (0..200_000).map(|n| key(n).into_bytes()).collect();
            let (walked, probes) = walk_back(&keys, 21, 3);
            assert!(walked.iter().eq(keys.iter().rev().take(63)));
            assert!(probes <= 64, "{probes}");
        }
    }
}
