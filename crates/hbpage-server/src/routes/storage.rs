//! How the store keeps one table.

use std::collections::BTreeMap;

use axum::response::Response;
use utoipa::ToSchema;

use super::{large_json, to_json};
use crate::admission::Work;
use crate::call::Call;
use crate::problem::{Code, Problem};

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the library's type")]
struct Storage {
    name: String,
    /// Empty if the server's user may not see the schema.
    families: Vec<Family>,
    regions: Vec<Region>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the library's type")]
struct Family {
    name: String,
    /// By HBase's names, such as `VERSIONS` and `TTL`.
    settings: BTreeMap<String, String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the library's type")]
struct Region {
    /// In a set of tables, the one that it is of.
    table: Option<String>,
    /// In `\xHH` notation; empty in the first region.
    start: String,
    /// Empty in the last region.
    end: String,
    #[schema(required)]
    server: Option<String>,
    #[schema(required)]
    stored_bytes: Option<u64>,
    #[schema(required)]
    memory_bytes: Option<u64>,
}

/// The table's families and regions
///
/// A server with a scope does not offer this, since the regions' bounds are other users' keys.
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/storage",
    tag = "server",
    responses((status = OK, description = "The families and regions.", body = Storage))
)]
pub(super) async fn storage(mut call: Call) -> Result<Response, Problem> {
    if call.app.scope.is_some() {
        let detail =
            "a server with a scope does not show regions, whose bounds are other users' keys";
        return Err(Problem::new(Code::RouteNotFound, detail));
    }
    let _slot = call.admit(Work::Page).await?;
    let described = call.table.describe().await;
    large_json(
        &call,
        to_json(&described.map_err(|error| call.problem(error))?)?,
    )
    .await
}
