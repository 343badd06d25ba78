//! Every matching row, streamed as a file.

use std::task::{Poll, ready};

use axum::body::Body;
use axum::http::Version;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use hbpage::export::{Format, Options};

use crate::admission::Work;
use crate::call::Call;
use crate::problem::{Code, Problem};

const WITHHELD: &str = "hbpage-withheld";
const WITHHELD_LATE: &str = "rows were withheld after the response's head had left; \
    `all_keys` reads such rows, and `valid_keys_only` leaves them out in silence";

/// Every matching row, as a file
///
/// The body is streamed. If the export fails part-way, the connection closes before the last
/// chunk, which HTTP clients report as an error. The header `Hbpage-Withheld: true` says that rows
/// were left out that may be another id's; outside a scope, meeting the first one later is a failure.
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/export",
    tag = "rows",
    responses((status = OK, description = "The file."))
)]
pub(super) async fn export(version: Version, mut call: Call) -> Result<Response, Problem> {
    if version < Version::HTTP_11 {
        return Err(Problem::new(
            Code::HttpVersion,
            "over HTTP/1.0 a broken export would look whole; \
             use HTTP/1.1 (in nginx, `proxy_http_version 1.1`)",
        ));
    }
    let format: Format = call.parameters.text("format").unwrap_or("csv").parse()?;
    let mut options = Options::new()
        .format(format)
        .for_excel(call.parameters.is_set("for_excel"))
        .misfit_columns(call.parameters.is_set("misfit_columns"));
    if let Some(escape) = call.parameters.text("escape") {
        let refuse = |_| Problem::new(Code::InvalidRequest, "`escape` takes one character");
        options = options.escape(escape.parse().map_err(refuse)?);
    }
    let slot = call.admit(Work::Export).await?;
    let mut chunks = call.table.export_stream(&call.query, &options)?;
    // Until the store has answered, a failure can still be a status and a problem object.
    let first = chunks
        .next()
        .await
        .transpose()
        .map_err(|error| call.problem(error))?;
    let withheld = chunks.summary().withheld;
    let may_withhold = withheld || call.app.scope.is_some();
    let rest = stream::poll_fn(move |context| {
        let _kept_until_the_body_is_dropped = &slot;
        let chunk = ready!(chunks.poll_next_unpin(context));
        Poll::Ready(match may_withhold || !chunks.summary().withheld {
            true => chunk.map(|chunk| chunk.map_err(|error| error.with_flags().to_string())),
            false => Some(Err(WITHHELD_LATE.to_owned())),
        })
    });
    // An error closes the connection at once, so the head and the chunks before it leave first.
    let rest = rest.then(async |chunk| {
        if chunk.is_err() {
            tokio::task::yield_now().await;
        }
        chunk
    });
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(rest));

    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name = call.name.replace(|c| !is_plain(c), "_");
    let disposition = format!("attachment; filename=\"{name}.{}\"", format.extension());
    let headers = [
        (CONTENT_TYPE, format.media_type()),
        (CONTENT_DISPOSITION, &disposition),
    ];
    Ok((headers, withheld.then_some([(WITHHELD, "true")]), body).into_response())
}
