//! The credential that a request carries.

use super::Headers;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Access {
    #[default]
    None,
    Token(String),
    /// Fixed headers. They replace those of `--header`, and one with an empty value only removes its namesake.
    Key(Headers),
}
