//! Every option of a query, declared once.
//!
//! To add one, add an entry to the list below and read its field where it takes effect. That makes
//! a method of [`Query`], a flag, an HTTP parameter, a Python keyword and a Spark option.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::setting::{Equality, Setting};
use super::{Part, Query, duration};
use crate::Result;

/// What an interface needs to know of one option.
pub struct QueryOption {
    /// The HTTP parameter. The flag has `-` for `_`.
    pub name: &'static str,
    pub form: Form,
    pub role: Role,
    pub callers: Callers,
    /// What the command line's help calls the value.
    pub value_name: &'static str,
    pub about: &'static str,
    /// Reads one value as a person would type it.
    pub add: fn(&mut QueryOptions, &str) -> Result<()>,
    /// The values, as `add` would read them.
    pub texts: fn(&QueryOptions) -> Vec<String>,
    pub(super) is_set: fn(&QueryOptions) -> bool,
    /// Copies from the second to the first.
    pub(super) copy: fn(&mut QueryOptions, &QueryOptions),
}

/// The kind of value that an option takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Text,
    /// A day or an instant.
    Time,
    /// Text that may be given several times.
    List,
    /// A list of `FIELD=VALUE`.
    Equalities,
    /// Off unless it is given.
    Flag,
    /// True or false. Leaving it out means neither.
    Switch,
    Number {
        min: u64,
        max: u64,
    },
    Duration,
}

/// What an option does to a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Chooses rows. A part's token holds it.
    Condition,
    /// Says how the chosen rows are shown. A part's token holds it.
    Shape,
    /// Changes only what an answer costs.
    Effort,
    /// Applies only where every row is read out, as in an export.
    Stream,
}

/// Who may set an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callers {
    Anyone,
    /// A scope refuses it, since it can show other users' rows.
    Unscoped,
    /// The server does not offer it, as for anything that names a file or a store.
    Local,
}

