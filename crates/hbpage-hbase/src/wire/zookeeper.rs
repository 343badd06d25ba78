//! As much of ZooKeeper's protocol as reading a few znodes takes.
//!
//! Every message is an i32 length and then big-endian fields; a byte string is an i32 length
//! (-1 for none) and its bytes.

use super::{Malformed, length_prefixed};

const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;
/// The error of a server that takes only clients who log in with SASL. It then hangs up.
pub(crate) const SASL_REQUIRED: i32 = -124;
const SESSION_TIMEOUT_MS: i32 = 10_000;

/// What to ask of a znode. The values are ZooKeeper's operation codes.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    GetData = 4,
    GetChildren = 8,
}

/// The first request of a connection.
pub(crate) fn open_session() -> Vec<u8> {
    let (version, last_seen, session, password) = ([0; 4], [0; 8], [0; 8], [0; 16]);
    let accepts_read_only = [1];
    let parts: [&[u8]; 6] = [
        &version,
        &last_seen,
        &SESSION_TIMEOUT_MS.to_be_bytes(),
        &session,
        &length_prefixed(&password),
        &accepts_read_only,
    ];
    length_prefixed(&parts.concat())
}

/// A request for each path (they are answered in order), and the end of the session.
pub(crate) fn read_and_close(operation: Operation, paths: &[String]) -> Vec<u8> {
    let request = |id: usize, operation: i32, body: &[u8]| {
        length_prefixed(&[&(id as i32).to_be_bytes(), &operation.to_be_bytes(), body].concat())
    };
    let mut requests = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let no_watch = vec![0];
        let body = [length_prefixed(path.as_bytes()), no_watch].concat();
        requests.extend(request(index + 1, operation as i32, &body));
    }
    requests.extend(request(paths.len() + 1, CLOSE_SESSION, &[]));
    requests
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Znode {
    Data(Vec<u8>),
    Children(Vec<String>),
    Missing,
    /// ZooKeeper's error code.
    Refused(i32),
}

/// Reads the reply to a request, without its length prefix.
pub(crate) fn decode_znode(operation: Operation, reply: &[u8]) -> Result<Znode, Malformed> {
    const ID_AND_TRANSACTION: usize = 12;
    let mut rest = reply.get(ID_AND_TRANSACTION..).unwrap_or_default();
    let znode = take_i32(&mut rest).and_then(|code| match (code, operation) {
        (0, Operation::GetData) => Some(Znode::Data(take_bytes(&mut rest)?.to_vec())),
        (0, Operation::GetChildren) => {
            let children = 0..take_i32(&mut rest)?;
            let name = |_| Some(String::from_utf8_lossy(take_bytes(&mut rest)?).into_owned());
            Some(Znode::Children(children.map(name).collect::<Option<_>>()?))
        }
        (NO_NODE, _) => Some(Znode::Missing),
        (code, _) => Some(Znode::Refused(code)),
    });
    znode.ok_or("a reply that ends too soon")
}

/// What HBase keeps in a znode, without the optional note of who wrote it.
pub(crate) fn content(data: &[u8]) -> Option<&[u8]> {
    let mut rest = data;
    if let Some(noted) = data.strip_prefix(&[0xFF]) {
        rest = noted;
        take_bytes(&mut rest)?;
    }
    Some(rest)
}

fn take_i32(rest: &mut &[u8]) -> Option<i32> {
    let bytes = rest.split_off(..4)?;
    Some(i32::from_be_bytes(bytes.try_into().ok()?))
}

fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_i32(rest)?.max(0) as usize;
    rest.split_off(..length)
}
