//! Cheap signs of whether a region can still hold what it held earlier.
//!
//! The calls to a region's server are tried once, and give `None` if that fails or the server is
//! too old to tell. The right to read is enough for all of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hbpage_common::names::table_name;
use tokio::time::Instant;

use crate::protocol::Request;
use crate::rpc::{GetFlushTime, ListFiles, ListLoads, ScanRequest, ScanSpec};
use crate::{Client, Region, RegionHistory, RegionLoad, Result};

impl Client {
    /// What `hbase:meta` says now of `regions`, which are in key order. It takes one call for each
    /// run of neighbours. If regions have split or merged, the answer lists others.
    pub async fn region_histories(
        &self,
        table: &str,
        regions: &[Arc<Region>],
    ) -> Result<Vec<RegionHistory>> {
        let (cluster, table) = (&self.cluster, table_name(table)?);
        let runs = regions.chunk_by(|left, right| left.end.as_ref() == Some(&right.start));
        let reads = runs.map(async |run| {
            let mut retry = cluster.retry("find the regions of", table);
            retry.run(|by| cluster.histories_in_meta(run, by)).await
        });
        Ok(futures_util::future::try_join_all(reads).await?.concat())
    }

    /// What `hbase:meta` says now of all the regions of the tables from `first` to `last`, in the order
    /// of the tables' names. It takes one call for each 2,000 regions.
    pub async fn histories_of_tables(&self, first: &str, last: &str) -> Result<Vec<RegionHistory>> {
        let mut retry = self.cluster.retry("find the regions of", first);
        retry
            .run(|by| self.cluster.histories_of_tables(first, last, by))
            .await
    }

    /// When `region` was opened or last began a flush, by its server's clock. Whatever that server
    /// writes to it from now on is stamped no earlier. Only HBase 0.94 tells it.
    pub async fn flush_time(&self, region: &Region) -> Option<i64> {
        (self.ask_server(region, &GetFlushTime(region.name.clone()))).await
    }

    /// The load of each of the table's regions on the server of `region`, by name. It needs HBase 2.
    pub async fn loads(&self, table: &str, region: &Region) -> Option<HashMap<Bytes, RegionLoad>> {
        self.ask_server(region, &ListLoads(table)).await
    }

    /// The paths of the region's files. Each ends with its family and its name.
    pub async fn files(&self, region: &Region) -> Option<Vec<String>> {
        (self.ask_server(region, &ListFiles(region.name.clone()))).await
    }

    /// The sequence id of the last write that a scan of `region` would see. While the region stays
    /// open, an unchanged number means that nothing was written to it. It needs HBase 1.4.
    pub async fn read_point(&self, region: &Region, families: &[Bytes]) -> Option<u64> {
        if !self.cluster.pool.abilities().tells_time {
            return None;
        }
        let request = ScanRequest {
            close: true,
            ..empty_scan(region, families)
        };
        let reply = self.ask_server(region, &request).await?;
        // A coprocessor's scanner may give a constant in place of the real number.
        (reply.read_point).filter(|point| (1..i64::MAX as u64).contains(point))
    }

    /// Holds a scanner open on `region` for this long. Meanwhile flushes and compactions keep every
    /// version and delete marker that is written.
    pub async fn pin(&self, region: &Region, families: &[Bytes], time: Duration) -> Option<()> {
        let opened = (self.ask_server(region, &empty_scan(region, families))).await?;
        tokio::time::sleep(time).await;
        let close = ScanRequest::closing(opened.scanner_id);
        self.ask_server(region, &close).await.map(drop)
    }

    async fn ask_server<R: Request>(&self, region: &Region, request: &R) -> Option<R::Reply> {
        let pool = &self.cluster.pool;
        let deadline = Instant::now() + pool.config.rpc_timeout;
        (pool.call(region.address().ok()?, request, deadline).await).ok()
    }
}

fn empty_scan(region: &Region, families: &[Bytes]) -> ScanRequest {
    let whole = |family: &Bytes| (family.clone(), Vec::new());
    let scan = ScanSpec {
        columns: families.iter().map(whole).collect(),
        start_row: region.start.clone(),
        // No file holds a cell this late, so the server opens none.
        since: Some(i64::MAX - 1),
        ..ScanSpec::default()
    };
    ScanRequest {
        region: Some(region.name.clone()),
        open: Some(scan),
        ..ScanRequest::default()
    }
}
