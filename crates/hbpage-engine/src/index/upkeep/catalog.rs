//! The index table as a whole: whose it is, which indexes it holds, and work on several of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hbpage_model::layout::nearest;
use hbpage_model::plan::{Plan, Sort};
use hbpage_model::raw::{KeyRange, Projection, RangeSet};
use hbpage_model::{Error, ErrorKind, Layout, LiveRegion, Progress, Query, Result};
use hbpage_store::backend::Backend;
use hbpage_store::changes::{Cause, Listing};
use jiff::Timestamp;
use tokio_util::task::TaskTracker;

use super::job::{JOBS, Job, Work, rows_of};
use super::lease::{Lease, row_write};
use crate::index::format::{self, ENTRY, FAMILY, MARKER_KEY, NOTE, Order, Phase, Placer, STATE};
use crate::index::read::{MAX_LIVE_ROWS, most_live_rows};
use crate::index::table::IndexTable;
use crate::index::{Options, Report, State, Status};
use crate::rank::MapCache;
use crate::scan::{Source, sample};

/// An index starts with about as many regions as its table, up to this.
const MAX_REGIONS: usize = 32;
const SAMPLE_ROWS: usize = 2000;
const MASTER_PATIENCE: Duration = Duration::from_secs(2);
const MAX_SPLIT_BYTES: usize = 255;
const ENCRYPTION: &str = "ENCRYPTION";

pub struct Catalog<'t> {
    pub backend: &'t Arc<dyn Backend>,
    pub maps: &'t MapCache,
    pub releases: &'t TaskTracker,
    pub layout: &'t Layout,
}

/// What bears the index table's name.
#[derive(PartialEq)]
enum Found {
    Nothing,
    /// A build made it, and was stopped before it wrote a row.
    Empty,
    Ours,
}

