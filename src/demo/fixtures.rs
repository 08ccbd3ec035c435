//! Servers that are hard on a client, each with what the client must make of it.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::faults::{Fault, HEALTHY, Interceptor};
use super::http::{Request, Response, event};
use super::site::{Site, State};

/// The first integer that a double cannot hold.
pub const LARGE: u64 = (1 << 53) + 1;
pub const MANY_TOOLS: usize = 1000;
pub const PROBE: &str = "probe";
pub const DONE: &str = "the-final-result";
const MODERN: &str = "2026-07-28";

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
    fixture("discovery-id-malformed", Want::Refusal, probe, |site, request| {
        let mut response = (request.rpc() == "server/discover").then(|| site.handle(request))?;
        response.document().filter(|message| message.get("result").is_some())?["id"] =
            json!({"id": request.json["id"]});
        Some(response)
    })
    .modern(),
    fixture("cursor-repeats", Want::ListEnds, probe, |site, request| {
        site.edit_result(request, "tools/list", |result| result["nextCursor"] = json!("again"))
    }),
    fixture("sse-framing", Want::Tools(1), probe, |site, request| {
        let lines: String =
            format!("{:#}", listing(site, request)?).lines().map(|line| format!("data:{line}\r\n")).collect();
        let text = format!("\u{feff}: opening\r\n\r\n{lines}\r\n");
        Some(paced(text.as_bytes().chunks(41).map(<[u8]>::to_vec).collect(), Duration::from_millis(2)))
    })
    .http(),
    fixture("sse-unknown-fields", Want::Tools(1), probe, |site, request| {
        let ignorable = b"event: other\ndata: {}\n\nunknown: field\n".to_vec();
        Some(paced(vec![ignorable, event(&listing(site, request)?)], Duration::ZERO))
    })
    .http(),
    fixture("sse-keep-alives", Want::Tools(1), probe, |site, request| {
        let answer = event(&listing(site, request)?);
        Some(paced(
            std::iter::repeat_n(b": keep-alive\n\n".to_vec(), 20).chain([answer]).collect(),
            Duration::from_millis(25),
        ))
    })
    .http(),
    fixture("catalogue-empty", Want::Tools(0), |state| state.tools.clear(), |_, _| None),
    fixture(
        "catalogue-large",
        Want::Tools(MANY_TOOLS),
        |state| state.tools = (0..MANY_TOOLS).map(super::tools::filler).collect(),
        |_, _| None,
    ),
    fixture(
        "catalogue-paged",
        Want::Tools(3),
        |state| state.tools = (0..3).map(super::tools::filler).collect(),
        |site, request| {
            // The second page is empty.
            let page: usize =
                request.json["params"]["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
            site.edit_result(request, "tools/list", |result| {
                result["tools"] = [0, 2, 3]
                    .iter()
                    .zip(crate::base::json::items(&result["tools"]))
                    .filter(|(own, _)| **own == page)
                    .map(|(_, tool)| tool.clone())
                    .collect();
                (page < 3).then(|| result["nextCursor"] = json!((page + 1).to_string()));
            })
        },
    ),
];

/// Makes the site speak one version alone.
pub fn prepare(site: &Site, mode: &str, with_sign_in: bool) {
    let mut state = site.state();
    (state.modern, state.legacy, state.open) = (mode == MODERN, mode != MODERN, !with_sign_in);
    state.only_version = Some(mode.to_owned());
}

fn bounded() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": LARGE}}})
}

fn probe(state: &mut State) {
    state.tools =
        vec![("read", json!({"name": PROBE, "inputSchema": bounded(), "annotations": {"readOnlyHint": true}}))];
}

fn finish(result: &mut Value) {
    super::faults::remove(result, "structuredContent");
    (result["content"], result["isError"]) = (json!([{"type": "text", "text": DONE}]), json!(false));
}

fn listing(site: &Site, request: &Request) -> Option<Value> {
    (request.rpc() == "tools/list")
        .then(|| site.handle(request))?
        .document()
        .filter(|message| message.get("result").is_some())
        .cloned()
}

fn paced(chunks: Vec<Vec<u8>>, pause: Duration) -> Response {
    Response::events(stream::iter(chunks).then(move |chunk| async move {
        tokio::time::sleep(pause).await;
        chunk
    }))
}

fn rounds(site: &Site, request: &Request, needed: u64) -> Option<Response> {
    let round = request.json["params"]["requestState"].as_str().and_then(|state| state.parse().ok()).unwrap_or(1u64);
    site.edit_result(request, "tools/call", |result| match round < needed {
        true => *result = json!({"resultType": "input_required", "requestState": (round + 1).to_string()}),
        false => finish(result),
    })
}

/// Asks in the way of the era: in a result, or by a request of the server's own on the call's stream.
fn elicit(site: &Site, request: &Request) -> Option<Response> {
    const ASK: &str = "ask";
    let mut question = json!({"method": "elicitation/create", "params": {"mode": "form", "message": "How many?", "requestedSchema": bounded()}});
    if site.state().modern {
        return site.edit_result(request, "tools/call", |result| {
            match request.json["params"]["inputResponses"].get(ASK) {
                Some(_) => finish(result),
                None => *result = json!({"resultType": "input_required", "inputRequests": {ASK: question}}),
            }
        });
    }
    if request.json["id"] == ASK && request.rpc().is_empty() {
        let mut state = site.state();
        state.streams.remove(ASK)?.send(event(state.notes.get(ASK)?)).ok();
        return Some(Response::empty(202));
    }
    let held = site
        .edit_result(request, "tools/call", finish)?
        .document()
        .filter(|message| message.get("result").is_some())?
        .clone();
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    (question["jsonrpc"], question["id"]) = (json!("2.0"), json!(ASK));
    sender.send(event(&question)).ok();
    site.state().notes.insert(ASK.to_owned(), held);
    site.state().streams.insert(ASK.to_owned(), sender);
    Some(Response::events(stream::poll_fn(move |context| receiver.poll_recv(context))))
}
