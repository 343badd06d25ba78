//! `--scope`: keeping each caller to its own rows.
//!
//! The equalities are joined to every query by `and`, so no condition or cursor can reach past
//! them. Rows whose key does not decode whole are left out, since such a key may be that of a
//! longer id. What remains is what a scan learns of the rows that it passes over: their number,
//! the key at which it stopped, and region names in the store's errors. Those are withheld.

use axum::http::{HeaderMap, HeaderName};

use crate::problem::{Code, Problem};
use crate::{Served, Settings, StartError};

pub(crate) struct Scope {
    rules: Vec<(String, HeaderName)>,
}

impl Scope {
    pub(crate) fn new(settings: &Settings, tables: &[Served]) -> Result<Option<Self>, StartError> {
        if settings.scope.is_empty() {
            return Ok(None);
        }
        let rules = settings.scope.iter().map(|(field, header)| {
            let refuse = |why| StartError::Settings(format!("--scope {field}={header}: {why}"));
            let mut layouts = tables.iter().map(|it| it.table.layout());
            if let Some(layout) = layouts.find(|layout| layout.field(field).is_none()) {
                return Err(refuse(format!(
                    "table {} has no field `{field}`, and every served table needs it",
                    layout.table()
                )));
            }
            let header = HeaderName::try_from(header)
                .map_err(|_| refuse("name a header, as in user=X-User".into()))?;
            Ok((field.clone(), header))
        });
        Ok(Some(Self {
            rules: rules.collect::<Result<_, _>>()?,
        }))
    }

    pub(crate) fn rules(&self) -> &[(String, HeaderName)] {
        &self.rules
    }

    /// Each field with the value that this request is held to.
    pub(crate) fn equalities<'a>(
        &'a self,
        headers: &'a HeaderMap,
    ) -> Result<Vec<(&'a str, &'a str)>, Problem> {
        let equality = |(field, header): &'a (String, HeaderName)| {
            // Two values mean that a proxy added its own to one that the client chose.
            let mut values = headers.get_all(header).iter();
            match (
                values.next().map(|v| str::from_utf8(v.as_bytes())),
                values.next(),
            ) {
                (Some(Ok(value)), None) if !value.is_empty() => Ok((field.as_str(), value)),
                _ => Err(Problem::new(
                    Code::ScopeMissing,
                    format!("send the header {header} once, with the `{field}` to read in UTF-8"),
                )),
            }
        };
        self.rules.iter().map(equality).collect()
    }
}
