//! Routes for probes and scrapers. They take no slot, so they answer under any load.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::json;
use crate::app::App;
use crate::problem::{Code, Problem};

const WITHHELD: &str =
    "# Under a scope, only the token in HBPAGE_METRICS_TOKEN opens the metrics.\n";
const INDEX_PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);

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
    match app.shared.health.check().await {
        Ok(()) => json(&Healthy { status: "ok" }),
        Err(cause) => Err(Problem::new(Code::StoreUnavailable, cause).discreet()),
    }
}

/// Prometheus metrics
///
/// They add up every caller's work, so under a scope they are empty without the metrics token.
#[utoipa::path(
    get,
    path = "/metrics",
    tag = "server",
    responses((status = OK, description = "The metrics.", body = String, content_type = "text/plain"))
)]
pub(super) async fn metrics(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let text = if app.scope.is_some() && !app.access.is_scraper(&headers) {
        WITHHELD.into()
    } else {
        // The other metrics matter most while the store is down, so they do not wait for it.
        let statuses = app.tables.iter().map(|it| async move {
            let statuses = tokio::time::timeout(INDEX_PATIENCE, it.table.index_status()).await;
            (
                it.name.as_str(),
                statuses.ok().and_then(Result::ok).unwrap_or_default(),
            )
        });
        app.shared
            .metrics
            .set_indexes(futures_util::future::join_all(statuses).await);
        (app.shared.metrics.encode(&app.shared.admission))
            .map_err(|_| Problem::new(Code::Internal, "cannot write the metrics"))?
    };
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
        .into_response())
}
