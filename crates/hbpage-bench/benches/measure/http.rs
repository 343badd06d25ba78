//! `hbpage serve`, and a client for it.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::bench::Bench;
use crate::binary::Binary;
use crate::peer::Process;

pub fn start_server(bench: &Bench, binary: &Binary) -> Result<(Process, SocketAddr)> {
    let log = bench.scratch("serve.log");
    let mut command = binary.command("serve");
    let server = Process::spawn(
        command
            .args(["--listen", "127.0.0.1:0"])
            .stderr(File::create(&log)?),
    )?;
    for _ in 0..1000 {
        thread::sleep(Duration::from_millis(20));
        if let Some((_, rest)) = fs::read_to_string(&log)?.split_once("Listening on http://") {
            return Ok((server, rest.lines().next().unwrap_or_default().parse()?));
        }
    }
    bail!("the server did not start: {}", fs::read_to_string(&log)?)
}

/// The least that speaks HTTP/1.1 to this one server, since the clients share its cores.
pub struct Http {
    stream: BufReader<TcpStream>,
    line: String,
    body: Vec<u8>,
}

impl Http {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = BufReader::new(TcpStream::connect(address).await?);
        Ok(Self {
            stream,
            line: String::new(),
            body: Vec::new(),
        })
    }

    pub async fn get(&mut self, target: &str) -> Result<&[u8]> {
        let request = format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n");
        self.stream.write_all(request.as_bytes()).await?;
        let status = self.next_line().await?;
        ensure!(status == "HTTP/1.1 200 OK", "{target} gave {status:?}");
        let mut length = None;
        while let Some((name, value)) = self.next_line().await?.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.parse()?);
            }
        }
        self.body.clear();
        match length {
            Some(length) => self.read_body(length).await?,
            None => self.read_chunks().await?,
        }
        Ok(&self.body)
    }

    async fn read_chunks(&mut self) -> Result<()> {
        while let length @ 1.. = usize::from_str_radix(self.next_line().await?, 16)? {
            self.read_body(length).await?;
            self.next_line().await?;
        }
        while !self.next_line().await?.is_empty() {}
        Ok(())
    }

    async fn read_body(&mut self, length: usize) -> Result<()> {
        let start = self.body.len();
        self.body.resize(start + length, 0);
        self.stream.read_exact(&mut self.body[start..]).await?;
        Ok(())
    }

    async fn next_line(&mut self) -> Result<&str> {
        self.line.clear();
        self.stream.read_line(&mut self.line).await?;
        Ok(self.line.trim_end())
    }
}
