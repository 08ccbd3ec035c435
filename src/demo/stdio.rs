//! The demo's endpoint over stdin and stdout.

use std::io::{self, Write};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::http::{Body, Request};
use super::site::Site;

/// What a process does with a message, in place of only answering it.
pub enum Misstep {
    /// Writes a line to stdout, and then answers.
    Print(&'static str),
    /// Writes a line to stderr, and exits with 1.
    Exit(&'static str),
    Ignore,
}

/// A process's misstep for each message; `None` where it behaves.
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
            Some(Misstep::Exit(words)) => {
                writeln!(io::stderr(), "{words}")?;
                return Ok(1);
            }
            Some(Misstep::Ignore) => continue,
            None => {}
        }
        let mut response = site.answer(&request);
        if let Some(opened) = response.headers.get("mcp-session-id") {
            session = Some(opened.clone());
        }
        if request.expects_reply()
            && let Some(message) = response.document()
        {
            writeln!(io::stdout(), "{message}")?;
        }
        if let Body::Stream(events) = response.body {
            tokio::spawn(print_messages(events));
        }
    }
    Ok(0)
}

async fn print_messages(mut events: BoxStream<'static, Vec<u8>>) {
    while let Some(event) = events.next().await {
        let text = String::from_utf8_lossy(&event);
        for message in text.lines().filter_map(|line| line.strip_prefix("data: ")) {
            writeln!(io::stdout(), "{message}").ok();
        }
    }
}

/// With the headers that HTTP would have carried.
fn as_request(json: Value, session: Option<&HeaderValue>) -> Request {
    let request = Request {
        method: Method::POST,
        path: "/mcp".to_owned(),
        fields: Default::default(),
        headers: HeaderMap::new(),
        json,
    };
    let version = request.meta_version().unwrap_or_default();
    let mirrored = [("mcp-protocol-version", version), ("mcp-method", request.rpc()), ("mcp-name", request.tool())];
    let mut headers = HeaderMap::new();
    for (name, value) in mirrored {
        if let Ok(value) = HeaderValue::from_str(value) {
            headers.insert(name, value);
        }
    }
    if let Some(session) = session {
        headers.insert("mcp-session-id", session.clone());
    }
    Request { headers, ..request }
}
