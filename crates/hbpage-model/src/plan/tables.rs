//! What a set of tables adds to a plan: which tables can hold a match, and lanes of set keys.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::check::{Check, Checks, Requirement};
use super::{AccessPath, Lane, Plan};
use crate::layout::{Choice, FieldSource, Hash, TableSet, tag_range, tags_of};
use crate::query::{Predicate, Rule, Subject};
use crate::raw::{KeyRange, Logic, RangeSet, Step};
use crate::{Layout, Value};

/// Lanes spell out each table's ranges up to this many in all.
const MAX_SPELLED_RANGES: usize = 4096;
/// The most combinations of a hash's inputs whose shards are worked out.
const MAX_HASHED: usize = 10_000;

/// What a query selects in each table of a set.
#[derive(Debug)]
pub struct InEachTable {
    /// The rows' own keys. The store must apply them, since lanes cannot list endless periods.
    pub rows: Arc<RangeSet>,
    /// Whether the lanes do hold no other rows.
    pub are_in_lanes: bool,
}

/// The checks that follow from a conjunction, besides its own.
///
/// A query that leaves out tables cannot find a row that lies astray. So, as with a wrong hash
/// prefix, no other condition on those fields may find it either.
pub(super) fn checks(layout: &Layout, conjuncts: &[Logic<Arc<Predicate>>]) -> Checks {
    let Some(set) = layout.table_set() else {
        return Logic::TRUE;
    };
    let predicates = Vec::from_iter(conjuncts.iter().filter_map(|part| match part {
        Logic::Leaf(it) if matches!(it.subject, Subject::Field(index) if set.inputs().contains(&index)) => Some(&**it),
        _ => None,
    }));
    let homes = match &set.choice {
        _ if predicates.is_empty() => return Logic::TRUE,
        Choice::Time { .. } => periods(set, layout, &predicates),
        Choice::Hash(hash) if hash.can_narrow(layout) => {
            shards(set, layout, hash, &predicates).unwrap_or(set.all_tags())
        }
        Choice::Value if layout.fields()[set.field].is_key() => (predicates.iter())
            .fold(set.all_tags(), |tags, it| {
                tags.intersect(&by_value(set, layout, it))
            }),
        _ => return Logic::TRUE,
    };
    let is_one = count(&homes) == 1;
    let tags = set.with_neighbors(&homes);
    let text = Arc::from("the row lies in its table");
    let placed = (!is_one).then(|| Check::leaf(Requirement::InItsTable, &text));
    Logic::all(
        placed
            .into_iter()
            .chain([Check::leaf(Requirement::Tables(tags), &text)]),
    )
}

/// The tags that pass a comparison of `_table`, or of the field that only the table's name holds.
pub(super) fn passing(layout: &Layout, predicate: &Predicate) -> Option<RangeSet> {
    let set = layout.table_set()?;
    match predicate.subject {
        Subject::Table => {
            let names = predicate.points()?.into_iter().filter_map(Value::as_str);
            Some(of_each(names.filter_map(|name| set.tag(name))))
        }
        Subject::Field(index)
            if index == set.field && *layout.fields()[index].source() == FieldSource::Table =>
        {
            Some(by_value(set, layout, predicate))
        }
        _ => None,
    }
}

fn by_value(set: &TableSet, layout: &Layout, predicate: &Predicate) -> RangeSet {
    let field = &layout.fields()[set.field];
    let passes = |shard: &String| {
        field
            .read(shard.as_bytes())
            .is_ok_and(|it| predicate.holds(&it))
    };
    of_each(
        (0..)
            .zip(&set.shards)
            .filter_map(|(tag, shard)| passes(shard).then_some(tag)),
    )
}

fn periods(set: &TableSet, layout: &Layout, predicates: &[&Predicate]) -> RangeSet {
    let allowed = predicates.iter().filter_map(|it| match &it.rule {
        Rule::Within(times) if !it.negated => Some(RangeSet::from_iter(
            times
                .iter()
                .map(|it| set.tags_of_times(it, layout.timezone())),
        )),
        _ => None,
    });
    allowed.fold(set.all_tags(), |tags, allowed| tags.intersect(&allowed))
}

