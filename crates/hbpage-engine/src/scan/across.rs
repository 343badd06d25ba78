//! Reads a few rows that lie in many lanes with one call for each region, in place of one a lane.

use std::sync::Arc;

use futures_util::future::try_join_all;
use hbpage_model::Result;
use hbpage_model::plan::Lane;
use hbpage_model::raw::{KeyRange, Projection, RangeSet, StoredRow};
use hbpage_store::backend::{Read, Selection};

use super::gap::{Position, Span};
use super::source::Source;

/// The matching rows of `span`, in order, each with its lane. They are all held, so they must be few.
pub(crate) async fn rows_across<'s>(
    source: &'s Source,
    span: &Span,
    projection: &Projection,
) -> Result<Vec<(&'s Lane, StoredRow)>> {
    let (lanes, splits) = (&source.plan.lanes, source.splits().await?);
    let mut windows = Vec::new();
    for (index, lane) in lanes.iter().enumerate() {
        let ranges = span
            .window(lane)
            .map(|window| lane.ranges.intersect(&window.into()));
        windows.extend(
            ranges
                .iter()
                .flat_map(RangeSet::ranges)
                .map(|it| (index, it.clone())),
        );
    }
    let region = |range: &KeyRange| splits.partition_point(|split| *split <= range.start);
    let groups = windows.chunk_by(|(a, left), (b, right)| {
        Arc::ptr_eq(&lanes[*a].pushdown, &lanes[*b].pushdown) && region(left) == region(right)
    });
    let read = async |group: &[(usize, KeyRange)]| -> Result<Vec<_>> {
        let ranges: RangeSet = group.iter().map(|(_, range)| range.clone()).collect();
        let selection = Selection {
            ranges: Arc::new(ranges.clone()),
            ..source.selections[group[0].0].clone()
        };
        let like = Read {
            projection: projection
                .clone()
                .union(&source.plan.tested(&lanes[group[0].0])),
            max_bytes: usize::MAX,
            ..Read::of_keys(KeyRange::all())
        };
        let reading = source
            .backend
            .read_all(&selection, ranges, like.limit, &like);
        let mut found = Vec::new();
        for row in source.in_turn(reading).await?.into_iter().flatten() {
            let lane = group.iter().find(|(_, range)| range.contains(row.key()));
            let Some(lane) = lane.map(|(index, _)| &lanes[*index]) else {
                continue;
            };
            let mut kept = vec![row];
            source.keep_matches(lane, &mut kept)?;
            source.keep_if_shown(projection, &kept);
            found.extend(kept.pop().map(|row| (lane, row)));
        }
        Ok(found)
    };
    let mut rows = try_join_all(Vec::from_iter(groups.map(read)))
        .await?
        .concat();
    rows.sort_by(|a, b| position(a).cmp(&position(b)));
    Ok(rows)
}

pub(crate) fn position<'r>((lane, row): &'r (&Lane, StoredRow)) -> Position<'r> {
    Position {
        key: &row.key()[lane.prefix.len()..],
        bucket: lane.bucket,
    }
}
