//! What can be said of a query without its rows: how many there are, and how they are found.

use axum::response::Response;
use hbpage::{Count, Stats};
use serde::Serialize;

use super::{json, large_json, schemas, to_json};
use crate::admission::Work;
use crate::call::Call;
use crate::problem::Problem;

/// The number of matching rows
///
/// With `max_age`, asking again continues a count that ran out of budget.
/// With `cursor`, it counts only the rows before that.
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/count",
    tag = "rows",
    responses((status = OK, description = "The count.", body = schemas::Count))
)]
pub(super) async fn count(mut call: Call) -> Result<Response, Problem> {
    let _slot = call.admit(Work::Count).await?;
    let count = match call.parameters.text("cursor") {
        None => call.table.count(&call.query).await,
        Some(cursor) => {
            let unsealed = call.app.seal.open(cursor)?;
            let cursor = unsealed.as_deref().unwrap_or(cursor);
            call.table.count_before(&call.query, cursor).await
        }
    };
    let mut count = count.map_err(|error| call.problem(error))?;
    if call.app.scope.is_some() {
        count.stats = Stats::default();
        count.withheld &= call.tells_withheld();
    }
    let version = count.version;
    json(&Versioned { count, version })
}

#[derive(Serialize)]
struct Versioned {
    #[serde(flatten)]
    count: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u64>,
}

/// How a query would be answered
///
/// No row is read. The store is asked only where an index or a page map cannot be trusted.
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/explain",
    tag = "rows",
    responses((status = OK, description = "The plan.", body = schemas::Explanation))
)]
pub(super) async fn explain(mut call: Call) -> Result<Response, Problem> {
    let _slot = call.admit(Work::Page).await?;
    let explanation = call.table.explain_live(&call.query).await?;
    large_json(&call, to_json(&explanation)?).await
}
