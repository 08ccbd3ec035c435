//! The report as people and other programs read it. A view only arranges what the report says.

pub mod actions;
pub(super) mod cause;
pub mod changes;
mod closing;
pub mod har;
pub mod html;
pub mod junit;
pub mod markdown;
pub(super) mod overview;
pub mod terminal;
pub mod words;
