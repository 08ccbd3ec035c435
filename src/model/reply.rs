//! The answer to a JSON-RPC request, or why there is none.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::describe;
use super::exchange::ExchangeRef;
use super::quirk::Sighting;
use crate::base::json::{self, JsonError, Share};
use crate::base::text::{excerpt, json_excerpt};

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
    pub exchange: ExchangeRef,
    pub answer: Answer,
    /// What is odd about the message around the result.
    pub oddities: Box<[Sighting]>,
    /// Whether the server asked for something that only a person, a model or an abler client can give, or its task
    /// has outlasted our wait.
    pub needed_person: bool,
    /// The answers before this one that asked for input.
    pub earlier_rounds: Vec<ExchangeRef>,
    /// Whether part of the message was left out, for want of memory.
    pub abridged: bool,
    /// The items of a list, as text.
    pub items: Option<Arc<Box<str>>>,
    /// Held so that the memory of the message stays counted.
    pub _share: Option<Arc<Share>>,
}

impl Reply {
    pub fn new(exchange: ExchangeRef, answer: Answer) -> Self {
        Self {
            exchange,
            answer,
            oddities: Box::default(),
            needed_person: false,
            earlier_rounds: Vec::new(),
            abridged: false,
            items: None,
            _share: None,
        }
    }

    /// The items in the result of a list; at most one more than `limit`.
    pub fn listed(&self, limit: usize) -> Option<Vec<&str>> {
        match (&self.answer, &self.items) {
            (Answer::Result(_), Some(items)) => json::raw_items(items, limit),
            _ => None,
        }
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

    /// Whether a result or a JSON-RPC error came.
    pub fn has_rpc_answer(&self) -> bool {
        matches!(self.answer, Answer::Result(_) | Answer::Error { .. })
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
            _ => Some(describe::outcome(&self.exchange)),
        }
    }

    /// The same, or an envelope's own word that the call failed, which it may give without `isError`.
    pub fn failure(&self) -> Option<String> {
        if let Some(complaint) = self.complaint() {
            return Some(complaint);
        }
        if self.payload()["success"] == false {
            return Some("its result has success: false".to_owned());
        }
        None
    }
}

fn first_text(result: &Value) -> Option<&str> {
    json::items(&result["content"]).iter().find(|block| block["type"] == "text")?["text"].as_str()
}
