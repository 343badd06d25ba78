//! What a store tells about one table.

use std::collections::BTreeMap;

use hbpage_model::value::escape_bytes;
use serde::{Serialize, Serializer};

/// The setting that says how many versions of a cell a family keeps.
pub const VERSIONS: &str = "VERSIONS";

/// One table's families and regions. See `Table::describe`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TableDescription {
    /// `name` or `namespace:name`.
    pub name: String,
    /// Its column families; none if the user may not see its schema.
    pub families: Vec<FamilyDescription>,
    /// Its regions, in key order.
    pub regions: Vec<RegionDescription>,
}

/// A column family.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FamilyDescription {
    /// Its name, with `\xHH` for other bytes than printable ASCII.
    pub name: String,
    /// Its settings by HBase's names, such as `VERSIONS` and `TTL`.
    pub settings: BTreeMap<String, String>,
}

/// A range of keys that is stored and served together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RegionDescription {
    /// In a set of tables, the one that it is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// Its lowest key; empty in the first region.
    #[serde(serialize_with = "escaped")]
    pub start: Vec<u8>,
    /// The key at which the next region starts; empty in the last region.
    #[serde(serialize_with = "escaped")]
    pub end: Vec<u8>,
    /// Its server's `host:port`. `None` in the embedded store, and while it has no server.
    pub server: Option<String>,
    /// The size of its files, which HBase gives in whole MiB. `None` if the store does not tell.
    pub stored_bytes: Option<u64>,
    /// The size of its writes that are not yet in a file, likewise.
    pub memory_bytes: Option<u64>,
}

impl FamilyDescription {
    pub(super) fn new(name: &[u8], settings: impl IntoIterator<Item = (String, String)>) -> Self {
        Self {
            name: escape_bytes(name),
            settings: settings.into_iter().collect(),
        }
    }

    /// How many versions of each cell it keeps, or `None` if its settings do not say.
    pub fn versions(&self) -> Option<u32> {
        self.settings.get(VERSIONS)?.parse().ok()
    }
}

fn escaped<S: Serializer>(key: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&escape_bytes(key))
}

/// A table, as `Store::tables` lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TableInfo {
    /// `name` or `namespace:name`.
    pub name: String,
    /// Its column families; none if the user may not see its schema.
    pub families: Vec<String>,
    /// How many regions it has.
    pub regions: usize,
}

impl TableInfo {
    pub(crate) fn new(name: String, families: &[impl AsRef<[u8]>], regions: usize) -> Self {
        let escaped = families.iter().map(|family| escape_bytes(family.as_ref()));
        Self {
            name,
            families: escaped.collect(),
            regions,
        }
    }
}
