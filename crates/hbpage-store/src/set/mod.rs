//! A set of tables as one table, over any store.
//!
//! Under the set's template this store has one table, whose keys are *set keys*: each row's own key
//! behind its table's tag. All that pages, counts and indexes a table then works on the set. Any
//! other name is passed on to the store below.

mod changes;
mod read;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_model::layout::{Area, TableSet};
use hbpage_model::plan::Plan;
use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_model::{Error, ErrorKind, Result, lock};
use tokio::sync::OnceCell;

use crate::backend::{Backend, Batch, Read, Selection};
use crate::changes::ChangeLog;
use crate::write::{Admin, Writes};
use crate::{FamilyDescription, Notes, TableDescription, TableInfo};

/// How many tables are asked at once about anything but their rows.
const TABLES_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct Set {
    store: Arc<dyn Backend>,
    set: Arc<TableSet>,
    template: Arc<str>,
    /// Whether it serves one request. Otherwise each call looks for the tables anew.
    is_of_request: bool,
    seen: Arc<Seen>,
    /// The own keys that the request selects in each table.
    rows: Arc<RangeSet>,
    /// The set keys of each of its lanes.
    lanes: Arc<[Arc<RangeSet>]>,
}

/// What one request has learned.
#[derive(Default)]
struct Seen {
    members: OnceCell<Vec<u32>>,
    notes: Mutex<HashMap<u32, Arc<Notes>>>,
}

/// An area that holds selected rows, with their own keys.
struct Visit<'s> {
    area: Area<'s>,
    ranges: Arc<RangeSet>,
}

/// The tags of the set's tables that exist now, ascending.
pub async fn members(store: &dyn Backend, set: &TableSet) -> Result<Vec<u32>> {
    let names = store.table_names(set.template.prefix()).await?;
    let mut tags = Vec::from_iter(names.iter().filter_map(|name| set.tag(name)));
    tags.sort_unstable();
    Ok(tags)
}

impl Set {
    pub fn new(store: Arc<dyn Backend>, set: Arc<TableSet>) -> Self {
        Self {
            store,
            template: set.template.to_string().into(),
            set,
            is_of_request: false,
            seen: Arc::default(),
            rows: RangeSet::all().into(),
            lanes: [RangeSet::all().into()].into(),
        }
    }

    /// Runs `of_set` if `table` is the set, and otherwise what the store below does.
    fn route<'a, T, F: Future<Output = Result<T>> + Send + 'a>(
        &'a self,
        table: &str,
        of_table: impl FnOnce(&'a dyn Backend) -> BoxFuture<'a, Result<T>>,
        of_set: impl FnOnce(Self) -> F,
    ) -> BoxFuture<'a, Result<T>> {
        match table == &*self.template {
            true => Box::pin(of_set(self.of_one_request())),
            false => of_table(&*self.store),
        }
    }

    fn of_one_request(&self) -> Self {
        let seen = if self.is_of_request {
            self.seen.clone()
        } else {
            Arc::default()
        };
        Self {
            is_of_request: true,
            seen,
            ..self.clone()
        }
    }

