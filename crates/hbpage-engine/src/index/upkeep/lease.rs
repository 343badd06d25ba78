//! The right to change one index, taken and renewed by check-and-put on its state row.
//!
//! A holder may be paused for any time and then wake. Its changes of the state then fail their
//! check. Its other writes carry its stamp as their timestamp, so they lose to the next holder's,
//! who writes every row of the journalled batch again.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use hbpage_model::raw::{Cell, Column, RowWrite};
use hbpage_model::{Error, ErrorKind, Result};
use hbpage_store::write::Fence;
use prost::Message;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::index::format::{FAMILY, FORMAT, QUALIFIER, State, state_key};
use crate::index::table::IndexTable;

const NOBODY: [u8; 8] = [0; 8];
/// A new lease starts this far above the last stamp, and so above any that its holder had in use.
const STAMPS_BETWEEN_LEASES: i64 = 1 << 10;
const RENEWALS_A_LEASE: u32 = 5;
const POLL: Duration = Duration::from_millis(200);
/// A lease that cannot be given back within this time runs out by itself.
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

/// From a generator of its own, since a caller may have seeded the thread's. A fork copies that
/// generator, so the process and the time go in too.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now())) | 1
}

/// The store's time. Without it there can be no lease, and no token.
pub(crate) async fn now(table: &IndexTable) -> Result<i64> {
    table.backend.now().await.ok_or_else(|| {
        let why = "the master did not give the servers' clocks, which indexes need; check that it is running";
        Error::new(ErrorKind::Unavailable, why)
    })
}

/// The stamps of an index's cells count from zero, so any TTL expires them at once.
fn forgetful(table: &IndexTable) -> Error {
    let why = format!(
        "the table {0} does not keep what is written to it; if it has a TTL, run alter '{0}', NAME => 'hbp', TTL => 'FOREVER' in the HBase shell, and then `hbpage index drop` and `hbpage index build`. Entries expire with their rows anyway",
        table.name
    );
    Error::request(why)
}

pub(crate) struct Lease {
    table: IndexTable,
    name: String,
    holder: [u8; 8],
    length: Duration,
    /// The state row's value as last read or written.
    stored: Mutex<Vec<u8>>,
    /// Where a lease that is dropped unreleased gives itself back.
    releases: Option<TaskTracker>,
}

impl Lease {
    /// `None` if another process still holds it after `patience`.
    pub async fn take(
        table: &IndexTable,
        name: &str,
        length: Duration,
        patience: impl Fn(Duration) -> Duration,
        releases: &TaskTracker,
    ) -> Result<Option<Self>> {
        let mut lease = Self {
            table: table.clone(),
            name: name.to_owned(),
            holder: random().to_be_bytes(),
            length,
            stored: Mutex::default(),
            releases: Some(releases.clone()),
        };
        let (started, mut longest_wait) = (Instant::now(), None);
        loop {
            let stored = table.value(&state_key(name)).await?;
            let (holder, mut state) = State::read(&stored).unwrap_or_default();
            if state.format > FORMAT {
                let why = format!("a later release of hbpage built the index {name}; upgrade");
                return Err(Error::new(ErrorKind::Store, why));
            } else if holder == lease.holder {
                *lease.stored.get_mut() = stored;
                return Ok(Some(lease));
            }
            let left = state.expires.saturating_sub(now(table).await?);
            if holder == NOBODY || left < 0 {
                state.stamp += STAMPS_BETWEEN_LEASES;
                if let Some(stored) = lease.swap(&stored, lease.holder, state).await? {
                    *lease.stored.get_mut() = stored;
                    return Ok(Some(lease));
                }
                continue;
            }
            let left = Duration::from_millis(left.unsigned_abs());
            if started.elapsed() >= *longest_wait.get_or_insert_with(|| patience(left)) {
                lease.releases = None;
                return Ok(None);
            }
            sleep(POLL).await;
        }
    }

