//! The one error that ends a command.

/// Bad usage or configuration, or a result that could not be written. The command exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub(crate) String);
