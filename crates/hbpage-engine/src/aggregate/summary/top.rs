//! The finished groups that a summary will show: all of them, or the greatest few.

use std::sync::Arc;

use hbpage_model::Value;
use hbpage_model::value::ordered;

use super::answer::Group;
use super::groups::{Groups, Label, OpenGroup};
use super::measure::{Function, Measure};
use super::request::Outline;

/// Fewer spare groups than this are not worth a search for the greatest.
const SPARE_GROUPS: usize = 256;

pub(super) struct Kept {
    outline: Arc<Outline>,
    /// Each group after bytes that give its place.
    groups: Vec<(Vec<u8>, Group)>,
}

impl Kept {
    pub fn new(outline: &Arc<Outline>) -> Self {
        Self {
            outline: outline.clone(),
            groups: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn extend(&mut self, groups: Groups) {
        for (label, group) in groups.into_entries() {
            self.push(label, group);
        }
    }

    pub fn push(&mut self, label: Label, open: OpenGroup) {
        let Outline {
            by,
            measures,
            top,
            heading,
            ..
        } = &*self.outline;
        let values = (open.grouped.into_iter())
            .chain([Value::Int(open.rows.cast_signed())])
            .chain(open.measures.into_iter().map(Measure::finish));
        let group = Group {
            values: values.collect(),
            heading: heading.clone(),
        };
        let Some(top) = *top else {
            return self.groups.push((label.into(), group));
        };
        let has_sum = matches!(measures.first(), Some((Function::Sum, _)));
        let size = &group.values[by.len() + usize::from(has_sum)];
        let mut place = Vec::new();
        ordered::write(size, true, &mut place);
        place.extend(label);
        self.groups.push((place, group));
        if self.groups.len() >= top + (top / 2).max(SPARE_GROUPS) {
            self.groups
                .select_nth_unstable_by(top, |a, b| a.0.cmp(&b.0));
            self.groups.truncate(top);
        }
    }

    pub fn into_groups(mut self) -> Vec<Group> {
        self.groups.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.groups.truncate(self.outline.top.unwrap_or(usize::MAX));
        self.groups.into_iter().map(|(_, group)| group).collect()
    }
}
