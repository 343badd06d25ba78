//! Which route a path names, for the access check, the parameters, the log and the metrics.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Page,
    Count,
    Export,
    Parts,
    Explain,
    Summary,
    Timeline,
    Row,
    Storage,
    Tables,
    Health,
    Metrics,
    OpenApi,
    Web,
    Other,
}

impl Route {
    const ON_TABLE: [Self; 9] = [
        Self::Page,
        Self::Count,
        Self::Export,
        Self::Parts,
        Self::Explain,
        Self::Summary,
        Self::Timeline,
        Self::Row,
        Self::Storage,
    ];

    pub(crate) fn of(path: &str) -> Self {
        if let Some((_, action)) = path
            .strip_prefix("/v1/tables/")
            .and_then(|rest| rest.split_once('/'))
        {
            let named = Self::ON_TABLE
                .into_iter()
                .find(|route| route.name() == action);
            return named.unwrap_or(Self::Other);
        }
        match path {
            "/v1/tables" => Self::Tables,
            "/healthz" => Self::Health,
            "/metrics" => Self::Metrics,
            "/openapi.json" => Self::OpenApi,
            _ if path == "/" || path.starts_with("/web/") => Self::Web,
            _ => Self::Other,
        }
    }

    /// The table in a path that has one.
    pub(crate) fn table_of(path: &str) -> Cow<'_, str> {
        percent_decode_str(path.split('/').nth(3).unwrap_or_default()).decode_utf8_lossy()
    }

    pub(crate) fn is_on_table(self) -> bool {
        Self::ON_TABLE.contains(&self)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Page => "page",
            Self::Count => "count",
            Self::Export => "export",
            Self::Parts => "parts",
            Self::Explain => "explain",
            Self::Summary => "summary",
            Self::Timeline => "timeline",
            Self::Row => "row",
            Self::Storage => "storage",
            Self::Tables => "tables",
            Self::Health => "healthz",
            Self::Metrics => "metrics",
            Self::OpenApi => "openapi",
            Self::Web => "web",
            Self::Other => "other",
        }
    }

    /// A probe carries no token, and the web page has to load before it can ask for one.
    pub(crate) fn is_public(self) -> bool {
        matches!(self, Self::Health | Self::Web)
    }
}
