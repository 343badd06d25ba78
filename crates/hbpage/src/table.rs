//! A layout and a store, together. All that a table can do is listed here.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hbpage_engine::scan::{self, CellProbe, Source};
use hbpage_engine::write::{Action, Writer, delete, update};
use hbpage_engine::{StoredTable, aggregate, index};
use hbpage_files::{diff, export, inspect, load};
use hbpage_model::plan::Plan;
use hbpage_model::raw::{Projection, RangeSet, StoredRow};
use hbpage_store::Set;
use serde::Serialize;

use crate::{
    Columns, Count, Coverage, Draft, Explanation, Layout, Page, PageRequest, Part, Query, Report,
    Result, Row, Rows, Store, Summary, SummaryRequest, TableDescription, Timeline, Versions,
};

/// One table of a [`Store`], seen through its [`Layout`]. It is cheap to clone.
///
/// Dropping any of its futures cancels the reads under way.
#[derive(Clone)]
pub struct Table {
    store: Store,
    pub(crate) stored: StoredTable,
}

impl Table {
    pub(crate) fn new(store: Store, layout: Layout) -> Self {
        let stored = StoredTable {
            backend: match layout.table_set() {
                Some(set) => Arc::new(Set::new(store.backend.clone(), set.clone())),
                None => store.backend.clone(),
            },
            maps: store.maps.clone(),
            layout,
        };
        Self { store, stored }
    }

    /// The layout that the table is seen through.
    pub fn layout(&self) -> &Layout {
        &self.stored.layout
    }

    /// The store that holds it.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// One page of the query's rows. Pass an [`At`](crate::At) for 20 rows, or a [`PageRequest`].
    pub async fn page(&self, query: &Query, request: impl Into<PageRequest>) -> Result<Page> {
        self.stored.pager(query)?.page(request.into()).await
    }

    /// How many rows match.
    pub async fn count(&self, query: &Query) -> Result<Count> {
        self.stored.pager(query)?.count().await
    }

    /// How many matching rows precede a cursor. For a page's `prev`, that is the page's offset.
    ///
    /// With [`Query::max_age`] it reads only what the page map has not counted. Under a sort it
    /// reads every matching row.
    pub async fn count_before(&self, query: &Query, cursor: &str) -> Result<Count> {
        self.stored.pager(query)?.count_before(cursor).await
    }

    /// The matching rows, counted and measured by group, from one read of the cells that it needs.
    ///
    /// [`Query::reverse`] and [`Query::select`] play no part, and a sort is refused.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// use hbpage::{Query, SummaryRequest};
    ///
    /// let monthly = SummaryRequest::new().by("date:month").sum("amount");
    /// let summary = table.summary(&Query::new().eq("user", "alice"), &monthly).await?;
    /// for group in &summary.groups {
    ///     println!("{:?}: {:?}", group.get("date"), group.get("sum(amount)"));
    /// }
    /// assert_eq!(summary.groups.iter().map(|group| group.rows()).sum::<u64>(), 5);
    /// # Ok(()) }
    /// ```
    pub async fn summary(&self, query: &Query, request: &SummaryRequest) -> Result<Summary> {
        aggregate::summarize(self.stored.source(query)?, request).await
    }

    /// The matching rows counted by their time field, in bars of a round length.
    ///
    /// With [`Query::max_age`], a history that is ordered by time is charted from its page map.
    /// Otherwise every row's time is read.
    pub async fn timeline(&self, query: &Query) -> Result<Timeline> {
        aggregate::timeline(self.stored.source(query)?, &self.store.maps, query, None).await
    }

    /// A [timeline](Self::timeline) in bars of this length, named as in [`Timeline::step`]. If that
    /// would make more than about 400 bars, it takes the next longer step that does not.
    pub async fn timeline_by(&self, query: &Query, step: &str) -> Result<Timeline> {
        aggregate::timeline(
            self.stored.source(query)?,
            &self.store.maps,
            query,
            Some(step),
        )
        .await
    }

    /// Every matching row, in order. A budget plays no part here.
    pub fn rows(&self, query: &Query) -> Result<Rows> {
        self.stored.rows(query)
    }

