//! Brings a map up to date: marks what the store says has changed, and borrows counts from the
//! maps of queries that differ from this one only in their key ranges.
//!
//! A segment can be borrowed if both queries select the same keys within it. So a new range in a
//! mapped history counts only its two edges, and a wider one only what it adds.

use std::cmp::Reverse;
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
pub(super) struct Coverage {
    pub keys: RangeSet,
    /// Those of a salted table that are in no bucket. They are not among `keys`.
    pub strays: RangeSet,
}

impl Coverage {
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
            let spans = spans_of(&source.plan, &lender.coverage.keys);
            self.renewed_at = self.renewed_at.max(lender.counted_at);
            self.invalidate(now, |segments| segments.forget(&spans));
        }

        // An empty map has nothing to ask, and can take its token from the first loan.
        let is_empty = self.token.is_empty() && self.segments.iter().all(|s| s.is_unknown());
        let mut has_asked = false;
        if !is_empty {
            has_asked = true;
            self.catch_up(source, now).await?;
        }
        let mut loans = 0;
        for lender in &lenders {
            if loans == MAX_LENDERS || !self.has_unknown() {
                break;
            }
            let mut barred = self.segments.known_spans();
            let (own, other) = (&self.coverage.keys, &lender.coverage.keys);
            let differing = own.minus(other).union(&other.minus(own));
            barred.extend(spans_of(&source.plan, &differing));
            let mut loan = lender.segments.outside(barred);
            if !source.plan.guard.is_idle() {
                loan.forget_doubtful();
            }
            if !loan.has_exact() {
                continue;
            }

            // Whether a stray matches can depend on any condition, so a segment that holds one is
            // not lent. They are listed after this map's token is issued and before the lender's
            // changes are asked for, so that none comes or goes unseen.
            let strays = self.coverage.strays.union(&lender.coverage.strays);
            if !strays.is_empty() {
                if !std::mem::replace(&mut has_asked, true) {
                    self.catch_up(source, now).await?;
                }
                loan.forget(&spans_behind(&[], &existing(source, &strays).await?));
            }
            let mut asked = asked_ranges(&source.plan);
            if has_asked {
                let lent = lender
                    .coverage
                    .keys
                    .hull_within(&KeyRange::all())
                    .into_iter()
                    .collect();
                asked = asked.intersect(&lent).union(&strays);
            }
            let changes = ask(source, asked, lender, !has_asked).await?;
            let changed = changes.ranges.intersect(&self.coverage.keys);
            loan.mark_stale(&spans_of(&source.plan, &changed));
            loan.mark_stale(&spans_behind(&[], &changes.ranges.intersect(&strays)));
            if !std::mem::replace(&mut has_asked, true) {
                self.token = changes.token;
            }
            if loan.has_exact() {
                self.counted_at = self.counted_at.min(lender.counted_at);
                self.edit().fill_from(loan);
                self.borrow_expiries(source, lender);
                self.is_copy = loans == 0 && (is_empty || self.is_copy);
            }
            loans += 1;
        }
        if !has_asked {
            self.catch_up(source, now).await?;
        }
        let expired = self.take_expired(source).await?;
        self.mark_stale(source, &expired, now);
        Ok(())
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
        let mut spans = spans_of(&source.plan, &keys.intersect(&self.coverage.keys));
        spans.extend(spans_behind(&[], &keys.intersect(&self.coverage.strays)));
        if !spans.is_empty() {
            self.invalidate(now, |segments| segments.mark_stale(&spans));
        }
    }

    /// A map with no count left in it is as good as new.
    fn invalidate(&mut self, now: i64, demote: impl FnOnce(&mut Segments)) {
        demote(self.edit());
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
