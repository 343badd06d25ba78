//! What every request passes through: the access check before its handler, and the common
//! headers, the log line and the metrics after it.

use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, ready};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::FromRequest;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, Method, Request, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use hbpage::{Interface, Progress};
use hyper::body::Incoming;
use tower_service::Service;

use crate::call::Call;
use crate::log::Log;
use crate::problem::Problem;
use crate::route::Route;
use crate::routes;
use crate::server::{Reloader, Site};

/// nginx's status for a request that ended before its answer did.
const HUNG_UP: u16 = 499;
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// The log has this many bytes of a path or a request's id.
const LOGGED_BYTES: usize = 200;

/// Where a handler notes when the snapshot that it reads was taken, for the answer's header.
pub(crate) type SnapshotTime = Arc<std::sync::OnceLock<jiff::Timestamp>>;

/// One client's connection.
pub(crate) struct Connection {
    pub(crate) sites: Reloader,
    pub(crate) log: Log,
    pub(crate) address: IpAddr,
    /// Tells the socket whether the latest answer is streamed.
    pub(crate) is_streaming: Arc<AtomicBool>,
}

/// What is known of one request. Dropping it writes the log line and the metrics, so that a request
/// is reported even when its client hangs up.
struct Record {
    connection: Arc<Connection>,
    site: Arc<Site>,
    id: Option<HeaderValue>,
    /// The name of its token.
    caller: Option<Arc<str>>,
    method: Method,
    uri: Uri,
    route: Route,
    began: Instant,
    progress: Progress,
    status: u16,
    problem: Option<Problem>,
    stream_error: Option<String>,
}

pub(crate) async fn answer(
    connection: Arc<Connection>,
    mut request: Request<Incoming>,
) -> Response {
    let mut record = Record {
        site: connection.sites.current(),
        connection,
        id: request.headers().get(REQUEST_ID).cloned(),
        caller: None,
        method: request.method().clone(),
        uri: request.uri().clone(),
        route: Route::of(request.uri().path()),
        began: Instant::now(),
        progress: Progress::default(),
        status: HUNG_UP,
        problem: None,
        stream_error: None,
    };
    let snapshot_time = (record.site.app.shows_snapshots).then(SnapshotTime::default);
    if let Some(slot) = &snapshot_time {
        request.extensions_mut().insert(slot.clone());
    }
    let mut response = match record
        .site
        .app
        .access
        .check(record.route, request.headers())
    {
        Err(problem) => problem.into_response(),
        Ok(caller) => {
            record.caller = caller;
            request.extensions_mut().insert(record.progress.clone());
            record.dispatch(request.map(Body::new)).await
        }
    };
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.extend(record.id.clone().map(|id| (REQUEST_ID, id)));
    if let Some(time) = snapshot_time.and_then(|slot| slot.get()?.to_string().parse().ok()) {
        headers.insert("snapshot-created", time);
    }
    record.problem = response.extensions_mut().remove();
    let status = response.status().as_u16();
    let is_streamed = response.body().size_hint().exact().is_none();
    record.connection.is_streaming.store(is_streamed, Relaxed);
    if is_streamed {
        return response.map(|body| record.follow(status, body));
    }
    record.status = status;
    response
}

impl Record {
    async fn dispatch(&self, request: Request<Body>) -> Response {
        // Most requests are pages, and the router would add several allocations and copies to each.
        if self.route == Route::Page && matches!(self.method, Method::GET | Method::POST) {
            return match Call::from_request(request, &self.site.app).await {
                Ok(call) => routes::page(self.uri.clone(), call).await.into_response(),
                Err(problem) => problem.into_response(),
            };
        }
        let Ok(response) = self.site.router.clone().call(request).await;
        response
    }

    /// Moves this record into a streamed body, so that it is written when the body ends.
    fn follow(mut self, status: u16, body: Body) -> Body {
        let mut chunks = body.into_data_stream();
        Body::from_stream(stream::poll_fn(move |context| {
            // Named whole, or the closure would take only the fields that it sets.
            let record = &mut self;
            let chunk = ready!(chunks.poll_next_unpin(context));
            match &chunk {
                Some(Ok(_)) => {}
                Some(Err(error)) => {
                    (record.status, record.stream_error) = (status, Some(error.to_string()))
                }
                None => record.status = status,
            }
            Poll::Ready(chunk)
        }))
    }

    /// The query string is left out: it holds users' ids.
    fn write_line(&self, line: &mut String, took: Duration, scanned: u64) -> std::fmt::Result {
        // Printing a float would take longer than the rest of the line.
        let (path, tenths) = (self.uri.path(), (took.as_micros() as u64 + 50) / 100);
        write!(
            line,
            "time={:.3} client={} method={} path={:?} status={} ms={}.{} scanned={scanned}",
            jiff::Timestamp::now(),
            self.connection.address,
            self.method,
            &path[..path.floor_char_boundary(LOGGED_BYTES)],
            self.status,
            tenths / 10,
            tenths % 10,
        )?;
        if let Some(caller) = &self.caller {
            write!(line, " caller={caller}")?;
        }
        if let Some(id) = &self.id {
            let id = String::from_utf8_lossy(&id.as_bytes()[..id.len().min(LOGGED_BYTES)]);
            write!(line, " request_id={id:?}")?;
        }
        if let Some(problem) = &self.problem {
            write!(line, " code={}", serde_json::json!(problem.code))?;
        }
        for warning in self.progress.warnings_for(Interface::CommandLine) {
            write!(line, " warning={warning:?}")?;
        }
        match (self.problem.as_ref().and_then(Problem::cause)).or(self.stream_error.as_deref()) {
            Some(cause) => write!(line, " error={cause:?}"),
            None => Ok(()),
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (took, stats) = (self.began.elapsed(), self.progress.stats());
        let (app, path) = (&self.site.app, self.uri.path());
        let served = app.served(&Route::table_of(path));
        let table = served
            .filter(|_| self.route.is_on_table())
            .map_or("", |it| &it.name);
        let metrics = &app.shared.metrics;
        metrics.record(self.route, table, self.status, took, &stats);
        if self.stream_error.is_some() {
            metrics.broken_exports.inc();
        }
        let mut line = String::with_capacity(160);
        let written = self.write_line(&mut line, took, stats.rows_scanned);
        if written.is_err() || !self.connection.log.write(line) {
            metrics.lost_log_lines.inc();
        }
    }
}
