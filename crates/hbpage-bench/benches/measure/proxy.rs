//! A network that is a millisecond long: a proxy that delays requests and counts reply bytes.
//!
//! The servers listen on 127.0.0.1 and advertise `localhost`. The proxy takes the same ports on
//! [`HOST`], so any client that is told to resolve `localhost` to it goes through.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::race::Sample;

pub const HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const DELAY: Duration = Duration::from_millis(1);

/// Its threads last as long as the process.
pub struct Proxy {
    received: Arc<AtomicU64>,
}

impl Proxy {
    pub fn start(ports: &[u16]) -> Result<Self> {
        let received = Arc::<AtomicU64>::default();
        for &port in ports {
            let listener = TcpListener::bind((HOST, port))?;
            let received = received.clone();
            thread::spawn(move || {
                for client in listener.incoming() {
                    if let Err(error) = client.and_then(|client| relay(client, port, &received)) {
                        eprintln!("the proxy lost a connection to port {port}: {error}");
                    }
                }
            });
        }
        Ok(Self { received })
    }

    /// Runs work that is repeated `count` times, and adds the bytes that each repetition received.
    pub fn meter(&self, count: u64, work: impl FnOnce() -> Result<Sample>) -> Result<Sample> {
        let before = self.received.load(Ordering::SeqCst);
        let sample = work()?;
        let bytes = self.received.load(Ordering::SeqCst) - before;
        ensure!(bytes > 0, "a contender went round the proxy");
        Ok(Sample {
            received_bytes: bytes as f64 / count as f64,
            ..sample
        })
    }
}

fn relay(client: TcpStream, port: u16, received: &Arc<AtomicU64>) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut to_client, mut to_server) = (client.try_clone()?, server.try_clone()?);

    // Requests wait in a queue, so that the delays of those sent together overlap.
    let (queue, requests) = mpsc::channel();
    thread::spawn(move || {
        each_chunk(client, |chunk| {
            queue
                .send((Instant::now() + DELAY, chunk.to_vec()))
                .map_err(io::Error::other)
        })
    });
    thread::spawn(move || {
        for (due, chunk) in requests {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to_server.write_all(&chunk)?;
        }
        to_server.shutdown(Shutdown::Both)
    });
    let received = received.clone();
    thread::spawn(move || {
        each_chunk(server, |chunk| {
            received.fetch_add(chunk.len() as u64, Ordering::SeqCst);
            to_client.write_all(chunk)
        })?;
        to_client.shutdown(Shutdown::Both)
    });
    Ok(())
}

fn each_chunk(
    mut from: TcpStream,
    mut pass: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 18];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => pass(&buffer[..length])?,
        }
    }
}
