//! Parts, and their tokens in format 1: unpadded URL-safe base64 of a version byte, a JSON
//! array of the query and the bounds, and the CRC-32 of both.
//!
//! Nothing is signed, because nothing is trusted: a part only adds conditions to a query.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use md5::{Digest, Md5};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{OPTIONS, Query, QueryOptions, Role};
use crate::raw::KeyRange;
use crate::{Error, Layout, Result, escape_bytes, unescape_bytes};

const VERSION: u8 = 1;

/// A share of a query's rows, which another process or machine can read by itself.
/// See `Table::parts`.
///
/// It holds the layout's text, the query and a range of keys, and of the store only which snapshot
/// it is. As text, and through serde, it is one token that is safe in a shell and in a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    whole: Arc<Whole>,
    /// Its least key and the key at which the next part starts, with escapes. `None` at either
    /// end of the table.
    pub(super) bounds: [Option<String>; 2],
}

/// What all the parts of a query share.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
// To pass over a later release's condition would give too many rows.
#[serde(deny_unknown_fields)]
struct Whole {
    table: String,
    /// Empty for [`Layout::raw`].
    layout: String,
    fingerprint: String,
    /// Its name and creation time, so that all parts read the same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    snapshot: Option<(String, i64)>,
    #[serde(flatten)]
    options: QueryOptions,
}

impl Part {
    /// The most parts that a query can be asked for.
    pub const MAX_COUNT: usize = 100_000;

    /// Refuses a query that a token cannot hold, or that ranges of keys do not divide.
    #[doc(hidden)]
    pub fn check_divisible(query: &Query) -> Result<()> {
        let refusal = if query.sort.iter().any(|list| !list.trim().is_empty()) {
            "parts are ranges of keys, so they do not take <option:sort>; leave it out, and sort where the parts are read"
        } else if !query.closures.is_empty() || !query.server_filters.is_empty() {
            "a part cannot hold `matching` or `server_filter`; add them to the query of each part"
        } else if query.part.is_some() {
            "the query is one part already; ask the whole query for more parts"
        } else {
            return Ok(());
        };
        Err(Error::request(refusal))
    }

    /// The parts between ascending `cuts`, in the query's direction. They leave out no key.
    #[doc(hidden)]
    pub fn between(
        layout: &Layout,
        query: &Query,
        cuts: &[Vec<u8>],
        snapshot: Option<(String, i64)>,
    ) -> Vec<Self> {
        let mut options = QueryOptions::default();
        for option in OPTIONS.iter().filter(|option| option.is_in_token()) {
            (option.copy)(&mut options, query);
        }
        let whole = Arc::new(Whole {
            table: layout.table().to_owned(),
            layout: layout.text().to_owned(),
            fingerprint: fingerprint(layout),
            snapshot,
            options,
        });
        let cuts = || cuts.iter().map(|cut| Some(escape_bytes(cut)));
        let bounds = [None].into_iter().chain(cuts()).zip(cuts().chain([None]));
        let part = |(start, end)| {
            let whole = whole.clone();
            Self {
                whole,
                bounds: [start, end],
            }
        };
        let mut parts: Vec<_> = bounds.map(part).collect();
        if query.reverse {
            parts.reverse();
        }
        parts
    }

    /// The layout that the part was made with.
    ///
    /// # Errors
    ///
    /// Fails if a later release made the part, with attributes that this one does not know.
    pub fn layout(&self) -> Result<Layout> {
        let Whole { table, layout, .. } = &*self.whole;
        match layout.as_str() {
            "" => Layout::raw(table),
            text => Layout::parse(text)?.with_table(table),
        }
    }

    /// The snapshot that the part was made on: its name, and its creation time in milliseconds
    /// since 1970. No other store reads the part.
    pub fn snapshot(&self) -> Option<(&str, i64)> {
        let (name, created) = self.whole.snapshot.as_ref()?;
        Some((name, *created))
    }

    /// The query of this part's rows.
    pub fn query(&self) -> Query {
        Query::new().part(self.clone())
    }

