//! OAuth as MCP clients use it. Each step returns what it got, or why the client stops.

pub mod authorize;
mod browser;
pub mod discovery;
mod login;
pub mod register;
pub mod token;

pub use self::browser::{Browser, Callback, Show};
pub use self::login::{Login, LoginSettings, NoBrowser};
