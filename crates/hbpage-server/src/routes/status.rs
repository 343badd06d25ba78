//! Routes for probes and scrapers. They take no slot, so they answer under any load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hbpage::Store;
use serde::Serialize;
use tokio::sync::Mutex;
use utoipa::ToSchema;

use super::json;
use crate::app::App;
use crate::problem::{Code, Problem};

const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// Anyone may probe, so one ping serves all the probes of this long.
const PING_LIFE: Duration = Duration::from_secs(1);

pub(crate) struct Health {
    store: Store,
    last: Mutex<Option<(Instant, Result<(), String>)>>,
}

impl Health {
    pub(crate) fn new(store: Store) -> Self {
        let last = Mutex::default();
        Self { store, last }
    }

    async fn check(&self) -> Result<(), String> {
        let mut last = self.last.lock().await;
        if let Some((when, outcome)) = &*last
            && when.elapsed() < PING_LIFE
        {
            return outcome.clone();
        }
        let outcome = match tokio::time::timeout(PING_TIMEOUT, self.store.ping()).await {
            Ok(answer) => answer.map_err(|error| error.to_string()),
            Err(_) => Err(format!(
                "{} did not answer in {PING_TIMEOUT:?}",
                self.store.address()
            )),
        };
        *last = Some((Instant::now(), outcome.clone()));
        outcome
    }
}

#[derive(Serialize, ToSchema)]
struct Healthy {
    /// Always `ok`.
    status: &'static str,
}

/// Whether the store answers
#[utoipa::path(
    get,
    path = "/healthz",
    tag = "server",
    responses((status = OK, description = "The store answers.", body = Healthy))
)]
pub(super) async fn healthz(State(app): State<Arc<App>>) -> Result<Response, Problem> {
    match app.health.check().await {
        Ok(()) => json(&Healthy { status: "ok" }),
        Err(cause) => Err(Problem::new(Code::StoreUnavailable, cause).discreet()),
    }
}

/// Prometheus metrics
#[utoipa::path(
    get,
    path = "/metrics",
    tag = "server",
    responses((status = OK, description = "The metrics.", body = String, content_type = "text/plain"))
)]
pub(super) async fn metrics(State(app): State<Arc<App>>) -> Result<Response, Problem> {
    let text = (app.metrics.encode(&app.admission))
        .map_err(|_| Problem::new(Code::Internal, "cannot write the metrics"))?;
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
        .into_response())
}
