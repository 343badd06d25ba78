//! The connection preamble, and the frames of requests and replies.

use bytes::{Buf, Bytes};
use prost::Message;

use super::messages::rpc::{ConnectionHeader, RequestHeader, ResponseHeader, VersionInfo};
use crate::protocol::{Encoded, Frame, Payload};
use crate::rpc::{Exception, Refusal, Service};
use crate::wire::{Malformed, length_prefixed};

/// The call id of a reply that reports the failure of the whole connection.
const CONNECTION_FAILED: u32 = u32::MAX;
/// The priority that HBase gives to calls on its own tables.
const SYSTEM_TABLE_PRIORITY: u32 = 200;

pub(crate) fn preamble(uses_kerberos: bool) -> &'static [u8] {
    match uses_kerberos {
        true => b"HBas\0\x51",
        false => b"HBas\0\x50",
    }
}

pub(crate) fn connection_header(service: Service, user: Option<&str>) -> Vec<u8> {
    let header = ConnectionHeader {
        user: user.map(String::from),
        service_name: match service {
            Service::Client | Service::Provenance => "ClientService",
            Service::Admin => "AdminService",
            Service::Master => "MasterService",
            Service::Registry => "ClientMetaService",
        }
        .into(),
        cell_block_codec_class: match service {
            Service::Provenance => "org.apache.hadoop.hbase.codec.CellCodecWithTags",
            _ => "org.apache.hadoop.hbase.codec.KeyValueCodec",
        }
        .into(),
        // Servers choose some behaviour by the HBase release that a client claims to match.
        version_info: VersionInfo {
            version: "2.6.0".into(),
            url: concat!("hbpage-hbase/", env!("CARGO_PKG_VERSION")).into(),
            major: 2,
            minor: 6,
            ..VersionInfo::default()
        },
    };
    length_prefixed(&header.encode_to_vec())
}

pub(crate) fn encode_frame(request: &Encoded, call_id: u32, timeout_ms: u32) -> Vec<u8> {
    let Encoded { message, cells, .. } = request;
    let header = RequestHeader {
        call_id,
        method_name: Bytes::from_static(request.method.as_bytes()),
        request_param: true,
        cell_block_length: (!cells.is_empty()).then_some(cells.len() as u32),
        priority: if request.is_urgent {
            SYSTEM_TABLE_PRIORITY
        } else {
            0
        },
        timeout: timeout_ms,
    };
    let delimited = |length| prost::length_delimiter_len(length) + length;
    let length = delimited(header.encoded_len()) + delimited(message.len()) + cells.len();
    let mut frame = Vec::with_capacity(4 + length);
    frame.extend_from_slice(&(length as u32).to_be_bytes());
    let encoded = header.encode_length_delimited(&mut frame);
    let encoded = encoded.and(prost::encode_length_delimiter(message.len(), &mut frame));
    encoded.expect("a Vec grows as needed");
    frame.extend_from_slice(message);
    frame.extend_from_slice(cells);
    frame
}

pub(crate) fn decode_frame(mut frame: Bytes) -> Result<Frame, Malformed> {
    let header = ResponseHeader::decode(take_delimited(&mut frame)?).ok();
    let header = header.ok_or("a reply header that cannot be decoded")?;
    let call_id = header.call_id.ok_or("a reply to no call")?;
    let call_id = Some(call_id).filter(|&id| id != CONNECTION_FAILED);
    if let Some(thrown) = header.exception {
        let refusal = Refusal {
            exception: Exception {
                class: thrown.class,
                trace: thrown.stack_trace,
            },
            is_overloaded: thrown.server_overloaded,
            is_final: thrown.do_not_retry,
        };
        return Ok((call_id, Err(refusal)));
    }
    let message = take_delimited(&mut frame)?;
    if frame.len() != header.cell_block_length.unwrap_or(0) as usize {
        return Err("a cell block of the wrong length");
    }
    let cells = frame;
    Ok((call_id, Ok(Payload { message, cells })))
}

fn take_delimited(frame: &mut Bytes) -> Result<Bytes, Malformed> {
    match prost::decode_length_delimiter(&mut *frame) {
        Ok(length) if length <= frame.remaining() => Ok(frame.split_to(length)),
        _ => Err("a reply that ends too soon"),
    }
}
