//! The library's one error type.

use std::fmt;
use std::ops::Range;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms of what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The layout file is wrong.
    Layout,
    /// A field, value, condition or option of the request is wrong.
    Request,
    /// The cursor is damaged, or belongs to another query.
    Cursor,
    /// A record cannot be read or written.
    Record,
    /// The store's address or one of its settings is wrong.
    Config,
    /// The table, or the embedded store's file, does not exist.
    NotFound,
    /// The cluster refused the user's identity or permissions.
    Denied,
    /// The cluster could not be reached in time.
    Unavailable,
    /// The budget ran out before an exact answer was found.
    Budget,
    /// The store failed in some other way.
    Store,
    /// A local file could not be read or written.
    Io,
}

impl ErrorKind {
    /// Whether the request itself is wrong, so that repeating it cannot help.
    pub fn is_wrong_request(self) -> bool {
        matches!(
            self,
            Self::Layout
                | Self::Request
                | Self::Cursor
                | Self::Record
                | Self::Config
                | Self::NotFound
        )
    }
}

/// A failure, whose message names the place and the remedy.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<(String, Range<usize>)>,
    io_kind: Option<std::io::ErrorKind>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            place: None,
            io_kind: None,
        }))
    }

    pub(crate) fn request(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Request, message)
    }

    /// `doing` completes "cannot …", as in "read orders.csv".
    pub(crate) fn io(doing: impl fmt::Display, cause: std::io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, format!("cannot {doing}: {cause}"));
        error.0.io_kind = Some(cause.kind());
        error
    }

    /// Points the error at some bytes of a condition.
    pub(crate) fn at(mut self, condition: &str, span: Range<usize>) -> Self {
        self.0.place = Some((condition.to_owned(), span));
        self
    }

    /// Adds a line to the message.
    pub(crate) fn followed_by(mut self, line: impl fmt::Display) -> Self {
        self.0.message += &format!("\n{line}");
        self
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message alone, without the excerpt of a condition that `Display` adds.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The condition at fault, and the bytes of it that the message speaks of.
    pub fn place(&self) -> Option<(&str, Range<usize>)> {
        self.0
            .place
            .as_ref()
            .map(|(text, span)| (text.as_str(), span.clone()))
    }

    /// The operating system's reason for an [`ErrorKind::Io`], such as a closed pipe.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.0.io_kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTEXT_CHARS: usize = 40;
        f.write_str(self.message())?;
        let Some((text, span)) = self.place() else {
            return Ok(());
        };
        let one_line = |part: &str, skip: usize| -> String {
            let chars = part.chars().skip(skip).take(CONTEXT_CHARS);
            chars
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect()
        };
        let lead = &text[..span.start];
        let before = one_line(lead, lead.chars().count().saturating_sub(CONTEXT_CHARS));
        let (faulty, after) = (
            one_line(&text[span.clone()], 0),
            one_line(&text[span.end..], 0),
        );
        let columns = unicode_width::UnicodeWidthStr::width;
        let (indent, carets) = (
            " ".repeat(columns(before.as_str())),
            "^".repeat(columns(faulty.as_str()).max(1)),
        );
        write!(f, "\n  {before}{faulty}{after}\n  {indent}{carets}")
    }
}

impl std::error::Error for Error {}

/// A task of ours ends early only if it panicked, or its runtime is shutting down.
impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(error) => Self::new(ErrorKind::Store, format!("the work was cut off: {error}")),
        }
    }
}
