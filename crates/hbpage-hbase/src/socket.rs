//! Opens a socket to an advertised address, and reads frames from it.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::{TcpStream, lookup_host};

use crate::Config;
use crate::address::Address;
use crate::fault::{Attempt, Fault};
use crate::protocol::Protocol;

/// An address as messages name it, with where it was rewritten to.
pub(crate) fn describe(config: &Config, address: &Address) -> String {
    match config.rewrite(address) {
        dialled if dialled == *address => address.to_string(),
        dialled => format!("{address} (at {dialled})"),
    }
}

/// A name that does not resolve is given up soon, unless it has been `reached_before`.
pub(crate) async fn dial(
    config: &Config,
    address: &Address,
    reached_before: bool,
) -> Attempt<TcpStream> {
    let Address { host, port } = config.rewrite(address);
    let candidates: Vec<_> = match lookup_host((&*host, port)).await {
        Ok(candidates) => candidates.collect(),
        Err(cause) => {
            let fault = Fault::unavailable(format!(
                "the host name {host} does not resolve ({cause}); add it to DNS or the hosts \
                 file, or map it with --resolve {}=ADDRESS",
                address.host
            ));
            return Err(if reached_before {
                fault
            } else {
                fault.doubted()
            });
        }
    };
    let connected = TcpStream::connect(&candidates[..]).await;
    let connected = connected.and_then(|socket| socket.set_nodelay(true).map(|()| socket));
    connected.map_err(|cause| unreachable(config, address, cause))
}

pub(crate) fn unreachable(config: &Config, address: &Address, cause: io::Error) -> Fault {
    Fault::unavailable(format!(
        "no connection to {}: {cause}; check that the server is running and that its port is \
         reachable from here",
        describe(config, address)
    ))
}

/// Reads an i32 length and that many bytes, straight into the buffer that is returned.
pub(crate) async fn read_frame(
    reader: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<Vec<u8>> {
    let length = check_length(reader.read_u32().await?, limit)?;
    read_more(reader, &[], length).await
}

/// Reads a server's reply. Gives all of it but its length.
pub(crate) async fn read_reply(
    reader: &mut (impl AsyncRead + Unpin),
    protocol: Protocol,
) -> io::Result<Vec<u8>> {
    let framing = protocol.framing();
    let lead = read_more(reader, &[], framing.lead).await?;
    let stated = reader.read_u32().await?;
    check_length(stated, protocol.abilities().max_reply)?;
    let length = stated.saturating_sub(framing.counted) as usize;
    read_more(reader, &lead, length).await
}

/// Gives `start`, followed by the next `length` bytes.
async fn read_more(
    reader: &mut (impl AsyncRead + Unpin),
    start: &[u8],
    length: usize,
) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(start.len() + length);
    frame.extend_from_slice(start);
    let mut body = reader.take(length as u64);
    while body.limit() > 0 {
        if body.read_buf(&mut frame).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(frame)
}

/// A length above `limit` is [`io::ErrorKind::FileTooLarge`].
pub(crate) fn check_length(length: u32, limit: usize) -> io::Result<usize> {
    if length as usize > limit {
        let message = format!("{length} bytes, above the limit of {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(length as usize)
}
