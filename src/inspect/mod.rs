//! Pure readers: an exchange goes in, and a value comes out with the quirks that were seen in it.
//!
//! A client that we imitate and one that we overhear are judged by the same readers. What follows from a quirk is
//! not decided here: that is in the client's profile.

pub mod address;
pub mod audience;
pub mod button_labels;
pub mod call;
pub mod challenge;
pub mod csp;
pub mod document;
mod events;
pub mod extra;
pub mod form;
pub mod framing;
pub mod handshake;
pub mod items;
pub mod listing;
pub mod login;
pub mod metadata;
mod pointer;
pub mod redirect;
pub mod registration;
pub mod result;
pub mod rpc;
pub mod screen;
pub mod server_card;
pub mod shapes;
pub mod signatures;
pub mod stream;
pub mod token;
pub mod tools;
pub mod transcript;
pub mod widget;
