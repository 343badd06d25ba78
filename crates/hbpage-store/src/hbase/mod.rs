//! HBase as a store.

mod cells;
mod changes;
mod clock;
mod describe;
mod forward;
mod pattern;
mod phoenix;
mod read;
mod scan;
mod settings;
mod skip;
mod survey;
mod transfer;
mod write;

use bytes::Bytes;
use futures_util::future::{BoxFuture, try_join};
use futures_util::{StreamExt, TryStreamExt, stream};
use hbpage_hbase::Client;
use hbpage_model::raw::{Cell, Column, KeyRange, RangeSet, RowWrite};
use hbpage_model::{Error, ErrorKind, Result};
pub use phoenix::phoenix_catalog;
use write::mutations;

use crate::backend::{Backend, Batch, Read, Selection};
use crate::changes::{ChangeLog, Changes, Listing};
use crate::expiry::{Expiry, Surveyed};
use crate::write::{Admin, Fence, WriteLimits, WriteOutlook, Writes};
use crate::{FamilyDescription, TableDescription, TableInfo};

pub struct HBase {
    client: Client,
    clock: clock::ServerClock,
    pins: changes::Pins,
    link: transfer::Link,
    labels: settings::Guard,
    access_control: settings::Guard,
    phoenix: phoenix::Catalogs,
    /// Whether skipping on the server gives exact results, for each combination of filters.
    skips_exactly: [tokio::sync::OnceCell<bool>; skip::FILTER_MIXES],
}

impl HBase {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            clock: Default::default(),
            pins: Default::default(),
            link: Default::default(),
            labels: settings::Guard::keeping("hbase:labels"),
            access_control: settings::Guard::keeping("hbase:acl"),
            phoenix: phoenix::Catalogs::new(),
            skips_exactly: Default::default(),
        }
    }

    async fn summarize(&self, name: String) -> Result<TableInfo> {
        let families = describe::unless_denied(self.client.families(&name).await)?;
        let families: Vec<_> = families.into_iter().map(|family| family.name).collect();
        let regions = self.client.fresh_regions(&name).await?.len();
        Ok(TableInfo::new(name, &families, regions))
    }
}

impl Backend for HBase {
    fn read<'a>(&'a self, selection: &'a Selection, read: Read) -> BoxFuture<'a, Result<Batch>> {
        match &selection.cells {
            Some(cells) => Box::pin(super::cell_rows::read(self, selection, cells, read)),
            None => Box::pin(self.read_window(selection, read)),
        }
    }

    fn gains_from_skipping(&self) -> bool {
        self.link.is_slow()
    }

    fn splits<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>>> {
        Box::pin(async move {
            let regions = self.client.regions(table).await?;
            Ok(regions.iter().filter_map(|it| it.end.clone()).collect())
        })
    }

    fn now(&self) -> BoxFuture<'_, Option<i64>> {
        Box::pin(async move { Some(self.clock.read(&self.client).await?.now()) })
    }

    fn identity(&self) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            let cluster = self.client.cluster_id().await?;
            Ok(format!("hbase {cluster} {}", self.client.user()))
        })
    }

    fn user(&self) -> String {
        self.client.user()
    }

    fn hides_cells<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let client = &self.client;
            let guards = try_join(self.labels.is_on(client), self.access_control.is_on(client));
            let (has_labels, has_access_control) = guards.await?;
            Ok(has_labels
                || (has_access_control && !client.may_read_whole(table, families).await?))
        })
    }

    fn ensure_exists<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { Ok(self.client.fresh_regions(table).await.map(drop)?) })
    }

    fn tables(&self) -> BoxFuture<'_, Result<Vec<TableInfo>>> {
        Box::pin(async move {
            let described = stream::iter(self.client.list_tables().await?)
                .map(|name| self.summarize(name))
                .buffered(8);
            // A table that is being made or dropped is listed before, or after, it has regions.
            let gone = |table: &Result<_>| {
                table
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::NotFound)
            };
            described
                .filter(|table| std::future::ready(!gone(table)))
                .try_collect()
                .await
        })
    }

    fn table_names<'a>(&'a self, prefix: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move { Ok(self.client.tables_with_prefix(prefix).await?) })
    }

    fn families<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<Vec<FamilyDescription>>> {
        Box::pin(describe::families(&self.client, table))
    }

    fn describe<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<TableDescription>> {
        Box::pin(describe::table(&self.client, table))
    }

    fn ping(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move { Ok(self.client.ping().await?) })
    }

    fn change_log(&self) -> &dyn ChangeLog {
        self
    }

    fn writes(&self) -> Result<&dyn Writes> {
        Ok(self)
    }

    fn admin(&self) -> Result<&dyn Admin> {
        Ok(self)
    }
}

