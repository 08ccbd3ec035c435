//! Holds values to a server's schemas, within a time limit. The outcome goes into the record, for the checks to read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::base::text::short_digest;
use crate::base::{lock, time_limit};
use crate::inspect::call;
use crate::inspect::shapes::Reader;
use crate::model::quirk::{Quirk, Sighting};
use crate::model::reply::Reply;
use crate::model::tool::schema::{Fit, Schema};
use crate::model::tool::{Tool, pick};

const MAX_UNASKED_CALLS: usize = 3;

/// How one value fits each schema that it was held to.
type Fits = Vec<(Arc<Schema>, Fit)>;

#[derive(Default)]
pub struct Validator {
    /// The schemas that ran out of time, each with the words for that. They are not tried again.
    cut_off: Mutex<Vec<(Arc<Schema>, String)>>,
    /// The outcomes so far, by the digest of the value: the clients send and get much the same. The lock is held during
    /// a validation, so that they do not each leave a thread behind for the same schema.
    known: tokio::sync::Mutex<HashMap<String, Fits>>,
}

impl Validator {
    pub async fn fit(&self, schema: &Arc<Schema>, value: &Value) -> Fit {
        let mut known = self.known.lock().await;
        let fits = known.entry(short_digest(&value.to_string())).or_default();
        if let Some((_, fit)) = fits.iter().find(|(known, _)| Arc::ptr_eq(known, schema)) {
            return fit.clone();
        }
        if let Some((_, why)) = lock(&self.cut_off).iter().find(|(known, _)| Arc::ptr_eq(known, schema)) {
            return Fit::Unknown(why.clone());
        }
        let own_schema = schema.clone();
        let value = value.clone();
        match time_limit::run("validation", move || own_schema.check(&value)).await {
            Ok(fit) => {
                fits.push((schema.clone(), fit.clone()));
                fit
            }
            Err(why) => {
                lock(&self.cut_off).push((schema.clone(), why.clone()));
                Fit::Unknown(why)
            }
        }
    }

    /// Why a tool would not take these arguments, if its schema shows that.
    pub async fn refusal(&self, tool: &Tool, arguments: &Value) -> Option<String> {
        match self.fit(tool.input_schema(), arguments).await {
            Fit::Breaks(problem) => Some(problem),
            Fit::Fits | Fit::Unknown(_) => None,
        }
    }

    /// The calls to make unasked, among the tools of one client.
    pub async fn unasked_calls(&self, tools: &[Arc<Tool>]) -> Vec<(Arc<Tool>, Value)> {
        let mut calls = Vec::new();
        for (tool, arguments) in pick::candidates(tools) {
            if self.refusal(&tool, &arguments).await.is_none() {
                calls.push((tool, arguments));
            }
            if calls.len() == MAX_UNASKED_CALLS {
                break;
            }
        }
        calls
    }

    /// How a reply measures up to the protocol and to the tool's own schema. `None`: it holds no result to judge.
    pub async fn reply_fit(&self, reader: Reader<'_>, tool: &Tool, reply: &Reply) -> Option<Fit> {
        Some(self.result_fit(reader, tool, call::whole_result(reply)?).await)
    }

    /// The same for the result of a call that succeeded.
    pub async fn result_fit(&self, reader: Reader<'_>, tool: &Tool, result: &Value) -> Fit {
        if let Some(flaw) = call::result_flaw(reader, tool, result) {
            return Fit::Breaks(flaw);
        }
        let Some(schema) = tool.output_schema() else { return Fit::Fits };
        match self.fit(schema, &result["structuredContent"]).await {
            Fit::Breaks(problem) => Fit::Breaks(format!("structuredContent does not fit its outputSchema {problem}")),
            other => other,
        }
    }

    /// For a result that fits its schema: where it would not, if formats were rules.
    pub async fn format_misfit(&self, tool: &Tool, reply: &Reply) -> Option<Sighting> {
        let content = &call::whole_result(reply)?["structuredContent"];
        match self.fit(tool.output_schema_with_formats()?, content).await {
            Fit::Breaks(problem) => {
                let detail =
                    format!("the structuredContent of {} breaks a format of its outputSchema {problem}", tool.name);
                Some(Quirk::OutputFormat.seen(detail).at(&reply.exchange))
            }
            Fit::Fits | Fit::Unknown(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::tool::ToolCache;

    fn picked(tools: &[Value]) -> Vec<(String, Value)> {
        let tools: Vec<_> = tools.iter().map(|tool| ToolCache::default().tool(&tool.to_string()).unwrap()).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime
            .block_on(Validator::default().unasked_calls(&tools))
            .into_iter()
            .map(|(tool, arguments)| (tool.name.clone(), arguments))
            .collect()
    }

    fn tool(name: &str, annotations: Value, required: Option<Value>) -> Value {
        let input = required.map_or(
            json!({"type": "object"}),
            |a| json!({"type": "object", "properties": {"a": a}, "required": ["a"]}),
        );
        json!({"name": name, "annotations": annotations, "inputSchema": input})
    }

    #[tokio::test]
    async fn an_outcome_is_remembered_only_for_its_schema_and_its_value() {
        let validator = Validator::default();
        let [text, number] = ["string", "number"].map(|kind| Arc::new(Schema::new(&json!({"type": kind}))));
        for _ in 0..2 {
            assert_eq!(validator.fit(&text, &json!("1")).await, Fit::Fits);
            assert!(matches!(validator.fit(&text, &json!(1)).await, Fit::Breaks(_)));
            assert!(matches!(validator.fit(&number, &json!("1")).await, Fit::Breaks(_)));
        }
    }

    #[test]
    fn nothing_that_might_write_is_picked() {
        let tools = [
            tool("unmarked", json!({}), None),
            tool("string_hint", json!({"readOnlyHint": "true"}), None),
            tool("both", json!({"readOnlyHint": true, "destructiveHint": true}), None),
            tool("unmarked", json!({"readOnlyHint": true}), None),
            tool("needs_a_value", json!({"readOnlyHint": true}), Some(json!({"type": "string"}))),
            tool("bad_default", json!({"readOnlyHint": true}), Some(json!({"type": "string", "default": null}))),
        ];
        assert_eq!(picked(&tools), []);
    }

    #[test]
    fn a_tool_that_may_return_secrets_is_not_picked() {
        let named = |name: &str| picked(&[tool(name, json!({"readOnlyHint": true}), None)]).len();
        for name in [
            "get_config",
            "getServerConfiguration",
            "get-env",
            "printEnv",
            "list_secrets",
            "listAPIKeys",
            "tokens_list",
            "api_key_usage",
        ] {
            assert_eq!(named(name), 0, "{name}");
        }
        for name in ["get_envelope", "list_keywords", "tokenize", "list_conferences", "get_token_price", "key_metrics"]
        {
            assert_eq!(named(name), 1, "{name}");
        }
    }

    #[test]
    fn three_are_picked_and_the_plainest_come_first() {
        let read = || json!({"readOnlyHint": true});
        let tools = [
            tool("web", json!({"readOnlyHint": true, "openWorldHint": true}), None),
            tool("by_enum", read(), Some(json!({"enum": ["x", "y"]}))),
            tool("by_example", read(), Some(json!({"examples": [7]}))),
            tool("plain", read(), None),
        ];
        assert_eq!(
            picked(&tools),
            [
                ("plain".into(), json!({})),
                ("by_enum".into(), json!({"a": "x"})),
                ("by_example".into(), json!({"a": 7}))
            ]
        );
    }
}
