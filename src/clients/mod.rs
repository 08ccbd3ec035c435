//! The real clients on this machine: finding them, configuring them and driving them. `run` needs none of it.

pub mod app;
pub mod change;
pub mod conformance;
pub mod drive;
pub mod edit;
pub mod entry;
mod file;
mod ledger;
pub mod machine;
#[cfg(test)]
mod tests;
pub mod verify;
pub mod view;