/// `None` unless the predicates list a few values for each input.
fn shards(
    set: &TableSet,
    layout: &Layout,
    hash: &Hash,
    predicates: &[&Predicate],
) -> Option<RangeSet> {
    let mut combinations = vec![Vec::new()];
    for &input in &hash.inputs {
        let mut own = predicates
            .iter()
            .filter(|it| it.subject == Subject::Field(input));
        let values = own
            .find_map(|it| it.points())
            .filter(|it| it.len() * combinations.len() <= MAX_HASHED)?;
        let longer = |known: &Vec<_>| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|&it| [known, std::slice::from_ref(it)].concat()),
            )
        };
        combinations = combinations.iter().flat_map(longer).collect();
    }
    let shard = |values: &Vec<_>| hash.shard(&hash.input_of(layout, values)?, set);
    Some(of_each(combinations.iter().filter_map(shard)))
}

fn of_each(tags: impl Iterator<Item = u32>) -> RangeSet {
    tags.map(|tag| tag_range(tag..=tag)).collect()
}

fn runs(tags: &RangeSet) -> impl Iterator<Item = RangeInclusive<u32>> {
    tags.ranges().iter().map(tags_of)
}

fn count(tags: &RangeSet) -> usize {
    runs(tags).map(Iterator::count).sum()
}

/// The tags of the tables that can hold a row which passes the checks.
pub(super) fn allowed(layout: &Layout, checks: &Checks) -> RangeSet {
    let Some(set) = layout.table_set() else {
        return RangeSet::none();
    };
    let leaf = |check: &Arc<Check>| match &check.requirement {
        Requirement::Tables(tags) => tags.clone(),
        _ => set.all_tags(),
    };
    let all = |sets: Vec<RangeSet>| {
        sets.iter()
            .fold(set.all_tags(), |kept, it| it.intersect(&kept))
    };
    checks.fold(&leaf, &all, &|sets| RangeSet::union_of(&sets))
}

/// What the set keys of each lane begin with, by the lane's number. `own` are the buckets' prefixes.
pub(super) fn prefixes(set: &TableSet, own: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let join = |tag: u32, prefix: &Vec<u8>| [&tag.to_be_bytes(), &prefix[..]].concat();
    match set.choice {
        Choice::Time { .. } => (0..own.len())
            .map(|bucket| set.lead(Some(bucket)))
            .collect(),
        Choice::Bucket => (0..)
            .zip(own)
            .map(|(tag, prefix)| join(tag, prefix))
            .collect(),
        _ => (0..set.shards.len() as u32)
            .flat_map(|tag| own.iter().map(move |it| join(tag, it)))
            .collect(),
    }
}

impl Plan {
    /// Converts the lanes from the rows' own keys to set keys, if the layout is of a set.
    pub(super) fn in_set_keys(mut self, part: Option<KeyRange>) -> Self {
        let Some(set) = self.layout.table_set().cloned() else {
            return self;
        };
        let own = std::mem::take(&mut self.lanes);
        let rows: RangeSet = own
            .iter()
            .flat_map(|lane| lane.ranges.ranges())
            .cloned()
            .collect();
        let is_whole = rows.is_all()
            || own
                .iter()
                .all(|lane| lane.ranges.covers(&KeyRange::prefix(&lane.prefix)));
        let ranges: usize = own.iter().map(|lane| lane.ranges.ranges().len()).sum();
        let is_spelled =
            !is_whole && count(&self.tables).saturating_mul(ranges) <= MAX_SPELLED_RANGES;
        let prefixes = Self::bucket_prefixes(&self.layout);
        self.lanes = match set.is_by_time() {
            true => own
                .into_iter()
                .map(|lane| self.across_periods(&set, lane, is_spelled))
                .collect(),
            false => self.in_shards(&set, &own, &prefixes, is_spelled || is_whole),
        };
        if let Some(keys) = part {
            self.spelling += &format!(" part {keys:?}");
            self.cursor_spelling += &format!(" part {keys:?}");
            // An index would count the rows of every part.
            self.indexes = Default::default();
            for lane in &mut self.lanes {
                lane.ranges = Arc::new(lane.ranges.intersect(&keys.clone().into()));
            }
        }
        self.lanes.retain(|lane| !lane.ranges.is_empty());
        match &mut self.access {
            AccessPath::Seek(_) if set.leads_with_buckets() => self.access = AccessPath::Scan,
            AccessPath::Seek(seek) => seek.path.insert(0, Step::Skip(size_of::<u32>())),
            _ => {}
        }
        self.in_each_table = Some(InEachTable {
            rows: Arc::new(rows),
            are_in_lanes: is_whole || is_spelled,
        });
        self
    }

