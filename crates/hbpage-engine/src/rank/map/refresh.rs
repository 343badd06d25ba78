//! Brings a map up to date: marks what the store says has changed, and borrows counts from the
//! maps of queries that differ from this one only in their key ranges.
//!
//! A segment can be borrowed if both queries select the same keys within it. So a new range in a
//! mapped history counts only its two edges, and a wider one only what it adds.

use std::cmp::Reverse;
use std::slice::Iter;
use std::sync::Arc;

use hbpage_model::Result;
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_store::backend::{Read, Selection};
use hbpage_store::changes::{Changes, Listing, Renewal};

use super::PageMap;
use super::segments::Segments;
use crate::scan::{Gap, Source, Span};

/// Each lender costs a question to the store.
const MAX_LENDERS: usize = 64;
/// With more changes than this, a map counts their regions again.
const MAX_CHANGED_KEYS: usize = 100_000;
/// A lane with more ranges than this is asked about as a whole.
const MAX_ASKED_RANGES: usize = 8;

/// The keys that a query selects.
#[derive(Debug, Default, PartialEq)]
pub(super) struct SelectedKeys {
    pub keys: RangeSet,
    /// Those of a salted table that are in no bucket. They are not among `keys`.
    pub strays: RangeSet,
}

impl SelectedKeys {
    pub fn of(plan: &Plan) -> Self {
        let ranges = |strays| {
            let lanes = (plan.lanes.iter()).filter(|lane| plan.holds_strays(lane) == strays);
            lanes
                .flat_map(|lane| lane.ranges.ranges())
                .cloned()
                .collect()
        };
        Self {
            keys: ranges(false),
            strays: ranges(true),
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let mut both = [&self.keys, &other.keys];
        both.sort_by_key(|keys| keys.ranges().len());
        (both[0].ranges().iter()).any(|range| !both[1].overlapping(range).is_empty())
    }
}

/// Segments that another map has counted, as of its own token.
struct Loan<'l> {
    lender: &'l PageMap,
    segments: Segments,
    /// The keys in no bucket that either query selects.
    strays: RangeSet,
}

impl PageMap {
    /// Afterward the map knows of every change made before this call. `now` is the store's time.
    /// If the call is given up midway, the map is still right as of its token.
    pub(super) async fn refresh(
        &mut self,
        source: &Source,
        mut lenders: Vec<PageMap>,
        now: i64,
    ) -> Result<()> {
        lenders.sort_by_key(|lender| Reverse(lender.renewed_at));
        // A map that was counted afresh has seen what the store does not report, so it prevails.
        let renewed_at = self.renewed_at;
        let prevails = |lender: &&PageMap| lender.counted_at > renewed_at && lender.is_complete();
        for lender in lenders.iter().filter(prevails) {
            let spans = spans_of(&source.plan, &lender.selected.keys);
            self.renewed_at = self.renewed_at.max(lender.counted_at);
            self.invalidate(now, |segments| segments.forget(&spans));
        }

        // An empty map has no counts to invalidate, so it skips the check for changes and adopts the
        // token that comes with its first loan. A loan with strays needs the token beforehand.
        let is_empty = self.token.is_empty() && self.segments.iter().all(|s| s.is_unknown());
        let mut lenders = lenders.iter();
        let mut first = is_empty
            .then(|| self.next_loan(source, &mut lenders))
            .flatten();
        let adopts_token = first.as_ref().is_some_and(|loan| loan.strays.is_empty());
        if !adopts_token {
            self.catch_up(source, now).await?;
        }
        for turn in 0..MAX_LENDERS {
            let Some(loan) = first
                .take()
                .or_else(|| self.next_loan(source, &mut lenders))
            else {
                break;
            };
            if self.accept(source, loan, adopts_token && turn == 0).await? {
                self.is_copy = turn == 0 && (is_empty || self.is_copy);
            }
        }
        let expired = self.take_expired(source).await?;
        self.mark_stale(source, &expired, now);
        Ok(())
    }

