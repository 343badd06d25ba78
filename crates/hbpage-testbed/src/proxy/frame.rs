//! The little of HBase's frames that the proxy reads. A frame begins with a protobuf header, after
//! the header's length; Java and hbpage both write its fields in the order of their numbers.

use crate::control::text;

const CALL_ID: u64 = 1 << 3;
const EXCEPTION: u64 = 2 << 3 | 2;
const METHOD_NAME: u64 = 3 << 3 | 2;
const META_REGION: &[u8] = b"hbase:meta,,1";

/// The call id and method of a request.
pub(super) fn request(mut frame: &[u8]) -> Option<(u64, String)> {
    let (id, mut header) = take_header(&mut frame)?;
    // Only the tracing field, also delimited by a length, can come first.
    let mut fields = std::iter::from_fn(|| take_field(&mut header));
    let (_, method) = fields.find(|&(tag, _)| tag == METHOD_NAME)?;
    // The region is the message's first field.
    let mut beginning = frame.windows(META_REGION.len()).take(16);
    let to_meta = beginning.any(|bytes| bytes == META_REGION);
    Some((id, if to_meta { "Meta".into() } else { text(method) }))
}

/// The call id of a reply, and the simple name of its exception if it has one.
pub(super) fn reply(mut frame: &[u8]) -> Option<(u64, Option<String>)> {
    let (id, mut header) = take_header(&mut frame)?;
    let exception = take_field(&mut header).filter(|&(tag, _)| tag == EXCEPTION);
    let class = exception.and_then(|(_, mut exception)| take_field(&mut exception));
    Some((
        id,
        class.and_then(|(_, class)| class.rsplit(|&byte| byte == b'.').next().map(text)),
    ))
}

/// The call id, and the header's other fields.
fn take_header<'a>(frame: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let mut header = take_delimited(frame)?;
    take_varint(&mut header).filter(|&tag| tag == CALL_ID)?;
    Some((take_varint(&mut header)?, header))
}

fn take_field<'a>(message: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    Some((take_varint(message)?, take_delimited(message)?))
}

fn take_delimited<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_varint(bytes)?).ok()?;
    bytes.split_off(..length)
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..=last)?;
    Some(
        digits
            .iter()
            .rev()
            .fold(0, |value, digit| value << 7 | u64::from(digit & 0x7F)),
    )
}
