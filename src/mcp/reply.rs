//! What a JSON-RPC message means to the request that waits for it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::json::{self, JsonError, Message};
use crate::base::text::{excerpt, json_excerpt};
use crate::model::exchange::Shared;
use crate::model::quirk::Quirk;
use crate::wire::Share;

#[derive(Clone, Debug)]
pub enum Answer {
    Result(Arc<Value>),
    Error {
        code: i64,
        message: String,
        data: Value,
    },
    /// A 2xx that holds no answer to the request, and why not.
    Unreadable(String),
    OverLimit(JsonError),
    /// The exchange says why.
    Missing,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub exchange: Shared,
    pub answer: Answer,
    /// What is odd about the message around the result.
    pub oddities: Vec<(Quirk, &'static str)>,
    /// Whether the server asked for something that only a person, a model or an abler client can give.
    pub needed_person: bool,
    /// Whether part of the message was left out, for want of memory.
    pub abridged: bool,
    /// The `tools` of a listing, as text.
    tools: Option<Arc<Box<str>>>,
    _share: Option<Arc<Share>>,
}

/// A message from the server, or why there is none.
pub(super) type Incoming = Result<(Message, Share), Answer>;

impl Reply {
    pub fn new(exchange: Shared, answer: Answer) -> Self {
        Self {
            exchange,
            answer,
            oddities: Vec::new(),
            needed_person: false,
            abridged: false,
            tools: None,
            _share: None,
        }
    }

    pub(super) fn to(id: &Value, exchange: Shared, incoming: Incoming) -> Self {
        match incoming {
            Ok((message, share)) => Self {
                oddities: oddities(&message, id),
                abridged: message.abridged,
                tools: message.tools.map(Arc::new),
                _share: Some(Arc::new(share)),
                ..Self::new(exchange, answer_in(message.value, id))
            },
            Err(_) if exchange.error.is_some() => Self::new(exchange, Answer::Missing),
            Err(answer) => Self::new(exchange, answer),
        }
    }

    /// The definitions in a result of `tools/list`; at most one more than `limit`.
    pub fn listed(&self, limit: usize) -> Option<Vec<&str>> {
        json::raw_items(self.tools.as_ref().filter(|_| self.result().is_some())?, limit)
    }

    /// Whether the payload is all that the server sent.
    pub fn is_whole(&self) -> bool {
        let text = self.result().filter(|result| result["structuredContent"].is_null()).and_then(first_text);
        !self.abridged
            && !text.is_some_and(|text| {
                matches!(json::parse(text.as_bytes()), Err(JsonError::TooHeavy(_) | JsonError::TooDeep))
            })
    }

    pub fn result(&self) -> Option<&Value> {
        if let Answer::Result(result) = &self.answer { Some(result) } else { None }
    }

    pub fn error_code(&self) -> Option<i64> {
        if let Answer::Error { code, .. } = self.answer { Some(code) } else { None }
    }

    pub fn is_tool_error(&self) -> bool {
        self.result().is_some_and(|result| result["isError"] == true)
    }

    /// Whether the server did what was asked.
    pub fn is_served(&self) -> bool {
        self.result().is_some() && !self.is_tool_error()
    }

    /// What expectations look at: `structuredContent`, else the first text block as JSON, else as text.
    pub fn payload(&self) -> Cow<'_, Value> {
        match &self.answer {
            Answer::Error { code, message, data } => {
                Cow::Owned(json!({"code": code, "message": message, "data": data}))
            }
            Answer::Result(result) => {
                match (result.get("structuredContent").filter(|content| !content.is_null()), first_text(result)) {
                    (Some(structured), _) => Cow::Borrowed(structured),
                    (None, Some(text)) => Cow::Owned(json::parse(text.as_bytes()).unwrap_or_else(|_| text.into())),
                    (None, None) => Cow::Owned(Value::Null),
                }
            }
            _ => Cow::Owned(Value::Null),
        }
    }

    /// The error that a call met, in a few words.
    pub fn complaint(&self) -> Option<String> {
        match &self.answer {
            Answer::Result(result) if self.is_tool_error() => {
                Some(format!("isError: {}", first_text(result).map_or_else(|| json_excerpt(&self.payload()), excerpt)))
            }
            Answer::Result(_) => None,
            Answer::Error { code, message, .. } => Some(format!("JSON-RPC error {code}: {}", excerpt(message))),
            _ => Some(crate::model::describe::outcome(&self.exchange)),
        }
    }

    /// The same, or an envelope's own word that the call failed, which it may give without `isError`.
    pub fn failure(&self) -> Option<String> {
        self.complaint()
            .or_else(|| (self.payload()["success"] == false).then(|| "its result has success: false".to_owned()))
    }
}

fn oddities(message: &Message, id: &Value) -> Vec<(Quirk, &'static str)> {
    let possible = [
        (message.value["id"].is_string() && id.is_number(), Quirk::IdAsString, "a numeric id comes back as a string"),
        (message.value.get("error").is_some(), Quirk::ErrorBesideResult, "an answer has `error` beside its result"),
        (message.mended, Quirk::LoneSurrogate, "an answer has half a surrogate pair in a string"),
    ];
    possible.into_iter().filter(|(holds, ..)| *holds).map(|(_, quirk, words)| (quirk, words)).collect()
}

fn first_text(result: &Value) -> Option<&str> {
    json::items(&result["content"]).iter().find(|block| block["type"] == "text")?["text"].as_str()
}

/// Whether `id` is the request's, perhaps turned into a string.
pub(super) fn same_id(id: &Value, sent: &Value) -> bool {
    json::same(id, sent) || id.as_str().is_some_and(|id| id.parse().is_ok_and(|id: u64| *sent == id))
}

pub(super) fn answer_in(mut message: Value, sent: &Value) -> Answer {
    if let Some(code) = message["error"]["code"].as_i64() {
        let error = &mut message["error"];
        return Answer::Error {
            code,
            message: error["message"].as_str().unwrap_or_default().to_owned(),
            data: error["data"].take(),
        };
    }
    if message["jsonrpc"] != "2.0" {
        return Answer::Unreadable("the JSON is not a JSON-RPC 2.0 message".to_owned());
    }
    if !same_id(&message["id"], sent) {
        return Answer::Unreadable(format!(
            "the answer has the id {}, not the request's",
            json_excerpt(&message["id"])
        ));
    }
    match message.get_mut("result").map(Value::take) {
        Some(result @ Value::Object(_)) => Answer::Result(Arc::new(result)),
        _ => Answer::Unreadable("the answer has neither a result object nor an error".to_owned()),
    }
}

pub(super) fn unparsed(error: JsonError) -> Answer {
    if matches!(error, JsonError::Syntax(_)) { Answer::Unreadable(error.to_string()) } else { Answer::OverLimit(error) }
}

/// The result that a client with nobody at the keyboard gives to a server's request.
pub(super) fn unattended(request: &Value) -> Option<Value> {
    match request["method"].as_str()? {
        "ping" => Some(json!({})),
        "roots/list" => Some(json!({"roots": []})),
        "elicitation/create" => Some(json!({"action": "cancel"})),
        _ => None,
    }
}

/// The response to a server's request; `None` for a notification.
pub(super) fn response_to(request: &Value) -> Option<Value> {
    let id = request.get("id")?;
    Some(match unattended(request) {
        Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        None => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": super::METHOD_NOT_FOUND, "message": "Method not found"}})
        }
    })
}

pub(super) fn needs_person(request: &Value) -> bool {
    request["method"] == "elicitation/create" || request["method"] == "sampling/createMessage"
}
