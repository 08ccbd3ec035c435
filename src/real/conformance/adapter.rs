//! What the official suite starts as its client: a real client, driven as a user would drive it and no more helpfully.

use std::sync::Arc;

use serde_json::{Value, json};
use url::Url;

use crate::base::json;
use crate::config::env::Env;
use crate::model::oauth::StaticClient;
use crate::real::drive::{Ability, Driver, Executable, Listing, Setup};
use crate::setup::install::entry::Connection;
use crate::wire::Wire;

/// The document that the suite's `auth/basic-cimd` expects. It is never fetched.
const DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

pub fn needs(scenario: &str) -> Ability {
    match scenario {
        "elicitation-sep1034-client-defaults" | "sep-2322-client-request-state" => Ability::Elicit,
        "json-schema-2020-12-preservation" => Ability::ShowSchemas,
        "auth/scope-step-up" => Ability::Call,
        "initialize" | "request-metadata" | "json-schema-ref-no-deref" => Ability::List,
        other if other.starts_with("auth/") => Ability::List,
        _ => Ability::Call,
    }
}

/// The error is the client's.
pub async fn play(executable: &Executable, url: Url, wire: &Arc<Wire>, env: &Env) -> Result<(), String> {
    // It calls every tool, which only the suite's own servers may be asked to bear.
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
    let scenario = env
        .get("MCP_CONFORMANCE_SCENARIO")
        .filter(|_| is_local)
        .ok_or("the adapter is for the conformance suite's own servers")?;
    let context = json::object(env.get("MCP_CONFORMANCE_CONTEXT").unwrap_or_default().as_bytes()).unwrap_or_default();
    let field = |name: &str| context[name].as_str().map(str::to_owned);
    let setup = Setup {
        modern: env.get("MCP_CONFORMANCE_PROTOCOL_VERSION") == Some(crate::model::mcp::MODERN),
        client: field("client_id").map(|client_id| StaticClient {
            client_id,
            client_secret: field("client_secret"),
            redirect_uri: None,
        }),
        document: (scenario == "auth/basic-cimd").then(|| DOCUMENT.to_owned()),
        ..Setup::new(Connection::Url { url, bearer: None })
    };
    let mut driver = Driver::new(executable, &setup, wire, env).await?;
    // With nothing filled in, the defaults are the client's to apply.
    let answer = if scenario.starts_with("elicitation") { json!({}) } else { json!({"confirmed": true}) };
    // That scenario's server can only list.
    let makes_calls = executable.kind.can(Ability::Call) && scenario != "json-schema-ref-no-deref";
    let attempt = async |driver: &mut Driver| {
        let (listing, mut outcome) = (driver.connect(None).await?, Ok(()));
        for (tool, arguments) in calls(&listing, &context).into_iter().filter(|_| makes_calls) {
            outcome = outcome.and(driver.call(&tool, &arguments, Some(&answer)).await.map(drop));
        }
        outcome
    };
    let mut outcome = attempt(&mut driver).await;
    // SeenMetadata that a sign-in no longer holds, a user signs in once more.
    if outcome.is_err() && driver.signed_in {
        outcome = attempt(&mut driver).await;
    }
    driver.close().await;
    outcome
}

/// Those that the scenario dictates; else every tool that the client offers.
fn calls(listing: &Listing, context: &Value) -> Vec<(String, Value)> {
    let named = |call: &Value, arguments: Value| Some((call["name"].as_str()?.to_owned(), arguments));
    if let Some(dictated) = context["toolCalls"].as_array() {
        return dictated.iter().filter_map(|call| named(call, call["arguments"].clone())).collect();
    }
    if let Some(shown) = listing.tools.iter().find(|tool| tool["name"] == "json_schema_2020_12_tool") {
        return vec![("json_schema_echo".to_owned(), json!({"schema": shown["inputSchema"]}))];
    }
    let arguments = |tool: &Value| match tool["name"].as_str() {
        Some("add_numbers") => json!({"a": 2, "b": 3}),
        Some("valid_tool") => json!({"region": "north"}),
        _ => json::strings(&tool["inputSchema"]["required"]).into_iter().map(|name| (name, "x")).collect(),
    };
    listing.tools.iter().filter_map(|tool| named(tool, arguments(tool))).collect()
}
