//! The little of HBase's frames that the proxy reads. A frame begins with a protobuf header, after
//! the header's length; Java and hbpage both write its fields in the order of their numbers.

const CALL_ID: u64 = 1 << 3;
const METHOD_NAME: u64 = 3 << 3 | 2;
const META_REGION: &[u8] = b"hbase:meta,,1";

/// The call id of a request or a reply.
pub(super) fn call_id(mut frame: &[u8]) -> Option<u64> {
    take_call_id(&mut frame)
}

/// The call id and method of a request.
pub(super) fn request(mut frame: &[u8]) -> Option<(u64, String)> {
    let id = take_call_id(&mut frame)?;
    loop {
        // Only the tracing field, also delimited by a length, can come between.
        let tag = take_varint(&mut frame)?;
        let length = take_varint(&mut frame)?;
        let field = frame.split_off(..usize::try_from(length).ok()?)?;
        if tag == METHOD_NAME {
            // The region is the message's first field.
            let to_meta = frame
                .windows(META_REGION.len())
                .take(64)
                .any(|w| w == META_REGION);
            return Some((
                id,
                if to_meta {
                    "Meta".into()
                } else {
                    crate::control::text(field)
                },
            ));
        }
    }
}

fn take_call_id(frame: &mut &[u8]) -> Option<u64> {
    let _header_length = take_varint(frame)?;
    take_varint(frame).filter(|&tag| tag == CALL_ID)?;
    take_varint(frame)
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
