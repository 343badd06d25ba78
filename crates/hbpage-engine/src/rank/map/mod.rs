//! The private page map: bookmarks that counts and jumps leave, so that later ones read only what
//! has changed.
//!
//! It is a list of segments that tile the query's order, each with its number of rows. It serves
//! both directions and every page size. A segment that was never counted, or has been written to,
//! is counted when an answer first depends on it.
//!
//! Each query has a map of its own, so that a narrow one never waits for a wide one or asks about
//! its changes. `refresh` fills it from the maps of other ranges.

mod cache;
mod counting;
mod expiring;
mod file;
mod pieces;
mod private;
mod refresh;
mod segments;
mod totals;

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_model::Result;
use hbpage_model::plan::KeyGuard;
use hbpage_model::raw::KeyRange;
use hbpage_store::expiry::Expiry;

use super::tally::{Passed, Tally, out_of_budget};
use crate::scan::{Expiries, Gap, Pace, Source, Span, Survey, TimeField};
use counting::{count_span, sliver_rows};
use pieces::count_pieces;
use refresh::SelectedKeys;
use segments::{Contents, Segment};
use totals::RunningTotals;

pub use cache::MapCache;
pub(crate) use private::PrivateMap;
pub(crate) use refresh::{asked_ranges, selection_of};
pub(crate) use segments::Segments;

const MAX_SEGMENTS: usize = 65_536;
/// How many segments are counted between two checks of the map's size.
const SEGMENTS_A_ROUND: usize = 256;
/// A borrowed map is worth keeping once a request has read this many strides of rows for it.
const COSTLY_STRIDES: u64 = 16;

/// It is cheap to clone. Times are in milliseconds since 1970, by the store's clock.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PageMap {
    selected: Arc<SelectedKeys>,
    /// When its oldest part was counted.
    counted_at: i64,
    /// When it was begun, or last took over counts that were made afresh.
    renewed_at: i64,
    /// Every change before this token has made its segment stale.
    token: Vec<u8>,
    /// Drawn when every row is counted, and dropped when one may have changed.
    version: Option<u64>,
    /// Where counted rows can change with no write.
    expiries: Arc<Expiries>,
    /// How many rows lie between two bookmarks.
    stride: u64,
    segments: Arc<Segments>,
    /// Kept while every segment is exact, so that a use costs no walk over them all.
    ranks: Option<Arc<RunningTotals>>,
    /// Whether counts note times and doubtful keys, for charts and borrowers. A map that serves one page does not.
    notes_times: bool,
    /// Whether nearly all of it is borrowed from one map. Such a map is quickly made again, so it
    /// is neither saved nor lent, and is the first to make room.
    is_copy: bool,
    is_saved: bool,
    /// Where this request's counts withheld rows. The next must meet them too, so it counts there again.
    withheld: Vec<Span>,
}

impl PageMap {
    fn new(selected: Arc<SelectedKeys>, stride: u64, now: i64) -> Self {
        Self {
            selected,
            counted_at: now,
            renewed_at: now,
            token: Vec::new(),
            version: None,
            expiries: Arc::default(),
            stride,
            segments: Arc::new(Segments::unknown()),
            ranks: None,
            notes_times: true,
            is_copy: false,
            is_saved: false,
            withheld: Vec::new(),
        }
    }

    /// Call it before another request sees the map.
    fn reopen_withheld(&mut self) {
        let spans = std::mem::take(&mut self.withheld);
        if !spans.is_empty() {
            self.edit().mark_stale(&spans);
        }
    }

    pub fn as_of(&self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_millisecond(self.counted_at).ok()
    }

    pub fn segments(&self) -> Arc<Segments> {
        self.segments.clone()
    }

    /// The segments, to be changed. Clones of the map keep theirs.
    fn edit(&mut self) -> &mut Segments {
        (self.ranks, self.is_saved) = (None, false);
        Arc::make_mut(&mut self.segments)
    }

    fn is_complete(&self) -> bool {
        self.ranks.is_some() || (self.segments.iter()).all(|segment| segment.exact().is_some())
    }

