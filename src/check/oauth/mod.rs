//! The checks on signing in, from the challenge to the token, with a file for each stage.

pub mod authorize;
pub mod discovery;
pub mod register;
pub mod token;
