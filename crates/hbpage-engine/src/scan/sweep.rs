//! Reads one lane's window from end to end, in order, and reads ahead in parallel.
//!
//! The window is a queue of pieces, several of which are read at once. So even one region is read
//! in parallel, and memory is bounded by the pieces under way. A store that reads files says where
//! to cut. For any other, the cuts are guessed from the keys read so far.
//!
//! A piece that was cut to size is read forward even in a reversed sweep, which costs HBase a
//! fraction of a reversed scan.

use std::collections::VecDeque;
use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::raw::{Cut, Density, KeyRange, Projection, StoredRow};
use hbpage_store::backend::Read;
use tokio_util::task::AbortOnDropHandle;

use super::gap::Gap;
use super::source::{Fetched, Source};

/// What all the lanes of a long read may hold between them, were every guess right.
const LONG_READ_BYTES: usize = 24 << 20;
const PIECE_BYTES: usize = 2 << 20;
const PAGE_BYTES: usize = 16 << 20;
const FIRST_ROWS: usize = 1024;
const MOST_ROWS: usize = 8192;
/// Passing fewer rows on the server saves less than the risk of a miss costs.
const MIN_SKIP: usize = 1024;

/// What a sweep reads of each row, in which direction, and how far ahead.
#[derive(Clone, Debug)]
pub(crate) struct Pace {
    pub reverse: bool,
    projection: Projection,
    first_rows: usize,
    piece_bytes: usize,
    /// How many pieces may be under way. With none, the read is a short one.
    ahead: usize,
    skip: bool,
}

impl Pace {
    /// For `rows` rows out of `lanes` lanes. Each is asked for its share and two standard deviations.
    pub fn page(reverse: bool, rows: usize, lanes: usize) -> Self {
        let share = rows as f64 / lanes.max(1) as f64;
        let first_rows = (share + 2.0 * share.sqrt() + 1.0).ceil() as usize;
        Self {
            reverse,
            projection: Projection::All,
            first_rows: first_rows.min(rows),
            piece_bytes: PAGE_BYTES,
            ahead: 0,
            skip: false,
        }
    }

    /// For one of `sweeps` long sweeps that share `jobs` calls.
    pub fn long(reverse: bool, jobs: usize, sweeps: usize) -> Self {
        let (sweeps, first_rows) = (sweeps.max(1), FIRST_ROWS);
        let ahead = jobs.div_ceil(sweeps);
        let piece_bytes = (LONG_READ_BYTES / (sweeps * (ahead + 1))).min(PIECE_BYTES);
        Self {
            reverse,
            projection: Projection::All,
            first_rows: (first_rows / sweeps).max(32),
            piece_bytes,
            ahead,
            skip: false,
        }
    }

    /// For passing `rows` rows by their keys.
    pub fn passing(reverse: bool, rows: u64, source: &Source) -> Self {
        let lanes = source.plan.lanes.len();
        if rows <= FIRST_ROWS as u64 {
            Self::page(reverse, rows as usize, lanes)
        } else {
            Self::long(reverse, source.jobs, lanes)
        }
        .keys()
    }

    pub fn keys(self) -> Self {
        self.fetching(Projection::Keys)
    }

    pub fn fetching(self, projection: Projection) -> Self {
        Self { projection, ..self }
    }

    /// Lets the store pass rows without sending them.
    pub fn skipping(self) -> Self {
        Self { skip: true, ..self }
    }
}

/// The matching rows between one frontier of a sweep and the next.
#[derive(Default)]
pub(crate) struct Run {
    pub skipped: u64,
    /// In the sweep's order.
    pub rows: Vec<StoredRow>,
}

impl Run {
    pub fn len(&self) -> u64 {
        self.skipped + self.rows.len() as u64
    }
}

struct Piece {
    range: KeyRange,
    state: State,
}

enum State {
    Waiting,
    /// Waiting, and the store has cut it to the size of one read.
    Sized,
    Reading(Guess, AbortOnDropHandle<Result<Fetched>>),
    Read(Run),
}

/// What was expected of a read when it was started, to compare with what it brings.
#[derive(Clone, Copy)]
struct Guess {
    rows: usize,
    is_cut: bool,
    reverse: bool,
    skips: bool,
}

pub(crate) struct Sweep {
    source: Arc<Source>,
    lane: usize,
    pace: Pace,
    pieces: VecDeque<Piece>,
    reads: usize,
    /// The size of the next read, which grows as the sweep proves long.
    rows: usize,
    ahead: usize,
    density: Option<Density>,
    /// Whether the store says where to cut. `None` until it has been asked.
    store_cuts: Option<bool>,
    /// How much of a piece's expected rows the store is told to skip.
    skip_share: f64,
}