    fn has_unknown(&self) -> bool {
        self.ranks.is_none() && self.segments.iter().any(Segment::is_unknown)
    }

    fn ranks(&mut self) -> Option<&RunningTotals> {
        self.ranks =
            (self.ranks.take()).or_else(|| RunningTotals::of(&self.segments).map(Arc::new));
        self.ranks.as_deref()
    }

    /// `None` while any segment is still to be counted.
    pub fn known_total(&mut self) -> Option<u64> {
        self.ranks().map(RunningTotals::total)
    }

    pub async fn total(&mut self, source: &Arc<Source>) -> Result<Tally> {
        let mut has_counted = false;
        while !(self.is_complete() || has_counted && source.is_late()) {
            if has_counted {
                self.divide_by_regions(source).await?;
            }
            // Most histories end within a first read, which spares looking up the table's regions.
            let need = if has_counted || self.segments.len() > 1 || source.maps_by_pieces {
                u64::MAX
            } else {
                1024
            };
            let open: Vec<_> = (0..self.segments.len())
                .filter(|index| self.segments[*index].exact().is_none())
                .collect();
            self.count(source, &open, false, need).await?;
            has_counted = true;
        }
        Ok(self.counted())
    }

    /// See [`Count::version`](crate::page::Count::version). A map with no token sees no changes.
    fn version(&mut self) -> Option<u64> {
        // JavaScript's numbers hold 53 bits.
        let draw = || fastrand::u64(..1 << 53);
        (self.is_complete() && !self.token.is_empty())
            .then(|| *self.version.get_or_insert_with(draw))
    }

    /// How many rows it had at its last count, unless a part was never counted.
    fn last_total(&self) -> Option<u64> {
        let rows = self.segments.iter().map(|segment| match segment.contents {
            Contents::Exact(counted) => Some(counted.rows),
            Contents::Stale(rows) => Some(rows),
            Contents::Unknown => None,
        });
        (self.ranks.as_deref().map(RunningTotals::total)).or_else(|| rows.sum())
    }

    fn counted(&mut self) -> Tally {
        let total = self.known_total();
        let counted = self.segments.iter().filter_map(Segment::exact);
        Tally {
            rows: total.unwrap_or_else(|| counted.map(|counted| counted.rows).sum()),
            exact: total.is_some(),
        }
    }

    /// The last bookmark that has no more than `offset` rows before it.
    pub async fn bookmark(
        &mut self,
        source: &Arc<Source>,
        reverse: bool,
        offset: u64,
    ) -> Result<Passed> {
        if let Some((edge, rows)) = self.ranks().map(|ranks| ranks.edge(reverse, offset)) {
            let gap = self.segments.edge(edge).clone();
            return Ok(Passed { gap, rows });
        }
        let mut has_counted = false;
        loop {
            let (mut rows, mut stale, mut found) = (0, Vec::new(), None);
            let count = self.segments.len();
            for index in (0..count).map(|step| if reverse { count - 1 - step } else { step }) {
                let length = match self.segments[index].contents {
                    Contents::Exact(counted) => counted.rows,
                    Contents::Stale(length) => {
                        stale.push(index);
                        length
                    }
                    Contents::Unknown => {
                        found = Some(index);
                        break;
                    }
                };
                if length > offset - rows || rows == offset {
                    found = Some(index);
                    break;
                }
                rows += length;
            }
            let unknown = found.filter(|index| self.segments[*index].is_unknown() && rows < offset);
            if stale.is_empty() && unknown.is_none() {
                let span = found.map(|index| self.segments.span(index));
                let gap = span.map_or(Gap::origin(!reverse), |span| {
                    if reverse { span.high } else { span.low }
                });
                return Ok(Passed { gap, rows });
            }
            if has_counted && source.is_late() {
                return Err(out_of_budget());
            }
            match unknown {
                Some(index) if stale.is_empty() => {
                    self.count(source, &[index], reverse, offset - rows).await?
                }
                _ => self.count(source, &stale, false, u64::MAX).await?,
            }
            has_counted = true;
        }
    }

