//! The commands that prepare for a run: `init`, `login`, and the entries in real clients' files.

pub mod init;
pub mod install;
pub mod login;
