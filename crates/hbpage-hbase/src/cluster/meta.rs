//! Reads `hbase:meta`, where each region has a row named `table,start key,id`.
//!
//! Those rows sort by their three parts, not as plain bytes, so they are not read through the
//! ordinary scanner. Each call here opens and closes its own.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;

use super::Cluster;
use crate::address::Address;
use crate::fault::{Attempt, Fault};
use crate::regions::KeyPosition;
use crate::registry;
use crate::rpc::{ScanRequest, ScanSpec, TableState};
use crate::wire::cell::MAX_KEY;
use crate::wire::key;
use crate::{Cell, ErrorKind, Region, RegionHistory, Row};

const ROWS_A_CALL: u32 = 2000;
/// Room for a split parent or two, which stay in meta for a while.
const ROWS_NEAR: u32 = 3;

impl Cluster {
    /// A few regions at and before `place`. Its holder is usually among them.
    pub(super) async fn regions_near(
        &self,
        table: &str,
        place: KeyPosition<'_>,
        deadline: Instant,
    ) -> Attempt<Vec<Arc<Region>>> {
        let row = |key: &[u8], id: &[u8]| [table.as_bytes(), b",", key, b",", id].concat();
        let start_row = match place {
            KeyPosition::At(key) => row(key, b"99999999999999"),
            KeyPosition::Before(key) => row(key, b"00000000000000"),
            KeyPosition::End => past_regions(table),
        };
        if start_row.len() > MAX_KEY {
            return Ok(Vec::new());
        }
        let scan = ScanSpec {
            reversed: true,
            ..region_scan(start_row, before_regions(table))
        };
        let (rows, _) = self.scan_meta(scan, ROWS_NEAR, deadline).await?;
        // Oldest first, so that the newer of two overlapping regions stays cached.
        Ok(self.live_regions(rows.iter().rev()))
    }

    /// Every live region of a table, in key order.
    pub(super) async fn regions_in_meta(
        &self,
        table: &str,
        deadline: Instant,
    ) -> Attempt<Vec<Arc<Region>>> {
        let scan = region_scan(before_regions(table), past_regions(table));
        let rows = self.scan_meta_whole(scan, deadline).await?;
        let regions = self.live_regions(rows.iter());
        if regions.is_empty() && rows.len() < ROWS_A_CALL as usize {
            self.regions.forget(table);
            return Err(Fault::fatal(ErrorKind::TableNotFound, "no such table"));
        }
        Ok(regions)
    }

    /// The live regions from the first of `run` to its last, with their last openings.
    pub async fn histories_in_meta(
        &self,
        run: &[Arc<Region>],
        deadline: Instant,
    ) -> Attempt<Vec<RegionHistory>> {
        let (Some(first), Some(last)) = (run.first(), run.last()) else {
            return Ok(Vec::new());
        };
        self.histories_between(
            first.name.to_vec(),
            [&last.name[..], &[0]].concat(),
            deadline,
        )
        .await
    }

    /// The same for every table from `first` to `last`.
    pub async fn histories_of_tables(
        &self,
        first: &str,
        last: &str,
        deadline: Instant,
    ) -> Attempt<Vec<RegionHistory>> {
        self.histories_between(before_regions(first), past_regions(last), deadline)
            .await
    }

    async fn histories_between(
        &self,
        start_row: Vec<u8>,
        stop_row: Vec<u8>,
        deadline: Instant,
    ) -> Attempt<Vec<RegionHistory>> {
        let wanted = ["regioninfo", "seqnumDuringOpen", "server", "splitA"];
        let scan = ScanSpec {
            columns: vec![("info".into(), wanted.map(Bytes::from).into())],
            ..region_scan(start_row, stop_row)
        };
        let history = |row| {
            Some(RegionHistory {
                region: self.live_region(row)?,
                opened: last_opening(row),
            })
        };
        let rows = self.scan_meta_whole(scan, deadline).await?;
        Ok(rows.iter().filter_map(history).collect())
    }

    /// The tables whose names begin with `prefix`.
    pub async fn tables_in_meta(&self, prefix: &str, deadline: Instant) -> Attempt<Vec<String>> {
        let bounds = match prefix {
            "" => Default::default(),
            // No name has this last character of Unicode.
            _ => (
                before_regions(prefix),
                before_regions(&format!("{prefix}{}", char::MAX)),
            ),
        };
        let scan = ScanSpec {
            columns: vec![("info".into(), vec!["regioninfo".into()])],
            ..region_scan(bounds.0, bounds.1)
        };
        let rows = self.scan_meta_whole(scan, deadline).await?;
        let mut tables = Vec::from_iter(
            rows.iter()
                .filter_map(|row| row.key().split(|&byte| byte == b',').next()),
        );
        tables.dedup();
        Ok(tables
            .into_iter()
            .map(|name| String::from_utf8_lossy(name).into())
            .collect())
    }

    pub async fn has_regions(&self, table: &str, deadline: Instant) -> Attempt<bool> {
        let scan = region_scan(before_regions(table), past_regions(table));
        Ok(!self.scan_meta(scan, 1, deadline).await?.0.is_empty())
    }

    /// HBase 1.x keeps no state in meta, so there every table passes.
    pub(super) async fn check_enabled(&self, table: &str, deadline: Instant) -> Attempt<()> {
        match self.table_state(table, deadline).await? {
            Some(TableState::Disabled | TableState::Disabling) => {
                let remedy = format!("it is disabled; run enable '{table}' in the HBase shell");
                Err(Fault::fatal(ErrorKind::TableDisabled, remedy))
            }
            _ => Ok(()),
        }
    }

