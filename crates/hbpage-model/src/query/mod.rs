//! Which rows are wanted: conditions, parsed and checked against a layout. No I/O.

mod bind;
mod duration;
mod lexer;
mod lists;
mod part;
mod pattern;
mod predicate;
mod syntax;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::raw::CustomFilter;
use crate::{Progress, Row};

pub use bind::Conditions;
pub use duration::parse_duration;
pub use part::Part;
pub(crate) use pattern::Pattern;
pub(crate) use predicate::Predicate;
pub use predicate::{Interval, Rule, Subject};
pub(crate) use syntax::spell;

/// A condition written in Rust.
#[derive(Clone)]
pub(crate) struct Closure(pub Arc<dyn Fn(&Row) -> bool + Send + Sync>);

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closure")
    }
}

/// Which rows are wanted, in which direction, and how much work they may cost.
///
/// All conditions must hold. Nothing is checked until a `Table` uses the query.
///
/// ```
/// let march = hbpage_model::Query::new()
///     .eq("user", "u1")
///     .from("2024-03-01")
///     .to("2024-03-31")
///     .filter("status in (paid, sent) and amount >= 10");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    /// Each field with the values that it may have, or `None` if it must be null.
    equalities: Vec<(String, Option<Vec<String>>)>,
    /// How many of `equalities`, from the first, are a scope's.
    scope_rules: usize,
    filters: Vec<String>,
    from: Option<String>,
    to: Option<String>,
    before: Option<String>,
    #[doc(hidden)]
    pub part: Option<Part>,
    pub(crate) closures: Vec<Closure>,
    pub(crate) server_filters: Vec<CustomFilter>,
    #[doc(hidden)]
    pub valid_keys_only: bool,
    #[doc(hidden)]
    pub all_keys: bool,
    #[doc(hidden)]
    pub fail_on_withheld: bool,
    #[doc(hidden)]
    pub sort: Vec<String>,
    #[doc(hidden)]
    pub reverse: bool,
    #[doc(hidden)]
    pub select: Vec<String>,
    #[doc(hidden)]
    pub all_cells: Option<bool>,
    #[doc(hidden)]
    pub budget: Option<Duration>,
    #[doc(hidden)]
    pub max_age: Option<Duration>,
    #[doc(hidden)]
    pub max_lag: Option<Duration>,
    #[doc(hidden)]
    pub no_index: bool,
    #[doc(hidden)]
    pub jobs: Option<usize>,
    #[doc(hidden)]
    pub cache_blocks: Option<bool>,
    #[doc(hidden)]
    pub progress: Option<Progress>,
}

impl Query {
    /// Every row, in key order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps rows whose `field` equals `value`. The value is never parsed as a condition, so this
    /// is the safe way to pass a user's id.
    pub fn eq(self, field: impl Into<String>, value: impl Into<String>) -> Self {
        self.eq_any(field, [value])
    }

    /// Keeps rows whose `field` equals any of up to 10,000 `values`, each taken as [`Query::eq`]
    /// takes it. With no values, no row matches.
    pub fn eq_any<S: Into<String>>(
        mut self,
        field: impl Into<String>,
        values: impl IntoIterator<Item = S>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        self.equalities.push((field.into(), Some(values)));
        self
    }

    /// Keeps rows whose `field` is null.
    pub fn eq_null(mut self, field: impl Into<String>) -> Self {
        self.equalities.push((field.into(), None));
        self
    }

    /// Keeps rows that meet a condition in the language of `--where`, such as
    /// `amount > 10 and note is not null`. Each condition is parsed alone.
    pub fn filter(mut self, condition: impl Into<String>) -> Self {
        self.filters.push(condition.into());
        self
    }

    /// Keeps rows whose time field is at or after this date or time.
    pub fn from(mut self, time: impl Into<String>) -> Self {
        self.from = Some(time.into());
        self
    }

    /// Keeps rows whose time field is at or before this time. A date includes its whole day.
    pub fn to(mut self, time: impl Into<String>) -> Self {
        self.to = Some(time.into());
        self
    }

    /// Keeps rows whose time field is before this date or time.
    pub fn before(mut self, time: impl Into<String>) -> Self {
        self.before = Some(time.into());
        self
    }

    /// Keeps rows for which `keep` is true. It sees every field, whatever is selected.
    ///
    /// It runs on the client, so narrow the query with other conditions too. Such a query never
    /// uses a page map, and a cursor cannot tell one closure from another.
    pub fn matching(mut self, keep: impl Fn(&Row) -> bool + Send + Sync + 'static) -> Self {
        self.closures.push(Closure(Arc::new(keep)));
        self
    }

