//! Answers that deviate from their shapes in ways that no named quirk covers, and capabilities that are not served.

use serde_json::{Value, json};

use super::{Fault, fails, only, warns};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::quirk::Quirk;
use crate::model::stage::Party::{AuthServer, Server, Tool};

pub const FAULTS: &[Fault] = &[
    warns("challenge-is-403", "discovery.challenge", Server, "a request without a token draws 403, not 401")
        .shows(&[Quirk::ChallengeShape])
        .flags(|args| only(args, "claude-code"))
        .intercept(|site, request| site.on_status(request, 401, |refusal| Response { status: 403, ..refusal })),
    fails("issuer-scopes-text", "discovery.fields", AuthServer, "scopes_supported is one string")
        .shows(&[Quirk::MetadataShape])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| set(site, request, ISSUER_METADATA, "scopes_supported", json!("read write"))),
    warns("resource-name-number", "discovery.fields", Server, "resource_name is a number")
        .shows(&[Quirk::ResourceMetadataShape])
        .flags(|args| only(args, "inspector"))
        .intercept(|site, request| set(site, request, RESOURCE_METADATA, "resource_name", json!(7))),
    fails("registration-date-text", "register.answer", AuthServer, "client_id_issued_at is a date in words")
        .shows(&[Quirk::RegistrationShape])
        .flags(|args| only(args, "claude-code"))
        .intercept(|site, request| set(site, request, "/register", "client_id_issued_at", json!("2026-01-02"))),
    warns("token-type-other", "token.answer", AuthServer, "the token's type is mac")
        .shows(&[Quirk::TokenTypeOther])
        .intercept(|site, request| set(site, request, "/token", "token_type", json!("mac"))),
    warns("token-form-encoded", "token.answer", AuthServer, "the token answer is form-encoded")
        .shows(&[Quirk::TokenShape])
        .flags(|args| only(args, "gemini"))
        .intercept(token_form_encoded),
    fails("notification-with-body", "initialize.notification", Server, "a notification draws 202 with a body")
        .shows(&[Quirk::NotificationShape])
        .flags(|args| only(args, "spec"))
        .legacy()
        .intercept(|site, request| site.on_status(request, 202, |_| Response::text(202, "text/plain", "Accepted"))),
    fails("envelope-extra-member", "protocol.results", Server, "answers have a timestamp beside their result")
        .shows(&[Quirk::ResultShape])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| set(site, request, "/mcp", "timestamp", json!(1_700_000_000))),
    fails("output-breaks-format", "protocol.results", Tool, "a result has no date where its outputSchema says so")
        .shows(&[Quirk::OutputFormat])
        .flags(|args| only(args, "gemini"))
        .intercept(output_breaks_format),
    fails("prompts-unserved", "protocol.capabilities", Server, "prompts are declared, but their list is an error")
        .shows(&[Quirk::CapabilityUnserved])
        .flags(|args| only(args, "gemini"))
        .intercept(|site, request| declares(site, request, "prompts", "prompts/list", -32603)),
    fails("logging-unserved", "protocol.capabilities", Server, "logging is declared, but setLevel is not known")
        .shows(&[Quirk::CapabilityUnserved])
        .flags(|args| only(args, "inspector"))
        .intercept(|site, request| declares(site, request, "logging", "logging/setLevel", -32601)),
    warns("tuples-of-draft-07", "tools.schema-subset", Tool, "a tool takes and gives a tuple, as draft-07 writes one")
        .shows(&[Quirk::TupleInput, Quirk::TupleOutput])
        .setup(|state| {
            let pair = json!({"type": "array", "items": [{"type": "number"}, {"type": "number"}]});
            let draft = "http://json-schema.org/draft-07/schema#";
            let schema = json!({"$schema": draft, "type": "object", "properties": {"point": pair}});
            state.tools.push(("read", json!({"name": "move", "inputSchema": schema, "outputSchema": schema})));
        }),
    fails("tool-hint-text", "tools.definition", Tool, "one tool's readOnlyHint is a string")
        .shows(&[Quirk::ToolShape])
        .flags(|args| only(args, "gemini"))
        .setup(|state| {
            let hints = json!({"readOnlyHint": "true"});
            state.tools.push(("read", json!({"name": "odd", "inputSchema": {"type": "object"}, "annotations": hints})));
        }),
];

const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";
const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";

fn set(site: &Site, request: &Request, path: &str, member: &str, value: Value) -> Option<Response> {
    site.edit(request, path, |document| document[member] = value)
}

fn token_form_encoded(site: &Site, request: &Request) -> Option<Response> {
    if request.path != "/token" {
        return None;
    }
    let mut response = site.handle(request);
    let is_a_success = response.status == 200;
    let Some(Value::Object(members)) = response.document().filter(|_| is_a_success) else { return Some(response) };
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in members.iter() {
        form.append_pair(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    Some(Response::text(200, "application/x-www-form-urlencoded", form.finish()).header("cache-control", "no-store"))
}

fn output_breaks_format(site: &Site, request: &Request) -> Option<Response> {
    if request.rpc() == "tools/call" {
        return site.edit_result(request, "tools/call", |result| {
            if result["structuredContent"].is_object() {
                result["structuredContent"]["checked_at"] = json!("2026-01-02T03:04:05");
            }
        });
    }
    site.edit_result(request, "tools/list", |result| {
        for tool in result["tools"].as_array_mut().into_iter().flatten() {
            if tool["outputSchema"].is_object() {
                tool["outputSchema"]["properties"]["checked_at"] = json!({"type": "string", "format": "date-time"});
            }
        }
    })
}

/// Declares a capability, and answers its method with an error.
fn declares(site: &Site, request: &Request, capability: &str, method: &str, code: i64) -> Option<Response> {
    if request.rpc() == method {
        return Some(Response::rpc_error(request, 200, code, "not implemented"));
    }
    site.edit_result(request, "initialize", |result| result["capabilities"][capability] = json!({}))
}
