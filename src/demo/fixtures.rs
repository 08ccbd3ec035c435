//! Servers that are hard on a client, each with what the client must make of it.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::faults::{Fault, HEALTHY, Interceptor, remove};
use super::http::{Request, Response, event};
use super::mcp::MODERN;
use super::site::{Site, State};
use super::tools::filler;
use crate::base::json::items;

/// The first integer that a double cannot hold.
pub const LARGE: u64 = (1 << 53) + 1;
pub const MANY_TOOLS: usize = 1000;
/// The name of the one tool that most fixtures have.
pub const PROBE: &str = "probe";
/// The text of that tool's last result.
pub const DONE: &str = "the-final-result";
/// The id of the server's question to the client.
const ASK: &str = "ask";

/// What a client must make of a fixture.
#[derive(Clone, Copy)]
pub enum Want {
    Tools(usize),
    /// The result of a call.
    Result,
    ExactSchema,
    ExactQuestion,
    /// No tools, and no hang.
    Refusal,
    ListEnds,
    CallEnds,
}

pub struct Fixture {
    pub name: &'static str,
    pub want: Want,
    pub server: Fault,
    only_modern: bool,
    only_http: bool,
}

impl Fixture {
    /// Whether it can be played in the protocol version `mode`, over stdio or else HTTP.
    pub fn applies(&self, mode: &str, stdio: bool) -> bool {
        (mode == MODERN || !self.only_modern) && !(stdio && self.only_http)
    }

    const fn modern(self) -> Self {
        Self { only_modern: true, ..self }
    }

    const fn http(self) -> Self {
        Self { only_http: true, ..self }
    }
}

const fn fixture(name: &'static str, want: Want, setup: fn(&mut State), intercept: Interceptor) -> Fixture {
    Fixture { name, want, server: HEALTHY.setup(setup).intercept(intercept), only_modern: false, only_http: false }
}

/// The first shows that the client can connect at all.
pub const ALL: &[Fixture] = &[
    fixture("one-tool", Want::Tools(1), probe, |_, _| None),
    fixture("one-call", Want::Result, probe, |site, request| site.edit_result(request, "tools/call", finish)),
    fixture("large-integer-in-tool-schema", Want::ExactSchema, probe, |_, _| None),
    fixture("large-integer-in-elicitation", Want::ExactQuestion, probe, elicit),
    fixture("three-rounds", Want::Result, probe, |site, request| rounds(site, request, 3)).modern(),
    fixture("endless-rounds", Want::CallEnds, probe, |site, request| rounds(site, request, u64::MAX)).modern(),
    fixture("discovery-id-malformed", Want::Refusal, probe, discovery_id_malformed).modern(),
    fixture("cursor-repeats", Want::ListEnds, probe, cursor_repeats),
    fixture("sse-framing", Want::Tools(1), probe, sse_framing).http(),
    fixture("sse-unknown-fields", Want::Tools(1), probe, sse_unknown_fields).http(),
    fixture("sse-keep-alives", Want::Tools(1), probe, sse_keep_alives).http(),
    fixture("catalogue-empty", Want::Tools(0), |state| state.tools.clear(), |_, _| None),
    fixture("catalogue-large", Want::Tools(MANY_TOOLS), |state| fill(state, MANY_TOOLS), |_, _| None),
    fixture("catalogue-paged", Want::Tools(3), |state| fill(state, 3), catalogue_paged),
];

/// Makes the site speak one version alone.
pub fn prepare(site: &Site, mode: &str, with_sign_in: bool) {
    let mut state = site.state();
    state.modern = mode == MODERN;
    state.legacy = mode != MODERN;
    state.open = !with_sign_in;
    state.only_version = Some(mode.to_owned());
}

fn bounded() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": LARGE}}})
}

fn probe(state: &mut State) {
    state.tools =
        vec![("read", json!({"name": PROBE, "inputSchema": bounded(), "annotations": {"readOnlyHint": true}}))];
}

fn fill(state: &mut State, count: usize) {
    state.tools = (0..count).map(filler).collect();
}

fn finish(result: &mut Value) {
    remove(result, "structuredContent");
    result["content"] = json!([{"type": "text", "text": DONE}]);
    result["isError"] = json!(false);
}

fn discovery_id_malformed(site: &Site, request: &Request) -> Option<Response> {
    let mut response = site.handle_method(request, "server/discover")?;
    response.success()?["id"] = json!({"id": request.json["id"]});
    Some(response)
}

fn cursor_repeats(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/list", |result| result["nextCursor"] = json!("again"))
}

