//! Memory that the requests of a server share.
//!
//! A request's size is known only as its rows arrive, and requests that all wait for more would
//! wait for ever. So a quarter of the allowance is open to all. Once that is full, one request at
//! a time leads and may take the rest, and the other large ones wait until it is done.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use hbpage_common::lock;
use tokio::sync::Notify;

use crate::{Error, ErrorKind, Result};

/// A request that holds no more than this never waits, so large ones cannot hold up small ones.
const SMALL: usize = 256 << 10;

/// A number of bytes for the rows, groups and answers of requests that run at the same time.
#[derive(Clone, Debug)]
pub struct Allowance(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    total: usize,
    usage: Mutex<Usage>,
    freed: Notify,
}

#[derive(Debug, Default)]
struct Usage {
    bytes: usize,
    /// Those of them that are finished answers, which are freed without any further room.
    answers: usize,
    /// Whether some request leads; or, of one request, whether it does.
    leads: bool,
}

/// What one request holds of an [`Allowance`], until its last clone is dropped. See
/// [`Progress::within`](crate::Progress::within).
#[derive(Clone, Debug)]
pub struct Share(Arc<Account>);

#[derive(Debug)]
struct Account {
    pool: Arc<Pool>,
    /// Locked after the pool's.
    usage: Mutex<Usage>,
}

/// Bytes that are set aside for a read, until this is dropped.
pub struct Room {
    pool: Arc<Pool>,
    pub bytes: usize,
}

impl Allowance {
    /// One request may take up to three quarters of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Pool {
            total: bytes,
            usage: Mutex::default(),
            freed: Notify::new(),
        }))
    }

    /// For a new request, which holds nothing yet.
    pub fn share(&self) -> Share {
        Share(Arc::new(Account {
            pool: self.0.clone(),
            usage: Mutex::default(),
        }))
    }
}

impl Share {
    /// Holds just `bytes` from now on, for an answer that is ready to send. If that is more than
    /// before, it may have to wait `until` then.
    pub async fn settle(&self, bytes: usize, until: Option<Instant>) -> Result<()> {
        let more = bytes.saturating_sub(self.held());
        let _room = match bytes > SMALL && more > 0 {
            true => Some(self.room(more, more, until).await?),
            false => None,
        };
        self.0.settle(bytes);
        Ok(())
    }

    /// Counts bytes that the request already has. It is its next read that waits.
    #[doc(hidden)]
    pub fn keep(&self, bytes: usize) {
        let mut all = lock(&self.0.pool.usage);
        all.bytes += bytes;
        lock(&self.0.usage).bytes += bytes;
    }

    /// Room for a read that may bring `wanted` bytes. It is less if that spares a wait.
    #[doc(hidden)]
    pub async fn room_to_read(&self, wanted: usize, until: Option<Instant>) -> Result<Room> {
        let wanted = wanted.min(self.0.pool.total / 32);
        self.room(wanted, wanted.min(SMALL), until).await
    }

    #[doc(hidden)]
    pub fn held(&self) -> usize {
        lock(&self.0.usage).bytes
    }

    async fn room(&self, wanted: usize, least: usize, until: Option<Instant>) -> Result<Room> {
        let pool = &self.0.pool;
        loop {
            let freed = pool.freed.notified();
            if let Some(bytes) = self.take(wanted, least)? {
                let pool = pool.clone();
                return Ok(Room { pool, bytes });
            }
            match until {
                Some(until) => (tokio::time::timeout_at(until.into(), freed).await)
                    .map_err(|_| Error::new(ErrorKind::Busy, "other large requests hold all the memory that is allowed; try again soon, or ask for less"))?,
                None => freed.await,
            }
        }
    }

    /// `None` if the request must wait.
    fn take(&self, wanted: usize, least: usize) -> Result<Option<usize>> {
        let (total, mut all) = (self.0.pool.total, lock(&self.0.pool.usage));
        let (open, mut own) = (total / 4, lock(&self.0.usage));
        let bytes = if all.bytes + wanted <= open {
            wanted
        } else if own.bytes <= SMALL && least <= SMALL {
            least
        } else if own.bytes + wanted > total - open {
            return Err(Error::request(format!(
                "this request needs more than the {} MiB of memory that one may have; ask for fewer rows, fields or groups, or export the rows",
                (total - open) >> 20
            )));
        } else {
            own.leads |= !std::mem::replace(&mut all.leads, true);
            // It waits only for answers to be sent, never for requests that wait for it.
            if !own.leads || own.bytes + wanted + all.answers > total {
                return Ok(None);
            }
            wanted
        };
        all.bytes += bytes;
        Ok(Some(bytes))
    }
}

impl Account {
    fn settle(&self, bytes: usize) {
        let mut all = lock(&self.pool.usage);
        let (answers, leads) = (bytes, false);
        let before = std::mem::replace(
            &mut *lock(&self.usage),
            Usage {
                bytes,
                answers,
                leads,
            },
        );
        all.answers = all.answers - before.answers + answers;
        all.bytes = all.bytes - before.bytes + bytes;
        all.leads &= !before.leads;
        self.pool.freed.notify_waiters();
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.settle(0);
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        lock(&self.pool.usage).bytes -= self.bytes;
        self.pool.freed.notify_waiters();
    }
}

#[tokio::test]
async fn large_requests_take_turns_and_small_ones_pass() {
    let (allowance, now) = (Allowance::new(64 << 20), Some(Instant::now()));
    let [first, second, small] = [(); 3].map(|()| allowance.share());
    let read = async |share: &Share| {
        let room = share.room_to_read(1 << 20, now).await;
        room.map(|room| room.bytes).map_err(|error| error.kind())
    };
    first.keep(8 << 20);
    second.keep(8 << 20);
    assert_eq!(read(&first).await, Ok(1 << 20));
    assert_eq!(read(&second).await, Err(ErrorKind::Busy));
    assert_eq!(read(&small).await, Ok(SMALL));
    first.keep(40 << 20);
    assert_eq!(read(&first).await, Err(ErrorKind::Request));
    first.settle(20 << 20, now).await.unwrap();
    assert_eq!(read(&second).await, Ok(1 << 20));
}
