//! The vocabulary that every layer shares: plain values, with no I/O and no clock.

pub mod change;
pub mod contract;
pub mod describe;
pub mod directory;
pub mod exchange;
pub mod feature;
pub mod mcp;
pub mod oauth;
pub mod policy;
pub mod profile;
pub mod quirk;
pub mod record;
pub mod reply;
pub mod shape;
pub mod side_effect;
pub mod snapshot;
pub mod stack;
pub mod stage;
pub mod tool;
