//! A plan's *remainder* is what it tests apart from its key ranges. Two plans with the same remainder
//! match the same rows wherever their ranges overlap, so their page maps can share counts.

use std::collections::BTreeSet;

use super::check::{Checks, Requirement};
use super::{InEachTable, Lane, Plan};
use crate::query::spell;

impl Plan {
    /// Identifies the buckets, and the conditions that key ranges do not settle in them.
    pub fn remainder(&self) -> String {
        let lanes = || self.lanes.iter().filter(|lane| !self.holds_strays(lane));
        let buckets: Vec<_> = lanes().map(|lane| lane.bucket).collect();
        let spell_conjunct = |conjunct: &Checks| {
            spell(conjunct, &|check| match &check.requirement {
                Requirement::Decoded(predicate) => predicate.text.clone(),
                on_bytes => format!("{on_bytes:?}"),
            })
        };
        let conjuncts: BTreeSet<_> = (lanes().take(1))
            .flat_map(|lane| {
                (lane.pushdown.pushed.iter()).chain(lane.pushdown.residual.conjuncts())
            })
            .map(spell_conjunct)
            .collect();
        let mut remainder = format!("{buckets:?} {:?} {conjuncts:?}", self.key_length);
        // A request sees only its own rows of each table, and so could not look for a lender's strays.
        let is_apart = |it: &&InEachTable| !it.are_in_lanes || self.layout.buckets().is_some();
        remainder.extend(
            self.in_each_table
                .iter()
                .filter(is_apart)
                .map(|it| format!(" {:?}", it.rows)),
        );
        remainder
    }

    /// Whether this is the lane for the keys of a salted table that are in no bucket.
    pub fn holds_strays(&self, lane: &Lane) -> bool {
        lane.prefix.is_empty() && self.layout.buckets().is_some()
    }

    /// Whether each key range fixes every field before the time, so that its rows come by time.
    pub fn runs_in_time_order(&self) -> bool {
        let time = self.layout.time_field();
        let time = time.filter(|time| time.order_warning().is_none());
        let time = time.and_then(|time| time.id_index().or(self.layout.index_of(time.name()).ok()));
        (self.key_fields.iter().take(self.first_open_field + 1))
            .any(|part| Some(part.field) == time)
    }
}