    fn across_periods(&self, set: &TableSet, lane: Lane, is_spelled: bool) -> Lane {
        let bucket = (!self.holds_strays(&lane)).then_some(lane.bucket.into());
        let prefix = set.lead(bucket);
        let spelled = |tag| {
            let area = set.area(bucket, tag);
            lane.ranges
                .ranges()
                .iter()
                .filter_map(move |own| area.set_keys(own))
        };
        let ranges = match is_spelled {
            true => runs(&self.tables).flatten().flat_map(spelled).collect(),
            // The keys in no bucket end where the buckets' begin.
            false if self.tables == set.all_tags() && bucket.is_some() => {
                RangeSet::all().behind(&prefix)
            }
            false => self.tables.behind(&prefix),
        };
        Lane {
            prefix,
            ranges: Arc::new(ranges),
            ..lane
        }
    }

    /// A lane for each bucket of each shard, and one for all the keys that are in none.
    fn in_shards(
        &self,
        set: &TableSet,
        own: &[Lane],
        prefixes: &[Vec<u8>],
        is_spelled: bool,
    ) -> Vec<Lane> {
        let in_table = |lane: &Lane, tag: u32| match lane.ranges.hull_within(&KeyRange::all()) {
            Some(hull) if !is_spelled => hull.behind(&tag.to_be_bytes()).into(),
            _ => lane.ranges.behind(&tag.to_be_bytes()),
        };
        let (strays, in_buckets): (Vec<_>, Vec<_>) =
            own.iter().partition(|lane| self.holds_strays(lane));
        let (mut lanes, tags) = (Vec::new(), Vec::from_iter(runs(&self.tables).flatten()));
        for (&tag, lane) in tags
            .iter()
            .flat_map(|tag| in_buckets.iter().map(move |lane| (tag, *lane)))
        {
            let number = match set.choice {
                Choice::Bucket if u32::from(lane.bucket) != tag => continue,
                Choice::Bucket => tag as usize,
                _ => tag as usize * (prefixes.len() / set.shards.len()) + usize::from(lane.bucket),
            };
            let (prefix, ranges) = (prefixes[number].clone(), Arc::new(in_table(lane, tag)));
            lanes.push(Lane {
                bucket: number as u16,
                prefix,
                ranges,
                ..lane.clone()
            });
        }
        for lane in strays {
            let taken = prefixes.iter().map(|it| KeyRange::prefix(it)).collect();
            let ranges =
                RangeSet::union_of(&Vec::from_iter(tags.iter().map(|&tag| in_table(lane, tag))));
            lanes.push(Lane {
                bucket: prefixes.len() as u16,
                ranges: Arc::new(ranges.minus(&taken)),
                ..lane.clone()
            });
        }
        lanes
    }

    /// Whether the conditions leave out tables of the set.
    pub(super) fn picks_tables(&self) -> bool {
        self.layout
            .table_set()
            .is_some_and(|set| self.tables != set.all_tags())
    }

    /// Says which tables are opened.
    pub(super) fn tables_note(&self) -> Option<String> {
        let set = self.layout.table_set()?;
        let span = |tags: RangeInclusive<u32>| {
            let is_open = |tag| {
                set.is_by_time()
                    && set
                        .all_tags()
                        .ranges()
                        .iter()
                        .map(tags_of)
                        .any(|all| [*all.start(), *all.end()].contains(&tag))
            };
            let name = |&tag| set.table(tag).filter(|_| !is_open(tag));
            match (name(tags.start()), name(tags.end())) {
                (Some(first), Some(last)) if first == last => first,
                (first, last) => format!(
                    "{} to {}",
                    first.as_deref().unwrap_or("the first"),
                    last.as_deref().unwrap_or("the last")
                ),
            }
        };
        let mut spans = Vec::from_iter(runs(&self.tables).take(6).map(span));
        if spans.len() == 6 {
            spans[5] = "more".into();
        }
        let order = if set.is_by_time() {
            "in turn"
        } else {
            "side by side"
        };
        Some(match (self.picks_tables(), &set.choice) {
            (true, _) if spans.is_empty() => "No table of the set can hold a match.".into(),
            (true, _) => format!(
                "Of the set, it reads these tables {order}, where they exist: {}.",
                spans.join(", ")
            ),
            (false, Choice::Bucket) => "Each bucket is a table of the set.".into(),
            (false, _) => format!("It reads these ranges in every table of the set, {order}."),
        })
    }
}
