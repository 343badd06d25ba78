//! Request parameters. A query's options come from the library, and the rest are listed here.
//! The parser and OpenAPI both go by that list.

use std::borrow::Cow;

use hbpage::options::{Callers, Form, OPTIONS, QueryOption, Role};
use hbpage::{PageRequest, QueryOptions, SummaryRequest, parse_duration};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use crate::problem::{Code, Problem};
use crate::route::Route;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) form: Form,
    pub(crate) about: &'static str,
    /// `None` for a parameter of the route's own.
    option: Option<&'static QueryOption>,
}

const PAGE: &[Route] = &[Route::Page];
const EXPORT: &[Route] = &[Route::Export];
const SUMMARY: &[Route] = &[Route::Summary];
const ROW: &[Route] = &[Route::Row];
const MOST_PARTS: u64 = 1000;
const LARGEST: u64 = i64::MAX as u64;

/// The name, form, routes and description of each parameter that is no option of a query.
#[rustfmt::skip]
const PARAMETERS: &[(&str, Form, &[Route], &str)] = &[
    ("size", Form::Number { min: 1, max: PageRequest::MAX_SIZE as u64 }, PAGE, "Rows on a page; 20 by default."),
    ("cursor", Form::Text, &[Route::Page, Route::Count], "The `next` or `prev` of a page of the same query."),
    ("page", Form::Text, PAGE, "A page number from 1, or `last`."),
    ("offset", Form::Number { min: 0, max: LARGEST }, PAGE, "How many rows to pass over."),
    ("tail", Form::Flag, PAGE, "The final `size` rows, with no count."),
    ("total", Form::Flag, PAGE, "Also count the rows and pages."),
    ("format", Form::Text, EXPORT, "The file's format; `csv` by default."),
    ("for_excel", Form::Flag, EXPORT, "Add a byte order mark to CSV or TSV, and disarm formulas."),
    ("escape", Form::Text, EXPORT, "In CSV or TSV, put this character before a quote, as Spark reads it, in place of doubling the quote."),
    ("misfit_columns", Form::Flag, EXPORT, "Always write the columns `_key` and `_error`. Otherwise a misfit after the header has left is an error."),
    ("by", Form::List, SUMMARY, "The fields to group by, separated by commas. A time may take a step, as in `at:day`: minute, hour, day, week, month, quarter or year."),
    ("sum", Form::List, SUMMARY, "The fields to add up. `_size`, a row's stored bytes, can be measured like a field."),
    ("min", Form::List, SUMMARY, "The fields whose least value is wanted."),
    ("max", Form::List, SUMMARY, "The fields whose greatest value is wanted."),
    ("avg", Form::List, SUMMARY, "The fields whose mean is wanted."),
    ("top", Form::Number { min: 1, max: SummaryRequest::MAX_GROUPS as u64 }, SUMMARY, "Keep this many groups: those with the greatest first sum, or else the most rows."),
    ("step", Form::Text, &[Route::Timeline], "How long a bar is, such as `hour` or `month`. A longer one is taken if there would be more than about 400 bars."),
    ("parts", Form::Number { min: 1, max: MOST_PARTS }, &[Route::Parts], "Make at most this many parts, of similar size. By default there is one for each region."),
    ("key", Form::Text, ROW, "The row's `_key`, with `\\xHH` for other bytes than printable ASCII."),
];

impl Parameter {
    pub(crate) fn all_of(route: Route) -> impl Iterator<Item = Self> {
        let is_offered = move |option: &&QueryOption| match route {
            _ if option.callers == Callers::Local => false,
            Route::Export => true,
            Route::Row => option.name == "eq",
            Route::Storage => false,
            _ => route.is_on_table() && option.role != Role::Stream,
        };
        let options = OPTIONS.iter().filter(is_offered).map(|option| Self {
            name: option.name,
            form: option.form,
            about: option.about,
            option: Some(option),
        });
        let own = PARAMETERS.iter().filter(move |own| own.2.contains(&route));
        options.chain(own.map(|&(name, form, _, about)| Self {
            name,
            form,
            about,
            option: None,
        }))
    }

    pub(crate) fn is_required(&self) -> bool {
        self.name == "key"
    }

    fn repeats(&self) -> bool {
        matches!(self.form, Form::List | Form::Equalities)
    }

