//! Spares a sort most of its sweep where the key's order nearly gives it.
//!
//! If the first sort field is in the key, the next rows in key order are a good guess at the page.
//! They are no proof: ties may sort otherwise, and an unreadable value lies anywhere in key order
//! but last in the sort. Yet any `keep` rows past the cursor bound the values that the page can
//! hold. The sweep then reads the query narrowed to those values, which is a short key range.

use std::sync::Arc;

use hbpage_model::plan::{Plan, Sort, SortTerm};
use hbpage_model::raw::{StoredRow, bare_row};
use hbpage_model::value::ordered;
use hbpage_model::{Kind, Query, Result};

use super::position;
use crate::scan::{Gap, Merge, Pace, Source, Span, Stop};

/// Among this many times the wanted rows, a guess must find them.
const ROUNDS: u64 = 4;

/// A narrower source, and the key of a position up to which it holds every row past `from`. There
/// were `keep` such rows. `None` if there is no such short cut.
pub(super) async fn narrowed(
    source: &Arc<Source>,
    query: &Query,
    sort: &Sort,
    from: &Gap,
    reverse: bool,
    keep: u64,
) -> Result<Option<(Arc<Source>, Vec<u8>)>> {
    let (plan, term) = (&source.plan, &sort.terms[0]);
    let Some(key_is_descending) =
        (term.key_is_descending(&plan.layout)).filter(|_| is_spelled_exactly(term.kind))
    else {
        return Ok(None);
    };
    let falls = term.descending != reverse;
    let backward = falls != key_is_descending;
    let (near, far) = if falls { ("<=", ">=") } else { (">=", "<=") };
    let spell = |row: &StoredRow| term.value(row, &plan.layout).to_string();
    let (mut bounds, mut start) = (Query::new(), Gap::origin(backward));
    match from {
        Gap::At { key, bucket } if ordered::is_present(key) => {
            let Some((row, key)) = row_at(plan, sort, key, *bucket) else {
                return Ok(None);
            };
            bounds = bounds.filter(condition(term, near, &spell(&row)));
            start = Gap::At {
                key,
                bucket: *bucket,
            };
        }
        Gap::Start if !reverse => {}
        // Unreadable values would come first, and only a whole sweep finds them.
        Gap::End if reverse && query.valid_keys_only => {}
        _ => return Ok(None),
    }

    let pace = Pace::passing(backward, keep, source).fetching(plan.sorted_by());
    let mut merge = Merge::new(source, &Span::ahead_of(start, backward), pace);
    let (mut guesses, mut buffer) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let stop = merge.take(keep, |entry| {
            let at = position(
                source,
                sort,
                &plan.lanes[entry.lane],
                &entry.row,
                &mut buffer,
            );
            if ordered::is_present(at.key) && at.is_ahead_of(from, reverse) {
                guesses.push((at.key.to_vec(), entry.row));
            }
        });
        if stop.await? != Stop::Enough || guesses.len() as u64 >= keep {
            break;
        }
    }
    guesses.sort_by(|a, b| {
        if reverse {
            b.0.cmp(&a.0)
        } else {
            a.0.cmp(&b.0)
        }
    });
    let Some((reach, last)) = guesses.get(keep as usize - 1) else {
        return Ok(None);
    };
    let bounds = bounds.filter(condition(term, far, &spell(last)));
    let narrower = Plan::within(&plan.layout, query, &bounds)
        .ok()
        .filter(|narrower| {
            let ranges = |plan: &Plan| {
                let in_each_table = plan.in_each_table.iter().map(|it| it.rows.clone());
                Vec::from_iter(
                    plan.lanes
                        .iter()
                        .map(|it| it.ranges.clone())
                        .chain(in_each_table),
                )
            };
            ranges(narrower) != ranges(plan)
        });
    narrower
        .map(|plan| Ok((Arc::new(source.beside(plan, query)?), reach.clone())))
        .transpose()
}

/// A stand-in for the row whose position is at a gap, and its key without the bucket.
fn row_at(plan: &Plan, sort: &Sort, position: &[u8], bucket: u16) -> Option<(StoredRow, Vec<u8>)> {
    let key = sort.after_values(position)?;
    let lane = plan
        .lanes
        .iter()
        .rfind(|lane| lane.bucket <= bucket && !lane.prefix.is_empty());
    let prefix = lane.map_or(&[][..], |lane| &lane.prefix);
    let row = bare_row(&[prefix, key].concat(), 0)?;
    let (term, mut first) = (&sort.terms[0], Vec::new());
    ordered::write(&term.value(&row, &plan.layout), term.descending, &mut first);
    position.starts_with(&first).then(|| (row, key.to_vec()))
}

/// Whether a condition on such a value, written as text, compares as a sort does.
pub(super) fn is_spelled_exactly(kind: Kind) -> bool {
    use Kind::{Date, Decimal, Int, Text, Timestamp};
    matches!(kind, Int | Decimal | Date | Timestamp | Text)
}

pub(super) fn condition(term: &SortTerm, operator: &str, value: &str) -> String {
    format!("'{}' {operator} '{}'", term.name, value.replace('\'', "''"))
}
