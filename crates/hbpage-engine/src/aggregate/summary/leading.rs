//! The greatest groups by the key's leading fields, in flat memory.
//!
//! Rows come in the table's order. All rows with the same leading values begin with the same bytes,
//! their *stem*, so a stem's groups are finished at the first key that does not begin with it. Ids
//! with no delimiter interleave, and then a few stems are open at once, each within the next.
//!
//! A row can lie apart from its stem: under a wrong hash, in no bucket, or with a value spelled in
//! another way. Its group may be finished and forgotten by then, so the sweep is repeated with the
//! groups of such rows kept open throughout.

use std::collections::HashSet;
use std::sync::Arc;

use hbpage_model::layout::{Hash, KeyPart};
use hbpage_model::plan::Lane;
use hbpage_model::raw::StoredRow;
use hbpage_model::{Layout, Result};

use super::Found;
use super::groups::{Groups, Label, Reader};
use super::request::{Outline, Subject};
use super::top::Kept;
use crate::scan::{Source, fold_in_order};

const MOST_SWEEPS: usize = 3;

pub(super) struct Leading<'o> {
    outline: &'o Arc<Outline>,
    /// The fields of a stem, in key order.
    fields: Vec<usize>,
    /// The computed prefixes within a stem.
    hashes: Vec<&'o Hash>,
}

/// What a sweep holds of the rows so far.
struct Held<'o> {
    reader: Reader<'o>,
    /// Each stem that the last key begins with, and its groups.
    stems: Vec<(Vec<u8>, Groups)>,
    /// The groups that no stem can finish.
    open: Groups,
    kept: Kept,
    /// The groups that this sweep found to have rows apart.
    scattered: Groups,
}

impl<'o> Held<'o> {
    fn new(outline: &'o Arc<Outline>) -> Self {
        Self {
            reader: Reader::new(outline),
            stems: Vec::new(),
            open: Groups::default(),
            kept: Kept::new(outline),
            scattered: Groups::default(),
        }
    }
}

impl<'o> Leading<'o> {
    /// `None` unless the summary has a top, and groups by the key's first field.
    pub fn of(outline: &'o Arc<Outline>) -> Option<Self> {
        outline.top?;
        let layout = &outline.layout;
        // A stem comes again in each period's table, and a key in no bucket in each shard.
        if (layout.table_set()).is_some_and(|set| set.is_by_time() || layout.buckets().is_some()) {
            return None;
        }
        let groups_by = |subject| outline.by.contains(&(subject, None));
        let mut leading = Self {
            outline,
            fields: Vec::new(),
            hashes: Vec::new(),
        };
        if groups_by(Subject::Key) {
            return Some(leading);
        }
        for part in layout.key_parts() {
            let &KeyPart::Field { index, .. } = part else {
                continue;
            };
            let field = &layout.fields()[index];
            if layout
                .buckets()
                .is_some_and(|buckets| buckets.field == index)
            {
                // Buckets are merged, and play no part in the order.
            } else if let Some(hash) = layout.hashes().iter().find(|hash| hash.field == index) {
                leading.hashes.push(hash);
            } else if field.is_key() && field.has_one_spelling() && groups_by(Subject::Field(index))
            {
                leading.fields.push(index);
            } else {
                break;
            }
        }
        let follows_from_stem = |hash: &&Hash| {
            !hash.inputs.is_empty()
                && hash
                    .inputs
                    .iter()
                    .all(|input| leading.fields.contains(input))
        };
        let is_contiguous =
            !leading.fields.is_empty() && leading.hashes.iter().all(follows_from_stem);
        is_contiguous.then_some(leading)
    }

    /// `None` if rows keep being written apart from their stems.
    pub async fn sweep(&self, source: &Arc<Source>) -> Result<Option<Found>> {
        let (mut held_open, mut earlier) = (HashSet::new(), None);
        for _ in 0..MOST_SWEEPS {
            let mut so_far = Held::new(self.outline);
            let add = |lane: &Lane, row: StoredRow| self.add(&mut so_far, lane, &row, &held_open);
            let has_ended =
                fold_in_order(source, self.outline.projection(&source.plan), add).await?;
            let Held {
                reader,
                stems,
                open,
                mut kept,
                scattered,
            } = so_far;
            stems
                .into_iter()
                .for_each(|(_, groups)| kept.extend(groups));
            let exact = has_ended && scattered.len() == 0;
            let found = Some(Found {
                open: vec![open],
                kept,
                misfits: reader.misfits,
                exact,
            });
            match (exact, has_ended) {
                (true, _) => return Ok(found),
                // A whole sweep that lacks a few rows tells more than part of one.
                (false, false) => return Ok(earlier.or(found)),
                (false, true) => earlier = found,
            }
            held_open.extend(scattered.into_entries().map(|(label, _)| label));
        }
        Ok(None)
    }

