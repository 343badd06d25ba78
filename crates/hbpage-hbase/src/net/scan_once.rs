//! One read that leaves no scanner open, and so is safe to repeat.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::Pool;
use super::connection::Connection;
use crate::address::Address;
use crate::fault::{Attempt, Fault};
use crate::rpc::{ScanReply, ScanRequest, Service, Transfer};

/// Closes a scanner when it is dropped. Nobody waits for the answer, since its lease ends anyway.
struct OpenScanner {
    connection: Arc<Connection>,
    id: u64,
}

impl Pool {
    /// Opens a scanner, reads one reply and closes it: in one call where the server can. Gives the
    /// number of calls too.
    pub async fn scan_once(
        &self,
        server: &Address,
        request: ScanRequest,
        deadline: Instant,
    ) -> Attempt<(ScanReply, Transfer, u64)> {
        let connection = self.connection(server, Service::Client, deadline).await?;
        let mut request = ScanRequest {
            close: true,
            ..request
        };
        // A reversed read is a look-up in meta, for which every release has one call.
        let is_look_up = request.open.as_ref().is_some_and(|spec| spec.reversed);
        if is_look_up || !self.lacks_single_call_scans.load(Relaxed) {
            match self.call_on(&connection, &request, deadline).await {
                Err(fault) if fault.exception == "NoSuchMethod" && !is_look_up => {
                    self.lacks_single_call_scans.store(true, Relaxed);
                }
                outcome => return outcome.map(|(reply, transfer)| (reply, transfer, 1)),
            }
        }
        request.close = false;
        let (opened, _) = self.call_on(&connection, &request, deadline).await?;
        let id = opened
            .scanner_id
            .ok_or_else(|| Fault::malformed(server, "no scanner's id"))?;
        let scanner = OpenScanner { connection, id };
        // This is the scanner's only read. After a lost reply, a second would pass over its rows.
        (request.open, request.scanner_id) = (None, Some(id));
        let (reply, transfer) = self
            .call_on(&scanner.connection, &request, deadline)
            .await?;
        Ok((reply, transfer, 3))
    }
}

impl Drop for OpenScanner {
    fn drop(&mut self) {
        let close = ScanRequest::closing(Some(self.id));
        drop(Arc::clone(&self.connection).send(&close, Duration::MAX));
    }
}
