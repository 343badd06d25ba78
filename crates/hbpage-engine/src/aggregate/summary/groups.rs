//! Adds rows to the groups that they belong to. A row of a known group costs no allocation.

use std::collections::HashMap;

use hbpage_model::raw::StoredRow;
use hbpage_model::value::{ordered, quote};
use hbpage_model::{Error, Kind, Layout, Result, Value};

use super::SummaryRequest;
use super::measure::{Measure, heap_bytes, is_fuller};
use super::request::{Outline, Subject};
use crate::aggregate::step::{TimeStep, past_repeat};

/// Long texts can fill the memory with far fewer groups than the limit on their number.
const MAX_BYTES: isize = 1 << 30;
const TOO_MANY_GROUPS: &str = "there are more than 1,000,000 groups";

/// The values that a group is grouped by, as bytes in the order of the groups.
pub(super) type Label = Box<[u8]>;

/// A group that may still get rows.
pub(super) struct OpenGroup {
    pub grouped: Box<[Value<'static>]>,
    pub rows: u64,
    pub measures: Box<[Measure]>,
}

#[derive(Default)]
pub(super) struct Groups {
    by_label: HashMap<Label, OpenGroup>,
    pub bytes: isize,
}

impl OpenGroup {
    fn new(grouped: Box<[Value<'static>]>, outline: &Outline) -> Self {
        let measures = outline.measures.iter();
        Self {
            grouped,
            rows: 0,
            measures: measures
                .map(|(function, _)| Measure::new(*function))
                .collect(),
        }
    }

    /// Keeps the fuller spelling of each value that it is grouped by.
    fn respell<'v>(&mut self, values: impl IntoIterator<Item = Value<'v>>) {
        for (value, held) in values.into_iter().zip(&mut self.grouped) {
            if is_fuller(&value, held) {
                *held = value.into_owned();
            }
        }
    }
}

impl Groups {
    /// With nothing to group by there is one group, even of no rows.
    pub fn of_no_rows(outline: &Outline) -> Self {
        let only = (Label::default(), OpenGroup::new(Box::default(), outline));
        Self {
            by_label: outline.by.is_empty().then_some(only).into_iter().collect(),
            bytes: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.by_label.len()
    }

    /// The groups of the rows of both.
    pub fn and(mut self, mut other: Self, layout: &Layout) -> Result<Self> {
        if other.len() > self.len() {
            std::mem::swap(&mut self, &mut other);
        }
        for (label, more) in other.by_label {
            let Some(group) = self.by_label.get_mut(&label) else {
                self.by_label.insert(label, more);
                continue;
            };
            group.rows += more.rows;
            group.respell(more.grouped);
            (group.measures.iter_mut().zip(more.measures)).for_each(|(own, more)| own.merge(more));
        }
        match self.len() > SummaryRequest::MAX_GROUPS {
            true => Err(too_many(TOO_MANY_GROUPS, layout)),
            false => Ok(self),
        }
    }

    pub fn into_entries(self) -> impl Iterator<Item = (Label, OpenGroup)> {
        self.by_label.into_iter()
    }
}

/// Takes one row at a time: first for its label, and then to add it.
pub(super) struct Reader<'o> {
    outline: &'o Outline,
    label: Vec<u8>,
    /// Whether equal values that are grouped by may be spelled differently.
    has_spellings: bool,
    is_misfit: bool,
    pub misfits: u64,
}

impl<'o> Reader<'o> {
    pub fn new(outline: &'o Outline) -> Self {
        let mut grouped = outline.heading.columns[..outline.by.len()].iter();
        Self {
            outline,
            label: Vec::new(),
            has_spellings: grouped.any(|column| matches!(column.kind, Kind::Decimal | Kind::Float)),
            is_misfit: false,
            misfits: 0,
        }
    }

