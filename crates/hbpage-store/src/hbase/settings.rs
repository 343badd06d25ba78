//! Detects the cluster and table settings under which a server's filter sees other cells than the
//! reader does.
//!
//! - With visibility labels, a scan's filter runs before the label filter, and so sees hidden cells.
//! - In a MOB family, a filter sees a reference in place of each large value, and a reply's size
//!   limit counts only that reference.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use hbpage_hbase::Client;
use hbpage_model::{Result, lock};
use tokio_util::task::AbortOnDropHandle;

use crate::backend::Selection;

/// Enabling one of these features means restarting every server, which takes longer than this.
const GUARD_RECHECK: Duration = Duration::from_secs(30);
/// Below this many rows, assuming MOB families is cheaper than asking the master.
const ROWS_WORTH_ASKING: u64 = 1000;

/// Detects visibility labels, access control or Phoenix by the system table that each keeps. Any
/// user may check whether that table exists.
pub(super) struct Guard {
    system_table: &'static str,
    known: Mutex<Option<(bool, Instant)>>,
    asking: tokio::sync::Mutex<()>,
}

impl Guard {
    pub fn keeping(system_table: &'static str) -> Self {
        Self {
            system_table,
            known: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
        }
    }

    pub async fn is_on(&self, client: &Client) -> Result<bool> {
        let known = || lock(&self.known);
        let fresh = || known().filter(|(_, asked)| asked.elapsed() < GUARD_RECHECK);
        if let Some((is_on, _)) = fresh() {
            return Ok(is_on);
        }
        let _one_at_a_time = self.asking.lock().await;
        if let Some((is_on, _)) = fresh() {
            return Ok(is_on);
        }
        let is_on = client.has_table(self.system_table).await?;
        *known() = Some((is_on, Instant::now()));
        Ok(is_on)
    }
}

/// Whether `family` may be a MOB family; with `None`, whether any that is read may be.
pub(super) fn may_be_mob(selection: &Selection, family: Option<&[u8]>) -> bool {
    let is_read = |mob| selection.families.is_empty() || selection.families.contains(mob);
    selection.notes.mob_families.get().is_none_or(|mobs| {
        (mobs.iter()).any(|mob| family.map_or_else(|| is_read(mob), |family| mob == family))
    })
}

/// Once a request proves long, asks the master which families are MOB, in the background. Until it
/// answers, or if it refuses, reads assume that any family may be.
pub(super) fn ask_for_mob_families(client: &Client, selection: &Selection) {
    if selection.progress.stats().rows_scanned < ROWS_WORTH_ASKING
        || selection.notes.mob_families.get().is_some()
    {
        return;
    }
    selection.notes.inquiry.get_or_init(|| {
        let (client, table) = (client.clone(), selection.table.clone());
        let answer = selection.notes.mob_families.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            if let Ok(families) = client.families(&table).await {
                let mobs = families.into_iter().filter(|family| family.is_mob);
                answer.get_or_init(|| mobs.map(|family| family.name).collect());
            }
        }))
    });
}
