//! A request on one table. Handlers can reach a table only through this, which applies the scope.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use hbpage::{Progress, Query, Share, Table};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::admission::{Slot, Work};
use crate::app::App;
use crate::middleware::SnapshotTime;
use crate::parameters::Parameters;
use crate::problem::{Code, Problem};
use crate::route::Route;

const LARGEST_BODY: usize = 1 << 20;
pub(crate) const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

pub(crate) struct Call {
    pub(crate) app: Arc<App>,
    pub(crate) table: Table,
    /// Its name in the API.
    pub(crate) name: String,
    pub(crate) parameters: Parameters,
    pub(crate) query: Query,
    pub(crate) share: Share,
}

impl FromRequest<Arc<App>> for Call {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let scope = app.scope.as_ref();
        let rules = scope.map(|scope| scope.equalities(&parts.headers));
        let rules = rules.transpose()?.unwrap_or_default();
        let served = app.table(&Route::table_of(parts.uri.path()))?;
        let route = Route::of(parts.uri.path());
        let mut parameters = Parameters::new(route);
        parameters.add_encoded(parts.uri.query().unwrap_or_default().as_bytes())?;
        if parts.method == Method::POST {
            add_body(&mut parameters, &parts, body, app).await?;
        }
        let mut options = std::mem::take(&mut parameters.options);
        options.max_age = options.max_age.or(app.settings.max_age);
        let gathers_rows = matches!(route, Route::Page | Route::Summary | Route::Row);
        if gathers_rows || route == Route::Count {
            options.budget = options.budget.or(Some(app.settings.budget));
        }
        options.budget = (options.budget).map(|asked| asked.min(app.settings.max_budget));
        let mut query = Query::with_options(options);
        for (field, value) in rules {
            query = query.scope(field, value);
        }
        let share = app.shared.memory.allowance.share();
        let progress: Progress = parts.extensions.remove().unwrap_or_default();
        let query = query.progress(match gathers_rows {
            true => progress.within(share.clone()),
            false => progress,
        });
        let (table, snapshot) = app.latest(&served.table).await?;
        if let Some((slot, snapshot)) = parts.extensions.get::<SnapshotTime>().zip(snapshot) {
            slot.get_or_init(|| snapshot.created);
        }
        Ok(Self {
            app: app.clone(),
            table,
            name: served.name.clone(),
            query,
            parameters,
            share,
        })
    }
}

impl Call {
    /// Whether an answer under a scope may say `withheld`. Callers can make their own cursors, and
    /// so could search for the key of such a row.
    pub(crate) fn tells_withheld(&self) -> bool {
        self.parameters.text("cursor").is_none()
    }

    /// Waits for a slot, and holds the query to its share of parallel reads.
    pub(crate) async fn admit(&mut self, work: Work) -> Result<Slot, Problem> {
        let slot = self.app.shared.admission.admit(work).await?;
        let limit = slot.jobs.unwrap_or(self.app.settings.jobs);
        self.query.jobs = self.query.jobs.map(|asked| limit.min(asked)).or(slot.jobs);
        Ok(slot)
    }

    /// A failure of the library's, as this caller may see it.
    pub(crate) fn problem(&self, error: hbpage::Error) -> Problem {
        self.app.problem(error)
    }
}

async fn add_body(
    parameters: &mut Parameters,
    parts: &Parts,
    body: Body,
    app: &App,
) -> Result<(), Problem> {
    let length = body.size_hint().upper().unwrap_or(u64::MAX);
    let _held = app
        .shared
        .memory
        .hold_body(length.min(LARGEST_BODY as u64) as u32)
        .await?;
    let patience = app.settings.client_timeout;
    let body = tokio::time::timeout(patience, Limited::new(body, LARGEST_BODY).collect()).await;
    let body = body.map_err(|_| {
        let detail = format!("the body did not end within {patience:?}; check its Content-Length");
        Problem::new(Code::RequestTimeout, detail)
    })?;
    let body = body.map_err(|error| {
        if error.is::<LengthLimitError>() {
            Problem::new(Code::BodyTooLarge, "the body is over the limit of 1 MiB")
        } else {
            Problem::invalid(format!("cannot read the body: {error}"))
        }
    })?;
    let body = body.to_bytes();
    let content_type = parts
        .headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let media_type = content_type.and_then(|value| value.split(';').next());
    match media_type
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
        .as_str()
    {
        _ if body.is_empty() => Ok(()),
        JSON => parameters.add_json(&body),
        // `curl -d` calls everything a form.
        FORM if !body.starts_with(b"{") => parameters.add_encoded(&body),
        _ => Err(Problem::new(
            Code::UnsupportedMediaType,
            format!("send JSON with `Content-Type: {JSON}`, or a form with `{FORM}`"),
        )),
    }
}