    /// Keeps rows that pass a filter class installed on the region servers. `bytes` is what the
    /// class's `parseFrom` expects.
    ///
    /// The filter must judge each row by itself, since it starts afresh in every region and at
    /// every call. Such a query never uses a page map, and the embedded store refuses it.
    pub fn server_filter(mut self, class: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.server_filters.push(CustomFilter {
            class: class.into(),
            bytes: bytes.into(),
        });
        self
    }

    /// Leaves out, in silence, every row whose key does not decode whole. Cursors work with or
    /// without it.
    pub fn valid_keys_only(mut self, only: bool) -> Self {
        self.valid_keys_only = only || self.is_scoped();
        self
    }

    /// Also gives the rows that may be another id's.
    ///
    /// Under the key `{user}_{at}`, the row `ann_lee_0002` has `ann` in the place of `user`, but does
    /// not decode. By default an equality or list on a text field of the key leaves such a row out,
    /// and the answer says `withheld`. A key that decodes for `ann` and for `ann_lee` is an error.
    pub fn all_keys(mut self, all: bool) -> Self {
        self.all_keys = all;
        self
    }

    /// Makes a row that would be withheld an error, for a caller that cannot pass `withheld` on.
    /// It has no effect under a [scope](Self::scope).
    pub fn fail_on_withheld(mut self, fail: bool) -> Self {
        self.fail_on_withheld = fail;
        self
    }

    /// [`Query::eq`] for a caller who must learn nothing of other rows, not even from an error.
    ///
    /// It implies [`Query::valid_keys_only`], withholds ambiguous keys, and refuses
    /// [`Query::all_keys`]. [`Progress::warnings`] can name such a key, and is not for that caller.
    /// With any other condition or a sort, no answer says `withheld`, which would tell what that
    /// row holds.
    pub fn scope(mut self, field: impl Into<String>, value: impl Into<String>) -> Self {
        let equality = (field.into(), Some(vec![value.into()]));
        self.equalities.insert(self.scope_rules, equality);
        self.scope_rules += 1;
        self.valid_keys_only(true)
    }

    #[doc(hidden)]
    pub fn is_scoped(&self) -> bool {
        self.scope_rules > 0
    }

    /// Whether anything but the scope decides which rows a read meets.
    pub(crate) fn asks_more_than_scope(&self) -> bool {
        self.equalities.len() > self.scope_rules
            || !(self.filters.is_empty() && self.sort.is_empty())
            || !(self.closures.is_empty() && self.server_filters.is_empty())
            || [&self.from, &self.to, &self.before]
                .iter()
                .any(|bound| bound.is_some())
            || self.part.is_some()
    }

    /// Orders the rows by these fields, as in `amount:desc,status`, after those of earlier calls.
    ///
    /// Null and unreadable values come last in either direction, and ties go by the table's own
    /// order. Unless the key's order gives it, each page reads the sort's fields of every match.
    pub fn sort(mut self, fields: impl Into<String>) -> Self {
        self.sort.push(fields.into());
        self
    }

    /// Gives the rows in exactly the opposite order.
    pub fn reverse(mut self, reverse: bool) -> Self {
        self.reverse = reverse;
        self
    }

    /// Shows only these fields, which may include `_key` and `_written`. It never changes which
    /// rows there are.
    pub fn select<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.select = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Whether rows hold every stored cell, for [`Row::cells`] and [`Row::written`]. Without it
    /// they may lack the cells that are not shown, which is much cheaper where rows are wide.
    ///
    /// By default they do unless fields are selected.
    pub fn all_cells(mut self, all: bool) -> Self {
        self.all_cells = Some(all);
        self
    }

    #[doc(hidden)]
    pub fn only_shown_cells(&self) -> Self {
        self.clone().all_cells(false)
    }

    /// Bounds the work of a page or count. When it runs out, a cursor page is cut short, a total
    /// is a lower bound, and a numbered page is an [`ErrorKind::Budget`](crate::ErrorKind::Budget).
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Lets numbered pages and totals come from a page map that was first counted up to `age` ago,
    /// and is brought up to date on each use. Zero counts afresh, and keeps the map for later.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = Some(age);
        self
    }

    /// Lets an index answer without asking the table what has changed, while its last sync is this
    /// recent. Rows written since may then be missing, and the answer's `synced` gives the time.
    pub fn max_lag(mut self, lag: Duration) -> Self {
        self.max_lag = Some(lag);
        self
    }

    /// Reads without the layout's indexes and the shared page map.
    pub fn no_index(mut self, no_index: bool) -> Self {
        self.no_index = no_index;
        self
    }

    /// The most reads that may run at once. The default is 8 for long reads, and 64 for the
    /// buckets of one page.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// Whether reads fill the servers' block cache. By default pages do and long reads do not.
    pub fn cache_blocks(mut self, cache: bool) -> Self {
        self.cache_blocks = Some(cache);
        self
    }

    /// Reports the work done so far to `progress`, which another task can watch.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = Some(progress);
        self
    }
}