    /// The rest of the rows, from [`Rows::cursor`] or a page's `next`.
    pub fn rows_from(&self, query: &Query, cursor: &str) -> Result<Rows> {
        self.stored.rows_from(query, cursor)
    }

    /// The stored versions of the columns that `row` is read from, or with no layout, of all its
    /// columns. The family's `VERSIONS` bounds how many there are.
    pub async fn versions(&self, row: &Row) -> Result<Versions> {
        self.member(&row.table())?.probe().versions(row).await
    }

    /// How many stored cells the layout leaves out, among up to 200 from the start of the query's
    /// key range. A layout can miss most of a history that is kept in columns or versions.
    pub async fn coverage(&self, query: &Query) -> Result<Coverage> {
        match self.layout().is_set() {
            true => self.newest().await?.probe().coverage(&Query::new()).await,
            false => self.probe().coverage(query).await,
        }
    }

    /// Every matching row, in order, as Arrow record batches. A budget plays no part here.
    ///
    /// A misfit is an error unless `options` make room for it, and so is a value that its column
    /// cannot hold exactly.
    #[cfg(feature = "arrow")]
    pub fn record_batches(
        &self,
        query: &Query,
        options: &crate::arrow::Options,
    ) -> Result<crate::arrow::RecordBatches> {
        let rows = self.rows(&query.clone().fail_on_withheld(true))?;
        Ok(crate::arrow::RecordBatches::new(rows, options))
    }

    /// Divides the query into at most `count` parts of similar size, or with `None` into one for
    /// each region that it reads. Every row is in exactly one, whatever then happens to the regions.
    ///
    /// Sizes come from reading up to two million keys, within ten seconds or the query's budget.
    /// A sorted query is refused.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// let parts = table.parts(&hbpage::Query::new().eq("user", "alice"), Some(2)).await?;
    /// let mut rows = 0;
    /// for token in parts.iter().map(ToString::to_string) {
    ///     let part: hbpage::Part = token.parse()?; // perhaps on another machine
    ///     rows += table.count(&part.query()).await?.rows;
    /// }
    /// assert_eq!((parts.len(), rows), (2, 5));
    /// # Ok(()) }
    /// ```
    pub async fn parts(&self, query: &Query, count: Option<usize>) -> Result<Vec<Part>> {
        Part::check_divisible(query)?;
        // Parts are ranges of the table's own keys, which an index does not give in order.
        let source = self.stored.source(&query.clone().no_index(true))?;
        let cuts = scan::cuts(&source, count).await?;
        let snapshot = self.store.snapshot_taken().await?;
        Ok(Part::between(&self.stored.layout, query, &cuts, snapshot))
    }

    /// How the query would be read. This does no I/O.
    pub fn explain(&self, query: &Query) -> Result<Explanation> {
        match self.stored.backend.never_changes() {
            true => query.clone().no_index(true).explain(self.layout()),
            false => query.explain(self.layout()),
        }
    }

    /// As [`explain`](Self::explain), and asks the store in which regions the query's index or page
    /// map cannot be trusted now. If the store fails or takes over the query's budget, or 10 seconds,
    /// a warning says so.
    pub async fn explain_live(&self, query: &Query) -> Result<Explanation> {
        let mut explanation = self.explain(query)?;
        if explanation.uses_stored_counts {
            let patience = query.budget.unwrap_or(std::time::Duration::from_secs(10));
            let (query, progress) = (query.clone(), crate::Progress::default());
            let query = query.budget(patience).progress(progress.clone());
            match self.stored.pager(&query)?.live_regions().await {
                Ok((live, passed_over)) => {
                    if live.is_empty() {
                        explanation.warnings.extend(progress.warnings());
                    }
                    (explanation.live, explanation.index_passed_over) = (live, passed_over);
                }
                Err(error) => explanation.note_unasked(&error),
            }
        }
        Ok(explanation)
    }

    /// Checks the whole query, and gives the columns that its rows will have. This does no I/O.
    pub fn columns(&self, query: &Query) -> Result<Columns> {
        self.stored.columns(query)
    }

