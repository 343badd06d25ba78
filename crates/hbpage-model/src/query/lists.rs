//! Turns long chains of `!=` and `=` on one field into lists, which are searched by halves.

use std::collections::HashMap;
use std::ops::Bound::Included;
use std::sync::Arc;

use super::predicate::{Interval, Predicate, Rule, Subject};
use crate::raw::Logic;

/// A shorter chain costs little, and `explain` shows it as it was written.
const SHORTEST_CHAIN: usize = 8;

type Predicates = Logic<Arc<Predicate>>;

/// `a != 1 and a != 2` becomes `a not in (1, 2)`, and `a = 1 or a = 2` becomes `a in (1, 2)`.
pub(super) fn chains_as_lists(predicates: &Predicates) -> Predicates {
    predicates.fold(
        &|predicate| Logic::Leaf(predicate.clone()),
        &|parts| Logic::all(joined(parts, true)),
        &|parts| Logic::any(joined(parts, false)),
    )
}

fn joined(parts: Vec<Predicates>, negated: bool) -> Vec<Predicates> {
    let mut chains: HashMap<Subject, Vec<Arc<Predicate>>> = HashMap::new();
    for predicate in parts.iter().filter_map(|part| link(part, negated)) {
        chains
            .entry(predicate.subject)
            .or_default()
            .push(predicate.clone());
    }
    chains.retain(|_, chain| chain.len() >= SHORTEST_CHAIN);
    // Each list takes the place of its chain's first link.
    let replace = |part: Predicates| {
        let chain = link(&part, negated).and_then(|predicate| chains.get_mut(&predicate.subject));
        match chain.map(std::mem::take) {
            Some(chain) => list(&chain, negated),
            None => Some(part),
        }
    };
    parts.into_iter().filter_map(replace).collect()
}

/// The comparison, if it can be part of a list.
fn link(part: &Predicates, negated: bool) -> Option<&Arc<Predicate>> {
    match part {
        Logic::Leaf(predicate) if predicate.negated == negated && values(predicate).is_some() => {
            Some(predicate)
        }
        _ => None,
    }
}

fn values(predicate: &Predicate) -> Option<&[Interval]> {
    let is_bounded = |interval: &Interval| {
        matches!(interval.low, Included(_)) && interval.high_value().is_some()
    };
    match &predicate.rule {
        Rule::Within(intervals) if intervals.iter().all(is_bounded) => Some(intervals),
        _ => None,
    }
}

fn list(chain: &[Arc<Predicate>], negated: bool) -> Option<Predicates> {
    let intervals = chain
        .iter()
        .filter_map(|predicate| values(predicate))
        .flatten();
    let texts: Vec<_> = chain
        .iter()
        .map(|predicate| predicate.text.as_str())
        .collect();
    Some(Logic::Leaf(Arc::new(Predicate {
        subject: chain.first()?.subject,
        rule: Rule::one_of(intervals.cloned().collect()),
        negated,
        text: match negated {
            true => texts.join(" and "),
            false => format!("({})", texts.join(" or ")),
        },
    })))
}