    /// The tables as the request first listed them. A set with none is a mistake, as a missing table is.
    async fn members(&self) -> Result<&[u32]> {
        let list = || members(&*self.store, &self.set);
        match &self.seen.members.get_or_try_init(list).await?[..] {
            [] => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "no table's name fits {}; `hbpage tables` lists those that there are",
                    self.template
                ),
            )),
            tags => Ok(tags),
        }
    }

    fn name(&self, tag: u32) -> String {
        self.set.table(tag).unwrap_or_default()
    }

    /// `None` if the table does not exist. In a snapshot that lists it, something else is missing.
    async fn unless_missing<T>(&self, tag: u32, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                match self.members().await?.contains(&tag) && self.store.never_changes() {
                    true => Err(error),
                    false => Ok(None),
                }
            }
            outcome => outcome.map(Some),
        }
    }

    /// Asks each of these tables that still exists.
    async fn ask_each<T, F: Future<Output = Result<T>>>(
        &self,
        tags: impl IntoIterator<Item = u32>,
        ask: impl Fn(u32) -> F,
    ) -> Result<Vec<(u32, T)>> {
        let asked = Vec::from_iter(tags.into_iter().map(|tag| {
            let answer = ask(tag);
            async move {
                Ok(self
                    .unless_missing(tag, answer.await)
                    .await?
                    .map(|it| (tag, it)))
            }
        }));
        let answers: Result<Vec<_>> = stream::iter(asked)
            .buffered(TABLES_AT_ONCE)
            .try_collect()
            .await;
        Ok(answers?.into_iter().flatten().collect())
    }

    /// `None` if the area has none of these set keys within `window`.
    fn visit<'s>(&self, area: Area<'s>, ranges: &RangeSet, window: &KeyRange) -> Option<Visit<'s>> {
        ranges.hull_within(&area.keys().intersect(window))?;
        let ranges = Arc::new(self.rows.intersect(&area.own_keys(ranges)));
        let visit = Visit { area, ranges };
        visit.own_window(window).map(|_| visit)
    }

    /// Every visit that these set keys call for, in order.
    async fn visits(&self, ranges: &RangeSet) -> Result<Vec<Visit<'_>>> {
        let (members, hull) = (self.members().await?, ranges.hull_within(&KeyRange::all()));
        let areas = hull.iter().flat_map(|hull| self.set.areas(hull, members));
        Ok(areas
            .filter_map(|area| self.visit(area, ranges, &KeyRange::all()))
            .collect())
    }

    /// The same for the request's own lanes, and the tags of their tables.
    async fn own_visits(&self) -> Result<(Vec<Visit<'_>>, Vec<u32>)> {
        let ranges = self
            .lanes
            .iter()
            .flat_map(|lane| lane.ranges())
            .cloned()
            .collect();
        let visits = self.visits(&ranges).await?;
        let mut tags = Vec::from_iter(visits.iter().map(|it| it.area.tag));
        tags.sort_unstable();
        tags.dedup();
        Ok((visits, tags))
    }

    /// The part of a selection that lies in one table.
    fn in_table(&self, selection: &Selection, tag: u32, ranges: Arc<RangeSet>) -> Selection {
        Selection {
            table: self.name(tag).into(),
            notes: lock(&self.seen.notes).entry(tag).or_default().clone(),
            ranges,
            ..selection.clone()
        }
    }

    /// Where each area begins, and each region within it.
    async fn region_starts(&self) -> Result<Vec<Vec<u8>>> {
        let (visits, tags) = self.own_visits().await?;
        let splits = self.ask_each(tags, |tag| async move {
            self.store.splits(&self.name(tag)).await
        });
        let (splits, mut starts) = (HashMap::<_, _>::from_iter(splits.await?), Vec::new());
        for visit in &visits {
            let hull = visit.own_window(&KeyRange::all()).unwrap_or_default();
            let inner = splits.get(&visit.area.tag).into_iter().flatten();
            let inner = inner.filter(|&split| *split > hull.start && hull.ends_after(split));
            starts.push(visit.area.keys().start);
            starts.extend(inner.filter_map(|split| visit.bound(split)));
        }
        Ok(starts)
    }

    /// Those of every table. Empty if the user may not see them all.
    async fn all_families(&self) -> Result<Vec<FamilyDescription>> {
        let members = self.members().await?.iter().copied();
        let each = self
            .ask_each(members, |tag| async move {
                self.store.families(&self.name(tag)).await
            })
            .await?;
        let is_known = each.iter().all(|(_, families)| !families.is_empty());
        Ok(each
            .into_iter()
            .filter(|_| is_known)
            .flat_map(|(_, families)| families)
            .collect())
    }

    /// The newest table's families, and the regions of all.
    async fn description(&self) -> Result<TableDescription> {
        let members = self.members().await?;
        let describe = |tag| async move { self.store.describe(&self.name(tag)).await };
        let mut whole = TableDescription {
            name: self.template.to_string(),
            families: Vec::new(),
            regions: Vec::new(),
        };
        let newest = self.set.newest(members);
        for (_, mut table) in self.ask_each(members.iter().copied(), describe).await? {
            table
                .regions
                .iter_mut()
                .for_each(|it| it.table = Some(table.name.clone()));
            whole.regions.append(&mut table.regions);
            if Some(table.name) == newest {
                whole.families = table.families;
            }
        }
        Ok(whole)
    }
}

