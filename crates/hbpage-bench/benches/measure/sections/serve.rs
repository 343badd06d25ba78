//! Many clients walking pages at once, through the HTTP API and through the library.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hbpage::{At, Table};
use memchr::memmem;
use tokio::task::JoinSet;

use super::settings::FLAT;
use crate::bench::Bench;
use crate::data::{self, Event, PAGE, USERS, user_name};
use crate::http::{Http, start_server};
use crate::library::history_of;
use crate::race::check;
use crate::report::{Line, Unit, proc_bytes};

const CLIENTS: u64 = 64;
const PAGES: u64 = USERS.rows / PAGE;

pub fn serve(bench: &Bench) -> Result<Vec<Line>> {
    let (server, address) = start_server(bench, &bench.binary(USERS)?)?;
    let memory = || proc_bytes(&format!("/proc/{}/status", server.0.id()), "VmRSS");
    let table = bench.library(USERS)?.table;
    let of_rows = checksums(|events| data::digest(events.into_iter()));
    let of_json =
        checksums(|events| crc32fast::hash(data::json_rows(events.into_iter()).as_bytes()).into());
    let library = |seconds| {
        bench
            .runtime
            .block_on(crowd(seconds, &of_rows, async || Ok(table.clone())))
    };
    let http = |seconds| {
        bench
            .runtime
            .block_on(crowd(seconds, &of_json, || Http::connect(address)))
    };

    // HBase takes some seconds to compile its code for this load, and speeds up meanwhile.
    library(10)?;
    http(2)?;
    let (minute, flank) = bench.choose((60, 8), (6, 3));
    let memory_before = memory()?;
    let (before, served, after) = (library(flank)?, http(minute)?, library(flank)?);
    let (http_rate, library_rate) = (
        served as f64 / minute as f64,
        (before + after) as f64 / (2 * flank) as f64,
    );
    Ok(vec![
        Line::rate(
            "Pages",
            http_rate,
            "the library, with 64 tasks",
            library_rate,
        )
        .must(0.8)
        .aim(0.9),
        Line::alone(
            &format!("Pages in {minute} s, with no error and none wrong"),
            Unit::Count,
            served as f64,
        ),
        Line::cost(
            "Memory at the end",
            Unit::Bytes,
            memory()?,
            "at the start",
            memory_before,
        )
        .must(FLAT),
    ])
}

/// The checksum of every user's every page, worked out beforehand to keep the clients light.
fn checksums(of_page: impl Fn(Vec<Event>) -> u64) -> Arc<[u64]> {
    let page = |index| {
        USERS
            .events(index / PAGES, index % PAGES * PAGE, PAGE, false)
            .collect()
    };
    (0..USERS.users * PAGES).map(page).map(of_page).collect()
}

/// Has all the clients walk whole histories, user after user, and gives the pages that they read.
async fn crowd<C: Client>(
    seconds: u64,
    expected: &Arc<[u64]>,
    connect: impl AsyncFn() -> Result<C>,
) -> Result<u64> {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let mut clients = JoinSet::new();
    for number in 0..CLIENTS {
        let (mut client, expected) = (connect().await?, expected.clone());
        clients.spawn(async move {
            let (mut pages, mut cursor) = (0, None);
            while Instant::now() < deadline {
                let index =
                    (number * USERS.users / CLIENTS * PAGES + pages) % expected.len() as u64;
                let (checksum, next) = client.page(index / PAGES, cursor).await?;
                check("a page under load", checksum, expected[index as usize])?;
                (pages, cursor) = (pages + 1, next);
                ensure!(
                    cursor.is_none() == (pages % PAGES == 0),
                    "a history ended at the wrong page"
                );
            }
            Ok(pages)
        });
    }
    clients.join_all().await.into_iter().sum()
}

/// A page's checksum, and its next cursor.
type Fetched = Result<(u64, Option<String>)>;

trait Client: Send + 'static {
    fn page(&mut self, user: u64, cursor: Option<String>) -> impl Future<Output = Fetched> + Send;
}

impl Client for Table {
    async fn page(&mut self, user: u64, cursor: Option<String>) -> Fetched {
        let page = Table::page(
            self,
            &history_of(user),
            cursor.map_or(At::First, At::Cursor),
        )
        .await?;
        Ok((data::digest_rows(&page.rows), page.next))
    }
}

impl Client for Http {
    async fn page(&mut self, user: u64, cursor: Option<String>) -> Fetched {
        const BETWEEN: &[u8] = br#"],"next":"#;
        let cursor = cursor
            .map(|cursor| format!("&cursor={cursor}"))
            .unwrap_or_default();
        let target = format!(
            "/v1/tables/{}/page?eq=user%3D{}{cursor}",
            USERS.table,
            user_name(user)
        );
        let body = self.get(&target).await?;
        let body = body
            .strip_prefix(br#"{"rows":["#)
            .context("a page without rows")?;
        let end = memmem::rfind(body, BETWEEN).context("a page without a next cursor")?;
        let mut rest =
            serde_json::Deserializer::from_slice(&body[end + BETWEEN.len()..]).into_iter();
        Ok((
            crc32fast::hash(&body[..end]).into(),
            rest.next().context("a page cut short")??,
        ))
    }
}