    /// Whether the store has this table, or any of this set.
    pub async fn exists(&self) -> Result<bool> {
        self.stored.exists().await
    }

    /// The table's families with their settings, and its regions. Only the table's name is taken
    /// from the layout, which can be [`Layout::raw`].
    pub async fn describe(&self) -> Result<TableDescription> {
        self.stored.backend.describe(self.layout().table()).await
    }

    /// Makes the table, with a region starting at each of `splits`. False if it was there already.
    ///
    /// Of a set, it makes every shard, or the table of the present period.
    pub async fn create(&self, splits: &[Vec<u8>]) -> Result<bool> {
        self.writer()?.create(splits).await
    }

    /// Writes the records of a CSV, TSV or JSON Lines input, making the table if it is missing.
    ///
    /// A record changes the fields that it mentions in the row with its key, and a null deletes its
    /// cell. Memory does not grow with the input.
    ///
    /// # Errors
    /// A bad record is [`ErrorKind::Record`](crate::ErrorKind::Record) and names its line. The records
    /// before it are written, unless [`load::Options::regions`] found it first; loading them again does no harm.
    /// A file that is not valid in its encoding writes nothing. Records that the store takes but
    /// does not show are named at the end, as [`ErrorKind::Ineffective`](crate::ErrorKind::Ineffective).
    pub async fn load(&self, input: load::Input, options: &load::Options) -> Result<load::Report> {
        load::run(self.writer()?, input, options).await
    }

