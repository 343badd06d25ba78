//! The open stores and streams, by number. Closing one closes all that was opened from it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use hbpage::{Store, Table, binding};
use hbpage_model::lock;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::answer::Answer;
use crate::caller::with_stack;
use crate::streams::Stream;
use crate::{Failure, Result};

static OPEN: Mutex<BTreeMap<i64, Arc<Object>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicI64 = AtomicI64::new(1);

pub struct Object {
    /// `None` only while it is dropped.
    contents: Option<Contents>,
    is_root: bool,
    pub closed: CancellationToken,
    /// The calls under way on the root and on all that was opened from it.
    pub calls: TaskTracker,
    /// Its threads end when the last object that shares it is gone.
    pub runtime: Arc<Runtime>,
}

pub enum Contents {
    /// With the tables that were asked for, each once.
    Store(Store, Mutex<Vec<Table>>),
    Stream(Mutex<Stream>),
}

/// Keeps the store that `open` gives, with threads of its own.
pub fn open_root(open: impl FnOnce() -> hbpage::Result<Store>) -> Result<i64> {
    let runtime = Arc::new(binding::runtime()?);
    let store = {
        let _context = runtime.enter();
        with_stack(open)?
    };
    keep(Object {
        contents: Some(Contents::Store(store, Mutex::default())),
        is_root: true,
        closed: CancellationToken::new(),
        calls: TaskTracker::new(),
        runtime,
    })
}

fn keep(object: Object) -> Result<i64> {
    let (id, mut open) = (NEXT_ID.fetch_add(1, Relaxed), lock(&OPEN));
    if object.closed.is_cancelled() {
        return Err(Failure::Closed);
    }
    open.insert(id, Arc::new(object));
    Ok(id)
}

pub fn find(id: i64) -> Result<Arc<Object>> {
    lock(&OPEN).get(&id).cloned().ok_or(Failure::Closed)
}

/// Closing twice does nothing.
pub fn close(id: i64) -> Answer {
    if let Ok(object) = find(id) {
        object.closed.cancel();
        let gone = Vec::from_iter(lock(&OPEN).extract_if(.., |_, it| it.closed.is_cancelled()));
        with_stack(|| {
            drop(gone);
            if let (true, Ok(store)) = (object.is_root, object.store()) {
                object.calls.close();
                object.runtime.block_on(object.calls.wait());
                object.runtime.block_on(store.close());
            }
        });
    }
    Answer::new(())
}

impl Object {
    /// Keeps something that was opened from this object, and gives its number.
    pub fn adopt(&self, contents: Contents) -> Result<i64> {
        keep(Self {
            contents: Some(contents),
            is_root: false,
            closed: self.closed.child_token(),
            calls: self.calls.clone(),
            runtime: self.runtime.clone(),
        })
    }

    pub fn store(&self) -> Result<&Store> {
        match &self.contents {
            Some(Contents::Store(store, _)) => Ok(store),
            _ => Err(Failure::Closed),
        }
    }

    pub fn stream(&self) -> Result<&Mutex<Stream>> {
        match &self.contents {
            Some(Contents::Stream(stream)) => Ok(stream),
            _ => Err(Failure::Closed),
        }
    }

    fn tables(&self) -> Result<&Mutex<Vec<Table>>> {
        match &self.contents {
            Some(Contents::Store(_, tables)) => Ok(tables),
            _ => Err(Failure::Closed),
        }
    }

    pub fn table(&self, number: usize) -> Result<Table> {
        (lock(self.tables()?).get(number).cloned()).ok_or(Failure::Closed)
    }

    /// The table's number. A service that asks for a table in each request gets the same one.
    pub fn number_of(&self, layout: &hbpage::Layout) -> Result<usize> {
        let (store, mut tables) = (self.store()?, lock(self.tables()?));
        let is_same = |it: &Table| {
            it.layout().table() == layout.table() && it.layout().text() == layout.text()
        };
        Ok(tables.iter().position(is_same).unwrap_or_else(|| {
            tables.push(store.table(layout.clone()));
            tables.len() - 1
        }))
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // A cancelled scan closes its scanner in a task of its own.
        let _context = self.runtime.enter();
        with_stack(|| drop(self.contents.take()));
    }
}