    /// What the next lender has counted that this map lacks, where both select the same keys.
    fn next_loan<'l>(&self, source: &Source, lenders: &mut Iter<'l, PageMap>) -> Option<Loan<'l>> {
        lenders
            .take_while(|_| self.has_unknown())
            .find_map(|lender| {
                let (own, other) = (&self.selected.keys, &lender.selected.keys);
                let mut barred = self.segments.known_spans();
                barred.extend(spans_of(
                    &source.plan,
                    &own.minus(other).union(&other.minus(own)),
                ));
                let mut segments = lender.segments.outside(barred);
                if !source.plan.guard.is_idle() {
                    segments.forget_doubtful();
                }
                let strays = self.selected.strays.union(&lender.selected.strays);
                segments.has_exact().then_some(Loan {
                    lender,
                    segments,
                    strays,
                })
            })
    }

    /// Takes over the lent counts that still hold. Returns whether there were any.
    async fn accept(
        &mut self,
        source: &Source,
        loan: Loan<'_>,
        adopts_token: bool,
    ) -> Result<bool> {
        let Loan {
            lender,
            mut segments,
            strays,
        } = loan;
        // Whether a stray matches can depend on any condition, so a segment that holds one is not
        // lent. They are listed after this map's token is issued and before the lender's changes
        // are asked for, so that none comes or goes unseen.
        if !strays.is_empty() {
            segments.forget(&spans_behind(&[], &existing(source, &strays).await?));
        }
        let mut asked = asked_ranges(&source.plan);
        if !adopts_token {
            let lent = lender.selected.keys.hull_within(&KeyRange::all());
            asked = asked.intersect(&lent.into_iter().collect()).union(&strays);
        }
        let changes = ask(source, asked, lender, adopts_token).await?;
        let changed = changes.ranges.intersect(&self.selected.keys);
        segments.mark_stale(&spans_of(&source.plan, &changed));
        segments.mark_stale(&spans_behind(&[], &changes.ranges.intersect(&strays)));
        if adopts_token {
            self.token = changes.token;
        }
        let has_counts = segments.has_exact();
        if has_counts {
            self.counted_at = self.counted_at.min(lender.counted_at);
            self.edit().fill_from(segments);
            self.borrow_expiries(source, lender);
        }
        Ok(has_counts)
    }

    /// Asks the store what has changed. The new token is issued before anything is counted under it.
    async fn catch_up(&mut self, source: &Source, now: i64) -> Result<()> {
        if source.plan.lanes.is_empty() {
            return Ok(());
        }
        let changes = ask(source, asked_ranges(&source.plan), self, true).await?;
        self.token = changes.token;
        self.mark_stale(source, &changes.ranges, now);
        Ok(())
    }

    fn mark_stale(&mut self, source: &Source, keys: &RangeSet, now: i64) {
        let mut spans = spans_of(&source.plan, &keys.intersect(&self.selected.keys));
        spans.extend(spans_behind(&[], &keys.intersect(&self.selected.strays)));
        if !spans.is_empty() {
            self.invalidate(now, |segments| segments.mark_stale(&spans));
        }
    }

    /// A map with no count left in it is as good as new.
    fn invalidate(&mut self, now: i64, demote: impl FnOnce(&mut Segments)) {
        demote(self.edit());
        self.version = None;
        if !self.segments.has_exact() {
            (self.counted_at, self.renewed_at) = (now, now);
            self.expiries = Arc::default();
        }
    }
}

/// A lane of a few ranges is asked about each, lest writes between them be listed in vain.
pub(crate) fn asked_ranges(plan: &Plan) -> RangeSet {
    let of_lanes = plan.lanes.iter().map(|lane| match lane.ranges.ranges() {
        few if few.len() <= MAX_ASKED_RANGES => few.to_vec(),
        _ => Vec::from_iter(lane.ranges.hull_within(&KeyRange::all())),
    });
    of_lanes.flatten().collect()
}

/// What has changed in `ranges` since the token of `map`.
async fn ask(source: &Source, ranges: RangeSet, map: &PageMap, renews: bool) -> Result<Changes> {
    let listing = Listing {
        live_rows: (map.last_total()).map_or(u64::MAX, |rows| rows.max(map.stride)),
        renewal: if renews {
            Renewal::Quick
        } else {
            Renewal::None
        },
        ..Listing::new(source.plan.layout.stamps(), source.jobs, MAX_CHANGED_KEYS)
    };
    let selection = selection_of(source, ranges);
    let mut changes = source
        .backend
        .change_log()
        .changes(&selection, &map.token, listing)
        .await?;
    // A new map has nothing to lose, whatever is read live.
    (changes.live).retain(|(_, cause)| !map.token.is_empty() || cause.is_lasting());
    source.freshness().note_live(&changes.live);
    for (_, cause) in changes.live.iter().filter(|(_, cause)| cause.is_lasting()) {
        source
            .progress
            .warn(&format!("the page map is counted afresh: {cause}"));
    }
    Ok(changes)
}

/// The keys that `ranges` hold, as far as one read tells, and the ranges that it leaves unread.
async fn existing(source: &Source, ranges: &RangeSet) -> Result<RangeSet> {
    let selection = selection_of(source, ranges.clone());
    let read = Read::of_keys(ranges.hull_within(&KeyRange::all()).unwrap_or_default());
    let batch = source.backend.read(&selection, read).await?;
    let keys = batch.rows.iter().map(|row| KeyRange::point(row.key()));
    Ok(ranges.intersect(&keys.chain(batch.rest).collect()))
}

/// Every row in `ranges`, whatever the query's conditions. The plan must have a lane.
pub(crate) fn selection_of(source: &Source, ranges: RangeSet) -> Selection {
    Selection {
        ranges: Arc::new(ranges),
        filter: Arc::default(),
        ..source.selections[0].clone()
    }
}

/// Where in the query's order the rows of its buckets with these keys can lie.
fn spans_of(plan: &Plan, keys: &RangeSet) -> Vec<Span> {
    let lanes = plan.lanes.iter().filter(|lane| !plan.holds_strays(lane));
    (lanes.flat_map(|lane| spans_behind(&lane.prefix, keys))).collect()
}

/// The same for the one lane whose keys start with `prefix`.
fn spans_behind(prefix: &[u8], keys: &RangeSet) -> Vec<Span> {
    let gap = |bound: &[u8]| {
        let key = bound.strip_prefix(prefix).filter(|key| !key.is_empty())?;
        let key = key.to_vec();
        Some(Gap::At { key, bucket: 0 })
    };
    let span = |range: &KeyRange| Span {
        low: gap(&range.start).unwrap_or(Gap::Start),
        high: range.end.as_deref().and_then(gap).unwrap_or(Gap::End),
    };
    let in_lane = keys.overlapping(&KeyRange::prefix(prefix));
    in_lane.iter().map(span).collect()
}
