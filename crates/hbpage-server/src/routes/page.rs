//! A page, and the links to its neighbours.

use axum::http::header::LINK;
use axum::http::{HeaderValue, Uri};
use axum::response::Response;
use hbpage::{At, Page, PageRequest, Stats};

use super::{large_json, schemas};
use crate::admission::Work;
use crate::call::Call;
use crate::parameters::Parameters;
use crate::problem::Problem;

/// Passing over more rows than this is a count's work, and takes a count's slot.
const SHALLOW_ROWS: u64 = 10_000;
/// nginx refuses a response whose headers pass 4 KiB. The cursors are in the body all the same.
const LONGEST_LINKS: usize = 3500;
const POSITIONS: [&str; 4] = ["cursor", "page", "offset", "tail"];

/// One page of rows
///
/// The first, unless one of `cursor`, `page`, `offset` and `tail` says otherwise.
#[utoipa::path(
    method(get, post),
    path = "/v1/tables/{table}/page",
    tag = "rows",
    responses((status = OK, description = "The page.", body = schemas::Page, headers(
        ("Link" = String, description = "RFC 8288 links: first, prev, next and last.")
    )))
)]
pub(crate) async fn page(uri: Uri, mut call: Call) -> Result<Response, Problem> {
    let mut at = position(&call.parameters)?;
    let mut came_sealed = false;
    if let At::Cursor(cursor) = &mut at
        && let Some(plain) = call.app.seal.open(cursor)?
    {
        (*cursor, came_sealed) = (plain, true);
    }
    let size = call
        .parameters
        .number("size")
        .unwrap_or(PageRequest::DEFAULT_SIZE);
    let total = call.parameters.is_set("total");
    let sorts = call.parameters.all("sort").any(|sort| !sort.is_empty());
    let counts = total || sorts || is_deep(&at, size);
    let _slot = call
        .admit(if counts { Work::Count } else { Work::Page })
        .await?;

    let request = PageRequest::new(at).size(size).total(total);
    let mut page =
        (call.table.page(&call.query, request).await).map_err(|error| call.problem(error))?;
    if call.app.scope.is_some() {
        page.stats = Stats::default();
        page.withheld &= call.tells_withheld();
        // A search that was cut short stops at any row, and the page after it begins there.
        if page.partial || came_sealed {
            for cursor in [&mut page.next, &mut page.prev].into_iter().flatten() {
                *cursor = call.app.seal.close(cursor)?;
            }
        }
    }
    let (body, links) = (page.to_json(), links(uri.path(), &call.parameters, &page));
    drop(page);
    let mut response = large_json(&call, body).await?;
    if let Some(links) = links {
        response.headers_mut().insert(LINK, links);
    }
    Ok(response)
}

fn position(parameters: &Parameters) -> Result<At, Problem> {
    let given = [
        parameters
            .text("cursor")
            .map(|cursor| At::Cursor(cursor.into())),
        parameters.text("page").map(At::page).transpose()?,
        parameters.number("offset").map(At::Offset),
        parameters.is_set("tail").then_some(At::Tail),
    ];
    let mut given = given.into_iter().flatten();
    match (given.next(), given.next()) {
        (at, None) => Ok(at.unwrap_or(At::First)),
        _ => Err(Problem::invalid(format!(
            "give only one of {}",
            POSITIONS.join(", ")
        ))),
    }
}

fn is_deep(at: &At, size: usize) -> bool {
    match at {
        At::Number(number) => number.saturating_sub(1).saturating_mul(size as u64) > SHALLOW_ROWS,
        At::Offset(offset) => *offset > SHALLOW_ROWS,
        at => matches!(at, At::Last),
    }
}

fn links(path: &str, parameters: &Parameters, page: &Page) -> Option<HeaderValue> {
    let query = parameters.encode_without(&POSITIONS);
    let targets = [
        ("first", "page=", Some("1")),
        ("prev", "cursor=", page.prev.as_deref()),
        ("next", "cursor=", page.next.as_deref()),
        ("last", "page=", Some("last")),
    ];
    let mut links = String::with_capacity(512);
    for (relation, name, value) in targets {
        let Some(value) = value else { continue };
        let opening = if links.is_empty() { "<" } else { ", <" };
        links.extend([
            opening,
            path,
            "?",
            &query,
            name,
            value,
            ">; rel=\"",
            relation,
            "\"",
        ]);
    }
    (links.len() <= LONGEST_LINKS).then(|| links.try_into().ok())?
}