    /// Lets the regions of an unsalted table be counted side by side, as buckets are anyway.
    async fn divide_by_regions(&mut self, source: &Source) -> Result<()> {
        let [lane] = source.plan.lanes.as_slice() else {
            return Ok(());
        };
        let mut divided = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            if segment.is_unknown()
                && let Some(window) = self.segments.span(index).window(lane)
                && let Some(parts) = source.in_time(source.divide(0, &window)).await?
            {
                let inner = (parts.iter().skip(1)).map(|part| Gap::entering(lane, part, false));
                let starts = [segment.start.clone()].into_iter().chain(inner);
                divided.push((index, starts.map(Segment::unknown).collect()));
            }
        }
        self.edit().replace(divided);
        Ok(())
    }

    /// Counts up to `need` rows of each of these segments, from the side that a walk enters.
    async fn count(
        &mut self,
        source: &Arc<Source>,
        indices: &[usize],
        reverse: bool,
        need: u64,
    ) -> Result<()> {
        let indices = &indices[..indices.len().min(SEGMENTS_A_ROUND)];
        let (lanes, stride) = (source.plan.lanes.len(), self.stride);
        let at_once = source.jobs.div_ceil(lanes.max(1)).max(2).min(indices.len());
        let pace = Pace::long(reverse, source.jobs, at_once * lanes).keys();
        let time = TimeField::in_key(&source.plan.layout).filter(|_| self.notes_times);
        let borrowers_guard = &match self.notes_times {
            true => source.plan.guard.of_any_query(&source.plan.layout),
            false => KeyGuard::default(),
        };
        let spans: Vec<_> = indices
            .iter()
            .map(|&index| (index, self.segments.span(index)))
            .enumerate()
            .collect();
        let in_time = stream::iter(spans)
            .take_while(|(turn, _)| std::future::ready(*turn == 0 || !source.is_late()));
        let counts = in_time.map(async |(_, (index, span))| {
            if source.maps_by_pieces
                && let Some(segments) = count_pieces(source, &span, reverse, need).await?
            {
                return Ok((index, segments));
            }
            count_span(
                source,
                span,
                pace.clone(),
                need,
                stride,
                time,
                borrowers_guard,
            )
            .await
            .map(|segments| (index, segments))
        });
        // With no token the counts serve only this request.
        let is_kept = !self.token.is_empty() && source.backend.change_log().has_expiry();
        *source.survey() = is_kept.then(Arc::<Survey>::default);
        let counted = counts.buffer_unordered(at_once).try_collect().await;
        let survey = source.survey().take();
        let mut counted: Vec<_> = counted?;
        if let Some(survey) = survey {
            self.note_survey(source, std::mem::take(&mut survey.found()));
        }
        counted.sort_by_key(|(index, _)| *index);
        self.edit().replace(counted);
        self.withheld.extend(source.take_withheld());
        self.thin();
        // What a budget cut short must be kept, or no later request would get further.
        if source.is_late() || source.progress.stats().rows_scanned > COSTLY_STRIDES * stride {
            self.is_copy = false;
        }
        Ok(())
    }

    /// Joins the slivers that recounts leave, and doubles the stride of a map that is too large.
    fn thin(&mut self) {
        let mut stride = self.stride;
        let segments = self.edit();
        segments.join_slivers(sliver_rows(stride).max(1));
        while segments.len() > MAX_SEGMENTS && stride <= u64::MAX / 4 {
            stride *= 2;
            segments.join_up_to(stride);
        }
        self.stride = stride;
    }

    fn bytes(&self) -> usize {
        let key_bytes = match &self.segments[self.segments.len() / 2].start {
            Gap::At { key, .. } => key.len(),
            _ => 0,
        };
        let ranges = self.selected.keys.ranges();
        let bound_bytes = ranges.last().map_or(0, |range| 2 * range.start.len());
        size_of::<Self>()
            + self.token.len()
            + self.expiries.0.len() * (size_of::<Expiry>() + 3 * key_bytes)
            + ranges.len() * (size_of::<KeyRange>() + bound_bytes)
            + self.segments.len() * (size_of::<Segment>() + size_of::<u64>() + key_bytes)
    }
}