    /// The new value, if it is known to have been written.
    async fn swap(&self, old: &[u8], holder: [u8; 8], mut state: State) -> Result<Option<Vec<u8>>> {
        let length = i64::try_from(self.length.as_millis()).unwrap_or(i64::MAX);
        state.expires = now(&self.table).await?.saturating_add(length);
        (state.format, state.stamp) = (FORMAT, state.stamp + 1);
        let value = [&holder[..], &state.encode_to_vec()].concat();
        let cell = Cell {
            family: FAMILY,
            qualifier: QUALIFIER,
            timestamp: state.stamp,
            value: &value,
        };
        let (table, key) = (&self.table, state_key(&self.name));
        let writes = table.backend.writes()?;
        let is_written = writes.swap(&table.name, &key, old, cell).await?;
        Ok(is_written.then_some(value))
    }

    pub async fn state(&self) -> State {
        State::read(&self.stored.lock().await).unwrap_or_default().1
    }

    /// Changes the state, renews the lease and raises the stamp. `change` must give the same result
    /// if it is applied twice, as it is when a reply was lost.
    pub async fn update(&self, change: impl Fn(&mut State)) -> Result<State> {
        self.hand_to(self.holder, change).await
    }

    async fn hand_to(&self, next: [u8; 8], change: impl Fn(&mut State)) -> Result<State> {
        let mut stored = self.stored.lock().await;
        loop {
            let (holder, mut state) = State::read(&stored).unwrap_or_default();
            if stored.is_empty() {
                return Err(forgetful(&self.table));
            } else if holder != self.holder {
                let name = &self.name;
                let why = format!(
                    "another process has taken over the index {name}, since this one was silent for longer than its lease; run it again"
                );
                return Err(Error::new(ErrorKind::Unavailable, why));
            }
            change(&mut state);
            if let Some(written) = self.swap(&stored, next, state).await? {
                *stored = written;
                return Ok(State::read(&stored).unwrap_or_default().1);
            }
            *stored = self.table.value(&state_key(&self.name)).await?;
        }
    }

    /// Writes rows, or with `None` deletes them. Their keys must differ from each other, and from
    /// those of any other write since the last [`Self::update`].
    pub async fn write(&self, rows: Vec<(Vec<u8>, Option<Vec<u8>>)>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let fence = Fence {
            stamp: self.state().await.stamp,
            lease_key: state_key(&self.name),
            holder: self.holder,
        };
        let rows = rows.into_iter().map(|(key, value)| row_write(key, value));
        let (writes, table) = (self.table.backend.writes()?, &self.table.name);
        writes.write_fenced(table, rows.collect(), fence).await
    }

    /// Runs `work`, and renews the lease meanwhile.
    pub async fn keep_during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let renewals = async {
            loop {
                sleep(self.length / RENEWALS_A_LEASE).await;
                self.update(|_| {}).await?;
            }
        };
        let (work, renewals) = (std::pin::pin!(work), std::pin::pin!(renewals));
        futures_util::future::select(work, renewals)
            .await
            .factor_first()
            .0
    }

    pub async fn release(mut self) {
        self.releases = None;
        let release = async {
            // A write that was given up may have changed the row.
            *self.stored.lock().await = self.table.value(&state_key(&self.name)).await?;
            self.hand_to(NOBODY, |_| {}).await
        };
        let _ = timeout(RELEASE_PATIENCE, release).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let runtime = tokio::runtime::Handle::try_current().ok();
        if let Some((releases, runtime)) = self.releases.take().zip(runtime) {
            let lease = Self {
                table: self.table.clone(),
                name: self.name.clone(),
                stored: Mutex::default(),
                releases: None,
                ..*self
            };
            releases.spawn_on(lease.release(), &runtime);
        }
    }
}

pub(crate) fn row_write(key: Vec<u8>, value: Option<Vec<u8>>) -> RowWrite {
    let column = Column {
        family: FAMILY.into(),
        qualifier: QUALIFIER.into(),
    };
    let cells = vec![(column, value)];
    RowWrite {
        key,
        cells,
        timestamp: None,
        spares_older: false,
    }
}
