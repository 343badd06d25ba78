//! `hbpage serve`, through real sockets.

mod access;
mod api;
mod browser;
mod checkers;
mod deploying;
mod exports;
mod facts;
mod forms;
mod indexes;
mod load;
mod memory;
mod misfits;
mod operating;
mod parts;
mod sets;
mod snapshots;
mod stalls;
mod summary;
mod versions;

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};

use crate::support::{Scratch, wait_until};

const ITEMS: &str = r#"
key = "{user}|{day}|{id}"
time = "day"
timezone = "Asia/Shanghai"
[fields]
user  = { type = "text" }
day   = { type = "date", format = "%Y%m%d" }
id    = { type = "int", width = 5 }
owner = { type = "text", column = "d:owner" }
"#;

/// Loads `items.toml` with this many rows for each of ann and bob, 10 a day from 1 January 2024.
/// Ann's ids count from 0, and Bob's from 50,000. Gives the table's path in the API.
fn items(dir: &Scratch, rows: usize) -> String {
    let table = dir.table("items");
    dir.write("items.toml", format!("table = \"{table}\"{ITEMS}"));
    let mut records = String::from("user,day,id,owner\n");
    for (user, first_id) in [("ann", 0), ("bob", 50_000)] {
        for row in 0..rows {
            let day = jiff::civil::date(2024, 1, 1) + jiff::Span::new().days(row as i64 / 10);
            records += &format!("{user},{day},{},{user}\n", first_id + row);
        }
    }
    dir.load("items", records);
    format!("/v1/tables/{table}")
}

fn ids(page: &Value) -> Vec<u64> {
    let rows = page["rows"].as_array().expect("a page");
    rows.iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

/// A running server, which is killed when this is dropped.
pub struct Served {
    process: Child,
    log: PathBuf,
    pub address: String,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Served {
    /// `line` is shell that ends in the command's arguments.
    pub fn start(dir: &Scratch, line: &str) -> Self {
        let log = dir.path("server.log");
        let mut command =
            dir.shell(&format!("{line} --listen 127.0.0.1:0").replace("hbpage ", "exec hbpage "));
        let process = command
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut served = Self {
            process,
            log,
            address: String::new(),
        };
        wait_until("the server listens", || {
            let log = served.log();
            assert!(served.process.try_wait().unwrap().is_none(), "{log}");
            let address = log
                .split_once("Listening on http://")
                .and_then(|(_, rest)| rest.split_once('\n'));
            served.address = address.map_or("", |(address, _)| address).into();
            address.is_some()
        });
        served
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log says {text}"), || {
            self.log().contains(text)
        });
    }

    /// The response, with its body still to be read.
    fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response<ureq::Body> {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let agent = config.build().new_agent();
        match body {
            "" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        }
        .unwrap()
    }

    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let (head, mut body) = self.open(method, path, headers, body).into_parts();
        let text = String::from_utf8_lossy(&body.read_to_vec().unwrap()).into();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            text,
        }
    }

    fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &[], "")
    }

    /// Sends a request and reads nothing. Dropping the socket hangs up.
    fn begin(&self, path: &str, version: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        write!(socket, "GET {path} {version}\r\nHost: localhost\r\n\r\n").unwrap();
        socket
    }

    fn metric(&self, name: &str) -> u64 {
        let text = self.get("/metrics").text;
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.map_or(0, |value| value.parse().unwrap())
    }

    #[track_caller]
    fn wait_until_running(&self, work: &str, count: u64) {
        let name = format!("hbpage_running{{work=\"{work}\"}}");
        wait_until(&format!("{name} is {count}"), || {
            self.metric(&name) == count
        });
    }

    fn terminate(&self) {
        self.signal("-TERM");
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("kill")
                .arg(name)
                .arg(self.process.id().to_string())
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Answer {
    fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(
            (self.status, self.header("content-type")),
            (200, "application/json"),
            "{}",
            self.text
        );
        serde_json::from_str(&self.text).unwrap()
    }

    /// Checks that this is the problem named, and gives its object.
    #[track_caller]
    fn problem(&self, status: u16, code: &str) -> Value {
        assert_eq!(
            (self.status, self.header("content-type")),
            (status, "application/problem+json"),
            "{}",
            self.text
        );
        let problem: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!(
            (&problem["status"], &problem["code"]),
            (&status.into(), &code.into()),
            "{problem}"
        );
        problem
    }

    fn link(&self, relation: &str) -> Option<&str> {
        let ending = format!(">; rel=\"{relation}\"");
        let mut links = self.header("link").split(", ");
        links.find_map(|link| link.strip_prefix('<')?.strip_suffix(&ending))
    }
}