    fn add(
        &self,
        so_far: &mut Held<'_>,
        lane: &Lane,
        row: &StoredRow,
        held_open: &HashSet<Label>,
    ) -> Result<()> {
        let layout = &self.outline.layout;
        let (key, bucket_length) = (layout.key_of(row), lane.bucket_length);
        let in_order = &key[bucket_length..];
        let passed = |(stem, _): &mut (Vec<u8>, _)| !in_order.starts_with(stem);
        for (_, groups) in so_far.stems.extract_if(.., passed) {
            so_far.kept.extend(groups);
        }
        let label = so_far.reader.label(row);
        let is_held_open = !held_open.is_empty() && held_open.contains(label);
        let Some(end) = self.end_of_stem(key, layout).filter(|_| !is_held_open) else {
            return so_far.reader.add(row, &mut so_far.open);
        };
        let stem = &key[bucket_length..end];
        let is_stray =
            layout.buckets().is_some() && lane.prefix.is_empty() && !self.fields.is_empty();
        let place = match so_far.stems.iter().position(|(known, _)| known == stem) {
            Some(place) if !is_stray => place,
            None if !is_stray && self.is_usual_stem(key, layout) => {
                so_far.stems.push((stem.to_vec(), Groups::default()));
                so_far.stems.len() - 1
            }
            _ => return so_far.reader.add(row, &mut so_far.scattered),
        };
        so_far.reader.add(row, &mut so_far.stems[place].1)
    }

    /// Whether the key begins as the layout would spell its leading values.
    fn is_usual_stem(&self, key: &[u8], layout: &Layout) -> bool {
        let is_usual = |&index: &usize| {
            let (field, place) = (&layout.fields()[index], layout.place(key, index));
            let value = place.and_then(|place| field.read(place).ok());
            value
                .and_then(|value| field.stored_equal(&value)?)
                .as_deref()
                == place
        };
        self.fields.iter().all(is_usual) && self.hashes.iter().all(|hash| hash.holds(layout, key))
    }

    /// `None` if one of the stem's fields is unreadable or null: such rows may lie anywhere.
    /// A group by `_key` has no fields, and the whole key for its stem.
    fn end_of_stem(&self, key: &[u8], layout: &Layout) -> Option<usize> {
        let mut end = key.len();
        for &index in &self.fields {
            let place = layout.place(key, index)?;
            layout.fields()[index]
                .read(place)
                .ok()
                .filter(|value| !value.is_null())?;
            end = place.as_ptr_range().end.addr() - key.as_ptr().addr();
        }
        Some(end)
    }
}

#[test]
fn few_groups_are_held_however_many_users_there_are() {
    use hbpage_model::Query;
    use hbpage_model::plan::Plan;
    use hbpage_model::raw::bare_row;

    use crate::aggregate::SummaryRequest;
    for (template, prefix) in [
        ("{user}_{at}", ""),
        ("{user}{at}", ""),
        (
            "{p}{user}{at}",
            "p = { hash = 'md5', of = '{user}', width = 1 }",
        ),
    ] {
        let layout = Layout::parse(&format!(
            "table = 't'\nkey = '{template}'\n[fields]\n{prefix}\nuser = {{ type = 'text' }}\nat = {{ type = 'timestamp', unit = 's' }}"
        ))
        .unwrap();
        let key = |user: u32, at: u32| {
            use hbpage_model::layout::{Digest, Spelling};
            let hash = Digest::Md5.of(user.to_string().as_bytes(), Spelling::LowerHex);
            let key = template
                .replace("{user}", &user.to_string())
                .replace("{at}", &at.to_string());
            key.replace("{p}", str::from_utf8(&hash[..1]).unwrap())
        };
        let times = |user| {
            [1_100_000_000, 1_900_000_000, 1_500_000_000]
                .into_iter()
                .take(2 + usize::from(user == 1))
        };
        let mut keys =
            Vec::from_iter((0..5000).flat_map(|user| times(user).map(move |at| key(user, at))));
        keys.sort();
        let request = SummaryRequest::new().by("user").top(1);
        let outline = Arc::new(Outline::new(&request, &layout).unwrap());
        let (leading, mut so_far) = (Leading::of(&outline).unwrap(), Held::new(&outline));
        let plan = Plan::new(&layout, &Query::new()).unwrap();
        for key in keys.iter().map(String::as_bytes).chain([&b"z"[..]]) {
            let row = bare_row(key, 0).unwrap();
            leading
                .add(&mut so_far, &plan.lanes[0], &row, &HashSet::new())
                .unwrap();
            let held =
                so_far.stems.len() + so_far.open.len() + so_far.scattered.len() + so_far.kept.len();
            assert!(held < 300, "{template}");
        }
        assert_eq!(
            so_far.kept.into_groups()[0].values(),
            ["1".into(), 3.into()],
            "{template}"
        );
    }
}
