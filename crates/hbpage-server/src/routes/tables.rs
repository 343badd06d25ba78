//! The served tables, described well enough to build a form.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use hbpage::{Field, SnapshotInfo};
use serde::Serialize;
use utoipa::ToSchema;

use super::json;
use crate::Served;
use crate::app::App;
use crate::parameters::Parameters;
use crate::problem::Problem;
use crate::route::Route;

#[derive(Serialize, ToSchema)]
struct Tables<'a> {
    tables: Vec<Table<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Table<'a> {
    name: &'a str,
    /// For a set of tables, the template of their names. Rows then differ by `_table` too.
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<&'a str>,
    /// The template of the row key.
    key: &'a str,
    /// The family and the template of the qualifier, if each cell is a row.
    #[schema(required)]
    cells: Option<&'a str>,
    /// The fields that tell apart rows with the same `_key`.
    apart_by: Vec<&'a str>,
    /// The field that `from`, `to` and `before` bound.
    #[schema(required)]
    time: Option<&'a str>,
    timezone: String,
    /// The zone's present offset from UTC, in seconds.
    utc_offset: i32,
    /// The fields that rows show.
    fields: Vec<TableField<'a>>,
    /// The fields that the server takes from request headers.
    scope: &'a [&'a str],
    /// The snapshot that is shown, or null for the live table. Answers from a snapshot have its
    /// time in the header `Snapshot-Created`.
    #[schema(required)]
    snapshot: Option<Snapshot>,
}

#[derive(Serialize, ToSchema)]
struct Snapshot {
    name: String,
    /// When it was taken.
    #[schema(value_type = String, format = DateTime)]
    created: jiff::Timestamp,
}

#[derive(Serialize, ToSchema)]
struct TableField<'a> {
    name: &'a str,
    /// As in the layout file.
    r#type: String,
    /// Whether it is part of the row key.
    key: bool,
    /// `family:qualifier`
    #[schema(required)]
    column: Option<String>,
}

/// The served tables and their fields
#[utoipa::path(
    get,
    path = "/v1/tables",
    tag = "server",
    responses((status = OK, description = "The tables.", body = Tables))
)]
pub(super) async fn tables(
    State(app): State<Arc<App>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let equalities = app
        .scope
        .as_ref()
        .map(|scope| scope.equalities(&headers))
        .transpose()?;
    let scope: Vec<_> = equalities
        .into_iter()
        .flatten()
        .map(|(field, _)| field)
        .collect();
    Parameters::new(Route::Tables).add_encoded(uri.query().unwrap_or_default().as_bytes())?;
    let mut tables = Vec::new();
    for served in &app.tables {
        let (_, snapshot) = app.latest(&served.table).await?;
        tables.push(describe(served, &scope, snapshot));
    }
    json(&Tables { tables })
}

fn describe<'a>(
    served: &'a Served,
    scope: &'a [&'a str],
    snapshot: Option<SnapshotInfo>,
) -> Table<'a> {
    let layout = served.table.layout();
    let zone = layout.timezone();
    let offset = zone.to_offset(jiff::Timestamp::now());
    let shown = layout.fields().iter().filter(|field| field.is_shown());
    let fields = shown.map(|field| TableField {
        name: field.name(),
        r#type: field.kind().to_string(),
        key: field.is_key(),
        column: field.column(),
    });
    Table {
        name: &served.name,
        set: layout.is_set().then(|| layout.table()),
        key: layout.key_template(),
        cells: layout.cells_template(),
        apart_by: layout.distinguishing_fields(),
        time: layout.time_field().map(Field::name),
        timezone: zone
            .iana_name()
            .map_or_else(|| offset.to_string(), String::from),
        utc_offset: offset.seconds(),
        fields: fields.collect(),
        scope,
        snapshot: snapshot.map(|SnapshotInfo { name, created, .. }| Snapshot { name, created }),
    }
}
