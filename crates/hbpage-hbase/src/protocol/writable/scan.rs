//! The calls that read a region.

use bytes::Bytes;

use super::data::{Reader, Writer, code};
use super::{Codec, call, filter};
use crate::Row;
use crate::protocol::{Encoded, Payload, stock};
use crate::rpc::{GetFlushTime, ListFiles, ScanReply, ScanRequest, ScanSpec};
use crate::wire::{Malformed, cell};

impl Codec for ScanRequest {
    fn encode(&self) -> Encoded {
        let region = self.region.as_deref().unwrap_or_default();
        let id = self.scanner_id.unwrap_or_default() as i64;
        let rows = self.max_results as usize;
        match (&self.open, self.close) {
            (Some(spec), _) if spec.reversed => call("getClosestRowBefore", 3, |out| {
                let family = spec.columns.first().map_or(&[][..], |(family, _)| family);
                out.byte_array(region)
                    .byte_array(&spec.start_row)
                    .byte_array(family)
            }),
            (Some(spec), true) => call("scan", 3, |out| {
                scan(out.byte_array(region), spec)
                    .raw(&[code::INT])
                    .count(rows)
            }),
            (Some(spec), false) => call("openScanner", 2, |out| scan(out.byte_array(region), spec)),
            (None, false) => call("next", 2, |out| {
                out.raw(&[code::LONG])
                    .long(id)
                    .raw(&[code::INT])
                    .count(rows)
            }),
            (None, true) => call("close", 1, |out| out.raw(&[code::LONG]).long(id)),
        }
    }

    fn decode(payload: &Payload) -> Result<ScanReply, Malformed> {
        let (block, mut reader) = (&payload.message, Reader(&payload.message));
        let (mut scanner_id, mut rows, mut more_results) = (None, Vec::new(), true);
        match reader.take(1)?[0] {
            code::LONG => scanner_id = Some(reader.long()? as u64),
            code::RESULTS => rows = results(block, &mut reader)?,
            code::RESULT => rows.extend(result(block, reader.expect(&[code::RESULT])?)?),
            // Null in place of rows means that the filter will pass no more.
            _ => {
                more_results = !Reader(block)
                    .expect(&[code::WRITABLE, code::NULL])?
                    .takes(&[code::RESULTS])
            }
        }
        Ok(ScanReply {
            rows_scanned: rows.len() as u64,
            rows: Ok(rows),
            partial: Vec::new(),
            scanner_id,
            more_results: Some(more_results),
            // A server may cut a reply short without saying so.
            more_in_region: None,
            heartbeat: false,
            cursor: None,
            read_point: None,
        })
    }
}

impl Codec for GetFlushTime {
    fn encode(&self) -> Encoded {
        call("getLastFlushTime", 1, |out| out.byte_array(&self.0))
    }

    fn decode(payload: &Payload) -> Result<i64, Malformed> {
        Reader(&payload.message).expect(&[code::LONG])?.long()
    }
}

impl Codec for ListFiles {
    fn encode(&self) -> Encoded {
        call("getStoreFileList", 1, |out| out.byte_array(&self.0))
    }

    fn decode(payload: &Payload) -> Result<Vec<String>, Malformed> {
        let path = |reader: &mut Reader| {
            Ok(String::from_utf8_lossy(reader.expect(&[code::STRING])?.bytes()?).into())
        };
        Reader(&payload.message).expect(&[code::LIST])?.list(path)
    }
}

fn scan<'w>(out: &'w mut Writer, spec: &ScanSpec) -> &'w mut Writer {
    const VERSION: u8 = 2;
    // A batch would split rows, and a filter would then judge half of one.
    let (no_batch, no_caching) = (-1, -1);
    out.raw(&[code::SCAN, code::SCAN, VERSION])
        .bytes(&spec.start_row)
        .bytes(&spec.stop_row);
    out.int(spec.max_versions.unwrap_or(1) as i32)
        .int(no_batch)
        .int(no_caching);
    out.flag(spec.cache_blocks).flag(spec.filter.is_some());
    if let Some((class, body)) = spec.filter.as_ref().map(stock::lower).map(filter::encode) {
        out.bytes(class.as_bytes()).raw(&body);
    }
    out.long(spec.since.unwrap_or(0).max(0))
        .long(spec.until.unwrap_or(i64::MAX))
        .flag(spec.since.or(spec.until).is_none());
    // The server refuses a raw scan that names even a whole family.
    let columns = if spec.raw { &[][..] } else { &spec.columns };
    out.list(columns, |out, (family, qualifiers)| {
        out.bytes(family)
            .list(qualifiers, |out, qualifier| out.bytes(qualifier))
    });
    out.list(spec.raw.then_some(b"_raw_"), |out, name| {
        out.sized(name).bytes(&[0xFF])
    })
}

/// Cuts a `Result[]` into rows, without copying.
fn results(block: &Bytes, reader: &mut Reader) -> Result<Vec<Row>, Malformed> {
    const VERSION: u8 = 1;
    let count = reader.expect(&[VERSION])?.count()?;
    if count == 0 {
        return Ok(Vec::new());
    }
    let mut reader = Reader(reader.sized()?);
    if count > reader.0.len() / cell::SMALLEST {
        return Err("more rows than cells");
    }
    let mut rows = Vec::with_capacity(count);
    for _ in 0..count {
        let cells = reader.count()? as u32;
        rows.push(Row::take(block, &mut reader.0, cells)?);
    }
    match reader.0 {
        [] => Ok(rows),
        _ => Err("cells that belong to no row"),
    }
}

/// Reads one `Result`, which gives its cells' length and not their number.
fn result(block: &Bytes, reader: &mut Reader) -> Result<Option<Row>, Malformed> {
    let mut cells = reader.sized()?;
    let (mut rest, mut count) = (cells, 0);
    while !rest.is_empty() {
        cell::check(&mut rest).ok_or("a damaged cell")?;
        count += 1;
    }
    (count > 0)
        .then(|| Row::take(block, &mut cells, count))
        .transpose()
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
            value: b"v",
        };
        let mut rows = Writer::default();
        for key in b"cde" {
            rows.int(1)
                .raw(Row::from_cells(&[*key], [cell]).unwrap().encoded());
        }
        let mut whole = Writer::default();
        whole
            .int(1)
            .raw(&[2])
            .int(0)
            .raw(&[code::RESULTS, 1])
            .int(3)
            .sized(&rows.0);
        let (_, payload) = super::super::decode_frame(whole.0.clone().into()).unwrap();
        let reply = ScanRequest::decode(&payload.ok().unwrap()).unwrap();
        assert_eq!(reply.rows.unwrap().len(), 3);
        for at in 0..whole.0.len() {
            crate::fuzz::writable_frame(&whole.0[..at]);
            for byte in 0..=u8::MAX {
                let mut damaged = whole.0.clone();
                damaged[at] = byte;
                crate::fuzz::writable_frame(&damaged);
            }
        }
    }
}