impl Visit<'_> {
    /// The own keys that need reading for a window of set keys.
    fn own_window(&self, window: &KeyRange) -> Option<KeyRange> {
        let own = self.area.own_keys(&window.clone().into());
        self.ranges.hull_within(&own.hull_within(&KeyRange::all())?)
    }

    /// The set key at which the rows from this own key on begin.
    fn bound(&self, own_key: &[u8]) -> Option<Vec<u8>> {
        Some(self.area.set_keys(&KeyRange::new(own_key, None))?.start)
    }

    /// The set keys of its rows among these.
    fn set_keys(&self, own: &RangeSet) -> Vec<KeyRange> {
        let own = own.intersect(&self.ranges);
        own.ranges()
            .iter()
            .filter_map(|it| self.area.set_keys(it))
            .collect()
    }
}

impl Backend for Set {
    fn read<'a>(&'a self, selection: &'a Selection, read: Read) -> BoxFuture<'a, Result<Batch>> {
        match selection.table == self.template {
            true => {
                Box::pin(async move { self.of_one_request().read_tables(selection, &read).await })
            }
            false => self.store.read(selection, read),
        }
    }

    fn gains_from_skipping(&self) -> bool {
        self.store.gains_from_skipping()
    }

    fn splits<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>>> {
        self.route(
            table,
            |store| store.splits(table),
            |set| async move { set.region_starts().await },
        )
    }

    fn cuts<'a>(
        &'a self,
        selection: &'a Selection,
        read: &'a Read,
    ) -> BoxFuture<'a, Result<Option<Vec<Vec<u8>>>>> {
        let of_set = |set: Self| async move { set.first_cuts(selection, read).await };
        self.route(
            &selection.table,
            |store| store.cuts(selection, read),
            of_set,
        )
    }

    fn never_changes(&self) -> bool {
        self.store.never_changes()
    }

    fn now(&self) -> BoxFuture<'_, Option<i64>> {
        self.store.now()
    }

    fn identity(&self) -> BoxFuture<'_, Result<String>> {
        self.store.identity()
    }

    fn user(&self) -> String {
        self.store.user()
    }

    fn hides_cells<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<bool>> {
        let of_set = |set: Self| async move {
            let (set, (_, tags)) = (&set, set.own_visits().await?);
            let ask = |tag| async move { set.store.hides_cells(&set.name(tag), families).await };
            Ok(set
                .ask_each(tags, ask)
                .await?
                .iter()
                .any(|(_, hides)| *hides))
        };
        self.route(table, |store| store.hides_cells(table, families), of_set)
    }

    fn ensure_exists<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        self.route(
            table,
            |store| store.ensure_exists(table),
            |set| async move { set.members().await.map(drop) },
        )
    }

    fn tables(&self) -> BoxFuture<'_, Result<Vec<TableInfo>>> {
        self.store.tables()
    }

    fn table_names<'a>(&'a self, prefix: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        self.store.table_names(prefix)
    }

    fn for_plan(&self, plan: &Plan) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(Self {
            rows: plan.in_each_table.as_ref()?.rows.clone(),
            lanes: plan.lanes.iter().map(|lane| lane.ranges.clone()).collect(),
            ..self.of_one_request()
        }))
    }

    fn spell_out<'a>(&'a self, ranges: &'a RangeSet) -> BoxFuture<'a, Result<RangeSet>> {
        Box::pin(async move {
            let set = self.of_one_request();
            let visits = set.visits(ranges).await?;
            Ok(visits
                .iter()
                .flat_map(|it| it.set_keys(&it.ranges))
                .collect())
        })
    }

    fn families<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<FamilyDescription>>> {
        self.route(
            table,
            |store| store.families(table),
            |set| async move { set.all_families().await },
        )
    }

    fn describe<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<TableDescription>> {
        self.route(
            table,
            |store| store.describe(table),
            |set| async move { set.description().await },
        )
    }

    fn ping(&self) -> BoxFuture<'_, Result<()>> {
        self.store.ping()
    }

    fn for_part(&self, snapshot: Option<(&str, i64)>) -> Result<Option<Arc<dyn Backend>>> {
        let pinned = self.store.for_part(snapshot)?;
        Ok(pinned.map(|store| Arc::new(Self::new(store, self.set.clone())) as _))
    }

    fn change_log(&self) -> &dyn ChangeLog {
        self
    }

    fn writes(&self) -> Result<&dyn Writes> {
        self.store.writes().map(|_| self as _)
    }

    fn admin(&self) -> Result<&dyn Admin> {
        self.store.admin()
    }
}
