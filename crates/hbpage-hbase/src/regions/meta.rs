//! Reads `hbase:meta`, where each region has a row named `table,start key,id`.
//!
//! Those rows sort by their three parts, not as plain bytes, so they are not read through the
//! ordinary scanner. Each call here opens and closes its own.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tokio::time::Instant;

use super::{Place, Region};
use crate::client::Cluster;
use crate::fault::{Attempt, Fault};
use crate::net::Address;
use crate::wire::cell::MAX_KEY;
use crate::wire::frame::{Request, Service};
use crate::wire::proto::cluster::{RegionInfo, RegionSpecifier, TableState};
use crate::wire::proto::decode_marked;
use crate::wire::proto::scan::{Column, POSITIONAL_READS, Scan, ScanRequest, ScanResponse};
use crate::wire::rows;
use crate::{ErrorKind, Row};

const SYSTEM_TABLE_PRIORITY: u32 = 200;
const ROWS_A_CALL: u32 = 2000;
/// Room for a split parent or two, which stay in meta for a while.
const ROWS_NEAR: u32 = 3;

impl Cluster {
    /// A few regions at and before `place`. Its holder is usually among them.
    pub(super) async fn regions_near(
        &self,
        table: &str,
        place: Place<'_>,
        deadline: Instant,
    ) -> Attempt<Vec<Arc<Region>>> {
        let row = |key: &[u8], id: &[u8]| [table.as_bytes(), b",", key, b",", id].concat();
        let start_row = match place {
            Place::At(key) => row(key, b"99999999999999"),
            Place::Before(key) => row(key, b"00000000000000"),
            Place::End => past_regions(table),
        };
        if start_row.len() > MAX_KEY {
            return Ok(Vec::new());
        }
        let scan = Scan {
            reversed: true,
            ..region_scan(start_row, before_regions(table))
        };
        let (rows, _) = self.scan_meta(scan, ROWS_NEAR, deadline).await?;
        // Oldest first, so that the newer of two overlapping regions stays cached.
        Ok(rows.iter().rev().filter_map(live_region).collect())
    }

    /// Every live region of a table, in key order.
    pub(super) async fn regions_in_meta(
        &self,
        table: &str,
        deadline: Instant,
    ) -> Attempt<Vec<Arc<Region>>> {
        let mut regions = Vec::new();
        let mut start_row = before_regions(table);
        loop {
            let scan = region_scan(start_row.clone(), past_regions(table));
            let (rows, more) = self.scan_meta(scan, ROWS_A_CALL, deadline).await?;
            let unseen = rows.iter().filter(|row| row.key() != start_row);
            regions.extend(unseen.filter_map(live_region));
            match rows.last() {
                Some(last) if more && last.key() != start_row => start_row = last.key().into(),
                _ => break,
            }
        }
        if start_row == before_regions(table) && regions.is_empty() {
            self.regions.forget(table);
            return Err(Fault::fatal(ErrorKind::TableNotFound, "no such table"));
        }
        Ok(regions)
    }

    pub async fn has_regions(&self, table: &str, deadline: Instant) -> Attempt<bool> {
        let scan = region_scan(before_regions(table), past_regions(table));
        Ok(!self.scan_meta(scan, 1, deadline).await?.0.is_empty())
    }

    /// HBase 1.x keeps no state in meta, so there every table passes.
    pub(super) async fn check_enabled(&self, table: &str, deadline: Instant) -> Attempt<()> {
        const DISABLED_OR_DISABLING: [i32; 2] = [1, 2];
        let scan = Scan {
            columns: Vec::new(),
            ..region_scan(table.into(), before_regions(table))
        };
        let (rows, _) = self.scan_meta(scan, 1, deadline).await?;
        let state = rows.first().and_then(|row| value(row, b"table", b"state"));
        match state.map(TableState::decode) {
            Some(Ok(TableState { state })) if DISABLED_OR_DISABLING.contains(&state) => {
                let remedy = format!("it is disabled; run enable '{table}' in the HBase shell");
                Err(Fault::fatal(ErrorKind::TableDisabled, remedy))
            }
            _ => Ok(()),
        }
    }

    /// At most `count` rows, and whether more may follow.
    async fn scan_meta(
        &self,
        scan: Scan,
        count: u32,
        deadline: Instant,
    ) -> Attempt<(Vec<Row>, bool)> {
        let server = self.registry.meta(&self.pool, deadline).await?;
        let message = ScanRequest {
            region: Some(RegionSpecifier::meta()),
            scan: Some(scan),
            number_of_rows: count,
            close_scanner: true,
            ..ScanRequest::default()
        };
        let request = Request {
            priority: SYSTEM_TABLE_PRIORITY,
            ..Request::new("Scan", &message)
        };
        let called = self.pool.call(&server, Service::Client, request, deadline);
        let (response, reply): (ScanResponse, _) = called
            .await
            .inspect_err(|fault| self.registry.blame(&server, fault))?;
        let rows = rows::decode(&response, &reply.cells);
        let rows = rows.map_err(|what| Fault::malformed(&server, what))?;
        if rows.is_empty() && response.heartbeat {
            return Err(Fault::unavailable(format!(
                "{server} cut a read of hbase:meta short"
            )));
        }
        Ok((rows, response.more_results_in_region != Some(false)))
    }
}

fn before_regions(table: &str) -> Vec<u8> {
    format!("{table},,").into()
}

/// A space sorts before every character that could lengthen a table's name.
fn past_regions(table: &str) -> Vec<u8> {
    format!("{table} ,,").into()
}

fn region_scan(start_row: Vec<u8>, stop_row: Vec<u8>) -> Scan {
    Scan {
        columns: vec![Column {
            family: Bytes::from_static(b"info"),
            qualifiers: Vec::new(),
        }],
        start_row,
        stop_row,
        include_start_row: true,
        cache_blocks: true,
        max_result_size: 16 << 20,
        read_type: POSITIONAL_READS,
        ..Scan::default()
    }
}

fn value<'a>(row: &'a Row, family: &[u8], qualifier: &[u8]) -> Option<&'a [u8]> {
    let mut cells = row.cells();
    let cell = cells.find(|cell| cell.family == family && cell.qualifier == qualifier);
    cell.map(|cell| cell.value)
}

fn live_region(row: &Row) -> Option<Arc<Region>> {
    let info: RegionInfo = decode_marked(value(row, b"info", b"regioninfo")?)?;
    let has_daughters = value(row, b"info", b"splitA").is_some();
    if info.split || info.offline || has_daughters {
        return None;
    }
    let server = value(row, b"info", b"server").and_then(|text| str::from_utf8(text).ok());
    let address = server.and_then(Address::parse);
    Some(Arc::new(Region {
        start: info.start_key,
        end: Some(info.end_key).filter(|end| !end.is_empty()),
        id: info.id,
        name: Bytes::copy_from_slice(row.key()),
        server: address.as_ref().map(Address::to_string).unwrap_or_default(),
        address,
    }))
}
