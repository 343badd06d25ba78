//! One scanner on one server, from its opening call until it is closed.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::Region;
use crate::cluster::Cluster;
use crate::fault::{Attempt, Fault};
use crate::net::Call;
use crate::rpc::{ScanReply, ScanRequest, Service, Transfer};

/// A hurried reply may still be held up by a garbage collection or a slow disk.
const LEAST_WAIT: Duration = Duration::from_millis(400);

/// Dropping it frees whatever the server still holds, in the background.
pub(super) struct Remote {
    cluster: Arc<Cluster>,
    pub region: Arc<Region>,
    service: Service,
    state: State,
    /// Of the last call, since a drop may happen outside any runtime.
    runtime: Option<Handle>,
}

#[derive(Default)]
struct State {
    /// Set while the server holds the scanner open.
    id: Option<u64>,
    replies: u64,
    /// Servers before 1.4 keep a scanner open at its region's end.
    closes_itself: bool,
    in_flight: Option<InFlight>,
}

struct InFlight {
    call: Call<ScanRequest>,
    /// When the server will have dropped the call, and its reply would have arrived.
    expires: Instant,
}

/// Why a call brought no reply.
pub(super) enum Failure {
    /// The server missed a timeout that was shortened to get an early heartbeat.
    Hurried,
    Fault(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl State {
    fn note(&mut self, reply: &ScanReply) {
        if self.replies == 0 {
            self.closes_itself = reply.read_point.is_some();
        }
        self.replies += 1;
        let region_ended = reply.more_in_region == Some(false);
        let closed = reply.more_results == Some(false) || region_ended && self.closes_itself;
        self.id = reply.scanner_id.or(self.id).filter(|_| !closed);
    }
}

impl Remote {
    pub fn new(cluster: Arc<Cluster>, region: Arc<Region>, service: Service) -> Self {
        Self {
            cluster,
            region,
            service,
            state: State::default(),
            runtime: None,
        }
    }

    pub fn has_opened(&self) -> bool {
        self.state.replies > 0
    }

    pub fn is_awaiting_reply(&self) -> bool {
        self.state.in_flight.is_some()
    }

    /// Sends the next call. The server aims to answer within half of `hurry`, if that is set.
    pub async fn send(
        &mut self,
        mut request: ScanRequest,
        hurry: Option<Duration>,
        deadline: Instant,
    ) -> Attempt<()> {
        let (pool, server) = (&self.cluster.pool, self.region.address()?);
        let connection = pool.connection(server, self.service, deadline).await?;
        request.scanner_id = self.state.id;
        request.region = request.open.is_some().then(|| self.region.name.clone());
        request.sequence = Some(self.state.replies);
        let patience = pool.call_timeout(deadline).min(pool.config.scanner_timeout);
        let timeout = hurry.map_or(patience, |hurry| hurry.min(patience));
        let call = connection.send(&request, timeout);
        self.runtime = Some(call.runtime().clone());
        let expires = Instant::now() + patience.min(LEAST_WAIT.max(timeout * 2));
        self.state.in_flight = Some(InFlight { call, expires });
        Ok(())
    }

    /// Awaits the reply to the call in flight. It may be cancelled and asked again.
    pub async fn receive(&mut self, is_hurried: bool) -> Result<(ScanReply, Transfer), Failure> {
        let in_flight = self.state.in_flight.as_mut().expect("a call was sent");
        let Some(outcome) = in_flight.call.wait(in_flight.expires).await else {
            return Err(match is_hurried {
                true => Failure::Hurried,
                false => Failure::Fault(in_flight.call.timed_out()),
            });
        };
        self.state.in_flight = None;
        // A server that passes the timeout in the middle of a call says so in one of these.
        let (reply, transfer) = outcome.map_err(|fault| match &*fault.exception {
            "ScannerReset" | "TimeoutIO" if is_hurried => Failure::Hurried,
            _ => Failure::Fault(fault),
        })?;
        self.state.note(&reply);
        Ok((reply, transfer))
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let state = std::mem::take(&mut self.state);
        if let Some(runtime) = &self.runtime
            && (state.id.is_some() || state.in_flight.is_some())
        {
            let closing = close(Arc::clone(&self.cluster), Arc::clone(&self.region), state);
            self.cluster.closing.spawn_on(closing, runtime);
        }
    }
}

/// A failure here is ignored, since the scanner's lease ends anyway.
async fn close(cluster: Arc<Cluster>, region: Arc<Region>, mut state: State) -> Attempt<()> {
    // Only the reply tells a new scanner's id, and a server ignores the closing of a busy one.
    if let Some(InFlight { mut call, expires }) = state.in_flight.take()
        && let Some(Ok((reply, _))) = call.wait(expires).await
    {
        state.note(&reply);
    }
    if state.id.is_some() {
        let request = ScanRequest::closing(state.id);
        let pool = &cluster.pool;
        let deadline = Instant::now() + pool.config.scanner_timeout;
        pool.call(region.address()?, &request, deadline).await?;
    }
    Ok(())
}
