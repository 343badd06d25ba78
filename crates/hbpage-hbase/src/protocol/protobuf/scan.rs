//! The `Scan` call.

use bytes::Bytes;

use super::messages::NamedBytes;
use super::messages::cluster::RegionSpecifier;
use super::messages::scan::{self as proto, POSITIONAL_READS, STREAMING_READS, ScanResponse};
use super::{Codec, decode, encode, filter};
use crate::Row;
use crate::protocol::{Encoded, Payload, stock};
use crate::rpc::{ScanReply, ScanRequest, ScanSpec};
use crate::wire::{Malformed, cell};

impl Codec for ScanRequest {
    fn encode(&self) -> Encoded {
        let opening = |spec| scan(spec, self.is_incremental);
        let message = proto::ScanRequest {
            region: self.region.clone().map(RegionSpecifier::named),
            scan: self.open.as_ref().map(opening),
            scanner_id: self.scanner_id,
            number_of_rows: self.max_results,
            close_scanner: self.close,
            next_call_seq: self.sequence,
            client_handles_partials: self.is_incremental,
            client_handles_heartbeats: self.is_incremental,
            track_scan_metrics: self.is_incremental,
            limit_of_rows: self.limit,
        };
        Encoded {
            is_urgent: self.is_urgent,
            ..encode("Scan", &message)
        }
    }

    fn decode(payload: &Payload) -> Result<ScanReply, Malformed> {
        let response: ScanResponse = decode(payload)?;
        let mut metrics = response.metrics.iter().flat_map(|all| &all.metrics);
        let scanned = metrics.find(|metric| metric.name == "ROWS_SCANNED");
        Ok(ScanReply {
            rows: rows(&response, &payload.cells),
            rows_scanned: scanned.map_or(0, |metric| metric.value.max(0) as u64),
            partial: response.partial_flags,
            scanner_id: response.scanner_id,
            more_results: response.more_results,
            more_in_region: response.more_results_in_region,
            heartbeat: response.heartbeat,
            cursor: response.cursor,
            read_point: response.mvcc_read_point,
        })
    }
}

fn scan(spec: &ScanSpec, need_cursor: bool) -> proto::Scan {
    let column = |(family, qualifiers)| proto::Column { family, qualifiers };
    let raw = spec.raw.then(|| NamedBytes::new("_raw_", &[0xFF][..]));
    let references =
        (spec.keeps_references).then(|| NamedBytes::new("hbase.mob.scan.raw", &[0xFF][..]));
    proto::Scan {
        columns: spec.columns.iter().cloned().map(column).collect(),
        attributes: raw.into_iter().chain(references).collect(),
        start_row: spec.start_row.clone(),
        include_start_row: !spec.skips_start_row,
        stop_row: spec.stop_row.clone(),
        include_stop_row: false,
        filter: spec.filter.as_ref().map(stock::lower).map(filter::encode),
        max_versions: spec.max_versions,
        batch_size: spec.cells_a_part,
        time_range: spec.since.or(spec.until).map(|_| proto::TimeRange {
            from: spec.since.unwrap_or(0).max(0) as u64,
            to: spec.until.map(|until| until.max(0) as u64),
        }),
        cache_blocks: spec.cache_blocks,
        max_result_size: spec.max_reply_bytes as u64,
        load_families_on_demand: false,
        reversed: spec.reversed,
        read_type: if spec.stream {
            STREAMING_READS
        } else {
            POSITIONAL_READS
        },
        need_cursor,
    }
}

/// Cuts the cell block into one [`Row`] for each result, without copying.
fn rows(response: &ScanResponse, block: &Bytes) -> Result<Vec<Row>, Malformed> {
    let (counts, flags) = (&response.cells_per_result, &response.partial_flags);
    if !response.results.is_empty() {
        return Err("rows outside the cell block");
    }
    if counts.len() > block.len() / cell::SMALLEST {
        return Err("more rows than cells");
    }
    // Servers that never split rows send no flags.
    if !flags.is_empty() && flags.len() != counts.len() {
        return Err("partial-row flags that do not match its rows");
    }
    let mut rows = Vec::with_capacity(counts.len());
    let mut rest = &block[..];
    for &count in counts {
        rows.push(Row::take(block, &mut rest, count)?);
    }
    if !rest.is_empty() {
        return Err("cells that belong to no row");
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cell;

    #[test]
    fn damaged_replies_never_panic() {
        let cell = Cell {
            family: b"f",
            qualifier: b"q",
            timestamp: 1,
            value: b"",
        };
        let row = |key| Row::from_cells(&[key], [cell]).unwrap().encoded().to_vec();
        let cells = b"cdde".map(row).concat();
        let response = ScanResponse {
            cells_per_result: vec![1; 4],
            partial_flags: vec![false, true, false, true],
            more_results: Some(true),
            more_results_in_region: Some(true),
            ..ScanResponse::default()
        };
        let header = [6, 8, 1, 26, 2, 8, cells.len() as u8];
        let message = prost::Message::encode_length_delimited_to_vec(&response);
        let frame = [&header[..], &message, &cells].concat();
        let (_, whole) = super::super::decode_frame(frame.clone().into()).unwrap();
        assert_eq!(whole.ok().unwrap().cells, cells);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut damaged = frame.clone();
            damaged[random.usize(..frame.len())] = random.u8(..);
            crate::fuzz::reply_frame(&damaged);
            crate::fuzz::cell_block(&damaged[frame.len() - cells.len()..]);
        }
    }
}
