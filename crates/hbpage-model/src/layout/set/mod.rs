//! One history in many tables: one for each period, or for each shard.

mod calendar;
mod keys;
mod name;

use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use self::calendar::Period;
pub use self::keys::Area;
use self::keys::LAST_TAG;
pub(crate) use self::keys::{tag_range, tags_of};
pub use self::name::NameTemplate;
use super::encode::{FieldError, required};
use super::{FieldSource, Hash, Layout};
use crate::query::Interval;
use crate::raw::{KeyRange, RangeSet, RowWrite, StoredRow};
use crate::value::{Value, quote};

/// The tables that a template names, and which of them a row belongs in. The module `keys` explains tags.
#[derive(Debug)]
pub struct TableSet {
    pub template: NameTemplate,
    /// The template with the field's name in place of the placeholder.
    pub(super) name: String,
    /// The index of that field.
    pub(crate) field: usize,
    pub(crate) choice: Choice,
    /// What stands for each shard in its table's name. A shard's tag is its place here.
    pub(crate) shards: Vec<String>,
    /// In a salted set by time, what the keys of each bucket begin with, and all those keys.
    buckets: Vec<Vec<u8>>,
    in_buckets: RangeSet,
}

/// How the set's field picks a row's table.
#[derive(Debug)]
pub(crate) enum Choice {
    /// By its period. The row may also lie in the table on either side.
    Time {
        is_newest_first: bool,
        /// That table may be two periods away, since a change of the clock skips an hour.
        skips_periods: bool,
    },
    /// Its value is the shard.
    Value,
    /// It is the key's bucket, and so is the shard.
    Bucket,
    /// It is a hash that the key does not hold.
    Hash(Hash),
}

impl TableSet {
    /// `buckets` are what the keys of each bucket begin with, if the layout has any.
    pub(super) fn new(
        template: NameTemplate,
        field: usize,
        choice: Choice,
        shards: Vec<String>,
        mut buckets: Vec<Vec<u8>>,
    ) -> Self {
        buckets.retain(|_| template.is_by_time());
        Self {
            name: template.fill(template.field()),
            in_buckets: buckets.iter().map(|it| KeyRange::prefix(it)).collect(),
            template,
            field,
            choice,
            shards,
            buckets,
        }
    }

    pub fn is_by_time(&self) -> bool {
        self.template.is_by_time()
    }

    pub(super) fn is_by_the_hour(template: &NameTemplate) -> bool {
        template
            .calendar
            .as_ref()
            .is_some_and(|it| it.period == Period::Hours(1))
    }

    /// The name of the table with this tag. `None` if no table can have the tag.
    pub fn table(&self, tag: u32) -> Option<String> {
        Some(match &self.template.calendar {
            Some(calendar) => self.template.fill(&calendar.name(self.turned(tag).into())?),
            None => self.template.fill(self.shards.get(tag as usize)?),
        })
    }

    /// `None` if the table is not of the set.
    pub fn tag(&self, table: &str) -> Option<u32> {
        let part = self.template.part_of(table)?;
        match &self.template.calendar {
            Some(calendar) => Some(self.turned(calendar.read(part)?.try_into().ok()?)),
            None => Some(self.shards.iter().position(|shard| shard == part)? as u32),
        }
    }

    /// Of these tables, that of the latest period, or the last shard.
    pub fn newest(&self, tags: &[u32]) -> Option<String> {
        self.table(tags.iter().copied().max_by_key(|&tag| self.turned(tag))?)
    }

    /// The tables that a new set starts with: every shard, or that of the present period.
    pub fn first_tags(&self, zone: &TimeZone) -> Vec<u32> {
        let now = self.tag_of_time(&Value::Timestamp(jiff::Timestamp::now()), zone);
        now.into_iter().chain(0..self.shards.len() as u32).collect()
    }

    /// Every tag that a table can have.
    pub(crate) fn all_tags(&self) -> RangeSet {
        tag_range(
            0..=(self.shards.len() as u32)
                .checked_sub(1)
                .unwrap_or(LAST_TAG),
        )
        .into()
    }

    /// Turns a period's number into its tag, and back.
    fn turned(&self, number: u32) -> u32 {
        match self.choice {
            Choice::Time {
                is_newest_first: true,
                ..
            } => LAST_TAG.saturating_sub(number),
            _ => number,
        }
    }