    #[inline]
    pub fn label(&mut self, row: &StoredRow) -> &[u8] {
        let Outline { layout, by, .. } = self.outline;
        self.label.clear();
        self.is_misfit = !layout.has_valid_key(row);
        for grouping in by {
            let value = grouped_value(*grouping, row, layout);
            self.is_misfit |= value.is_none();
            ordered::write(&value.unwrap_or(Value::Null), false, &mut self.label);
        }
        &self.label
    }

    /// Adds the row that was last given to [`Self::label`].
    #[inline]
    pub fn add(&mut self, row: &StoredRow, groups: &mut Groups) -> Result<()> {
        let Outline {
            layout,
            by,
            measures,
            ..
        } = self.outline;
        let values = || {
            by.iter()
                .map(|grouping| grouped_value(*grouping, row, layout).unwrap_or(Value::Null))
        };
        let is_full = groups.len() >= SummaryRequest::MAX_GROUPS;
        let group = match groups.by_label.get_mut(&self.label[..]) {
            Some(group) => group,
            None if is_full => return Err(too_many(TOO_MANY_GROUPS, layout)),
            None => {
                let group = OpenGroup::new(values().map(Value::into_owned).collect(), self.outline);
                let fixed =
                    size_of_val(&*group.grouped) + size_of_val(&*group.measures) + self.label.len();
                groups.bytes +=
                    fixed.cast_signed() + group.grouped.iter().map(heap_bytes).sum::<isize>();
                (groups.by_label.entry(self.label[..].into())).or_insert(group)
            }
        };
        if self.has_spellings {
            group.respell(values());
        }
        group.rows += 1;
        for ((_, subject), measure) in measures.iter().zip(&mut group.measures) {
            match subject.read(row, layout) {
                Some(value) => groups.bytes += measure.add(value),
                None => self.is_misfit = true,
            }
        }
        self.misfits += u64::from(self.is_misfit);
        if groups.bytes > MAX_BYTES {
            return Err(too_many("the groups take more than 1 GiB", layout));
        }
        Ok(())
    }
}

/// `None` if the value cannot be read.
#[inline]
fn grouped_value<'r>(
    (subject, step): (Subject, Option<TimeStep>),
    row: &'r StoredRow,
    layout: &Layout,
) -> Option<Value<'r>> {
    let value = subject.read(row, layout)?;
    let Some(step) = step else {
        return Some(value);
    };
    let start = step.start(&value, layout.timezone())?;
    match subject {
        Subject::Field(at) if layout.fields()[at].is_wall_clock() => {
            past_repeat(start, layout.timezone())
        }
        _ => Some(start),
    }
}

#[cold]
fn too_many(cause: &str, layout: &Layout) -> Error {
    Error::request(format!(
        "{cause}; narrow the query, group by fewer fields or a longer time step, or use <option:top> and \
         group by the leading fields of the key {}, which streams",
        quote(layout.key_template())
    ))
}

#[test]
fn groups_past_the_limit_are_refused_with_the_remedy() {
    let layout = Layout::raw("t").unwrap();
    let outline = Outline::new(&SummaryRequest::new().by("_key"), &layout).unwrap();
    let (mut reader, mut groups) = (Reader::new(&outline), Groups::default());
    let mut add = |key: usize| {
        let row = hbpage_model::raw::bare_row(&key.to_be_bytes()[5..], 0).unwrap();
        reader.label(&row);
        reader.add(&row, &mut groups)
    };
    (0..SummaryRequest::MAX_GROUPS)
        .chain([0])
        .try_for_each(&mut add)
        .unwrap();
    let message = add(SummaryRequest::MAX_GROUPS).unwrap_err().to_string();
    let mut of_another_worker = Groups::default();
    let row = hbpage_model::raw::bare_row(b"new!", 0).unwrap();
    reader.label(&row);
    reader.add(&row, &mut of_another_worker).unwrap();
    let merged = groups.and(of_another_worker, &layout);
    assert_eq!(merged.err().unwrap().to_string(), message);
    assert!(
        message.contains("1,000,000 groups") && message.contains("use `top`"),
        "{message}"
    );
}
