//! What one overheard exchange says: which step it was, whether the answer was right, and what should follow.

use http::Method;
use serde_json::Value;

use super::sign_in;
use crate::base::{json, text};
use crate::inspect::challenge;
use crate::model::describe;
use crate::model::exchange::{Exchange, ExchangeRef, Kind, WireError};
use crate::model::mcp::MODERN;
use crate::model::record::{Cause, Stop};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::run::journey;
use crate::wire::Wire;

/// What a silence after a right answer would mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// The client should have sent this.
    Expected(Stage, &'static str),
    /// It is not for us to see, for this reason.
    OutOfSight(Stage, String),
    /// The client has all that it came for.
    Nothing,
}

pub enum Step {
    Ok {
        passes: Option<Stage>,
        words: String,
        next: Next,
    },
    /// A client may well go on after it. If it does not, this is why.
    Failed(Stop),
    /// It may be nobody's fault.
    Doubtful(Stop),
    Ignored,
}

pub fn right(passes: impl Into<Option<Stage>>, words: impl Into<String>, next: Next) -> Step {
    Step::Ok { passes: passes.into(), words: words.into(), next }
}

pub fn wrong(stage: Stage, why: Cause, detail: impl Into<String>, exchange: &ExchangeRef) -> Step {
    Step::Failed(Stop::new(stage, why, detail).at(exchange))
}

/// What a request is for, by its looks. `None`: nothing to do with MCP, or a page of a login.
pub fn kind(exchange: &Exchange, endpoint: &url::Url) -> Option<Kind> {
    let (request, path) = (&exchange.request, exchange.request.url.path());
    let at_endpoint = path.trim_end_matches('/') == endpoint.path().trim_end_matches('/');
    Some(match json::object(&request.body).unwrap_or_default() {
        _ if path.contains("/.well-known/oauth-protected-resource") => Kind::ResourceMetadata,
        _ if ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"]
            .iter()
            .any(|known| path.contains(known)) =>
        {
            Kind::IssuerMetadata
        }
        body if body.get("jsonrpc").is_some() => Kind::Mcp,
        body if body.get("redirect_uris").is_some() || sign_in::field(request, "grant_type").is_some() => Kind::OAuth,
        _ if sign_in::field(request, "response_type").is_some() || sign_in::callback(exchange).is_some() => {
            Kind::Browser
        }
        _ if at_endpoint => Kind::Mcp,
        _ => return None,
    })
}

