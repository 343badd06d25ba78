//! One row, with its key taken apart.

use axum::response::Response;
use hbpage::{At, CellVersion, Field, PageRequest, Row, Versions, escape_bytes};
use serde::Serialize;
use utoipa::ToSchema;

use super::{large_json, schemas, to_json};
use crate::admission::Work;
use crate::call::Call;
use crate::problem::{Code, Problem};

#[derive(Serialize, ToSchema)]
struct RowDetail<'a> {
    #[schema(value_type = schemas::Row)]
    row: &'a Row,
    /// The whole key, in order.
    key: Vec<KeyPart<'a>>,
    /// The stored versions of the row's columns: by column, and the newest first.
    #[schema(value_type = Vec<schemas::CellVersion>)]
    versions: Vec<CellVersion>,
    /// Whether there may be versions that are not listed.
    more_versions: bool,
}

#[derive(Serialize, ToSchema)]
struct KeyPart<'a> {
    /// Null for literal bytes, and for what is left of a key that does not fit the layout.
    #[schema(required)]
    field: Option<&'a str>,
    #[schema(required)]
    r#type: Option<String>,
    /// Whether this is a hash or bucket prefix, which rows do not show.
    computed: bool,
    /// As stored, in `\xHH` notation.
    bytes: String,
    length: usize,
}

/// One row, and its key field by field
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/row",
    tag = "rows",
    responses((status = OK, description = "The row, with `_key` and `_written`.", body = RowDetail))
)]
pub(super) async fn row(mut call: Call) -> Result<Response, Problem> {
    let _slot = call.admit(Work::Page).await?;
    let key = call.parameters.text("key");
    let key = key.ok_or_else(|| Problem::invalid("give the row's `_key` as `key`"))?;
    let shown = call
        .table
        .layout()
        .fields()
        .iter()
        .filter(|field| field.is_shown());
    let selected = shown
        .map(Field::name)
        .filter(|name| *name != "_key")
        .chain(["_key", "_written"])
        .chain(call.table.layout().is_set().then_some("_table"));
    let query = call.query.clone().eq("_key", key).select(selected);
    let page = call
        .table
        .page(&query, PageRequest::new(At::First).size(1))
        .await;
    let page = page.map_err(|error| call.problem(error))?;
    match page.rows.first() {
        Some(row) => {
            let key = key_parts(row);
            let versions = versions(&call, row).await;
            let detail = RowDetail {
                row,
                key,
                more_versions: versions
                    .as_ref()
                    .is_none_or(|versions| !versions.is_complete),
                versions: versions.map(|versions| versions.cells).unwrap_or_default(),
            };
            large_json(&call, to_json(&detail)?).await
        }
        None if page.partial => Err(Problem::new(
            Code::BudgetExceeded,
            "the budget ran out before the row was read",
        )),
        None => Err(Problem::new(
            Code::RowNotFound,
            "no row has this key; it may have been deleted",
        )),
    }
}

/// `None` if they may not be shown, or cannot be read in time. The row is still worth its answer.
async fn versions(call: &Call, row: &Row) -> Option<Versions> {
    // Where a scope's field is in a cell, the row's older versions may have been someone else's.
    let mut scoped = call.app.scope.iter().flat_map(|scope| scope.rules());
    let is_in_cell = |field: &Field| field.is_shown() && !field.is_key();
    if scoped.any(|(name, _)| call.table.layout().field(name).is_some_and(is_in_cell)) {
        return None;
    }
    let read = tokio::time::timeout(call.app.settings.budget, call.table.versions(row));
    read.await.ok()?.ok()
}

fn key_parts(row: &Row) -> Vec<KeyPart<'_>> {
    fn part<'a>(field: Option<&'a Field>, bytes: &[u8]) -> KeyPart<'a> {
        KeyPart {
            field: field.map(Field::name),
            r#type: field.map(|field| field.kind().to_string()),
            computed: field.is_some_and(|field| !field.is_shown()),
            bytes: escape_bytes(bytes),
            length: bytes.len(),
        }
    }
    let mut rest = row.key();
    let mut parts = Vec::new();
    for (field, bytes) in row.key_fields() {
        // Each field is a slice of the key, so the literal before it is the gap between addresses.
        let gap = bytes.as_ptr().addr().saturating_sub(rest.as_ptr().addr());
        let Some(after) = rest.get(gap + bytes.len()..) else {
            break;
        };
        parts.extend([part(None, &rest[..gap]), part(Some(field), bytes)]);
        rest = after;
    }
    parts.push(part(None, rest));
    parts.retain(|part| part.field.is_some() || part.length > 0);
    parts
}
