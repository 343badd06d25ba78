//! How a command ends when it does not succeed.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use crate::term;

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// An exit code, and what to tell the user.
#[derive(Debug)]
pub struct Failure {
    code: u8,
    message: Option<String>,
}

impl Failure {
    /// Whoever reads the output has had enough, as `head` does.
    const CLOSED_PIPE: Self = Self {
        code: 0,
        message: None,
    };

    /// What `diff --exit-code` ends with if it has found a difference.
    pub const DIFFERS: Self = Self {
        code: 3,
        message: None,
    };

    /// The request is wrong, so repeating it cannot help.
    pub fn request(message: impl Display) -> Self {
        Self::error(2, message)
    }

    /// The request was sound, and could not be carried out.
    pub fn failed(message: impl Display) -> Self {
        Self::error(1, message)
    }

    /// Stopped by the signal with this number; shells report that as 128 more.
    pub fn interrupted(signal: u8, hint: Option<String>) -> Self {
        Self {
            code: 128 + signal,
            message: hint,
        }
    }

    fn error(code: u8, message: impl Display) -> Self {
        Self {
            code,
            message: Some(format!("error: {message}")),
        }
    }

    /// Adds a line below the message.
    pub fn with_note(mut self, note: impl Display) -> Self {
        self.message = self.message.map(|message| format!("{message}\n{note}"));
        self
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            term::note(message);
        }
        self.code.into()
    }
}

impl From<hbpage::Error> for Failure {
    fn from(error: hbpage::Error) -> Self {
        let error = error.with_flags();
        match error.io_kind() {
            Some(io::ErrorKind::BrokenPipe) => Self::CLOSED_PIPE,
            _ if error.kind().is_wrong_request() => Self::request(error),
            _ => Self::failed(error),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::CLOSED_PIPE,
            _ => Self::failed(error),
        }
    }
}
