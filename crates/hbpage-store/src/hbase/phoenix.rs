//! Phoenix's catalog. It describes Phoenix's tables, and lists their indexes, which a write from
//! outside would leave wrong.
//!
//! The rows of its catalog are keyed by tenant, schema, table, column and family, with a zero byte
//! between them. A link from one table to another has no column, and the other's name as its family.

use bytes::Bytes;
use hbpage_hbase::{Client, ErrorKind, Filter, Scan, ValueTest};
use hbpage_model::raw::{KeyRange, Projection, RangeSet, StoredRow};
use hbpage_model::{Error, Result};

use super::settings::Guard;
use super::write::{name_families, read_all};
use crate::backend::{Backend, Read, Selection};

/// The catalog's name. The second is used where Phoenix maps schemas to namespaces.
const CATALOGS: [&str; 2] = ["SYSTEM.CATALOG", "SYSTEM:CATALOG"];
/// The family of the catalog, and of any column that is given none.
const FAMILY: Bytes = Bytes::from_static(b"0");
const LINK_TO_INDEX: u8 = 1;
const LINK_TO_STORAGE: u8 = 2;
/// Starts the name of the table that stores the indexes of all a table's views.
const VIEW_INDEXES: &str = "_IDX_";

pub(super) struct Catalogs([Guard; 2]);

impl Catalogs {
    pub fn new() -> Self {
        Self(CATALOGS.map(Guard::keeping))
    }

    pub async fn refuse_indexed(&self, client: &Client, table: &str) -> Result<()> {
        let has_namespaces = client.abilities(table).await?.namespaces;
        for (catalog, guard) in CATALOGS.iter().zip(&self.0) {
            if (catalog.contains(':') && !has_namespaces) || !guard.is_on(client).await? {
                continue;
            }
            let cause = match has_index(client, catalog, table).await {
                Ok(false) => continue,
                Ok(true) => format!("Phoenix keeps an index of {table}"),
                Err(error) if error.kind() != ErrorKind::Denied => return Err(error.into()),
                Err(_) if name_families(client, table, &[FAMILY]).await.is_err() => continue,
                Err(_) => format!(
                    "this user may not read {catalog}, and Phoenix may keep an index of {table}"
                ),
            };
            return Err(Error::request(format!(
                "{cause}, which a write from outside would leave wrong; write through Phoenix, or drop the index first"
            )));
        }
        Ok(())
    }
}

/// The catalog's row for a table, and then those for its columns and links. Empty if no catalog
/// that lists the table can be read.
pub async fn phoenix_catalog(backend: &dyn Backend, table: &str) -> Vec<StoredRow> {
    let like = Read {
        projection: Projection::All,
        ..Read::of_keys(KeyRange::all())
    };
    for (catalog, key) in CATALOGS
        .iter()
        .flat_map(|it| keys_of(table).map(|key| (*it, key)))
    {
        let selection = Selection {
            table: catalog.into(),
            families: [FAMILY].into(),
            ranges: RangeSet::all().into(),
            cells: None,
            filter: Default::default(),
            progress: Default::default(),
            notes: Default::default(),
        };
        let keys = KeyRange::new(key.clone(), Some(format!("{key}\x01").into()));
        if let Ok(Some(rows)) = backend
            .read_all(&selection, keys.into(), like.limit, &like)
            .await
            && rows.first().is_some_and(|row| row.key() == key.as_bytes())
        {
            return rows;
        }
    }
    Vec::new()
}

/// The keys that a table's own row may have. A quoted name may hold the dot itself.
fn keys_of(table: &str) -> [String; 2] {
    let (schema, name) = table.split_once([':', '.']).unwrap_or(("", table));
    [format!("\0{schema}\0{name}"), format!("\0\0{table}")]
}

async fn has_index(client: &Client, catalog: &str, table: &str) -> hbpage_hbase::Result<bool> {
    for key in keys_of(table) {
        let links = KeyRange::prefix(format!("{key}\0\0").as_bytes());
        if has_link(client, catalog, links, LINK_TO_INDEX, None).await? {
            return Ok(true);
        }
    }
    let (namespace, name) = table.split_at(table.find(':').map_or(0, |colon| colon + 1));
    let storage = format!("{VIEW_INDEXES}{name}");
    let ends_so = Filter::KeyRegex(format!(r"\Q{storage}\E\z"));
    if !client.has_table(&format!("{namespace}{storage}")).await? {
        return Ok(false);
    }
    let everywhere = KeyRange::all();
    has_link(client, catalog, everywhere, LINK_TO_STORAGE, Some(ends_so)).await
}

async fn has_link(
    client: &Client,
    catalog: &str,
    keys: KeyRange,
    kind: u8,
    key_test: Option<Filter>,
) -> hbpage_hbase::Result<bool> {
    let is_of_kind = Filter::Column {
        family: FAMILY,
        qualifier: Bytes::from_static(b"LINK_TYPE"),
        test: ValueTest::Equal(vec![kind]),
    };
    let mut scan = Scan::new(catalog);
    (scan.start, scan.end, scan.limit) = (keys.start, keys.end, Some(1));
    scan.filter = Some(Filter::All(
        key_test.into_iter().chain([is_of_kind]).collect(),
    ));
    Ok(!read_all(client, scan).await?.is_empty())
}