impl Catalog<'_> {
    fn table(&self, options: &Options) -> IndexTable {
        let progress = Progress::reporting_to(options.progress.clone());
        IndexTable::new(self.backend.clone(), self.layout, progress)
    }

    /// Fails if the table is someone else's.
    async fn find(&self, table: &IndexTable) -> Result<Found> {
        let marker = format::marker(self.layout.table());
        let whose = match table.list(&[], &RangeSet::all(), false, 1).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
            // It lacks the column family.
            Err(error) if error.kind() == ErrorKind::Layout => None,
            first => match first?.pop() {
                None => return Ok(Found::Empty),
                Some((key, value)) if key == MARKER_KEY && value == marker.as_bytes() => {
                    return Ok(Found::Ours);
                }
                Some((_, value)) => value.starts_with(b"hbpage index table").then_some(value),
            },
        };
        let why = match whose {
            Some(_) => "holds the indexes of another table, or of a later release of hbpage",
            None => "was not made by hbpage",
        };
        Err(Error::request(format!(
            "the table {} {why}, and is left as it is; name another with `index_table` in the layout",
            table.name
        )))
    }

    fn refuse_cells(&self) -> Result<()> {
        match self.layout.cell_rows() {
            Some(_) => Err(Error::request(
                "a layout with `cells` can have no index and no shared page map; use a private page map, with <option:max_age>",
            )),
            None => Ok(()),
        }
    }

    async fn create(&self, table: &IndexTable) -> Result<()> {
        self.refuse_cells()?;
        self.backend
            .writes()?
            .check_indexable(self.layout.table())
            .await?;
        self.backend.ensure_exists(self.layout.table()).await?;
        let mut found = self.find(table).await?;
        if found == Found::Nothing {
            let encryption = self.encryption(self.layout.table()).await?.ok_or_else(|| {
                Error::new(ErrorKind::Denied, format!(
                    "this user may not see whether {0} is encrypted, so its index table cannot be made alike; grant CREATE on {0}, or have {1} made with the family `hbp` and the same ENCRYPTION",
                    self.layout.table(),
                    table.name
                ))
            })?;
            let splits = self.splits(encryption.is_none()).await?;
            let settings = Vec::from_iter(encryption.map(|cipher| (ENCRYPTION, cipher)));
            (self
                .backend
                .admin()?
                .create(&table.name, &[FAMILY.into()], &splits, &settings))
            .await?;
            found = self.find(table).await?;
        }
        self.check_encryption(table).await?;
        if found != Found::Ours {
            let marker = format::marker(self.layout.table()).into_bytes();
            let row = row_write(MARKER_KEY.into(), Some(marker));
            self.backend.writes()?.write(&table.name, vec![row]).await?;
        }
        Ok(())
    }

    /// The cipher of any of the table's families, since all hold keys. `None` if the user may not see
    /// them.
    async fn encryption(&self, table: &str) -> Result<Option<Option<String>>> {
        let families = self.backend.families(table).await?;
        let cipher = families.iter().find_map(|it| it.settings.get(ENCRYPTION));
        Ok((!families.is_empty()).then(|| cipher.cloned()))
    }

    /// Refuses to write an encrypted table's values to an index table that is known not to be.
    async fn check_encryption(&self, table: &IndexTable) -> Result<()> {
        let Some(Some(cipher)) = self.encryption(self.layout.table()).await? else {
            return Ok(());
        };
        match self.encryption(&table.name).await? {
            Some(None) => Err(Error::request(format!(
                "the table {} is encrypted with {cipher}, and {} is not; run `hbpage index drop` and `hbpage index build`, which makes it alike",
                self.layout.table(),
                table.name
            ))),
            _ => Ok(()),
        }
    }

    /// Entries are split by a sample of their values, and notes where the table is. States,
    /// which every query reads, get a region of their own.
    ///
    /// Anyone may read where regions meet, and that stays when a row is deleted. So a split has only
    /// the first bytes of a value, and none unless it `may_show_values`.
    async fn splits(&self, may_show_values: bool) -> Result<Vec<Vec<u8>>> {
        let (layout, mut splits) = (self.layout, Vec::new());
        let own = self.backend.splits(layout.table()).await?;
        if own.is_empty() || layout.indexes().is_empty() {
            return Ok(splits);
        }
        let plan = Plan::of_keys(layout, RangeSet::all())?;
        let source = Source::new(self.backend.clone(), plan, &Query::new())?;
        let (rows, placer) = (
            sample(&source, SAMPLE_ROWS, &Projection::All).await?,
            Placer::new(layout),
        );
        let regions = (own.len() + 1).min(MAX_REGIONS);
        for index in layout.indexes() {
            let sort = Sort::of_index(layout, &index.on);
            let mut entries: Vec<_> = rows.iter().map(|row| placer.entry(&sort, row)).collect();
            entries.sort();
            let entries = leading_bytes(&entries, if may_show_values { 4 * regions } else { 0 });
            let definition = Order::Values(index.clone()).definition(layout);
            for (kind, keys) in [(ENTRY, &entries), (NOTE, &own)] {
                let prefix = format::prefix(kind, &definition[..4]);
                let inner = (1..regions).filter_map(|part| keys.get(part * keys.len() / regions));
                splits.extend(inner.map(|key| [&prefix[..], key].concat()));
            }
        }
        splits.push(vec![STATE]);
        splits.sort();
        splits.dedup();
        Ok(splits)
    }

    /// The stored states, by name.
    async fn states(&self, table: &IndexTable) -> Result<BTreeMap<String, format::State>> {
        if self.find(table).await? != Found::Ours {
            return Ok(BTreeMap::new());
        }
        let rows = table
            .list(&[STATE], &RangeSet::all(), false, usize::MAX)
            .await?;
        let states = rows.into_iter().filter_map(|(name, value)| {
            Some((
                String::from_utf8(name).ok()?,
                format::State::read(&value)?.1,
            ))
        });
        Ok(states
            .filter(|(_, state)| state.phase() != Phase::Absent)
            .collect())
    }

    pub async fn status(&self) -> Result<Vec<Status>> {
        self.backend.admin()?;
        let table = self.table(&Options::new());
        let mut states = self.states(&table).await?;
        let now = match states.is_empty() {
            true => None,
            false => self.backend.now().await,
        };
        let status = |name: &str, definition: Option<Vec<u8>>, stored: &format::State| {
            let state = match stored.phase() {
                Phase::Absent => State::Missing,
                Phase::Dropping => State::Dropping,
                _ if definition.is_none() => State::Unlisted,
                _ if definition.as_ref() != Some(&stored.definition) => State::Outdated,
                Phase::Ready => State::Ready,
                Phase::Filling | Phase::Counting => State::Building,
            };
            let synced = (stored.phase() == Phase::Ready).then(|| stored.complete_until());
            let time = |time: Option<i64>| Timestamp::from_millisecond(time?).ok();
            Status {
                name: name.to_owned(),
                state,
                entries: stored.entries,
                synced: time(synced),
                checked: time(synced.and(stored.checked())),
                lag_ms: now
                    .zip(synced)
                    .map(|(now, synced)| (now - synced).max(0) as u64),
                live: Vec::new(),
            }
        };
        let mut all = Vec::new();
        for order in Order::all_of(self.layout) {
            let stored = states.remove(order.name()).unwrap_or_default();
            let mut status = status(order.name(), Some(order.definition(self.layout)), &stored);
            if status.state == State::Ready {
                status.live = self.live_regions(&table, &order, &stored).await?;
            }
            all.push(status);
        }
        all.extend(
            states
                .into_iter()
                .map(|(name, stored)| status(&name, None, &stored)),
        );
        Ok(all)
    }

    async fn live_regions(
        &self,
        table: &IndexTable,
        order: &Order,
        state: &format::State,
    ) -> Result<Vec<LiveRegion>> {
        let layout = self.layout;
        if !layout.has_fixed_visibility()
            && (self.backend.hides_cells(layout.table(), layout.families())).await?
        {
            return Ok(vec![Cause::HiddenCells.for_keys(&KeyRange::all())]);
        }
        let rows = rows_of(layout, table, RangeSet::all());
        let most = |are_fetched| match order {
            Order::Values(_) => most_live_rows(state, are_fetched),
            _ => MAX_LIVE_ROWS,
        };
        let expired = table.expired(state, &rows, most(true)).await?;
        let listing = Listing::new(layout.stamps(), JOBS, most(false));
        let live = (table.lag(state, &rows, listing, &expired).await?.live).into_iter();
        Ok(live.map(|(keys, cause)| cause.for_keys(&keys)).collect())
    }

    fn check(options: &Options, known: &[&str]) -> Result<()> {
        if options.max_rate == Some(0) {
            return Err(Error::request(
                "<option:max_rate> must be at least 1 row a second",
            ));
        } else if options.lease < Duration::from_secs(1) {
            return Err(Error::request("<option:lease> must be at least 1s"));
        } else if options.recheck == Some(Duration::ZERO) {
            return Err(Error::request(
                "<option:recheck> must be longer than 0s, such as 24h",
            ));
        }
        let Some(name) = options
            .names
            .iter()
            .find(|name| !known.contains(&name.as_str()))
        else {
            return Ok(());
        };
        let remedy = match nearest(name, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "there are {}; add others under [indexes] in the layout",
                known.join(", ")
            ),
        };
        Err(Error::request(format!(
            "there is no index `{name}`; {remedy}"
        )))
    }

    pub async fn build(&self, options: &Options) -> Result<Vec<Report>> {
        let (table, orders) = (self.table(options), self.chosen(options, true)?);
        self.create(&table).await?;
        let (mut reports, mut surveyed) = (Vec::new(), None);
        for order in orders {
            let build = self.run(
                &table,
                order.clone(),
                Work::Build,
                options,
                surveyed.as_ref(),
            );
            reports.extend(build.await?);
            surveyed = Some(table.state(order.name()).await?).filter(|state| {
                state.definition == order.definition(self.layout) && state.proves_no_expiry()
            });
        }
        self.maps.note_shared_map(&table.name, true);
        Ok(reports)
    }

    pub async fn sync(&self, options: &Options) -> Result<Vec<Report>> {
        self.maintain(Work::Sync, options).await
    }

    pub async fn verify(&self, options: &Options) -> Result<Vec<Report>> {
        self.maintain(Work::Verify, options).await
    }

    fn chosen(&self, options: &Options, with_page_map: bool) -> Result<Vec<Order>> {
        let mut orders = Order::all_of(self.layout);
        Self::check(options, &Vec::from_iter(orders.iter().map(Order::name)))?;
        orders.retain(|order| {
            options.names.is_empty()
                || options.names.iter().any(|name| name == order.name())
                || with_page_map && !matches!(order, Order::Values(_))
        });
        Ok(orders)
    }

    /// One index's failure does not hold up the others.
    async fn maintain(&self, work: Work, options: &Options) -> Result<Vec<Report>> {
        self.backend.admin()?;
        self.refuse_cells()?;
        let (table, orders) = (self.table(options), self.chosen(options, false)?);
        let states = self.states(&table).await?;
        let (built, unbuilt): (Vec<_>, Vec<_>) = orders.into_iter().partition(|order| {
            states.get(order.name()).is_some_and(|state| {
                state.phase() == Phase::Ready && state.definition == order.definition(self.layout)
            })
        });
        for order in unbuilt {
            let why = format!(
                "the index {} is not built as the layout defines it; run `hbpage index build`",
                order.name()
            );
            if built.is_empty() || !options.names.is_empty() {
                return Err(Error::new(ErrorKind::NotFound, why));
            }
            table.progress.warn(&why);
        }
        // Another layout of the table may keep it, so it is not dropped here.
        let listed = Order::all_of(self.layout);
        for name in (states.keys()).filter(|name| listed.iter().all(|it| it.name() != *name)) {
            table.progress.warn(&format!(
                "this layout does not name the index {name}, so it is not synced and keeps deleted rows' keys and values; unless another layout keeps it, remove it with `hbpage index drop LAYOUT {name}`"
            ));
        }
        // A follower goes on while the master is down.
        let checking = tokio::time::timeout(MASTER_PATIENCE, self.check_encryption(&table));
        checking.await.unwrap_or(Ok(()))?;
        let mut outcomes = Vec::new();
        for order in built {
            outcomes.push(self.run(&table, order, work, options, None).await);
        }
        outcomes.into_iter().filter_map(Result::transpose).collect()
    }

    /// With no names, the whole table goes.
    pub async fn drop(&self, options: &Options) -> Result<Vec<Report>> {
        self.backend.admin()?;
        let table = self.table(options);
        let (states, orders) = (self.states(&table).await?, Order::all_of(self.layout));
        let known = orders
            .iter()
            .map(Order::name)
            .chain(states.keys().map(String::as_str));
        Self::check(options, &Vec::from_iter(known))?;
        let (mut reports, mut leases) = (Vec::new(), Vec::new());
        for name in states.keys() {
            if !options.names.is_empty() && !options.names.contains(name) {
                continue;
            }
            let lease = self
                .lease(&table, name, options)
                .await?
                .ok_or_else(|| busy(name))?;
            lease
                .update(|state| state.set_phase(Phase::Dropping))
                .await?;
            if options.names.is_empty() {
                leases.push(lease);
            } else {
                lease.keep_during(super::job::purge(&table, &lease)).await?;
                lease.release().await;
            }
            let name = name.clone();
            reports.push(Report {
                name,
                ..Report::default()
            });
        }
        if options.names.is_empty() && self.find(&table).await? == Found::Ours {
            self.backend.admin()?.drop_table(&table.name).await?;
        }
        Ok(reports)
    }

    /// Waits for the lease of a process that has died, and a little longer for a busy one's.
    async fn lease(
        &self,
        table: &IndexTable,
        name: &str,
        options: &Options,
    ) -> Result<Option<Lease>> {
        let patience = |left: Duration| match options.recheck {
            Some(_) => Duration::ZERO,
            None => left + options.lease,
        };
        Lease::take(table, name, options.lease, patience, self.releases).await
    }

    /// `None` if a follower's round had nothing to do with it.
    async fn run(
        &self,
        table: &IndexTable,
        order: Order,
        work: Work,
        options: &Options,
        surveyed: Option<&format::State>,
    ) -> Result<Option<Report>> {
        let name = order.name().to_owned();
        let Some(lease) = self.lease(table, &name, options).await? else {
            return options.recheck.map(|_| None).ok_or_else(|| busy(&name));
        };
        let mut job = Job::new(self.layout, table, order, &lease, options);
        job.surveyed = surveyed;
        let report = lease.keep_during(Box::pin(job.run(work))).await;
        lease.release().await;
        report
    }
}

/// About `count` of the sorted keys, evenly spaced, each cut off where it differs from the one before.
fn leading_bytes(keys: &[Vec<u8>], count: usize) -> Vec<Vec<u8>> {
    let spaced = Vec::from_iter((0..count).filter_map(|nth| keys.get(nth * keys.len() / count)));
    let cut = |pair: &[&Vec<u8>]| {
        let shared = pair[0]
            .iter()
            .zip(pair[1])
            .take_while(|(a, b)| a == b)
            .count();
        Vec::from_iter(
            pair[1]
                .iter()
                .copied()
                .take(shared.min(MAX_SPLIT_BYTES) + 1),
        )
    };
    spaced.windows(2).map(cut).collect()
}

fn busy(name: &str) -> Error {
    let why = format!(
        "another process is building, syncing or verifying the index {name}; wait for it, or stop it"
    );
    Error::new(ErrorKind::Unavailable, why)
}
