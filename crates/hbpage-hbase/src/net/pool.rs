//! Keeps one connection for each server and service.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hbpage_common::lock;
use tokio::time::{Instant, timeout_at};

use super::connection::Connection;
use crate::address::Address;
use crate::fault::Attempt;
use crate::protocol::{Abilities, Protocol, Request};
use crate::rpc::{Service, Transfer};
use crate::secure::Security;
use crate::socket::{describe, unreachable};
use crate::{Config, Result};

#[derive(Default)]
struct Slot {
    /// The last connection, even once it is dead, and when it was last asked for.
    current: Mutex<Option<(Arc<Connection>, Instant)>>,
    /// Whoever holds this connects for all who wait.
    dialling: tokio::sync::Mutex<()>,
}

impl Slot {
    /// A firewall may have forgotten an idle connection, and a call on it would then wait out its
    /// whole timeout.
    fn usable(&self, max_idle: Duration) -> Option<Arc<Connection>> {
        let mut current = lock(&self.current);
        let (connection, last_used) = current.as_mut()?;
        let now = Instant::now();
        (connection.is_alive() && now - *last_used <= max_idle).then(|| {
            *last_used = now;
            Arc::clone(connection)
        })
    }
}

pub(crate) struct Pool {
    pub config: Config,
    /// The registry sets it, before any server is called.
    protocol: Mutex<Protocol>,
    /// Some server has shown that it cannot open, read and close a scanner in one call.
    pub(super) lacks_single_call_scans: AtomicBool,
    pub security: Security,
    slots: Mutex<HashMap<(Address, Service), Arc<Slot>>>,
}

impl Pool {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self {
            protocol: Mutex::new(Protocol::Protobuf),
            lacks_single_call_scans: AtomicBool::new(false),
            security: Security::new(&config)?,
            config,
            slots: Mutex::default(),
        })
    }

    pub fn protocol(&self) -> Protocol {
        *lock(&self.protocol)
    }

    pub fn abilities(&self) -> &'static Abilities {
        self.protocol().abilities()
    }

    pub fn set_protocol(&self, protocol: Protocol) {
        *lock(&self.protocol) = protocol;
    }

    pub async fn connection(
        &self,
        server: &Address,
        service: Service,
        deadline: Instant,
    ) -> Attempt<Arc<Connection>> {
        let slot = Arc::clone(
            lock(&self.slots)
                .entry((server.clone(), service))
                .or_default(),
        );
        if let Some(connection) = slot.usable(self.config.max_idle) {
            return Ok(connection);
        }
        let deadline = deadline.min(Instant::now() + self.config.connect_timeout);
        // Boxed, so that the rare path does not swell every caller's future.
        let connecting = Box::pin(async {
            let _dialling = slot.dialling.lock().await;
            if let Some(connection) = slot.usable(self.config.max_idle) {
                return Ok(connection);
            }
            let reached_before = lock(&slot.current).is_some();
            let protocol = self.protocol();
            let opened = (self.security).open(
                &self.config,
                protocol,
                server,
                service,
                reached_before,
                deadline,
            );
            let (transport, greeting) = opened.await?;
            let name = describe(&self.config, server);
            let answered =
                (lock(&slot.current).as_ref()).is_some_and(|(last, _)| last.has_answered());
            let connection =
                Connection::start(name, protocol, service, transport, greeting, answered);
            let connection = Arc::new(connection);
            *lock(&slot.current) = Some((Arc::clone(&connection), Instant::now()));
            Ok(connection)
        });
        let connected = timeout_at(deadline, connecting).await;
        connected.map_err(|_| unreachable(&self.config, server, io::ErrorKind::TimedOut.into()))?
    }

    /// How long one call may take from now.
    pub fn call_timeout(&self, deadline: Instant) -> Duration {
        let left = deadline.saturating_duration_since(Instant::now());
        left.min(self.config.rpc_timeout)
    }

    /// One call and its decoded reply.
    pub async fn call<R: Request>(
        &self,
        server: &Address,
        request: &R,
        deadline: Instant,
    ) -> Attempt<R::Reply> {
        let connection = self.connection(server, R::SERVICE, deadline).await?;
        Ok(self.call_on(&connection, request, deadline).await?.0)
    }

    pub(super) async fn call_on<R: Request>(
        &self,
        connection: &Arc<Connection>,
        request: &R,
        deadline: Instant,
    ) -> Attempt<(R::Reply, Transfer)> {
        let timeout = self.call_timeout(deadline);
        let mut call = Arc::clone(connection).send(request, timeout);
        let outcome = call.wait(Instant::now() + timeout).await;
        outcome.ok_or_else(|| call.timed_out())?
    }
}
