//! The web page's files, compiled in.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::get;

/// Nothing from elsewhere, nothing inline, and no string may become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($media_type:literal: $($name:literal)+) => {
        &[$((concat!("/web/", $name), $media_type, include_str!(concat!("../../web/", $name)))),+]
    };
}

/// Paths, each with its media type and text.
const FILES: &[&[(&str, &str, &str)]] = &[
    &[(
        "/",
        "text/html; charset=utf-8",
        include_str!("../../web/index.html"),
    )],
    files!("image/svg+xml": "logo.svg"),
    files!("text/css; charset=utf-8": "base.css" "page.css"),
    files!("text/javascript; charset=utf-8":
        "api.js" "chart.js" "columns.js" "detail.js" "dom.js" "download.js" "figures.js" "filters.js"
        "format.js" "grid.js" "language.js" "main.js" "pager.js" "plan.js"
        "problem.js" "rows.js" "slips.js" "state.js" "summary.js" "waiting.js"
        "words.js"),
];

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = FILES.iter().copied().flatten();
    files.fold(Router::new(), |router, &(path, media_type, text)| {
        let headers = [
            (CONTENT_TYPE, media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (REFERRER_POLICY, "no-referrer"),
        ];
        router.route(path, get((headers, text)))
    })
}