/// `message` is the request's, and `reply` is absent if the answer could not be seen.
pub fn mcp(exchange: &ExchangeRef, message: &Value, reply: Option<&Reply>, declares_tools: bool) -> Step {
    let method = message["method"].as_str().unwrap_or_default();
    let stage = match method {
        "initialize" | "server/discover" | "notifications/initialized" => Stage::Initialize,
        "tools/call" => Stage::Calls,
        _ => Stage::Tools,
    };
    let status = exchange.status().unwrap_or_default();
    let on_to_tools = if declares_tools { Next::Expected(Stage::Tools, "tools/list") } else { Next::Nothing };
    let result = reply.and_then(Reply::result);
    match (method, reply) {
        _ if status == 401 && exchange.request.headers.get("authorization").is_none() => challenged(exchange),
        _ if exchange.location().is_some() => right(
            None,
            describe::exchange(exchange),
            Next::OutOfSight(stage, "the redirect was not followed here".to_owned()),
        ),
        ("", _)
            if exchange.request.method == Method::GET
                && exchange.request.headers.get(crate::model::mcp::SESSION_HEADER).is_some() =>
        {
            let is_fine = status == 405 || (exchange.succeeded() && exchange.is_event_stream());
            if is_fine {
                Step::Ignored
            } else {
                Step::Failed(Stop::answer(stage, exchange).because("that was the stream for the server's own messages"))
            }
        }
        ("notifications/initialized", _) if status == 202 => {
            right(stage, "202 to notifications/initialized", on_to_tools)
        }
        ("notifications/initialized", _) => {
            Step::Failed(Stop::answer(stage, exchange).because("notifications/initialized must be answered with 202"))
        }
        ("", _) if status >= 500 || exchange.status().is_none() && exchange.error.is_some() => {
            Step::Failed(Stop::answer(Stage::Connect, exchange))
        }
        ("ping", _) => Step::Ignored,
        // A tool may take its time, and a user may cancel it.
        ("tools/call", _) if matches!(exchange.error, Some(WireError::Timeout(_))) => {
            Step::Doubtful(Stop::answer(stage, exchange).because("that was a call, which is slow, or was cancelled"))
        }
        _ if method.is_empty() || message["id"].is_null() => Step::Ignored,
        (_, None) => right(
            None,
            format!("{method} was passed on"),
            Next::OutOfSight(stage, format!("the answer to {method} could not be seen")),
        ),
        ("initialize", Some(reply)) => {
            let asked = message["params"]["protocolVersion"].as_str().unwrap_or_default();
            match journey::initialized(reply, asked, || Stop::reply(stage, reply)) {
                Err(stop) => Step::Failed(stop),
                Ok(version) if version != asked => wrong(
                    stage,
                    Cause::Version,
                    format!("the client asked for {}, and the server answered {version}", text::excerpt(asked)),
                    exchange,
                ),
                Ok(_) if let Err(stop) = sign_in::flawless(stage, journey::shape::quirks(reply, false)) => {
                    Step::Failed(stop.at(exchange))
                }
                Ok(_) => right(
                    None,
                    format!("{status} and a valid `initialize` result"),
                    Next::Expected(stage, "`notifications/initialized`"),
                ),
            }
        }
        ("server/discover", Some(_))
            if result.is_some_and(|result| json::strings(&result["supportedVersions"]).contains(&MODERN)) =>
        {
            right(stage, format!("{status} and a valid `server/discover` result"), on_to_tools)
        }
        ("tools/list", Some(reply)) if result.is_some() => match reply.listed(0) {
            Some(_) => right(stage, format!("{status} and a valid `tools/list` result"), Next::Nothing),
            None => Step::Failed(Stop::answer(stage, exchange).because("the result of tools/list has no tools array")),
        },
        ("tools/call", Some(reply)) if result.is_some() || (exchange.succeeded() && reply.error_code().is_some()) => {
            right(stage, "a call was answered", Next::Nothing)
        }
        ("server/discover" | "tools/list" | "tools/call", Some(reply)) => Step::Failed(Stop::reply(stage, reply)),
        (_, Some(reply)) if result.is_none() && reply.error_code() != Some(crate::model::mcp::METHOD_NOT_FOUND) => {
            Step::Failed(Stop::reply(stage, reply))
        }
        _ => Step::Ignored,
    }
}

fn challenged(exchange: &ExchangeRef) -> Step {
    let challenge = challenge::read(exchange);
    let elsewhere =
        challenge.get("resource_metadata").and_then(|pointer| sign_in::elsewhere(exchange, pointer, Stage::Discovery));
    match (challenge.bearer, challenge.malformed) {
        (false, _) => Step::Failed(
            Stop::answer(Stage::Discovery, exchange).because("the 401 has no Bearer challenge in WWW-Authenticate"),
        ),
        (_, true) => Step::Failed(
            Stop::answer(Stage::Discovery, exchange).because("WWW-Authenticate breaks the header's grammar"),
        ),
        _ => right(
            None,
            "401 and a Bearer challenge",
            elsewhere.unwrap_or(Next::Expected(Stage::Discovery, "request for the metadata")),
        ),
    }
}

/// The reply, unless it was not seen or comes on another stream, as with HTTP+SSE.
pub fn reply(wire: &Wire, exchange: &ExchangeRef, message: &Value, answer: Option<&[u8]>) -> Option<Reply> {
    let url = &exchange.request.url;
    let by_another_stream =
        exchange.status_in(&[202]) && (url.query().is_some() || url.path() != wire.settings.target.path());
    answer
        .filter(|_| !by_another_stream)
        .map(|answer| crate::inspect::rpc::overheard(&wire.allowance, exchange, message, answer))
}
