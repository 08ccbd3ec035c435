//! Finds the real clients on this machine, and adds a server to their files or takes it out again.

pub mod app;
pub mod change;
pub mod edit;
pub mod entry;
mod file;
mod ledger;
pub mod machine;
mod plan;
#[cfg(test)]
mod tests;
pub mod view;
