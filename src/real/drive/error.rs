//! Why a real client did not do what it was asked.

use std::fmt;

/// Each holds the whole message for the user.
#[derive(Clone, Debug, PartialEq)]
pub enum DriveError {
    /// It did not finish within `--timeout`. A slow machine looks the same as a client that hangs.
    NoAnswer(String),
    /// It did not go on, and gave no reason. The words are ours.
    Silent(String),
    /// It gave an error, or could not be run.
    Failed(String),
}

impl DriveError {
    /// The same kind of error, with `subject: ` before its message.
    pub fn about(self, subject: &str) -> Self {
        match self {
            Self::NoAnswer(message) => Self::NoAnswer(format!("{subject}: {message}")),
            Self::Silent(message) => Self::Silent(format!("{subject}: {message}")),
            Self::Failed(message) => Self::Failed(format!("{subject}: {message}")),
        }
    }
}

impl fmt::Display for DriveError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NoAnswer(message) | Self::Silent(message) | Self::Failed(message)) = self;
        formatter.write_str(message)
    }
}

impl std::error::Error for DriveError {}

impl From<String> for DriveError {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl From<DriveError> for String {
    fn from(error: DriveError) -> Self {
        error.to_string()
    }
}
