//! What the official suite starts as its client: a real client, driven as a user would drive it and no more helpfully.

use std::sync::Arc;

use serde_json::{Value, json};
use url::Url;

use crate::base::json;
use crate::config::env::Env;
use crate::model::mcp::MODERN;
use crate::model::oauth::StaticClient;
use crate::real::drive::{Ability, DriveError, Driver, Executable, Kind, Listing, Setup};
use crate::setup::install::entry::Connection;
use crate::wire::Wire;

/// The document that the suite's `auth/basic-cimd` expects. It is never fetched.
const DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

/// What a client must be able to do for a scenario to be played.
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

/// Plays the scenario that the environment names. The error is the client's.
pub async fn play(executable: &Executable, url: Url, wire: &Arc<Wire>, env: &Env) -> Result<(), String> {
    // It calls every tool, which only the suite's own servers may be asked to bear.
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
    let name = match env.get("MCP_CONFORMANCE_SCENARIO") {
        Some(name) if is_local => name,
        _ => return Err("the adapter is for the conformance suite's own servers".to_owned()),
    };
    let context = json::object(env.get("MCP_CONFORMANCE_CONTEXT").unwrap_or_default().as_bytes()).unwrap_or_default();
    let scenario = Scenario { name, context };
    let mut driver = Driver::new(executable, &scenario.setup(url, env), wire, env).await?;
    let mut outcome = scenario.attempt(&mut driver, executable.kind).await;
    // Told that a sign-in no longer holds, a user signs in once more.
    if outcome.is_err() && driver.signed_in {
        outcome = scenario.attempt(&mut driver, executable.kind).await;
    }
    driver.close().await;
    outcome.map_err(|error| error.to_string())
}

struct Scenario<'a> {
    name: &'a str,
    /// What the suite tells its client beside the URL, such as credentials.
    context: Value,
}

impl Scenario<'_> {
    fn setup(&self, url: Url, env: &Env) -> Setup {
        let field = |name: &str| self.context[name].as_str().map(str::to_owned);
        let mut setup = Setup::new(Connection::Url { url, bearer: None });
        setup.modern = env.get("MCP_CONFORMANCE_PROTOCOL_VERSION") == Some(MODERN);
        if let Some(client_id) = field("client_id") {
            setup.client = Some(StaticClient { client_id, client_secret: field("client_secret"), redirect_uri: None });
        }
        if self.name == "auth/basic-cimd" {
            setup.document = Some(DOCUMENT.to_owned());
        }
        setup
    }

    /// Connects, and makes all the calls even if one fails. The error is the first.
    async fn attempt(&self, driver: &mut Driver, kind: Kind) -> Result<(), DriveError> {
        let listing = driver.connect(None).await?;
        // That scenario's server can only list.
        if !kind.can(Ability::Call) || self.name == "json-schema-ref-no-deref" {
            return Ok(());
        }
        // With nothing filled in, the defaults are the client's to apply.
        let answer = if self.name.starts_with("elicitation") { json!({}) } else { json!({"confirmed": true}) };
        let mut outcome = Ok(());
        for (tool, arguments) in calls(&listing, &self.context) {
            let called = driver.call(&tool, &arguments, Some(&answer)).await;
            if outcome.is_ok()
                && let Err(error) = called
            {
                outcome = Err(error);
            }
        }
        outcome
    }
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