    /// Its keys.
    pub(crate) fn keys(&self) -> Result<KeyRange> {
        let [start, end] =
            (self.bounds.each_ref()).map(|bound| bound.as_deref().map(unescape_bytes).transpose());
        Ok(KeyRange::new(start?.unwrap_or_default(), end?))
    }

    /// The conditions of the whole query, if `layout` reads the rows as the part's own does.
    pub(super) fn conditions(&self, layout: &Layout) -> Result<Query> {
        let whole = &*self.whole;
        if whole.fingerprint != fingerprint(layout) {
            return Err(Error::request(
                "the part was made with another table or layout; use that one, or make the parts again",
            ));
        }
        Ok(Query {
            options: whole.options.clone(),
            ..Query::new()
        })
    }
}

impl Query {
    /// Keeps the rows of one [`Part`], in its direction, and with its selection if none is made yet.
    ///
    /// The part brings its conditions along. This query may repeat them; any other is refused, since
    /// parts that were made for one query leave out rows of another.
    pub fn part(mut self, part: Part) -> Self {
        for option in OPTIONS.iter().filter(|option| option.role == Role::Shape) {
            if !(option.is_set)(&self) {
                (option.copy)(&mut self, &part.whole.options);
            }
        }
        self.part = Some(part);
        self
    }
}

fn fingerprint(layout: &Layout) -> String {
    URL_SAFE_NO_PAD.encode(&Md5::digest(layout.definition())[..9])
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = vec![VERSION];
        serde_json::to_writer(&mut bytes, &(&*self.whole, &self.bounds)).map_err(|_| fmt::Error)?;
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        f.write_str(&URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Part {
    type Err = Error;

    fn from_str(token: &str) -> Result<Self> {
        let damaged = || {
            Error::request(
                "the part is damaged or cut short; copy one whole line of `hbpage parts`",
            )
        };
        let bytes = URL_SAFE_NO_PAD
            .decode(token.trim())
            .map_err(|_| damaged())?;
        let checked = (bytes.split_last_chunk())
            .filter(|(body, checksum)| crc32fast::hash(body) == u32::from_be_bytes(**checksum));
        match checked.ok_or_else(damaged)?.0 {
            [VERSION, json @ ..] => {
                let (whole, bounds) = serde_json::from_slice(json).map_err(|_| damaged())?;
                let whole = Arc::new(whole);
                Ok(Self { whole, bounds })
            }
            _ => Err(Error::request(
                "the part was made by a later release of hbpage; upgrade, or make the parts again",
            )),
        }
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let token = String::deserialize(deserializer)?;
        token.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_of_the_first_release_is_read_and_an_unknown_member_is_not() {
        let token = |more: &str| {
            let json = format!(
                r#"[{{"table":"t","layout":"","fingerprint":"f","eq":[["a",["1"]]],"filters":["b > 2"],"from":null,
                "to":null,"before":null,"valid_keys_only":false,"reverse":true,"select":["a"]{more}}},[null,"k"]]"#
            );
            let mut bytes = [&[1], json.as_bytes()].concat();
            bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
            URL_SAFE_NO_PAD.encode(bytes).parse::<Part>()
        };
        let query = Query::new().eq("a", "1").filter("b > 2").select(["a"]);
        assert_eq!(
            token("").unwrap().whole.options,
            query.reverse(true).options
        );
        assert!(token(r#","sample":5"#).is_err());
    }

    #[test]
    fn a_token_comes_back_whole_or_is_refused() {
        let query = Query::new()
            .eq("_key", "a'b")
            .eq_null("_written")
            .reverse(true);
        let parts = Part::between(
            &Layout::raw("t").unwrap(),
            &query,
            &[vec![0xFF, b'\\']],
            None,
        );
        assert_eq!(parts.len(), 2);
        for part in parts {
            let token = part.to_string();
            assert_eq!(format!(" {token}\r\n").parse::<Part>().unwrap(), part);
            for length in 0..token.len() {
                let error = token[..length].parse::<Part>().unwrap_err();
                assert!(error.message().contains("damaged"), "{error}");
            }
        }
    }
}
