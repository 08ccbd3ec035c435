//! The vocabulary that every layer shares: plain values, with no I/O and no clock.

pub mod describe;
pub mod exchange;
pub mod profile;
pub mod quirk;
pub mod stage;
pub mod tool;