    fn tag_of_time(&self, time: &Value<'_>, zone: &TimeZone) -> Option<u32> {
        let time = match *time {
            Value::Timestamp(instant) => zone.to_datetime(instant),
            Value::Date(day) => day.into(),
            _ => return None,
        };
        Some(self.turned(self.template.calendar.as_ref()?.number(time).max(0) as u32))
    }

    /// The tags of the periods that these times fall in.
    pub(crate) fn tags_of_times(&self, times: &Interval, zone: &TimeZone) -> KeyRange {
        use std::ops::Bound::{self, Excluded, Included, Unbounded};
        let tag = |bound: &Bound<Value<'_>>, inward: i64| match bound {
            Excluded(Value::Timestamp(instant)) => {
                let inner = instant
                    .checked_add(SignedDuration::from_nanos(inward))
                    .ok()?;
                self.tag_of_time(&Value::Timestamp(inner), zone)
            }
            Excluded(Value::Date(day)) => {
                let inner = day
                    .checked_add(SignedDuration::from_hours(24 * inward))
                    .ok()?;
                self.tag_of_time(&Value::Date(inner), zone)
            }
            Included(time) | Excluded(time) => self.tag_of_time(time, zone),
            Unbounded => None,
        };
        let earliest = tag(&times.low, 1).unwrap_or(self.turned(0));
        let latest = tag(&times.high, -1).unwrap_or(self.turned(LAST_TAG));
        tag_range(earliest.min(latest)..=earliest.max(latest))
    }

    /// The tables in which a row may lie that belongs in this one.
    pub fn near(&self, home: u32) -> RangeInclusive<u32> {
        let reach = match self.choice {
            Choice::Time { skips_periods, .. } => 1 + u32::from(skips_periods),
            _ => 0,
        };
        home.saturating_sub(reach)..=LAST_TAG.min(home + reach)
    }

    /// These tags, and those near them.
    pub(crate) fn with_neighbors(&self, tags: &RangeSet) -> RangeSet {
        let widen = |tags: RangeInclusive<u32>| {
            tag_range(*self.near(*tags.start()).start()..=*self.near(*tags.end()).end())
        };
        tags.ranges().iter().map(tags_of).map(widen).collect()
    }

    /// The fields whose values decide which table a row belongs in.
    pub fn inputs(&self) -> &[usize] {
        match &self.choice {
            Choice::Time { .. } | Choice::Value => std::slice::from_ref(&self.field),
            Choice::Bucket => &[],
            Choice::Hash(hash) => &hash.inputs,
        }
    }

    /// All that decides the tags and set keys, but not the tables' names. It must never change.
    pub fn definition(&self, layout: &Layout) -> String {
        let (field, period) = (
            &layout.fields()[self.field],
            self.template.calendar.as_ref(),
        );
        match period.map(|it| it.period) {
            Some(Period::Months(length)) => format!("set of {length} months by {}\n", field.name),
            Some(Period::Hours(length)) => format!("set of {length} hours by {}\n", field.name),
            None => format!("set by {} {}\n", field.name, field.definition),
        }
    }
}

impl Layout {
    /// A name for the table that is fit for a URL or a file: its own or, for a set, the template with
    /// its field's name in place of the placeholder.
    pub fn name(&self) -> &str {
        self.table_set().map_or(self.table(), |set| &set.name)
    }

    /// Whether `table` is a template, which names a set of tables.
    pub fn is_set(&self) -> bool {
        self.set.is_some()
    }
}

#[doc(hidden)]
impl Layout {
    #[inline]
    pub fn table_set(&self) -> Option<&std::sync::Arc<TableSet>> {
        self.set.as_ref()
    }

