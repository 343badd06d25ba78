//! The region servers' clock, which stamps the cells and expires them. This machine's clock may be
//! wrong, or be corrected at any moment, so nothing that a page map relies on is taken from it.
//!
//! HBase 0.94 does not tell its time. There this machine's clock gives a map's age, and each
//! region's flush time says from when to look for changes.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hbpage_hbase::{Client, ErrorKind};
use hbpage_model::lock;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// The master's answer lists every region, so ask rarely, and in the background.
const ASK_EVERY: Duration = Duration::from_secs(30);
/// How often to ask until the master first answers.
const RETRY_EVERY: Duration = Duration::from_secs(10);
/// How long to wait for its first answer. Rows can be counted even while the master is down.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
/// How late a server's report to the master may be.
const LATE_REPORT_MS: i64 = 1000;

#[derive(Default)]
pub(super) struct ServerClock {
    reading: watch::Sender<Option<Reading>>,
    /// The last question to the master, and when it was sent.
    asking: Mutex<Option<(Instant, AbortOnDropHandle<()>)>>,
}

/// The servers' time at `taken_at`, in milliseconds since 1970. It runs on from there.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    earliest: i64,
    guess: i64,
    latest: i64,
    taken_at: Instant,
}

impl Reading {
    /// The servers' reports are coarse, so `guess` is kept if it lies within them.
    fn new(reported: RangeInclusive<i64>, guess: i64) -> Self {
        let earliest = *reported.start();
        let latest = reported.end().saturating_add(LATE_REPORT_MS).max(earliest);
        Self {
            earliest,
            guess: guess.clamp(earliest, latest),
            latest,
            taken_at: Instant::now(),
        }
    }

    fn since_then(&self, time: i64) -> i64 {
        time.saturating_add(self.taken_at.elapsed().as_millis() as i64)
    }

    /// A time that every server's clock has passed.
    pub fn passed(&self) -> i64 {
        self.since_then(self.earliest)
    }

    /// The best guess of their time.
    pub fn now(&self) -> i64 {
        self.since_then(self.guess)
    }

    /// A time that no server's clock has passed.
    pub fn latest(&self) -> i64 {
        self.since_then(self.latest)
    }
}

impl ServerClock {
    /// `None` if the master has never answered.
    pub async fn read(&self, client: &Client) -> Option<Reading> {
        let known = *self.reading.borrow();
        let asked_at = self.ask_if_due(client, known);
        if known.is_some() {
            return known;
        }
        let mut readings = self.reading.subscribe();
        let first = readings.wait_for(Option::is_some);
        let first = tokio::time::timeout_at((asked_at + FIRST_PATIENCE).into(), first).await;
        *first.ok()?.ok()?
    }

    fn ask_if_due(&self, client: &Client, known: Option<Reading>) -> Instant {
        let mut asking = lock(&self.asking);
        let pause = known.map_or(RETRY_EVERY, |_| ASK_EVERY);
        asking.take_if(|(asked_at, _)| asked_at.elapsed() >= pause);
        let ask = || {
            let (client, reading) = (client.clone(), self.reading.clone());
            let task = tokio::spawn(async move {
                let answer = client.server_time().await;
                let local = jiff::Timestamp::now().as_millisecond();
                let guess = known.map_or(local, |known| known.now());
                reading.send_replace(match answer {
                    Ok(reported) => Some(Reading::new(reported, guess)),
                    Err(error) if error.kind() == ErrorKind::Unsupported => {
                        Some(Reading::new(0..=i64::MAX, local))
                    }
                    Err(_) => known,
                });
            });
            (Instant::now(), AbortOnDropHandle::new(task))
        };
        asking.get_or_insert_with(ask).0
    }
}