/// A BOM, a comment, CRLF and several `data` lines, in small pieces.
fn sse_framing(site: &Site, request: &Request) -> Option<Response> {
    let pretty = format!("{:#}", listing(site, request)?);
    let lines: String = pretty.lines().map(|line| format!("data:{line}\r\n")).collect();
    let text = format!("\u{feff}: opening\r\n\r\n{lines}\r\n");
    Some(paced(text.as_bytes().chunks(41).map(<[u8]>::to_vec).collect(), Duration::from_millis(2)))
}

fn sse_unknown_fields(site: &Site, request: &Request) -> Option<Response> {
    let ignorable = b"event: other\ndata: {}\n\nunknown: field\n".to_vec();
    Some(paced(vec![ignorable, event(&listing(site, request)?)], Duration::ZERO))
}

fn sse_keep_alives(site: &Site, request: &Request) -> Option<Response> {
    let answer = event(&listing(site, request)?);
    let mut chunks = vec![b": keep-alive\n\n".to_vec(); 20];
    chunks.push(answer);
    Some(paced(chunks, Duration::from_millis(25)))
}

/// Three tools on four pages. The second page is empty.
fn catalogue_paged(site: &Site, request: &Request) -> Option<Response> {
    const PAGE_OF_TOOL: [usize; 3] = [0, 2, 3];
    let page: usize = request.json["params"]["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    site.edit_result(request, "tools/list", |result| {
        let mut tools = Vec::new();
        for (tool, its_page) in items(&result["tools"]).iter().zip(PAGE_OF_TOOL) {
            if its_page == page {
                tools.push(tool.clone());
            }
        }
        result["tools"] = Value::Array(tools);
        if page < 3 {
            result["nextCursor"] = json!((page + 1).to_string());
        }
    })
}

/// The message that rightly answers `tools/list`.
fn listing(site: &Site, request: &Request) -> Option<Value> {
    site.handle_method(request, "tools/list")?.success().cloned()
}

fn paced(chunks: Vec<Vec<u8>>, pause: Duration) -> Response {
    Response::events(stream::iter(chunks).then(move |chunk| async move {
        tokio::time::sleep(pause).await;
        chunk
    }))
}

/// Gives a call its result only in the round `needed`.
fn rounds(site: &Site, request: &Request, needed: u64) -> Option<Response> {
    let round = request.json["params"]["requestState"].as_str().and_then(|state| state.parse().ok()).unwrap_or(1u64);
    site.edit_result(request, "tools/call", |result| {
        if round < needed {
            *result = json!({"resultType": "input_required", "requestState": (round + 1).to_string()});
        } else {
            finish(result);
        }
    })
}

/// Asks in the way of the era: in a result, or by a request of the server's own on the call's stream.
fn elicit(site: &Site, request: &Request) -> Option<Response> {
    if site.state().modern {
        ask_in_result(site, request)
    } else if request.json["id"] == ASK && request.rpc().is_empty() {
        release_result(site)
    } else {
        ask_on_stream(site, request)
    }
}

fn question() -> Value {
    json!({
        "method": "elicitation/create",
        "params": {"mode": "form", "message": "How many?", "requestedSchema": bounded()},
    })
}

fn ask_in_result(site: &Site, request: &Request) -> Option<Response> {
    site.edit_result(request, "tools/call", |result| {
        if request.json["params"]["inputResponses"].get(ASK).is_some() {
            finish(result);
        } else {
            *result = json!({"resultType": "input_required", "inputRequests": {ASK: question()}});
        }
    })
}

/// Holds the call's result in the notes until the client has answered.
fn ask_on_stream(site: &Site, request: &Request) -> Option<Response> {
    let held = site.edit_result(request, "tools/call", finish)?.success()?.clone();
    let mut question = question();
    question["jsonrpc"] = json!("2.0");
    question["id"] = json!(ASK);
    let (sender, mut receiver) = mpsc::unbounded_channel();
    sender.send(event(&question)).ok();
    site.state().notes.insert(ASK.to_owned(), held);
    site.state().streams.insert(ASK.to_owned(), sender);
    Some(Response::events(stream::poll_fn(move |context| receiver.poll_recv(context))))
}

/// Sends the result that is held, and ends the call's stream.
fn release_result(site: &Site) -> Option<Response> {
    let mut state = site.state();
    let stream = state.streams.remove(ASK)?;
    stream.send(event(state.notes.get(ASK)?)).ok();
    Some(Response::empty(202))
}
