//! The columns of the matrix, and what a client's stages put into them.

use serde::{Serialize, Serializer};

use super::event::Moment;
use super::stored::{Client, clean};
use crate::report::Mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    Connect,
    Discovery,
    Oauth,
    Handshake,
    Tools,
    Calls,
}

impl Column {
    const ALL: [Self; 6] = [Self::Connect, Self::Discovery, Self::Oauth, Self::Handshake, Self::Tools, Self::Calls];
}

#[derive(Clone, Serialize)]
pub struct Cell {
    pub outcome: Mark,
    /// The protocol version, or a count.
    pub detail: Option<Box<str>>,
    #[serde(rename = "timestamp")]
    pub when: Moment,
}

/// A place for each column.
#[derive(Default)]
pub struct Cells(pub [Option<Cell>; Column::ALL.len()]);

impl Serialize for Cells {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Column::ALL.iter().zip(&self.0))
    }
}

/// The column of a stage, or of an older gate's dimension by the words in it.
pub fn column_named(name: &str) -> Option<Column> {
    const WORDS: [(Column, &[&str]); 6] = [
        (Column::Discovery, &["discover", "metadata", "known", "challenge"]),
        (Column::Oauth, &["auth", "regist", "dcr", "token", "pkce", "redirect"]),
        (Column::Handshake, &["initiali", "handshake", "session"]),
        (Column::Calls, &["call"]),
        (Column::Tools, &["tool", "catalog", "scope"]),
        (Column::Connect, &["connect", "tls", "dns"]),
    ];
    let name = name.to_ascii_lowercase();
    WORDS.into_iter().find(|(_, words)| words.iter().any(|word| name.contains(word))).map(|(column, _)| column)
}

/// The cells of a client in a summary. A stage that was not tested has none.
pub fn of_client(client: &Client<'_>, when: Moment) -> Vec<(Column, Cell)> {
    let count = |count: Option<usize>| count.map(|count| count.to_string());
    let oauth = sign_in_mark(client);
    // A bearer may have carried the client past the login page.
    let up_to_login = (oauth <= Mark::Warn && client.mark("token") == Mark::Skip).then(|| "to the login".to_owned());
    let stages = [
        (Column::Connect, "connect", client.mark("connect"), None),
        (Column::Discovery, "discovery", client.mark("discovery"), None),
        (Column::Oauth, "", oauth, up_to_login),
        (Column::Handshake, "initialize", client.mark("initialize"), client.protocol_version.map(clean)),
        (Column::Tools, "tools", client.mark("tools"), count(client.tool_count)),
        (Column::Calls, "calls", client.mark("calls"), count(client.call_count)),
    ];
    let mut cells = Vec::new();
    for (column, stage, outcome, detail) in stages {
        if outcome == Mark::Skip {
            continue;
        }
        let detail = if client.stopped_at == Some(stage) { None } else { detail.map(Into::into) };
        cells.push((column, Cell { outcome, detail, when }));
    }
    cells
}

/// The worst of the stages of sign-in. It is no pass while one of them is untested.
fn sign_in_mark(client: &Client<'_>) -> Mark {
    let stages = ["register", "authorize", "token"];
    let worst = stages.into_iter().map(|stage| client.mark(stage)).max().unwrap_or(Mark::Skip);
    let is_any_untested = stages.iter().any(|stage| client.untested.contains(stage));
    if worst <= Mark::Warn && is_any_untested { Mark::Skip } else { worst }
}
