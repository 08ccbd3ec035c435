//! Pure readers: an exchange goes in, and a value comes out with the quirks that were seen in it.
//!
//! A client that we imitate and one that we overhear are judged by the same readers.

pub mod button_labels;
pub mod call;
pub mod challenge;
pub mod csp;
pub mod document;
pub mod form;
pub mod login;
pub mod rpc;
pub mod server_card;
pub mod signatures;
pub mod token;
