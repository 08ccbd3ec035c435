//! Helpers that know nothing of MCP or OAuth: text, JSON, HTML, files and secrets.

pub mod clock;
pub mod columns;
pub mod diff;
pub mod disk;
mod error;
pub mod html;
pub mod json;
mod lock;
pub mod secrets;
pub mod source;
pub mod text;
pub mod time_limit;

pub use self::error::UsageError;
pub use self::lock::lock;
