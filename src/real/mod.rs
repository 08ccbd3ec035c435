//! Real clients: watched through a proxy, or driven on this machine. A run needs none of this.

pub mod conformance;
pub mod drive;
pub mod observe;
pub mod verify;
