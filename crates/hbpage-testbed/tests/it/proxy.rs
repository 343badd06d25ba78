//! Speaks just enough of the protocol to have replies for the proxy to spoil.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hbpage_testbed::{Action, Cluster, Fault, Proxy};

fn send(socket: &mut TcpStream, frame: &[u8]) {
    let length = u32::try_from(frame.len()).unwrap().to_be_bytes();
    socket.write_all(&[&length, frame].concat()).unwrap();
}

fn ping(socket: &mut TcpStream, id: u8) {
    send(
        socket,
        &[
            b"\x15\x08",
            &[id][..],
            b"\x1A\x0FIsMasterRunning\x20\x01\x00",
        ]
        .concat(),
    );
}

/// The call id of the next reply.
fn receive(socket: &mut TcpStream) -> Result<u8, ErrorKind> {
    let mut length = [0; 4];
    socket
        .read_exact(&mut length)
        .expect("the start of a reply");
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    socket
        .read_exact(&mut reply)
        .map_err(|error| error.kind())?;
    Ok(reply[2])
}

#[test]
#[ignore = "needs HBase"]
fn replies_are_dropped_delayed_and_cut() {
    let proxy = Proxy::around(&Cluster::shared());
    let socket = &mut TcpStream::connect(&proxy.routes()[0].1).unwrap();
    socket.write_all(b"HBas\x00\x50").unwrap();
    send(socket, b"\x0A\x06\x0A\x04test\x12\x0DMasterService");

    let other = proxy.arm(Fault::on("Scan", Action::Cut));
    let actions = [Action::Drop, Action::Delay(Duration::from_secs(2))];
    for (id, action) in (1..).zip(actions) {
        let trigger = proxy.arm(Fault::on("IsMasterRunning", action));
        ping(socket, id);
        while trigger.fired() == 0 {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    let cut = proxy.arm(Fault::on("IsMasterRunning", Action::Cut).skip(1));
    ping(socket, 3);
    assert_eq!([receive(socket), receive(socket)], [Ok(3), Ok(2)]);
    ping(socket, 4);
    assert_eq!(receive(socket), Err(ErrorKind::UnexpectedEof));
    assert_eq!(
        (cut.fired(), other.fired(), proxy.calls("IsMasterRunning")),
        (1, 0, 4)
    );
}
