//! Which rows are wanted: conditions, parsed and checked against a layout. No I/O.

mod bind;
mod duration;
mod lexer;
mod lists;
mod options;
mod part;
mod pattern;
mod predicate;
mod setting;
mod syntax;

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::raw::CustomFilter;
use crate::{Error, Progress, Result, Row};

pub use bind::Conditions;
pub use duration::parse_duration;
pub use options::{Callers, Form, OPTIONS, QueryOption, QueryOptions, Role};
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
    options: QueryOptions,
    // The rest is not among the options, so that no request or token can set it.
    /// How many of the equalities, from the first, are a scope's.
    scope_rules: usize,
    pub(crate) closures: Vec<Closure>,
    pub(crate) server_filters: Vec<CustomFilter>,
    pub(crate) fail_on_withheld: bool,
    pub(crate) all_cells: bool,
    #[doc(hidden)]
    pub progress: Option<Progress>,
}

#[doc(hidden)]
impl Deref for Query {
    type Target = QueryOptions;

    fn deref(&self) -> &QueryOptions {
        &self.options
    }
}

#[doc(hidden)]
impl DerefMut for Query {
    fn deref_mut(&mut self) -> &mut QueryOptions {
        &mut self.options
    }
}

impl Query {
    /// Every row, in key order.
    pub fn new() -> Self {
        Self::default()
    }

    /// The query that has these options, which may come from JSON.
    pub fn with_options(mut options: QueryOptions) -> Self {
        let (part, lists) = (options.part.take(), std::mem::take(&mut options.select));
        let query = Self {
            options,
            ..Self::default()
        };
        let query = query.select(lists.iter().flat_map(|list| list.split(',')).map(str::trim));
        part.into_iter().fold(query, Self::part)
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
        self.options.eq.push((field.into(), Some(values)));
        self
    }

    /// Keeps rows whose `field` is null.
    pub fn eq_null(mut self, field: impl Into<String>) -> Self {
        self.options.eq.push((field.into(), None));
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
        self.options.valid_keys_only = only || self.is_scoped();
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
        self.options.eq.insert(self.scope_rules, equality);
        self.scope_rules += 1;
        self.valid_keys_only(true)
    }

    #[doc(hidden)]
    pub fn is_scoped(&self) -> bool {
        self.scope_rules > 0
    }

    /// Whether anything but the scope decides which rows a read meets.
    #[doc(hidden)]
    pub fn asks_more_than_scope(&self) -> bool {
        let mut conditions = OPTIONS.iter().filter(|it| it.role == Role::Condition);
        self.options.eq.len() > self.scope_rules
            || conditions.any(|option| option.name != "eq" && (option.is_set)(self))
            || !(self.sort.is_empty() && self.part.is_none())
            || !(self.closures.is_empty() && self.server_filters.is_empty())
    }

    pub(crate) fn check_options(&self) -> Result<()> {
        let is_refused = |option: &&QueryOption| {
            self.is_scoped() && option.callers != Callers::Anyone && (option.is_set)(self)
        };
        if let Some(option) = OPTIONS.iter().find(is_refused) {
            let name = option.name;
            return Err(Error::request(format!(
                "a scope does not take <option:{name}>, which can show other users' rows; leave it out"
            )));
        }
        match self.max_rate {
            Some(0) => Err(Error::request(
                "<option:max_rate> must be at least 1 row a second",
            )),
            _ => Ok(()),
        }
    }

    /// Shows only these fields, which may include `_key` and `_written`. It never changes which
    /// rows there are.
    pub fn select<S: Into<String>>(mut self, fields: impl IntoIterator<Item = S>) -> Self {
        self.select = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Fetches every stored cell of each row, for [`Row::cells`] and [`Row::written`]. By default
    /// rows may lack the cells that are not shown, which is much cheaper where rows are wide.
    pub fn all_cells(mut self, all: bool) -> Self {
        self.all_cells = all;
        self
    }

    /// Reports the work done so far to `progress`, which another task can watch.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = Some(progress);
        self
    }
}
