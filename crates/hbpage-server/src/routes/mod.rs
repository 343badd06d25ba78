//! The handlers of the routes, one file each or nearly.
//! A handler's doc comment is its description in OpenAPI.

mod count;
mod export;
mod page;
mod parts;
mod row;
mod schemas;
mod status;
mod storage;
mod summary;
mod tables;
mod timeline;
mod web;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use serde::Serialize;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::call::{Call, JSON};
use crate::openapi;
use crate::problem::{Code, Problem};

pub(crate) use page::page;

pub(crate) fn router(app: &Arc<App>) -> Router {
    let (router, declared) = OpenApiRouter::with_openapi(openapi::Outline::openapi())
        .routes(routes!(page::page))
        .routes(routes!(count::count))
        .routes(routes!(export::export))
        .routes(routes!(parts::parts))
        .routes(routes!(count::explain))
        .routes(routes!(summary::summary))
        .routes(routes!(timeline::timeline))
        .routes(routes!(row::row))
        .routes(routes!(storage::storage))
        .routes(routes!(tables::tables))
        .routes(routes!(status::healthz))
        .routes(routes!(status::metrics))
        .split_for_parts();
    let document = Bytes::from(openapi::document(declared, app).to_string());
    router
        .route("/openapi.json", get(([(CONTENT_TYPE, JSON)], document)))
        .merge(web::router())
        .fallback(async || {
            Problem::new(
                Code::RouteNotFound,
                "there is no such route; /openapi.json lists them",
            )
        })
        .method_not_allowed_fallback(async || {
            Problem::new(
                Code::MethodNotAllowed,
                "the server only reads; the Allow header lists this route's methods",
            )
        })
        .with_state(app.clone())
}

fn json(body: &impl Serialize) -> Result<Response, Problem> {
    Ok(json_bytes(to_json(body)?.into()))
}

/// For an answer that may be large, and so must wait for room among the unread ones.
async fn large_json(call: &Call, body: Vec<u8>) -> Result<Response, Problem> {
    let held = call.app.shared.memory.hold_answer(call.share.clone(), body);
    held.await.map(json_bytes)
}

fn to_json(body: &impl Serialize) -> Result<Vec<u8>, Problem> {
    serde_json::to_vec(body)
        .map_err(|error| Problem::new(Code::Internal, format!("cannot write JSON: {error}")))
}

fn json_bytes(body: Bytes) -> Response {
    let content_type = axum::http::HeaderValue::from_static(JSON);
    ([(CONTENT_TYPE, content_type)], body).into_response()
}