    /// Refuses a value of the wrong shape. The library judges fields, times and conditions.
    fn check(&self, value: &str) -> Result<(), Problem> {
        let wanted = match self.form {
            Form::Equalities if !value.contains('=') => "FIELD=VALUE".into(),
            Form::Flag | Form::Switch if flag(value).is_none() => "true or false".into(),
            Form::Duration if parse_duration(value).is_err() => {
                "a duration such as 5s or 10m".into()
            }
            Form::Number { min, max } if !value.parse().is_ok_and(|n| (min..=max).contains(&n)) => {
                format!("a whole number from {min} to {max}")
            }
            _ => return Ok(()),
        };
        let name = self.name;
        Err(Problem::invalid(format!(
            "`{name}` takes {wanted}, not `{value:.60}`"
        )))
    }
}

/// A lenient decoder would turn a GBK user id into U+FFFD, and so into an empty page.
fn decode(part: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let text = match part.contains(&b'+') {
        false => percent_decode(part).decode_utf8().ok(),
        true => {
            let spaced = Vec::from_iter(part.iter().map(|&b| if b == b'+' { b' ' } else { b }));
            let text = String::from_utf8(percent_decode(&spaced).collect());
            text.map(Cow::Owned).ok()
        }
    };
    text.ok_or_else(|| Problem::invalid("parameters must be percent-encoded UTF-8"))
}

/// A bare `?reverse` is true, as a bare flag is. Python spells the words with capitals.
fn flag(value: &str) -> Option<bool> {
    match value {
        "" | "1" | "true" | "True" => Some(true),
        "0" | "false" | "False" => Some(false),
        _ => None,
    }
}

/// The members of a JSON object. A map would silently keep only the last of a repeated name.
#[derive(Deserialize)]
struct Members(#[serde(with = "tuple_vec_map")] Vec<(String, Member)>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Member {
    Object(Members),
    Other(Value),
}

impl From<Member> for Value {
    fn from(member: Member) -> Self {
        match member {
            Member::Object(Members(members)) => members.into_iter().collect(),
            Member::Other(value) => value,
        }
    }
}

/// The parameters of one request, each of them known to its route and of the right shape.
pub(crate) struct Parameters {
    route: Route,
    given: Vec<(&'static str, String)>,
    pub(crate) options: QueryOptions,
}

impl Parameters {
    pub(crate) fn new(route: Route) -> Self {
        Self {
            route,
            given: Vec::new(),
            options: QueryOptions::default(),
        }
    }

    /// Adds those of a query string or a form.
    pub(crate) fn add_encoded(&mut self, encoded: &[u8]) -> Result<(), Problem> {
        for pair in encoded
            .split(|&b| b == b'&')
            .filter(|pair| !pair.is_empty())
        {
            let mut parts = pair.splitn(2, |&b| b == b'=');
            let parameter = self.find(&decode(parts.next().unwrap_or_default())?)?;
            self.add(parameter, decode(parts.next().unwrap_or_default())?.into())?;
        }
        Ok(())
    }

