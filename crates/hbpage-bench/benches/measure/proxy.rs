//! A network that is a millisecond long: a proxy that delays requests, counts reply bytes, and
//! can be narrowed to a slow link.
//!
//! The servers listen on 127.0.0.1 and advertise `localhost`. The proxy takes the same ports on
//! another address, such as [`HOST`], so any client that resolves `localhost` to it goes through.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::race::Sample;

pub const HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const DELAY: Duration = Duration::from_millis(1);
/// 100 Mbit/s.
const NARROW_BYTES_A_SECOND: f64 = 12.5e6;
const NARROW_PACKET: usize = 16 << 10;

/// Its threads last as long as the process.
pub struct Proxy {
    link: Arc<Link>,
}

/// What the replies of all connections share.
#[derive(Default)]
struct Link {
    received: AtomicU64,
    /// Set once the link is narrow: when all that it has taken will have passed.
    free_at: Mutex<Option<Instant>>,
    /// Set while the requests are being kept.
    overheard: Mutex<Option<Vec<u8>>>,
}

impl Link {
    fn carry(&self, chunk: &[u8], to: &mut TcpStream) -> io::Result<()> {
        self.received
            .fetch_add(chunk.len() as u64, Ordering::SeqCst);
        if self.free_at.lock().unwrap().is_none() {
            return to.write_all(chunk);
        }
        for packet in chunk.chunks(NARROW_PACKET) {
            thread::sleep(self.book(packet).saturating_duration_since(Instant::now()));
            to.write_all(packet)?;
        }
        Ok(())
    }

    /// A thread that woke a little late may catch up, or the link would be slower than stated.
    fn book(&self, packet: &[u8]) -> Instant {
        let takes = Duration::from_secs_f64(packet.len() as f64 / NARROW_BYTES_A_SECOND);
        let mut free_at = self.free_at.lock().unwrap();
        let earliest = Instant::now() - 5 * DELAY;
        let begins = free_at.map_or(earliest, |free_at| free_at.max(earliest));
        *free_at.insert(begins + takes)
    }
}

impl Proxy {
    pub fn start(host: Ipv4Addr, ports: &[u16]) -> Result<Self> {
        let link = Arc::<Link>::default();
        for &port in ports {
            let listener = TcpListener::bind((host, port))?;
            let link = link.clone();
            thread::spawn(move || {
                for client in listener.incoming() {
                    if let Err(error) = client.and_then(|client| relay(client, port, &link)) {
                        eprintln!("the proxy lost a connection to port {port}: {error}");
                    }
                }
            });
        }
        Ok(Self { link })
    }

    /// From now on, all replies together pass at 100 Mbit/s.
    pub fn narrow(&self) {
        *self.link.free_at.lock().unwrap() = Some(Instant::now());
    }

    /// The bytes of the requests that are sent during `work`.
    pub fn overhear(&self, work: impl FnOnce() -> Result<Sample>) -> Result<Vec<u8>> {
        *self.link.overheard.lock().unwrap() = Some(Vec::new());
        work()?;
        Ok(self
            .link
            .overheard
            .lock()
            .unwrap()
            .take()
            .unwrap_or_default())
    }

    /// Runs work that is repeated `count` times, and adds the bytes that each repetition received.
    pub fn meter(&self, count: u64, work: impl FnOnce() -> Result<Sample>) -> Result<Sample> {
        let before = self.link.received.load(Ordering::SeqCst);
        let sample = work()?;
        let bytes = self.link.received.load(Ordering::SeqCst) - before;
        ensure!(bytes > 0, "a contender went round the proxy");
        Ok(Sample {
            received_bytes: bytes as f64 / count as f64,
            ..sample
        })
    }
}

fn relay(client: TcpStream, port: u16, link: &Arc<Link>) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut to_client, mut to_server) = (client.try_clone()?, server.try_clone()?);

    // Requests wait in a queue, so that the delays of those sent together overlap.
    let (queue, requests) = mpsc::channel();
    let listener = link.clone();
    thread::spawn(move || {
        each_chunk(client, |chunk| {
            if let Some(overheard) = &mut *listener.overheard.lock().unwrap() {
                overheard.extend_from_slice(chunk);
            }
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
    let link = link.clone();
    thread::spawn(move || {
        each_chunk(server, |chunk| link.carry(chunk, &mut to_client))?;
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