    /// Writes records whose members are named as the layout's fields. The table must exist.
    ///
    /// A record changes the fields that it mentions in the row with its key, and `None` deletes its
    /// cell. Of two records with one key, the later wins. Members are read as in
    /// JSON Lines, so a float that is not finite must be given as a string.
    ///
    /// If any record is bad, none is written.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// #[derive(serde::Serialize)]
    /// struct Order<'a> { user: &'a str, date: &'a str, game: i64, status: &'a str, note: Option<&'a str> }
    ///
    /// table.put([Order { user: "cy", date: "2024-03-05", game: 7, status: "paid", note: None }]).await?;
    /// assert_eq!(table.count(&hbpage::Query::new().eq("user", "cy")).await?.rows, 1);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn put(&self, records: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.writer()?.apply(Action::Put, records).await
    }

    /// As [`Table::put`], but the cell of a field that a record does not mention is deleted.
    pub async fn replace(&self, records: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.writer()?.apply(Action::Replace, records).await
    }

    /// Deletes the rows with these records' keys. Only the key fields need be given.
    ///
    /// The whole row goes, with the columns and families that the layout does not name.
    pub async fn delete(&self, keys: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.writer()?.apply(Action::Delete, keys).await
    }

    /// Deletes the rows that match, each with all its columns. A row whose key does not decode is
    /// kept and reported, since it may be someone else's. So is one that the layout does not see.
    ///
    /// This is no transaction: a row that changes just after it was read is still deleted. After
    /// any failure, the same call deletes the rest.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// let alice = hbpage::Query::new().eq("user", "alice");
    /// let report = table.delete_matching(&alice, &hbpage::delete::Options::new()).await?;
    /// assert_eq!((report.rows, report.refused), (5, 0));
    /// # Ok(()) }
    /// ```
    pub async fn delete_matching(
        &self,
        query: &Query,
        options: &delete::Options,
    ) -> Result<delete::Report> {
        delete::run(self.writer()?, query, options).await
    }

    /// Changes cells of the rows that match. It never makes a row, and never removes one. A row
    /// whose key does not decode is left alone and reported, since it may be someone else's.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// let alice = hbpage::Query::new().eq("user", "alice");
    /// let refund = hbpage::update::Options::new().set("note", "refunded").unset("amount");
    /// assert_eq!(table.update(&alice, &refund).await?.rows, 5);
    /// # Ok(()) }
    /// ```
    pub async fn update(&self, query: &Query, options: &update::Options) -> Result<update::Report> {
        update::run(self.writer()?, query, options).await
    }

    /// Writes the query's rows to a file, whose name gives the format.
    ///
    /// The rows go to `FILE.part`, which is renamed once it is whole. After a failure, a crash
    /// or a dropped future, [`export::Options::resume`] continues it. That cannot tell one
    /// [`Query::matching`] closure from another: pass the same.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// use hbpage::{Query, export::Options};
    ///
    /// let march = Query::new().eq("user", "alice").from("2024-03-01").before("2024-04-01");
    /// let done = table.export(&march, "march.csv", &Options::new().resume(true)).await?;
    /// assert_eq!(done.rows, 4);
    /// # Ok(()) }
    /// ```
    pub async fn export(
        &self,
        query: &Query,
        path: impl AsRef<Path>,
        options: &export::Options,
    ) -> Result<export::Report> {
        match options.takes_snapshot {
            true => {
                self.export_own_snapshot(query, path.as_ref(), options)
                    .await
            }
            false => export::export(&self.stored, query, path, options).await,
        }
    }

    /// The query's rows as a stream of bytes, CSV unless `options` say otherwise.
    ///
    /// A wrong query or option is refused here, before any I/O.
    pub fn export_stream(
        &self,
        query: &Query,
        options: &export::Options,
    ) -> Result<export::Chunks> {
        export::export_stream(&self.stored, query, options)
    }

    /// The query's rows that differ between `old` and this table, which must have the same layout.
    /// Either may be in a snapshot. This does no I/O, and refuses a sort, a budget and `max_lag`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> hbpage::Result<()> {
    /// # let (_demo, table) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/demo.rs"));
    /// let copy = table.store().table(table.layout().with_table("copy")?);
    /// copy.create(&[]).await?;
    /// let diff = copy.diff(&table, &hbpage::Query::new().eq("user", "alice"))?;
    /// diff.export("changes.csv", &hbpage::export::Options::new()).await?;
    /// assert_eq!(diff.counts().removed, 5);
    /// # Ok(()) }
    /// ```
    pub fn diff(&self, old: &Table, query: &Query) -> Result<diff::Diff> {
        diff::Diff::new(old.stored.clone(), self.stored.clone(), query)
    }

    /// Drafts a layout from about `rows` rows, sampled from across the table. Only the table's name
    /// is taken from its present layout, which can be [`Layout::raw`].
    ///
    /// # Errors
    ///
    /// Fails if the table is empty or cannot be read, if Phoenix stores it in a way that no layout
    /// describes, or if `rows` is not 1 to 100,000.
    pub async fn infer(&self, rows: usize) -> Result<Draft> {
        let table = self.newest().await?;
        Ok(table.draft(rows).await?.offer_set(&table.stored).await)
    }

    async fn draft(&self, rows: usize) -> Result<Draft> {
        let raw = Layout::raw(self.stored.layout.table())?;
        let keys = self
            .sample(&raw, inspect::sample_size(rows)?, Projection::Keys)
            .await?;
        let keys: Vec<_> = keys.iter().map(StoredRow::key).collect();
        // A store that cannot read single cells still gets its draft, from whole rows and no versions.
        let sample = match self.probe().row_starts(&keys).await {
            Ok(sample) => sample,
            Err(_) => self.sample(&raw, rows, Projection::All).await?,
        };
        if let Some(draft) = inspect::draft_from_catalog(&self.stored, &sample).await? {
            return Ok(draft);
        }
        let versioned = self
            .probe()
            .versioned_columns(&inspect::few_keys(&sample))
            .await;
        inspect::draft_with_versions(
            self.stored.layout.table(),
            &sample,
            &versioned.unwrap_or_default(),
        )
    }

    /// Holds the layout against about `rows` rows, sampled from across the table.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be read, or if `rows` is not 1 to 100,000. A layout that does not
    /// fit is no error: see [`Report::is_ok`].
    pub async fn check(&self, rows: usize) -> Result<Report> {
        let (layout, rows) = (self.layout(), inspect::sample_size(rows)?);
        let sample = match layout.is_set() {
            true => self.sample_set(rows).await?,
            false => {
                self.sample(&inspect::undecoded(layout)?, rows, Projection::All)
                    .await?
            }
        };
        let is_own = |name: &str| {
            layout
                .table_set()
                .map_or(name == layout.table(), |set| set.tag(name).is_some())
        };
        let tables = self.store.tables().await?.into_iter();
        let each = tables
            .filter(|table| is_own(&table.name))
            .map(|table| table.families);
        let named = |own: &Vec<String>| {
            let is_named =
                |it: &&String| layout.families().iter().any(|name| name == it.as_bytes());
            own.iter().filter(is_named).count()
        };
        // Of a set, the table that lacks most.
        let families = each.min_by_key(named).unwrap_or_default();
        inspect::check(
            &self.stored.layout,
            &sample,
            &families,
            self.store.backend.now().await,
        )
    }

    /// Builds the layout's indexes and the shared page map, or goes on with a build that was
    /// stopped. The table may be written to meanwhile. See [`index`](crate::index).
    pub async fn build_indexes(&self, options: &index::Options) -> Result<Vec<index::Report>> {
        self.catalog().build(options).await
    }

    /// Brings the indexes up to date, so that queries have fewer changed rows to read live.
    pub async fn sync_indexes(&self, options: &index::Options) -> Result<Vec<index::Report>> {
        self.catalog().sync(options).await
    }

    /// Syncs the indexes, and then compares them with every row. Differences are no error: see
    /// [`index::Report::differences`].
    pub async fn verify_indexes(&self, options: &index::Options) -> Result<Vec<index::Report>> {
        self.catalog().verify(options).await
    }

    /// Removes the named indexes or, if none is named, the whole index table.
    pub async fn drop_indexes(&self, options: &index::Options) -> Result<Vec<index::Report>> {
        self.catalog().drop(options).await
    }

    /// The layout's indexes, the shared page map, and any other indexes that are stored.
    pub async fn index_status(&self) -> Result<Vec<index::Status>> {
        self.catalog().status().await
    }

    /// One table of the set, or else this table.
    fn member(&self, name: &str) -> Result<Self> {
        match self.layout().is_set() {
            true => Ok(self.store.table(self.layout().with_table(name)?)),
            false => Ok(self.clone()),
        }
    }

    /// The set's newest table, or else this table.
    async fn newest(&self) -> Result<Self> {
        let Some(set) = self.layout().table_set() else {
            return Ok(self.clone());
        };
        self.stored
            .backend
            .ensure_exists(self.layout().table())
            .await?;
        let members = hbpage_store::members(&*self.store.backend, set).await?;
        self.member(&set.newest(&members).unwrap_or_default())
    }

    /// About `rows` whole rows, in any family, from across every table of the set.
    async fn sample_set(&self, rows: usize) -> Result<Vec<StoredRow>> {
        let plan = Plan::of_keys(self.layout(), RangeSet::all())?;
        let mut source = Source::new(self.stored.backend.clone(), plan, &Query::new())?;
        source
            .selections
            .iter_mut()
            .for_each(|it| it.families = Arc::default());
        // A run at each end of every region, where rows astray are likeliest.
        let least = scan::SAMPLED_A_REGION * (source.splits().await?.len() + 1);
        scan::sample(&source, rows.max(least), &Projection::All).await
    }

    fn catalog(&self) -> index::Catalog<'_> {
        index::Catalog {
            backend: &self.stored.backend,
            maps: &self.store.maps,
            releases: &self.store.releases,
            layout: &self.stored.layout,
        }
    }

    fn writer(&self) -> Result<Writer<'_>> {
        Writer::new(&self.stored)
    }

    fn probe(&self) -> CellProbe<'_> {
        CellProbe {
            backend: &self.store.backend,
            layout: &self.stored.layout,
        }
    }

    /// About `rows` rows of another layout, in key order, in runs from many places of the table.
    async fn sample(
        &self,
        layout: &Layout,
        rows: usize,
        projection: Projection,
    ) -> Result<Vec<StoredRow>> {
        let source = self
            .store
            .table(layout.clone())
            .stored
            .source(&Query::new())?;
        scan::sample(&source, rows, &projection).await
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table")
            .field(&self.store)
            .field(self.layout())
            .finish()
    }
}