impl Sweep {
    pub fn new(source: &Arc<Source>, lane: usize, window: KeyRange, mut pace: Pace) -> Self {
        pace.skip = pace.skip && source.can_skip(lane);
        let pieces = VecDeque::from([Piece::waiting(window)]);
        Self {
            source: source.clone(),
            lane,
            rows: pace.first_rows.max(1),
            pace,
            pieces,
            reads: 0,
            ahead: 0,
            density: None,
            store_cuts: None,
            skip_share: 0.7,
        }
    }

    /// Has even the first read run as a task. Otherwise sweeps of local files would take turns at it.
    pub fn beside_others(self) -> Self {
        let ahead = self.pace.ahead.min(1);
        Self { ahead, ..self }
    }

    /// Every row before this gap has been handed out. `None` once the sweep is over.
    pub fn frontier(&self) -> Option<Gap> {
        Some(Gap::entering(
            &self.source.plan.lanes[self.lane],
            &self.pieces.front()?.range,
            self.pace.reverse,
        ))
    }

    pub fn is_over(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Advances the frontier. The caller wants no more than `need` further rows.
    pub async fn next(&mut self, need: u64) -> Result<Option<Run>> {
        if self.reads == 1 && self.pace.ahead > 0 && self.pieces.len() == 1 {
            self.divide_by_regions().await?;
        }
        loop {
            if self.ahead > 0 && need >= MOST_ROWS as u64 && self.store_cuts != Some(false) {
                self.ask_for_cuts().await?;
            }
            self.read_ahead(need);
            let Some(Piece { range, state }) = self.pieces.pop_front() else {
                return Ok(None);
            };
            let (guess, Fetched { batch, density }) = match state {
                State::Read(run) => return Ok(Some(run)),
                State::Reading(guess, task) => (guess, task.await??),
                State::Waiting | State::Sized => {
                    let (guess, read) = self.plain_read(range.clone(), need);
                    (guess, self.source.fetch(self.lane, read).await?)
                }
            };
            let mut run = Run {
                skipped: batch.skipped,
                rows: batch.rows,
            };
            self.learn(guess, &run, density);
            let against_sweep = guess.reverse != self.pace.reverse;
            if against_sweep {
                run.rows.reverse();
            }
            match batch.rest {
                // The rows nearest to the frontier are still unread.
                Some(rest) if against_sweep => {
                    self.pieces.push_front(Piece {
                        range: KeyRange::new(range.start, Some(rest.start.clone())),
                        state: State::Read(run),
                    });
                    self.pieces.push_front(Piece::waiting(rest));
                }
                rest => {
                    if let Some(rest) = rest {
                        self.pieces.push_front(Piece::waiting(rest));
                    }
                    if self.reads > 1 {
                        self.read_ahead(need.saturating_sub(run.len()));
                    }
                    return Ok(Some(run));
                }
            }
        }
    }

    /// Under a selective filter too few keys arrive to guess cuts from, but regions can still be
    /// read side by side.
    async fn divide_by_regions(&mut self) -> Result<()> {
        let Some(piece) = self.pieces.pop_front() else {
            return Ok(());
        };
        for range in self.source.divide(self.lane, &piece.range).await? {
            if self.pace.reverse {
                self.pieces.push_front(Piece::waiting(range))
            } else {
                self.pieces.push_back(Piece::waiting(range))
            }
        }
        Ok(())
    }

    /// Has the store cut the pieces that are about to be read.
    async fn ask_for_cuts(&mut self) -> Result<()> {
        for index in 0..=self.ahead {
            let is_waiting = |piece: &&Piece| matches!(piece.state, State::Waiting);
            let Some(piece) = self.pieces.get(index).filter(is_waiting) else {
                continue;
            };
            let (_, mut read) = self.plain_read(piece.range.clone(), u64::MAX);
            // Rows can be larger in memory than in a file.
            read.max_bytes /= 2;
            let ranges = self.source.cut(self.lane, read).await?;
            self.store_cuts = Some(ranges.is_some());
            let Some(mut ranges) = ranges else { break };
            if self.pace.reverse {
                ranges.reverse();
            }
            // The store may have left the far end uncut, so that is asked about again.
            let far_end = (ranges.len() > 1).then(|| ranges.pop()).flatten();
            let later = self.pieces.split_off(index).into_iter().skip(1);
            let sized = ranges.into_iter().map(|range| Piece {
                range,
                state: State::Sized,
            });
            self.pieces
                .extend(sized.chain(far_end.map(Piece::waiting)).chain(later));
        }
        Ok(())
    }

    fn learn(&mut self, guess: Guess, run: &Run, density: Option<Density>) {
        self.reads += 1;
        self.rows = (self.rows * if self.pace.ahead > 0 { 2 } else { 4 }).min(MOST_ROWS);
        if guess.skips {
            let share = run.len() as f64 / guess.rows as f64;
            self.skip_share = if run.skipped == 0 {
                self.skip_share.min(share) * 0.5
            } else {
                (self.skip_share + 0.04).min(0.94 * share.min(1.0))
            };
        }
        if density.is_some() || (guess.is_cut && run.len() == 0) {
            self.density = density;
        }
        // A row may be larger than a whole piece should be.
        let largest = run
            .rows
            .iter()
            .take(16)
            .map(StoredRow::size)
            .max()
            .unwrap_or(0);
        let fitting = (self.pace.ahead * self.pace.piece_bytes / largest.max(1)).max(1);
        self.ahead = self.pace.ahead.min(self.reads + 1).min(fitting);
    }

    fn read_ahead(&mut self, need: u64) {
        let mut expected = 0;
        for index in 0..self.ahead {
            if index == self.pieces.len()
                || expected >= need
                || (index > 0 && self.source.is_late())
            {
                return;
            }
            if let State::Waiting | State::Sized = self.pieces[index].state {
                let (guess, read) = self.cut_read(index, need - expected).unwrap_or_else(|| {
                    self.plain_read(self.pieces[index].range.clone(), need - expected)
                });
                let (source, lane) = (self.source.clone(), self.lane);
                let task = tokio::spawn(async move { source.fetch(lane, read).await });
                self.pieces[index].state = State::Reading(guess, AbortOnDropHandle::new(task));
            }
            expected += match &self.pieces[index].state {
                // With no keys to go by, matches may be so rare that every region will be needed.
                State::Reading(guess, _) if guess.is_cut || self.density.is_some() => {
                    guess.rows as u64
                }
                State::Read(run) => run.len(),
                _ => 0,
            };
        }
    }

    fn plain_read(&self, window: KeyRange, need: u64) -> (Guess, Read) {
        let Self { pace, source, .. } = self;
        let mut limit = self.rows;
        if !source.drops_rows(self.lane) {
            limit = need.clamp(1, limit as u64) as usize;
        }
        let read = Read {
            window,
            reverse: pace.reverse,
            projection: pace.projection.clone(),
            limit,
            max_bytes: pace.piece_bytes,
            skip: 0,
            skip_until: None,
            since: None,
            cache_blocks: pace.ahead == 0,
            deadline: source.deadline,
            jobs: if pace.ahead == 0 { source.jobs } else { 1 },
        };
        (
            Guess {
                rows: limit,
                is_cut: false,
                reverse: pace.reverse,
                skips: false,
            },
            read,
        )
    }

    /// Cuts the waiting piece at `index` down to one read's worth, if the keys tell where.
    fn cut_read(&mut self, index: usize, need: u64) -> Option<(Guess, Read)> {
        let is_held = |piece: &&Piece| matches!(piece.state, State::Read(_));
        if self.pace.reverse
            && self
                .pieces
                .iter()
                .take(4 * self.ahead)
                .filter(is_held)
                .count()
                >= self.ahead
        {
            return None;
        }
        if let State::Sized = self.pieces[index].state {
            let skip = if self.pace.skip { u32::MAX } else { 0 };
            return Some(self.forward_read(index, (MOST_ROWS, usize::MAX), true, skip));
        }
        let density = self.density.as_ref()?;
        let (plain, _) = self.plain_read(KeyRange::all(), need.max(FIRST_ROWS as u64 / 4));
        let rows = plain
            .rows
            .min(density.reach())
            .min(self.pace.piece_bytes / density.row_bytes)
            .max(1);
        let cut = density.cut(&self.pieces[index].range, self.pace.reverse, rows)?;
        let is_cut = cut != Cut::Whole;
        if let Cut::At(key) = cut {
            let range = &mut self.pieces[index].range;
            let rest = if self.pace.reverse {
                KeyRange::new(std::mem::replace(&mut range.start, key.clone()), Some(key))
            } else {
                KeyRange::new(key.clone(), range.end.replace(key))
            };
            if let Some(rest) = self.source.plan.lanes[self.lane].ranges.hull_within(&rest) {
                self.pieces.insert(index + 1, Piece::waiting(rest));
            }
        }
        let skip = Some((rows as f64 * self.skip_share) as usize)
            .filter(|skip| self.pace.skip && is_cut && *skip >= MIN_SKIP)
            .filter(|_| {
                self.source.plan.cells.is_some() || self.source.backend.gains_from_skipping()
            });
        Some(self.forward_read(index, (rows, 2 * rows), is_cut, skip.unwrap_or(0) as u32))
    }

    /// A read of the whole piece at `index`, which should hold about `rows` rows.
    fn forward_read(
        &self,
        index: usize,
        (rows, limit): (usize, usize),
        is_cut: bool,
        skip: u32,
    ) -> (Guess, Read) {
        let (_, read) = self.plain_read(self.pieces[index].range.clone(), u64::MAX);
        let read = Read {
            reverse: false,
            limit,
            max_bytes: 2 * read.max_bytes,
            skip,
            ..read
        };
        let guess = Guess {
            rows,
            is_cut,
            reverse: false,
            skips: skip > 0,
        };
        (guess, read)
    }
}

impl Piece {
    fn waiting(range: KeyRange) -> Self {
        Self {
            range,
            state: State::Waiting,
        }
    }
}