    /// `None` if no state is recorded.
    pub async fn table_state(&self, table: &str, deadline: Instant) -> Attempt<Option<TableState>> {
        if !self.abilities(deadline).await?.procedures {
            return Box::pin(registry::table_state(&self.pool, table, deadline)).await;
        }
        let scan = ScanSpec {
            columns: Vec::new(),
            ..region_scan(table.into(), before_regions(table))
        };
        let (rows, _) = self.scan_meta(scan, 1, deadline).await?;
        let cell = (rows.first()).and_then(|row| versions(row, b"table", b"state").next());
        Ok(cell.and_then(|cell| self.pool.protocol().stored_state(cell.value)))
    }

    /// Every row of a forward scan, in as many calls as it takes.
    async fn scan_meta_whole(&self, mut scan: ScanSpec, deadline: Instant) -> Attempt<Vec<Row>> {
        let mut all = Vec::<Row>::new();
        loop {
            let (mut rows, more) = self.scan_meta(scan.clone(), ROWS_A_CALL, deadline).await?;
            // Each call starts at the last row of the one before.
            rows.retain(|row| all.last().is_none_or(|last| last.key() != row.key()));
            let next = rows.last().filter(|_| more).map(|last| last.key().to_vec());
            all.extend(rows);
            match next.filter(|key| key::after(key) != scan.stop_row) {
                Some(key) if self.pool.abilities().bounded_replies => scan.start_row = key,
                // Such a server may cut a reply to the one row that was read already.
                Some(key) => scan.start_row = key::after(&key),
                None => return Ok(all),
            }
        }
    }

    /// At most `count` rows, and whether more may follow.
    async fn scan_meta(
        &self,
        scan: ScanSpec,
        count: u32,
        deadline: Instant,
    ) -> Attempt<(Vec<Row>, bool)> {
        let (pool, registry) = (&self.pool, &self.registry);
        let server = registry.meta(pool, deadline).await?;
        let read = |region| {
            let request = ScanRequest {
                region: Some(region),
                open: Some(scan.clone()),
                max_results: count,
                is_urgent: true,
                ..ScanRequest::default()
            };
            pool.scan_once(&server, request, deadline)
        };
        let region = registry.meta_region(pool);
        let mut reply = read(region.clone()).await;
        // ZooKeeper tells where meta is, but not what it is called.
        if (reply.as_ref()).is_err_and(|fault| fault.exception == "NotServingRegion") {
            Box::pin(registry.learn_meta_table(pool, &server, deadline)).await;
            if registry.meta_region(pool) != region {
                reply = Box::pin(read(registry.meta_region(pool))).await;
            }
        }
        let (reply, ..) = reply.inspect_err(|fault| registry.blame(&server, fault))?;
        let rows = reply.rows.map_err(|what| Fault::malformed(&server, what))?;
        if rows.is_empty() && reply.heartbeat {
            return Err(Fault::unavailable(format!(
                "{server} cut a read of hbase:meta short"
            )));
        }
        Ok((rows, reply.more_in_region != Some(false)))
    }

    fn live_regions<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> Vec<Arc<Region>> {
        rows.filter_map(|row| self.live_region(row)).collect()
    }

    fn live_region(&self, row: &Row) -> Option<Arc<Region>> {
        let stored = value(row, b"info", b"regioninfo")?;
        let info = self.pool.protocol().stored_region(stored)?;
        let has_daughters = value(row, b"info", b"splitA").is_some();
        if !info.is_live || has_daughters {
            return None;
        }
        let server = value(row, b"info", b"server").and_then(|text| str::from_utf8(text).ok());
        let address = server.and_then(Address::parse);
        Some(Arc::new(Region {
            start: info.start,
            end: info.end,
            id: info.id,
            name: Bytes::copy_from_slice(row.key()),
            server: address.as_ref().map(Address::to_string).unwrap_or_default(),
            address,
        }))
    }
}

fn before_regions(table: &str) -> Vec<u8> {
    format!("{table},,").into()
}

/// A space sorts before every character that could lengthen a table's name.
fn past_regions(table: &str) -> Vec<u8> {
    format!("{table} ,,").into()
}

fn region_scan(start_row: Vec<u8>, stop_row: Vec<u8>) -> ScanSpec {
    ScanSpec {
        columns: vec![("info".into(), Vec::new())],
        start_row,
        stop_row,
        cache_blocks: true,
        max_reply_bytes: 16 << 20,
        ..ScanSpec::default()
    }
}

/// A column's cells, the newest first.
fn versions<'a>(row: &'a Row, family: &[u8], qualifier: &[u8]) -> impl Iterator<Item = Cell<'a>> {
    (row.cells()).filter(move |cell| cell.family == family && cell.qualifier == qualifier)
}

fn value<'a>(row: &'a Row, family: &[u8], qualifier: &[u8]) -> Option<&'a [u8]> {
    Some(versions(row, family, qualifier).next()?.value)
}

fn last_opening(row: &Row) -> Option<(i64, u64)> {
    let recorded = versions(row, b"info", b"server").next()?.timestamp;
    let sequence = value(row, b"info", b"seqnumDuringOpen").and_then(|id| id.try_into().ok());
    Some((recorded, sequence.map_or(0, u64::from_be_bytes)))
}