    /// The key that a row has in its own table, given its set key. Without a set they are the same.
    #[inline]
    pub fn own_key<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        self.table_set().map_or(key, |set| set.own_key(key))
    }

    /// The table that a row was read from.
    pub fn table_of(&self, row: &StoredRow) -> String {
        let member = self
            .table_set()
            .and_then(|set| set.table(set.tag_of(row.key())));
        member.unwrap_or_else(|| self.table().to_owned())
    }

    /// The field that only the table's name holds, with its bytes for this row.
    #[inline]
    pub(crate) fn shard_of(&self, row: &StoredRow) -> Option<(usize, &[u8])> {
        let set = self.table_set()?;
        let shard = set.shards.get(set.tag_of(row.key()) as usize)?;
        (self.fields()[set.field].source == FieldSource::Table)
            .then_some((set.field, shard.as_bytes()))
    }

    /// Whether a row lies where the set puts it. True if what decides that cannot be read.
    pub fn is_in_its_table(&self, row: &StoredRow) -> bool {
        let Some(set) = self.table_set() else {
            return true;
        };
        let (tag, bytes) = (set.tag_of(row.key()), |index| self.bytes_of(row, index));
        let home = match &set.choice {
            Choice::Hash(hash) => {
                let input = hash.input(self.key_of(row), |index, stored| {
                    let (field, bytes) = (&self.fields()[index], bytes(index).ok_or(())?);
                    match stored {
                        true => Ok(bytes.to_vec()),
                        false => field.plain(&field.read(bytes).map_err(drop)?).ok_or(()),
                    }
                });
                input.ok().and_then(|input| hash.shard(&input, set))
            }
            _ => match bytes(set.field).map(|bytes| self.tag_by_field(set, bytes)) {
                Some(None) if matches!(set.choice, Choice::Value) => return false,
                home => home.flatten(),
            },
        };
        home.is_none_or(|home| set.near(home).contains(&tag))
    }

    /// The set key that a write of this row's values has. It differs from the row's own only if that
    /// lies in the table beside its period's.
    pub fn home_key(&self, row: &StoredRow) -> Vec<u8> {
        let moved = self.table_set().and_then(|set| {
            let home = self.tag_by_field(set, self.bytes_of(row, set.field)?)?;
            (set.near(home).contains(&set.tag_of(row.key()))).then(|| set.moved(row.key(), home))
        });
        moved.unwrap_or_else(|| row.key().to_vec())
    }

    /// With one table named in place of the set, refuses the values of another shard.
    pub(super) fn check_shard(&self, values: &[Value<'_>]) -> Result<(), FieldError> {
        for (field, value) in self.fields().iter().zip(values) {
            if let (FieldSource::Table, Some(shard)) = (&field.source, &field.default)
                && !(shard.is_null() || value.is_null() || shard == value)
            {
                let (value, table) = (quote(&value.text(self.timezone())), self.table());
                let cause = format!("{value} does not belong in {table}; write to the whole set");
                return Err(FieldError::new(field, cause));
            }
        }
        Ok(())
    }

    /// The table for a row in which the set's field is stored as these bytes.
    fn tag_by_field(&self, set: &TableSet, stored: &[u8]) -> Option<u32> {
        let position = match set.choice {
            Choice::Time { .. } => {
                return set.tag_of_time(
                    &self.fields()[set.field].read(stored).ok()?,
                    self.timezone(),
                );
            }
            Choice::Bucket => self.buckets()?.number(stored),
            _ => set
                .shards
                .iter()
                .position(|shard| shard.as_bytes() == stored),
        };
        position.map(|position| position as u32)
    }

    /// Gives a write, which was made of these values, the set key of its row.
    pub(super) fn address(
        &self,
        set: &TableSet,
        write: &mut RowWrite,
        values: &[Value<'_>],
    ) -> Result<(), FieldError> {
        let field = &self.fields()[set.field];
        let tag = match (&set.choice, &field.source) {
            (Choice::Hash(hash), _) => hash.shard(&self.hash_input(hash, values, &write.key)?, set),
            (_, FieldSource::Table) => {
                let stored = field.codec.write(required(field, values.get(set.field))?);
                stored
                    .ok()
                    .and_then(|stored| self.tag_by_field(set, &stored))
            }
            (_, FieldSource::Cell(own)) => {
                let cell = write.cells.iter().find(|(column, _)| column == own);
                cell.and_then(|(_, stored)| self.tag_by_field(set, stored.as_ref()?))
            }
            _ => (self.place(&write.key, field.id_index().unwrap_or(set.field)))
                .and_then(|stored| self.tag_by_field(set, stored)),
        };
        let tag = tag.filter(|&tag| set.table(tag).is_some()).ok_or_else(|| {
            let cause = match values.get(set.field).filter(|value| !value.is_null()) {
                Some(value) => format!(
                    "no table of {} is for {}",
                    self.table,
                    quote(&value.text(self.timezone()))
                ),
                None => format!(
                    "it has no value, and one is needed to pick a table of {}",
                    self.table
                ),
            };
            FieldError::new(field, cause)
        })?;
        let bucket = self
            .buckets()
            .and_then(|it| it.number(self.place(&write.key, it.field)?));
        write.key = set.area(bucket, tag).key(&write.key);
        Ok(())
    }
}