    /// Adds the members of a JSON object. A null is left out, so `next` can be passed as it came.
    pub(crate) fn add_json(&mut self, body: &[u8]) -> Result<(), Problem> {
        let Members(members) = serde_json::from_slice(body)
            .map_err(|error| Problem::invalid(format!("the body is not a JSON object: {error}")))?;
        for (name, value) in members {
            let parameter = self.find(&name)?;
            let text = |value: Value| match value {
                Value::String(text) => Ok(text),
                Value::Bool(_) => Ok(value.to_string()),
                // A longer or fractional number has already been rounded.
                Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
                _ => Err(Problem::invalid(format!(
                    "`{name}` cannot take {:.60}; give it a string",
                    value.to_string()
                ))),
            };
            match value {
                Member::Other(Value::Null) => {}
                Member::Other(Value::Array(values)) if parameter.repeats() => {
                    for value in values {
                        self.add(parameter, text(value)?)?;
                    }
                }
                Member::Object(Members(fields)) if parameter.form == Form::Equalities => {
                    for (field, value) in fields {
                        let field = field.trim().to_owned();
                        match value.into() {
                            Value::Null => self.add_choice(field, None),
                            Value::Array(values) if values.contains(&Value::Null) => {
                                return Err(Problem::invalid(format!(
                                    "the list for `{field:.60}` in `eq` holds a null; give either null or a list of values, and for both use `where`"
                                )));
                            }
                            Value::Array(values) => {
                                let values =
                                    values.into_iter().map(text).collect::<Result<_, _>>()?;
                                self.add_choice(field, Some(values));
                            }
                            value => self.add(parameter, format!("{field}={}", text(value)?))?,
                        }
                    }
                }
                value => self.add(parameter, text(value.into())?)?,
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Parameter, Problem> {
        let known = || Parameter::all_of(self.route);
        known().find(|p| p.name == name).ok_or_else(|| {
            let name = format!("{name:.60}");
            let names: Vec<_> = known().map(|p| p.name).collect();
            let remedy = match hbpage::nearest(&name, names.iter().copied()) {
                Some(known) => format!("did you mean `{known}`?"),
                None if names.is_empty() => "this route takes none".into(),
                None if names.contains(&"eq") => format!(
                    "a field is tested by eq={name}=VALUE, and this route takes {}",
                    names.join(", ")
                ),
                None => format!("this route takes {}", names.join(", ")),
            };
            let detail = format!("unknown parameter `{name}`; {remedy}");
            Problem::new(Code::UnknownParameter, detail)
        })
    }

    fn add(&mut self, parameter: Parameter, value: String) -> Result<(), Problem> {
        let name = parameter.name;
        // A form sends a blank input as an empty value.
        if parameter.form == Form::Time && value.trim().is_empty() {
            return Ok(());
        }
        if !parameter.repeats() && self.text(name).is_some() {
            return Err(Problem::invalid(format!(
                "`{name}` is given twice; give it once"
            )));
        }
        parameter.check(&value)?;
        if let Some(option) = parameter.option {
            let text = match parameter.form {
                Form::Flag | Form::Switch if flag(&value) == Some(true) => "true",
                Form::Flag | Form::Switch => "false",
                _ => &value,
            };
            (option.add)(&mut self.options, text)?;
        }
        self.given.push((name, value));
        Ok(())
    }

    /// Adds a list or null of `eq`'s object form. Links repeat it as a condition.
    fn add_choice(&mut self, field: String, values: Option<Vec<String>>) {
        (self.given).push(("where", condition(&field, values.as_deref())));
        self.options.eq.push((field, values));
    }

    pub(crate) fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let named = self.given.iter().filter(move |(given, _)| *given == name);
        named.map(|(_, value)| value.as_str())
    }

    pub(crate) fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub(crate) fn is_set(&self, name: &'static str) -> bool {
        self.text(name).and_then(flag) == Some(true)
    }

    pub(crate) fn number<N: std::str::FromStr>(&self, name: &'static str) -> Option<N> {
        self.text(name)?.parse().ok()
    }

    /// All but some as the start of a query string, with `&` after each.
    pub(crate) fn encode_without(&self, omitted: &[&str]) -> String {
        let mut encoded = String::with_capacity(128);
        for (name, value) in (self.given.iter()).filter(|(name, _)| !omitted.contains(name)) {
            encoded.extend([name, "="]);
            encoded.extend(utf8_percent_encode(value, RESERVED));
            encoded.push('&');
        }
        encoded
    }
}

/// A list or null of `eq` as a condition, since a URL has no objects. Cursors work with either.
fn condition(field: &str, values: Option<&[String]>) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    match values {
        None => format!("{} is null", quoted(field)),
        // No key is less than the empty one.
        Some([]) => "_key < ''".to_owned(),
        Some(values) => {
            let values: Vec<_> = values.iter().map(|value| quoted(value)).collect();
            format!("{} in ({})", quoted(field), values.join(","))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_repeated_in_json_counts_as_in_a_url() {
        let mut parameters = Parameters::new(Route::Page);
        let repeated = br#"{"eq": {"a": 1, "a": 2}, "eq": "b=3"}"#;
        assert!(parameters.add_json(repeated).is_ok());
        assert!(parameters.all("eq").eq(["a=1", "a=2", "b=3"]));
        assert!(parameters.add_json(br#"{"size": 1, "size": 2}"#).is_err());
    }
}
