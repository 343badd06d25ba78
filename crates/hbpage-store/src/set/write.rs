//! Sends each write to the table that its set key names. The tables must exist.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::future::{BoxFuture, try_join_all};
use hbpage_model::Result;
use hbpage_model::raw::{Cell, Column, KeyRange, RangeSet, RowWrite};

use super::Set;
use crate::write::{Fence, WriteLimits, WriteOutlook, Writes};

impl Set {
    /// Groups the items by table, and gives their writes the keys that they have there.
    fn by_table<T>(
        &self,
        table: &str,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut T) -> &mut RowWrite,
    ) -> Vec<(String, Vec<T>)> {
        if table != &*self.template {
            return vec![(table.into(), items.into_iter().collect())];
        }
        let mut groups = BTreeMap::<u32, Vec<T>>::new();
        for mut item in items {
            let key = &mut write(&mut item).key;
            let tag = self.set.tag_of(key);
            key.drain(..key.len() - self.set.own_key(key).len());
            groups.entry(tag).or_default().push(item);
        }
        groups
            .into_iter()
            .map(|(tag, items)| (self.name(tag), items))
            .collect()
    }

    /// The table that stands for the set where one must: its newest.
    async fn one_of(&self, table: &str) -> Result<String> {
        match table == &*self.template {
            true => Ok(self
                .set
                .newest(self.of_one_request().members().await?)
                .unwrap_or_default()),
            false => Ok(table.into()),
        }
    }
}

impl Writes for Set {
    fn write_limits(&self) -> WriteLimits {
        let one_by_one = WriteLimits {
            batch_rows: 1,
            concurrent_batches: 1,
            deletes_hide_same_millisecond: true,
        };
        self.store.writes().map_or(one_by_one, Writes::write_limits)
    }

    fn check_writable<'a>(
        &'a self,
        table: &'a str,
        families: &'a [Bytes],
    ) -> BoxFuture<'a, Result<WriteOutlook>> {
        Box::pin(async move {
            self.store
                .writes()?
                .check_writable(&self.one_of(table).await?, families)
                .await
        })
    }

    fn adds_families(&self) -> bool {
        self.store.writes().is_ok_and(Writes::adds_families)
    }

    fn obstacles<'a>(
        &'a self,
        table: &'a str,
        window: KeyRange,
        timestamp: Option<i64>,
    ) -> BoxFuture<'a, Result<RangeSet>> {
        Box::pin(async move {
            let (writes, set) = (self.store.writes()?, self.of_one_request());
            if table != &*self.template {
                return writes.obstacles(table, window, timestamp).await;
            }
            let mut found = Vec::new();
            for visit in set.visits(&window.clone().into()).await? {
                let (name, own) = (
                    set.name(visit.area.tag),
                    visit.own_window(&window).unwrap_or_default(),
                );
                let obstacles = set.unless_missing(
                    visit.area.tag,
                    writes.obstacles(&name, own, timestamp).await,
                );
                found.extend(visit.set_keys(&obstacles.await?.unwrap_or_default()));
            }
            Ok(found.into_iter().collect())
        })
    }

    fn write_existing<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<(RowWrite, Column)>,
    ) -> BoxFuture<'a, Result<Vec<bool>>> {
        Box::pin(async move {
            let mut written = vec![false; rows.len()];
            for (table, rows) in
                self.by_table(table, rows.into_iter().enumerate(), |(_, (write, _))| write)
            {
                let (places, rows): (Vec<_>, _) = rows.into_iter().unzip();
                let outcomes = self.store.writes()?.write_existing(&table, rows).await?;
                places
                    .into_iter()
                    .zip(outcomes)
                    .for_each(|(at, outcome)| written[at] = outcome);
            }
            Ok(written)
        })
    }

    fn write<'a>(&'a self, table: &'a str, rows: Vec<RowWrite>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (writes, groups) = (
                self.store.writes()?,
                self.by_table(table, rows, |write| write),
            );
            let write =
                |(table, rows): (String, _)| async move { writes.write(&table, rows).await };
            try_join_all(groups.into_iter().map(write)).await.map(drop)
        })
    }

    fn write_fenced<'a>(
        &'a self,
        table: &'a str,
        rows: Vec<RowWrite>,
        fence: Fence,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.store.writes()?.write_fenced(table, rows, fence).await })
    }

    fn swap<'a>(
        &'a self,
        table: &'a str,
        key: &'a [u8],
        expected: &'a [u8],
        cell: Cell<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { self.store.writes()?.swap(table, key, expected, cell).await })
    }

    fn check_indexable<'a>(&'a self, table: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.store
                .writes()?
                .check_indexable(&self.one_of(table).await?)
                .await
        })
    }
}
