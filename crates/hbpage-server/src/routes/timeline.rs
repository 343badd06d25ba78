//! Rows over time.

use std::time::Duration;

use axum::response::Response;
use utoipa::ToSchema;

use super::json;
use crate::admission::Work;
use crate::call::Call;
use crate::problem::Problem;

const DEFAULT_BUDGET: Duration = Duration::from_secs(2);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the library's type")]
struct Timeline {
    /// How long a bar is, such as `day` or `6 hours`; null with no bars.
    #[schema(required)]
    step: Option<&'static str>,
    /// From the earliest row to the latest, without gaps.
    bars: Vec<Bar>,
    /// How many rows were counted.
    rows: u64,
    /// How many of them are in no bar: their time is missing, or outside the years 1000 to 2999.
    undated: u64,
    /// False if the read was cut short, which makes every bar a lower bound.
    exact: bool,
    /// There only if rows were left out whose key may be another id's.
    withheld: Option<bool>,
    /// Whether the query's own range begins within the first bar.
    begins_inside: bool,
    /// Whether it ends within the last bar.
    ends_inside: bool,
}

/// The query's rows between `from` and `before`. An outer bar may reach past the query's own range.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the library's type")]
struct Bar {
    from: String,
    before: String,
    rows: u64,
}

/// Matching rows over time
///
/// Reads the time field of every row, for at most `budget` (2s by default).
/// With `max_age`, a history that is ordered by time is charted from its page map.
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/timeline",
    tag = "rows",
    responses((status = OK, description = "The bars.", body = Timeline))
)]
pub(super) async fn timeline(mut call: Call) -> Result<Response, Problem> {
    let _slot = call.admit(Work::Count).await?;
    let budget = (call.query.budget).unwrap_or(DEFAULT_BUDGET.min(call.app.settings.budget));
    let query = call.query.clone().budget(budget);
    let timeline = match call.parameters.text("step") {
        Some(step) => call.table.timeline_by(&query, step).await,
        None => call.table.timeline(&query).await,
    };
    json(&timeline.map_err(|error| call.problem(error))?)
}
