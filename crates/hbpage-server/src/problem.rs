//! Errors as RFC 9457 problem objects.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use hbpage::{ErrorKind, Interface};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

/// What went wrong. These names are stable; the wording of `detail` is not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    InvalidRequest,
    InvalidCursor,
    UnknownParameter,
    ScopeMissing,
    Unauthorized,
    HostNotAllowed,
    RouteNotFound,
    TableNotFound,
    RowNotFound,
    MethodNotAllowed,
    BodyTooLarge,
    UnsupportedMediaType,
    BudgetExceeded,
    Internal,
    StoreDenied,
    StoreFailed,
    StoreUnavailable,
    Busy,
    HttpVersion,
    RequestTimeout,
}

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest
            | Self::InvalidCursor
            | Self::UnknownParameter
            | Self::ScopeMissing => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::HostNotAllowed => StatusCode::FORBIDDEN,
            Self::RouteNotFound | Self::TableNotFound | Self::RowNotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::BudgetExceeded => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::StoreDenied | Self::StoreFailed => StatusCode::BAD_GATEWAY,
            Self::StoreUnavailable | Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::HttpVersion => StatusCode::HTTP_VERSION_NOT_SUPPORTED,
        }
    }
}

/// An RFC 9457 problem.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// The name of the HTTP status.
    title: &'static str,
    status: u16,
    pub(crate) code: Code,
    /// The place and the remedy, for a person.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    place: Option<Box<Place>>,
    /// For a mistake in a query, a stable name for it, such as `bad_value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    reason: Option<&'static str>,
    /// What the reason is about, such as a `field` and a `value`. `option` is the parameter at fault.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false, value_type = BTreeMap<String, String>)]
    parts: BTreeMap<&'static str, String>,
    /// What the log says and the caller is not told.
    #[serde(skip)]
    withheld: Option<String>,
}

/// The faulty part of a condition, in Unicode code points from 0. `end` is not included.
#[derive(Clone, Debug, Serialize, ToSchema)]
struct Place {
    condition: String,
    start: usize,
    end: usize,
}

impl Problem {
    pub(crate) fn new(code: Code, detail: impl Into<String>) -> Self {
        Self {
            title: code.status().canonical_reason().unwrap_or_default(),
            status: code.status().as_u16(),
            code,
            detail: detail.into(),
            place: None,
            reason: None,
            parts: BTreeMap::new(),
            withheld: None,
        }
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, detail)
    }

    /// Leaves the detail to the log: the store's errors name hosts, regions and so other rows' keys.
    pub(crate) fn discreet(mut self) -> Self {
        let public = match self.code {
            Code::StoreUnavailable => "the store cannot be reached; the server's log says why",
            Code::Internal | Code::StoreDenied | Code::StoreFailed => {
                "the store cannot be read; the server's log says why"
            }
            _ => return self,
        };
        self.withheld = Some(std::mem::replace(&mut self.detail, public.into()));
        self
    }

    /// What the operator needs to know. A wrong request's detail quotes users' data, so it is not.
    pub(crate) fn cause(&self) -> Option<&str> {
        (self.status >= 500).then(|| self.withheld.as_deref().unwrap_or(&self.detail))
    }
}

impl From<hbpage::Error> for Problem {
    fn from(error: hbpage::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Cursor => Code::InvalidCursor,
            ErrorKind::NotFound => Code::TableNotFound,
            ErrorKind::Budget => Code::BudgetExceeded,
            ErrorKind::Busy => Code::Busy,
            ErrorKind::Denied => Code::StoreDenied,
            ErrorKind::Unavailable => Code::StoreUnavailable,
            // The store's address and settings are the operator's, not the caller's.
            ErrorKind::Store | ErrorKind::Config => Code::StoreFailed,
            kind if kind.is_wrong_request() => Code::InvalidRequest,
            _ => Code::Internal,
        };
        let place = error.place().map(|(condition, span)| {
            let characters = |end| condition.char_indices().take_while(|c| c.0 < end).count();
            Box::new(Place {
                condition: condition.to_owned(),
                start: characters(span.start),
                end: characters(span.end),
            })
        });
        // Only the operator, who has the command line, can mend a failure of the server's.
        let reader = match code.status().is_server_error() {
            true => Interface::CommandLine,
            false => Interface::Http,
        };
        Self {
            place,
            reason: error.reason(),
            parts: error.parts().iter().cloned().collect(),
            ..Self::new(code, error.worded_for(reader).message())
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        let headers = response.headers_mut();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        } else if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
