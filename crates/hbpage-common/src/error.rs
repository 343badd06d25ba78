//! The error that callers see.

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a peer sent in place of the protocol. It completes "the server sent …".
pub type Malformed = &'static str;

/// What went wrong, in terms of what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The cluster's address or a setting is wrong.
    Config,
    /// The table does not exist.
    TableNotFound,
    /// The snapshot does not exist.
    SnapshotNotFound,
    /// A snapshot's file is damaged or missing.
    Damaged,
    /// The table exists but is disabled.
    TableDisabled,
    /// The table has no such column family.
    NoSuchFamily,
    /// The user could not log in, or lacks a permission.
    Denied,
    /// The cluster could not be reached, or did not recover, within the retries and time allowed.
    Unavailable,
    /// The cluster cannot do what was asked, usually because it is too old.
    Unsupported,
    /// The request cannot be sent as it stands.
    Invalid,
    /// A server failed in some other way.
    Server,
}

/// A failure, after any retries. Its message names the address tried, the table and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    #[doc(hidden)]
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
