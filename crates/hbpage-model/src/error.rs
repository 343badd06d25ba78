//! The library's one error type.

use std::fmt;
use std::ops::Range;

use crate::wording::{self, Interface};

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

#[doc(hidden)]
pub const NO_TABLE_REMEDY: &str =
    "`hbpage tables` lists its tables, and `hbpage create` or `hbpage load` makes one";
#[doc(hidden)]
pub const NO_FAMILY_REMEDY: &str =
    "`hbpage tables` lists the table's families; check each `column` of the layout";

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
    /// The table, the snapshot, or the embedded store's file does not exist.
    NotFound,
    /// The cluster refused the user's identity or permissions.
    Denied,
    /// The cluster could not be reached in time.
    Unavailable,
    /// The budget ran out before an exact answer was found.
    Budget,
    /// The store took every write, but some have no effect, as under a cell stamped in the future.
    Ineffective,
    /// Other requests held all of a shared [`Allowance`](crate::Allowance) until the budget ran out.
    Busy,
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
    /// The message with its placeholders for options.
    template: String,
    place: Option<(String, Range<usize>)>,
    reason: Option<&'static str>,
    parts: Vec<(&'static str, String)>,
    io_kind: Option<std::io::ErrorKind>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// `message` has a placeholder for any option that it names; see [`wording`].
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let template = message.into();
        Self(Box::new(Details {
            kind,
            message: Interface::Rust.word(&template),
            template,
            place: None,
            reason: None,
            parts: Vec::new(),
            io_kind: None,
            source: None,
        }))
    }

    #[doc(hidden)]
    pub fn request(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Request, message)
    }

    /// `doing` completes "cannot …", as in "read orders.csv".
    #[doc(hidden)]
    pub fn io(doing: impl fmt::Display, cause: std::io::Error) -> Self {
        let io_kind = cause.kind();
        let mut error =
            Self::new(ErrorKind::Io, format!("cannot {doing}: {cause}")).caused_by(cause);
        error.0.io_kind = Some(io_kind);
        error
    }

    /// Keeps `cause` for [`std::error::Error::source`].
    pub(crate) fn caused_by(
        mut self,
        cause: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.0.source = Some(Box::new(cause));
        self
    }

    /// Points the error at some bytes of a condition.
    #[doc(hidden)]
    pub fn at(mut self, condition: &str, span: Range<usize>) -> Self {
        self.0.place = Some((condition.to_owned(), span));
        self
    }

    /// Gives the error a [reason](Self::reason).
    #[doc(hidden)]
    pub fn because(mut self, reason: &'static str) -> Self {
        self.0.reason = Some(reason);
        self
    }

    /// Adds one of the reason's [parts](Self::parts).
    #[doc(hidden)]
    pub fn with(mut self, name: &'static str, part: impl fmt::Display) -> Self {
        self.0.parts.push((name, format!("{part:.200}")));
        self
    }

    /// Puts words before the message.
    pub(crate) fn after(mut self, words: &str) -> Self {
        self.0.message.insert_str(0, &Interface::Rust.word(words));
        self.0.template.insert_str(0, words);
        self
    }

    /// Adds a line to the message.
    #[doc(hidden)]
    pub fn followed_by(mut self, line: impl fmt::Display) -> Self {
        let line = format!("\n{line}");
        self.0.message += &Interface::Rust.word(&line);
        self.0.template += &line;
        self
    }

    /// The message with its placeholders, to make it a part of another.
    #[doc(hidden)]
    pub fn template(&self) -> &str {
        &self.0.template
    }

    /// The options that the message names as its cause or remedy, such as `skip_bad`.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        wording::pieces(self.template()).filter_map(|(_, option)| option?.split(' ').next())
    }

    /// The same failure as the `hbpage` command words it. See [`Error::worded_for`].
    #[must_use]
    pub fn with_flags(&self) -> Self {
        self.worded_for(Interface::CommandLine)
    }

    /// The same failure, with options named as that interface names them: `--skip-bad` on the
    /// command line, where Rust has the method `skip_bad`. It has no source.
    #[must_use]
    pub fn worded_for(&self, interface: Interface) -> Self {
        Self(Box::new(Details {
            kind: self.0.kind,
            message: interface.word(self.template()),
            template: self.0.template.clone(),
            place: self.0.place.clone(),
            reason: self.0.reason,
            parts: self.0.parts.clone(),
            io_kind: self.0.io_kind,
            source: None,
        }))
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

    /// A stable name for a mistake in a query, such as `bad_value`, for a program with its own words.
    pub fn reason(&self) -> Option<&'static str> {
        self.0.reason
    }

    /// What the [reason](Self::reason) is about, such as a `field` and a `value`.
    pub fn parts(&self) -> &[(&'static str, String)] {
        &self.0.parts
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

impl std::error::Error for Error {
    /// The operating system's or the HBase client's error. The message already has its text.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_ref()?.as_ref())
    }
}

impl From<hbpage_common::Error> for Error {
    fn from(error: hbpage_common::Error) -> Self {
        use hbpage_common::ErrorKind as Cause;
        let kind = match error.kind() {
            Cause::Config => ErrorKind::Config,
            Cause::TableNotFound | Cause::SnapshotNotFound => ErrorKind::NotFound,
            Cause::NoSuchFamily => ErrorKind::Layout,
            Cause::Denied => ErrorKind::Denied,
            Cause::Unavailable | Cause::TableDisabled => ErrorKind::Unavailable,
            Cause::Invalid => ErrorKind::Request,
            _ => ErrorKind::Store,
        };
        let said = error.to_string();
        let message = match error.kind() {
            Cause::TableNotFound => format!("{said}: {}", NO_TABLE_REMEDY),
            Cause::NoSuchFamily => format!("{said}: {}", NO_FAMILY_REMEDY),
            _ => said,
        };
        Self::new(kind, message).caused_by(error)
    }
}

/// A task of ours ends early only if it panicked, or its runtime is shutting down.
impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(error) => Self::new(ErrorKind::Store, format!("the work was cut off: {error}"))
                .caused_by(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use crate::Layout;

    #[test]
    fn the_cause_is_kept_as_the_source() {
        let error = Layout::load("no such layout.toml").unwrap_err();
        let cause = error.source().and_then(|cause| cause.downcast_ref());
        assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    }

    #[test]
    fn only_the_command_line_hears_of_flags() {
        let error = Layout::raw("t").unwrap().split_keys(0).unwrap_err();
        assert_eq!(error.to_string(), "`regions` must be 1 to 4096");
        assert!(error.options().eq(["regions"]));
        assert_eq!(
            error.with_flags().to_string(),
            "--regions must be 1 to 4096"
        );
    }
}
