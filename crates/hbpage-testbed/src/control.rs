//! The client side of `testbed/java/server/Call.java`.

use std::fmt::Debug;
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::str::FromStr;

/// Calls the Java process that wrote `port_file`. A Java exception becomes the error's text.
pub(crate) fn call(port_file: &Path, arguments: &[Vec<u8>]) -> io::Result<Vec<Vec<u8>>> {
    let contents = std::fs::read_to_string(port_file)?;
    let (port, secret) = contents.split_once(' ').expect("a port and a secret");

    let mut request = length(arguments.len() + 1).to_vec();
    for argument in [secret.as_bytes()]
        .into_iter()
        .chain(arguments.iter().map(Vec::as_slice))
    {
        request.extend(length(argument.len()));
        request.extend(argument);
    }
    let mut socket = TcpStream::connect(format!("127.0.0.1:{port}"))?;
    socket.write_all(&request)?;

    let mut socket = BufReader::new(socket);
    let count = read_length(&mut socket)?;
    let failure = read_frame(&mut socket)?;
    if !failure.is_empty() {
        return Err(io::Error::other(text(&failure)));
    }
    (1..count).map(|_| read_frame(&mut socket)).collect()
}

pub(crate) fn length(length: usize) -> [u8; 4] {
    i32::try_from(length)
        .expect("a length that Java can hold")
        .to_be_bytes()
}

fn read_length(reader: &mut impl Read) -> io::Result<usize> {
    let mut length = [0; 4];
    reader.read_exact(&mut length)?;
    Ok(u32::from_be_bytes(length) as usize)
}

/// Reads bytes that follow their length, as HBase's frames do too.
pub(crate) fn read_frame(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; read_length(reader)?];
    reader.read_exact(&mut frame)?;
    Ok(frame)
}

pub(crate) fn text(reply: &[u8]) -> String {
    String::from_utf8_lossy(reply).into_owned()
}

pub(crate) fn parse<T: FromStr<Err: Debug>>(reply: &[u8]) -> T {
    text(reply).parse().expect("a reply of the expected type")
}