macro_rules! method {
    ($(#[$doc:meta])* $field:ident) => {};
    ($(#[$doc:meta])* $field:ident $method:ident($value:ident: $type:ty)) => {
        $(#[$doc])*
        pub fn $method(mut self, $value: $type) -> Self {
            self.options.$field.put($value.into());
            self
        }
    };
}

macro_rules! options {
    ($(
        $(#[doc = $doc:literal])*
        $(#[serde $serde:tt])?
        $field:ident: $type:ty $(, fn $method:ident $signature:tt)? =>
            ($name:literal, $form:expr, $role:ident, $callers:ident, $value_name:literal, $about:literal);
    )*) => {
        /// The options of a [`Query`] as plain data, for [`Query::with_options`].
        ///
        /// In JSON each member may be left out, and an unknown one is refused:
        /// `{"eq": [["user", ["u1"]]], "where": ["amount > 5"], "reverse": true, "budget": "5s"}`.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct QueryOptions {
            $($(#[doc = $doc])* $(#[serde $serde])? pub $field: $type,)*
        }

        impl Query {
            $(method! { $(#[doc = $doc])* $field $($method $signature)? })*
        }

        /// Every option, in the order in which help shows them.
        pub const OPTIONS: &[QueryOption] = &[$(QueryOption {
            name: $name,
            form: { use Form::*; $form },
            role: Role::$role,
            callers: Callers::$callers,
            value_name: $value_name,
            about: $about,
            add: |options, text| options.$field.add(text),
            texts: |options| options.$field.texts(),
            is_set: |options| !options.$field.values().is_empty(),
            copy: |to, from| to.$field.clone_from(&from.$field),
        }),*];
    };
}

// An entry without `fn` has a method that is written by hand.
options! {
    /// Each field with the values that it may have, or `None` if it must be null.
    eq: Vec<Equality> =>
        ("eq", Equalities, Condition, Anyone, "FIELD=VALUE", "Keep rows whose field has exactly this value, taken literally");

    /// Keeps rows that meet a condition in the language of `--where`, such as
    /// `amount > 10 and note is not null`. Each condition is parsed alone.
    #[serde(alias = "where")]
    filters: Vec<String>, fn filter(condition: impl Into<String>) =>
        ("where", List, Condition, Anyone, "EXPR", "Keep rows that meet a condition, such as \"status in (paid, sent) and amount > 10\"");

    /// Keeps rows whose time field is at or after this date or time.
    from: Option<String>, fn from(time: impl Into<String>) =>
        ("from", Time, Condition, Anyone, "T", "Start at this date or time, including it");

    /// Keeps rows whose time field is at or before this time. A date includes its whole day.
    to: Option<String>, fn to(time: impl Into<String>) =>
        ("to", Time, Condition, Anyone, "T", "End at this date or time, including it");

    /// Keeps rows whose time field is before this date or time.
    before: Option<String>, fn before(time: impl Into<String>) =>
        ("before", Time, Condition, Anyone, "T", "End just before this date or time");

    /// See [`Query::valid_keys_only`].
    valid_keys_only: bool =>
        ("valid_keys_only", Flag, Shape, Anyone, "", "Leave out rows whose key does not fit the layout, without a warning");

    /// Also gives the rows that may be another id's.
    ///
    /// Under the key `{user}_{at}`, the row `ann_lee_0002` has `ann` in the place of `user`, but does
    /// not decode. By default an equality or list on a text field of the key leaves such a row out,
    /// and the answer says `withheld`. A key that decodes for `ann` and for `ann_lee` is an error.
    all_keys: bool, fn all_keys(all: bool) =>
        ("all_keys", Flag, Shape, Unscoped, "", "Also take rows whose key may be that of a longer id than the one asked for");

    /// Orders the rows by these fields, as in `amount:desc,status`, after those given earlier.
    ///
    /// Null and unreadable values come last in either direction, and ties go by the table's own
    /// order. Unless the key's order gives it, each page reads the sort's fields of every match.
    sort: Vec<String>, fn sort(fields: impl Into<String>) =>
        ("sort", List, Shape, Anyone, "FIELD[:desc],..", "Order the rows by these fields, such as amount:desc,status, in place of key order");

    /// Gives the rows in exactly the opposite order.
    reverse: bool, fn reverse(reverse: bool) =>
        ("reverse", Flag, Shape, Anyone, "", "Take the rows in exactly the opposite order");

    /// The fields to show. A text may name several, with commas between them.
    select: Vec<String> =>
        ("select", List, Shape, Anyone, "A,B", "Show only these fields; _key and _written may be among them");

    /// Bounds the work of a page or count. When it runs out, a cursor page is cut short, a total
    /// is a lower bound, and a numbered page is an [`ErrorKind::Budget`](crate::ErrorKind::Budget).
    #[serde(with = "duration")]
    budget: Option<Duration>, fn budget(budget: Duration) =>
        ("budget", Duration, Effort, Anyone, "TIME", "Stop after this long, such as 5s, with a partial page or a lower bound");

    /// Lets numbered pages and totals come from a page map that was first counted up to this long
    /// ago, and is brought up to date on each use. Zero counts afresh, and keeps the map for later.
    #[serde(with = "duration")]
    max_age: Option<Duration>, fn max_age(age: Duration) =>
        ("max_age", Duration, Effort, Anyone, "TIME", "Let numbered pages and totals come from a page map up to this old, such as 10m");

    /// Lets an index answer without asking the table what has changed, while its last sync is this
    /// recent. Rows written since may then be missing, and the answer's `synced` gives the time.
    #[serde(with = "duration")]
    max_lag: Option<Duration>, fn max_lag(lag: Duration) =>
        ("max_lag", Duration, Effort, Anyone, "TIME", "Let an index answer without asking what has changed, if its last sync is this recent");

    /// Reads without the layout's indexes and the shared page map.
    no_index: bool, fn no_index(no_index: bool) =>
        ("no_index", Flag, Effort, Anyone, "", "Read without indexes and the shared page map");

    /// The most reads that may run at once. The default is 8 for long reads, and 64 for the
    /// buckets of one page.
    jobs: Option<usize>, fn jobs(jobs: usize) =>
        ("jobs", Number { min: 1, max: 1024 }, Effort, Anyone, "N", "Run at most this many scans at once");

    /// Whether reads fill the servers' block cache. By default pages do and long reads do not.
    cache_blocks: Option<bool>, fn cache_blocks(cache: bool) =>
        ("cache_blocks", Switch, Effort, Anyone, "true|false", "Whether scans fill the servers' block cache; by default pages do, and long scans do not");

    /// Holds a stream of rows, an export or record batches to this many rows a second. Pages,
    /// counts and summaries are not slowed.
    max_rate: Option<u64>, fn max_rate(rows_per_second: u64) =>
        ("max_rate", Number { min: 1, max: i64::MAX as u64 }, Stream, Anyone, "ROWS", "Read out at most this many rows a second");

    /// See [`Query::part`].
    part: Option<Part> =>
        ("part", Text, Stream, Anyone, "TOKEN", "Read only this token of `hbpage parts`, which holds its layout and query");
}

impl QueryOption {
    /// Whether a part's token holds it.
    pub(super) fn is_in_token(&self) -> bool {
        matches!(self.role, Role::Condition | Role::Shape)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Layout;

    fn example(option: &QueryOption) -> String {
        let layout = Layout::raw("t").unwrap();
        match option.form {
            _ if option.name == "part" => {
                Part::between(&layout, &Query::new(), &[], None)[0].to_string()
            }
            Form::Text | Form::Time | Form::List | Form::Equalities => "_key=a".into(),
            Form::Flag | Form::Switch => "true".into(),
            Form::Number { .. } => "7".into(),
            Form::Duration => "1h30m".into(),
        }
    }

    #[test]
    fn every_option_passes_through_text_json_and_a_token() {
        for option in OPTIONS {
            let (name, mut options) = (option.name, QueryOptions::default());
            (option.add)(&mut options, &example(option)).unwrap();
            assert_eq!((option.texts)(&options), [example(option)]);

            let spelled = json!(options);
            let value = spelled.get(name).unwrap_or(&spelled["filters"]);
            let read: QueryOptions = serde_json::from_value(json!({name: value})).unwrap();
            assert_eq!(read, options, "{name}");

            let (layout, query) = (Layout::raw("t").unwrap(), Query::with_options(options));
            let token = Part::between(&layout, &query, &[], None)[0].to_string();
            let held = token.parse::<Part>().unwrap().conditions(&layout).unwrap();
            assert_eq!((option.is_set)(&held), option.is_in_token(), "{name}");
            // Any caller of the server can make a token.
            assert!(option.callers != Callers::Local || !option.is_in_token());
        }
        assert!(serde_json::from_str::<QueryOptions>(r#"{"scope": "a"}"#).is_err());
    }

    #[test]
    fn a_scope_refuses_what_is_not_for_anyone() {
        let mut refused = Vec::new();
        for option in OPTIONS {
            let mut options = QueryOptions::default();
            (option.add)(&mut options, &example(option)).unwrap();
            let query = Query::with_options(options).scope("_key", "a");
            refused.extend(query.check_options().is_err().then_some(option.name));
        }
        assert_eq!(refused, ["all_keys"]);
    }
}
