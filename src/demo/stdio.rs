//! The demo's endpoint over stdin and stdout.

use std::io::{self, Write};

use futures_util::StreamExt;
use http::{HeaderMap, Method};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::http::{Body, Request};
use super::site::Site;

/// What a process does with a message, in place of only answering it.
pub enum Misstep {
    Print(&'static str),
    Exit(&'static str),
    Ignore,
}

pub type Habit = fn(&Request) -> Option<Misstep>;

/// Serves until stdin closes, and returns the exit code.
pub async fn serve(site: &Site, habit: Option<Habit>) -> io::Result<u8> {
    site.state().open = true;
    let mut session = None;
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let request = as_request(serde_json::from_str(&line).unwrap_or_default(), session.as_ref());
        match habit.and_then(|habit| habit(&request)) {
            Some(Misstep::Print(words)) => writeln!(io::stdout(), "{words}")?,
            Some(Misstep::Exit(words)) => return writeln!(io::stderr(), "{words}").map(|()| 1),
            Some(Misstep::Ignore) => continue,
            None => {}
        }
        let mut response = site.answer(&request);
        session = response.headers.get("mcp-session-id").cloned().or(session);
        if let Some(message) =
            response.document().filter(|_| !request.json["id"].is_null() && !request.rpc().is_empty())
        {
            writeln!(io::stdout(), "{message}")?;
        }
        if let Body::Stream(events) = response.body {
            tokio::spawn(events.for_each(|event| async move {
                String::from_utf8_lossy(&event)
                    .lines()
                    .filter_map(|line| line.strip_prefix("data: "))
                    .for_each(|message| drop(writeln!(io::stdout(), "{message}")));
            }));
        }
    }
    Ok(0)
}

/// With the headers that HTTP would have carried.
fn as_request(json: Value, session: Option<&http::HeaderValue>) -> Request {
    let mut request = Request {
        method: Method::POST,
        path: "/mcp".to_owned(),
        fields: Default::default(),
        headers: HeaderMap::new(),
        json,
    };
    let version =
        request.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str().unwrap_or_default();
    let mirrored = [("mcp-protocol-version", version), ("mcp-method", request.rpc()), ("mcp-name", request.tool())];
    let mirrored = mirrored.map(|(name, value)| (name, value.parse().ok()));
    for (name, value) in mirrored.into_iter().chain([("mcp-session-id", session.cloned())]) {
        value.map(|value| request.headers.insert(name, value));
    }
    request
}
