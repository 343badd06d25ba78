//! Surveys rows just before a page map counts them. See [`hbpage_store::expiry`].
//!
//! The survey must come first: a cell that the count sees may have expired a moment later.

use std::sync::Mutex;

use hbpage_model::raw::{KeyRange, RangeSet};
use hbpage_model::{Result, lock};
use hbpage_store::backend::{Backend, Read, Selection};
use hbpage_store::expiry::Expiry;

/// An expiry that falls due has this many rows counted again.
const ROWS_AN_EXPIRY: usize = 128;

/// One request's survey.
#[derive(Default)]
pub(crate) struct Survey {
    found: Mutex<Found>,
    /// Where several reads can lie within one stored row, only the first need survey it.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(crate) struct Found {
    /// In the keys that the selection's reads have.
    pub surveyed: RangeSet,
    pub expiries: Expiries,
}

impl Survey {
    /// Surveys where the read begins. Gives the part of its window that it may now read.
    pub async fn cover(
        &self,
        backend: &dyn Backend,
        selection: &Selection,
        read: &Read,
    ) -> Result<KeyRange> {
        let mut window = read.window.clone();
        if read.reverse {
            // A survey goes forward, so it must know where to start.
            let rest = backend.read(selection, read.clone()).await?.rest;
            window = (rest.and_then(|rest| window.beyond(&rest, false))).unwrap_or(window);
        }
        let _turn = match selection.cuts_rows() {
            true => Some(self.turn.lock().await),
            false => None,
        };
        loop {
            let unsurveyed = RangeSet::from(window.clone()).minus(&self.found().surveyed);
            let Some(next) = unsurveyed.ranges().first() else {
                return Ok(window);
            };
            if !read.reverse && next.start > window.start {
                return Ok(KeyRange::new(window.start, Some(next.start.clone())));
            }
            let step = Read {
                window: selection.whole_rows(next),
                ..read.clone()
            };
            let found = backend
                .change_log()
                .survey(selection, &step, ROWS_AN_EXPIRY)
                .await?;
            let end = found.rest.map_or(step.window.end, |rest| Some(rest.start));
            let mut all = self.found();
            all.surveyed = all
                .surveyed
                .union(&KeyRange::new(step.window.start, end).into());
            all.expiries.extend(found.expiries);
        }
    }

    pub fn found(&self) -> std::sync::MutexGuard<'_, Found> {
        lock(&self.found)
    }
}

/// The expiries of a page map's rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expiries(pub Vec<Expiry>);

impl Expiries {
    const MOST: usize = 65_536;

    /// Neighbours are joined once there are too many.
    pub fn extend(&mut self, more: impl IntoIterator<Item = Expiry>) {
        self.0.extend(more);
        if self.0.len() > Self::MOST {
            (self.0).sort_by(|a, b| (&a.clock, &a.keys.start).cmp(&(&b.clock, &b.keys.start)));
            let mut is_second = true;
            self.0.dedup_by(|next, kept| {
                let joins = is_second && next.clock == kept.clock;
                is_second = !joins;
                if joins {
                    kept.absorb(next.clone());
                }
                joins
            });
        }
    }
}
