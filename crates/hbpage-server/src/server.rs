//! The listener, its connections, and how they end.

use std::convert::Infallible;
use std::io::Write;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hbpage::Store;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::app::{App, Shared};
use crate::middleware::{self, Connection};
use crate::socket::Socket;
use crate::{Served, Settings, StartError, Token, log, routes};

/// Longer than the minute for which load balancers usually keep an idle connection.
const IDLE: Duration = Duration::from_secs(75);
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// A server that is listening, and answers once it is [run](Self::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    sites: Reloader,
}

/// Changes the tables and tokens of a [`Server`] while it runs.
#[derive(Clone)]
pub struct Reloader(Arc<RwLock<Arc<Site>>>);

/// What is served from one reload to the next.
pub(crate) struct Site {
    pub(crate) app: Arc<App>,
    pub(crate) router: Router,
}

impl Site {
    fn new(
        shared: Arc<Shared>,
        tables: Vec<Served>,
        settings: Settings,
    ) -> Result<Arc<Self>, StartError> {
        let app = Arc::new(App::new(shared, tables, settings)?);
        let router = routes::router(&app);
        Ok(Arc::new(Self { app, router }))
    }
}

impl Reloader {
    /// Later requests get these, on open connections too. After an error nothing has changed.
    pub fn reload(&self, tables: Vec<Served>, tokens: Vec<Token>) -> Result<(), StartError> {
        let App {
            shared, settings, ..
        } = &*self.current().app;
        if (tokens.iter()).any(|new| settings.tokens.iter().any(|old| new.is_name_of(old))) {
            let cause = "a caller's name has no token after it; write one, or remove its line";
            return Err(StartError::Settings(cause.into()));
        }
        let settings = Settings {
            tokens,
            ..settings.clone()
        };
        let site = Site::new(shared.clone(), tables, settings)?;
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = site;
        Ok(())
    }

    pub(crate) fn current(&self) -> Arc<Site> {
        (self.0.read().unwrap_or_else(PoisonError::into_inner)).clone()
    }
}

impl Server {
    /// Checks the settings against the tables, and starts to listen. `/healthz` watches `store`.
    pub async fn bind(
        store: Store,
        tables: Vec<Served>,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let wanted = settings.listen;
        let site = Site::new(Arc::new(Shared::new(store, &settings)), tables, settings)?;
        let failed = |cause| StartError::Listen(wanted, cause);
        let listener = TcpListener::bind(wanted).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self {
            listener,
            address,
            sites: Reloader(Arc::new(RwLock::new(site))),
        })
    }

    /// A handle for use while the server runs.
    pub fn reloader(&self) -> Reloader {
        self.sites.clone()
    }

    /// The address listened on, with the port that was chosen if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests, writing a line to `log` for each, until `stop` is ready.
    ///
    /// Running requests then have [`Settings::grace`] to finish, after which they are cut off.
    pub async fn run(self, log: impl Write + Send + 'static, stop: impl Future<Output = ()>) {
        let Self {
            listener, sites, ..
        } = self;
        let Settings {
            client_timeout,
            grace,
            ..
        } = sites.current().app.settings;
        let (log, log_writer) = log::start(log);
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE);
        let graceful = GracefulShutdown::new();
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = &mut stop => break,
            };
            let (socket, peer) = match accepted {
                Ok(accepted) => accepted,
                // Usually no file descriptor is free, until some connection ends.
                Err(error) => {
                    let now = jiff::Timestamp::now();
                    log.write(format!(
                        "time={now:.3} error=\"cannot accept a connection: {error}\""
                    ));
                    tokio::time::sleep(AFTER_FAILED_ACCEPT).await;
                    continue;
                }
            };
            let is_streaming = Arc::new(AtomicBool::new(false));
            let socket = Socket::new(socket, client_timeout, is_streaming.clone());
            let connection = Arc::new(Connection {
                sites: sites.clone(),
                log: log.clone(),
                address: peer.ip(),
                is_streaming,
            });
            // When a client hangs up, hyper drops this future, and that cancels its scans.
            let service = service_fn(move |request| {
                middleware::answer(connection.clone(), request).map(Ok::<_, Infallible>)
            });
            connections.spawn(graceful.watch(http.serve_connection(TokioIo::new(socket), service)));
        }
        drop(listener);
        let _ = tokio::time::timeout(grace, graceful.shutdown()).await;
        connections.shutdown().await;
        drop(log);
        log_writer.finish().await;
    }
}
