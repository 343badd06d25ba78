//! Every matching row, streamed as a file.

use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use axum::http::Version;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use hbpage::export::{Format, Options};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::admission::Work;
use crate::call::Call;
use crate::problem::{Code, Problem};

/// A client that reads nothing for this long loses its export, and so frees the slot.
const STALL: Duration = Duration::from_secs(300);

/// Every matching row, as a file
///
/// The body is streamed. If the export fails part-way, the connection closes before the last
/// chunk, which HTTP clients report as an error.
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
    if let Some(rate) = call.parameters.number("max_rate") {
        options = options.max_rate(rate);
    }
    let slot = call.admit(Work::Export).await?;
    let mut chunks = call.table.export_stream(&call.query, &options)?;
    // Until the store has answered, a failure can still be a status and a problem object.
    let first = chunks
        .next()
        .await
        .transpose()
        .map_err(|error| call.problem(error))?;
    let body = Body::from_stream(relay(stream::iter(first.map(Ok)).chain(chunks), slot));

    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name = call.table.layout().table().replace(|c| !is_plain(c), "_");
    let disposition = format!("attachment; filename=\"{name}.{}\"", format.extension());
    let headers = [
        (CONTENT_TYPE, format.media_type()),
        (CONTENT_DISPOSITION, &disposition),
    ];
    Ok((headers, body).into_response())
}

/// Passes chunks on from a task of their own, which can give up on a stalled client and drop
/// `held`. The body itself could not: hyper does not poll it while the socket is full.
fn relay(
    mut chunks: impl Stream<Item = hbpage::Result<Bytes>> + Send + Unpin + 'static,
    held: impl Send + 'static,
) -> impl Stream<Item = Result<Bytes, BoxError>> {
    let (sender, mut receiver) = mpsc::channel(1);
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let _held = held;
        while let Some(chunk) = chunks.next().await {
            let sent = sender.send_timeout(chunk?, STALL).await;
            sent.map_err(|_| format!("the client read nothing for {STALL:?}"))?;
        }
        Ok::<_, BoxError>(())
    }));
    let failure = stream::once(task)
        .filter_map(async |ended| ended.unwrap_or_else(|panic| Err(panic.into())).err());
    stream::poll_fn(move |context| receiver.poll_recv(context))
        .map(Ok)
        .chain(failure.map(Err))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stalled_client_frees_its_slot_and_gets_no_clean_end() {
        let slot = Arc::new(());
        let body = relay(stream::repeat_with(|| Ok(Bytes::from("row"))), slot.clone());
        tokio::time::sleep(STALL / 2).await;
        assert_eq!(Arc::strong_count(&slot), 2);
        tokio::time::sleep(STALL).await;
        assert_eq!(Arc::strong_count(&slot), 1);
        let items: Vec<_> = body.collect().await;
        assert!(items.last().unwrap().is_err());
    }
}