impl ChangeLog for HBase {
    fn changes<'a>(
        &'a self,
        selection: &'a Selection,
        token: &'a [u8],
        listing: Listing<'a>,
    ) -> BoxFuture<'a, Result<Changes>> {
        Box::pin(changes::since(self, selection, token, listing))
    }

    fn has_expiry(&self) -> bool {
        true
    }

    fn survey<'a>(
        &'a self,
        selection: &'a Selection,
        read: &'a Read,
        rows_each: usize,
    ) -> BoxFuture<'a, Result<Surveyed>> {
        Box::pin(self.survey_window(selection, read, rows_each))
    }

    fn is_due<'a>(
        &'a self,
        selection: &'a Selection,
        it: &'a Expiry,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.has_fallen_due(selection, it))
    }
}

impl Writes for HBase {
    fn write_limits(&self) -> WriteLimits {
        WriteLimits {
            // Servers warn of calls with more than 5,000 actions, and a row can take two.
            batch_rows: 2_000,
            concurrent_batches: 64,
            deletes_hide_same_millisecond: true,
        }
    }

    fn write<'a>(&'a self, table: &'a str, rows: Vec<RowWrite>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mutations = rows.into_iter().flat_map(mutations).collect();
            Ok(self.client.mutate(table, mutations).await?)
        })
    }

    fn check_writable<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<WriteOutlook>> {
        Box::pin(self.outlook(table, families))
    }

    fn obstacles<'a>(
        &'a self,
        table: &'a str,
        window: KeyRange,
        timestamp: Option<i64>,
    ) -> BoxFuture<'a, Result<RangeSet>> {
        Box::pin(self.rows_stamped_since(table, window, timestamp))
    }

    fn write_existing<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<(RowWrite, Column)>,
    ) -> BoxFuture<'a, Result<Vec<bool>>> {
        Box::pin(self.write_if_present(table, rows))
    }

    fn write_fenced<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<RowWrite>,
        fence: Fence,
    ) -> BoxFuture<'a, Result<()>> {
        let timestamp = Some(fence.stamp);
        let stamped = rows.into_iter().map(|row| RowWrite { timestamp, ..row });
        self.write(table, stamped.collect())
    }

    fn swap<'a>(
        &'a self,
        table: &'a str,
        key: &'a [u8],
        expected: &'a [u8],
        cell: Cell<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { Ok((self.client.check_and_put(table, key, expected, cell)).await?) })
    }

    fn check_indexable<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match self.client.abilities(table).await?.tells_time {
                true => Ok(()),
                false => Err(Error::request(
                    "HBase 0.94 does not tell its servers' time, which indexes need; use a private page map, with <option:max_age>",
                )),
            }
        })
    }
}

impl Admin for HBase {
    fn create<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
        splits: &'a [Vec<u8>],
        settings: &'a [(&'a str, String)],
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(
            async move { Ok((self.client.create_table(table, families, splits, settings)).await?) },
        )
    }

    fn create_like<'a>(&'a self, table: &'a str, model: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { Ok(self.client.create_table_like(table, model).await?) })
    }

    fn drop_table<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { Ok(self.client.drop_table(table).await?) })
    }
}
