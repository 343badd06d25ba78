//! A table's families and regions, from the master and `hbase:meta`.

use bytes::Bytes;
use hbpage_hbase::{Client, ErrorKind, Family};
use hbpage_model::Result;
use hbpage_model::value::escape_bytes;

use crate::{FamilyDescription, RegionDescription, TableDescription};

pub(super) async fn families(client: &Client, table: &str) -> Result<Vec<FamilyDescription>> {
    let families = unless_denied(client.families(table).await)?;
    let describe = |family: Family| {
        let escaped = |(name, value): &(Bytes, Bytes)| (escape_bytes(name), escape_bytes(value));
        FamilyDescription::new(&family.name, family.settings.iter().map(escaped))
    };
    Ok(families.into_iter().map(describe).collect())
}

pub(super) async fn table(client: &Client, table: &str) -> Result<TableDescription> {
    let regions = client.fresh_regions(table).await?;
    let sizes = unless_denied(client.region_sizes().await)?;
    let regions = regions.iter().map(|region| {
        let size = sizes.get(&region.name);
        RegionDescription {
            table: None,
            start: region.start.clone(),
            end: region.end.clone().unwrap_or_default(),
            server: Some(region.server.clone()).filter(|server| !server.is_empty()),
            stored_bytes: size.map(|size| size.files),
            memory_bytes: size.map(|size| size.memory),
        }
    });
    Ok(TableDescription {
        name: table.to_owned(),
        regions: regions.collect(),
        families: families(client, table).await?,
    })
}

/// Under access control, a user who may read a table may still be refused what the master knows.
pub(super) fn unless_denied<T: Default>(answer: hbpage_hbase::Result<T>) -> Result<T> {
    match answer {
        Err(error) if error.kind() == ErrorKind::Denied => Ok(T::default()),
        answer => Ok(answer?),
    }
}
